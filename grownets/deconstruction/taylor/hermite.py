"""The Hermite expansion of a network with one hidden layer, under a Gaussian for its inputs.

Each unit's net input is then a Gaussian in one dimension. Its activation is expanded there, and the
multinomial theorem multiplies the result out.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander
from numpy.polynomial.legendre import leggauss

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import in_time
from grownets.deconstruction.taylor.jets import of_linear
from grownets.deconstruction.taylor.moments import Moments
from grownets.deconstruction.taylor.monomials import Monomials
from grownets.models.activations.catalogue import Activation
from grownets.models.activations.values import activate, expand
from grownets.models.network import Network

# In standard deviations. The density beyond is below 1e-21.
_REACH = 10.0
# Sixteen nodes integrate to rounding over one standard deviation, or four units of net input.
_NODES, _WEIGHTS = leggauss(16)
_MAX_PANELS = 2000
# Activations bend near 0, so panels also end at these net inputs.
_BENDS = (0.0, *(sign * 2.0**power for sign in (-1, 1) for power in range(6)))
# Derivative k comes from values divided by spread^k, which may cost this factor in accuracy.
_MAX_CANCELLATION = 1e6
# Below this spread, any smooth activation varies slowly enough for Gauss-Hermite quadrature.
_NARROW = 0.25


def hermite_coefficients(flat: Network, moments: Moments, used: Ints, basis: Monomials) -> Floats:
    """(monomials, outputs), for the outputs' net inputs, in the features less their means."""
    degree = len(basis.count_to) - 1
    slopes, means, spreads = _net_inputs(flat, moments)
    local = np.zeros((len(means), degree + 1))
    hidden = flat.hidden_units
    for unit in in_time(_live_hidden_units(flat)):
        derivatives = _averaged(flat.activations[unit], means[unit], spreads[unit], degree)
        local[unit] = _in_powers(derivatives, spreads[unit])
    local[hidden:, 0] = means[hidden:]
    local[hidden:, 1:2] = 1.0
    net = np.zeros((len(basis.degree), len(means)))
    net[basis.degree == 1] = slopes[used] if degree else 0.0
    series = of_linear(local, net, basis.parent, basis.last, basis.degree, basis.multinomial)
    outgoing = np.eye(len(means), flat.outputs, -hidden)
    links = (flat.source >= flat.features) & (flat.receiver >= hidden)
    outgoing[flat.source[links] - flat.features, flat.receiver[links] - hidden] = flat.weight[links]
    return series @ outgoing


def meets_a_pole(flat: Network, moments: Moments) -> bool:
    """Whether a logarithm or a reciprocal gets near 0, so that it has no average."""
    _, means, spreads = _net_inputs(flat, moments)
    for unit in _live_hidden_units(flat):
        activation = flat.activations[unit]
        if activation.name in ("log", "inv"):
            ends = means[unit] + _REACH * spreads[unit] * np.array([-1.0, 1.0])
            low, high = ends.clip(activation.low, activation.high)
            if low <= 0 <= high:
                return True
    return False


def _live_hidden_units(flat: Network) -> list[int]:
    return np.flatnonzero(flat.reaches_output[flat.features : -flat.outputs]).tolist()


def _net_inputs(flat: Network, moments: Moments) -> tuple[Floats, Floats, Floats]:
    """The weights (unscaled features, units), and the mean and spread of what they add up to."""
    weights = np.zeros((flat.features, len(flat.bias)))
    links = flat.source < flat.features
    weights[flat.source[links], flat.receiver[links]] = flat.weight[links]
    slopes = weights / flat.encoding.scale[:, None]
    means = flat.bias + (moments.mean - flat.encoding.shift) @ slopes
    return slopes, means, moments.spread_of(slopes)


def _averaged(activation: Activation, mean: float, spread: float, degree: int) -> Floats:
    """The Taylor coefficients of the activation, averaged over a Gaussian net input."""
    row = np.array(activation.row, dtype=np.float64)
    limits = [limit for limit in (activation.low, activation.high) if limit is not None]
    kinks = np.array([*activation.function.kinks, *limits])
    is_smooth = (np.abs(kinks - mean) > _REACH * spread).all()
    if is_smooth and spread < _NARROW and spread**degree < 1 / _MAX_CANCELLATION:
        nodes, weights = hermegauss(32)
        coefficients = np.zeros((len(nodes), degree + 1))
        for node, out in zip(nodes.clip(-_REACH, _REACH), coefficients, strict=True):
            expand(row, mean + spread * node, out)
        return np.asarray(weights @ coefficients / weights.sum())
    if spread == 0:  # The unit is constant, and may sit on its kink.
        constant = np.zeros(degree + 1)
        activate(row, np.array([mean]), constant[:1])
        return constant
    # Integration by parts turns derivative k into a factor He_k, so kinks do no harm.
    # That factor moves the integrand's mass outwards, and so does an exponential.
    reach = _REACH + math.sqrt(2 * degree) + (spread if activation.name == "exp" else 0.0)
    if activation.name in ("log", "inv"):
        reach = _REACH
    nodes, weights = _quadrature(reach, spread, (np.append(kinks, _BENDS) - mean) / spread)
    values = np.empty(len(nodes))
    activate(row, mean + spread * nodes, values)
    divisors = np.cumprod([1.0, *(spread * np.arange(1, degree + 1))])
    return np.asarray((weights * values) @ hermevander(nodes, degree) / divisors)


def _quadrature(reach: float, spread: float, breaks: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights for a standard normal, on panels that no break lies inside."""
    panels = math.ceil(min(2 * reach * max(1.0, spread / 4), _MAX_PANELS))
    edges = np.union1d(np.linspace(-reach, reach, panels + 1), breaks.clip(-reach, reach))
    half = np.diff(edges)[:, None] / 2
    nodes = edges[:-1, None] + half * (1 + _NODES)
    weights = half * _WEIGHTS * np.exp(-(nodes**2) / 2) / math.sqrt(2 * math.pi)
    return nodes.ravel(), weights.ravel()


def _in_powers(averaged: Floats, spread: float) -> Floats:
    """The sum of `averaged[k] * spread^k * He_k(u / spread)`, as coefficients of powers of u."""
    powers = np.zeros(len(averaged))
    for order, term in enumerate(averaged):
        for step, power in enumerate(range(order, -1, -2), 1):
            powers[power] += term
            term *= -(spread**2) * power * (power - 1) / (2 * step)
    return powers
