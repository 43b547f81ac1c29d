"""From what the user wrote as a tolerance to one number for each output."""

from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.data.region import finite_outputs
from grownets.models.model import Model
from grownets.verification.space import SEARCH_POINTS, Space, affordable

Tolerance = float | str | Sequence[float | str] | Floats

# A percentage of a range that is zero would leave no room for rounding.
_MIN_RANGE = 1e-6


def resolve(tolerance: Tolerance, model: Model, space: Space) -> Floats:
    """A percentage is taken of the range that a search finds, which is never above the true one."""
    if isinstance(tolerance, str):
        tolerance = tolerance.split(",")
    parts = np.atleast_1d(np.asarray(tolerance, dtype=object)).tolist()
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

    def signed(points: Floats) -> Floats:
        outputs = finite_outputs(model, space.rows(points))
        return np.hstack([outputs, -outputs])

    rng = np.random.default_rng(0)
    points = space.sample(space.low, space.high, affordable(model, SEARCH_POINTS), rng)
    corners = space.low, space.high
    heights = space.peaks(signed, points, signed(points), corners, rng, affordable(model))[1]
    ends = heights.max(axis=0).reshape(2, -1)
    size = np.abs(ends).max(axis=0)
    return np.asarray(np.maximum(ends.sum(axis=0), _MIN_RANGE * np.where(size > 0, size, 1.0)))
