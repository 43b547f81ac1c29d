"""Following a trainer's steps."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from grownets._util.interrupts import Deadline, abandoned_at, clock, time_limit
from grownets.models.network import Network
from grownets.trainers.contract import (
    EVALUATION_LIMIT,
    STEP_LIMIT,
    Job,
    Statistics,
    Step,
    Trainer,
    capabilities,
)
from grownets.trainers.game_job import GameJob
from grownets.trainers.selection import SmallestNearBest
from grownets.trainers.stopgap import stopgaps

TIME_LIMIT = "time limit"
STOPPED = "stopped by the callback"

# After the time limit, a step gets this long to end by itself, and then a stopgap as long again.
_GRACE_SECONDS = 0.25
# Recording a last step and finishing its network take about so many assessments.
_ASSESSMENTS_TO_CLOSE = 2


class Record(NamedTuple):
    """One step of a run. For a game, a loss is minus the mean reward."""

    epochs: int
    evaluations: int
    parameters: int
    loss: float
    validation_loss: float | None
    stage: bool


class TrainingRun:
    """One trainer at work on one job, and all that it has given so far."""

    def __init__(self, trainer: Trainer, job: Job, seed: int) -> None:
        self.trainer = trainer
        self.job = job
        self.rng = np.random.default_rng(seed)
        self.choice = SmallestNearBest(job, capabilities(trainer).slack)
        self.records: list[Record] = []
        self.statistics: dict[int, Statistics] = {}
        """For an evolution, by generation."""
        self.earlier_steps = 0
        """What to add to the job's count of steps, for the part of the run that was resumed."""
        self.pause: str | None = None
        """Why the run stopped although it could go on: a budget, or the callback."""
        self.stages: list[Network] = []
        self.final_networks: tuple[Network, Network] | None = None
        """The trainer's own choice and its refitted form, if it gave them."""
        self.ending: str | None = None
        """Why the run is over. None while it could go on."""
        self.is_resumable = True
        """False once a step was cut short: the trainer's state is then of no use to resume from."""
        self.notes: list[str] = []
        self._best: dict[bool, tuple[float, Network]] = {}
        """The least loss shown and its network, by whether that is within the budget."""
        self._latest: Network | None = None
        self._closing_seconds = 0.0

    @property
    def steps(self) -> int:
        """The steps of a game's environment since the run began."""
        return self.earlier_steps + self.job.steps

    def follow(
        self, state: Any, deadline: Deadline, watch: Callable[[Step], None], must_advance: bool
    ) -> str:
        """Run from `state`, showing `watch` each step. Returns why it stopped.

        If it `must_advance`, only Ctrl-C cuts its first step short.
        """
        arguments = (self.job, self.rng) if state is None else (self.job, self.rng, state)
        steps = iter(self.trainer.steps(*arguments))
        is_first = True
        while self.ending is None:
            due = deadline.shifted(-self._closing_seconds)
            grace = _GRACE_SECONDS
            if is_first:  # It may run even if preparing the job took all the time.
                grace = math.inf if must_advance else grace + max(clock.now() - due.at, 0.0)
            cutoff = due.shifted(grace)
            step = self._advance(steps, cutoff)
            if step is not None:
                watch(step)
            is_late = cutoff.passed or (due.passed and self.choice)
            if self.ending is None and (self.pause or is_late):
                self.job.max_steps = math.inf
                if not self.choice:
                    self._take_stopgap(deadline)
                return self.pause or TIME_LIMIT
            is_first = False
        return self.ending

    def _advance(self, steps: Iterator[Step], cutoff: Deadline) -> Step | None:
        """The next step, recorded. None if the trainer has ended or was stopped at `cutoff`."""
        self.is_resumable = False
        with abandoned_at(cutoff):
            try:
                step = next(steps)
            except StopIteration as end:
                self.is_resumable = not cutoff.passed
                if end.value in (EVALUATION_LIMIT, STEP_LIMIT):
                    self.pause = end.value
                elif not cutoff.passed:
                    self.ending = end.value or "the trainer finished"
                return None
            is_whole = not cutoff.passed
            self._record(step)
            self.is_resumable = is_whole
            if step.evaluations >= self.job.max_evaluations and step.state is None:
                self.pause = EVALUATION_LIMIT  # An evolution ends by itself, with a last refit.
            return step
        if self.job.steps > self.job.max_steps:
            self.pause = STEP_LIMIT
        return None

    def _take_stopgap(self, deadline: Deadline) -> None:
        if deadline.interrupted and not self.records:
            raise KeyboardInterrupt  # Nothing was learnt, and a stopgap might replace a good file.
        self.is_resumable = False
        self.notes.append("the trainer had no network to offer yet, so this is a stopgap")
        last = self.records[-1] if self.records else Record(0, 0, 0, math.inf, None, False)
        with time_limit(_GRACE_SECONDS):
            networks = stopgaps(self.job, [network for _, network in self._best.values()])
        for network in networks:
            self._record(Step(network, last.epochs, last.evaluations))

    def confirm_choice(self) -> None:
        """Score the chosen network again, in case the fitness has moved since it played."""
        if isinstance(self.job, GameJob) and self._latest is not None:
            self.job.reassess(self.choice.network)
            if self.job.moves:
                self.job.reassess(self._latest)
                self._offer(self._latest)

    def _offer(self, network: Network) -> None:
        if self.job.fits(network) and math.isfinite(self.job.assess(network).deciding_loss):
            self._latest = network
            if self.job.moves:  # Earlier networks' scores are stale, so the latest replaces them.
                self.choice = SmallestNearBest(self.job, capabilities(self.trainer).slack)
        self.choice.offer(network)

    def _record(self, step: Step) -> None:
        began = clock.now()
        assessment = self.job.assess(step.network)
        if assessment.solved and isinstance(self.job, GameJob):
            assessment = self.job.reassess(step.network)  # It may have been a lucky score.
        loss, validation_loss, _, size = assessment
        if self.job.has_targets:
            self._closing_seconds = _ASSESSMENTS_TO_CLOSE * (clock.now() - began)
        fits = size <= (self.job.budget or math.inf)
        if assessment.deciding_loss < self._best.get(fits, (math.inf,))[0]:
            self._best[fits] = assessment.deciding_loss, step.network
        self.records.append(
            Record(step.epochs, step.evaluations, size, loss, validation_loss, step.stage)
        )
        if step.candidate:
            self._offer(step.network)
        for network in step.front:
            self.choice.offer(network)
        if step.statistics is not None:
            # The champion may be a survivor that this generation did not score again.
            best = max(step.statistics.best_fitness, -loss)
            self.statistics[step.epochs] = step.statistics._replace(best_fitness=best)
        if step.stage:
            self.stages.append(step.network)
        if step.final is not None and self.job.fits(step.final):
            self.final_networks = step.network, step.final
        if _ends_run(self.trainer, self.job, step):
            self.ending = "solved"


def relay(trainer: Trainer, job: Job, rng: np.random.Generator) -> Generator[Step, None, Step]:
    """Run one trainer inside another: `best = yield from relay(...)`.

    Its steps pass through as progress only. The step returned has its best network and its counts.
    """
    choice = SmallestNearBest(job, capabilities(trainer).slack)
    epochs = evaluations = 0
    for step in trainer.steps(job, rng):
        epochs, evaluations = step.epochs, step.evaluations
        if step.candidate:
            choice.offer(step.network)
        yield replace(
            step, stage=False, state=None, candidate=False, final=None, statistics=None, front=()
        )
        if step.final is not None:
            return Step(step.network, epochs, evaluations)
        if _ends_run(trainer, job, step):
            break
    return Step(choice.network, epochs, evaluations)


def _ends_run(trainer: Trainer, job: Job, step: Step) -> bool:
    """Whether the step solves the task within the budget, and the trainer can do no better."""
    solves = step.candidate and job.assess(step.network).solved and job.fits(step.network)
    return solves and not capabilities(trainer).shrinks
