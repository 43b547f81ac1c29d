import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss

import grownets as gn
from grownets._util.interrupts import time_limit
from grownets._util.threads import single_threaded
from grownets.data.splits import validation_rows
from grownets.deconstruction.formulas import search
from grownets.deconstruction.formulas.classes import class_offsets, reweighted
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.ridge import fit_ridge
from grownets.models import terms as t
from grownets.models.encoding import Encoding
from grownets.models.intervals import is_regular


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(search, "_WORK", search._WORK / 10)


def find(x, y, **options):
    problem = gn.Problem(x, y)
    encoding = Encoding.learn(problem.columns, problem.x).raw
    box = gn.Box(np.nanmin(problem.x, axis=0), np.nanmax(problem.x, axis=0))
    classify = problem.target.classes is not None
    front = search.search_formulas(
        problem.x, problem.targets, encoding, box, classify=classify, **options
    )
    return front, front.candidates[front.chosen].expressions, encoding.unscaled(problem.x)


def rows(count=300, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(1, 5, (count, columns)), rng.normal(size=count)


def bumpy():
    x, noise = rows()
    return x, x[:, 0] ** 1.4 / (1 + x[:, 1]) + np.tanh(x[:, 2] - 3) * x[:, 1] + 0.1 * noise


def r2(terms, x, y):
    return 1 - np.mean((t.evaluate(terms, x) - y) ** 2) / y.var()


def test_exact_data_gives_exactly_its_law():
    x, _ = rows()
    front, (terms,), _ = find(x, 4 * x[:, 0] * x[:, 1])
    assert terms == (t.Term(4, (t.Factor(0), t.Factor(1))),)
    assert front.chosen == len(front.candidates) - 1


@pytest.mark.parametrize(
    ("law", "symbols"),
    [
        (lambda a, b, c: a * (b - c), 3),
        (lambda a, b, c: a * b * np.sin(c), 4),
        (lambda a, b, c: a * np.exp(-b / c), 4),
        (lambda a, b, c: a * b / (b + c), 4),
    ],
)
def test_a_noisy_law_is_recovered_with_exact_constants(law, symbols):
    x, noise = rows()
    y = law(*x.T)
    _, (terms,), _ = find(x, y + 0.01 * y.std() * noise)
    assert t.count_symbols(terms) <= symbols
    np.testing.assert_allclose(t.evaluate(terms, 3 * x), law(*(3 * x.T)), atol=1e-9)


def test_a_difference_leads_with_its_positive_term():
    x, _ = rows()
    for first, second in ((0, 1), (1, 0)):
        _, ((term,),), _ = find(x, x[:, 2] * (x[:, first] - x[:, second]))
        assert term.coefficient == 1
        assert [each.coefficient for each in term.factors[1].base] == [1, -1]


def test_a_target_of_zeros_and_a_whole_truth_table():
    zeros = gn.Problem(rows()[0], np.zeros(300), task="regression")
    assert gn.find_formula(zeros).formula.body == ((),)
    problem = gn.load_problem("xor")
    formula = gn.find_formula(problem).formula
    np.testing.assert_allclose(formula(problem.x), problem.targets, atol=0.1)


@pytest.mark.parametrize("count", [30, 300])
def test_pure_noise_gives_a_constant(count):
    _, (terms,), _ = find(*rows(count, 6))
    assert not any(term.factors for term in terms)


def test_many_weak_columns_do_not_lose_to_ridge_regression():
    x, noise = rows(2050, 10)
    y = x @ np.linspace(0.5, 1, 10) + 2 * noise
    _, (terms,), _ = find(x[:50], y[:50])
    assert r2(terms, x[50:], y[50:]) > RidgeCV().fit(x[:50], y[:50]).score(x[50:], y[50:]) - 0.02


@pytest.mark.parametrize("classes", [2, 3])
def test_many_weak_columns_do_not_lose_to_logistic_ridge_regression(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3120, 12))
    utilities = x @ rng.choice([-0.5, 0.5], (12, classes)) + rng.gumbel(size=(len(x), classes))
    labels = utilities.argmax(axis=1)
    _, expressions, _ = find(x[:120], np.array(list("abc"))[labels[:120]])
    scores = np.array([t.evaluate(terms, x[120:]) for terms in expressions])
    predicted = scores[0] > 0 if classes == 2 else scores.argmax(axis=0)
    rival = LogisticRegression(C=0.5).fit(x[:120], labels[:120]).score(x[120:], labels[120:])
    assert np.mean(predicted == labels[120:]) > rival - 0.02


def test_logistic_ridge_regression_converges_for_a_rare_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 8))
    y = (0.5 * x.sum(axis=1) + rng.logistic(size=600) > 4.5).astype(float)
    offsets = class_offsets(y[:, None], None)
    weights = reweighted(y[:, None], offsets)[1]
    limits = np.tile([-5.0, 5.0], (8, 1))
    sample = Sample(x.T.copy(), y, weights, np.full(600, offsets[0]), limits, True)
    ridge = fit_ridge(sample, x, list(range(8)), 1.0)
    probabilities = 1 / (1 + np.exp(-t.evaluate(ridge.terms, x)))
    assert y.mean() < 0.03
    assert log_loss(y, probabilities) < 0.9 * log_loss(y, np.full(600, y.mean()))


def test_a_budget_is_filled_and_a_larger_one_fits_better():
    problem = gn.load_problem("concrete")
    x, y = problem.x[::3], problem.targets[::3, 0]
    small, large = (find(x, y, symbols=symbols)[1][0] for symbols in (6, 11))
    assert t.count_symbols(small) in (5, 6)
    assert t.count_symbols(large) in (10, 11)
    assert r2(small, x, y) < r2(large, x, y)


def test_the_front_is_regular_and_its_losses_are_those_of_the_printed_constants():
    x, y = bumpy()
    front, _, _ = find(x, y)
    for candidate in front.candidates:
        (terms,) = candidate.expressions
        assert is_regular(terms, x.min(axis=0), x.max(axis=0))
        assert 1 - r2(terms, x, y) == pytest.approx(candidate.loss)


def test_threads_do_not_change_the_result_and_units_change_only_constants():
    x, y = bumpy()
    _, (terms,), _ = find(x, y)
    with single_threaded():
        assert find(x, y)[1] == (terms,)
    units = np.array([2.54, 1e-3, 3600])
    _, (other,), _ = find(x * units, y * 4.184)

    def factors(terms):
        parts = [part for part in t.walk(terms) if isinstance(part, t.Factor)]
        columns = sorted((each.base, each.exponent) for each in parts if isinstance(each.base, int))
        return columns, sorted(each.function for each in parts)

    assert factors(other) == factors(terms)
    assert r2(other, x * units, 4.184 * t.evaluate(terms, x)) > 0.9999


def test_only_the_allowed_functions_appear():
    front, _, _ = find(*bumpy(), functions=["exp"])
    parts = [part for each in front.candidates for part in t.walk(each.expressions[0])]
    factors = [part for part in parts if isinstance(part, t.Factor)]
    assert {each.function for each in factors} <= {"identity", "exp"}
    assert all(each.exponent.is_integer() for each in factors)


def test_the_kind_of_error_is_chosen_by_likelihood():
    x, noise = rows()
    y = x[:, 0] ** 2 * x[:, 1] + 1
    assert find(x, y * np.exp(0.1 * noise))[0].relative == (True,)
    assert find(x, y + 0.3 * noise)[0].relative == (False,)
    # An early formula for this law errs in proportion to it, though the noise does not.
    a, b, c = x.T
    assert find(x, (a + b) / (1 + a * b / c**2) + 0.02 * noise)[0].relative == (False,)


def test_rows_count_by_their_weights():
    x, _ = rows()
    is_heavy = np.arange(300) % 2 == 0
    y = np.where(is_heavy, 2, 7) * x[:, 0]
    _, (terms,), _ = find(x, y, weights=np.where(is_heavy, 4.0, 1.0), relative=False, symbols=2)
    assert terms[0].coefficient == pytest.approx(3, abs=0.15)


def test_a_category_and_missing_values():
    x, noise = rows()
    kind = np.where(x[:, 1] > 3, "steel", np.where(x[:, 1] > 2, "wood", None))
    y = x[:, 0] * np.where(kind == "steel", 3, 1) + 0.05 * noise
    frame = pd.DataFrame(
        {"a": x[:, 0], "kind": kind, "c": np.where(x[:, 2] > 4.7, np.nan, x[:, 2])}
    )
    _, (terms,), features = find(frame, y)
    assert r2(terms, features, y) > 0.999
    assert t.count_symbols(terms) <= 5


def test_each_of_many_levels_gets_its_constant():
    rng = np.random.default_rng(0)
    x, noise = rows(1000, 1)
    shop = rng.integers(100, size=1000)
    y = x[:, 0] + rng.normal(size=100)[shop] + 0.3 * noise
    _, (terms,), features = find(pd.DataFrame({"x": x[:, 0], "shop": [f"s{n}" for n in shop]}), y)
    assert r2(terms, features, y) > 0.95


def test_a_larger_budget_fits_better_with_many_levels():
    x, y = bumpy()
    level = np.arange(len(x)) % 20
    y = y + np.append([9, -8, 7], np.zeros(17))[level]
    table = pd.DataFrame(x, columns=list("abc")).assign(site=[f"s{at}" for at in level])
    fronts = [find(table, y, symbols=symbols)[0] for symbols in (8, 12, 14, 22)]
    losses = [front.candidates[front.chosen].loss for front in fronts]
    assert losses == sorted(losses, reverse=True)
    # The three levels take six symbols, and explain four fifths of the variance.
    assert losses[0] < 0.35


def test_three_classes_fill_a_budget():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    labels = np.array(list("abc"))[(3 * x + rng.gumbel(size=x.shape)).argmax(axis=1)]
    larger = find(x, labels, symbols=10)[0].candidates
    for symbols in (4, 6):
        best = find(x, labels, symbols=symbols)[0].candidates[-1]
        assert best.symbols == symbols
        assert best.loss <= min(each.loss for each in larger if each.symbols <= symbols) + 1e-9


def test_held_out_values_do_not_decide_what_is_filled_in():
    x, noise = rows(120, 2)
    y = 3 * x[:, 0] + 0.1 * noise
    x[::4, 0] = np.nan
    is_held = validation_rows(gn.Problem(x, y), 0)
    x[is_held & (x[:, 0] > 0), 0] = 4.9
    problem = gn.Problem(x, y)
    assert (validation_rows(problem, 0) == is_held).all()
    found = gn.find_formula(problem, 3, teacher=False)
    known = np.sort(x[~is_held & (x[:, 0] > 0), 0])
    assert found.formula.encoding.columns[0].fill == pytest.approx(known[len(known) // 2], 1e-5)


def test_a_wide_table_keeps_a_product_of_two_columns():
    x = np.random.default_rng(0).normal(size=(600, 300))
    y = np.sin(2 * x[:, 7]) + x[:, 100] * x[:, 200]
    _, (terms,), _ = find(x[:400], y[:400] + 0.1 * rows(400)[1])
    assert r2(terms, x[400:], y[400:]) > 0.99


def test_several_outputs_share_a_budget():
    x, _ = rows()
    y = np.column_stack([2 * x[:, 0], 3 * x[:, 1] / x[:, 2]])
    _, expressions, _ = find(x, y, symbols=5)
    assert [r2(terms, x, each) for terms, each in zip(expressions, y.T, strict=True)] == [1, 1]


@pytest.mark.parametrize("edges", [[1.0], [0.7, 1.4]])
def test_classes(edges):
    x, noise = rows(600)
    labels = np.digitize(x[:, 0] / x[:, 1] * np.exp(0.1 * noise), edges)
    _, expressions, _ = find(x, np.array(list("abc"))[labels])
    scores = np.array([t.evaluate(terms, x) for terms in expressions])
    predicted = scores[0] > 0 if len(edges) == 1 else scores.argmax(axis=0)
    assert np.mean(predicted == labels) > 0.88
    assert sum(map(t.count_symbols, expressions)) <= 6 * len(edges) + 1


def test_with_no_time_there_is_still_a_formula():
    x, y = bumpy()
    with time_limit(0):
        _, (terms,), _ = find(x, y)
    assert r2(terms, x, y) > -0.01


def test_a_teacher_labels_new_rows_unless_a_short_formula_will_do():
    x, y = bumpy()
    asked = []

    def teacher(rows):
        asked.append(rows)
        return (rows[:, 0] ** 1.4 / (1 + rows[:, 1]) + np.tanh(rows[:, 2] - 3) * rows[:, 1])[
            :, None
        ]

    find(x, 4 * x[:, 0] * x[:, 1], teacher=teacher)
    assert not asked
    find(x, y + np.sqrt(x).prod(axis=1), teacher=teacher)
    assert np.isin(asked[0], x).all()
    assert len(np.unique(np.vstack([x, asked[0]]), axis=0)) > 1.5 * len(x)
