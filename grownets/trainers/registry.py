"""Trainers by name, and their settings."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from typing import Any

from grownets._util.errors import InputError, check_choice, unknown
from grownets._util.phrases import listing
from grownets.trainers.contract import Trainer, capabilities

ENTRY_POINT_GROUP = "grownets.trainers"
DEFAULT_METHOD = "smallest"
DEFAULT_METHOD_WITH_START = "obs"
DEFAULT_METHODS = ("backprop", "cascade", "neat", "magnitude", "obd", "smallest")
# The settings that tell apart the names of one class.
_VARIANTS = ("criterion", "original")


def _built_in(module: str, kind: str, **settings: Any) -> Trainer:
    # Imported on use, because a trainer may itself name other trainers.
    trainer: Trainer = attrgetter(kind)(import_module(f"grownets.trainers.{module}"))(**settings)
    return trainer


def _plugged_in(entry: EntryPoint) -> Trainer:
    trainer: Trainer = entry.load()()
    return trainer


BUILT_IN: dict[str, Callable[[], Trainer]] = {
    "backprop": partial(_built_in, "backprop", "Backprop"),
    "cascade": partial(_built_in, "cascade.trainer", "Cascade"),
    "neat": partial(_built_in, "neat.trainer", "Neat"),
    "cma": partial(_built_in, "cma.trainer", "Cma"),
    "magnitude": partial(_built_in, "pruning", "Prune", criterion="magnitude"),
    "obd": partial(_built_in, "pruning", "Prune", criterion="obd"),
    "obs": partial(_built_in, "pruning", "Prune", criterion="obs"),
    "unit-pruning": partial(_built_in, "pruning", "Prune", criterion="unit-pruning"),
    "smallest": partial(_built_in, "smallest.trainer", "Smallest"),
    "sga": partial(_built_in, "evolution.structured", "StructuredGa"),
    "pdgp": partial(_built_in, "evolution.pdgp", "Pdgp"),
    "gnarl": partial(_built_in, "evolution.gnarl", "Gnarl"),
    "cellular": partial(_built_in, "evolution.cellular", "Cellular"),
    "cascade-1990": partial(_built_in, "cascade.trainer", "Cascade.published"),
    "neat-2002": partial(_built_in, "neat.trainer", "Neat.published"),
}


@cache
def _factories() -> dict[str, Callable[[], Trainer]]:
    entries = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)
    return BUILT_IN | {e.name: partial(_plugged_in, e) for e in entries if e.name not in BUILT_IN}


def method_names() -> list[str]:
    return list(_factories())


def as_trainer(method: Trainer | str) -> Trainer:
    """A trainer, or the one that a name stands for, at its defaults."""
    if isinstance(method, str):
        check_choice("method", method, _factories())
        return _factories()[method]()
    if isinstance(method, type) or not isinstance(method, Trainer):
        raise InputError(f"expected a trainer such as Cascade(), or its name, not {method!r}")
    return method


def name_of(trainer: Trainer) -> str:
    """The trainer's name in commands and configs."""
    for name in _factories():
        named = as_trainer(name)
        same = all(getattr(named, key, None) == getattr(trainer, key, None) for key in _VARIANTS)
        if same and type(named) is type(trainer):
            return name
    return type(trainer).__name__.lower()


def check_continues(trainer: Trainer, fitting: Callable[[], list[str]]) -> None:
    """Refuse a start for a trainer that cannot begin from one. `fitting` names the alternatives."""
    if not capabilities(trainer).continues:
        others = [name for name in fitting() if capabilities(as_trainer(name)).continues]
        raise InputError(
            f"{name_of(trainer)} cannot begin from a network. Use one of: {listing(others)}"
        )


def changed_settings(trainer: Trainer) -> dict[str, Any]:
    """The settings that differ from those that the trainer's name stands for."""
    name = name_of(trainer)
    named = as_trainer(name) if name in _factories() else None
    return {
        field.name: getattr(trainer, field.name)
        for field in _fields(trainer)
        if getattr(trainer, field.name) != getattr(named, field.name, field.default)
    }


def with_settings(trainer: Trainer, settings: Mapping[str, Any]) -> Trainer:
    """A copy with other settings. Lists become tuples, as trainers are frozen."""
    known = [field.name for field in _fields(trainer)]
    for key in settings:
        if key not in known:
            raise unknown(f"{name_of(trainer)} setting", key, known)
    changes = {k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()}
    return dataclasses.replace(trainer, **changes) if changes else trainer  # type: ignore[type-var]


def _fields(trainer: object) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(trainer) if dataclasses.is_dataclass(trainer) else ()
