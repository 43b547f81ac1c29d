"""Each step of the proof, checked point by point in single cells, where a slip cannot hide."""

import mpmath as mp
import numpy as np
import pytest
from references import exact_activation, exact_outputs, random_layers, random_network

import grownets as gn
from grownets.models.activations.catalogue import FUNCTIONS
from grownets.models.link import Link
from grownets.models.pieces import Piece
from grownets.verification.distances import gap
from grownets.verification.expansion import Expansion
from grownets.verification.layers import Layers
from grownets.verification.parabolas import parabolas
from grownets.verification.taylor_models import Basis, Forms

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


def _cells(rng, variables):
    """Centres, radii of many sizes, and places t that include corners."""
    radius = 10 ** rng.uniform(-4, 0.3, CELLS) * rng.uniform(0.2, 1, (variables, CELLS))
    places = rng.uniform(-1.4, 1.4, (80, variables)).clip(-1, 1)
    return rng.uniform(-1.5, 1.5, (variables, CELLS)), radius, places


def _quadratics(forms, basis, places):
    """(places, quantities, cells)"""
    pairs = places[:, basis.left] * places[:, basis.right]
    pairs = np.where(basis.left == basis.right, 2 * pairs - 1, pairs)
    return np.einsum("pb,qbc->pqc", np.c_[np.ones(len(places)), places, pairs], forms.coefficients)


def _share_of_remainder_used(function, forms, basis, centre, radius, places):
    x = (centre + radius * places[:, :, None]).transpose(0, 2, 1)
    true = function(x.reshape(-1, len(centre))).reshape(len(places), CELLS, -1).transpose(0, 2, 1)
    low, high = forms.span()
    known = np.isfinite(low) & np.isfinite(high)
    assert ((low <= true) & (true <= high))[:, known].all()
    return (np.abs(true - _quadratics(forms, basis, places)).max(axis=0) / forms.remainder)[known]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parabolas_hold_against_mpmath(name):
    rng = np.random.default_rng(0)
    centre, radius = rng.normal(0.5, 2, 16), np.geomspace(1e-13, 8, 16)
    for activation in _variants(name):
        found = parabolas(activation, centre, radius, np.zeros(16)).T.tolist()
        with mp.workdps(40):
            for z, reach, (a0, a1, a2, error) in zip(centre, radius, found, strict=True):
                for d in map(mp.mpf, np.linspace(-reach, reach, 9) if np.isfinite(error) else ()):
                    exact = exact_activation(activation, mp.mpf(z) + d)
                    assert abs(exact - (a0 + d * (a1 + d * a2))) <= error


@pytest.mark.parametrize("name", FUNCTIONS)
def test_networks_stay_within_their_forms(name):
    rng, shares = np.random.default_rng(1), []
    for activation in _variants(name):
        for network in (
            random_layers(rng, [1, 1, 1], [activation, "identity"]),
            random_layers(rng, [2, 3, 3, 2], ["softplus", activation, "identity"]),
            random_network(rng, 3, 6, 2, kinds=(activation, "tanh", "relu"), softmax=True),
        ):
            network = network.with_link(Link.plain(network.outputs))
            layers, cells = Layers(network, np.arange(network.inputs)), _cells(rng, network.inputs)
            forms = layers.scores(*cells[:2])
            shares += list(_share_of_remainder_used(network, forms, layers.basis, *cells))
    assert len(shares) > 200 and max(shares) <= 1
    assert max(shares) > 0.9, "the remainder is nearly reached, so this test can fail"


def test_many_inputs_fall_back_to_linear_forms():
    rng = np.random.default_rng(2)
    network = random_layers(rng, [17, 5, 4, 1], ["tanh", "square", "identity"])
    layers, cells = Layers(network, np.arange(17)), _cells(rng, 17)
    assert layers.basis.size == 18
    forms = layers.scores(*cells[:2])
    assert _share_of_remainder_used(network, forms, layers.basis, *cells).max() <= 1


def test_rounding_is_covered_where_huge_weights_cancel():
    units = [
        gn.Unit("identity", 1e9 / 3, {0: 0.1}),
        gn.Unit("identity", 1e9 / 7, {0: 0.3}),
        gn.Unit("identity", 0, {1: 3.0, 2: -7.0}),
    ]
    network = gn.Network.from_units(1, units, 1)
    x = np.linspace(-1, 1, 16)[None]
    low, high = Layers(network, np.arange(1)).scores(x, 0 * x).span()
    with mp.workdps(60):
        exact = [exact_outputs(network, [mp.mpf(each)])[0] for each in x[0].tolist()]
    assert all(a <= each <= b for a, each, b in zip(low[0], exact, high[0], strict=True))
    assert max(abs(network(x.T)[:, 0] - exact)) > 1e-9 and (high - low).max() < 0.1


@pytest.mark.parametrize("variables", [1, 3, 17])
def test_polynomials_stay_within_their_forms(variables):
    rng = np.random.default_rng(variables)
    powers = rng.integers(0, 5, (12, variables)) * (rng.random((12, variables)) < 2 / variables)
    piece = Piece(rng.normal(size=variables), powers, rng.normal(size=(12, 2)))
    basis, cells, edge = Basis.of(variables), _cells(rng, variables), np.full(variables, 3.5)
    forms = Expansion(piece, np.arange(variables), basis, -edge, edge).scores(*cells[:2])
    assert 0.5 < _share_of_remainder_used(piece, forms, basis, *cells).max() <= 1


TANH, SIGMOID = Link((gn.Activation("tanh", scale=-2),) * 3), Link((gn.Activation("sigmoid"),) * 3)
PLAIN, SOFTMAX = Link.plain(3), Link.plain(3, softmax=True)
MIXED = Link((gn.Activation("relu"), gn.Activation("sin"), gn.Activation("exp", high=1.0)))
LINKS = [(link, link) for link in (PLAIN, TANH, SIGMOID, SOFTMAX, MIXED)]
LINKS += [(TANH, PLAIN), (PLAIN, MIXED), (SOFTMAX, PLAIN), (SIGMOID, SOFTMAX)]
LINKS += [(Link(MIXED.activations, softmax=True), SOFTMAX)]


@pytest.mark.parametrize("links", LINKS)
@pytest.mark.parametrize("limits", [None, gn.Box([0.2] * 3, [0.6] * 3)])
def test_gaps_hold_through_links_and_limits(links, limits):
    rng, basis, cells = np.random.default_rng(3), Basis.of(2), 300
    sizes = 10 ** rng.uniform(-3, 0.5, cells)
    sizes = sizes ** np.array([0, 1, 1, 2, 2, 2])[:, None]
    scores = 2 * rng.normal(size=(3, 6, cells)) * sizes
    nearby = scores + rng.normal(size=scores.shape) * sizes * 10 ** rng.uniform(-3, 0, cells)
    pair = [Forms(each, sizes[[3] * 3] / 9, np.zeros((3, 2, cells))) for each in (scores, nearby)]
    places, outputs = rng.uniform(-1.5, 1.5, (200, 2)).clip(-1, 1), []
    for forms, link in zip(pair, links, strict=True):
        true = _quadratics(forms, basis, places)
        true += forms.remainder * rng.choice([-1, 1], true.shape)
        outputs.append(link(true.transpose(0, 2, 1).reshape(-1, 3)))
    held = outputs[1] if limits is None else outputs[1].clip(limits.low, limits.high)
    worst = np.abs(outputs[0] - held).reshape(len(places), cells, 3).max(axis=0).T
    shares = worst / gap(basis, *pair, links, limits).bound
    assert 0.95 < shares.max() <= 1


def test_a_softmax_gap_closes_in_on_the_true_one_in_a_small_cell():
    rng, basis = np.random.default_rng(0), Basis.of(2)
    scores, shift = np.zeros((4, 6, 1)), np.zeros((4, 6, 1))
    scores[:, 1:3], shift[:, 0] = 0.02 * rng.normal(size=(4, 2, 1)), [[0.3], [0.6], [0], [-0.2]]
    pair = [Forms(each, np.zeros((4, 1)), np.zeros((4, 2, 1))) for each in (scores, scores + shift)]
    link, places = Link.plain(4, softmax=True), rng.uniform(-3, 3, (200, 2)).clip(-1, 1)
    first, second = (link(_quadratics(each, basis, places)[..., 0]) for each in pair)
    worst = np.abs(first - second).max(axis=0)
    bound = gap(basis, *pair, (link, link), None).bound[:, 0]
    assert (worst <= bound).all() and (bound <= worst + 1e-3).all()
