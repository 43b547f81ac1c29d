"""A whole-number weight acts as repeated rows, and zero as a row left out."""

import numpy as np
import pandas as pd
import pytest

import grownets as gn
from grownets._util.errors import InputError
from grownets.data import metrics
from grownets.data.identity import problem_digest
from grownets.data.problem import TEST
from grownets.data.tables import read_like
from grownets.experiments import baselines, measures
from grownets.models.activations.catalogue import activation_table, as_activation
from grownets.trainers.cascade.candidates import make_goal, score_pool
from grownets.trainers.layers import random_layers
from grownets.trainers.table_job import table_job

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = X[:, 0] - X[:, 1] ** 2 + RNG.normal(size=60)
COUNTS = RNG.integers(1, 5, 60)
REPEATS = np.repeat(np.arange(60), COUNTS)
TARGETS = {"values": Y, "two": Y > -1, "three": np.array(list("abc"))[np.digitize(Y, [-2, 0])]}


def weighted_and_repeated(y):
    weighted = gn.Problem(X, y, weights=COUNTS, exhaustive=True)
    return weighted, gn.Problem(X[REPEATS], y[REPEATS], exhaustive=True)


@pytest.mark.parametrize("kind", TARGETS)
def test_scores_are_those_of_repeated_rows(kind):
    weighted, repeated = weighted_and_repeated(TARGETS[kind])
    outputs = np.random.default_rng(1).random(weighted.targets.shape).round(1)
    found = measures.measure(weighted, outputs, outputs**2)
    assert found == pytest.approx(
        measures.measure(repeated, outputs[REPEATS], outputs[REPEATS] ** 2)
    )
    assert np.mean(measures.block_scores(weighted, outputs)) == pytest.approx(found["score"])
    if kind == "values":
        return
    found = measures.uneven_class_measures(weighted, outputs)
    assert found == pytest.approx(measures.uneven_class_measures(repeated, outputs[REPEATS]))
    assert np.mean(measures.block_aucs(weighted, outputs)) == pytest.approx(found["auc"])
    skills = metrics.brier_skills(weighted.targets, outputs, weighted.targets, COUNTS, COUNTS)
    expected = metrics.brier_skills(repeated.targets, outputs[REPEATS], repeated.targets)
    assert skills.mean() == pytest.approx(expected.mean(), rel=0.02)


@pytest.mark.parametrize("kind", TARGETS)
def test_a_job_has_the_losses_of_repeated_rows(kind):
    held_out = np.arange(60) < 20
    weighted, repeated = weighted_and_repeated(TARGETS[kind])
    start = gn.train(weighted, gn.Backprop(hidden=(2,), epochs=2)).network
    job, other = table_job(weighted, held_out, start), table_job(repeated, held_out[REPEATS], start)
    network = random_layers(job, (2,), "tanh", False, np.random.default_rng(0))
    assert job.assess(network)[:2] == pytest.approx(other.assess(network)[:2])


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(
    "fit",
    [
        lambda problem: gn.train(problem, gn.Cascade(max_units=0, decay=0)).network,
        lambda problem: baselines.constant(problem, 0, None),
    ],
)
def test_fits_without_decay_are_those_of_repeated_rows(fit, kind):
    weighted, repeated = weighted_and_repeated(TARGETS[kind])
    np.testing.assert_allclose(fit(weighted)(X), fit(repeated)(X), atol=0.01)


@pytest.mark.parametrize("by_error", [False, True])
def test_candidates_are_scored_as_on_repeated_rows(by_error):
    senders, residuals = np.vstack([np.ones(60), X.T]), Y[None]
    weights = np.random.default_rng(0).normal(size=(2, 3))
    table = activation_table([as_activation("tanh")] * 2)
    found = []
    for rows, counts in ((np.arange(60), COUNTS / COUNTS.mean()), (REPEATS, None)):
        goal = make_goal(senders[:, rows], residuals[:, rows], by_error, 0.0, counts)
        scores, gradient = np.empty(2), np.empty((2, 3))
        score_pool(weights, table, goal, np.empty((3, 2, len(rows))), scores, gradient)
        found.append(np.append(scores, gradient))
    np.testing.assert_allclose(*found, rtol=1e-9)


def two_populations(classes):
    """The heavy rows follow x, and the twice as many light rows follow -x."""
    x = np.random.default_rng(0).uniform(-1, 1, (240, 1))
    heavy = np.arange(240) % 3 == 0
    y = np.where(heavy, x[:, 0], -x[:, 0])
    return x, y > 0 if classes else y, np.where(heavy, 38.0, 1.0)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    "method",
    [
        gn.Backprop(),
        gn.Cascade(max_units=2),
        gn.Smallest(effort=0.05),
        gn.Prune(),
        gn.Neat(generations=15, population=40),
        gn.Neat(generations=15, population=40, tune=False),
        gn.Cascade.published(max_units=2),
        *("linear", "boosting", "direct-polynomial"),
    ],
)
def test_every_method_follows_the_heavy_rows(method, classes):
    x, y, weights = two_populations(classes)
    problem = gn.Problem(x, y, weights=weights, split="shuffled")
    if isinstance(method, str):
        model = baselines.FITS[method](problem, 0, None)
    else:
        model = gn.train(problem, method).network
    assert metrics.score(problem.targets, model(x), classes, weights) > 0.7


def test_a_row_of_weight_zero_is_left_out():
    frame = pd.DataFrame({"a": X[:, 0], "kind": ["rare", *["p", "q"] * 29, "p"]})
    y, groups, weights = Y.copy(), np.arange(60) // 2, COUNTS.copy()
    y[0], weights[0] = np.nan, 0
    problem = gn.Problem(frame, y, weights=weights, groups=groups)
    without = gn.Problem(frame[1:], y[1:], weights=weights[1:], groups=groups[1:])
    assert problem_digest(problem) == problem_digest(without)
    assert problem.notes == ("left out 1 row of weight 0",)


def test_only_the_ratios_matter():
    plain = problem_digest(gn.Problem(X, Y))
    assert problem_digest(gn.Problem(X, Y, weights=np.full(60, 7))) == plain
    assert problem_digest(gn.Problem(X, Y, weights=COUNTS)) != plain
    small, large = (
        gn.train(gn.Problem(X, Y, weights=COUNTS * factor), gn.Backprop()).network(X)
        for factor in (2.0**-30, 2.0**30)
    )
    np.testing.assert_array_equal(small, large)


def test_balanced_classes_have_equal_totals_without_the_test_rows():
    parts = np.arange(60) % 3
    problem = gn.Problem(X, TARGETS["three"], weights=COUNTS, class_weight="balanced", parts=parts)
    seen = problem.without_test_rows()
    assert np.ptp(np.bincount(seen.labels, seen.weights)) < 1e-9


def test_files_give_their_weights_by_name(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,count,y\n1.5,2,no\n2.5,0,maybe\n3.1,1,yes\n4.7,3,no\n")
    problem = gn.read_table(path, "y", weights="count", class_weight="yes=5")
    assert [column.name for column in problem.columns] == ["x"]
    assert problem.weights.tolist() == [2, 5, 3]
    path.write_text("x,count,y\n1.1,4,yes\n2.2,0,no\n")
    joined = read_like(path, problem, "count")
    assert joined.weights[joined.parts == TEST].tolist() == [20]
    path.write_text("x,count,y\n1.5,2,no\n2.5,,yes\n3.5,1,yes\n")
    with pytest.raises(InputError, match="is no weight"):
        gn.read_table(path, "y", weights="count")


def test_estimators_take_both_kinds_of_weight():
    x, y, weights = two_populations(classes=False)
    regressor = gn.Regressor(gn.Backprop(hidden=()), random_state=0).fit(x, y, weights)
    assert regressor.score(x, y, weights) > 0.7
    classifier = gn.Classifier(gn.Backprop(hidden=()), class_weight={"heavy": 20}, random_state=0)
    classifier.fit(x, np.where(weights > 1, "heavy", "light"))
    assert set(classifier.predict(x)) == {"heavy"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": -COUNTS}, "not negative"),
        ({"weights": COUNTS * np.nan}, "finite"),
        ({"weights": 0 * COUNTS}, "all be zero"),
        ({"weights": COUNTS[1:]}, "59 weights"),
        ({"class_weight": {"d": 2}}, "class 'd'"),
        ({"class_weight": "even"}, "must be balanced"),
    ],
)
def test_bad_weights_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gn.Problem(X, TARGETS["three"], **options)
