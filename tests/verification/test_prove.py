import math
import signal
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from references import random_layers, random_network
from scipy.optimize import minimize

import grownets as gn
from grownets._util.interrupts import Deadline, InterruptedWarning
from grownets._util.threads import single_threaded
from grownets.models.activations.catalogue import FUNCTIONS
from grownets.models.domain import Domain
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.verification.proving import Proof
from grownets.verification.space import Space

SQUARE = gn.Box([-1, -1], [1, 1])


def attack(network, formula, box, rng):
    """The worst error of each output that dense sampling and then local search can find."""
    x = (box.low + (box.high - box.low) * rng.uniform(-0.05, 1.05, (20000, len(box)))).clip(
        box.low, box.high
    )
    errors = np.abs(network(x) - formula(x))
    worst = errors.max(axis=0)
    for k, start in enumerate(x[errors.argmax(axis=0)]):
        found = minimize(
            lambda point, k=k: -abs(network([point]) - formula([point]))[0, k],
            start,
            method="Nelder-Mead",
            bounds=np.c_[box.low, box.high],
            options={"maxfev": 40},
        )
        worst[k] = max(worst[k], -found.fun)
    return worst


def proven(error):
    return np.array([each.proven for each in error.by_output])


def constant(network, value=0.0):
    body = Piece.from_terms(
        np.zeros(network.features), {(0,) * network.features: np.array([value])}, 1
    )
    return gn.Polynomial(
        encoding=network.encoding, target=network.target, body=body, link=Link.plain(1)
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_bound_holds_and_is_close_for_every_activation(name):
    rng = np.random.default_rng(list(FUNCTIONS).index(name))
    kind = gn.Activation(name, slope=0.3, low=0.1 if name in ("log", "inv") else None)
    network = random_network(rng, 2, 5, 2, kinds=(kind, kind, "tanh"), density=0.8)
    formula = gn.deconstruct(network, domain=SQUARE, terms=8)
    worst, error = attack(network, formula, SQUARE, rng), gn.prove(network, formula, SQUARE)
    assert (worst <= proven(error)).all() and (proven(error) <= 1.25 * worst + 1e-6).all()
    assert error.proven == proven(error).max() and error.met is None and error.box == SQUARE
    hasty = gn.prove(network, formula, SQUARE, seconds=0)
    assert error.proven <= hasty.proven


@pytest.mark.parametrize("spike", ["gauss", "hat"])
def test_a_spike_too_narrow_for_sampling_is_found(spike):
    # Height 1 within about a millionth of (0.3137, -0.7219), and nothing elsewhere.
    units = [
        gn.Unit(spike, -0.3137e6, {0: 1e6}),
        gn.Unit(spike, 0.7219e6, {1: 1e6}),
        gn.Unit("relu", -1, {2: 1, 3: 1}),
        gn.Unit("identity", 0, {4: 1}),
    ]
    network = gn.Network.from_units(2, units, 1)
    flat = constant(network)
    assert attack(network, flat, SQUARE, np.random.default_rng(0)) == 0
    assert network([[0.3137, -0.7219]]) == pytest.approx(1)
    error = gn.prove(network, flat, SQUARE, tolerance=0.1)
    assert error.met is False and 0.8 < error.seen <= 1 <= error.proven < 1.25
    assert gn.prove(network, flat, SQUARE, seconds=0).proven >= 1


def test_pieces_clamps_and_limits_are_covered_beyond_the_formulas_own_box():
    rng = np.random.default_rng(5)
    network, wide = random_layers(rng, [2, 6, 1], ["tanh", "identity"]), gn.Box([-2, -1], [2, 3])
    leaves = [
        Piece(rng.normal(size=2), [[0, 0], [1, 0], [1, 2]], rng.normal(size=(3, 1)))
        for _ in range(4)
    ]
    body = Split(0, -1.0, leaves[0], Split(1, 0.25, leaves[1], Split(1, 2.0, leaves[2], leaves[3])))
    for holds, limits in ((True, None), (False, None), (True, gn.Box([-0.5], [0.5]))):
        formula = replace(
            constant(network), body=body, domain=Domain(SQUARE), holds_inputs=holds, limits=limits
        )
        worst = attack(network, formula, wide, rng)[0]
        assert worst <= gn.prove(network, formula, wide).proven <= 1.25 * worst


def random_polynomial(rng, thresholds, clamp=None, limits=None, link="identity"):
    """In two variables, with a split on x1 and then one on x2 above it."""
    powers = [[0, 0], [1, 0], [0, 1], [1, 2], [3, 0]]
    a, b, c = (Piece(rng.normal(size=2) / 4, powers, rng.normal(size=(5, 1))) for _ in range(3))
    plain = constant(gn.Network.from_layers([np.ones((2, 1))], None, ["identity"]))
    return replace(
        plain,
        body=Split(0, thresholds[0], a, Split(1, thresholds[1], b, c)),
        link=Link((gn.Activation(link),)),
        domain=None if clamp is None else Domain(clamp),
        holds_inputs=clamp is not None,
        limits=limits,
    )


def models_of_every_sort():
    rng = np.random.default_rng(7)
    return [
        random_layers(rng, [2, 5, 1], ["tanh", "identity"]),
        random_layers(rng, [2, 6, 4, 1], ["relu", "relu", "sigmoid"]),
        random_polynomial(rng, (0.1, -0.3)),
        random_polynomial(rng, (0.1, 0.4), gn.Box([-0.5, -0.3], [0.7, 0.4]), gn.Box([-1], [0.3])),
        random_polynomial(
            rng, (-1.0, 0.4), gn.Box([0.1, -2], [2, 0.8]), gn.Box([0], [0.7]), "tanh"
        ),
    ]


@pytest.mark.parametrize(("one", "other"), list(permutations(range(5), 2)))
def test_any_model_can_be_on_either_side(one, other):
    models = models_of_every_sort()
    first, second = models[one], models[other]
    worst = attack(first, second, SQUARE, np.random.default_rng(0))[0]
    error = gn.prove(first, second, SQUARE)
    assert worst <= error.proven <= 1.25 * max(worst, error.seen)
    assert error.proven <= gn.prove(first, second, SQUARE, seconds=0).proven


@pytest.mark.parametrize("index", range(5))
def test_cells_show_a_model_close_to_itself_even_where_it_jumps(index, monkeypatch):
    monkeypatch.setattr("grownets.verification.proving._is_copy", lambda *_: False)
    model = models_of_every_sort()[index]
    error = gn.prove(model, replace(model), SQUARE, tolerance=0.01)
    assert error.met and error.seen == 0


@pytest.mark.parametrize("index", range(5))
def test_a_copy_is_proven_equal_without_halving_a_cell(index):
    model = models_of_every_sort()[index]
    lines = []
    error = gn.prove(model, replace(model), SQUARE, seconds=2, progress=lines.append)
    assert error.proven == 0 and not lines


def test_a_copy_has_no_regret_but_within_a_margin():
    network = random_layers(np.random.default_rng(0), [2, 5, 3], ["tanh", "identity"])
    assert gn.prove(network, network, SQUARE, decision="max", seconds=2).proven == 0
    error = gn.prove(network, network, SQUARE, decision="max", margin=0.1)
    assert 0.09 < error.seen <= error.proven


@pytest.mark.parametrize("swapped", [False, True])
def test_a_sliver_between_two_thresholds_is_covered(swapped):
    zero, one = (Piece(np.zeros(2), [[0, 0]], [[value]]) for value in (0.0, 1.0))
    steps = [
        replace(models_of_every_sort()[2], body=Split(0, threshold, zero, one))
        for threshold in (0.3, np.nextafter(0.3, 1))
    ]
    assert attack(*steps, SQUARE, np.random.default_rng(0)) == 0
    first, second = reversed(steps) if swapped else steps
    assert 1 <= gn.prove(first, second, SQUARE, seconds=0).proven < 1.01


@pytest.mark.parametrize("kinds", [["relu", "relu", "identity"], ["tanh", "gelu", "softmax"]])
def test_a_network_is_bounded_against_a_perturbed_copy(kinds):
    rng = np.random.default_rng(3)
    network = random_layers(rng, [2, 8, 8, 3], kinds)
    copy = replace(network, weight=network.weight * rng.normal(1, 0.02, len(network.weight)))
    worst, error = attack(network, copy, SQUARE, rng), gn.prove(network, copy, SQUARE)
    assert (worst <= proven(error)).all() and (proven(error) <= 1.25 * worst).all()


def test_a_polynomial_does_not_adopt_the_bound_of_two_networks():
    first, second, polynomial = models_of_every_sort()[:3]
    assert replace(polynomial, error=gn.prove(first, second, SQUARE)).error is None


def test_levels_missing_values_and_logs_are_covered():
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"dose": np.exp(rng.normal(0, 1.2, 300)), "kind": rng.choice(["a", "b", None], 300)}
    )
    y = np.tanh(np.log(table.dose)) + (table.kind == "b") - 2 * table.kind.isna()
    network = gn.train(gn.Problem(table, y, task="regression"), gn.Backprop(hidden=(3,))).network
    assert network.encoding.columns[0].logged
    doses = np.append(np.geomspace(table.dose.min(), table.dose.max(), 3000), np.nan)
    x = np.array([(dose, level) for dose in doses for level in (0, 1, np.nan)])
    for formula in (
        gn.deconstruct(network, terms=3),
        gn.deconstruct(network, tolerance=0.01, form="polynomial"),
    ):
        worst = np.abs(network(x) - formula(x)).max()
        assert worst <= gn.prove(network, formula).proven <= 1.25 * worst
    assert formula.error.met and worst <= formula.error.proven <= 0.01
    with pytest.raises(gn.InputError, match="must lie above 0"):
        gn.prove(network, formula, gn.Box([0, 0], [1, 1]))


def test_a_derivative_that_underflows_is_not_taken_for_zero():
    network = gn.Network.from_layers([[[1.0]]], None, [gn.Activation("inv", scale=1e83)])
    box = gn.Box([1e82], [2e82])
    series = gn.taylor(network, 2, center=1.5e82)
    worst = attack(network, series, box, np.random.default_rng(0))[0]
    assert 0.3 < worst <= gn.prove(network, series, box, seconds=0).proven


def test_ctrl_c_leaves_a_true_bound_and_a_second_one_raises():
    network = random_layers(np.random.default_rng(1), [2, 9, 1], ["sin", "identity"])
    box, presses = gn.Box([-3, -3], [3, 3]), []
    formula = gn.deconstruct(network, domain=box, terms=20)

    def press(line):
        presses.append(line)
        signal.raise_signal(signal.SIGINT)

    with pytest.warns(InterruptedWarning):
        stopped = gn.prove(network, formula, progress=press)
    assert len(presses) == 1 and gn.prove(network, formula).proven < stopped.proven
    with pytest.raises(KeyboardInterrupt):
        gn.prove(network, formula, progress=lambda line: (press(line), press(line)))


def test_a_refuted_proof_does_not_spoil_the_pieces_that_the_next_takes_over():
    network = gn.Network.from_layers([[[3.0]]], None, ["sin"])
    space, proof = Space(network.encoding, gn.Box([-1], [1]), [0]), None
    left, right = (gn.taylor(network, 9, center).body for center in (-0.5, 0.5))
    for below in (constant(network, 5.0).body, left):
        formula = replace(constant(network), body=Split(0, 0.0, below, right))
        proof = Proof(network, formula, space, np.array([1e-3]), proof)
        proof.run(Deadline(math.inf), None, until_refuted=True)
        assert proof.error.met == (below is left)


def test_a_pole_gives_no_bound():
    network = gn.Network.from_layers([[[1.0]], [[1.0]]], [[0.123], [0]], ["inv", "identity"])
    error = gn.prove(network, constant(network), gn.Box([-1], [1]), tolerance=1e30)
    assert error.proven is None and error.met is False
    assert gn.prove(network, network, gn.Box([-1], [1]), seconds=0.3).proven is None


def test_the_result_does_not_depend_on_the_threads():
    network = random_layers(np.random.default_rng(1), [4, 40, 40, 1], ["tanh", "tanh", "identity"])
    box = gn.Box([-0.2] * 4, [0.2] * 4)
    series = gn.taylor(network, 2)
    with single_threaded():
        alone = gn.prove(
            network, series, box, tolerance=gn.prove(network, series, box).seen * 1.001
        )
    assert alone.met and alone == gn.prove(network, series, box, tolerance=alone.tolerance)


def test_a_changed_formula_loses_its_proof(tmp_path):
    network = random_layers(np.random.default_rng(2), [2, 4, 1], ["tanh", "identity"])
    formula = gn.deconstruct(network, domain=SQUARE, tolerance=0.05, form="polynomial")
    formula.save(path := tmp_path / "formula.json")
    assert gn.load(path).error == formula.error and formula.error.met
    assert replace(formula, fidelity=None).error == formula.error
    for change in (
        {"body": constant(network).body},
        {"link": Link((gn.Activation("tanh"),))},
        {"limits": gn.Box([0], [1])},
        {"domain": Domain(gn.Box([0, 0], [1, 1]))},
    ):
        assert replace(formula, **change).error is None
    assert replace(constant(network), error=formula.error).error is None
    number = repr(float(next(formula.body.leaves()).coefficients[1, 0]))
    path.write_text(path.read_text().replace(f"[{number}]", "[9.5]"))
    with pytest.warns(UserWarning, match="bound is dropped"):
        assert gn.load(path).error is None


def test_bad_requests_are_refused(concrete_network):
    network = random_layers(np.random.default_rng(0), [8, 2, 1], ["tanh", "identity"])
    box = gn.Box([1] * 8, [2] * 8)
    for formula, domain, message in (
        ("x1 + x2", box, "expected a network or .*, not a str"),
        (gn.taylor(network), None, "no domain"),
        (gn.taylor(network), SQUARE, "2 ranges for 8 inputs"),
        (gn.taylor(concrete_network), box, "differently"),
        (replace(constant(network), body=Piece(np.zeros(8), [[8] * 8], [[1.0]])), box, "100,000"),
    ):
        with pytest.raises(gn.InputError, match=message):
            gn.prove(network, formula, domain)
