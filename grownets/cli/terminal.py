"""Notes and progress on standard error. Results go to standard output."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grownets.trainers.run import Record

# Often enough to show that the work goes on, and seldom enough to keep a log short.
SECONDS_BETWEEN_LINES = 5.0
_SECONDS_BETWEEN_NOTES = 2.0


def note(message: str) -> None:
    with suppress(OSError):  # A log that cannot be written is no reason to lose the work.
        print(message, file=sys.stderr)


@contextmanager
def warnings_as_notes(category: type[Warning]) -> Iterator[list[Warning | str]]:
    """Note the block's warnings as it ends. The list then holds those of this category."""
    found: list[Warning | str] = []
    with warnings.catch_warnings(record=True, action="always", category=category) as caught:
        yield found
    for warning in caught:
        note(f"warning: {warning.message}")
        if warning.category is category:
            found.append(warning.message)


def announce_compiling() -> None:
    """Say so if kernels are not cached yet, even when it is workers that will compile them."""
    from grownets._util.compiling import on_first_compile
    from grownets.models.network import Network

    on_first_compile(
        lambda: note("Compiling kernels. This first run can take a minute or two longer.")
    )
    Network.from_layers([[[1.0]]], None, ["identity"])


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function that takes the work done and its total. It shows only on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    hidden = not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        task = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


@contextmanager
def showing_progress(plays: bool) -> Iterator[Callable[["Record"], None]]:
    """One live line on a terminal. Elsewhere, such as in a log, a line every few seconds."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    best = math.inf
    due = time.monotonic() + SECONDS_BETWEEN_LINES
    live = sys.stderr.isatty()
    columns = (SpinnerColumn(), TimeElapsedColumn(), "{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not live) as bar:
        task = bar.add_task("starting", total=None)

        def show(record: "Record") -> None:
            nonlocal best, due
            loss = record.loss if record.validation_loss is None else record.validation_loss
            best = min(best, loss)
            line = f"epoch {record.epochs:,}: best loss {best:.4g}"
            if plays:
                work = f"generation {record.epochs:,}, {record.evaluations:,} evaluations"
                line = f"{work}: best reward {-best:,.6g}"
            bar.update(task, description=line)
            if not live and time.monotonic() >= due:
                note(line)
                due = time.monotonic() + SECONDS_BETWEEN_LINES

        yield show


def occasional_notes() -> Callable[[str], None]:
    began = last = time.monotonic()

    def show(line: str) -> None:
        nonlocal last
        now = time.monotonic()
        # The notes grow rarer, so that a long proof does not fill a log.
        if now - last > _SECONDS_BETWEEN_NOTES + (last - began) / 8:
            last = now
            note(f"{now - began:.0f} s, {line}")

    return show
