"""Playing many episodes at once in one of Gymnasium's vector environments."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.jit import kernel
from grownets.models.actor import answer, packed
from grownets.models.model import Model
from grownets.models.policy import Policy
from grownets.models.target import class_indices


def resets_itself(vector: Any) -> bool:
    """Whether it may be stepped after one of its episodes has ended."""
    return getattr(vector.metadata.get("autoreset_mode"), "name", None) != "DISABLED"


def play_together(
    vector: Any,
    models: Sequence[Model],
    seeds: Sequence[int],
    limit: int,
    flatten: Callable[[Any], Any] | None,
    count: Callable[[int], None],
) -> list[float]:
    """The reward of each model's episode. `count` is told how many episodes take each step."""
    space = vector.single_action_space
    slots = vector.num_envs
    team = _packed_together(models)
    outputs = np.zeros((slots, models[0].outputs))
    is_playing = np.arange(slots) < len(models)
    totals = np.zeros(slots)
    observations, _ = vector.reset(seed=reset_seed(vector, seeds))
    for _ in range(limit):
        if flatten is not None:
            observations = list(map(flatten, separated(vector, observations)))
        rows = np.array(observations, np.float64, order="C")
        playing = _act(*team, rows, is_playing, totals, outputs)
        if not playing:
            break
        count(playing)
        if hasattr(space, "n"):
            actions = (class_indices(outputs) + space.start).astype(space.dtype, copy=False)
        else:
            shaped = outputs.reshape(slots, *space.shape)
            actions = shaped.clip(space.low, space.high).astype(space.dtype)
        observations, rewards, terminated, truncated, _ = vector.step(actions)
        np.add(totals, rewards, out=totals, where=is_playing)
        is_playing &= ~np.logical_or(terminated, truncated)
    return list(totals[: len(models)].tolist())


def reset_seed(vector: Any, seeds: Sequence[int]) -> int | list[int]:
    """A seed for each episode if the environment is a list of others, and else one for all."""
    from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

    if isinstance(vector.unwrapped, SyncVectorEnv | AsyncVectorEnv):
        return [*seeds, *[seeds[0]] * (vector.num_envs - len(seeds))]
    return seeds[0]


def separated(vector: Any, observations: Any) -> list[Any]:
    from gymnasium.vector.utils import iterate

    return list(iterate(vector.observation_space, observations))


def _packed_together(models: Sequence[Model]) -> tuple[Ints, Floats, Ints]:
    """All policies in two arrays, and where each begins in both. Each keeps a state of its own."""
    known = {model: packed(Policy.of(model), 0) for model in dict.fromkeys(models)}
    pairs = [known[model] for model in models]
    starts = np.cumsum([(0, 0), *((len(a), len(b)) for a, b in pairs)], axis=0)
    return np.concatenate([a for a, _ in pairs]), np.concatenate([b for _, b in pairs]), starts


@kernel
def _act(
    indices: Ints,
    numbers: Floats,
    starts: Ints,
    rows: Floats,
    is_playing: Bools,
    totals: Floats,
    outputs: Floats,
) -> int:
    """Fill the outputs of those that still play, and count them. One that gives NaN has lost."""
    playing = 0
    for slot in range(len(starts) - 1):
        if not is_playing[slot]:
            continue
        own = indices[starts[slot, 0] : starts[slot + 1, 0]]
        nodes = numbers[starts[slot, 1] : starts[slot + 1, 1]]
        for column in range(rows.shape[1]):
            nodes[column] = rows[slot, column]
        is_sound = answer(own, nodes)
        first_output = own[0] + own[2] - outputs.shape[1]
        for column in range(outputs.shape[1]):
            is_sound = is_sound and not math.isnan(nodes[first_output + column])
            outputs[slot, column] = nodes[first_output + column] if is_sound else 0.0
        if is_sound:
            playing += 1
        else:
            is_playing[slot] = False
            totals[slot] = -math.inf
    return playing
