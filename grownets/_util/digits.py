"""Rounding numbers so that they print with few digits."""

import math


def decimals(step: float) -> int:
    """The coarsest decimal place that is no coarser than `step`: 2 for 0.05, and -1 for 30."""
    return -math.floor(math.log10(step))


def round_to_digits(value: float, digits: int) -> float:
    """`value` with this many significant digits."""
    return float(f"{value:.{digits}g}")


def round_to_step(value: float, step: float) -> float:
    """`value` with few digits. It moves by at most half of `step`."""
    if abs(value) <= step / 2:
        return 0.0
    return round(float(value), decimals(step))


def round_outward(low: float, high: float, step: float) -> tuple[float, float]:
    """The narrowest interval around this one whose ends have the decimals of `step`."""
    places = decimals(step)
    below = round(low, places)
    above = round(high, places)
    if below > low:
        below = round(below - 10.0**-places, places)
    if above < high:
        above = round(above + 10.0**-places, places)
    return below, above
