"""The queue of a proof whose cells are searched depth first."""

from collections.abc import Callable

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import Deadline
from grownets._util.threads import map_threads
from grownets.models.model import Model
from grownets.verification.cell_queue import MIN_WIDTH, CellQueue, Goals
from grownets.verification.enclosure import CellSet
from grownets.verification.polynomials import NO_TERMS
from grownets.verification.regret import Choice
from grownets.verification.relu.descent import Question, descend
from grownets.verification.relu.system import MAX_COLUMNS, OUTPUT, SystemBuilder, suits
from grownets.verification.space import Space

# The kernel counts its work in steps of about this many seconds.
_SECONDS_A_STEP = 1e-9
_SECONDS_A_CALL = 5e-5
_SECONDS_A_ROUND = 5e-4
# Some milliseconds: enough to repay narrowing the whole system to the cell.
_STEPS_A_CELL = 5 * 10**6
# A round takes enough cells to occupy the threads, and to keep scanning the queue cheap.
_CELLS_A_ROUND = 16
_ROUNDS_A_QUEUE = 256
# How many times the cells of the last stage a stage takes, if slack falls with the square of width.
# A lower factor repeats more work, and a higher one leaves a looser bound if the time ends.
_GROWTH = 16.0
# Of the worst error. Few cells come near that, so the stages would grow too slowly from there.
_TYPICAL_FRACTION = 0.4


def joined(first: Model, second: Model, space: Space, choice: Choice | None) -> Question | None:
    """The two models as one system, or None if Taylor models serve them better."""
    if not suits(first, second):
        return None
    builder = SystemBuilder(space)
    values = builder.add_model(first)
    second_begins = len(builder)
    values += builder.add_model(second)
    for value in values:
        builder.add(OUTPUT, 0.0, [value], [-1.0 if choice and choice.decision == "min" else 1.0])
    if builder.columns > MAX_COLUMNS:
        return None
    count = first.outputs
    each = range(count)
    if choice is None:
        objectives = [(k, count + k, k, -1) for k in each] + [(count + k, k, k, -1) for k in each]
    else:
        objectives = [(best, k, 0, k) for k in each for best in each if best != k]
    margin = 0.0 if choice is None else choice.margin
    sizes = np.maximum(np.abs(space.low), np.abs(space.high))[space.free]
    units, rows = builder.build(second_begins)
    return Question(
        units, rows, count, np.array(objectives), margin, space.free, MIN_WIDTH * sizes, NO_TERMS
    )


class DepthFirstSearch(CellQueue):
    """Lowers the bound in stages, so that it is good whenever the work stops.

    A cell whose parts all meet a stage's target stays one cell, and is searched afresh in the next
    stage. The stages grow geometrically, so little work is repeated and the queue stays short.
    """

    def __init__(self, question: Question, cells: CellSet, figures: int) -> None:
        super().__init__(cells, figures)
        self._question = question
        self._stage_began = self.open_bound

    def at_points(self, points: Floats) -> Floats:
        unknown = np.full(len(self.open_bound), np.inf)
        nothing = np.zeros_like(unknown)
        found, work = [], 0
        for point in points:
            _, _, bounds, _, _, _, steps = descend(
                self._question, point, point, unknown, nothing, 1
            )
            found.append(bounds)
            work += steps
            if work > _STEPS_A_CELL:
                break
        return np.concatenate(found)

    def refine(
        self, goals: Goals, deadline: Deadline, try_points: Callable[[Floats], object]
    ) -> None:
        is_first_round = self.cells == 0
        target = self._target(goals)
        if (self.open_bound <= target).all() or not np.isfinite(self._stage_began).all():
            self._stage_began = self.open_bound
            target = self._target(goals)
        chosen = self._worst(target, _CELLS_A_ROUND, 1 / _ROUNDS_A_QUEUE)

        def search(at: int) -> tuple[Floats, Floats, Floats, Floats, Floats, int, int]:
            # The initial cells inherit an infinite bound, so they are worth some delay.
            is_late = deadline.long_passed if is_first_round else deadline.passed
            budget = 0 if is_late else 1 if is_first_round else _STEPS_A_CELL
            return descend(
                self._question, self._low[at], self._high[at], self._bounds[at], target, budget
            )

        lows, highs, parts, peaks, points, cells, steps = zip(
            *map_threads(search, chosen.tolist()), strict=True
        )
        self.cells += sum(cells)
        self.work += _SECONDS_A_ROUND + _SECONDS_A_CALL * len(chosen) + _SECONDS_A_STEP * sum(steps)
        found = np.concatenate(points)[np.concatenate(peaks) > 0]
        if len(found):
            try_points(found)

        low, high, bounds = map(np.concatenate, (lows, highs, parts))
        widths = (high - low)[:, self._question.free]
        # A cell that can no longer be halved is done once it has been bounded by itself.
        counts = np.array([len(part) for part in parts])
        was_bounded = np.repeat((counts == 1) & (np.array(cells) > 0), counts)
        is_stuck = was_bounded & (widths <= self._question.min_widths).all(axis=1)
        if is_stuck.any():
            # A tie may lie exactly on a face, which the candidates avoid.
            try_points(np.vstack([low[is_stuck], high[is_stuck]]))
        done = (bounds <= goals.enough).all(axis=1) | is_stuck
        self._replace(chosen, (low, high), bounds, done)

    def _target(self, goals: Goals) -> Floats:
        """This stage's bound: a fraction of the last one's slack above a typical cell's error."""
        if goals.is_all_or_nothing:
            return goals.goal
        factor = _GROWTH ** (-2 / max(len(self._question.free), 2))
        typical = _TYPICAL_FRACTION * goals.seen
        slack = factor * (self._stage_began - typical)
        # A stage just above the goal would be done twice. So would one that only some figures end.
        if not (factor * slack > goals.goal - typical)[np.isfinite(slack)].any():
            return goals.goal
        return np.where(np.isfinite(slack), np.maximum(typical + slack, goals.goal), goals.goal)
