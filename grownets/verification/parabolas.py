"""A parabola that stands in for an activation over an interval, with a bound on its error.

With d = z - centre, the activation is within `error` of `a0 + a1 * d + a2 * d**2` for |d| <=
radius. A Taylor model cannot carry all of d**2, so the error includes `|a2| * spill` for the rest.
"""

import math

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import kernel
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import Activation
from grownets.models.activations.elementary import sigmoid
from grownets.models.activations.ranges import SLACK, TINY, magnitude

# Through the Chebyshev nodes 0 and ±√3/2, a parabola errs by at most max|f'''| radius³ / 24.
_NODE = math.sqrt(0.75)
# Covers the values at the nodes, the nodes' places, and all arithmetic on a0, a1 and a2.
_ROUNDING = 16 * SLACK


def parabolas(activation: Activation, centre: Floats, radius: Floats, spill: Floats) -> Floats:
    """a0, a1, a2 and the error, stacked."""
    # The common activations have kernels. `_of_any` serves every one, from its ranges.
    if activation.clips or activation.name not in ("sigmoid", "tanh", "identity", "relu", "abs"):
        return _of_any(activation, centre, radius, spill)
    scale, offset = float(activation.scale), float(activation.offset)
    out = np.empty((4, centre.size))
    flat = centre.ravel(), radius.ravel()
    if activation.name in ("sigmoid", "tanh"):
        gain = 2.0 if activation.name == "tanh" else 1.0
        _of_sigmoid(*flat, spill.ravel(), gain, gain * scale, offset - (gain - 1) * scale, out)
    else:
        leak = {"identity": 1.0, "abs": -1.0}.get(activation.name, float(activation.slope))
        _of_hinge(*flat, leak, scale, offset, out)
    return out.reshape(4, *centre.shape)


def _of_any(activation: Activation, centre: Floats, radius: Floats, spill: Floats) -> Floats:
    """The best of a constant, the chord and the parabola."""
    reach = radius + 2.0**-50 * (np.abs(centre) + radius)
    value, slope, bend, third = (
        ranges.derivative_range(activation, order, centre - reach, centre + reach)
        for order in range(4)
    )
    first, left, middle, right, last = (
        ranges.values(activation, centre + step * radius) for step in (-1, -_NODE, 0, _NODE, 1)
    )
    rounding = magnitude(value) + magnitude(slope) * (np.abs(centre) + radius)
    rounding += abs(activation.offset) + ranges.rounding_floor(activation)
    zero = np.zeros_like(centre)
    best = np.array([(value[0] + value[1]) / 2, zero, zero, (value[1] - value[0]) / 2])

    chord = (last - first) / (2 * radius)
    clamped = chord.clip(*slope)
    # The farthest from its chord that a curve with slopes in that range can stray.
    stray = 2 * radius * (slope[1] - clamped) * ((clamped - slope[0]) / (slope[1] - slope[0]))
    below = np.minimum(stray, np.maximum(bend[1], 0) * radius**2 / 2)
    above = np.minimum(stray, np.maximum(-bend[0], 0) * radius**2 / 2)
    line = [(first + last + above - below) / 2, chord, zero, (above + below) / 2]

    step = _NODE * radius
    a2 = (left + right - 2 * middle) / (2 * step * step)
    error = magnitude(third) * radius**3 / 24 + np.abs(a2) * spill
    for other in (line, [middle, (right - left) / (2 * step), a2, error]):
        best = np.where(other[3] < best[3], other, best)
    best[3] += _ROUNDING * rounding + TINY
    return best


@kernel
def _of_hinge(
    centre: Floats, radius: Floats, leak: float, scale: float, offset: float, out: Floats
) -> None:
    """For `leak * z + (1 - leak) * max(z, 0)`: its chord, moved halfway to the kink."""
    a0, a1, a2, error = out[0], out[1], out[2], out[3]
    for i in range(len(centre)):
        z, reach = centre[i], radius[i]
        active = min(max(0.5 + 0.5 * z / reach, 0.0), 1.0)
        half_distance = active * (1 - active) * reach
        hinge = active * z + half_distance
        a0[i] = scale * (leak * z + (1 - leak) * hinge) + offset
        a1[i], a2[i] = scale * (leak + (1 - leak) * active), 0.0
        rounding = abs(scale) * (1 + abs(leak)) * (abs(z) + reach) + abs(offset)
        error[i] = abs(scale * (1 - leak)) * half_distance + _ROUNDING * rounding + TINY


@kernel
def _of_sigmoid(
    centre: Floats,
    radius: Floats,
    spill: Floats,
    gain: float,
    scale: float,
    offset: float,
    out: Floats,
) -> None:
    """For `scale * sigmoid(gain * z) + offset`. A sigmoid with slope s has f''' = s(1 - 6s)."""
    a0, a1, a2, error = out[0], out[1], out[2], out[3]
    for i in range(len(centre)):
        z, reach, step = gain * centre[i], gain * radius[i], _NODE * radius[i]
        first, last, middle = sigmoid(z - reach), sigmoid(z + reach), sigmoid(z)
        left, right = sigmoid(z - gain * step), sigmoid(z + gain * step)
        least = min(first * (1 - first), last * (1 - last))
        most = 0.25 if abs(z) <= reach else max(first * (1 - first), last * (1 - last))
        turn = min(max(1 / 12, least), most)
        third = max(abs(most * (1 - 6 * most)), abs(turn * (1 - 6 * turn)))
        third += _ROUNDING * (1 + abs(z))
        bend = (left + right - 2 * middle) / (2 * step * step)
        missed = third * reach * reach * reach / 24 + abs(bend) * spill[i]
        curved = missed < (last - first) / 2
        a0[i] = scale * (middle if curved else (first + last) / 2) + offset
        a1[i] = scale * (right - left) / (2 * step) if curved else 0.0
        a2[i] = scale * bend if curved else 0.0
        missed = missed if curved else (last - first) / 2
        rounding = abs(scale) * (1 + most * (abs(z) + reach)) + abs(offset)
        error[i] = abs(scale) * missed + _ROUNDING * rounding + TINY
