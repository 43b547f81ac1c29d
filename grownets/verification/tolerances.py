"""From what the user wrote as a tolerance to one number for each output."""

from collections.abc import Callable, Sequence

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.data.region import finite_outputs
from grownets.models.error import Decision
from grownets.models.model import Model
from grownets.verification.regret import check_decision
from grownets.verification.space import SEARCH_POINTS, Space, affordable

Tolerance = float | str | Sequence[float | str] | Floats

# A percentage of a range that is zero would leave no room for rounding.
_MIN_RANGE = 1e-6


def resolve(
    tolerance: Tolerance, model: Model, space: Space, decision: Decision | None = None
) -> Floats:
    """A percentage is taken of the range that a search finds, which is never above the true one.

    With a `decision` there is one tolerance, and the range is the largest spread of the outputs.
    """
    check_decision(decision, model)
    if isinstance(tolerance, str):
        tolerance = tolerance.split(",")
    parts = np.atleast_1d(np.asarray(tolerance, dtype=object)).tolist()
    if decision is not None:
        if len(parts) != 1:
            raise InputError(f"a tolerance on the regret is one value, not {len(parts)}")
        amount, is_of_spread = _read(parts[0])
        return np.array([amount * largest_spread(model, space) if is_of_spread else amount])
    if len(parts) not in (1, model.outputs):
        raise InputError(
            f"tolerance needs one value, or one for each of {model.outputs} outputs, "
            f"not {len(parts)}"
        )
    amounts, is_percentage = map(np.array, zip(*map(_read, parts), strict=True))
    ranges = output_ranges(model, space) if is_percentage.any() else np.ones(model.outputs)
    return np.asarray(amounts * np.where(is_percentage, ranges, 1.0))


def _read(part: object) -> tuple[float, bool]:
    text = str(part).strip()
    is_percentage = text.endswith("%")
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = np.nan
    if not 0 < amount < np.inf:
        raise InputError(
            f"tolerance must be a number above 0 or a percentage such as 1%, not {part!r}"
        )
    return (amount / 100 if is_percentage else amount), is_percentage


def output_ranges(model: Model, space: Space) -> Floats:
    """The largest minus the smallest value found of each output."""
    ends = _maxima(lambda outputs: np.hstack([outputs, -outputs]), model, space).reshape(2, -1)
    size = np.abs(ends).max(axis=0)
    return np.asarray(np.maximum(ends.sum(axis=0), _MIN_RANGE * np.where(size > 0, size, 1.0)))


def largest_spread(model: Model, space: Space) -> float:
    """The most found by which the largest output at a point exceeds the smallest there."""

    def spread_and_size(outputs: Floats) -> Floats:
        return np.column_stack([np.ptp(outputs, axis=1), np.abs(outputs).max(axis=1)])

    spread, size = _maxima(spread_and_size, model, space)
    return float(max(spread, _MIN_RANGE * (size or 1.0)))


def _maxima(measure: Callable[[Floats], Floats], model: Model, space: Space) -> Floats:
    """The largest value found of each column that `measure` makes of the outputs."""

    def height(points: Floats) -> Floats:
        return measure(finite_outputs(model, space.rows(points)))

    rng = np.random.default_rng(0)
    points = space.sample(space.low, space.high, affordable(model, SEARCH_POINTS), rng)
    corners = space.low, space.high
    heights = space.peaks(height, points, height(points), corners, rng, affordable(model))[1]
    return np.asarray(heights.max(axis=0))
