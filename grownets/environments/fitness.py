"""A game that is the user's own function of a model."""

import math
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from grownets._util.errors import InputError, check_count, check_number
from grownets.environments.game import MAX_INPUTS, MAX_OUTPUTS, MAX_STATES, Episode, Game
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.model import Model, recording
from grownets.models.target import Target


class Fitness(Game):
    """See `Problem.from_fitness`."""

    counts_steps = False
    # Even a seeded function may depend on an opponent that changes.
    repeatable = False

    def __init__(
        self,
        function: Callable[..., float],
        inputs: int | Sequence[str],
        outputs: int | Sequence[str],
        goal: float | None,
        seeded: bool,
        name: str,
    ) -> None:
        if not callable(function):
            raise InputError(f"expected a function of a network, not a {type(function).__name__}")
        if goal is not None:
            check_number("goal", goal, -np.inf)
        self._encoding, target = named_columns(inputs, outputs)
        super().__init__(name, target, Link.plain(len(target.names)), goal)
        self.function = function
        self.varies = bool(seeded)
        if not seeded:
            self.training_episodes = 1
            self.validation_episodes = 0

    @cached_property
    def release(self) -> str:
        # Nothing tells what a function depends on, so no other game counts as the same.
        return str(uuid.uuid4())

    @property
    def encoding(self) -> Encoding:
        return self._encoding

    def _rewards(self, model: Model, seeds: Sequence[int]) -> list[float]:
        calls = [(model, seed) if self.varies else (model,) for seed in seeds]
        return [_as_reward(self.function(*arguments)) for arguments in calls]

    def _episode(self, model: Model, seed: int) -> Episode:
        seen = [np.empty((0, self.inputs))]
        with recording(model, seen) as recorded:
            [reward] = self._rewards(recorded, [seed])
        states = np.concatenate(seen)
        stride = max(math.ceil(len(states) / MAX_STATES), 1)
        return Episode(reward, states[::stride])


def named_columns(
    inputs: int | Sequence[str], outputs: int | Sequence[str]
) -> tuple[Encoding, Target]:
    """Unscaled inputs and plain outputs, from their numbers or their names."""
    columns = _names("inputs", inputs, MAX_INPUTS, lambda n: Encoding.plain(n).names)
    target = Target(_names("outputs", outputs, MAX_OUTPUTS, lambda n: Target.plain(n).names))
    return Encoding(tuple(map(Column, columns))), target


def _names(
    kind: str, given: int | Sequence[str], limit: int, plain: Callable[[int], tuple[str, ...]]
) -> tuple[str, ...]:
    if np.iterable(given) and not isinstance(given, str):
        names = tuple(map(str, given))
        check_count(f"the number of {kind}", len(names), 1, limit)
        return names
    check_count(kind, given, 1, limit)
    return plain(int(given))


def _as_reward(value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"the fitness function must return one number, not {value!r:.80}")
    return float(array.item())
