"""Branch and bound on the Taylor models of one pair of pieces, the worst cells first."""

from collections.abc import Callable, Hashable

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import Deadline
from grownets._util.threads import map_threads
from grownets.models.activations.ranges import TINY
from grownets.verification.cell_queue import MIN_WIDTH, CellQueue, Goals
from grownets.verification.enclosure import CellSet, Enclosure
from grownets.verification.error_bounds import CellBounds, bound_difference, outputs_of
from grownets.verification.regret import Choice, bound_regret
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
# Enough candidates to keep the worst error seen near the bound, at far less cost than bounding.
_COUNTEREXAMPLES_A_ROUND = 512
# Width counts a little, so that a wrong branching score cannot leave a feature uncut for ever.
_WEIGHT_OF_WIDTH = 0.02
# What counted work takes on one core, roughly.
_SECONDS_A_PRODUCT = 2e-10
_SECONDS_A_CELL = 5e-6
_SECONDS_A_ROUND = 1e-3


class PiecePair:
    """Bounds the difference or the regret of two models where one piece of each applies."""

    def __init__(
        self,
        enclosures: tuple[Enclosure, Enclosure],
        pieces: tuple[Hashable, Hashable],
        cells: CellSet,
        space: Space,
        choice: Choice | None,
    ) -> None:
        self._choice = choice
        self._enclosures = enclosures
        self._basis = QuadraticBasis.of(len(space.free))
        self._pieces = [
            enclosure.of_piece(piece, cells.hull)
            for enclosure, piece in zip(enclosures, pieces, strict=True)
        ]
        by_cache = _MAX_BATCHES_A_CHUNK * min(piece.batch for piece in self._pieces)
        by_time = _MAX_WORK_A_CHUNK // max(piece.work for piece in self._pieces)
        self.chunk = max(min(by_cache, by_time, _MAX_CELLS_A_CHUNK), 1)
        """How many cells are bounded between two looks at the clock."""
        self.work = _SECONDS_A_CELL + _SECONDS_A_PRODUCT * sum(each.work for each in self._pieces)

    def bound(self, low: Floats, high: Floats) -> CellBounds:
        """For cells given by their corners, (cells, features)."""
        centre, radius = _centre_and_radius(low, high)
        scores = []
        for enclosure, piece in zip(self._enclosures, self._pieces, strict=True):
            floor, ceiling = enclosure.clamp
            own_radius = np.where((high <= floor) | (low >= ceiling), 0.0, radius)
            scores.append(piece.scores(centre.clip(floor, ceiling).T, own_radius.T))
        first, second = self._enclosures
        if self._choice is not None:
            ours = outputs_of(self._basis, scores[0], first.link, first.limits)
            theirs = outputs_of(self._basis, scores[1], second.link, second.limits)
            return bound_regret(self._basis, ours, theirs, self._choice)
        links, limits = (first.link, second.link), (first.limits, second.limits)
        return bound_difference(self._basis, scores[0], scores[1], links, limits)


class BranchAndBound(CellQueue):
    """Each round halves the worst cells once."""

    def __init__(self, pair: PiecePair, cells: CellSet, space: Space, figures: int) -> None:
        super().__init__(cells, figures)
        self.pair = pair
        self._space = space
        self._cuts = np.full(len(self._low), -1)

    def at_points(self, points: Floats) -> Floats:
        points = points[: self.pair.chunk]
        return self._examine(points, points, np.ones(len(self.open_bound)))[0]

    def refine(
        self, goals: Goals, deadline: Deadline, try_points: Callable[[Floats], object]
    ) -> None:
        is_first_round = self.cells == 0
        goal, chunk = goals.goal, self.pair.chunk
        chosen = self._worst(goal, _CHUNKS_A_ROUND * chunk, 1 / _ROUNDS_A_QUEUE)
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
        self.work += _SECONDS_A_ROUND + self.pair.work * len(low)
        ratios = (bounds / goal).max(axis=1)
        missed = np.flatnonzero(ratios > 1)
        if len(missed):
            # Small cells first: their bounds are nearest to the truth.
            sizes = np.log(high[missed] - low[missed] + TINY)[:, self._space.free].sum(axis=1)
            order = np.lexsort((-ratios[missed], sizes))
            try_points(points[missed[order[:_COUNTEREXAMPLES_A_ROUND]]])

        done = (bounds <= goals.enough).all(axis=1) | (cuts < 0)
        self._cuts = np.concatenate([np.delete(self._cuts, chosen), cuts[~done]])
        self._replace(chosen, (low, high), bounds, done)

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
        can_halve = widths > MIN_WIDTH * np.maximum(np.abs(space.low), np.abs(space.high))[free]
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
