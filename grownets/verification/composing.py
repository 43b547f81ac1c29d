"""The Taylor model of an activation's value, from that of its net input."""

from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel
from grownets.models.activations.catalogue import LINEAR, Activation
from grownets.verification.parabolas import parabolas
from grownets.verification.taylor_models import EPSILON, MIN_RADIUS, QuadraticBasis, TaylorModel


class Composed(NamedTuple):
    """The value is off its quadratic by `slope` times what the net is off its own, ± `error`."""

    slope: Floats
    error: Floats
    size: Floats
    """At least the sum of the coefficients' sizes and the remainder."""


def compose(
    activation: Activation, basis: QuadraticBasis, net: Floats, remainder: Floats, out: Floats
) -> Composed:
    """Write the coefficients of the activation of `net` ± `remainder` to `out`."""
    centre, radius, spill = _extents(net, np.ascontiguousarray(remainder), basis.variables)
    parabola = parabolas(activation, centre, radius, spill)
    size = _substitute(net, parabola, radius, basis.variables, basis.left, basis.right, out)
    return Composed(parabola[1], parabola[3], size)


def activated(activation: Activation, basis: QuadraticBasis, net: TaylorModel) -> TaylorModel:
    if activation == LINEAR:
        return net
    out = np.empty(net.coefficients.shape)
    coefficients = np.ascontiguousarray(net.coefficients)
    slope, error, _ = compose(activation, basis, coefficients, net.remainder, out)
    branching_scores = (
        np.abs(slope)[:, None] * net.branching_scores + error[:, None] * net.range_fractions()
    )
    return TaylorModel(out, np.abs(slope) * net.remainder + error, branching_scores)


@kernel
def _extents(net: Floats, remainder: Floats, variables: int) -> Floats:
    """The centre, the radius, and a bound on (net - centre)² less its linear part's square."""
    units, size, cells = net.shape
    out = np.zeros((3, units, cells))
    for unit in range(units):
        centre, linear, rest = out[0, unit], out[1, unit], out[2, unit]
        for term in range(1, size):
            # Without pairs, a Taylor model keeps nothing of the square.
            total = linear if term <= variables < size - 1 else rest
            row = net[unit, term]
            for cell in range(cells):
                total[cell] += abs(row[cell])
        row, extra = net[unit, 0], remainder[unit]
        for cell in range(cells):
            centre[cell] = row[cell]
            first = linear[cell] * (1 + (size + 8) * EPSILON)
            second = (rest[cell] + extra[cell]) * (1 + (size + 8) * EPSILON)
            linear[cell] = first + second + 16 * EPSILON * abs(row[cell]) + MIN_RADIUS
            rest[cell] = second * (2 * first + second)
    return out


@kernel
def _substitute(
    net: Floats,
    parabola: Floats,
    radius: Floats,
    variables: int,
    left: Ints,
    right: Ints,
    out: Floats,
) -> Floats:
    units, _, cells = net.shape
    size = np.empty((units, cells))
    for unit in range(units):
        a0, a1, a2 = parabola[0, unit], parabola[1, unit], parabola[2, unit]
        constant, reach, error = out[unit, 0], radius[unit], parabola[3, unit]
        for cell in range(cells):
            constant[cell] = a0[cell]
            swing = (abs(a1[cell]) + abs(a2[cell]) * reach[cell]) * reach[cell]
            size[unit, cell] = abs(a0[cell]) + swing + error[cell]
        for term in range(1, 1 + variables):
            old, new = net[unit, term], out[unit, term]
            for cell in range(cells):
                new[cell] = a1[cell] * old[cell]
        for pair in range(len(left)):
            old, new = net[unit, 1 + variables + pair], out[unit, 1 + variables + pair]
            first, second = net[unit, 1 + left[pair]], net[unit, 1 + right[pair]]
            factor = 0.5 if pair < variables else 2.0
            for cell in range(cells):
                new[cell] = a1[cell] * old[cell] + factor * a2[cell] * first[cell] * second[cell]
            if pair < variables:
                for cell in range(cells):
                    constant[cell] += 0.5 * a2[cell] * first[cell] * first[cell]
    return size
