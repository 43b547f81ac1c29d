"""The defaults on awkward tables, beside scikit-learn's linear models."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV

import grownets as gn
from grownets.data import metrics as scores

FRESH = 1000
DRAWS = range(3)


def linear_table(rows, slopes, noise, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows + FRESH, len(slopes)))
    return x, x @ slopes + noise * rng.normal(size=len(x))


def dense_slopes(spread, seed):
    return np.random.default_rng([1, seed]).normal(0, spread, 100)


def mean_gain(trainer, peer, tables):
    """How much better than the peer the trainer scores on the fresh rows, over all the tables."""
    gains = []
    for seed, (x, y) in enumerate(tables):
        rows, fresh = gn.Problem(x[:-FRESH], y[:-FRESH]), gn.Problem(x[-FRESH:], y[-FRESH:])
        outputs = gn.train(rows, trainer, seed=seed).network(fresh.x)
        ours = scores.score(fresh.targets, outputs, rows.task == "classification")
        gains.append(ours - peer.fit(rows.x, rows.y).score(fresh.x, fresh.y))
    return np.mean(gains)


def ridge():
    return RidgeCV(np.logspace(-3, 3, 13))


@pytest.mark.parametrize(
    "trainer", ["backprop", gn.Smallest(effort=0.3)], ids=["backprop", "smallest"]
)
def test_many_slight_inputs_are_not_taken_for_a_few_strong_ones(trainer):
    tables = [linear_table(150, dense_slopes(0.1, seed), 0.5, seed) for seed in DRAWS]
    assert mean_gain(trainer, ridge(), tables) > -0.05


@pytest.mark.parametrize(
    ("trainer", "least"),
    [("backprop", 0.25), ("obd", 0.25), (gn.Neat(generations=3), -0.05)],
    ids=["backprop", "obd", "neat"],
)
def test_more_inputs_than_rows_of_which_few_matter(trainer, least):
    slopes = np.append([2, 1, 1, -1], np.zeros(96))
    tables = [linear_table(80, slopes, 1, seed) for seed in DRAWS]
    assert mean_gain(trainer, ridge(), tables) > least


@pytest.mark.parametrize("trainer", ["backprop", "cascade"])
def test_two_classes_in_a_wide_table(trainer):
    tables = [linear_table(200, dense_slopes(0.3, seed), 0.5, seed) for seed in DRAWS]
    assert mean_gain(trainer, LogisticRegression(), [(x, y > 0) for x, y in tables]) > -0.025


@pytest.mark.parametrize("seed", DRAWS)
def test_backprop_does_not_memorise_a_table_too_small_to_validate(seed):
    x, y = linear_table(15, np.array([1, 0.5, 0]), 0.5, seed)
    assert gn.train(gn.Problem(x[:15], y[:15]), "backprop").network.hidden_units == 0


@pytest.mark.parametrize("seed", DRAWS)
def test_the_evidence_sets_the_decay_of_a_softmax_with_many_classes(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(20, size=500 + FRESH)
    x = rng.normal(size=(20, 10))[labels] + rng.normal(size=(len(labels), 10))
    problem = gn.Problem(x[:500], labels[:500], "classification")
    ours = gn.train(problem, gn.Backprop(hidden=())).network(x[500:])
    theirs = LogisticRegression(max_iter=1000).fit(x[:500], labels[:500]).predict_proba(x[500:])
    truth = np.eye(20)[labels[500:]]
    assert np.mean((ours - truth) ** 2) < 1.1 * np.mean((theirs - truth) ** 2)


@pytest.mark.parametrize("kind", [gn.Backprop, gn.Prune])
def test_the_refit_learns_the_validation_rows_too(kind):
    x, y = (each[:200] for each in linear_table(200, np.array([2.0, -1.0]), 0.05))
    # The two kinds of row disagree about the constant, so the fit shows which it has learnt.
    parts = (np.arange(200) % 4 == 0).astype(int)
    problem = gn.Problem(x, y + 0.2 * parts, parts=parts)
    result, plain = (gn.train(problem, kind(refit=refit)) for refit in (True, False))
    assert result.validated.to_json() == plain.network.to_json()
    before, after = (np.mean(each.network.predict(x) - y) for each in (plain, result))
    assert after == pytest.approx(0.05, abs=0.015) and before != pytest.approx(0.05, abs=0.03)
