"""The `grownets` command. Its modules import the numerical libraries only when a command runs."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from grownets._util.errors import InputError, naming_flags
from grownets._util.interrupts import exit_status, sigterm_as_interrupt
from grownets.cli.analyze import analyze
from grownets.cli.compare import compare
from grownets.cli.deconstruct import deconstruct
from grownets.cli.export import export
from grownets.cli.flatten import flatten
from grownets.cli.formula import formula
from grownets.cli.predict import predict
from grownets.cli.prove import prove
from grownets.cli.show import show
from grownets.cli.terminal import note
from grownets.cli.train import train

# With this, the oldest objects are scanned only after two million allocations, not while importing.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = formula, compare, train, flatten, deconstruct, prove, predict, show, export, analyze
for command in _COMMANDS:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"grownets {version('grownets')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the smallest model that does a job, and turn it into a formula."""


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        _collect_garbage_less_often()
    for stream in (sys.stdout, sys.stderr):
        # A pipe's default encoding may lack R², or the letters of a user's labels.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _run(arguments)
    except InputError as error:
        note(f"error: {error}")
        sys.exit(2)
    except BrokenPipeError:  # The reader has all that it wants, as with `| head`.
        sys.exit(1)
    except OSError as error:
        subject = "" if error.filename is None else f": {error.filename}"
        note(f"error: {error.strerror or error}{subject}")
        sys.exit(2)
    finally:
        _drop_unwritable_text()


def _collect_garbage_less_often() -> None:
    """Scanning the libraries as they load, and again at exit, is a third of a short command."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _run(arguments: list[str] | None) -> None:
    try:
        with sigterm_as_interrupt(), naming_flags():
            app(arguments, prog_name="grownets")
    except SystemExit as end:
        # Short output is still in the buffer, so a full disk shows only now.
        print(end="", flush=True)
        # typer takes every KeyboardInterrupt for Ctrl-C.
        sys.exit(exit_status() if end.code == 128 + signal.SIGINT else end.code)


def _drop_unwritable_text() -> None:
    """Python would try it again as it exits, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
