"""The kernels that propagate truncated power series through a network.

They take plain arrays, not the tuples that hold them: for a small network, numba would spend
longer on unpacking a tuple than on the series.
"""

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.jit import kernel
from grownets.models.activations.values import expand
from grownets.models.graph import layer_end

# It bounds the memory of the series that are expanded together.
_MAX_UNITS_AT_ONCE = 64


@kernel
def seeded(
    nodes: int, terms: int, used: Ints, center: Floats, slopes: Floats
) -> tuple[Floats, Bools]:
    """Room for each node's series and whether it varies, with those of the features filled in."""
    series = np.zeros((nodes, terms))
    varies = np.zeros(nodes, np.bool_)
    for at, feature in enumerate(used):
        series[feature, 0] = center[feature]
        varies[feature] = True
        if terms > 1:
            series[feature, 1 + at] = slopes[feature]
    return series, varies


@kernel
def propagate_series(
    start: Ints,
    source: Ints,
    weight: Floats,
    bias: Floats,
    table: Floats,
    matters: Bools,
    series: Floats,
    varies: Bools,
    first: int,
    stop: int,
    parent: Ints,
    last: Ints,
    degree: Ints,
    multinomial: Floats,
    count_to: Ints,
    row_start: Ints,
    product: Ints,
) -> int:
    """Fill in `series` (nodes, terms) and `varies` for the units from `first` up to `stop`.

    It returns the first unit that is at a kink, or -1.

    Units that do not feed each other go together, along the last axis, so that loops vectorise.
    """
    features = len(matters) - len(bias)
    terms = len(parent)
    while first < stop:
        end, lowest, highest = _block(start, source, first, stop, features)
        weights = np.zeros((highest + 1 - lowest, end - first))
        for unit in range(first, end):
            for link in range(start[unit], start[unit + 1] if matters[features + unit] else 0):
                weights[source[link] - lowest, unit - first] = weight[link]
                varies[features + unit] |= varies[source[link]] and weight[link] != 0.0
        # A feature has only a constant and a term of degree 1.
        filled = count_to[min(1, len(count_to) - 1)] if highest < features else terms
        net = np.dot(np.ascontiguousarray(series[lowest : highest + 1, :filled]).T, weights)
        local, top = np.zeros((end - first, len(count_to))), 0
        for unit in range(first, end):
            own = local[unit - first, : len(count_to) if varies[features + unit] else 1]
            z = net[0, unit - first] + bias[unit]
            if matters[features + unit] and not expand(table[unit], z, own):
                return unit
            for order in range(top + 1, len(own)):
                top = order if own[order] != 0.0 else top
        if highest < features:
            out = of_linear(local, net, parent, last, degree, multinomial)
        else:
            out = _of_series(local, top, net, degree, count_to, row_start, product)
        for unit in range(first, end):
            for term in range(terms):
                series[features + unit, term] = out[term, unit - first]
        first = end
    return -1


@kernel
def _block(start: Ints, source: Ints, first: int, stop: int, features: int) -> tuple[int, int, int]:
    """The end of a run of units that do not feed each other, and its first and last sender."""
    stop = min(stop, first + _MAX_UNITS_AT_ONCE)
    stop = layer_end(start, source, features, first, stop)
    end, lowest, highest = first, features + first, 0
    while end < stop:
        if start[end] < start[end + 1]:
            newest = source[start[end + 1] - 1]
            # Units that read only features have a quicker formula, so they stay together.
            if end > first and highest < features <= newest:
                break
            lowest, highest = min(lowest, source[start[end]]), max(highest, newest)
        end += 1
    return end, min(lowest, highest), highest


@kernel
def of_linear(
    local: Floats, net: Floats, parent: Ints, last: Ints, degree: Ints, multinomial: Floats
) -> Floats:
    """The multinomial theorem: each coefficient is a product of the unit's weights."""
    terms, units = len(parent), net.shape[1]
    out = np.empty((terms, units))
    for unit in range(units):
        out[0, unit] = 1.0
    for term in range(1, terms):
        before, variable = parent[term], 1 + last[term]
        for unit in range(units):
            out[term, unit] = out[before, unit] * net[variable, unit]
    factors = np.empty(units)
    for term in range(terms):
        if term == 0 or degree[term] != degree[term - 1]:
            for unit in range(units):
                factors[unit] = local[unit, degree[term]]
        count = multinomial[term]
        for unit in range(units):
            out[term, unit] *= count * factors[unit]
    return out


@kernel
def _of_series(
    local: Floats,
    top: int,
    net: Floats,
    degree: Ints,
    count_to: Ints,
    row_start: Ints,
    product: Ints,
) -> Floats:
    """Horner's scheme in net - net[0], keeping at each pass only the degrees that will count."""
    terms, units = net.shape
    out, factor, most = np.zeros((terms, units)), np.empty(units), len(count_to) - 1
    for order in range(top, -1, -1):
        filled = 0 if order == top else 1 if order == top - 1 else count_to[most - order - 1]
        # From the top down, so that each product lands on a term that has had its turn.
        for left in range(filled - 1, -1, -1):
            for unit in range(units):
                factor[unit], out[left, unit] = out[left, unit], 0.0
            for right in range(1, count_to[most - order - degree[left]]):
                target = product[row_start[left] + right]
                for unit in range(units):
                    out[target, unit] += factor[unit] * net[right, unit]
        for unit in range(units):
            out[0, unit] = local[unit, order]
    return out
