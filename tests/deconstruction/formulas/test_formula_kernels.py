from random import Random

import numpy as np
import pytest
from scipy.optimize import least_squares

from grownets.deconstruction.formulas import rewrites
from grownets.deconstruction.formulas.drafts import (
    ONE,
    Monomial,
    as_terms,
    call,
    column,
    constant,
    with_sum,
)
from grownets.deconstruction.formulas.fitting import Sample, whitener
from grownets.deconstruction.formulas.patterns import shows_its_peaks
from grownets.deconstruction.formulas.tapes import Tape
from grownets.deconstruction.formulas.trees import as_draft, as_tree, normal_form
from grownets.models import terms as t

X = np.random.default_rng(0).uniform(0.5, 2, (3, 300))
LIMITS = np.array([[0.5, 2.0]] * 3)
A, B, C = map(column, range(3))


def sample(y, logistic=False, weights=None):
    weights = np.ones(300) if weights is None else weights
    return Sample(X, y, weights, np.zeros(300), LIMITS, logistic)


def reference(draft):
    return t.evaluate(as_terms(draft, [0, 1, 2]), X.T)


def simplify(draft):
    tree = normal_form(as_tree(draft))
    return as_draft(tree, tree["value"])


def around(function, power):
    inner = (constant(0.4), Monomial((A, column(1, -1.0)), 0.7), Monomial((column(2, 1.3),), 0.2))
    return (constant(2.0), Monomial((column(0, -2.0), call(function, *inner, power=power)), 1.5))


@pytest.mark.parametrize("function", range(len(t.FACTOR_FUNCTIONS)))
@pytest.mark.parametrize("power", [1.0, -1.0, 3.0])
def test_values_match_numpy_and_derivatives_match_differences(function, power):
    tape = Tape.of(around(function, power))
    values, _, jacobian = sample(X[0]).differentiate(tape)
    np.testing.assert_allclose(values[-1], reference(around(function, power)), rtol=1e-9)
    for position in tape.free:
        step = 1e-7 * (np.arange(len(tape.values)) == position)
        above, below = (reference(as_draft(tape.tree, tape.values + s)) for s in (step, -step))
        np.testing.assert_allclose(jacobian[position], (above - below) / 2e-7, rtol=1e-4, atol=1e-6)


def test_a_weighted_fit_reaches_the_optimum_that_scipy_finds():
    rng = np.random.default_rng(1)
    y = 1 + 3 * X[0] ** 1.7 * np.exp(-0.8 * X[1]) + rng.normal(0, 0.1, 300)
    weights = rng.uniform(0.2, 2, 300)
    decay = call(t.EXP, Monomial((B,), -0.1))
    fit = sample(y, weights=weights).fit(
        Tape.of((ONE, Monomial((column(0, 0.9), decay), 1.0))), 30, 1e-9
    )
    roots = np.sqrt(weights / weights.sum())
    best = least_squares(
        lambda c: roots * (c[0] + c[1] * np.exp(c[2] * X[1]) * X[0] ** c[3] - y), np.ones(4)
    )
    np.testing.assert_allclose(fit.constants[fit.free], best.x, rtol=1e-4)
    assert fit.loss == pytest.approx(2 * best.cost)


def test_a_logistic_fit_finds_the_scores_behind_probabilities():
    y = 1 / (1 + np.exp(2 - 1.5 * X[0] * X[2]))
    fit = sample(y, logistic=True).fit(Tape.of((ONE, Monomial((A, C), 0.1))), 30, 1e-12)
    np.testing.assert_allclose(fit.constants[fit.free], [-2, 1.5], rtol=1e-4)


def test_the_whitener_inverts_a_gram_matrix_of_any_scales():
    columns = X * np.array([[1e-6], [1], [1e6]])
    root = whitener(columns @ columns.T, 3)
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(columns @ columns.T), rtol=1e-7)


def test_no_fraction_or_exponential_is_left_in_a_denominator():
    ratio = call(t.IDENTITY, Monomial((A, column(1, -1.0)), 1.0), power=-2.0)
    turned = call(t.IDENTITY, Monomial((column(0, -1.0), B), 1.0), power=2.0)
    assert simplify((Monomial((ratio,), 3.0),)) == (Monomial((turned,), 3.0),)
    below = call(t.IDENTITY, Monomial((call(t.EXP, Monomial((C,), 1.0)),), 1.0), power=-1.0)
    decay = call(t.EXP, Monomial((C,), -1.0))
    assert simplify((Monomial((below,), 3.0),)) == (Monomial((decay,), 3.0),)


@pytest.mark.parametrize(("sharpness", "is_shown"), [(10.0, True), (1e4, False)])
def test_a_spike_between_the_levels_of_a_column_is_refused(sharpness, is_shown):
    levels = Sample(np.round(2 * X) / 2, X[0], np.ones(300), np.zeros(300), LIMITS)
    square = call(t.IDENTITY, constant(-1.2), Monomial((A,), 1.0), power=2.0)
    draft = (Monomial((call(t.IDENTITY, ONE, Monomial((square,), sharpness), power=-1.0),), 1.0),)
    assert Tape.of(draft).has_peak
    assert shows_its_peaks(draft, levels) == is_shown


def test_a_huge_exponent_is_refused():
    assert sample(X[0]).fit(Tape.of((Monomial((column(0, 1e30),), 1.0),))).loss == np.inf


def test_no_step_moves_a_pole_into_the_box():
    wide = Sample(X, 1 / (X[0] - 0.4), np.ones(300), np.zeros(300), LIMITS - [0.2, 0])
    fit = wide.fit(
        Tape.of(
            (Monomial((call(t.IDENTITY, constant(-0.1), Monomial((A,), 1.0), power=-1.0),), 1.0),)
        ),
        50,
    )
    shift, slope = (term.coefficient for term in fit.draft[0].atoms[0].inner)
    assert 0.2 < -shift / slope < 0.3


def test_the_normal_form_is_the_same_function():
    rng = Random(2)
    compared = 0
    for function in list(range(len(t.FACTOR_FUNCTIONS))) * 10:
        draft = around(function, 1.0)
        for _ in range(4):
            edit = rewrites.mutation(draft, 3, rng)
            changed = with_sum(draft, edit.path, edit.draft)
            simple = simplify(changed)
            if simple and sample(X[0]).is_regular(Tape.of(simple)):
                before = sample(X[0]).evaluate(changed)
                np.testing.assert_allclose(reference(simple), before, rtol=1e-8, atol=1e-9)
                draft = simple
                compared += 1
    assert compared > 200


def test_a_column_moves_into_a_bracket_to_clear_a_fraction():
    draft = (Monomial((A, call(t.IDENTITY, ONE, Monomial((B, column(0, -1.0)), 2.0))), 3.0),)
    (moved,) = rewrites.rescalings(draft)
    assert simplify(moved.draft) == (Monomial((A,), 3.0), Monomial((B,), 6.0))
