"""Gymnasium's environments as games."""

import math
import sys
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digests import digest
from grownets._util.digits import round_to_digits
from grownets._util.errors import InputError
from grownets._util.interrupts import OutOfTime, check_time
from grownets.environments.game import (
    MAX_INPUTS,
    MAX_OUTPUTS,
    MAX_STATES,
    PROBING_EPISODES,
    Episode,
    Game,
    M,
    Purpose,
)
from grownets.environments.vector import play_together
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

# The second shows whether an episode depends on its seed, or on the one before.
_IDENTIFYING_EPISODES = 2
_NO_BOUND = 1e30
"""Bounds as wide as a float stand for none."""


class Gym(Game):
    """An environment. Its inputs x1, x2, ... are the observation, as Gymnasium flattens it."""

    def __init__(self, name: str, seen: Any, actions: Any, goal: float | None, limit: int) -> None:
        """`seen` and `actions` are the spaces. An episode has at most `limit` steps."""
        spaces = gymnasium_module().spaces
        if not seen.is_np_flattenable:
            raise InputError(f"{name} has observations {seen!s:.80}, which have no fixed size")
        if isinstance(actions, spaces.Discrete):
            count = int(actions.n)
        elif isinstance(actions, spaces.Box) and actions.dtype.kind == "f":
            count = actions.low.size
        else:
            raise InputError(f"{name} has actions {actions!s:.80}: use Discrete or a Box of floats")
        inputs = spaces.flatdim(seen)
        if inputs > MAX_INPUTS or count > MAX_OUTPUTS:
            raise InputError(
                f"{name} has {inputs} inputs and {count} actions; "
                f"the limits are {MAX_INPUTS} and {MAX_OUTPUTS}"
            )
        super().__init__(name, *_outputs(actions, count), goal)
        self._actions = actions
        self._limit = limit
        is_vector = isinstance(seen, spaces.Box) and len(seen.shape) == 1
        self._flatten = None if is_vector else partial(spaces.flatten, seen)

    @abstractmethod
    def _make(self) -> Any:
        """The environment, for one episode at a time."""

    @property
    def code(self) -> list[object]:
        layers = [self._environment]
        while layers[-1] is not layers[-1].unwrapped:
            layers.append(layers[-1].env)
        return [*map(type, layers)]

    @property
    def release(self) -> str:
        packages = {"gymnasium", *(str(each.__module__).partition(".")[0] for each in self.code)}
        return str([getattr(sys.modules.get(name), "__version__", "") for name in sorted(packages)])

    def _behaviour(self, environments: Iterable[Any]) -> str:
        """A digest of random play, which shows a changed data file, constant or imported module.

        It is empty if the environments differ, as they do with randomness that no seed fixes.
        """
        digests = set()
        for environment in environments:
            episodes, rewards = self._play_at_random(environment, _IDENTIFYING_EPISODES)
            states = np.concatenate([seen for seen, _ in episodes])
            # The last digits of a double may differ from one machine to the next.
            with np.errstate(over="ignore"):
                digests.add(digest(*(np.array(each, np.float32) for each in (states, rewards))))
        return digests.pop() if len(digests) == 1 else ""

    @cached_property
    def _environment(self) -> Any:
        return self._make()

    def _play_at_random(
        self, environment: Any, count: int
    ) -> tuple[list[tuple[Floats, Floats]], list[float]]:
        """Each episode's observations and actions, and each one's reward."""
        space = _without_wide_bounds(self._actions)
        actions = []

        def act(_: object) -> Any:
            actions.append(space.sample())
            return actions[-1]

        episodes = []
        rewards = []
        for seed in self.seeds(Purpose.TRAINING, 0, count):
            space.seed(seed)
            actions.clear()
            states: list[Floats] = []
            rewards.append(self._run(environment, act, seed, states))
            acted = np.reshape(actions, (len(actions), -1))
            if self.target.classes is not None:
                acted = acted == self.target.classes[1:]
            episodes.append((np.array(states), acted.astype(np.float64)))
        return episodes, rewards

    @cached_property
    def _random_play(self) -> list[tuple[Floats, Floats]]:
        return self._play_at_random(self._environment, PROBING_EPISODES)[0]

    @cached_property
    def encoding(self) -> Encoding:
        """Scales from random play, since the declared bounds are often infinite or far too wide."""
        states = np.concatenate([seen for seen, _ in self._random_play])
        sizes = np.nan_to_num(np.abs(states), posinf=0.0)
        # The maximum counts too, so that a rare signal is not blown up.
        scales = np.maximum(np.sqrt(np.mean(sizes**2, axis=0)), sizes.max(axis=0) / 4)
        rounded = [round_to_digits(scale, 2) if scale > 1e-12 else 1.0 for scale in scales]
        return Encoding(tuple(Column(f"x{at + 1}", scale=s) for at, s in enumerate(rounded)))

    def adapted(self, model: M) -> M:
        """Actions that tanh squashes, as in SAC and TD3, are stretched over the bounds."""
        if self.target.classes is not None and model.link == Link.plain(1):
            warnings.warn(
                "the model's output is unbounded, but it is read as a probability: the second "
                "action is taken above 0.5, not above 0. End the model in a sigmoid, or give it an "
                "output for each action",
                stacklevel=3,
            )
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

    def _together(
        self, vector: Any, models: Sequence[Model], seeds: Sequence[int], last: float
    ) -> list[float]:
        """An episode for each model, all at once. It is abandoned once `steps` passes `last`."""

        def count(steps: int) -> None:
            self.steps += steps
            if self.steps > last:
                raise OutOfTime
            check_time()

        return play_together(vector, models, seeds, self._limit, self._flatten, count)

    def _run(
        self,
        environment: Any,
        act: Callable[[Any], Any],
        seed: int,
        states: list[Floats] | None = None,
    ) -> float:
        step = environment.step
        total = 0.0
        observation, _ = environment.reset(seed=seed)
        for _ in range(self._limit):
            if self._flatten is not None:
                observation = self._flatten(observation)
            if states is not None:
                states.append(np.array(observation, dtype=np.float64))
            action = act(observation)
            if action is None:
                return -math.inf
            observation, reward, terminated, truncated, _ = step(action)
            total += float(reward)
            self.steps += 1
            if terminated or truncated:
                break
        return total

    def _actor(self, model: Model) -> Callable[[Any], Any]:
        """From an observation to a legal action, or None for a NaN. It serves one episode."""
        policy = Policy.of(model)
        nodes = policy.nodes()
        space = self._actions
        arguments = (*policy, nodes)
        classes = self.target.classes
        inputs = nodes[: self.inputs]
        outputs = nodes[-model.outputs - policy.memory :][: model.outputs]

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


def gymnasium_module() -> Any:
    try:
        import gymnasium
    except ImportError as error:
        message = f"{PREFIX} problems need Gymnasium: pip install 'grownets[games]'"
        raise InputError(message) from error
    return gymnasium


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
    return gymnasium_module().spaces.Box(low, high, dtype=actions.dtype)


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
