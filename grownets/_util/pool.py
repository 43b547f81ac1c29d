"""The process pool, for an experiment's runs and a game's episodes.

Each worker is a loky process with a pipe of its own. In a shared executor, one death would fail
every call under way, and would not tell which call caused it. This module imports little, so that
a new worker is soon watching its parent.
"""

import atexit
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import cloudpickle
import psutil
from loky.backend import get_context

from grownets._util.errors import InputError, names_flags, naming_flags

T = TypeVar("T")

# A Dask worker whose client has died never closes its pool, so idle processes end by themselves.
_IDLE_SECONDS = 120
_ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}
# glibc would hand each large temporary back to the system, and fault its pages in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
# Python's 700 makes it walk the libraries' million objects again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
_RETIRED = b"retired"


class PoolClosedError(RuntimeError):
    """The pool was closed before the call ended."""


class WorkerDiedError(RuntimeError):
    """A worker ended during a call. A negative `status` is the signal that killed it."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        if self.status >= 0:
            return f"its worker died with status {self.status}"
        names = {int(each): each.name for each in signal.Signals}
        name = names.get(-self.status, f"signal {-self.status}")
        hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
        return f"its worker was killed by {name}{hint}"


def pickled(value: object) -> bytes:
    """For sending to a worker. Nothing pickled is ever written to a file or read from one."""
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(f"{value!r} cannot be sent to a worker: {error}") from error


class ProcessPool:
    """Keeps one single-threaded process for each thread that is in `call` at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._closed = False
        self._idle: list[_Worker] = []
        self._workers: set[_Worker] = set()
        self._names_flags = names_flags()
        # Only this process holds the writing end, so the system closes it however this one dies.
        # The parent's process ID would not tell: on Windows it stays the same after its death.
        self._lifeline, self._lifeline_held = Pipe(duplex=False)
        atexit.register(self.close)

    def call(self, function: Callable[[Any], T], key: str, shared: bytes) -> T:
        """Return `function(value)` from a worker, or raise what it raised there.

        `shared` is the pickled value. A worker receives it only when `key` changes.
        Call this from a helper thread, because it masks Ctrl-C in the calling one.
        """
        request = pickled(function)
        reply = _RETIRED
        while reply == _RETIRED:
            worker = self._take()
            try:
                reply = worker.exchange(request, key, shared)
            except (EOFError, OSError):
                status = self._discard(worker)
                if self._closed:
                    raise PoolClosedError("the workers were stopped") from None
                raise WorkerDiedError(status) from None
            if reply == _RETIRED:
                self._discard(worker)
        self._idle.append(worker)
        result: T
        result, error = pickle.loads(reply)
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        """Kill the workers, and any processes that they started."""
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.kill()
            self._workers.clear()
            self._idle.clear()
            self._lifeline.close()
            self._lifeline_held.close()
        atexit.unregister(self.close)

    def _take(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise PoolClosedError("the workers were stopped")
            if self._idle:
                return self._idle.pop()
            worker = _Worker(self._lifeline, self._names_flags)
            self._workers.add(worker)
            return worker

    def _discard(self, worker: "_Worker") -> int:
        # The pipe closes while the interpreter is still shutting down, before its status is set.
        worker.wait(seconds=2)
        with self._lock:
            self._workers.discard(worker)
            return worker.kill()


class _Worker:
    """The parent's side of one process."""

    def __init__(self, lifeline: Connection, flags: bool) -> None:
        if hasattr(signal, "pthread_sigmask"):
            # The process inherits the mask, so Ctrl-C cannot reach it while it starts.
            # Starting the tracker clears the mask, so that comes first.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        self._key: str | None = None
        self._pipe, far_end = Pipe()
        self._process = get_context("loky").Process(
            target=_serve, args=(far_end, lifeline, flags), env=_ONE_THREAD | _KEEP_FREED_MEMORY
        )
        with far_end:
            self._process.start()

    def exchange(self, request: bytes, key: str, shared: bytes) -> bytes:
        with suppress(OSError):  # If the process has ended, reading tells whether it retired.
            self._pipe.send_bytes(b"" if key == self._key else shared)
            self._pipe.send_bytes(request)
        self._key = key
        return self._pipe.recv_bytes()

    def wait(self, seconds: float) -> None:
        wait([self._process.sentinel], seconds)

    def kill(self) -> int:
        """Returns the exit status, which is the process's own if it had already ended."""
        if self._process.is_alive():
            with suppress(psutil.Error):
                parent = psutil.Process(self._process.pid)
                for process in (parent, *parent.children(recursive=True)):
                    with suppress(psutil.Error):
                        process.kill()
        self._process.join()
        return int(self._process.exitcode)


def _serve(pipe: Connection, lifeline: Connection, flags: bool) -> None:
    """The worker's side: answer calls until the parent is gone or none has come for long."""
    # Ctrl-C and a batch system's SIGTERM reach every process, and are the parent's to handle.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    # What a user's code prints must not end up among the results.
    with suppress(OSError):
        os.dup2(2, 1)
    sys.stdout = sys.stderr
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    value = None
    unopened = b""
    with suppress(EOFError, OSError), naming_flags(flags):
        while pipe.poll(_IDLE_SECONDS):
            unopened = pipe.recv_bytes() or unopened
            request = pipe.recv_bytes()
            try:
                if unopened:
                    value = None  # Frees one table before the next is opened.
                    value = pickle.loads(unopened)
                    unopened = b""
                reply = pickled((pickle.loads(request)(value), None))
            except BaseException as error:
                reply = _pickled_failure(error)
            pipe.send_bytes(reply)
        pipe.send_bytes(_RETIRED)


def _pickled_failure(error: BaseException) -> bytes:
    trace = "In a worker process:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickled(error))
    except Exception:  # Its class needs arguments that it does not keep.
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, InputError):
        error.add_note(trace)
    return pickled((None, error))


def _exit_with_parent(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)
