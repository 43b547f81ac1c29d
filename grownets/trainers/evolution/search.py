"""Ask and tell over explicit state, and the one generation loop that trains with it."""

import bisect
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeInt, TypeAdapter

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError, keyword
from grownets._util.garbage import collector_paused
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork, Recurrent
from grownets.optim.model_selection import EarlyStopping, pareto_front
from grownets.trainers.contract import EVALUATION_LIMIT, STEP_LIMIT, Job, Statistics, Step, Steps
from grownets.trainers.evolution.population import Population
from grownets.trainers.game_job import GameJob
from grownets.trainers.table_job import TableJob

S = TypeVar("S")

# The fraction by which a validation loss must fall to renew the patience. Among thousands of
# members, smaller gains come by luck.
_MIN_GAIN = 0.005
# A generation of NEAT with this many takes about 3 GiB, and half a minute to make.
MAX_GENERATION_WEIGHTS = 20_000_000


@dataclass(frozen=True)
class SearchSpace:
    """What a method may know of its problem before any member is scored."""

    inputs: int
    outputs: int
    classifies: bool = False
    budget: int | None = None
    """The most parameters that a member may have."""
    start: AnyNetwork | None = None
    """The network to begin from. It takes encoded inputs and gives scores."""
    resolution: float = 0.0
    repeatable: bool = False
    """False if a member's loss may change, so that survivors must be scored again."""
    table: TableJob | None = None
    """The rows, if the problem has targets."""
    raw_outputs: bool = True
    """False if the problem itself turns scores into probabilities, values or bounded actions."""
    ranks_by_size: bool = False
    """True if size is a second objective. `tell` is then given ranks in place of losses."""
    game: GameJob | None = None
    """The episodes, if `train` plays a game."""

    @classmethod
    def of(cls, job: Job) -> "SearchSpace":
        return cls(
            job.inputs,
            job.outputs,
            job.classifies,
            job.budget,
            job.start,
            job.resolution,
            job.repeatable,
            job if isinstance(job, TableJob) else None,
            job.raw_outputs,
            game=job if isinstance(job, GameJob) else None,
        )

    def has_memory(self, recurrent: bool) -> bool:
        """Whether members are recurrent, as the setting or the start asks."""
        if recurrent and self.table is not None:
            raise InputError("recurrent networks play games, and this problem has rows")
        return recurrent or isinstance(self.start, Recurrent)


def check_generation_size(members: int, weights: int) -> None:
    if members * weights > MAX_GENERATION_WEIGHTS:
        raise InputError(
            f"{members:,} members of {weights:,} weights each are beyond the limit of "
            f"{MAX_GENERATION_WEIGHTS:,} weights in a generation: lower the population, or use "
            "fewer inputs or outputs"
        )


class Scores(NamedTuple):
    """Each member's loss and size, and the evaluations that they took."""

    losses: Floats
    sizes: Ints
    evaluations: int


class Search(ABC, Generic[S]):
    """One method on one problem. All that changes is in a state, of the type S.

    No method changes a state in place, so an earlier one can still be saved.
    """

    patience: float = math.inf
    """`train` stops after this many generations without a gain on the validation data."""

    @abstractmethod
    def ask(self, state: S | None, seed: int, generation: int) -> S:
        """The state with new members to score. The arguments fix it.

        `state` is what `tell` last gave, or None for generation 1. `seed` is that of the whole run.
        """

    @abstractmethod
    def members(self, state: S) -> Population:
        """The members that `ask` made. They take encoded inputs and give scores."""

    @abstractmethod
    def tell(self, state: S, losses: Floats) -> S:
        """The state that knows its members' losses. Lower is better; a failure is infinite."""

    @abstractmethod
    def champion(self, state: S) -> AnyNetwork:
        """After `tell`, the network that `train` is offered."""

    @abstractmethod
    def to_json(self, state: S) -> Any:
        """A state that `tell` gave, as JSON data."""

    @abstractmethod
    def from_json(self, data: Any) -> S:
        """The inverse of `to_json`. It raises ValueError or LookupError for unsound data."""

    def species(self, state: S) -> int:
        """After `tell`, the number of species."""
        return 1

    def score(self, state: S, job: Job) -> tuple[S, Scores]:
        """Score the members for `train`. A method may know a quicker way, or improve them too."""
        members = self.members(state)
        networks = cast(list[Network], list(members))
        return state, Scores(job.loss(networks), members.sizes, len(members))

    def outgrown(self, champion: Network) -> bool:
        """Whether, with no validation data, this generation counts against the patience."""
        return False

    def final(self, state: S) -> tuple[Network, Network] | None:
        """A method's own choice of result and its refitted form, in place of `train`'s choice."""
        return None


def pareto_ranks(losses: Floats, sizes: Ints) -> Floats:
    """The members in the order of their Pareto fronts, and by loss within a front, from 0 on.

    This is the non-dominated sorting of Deb and others (2002). Equal members share a rank.
    """
    pairs = list(zip(losses.tolist(), sizes.tolist(), strict=True))
    smallest: list[int] = []
    fronts = {}
    for loss, size in sorted({pair for pair in pairs if pair[0] < math.inf}):
        front = bisect.bisect_right(smallest, size)
        smallest[front : front + 1] = [size]
        fronts[loss, size] = front
    ranks = {pair: rank for rank, pair in enumerate(sorted(fronts, key=fronts.__getitem__))}
    return np.array([ranks.get(pair, math.inf) for pair in pairs], dtype=float)


def front_of(members: Population, scores: Scores) -> list[AnyNetwork]:
    """The members that are fitter than every other that is as small, smallest first."""
    scored = np.flatnonzero(scores.losses < math.inf).tolist()
    front = pareto_front(scored, scores.sizes.item, scores.losses.item)
    return [members[index] for index in front]


class RunProgress(NamedTuple):
    """The part of a run's state that all methods share. Files store the fields by name."""

    seed: Annotated[int, Field(ge=0, lt=2**63)]
    generation: NonNegativeInt = 0
    evaluations: NonNegativeInt = 0
    max_hidden_units: int = -1
    """The hidden units of the largest champion. A larger one is a growth stage."""
    best_validation_loss: FiniteFloat | None = None
    waited: NonNegativeInt = 0
    smallest_solution: NonNegativeInt | None = None


class EvolutionRun(Generic[S]):
    """A search, and where it stands after the last generation that was scored."""

    def __init__(self, search: Search[S], progress: RunProgress, state: S | None = None) -> None:
        self.search = search
        self.progress = progress
        self.state = state

    @collector_paused()
    def ask(self) -> S:
        return self.search.ask(self.state, self.progress.seed, self.progress.generation + 1)

    def tell(self, asked: S, scores: Scores, by_size: bool) -> tuple["EvolutionRun[S]", Statistics]:
        """The run one generation on, and how that generation did."""
        losses = np.where(np.isnan(scores.losses), math.inf, scores.losses)
        state = self.search.tell(asked, pareto_ranks(losses, scores.sizes) if by_size else losses)
        progress = self.progress._replace(
            generation=self.progress.generation + 1,
            evaluations=self.progress.evaluations + scores.evaluations,
        )
        fitness = -losses[np.isfinite(losses)]
        if not len(fitness):
            fitness = np.array([-math.inf])
        with np.errstate(over="ignore"):
            statistics = Statistics(
                best_fitness=float(fitness.max()),
                mean_fitness=float(fitness.mean()),
                median_fitness=float(np.median(fitness)),
                mean_parameters=float(scores.sizes.mean()),
                species=self.search.species(state),
            )
        return EvolutionRun(self.search, progress, state), statistics

    def to_json(self) -> dict[str, Any]:
        state = None if self.state is None else self.search.to_json(self.state)
        return {"progress": self.progress._asdict(), "search": state}

    @classmethod
    def from_json(cls, search: Search[S], data: Any, method: str) -> "EvolutionRun[S]":
        try:
            progress = TypeAdapter(RunProgress).validate_python(data["progress"])
            state = search.from_json(data["search"]) if progress.generation else None
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"this is not the state of a {method} run on this problem") from error
        return cls(search, progress, state)


class EvolutionaryTrainer(ABC):
    """A trainer that works by ask and tell, and so in `Evolution` as well as in `train`."""

    generations: int
    minimize_size: bool = False

    @property
    def shrinks(self) -> bool:
        """Whether it goes on once a task is solved, to find a smaller network."""
        return self.minimize_size

    def begin(self, space: SearchSpace) -> Search[Any]:
        """`search`, with the ranking that the settings ask for."""
        if self.minimize_size:  # A rank depends on the other members, so it does not last.
            space = replace(space, repeatable=False, ranks_by_size=True)
        return self.search(space)

    @abstractmethod
    def search(self, space: SearchSpace) -> Search[Any]:
        """The method, set up for one problem."""

    def steps(self, job: Job, rng: np.random.Generator, state: Any = None) -> Steps:
        search = self.begin(SearchSpace.of(job))
        if state is None:
            run = EvolutionRun(search, RunProgress(int(rng.integers(2**63))))
        else:
            run = EvolutionRun.from_json(search, state, type(self).__name__)
        cost = 0
        limit = None
        while run.progress.waited < search.patience and run.progress.generation < self.generations:
            asked = run.ask()
            limit = _limit_ahead(job, run.progress, search, asked, cost)
            if limit is not None:
                break
            steps_before = job.steps
            asked, scores = search.score(asked, job)
            run, statistics = run.tell(asked, scores, self.minimize_size)
            front = front_of(search.members(asked), scores) if self.minimize_size else []
            # Only games have recurrent networks, and a game job takes those as it takes others.
            champion = cast(Network, search.champion(run.state))
            units = champion.hidden_units if isinstance(champion, AnyNetwork) else 0
            grew = units > run.progress.max_hidden_units
            if grew:
                run.progress = run.progress._replace(max_hidden_units=units)
            others = cast(list[Network], front)
            run.progress = _judged(run.progress, champion, others, search, job)
            cost = job.steps - steps_before
            yield Step(
                champion,
                run.progress.generation,
                run.progress.evaluations,
                stage=grew,
                state=run.to_json,
                statistics=statistics,
                front=others,
            )
        final = search.final(run.state)
        if final is not None:
            counts = run.progress.generation, run.progress.evaluations
            yield Step(final[0], *counts, state=run.to_json, final=final[1])
        if run.progress.waited < search.patience:
            return limit or "generation limit"
        return "more generations stopped helping"


def _limit_ahead(
    job: Job, progress: RunProgress, search: Search[S], asked: S, cost: int
) -> str | None:
    """The budget that the next generation would pass, if it took `cost` steps like the last."""
    if job.max_evaluations < math.inf:
        members = len(search.members(asked))
        if members > job.max_evaluations and not progress.generation:
            raise InputError(
                f"{keyword('evaluations', job.max_evaluations)} is less than the {members} "
                "members of one generation"
            )
        if progress.evaluations + members > job.max_evaluations:
            return EVALUATION_LIMIT
    return STEP_LIMIT if progress.generation and job.steps + cost > job.max_steps else None


def _judged(
    progress: RunProgress, champion: Network, front: list[Network], search: Search[Any], job: Job
) -> RunProgress:
    """The progress, with the champion counted toward the patience."""
    sizes = [each.size for each in map(job.assess, front) if each.solved]
    if sizes and min(sizes) < (progress.smallest_solution or math.inf):
        return progress._replace(smallest_solution=min(sizes), waited=0)
    if progress.smallest_solution:
        return progress._replace(waited=progress.waited + 1)
    loss = job.assess(champion).validation_loss
    if loss is None or job.moves:  # A moving loss cannot be compared with an earlier one.
        return progress._replace(waited=progress.waited + search.outgrown(champion))
    best = math.inf if progress.best_validation_loss is None else progress.best_validation_loss
    stopping = EarlyStopping(math.inf, _MIN_GAIN, job.resolution, best, progress.waited)
    stopping.should_stop(loss)
    if stopping.waited:
        return progress._replace(waited=stopping.waited)
    return progress._replace(best_validation_loss=loss, waited=0)
