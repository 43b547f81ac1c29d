"""Carrying out a run in a worker process, which may hang or die."""

import faulthandler
import os
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from numba.core import event

from grownets._util.pool import PoolClosedError, ProcessPool, WorkerDiedError, pickled
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments.executors.contract import ExecutorError, RetryPolicy, failed
from grownets.experiments.outcomes import Outcome
from grownets.experiments.plan import Run

_OVERTIME_STATUS = 1
"""How faulthandler's watchdog ends a process."""
_COMPILING = "numba:compiler_lock"


@dataclass(frozen=True)
class RemoteRun:
    """A run on its way to a worker. Only there is it unpickled, which may itself fail."""

    problem_key: str
    run: bytes
    forms: tuple[str, ...]
    policy: RetryPolicy

    @classmethod
    def of(cls, run: Run, policy: RetryPolicy) -> "RemoteRun":
        return cls(run.subject.key, pickled(run), run.forms, policy)

    def carry_out(self, pool: ProcessPool, problem: bytes) -> list[Outcome]:
        return self.policy.run(partial(self._attempt, pool, problem))

    def _attempt(self, pool: ProcessPool, problem: bytes) -> list[Outcome]:
        limit = self.policy.time_limit
        began = time.monotonic()
        try:
            return pool.call(self._in_worker, self.problem_key, problem)
        except PoolClosedError as error:
            raise ExecutorError(str(error)) from error
        except WorkerDiedError as death:
            is_late = limit is not None and time.monotonic() - began >= limit
            if is_late and death.status == _OVERTIME_STATUS:
                return failed(self.forms, f"it passed the time limit of {limit:g} s")
            return failed(self.forms, str(death))
        except BaseException as error:
            return [Outcome.of_error(form, error) for form in self.forms]

    def _in_worker(self, problem: Problem | Game) -> list[Outcome]:
        # The parent does without the modules that train, and so starts its workers sooner.
        from grownets.experiments.runs import carry_out

        run = pickle.loads(self.run)
        limit = self.policy.time_limit
        with nullcontext() if limit is None else _deadline(limit):
            return carry_out(problem, run)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """End the process after that long, not counting the time that kernels take to compile.

    faulthandler's watchdog is a C thread, so it also ends code that holds the interpreter's lock.
    """

    class Watchdog(event.Listener):  # type: ignore[misc]
        left = seconds
        since = 0.0
        pauses = 1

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

    watchdog = Watchdog()
    with Path(os.devnull).open("w") as nowhere, event.install_listener(_COMPILING, watchdog):
        watchdog.on_end()
        try:
            yield
        finally:
            watchdog.on_start()
