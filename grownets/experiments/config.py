"""An experiment written as a TOML file."""

import dataclasses
import itertools
import math
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from grownets._util.envelope import first_problem
from grownets._util.errors import InputError, check_choice
from grownets._util.files import read_bytes
from grownets.data.problem import Problem
from grownets.data.readers.grid import Reading
from grownets.data.sources import open_problem
from grownets.data.tables import read_like
from grownets.environments.game import Game
from grownets.experiments.design import FORMS
from grownets.experiments.executors.contract import RetryPolicy
from grownets.experiments.methods import check_method_count, spelt_out
from grownets.trainers.contract import Trainer
from grownets.trainers.registry import as_trainer, method_names, with_settings

MAX_BYTES = 2**20
MAX_PROBLEMS = 1000


class _ConfigTable(BaseModel):
    model_config: ClassVar[ConfigDict] = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if cls is not Config and key in Config.model_fields:
                raise InputError(f"{key!r} is for all problems: move it to the top of the file")
            if cls is Config and key in ProblemConfig.model_fields:
                raise InputError(f"{key!r} is for one problem: put it under a [[problems]] line")
            if cls is Config and key in method_names():
                raise InputError(f"the settings of {key} go under [settings.{key}] or [grid.{key}]")
            check_choice("key", key, cls.model_fields)
        # One name may stand for a list of one.
        return {
            key: [value] if isinstance(value, str) and key in _NAME_LISTS else value
            for key, value in given.items()
        }


_NAME_LISTS = {
    *("target", "ignore", "categorical", "keep", "missing", "methods", "yardsticks", "forms"),
}
Source = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]


class ProblemConfig(_ConfigTable):
    source: Source
    """A built-in problem, or a file."""
    name: str | None = None
    test: Source | None = None
    target: list[str] | None = None
    task: str | None = None
    ignore: list[str] = []
    categorical: list[str] = []
    keep: list[str] = []
    weights: str | None = None
    class_weight: str | dict[str, float] | None = None
    group: str | None = None
    time: str | None = None
    split: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    missing: list[str] | None = None

    def open(self, folder: Path) -> Problem | Game:
        """Paths are relative to `folder`."""
        reading = self.model_dump(exclude={"source", "name", "test"})
        if self.missing == []:
            reading["missing"] = [""]
        problem = open_problem(self.source, folder, **reading)
        if self.test is not None:
            if isinstance(problem, Game):
                raise InputError(f"{problem.name} is scored by playing, so it takes no test file")
            form = {each.name: reading[each.name] for each in dataclasses.fields(Reading)}
            problem = read_like(folder / self.test, problem, self.weights, **form)
        problem.name = self.name or problem.name
        return problem


class Config(_ConfigTable):
    problems: list[ProblemConfig] = Field(min_length=1, max_length=MAX_PROBLEMS)
    methods: list[str] | None = None
    yardsticks: list[str] | None = None
    settings: dict[str, dict[str, Any]] = {}
    """For each method, the settings to change."""
    grid: dict[str, dict[str, Annotated[list[Any], Field(min_length=1)]]] = {}
    """For each method, the values to try in every combination."""
    forms: list[str] = list(FORMS)
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    parameters: int | None = None
    average: bool = True
    time_limit: float | None = None
    retries: int = RetryPolicy.retries

    @field_validator("problems", mode="before")
    @classmethod
    def _spelt_out_problems(cls, given: Any) -> Any:
        """One problem may stand for a list of one, and a source for its problem."""
        listed = given if isinstance(given, list) else [given]
        return [{"source": each} if isinstance(each, str) else each for each in listed]

    @model_validator(mode="after")
    def _sound_methods(self) -> "Config":
        for name, grid in self.grid.items():
            for key in grid.keys() & self.settings.get(name, {}).keys():
                raise InputError(f"{name}.{key} is in both settings and grid")
        self.trainers({**self.settings, **self.grid})
        if self.methods is not None:
            check_all_run({**self.settings, **self.grid}, self.method_names())
        return self

    def open_problems(self, path: Path) -> list[Problem | Game]:
        """`path` is the config's file."""
        problems = []
        for number, each in enumerate(self.problems, 1):
            try:
                problems.append(each.open(path.parent))
            except InputError as error:
                raise InputError(f"{path}, problem {number} ({each.source}): {error}") from error
        return problems

    def method_names(self, problems: Sequence[Problem | Game] = ()) -> list[str]:
        """By default, the usual methods and any other that has settings."""
        others = [*self.settings, *self.grid] if self.methods is None else []
        return list(dict.fromkeys(map(str, [*spelt_out(self.methods, problems), *others])))

    def trainers(self, names: Iterable[str]) -> list[Trainer]:
        """Each method at every point of its grid."""
        grids = {name: self.grid.get(name, {}) for name in names}
        check_method_count(sum(math.prod(map(len, grid.values())) for grid in grids.values()))
        return [
            _configured(name, self.settings.get(name, {}) | dict(zip(grid, point, strict=True)))
            for name, grid in grids.items()
            for point in itertools.product(*grid.values())
        ]

    def with_settings(self, changes: dict[str, dict[str, Any]]) -> "Config":
        """A value in `changes` also takes the place of a grid."""
        settings = self.settings | {
            name: self.settings.get(name, {}) | values for name, values in changes.items()
        }
        grid = {
            name: {key: each for key, each in values.items() if key not in changes.get(name, {})}
            for name, values in self.grid.items()
        }
        return self.model_copy(update={"settings": settings, "grid": grid})

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `compare`."""
        return self.model_dump(exclude={"problems", "methods", "settings", "grid"})


def check_all_run(configured: Iterable[str], names: list[str]) -> None:
    for name in configured:
        as_trainer(name)
        if name not in names:
            raise InputError(f"there are settings for {name}, which is not being run")


def _configured(name: str, settings: dict[str, Any]) -> Trainer:
    trainer = as_trainer(name)
    try:
        return with_settings(trainer, settings)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{name} cannot take the settings {settings}: {error}") from error


def read_config(path: Path) -> tuple[Config, str]:
    """The config, and its text."""
    content = read_bytes(path, MAX_BYTES)
    try:
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8, which TOML requires: save it so") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    try:
        return Config.model_validate(document), text
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from error
