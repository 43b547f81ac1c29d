"""Problems by name or by path."""

import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from grownets._util.errors import InputError, check_count, check_number, unknown
from grownets._util.phrases import listing
from grownets.data import tasks
from grownets.data.proben1 import read_proben1
from grownets.data.problem import Problem
from grownets.data.tables import read_table
from grownets.environments import gym
from grownets.environments.double_pole import DoublePole
from grownets.environments.game import Game
from grownets.environments.given import GivenGym
from grownets.environments.registered import RegisteredGym

_DATA = Path(__file__).parent / "bundled"
_TABLE_TARGETS = {"concrete": "compressive_strength", "penguins": "species"}
_TASKS: dict[str, Callable[[], Problem | Game]] = {
    **tasks.TASKS,
    "double-pole": DoublePole,
    "double-pole-no-velocities": partial(DoublePole, velocities=False),
}
_PARITY = re.compile(r"parity-(\d{1,9})")


def load_problem(name: Any, **options: Any) -> Problem | Game:
    """Load a built-in table, task or game, or make a game of a Gymnasium environment.

    Parameters
    ----------
    name : str, environment or callable
        Such as "concrete", "penguins", "xor", "parity-5", "double-pole" or "gym:CartPole-v1".
        It may also be a Gymnasium environment or vector environment, or a function that makes one.
    **options
        For a table, the options of `read_table`. For Gymnasium, `goal` is the mean reward that
        solves it, `episode_steps` cuts episodes off, and `vector=False` keeps training from using
        an ID's native vector environment.

    Returns
    -------
    Problem or Game

    Examples
    --------
    >>> len(gn.load_problem("parity-3"))
    8
    """
    if not isinstance(name, str) or name.startswith(gym.PREFIX):
        return _gym(name, options)
    if name in _TABLE_TARGETS:
        return read_table(_DATA / f"{name}.csv", **{"target": _TABLE_TARGETS[name], **options})
    if re.fullmatch(r".+-v\d+", name):
        raise InputError(f"unknown problem {name!r}. For Gymnasium, write {gym.PREFIX + name!r}")
    if not is_built_in(name):
        raise unknown("problem", name, [*_TABLE_TARGETS, *_TASKS, "parity-N", "gym:ID"])
    _refuse_options(name, options)
    parity = _PARITY.fullmatch(name)
    return tasks.parity(int(parity[1])) if parity else _TASKS[name]()


def _gym(source: Any, options: dict[str, Any]) -> Game:
    goal = options.pop("goal", None)
    episode_steps = options.pop("episode_steps", None)
    vector = options.pop("vector", True) if isinstance(source, str) else True
    _refuse_options(source if isinstance(source, str) else "an environment", options)
    if goal is not None:
        check_number("goal", goal, -math.inf)
    if episode_steps is not None:
        check_count("episode_steps", episode_steps)
    if not isinstance(vector, bool):
        raise InputError("vector is True or False: give your own vector environment as the name")
    if isinstance(source, str):
        return RegisteredGym(source.removeprefix(gym.PREFIX), goal, episode_steps, vector)
    return GivenGym(source, goal, episode_steps)


def is_built_in(name: str) -> bool:
    is_family = name.startswith(gym.PREFIX) or bool(_PARITY.fullmatch(name))
    return is_family or name in _TABLE_TARGETS or name in _TASKS


def open_problem(source: str, folder: Path = Path(), **options: Any) -> Problem | Game:
    """A built-in problem, or a file relative to `folder`. Empty options count as not given."""
    options = {key: value for key, value in options.items() if value not in (None, [], ())}
    path = folder / source
    if is_built_in(source) or not (path.suffix or path.exists() or Path(source).parent.name):
        return load_problem(source, **options)
    if path.suffix == ".dt":
        _refuse_options(source, options)
        return read_proben1(path)
    return read_table(path, **options)


def _refuse_options(name: str, options: dict[str, Any]) -> None:
    if options:
        raise InputError(f"{name} is not a table, so it takes no {listing(options)}")
