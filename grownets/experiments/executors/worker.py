"""The inside of a worker process. It imports little, so that it is soon watching its parent."""

import faulthandler
import os
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from joblib.externals.loky import process_executor

from grownets._util.lifeline import end_with_parent

OVERTIME_STATUS = 1
"""How faulthandler's watchdog ends a process."""

_COMPILING = "numba:compiler_lock"
_problem: dict[str, Any] = {}


def start(lifeline: Connection) -> None:
    end_with_parent(lifeline)
    # loky would take a large table for a leak, and replace this process after every run.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    # What a trainer prints must not end up among the results.
    with suppress(OSError):
        os.dup2(2, 1)
    sys.stdout = sys.stderr


def receive(key: str, problem: bytes) -> None:
    _problem.clear()
    _problem[key] = pickle.loads(problem)


def attempt(key: str, run: bytes, time_limit: float | None) -> list[Any] | None:
    """The run's outcomes, or None if this process has yet to receive its problem."""
    from grownets.experiments.runs import carry_out

    if key not in _problem:
        return None
    opened = pickle.loads(run)
    if time_limit is None:
        return carry_out(_problem[key], opened)
    with _deadline(time_limit):
        return carry_out(_problem[key], opened)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """End the process after that long, not counting the time that kernels take to compile.

    faulthandler's watchdog is a C thread, so it also ends code that holds the interpreter's lock.
    """
    from numba.core import event

    class Clock(event.Listener):  # type: ignore[misc]
        left, since, pauses = seconds, 0.0, 1

        def on_start(self, _: object = None) -> None:
            self.pauses += 1
            if self.pauses == 1:
                faulthandler.cancel_dump_traceback_later()
                self.left -= time.monotonic() - self.since

        def on_end(self, _: object = None) -> None:
            self.pauses -= 1
            if self.pauses == 0:
                self.since = time.monotonic()
                faulthandler.dump_traceback_later(max(self.left, 1e-3), file=nowhere, exit=True)

    clock = Clock()
    with Path(os.devnull).open("w") as nowhere, event.install_listener(_COMPILING, clock):
        clock.on_end()
        try:
            yield
        finally:
            clock.on_start()
