"""Problems by name or by path."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from grownets._util.errors import InputError, unknown
from grownets._util.phrases import listing
from grownets.data import tasks
from grownets.data.proben1 import read_proben1
from grownets.data.problem import Problem
from grownets.data.tables import read_table
from grownets.environments import gym
from grownets.environments.double_pole import DoublePole
from grownets.environments.game import Game

_DATA = Path(__file__).parent / "bundled"
_TABLE_TARGETS = {"concrete": "compressive_strength", "penguins": "species"}
_TASKS: dict[str, Callable[[], Problem | Game]] = {
    **tasks.TASKS,
    "double-pole": DoublePole,
    "double-pole-no-velocities": partial(DoublePole, velocities=False),
}
_PARITY = re.compile(r"parity-(\d{1,9})")


def load_problem(name: str, **options: Any) -> Problem | Game:
    """Load a built-in table, task or game.

    Parameters
    ----------
    name : str
        Such as "concrete", "penguins", "xor", "parity-5", "double-pole" or "gym:CartPole-v1".
    **options
        For a table, the options of `read_table`.

    Returns
    -------
    Problem or Game

    Examples
    --------
    >>> len(gn.load_problem("parity-3"))
    8
    """
    if name in _TABLE_TARGETS:
        return read_table(_DATA / f"{name}.csv", **{"target": _TABLE_TARGETS[name], **options})
    if not is_built_in(name):
        raise unknown("problem", name, [*_TABLE_TARGETS, *_TASKS, "parity-N", "gym:ID"])
    _refuse_options(name, options)
    if name.startswith(gym.PREFIX):
        return gym.Gym(name.removeprefix(gym.PREFIX))
    parity = _PARITY.fullmatch(name)
    return tasks.parity(int(parity[1])) if parity else _TASKS[name]()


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
