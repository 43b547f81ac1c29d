"""Notes and progress on standard error. Results go to standard output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def note(message: str) -> None:
    with suppress(OSError):  # A log that cannot be written is no reason to lose the work.
        print(message, file=sys.stderr)


def announce_compiling() -> None:
    """Say so if kernels are not cached yet, even when it is workers that will compile them."""
    from grownets._util.jit import on_first_compile
    from grownets.models.network import Network

    on_first_compile(lambda: note("Compiling kernels. This first run takes up to 30 s longer."))
    Network.from_layers([[[1.0]]], None, ["identity"])


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function that takes the work done and its total. It shows only on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console, hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        task = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
