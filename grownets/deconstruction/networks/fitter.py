"""Fitting students on the points where they err most, which are sought as the fit goes."""

from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.networks.objective import StudentObjective
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask, TeacherSample
from grownets.optim.second_order import levenberg_marquardt

# Measuring a student on so many points costs about one step of its fit.
_POOL_POINTS = 40_000
# A fit sees so many hard points, and so many more for each parameter.
_HARD_POINTS = 500
_HARD_POINTS_A_PARAMETER = 4
# Points that were hard of late stay, or a fit would swing between two sets of them.
_MEMORY = 0.9
_MAX_OVERLOOKED = 2000
# A search for counterexamples starts from so many fresh points, and a few of those fitted.
_FRESH_POINTS = 14_000
_KNOWN_POINTS = 200
# Of the worst error at the fitted points. A lower peak would teach the next fit nothing.
_KEPT_PEAKS = 0.9
# With less damping a fit runs wild between its points. More is due to one kink, and soon over.
_MIN_DAMPING = 0.1
_MAX_DAMPING = 10.0
# It stands in for an overflow, and its powers are still finite.
_MAX_ERROR = 1e30
# Polynomials in the parameters, fitted to timings. They only balance the threads.
_WORK_A_STEP = (6e-11, 0.0, 1.2e-5, 1e-3)
_WORK_A_SEARCH = (5e-6, 0.015)


class StudentFit(NamedTuple):
    student: Student
    size: int
    cost: float
    worst: float
    """The largest error in the pool, as a fraction of the tolerance."""
    fitted: float
    """The largest error at the points that it was fitted to."""


def work_of_a_step(size: int) -> float:
    return float(np.polyval(_WORK_A_STEP, size))


class Fitter:
    """Keeps a large pool of points. A fit sees a few of them at random, and the hardest."""

    def __init__(self, task: DistillationTask) -> None:
        self.task = task
        # Many draws are the same corner, which would count many times.
        points = task.goal.rng.permutation(np.unique(task.draw(_POOL_POINTS), axis=0))
        self._pool = task.sample(points)
        self._overlooked: Ints = np.empty(0, dtype=np.int64)
        """The points of the pool that a fit had not seen, and missed by more than any it had."""
        self._chosen = self._overlooked
        self._anchors = task.anchors(self._pool).joined(task.exact_sample())
        self._pool = self._pool.joined(task.exact_sample())
        self._hardness = np.zeros(self._pool.length)
        self.sample = self._anchors
        self._dampings: dict[int, float] = {}
        self.work = 0.0
        """Counted as a proof's is, in about the seconds that it takes on one core."""

    def objective(self, student: Student, squarings: int, sparse: bool = False) -> StudentObjective:
        return StudentObjective(student, self.task, self.sample, squarings, sparse)

    def fitted(self, student: Student, squarings: int, steps: int, sparse: bool = False) -> Student:
        """After so many steps of Levenberg-Marquardt on the present sample."""
        if not student.size or out_of_time():
            return student
        objective = self.objective(student, squarings, sparse)
        vector = objective.initial
        for moved in islice(levenberg_marquardt(objective, self._dampings.get(squarings)), steps):
            vector = moved
            self.work += work_of_a_step(len(vector))
            if out_of_time():
                break
        if objective.damping is not None:
            self._dampings[squarings] = min(max(objective.damping, _MIN_DAMPING), _MAX_DAMPING)
        return student.with_entries(vector).tidied(self.sample.x).balanced()

    def judged(self, student: Student) -> StudentFit:
        """Measure the student on the pool, and choose the sample for its next fit."""
        errors = self._errors(student, self._pool)
        worst = float(errors.max())
        fitted = float(errors[self._chosen].max(initial=0.0))
        missed = np.flatnonzero(errors > max(fitted, 0.6 * worst))
        missed = missed[np.argsort(-errors[missed])]
        # The very worst, and a spread of the rest.
        overlooked = [missed[:10], missed[10 :: 1 + len(missed) // 30], self._overlooked]
        self._overlooked = np.concatenate(overlooked)[:_MAX_OVERLOOKED]
        self._hardness = np.maximum(_MEMORY * self._hardness, errors / (worst + 1e-100))
        self._chosen = np.union1d(self._hard_points(student.size), self._overlooked)
        self.sample = self._anchors.joined(self._pool.take(self._chosen))
        return StudentFit(student, self.task.size(student), self.task.cost(student), worst, fitted)

    def searched(self, student: Student) -> StudentFit:
        """`judged`, once the peaks that a search for counterexamples finds are in the pool."""
        task = self.task
        pinned = task.pinned(student)
        if pinned is None:
            # It has too few weights to be exact, so it counts as a clear miss.
            return self.judged(student)._replace(worst=2.0, fitted=2.0)
        # The fit has flattened the peaks that it knew, so most climbers start afresh.
        known = task.points(task.goal.rng.permutation(self.sample.x, axis=1)[:, :_KNOWN_POINTS])
        peaks, heights = task.goal.space.highest_peaks(
            lambda points: self._errors(pinned, task.sample(points)),
            np.vstack([known, task.draw(_FRESH_POINTS)]),
            task.goal.rng,
            partial(task.projected, pinned),
        )
        self.work += float(np.polyval(_WORK_A_SEARCH, task.goal.network.parameters + student.size))
        fitted = self._errors(pinned, self.sample).max()
        self.add(peaks[heights >= _KEPT_PEAKS * min(heights.max(), fitted)])
        return self.judged(pinned)

    def roughly_worst(self, student: Student) -> float:
        """The largest error on the present sample, which is quick even for a large student."""
        return float(self._errors(student, self.sample).max())

    def add(self, points: Floats) -> None:
        self._pool = self._pool.joined(self.task.sample(points))
        self._hardness = np.append(self._hardness, np.ones(len(points)))

    def _hard_points(self, size: int) -> Ints:
        """The hardest crowd on a few peaks, so lesser ones are drawn too, by their hardness."""
        odds = np.square(self._hardness**2) + 1e-100
        keys = self.task.goal.rng.random(len(odds)) / odds
        keys[self._hardness > 0.95] -= 1.0
        count = min(_HARD_POINTS + _HARD_POINTS_A_PARAMETER * size, self._pool.length)
        return np.argpartition(keys, count - 1)[:count]

    def _errors(self, student: Student, sample: TeacherSample) -> Floats:
        errors: Floats = self.task.loss.errors(student.scores(sample.x), sample.wanted).max(axis=0)
        return np.fmin(errors, _MAX_ERROR)
