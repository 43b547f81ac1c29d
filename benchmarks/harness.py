"""What every benchmark shares.

A benchmark is a module of this package with a `TITLE` and a function `run(options)` that returns
Markdown. Its docstring states the method, and is printed above what it returns.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


class Missing(Exception):
    """A peer or a data file is absent. The message names it, and says how to get it."""


@dataclass(frozen=True)
class Options:
    shared: Path | None
    quick: bool
    only: tuple[str, ...] = ()
    """The cases to run, in a benchmark that names them. By default, all."""
    older: Path | None = None
    """A checkout of an earlier commit, to measure against."""

    def outside(self, relative: str) -> Path:
        """A file or folder under `--shared`."""
        if self.shared is None or not (self.shared / relative).exists():
            raise Missing(f"this needs --shared FOLDER, with {relative} inside")
        return self.shared / relative

    def seeds(self, count: int) -> range:
        return range(min(count, 2) if self.quick else count)


def best_seconds(
    call: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest time of several calls, by default wall time. The first may include compiling."""
    best = math.inf
    for _ in range(repeats):
        began = clock()
        call()
        best = min(best, clock() - began)
    return best


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
