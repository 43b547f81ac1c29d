"""From one start to ever smaller students: prune while the aim holds, and regrow where not."""

import numpy as np

from grownets._util.interrupts import out_of_time
from grownets.deconstruction.networks import moves
from grownets.deconstruction.networks.fitter import Fitter, StudentFit
from grownets.deconstruction.networks.student import Student
from grownets.optim.minimax import FIRM, LOOSE

# Steps of a fit. Many short fits with changes between them gain more than a few long ones.
_STEPS = 6
_SHORT_STEPS = 3
# The fraction of its size that a student gains before it is pruned back, and that goes at once.
_REGROWTH = 0.1
_PRUNED_AT_ONCE = 1 / 12
_LINKS_A_NEW_UNIT = 12
# A trial that is this much worse is still taken, which leads out of local minima.
_ACCEPTED = 1.1
# Sharpening goes on while the error at the fitted points is within these multiples of the aim.
_REACH = (1.35, 1.12, 1.04, *[1.0] * 7)
# A student's size must grow about as this power of the error that it has to lose.
_SIZE_PER_ERROR = 1.5
# A new unit reads every input, and a fit's time grows with the cube of the links.
_MAX_NEW_LINKS = 500


class Descent:
    """`best` is the cheapest student that no search found beyond the `aim`, if there is one."""

    def __init__(self, fitter: Fitter, start: Student, aim: float) -> None:
        self._fitter = fitter
        self._task = fitter.task
        self.aim = aim
        self.best: StudentFit | None = None
        self.failures = 0
        """The steps since `best` last changed."""
        self.current = fitter.judged(start)
        if self.current.worst > 2 * aim:
            for squarings in (1, 2):
                start = fitter.fitted(start, squarings, 2 * _STEPS)
                fitter.judged(start)
            for _ in range(3):
                start = fitter.fitted(start, LOOSE, _STEPS)
                fitter.searched(start)
        self.current = self._settled(start)
        self._record()

    @property
    def forecast(self) -> float:
        """About the cost of a student that meets the aim."""
        return self._merit(self.current) if self.best is None else self.best.cost

    def step(self) -> None:
        current, best = self.current, self.best
        self.failures += 1
        if current is best and self.failures == 1:
            self.current = self._cut(current)
        elif best is None:
            growth = np.clip(0.25 * (current.fitted / self.aim - 1), 0.02, 0.15)
            grown = self._grown(current.student, _REGROWTH + growth)
            self.current = self._pruned_to(grown, int((1 + growth) * current.size) + 2)
        else:
            trial = self._pruned_to(self._grown(current.student, _REGROWTH), self._next_size(best))
            if self._merit(trial) < _ACCEPTED * self._merit(self._fitter.judged(current.student)):
                self.current = trial
        self._record()

    def repair(self) -> None:
        """Refit the best student, which new points or a lower aim have overthrown."""
        self.current = self._settled((self.best or self.current).student)
        self.best = None
        self._record()

    def _cut(self, fit: StudentFit) -> StudentFit:
        """Prune by as much as the room under the aim suggests, or less if that is far too much."""
        fraction = np.clip(0.6 * (1 - fit.worst / self.aim), 0.04, 0.25)
        count = int(np.ceil(fraction * fit.size))
        while True:
            trial = self._pruned_to(fit.student, fit.size - count)
            if count <= 1 or trial.fitted <= 2 * self.aim or out_of_time():
                return trial
            count -= count // 2

    def _record(self) -> None:
        current = self.current
        if current.worst <= self.aim and (self.best is None or current.cost < self.best.cost):
            self.best = current
            self.failures = 0

    def _merit(self, fit: StudentFit) -> float:
        return float((1 + fit.cost) * max(fit.worst / self.aim, 1.0) ** _SIZE_PER_ERROR)

    def _next_size(self, best: StudentFit) -> int:
        if self._task.goal.decision is not None:
            # More agreement may be worth a larger size.
            return round(best.size * self._task.goal.rng.uniform(0.85, 1.15))
        return min(best.size - 1, self.current.size + self.failures // 3)

    def _grown(self, student: Student, fraction: float) -> Student:
        fitter = self._fitter
        count = 3 + int(fraction * student.size)
        units = min(count // _LINKS_A_NEW_UNIT, _MAX_NEW_LINKS // max(student.inputs, 1))
        student = moves.with_units(fitter.objective(student, LOOSE), self._task, 1 + units)
        student = fitter.fitted(student, LOOSE, _SHORT_STEPS)
        if out_of_time():
            return student
        student = moves.with_links(fitter.objective(student, LOOSE), self._task, count)
        student = fitter.fitted(student, LOOSE, _STEPS)
        fitter.judged(student)
        return fitter.fitted(student, LOOSE, _STEPS, sparse=True)

    def _pruned_to(self, student: Student, size: int) -> StudentFit:
        fitter, task = self._fitter, self._task
        while task.size(student) > max(size, 0) and not out_of_time():
            count = min(task.size(student) - size, 2 + int(_PRUNED_AT_ONCE * student.size))
            student = moves.pruned(fitter.objective(student, LOOSE), task, count)
            student = fitter.fitted(
                student.merged(fitter.sample.x), LOOSE, _SHORT_STEPS, sparse=True
            )
        return self._settled(student)

    def _settled(self, student: Student) -> StudentFit:
        """Refit, and sharpen the fit toward the least worst error if that may reach the aim."""
        fitter = self._fitter
        fitter.judged(student)
        fit = fitter.judged(fitter.fitted(student, LOOSE, _STEPS))
        least = fit.fitted
        for reach in _REACH:
            if fit.worst <= self.aim:
                fit = fitter.searched(fit.student)
            least = min(least, fit.fitted)
            if fit.worst <= self.aim or least > reach * self.aim or out_of_time():
                return fit
            # Newton's method lowers an outlier by only 1/p a step, so those get a lower norm.
            excess = fit.worst / max(min(fit.fitted, self.aim), 1e-9)
            squarings = FIRM
            if excess > 1.12 or reach == _REACH[0]:
                squarings = LOOSE if excess > 1.3 else LOOSE + 1
            fit = fitter.judged(fitter.fitted(fit.student, squarings, 4))
        return fitter.searched(fit.student) if fit.worst <= self.aim else fit
