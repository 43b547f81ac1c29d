"""Counterexample-guided shrinking: one thread fits ever smaller students, and one proves them."""

import math
from collections.abc import Callable
from functools import cached_property, partial

from grownets._util.interrupts import current_deadline, out_of_time, time_limit
from grownets._util.threads import map_threads
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.networks.attempt import MAX_PROOF_WORK, ProofAttempt
from grownets.deconstruction.networks.choosing import ChoiceTask
from grownets.deconstruction.networks.descent import Descent
from grownets.deconstruction.networks.fallbacks import Fallbacks
from grownets.deconstruction.networks.fitter import Fitter, work_of_a_step
from grownets.deconstruction.networks.reduction import reductions
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask
from grownets.models.network import Network

# A step of Levenberg-Marquardt takes a fifth of a second with so many parameters.
_MAX_FITTED = 2000
# The matrix of a source with more units would pass 70 MB, so its student starts empty.
_MAX_UNITS_REDUCED = 3000
_REDUCTION_POINTS = 3000
# Pruning ends smaller than growing does, but costs more. So a start should be just large enough.
_MIN_START = 150
_MAX_START = 1200
_NEAR = 1.15
# Growth ends halfway if it seems to need so many times the size that is allowed.
_HOPELESS = 3
# A student may grow to so many times a rival's size. Once it fits, most of it may be pruned.
_BEYOND_A_RIVAL = 4
# The steps without a gain that end a draft, and the whole search. A tiny student gets fewer.
_DRAFT_PATIENCE = 3
_PATIENCE = 60
_PATIENCE_A_PARAMETER = 3
# Fractions of the time that is left.
_FOR_A_START = 0.4
_FOR_A_DRAFT = 0.08
# The threads meet after so much counted work, not time, so that a seed fixes the result.
_ROUND_WORK = 0.4
# A round is at least one step of the descent, which is about so many steps of a fit.
_STEPS_A_ROUND = 40
# Once a fit's proof has taken so much work, the fallbacks get as much.
_FALLBACK_WORK = 3.0
# Fits aim at a fraction of the tolerance, for a proof finds errors that their searches missed: up
# to 8% more in four inputs, and 15% in six. Each proven model takes the aim halfway to a limit.
_FIRST_AIM = 0.92
_FIRST_AIM_IN_MANY_INPUTS = 0.78
_MAX_AIM = 0.97
# A search that missed one peak has missed others. So each failed proof lowers the aim by this
# factor, and by as much again for each `_DEAR_PROOF` seconds of work that it has wasted.
_AFTER_A_MISS = 0.985
_DEAR_PROOF = 1.5
_COUNTEREXAMPLES = 256
# Of the tolerance. With a smaller error, a closer fit would hardly speed up a slow proof.
_TIGHT = 0.9
# Times a proof's work so far: about the seconds in which it ends, and one more could follow.
_LATE = 4
# It only bounds the work where no repair helps.
_MAX_MISSES = 20


class NetworkSearch:
    """Finds a small network and proves it. `draft` tells early how small that will be."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._task = DistillationTask(goal) if goal.decision is None else ChoiceTask(goal)
        self._fitter = Fitter(self._task)
        self._first_aim = _FIRST_AIM if len(goal.space.free) <= 4 else _FIRST_AIM_IN_MANY_INPUTS
        self._max_size = min(goal.network.parameters, _MAX_FITTED)
        self._size_to_beat = goal.network.parameters
        self._descent: Descent | None = None
        self._found: ProofAttempt | None = None
        """The best fit that is proven."""
        self._fitted: ProofAttempt | None = None
        """The fit that is being proven."""
        self._cost_to_beat = math.inf
        self._misses = 0
        self._needs_repair = False
        self._max_proof_work = MAX_PROOF_WORK

    def draft(self, rival: int | None = None) -> float:
        """About the size that a short search reaches. It gives up far beyond the `rival`'s size."""
        descent = self._started(rival)
        with time_limit(_FOR_A_DRAFT * current_deadline().seconds_left):
            while self._can_gain(descent, _DRAFT_PATIENCE) and not out_of_time():
                descent.step()
                self._report(descent)
        return min(descent.forecast, self._goal.network.parameters)

    def finished(self, rival: int | None = None) -> Network | None:
        """The smallest proven network, or None if it is no smaller than the `rival`.

        Without a rival it is at worst the source, trimmed.
        """
        descent = self._started(rival)
        fallbacks = None
        if rival is None:
            fallbacks = Fallbacks(self._fitter, self._reductions)
        else:
            self._size_to_beat = rival
            descent.aim = (descent.aim + _MAX_AIM) / 2
        while not out_of_time():
            if fallbacks is not None:
                self._size_to_beat = fallbacks.best.network.parameters
            jobs = self._next_round(descent, fallbacks)
            if not jobs:
                break
            # A job that is alone has all threads.
            map_threads(lambda job: job(), jobs)
            if self._fitted is not None:
                self._review(self._fitted, descent)
            self._report(descent)
        if self._found is not None:
            return self._found.result()
        return None if fallbacks is None else fallbacks.best.result()

    def _next_round(
        self, descent: Descent, fallbacks: Fallbacks | None
    ) -> list[Callable[[], None]]:
        """Some fitting, if that can still gain, and some of a proof, if there is one to make."""
        if self._fitted is None and descent.best is not None and self._has_gain(descent):
            network = self._task.finished(descent.best.student)
            self._fitted = ProofAttempt(self._goal, network, descent.best)
        jobs: list[Callable[[], None]] = []
        work = _ROUND_WORK
        if self._is_worth_fitting(descent):
            jobs.append(partial(self._fit, descent))
            work = max(work, _STEPS_A_ROUND * work_of_a_step(descent.current.size))
        fitted = self._fitted
        prove = None if fitted is None else fitted.prove
        if fallbacks is not None and fallbacks.waiting and self._found is None:
            has_turn = fitted is None or fallbacks.work < _FALLBACK_WORK < fitted.proof.work
            prove = fallbacks.prove if has_turn else prove
        return jobs if prove is None else [*jobs, partial(prove, work)]

    def _review(self, fitted: ProofAttempt, descent: Descent) -> None:
        """If its proof has ended, keep it or let the descent learn from it."""
        assert fitted.fit is not None
        work = fitted.proof.work
        # A slow proof gives way to a closer fit, if there is time to give that twice as long.
        is_slow = self._max_proof_work < work < current_deadline().seconds_left / 3
        is_tight = (fitted.proof.seen > _TIGHT * self._goal.tolerance).any()
        if fitted.is_proven:
            if fitted.fit.size < self._size_to_beat:
                self._found = fitted
                self._cost_to_beat = fitted.fit.cost
            self._misses = 0
            descent.aim = (descent.aim + _MAX_AIM) / 2
        elif fitted.has_failed or (is_slow and is_tight):
            self._max_proof_work = max(self._max_proof_work, 2 * work)
            self._misses += 1
            self._needs_repair = True
            descent.aim *= _AFTER_A_MISS ** (1 + work / _DEAR_PROOF)
        else:
            return
        self._fitter.add(fitted.proof.counterexamples(_COUNTEREXAMPLES))
        self._fitted = None

    def _can_gain(self, descent: Descent, patience: int) -> bool:
        if descent.best is None:
            size = descent.current.size
            is_hopeless = (
                2 * size > self._max_size and descent.forecast > _HOPELESS * self._max_size
            )
            return size < self._max_size and not is_hopeless
        return descent.failures < min(patience, _PATIENCE_A_PARAMETER * descent.best.size)

    def _is_worth_fitting(self, descent: Descent) -> bool:
        """Not if the time that is left would be too short for another proof."""
        works = [each.proof.work for each in (self._fitted, self._found) if each is not None]
        is_late = self._fitted is not None and current_deadline().seconds_left < _LATE * max(works)
        can_gain = self._needs_repair or self._can_gain(descent, _PATIENCE)
        return can_gain and not is_late and self._misses < _MAX_MISSES

    def _fit(self, descent: Descent) -> None:
        """A round of steps. It ends at the first gain if no fit is being proven."""
        began = self._fitter.work
        is_awaited = self._fitted is None
        if self._needs_repair:
            self._needs_repair = False
            descent.repair()
        while self._can_gain(descent, _PATIENCE) and not out_of_time():
            if self._fitter.work - began > _ROUND_WORK or (is_awaited and self._has_gain(descent)):
                break
            descent.step()

    def _has_gain(self, descent: Descent) -> bool:
        best = descent.best
        if best is None or self._needs_repair:
            return False
        return best.cost < self._cost_to_beat and best.size < self._size_to_beat

    def _report(self, descent: Descent) -> None:
        shown = descent.best or descent.current
        line = f"shrinking: {shown.size:,} parameters, {shown.worst:.3g} times the tolerance"
        if self._found is not None:
            line += f"; {self._found.network.parameters:,} proven"
        self._goal.report(line)

    @cached_property
    def _reductions(self) -> list[Student]:
        """The source with ever fewer units, down to none."""
        task = self._task
        if task.scorer.hidden_units > _MAX_UNITS_REDUCED:
            return [task.empty()]
        x = task.inputs(task.draw(_REDUCTION_POINTS))
        return [*reductions(task.source(), x, self._goal.rng), task.empty()]

    def _started(self, rival: int | None) -> Descent:
        if rival is not None:
            self._max_size = min(_BEYOND_A_RIVAL * rival, self._max_size)
        if self._descent is None:
            with time_limit(_FOR_A_START * current_deadline().seconds_left):
                self._descent = self._first_descent(self._max_size)
        return self._descent

    def _first_descent(self, max_size: int) -> Descent:
        """From the smallest of a few reductions that comes near the aim, or else the largest."""
        small = [each for each in self._reductions if each.size <= min(_MIN_START, max_size)]
        for start in reversed(small):
            if not out_of_time() and self._fitter.judged(start).worst <= self._first_aim:
                return Descent(self._fitter, start.balanced(), self._first_aim)
        size = float(_MIN_START)
        while True:
            start = next(each for each in self._reductions if each.size <= min(size, max_size))
            descent = Descent(self._fitter, start.balanced(), self._first_aim)
            excess = descent.current.fitted / self._first_aim
            if excess <= _NEAR or size >= min(_MAX_START, max_size) or out_of_time():
                return descent
            size = min(size * max(excess, 2.0), _MAX_START)
