"""Each step of the proof, checked point by point in single cells, where a slip cannot hide."""

import mpmath as mp
import numpy as np
import pytest
from references import exact_activation, exact_outputs, random_layers, random_network

import grownets as gn
from grownets.models.activations.catalogue import FUNCTIONS
from grownets.models.link import Link
from grownets.models.pieces import Piece
from grownets.verification.error_bounds import bound_difference
from grownets.verification.links import with_link_exposed
from grownets.verification.networks import NetworkEnclosure
from grownets.verification.parabolas import parabolas
from grownets.verification.polynomials import Expansion
from grownets.verification.space import Space
from grownets.verification.taylor_models import QuadraticBasis, TaylorModel

CELLS = 48


@pytest.fixture(autouse=True)
def _quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def _variants(name):
    return (
        gn.Activation(name),
        gn.Activation(name, slope=-0.7, scale=-2.5, offset=0.3),
        gn.Activation(name, slope=1.6, low=0.2, high=1.5),
    )


def _enclosure(network):
    box = gn.Box([-9] * network.inputs, [9] * network.inputs)
    return NetworkEnclosure(network, Space(network.encoding, box, range(network.inputs)))


def _scores(network):
    return with_link_exposed(network).with_link(Link.plain(network.outputs))


def _cells(rng, variables):
    """Centres, radii of many sizes, and places t that include corners."""
    radius = 10 ** rng.uniform(-4, 0.3, CELLS) * rng.uniform(0.2, 1, (variables, CELLS))
    places = rng.uniform(-1.4, 1.4, (80, variables)).clip(-1, 1)
    return rng.uniform(-1.5, 1.5, (variables, CELLS)), radius, places


def _quadratics(taylor, basis, places):
    """(places, quantities, cells)"""
    pairs = places[:, basis.left] * places[:, basis.right]
    pairs = np.where(basis.left == basis.right, 2 * pairs - 1, pairs)
    return np.einsum("pb,qbc->pqc", np.c_[np.ones(len(places)), places, pairs], taylor.coefficients)


def _fraction_of_remainder_used(function, taylor, basis, centre, radius, places):
    x = (centre + radius * places[:, :, None]).transpose(0, 2, 1)
    true = function(x.reshape(-1, len(centre))).reshape(len(places), CELLS, -1).transpose(0, 2, 1)
    low, high = taylor.interval()
    known = np.isfinite(low) & np.isfinite(high)
    assert ((low <= true) & (true <= high))[:, known].all()
    return (np.abs(true - _quadratics(taylor, basis, places)).max(axis=0) / taylor.remainder)[known]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parabolas_hold_against_mpmath(name):
    rng = np.random.default_rng(0)
    centre, radius = rng.normal(0.5, 2, 16), np.geomspace(1e-13, 8, 16)
    for activation in _variants(name):
        found = parabolas(activation, centre, radius, np.zeros(16)).T.tolist()
        with mp.workdps(40):
            for z, reach, (a0, a1, a2, error) in zip(centre, radius, found, strict=True):
                if not np.isfinite(error):
                    # Only a pole or an undefined value in the interval excuses that.
                    low, high = np.clip([z - reach, z + reach], activation.low, activation.high)
                    assert low <= 0 and (name == "log" or (name == "inv" and high >= 0))
                    continue
                for d in map(mp.mpf, np.linspace(-reach, reach, 9)):
                    exact = exact_activation(activation, mp.mpf(z) + d)
                    assert abs(exact - (a0 + d * (a1 + d * a2))) <= error


@pytest.mark.parametrize("name", FUNCTIONS)
def test_networks_stay_within_their_taylor_models(name):
    rng, fractions = np.random.default_rng(1), []
    for activation in _variants(name):
        for network in (
            random_layers(rng, [1, 1, 1], [activation, "tanh"]),
            random_layers(rng, [2, 3, 3, 2], ["softplus", activation, "identity"]),
            random_network(rng, 3, 6, 2, kinds=(activation, "tanh", "relu"), softmax=True),
        ):
            enclosure, cells = _enclosure(network), _cells(rng, network.inputs)
            taylor = enclosure.scores(*cells[:2])
            network = _scores(network)
            fractions += list(
                _fraction_of_remainder_used(
                    network, taylor, QuadraticBasis.of(network.inputs), *cells
                )
            )
    assert len(fractions) > 200 and max(fractions) <= 1
    assert max(fractions) > 0.9, "the remainder is nearly reached, so this test can fail"


def test_many_inputs_fall_back_to_linear_taylor_models():
    rng = np.random.default_rng(2)
    network = random_layers(rng, [17, 5, 4, 1], ["tanh", "square", "identity"])
    enclosure, cells = _enclosure(network), _cells(rng, 17)
    taylor = enclosure.scores(*cells[:2])
    assert taylor.coefficients.shape[1] == 18
    assert (
        _fraction_of_remainder_used(
            network, taylor, QuadraticBasis.of(network.inputs), *cells
        ).max()
        <= 1
    )


def test_rounding_is_covered_where_huge_weights_cancel():
    units = [
        gn.Unit("identity", 1e9 / 3, {0: 0.1}),
        gn.Unit("identity", 1e9 / 7, {0: 0.3}),
        gn.Unit("identity", 0, {1: 3.0, 2: -7.0}),
    ]
    network = gn.Network.from_units(1, units, 1)
    x = np.linspace(-1, 1, 16)[None]
    low, high = _enclosure(network).scores(x, 0 * x).interval()
    with mp.workdps(60):
        exact = [exact_outputs(network, [mp.mpf(each)])[0] for each in x[0].tolist()]
    assert all(a <= each <= b for a, each, b in zip(low[0], exact, high[0], strict=True))
    assert max(abs(network(x.T)[:, 0] - exact)) > 1e-9 and (high - low).max() < 0.1


@pytest.mark.parametrize("variables", [1, 3, 17])
def test_polynomials_stay_within_their_taylor_models(variables):
    rng = np.random.default_rng(variables)
    powers = rng.integers(0, 5, (12, variables)) * (rng.random((12, variables)) < 2 / variables)
    piece = Piece(rng.normal(size=variables), powers, rng.normal(size=(12, 2)))
    basis, cells, edge = (
        QuadraticBasis.of(variables),
        _cells(rng, variables),
        np.full(variables, 3.5),
    )
    taylor = Expansion(piece, np.arange(variables), -edge, edge).scores(*cells[:2])
    assert 0.5 < _fraction_of_remainder_used(piece, taylor, basis, *cells).max() <= 1


TANH, SIGMOID = Link((gn.Activation("tanh", scale=-2),) * 3), Link((gn.Activation("sigmoid"),) * 3)
LOW, HIGH = gn.Box([0.2] * 3, [0.6] * 3), gn.Box([0.3] * 3, [0.9] * 3)
PLAIN, SOFTMAX = Link.plain(3), Link.plain(3, softmax=True)
MIXED = Link((gn.Activation("relu"), gn.Activation("sin"), gn.Activation("exp", high=1.0)))
LINKS = [(link, link) for link in (PLAIN, TANH, SIGMOID, SOFTMAX, MIXED)]
LINKS += [(TANH, PLAIN), (PLAIN, MIXED), (SOFTMAX, PLAIN), (SIGMOID, SOFTMAX)]
LINKS += [(Link(MIXED.activations, softmax=True), SOFTMAX)]


@pytest.mark.parametrize("links", LINKS)
@pytest.mark.parametrize("limits", [(None, None), (None, LOW), (LOW, None), (LOW, HIGH)])
def test_bounds_hold_through_links_and_limits(links, limits):
    rng, basis, cells = np.random.default_rng(3), QuadraticBasis.of(2), 300
    sizes = 10 ** rng.uniform(-3, 0.5, cells)
    sizes = sizes ** np.array([0, 1, 1, 2, 2, 2])[:, None]
    scores = 2 * rng.normal(size=(3, 6, cells)) * sizes
    nearby = scores + rng.normal(size=scores.shape) * sizes * 10 ** rng.uniform(-3, 0, cells)
    pair = [
        TaylorModel(each, sizes[[3] * 3] / 9, np.zeros((3, 2, cells))) for each in (scores, nearby)
    ]
    places, outputs = rng.uniform(-1.5, 1.5, (200, 2)).clip(-1, 1), []
    for taylor, link, box in zip(pair, links, limits, strict=True):
        true = _quadratics(taylor, basis, places)
        true += taylor.remainder * rng.choice([-1, 1], true.shape)
        values = link(true.transpose(0, 2, 1).reshape(-1, 3))
        outputs.append(values if box is None else values.clip(box.low, box.high))
    worst = np.abs(outputs[0] - outputs[1]).reshape(len(places), cells, 3).max(axis=0).T
    fractions = worst / bound_difference(basis, *pair, links, limits).bound
    assert 0.95 < fractions.max() <= 1


def test_a_softmax_bound_closes_in_on_the_true_error_in_a_small_cell():
    rng, basis = np.random.default_rng(0), QuadraticBasis.of(2)
    scores, shift = np.zeros((4, 6, 1)), np.zeros((4, 6, 1))
    scores[:, 1:3], shift[:, 0] = 0.02 * rng.normal(size=(4, 2, 1)), [[0.3], [0.6], [0], [-0.2]]
    pair = [
        TaylorModel(each, np.zeros((4, 1)), np.zeros((4, 2, 1)))
        for each in (scores, scores + shift)
    ]
    link, places = Link.plain(4, softmax=True), rng.uniform(-3, 3, (200, 2)).clip(-1, 1)
    first, second = (link(_quadratics(each, basis, places)[..., 0]) for each in pair)
    worst = np.abs(first - second).max(axis=0)
    bound = bound_difference(basis, *pair, (link, link), (None, None)).bound[:, 0]
    assert (worst <= bound).all() and (bound <= worst + 1e-3).all()
