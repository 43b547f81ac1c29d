"""The environments in Gymnasium's registry."""

import inspect
import math
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import cloudpickle

from grownets._util.digests import value_digest
from grownets._util.errors import InputError, unknown
from grownets.environments.gym import PREFIX, STEPS_WITHOUT_LIMIT, Gym, gymnasium_module
from grownets.environments.vector import resets_itself
from grownets.models.model import Model

# A step of Gymnasium's vector CartPole costs about as much for its first episode as for the next
# 500, so fewer than this waste most of the time.
_NATIVE_WIDTH = 512
_NOT_SENT = ("_environment", "_vectors", "_random_play")


class RegisteredGym(Gym):
    """An environment by its ID. Training uses its native vector environment, if it has one."""

    def __init__(
        self, identifier: str, goal: float | None, episode_steps: int | None, vector: bool
    ) -> None:
        spec = _find(identifier)
        if episode_steps is not None:
            spec = replace(spec, max_episode_steps=episode_steps)
        self._spec = spec
        self._creator, self._wrappers = _entry_points(spec)
        spaces = self._environment.observation_space, self._environment.action_space
        limit = spec.max_episode_steps or STEPS_WITHOUT_LIMIT
        goal = spec.reward_threshold if goal is None else goal
        super().__init__(PREFIX + identifier, *spaces, goal, limit)
        self.repeatable = not spec.nondeterministic
        if vector and self._has_native_vector(spaces):
            self.width = _NATIVE_WIDTH

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own environment."""
        _ = self.encoding
        state = {key: value for key, value in vars(self).items() if key not in _NOT_SENT}
        is_built_in = str(getattr(self._creator, "__module__", "")).startswith("gymnasium.")
        return state | {"_registry": {} if is_built_in else _packed_registry()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The user's entry point may make another environment that only their script registered."""
        for identifier, packed in state.pop("_registry").items():
            if identifier not in gymnasium_module().registry:
                with suppress(ImportError, AttributeError):
                    gymnasium_module().registry[identifier] = pickle.loads(packed)
        vars(self).update(state)

    @property
    def identity(self) -> str:
        spec = self._spec
        wrappers = [(each.name, each.kwargs) for each in spec.additional_wrappers]
        arguments = dict(sorted(spec.kwargs.items()))
        settings = (self._creator, arguments, wrappers, spec.max_episode_steps, self.repeatable)
        return f"{self.name} {value_digest(settings)} {self._behaviour(self._fresh_pair())}"

    def _fresh_pair(self) -> Iterator[Any]:
        """Fresh ones, since wrappers may carry statistics from episode to episode."""
        for _ in range(2):
            with closing(self._make()) as environment:
                yield environment

    @property
    def code(self) -> list[object]:
        given = [self._creator, *self._spec.kwargs.values()]
        for wrapper in self._spec.additional_wrappers:
            given += (wrapper.kwargs or {}).values()
        routines = [each for each in given if inspect.isfunction(each) or inspect.isclass(each)]
        return [*super().code, *routines]

    def play_together(
        self, models: Sequence[Model], seeds: Sequence[int], steps: float = math.inf
    ) -> Iterator[float]:
        last = self.steps + steps
        for first in range(0, len(seeds), 2 * self.width):
            wave = slice(first, first + 2 * self.width)
            # Sizes are rounded up, so that a few environments serve every call.
            size = 64 * math.ceil(len(seeds[wave]) / 64)
            if size not in self._vectors:
                self._vectors[size] = self._make_vector(size)
            yield from self._together(self._vectors[size], models[wave], seeds[wave], last)

    @cached_property
    def _vectors(self) -> dict[int, Any]:
        return {}

    def _has_native_vector(self, spaces: tuple[Any, Any]) -> bool:
        """Wrappers would be left out of it, and it may not take the environment's arguments."""
        if self._spec.vector_entry_point is None or self._wrappers:
            return False
        try:
            with closing(self._make_vector(1)) as vector:
                own = vector.single_observation_space, vector.single_action_space
                return resets_itself(vector) and own == spaces
        except (gymnasium_module().error.Error, ImportError, TypeError):
            return False

    def _make_vector(self, size: int) -> Any:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return gymnasium_module().make_vec(deepcopy(self._spec), size, "vector_entry_point")

    def _make(self) -> Any:
        gymnasium = gymnasium_module()
        limit = self._spec.max_episode_steps or STEPS_WITHOUT_LIMIT
        bare = replace(self._spec, entry_point=self._creator, additional_wrappers=())
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                environment = gymnasium.make(bare, limit, disable_env_checker=True)
                # As in Gymnasium, wrappers that the entry point has put on are not put on again.
                applied = len(getattr(environment.spec, "additional_wrappers", ()))
                for wrapper, arguments in self._wrappers[applied:]:
                    environment = wrapper(env=environment, **(arguments or {}))
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"cannot make {PREFIX}{self._spec.id}: {error}") from error
        return environment


def _find(identifier: str) -> Any:
    # A plain look-up, because Gymnasium's own would import the module in "module:Name-v0".
    registry = gymnasium_module().registry
    if identifier in registry:
        return registry[identifier]
    if ":" in identifier:
        raise InputError(
            f"{PREFIX}{identifier} names a module, and grownets imports none: import it in Python, "
            "then load the environment by its ID alone"
        )
    raise unknown("Gymnasium environment", identifier, registry)


def _entry_points(spec: Any) -> tuple[Any, list[tuple[Any, Any]]]:
    """What makes the environment, and each wrapper with its arguments.

    Names are looked up once, here, because a worker has another `__main__` module.
    """
    from gymnasium.envs.registration import load_env_creator

    def find(entry_point: Any) -> Any:
        return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point

    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            wrappers = [(find(each.entry_point), each.kwargs) for each in spec.additional_wrappers]
            return find(spec.entry_point), wrappers
    except (gymnasium_module().error.Error, ImportError, AttributeError) as error:
        raise InputError(f"cannot make {PREFIX}{spec.id}: {error}") from error


def _packed_registry() -> dict[str, bytes]:
    """The registered environments that can be sent to a worker."""
    packed = {}
    for identifier, spec in gymnasium_module().registry.items():
        with suppress(InputError, TypeError, pickle.PicklingError):
            in_script = str(spec.entry_point).startswith("__main__:")
            found = replace(spec, entry_point=_entry_points(spec)[0]) if in_script else spec
            packed[identifier] = cloudpickle.dumps(found)
    return packed
