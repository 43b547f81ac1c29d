"""A network as plain arrays, and the kernels that evaluate it."""

import math
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import checking_kernel, kernel
from grownets.models.activations.values import activate

BLOCK = 256
"""Rows evaluated together: enough to vectorise, few enough to stay in the cache."""


class Wiring(NamedTuple):
    """Unit u has the links `start[u]:start[u + 1]`. Nodes number the features, then the units."""

    start: Ints
    source: Ints
    weight: Floats
    bias: Floats
    table: Floats


@checking_kernel
def is_sound(wiring: Wiring, features: int, outputs: int) -> bool:
    """Whether the arrays agree, all is finite, and links come from earlier non-output nodes."""
    start, source, weight, bias, table = wiring
    units = len(bias)
    if len(start) != units + 1 or len(table) != units or units < outputs:
        return False
    if start[0] != 0 or start[units] != len(source) or len(weight) != len(source):
        return False
    for unit in range(units):
        if not (start[unit] <= start[unit + 1] <= len(source) and math.isfinite(bias[unit])):
            return False
        previous = -1
        for link in range(start[unit], start[unit + 1]):
            in_order = previous < source[link] < features + min(unit, units - outputs)
            if not (in_order and math.isfinite(weight[link])):
                return False
            previous = source[link]
    return True


@kernel
def propagate(wiring: Wiring, x: Floats, first: int, values: Floats, nets: Floats) -> None:
    """Fill `values` (nodes, n) and `nets` (units, n) for n rows of x (features, rows)."""
    start, source, weight, bias, table = wiring
    features, rows = len(x), values.shape[1]
    for feature in range(features):
        column = x[feature, first : first + rows]
        for row in range(rows):
            values[feature, row] = column[row]
    for unit in range(len(bias)):
        net, constant = nets[unit], bias[unit]
        for row in range(rows):
            net[row] = constant
        link, end = start[unit], start[unit + 1]
        # Four links a pass, because loading and storing the sum is the bottleneck.
        while link + 4 <= end:
            a, b = values[source[link]], values[source[link + 1]]
            c, d = values[source[link + 2]], values[source[link + 3]]
            wa, wb, wc, wd = weight[link], weight[link + 1], weight[link + 2], weight[link + 3]
            for row in range(rows):
                net[row] = net[row] + wa * a[row] + wb * b[row] + wc * c[row] + wd * d[row]
            link += 4
        for rest in range(link, end):
            a, wa = values[source[rest]], weight[rest]
            for row in range(rows):
                net[row] += wa * a[row]
        activate(table[unit], net, values[features + unit])


@kernel
def last_values(wiring: Wiring, x: Floats, count: int) -> Floats:
    """The values (count, rows) of the last `count` nodes, for x (features, rows)."""
    out = np.empty((count, x.shape[1]))
    fill_last_values(wiring, x, out)
    return out


@kernel
def fill_last_values(wiring: Wiring, x: Floats, out: Floats) -> None:
    """`last_values`, written to `out`. It returns no array, so Ctrl-C is safe at any moment."""
    units = len(wiring.bias)
    count, total = out.shape
    for first in range(0, total, BLOCK):
        rows = min(BLOCK, total - first)
        values, nets = np.empty((len(x) + units, rows)), np.empty((units, rows))
        propagate(wiring, x, first, values, nets)
        for index in range(count):
            value, kept = values[len(values) - count + index], out[index, first : first + rows]
            for row in range(rows):
                kept[row] = value[row]
