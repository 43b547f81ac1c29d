"""Digests of all that a result depends on: the data, the trainer and the code."""

import dataclasses
import inspect
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from grownets._util.digests import digest as digest
from grownets._util.digests import loaded_digest
from grownets._util.pool import pickled
from grownets.data.identity import problem_digest
from grownets.data.problem import Problem
from grownets.environments.game import Game

_PACKAGE = Path(__file__).parents[1]
_PRESENTATION = {"cli", "reports"}
"""The packages that no stored result depends on."""
_LIBRARIES = (
    "grownets",
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "pandas",
    "scikit-learn",
    "networkx",
    "neat-python",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()}


@cache
def source_key() -> str:
    """Of the source that computes results. A version number would miss edits between releases."""
    files = sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*.py"))
    computing = [name for name in files if name.split("/")[0] not in _PRESENTATION]
    return digest(*((_PACKAGE / name).read_text("utf-8") for name in computing))


def problem_key(problem: Problem | Game) -> str:
    """The problem's digest, and for a game that of the code that gives its rewards."""
    if not isinstance(problem, Game):
        return problem_digest(problem)
    return digest(problem_digest(problem), problem.release, *map(_code_key, problem.code))


def trainer_key(value: object) -> str:
    """Of a trainer's class and all its settings, or of one such setting."""
    if value is None or isinstance(value, str | int | float):
        return digest(value)
    if isinstance(value, tuple | list):
        return digest(*map(trainer_key, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return digest(_code_key(type(value)), list(fields), trainer_key([*fields.values()]))
    return digest(_code_key(value if inspect.isfunction(value) else type(value)), pickled(value))


def _code_key(code: object) -> str:
    """Of a user's class or function, with its bases: its files, and the code as it was loaded."""
    parts: list[object] = []
    for each in getattr(code, "__mro__", [code]):
        parts.append(each.__qualname__)
        if str(each.__module__).partition(".")[0] in ("grownets", "builtins"):
            continue
        file = getattr(inspect.getmodule(each), "__file__", None)
        # What a notebook or a function body defines has no file that fixes its behaviour.
        in_file = file is not None and Path(file).is_file() and "<" not in each.__qualname__
        if in_file:
            parts += [Path(str(file)).read_bytes(), loaded_digest(each)]
        else:
            parts.append(pickled(each))
    return digest(*parts)
