"""From a command's SOURCE and options to a problem and its methods."""

import ast
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from grownets._util.errors import InputError
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments.config import Config, ProblemConfig, check_all_run, read_config
from grownets.trainers.contract import Trainer


@dataclass(frozen=True)
class Experiment:
    """A config's values, or the defaults, with the command line's on top."""

    config: Config
    text: str | None
    """The config file's content."""
    files: tuple[Path, ...]
    """What the command reads, and so must not write."""
    assigned: tuple[str, ...]
    """The methods that --set names."""

    @classmethod
    def open(
        cls, source: str, table: dict[str, Any], settings: list[str] | None, **options: Any
    ) -> "Experiment":
        path = Path(source)
        folder = Path()
        text = None
        if path.suffix.lower() == ".toml":
            config, text = read_config(path)
            folder = path.parent
        else:
            config = Config(problems=[ProblemConfig.model_construct(source=source)])
        reading = {key: value for key, value in table.items() if value not in (None, [], "")}
        if "test" in reading:
            if len(config.problems) > 1:
                raise InputError(f"{path} has several problems: give each its own test key")
            reading["test"] = str(Path(reading["test"]).absolute() if text else reading["test"])
        problems = [each.model_copy(update=reading) for each in config.problems]
        assigned = _assignments(settings)
        given = {key: value for key, value in options.items() if value is not None}
        config = config.with_settings(assigned).model_copy(update=given | {"problems": problems})
        files = [folder / name for each in problems for name in (each.source, each.test) if name]
        return cls(config, text, (path, *files), tuple(assigned))

    @cached_property
    def problems(self) -> list[Problem | Game]:
        if self.text is None:
            return [self.config.problems[0].open(Path())]
        return self.config.open_problems(self.files[0])

    @property
    def problem(self) -> Problem | Game:
        count = len(self.config.problems)
        if count > 1:
            raise InputError(f"{self.files[0]} has {count} problems, and this command takes one")
        return self.problems[0]

    def trainers(self, names: list[str]) -> list[Trainer]:
        """One trainer for each name, with its settings."""
        for name in names:
            if self.config.grid.get(name):
                key = next(iter(self.config.grid[name]))
                raise InputError(f"{name} has a grid: choose a value with --set {name}.{key}=VALUE")
        return self.grid_trainers(names)

    def grid_trainers(self, names: list[str]) -> list[Trainer]:
        check_all_run(self.assigned, names)
        return self.config.trainers(names)


def _assignments(assignments: list[str] | None) -> dict[str, dict[str, Any]]:
    settings: dict[str, dict[str, Any]] = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        method, dot, key = name.strip().partition(".")
        if not (equals and dot):
            raise InputError(f"--set takes METHOD.KEY=VALUE, not {assignment!r}")
        settings.setdefault(method, {})[key] = _literal(text.strip())
    return settings


def _literal(text: str) -> Any:
    """A number, a list of them, true, false or none; anything else is text."""
    try:
        return ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
