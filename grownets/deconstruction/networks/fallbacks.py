"""What can be proven without a fit: the source, trimmed, and then with ever fewer units."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from grownets._util.interrupts import current_deadline, out_of_time
from grownets.deconstruction.networks.attempt import MAX_PROOF_WORK, ProofAttempt
from grownets.deconstruction.networks.fitter import Fitter
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask
from grownets.deconstruction.networks.trimming import trimmed
from grownets.models.domain import Domain

# A unit that fires on a ten-thousandth of the box then shows on about five points.
_TRIMMING_POINTS = 50_000
# For each parameter: building a network and the first bound of its proof, which are not cut short.
_SECONDS_TO_BEGIN = 5e-6
# Of the time that is left. A copy is proven at once, or else its tolerance is out of reach.
_FOR_THE_SOURCE = 0.1
# Of the tolerance. The less a reduction errs, the quicker is its proof.
_ERRORS = (0.1, 0.35, 0.7)


class Fallbacks:
    """`best` is the smallest that is proven. A tolerance below rounding is not met even so."""

    def __init__(self, fitter: Fitter, reductions: list[Student]) -> None:
        self._task = fitter.task
        self.best = _trimmed_source(fitter.task)
        self.work = 0.0
        counts = {bisect_right(reductions, error, key=fitter.roughly_worst) for error in _ERRORS}
        students = [reductions[count - 1] for count in sorted(counts) if count]
        size = self.best.network.parameters
        self.waiting = [each for each in students if self._task.size(each) < size]
        self._current: ProofAttempt | None = None

    def prove(self, work: float) -> None:
        """Go on with those that are `waiting`. One that fails ends them all."""
        max_work = self.work + work
        while self.waiting and self.work < max_work and not out_of_time():
            if self._current is None and not _has_time_for(self.waiting[0].size):
                del self.waiting[0]
                continue
            if self._current is None:
                self._current = ProofAttempt(self._task.goal, self._task.finished(self.waiting[0]))
            current = self._current
            began = current.proof.work
            current.prove(max_work - self.work)
            self.work += current.proof.work - began
            if current.is_proven:
                self.best = current
                self._current = None
                del self.waiting[0]
            elif current.has_failed or current.proof.work > MAX_PROOF_WORK:
                self.waiting.clear()


def _has_time_for(parameters: int) -> bool:
    """A time limit may be exceeded by a second."""
    return _SECONDS_TO_BEGIN * parameters < max(current_deadline().seconds_left, 1.0)


def _trimmed_source(task: DistillationTask) -> ProofAttempt:
    goal = task.goal
    deadline = current_deadline()
    source = replace(goal.network, target=goal.target, domain=Domain(goal.space.box), noise=None)
    networks = [source]
    if _has_time_for(source.parameters):
        rows = goal.space.rows(np.vstack([goal.exact_at, task.draw(_TRIMMING_POINTS)]))
        networks.insert(0, trimmed(source, rows))
    for network in networks:
        candidate = ProofAttempt(goal, network)
        part = deadline.within(_FOR_THE_SOURCE * deadline.seconds_left)
        candidate.proof.run(part, goal.progress, network is not source, until_met=True)
        if candidate.is_proven:
            break
    return candidate
