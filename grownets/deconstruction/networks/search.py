"""Counterexample-guided shrinking: descend, prove, and refit where the proof finds a miss."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from grownets._util.interrupts import Deadline, clock, current_deadline, out_of_time, time_limit
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.networks.choosing import ChoiceTask
from grownets.deconstruction.networks.descent import Descent
from grownets.deconstruction.networks.fitter import Fitter
from grownets.deconstruction.networks.reduction import reductions
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask
from grownets.deconstruction.networks.trimming import trimmed
from grownets.models.domain import Domain
from grownets.models.network import Network
from grownets.verification.proving import Proof

# A step of Levenberg-Marquardt takes a fifth of a second with so many parameters.
_MAX_FITTED = 2000

# The matrix of a source with more units would pass 70 MB, so its student starts empty.
_MAX_UNITS_REDUCED = 3000
_REDUCTION_POINTS = 3000
_TRIMMING_POINTS = 50_000
# Pruning ends smaller than growing does, but costs more. So a start should be just large enough.
_START_SIZES = (150, 450, 1200)
_NEAR = 1.3
# The steps without a gain that end a draft, and the whole search.
_DRAFT_PATIENCE = 3
_PATIENCE = 60
# Fractions of the time that is left.
_FOR_A_DRAFT = 0.3
_FOR_A_FIRST_FIT = 0.7
_FOR_THE_SOURCE = 0.1
_BEFORE_THE_LAST_RESORT = 0.94
# A last proof is given so many times what the one before took, for it may need repairs.
_PROOF_RESERVE = 2.5
# In seconds of one core. A proof that takes longer gets a better fit, and twice as long.
_FIRST_PROOF_WORK = 10.0
_PROOF_SLICE = 0.5
_PROVABLE = 0.995
# Factors on the aim. A search that missed one peak has missed others, and a slow proof needs room.
_AFTER_A_MISS = 0.98
_AFTER_A_SLOW_PROOF = 0.94
# It only bounds the work where no repair helps.
_MAX_REPAIRS = 20
_COUNTEREXAMPLES = 256


class NetworkSearch:
    """Finds a small network and proves it. `draft` tells early how small that will be."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._task = DistillationTask(goal) if goal.decision is None else ChoiceTask(goal)
        self._fitter = Fitter(self._task)
        # The proof needs the rest of the tolerance, and more of it in more inputs.
        # The regret peaks on the borders between actions, where a search finds less of it.
        aims = (0.96, 0.92) if goal.decision is None else (0.85, 0.7)
        self._aim = aims[0] if len(goal.space.free) <= 4 else aims[1]
        self._max_size = min(goal.network.parameters, _MAX_FITTED)
        self._descent: Descent | None = None
        self._proof_seconds = 0.0
        self._proof_work = _FIRST_PROOF_WORK

    def draft(self, rival: int | None = None) -> float:
        """About the size that a short search reaches. It gives up at twice the `rival`'s size."""
        descent = self._started(rival)
        max_size = self._max_size if rival is None else min(2 * rival, self._max_size)
        self._descend(_part(_FOR_A_DRAFT), _DRAFT_PATIENCE, max_size)
        return min(descent.forecast, self._goal.network.parameters)

    def finished(self, rival: int | None = None) -> Network | None:
        """The smallest proven network, or None if it is no smaller than the `rival`.

        Without a rival it is at worst the source, trimmed.
        """
        if rival is not None:
            return self._refitted(rival)
        source = self._trimmed_source()
        with time_limit(_BEFORE_THE_LAST_RESORT * current_deadline().seconds_left):
            found = self._refitted(source.parameters)
        return found or self._lightly_reduced(source.parameters) or source

    def _refitted(self, rival: int) -> Network | None:
        descent = self._started(rival)
        deadline = current_deadline()
        max_size = min(2 * rival, self._max_size)
        self._descend(_part(_FOR_A_FIRST_FIT), 0, max_size)
        self._descend(_part(_FOR_A_DRAFT), _DRAFT_PATIENCE, max_size)
        found: Network | None = None
        cost = rival if self._goal.decision is None else math.inf
        while descent.best is not None and not deadline.passed:
            if descent.best.cost < cost:
                proven = self._proven(descent, deadline)
                if proven is None:
                    break
                if descent.best.cost < cost:
                    found, cost = proven, descent.best.cost
            reserve = _PROOF_RESERVE * self._proof_seconds + 0.1 * deadline.seconds_left
            if descent.failures >= _PATIENCE or deadline.seconds_left < 1.5 * reserve + 1:
                break
            # Proofs on the way supply counterexamples, and a result in case the last one fails.
            spare = deadline.seconds_left - reserve
            is_long = spare > 10 * reserve
            self._descend(deadline.within(0.6 * spare if is_long else spare), _PATIENCE, max_size)
        return found if found is not None and found.parameters < rival else None

    @cached_property
    def _reductions(self) -> list[Student]:
        """The source with ever fewer units, down to none."""
        task = self._task
        if task.scorer.hidden_units > _MAX_UNITS_REDUCED:
            return [task.empty()]
        x = task.inputs(task.draw(_REDUCTION_POINTS))
        return [*reductions(task.source(), x, self._goal.rng), task.empty()]

    def _started(self, rival: int | None) -> Descent:
        if self._descent is None:
            max_size = self._max_size if rival is None else min(2 * rival, self._max_size)
            with time_limit(_FOR_A_DRAFT * current_deadline().seconds_left):
                self._descent = self._first_descent(max_size)
        return self._descent

    def _first_descent(self, max_size: int) -> Descent:
        """From the smallest of a few reductions that comes near the aim, or else the largest."""
        small = [each for each in self._reductions if each.size <= min(_START_SIZES[0], max_size)]
        for start in reversed(small):
            if not out_of_time() and self._fitter.judged(start).worst <= self._aim:
                return Descent(self._fitter, start.balanced(), self._aim)
        tried = None
        for size in _START_SIZES:
            start = next(each for each in self._reductions if each.size <= min(size, max_size))
            if start is not tried:
                descent = Descent(self._fitter, start.balanced(), self._aim)
            if descent.current.fitted <= _NEAR * self._aim or out_of_time():
                break
            tried = start
        return descent

    def _descend(self, deadline: Deadline, patience: int, max_size: int) -> None:
        descent = self._started(None)
        with time_limit(deadline.seconds_left):
            while not deadline.passed:
                if descent.best is None and descent.current.size >= max_size:
                    return
                if descent.best is not None and descent.failures >= patience:
                    return
                descent.step()
                shown = descent.best or descent.current
                self._goal.report(
                    f"shrinking: {shown.size:,} parameters, {shown.worst:.3g} times the tolerance"
                )

    def _proven(self, descent: Descent, deadline: Deadline) -> Network | None:
        """The descent's best student, repaired until it is proven."""
        began = clock.now()
        for _ in range(_MAX_REPAIRS):
            if descent.best is None or deadline.passed:
                break
            network = self._task.finished(descent.best.student)
            proof = self._goal.proof(network)
            is_missed = self._is_missed(proof, deadline)
            if proof.met and self._goal.is_exact(network):
                self._proof_seconds = clock.now() - began
                descent.aim = (descent.aim + self._aim) / 2
                return replace(network, error=proof.error)
            self._fitter.add(proof.counterexamples(_COUNTEREXAMPLES))
            if not is_missed:
                self._aim *= _AFTER_A_SLOW_PROOF
                self._proof_work *= 2
            descent.repair(descent.aim * (_AFTER_A_MISS if is_missed else _AFTER_A_SLOW_PROOF))
            self._descend(deadline, 0, self._max_size)
        return None

    def _is_missed(self, proof: Proof, deadline: Deadline) -> bool:
        """Run the proof. True if it finds an error beyond the tolerance, or too near to prove."""
        while not (proof.met or deadline.passed) and proof.work < self._proof_work:
            if (proof.seen > _PROVABLE * self._goal.tolerance).any():
                return True
            cells = proof.cells
            proof.run(deadline, self._goal.progress, True, until_met=True, work=_PROOF_SLICE)
            if proof.cells == cells:
                break
        return proof.refuted

    def _trimmed_source(self) -> Network:
        """With its proof. A tolerance below the rounding of a sum is not met even so."""
        goal = self._goal
        domain = Domain(goal.space.box)
        source = replace(goal.network, target=goal.target, domain=domain, noise=None)
        rows = goal.space.rows(np.vstack([goal.exact_at, self._task.draw(_TRIMMING_POINTS)]))
        found = self._checked(trimmed(source, rows), _part(_FOR_THE_SOURCE))
        if found is not None:
            return found
        proof = goal.proof(source)
        proof.run(_part(_FOR_THE_SOURCE), goal.progress, until_met=True)
        return replace(source, error=proof.error)

    def _lightly_reduced(self, max_size: int) -> Network | None:
        """The smallest reduction of the source that needs no fit and is proven in time."""
        errors: list[float] = []
        for student in self._reductions:
            if out_of_time() or (errors and errors[-1] > self._aim):
                break
            errors.append(self._fitter.judged(student).worst)
        # The less a reduction errs, the quicker is its proof.
        for aim in (self._aim, self._aim / 2, self._aim / 8):
            within = [at for at, error in enumerate(errors) if error <= aim]
            if not within or out_of_time():
                break
            network = self._task.finished(self._reductions[within[-1]])
            del errors[within[-1] :]
            found = self._checked(network, _part(0.5)) if network.parameters < max_size else None
            if found is not None:
                return found
        return None

    def _checked(self, network: Network, deadline: Deadline) -> Network | None:
        proof = self._goal.proof(network)
        proof.run(deadline, self._goal.progress, until_refuted=True, until_met=True)
        is_good = proof.met and self._goal.is_exact(network)
        return replace(network, error=proof.error) if is_good else None


def _part(fraction: float) -> Deadline:
    deadline = current_deadline()
    return deadline.within(fraction * deadline.seconds_left)
