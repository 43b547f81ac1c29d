"""Running on a Dask cluster.

Each thread of a Dask worker hands its run to a process of its own, as on one machine. So the time
limit, the retries and the thread limits are the same, and a run that crashes spares the cluster.
"""

import logging
import multiprocessing
import re
import threading
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from grownets._util.errors import InputError, names_flags, naming_flags
from grownets._util.pool import ProcessPool, pickled
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments.executors.contract import (
    Ended,
    Executor,
    ExecutorError,
    RetryPolicy,
    failed,
)
from grownets.experiments.executors.worker import RemoteRun
from grownets.experiments.keys import source_key
from grownets.experiments.outcomes import Outcome
from grownets.experiments.plan import Run

SECONDS_TO_CONNECT = 10
SECONDS_WITHOUT_WORKERS = 600

_ADDRESS = re.compile(r"(\w+://)?[^\s/]+:\d{1,5}")
_log = logging.getLogger("grownets")


class DaskExecutor(Executor):
    def __init__(self, address: str, policy: RetryPolicy) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("a scheduler needs Dask: pip install 'grownets[cluster]'") from error
        if not _ADDRESS.fullmatch(str(address)):
            raise InputError(f"a scheduler's address is like tcp://HOST:PORT, not {address!r}")
        try:
            self._client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self._policy = policy
        self._session = uuid.uuid4().hex
        self._problem: dict[str, Any] = {}
        self._futures: set[Any] = set()
        self._threads = 0
        self._counted = -1.0
        self._idle_since: float | None = None

    def capacity(self) -> int:
        """It follows the cluster, as workers come and go."""
        now = time.monotonic()
        if now - self._counted > 1:
            try:
                self._threads = sum(self._client.nthreads().values())
                self._counted = now
            except Exception as error:
                raise ExecutorError("lost the connection to the Dask scheduler") from error
        if self._threads:
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = now
            _log.warning("Waiting for a Dask worker to join.")
        elif now - self._idle_since > SECONDS_WITHOUT_WORKERS:
            raise ExecutorError(f"the cluster has had no worker for {SECONDS_WITHOUT_WORKERS} s")
        return 2 * self._threads

    def submit(self, problem: Problem | Game, run: Run, worker: int, ended: Ended) -> None:
        key = run.subject.key
        remote = RemoteRun.of(run, self._policy)
        if key not in self._problem:
            # As a task, it stays with the scheduler. Scattered data would be lost with its worker.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._problem = {key: self._submit("problem", bytes, pickled(problem))}
        work = partial(_work, self._session, source_key(), names_flags(), remote)
        future = self._submit("run", work, self._problem[key])
        self._futures.add(future)
        future.add_done_callback(lambda _: ended(partial(self._collect, future, run)))

    def close(self) -> None:
        with suppress(Exception):
            if self._client.status == "running":
                self._client.cancel(list(self._futures))
                self._client.run(_end_session, self._session, on_error="ignore")
        self._client.close()

    def _submit(self, kind: str, function: Callable[..., Any], argument: object) -> Any:
        try:
            return self._client.submit(function, argument, key=f"{kind}-{uuid.uuid4().hex}")
        except Exception as error:
            raise ExecutorError("lost the connection to the Dask scheduler") from error

    def _collect(self, future: Any, run: Run) -> list[Outcome]:
        from distributed import KilledWorker

        self._futures.discard(future)
        try:
            return list(future.result())
        except KilledWorker:
            return failed(run.forms, "every Dask worker that took it was lost")
        except ExecutorError:
            raise
        except Exception as error:
            raise ExecutorError(f"the cluster could not carry out a run: {error}") from error


# What follows runs on the Dask workers.

_pools: dict[str, ProcessPool] = {}
_pools_lock = threading.Lock()


def _work(
    session: str, source: str, flags: bool, remote: RemoteRun, problem: bytes
) -> list[Outcome]:
    if source != source_key():
        raise ExecutorError("a Dask worker has another version of grownets: install one on all")
    # Dask marks its workers as daemons, which may not start processes that could outlive them.
    # These cannot: they watch their parent.
    multiprocessing.current_process().daemon = False
    with naming_flags(flags):
        return remote.carry_out(_pool(session), problem)


def _end_session(session: str) -> None:
    # The closed pool stays, to turn away a run that was still on its way.
    _pool(session).close()


def _pool(session: str) -> ProcessPool:
    with _pools_lock:
        if session not in _pools:
            _pools[session] = ProcessPool()
        return _pools[session]
