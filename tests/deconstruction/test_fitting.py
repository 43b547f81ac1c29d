import math

import numpy as np
import pytest

import grownets as gn
from grownets.data import metrics as scores


def test_a_polynomial_network_is_recovered_exactly():
    # (x1 + x2)^2 - (x1 - x2)^2 + 2*x3^3 + 5
    units = [
        gn.Unit("square", 0, {0: 1, 1: 1}),
        gn.Unit("square", 0, {0: 1, 1: -1}),
        gn.Unit("cube", 0, {2: 1}),
        gn.Unit("identity", 5, {3: 1, 4: -1, 5: 2}),
    ]
    formula = gn.deconstruct(gn.Network.from_units(3, units, 1), domain=gn.Box([-1] * 3, [1] * 3))
    assert formula.coefficients() == {(0, 0, 0): 5, (1, 1, 0): 4, (0, 0, 3): 2}
    assert formula.error.seen < 1e-12 and formula.error.proven is None


def test_budgets_hold_and_more_terms_fit_better(concrete, concrete_network, short_search):
    short, long = (gn.deconstruct(concrete_network, terms=count) for count in (5, 20))
    assert short.terms <= 5 and long.terms <= 20 and short.fidelity < long.fidelity
    assert scores.score(concrete.targets, long(concrete.x), False) > 0.84
    for form in ("polynomial", "formula"):
        small = gn.deconstruct(concrete_network, parameters=12, domain=concrete, form=form)
        assert small.parameters <= 12


def test_it_never_runs_wild(concrete, concrete_network):
    formula = gn.deconstruct(concrete_network, domain=concrete, form="polynomial")
    far = np.random.default_rng(0).normal(0, 1e4, (500, 8))
    np.testing.assert_array_equal(
        formula(far), formula(far.clip(concrete.x.min(0), concrete.x.max(0)))
    )
    low, high = formula.limits.low[0], formula.limits.high[0]
    assert low <= formula(far).min() and formula(far).max() <= high
    assert high - low < 5 * np.ptp(concrete.y)


def test_the_printed_formula_predicts_the_same(concrete, concrete_network):
    formula = gn.deconstruct(concrete_network, form="polynomial")
    expression = str(formula).split("\nwhere")[0].split(" = ")[1].replace("^", "**")
    rows = concrete.frame().head(50).to_dict("records")
    printed = [eval(f"({expression})", {"log": math.log}, row) for row in rows]
    np.testing.assert_allclose(np.clip(printed, 2.33, 82.6), formula(concrete.x[:50])[:, 0], 1e-10)


def test_classes_keep_their_link(penguins, penguin_network):
    formula = gn.deconstruct(penguin_network, form="polynomial")
    np.testing.assert_allclose(formula(penguins.x).sum(axis=1), 1)
    assert np.mean(formula.predict(penguins.x) == penguins.y) >= 0.97


def test_xor_needs_four_numbers_at_most():
    problem = gn.load_problem("xor")
    formula = gn.deconstruct(gn.train(problem, "cascade").network, form="polynomial")
    assert formula.predict(problem.x).tolist() == [0, 1, 1, 0] and formula.parameters <= 4


def test_no_box_is_assumed():
    with pytest.raises(gn.InputError, match="no domain"):
        gn.deconstruct(gn.Network.from_layers([[[1.0]]], None, ["tanh"]))


def test_a_column_that_lies_about_zero_is_not_shifted():
    units = [gn.Unit("square", 0, {0: 1, 1: sign}) for sign in (1, -1)]
    network = gn.Network.from_units(2, [*units, gn.Unit("identity", 0, {0: 1, 2: 1, 3: -1})], 1)
    rows = np.random.default_rng(0).uniform(-0.9, 1.1, (400, 2))
    formula = gn.deconstruct(network, terms=2, domain=rows)
    assert formula.coefficients() == pytest.approx({(1, 0): 1, (1, 1): 4})
    assert formula.parameters == 2


def test_a_clean_law_comes_back_without_the_networks_ripples():
    x = np.random.default_rng(0).uniform(-2, 2, (400, 3))
    problem = gn.Problem(x, 1 + 2 * x[:, 0] ** 2 - 3 * x[:, 0] * x[:, 1])
    formula = gn.deconstruct(gn.train(problem).network, domain=problem, form="polynomial")
    law = {(0, 0, 0): 1, (2, 0, 0): 2, (1, 1, 0): -3}
    assert formula.coefficients() == pytest.approx(law, abs=0.01)


def test_a_fit_reports_its_progress_and_an_unknown_form_is_refused():
    network = gn.Network.from_layers([[[1.0]]], None, ["tanh"])
    lines = []
    gn.deconstruct(network, domain=gn.Box([-1], [1]), terms=2, progress=lines.append)
    assert lines[0].startswith("fitting: 1 term, loss")
    with pytest.raises(gn.InputError, match="must be one of formula, polynomial"):
        gn.deconstruct(network, form="spline")


def test_a_list_of_ranges_is_not_read_as_rows():
    network = gn.Network.from_layers([[[1.0], [2.0]]], None, ["tanh"])
    with pytest.raises(gn.InputError, match="give a Box"):
        gn.deconstruct(network, domain=[(-1, 1), (0, 2)], terms=2)
    with pytest.raises(gn.InputError, match="give a Box"):
        gn.prove(network, network, [(-1, 1), (0, 2)])
    assert gn.prove(network, network, [[-1, -1], [1, 1]]).box == gn.Box([-1, -1], [1, 1])
