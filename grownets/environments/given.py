"""Gymnasium environments that the user hands over, as objects or as functions that make one."""

import math
import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import cloudpickle
import numpy as np

from grownets._util.errors import InputError
from grownets.environments.gym import STEPS_WITHOUT_LIMIT, Gym, gymnasium_module
from grownets.environments.vector import reset_seed, resets_itself, separated
from grownets.models.model import Model


class GivenGym(Gym):
    """See `load_problem`. A vector environment plays as many episodes at once as it has room."""

    def __init__(self, source: Any, goal: float | None, episode_steps: int | None) -> None:
        gymnasium = gymnasium_module()
        kinds = gymnasium.Env | gymnasium.vector.VectorEnv
        self._factory = source if callable(source) and not isinstance(source, kinds) else None
        given = source if self._factory is None else self._factory()
        self._given = given
        if not isinstance(given, kinds):
            raise InputError(
                "expected a name, a Gymnasium environment or a function that makes one, "
                f"but got a {type(given).__name__}"
            )
        self._is_vector = isinstance(given, gymnasium.vector.VectorEnv)
        if self._is_vector and not resets_itself(given):
            raise InputError("a vector environment must reset itself: its autoreset is disabled")
        spec = _spec(given)
        name = type(given.unwrapped).__name__ if spec is None else spec.id
        if goal is None and spec is not None:
            goal = spec.reward_threshold
        limit = episode_steps or _time_limit(given, spec) or STEPS_WITHOUT_LIMIT
        if self._is_vector:
            spaces = given.single_observation_space, given.single_action_space
            self.width = given.num_envs
        else:
            spaces = given.observation_space, given.action_space
        super().__init__(name, *spaces, goal, limit)
        self.repeatable = spec is None or not spec.nondeterministic

    def __getstate__(self) -> dict[str, Any]:
        """A worker calls the factory, or gets a copy that has been seen to play the same."""
        _ = self.encoding
        state = {key: value for key, value in vars(self).items() if key != "_environment"}
        if self._factory is not None:
            return state | {"_given": None}
        # Many environments are pickled as their arguments alone, which loses any later change.
        copy = self._single(pickle.loads(cloudpickle.dumps(self._given)))
        if not self._behaviour([self._environment, copy]):
            raise pickle.PicklingError(
                "a copy of it plays otherwise: give a function that makes it"
            )
        return state

    @property
    def identity(self) -> str:
        return f"{self.name} {self._limit} {self._behaviour([self._environment] * 2)}"

    def _make(self) -> Any:
        if self._given is None:
            assert self._factory is not None
            self._given = self._factory()
        return self._single(self._given)

    def _single(self, given: Any) -> Any:
        return _FirstOfVector(given) if self._is_vector else given

    def _rewards(self, model: Model, seeds: Sequence[int]) -> list[float]:
        if self._is_vector:
            return list(self.play_together([model] * len(seeds), seeds))
        return super()._rewards(model, seeds)

    def play_together(
        self, models: Sequence[Model], seeds: Sequence[int], steps: float = math.inf
    ) -> Iterator[float]:
        last = self.steps + steps
        for first in range(0, len(seeds), self.width):
            wave = slice(first, first + self.width)
            yield from self._together(self._environment.env, models[wave], seeds[wave], last)


class _FirstOfVector:
    """The first episode of a vector environment, as a plain environment."""

    def __init__(self, vector: Any) -> None:
        self.env = vector
        self.unwrapped = vector.unwrapped

    def reset(self, seed: int) -> tuple[Any, None]:
        observations, _ = self.env.reset(seed=reset_seed(self.env, [seed]))
        return separated(self.env, observations)[0], None

    def step(self, action: Any) -> tuple[Any, ...]:
        observations, *results, _ = self.env.step(np.stack([action] * self.env.num_envs))
        return separated(self.env, observations)[0], *(each[0] for each in results), None


def _spec(given: Any) -> Any:
    if given.spec is None and hasattr(given.unwrapped, "get_attr"):
        return given.unwrapped.get_attr("spec")[0]
    return given.spec


def _time_limit(given: Any, spec: Any) -> int | None:
    """The limit of a TimeLimit wrapper, which an environment without a spec may have too."""
    layer = getattr(given.unwrapped, "envs", [given])[0]
    while layer is not layer.unwrapped:
        if isinstance(layer, gymnasium_module().wrappers.TimeLimit):
            return int(layer._max_episode_steps)
        layer = layer.env
    if spec is None:
        return None
    limit: int | None = spec.kwargs.get("max_episode_steps", spec.max_episode_steps)
    return limit
