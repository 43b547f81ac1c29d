"""An upper bound on a linear function of a system's columns, by back-substitution.

A ReLU lies below its chord, which its column's reach expresses, and above `alpha * z` for every
alpha in [0, 1]. So each choice of alphas gives a bound, and gradient steps choose good ones.

See Xu et al., "Fast and Complete: Enabling Complete Neural Network Verification with Rapid and
Massively Parallel Incomplete Verifiers", 2021.

Indices are made unsigned in the hottest loops, which spares numba's check for negative ones.
"""

import math

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import borrowing_kernel
from grownets.models.activations.elementary import tanh
from grownets.verification.relu.lanes import (
    LANES,
    absolute,
    load,
    multiply_add,
    repeated,
    store,
    total,
)
from grownets.verification.relu.system import RELU, TANH, Units


@borrowing_kernel
def add_row(out: Floats, at: int, factor: float, rows: Floats, start: int, length: int) -> None:
    block = repeated(factor)
    for k in range(0, length, LANES):
        store(out, at + k, multiply_add(block, load(rows, start + k), load(out, at + k)))


@borrowing_kernel
def clear(out: Floats, at: int, length: int) -> None:
    for k in range(0, length, LANES):
        store(out, at + k, repeated(0.0))


@borrowing_kernel
def dot(rows: Floats, start: int, length: int, values: Floats) -> float:
    sums = repeated(0.0)
    for k in range(0, length, LANES):
        sums = multiply_add(load(rows, start + k), load(values, k), sums)
    result: float = total(sums)
    return result


@borrowing_kernel
def radius_of(rows: Floats, start: int, length: int, reach: Floats) -> float:
    """The sum of the sizes of a row's entries, each times its column's reach."""
    sums = repeated(0.0)
    for k in range(0, length, LANES):
        sums = multiply_add(absolute(load(rows, start + k)), load(reach, k), sums)
    result: float = total(sums)
    return result


@borrowing_kernel
def substitute_back(
    units: Units,
    count: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    alphas: Floats,
    form: Floats,
    lowered: Ints,
) -> tuple[float, int]:
    """How far the linear function `form` can exceed the constant that is left in `form[0]`.

    The other entries are left as the effects of the variables and of the first `count` units.
    `lowered` gets the ReLUs that were replaced by a line below them, and their number is given too.
    """
    excess = 0.0
    lines = 0
    for at in range(count - 1, -1, -1):
        effect, unit = form[np.uint64(offset + at)], units[np.uint64(at)]
        if effect < 0 and unit.kind == RELU and unit.tie == 0:
            factor = effect * (alphas[np.uint64(unit.name)] - unit.slope)
            add_row(form, 0, factor, rows, unit.start, unit.length)
            excess -= effect * (unit.middle + unit.error)
            lowered[np.uint64(lines)] = at
            lines += 1
        else:
            excess += abs(effect) * reach[np.uint64(offset + at)]
    for column in range(1, offset):
        excess += abs(form[column])
    return excess, lines


@borrowing_kernel
def gradient(
    units: Units,
    count: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    alphas: Floats,
    form: Floats,
    lowered: Ints,
    values: Floats,
    moves: Floats,
) -> float:
    """After `substitute_back`: how fast the bound falls if the alphas of `lowered` follow `moves`.

    It fills `moves`, and `values` with the columns at which the bound is attained.
    """
    for column in range(offset + count):
        values[column] = math.copysign(reach[column], form[column])
    values[0] = 1.0
    rate = 0.0
    for line in range(len(lowered) - 1, -1, -1):
        at = np.uint64(lowered[np.uint64(line)])
        unit, own = units[at], np.uint64(offset) + at
        alpha = alphas[np.uint64(unit.name)]
        net = dot(rows, unit.start, unit.length, values)
        values[own] = (alpha - unit.slope) * net - unit.middle
        # Arithmetic, since the processor could not predict a branch here.
        can_move = ((alpha < 1) & (net > 0)) | ((alpha > 0) & (net < 0))
        move = can_move * net / (unit.high - unit.low)
        moves[np.uint64(line)] = move
        rate -= form[own] * net * move
    return rate


@borrowing_kernel
def move_alphas(units: Units, lowered: Ints, alphas: Floats, moves: Floats, step: float) -> None:
    for line in range(len(lowered)):
        name = np.uint64(units[np.uint64(lowered[line])].name)
        alpha = alphas[name] + step * moves[line]
        # Written so that a NaN becomes 0: any other value outside [0, 1] would be unsound.
        alpha = alpha if alpha > 0 else 0.0
        alphas[name] = alpha if alpha < 1 else 1.0


@borrowing_kernel
def evaluate(units: Units, count: int, rows: Floats, offset: int, values: Floats) -> None:
    """Give the columns their true values at the variables in `values`, polynomials aside."""
    for at in range(count):
        unit = units[at]
        net = dot(rows, unit.start, unit.length, values)
        value = max(net, 0.0) if unit.kind == RELU else tanh(net) if unit.kind == TANH else net
        value -= unit.slope * net + unit.middle
        if unit.tie != 0:
            value -= unit.tie * values[offset + unit.twin]
        values[offset + at] = value
