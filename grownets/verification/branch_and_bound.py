"""Branch and bound on one pair of pieces: the cells still open, and the bound over the rest."""

from collections.abc import Callable, Hashable

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import Deadline
from grownets._util.threads import map_threads
from grownets.models.activations.ranges import TINY
from grownets.verification.enclosure import CellSet, Enclosure
from grownets.verification.error_bounds import CellBounds, bound_difference
from grownets.verification.space import Corners, Space
from grownets.verification.taylor_models import EPSILON, QuadraticBasis

# A chunk is bounded between two looks at the clock. This many multiplications take about a tenth
# of a second, and beyond so many cells or batches Python's overhead no longer shows.
_MAX_WORK_A_CHUNK = 5 * 10**8
_MAX_CELLS_A_CHUNK = 512
_MAX_BATCHES_A_CHUNK = 8
# A round halves enough cells to occupy the threads. It also takes at least a fixed fraction of
# those that miss the goal, so that scanning the queue stays cheap beside bounding.
_CHUNKS_A_ROUND = 8
_ROUNDS_A_QUEUE = 8
# Relative to the feature's size. A narrower cell is mostly rounding, so halving gains nothing.
_MIN_WIDTH = 2.0**-44
# Enough candidates to keep the worst error seen near the bound, at far less cost than bounding.
_COUNTEREXAMPLES_A_ROUND = 512
# Width counts a little, so that a wrong branching score cannot leave a feature uncut for ever.
_WEIGHT_OF_WIDTH = 0.02


class PiecePair:
    """Bounds the difference of two models on cells where one piece of each applies."""

    def __init__(
        self,
        enclosures: tuple[Enclosure, Enclosure],
        pieces: tuple[Hashable, Hashable],
        cells: CellSet,
        space: Space,
    ) -> None:
        self._enclosures = enclosures
        self._basis = QuadraticBasis.of(len(space.free))
        self.hull: Corners = cells.low.min(axis=0), cells.high.max(axis=0)
        self._pieces = [
            enclosure.of_piece(piece, self.hull)
            for enclosure, piece in zip(enclosures, pieces, strict=True)
        ]
        by_cache = _MAX_BATCHES_A_CHUNK * min(piece.batch for piece in self._pieces)
        by_time = _MAX_WORK_A_CHUNK // max(piece.work for piece in self._pieces)
        self.chunk = max(min(by_cache, by_time, _MAX_CELLS_A_CHUNK), 1)
        """How many cells are bounded between two looks at the clock."""

    def bound(self, low: Floats, high: Floats) -> CellBounds:
        """For cells given by their corners, (cells, features)."""
        centre, radius = _centre_and_radius(low, high)
        scores = []
        for enclosure, piece in zip(self._enclosures, self._pieces, strict=True):
            floor, ceiling = enclosure.clamp
            own_radius = np.where((high <= floor) | (low >= ceiling), 0.0, radius)
            scores.append(piece.scores(centre.clip(floor, ceiling).T, own_radius.T))
        first, second = self._enclosures
        links, limits = (first.link, second.link), (first.limits, second.limits)
        return bound_difference(self._basis, scores[0], scores[1], links, limits)


class BranchAndBound:
    """`bound` is true at every moment, since the open and the closed cells cover the pieces."""

    def __init__(self, pair: PiecePair, cells: CellSet, space: Space, outputs: int) -> None:
        self.pair = pair
        self._space = space
        self._low = cells.low
        self._high = cells.high
        self._bounds = np.full((len(self._low), outputs), np.inf)
        self._cuts = np.full(len(self._low), -1)
        self._closed_bound: Floats = np.zeros(outputs)
        self.open_bound: Floats = self._bounds.max(axis=0)
        self.cells = 0
        """How many have been bounded."""

    @property
    def bound(self) -> Floats:
        return np.maximum(self._closed_bound, self.open_bound)

    @property
    def numbers_stored(self) -> int:
        return 2 * self._low.size + self._bounds.size

    def at_points(self, points: Floats) -> Floats:
        """The bounds for cells of no width: the error there, and the allowance for rounding."""
        return self._examine(points, points, np.ones(len(self._closed_bound)))[0]

    def refine(
        self,
        goal: Floats,
        enough: Floats,
        deadline: Deadline,
        try_points: Callable[[Floats], object],
    ) -> None:
        """Halve the worst cells above `goal`, and close those at or below `enough`.

        `try_points` is given candidate counterexamples.
        """
        is_first_round = self.cells == 0
        chunk = self.pair.chunk
        ratios = (self._bounds / goal).max(axis=1)
        chosen = np.flatnonzero(ratios > 1)
        count = max(_CHUNKS_A_ROUND * chunk, len(chosen) // _ROUNDS_A_QUEUE)
        if not is_first_round and len(chosen) > count:
            chosen = chosen[np.argpartition(-ratios[chosen], count)[:count]]
        low, high, inherited = self._low[chosen], self._high[chosen], self._bounds[chosen]
        if not is_first_round:
            low, high = _halves(low, high, self._cuts[chosen])
            inherited = np.tile(inherited, (2, 1))

        def examine(start: int) -> tuple[Floats, Ints, Floats]:
            part = slice(start, start + chunk)
            # The initial cells inherit an infinite bound, so they are worth some delay.
            is_late = deadline.long_passed if is_first_round else deadline.passed
            if is_late:
                return inherited[part], self._cut(low[part], high[part], None), low[part]
            return self._examine(low[part], high[part], goal)

        results = map_threads(examine, range(0, len(low), chunk))
        bounds, cuts, points = map(np.concatenate, zip(*results, strict=True))
        bounds = np.minimum(bounds, inherited)
        self.cells += len(low)
        ratios = (bounds / goal).max(axis=1)
        missed = np.flatnonzero(ratios > 1)
        if len(missed):
            # Small cells first: their bounds are nearest to the truth.
            sizes = np.log(high[missed] - low[missed] + TINY)[:, self._space.free].sum(axis=1)
            order = np.lexsort((-ratios[missed], sizes))
            try_points(points[missed[order[:_COUNTEREXAMPLES_A_ROUND]]])

        done = (bounds <= enough).all(axis=1) | (cuts < 0)
        self._closed_bound = np.maximum(self._closed_bound, bounds[done].max(axis=0, initial=0))
        stays = np.ones(len(self._low), dtype=bool)
        stays[chosen] = False
        self._low = np.concatenate([self._low[stays], low[~done]])
        self._high = np.concatenate([self._high[stays], high[~done]])
        self._bounds = np.concatenate([self._bounds[stays], bounds[~done]])
        self._cuts = np.concatenate([self._cuts[stays], cuts[~done]])
        self.open_bound = self._bounds.max(axis=0, initial=0)

    def _examine(self, low: Floats, high: Floats, goal: Floats) -> tuple[Floats, Ints, Floats]:
        """For each cell: its bounds, the feature to halve, and a candidate counterexample."""
        free = self._space.free
        with np.errstate(all="ignore"):
            found = self.pair.bound(low, high)
            output = (found.bound.T / goal).argmax(axis=1)
            cells = np.arange(len(low))
            points, radius = _centre_and_radius(low, high)
            # Just inside the cell, since its face may belong to another piece.
            steps = found.worst[output, :, cells] * (1 - 1e-9)
            points[:, free] += steps * radius[:, free]
            cuts = self._cut(low, high, found.branching_scores[output, :, cells])
        return found.bound.T, cuts, points

    def _cut(self, low: Floats, high: Floats, branching_scores: Floats | None) -> Ints:
        """The feature with the best branching score, else the widest; -1 if none can be halved."""
        space, free = self._space, self._space.free
        if not len(free):
            return np.full(len(low), -1)
        widths = (high - low)[:, free]
        can_halve = widths > _MIN_WIDTH * np.maximum(np.abs(space.low), np.abs(space.high))[free]
        merit = widths / (space.high - space.low)[free]
        if branching_scores is not None:
            fractions = branching_scores / branching_scores.sum(axis=1, keepdims=True)
            widest = merit.max(axis=1, keepdims=True) + TINY
            merit = np.nan_to_num(fractions) + _WEIGHT_OF_WIDTH * merit / widest
        best = np.where(can_halve, merit, -1).argmax(axis=1)
        return np.where(can_halve.any(axis=1), free[best], -1)


def _centre_and_radius(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The radius is rounded up, so that the cell is covered."""
    centre = low / 2 + high / 2
    return centre, np.maximum(high - centre, centre - low) * (1 + 4 * EPSILON)


def _halves(low: Floats, high: Floats, cuts: Ints) -> Corners:
    cells = np.arange(len(low))
    middle = low[cells, cuts] / 2 + high[cells, cuts] / 2
    lowered, raised = high.copy(), low.copy()
    lowered[cells, cuts] = middle
    raised[cells, cuts] = middle
    return np.vstack([low, raised]), np.vstack([lowered, high])
