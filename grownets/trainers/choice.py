"""Choosing among a run's networks, and noticing when a run has stopped improving."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from grownets._util.errors import InputError
from grownets.models.network import Network
from grownets.trainers.contract import Assessment, Job, Step, Trainer
from grownets.trainers.table_job import TableJob

DEFAULT_SLACK = 0.01

_Entry = tuple[Assessment, Network]


class Choice:
    """Picks the smallest network that solves the task, or that is within `slack` of the best."""

    def __init__(self, job: Job, slack: float = DEFAULT_SLACK) -> None:
        self._job, self._slack = job, slack
        self._front: list[_Entry] = []
        self._smallest = math.inf

    def offer(self, network: Network) -> None:
        new = self._job.assess(network)
        self._smallest = min(self._smallest, new.size)
        if new.size > (self._job.budget or math.inf) or not math.isfinite(new.deciding_loss):
            return
        offered = new, network
        if not any(self._displaces(pair, offered) for pair in self._front):
            self._front = [pair for pair in self._front if not self._displaces(offered, pair)]
            self._front.append(offered)

    def _displaces(self, one: _Entry, other: _Entry) -> bool:
        if not _beats(one[0], other[0]):
            return False
        return bool(one[1].used_features) or not self._informative(other[1])

    def _informative(self, network: Network) -> bool:
        return isinstance(self._job, TableJob) and self._job.rules_out_constant(network)

    def __bool__(self) -> bool:
        return bool(self._front)

    @property
    def front(self) -> list[Network]:
        """The networks that may yet be chosen, in the order of their offers."""
        return [network for _, network in self._front]

    @property
    def network(self) -> Network:
        if not self._front:
            budget = self._job.budget
            if budget is not None and budget < self._smallest < math.inf:
                raise InputError(
                    f"no network fits in {budget} parameters: this method's smallest had "
                    f"{self._smallest}. Raise the budget, or use a pruning method"
                )
            raise RuntimeError("the trainer gave no network with a finite loss")
        chosen = self._smallest_good(self._front)
        if chosen.used_features:
            return chosen
        informative = [pair for pair in self._front if self._informative(pair[1])]
        return self._smallest_good(informative) if informative else chosen

    def _smallest_good(self, entries: list[_Entry]) -> Network:
        good = [pair for pair in entries if pair[0].solved]
        if not good:
            best = min(each.deciding_loss for each, _ in entries)
            limit = best + abs(best) * self._slack + self._job.resolution
            good = [pair for pair in entries if pair[0].deciding_loss <= limit]
        return min(good, key=lambda pair: (pair[0].size, pair[0].deciding_loss))[1]


def _beats(one: Assessment, other: Assessment) -> bool:
    no_worse = one.solved >= other.solved and one.deciding_loss <= other.deciding_loss
    return no_worse and one.size <= other.size


class Patience:
    """Runs out after `limit` losses in a row that fail to improve on the best by `gain`."""

    def __init__(self, limit: int, gain: float = 1e-3) -> None:
        self.limit, self.gain = limit, gain
        self.best, self.waited = math.inf, 0

    def runs_out(self, loss: float) -> bool:
        if loss + abs(loss) * self.gain < self.best:
            self.best, self.waited = loss, 0
        else:
            self.waited += 1
        return self.waited >= self.limit


def relay(trainer: Trainer, job: Job, rng: np.random.Generator) -> Generator[Step, None, Step]:
    """Run one trainer inside another: `best = yield from relay(...)`.

    Its steps pass through as progress only. The step returned has its best network and its counts.
    """
    choice = Choice(job, getattr(trainer, "slack", DEFAULT_SLACK))
    epochs = evaluations = 0
    for step in trainer.steps(job, rng):
        epochs, evaluations = step.epochs, step.evaluations
        if step.candidate:
            choice.offer(step.network)
        yield replace(step, stage=False, state=None, candidate=False, final=None)
        if step.final is not None:
            return Step(step.network, epochs, evaluations)
        if ends_run(trainer, job, step):
            break
    return Step(choice.network, epochs, evaluations)


def ends_run(trainer: Trainer, job: Job, step: Step) -> bool:
    """Whether the step solves the task within the budget, and the trainer can do no better."""
    assessment = job.assess(step.network)
    fits = step.candidate and assessment.size <= (job.budget or math.inf)
    return assessment.solved and fits and not getattr(trainer, "shrinks", False)
