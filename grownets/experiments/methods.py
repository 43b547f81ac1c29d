"""The methods of an experiment: trainers with their settings, and yardsticks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from grownets._util.errors import InputError, check_choice
from grownets.data.problem import ProblemLike
from grownets.experiments.design import YARDSTICKS
from grownets.experiments.keys import digest, trainer_key
from grownets.trainers.contract import Trainer, capabilities
from grownets.trainers.registry import (
    DEFAULT_METHODS,
    as_trainer,
    changed_settings,
    method_names,
    name_of,
)
from grownets.trainers.training import DEFAULT_GAME_METHOD, check_fit, playing_methods

MAX_METHODS = 1000
_DEFAULT_GAME_METHODS = ("neat", DEFAULT_GAME_METHOD)
_PLAYING_YARDSTICK = "linear"

Methods = Iterable[Trainer | str] | Trainer | str | None


@dataclass(frozen=True)
class Method:
    name: str
    settings: str
    """Those that differ from the defaults."""
    key: str
    is_yardstick: bool
    plays: bool
    """False if it needs targets, and so leaves out an experiment's games."""
    trainer: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False)
    """None for a yardstick, and in results that were read from a folder."""

    @classmethod
    def of(cls, method: Trainer | str) -> "Method":
        trainer = as_trainer(method)
        settings = ", ".join(f"{k}={v!r}" for k, v in changed_settings(trainer).items())
        name = method if isinstance(method, str) else name_of(trainer)
        plays = not capabilities(trainer).needs_targets
        return cls(name, settings, trainer_key(trainer), False, plays, trainer)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.settings})" if self.settings else self.name


def spelt_out(methods: Methods, problems: Sequence[ProblemLike] = ()) -> list[Trainer | str]:
    """The trainers or their names, with `all` and the default expanded, and no yardstick."""
    playing = _only_games(problems)
    default, every = (
        (_DEFAULT_GAME_METHODS, playing_methods) if playing else (DEFAULT_METHODS, method_names)
    )
    given = default if methods is None else methods
    asked = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    spelt = [name for each in asked for name in (every() if each == "all" else [each])]
    return [each for each in spelt if not (isinstance(each, str) and each in YARDSTICKS)]


def resolve_methods(
    methods: Methods, yardsticks: Iterable[str] | None, problems: Sequence[ProblemLike]
) -> list[Method]:
    """The methods asked for, each once, then the yardsticks."""
    trainers = spelt_out(methods, problems)
    check_method_count(len(trainers))
    found = list(map(Method.of, trainers))
    for name in YARDSTICKS if yardsticks is None else yardsticks:
        check_choice("yardstick", name, YARDSTICKS)
        found.append(Method(name, "", digest(name), True, name == _PLAYING_YARDSTICK))
    if _only_games(problems):
        for trainer in trainers:
            check_fit(problems[0], as_trainer(trainer))
        found = [method for method in found if method.plays]
    if not found:
        raise InputError("there is nothing to run: name a method or a yardstick")
    return list({method.key: method for method in found}.values())


def _only_games(problems: Sequence[ProblemLike]) -> bool:
    return {problem.task for problem in problems} == {"game"}


def check_method_count(count: int) -> None:
    if count > MAX_METHODS:
        raise InputError(
            f"the methods and their grids make more than the limit of {MAX_METHODS:,} combinations"
        )
