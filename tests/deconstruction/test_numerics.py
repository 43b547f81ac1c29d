"""A formula computes what was fitted, wherever its inputs lie and whatever its classes are."""

from dataclasses import replace

import numpy as np
import pytest
import sympy
from references import random_layers
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import grownets as gn
from grownets.deconstruction.polynomials import selector
from grownets.deconstruction.polynomials.limits import output_limits
from grownets.models.domain import Domain
from grownets.models.encoding import Column, Encoding

STEPS = np.linspace(-1, 1, 129)[:, None]


def peak(centre, width):
    """The same narrow peak, on an axis from `centre - width` to `centre + width`."""
    network = gn.Network.from_layers([[[3.0]], [[1.0]]], [[-0.2], [0.0]], ["gauss", "identity"])
    return replace(network, encoding=Encoding((Column("x", shift=centre, scale=width),)))


def through_sympy(model, x):
    return sympy.lambdify(sympy.Symbol("x"), model.to_sympy(limits=False))(x)


@pytest.mark.parametrize(
    ("centre", "width"), [(450, 50), (-3000, 8), (1.7e9, 64), (2.0**52, 64), (4e-15, 1e-15)]
)
def test_a_peak_is_fitted_anywhere_on_the_number_line(centre, width):
    network, x = peak(centre, width), centre + width * STEPS
    formula = gn.deconstruct(network, domain=x, terms=13)
    assert np.abs(formula(x) - network(x)).max() < 0.05
    bare = replace(formula, limits=None)(x)
    np.testing.assert_allclose(through_sympy(formula, x), bare, atol=1e-9)
    expression = str(formula).split("\nwhere")[0].split(" = ")[1].replace("^", "**")
    np.testing.assert_allclose(eval(f"({expression})", {"x": x}), bare, atol=1e-9)


@pytest.mark.parametrize("width", [1e-30, 1e30])
def test_powers_stay_within_the_range_of_a_double(width):
    network, x = peak(0.0, width), width * STEPS
    assert gn.deconstruct(network, domain=x, terms=13).fidelity > 0.98


def test_a_series_that_would_underflow_is_refused():
    with pytest.raises(gn.InputError, match="underflow"):
        gn.taylor(peak(0.0, 1e30), 12)


def test_a_network_keeps_a_far_shift():
    network, x = peak(1e15, 64), 1e15 + 64 * STEPS
    np.testing.assert_allclose(through_sympy(network, x), network(x), atol=1e-12)
    assert "(x - 1e+15)" in str(network)


def test_a_formula_that_left_its_fit_is_refused(monkeypatch):
    monkeypatch.setattr(selector, "tidied", lambda piece, *_: piece.unshifted(0))
    with pytest.raises(gn.InputError, match="cannot hold this formula"):
        gn.deconstruct(peak(450, 5), domain=450 + 5 * STEPS, terms=13)


@pytest.mark.parametrize("kind", ["tanh", "relu", "sin", "gelu", "square"])
def test_limits_hold_all_that_the_network_gives(kind):
    rng = np.random.default_rng(0)
    network = random_layers(rng, [3, 6, 4, 2], [kind, kind, "identity"])
    limits = output_limits(network, gn.Box([-1] * 3, [2] * 3), gn.Box([0, 0], [0, 0]))
    y = network(rng.uniform(-2, 3, (20_000, 3)).clip(-1, 2))
    assert (limits.low <= y).all() and (y <= limits.high).all()


def test_an_empty_corner_of_the_box_is_not_clipped():
    units = [gn.Unit("square", 0, {0: 1, 1: 1}), gn.Unit("identity", 0, {2: 1})]
    x = np.random.default_rng(0).uniform(0, 1, (200, 2))
    formula = gn.deconstruct(
        gn.Network.from_units(2, units, 1), domain=x[x.sum(axis=1) < 1.3], form="polynomial"
    )
    assert formula([[0.9, 0.9]])[0, 0] == pytest.approx(1.8**2)


def test_a_constant_target_is_printed_as_its_value():
    problem = gn.Problem(STEPS, np.full(len(STEPS), 5.0), "regression")
    formula = gn.deconstruct(gn.train(problem).network, domain=problem, form="polynomial")
    assert str(formula) == "y = 5" and formula.to_sympy(limits=False) == 5


@pytest.mark.parametrize("form", [None, "polynomial"])
def test_a_rare_class_in_the_joint_tails_is_ranked_from_the_stored_domain(form):
    """The rare rows are extreme in several inputs at once, where the domain's Gaussians are not."""
    rng = np.random.default_rng(0)
    x = np.exp(0.8 * rng.normal(size=(6000, 1)) + 0.5 * rng.normal(size=(6000, 3)))
    weights = [[[0.3, -0.2, 0.1], [0.2, 0.3, -0.1], [-0.1, 0.1, 0.4]], [[4.0], [3.0], [3.0]]]
    network = gn.Network.from_layers(weights, [[-2.0, -1.0, -1.5], [1.0]], ["tanh", "sigmoid"])
    labels = rng.random(len(x)) < network(x)[:, 0]
    target = gn.Problem(x, labels, "classification").target
    network = replace(network, target=target, domain=Domain.of_rows(network.encoding, x))
    formula = gn.deconstruct(network, form=form)
    assert network.gives_probabilities and labels.mean() < 0.07
    assert roc_auc_score(labels, formula(x)) > roc_auc_score(labels, network(x)) - 0.01


@pytest.fixture(scope="module")
def mammography(shared):
    path = shared / "data" / "tables" / "mammography.csv"
    problem = gn.read_table(path, path.read_text().split("\n")[0].split(",")[-1].strip('"'))
    return problem, gn.train(problem, gn.Backprop(hidden=(6,))).network


@pytest.mark.parametrize("form", [None, "polynomial"])
@pytest.mark.parametrize("has_rows", [True, False])
def test_a_rare_class_keeps_its_ranking(mammography, has_rows, form):
    problem, network = mammography
    formula = gn.deconstruct(network, domain=problem if has_rows else None, seed=1, form=form)
    labels, expected, given = problem.targets[:, 0], network(problem.x), formula(problem.x)
    assert roc_auc_score(labels, given) > roc_auc_score(labels, expected) - 0.01
    assert 1 - given.mean() == pytest.approx(1 - expected.mean(), rel=0.2)


def test_a_formula_ranks_a_rare_third_class_and_gives_its_frequency():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 3))
    scores = np.column_stack([np.zeros(len(x)), 2 * x[:, 0], 1.5 * x[:, 1] + x[:, 2] - 4.5])
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    problem = gn.Problem(x[:2000], labels[:2000], "classification")
    given = gn.find_formula(problem, functions=[], teacher=False).formula(x[2000:])[:, 2]
    is_rare, best = labels[2000:] == 2, softmax(scores, axis=1)[2000:, 2]
    assert is_rare.mean() < 0.03 and given.mean() == pytest.approx(best.mean(), rel=0.3)
    assert roc_auc_score(is_rare, given) > roc_auc_score(is_rare, best) - 0.01


def test_many_classes_take_few_steps_and_keep_the_budget(monkeypatch):
    network = random_layers(np.random.default_rng(0), [2, 16], ["softmax"])
    steps, step = [], selector.Selector.with_additions
    monkeypatch.setattr(
        selector.Selector, "with_additions", lambda *each: steps.append(1) or step(*each)
    )
    formula = gn.deconstruct(network, domain=gn.Box([-3, -3], [3, 3]), terms=45)
    assert formula.terms <= 45 and formula.fidelity > 0.9 and len(steps) < 30


def test_a_fit_that_is_out_of_time_gives_its_first_step():
    formula = gn.deconstruct(peak(0.0, 1.0), domain=STEPS, terms=13, seconds=1e-9)
    assert formula.terms == 1 and formula.fidelity is not None
