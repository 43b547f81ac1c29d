"""From the system of a cell to the smaller system of a cell inside it.

Each old column is written as a linear form in the new ones. A unit that is linear all over the new
cell needs no column any more, so the system shrinks to the few units whose kinks cross the cell.

The `error` of a row covers the model's own rounding, that of making the row, and that of using it
once in a sum. A form has its own `slack`, which does the same.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import borrowing_kernel
from grownets.models.activations.elementary import tanh
from grownets.models.activations.ranges import SLACK, TINY
from grownets.verification.relu.duality import add_row, clear, radius_of, substitute_back
from grownets.verification.relu.lanes import LANES, load, multiply_add, repeated, store
from grownets.verification.relu.system import INPUT, OUTPUT, POLYNOMIAL, RELU, TANH, Units
from grownets.verification.taylor_models import EPSILON

# Back-substitution can only narrow the part of a unit's range that comes from earlier units.
_MAX_LINEAR_FRACTION = 0.9
# In earlier layers it costs more time than the cells that it saves.
_MIN_DEPTH = 4


class Substitution(NamedTuple):
    """Each old column as a linear form in the new ones, apart from its unit's own new column."""

    blocks: Floats
    """The first block of every form, then the second, and so on."""
    lengths: Ints
    """They never fall from one form to the next."""
    slack: Floats
    counts: Ints
    """For each old column, how many units were kept before it."""
    origins: Ints
    """For each new unit, its old column."""
    places: Ints
    """By a unit's name, its index in the new system, or -1."""
    spare: Floats
    alphas: Floats
    lowered: Ints


@borrowing_kernel
def padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


@borrowing_kernel
def narrow(
    old_units: Units,
    old_rows: Floats,
    units: Units,
    rows: Floats,
    reach: Floats,
    mapping: Floats,
    lines: Floats,
    polynomials_begin: int,
    rounding: float,
    forms: Substitution,
) -> tuple[int, int, int]:
    """Fill `units`, `rows` and `reach`. Gives the units, the numbers in `rows`, and the work.

    An old variable is `mapping[0] + mapping[1] *` the new one. `lines` has a row for each feature,
    and then for each score of the polynomial: its linear part, and last the radius of the rest.
    """
    blocks, lengths, slack, counts, origins, places, spare, alphas, _ = forms
    offset = 1 + mapping.shape[1]
    columns = offset + len(old_units)
    clear(reach, 0, columns)
    clear(slack, 0, columns)
    for column in range(offset):
        for k in range(0, offset, LANES):
            store(blocks, k * columns + column * LANES, repeated(0.0))
        blocks[column * LANES] = mapping[0, column - 1] if column else 1.0
        if column:
            lane = column % LANES
            blocks[(column - lane) * columns + column * LANES + lane] = mapping[1, column - 1]
            reach[column] = 1.0
        lengths[column] = offset
        slack[column] = rounding
        counts[column + 1] = 0

    count = 0
    start = 0
    work = 0
    for at in range(len(old_units)):
        old = old_units[at]
        length, spent = _substitute(old, old_rows, offset, columns, rows, start, forms)
        error = old.error + radius_of(old_rows, old.start, old.length, slack) + TINY
        work += spent
        line = polynomials_begin + old.source if old.kind == POLYNOMIAL else old.source
        if old.kind == INPUT:
            for column in range(offset):
                rows[start + column] = lines[line, column] / old.scale
            rows[start] = (lines[line, 0] - old.shift) / old.scale
            # This covers the rounding of a logarithm. The rest is relative to the scaled value.
            error += 16 * EPSILON * (abs(lines[line, 0]) + abs(old.shift)) / old.scale

        radius = radius_of(rows, start, length, reach)
        size = abs(rows[start]) + radius + error
        error += rounding * size
        units[count] = old
        unit = units[count]
        unit.start = start
        unit.length = length
        unit.first = offset
        while unit.first < length and rows[start + unit.first] == 0:
            unit.first += 1
        unit.error = error
        unit.tie = 0.0
        unit.middle = 0.0
        unit.slope = 1.0
        # Written so that a NaN leaves the old limit.
        if rows[start] - radius - error > old.low:
            unit.low = rows[start] - radius - error
        if rows[start] + radius + error < old.high:
            unit.high = rows[start] + radius + error

        is_undecided = old.kind == RELU and unit.low < 0 < unit.high
        if (
            is_undecided
            and old.depth >= _MIN_DEPTH
            and _sizes(rows, start + 1, offset - 1) < _MAX_LINEAR_FRACTION * radius
        ):
            work += _tighten(units, count, rows, reach, offset, forms, rounding)

        half = 0.0
        is_kept = True
        if old.kind == RELU:
            if unit.high <= 0 or unit.low >= 0:
                unit.slope = 0.0 if unit.high <= 0 else 1.0
                is_kept = False
            else:
                unit.slope = unit.high / (unit.high - unit.low)
                unit.middle = max(-unit.slope * unit.low, (1 - unit.slope) * unit.high) / 2
                half = unit.middle * (1 + 8 * EPSILON) + TINY
                alphas[unit.name] = 1.0 if unit.slope > 0.5 else 0.0
        elif old.kind == TANH:
            unit.slope, unit.middle, half = _tanh_chord(unit.low, unit.high)
        elif old.kind == POLYNOMIAL:
            unit.slope = 0.0
            half = lines[line, offset]
        else:
            is_kept = old.kind == OUTPUT
        has_twin = old.kind in (RELU, TANH) and old.source >= 0 and places[old.source] >= 0
        if is_kept and has_twin:
            half = _tie(units, count, places[old.source], rows, reach, spare, half)
        places[old.name] = count if is_kept else -1

        # The old column's form.
        column = offset + at
        factor = unit.slope - old.slope
        formed = max(lengths[column - 1], length if factor else 0)
        if old.tie or unit.tie:
            formed = offset + count
        clear(spare, 0, formed)
        if factor:
            add_row(spare, 0, factor, rows, start, length)
        spare[0] += unit.middle - old.middle
        form_slack = abs(factor) * error
        form_size = abs(factor) * size + abs(unit.middle) + abs(old.middle) + half
        if old.tie:
            twin = offset + old.twin
            for k in range(0, lengths[twin], LANES):
                block = load(blocks, k * columns + twin * LANES)
                store(spare, k, multiply_add(repeated(-old.tie), block, load(spare, k)))
            if counts[twin + 1] > counts[twin]:
                spare[offset + counts[twin]] -= old.tie
            # The twin's slack covers this use of its form, and a second share the next use.
            form_slack += 2 * old.tie * slack[twin]
        if unit.tie:
            spare[offset + unit.twin] += unit.tie
            form_size += unit.tie * reach[offset + unit.twin]
        if old.kind == POLYNOMIAL:
            # Its new linear part takes the place of the old, and is exact by definition.
            unit.length = unit.first = offset
            unit.slope = 1.0
            unit.error = 0.0
            clear(rows, start, offset)
            for k in range(offset):
                rows[start + k] = lines[line, k]
                spare[k] += lines[line, k]
                form_size += abs(lines[line, k])
        for k in range(0, formed, LANES):
            store(blocks, k * columns + column * LANES, load(spare, k))
        lengths[column] = formed
        slack[column] = form_slack + rounding * form_size
        if is_kept:
            reach[offset + count] = half
            origins[count] = column
            count += 1
            start += padded(unit.length)
        counts[column + 1] = count
    return count, start, work


@borrowing_kernel
def _tighten(
    units: Units,
    at: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    forms: Substitution,
    rounding: float,
) -> int:
    """Narrow the limits of a ReLU's net input by back-substitution. Gives the work."""
    unit, spare = units[at], forms.spare
    earlier = unit.length - offset
    for side in (1.0, -1.0):
        if unit.low < 0 < unit.high:
            clear(spare, 0, unit.length)
            add_row(spare, 0, side, rows, unit.start, unit.length)
            excess, _ = substitute_back(
                units, earlier, rows, reach, offset, forms.alphas, spare, forms.lowered
            )
            end = spare[0] + excess * (1 + rounding) + unit.error
            if side > 0 and end < unit.high:
                unit.high = end
            if side < 0 and -end > unit.low:
                unit.low = -end
    return int(earlier * (8 + unit.length // 16))


@borrowing_kernel
def _sizes(rows: Floats, start: int, length: int) -> float:
    result = 0.0
    for k in range(length):
        result += abs(rows[start + k])
    return result


@borrowing_kernel
def _substitute(
    old: Any,
    old_rows: Floats,
    offset: int,
    columns: int,
    rows: Floats,
    start: int,
    forms: Substitution,
) -> tuple[int, int]:
    """Write an old row's weighted sum of the forms at `start`. Gives its length, and the work."""
    blocks, lengths, counts, origins = forms.blocks, forms.lengths, forms.counts, forms.origins
    first, end = old.first, old.length
    length = max(lengths[end - 1], offset + counts[end])
    work = 60 + counts[end] - counts[first]
    for k in range(0, length, LANES):
        sums = repeated(0.0)
        if k < offset:
            # An old variable has only a constant, in the first block, and its own new variable.
            count = min(offset - k, LANES) if k else offset
            sums = _weighted(old_rows, old.start + k, blocks, k * columns + k * LANES, count, sums)
        if k < lengths[end - 1]:
            while first < end and lengths[first] <= k:
                first += 1
            at = k * columns + first * LANES
            sums = _weighted(old_rows, old.start + first, blocks, at, end - first, sums)
            work += end - first
        store(rows, start + k, sums)
    # Unsigned indices spare numba's check for negative ones.
    for unit in range(counts[old.first], counts[end]):
        weight = old_rows[np.uint64(old.start + origins[np.uint64(unit)])]
        rows[np.uint64(start + offset + unit)] += weight
    while length > offset and rows[start + length - 1] == 0:
        length -= 1
    return length, work


@borrowing_kernel
def _weighted(weights: Floats, start: int, blocks: Floats, at: int, count: int, sums: Any) -> Any:
    """Add so many blocks to `sums`, each times its weight."""
    # Two sums, so that neither waits for its last addition.
    other = repeated(0.0)
    for k in range(0, count - 1, 2):
        weight = repeated(weights[np.uint64(start + k)])
        sums = multiply_add(weight, load(blocks, at + k * LANES), sums)
        weight = repeated(weights[np.uint64(start + k + 1)])
        other = multiply_add(weight, load(blocks, at + (k + 1) * LANES), other)
    if count % 2:
        weight = repeated(weights[np.uint64(start + count - 1)])
        sums = multiply_add(weight, load(blocks, at + (count - 1) * LANES), sums)
    return multiply_add(repeated(1.0), other, sums)


@borrowing_kernel
def _tie(
    units: Units, at: int, place: int, rows: Floats, reach: Floats, spare: Floats, half: float
) -> float:
    """Express a unit by its twin, if that leaves it less reach than `half`. Gives its reach.

    Take the twin's chord from both. By the mean value theorem, they then differ by the difference
    of their net inputs times one of the function's slopes less the chord's. See Teuber et al.,
    "Revisiting Differential Verification: Equivalence Verification with Confidence", 2025.
    """
    unit, twin = units[at], units[place]
    length = max(unit.length, twin.length)
    clear(spare, 0, length)
    add_row(spare, 0, 1.0, rows, unit.start, unit.length)
    add_row(spare, 0, -unit.ratio, rows, twin.start, twin.length)
    radius = radius_of(spare, 0, length, reach) + unit.error + unit.ratio * twin.error
    low, high = spare[0] - radius, spare[0] + radius
    flattest, steepest, rounding = 0.0, 1.0, 0.0
    if unit.kind == TANH:
        first, last = tanh(min(unit.low, twin.low)), tanh(max(unit.high, twin.high))
        flattest = 1 - max(-first, last) ** 2 - SLACK
        steepest = 1 - max(first, -last, 0.0) ** 2 + SLACK
        rounding = SLACK
    # The chord's own slope is let in, so that the range includes 0.
    rise, fall = max(steepest - twin.slope, 0.0), min(flattest - twin.slope, 0.0)
    most = max(rise * high, fall * low) + rounding
    least = min(rise * low, fall * high) - rounding
    middle = unit.ratio * twin.middle + (least + most) / 2
    tied_half = (most - least) / 2 * (1 + 16 * EPSILON)
    tied_half += 8 * EPSILON * unit.ratio * abs(twin.middle)
    if not (radius < math.inf and tied_half < half):
        return half
    unit.twin = place
    unit.tie = unit.ratio
    unit.slope = twin.slope
    unit.middle = middle
    return float(tied_half + TINY)


@borrowing_kernel
def _tanh_chord(low: float, high: float) -> tuple[float, float, float]:
    """A slope, and the middle and the radius of `tanh(z) - slope * z` between the limits."""
    first, last = tanh(low), tanh(high)
    slope = (last - first) / (high - low)
    if not slope > SLACK:
        return 0.0, (first + last) / 2, abs(last - first) / 2 + SLACK
    slope = min(slope, 1.0)
    least = min(first - slope * low, last - slope * high)
    most = max(first - slope * low, last - slope * high)
    # The curve is flat where it turns, so the rounding of that place is of second order.
    turn = math.acosh(1 / math.sqrt(slope))
    for z in (min(max(turn, low), high), min(max(-turn, low), high)):
        least = min(least, tanh(z) - slope * z)
        most = max(most, tanh(z) - slope * z)
    rounding = SLACK * (1 + slope * max(abs(low), abs(high)))
    return slope, (least + most) / 2, (most - least) / 2 + rounding
