"""Worker processes that may hang or die.

Each has an executor of its own from joblib's loky. In a shared one, a death would fail every run
that is under way, and not tell which of them caused it.
"""

import re
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from grownets._util.lifeline import Lifeline
from grownets.experiments.executors import worker
from grownets.experiments.executors.contract import EngineError, Policy, failed
from grownets.experiments.keys import pickled
from grownets.experiments.outcomes import Outcome
from grownets.experiments.plan import Run

_IDLE_SECONDS = 120
_ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}
# glibc would hand each large temporary back to the system, and fault its pages in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


@dataclass(frozen=True)
class Task:
    """A run on its way to a worker. Only there is it unpickled, which may itself fail."""

    problem_key: str
    run: bytes
    forms: tuple[str, ...]
    policy: Policy

    @classmethod
    def of(cls, run: Run, policy: Policy) -> "Task":
        return cls(run.subject.key, pickled(run), run.forms, policy)


class Pool:
    """Keeps one process for each thread that is in `carry_out` at once."""

    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), False
        self._lifeline = Lifeline()
        self._idle: list[Any] = []
        self._executors: set[Any] = set()

    def carry_out(self, task: Task, problem: bytes) -> list[Outcome]:
        return task.policy.persist(partial(self._attempt, task, problem))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for executor in self._executors:
                executor.shutdown(kill_workers=True)
            self._executors.clear()
            self._idle.clear()
            self._lifeline.close()

    def _attempt(self, task: Task, problem: bytes) -> list[Outcome]:
        executor, limit, began = self._take(), task.policy.time_limit, time.monotonic()
        attempt = partial(worker.attempt, task.problem_key, task.run, limit)
        try:
            # A process that was idle for long has ended, and its successor starts afresh.
            while (outcomes := self._call(executor, attempt)) is None:
                self._call(executor, partial(worker.receive, task.problem_key, problem))
                began = time.monotonic()
        except BrokenProcessPool as death:
            overtime = limit if limit is not None and time.monotonic() - began >= limit else None
            executor.shutdown(kill_workers=True)
            with self._lock:
                self._executors.discard(executor)
            return failed(task.forms, _cause(death, overtime))
        except BaseException as error:
            if self._closed:
                raise EngineError("the workers were stopped") from error
            outcomes = [Outcome.of_error(form, error) for form in task.forms]
        self._idle.append(executor)
        return list(outcomes)

    def _take(self) -> Any:
        with self._lock:
            if self._closed:
                raise EngineError("the workers were stopped")
            if self._idle:
                return self._idle.pop()
            executor = ProcessPoolExecutor(
                1,
                timeout=_IDLE_SECONDS,
                initializer=worker.start,
                initargs=(self._lifeline.end,),
                env=_ONE_THREAD | _KEEP_FREED_MEMORY,
            )
            self._executors.add(executor)
            return executor

    def _call(self, executor: Any, function: Callable[[], Any]) -> Any:
        if hasattr(signal, "pthread_sigmask"):
            # A process inherits this from the thread that starts it. So Ctrl-C, which a terminal
            # sends to them all, reaches only the parent.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        with self._lock:
            future = executor.submit(function)
        return future.result()


def _cause(death: Exception, overtime: float | None) -> str:
    found = re.search(r"\{(\w+)\((-?\d+)\)\}", str(death))
    name, status = (found[1], int(found[2])) if found else (None, None)
    if overtime is not None and status in (None, worker.OVERTIME_STATUS):
        return f"it passed the time limit of {overtime:g} s"
    if status is None:
        return "its worker died"
    if status >= 0:
        return f"its worker died with status {status}"
    return f"its worker was killed by {name}" + ", perhaps for lack of memory" * (name == "SIGKILL")
