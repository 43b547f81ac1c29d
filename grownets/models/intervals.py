"""Interval arithmetic on a formula, to show that it has no pole or overflow in a box.

A range of (nan, nan) means that this could not be shown. It spreads through every operation.
"""

import math
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_digits
from grownets._util.jit import kernel
from grownets.models import terms as t
from grownets.models.box import Box
from grownets.models.encoding import Encoding

LARGEST = 1e150
"""No part of a formula may pass this, so that its square is still a double."""

# Beyond the box, a divisor may shrink to this fraction of its least size inside. A law then holds
# for two more powers of ten.
_GUARD_FRACTION = 0.01

Range = tuple[float, float]


@kernel
def function_range(code: int, low: float, high: float) -> tuple[float, float]:
    """The range of the function with this position in `FACTOR_FUNCTIONS`."""
    if not low <= high or (code == t.LOG and low <= 0.0):
        return math.nan, math.nan
    if code == t.EXP:
        return math.exp(low), math.exp(high)
    if code == t.LOG:
        return math.log(low), math.log(high)
    if code == t.HINGE:
        return max(low, 0.0), max(high, 0.0)
    if code == t.TANH:
        return math.tanh(low), math.tanh(high)
    if code == t.GAUSS:
        near = max(low, -high, 0.0)
        far = max(-low, high)
        return math.exp(-far * far), math.exp(-near * near)
    if code in (t.SIN, t.COS):
        # In turns, from a peak of the wave.
        peak = 0.25 if code == t.SIN else 0.0
        start = low / math.tau - peak
        end = high / math.tau - peak
        first = math.cos(math.tau * start)
        last = math.cos(math.tau * end)
        has_peak = end - start >= -start % 1.0
        has_trough = end - start >= (0.5 - start) % 1.0
        return -1.0 if has_trough else min(first, last), 1.0 if has_peak else max(first, last)
    return low, high


@kernel
def power_range(exponent: float, low: float, high: float) -> tuple[float, float]:
    """The range of `z ** exponent`. Only a whole exponent may have a negative base."""
    has_zero = low <= 0.0 <= high
    if not low <= high or (has_zero and exponent < 0.0) or (low < 0.0 and exponent % 1.0 != 0.0):
        return math.nan, math.nan
    first = low**exponent
    last = high**exponent
    if max(abs(first), abs(last)) > LARGEST:
        return math.nan, math.nan
    return min(first, last, 0.0) if has_zero else min(first, last), max(first, last)


@kernel
def product_range(low: float, high: float, other_low: float, other_high: float) -> Range:
    corners = (low * other_low, low * other_high, high * other_low, high * other_high)
    least = min(corners)
    most = max(corners)
    if not (low <= high and other_low <= other_high and max(-least, most) <= LARGEST):
        return math.nan, math.nan
    return least, most


def value_range(terms: t.Terms, low: Floats, high: Floats) -> Range:
    """A range that holds the sum wherever each feature lies between its `low` and its `high`."""
    least = 0.0
    most = 0.0
    for term in terms:
        product = (term.coefficient, term.coefficient)
        for factor in term.factors:
            product = product_range(*product, *factor_range(factor, low, high))
        least += product[0]
        most += product[1]
    return least, most


def factor_range(factor: t.Factor, low: Floats, high: Floats) -> Range:
    return power_range(factor.exponent, *_stage_ranges(factor, low, high)[1])


def _stage_ranges(factor: t.Factor, low: Floats, high: Floats) -> tuple[Range, Range]:
    """The ranges of the function's argument and of its value, without guards."""
    base = factor.base
    argument = (low[base], high[base]) if isinstance(base, int) else value_range(base, low, high)
    return argument, function_range(t.FACTOR_FUNCTIONS.index(factor.function), *argument)


def is_regular(terms: t.Terms, low: Floats, high: Floats) -> bool:
    """Whether the sum is shown to have no pole or overflow between these limits of the features."""
    return not math.isnan(value_range(terms, low, high)[0])


def feature_ranges(encoding: Encoding, box: Box) -> tuple[Floats, Floats]:
    """Each raw feature's limits in the box. A level runs from 0 to 1."""
    low, high = encoding.raw(np.array([box.low, box.high]))
    return np.where(encoding.is_level, 0.0, low), np.where(encoding.is_level, 1.0, high)


def guarded(terms: t.Terms, low: Floats, high: Floats) -> t.Terms:
    """A regular sum, with a guard at each singularity beyond the box. No guard acts inside it."""
    return tuple(
        replace(term, factors=tuple(_guarded(factor, low, high) for factor in term.factors))
        for term in terms
    )


def _guarded(factor: t.Factor, low: Floats, high: Floats) -> t.Factor:
    argument, value = _stage_ranges(factor, low, high)
    base = factor.base if isinstance(factor.base, int) else guarded(factor.base, low, high)
    changed = replace(factor, base=base, limit=None, log_floor=None)
    if factor.function == "log" and not _sum_floor(base) > 0:
        changed = replace(changed, log_floor=_short_of_zero(argument[0]))
    floor = function_floor(changed)
    if factor.exponent < 0 and not floor > 0 and factor.function not in ("exp", "gauss"):
        return replace(changed, limit=_short_of_zero(min(value, key=abs)))
    if not factor.exponent.is_integer() and floor < 0:
        return replace(changed, limit=0.0)
    return changed


def _short_of_zero(nearest: float) -> float:
    return round_to_digits(_GUARD_FRACTION * nearest, 1)


def _sum_floor(base: int | t.Terms) -> float:
    """A lower limit for any inputs at all: the constant, if no other term can be negative."""
    if isinstance(base, int):
        return -math.inf
    for term in base:
        is_even = [each.exponent % 2 == 0 or function_floor(each) >= 0 for each in term.factors]
        if term.factors and not (term.coefficient >= 0 and all(is_even)):
            return -math.inf
    return sum(term.coefficient for term in base if not term.factors)


def function_floor(factor: t.Factor) -> float:
    """A lower limit, for any inputs, on the value that a factor raises to its exponent."""
    if factor.limit is not None:
        return factor.limit if factor.limit >= 0 else -math.inf
    if factor.function == "identity":
        return _sum_floor(factor.base)
    return 0.0 if factor.function in ("exp", "hinge", "gauss") else -math.inf
