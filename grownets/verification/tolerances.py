"""From what the user wrote as a tolerance to one number for each output."""

from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.data.region import finite_outputs
from grownets.models.network import Network
from grownets.verification.space import Space, affordable

Tolerance = float | str | Sequence[float | str] | Floats

_SAMPLES = 4096
# A share of a range that is zero would leave no room for rounding.
_LEAST_RANGE = 1e-6


def resolve(tolerance: Tolerance, network: Network, space: Space) -> Floats:
    """A share is taken of the range that a search finds, which is never above the true one."""
    if isinstance(tolerance, str):
        tolerance = tolerance.split(",")
    parts = np.atleast_1d(np.asarray(tolerance, dtype=object)).tolist()
    if len(parts) not in (1, network.outputs):
        raise InputError(
            f"tolerance needs one value, or one for each of {network.outputs} outputs, "
            f"not {len(parts)}"
        )
    amounts, is_share = map(np.array, zip(*map(_read, parts), strict=True))
    ranges = output_ranges(network, space) if is_share.any() else np.ones(network.outputs)
    return np.asarray(amounts * np.where(is_share, ranges, 1.0))


def _read(part: object) -> tuple[float, bool]:
    text = str(part).strip()
    is_share = text.endswith("%")
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = np.nan
    if not 0 < amount < np.inf:
        raise InputError(f"tolerance must be a number above 0 or a share such as 1%, not {part!r}")
    return amount / 100 if is_share else amount, is_share


def output_ranges(network: Network, space: Space) -> Floats:
    """The largest minus the smallest value found of each output."""

    def signed(points: Floats) -> Floats:
        outputs = finite_outputs(network, space.rows(points))
        return np.hstack([outputs, -outputs])

    rng = np.random.default_rng(0)
    points = space.sample(space.low, space.high, affordable(network, _SAMPLES), rng)
    corners = space.low, space.high
    heights = space.peaks(signed, points, signed(points), corners, rng, affordable(network))[1]
    ends = heights.max(axis=0).reshape(2, -1)
    size = np.abs(ends).max(axis=0)
    return np.asarray(np.maximum(ends.sum(axis=0), _LEAST_RANGE * np.where(size > 0, size, 1.0)))
