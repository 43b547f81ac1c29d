"""Studies, the patches that switch a heuristic off, and the paired comparison of their runs."""

import inspect
import pkgutil
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks.ablation.tables import tables
from benchmarks.harness import Options
from grownets.optim.model_selection import PairedGain, paired_gain

Patch = Callable[[], AbstractContextManager[Any]]


class Measurement(NamedTuple):
    """One run. Lower is better, and all three are positive, because ratios are taken."""

    loss: float
    size: float
    work: float


class Case(NamedTuple):
    """A built-in task or game."""

    name: str


def named(*names: str) -> Callable[[Options, int], list[Case]]:
    return lambda options, seed: list(map(Case, names))


class Ablation:
    """The product without one heuristic. `name` says what is switched off.

    `on` names the cases that the heuristic is meant for, with wildcards. `seeds` replaces the
    study's number.
    """

    def __init__(
        self, name: str, *patches: Patch, on: Sequence[str] = ("*",), seeds: int | None = None
    ) -> None:
        self.name = name
        self.on = on
        self.seeds = seeds
        self._patches = patches

    @contextmanager
    def applied(self) -> Iterator[None]:
        with ExitStack() as stack:
            for patch in self._patches:
                stack.enter_context(patch())
            yield


@dataclass(frozen=True)
class Study:
    """`measure(case, seed)` runs on each of `cases(options, seed)`, with and without each ablation.

    Each module of this package may list some in `STUDIES`. A case has a `name`.
    """

    name: str
    measure: Callable[[Any, int], Measurement]
    ablations: Sequence[Ablation]
    seeds: int = 3
    cases: Callable[[Options, int], Sequence[Any]] = tables


def replaced(target: str, value: object) -> Patch:
    """Give a constant, function or method another value: `replaced("package.module.NAME", 0)`."""
    return lambda: mock.patch(target, value)


def edited(target: str, old: str, new: str) -> Patch:
    """Run a function or method with the one occurrence of `old` in its source changed to `new`.

    This reaches every module that has imported the function. It does not reach compiled kernels.
    """

    @contextmanager
    def patch() -> Iterator[None]:
        function = pkgutil.resolve_name(target)
        function = inspect.unwrap(getattr(function, "__func__", function))
        source = inspect.getsource(function)
        if source.count(old) != 1:
            raise ValueError(f"{target} has {old!r} {source.count(old)} times, not once")
        module = compile(textwrap.dedent(source.replace(old, new)), target, "exec")
        codes = [each for each in module.co_consts if isinstance(each, CodeType)]
        original = function.__code__
        function.__code__ = next(each for each in codes if each.co_name == original.co_name)
        try:
            yield
        finally:
            function.__code__ = original

    return patch


def log_ratios(before: Sequence[Measurement], after: Sequence[Measurement]) -> list[PairedGain]:
    """The mean log of after over before, with its standard error, for loss, size and work."""
    return [paired_gain(*pair) for pair in zip(np.log(before).T, np.log(after).T, strict=True)]
