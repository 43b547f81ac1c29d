import numpy as np
import pandas as pd
import pytest
from sample_formulas import A, C, formula_of, rows, term
from scipy.special import expit
from scipy.stats import linregress
from sklearn.linear_model import LogisticRegression

import grownets as gn
from grownets.data.splits import validation_rows
from grownets.deconstruction.formulas.uncertainty import with_uncertainty
from grownets.models.terms import Factor, walk
from grownets.optim.dataset import Dataset

pytestmark = pytest.mark.filterwarnings("ignore::grownets.OutsideDomainWarning")


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.uniform(1, 5, (count, 2)), columns=["a", "b"]), rng.normal(size=count)


def noisy_law(count, seed=0):
    x, noise = table(count, seed)
    return x, (2.5 * x.a**2 / x.b * (1 + 0.05 * noise)).rename("y")


@pytest.fixture(scope="module")
def found():
    return gn.find_formula(gn.Problem(*noisy_law(600)))


def test_the_front_rises_in_size_and_the_table_describes_it(found):
    assert list(found.table.columns) == ["symbols", "parameters", "score", "formula"]
    assert found.table.symbols.tolist() == [each.symbols for each in found.front]
    assert found.table.symbols.is_monotonic_increasing
    assert found.front[found.chosen] is found.formula
    assert found.table.formula[found.chosen] == str(found.formula).split("\n")[0]


def test_a_law_is_found_with_relative_errors_and_extrapolates(found):
    assert found.relative == (True,)
    assert found.formula.predict([[50, 0.5]]) == pytest.approx(12500, rel=0.02)
    (constant,) = found.formula.constants.itertuples()
    assert constant.standard_error == pytest.approx(2.5 * 0.05 / 600**0.5, rel=0.2)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_small_and_large_targets_alike(found, coverage, tmp_path):
    found.formula.save(tmp_path / "law.json")
    x, y = noisy_law(4000, seed=1)
    is_covered = y.between(*gn.load(tmp_path / "law.json").predict_interval(x, coverage))
    halves = is_covered.groupby(y > y.median()).mean()
    assert halves.tolist() == pytest.approx([coverage] * 2, abs=0.05)


@pytest.mark.parametrize("coverage", [0, 1, 90, "high", 0.9999])
def test_an_impossible_coverage_is_refused(found, coverage):
    with pytest.raises(gn.InputError, match="coverage"):
        found.formula.predict_interval([[1, 2]], coverage)


def test_scores_are_of_rows_that_the_search_never_saw():
    x, y = noisy_law(120)
    is_held = np.arange(120) < 30
    clean, spoilt = (
        gn.find_formula(gn.Problem(x, each, parts=is_held.astype(int)), symbols=4)
        for each in (y, y.mask(is_held, 2 * y))
    )
    assert (clean.held_out_outputs == spoilt.held_out_outputs).all()
    assert spoilt.table.score.max() < 0.7 < 0.95 < clean.table.score.max()


def test_test_rows_are_not_used():
    x, y = noisy_law(120)
    parts = np.repeat([0, 2], 60)
    first, second = (
        gn.find_formula(gn.Problem(x, each, parts=parts), symbols=4).formula
        for each in (y, y.mask(parts == 2, -1))
    )
    assert first.to_json() == second.to_json()


def test_weights_decide_which_rows_the_formula_follows():
    x, noise = table(200)
    is_trusted = np.arange(200) % 2 == 0
    y = np.where(is_trusted, 2, 5) * x.a + 0.01 * noise
    found = gn.find_formula(gn.Problem(x, y, weights=np.where(is_trusted, 1, 1e-6)), symbols=2)
    assert found.formula.predict([[3, 3]]) == pytest.approx(6, abs=0.02)
    assert found.table.score[found.chosen] > 0.999


@pytest.mark.parametrize("unit", [1e-25, 1e30])
def test_a_law_is_found_in_any_units(unit):
    x = table(60)[0] * unit
    found = gn.find_formula(gn.Problem(x, x.a * x.b, "regression"), symbols=3)
    assert found.formula.symbols == 2 and found.table.score[found.chosen] > 0.999999


def test_intervals_for_groups_come_from_groups_that_were_held_out():
    x, noise = table(240)
    groups = np.arange(240) // 10
    found = gn.find_formula(gn.Problem(x, 3 * x.a + noise[groups], groups=groups), symbols=2)
    low, high = found.formula.predict_interval(x)
    missed = np.abs(found.held_out.targets - found.held_out_outputs)
    assert np.quantile(missed, 0.88) <= (high[0] - low[0]) / 2 <= 1.001 * np.quantile(missed, 0.94)


def test_no_time_still_gives_a_formula():
    found = gn.find_formula(gn.Problem(*noisy_law(60)), seconds=0)
    assert np.isfinite(found.formula.predict_interval([[2, 2]])).all()


def test_each_target_has_a_score():
    x, noise = table(150)
    found = gn.find_formula(gn.Problem(x, pd.DataFrame({"area": x.a * x.b, "luck": noise})))
    row = found.table.iloc[found.chosen]
    assert row["score area"] > 0.999 and row["score luck"] < 0.1
    assert found.formula.predict_interval(x)[0].shape == (150, 2)


def test_only_allowed_functions_appear():
    x, _ = table(150)
    found = gn.find_formula(gn.Problem(x, np.exp(x.a) + np.log(x.b)), 12, functions=["log"])
    parts = [part for each in found.front for part in walk(each.body[0])]
    factors = [part for part in parts if isinstance(part, Factor)]
    assert {each.function for each in factors} <= {"identity", "log"}
    assert all(each.exponent.is_integer() for each in factors)


def test_three_classes_with_categories_and_missing_values(penguins):
    found = gn.find_formula(penguins, symbols=20)
    assert found.formula.symbols <= 20 and found.table.score[found.chosen] > 0.93
    assert len(found.held_out) == validation_rows(penguins, 0).sum()
    with pytest.raises(gn.InputError, match="classifier"):
        found.formula.predict_interval(penguins.frame())


def test_a_rare_class_is_also_scored_by_its_ranking():
    x, noise = table(600)
    found = gn.find_formula(gn.Problem(x, x.a + 0.3 * noise > 4.75), symbols=3)
    assert found.table.AUC[0] == 0.5 and found.table.AUC[found.chosen] > 0.9
    assert "AUC" in str(found)


def test_a_table_too_small_to_spare_rows_has_no_score():
    x, _ = table(12)
    assert gn.find_formula(gn.Problem(x, x.a * x.b)).table.score.isna().all()


@pytest.mark.parametrize(
    "options",
    [{"symbols": 0}, {"functions": ["logg"]}, {"functions": "log"}, {"relative": True}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(gn.InputError, match=next(iter(options))):
        gn.find_formula(gn.Problem(*table(30)), **options)


def errors_of(formula, x, y):
    data = Dataset(x, np.reshape(y, (len(x), -1)))
    return with_uncertainty(formula, data, [False]).constants.standard_error


def test_standard_errors_match_those_of_a_linear_regression():
    x = rows(4000)
    y = 2 * x[:, A] + 3 + np.random.default_rng(1).normal(size=4000)
    line = linregress(x[:, A], y)
    formula = formula_of([term(line.slope, A), term(line.intercept)])
    errors = errors_of(formula, x, y)
    assert errors.tolist() == pytest.approx([line.stderr, line.intercept_stderr], rel=0.05)


def test_a_constant_that_the_rows_do_not_determine_has_no_standard_error():
    x = rows(100)
    formula = formula_of([term(2, A), term(3, A), term(0.5, C)])
    errors = errors_of(formula, x, 5 * x[:, A])
    assert errors.isna().tolist() == [True, True, False]


@pytest.mark.parametrize("body", [[[term(0.0001)]], [[term(0.0001)], [], []]])
def test_the_standard_error_of_log_odds_is_the_textbooks(body):
    classes = ("p", "q", "r")[: max(len(body), 2)]
    formula = formula_of(*body, classes=classes)
    share = 1 / len(classes)
    (error,) = errors_of(formula, rows(600), np.resize(np.eye(len(classes)), (600, len(classes))))
    assert error == pytest.approx((600 * share * (1 - share)) ** -0.5, rel=0.01)


SQUARE = gn.Network.from_layers([[[1.0], [0.0]]], None, ["square"])


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, gn.Formula),
        ({"terms": 3}, gn.Polynomial),
        ({"form": "polynomial"}, gn.Polynomial),
        ({"domain": gn.Box([1, 1], [5, 5])}, gn.Polynomial),
        ({"domain": gn.Box([1, 1], [5, 5]), "symbols": 5}, gn.Formula),
    ],
)
def test_deconstruct_gives_a_formula_where_the_domain_is_rows(options, kind):
    model = gn.deconstruct(SQUARE, **{"domain": table(50)[0].to_numpy(), **options})
    assert type(model) is kind and model.fidelity > 0.9999


@pytest.mark.parametrize(
    "options",
    [
        {"symbols": 5, "terms": 2},
        {"symbols": 5, "form": "polynomial"},
        {"terms": 2, "form": "formula"},
        {"symbols": 5, "tolerance": 0.1},
    ],
)
def test_sizes_that_do_not_go_together_are_refused(options):
    with pytest.raises(gn.InputError, match="symbols"):
        gn.deconstruct(SQUARE, domain=gn.Box([1, 1], [5, 5]), **options)


def test_a_trained_network_teaches_its_law_and_the_formula_is_proven():
    x, _ = table(200)
    problem = gn.Problem(x, 4 * x.a * x.b)
    network = gn.train(problem, gn.Backprop(hidden=(4,))).network
    formula = gn.deconstruct(network, domain=problem)
    assert str(formula).startswith("y = 4*a*b\n")
    error = gn.prove(network, formula)
    assert 0 < error.seen <= error.proven <= 1.3 * error.seen


def test_targets_that_the_network_never_learnt_are_not_used():
    x, noise = table(100)
    formula = gn.deconstruct(SQUARE, domain=gn.Problem(x.to_numpy(), noise))
    assert formula.fidelity > 0.9999 and formula.uncertainty is None


def test_xor_has_no_coefficient_that_is_all_but_one():
    formula = gn.find_formula(gn.load_problem("xor")).formula
    assert formula([[0, 0], [0, 1], [1, 0], [1, 1]]).round().ravel().tolist() == [0, 1, 1, 0]
    assert "0.999" not in str(formula) and "1.000" not in str(formula)


def test_a_rare_class_s_standard_error_is_the_spread_of_its_weighted_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 1))
    draws = rng.random((101, len(x))) < expit(2.3 * x[:, 0] - 5.6)
    problem = gn.Problem(x, draws[0], "classification")
    formula = gn.find_formula(problem, 3, functions=[], teacher=False).formula
    model = LogisticRegression(C=1e9, class_weight={0: 1, 1: (1 / draws.mean() - 1) / 3})
    slopes = [model.fit(x, labels).coef_[0, 0] for labels in draws[1:]]
    constants = formula.constants.select_dtypes("number").to_numpy()
    slope, error = constants[np.abs(constants[:, 0]).argmin()]
    assert slope == pytest.approx(2.3, abs=0.5)
    assert error == pytest.approx(np.std(slopes), rel=0.25)
