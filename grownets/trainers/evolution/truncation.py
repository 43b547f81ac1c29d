"""Truncation selection, in which the better half survives. All encodings but NEAT use it."""

import json
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from random import Random
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter

from grownets._util.arrays import Floats
from grownets._util.errors import check_count
from grownets._util.interrupts import in_time
from grownets.models.activations.catalogue import as_activation
from grownets.models.recurrent import AnyNetwork
from grownets.trainers.evolution.phenotype import Frame, Neurons
from grownets.trainers.evolution.population import Population
from grownets.trainers.evolution.search import EvolutionaryTrainer, Search, SearchSpace
from grownets.trainers.settings import check_switch

G = TypeVar("G")

# Parents are already the better half, so a small tournament gives enough selection pressure.
_TOURNAMENT = 3
# Logits must swing by several units, and a standardised target needs much finer steps.
# Saved genomes are read with these gains.
_GAIN_FOR_CLASSES = 3.0
_GAIN_FOR_VALUES = 0.5
# A change between two steps is small, so acting on it takes large weights. In 7,000 evaluations,
# GNARL balanced the double pole without velocities for 3 of the seeds 100 to 104 with this gain.
_GAIN_FOR_MEMORY = 3.0


@dataclass(frozen=True, kw_only=True)
class TruncationTrainer(EvolutionaryTrainer, Generic[G]):
    """A trainer that keeps the better half of a population and breeds the other half anew.

    It starts afresh after `stagnation` generations that do not lower the loss. With validation
    rows it stops after `patience` generations that do not improve on them.
    """

    genome: ClassVar[Any]
    """The type of a genome: plain data that is never changed in place."""
    recurrent = False
    """An encoding that has delayed links makes this a setting."""
    population: int = 100
    generations: int = 1000
    patience: int = 100
    stagnation: int = 30
    activation: str = "tanh"
    minimize_size: bool = False

    def __post_init__(self) -> None:
        check_count("population", self.population, 4, 100_000)
        for name in ("generations", "patience", "stagnation"):
            check_count(name, getattr(self, name))
        as_activation(self.activation)
        check_switch("minimize_size", self.minimize_size)

    @abstractmethod
    def spawn(self, frame: Frame, rng: Random) -> G:
        """A random genome."""

    @abstractmethod
    def breed(self, parents: Sequence[G], index: int, frame: Frame, rng: Random) -> G:
        """Child number `index` of the parents, which are sorted best first."""

    @abstractmethod
    def develop(self, genome: G, frame: Frame) -> Neurons:
        """The neurons that a genome describes."""

    @abstractmethod
    def is_sound(self, genome: G, frame: Frame) -> bool:
        """Whether a genome from a file is one that these settings could have bred."""

    def adopt(self, start: AnyNetwork, frame: Frame) -> tuple[G, Frame]:
        """The genome that computes `start`, and its frame. For a trainer that `continues`."""
        raise NotImplementedError

    def search(self, space: SearchSpace) -> Search[Any]:
        return _TruncationSearch(self, space)


@dataclass(frozen=True)
class _TruncationState(Generic[G]):
    """Files store the fields by name."""

    __pydantic_config__ = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    parents: Annotated[list[tuple[float, G]], Field(min_length=1)]
    """Losses and genomes, the best first."""
    record: float = math.inf
    """The lowest loss since the last restart."""
    stalled: int = 0
    """Generations since this population last beat its `record`."""
    retired: list[tuple[float, G]] = field(default_factory=list)
    """Where losses may change, the best genome from before the last restart. It does not breed,
    but is scored again in each generation, so that a restart does not lose the champion."""
    children: list[G] = field(default_factory=list)


class _TruncationSearch(Search[_TruncationState[G]]):
    def __init__(self, trainer: TruncationTrainer[G], space: SearchSpace) -> None:
        gain = _GAIN_FOR_CLASSES if space.classifies else _GAIN_FOR_VALUES
        activation = as_activation(trainer.activation)
        recurrent = space.has_memory(trainer.recurrent)
        if recurrent:
            gain = _GAIN_FOR_MEMORY
        self.patience = trainer.patience
        self._trainer = trainer
        self._space = space
        self._frame = Frame(space.inputs, space.outputs, activation, gain, space.budget, recurrent)
        self._start: G | None = None
        if space.start is not None:
            self._start, self._frame = trainer.adopt(space.start, self._frame)

    def ask(
        self, state: _TruncationState[G] | None, seed: int, generation: int
    ) -> _TruncationState[G]:
        trainer = self._trainer
        rng = Random(seed + ((generation - 1) << 63))
        if state is None:
            state = _TruncationState([])
        elif state.stalled >= trainer.stagnation:
            retired = [] if self._space.repeatable else survivors(state.parents + state.retired, 1)
            state = _TruncationState([], retired=retired)
        parents = [genome for _, genome in state.parents]
        indices = in_time(range(trainer.population - len(parents) - len(state.retired)))
        if parents:
            children = [trainer.breed(parents, index, self._frame, rng) for index in indices]
        elif generation == 1 and self._start is not None:
            # As parents of every rank, the copies get mutations of every strength.
            copies = [self._start] * trainer.population
            children = [trainer.breed(copies, index, self._frame, rng) for index in indices]
            children[0] = self._start
        else:
            children = [trainer.spawn(self._frame, rng) for _ in indices]
        return replace(state, children=children)

    def members(self, state: _TruncationState[G]) -> Population:
        survived = [] if self._space.repeatable else state.parents + state.retired
        genomes = state.children + [genome for _, genome in survived]
        return Population.of([self._network(genome) for genome in in_time(genomes)])

    def tell(self, state: _TruncationState[G], losses: Floats) -> _TruncationState[G]:
        remaining = iter(losses.tolist())
        children = [(next(remaining), genome) for genome in state.children]
        parents = state.parents
        retired = state.retired
        record = state.record
        if not self._space.repeatable:
            parents = [(next(remaining), genome) for _, genome in parents]
            retired = [(next(remaining), genome) for _, genome in retired]
            record = min((loss for loss, _ in parents), default=math.inf)
        parents = survivors(children + parents, self._trainer.population // 2)
        if parents[0][0] < record - self._space.resolution:
            return _TruncationState(parents, parents[0][0], 0, retired)
        return _TruncationState(parents, record, state.stalled + 1, retired)

    def champion(self, state: _TruncationState[G]) -> AnyNetwork:
        [(_, genome)] = survivors(state.parents + state.retired, 1)
        return self._network(genome)

    def to_json(self, state: _TruncationState[G]) -> Any:
        return json.loads(_adapter(self._trainer.genome).dump_json(state, exclude={"children"}))

    def from_json(self, data: Any) -> _TruncationState[G]:
        state = _adapter(self._trainer.genome).validate_python(data)
        if len(state.parents) > self._trainer.population // 2 or len(state.retired) > 1:
            raise ValueError("there are more survivors than the population allows")
        for _, genome in state.parents + state.retired:
            if not self._trainer.is_sound(genome, self._frame):
                raise ValueError("a genome does not fit the run")
            self._network(genome)
        return state

    def _network(self, genome: G) -> AnyNetwork:
        return self._frame.network(self._trainer.develop(genome, self._frame))


@cache
def _adapter(genome: Any) -> TypeAdapter[_TruncationState[Any]]:
    return TypeAdapter(_TruncationState[genome])


def survivors(scored: Sequence[tuple[float, G]], count: int) -> list[tuple[float, G]]:
    """The best by loss, and of equals the first. Only the order of the losses matters.

    A repeated loss comes last, or else children with silent mutations would crowd out all others.
    """
    ranked = sorted(scored, key=lambda pair: pair[0])
    is_repeat = [False, *(first[0] == second[0] for first, second in pairwise(ranked))]
    return [ranked[at] for at in sorted(range(len(ranked)), key=is_repeat.__getitem__)[:count]]


def tournament(parents: Sequence[G], rng: Random) -> G:
    """The best of a few parents drawn at random."""
    return parents[min(rng.choices(range(len(parents)), k=_TOURNAMENT))]
