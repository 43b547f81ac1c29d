"""The evaluation and selection that the four encodings share."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from random import Random
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from grownets._util.errors import InputError, check_count
from grownets._util.interrupts import in_time
from grownets.models.activations.catalogue import as_activation
from grownets.optim.model_selection import EarlyStopping
from grownets.trainers.contract import Job, Step, Steps
from grownets.trainers.evolution.phenotype import Frame, Neurons

G = TypeVar("G")

MIN_GAIN = 0.005
"""The fraction by which a validation loss must fall for an evolution's patience to be renewed."""

# Parents are already the better half, so a small tournament gives enough selection pressure.
_TOURNAMENT = 3


@dataclass
class _SearchState(Generic[G]):
    """All that the next generation depends on. Checkpoints store the fields by name."""

    __pydantic_config__ = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    seed: int
    generation: int = 0
    evaluations: int = 0
    parents: list[tuple[float, G]] = field(default_factory=list)
    """Losses and genomes, the best first."""
    record: float = math.inf
    """The lowest training loss since the last restart."""
    stalled: int = 0
    """Generations since this population last beat its `record`."""
    validation_record: float = math.inf
    waited: int = 0
    """Generations since any population last beat the `validation_record`."""
    most_units: int = -1
    """The hidden units of the largest champion. A larger one is a growth stage."""


@dataclass(frozen=True, kw_only=True)
class EvolutionaryTrainer(ABC, Generic[G]):
    """A trainer that keeps the better half of a population and breeds the other half anew.

    It starts afresh after `stagnation` generations that do not lower the loss. With validation
    rows it stops after `patience` generations that do not improve on them.
    """

    genome: ClassVar[Any]
    """The type of a genome: plain data that is never changed in place."""

    population: int = 100
    generations: int = 1000
    patience: int = 100
    stagnation: int = 30
    activation: str = "tanh"

    def __post_init__(self) -> None:
        check_count("population", self.population, 4, 100_000)
        for name in ("generations", "patience", "stagnation"):
            check_count(name, getattr(self, name))
        as_activation(self.activation)

    @abstractmethod
    def spawn(self, frame: Frame, rng: Random) -> G:
        """A random genome."""

    @abstractmethod
    def breed(self, parents: Sequence[G], index: int, frame: Frame, rng: Random) -> G:
        """Child number `index` of the parents, which are sorted best first."""

    @abstractmethod
    def develop(self, genome: G, frame: Frame) -> Neurons:
        """The neurons that a genome describes."""

    def steps(self, job: Job, rng: np.random.Generator, state: Any = None) -> Steps:
        # Logits must swing by several units; a standardised target needs much finer steps.
        gain = 3.0 if job.classifies else 0.5
        frame = Frame(job.inputs, job.outputs, as_activation(self.activation), gain, job.budget)
        run = _SearchState[G](int(rng.integers(2**63))) if state is None else self._resumed(state)
        while run.waited < self.patience:
            if run.generation >= self.generations:
                return "generation limit"
            self._advance(run, job, frame)
            best = frame.network(self.develop(run.parents[0][1], frame))
            validation_loss = job.assess(best).validation_loss
            if validation_loss is not None:
                stopping = EarlyStopping(math.inf, MIN_GAIN, 0.0, run.validation_record, run.waited)
                stopping.should_stop(validation_loss)
                run.validation_record = stopping.best
                run.waited = stopping.waited
            grew = best.hidden_units > run.most_units
            run.most_units = max(run.most_units, best.hidden_units)
            saved = partial(self._saved, replace(run))
            yield Step(best, run.generation, run.evaluations, grew, saved)
        return "the validation loss stopped improving"

    def _advance(self, run: _SearchState[G], job: Job, frame: Frame) -> None:
        # A generator for each generation, so that the state need not hold one.
        rng = Random(run.seed + (run.generation << 63))
        if run.parents and run.stalled < self.stagnation:
            parents = [genome for _, genome in run.parents]
            indices = range(self.population - len(parents))
            children = [self.breed(parents, index, frame, rng) for index in in_time(indices)]
        else:
            run.parents = []
            run.record = math.inf
            run.stalled = 0
            children = [self.spawn(frame, rng) for _ in in_time(range(self.population))]
        networks = [frame.network(self.develop(child, frame)) for child in in_time(children)]
        losses = job.loss(networks)
        scored = [*zip(losses.tolist(), children, strict=True), *run.parents]
        run.parents = survivors(scored, self.population // 2)
        run.generation += 1
        run.evaluations += len(children)
        run.stalled += 1
        if run.parents[0][0] < run.record - job.resolution:
            run.record = run.parents[0][0]
            run.stalled = 0

    def _saved(self, run: _SearchState[G]) -> Any:
        return json.loads(_adapter(self.genome).dump_json(run))

    def _resumed(self, state: Any) -> _SearchState[G]:
        try:
            return _adapter(self.genome).validate_python(state)
        except ValidationError as error:
            raise InputError(f"this is not the state of a {type(self).__name__} run") from error


@cache
def _adapter(genome: Any) -> TypeAdapter[_SearchState[Any]]:
    return TypeAdapter(_SearchState[genome])


def survivors(scored: Sequence[tuple[float, G]], count: int) -> list[tuple[float, G]]:
    """The best by loss, and of equals the first. Only the order of the losses matters.

    Those that repeat a loss come last, or copies of the best would soon be all that is left.
    """
    distinct: list[tuple[float, G]] = []
    repeats = []
    for loss, genome in sorted(scored, key=lambda pair: pair[0]):
        if distinct and loss == distinct[-1][0]:
            repeats.append((loss, genome))
        else:
            distinct.append((loss, genome))
    return (distinct + repeats)[:count]


def tournament(parents: Sequence[G], rng: Random) -> G:
    """The best of a few parents drawn at random."""
    return parents[min(rng.choices(range(len(parents)), k=_TOURNAMENT))]


def step_size(rng: Random) -> float:
    """The standard deviation of one child's weight mutations, log-uniform from 1/16 to 2."""
    return float(2 ** rng.uniform(-4, 1))
