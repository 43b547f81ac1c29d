"""`train`: runs any trainer on any problem."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, cast

import pandas as pd

from grownets._util.errors import InputError, check_count, check_number, keyword
from grownets._util.files import PathLike
from grownets._util.interrupts import Deadline, interruptible, time_limit
from grownets._util.phrases import listing
from grownets._util.threads import serial_blas
from grownets.data.problem import Problem, ProblemLike, checked_problem, training_part
from grownets.data.splits import validation_rows
from grownets.environments.game import Game
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork, refuse_recurrent
from grownets.trainers.checkpoint import Checkpoint, method_as_begun, split_as_begun
from grownets.trainers.contract import Job, Statistics, Step, Trainer, capabilities
from grownets.trainers.game_job import GameJob
from grownets.trainers.registry import (
    DEFAULT_METHOD,
    DEFAULT_METHOD_WITH_START,
    as_trainer,
    check_continues,
    method_names,
    name_of,
)
from grownets.trainers.run import STOPPED, Record, TrainingRun
from grownets.trainers.start import start_in_game
from grownets.trainers.stopgap import constant
from grownets.trainers.table_job import table_job
from grownets.trainers.workers import playing

DEFAULT_GAME_METHOD = "cma"
INTERRUPTED = "interrupted"
MAX_JOBS = 256

_ROW_ATTRIBUTES = ("x", "y", "validation_x", "validation_y", "training", "validation")
# A policy's domain takes a few more episodes, which may run this much further past the limit.
_SECONDS_FOR_A_DOMAIN = 0.2


@dataclass(frozen=True)
class Snapshot:
    """What `train` shows its callback after each generation or other step.

    For a trainer that has no population, `statistics` is None.
    """

    generation: int
    evaluations: int
    steps: int
    champion: Network
    """The step's best network, in the user's units."""
    statistics: Statistics | None


@dataclass(frozen=True)
class Result:
    """What `train` returns: the chosen network, and how the run went.

    Parameters
    ----------
    network : Network or Recurrent
        In the user's units, ready to predict, save or deconstruct.
    validated : Network
        `network` before any refit on the validation rows, so that they can still score it.
    stages : tuple of Network
        One network for each growth or pruning step.
    solved : bool or None
        Whether the task's criterion or the game's goal is met; None where there is none.
    stop : str
        Why training ended.
    epochs, evaluations : int
        The work done. An evolution's epochs are its generations.
    steps : int
        The steps that a game's environment took, in training and validation.
    validation_rows : int
        How many rows were kept out of training to choose the network by.
    reward : float or None
        For a game, the mean reward that the network was chosen by.
    notes : tuple of str
        What was unusual about the run.
    records : tuple of Record
        One for each step. `history` has them as a DataFrame.
    statistics : dict
        For an evolution, each generation's fitness, mean size and species. `history` has them too.
    front : tuple of Network
        With size as a second objective, the Pareto front of size and loss, smallest first.

    Examples
    --------
    >>> gn.train(gn.load_problem("xor"), "cascade").stop
    'solved'
    """

    network: Network
    validated: Network = field(repr=False)
    stages: tuple[Network, ...] = field(repr=False)
    solved: bool | None
    stop: str
    epochs: int
    evaluations: int
    steps: int
    validation_rows: int
    reward: float | None
    notes: tuple[str, ...]
    records: tuple[Record, ...] = field(repr=False)
    statistics: dict[int, Statistics] = field(repr=False)
    front: tuple[Network, ...] = field(repr=False)

    @cached_property
    def history(self) -> Any:
        """The records as a DataFrame, one row for each step."""
        history = pd.DataFrame(self.records, columns=Record._fields)
        if not self.statistics:
            return history
        rows = self.statistics
        statistics = pd.DataFrame(list(rows.values()), list(rows), Statistics._fields)
        return history.join(statistics, on="epochs")

    @property
    def interrupted(self) -> bool:
        return self.stop.startswith(INTERRUPTED)


def train(
    problem: Problem | Game,
    trainer: Trainer | str | None = None,
    *,
    seed: int = 0,
    start: Model | None = None,
    parameters: int | None = None,
    seconds: float | None = None,
    steps: int | None = None,
    evaluations: int | None = None,
    progress: Callable[[Record], None] | None = None,
    callback: Callable[[Snapshot], object] | None = None,
    checkpoint: PathLike | None = None,
    jobs: int = 1,
    keep_on_interrupt: bool = True,
) -> Result:
    """Train one network.

    Parameters
    ----------
    problem : Problem or Game
        What to learn. Test rows are never seen.
    trainer : Trainer or str, optional
        A trainer or its name. The default is "smallest", "obs" with a `start`, or "cma" in a game.
    seed : int
        Fixes the validation rows and all other random choices.
    start : Model, optional
        The network to begin from. In a game, "cma" can tune a formula too.
    parameters : int, optional
        The most parameters that the result may have.
    seconds : float, optional
        A time limit.
    steps : int, optional
        A budget in steps of a game's environment, for training and validation together.
    evaluations : int, optional
        A budget in networks that are scored.
    progress : callable, optional
        Is called with the record of each step.
    callback : callable, optional
        Is called after each generation with its `generation`, `evaluations`, `steps`, `champion`
        and `statistics`, as the fields of one object. If it returns true, the run stops.
    checkpoint : path, optional
        An evolution saves itself to this file as it goes, and resumes from it if it exists.
    jobs : int
        The number of processes that share a game's episodes.
    keep_on_interrupt : bool
        If true, Ctrl-C returns the best network so far, with `stop` set to "interrupted".

    Returns
    -------
    Result
        The chosen network, and how the run went.

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.Cascade(), seed=0)
    >>> result.solved
    True
    """
    if trainer is None:
        trainer = default_method(problem, start is not None, checkpoint)
    trainer = as_trainer(trainer)
    _check_arguments(problem, trainer, seed, start, parameters, seconds, jobs)
    _check_budgets(problem, steps, evaluations)
    budgets = [limit for limit in (parameters, capabilities(trainer).parameters) if limit]
    block = time_limit() if keep_on_interrupt else interruptible()
    with block as unlimited, serial_blas(), ExitStack() as stack:
        deadline = unlimited.within(math.inf if seconds is None else seconds)
        problem = split_as_begun(training_part(problem), checkpoint)
        job: Job
        if isinstance(problem, Game):
            job = GameJob(problem, seed, stack.enter_context(playing(problem, jobs)), steps)
            # Only games take recurrent networks, and there a job takes them as it takes others.
            job.start = None if start is None else cast(Network, start_in_game(problem, start))
            held_out = 0
        else:
            validation = validation_rows(problem, seed)
            # Choosing logs leaves half of the time to training. A checkpoint keeps the choice for
            # every later call, so there it is not hurried.
            with time_limit(None if checkpoint else deadline.seconds_left / 2):
                job = table_job(problem, validation, cast(Network | None, start))
            held_out = int(validation.sum())
        run = TrainingRun(trainer, job.with_budget(min(budgets, default=None)), seed)
        file = None if checkpoint is None else Checkpoint(checkpoint, problem, run, seed)
        finish = cache(run.job.finish)
        run.job.max_evaluations = evaluations or math.inf
        if seconds is not None and job.has_targets:
            finish(constant(job))  # The first call sums up the domain, which must not come late.
        stop = INTERRUPTED
        try:
            stop = _follow(run, file, deadline, steps, progress, callback, finish)
        except AttributeError as error:
            # A trainer need not declare that it needs targets.
            if isinstance(error.obj, GameJob) and error.name in _ROW_ATTRIBUTES:
                raise _refusal(problem, trainer) from error
            raise
        except KeyboardInterrupt:  # A second Ctrl-C, or one that the caller's own code raised.
            if not (keep_on_interrupt and run.choice):
                raise
            deadline.interrupt()
        stop = INTERRUPTED if deadline.interrupted else stop
        return _result(problem, run, stop, held_out, finish, deadline)


def default_method(problem: ProblemLike, has_start: bool, checkpoint: PathLike | None) -> str:
    """A game's run goes on with the method that it began with, whatever the default is now."""
    if isinstance(problem, Game):
        return method_as_begun(checkpoint) or DEFAULT_GAME_METHOD
    return DEFAULT_METHOD_WITH_START if has_start else DEFAULT_METHOD


def playing_methods() -> list[str]:
    """The names of the trainers that can play games."""
    return [name for name in method_names() if not capabilities(as_trainer(name)).needs_targets]


def check_fit(problem: ProblemLike, trainer: Trainer) -> None:
    """Refuse a game for a trainer that needs targets."""
    if isinstance(problem, Game) and capabilities(trainer).needs_targets:
        raise _refusal(problem, trainer)


def _refusal(problem: ProblemLike, trainer: Trainer) -> InputError:
    name = name_of(trainer)
    others = listing(other for other in playing_methods() if other != name)
    return InputError(
        f"{name} needs targets, but {problem.name} is scored by playing. Use one of: {others}"
    )


def _follow(
    run: TrainingRun,
    checkpoint: Checkpoint | None,
    deadline: Deadline,
    steps: int | None,
    progress: Callable[[Record], None] | None,
    callback: Callable[[Snapshot], object] | None,
    finish: Callable[[Network], Network],
) -> str:
    def watch(step: Step) -> None:
        if step.stage:
            finish(step.network)  # Now, so that it counts toward the time limit.
        if checkpoint is not None and run.is_resumable:
            checkpoint.offer(step)
        if progress is not None:
            progress(run.records[-1])
        if callback is not None and step.final is None:
            counts = step.epochs, step.evaluations, run.steps
            champion = run.job.finish(step.network)
            if callback(Snapshot(*counts, champion, run.statistics.get(step.epochs))):
                run.pause = STOPPED

    state = None if checkpoint is None else checkpoint.restore()
    run.job.max_steps = (steps or math.inf) - run.earlier_steps
    # Otherwise a run whose time limit is shorter than a generation would never advance.
    stop = run.ending or run.follow(state, deadline, watch, must_advance=checkpoint is not None)
    run.job.max_steps = math.inf
    if stop != "solved" and not deadline.passed:
        run.confirm_choice()
    if checkpoint is not None and run.is_resumable:
        checkpoint.close()
    return stop


def _result(
    problem: Problem | Game,
    run: TrainingRun,
    stop: str,
    held_out: int,
    finish: Callable[[Network], Network],
    deadline: Deadline,
) -> Result:
    job = run.job
    job.max_steps = math.inf
    steps = run.steps
    if isinstance(job, GameJob) and not any(math.isfinite(each.loss) for each in run.records):
        raise InputError(f"no network earned a finite reward in {problem.name}")
    chosen, final = run.final_networks or (run.choice.network,) * 2
    network = validated = finish(chosen)
    if final is not chosen:
        network = replace(job.finish(final), noise=validated.noise)
    notes = list(run.notes)
    reward = None
    has_criterion = isinstance(problem, Problem) and problem.exhaustive
    if isinstance(job, GameJob):
        network = validated = job.with_domain(network, deadline.shifted(_SECONDS_FOR_A_DOMAIN))
        reward = -job.assess(final).deciding_loss
        has_criterion = job.goal is not None
    elif not (held_out or has_criterion):
        notes.append("the table is too small to spare validation rows, so all rows were trained on")
    front = run.choice.front if getattr(run.trainer, "minimize_size", False) else []
    return Result(
        network=network,
        validated=validated,
        stages=tuple(map(finish, run.stages)) or (network,),
        solved=job.assess(final).solved if has_criterion else None,
        stop="; ".join([stop, *notes]),
        epochs=run.records[-1].epochs,
        evaluations=run.records[-1].evaluations,
        steps=steps,
        validation_rows=held_out,
        reward=reward,
        notes=tuple(notes),
        records=tuple(run.records),
        statistics=run.statistics,
        front=tuple(sorted(map(finish, front), key=lambda each: each.parameters)),
    )


def _check_arguments(
    problem: object,
    trainer: Trainer,
    seed: int,
    start: object,
    parameters: int | None,
    seconds: float | None,
    jobs: int,
) -> None:
    problem = checked_problem(problem)
    check_fit(problem, trainer)
    check_count("seed", seed, 0)
    check_count("jobs", jobs, 1, MAX_JOBS)
    if parameters is not None:
        check_count("parameters", parameters)
    if seconds is not None:
        check_number("seconds", seconds)
    if jobs > 1 and not isinstance(problem, Game):
        raise InputError(f"jobs share out a game's episodes, and {problem.name} is not a game")
    if start is None:
        return
    is_tunable = (
        isinstance(start, Model) and isinstance(problem, Game) and name_of(trainer) == "cma"
    )
    if not (isinstance(start, AnyNetwork) or is_tunable):
        raise InputError(
            f"start must be a network, not a {type(start).__name__}. "
            "Only cma, in a game, begins from a formula"
        )
    if not isinstance(problem, Game):
        refuse_recurrent("training on rows", start)
    check_continues(trainer, playing_methods if isinstance(problem, Game) else method_names)


def _check_budgets(problem: Problem | Game, steps: int | None, evaluations: int | None) -> None:
    if evaluations is not None:
        check_count("evaluations", evaluations)
    if steps is not None:
        check_count("steps", steps)
        if not (isinstance(problem, Game) and problem.counts_steps):
            raise InputError(
                f"{problem.name} has no environment whose steps can be counted: "
                f"use {keyword('evaluations')}"
            )
