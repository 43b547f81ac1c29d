import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score

import grownets as gn
from grownets.data.logarithms import learn_encoding, skewed_columns
from grownets.experiments.baselines import direct_polynomial, linear


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return rng.lognormal(0, 1.2, rows), rng.normal(size=rows), rng


def logged(encoding):
    return [column.logged for column in encoding.columns]


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize(
    ("law", "wanted"),
    [
        (lambda a, b: 2 * a + 3 * b, False),
        (lambda a, b: a**2, False),
        (lambda a, b: a * b, False),
        (lambda a, b: a + 8 * np.sin(2 * b), False),
        (lambda a, b: b, False),
        (lambda a, b: np.log(a) + b, True),
        (lambda a, b: np.log(a) ** 2, True),
        (lambda a, b: np.log(a) * b, True),
        (lambda a, b: a / (1 + a), True),
    ],
)
def test_a_skewed_column_is_logged_only_if_that_fits_better(law, wanted, noise):
    a, b, rng = table()
    y = law(a, b)
    problem = gn.Problem(np.column_stack([a, b]), y + noise * y.std() * rng.normal(size=len(y)))
    assert skewed_columns(problem) == [0]
    assert logged(learn_encoding(problem)) == [wanted, False]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("wanted", [False, True])
def test_classes_are_judged_by_their_log_odds(classes, wanted):
    a, b, rng = table(1000)
    score = 2 * np.log(a) if wanted else 1.5 * a - 2
    scores = np.column_stack([0 * a, score, b])[:, :classes]
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1).astype(str)
    assert logged(learn_encoding(gn.Problem(np.column_stack([a, b]), labels))) == [wanted, False]


def test_each_column_is_judged_by_itself():
    a, b, rng = table()
    c = a * rng.lognormal(0, 0.5, len(a))
    a[:5] = np.nan
    y = np.nan_to_num(a, nan=1.0) + 3 * np.log(c) + b
    assert logged(learn_encoding(gn.Problem(np.column_stack([a, b, c]), y))) == [False, False, True]


def test_a_line_in_a_skewed_input_is_found():
    x = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 28, 55.0])
    problem = gn.Problem(x[:, None], 2 * x + 5, task="regression")
    assert gn.train(problem).network([[40.0]])[0, 0] == pytest.approx(85, abs=0.01)


def test_only_training_rows_decide_and_test_rows_teach_nothing():
    a, _, _ = table(600)
    parts = np.repeat([0, 1, 2], [60, 340, 200])
    y = np.where(parts == 0, a / 100, 9 * np.log(a))
    first, second = (
        gn.train(gn.Problem(x[:, None], y, parts=parts), gn.Backprop(hidden=())).network
        for x in (a, np.where(parts == 2, -50 * a, a))
    )
    assert logged(first.encoding) == [False] and first.to_json() == second.to_json()


@pytest.mark.parametrize("seed", range(3))
def test_the_linear_yardstick_is_least_squares_where_the_law_is_linear(seed):
    a, b, rng = table(seed=seed)
    x, y = np.column_stack([a, b]), 5 + 2 * a + 3 * b + rng.normal(0, 2, len(a))
    ours, theirs = linear(gn.Problem(x, y), 0, None), LinearRegression().fit(x, y)
    assert ours(x)[:, 0] == pytest.approx(theirs.predict(x), abs=1e-3)


def test_the_linear_yardstick_takes_logs_and_a_penalty_where_they_pay():
    a, b, rng = table()
    x, y = np.column_stack([a, b]), np.log(a) + b
    assert linear(gn.Problem(x, y), 0, None)(x)[:, 0] == pytest.approx(y, abs=1e-4)
    x = rng.normal(size=(600, 45))
    y = x[:, 0] + rng.normal(size=600)
    ours, theirs = linear(gn.Problem(x[:60], y[:60]), 0, None), LinearRegression()
    plain = theirs.fit(x[:60], y[:60]).score(x[60:], y[60:])
    assert r2_score(y[60:], ours(x[60:])) > plain + 0.3


def test_the_linear_yardstick_matches_logistic_regression_on_a_long_tail():
    a, b, rng = table(3000)
    x, y = np.column_stack([a, b]), rng.logistic(size=len(a)) < 3 * a - 3
    ours = linear(gn.Problem(x[:400], y[:400]), 0, None)(x[400:])
    theirs = LogisticRegression().fit(x[:400], y[:400]).predict_proba(x[400:])
    assert log_loss(y[400:], ours) < 1.01 * log_loss(y[400:], theirs)


@pytest.mark.parametrize("fit", [linear, direct_polynomial])
def test_a_yardstick_extends_a_line_and_keeps_a_timestamps_digits(fit):
    steps = np.random.default_rng(0).permutation(200)[:, None].astype(float)
    model = fit(gn.Problem(1.7e15 + steps, 0.3 * steps[:, 0]), 0, None)
    assert model(1.7e15 + np.array([[50.0], [400.0]]))[:, 0] == pytest.approx([15, 120], abs=1e-3)


def test_the_direct_polynomial_is_not_clipped_at_the_range_of_its_targets():
    x = np.random.default_rng(0).uniform(0, 1, (200, 2))
    x = x[x.sum(axis=1) < 1.3]
    model = direct_polynomial(gn.Problem(x, x.sum(axis=1) ** 2), 0, None)
    assert model([[0.9, 0.9]])[0, 0] == pytest.approx(1.8**2)
