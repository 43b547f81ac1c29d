"""A function as a table of polynomials with integer coefficients, and a proof of its error."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from grownets._util.arrays import Floats, Ints
from grownets.exporters.integer.graph import Scaling
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import Activation

# For each word size: the degree, and the error to aim at as a fraction of the function's range.
# With these, tanh takes 384 bytes in 16 bits and 4 kB in 32.
_DEGREES = {16: 2, 32: 3}
_GOALS = {16: 2.0**-14, 32: 2.0**-24}
# At most 1,024 segments: 6 kB in 16 bits.
_MAX_INDEX_BITS = 10
# Each segment is checked in this many parts, which overstates its error by a few percent.
_PARTS = 32


@dataclass(frozen=True, eq=False)
class FunctionTable:
    """The top bits of the argument pick a row, and the rest are t, from -1 to 1, in its polynomial.

    The absolute values in a row add up to less than the limit, so Horner's rule cannot overflow.
    """

    function: Activation
    argument: Scaling
    result: Scaling
    coefficients: Ints
    """(segments, degree + 1), the constant first."""
    error: float
    """It covers interpolation, rounding, and the flat tails that lie beyond the argument's span."""

    @property
    def index_bits(self) -> int:
        return len(self.coefficients).bit_length() - 1


def tabulate(function: Activation, low: float, high: float, bits: int) -> FunctionTable:
    """The shortest table that is accurate from `low` to `high`, or else the longest allowed."""
    limit = 2 ** (bits - 1) - 1
    tail = _GOALS[bits] / 4 * _variation(function, low, high)
    low = _end_of_tail(function, low, high, tail)
    high = _end_of_tail(function, high, low, tail)
    if 0.0 in function.function.kinks and low < 0 < high:
        # The kink then falls between two segments.
        high = max(-low, high)
        low = -high
    argument = Scaling.spanning(low, high, limit)
    for index_bits in range(1, _MAX_INDEX_BITS + 1):
        result, coefficients = _fit(function, argument, 2**index_bits, _DEGREES[bits])
        rows = result.scale * coefficients.astype(np.float64)
        error = _fit_error(function, argument, result.offset, rows)
        if error <= _GOALS[bits] * 2 * result.radius:
            break
    rounding = _DEGREES[bits] * result.scale
    return FunctionTable(function, argument, result, coefficients, error + rounding + tail)


def _variation(function: Activation, first: float, second: float) -> float:
    least, most = ranges.value_range(function, min(first, second), max(first, second))
    return float(most - least)


def _end_of_tail(function: Activation, edge: float, other: float, allowed: float) -> float:
    """How far from `edge` towards `other` the function varies by at most `allowed`."""
    flat, steep = edge, other
    # Each round narrows the end 64-fold, so these reach a double's precision.
    for _ in range(9):
        points = np.linspace(flat, steep, 65)
        least, most = ranges.value_range(function, points.clip(max=edge), points.clip(min=edge))
        is_flat = np.flatnonzero(most[:-1] - least[:-1] <= allowed)
        if not len(is_flat):
            break
        flat, steep = points[is_flat[-1] : is_flat[-1] + 2]
    return float(flat)


def _places(argument: Scaling, segments: int, t: Floats) -> tuple[Floats, Floats]:
    """(segments, len(t)): t in each segment, kept to the argument's span, and its argument."""
    half = (argument.limit + 1) / segments
    centres = (2 * np.arange(segments)[:, None] + 1 - segments) * half
    q = (centres + half * t).clip(-argument.limit, argument.limit)
    return (q - centres) / half, argument.offset + argument.scale * q


def _fit(
    function: Activation, argument: Scaling, segments: int, degree: int
) -> tuple[Scaling, Ints]:
    """Interpolation at Chebyshev points, which comes close to the best polynomial."""
    points = np.asarray(chebyshev.chebpts1(degree + 1))
    values = ranges.values(function, _places(argument, segments, points)[1])
    offset = float(values.min() / 2 + values.max() / 2)
    real = np.linalg.solve(polynomial.polyvander(points, degree), values.T - offset).T
    # The margin is for rounding the coefficients and the products.
    scale = float(np.abs(real).sum(axis=1).max()) / (argument.limit - 2 * (degree + 1)) or 1.0
    return Scaling(offset, scale, argument.limit), np.rint(real / scale).astype(np.int64)


def _fit_error(function: Activation, argument: Scaling, offset: float, rows: Floats) -> float:
    """Between points h apart, an error e exceeds that at both by at most h² max|e''| / 8."""
    t, z = _places(argument, len(rows), np.linspace(-1, 1, _PARTS + 1))
    columns = rows.T[:, :, None]
    values = ranges.values(function, z)
    seen = np.abs(offset + polynomial.polyval(t, columns, tensor=False) - values)
    # The polynomial's second derivative is linear, so it is extreme at the ends of a part.
    z_per_t = argument.scale * (argument.limit + 1) / len(rows)
    bend = polynomial.polyval(t, polynomial.polyder(columns, 2), tensor=False)
    inside = np.nextafter(z[:, :-1], np.inf), np.nextafter(z[:, 1:], -np.inf)
    least, most = (z_per_t**2 * end for end in ranges.derivative_range(function, 2, *inside))
    above = most - np.minimum(bend[:, :-1], bend[:, 1:])
    below = np.maximum(bend[:, :-1], bend[:, 1:]) - least
    between = np.diff(t) ** 2 / 8 * np.maximum(above, below)
    slope = ranges.magnitude(ranges.derivative_range(function, 1, z, z))
    slack = ranges.SLACK * (np.abs(values) + np.abs(z) * slope + ranges.rounding_floor(function))
    return float((np.maximum(seen[:, :-1], seen[:, 1:]) + between).max() + 4 * slack.max())
