"""Gymnasium's environments as games."""

import inspect
import math
import pickle
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digests import digest, value_digest
from grownets._util.errors import InputError, unknown
from grownets.environments.game import (
    MAX_INPUTS,
    MAX_OUTPUTS,
    MAX_STATES,
    Episode,
    Game,
    M,
    Purpose,
)
from grownets.models.activations.catalogue import Activation
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.policy import Policy, respond
from grownets.models.polynomial import Polynomial
from grownets.models.target import Target

PREFIX = "gym:"
STEPS_WITHOUT_LIMIT = 1000
"""Where an episode is cut off if the environment sets no limit."""

_PROBING_EPISODES = 8
_IDENTIFYING_EPISODES = 2
_NO_BOUND = 1e30
"""Bounds as wide as a float stand for none."""


class Gym(Game):
    """A registered environment. Its inputs x1, x2, ... are the observation's values, in order."""

    def __init__(self, identifier: str) -> None:
        name, self._spec = PREFIX + identifier, _find(identifier)
        self._creator, self._wrappers = _entry_points(self._spec)
        seen, actions = self._environment.observation_space, self._environment.action_space
        spaces = _gymnasium().spaces
        if not (isinstance(seen, spaces.Box) and len(seen.shape) == 1):
            raise InputError(f"{name} has observations {seen!s:.80}, which are not a vector")
        if isinstance(actions, spaces.Discrete):
            count = int(actions.n)
        elif isinstance(actions, spaces.Box) and actions.dtype.kind == "f":
            count = actions.low.size
        else:
            raise InputError(f"{name} has actions {actions!s:.80}: use Discrete or a Box of floats")
        if seen.shape[0] > MAX_INPUTS or count > MAX_OUTPUTS:
            raise InputError(
                f"{name} has {seen.shape[0]} inputs and {count} actions; "
                f"the limits are {MAX_INPUTS} and {MAX_OUTPUTS}"
            )
        super().__init__(name, *_outputs(actions, count), self._spec.reward_threshold)
        self.repeatable = not self._spec.nondeterministic

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own environment."""
        _ = self.encoding
        state = {key: value for key, value in vars(self).items() if key != "_environment"}
        is_built_in = str(getattr(self._creator, "__module__", "")).startswith("gymnasium.")
        return state | {"_registry": {} if is_built_in else _packed_registry()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The user's entry point may make another environment that only their script registered."""
        for identifier, packed in state.pop("_registry").items():
            if identifier not in _gymnasium().registry:
                with suppress(ImportError, AttributeError):
                    _gymnasium().registry[identifier] = pickle.loads(packed)
        vars(self).update(state)

    @property
    def identity(self) -> str:
        spec = self._spec
        wrappers = [(each.name, each.kwargs) for each in spec.additional_wrappers]
        arguments = dict(sorted(spec.kwargs.items()))
        settings = (self._creator, arguments, wrappers, spec.max_episode_steps, self.repeatable)
        return f"{self.name} {value_digest(settings)} {self._behaviour()}"

    @property
    def code(self) -> list[object]:
        layers = [self._environment]
        while layers[-1] is not layers[-1].unwrapped:
            layers.append(layers[-1].env)
        given = [self._creator, *self._spec.kwargs.values()]
        for wrapper in self._spec.additional_wrappers:
            given += (wrapper.kwargs or {}).values()
        routines = [each for each in given if inspect.isfunction(each) or inspect.isclass(each)]
        return [*map(type, layers), *routines]

    @property
    def release(self) -> str:
        packages = {"gymnasium", *(str(each.__module__).partition(".")[0] for each in self.code)}
        return str([getattr(sys.modules.get(name), "__version__", "") for name in sorted(packages)])

    def _behaviour(self) -> str:
        """A digest of random play, which shows a changed data file, constant or imported module.

        It is empty if the environment has randomness that its seed does not fix.
        """
        digests = set()
        for _ in range(2):
            # A fresh one, since wrappers may carry statistics from episode to episode.
            with closing(self._make()) as environment:
                states, rewards = self._play_at_random(environment, _IDENTIFYING_EPISODES)
            # The last digits of a double may differ from one machine to the next.
            with np.errstate(over="ignore"):
                digests.add(digest(*(np.array(each, np.float32) for each in (states, rewards))))
        return digests.pop() if len(digests) == 1 else ""

    @cached_property
    def _environment(self) -> Any:
        return self._make()

    def _make(self) -> Any:
        gymnasium, limit = _gymnasium(), self._spec.max_episode_steps or STEPS_WITHOUT_LIMIT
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

    def _play_at_random(self, environment: Any, episodes: int) -> tuple[list[Floats], list[float]]:
        """The states seen, and the reward of each episode."""
        actions = _without_wide_bounds(environment.action_space)
        states: list[Floats] = []
        rewards = []
        for seed in self.seeds(Purpose.TRAINING, 0, episodes):
            actions.seed(seed)
            rewards.append(self._run(environment, lambda _: actions.sample(), seed, states))
        return states, rewards

    @cached_property
    def encoding(self) -> Encoding:
        """Scales from random play, since the declared bounds are often infinite or far too wide."""
        states, _ = self._play_at_random(self._environment, _PROBING_EPISODES)
        sizes = np.nan_to_num(np.abs(states), posinf=0.0)
        # The maximum counts too, so that a rare signal is not blown up.
        scales = np.maximum(np.sqrt(np.mean(sizes**2, axis=0)), sizes.max(axis=0) / 4)
        rounded = [float(f"{scale:.2g}") if scale > 1e-12 else 1.0 for scale in scales]
        return Encoding(tuple(Column(f"x{at + 1}", scale=s) for at, s in enumerate(rounded)))

    def adapted(self, model: M) -> M:
        """Actions that tanh squashes, as in SAC and TD3, are stretched over the bounds."""
        if self.target.classes is not None or not isinstance(model, Network | Polynomial):
            return model
        if set(model.link.activations) != {Activation("tanh")}:
            return model
        kinds = tuple(
            Activation("tanh", scale=each.scale, offset=each.offset)
            for each in self.link.activations
        )
        if isinstance(model, Network):
            return replace(model, activations=model.activations[: model.hidden_units] + kinds)
        return replace(model, link=Link(kinds))

    def _rewards(self, model: Model, seeds: Sequence[int]) -> list[float]:
        return [self._run(self._environment, self._actor(model), seed) for seed in seeds]

    def _episode(self, model: Model, seed: int) -> Episode:
        states: list[Floats] = []
        reward = self._run(self._environment, self._actor(model), seed, states)
        return Episode(reward, np.array(states[:MAX_STATES]))

    def _run(
        self,
        environment: Any,
        act: Callable[[Any], Any],
        seed: int,
        states: list[Floats] | None = None,
    ) -> float:
        step, total = environment.step, 0.0
        observation, _ = environment.reset(seed=seed)
        while True:
            if states is not None:
                states.append(np.array(observation, dtype=np.float64))
            action = act(observation)
            if action is None:
                return -math.inf
            observation, reward, terminated, truncated, _ = step(action)
            total += float(reward)
            self.steps += 1
            if terminated or truncated:
                return total

    def _actor(self, model: Model) -> Callable[[Any], Any]:
        """From an observation to a legal action, or None for a NaN. It serves one episode."""
        policy = Policy.of(model)
        nodes, space = policy.nodes(), self._environment.action_space
        arguments, classes = (*policy, nodes), self.target.classes
        inputs, outputs = (
            nodes[: self.inputs],
            nodes[-model.outputs - policy.memory :][: model.outputs],
        )

        def choose(observation: Any) -> Any:
            inputs[:] = observation
            respond(*arguments)
            assert classes is not None
            return classes[int(outputs[0] > 0.5) if len(outputs) == 1 else outputs.argmax()]

        def steer(observation: Any) -> Any:
            inputs[:] = observation
            respond(*arguments)
            if math.isnan(sum(outputs.tolist())):
                return None
            return np.minimum(np.maximum(shaped, space.low), space.high).astype(space.dtype)

        if classes is not None:
            return choose
        shaped = outputs.reshape(space.shape)
        return steer


def _gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError as error:
        message = f"{PREFIX} problems need Gymnasium: pip install 'grownets[games]'"
        raise InputError(message) from error
    return gymnasium


def _find(identifier: str) -> Any:
    # A plain look-up, because Gymnasium's own would import the module in "module:Name-v0".
    registry = _gymnasium().registry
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
    except (_gymnasium().error.Error, ImportError, AttributeError) as error:
        raise InputError(f"cannot make {PREFIX}{spec.id}: {error}") from error


def _packed_registry() -> dict[str, bytes]:
    """The registered environments that can be sent to a worker."""
    packed = {}
    for identifier, spec in _gymnasium().registry.items():
        with suppress(InputError, TypeError, pickle.PicklingError):
            in_script = str(spec.entry_point).startswith("__main__:")
            found = replace(spec, entry_point=_entry_points(spec)[0]) if in_script else spec
            packed[identifier] = cloudpickle.dumps(found)
    return packed


def _without_wide_bounds(actions: Any) -> Any:
    """The space to sample. Where a bound is infinite, Gymnasium draws actions of about size 1."""
    if hasattr(actions, "n"):
        return actions
    low, high = (
        np.where(np.abs(bound.astype(np.float64)) < _NO_BOUND, bound, none).astype(actions.dtype)
        for bound, none in ((actions.low, -np.inf), (actions.high, np.inf))
    )
    if np.array_equal(low, actions.low) and np.array_equal(high, actions.high):
        return actions
    return _gymnasium().spaces.Box(low, high, dtype=actions.dtype)


def _outputs(actions: Any, count: int) -> tuple[Target, Link]:
    if hasattr(actions, "n"):
        first = int(actions.start)
        target = Target(("action",), tuple(range(first, first + count)))
        return target, Link.for_classes(len(target.output_names))
    names = ("action",) if count == 1 else tuple(f"action{at + 1}" for at in range(count))
    bounds = actions.low.ravel().tolist(), actions.high.ravel().tolist()
    return Target(names), Link(tuple(map(_within, *bounds)))


def _within(low: float, high: float) -> Activation:
    """Scores from -1 to 1 span a finite range."""
    floor, ceiling = (bound if abs(bound) < _NO_BOUND else None for bound in (low, high))
    if floor is None or ceiling is None:
        return Activation("identity", low=floor, high=ceiling)
    half = (high - low) / 2
    return Activation("identity", low=-1.0, high=1.0, scale=half, offset=low + half)
