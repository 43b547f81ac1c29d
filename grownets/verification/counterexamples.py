"""The points of a proof with the largest errors."""

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations.ranges import TINY
from grownets.verification.space import Space

# A fit gains little from near copies of one point, so one is kept in each cell of this grid.
_GRID = 12
_MAX_POINTS = 4096


class Counterexamples:
    """For each figure the largest error seen and where, and many more points with large errors."""

    def __init__(self, space: Space, figures: int) -> None:
        self._space = space
        self.seen: Floats = np.zeros(figures)
        self.worst: Floats = np.tile(space.low, (figures, 1))
        self._points = [np.empty((0, len(space.low)))]
        self._errors = [np.empty((0, figures))]
        self._count = 0

    def add(self, points: Floats, errors: Floats) -> None:
        higher = errors.max(axis=0) > self.seen
        self.worst[higher] = points[errors.argmax(axis=0)[higher]]
        self.seen = np.maximum(self.seen, errors.max(axis=0))
        is_large = (errors > self.seen / 2).any(axis=1)
        self._points.append(points[is_large])
        self._errors.append(errors[is_large])
        self._count += len(self._points[-1])
        if self._count > 4 * _MAX_POINTS:
            points, errors = self.largest(_MAX_POINTS, self.seen)
            self._points, self._errors, self._count = [points], [errors], len(points)

    def largest(self, count: int, scales: Floats) -> tuple[Floats, Floats]:
        """Points that are spread over the box, and their errors, by falling error over scale."""
        points, errors = np.concatenate(self._points), np.concatenate(self._errors)
        order = np.argsort(-(errors / (scales + TINY)).max(axis=1), kind="stable")
        low, high = self._space.low, self._space.high
        places = ((points[order] - low) / (high - low + TINY) * _GRID).astype(np.int8)
        keys = np.ascontiguousarray(places).view(f"V{len(low)}").ravel()
        kept = order[np.sort(np.unique(keys, return_index=True)[1])[:count]]
        return points[kept], errors[kept]
