"""Branch and bound on one piece: the cells that are still open, and the bound over the rest."""

from collections.abc import Callable

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import Deadline
from grownets._util.threads import map_threads
from grownets.models.activations.ranges import TINY
from grownets.models.link import Link
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial
from grownets.verification.cells import Corners, held_features
from grownets.verification.distances import gap
from grownets.verification.expansion import Expansion
from grownets.verification.layers import Layers
from grownets.verification.space import Space
from grownets.verification.taylor_models import EPSILON

_CHUNKS_A_ROUND = 8
# Multiplications, which take about a tenth of a second.
_WORK_AT_ONCE = 5 * 10**8
_NARROWEST = 2.0**-44
_POINTS_A_ROUND = 512


class Frontier:
    """`bound` is true at every moment, since the open and the closed cells cover the piece."""

    def __init__(
        self,
        layers: Layers,
        link: Link,
        formula: Polynomial,
        space: Space,
        piece: Piece,
        corners: Corners,
    ) -> None:
        self.piece, self._layers, self._space = piece, layers, space
        self._links, self._limits = (link, formula.link), formula.limits
        self._hold = held_features(formula, space)
        self._low, self._high = corners
        self.corners = self._low.min(axis=0), self._high.max(axis=0)
        held = (corner.clip(*self._hold) for corner in self.corners)
        self._expansion = Expansion(piece, space.free, layers.basis, *held)
        self.chunk = max(min(8 * layers.batch, 512, _WORK_AT_ONCE // layers.work), 1)
        """How many cells are bounded between two looks at the time."""
        self._bounds = np.full((len(self._low), formula.outputs), np.inf)
        self._cuts = np.full(len(self._low), -1)
        self._closed: Floats = np.zeros(formula.outputs)
        self.open_bound: Floats = self._bounds.max(axis=0)
        self.cells = 0
        """How many have been bounded."""

    @property
    def bound(self) -> Floats:
        return np.maximum(self._closed, self.open_bound)

    @property
    def numbers_held(self) -> int:
        return 2 * self._low.size + self._bounds.size

    def at_points(self, points: Floats) -> Floats:
        """The bounds for cells of no width: the gap there, and the allowance for rounding."""
        return self._examine(points, points, np.ones(len(self._closed)))[0]

    def refine(
        self, goal: Floats, enough: Floats, deadline: Deadline, try_points: Callable[[Floats], None]
    ) -> None:
        """Halve the worst cells above `goal`, and close those at or below `enough`."""
        ratios = (self._bounds / goal).max(axis=1)
        chosen = np.flatnonzero(ratios > 1)
        most = max(_CHUNKS_A_ROUND * self.chunk, len(chosen) // 8)
        if self.cells and len(chosen) > most:
            chosen = chosen[np.argpartition(-ratios[chosen], most)[:most]]
        low, high, inherited = self._low[chosen], self._high[chosen], self._bounds[chosen]
        if self.cells:
            low, high = _halves(low, high, self._cuts[chosen])
            inherited = np.tile(inherited, (2, 1))

        def examine(first: int) -> tuple[Floats, Ints, Floats]:
            part = slice(first, first + self.chunk)
            # The first cells inherit an infinite bound, so they are worth some delay.
            if deadline.passed if self.cells else deadline.long_passed:
                return inherited[part], self._cut(low[part], high[part], None), low[part]
            return self._examine(low[part], high[part], goal)

        results = map_threads(examine, range(0, len(low), self.chunk))
        bounds, cuts, points = map(np.concatenate, zip(*results, strict=True))
        bounds = np.minimum(bounds, inherited)
        self.cells += len(low)
        ratios = (bounds / goal).max(axis=1)
        suspects = np.flatnonzero(ratios > 1)
        if len(suspects):
            # Small cells first: their bounds are nearest to the truth.
            sizes = np.log(high[suspects] - low[suspects] + TINY)[:, self._space.free].sum(axis=1)
            try_points(points[suspects[np.lexsort((-ratios[suspects], sizes))[:_POINTS_A_ROUND]]])

        done = (bounds <= enough).all(axis=1) | (cuts < 0)
        self._closed = np.maximum(self._closed, bounds[done].max(axis=0, initial=0))
        stays = np.ones(len(self._low), dtype=bool)
        stays[chosen] = False
        self._low = np.concatenate([self._low[stays], low[~done]])
        self._high = np.concatenate([self._high[stays], high[~done]])
        self._bounds = np.concatenate([self._bounds[stays], bounds[~done]])
        self._cuts = np.concatenate([self._cuts[stays], cuts[~done]])
        self.open_bound = self._bounds.max(axis=0, initial=0)

    def _examine(self, low: Floats, high: Floats, goal: Floats) -> tuple[Floats, Ints, Floats]:
        """For each cell: its bounds, the feature to halve, and a point where the gap is wide."""
        with np.errstate(all="ignore"):
            centre = low / 2 + high / 2
            radius = np.maximum(high - centre, centre - low) * (1 + 4 * EPSILON)
            is_held = (high <= self._hold[0]) | (low >= self._hold[1])
            network = self._layers.scores(centre.T, radius.T)
            formula = self._expansion.scores(centre.clip(*self._hold).T, (radius * ~is_held).T)
            found = gap(self._layers.basis, network, formula, self._links, self._limits)
            output, cells = (found.bound.T / goal).argmax(axis=1), np.arange(len(low))
            # Just inside the cell, since its face may belong to another piece.
            steps = found.worst[output, :, cells] * (1 - 1e-9)
            centre[:, self._space.free] += steps * radius[:, self._space.free]
            return found.bound.T, self._cut(low, high, found.blame[output, :, cells]), centre

    def _cut(self, low: Floats, high: Floats, blame: Floats | None) -> Ints:
        """The feature most to blame, else the widest; -1 where none can be halved."""
        space, free = self._space, self._space.free
        if not len(free):
            return np.full(len(low), -1)
        widths = (high - low)[:, free]
        can_halve = widths > _NARROWEST * np.maximum(np.abs(space.low), np.abs(space.high))[free]
        merit = widths / (space.high - space.low)[free]
        if blame is not None:
            shares = blame / blame.sum(axis=1, keepdims=True)
            # A little for width, so that a wrong guess cannot leave a feature uncut for ever.
            merit = np.nan_to_num(shares) + 0.02 * merit / (merit.max(axis=1, keepdims=True) + TINY)
        return np.where(can_halve.any(axis=1), free[np.where(can_halve, merit, -1).argmax(1)], -1)


def _halves(low: Floats, high: Floats, cuts: Ints) -> Corners:
    cells = np.arange(len(low))
    lowered, raised = high.copy(), low.copy()
    lowered[cells, cuts] = raised[cells, cuts] = low[cells, cuts] / 2 + high[cells, cuts] / 2
    return np.vstack([low, raised]), np.vstack([lowered, high])
