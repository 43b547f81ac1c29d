"""The features of a table as the search sees them: divided by their size, so free of units."""

from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.box import Box
from grownets.models.encoding import Encoding

# A category with more levels gets a constant for each, and its levels do not enter other terms.
_MAX_SEARCHED_LEVELS = 12
# Poles are kept this fraction of a column's range beyond the box, where new rows may well lie.
_MARGIN = 0.03
# The margin leaves at least this much of the distance to 0, so that the column can divide.
_LEFT_TO_ZERO = 0.8
# But where values thin out towards 0, the next may be many times smaller than any yet. There it
# leaves only the ratio that so many of the smallest span.
_TAIL_ROWS = 16


@dataclass(frozen=True, eq=False)
class Features:
    encoding: Encoding
    low: Floats
    high: Floats
    """The box, for each feature."""
    left_to_zero: Floats
    """The least fraction of each feature's distance to 0 that its margin leaves."""
    scales: Floats
    """Negative for a feature that is never positive, so that it can have powers and a logarithm."""
    searched: Ints
    """The features that vary, but for the levels of large categories."""
    large_categories: list[Ints]
    """The features of each."""

    @classmethod
    def of(cls, x: Floats, encoding: Encoding, box: Box) -> "Features":
        encoding = encoding.unscaled
        owners = np.array([feature.column for feature in encoding.features], dtype=np.int64)
        is_level = encoding.is_category[owners]
        values = encoding(x)
        least = values.min(axis=0)
        most = values.max(axis=0)
        low = np.where(is_level, 0.0, np.minimum(box.low[owners], least))
        high = np.where(is_level, 1.0, np.maximum(box.high[owners], most))
        sizes = np.abs(values).mean(axis=0)
        scales = np.where(is_level | (least == most), 1.0, np.where(high <= 0, -sizes, sizes))
        # A level that these rows lack, as one in held-out rows alone, must not change the search.
        levels = np.bincount(owners[most > 0], minlength=len(encoding.columns))
        is_searched = (least < most) & (levels[owners] <= _MAX_SEARCHED_LEVELS)
        large = [
            np.flatnonzero(owners == at) for at in np.flatnonzero(levels > _MAX_SEARCHED_LEVELS)
        ]
        tails = np.sort(np.abs(values), axis=0)[:_TAIL_ROWS]
        left = np.minimum(tails[0] / (tails[-1] + 1e-300), _LEFT_TO_ZERO)
        return cls(encoding, low, high, left, scales, np.flatnonzero(is_searched), large)

    def scaled(self, x: Floats, features: Ints) -> Floats:
        """(features, rows), from the user's rows."""
        return np.ascontiguousarray((self.encoding(x)[:, features] / self.scales[features]).T)

    def limits(self, features: Ints) -> Floats:
        """(features, 2): the scaled box with a margin, which takes no column across 0."""
        low, high = np.sort((np.array([self.low, self.high]) / self.scales)[:, features], axis=0)
        margin = _MARGIN * (high - low)
        left = self.left_to_zero[features]
        low = np.where(low >= 0, np.maximum(low - margin, left * low), low - margin)
        return np.column_stack([low, high + margin])

    def levels(self, x: Floats) -> list[Ints]:
        """For each large category, each row's feature; or -1 where training never met the level."""
        values = self.encoding(x) if self.large_categories else x
        return [
            np.where(values[:, each].any(axis=1), each[values[:, each].argmax(axis=1)], -1)
            for each in self.large_categories
        ]
