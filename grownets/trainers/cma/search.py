"""One run of CMA-ES: sampling, the handling of noise, and what follows a stall."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field, NonNegativeInt

from grownets._util.arrays import STORED, Floats, Vector, freeze
from grownets.models.model import Model, adapter
from grownets.trainers.cma.architectures import Architecture, ladder
from grownets.trainers.cma.distribution import Distribution, default_population
from grownets.trainers.cma.tuning import Tuning
from grownets.trainers.contract import Job
from grownets.trainers.evolution.population import Population
from grownets.trainers.evolution.search import Scores, Search, SearchSpace, check_generation_size
from grownets.trainers.game_job import GameJob

# Two episodes are the fewest that show the noise. Members play more of them while noise makes up
# over this fraction of the variance between members, and else fewer, as in Hansen et al. (2009).
_MIN_EPISODES = 2
_MAX_EPISODES = 32
_MAX_NOISE = 0.4
_EPISODE_FACTOR = 1.1
# Judging a champion takes many episodes, so the members play this many times more in between.
_PLAY_PER_JUDGING = 5
# A gain below this fraction of the run's whole gain, or of its loss, does not end a stall.
_MIN_GAIN = 0.02
# Each restart doubles the population (Auger and Hansen 2005), but only so many times.
_MAX_DOUBLINGS = 3


class _Family(Protocol):
    @property
    def dimensions(self) -> int: ...

    def first_vector(self, rng: np.random.Generator) -> Floats: ...

    def model(self, vector: Floats) -> Model: ...


@dataclass(frozen=True, eq=False)
class _Point:
    """One policy: a rung of the ladder, and its vector."""

    __pydantic_config__ = STORED

    rung: NonNegativeInt
    vector: Vector

    def __post_init__(self) -> None:
        freeze(self, "vector", 1)


@dataclass(frozen=True)
class _Trend:
    """The losses since the last restart or the last growth."""

    __pydantic_config__ = STORED

    first: float | None = None
    record: float | None = None
    waited: NonNegativeInt = 0
    """Generations since the record was set."""

    def seeing(self, loss: float) -> "_Trend":
        if not math.isfinite(loss):
            return self
        if self.first is None or self.record is None:
            return _Trend(loss, loss)
        margin = _MIN_GAIN * min(abs(self.record), self.first - self.record)
        return _Trend(self.first, loss) if loss < self.record - margin else self


@dataclass(frozen=True, eq=False)
class _CmaState:
    """Files store the fields by name."""

    __pydantic_config__ = STORED

    distribution: Distribution
    rung: NonNegativeInt = 0
    restarts: NonNegativeInt = 0
    trend: _Trend = _Trend()
    episodes: Annotated[float, Field(ge=_MIN_EPISODES, le=_MAX_EPISODES)] = _MIN_EPISODES
    unjudged: NonNegativeInt = 0
    """The episodes that members have played since the champion last changed."""
    champion: _Point | None = None
    generation: NonNegativeInt = 0
    seed: NonNegativeInt = 0
    """Of this generation."""


class CmaSearch(Search[_CmaState]):
    """See `Cma`."""

    def __init__(self, space: SearchSpace, settings: Any) -> None:
        self.patience = settings.patience
        self._settings = settings
        self._space = space
        self._game = space.game
        self._is_noisy = self._game is not None and self._game.has_episodes
        self._families = self._ladder()
        weights = self._families[0].dimensions
        check_generation_size(settings.population or default_population(weights), weights)
        self._sampled: tuple[Distribution, int, Floats] | None = None

    def _ladder(self) -> list[_Family]:
        space, memory = self._space, self._settings.memory
        if space.start is not None:
            return [Tuning(space.start)]
        is_control_task = self._game is not None and not space.raw_outputs
        is_hidden = memory == "auto" and self._game is not None and self._game.hides_velocities
        # Most control tasks are symmetric about 0, where biases only slow the search.
        simplest = Architecture(
            space.inputs,
            space.outputs,
            biases=not is_control_task,
            changes=memory == "changes" or is_hidden,
            memory=0 if isinstance(memory, str) else memory,
        )
        return [*ladder(simplest, self._settings.policy, space.budget)]

    def ask(self, state: _CmaState | None, seed: int, generation: int) -> _CmaState:
        rng = np.random.default_rng([seed, generation])
        if state is None:
            state = self._begun(0, rng)
        else:
            if self._is_noisy and not state.unjudged:
                assert self._game is not None
                loss = self._game.pooled_loss(self.champion(state))
                state = replace(state, trend=state.trend.seeing(loss))
            if self._has_stalled(state):
                state = self._after_stall(state, rng)
        return replace(state, generation=generation, seed=int(rng.integers(2**32)))

    def _begun(self, rung: int, rng: np.random.Generator) -> _CmaState:
        mean = self._families[rung].first_vector(rng)
        return _CmaState(Distribution.around(mean, self._settings.step_size), rung)

    def _has_stalled(self, state: _CmaState) -> bool:
        # Half of the wait that Hansen's tutorial gives before a restart.
        patience = 5 + 15 * len(state.distribution.mean) / self._population(state)
        is_judged = not (self._is_noisy and state.unjudged)
        return state.distribution.is_spent or (is_judged and state.trend.waited > patience)

    def _after_stall(self, state: _CmaState, rng: np.random.Generator) -> _CmaState:
        """Go on to a richer architecture or, after the last, restart with a larger population.

        A fitness that moves, as in self-play, only seems to stall. There, nothing learnt is lost.
        """
        old = state.distribution
        may_move = self._space.table is None and (self._game is None or self._game.moves)
        is_last = state.rung + 1 == len(self._families)
        if may_move and is_last and not old.is_spent:
            return replace(state, trend=_Trend())
        if is_last:
            begun = replace(self._begun(0, rng), restarts=state.restarts + 1)
        else:
            begun = replace(self._begun(state.rung + 1, rng), restarts=state.restarts)
        if may_move and not is_last:
            mean = np.append(old.mean, begun.distribution.mean[len(old.mean) :])
            begun = replace(begun, distribution=replace(begun.distribution, mean=mean))
        return replace(begun, champion=state.champion)

    def _population(self, state: _CmaState) -> int:
        if self._settings.population is not None:
            return int(self._settings.population)
        is_exact = self._space.table is not None or not (self._game is None or self._is_noisy)
        doublings = min(state.restarts + (not is_exact), _MAX_DOUBLINGS)
        return default_population(len(state.distribution.mean)) << doublings

    def _samples(self, state: _CmaState) -> Floats:
        if self._sampled is None or self._sampled[:2] != (state.distribution, state.seed):
            samples = state.distribution.sample(self._population(state), state.seed)
            if self._space.start is not None and state.generation == 1:
                samples[0] = 0.0
            self._sampled = state.distribution, state.seed, samples
        return self._sampled[2]

    def members(self, state: _CmaState) -> Population:
        family: Any = self._families[state.rung]
        samples = self._samples(state)
        return Population(len(samples), lambda index: family.model(samples[index]))

    def score(self, state: _CmaState, job: Job) -> tuple[_CmaState, Scores]:
        members: list[Any] = list(self.members(state))
        sizes = np.array([member.parameters for member in members])
        if isinstance(job, GameJob) and self._is_noisy:
            count = max(round(state.episodes), math.ceil(job.width / len(members)))
            rewards = job.sample(members, state.seed, count)
            losses = -rewards.mean(axis=1)
            episodes = _next_episodes(state.episodes, rewards)
            state = replace(state, episodes=episodes, unjudged=state.unjudged + rewards.size)
        else:
            losses = job.loss(members)
        return state, Scores(losses, sizes, len(members))

    def tell(self, state: _CmaState, losses: Floats) -> _CmaState:
        samples = self._samples(state)
        distribution = state.distribution.updated(samples, losses)
        trend = replace(state.trend, waited=state.trend.waited + 1)
        vector: Floats | None = samples[losses.argmin()]
        if self._is_noisy:
            vector = self._to_judge(state, losses, distribution.mean)
        else:
            trend = trend.seeing(float(losses.min()))
        state = replace(state, distribution=distribution, trend=trend)
        if vector is None:
            return state
        return replace(state, champion=_Point(state.rung, vector), unjudged=0)

    def _to_judge(self, state: _CmaState, losses: Floats, mean: Floats) -> Floats | None:
        """Under noise, the next champion if one is due. The mean beats the luckiest member."""
        game = self._game
        assert game is not None
        if self._space.start is not None and state.champion is None:
            return np.zeros_like(mean)
        is_last = state.champion is None or state.generation == self._settings.generations
        if not (is_last or state.unjudged >= game.judging_episodes):
            return None
        goal = math.inf if game.goal is None else game.goal
        if state.episodes == _MIN_EPISODES and -losses.min() >= goal:
            best: Floats = self._samples(state)[losses.argmin()]
            return best  # There is too little noise for this to be luck.
        is_due = state.unjudged >= game.judging_episodes * _PLAY_PER_JUDGING
        return mean if is_last or is_due or -np.median(losses) >= goal else None

    def champion(self, state: _CmaState) -> Any:
        point = state.champion
        assert point is not None
        return self._families[point.rung].model(point.vector)

    def to_json(self, state: _CmaState) -> Any:
        return adapter(_CmaState).dump_python(state, mode="json")

    def from_json(self, data: Any) -> _CmaState:
        state: _CmaState = adapter(_CmaState).validate_python(data)
        for point in (state.champion, _Point(state.rung, state.distribution.mean)):
            if point is None or len(point.vector) != self._families[point.rung].dimensions:
                raise ValueError("the state does not fit the problem")
        return state


def _next_episodes(episodes: float, rewards: Floats) -> float:
    """`rewards` is (members, episodes). What all members gain in one episode is no noise."""
    rewards = rewards[np.isfinite(rewards).all(axis=1)]
    if len(rewards) < 2:
        return episodes
    leads = rewards - rewards.mean(axis=0)
    leads /= np.abs(leads).max() or 1.0
    noise = leads.var(axis=1, ddof=1).mean() / leads.shape[1]
    is_noisy = noise > _MAX_NOISE * leads.mean(axis=1).var()
    episodes *= _EPISODE_FACTOR if is_noisy else 1 / _EPISODE_FACTOR
    return min(max(episodes, _MIN_EPISODES), _MAX_EPISODES)
