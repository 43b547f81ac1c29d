"""Attacks on the bounds of ReLU-like networks, and on regret bounds."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from references import random_layers, random_network
from scipy.optimize import Bounds, LinearConstraint, milp

import grownets as gn
from grownets._util.interrupts import Deadline
from grownets._util.threads import single_threaded
from grownets.models.domain import Domain
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.verification.proving import Proof
from grownets.verification.regret import Choice
from grownets.verification.relu.descent import descend
from grownets.verification.relu.search import joined
from grownets.verification.space import Space

KINDS = (
    "relu",
    "relu",
    "relu",
    "abs",
    gn.Activation("relu", slope=0.2, scale=-1.5, offset=0.3),
    gn.Activation("relu", high=0.8),
    gn.Activation("identity", low=-0.5, high=0.4),
)
LINKS = ("identity", "relu", "tanh", gn.Activation("sigmoid", scale=3.0, offset=-1.0))
FOREVER = Deadline(math.inf)


def cube(inputs):
    return gn.Box([-1] * inputs, [1] * inputs)


def points_in(low, high, rng, count=3000):
    """A third of the coordinates lie on a face."""
    fractions = rng.uniform(-0.25, 1.25, (count, len(low))).clip(0, 1)
    return (low + fractions * (high - low)).clip(low, high)


def figures(first, second, x, decision=None, margin=0.0):
    ours, theirs = first(x), second(x)
    if decision is None:
        return np.abs(ours - theirs)
    if decision == "min":
        ours, theirs = -ours, -theirs
    losses = ours.max(axis=1, keepdims=True) - ours
    return (losses * (theirs + margin >= theirs.max(axis=1, keepdims=True))).max(1, keepdims=True)


def perturbed(network, rng, noise):
    """With changed weights, of which some are pruned."""
    factors = rng.normal(1, noise, len(network.weight)) * (rng.random(len(network.weight)) > noise)
    return replace(network, weight=network.weight * factors)


def random_pair(seed):
    rng = np.random.default_rng(seed)
    inputs, outputs = rng.choice([1, 2, 3, 4, 7, 9, 20]), rng.integers(2, 4)
    link = Link(
        tuple(gn.Network.from_layers([[[1.0]]], None, [LINKS[seed % 4]]).activations) * outputs
    )
    if seed % 3:
        first = random_layers(rng, [inputs, 12, 9, 7, outputs], ["relu"] * 3 + ["identity"])
    else:
        first = random_network(rng, inputs, 25, outputs, kinds=(*KINDS, "tanh"), density=0.4)
    first = first.with_link(link)
    second = perturbed(first, rng, 10.0 ** rng.integers(-4, 0))
    if seed % 5 == 0:
        second = random_network(rng, inputs, 6, outputs, kinds=KINDS, density=0.7).with_link(link)
    return first, second, rng


@pytest.mark.parametrize("seed", range(60))
def test_every_cell_of_a_descent_bounds_the_points_in_it(seed):
    first, second, rng = random_pair(seed)
    choice = [None, Choice("max"), None, Choice("min"), None, None, Choice("max", 0.1)][seed % 7]
    space = Space(first.encoding, cube(first.inputs), range(first.inputs))
    question = joined(first, second, space, choice)
    for width in (2.0, 0.5, 0.05, 1e-4):
        low = rng.uniform(-1, 1 - width, first.inputs)
        high = low + width
        x = points_in(low, high, rng)
        found = figures(first, second, x, *(choice or ()))
        # Targets below the truth make it descend to the worst point, and those above test closing.
        for factor in (0.5, 0.99, 1.01):
            target = factor * found.max(axis=0) + 1e-9
            lows, highs, bounds, *_ = descend(question, low, high, target * np.inf, target, 10**6)
            inside = ((lows[:, None] <= x) & (x <= highs[:, None])).all(axis=2)
            assert inside.any(axis=0).all()
            for cell_low, cell_high, bound, own in zip(lows, highs, bounds, inside, strict=True):
                more = figures(
                    first, second, points_in(cell_low, cell_high, rng, 30), *(choice or ())
                )
                assert (found[own] <= bound).all() and (more <= bound).all()


def exact_maximum(weights, biases, costs):
    """Of a linear function of the last hidden layer over the cube, by a mixed-integer program."""
    sizes = [len(weights[0]), *map(len, biases)]
    values, big = sum(sizes), 100.0
    rows, lower, upper = [], [], []
    for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        first = sum(sizes[:layer])
        for unit, constant in enumerate(bias):
            at = first + sizes[layer] + unit
            value, is_on = np.eye(2 * values)[[at, values + at]]
            excess = value.copy()
            excess[first : first + sizes[layer]] -= matrix[:, unit]
            rows += [excess, excess + big * is_on, value - big * is_on]
            lower += [constant, -np.inf, -np.inf]
            upper += [np.inf, constant + big, 0]
    is_input, is_flag = np.arange(2 * values) < sizes[0], np.arange(2 * values) >= values
    objective = np.zeros(2 * values)
    objective[values - len(costs) : values] = -costs
    return -milp(
        objective,
        constraints=LinearConstraint(rows, lower, upper),
        integrality=is_flag,
        bounds=Bounds(-1.0 * is_input, np.where(is_input | is_flag, 1, big)),
    ).fun


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_brackets_the_optimum_of_a_mixed_integer_program(seed):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=shape) for shape in ((4, 6), (6, 5), (5, 1))]
    biases = [rng.normal(size=6), rng.normal(size=5)]
    network = gn.Network.from_layers(weights, [*biases, None], ["relu", "relu", "identity"])
    zero = replace(network, weight=0 * network.weight)
    truth = max(exact_maximum(weights[:2], biases, sign * weights[2][:, 0]) for sign in (1, -1))
    assert gn.prove(network, zero, cube(4), tolerance=1.001 * truth).met
    assert gn.prove(network, zero, cube(4), tolerance=0.999 * truth).proven >= truth - 1e-3


@pytest.mark.parametrize("decision", [None, "max"])
def test_a_spike_that_only_the_copy_has_is_found(decision):
    rng = np.random.default_rng(0)
    units = random_layers(rng, [3, 10, 2], ["relu", "identity"]).units
    peak = np.array([0.3137, -0.7219, 0.11])
    arms = [gn.Unit("abs", -1e6 * centre, {at: 1e6}) for at, centre in enumerate(peak)]
    spike = gn.Unit("relu", 1.0, dict.fromkeys([13, 14, 15], -1.0))
    first = gn.Network.from_units(3, units, 2)
    worse = first([peak]).argmin()
    outputs = [
        unit._replace(links=unit.links | {16: 50.0 * (k == worse)})
        for k, unit in enumerate(units[-2:])
    ]
    second = gn.Network.from_units(3, [*units[:-2], *arms, spike, *outputs], 2)
    truth = figures(first, second, [peak], decision).max()
    error = gn.prove(first, second, cube(3), tolerance=truth / 2, decision=decision)
    assert error.met is False and truth / 2 < error.seen and truth <= error.proven


def test_the_bound_covers_exact_arithmetic_where_floats_cancel():
    hidden = [gn.Unit("relu", 1e12, {0: 1.0}), gn.Unit("relu", 1e12, {0: 1.0 + 1e-6})]
    first = gn.Network.from_units(1, [*hidden, gn.Unit("linear", 0, {1: 1e3, 2: -1e3})], 1)
    second = replace(first, weight=first.weight * [1, 1, 0, 0])
    exact = 1000 * (Fraction(1.0 + 1e-6) - 1)
    x = np.linspace(-1, 1, 10001)[:, None]
    assert gn.prove(first, second, cube(1)).proven >= max(exact, np.abs(first(x)).max())


def test_an_overflow_gives_no_bound_that_is_too_low():
    weights = [[[1e200, -1e200]], [[1e200], [1e200]], [[-1.0]], [[1.0]]]
    first = gn.Network.from_layers(weights, [None, None, [1.0], None], ["relu"] * 3 + ["identity"])
    zero = replace(first, weight=0 * first.weight, bias=0 * first.bias)
    space = Space(first.encoding, gn.Box([-1], [2]), [0])
    question, unknown = joined(first, zero, space, None), np.array([np.inf])
    lows, highs, bounds, *_ = descend(question, space.low, space.high, unknown, np.ones(1), 10**5)
    assert first([[0.0]]) == 1 and bounds[((lows <= 0) & (highs >= 0)).ravel()].min() >= 1


@pytest.mark.parametrize("seed", range(8))
def test_a_polynomial_in_pieces_is_bounded_against_relus(seed):
    rng = np.random.default_rng(seed)
    network = random_layers(rng, [3, 10, 8, 2], ["relu", "relu", LINKS[seed % 4]])
    below, above = (
        Piece(
            rng.normal(0, 0.3, 3),
            np.unique(rng.integers(4, size=(9, 3)), axis=0)[:7],
            rng.normal(0, 0.3, (7, 2)),
        )
        for _ in range(2)
    )
    polynomial = gn.Polynomial(
        encoding=network.encoding,
        target=network.target,
        domain=Domain(gn.Box([-0.8, -2, -1], [2, 0.7, 1])),
        body=Split(1, 0.2, below, above),
        link=network.link,
        holds_inputs=True,
        limits=gn.Box([-0.7, 0.1], [0.6, 0.9]) if seed % 3 == 0 else None,
    )
    pair = (network, polynomial) if seed < 6 else (polynomial, network)
    for width in (2.0, 0.4, 0.05):
        low = rng.uniform(-1, 1 - width, 3)
        worst = figures(*pair, points_in(low, low + width, rng, 20000)).max(axis=0)
        error = gn.prove(*pair, gn.Box(low, low + width), tolerance=1.02 * worst + 1e-6)
        for each, found in zip(error.by_output, worst, strict=True):
            assert found <= each.proven <= 1.25 * each.seen + 1e-6


@pytest.mark.parametrize("link", LINKS)
def test_a_deep_network_of_many_inputs_is_proven_close_to_a_near_copy(link, monkeypatch):
    rng = np.random.default_rng(0)
    first = random_layers(rng, [12, 30, 30, 30, 2], ["relu"] * 3 + [link])
    second = replace(first, weight=first.weight.astype(np.float32))
    proof = Proof(first, second, Space(first.encoding, cube(12), range(12)), np.full(2, 1e-3))
    proof.run(FOREVER, None, until_met=True)
    assert proof.met and proof.cells < 10
    monkeypatch.setattr("grownets.verification.proving._is_copy", lambda *_: False)
    assert gn.prove(first, first, cube(12), seconds=5).proven < 1e-6


def test_slices_of_work_keep_a_true_bound_and_do_not_depend_on_the_threads():
    rng = np.random.default_rng(1)
    first, second = (
        random_layers(rng, [5, n, n, 2], ["relu", "relu", "identity"]) for n in (40, 9)
    )
    space = Space(first.encoding, cube(5), range(5))
    worst = figures(first, second, points_in(space.low, space.high, rng)).max(axis=0)

    def bounds():
        proof = Proof(first, second, space, 1.0001 * worst)
        for _ in range(4):
            proof.run(FOREVER, None, work=0.002)
            yield proof.bound.tolist()
        points = proof.counterexamples(50)
        ratios = (figures(first, second, space.rows(points)) / worst).max(axis=1)
        assert len(np.unique(points, axis=0)) == 50 and (np.diff(ratios) <= 1e-9).all()
        assert ratios[0] == pytest.approx((proof.seen / worst).max())

    threaded = list(bounds())
    with single_threaded():
        assert list(bounds()) == threaded
    assert (np.diff(threaded, axis=0) <= 0).all() and threaded[-1] < threaded[0]
    assert (worst <= threaded[-1]).all()


@pytest.mark.parametrize("margin", [0.0, 0.05])
@pytest.mark.parametrize("decision", ["max", "min"])
@pytest.mark.parametrize(
    "kinds", [["relu", "identity"], ["tanh", "identity"], ["gelu", "tanh"], ["relu", "softmax"]]
)
def test_the_regret_bound_holds_and_is_close(kinds, decision, margin):
    rng = np.random.default_rng(4)
    first = random_layers(rng, [3, 12, 4], kinds)
    second = perturbed(first, rng, 0.05)
    x = points_in(-np.ones(3), np.ones(3), rng, 50000)
    worst = figures(first, second, x, decision, margin).max()
    error = gn.prove(first, second, cube(3), decision=decision, margin=margin)
    assert 0 < worst <= error.proven <= 1.25 * error.seen
    at_worst = figures(first, second, [error.worst_input], decision, margin).max()
    assert at_worst == pytest.approx(error.seen)
    assert (error.decision, error.margin, error.by_output) == (decision, margin, ())


def test_a_percentage_of_regret_is_of_the_largest_spread():
    # The scores are 10 + x and 10 - x, and the second model switches at x = 0.1, not at 0.
    first = gn.Network.from_layers([[[1.0, -1.0]]], [[10, 10]], ["identity"])
    second = gn.Network.from_layers([[[5.0, 0.0]]], [[0, 0.5]], ["identity"])
    error = gn.prove(first, second, gn.Box([-2], [1]), tolerance="5.1%", decision="max")
    assert error.tolerance == pytest.approx(0.204) and error.met and error.proven >= 0.2
    assert not gn.prove(first, second, gn.Box([-2], [1]), tolerance="4.9%", decision="max").met


def test_bad_decisions_are_refused():
    one, two = (gn.Network.from_layers([np.ones((1, n))], None, ["relu"]) for n in (1, 2))
    for model, options, message in (
        (one, {"decision": "max"}, "two or more actions"),
        (two, {"decision": "best"}, "unknown decision"),
        (two, {"decision": "max", "tolerance": [1, 2]}, "one value"),
        (two, {"decision": "max", "margin": -1}, "at least 0"),
        (two, {"margin": 1}, "needs decision="),
    ):
        with pytest.raises(gn.InputError, match=message):
            gn.prove(model, model, cube(1), **options)


@pytest.mark.parametrize("place", [0.0, 0.3])
def test_a_tie_along_a_line_ends_the_proof(place):
    # The second action is much worse, and ties with the first only where x2 equals `place`.
    first = gn.Network.from_layers([[[0.1, 0.0], [0.0, 0.0]]], [[1.0, 0.0]], ["identity"])
    units = [
        gn.Unit("abs", -place, {1: 1.0}),
        gn.Unit("linear", 0, {2: 1.0}),
        gn.Unit("linear", 0, {}),
    ]
    second = gn.Network.from_units(2, units, 2)
    space = Space(first.encoding, cube(2), range(2))
    proof = Proof(first, second, space, np.array([0.5]), decision="max")
    proof.run(FOREVER, None, work=5.0)
    assert proof.work < 1 and 1.1 <= proof.bound < 1.4


def test_an_input_far_from_zero_keeps_its_digits():
    network = random_layers(np.random.default_rng(0), [2, 9, 9, 1], ["relu", "relu", "identity"])
    columns = tuple(replace(column, shift=1e9, scale=10.0) for column in network.encoding.columns)
    network = replace(network, encoding=replace(network.encoding, columns=columns))
    box = gn.Box([1e9 - 10] * 2, [1e9 + 10] * 2)
    x = points_in(box.low, box.high, np.random.default_rng(0))
    worst = figures(network, network.folded, x).max()
    assert 0 < worst <= gn.prove(network, network.folded, box).proven < 1e-3
