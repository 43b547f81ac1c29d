"""An upper bound on a linear function of a system's columns, by back-substitution.

A ReLU lies below its chord, which its column's reach expresses, and above `alpha * z` for every
alpha in [0, 1]. So each choice of alphas gives a bound, and gradient steps choose good ones.

See Xu et al., "Fast and Complete: Enabling Complete Neural Network Verification with Rapid and
Massively Parallel Incomplete Verifiers", 2021.
"""

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import kernel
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


@kernel
def add_row(out: Floats, at: int, factor: float, rows: Floats, start: int, length: int) -> None:
    block = repeated(factor)
    for k in range(0, length, LANES):
        store(out, at + k, multiply_add(block, load(rows, start + k), load(out, at + k)))


@kernel
def clear(out: Floats, at: int, length: int) -> None:
    for k in range(0, length, LANES):
        store(out, at + k, repeated(0.0))


@kernel
def dot(rows: Floats, start: int, length: int, values: Floats) -> float:
    sums = repeated(0.0)
    for k in range(0, length, LANES):
        sums = multiply_add(load(rows, start + k), load(values, k), sums)
    result: float = total(sums)
    return result


@kernel
def radius_of(rows: Floats, start: int, length: int, reach: Floats) -> float:
    """The sum of the sizes of a row's entries, each times its column's reach."""
    sums = repeated(0.0)
    for k in range(0, length, LANES):
        sums = multiply_add(absolute(load(rows, start + k)), load(reach, k), sums)
    result: float = total(sums)
    return result


@kernel
def substitute_back(
    units: Units,
    count: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    alphas: Floats,
    form: Floats,
) -> float:
    """How far the linear function `form` can exceed the constant that is left in `form[0]`.

    The other entries are left as the effects of the variables and of the first `count` units.
    """
    excess = 0.0
    for at in range(count - 1, -1, -1):
        effect, unit = form[offset + at], units[at]
        if effect < 0 and unit.kind == RELU and unit.tie == 0:
            factor = effect * (alphas[unit.name] - unit.slope)
            add_row(form, 0, factor, rows, unit.start, unit.length)
            excess -= effect * (unit.middle + unit.error)
        else:
            excess += abs(effect) * reach[offset + at]
    for column in range(1, offset):
        excess += abs(form[column])
    return excess


@kernel
def gradient(
    units: Units,
    count: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    alphas: Floats,
    form: Floats,
    values: Floats,
    moves: Floats,
) -> float:
    """After `substitute_back`: how fast the bound falls if the alphas follow `moves`.

    It fills `moves`, and `values` with the columns at which the bound is attained.
    """
    values[0] = 1.0
    for column in range(1, offset):
        values[column] = np.sign(form[column])
    rate = 0.0
    for at in range(count):
        effect, unit = form[offset + at], units[at]
        moves[at] = 0.0
        if effect < 0 and unit.kind == RELU and unit.tie == 0:
            alpha = alphas[unit.name]
            net = dot(rows, unit.start, unit.length, values)
            values[offset + at] = (alpha - unit.slope) * net - unit.middle
            if (alpha < 1 and net > 0) or (alpha > 0 and net < 0):
                moves[at] = net / (unit.high - unit.low)
                rate -= effect * net * moves[at]
        else:
            values[offset + at] = np.sign(effect) * reach[offset + at]
    return rate


@kernel
def move_alphas(units: Units, count: int, alphas: Floats, moves: Floats, step: float) -> None:
    for at in range(count):
        alpha = alphas[units[at].name] + step * moves[at]
        # Written so that a NaN becomes 0: any other value outside [0, 1] would be unsound.
        alphas[units[at].name] = min(alpha, 1.0) if alpha > 0 else 0.0


@kernel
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
