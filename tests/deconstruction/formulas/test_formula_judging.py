import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_friedman1

import grownets as gn
from grownets._util import threads
from grownets.deconstruction.formulas.drafts import ONE, Monomial, call, column, constant
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.judging import Judge
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.patterns import shows_its_waves
from grownets.deconstruction.formulas.polishing import Polisher
from grownets.deconstruction.formulas.prunings import prunings
from grownets.deconstruction.formulas.ridge import fit_ridge
from grownets.deconstruction.formulas.tapes import Tape
from grownets.models.model_text import one_line
from grownets.models.terms import COS, IDENTITY, TANH


def judged(x, y, *drafts):
    limits = np.column_stack([0.8 * x.min(axis=1), x.max(axis=1)])
    sample = Sample(x, y, np.ones(len(y)), np.zeros(len(y)), limits)
    judge = Judge(sample, len(y), np.random.default_rng(0))
    batch = judge.batch([Tape.of(draft) for draft in drafts], [np.inf] * len(drafts), 12)
    batch.run()
    return batch.verdicts()


def power_of(index, power):
    return (ONE, Monomial((column(index, power),), 1.0))


def test_optimism_is_that_of_refitting_without_each_row():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, (2, 300))
    y = x[0] ** 2 + rng.normal(0, 0.3, 300)
    verdicts = judged(x, y, power_of(0, 2.0), power_of(1, -1.0))
    for verdict, values in zip(verdicts, (x[0] ** 2, 1 / x[1]), strict=True):
        errors = []
        for row in range(300):
            line = np.polyfit(np.delete(values, row), np.delete(y, row), 1)
            errors.append(y[row] - np.polyval(line, values[row]))
        expected = np.mean(np.square(errors)) - verdict.fit.loss
        assert verdict.optimism == pytest.approx(expected, rel=1e-6)


def test_a_pole_just_beyond_the_box_has_a_large_leverage():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 3, (1, 300))
    gap = call(IDENTITY, constant(-0.799 * x.min()), Monomial((column(0),), 1.0), power=-1.0)
    pole = (ONE, Monomial((gap,), 1.0))
    plain, steep = judged(x, 1 + 1 / (x[0] - 0.799 * x.min()), power_of(0, 1.0), pole)
    assert plain.leverage == pytest.approx(2, rel=0.2)
    assert steep.leverage > 1000


@pytest.mark.parametrize("deviations", [4, 6])
def test_no_term_is_kept_for_the_noise_of_the_row_nearest_0(deviations):
    x = np.random.default_rng(3).uniform(0, 1, (200, 3))
    nearest = x[:, 0].argmin()
    x[nearest, 0] = 0.002
    noise = np.random.default_rng(0).normal(0, 1, 200)
    noise[nearest] = -deviations
    found = gn.find_formula(gn.Problem(x, x @ [10, 5, 0] + noise), teacher=False)
    assert found.formula.symbols == 4
    assert found.formula([[1e-5, 0.5, 0.5]])[0, 0] == pytest.approx(2.5, abs=0.3)


def test_a_second_thread_does_not_change_the_front(monkeypatch):
    x, y = make_friedman1(150, 5, noise=0.5, random_state=0)
    fronts = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_allowed_threads", lambda count=count: count)
        fronts.append(list(gn.find_formula(gn.Problem(x, y), symbols=8).table["formula"]))
    assert fronts[0] == fronts[1]


def test_logistic_ridge_converges_under_large_offsets():
    rng = np.random.default_rng(2)
    x = rng.normal(0, 1, (300, 3))
    offsets = np.where(x[:, 0] > 0.6, 8.0, -8.0)
    scores = 2 * x[:, 1] + 6.4
    y = expit(offsets + scores)
    sample = Sample(x.T, y, np.ones(300), offsets, np.zeros((3, 2)), logistic=True)
    entropy = sample.residuals(scores)[2].sum()
    assert fit_ridge(sample, x, [0, 1, 2], 1.0).loss == pytest.approx(entropy, rel=1e-3)


@pytest.mark.parametrize(
    ("law", "text"),
    [(np.sqrt, "sqrt(-x1)"), (np.log, "log(-x1)"), (lambda a: a**1.7, "(-x1)^1.7")],
)
def test_a_negative_column_has_powers_and_a_logarithm(law, text, tmp_path):
    x = np.random.default_rng(0).uniform(1, 5, (100, 2)) * [-1, 1]
    y = law(-x[:, 0]) * x[:, 1]
    gn.find_formula(gn.Problem(x, y)).formula.save(tmp_path / "law.json")
    formula = gn.load(tmp_path / "law.json")
    assert one_line(formula) == f"y = x2*{text}"
    assert formula(x)[:, 0] == pytest.approx(y)


def test_a_large_offset_hides_no_signal():
    x = np.random.default_rng(0).uniform(1, 5, (200, 3))
    found = gn.find_formula(gn.Problem(x, x[:, 0] * x[:, 1] + 1e6))
    assert one_line(found.formula) == "y = x1*x2 + 1e+06"


def errors_under(budgets):
    x, y = make_friedman1(300, noise=0.1, random_state=0)
    formulas = [gn.find_formula(gn.Problem(x, y**2), **each).formula for each in budgets]
    return [np.mean((formula(x)[:, 0] - y**2) ** 2) for formula in formulas]


def test_a_larger_budget_of_parameters_never_fits_worse(short_search):
    errors = errors_under({"parameters": count} for count in range(9, 18))
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0]


def test_a_loose_budget_of_symbols_costs_a_budget_of_parameters_nothing(short_search):
    both, alone = errors_under([{"symbols": 40, "parameters": 5}, {"parameters": 5}])
    assert both <= alone


def sample_of(x, y):
    limits = np.column_stack([x.min(axis=1), x.max(axis=1)])
    return Sample(x, y, np.ones(len(y)), np.zeros(len(y)), limits)


def times(coefficient, *atoms):
    return Monomial(atoms, coefficient)


def test_the_lennard_jones_potential_is_found():
    rng = np.random.default_rng(0)
    r = rng.uniform(0.95, 2.5, 300)
    found = gn.find_formula(gn.Problem(r[:, None], 4 * (r**-12 - r**-6) + rng.normal(0, 3e-3, 300)))
    assert one_line(found.formula) == "y = 4/x1^12 - 4/x1^6"


def test_a_step_between_two_levels_stays_finite():
    x = np.tile([1.0, 2.0, 2.001, 3.0], 8)[None]
    step = (times(1.0, call(TANH, constant(-4.0), times(2.0, column(0)))),)
    fit = sample_of(x, np.sign(x[0] - 2.0005)).fit(Tape.of(step), passes=200, tolerance=0.0)
    assert 10 < np.abs(fit.constants).max() <= 301


def test_a_wave_whose_fast_terms_cancel_in_the_rows_is_refused():
    levels = np.tile(np.arange(12.0), 10)
    sample = sample_of(np.array([levels, levels]), levels)

    def wave(first, second):
        return (times(1.0, call(COS, times(first, column(0)), times(second, column(1)))),)

    assert shows_its_waves(wave(0.2, 0.3), sample)
    assert not shows_its_waves(wave(9.5, -9.0), sample)


def test_polishing_drops_a_factor_that_does_nothing():
    x = np.random.default_rng(0).normal(size=(2, 200)).clip(-2, 2)
    idle = call(IDENTITY, ONE, times(0.1, column(1)), power=-1.0)
    polisher = Polisher(sample_of(x, 3 * x[0]), 200, np.ones(2), 1.0)
    assert polisher.polish((times(2.0, column(0), idle),)).draft == (times(3.0, column(0)),)


def test_a_centred_column_is_not_taken_for_an_idle_factor():
    x = np.random.default_rng(0).normal(size=(2, 200))
    x -= x.mean(axis=1, keepdims=True)
    product = x[0] * x[1]
    model = Linearization(Tape.of((times(1.0, column(0), column(1)),)), sample_of(x, product))
    # Without either column, nearly all of the product is unexplained.
    assert [each.rise for each in prunings(model)][-2:] == pytest.approx(
        [np.mean(product**2)] * 2, rel=0.3
    )
