"""Filling a store with the runs that it lacks."""

import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count, groupby

from grownets._util.errors import check_count
from grownets._util.interrupts import interruptible
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments.executors.contract import Collect, Executor, ExecutorError, RetryPolicy
from grownets.experiments.outcomes import RunRecord
from grownets.experiments.plan import Plan, Run
from grownets.experiments.store import Store

Progress = Callable[[int, int], None]

_MAX_JOBS = 4096


@dataclass(frozen=True, kw_only=True)
class ExecutorConfig:
    """Where and how runs are carried out. No result depends on it."""

    jobs: int | None = None
    scheduler: str | None = None
    policy: RetryPolicy
    isolate: bool = False
    """Use a worker process even for one job, so that a crash is survived."""

    def __post_init__(self) -> None:
        if self.jobs not in (None, -1):
            check_count("jobs", self.jobs, 1, _MAX_JOBS)

    def open(self) -> Executor:
        from loky import cpu_count

        from grownets.experiments.executors import cluster, local

        if self.scheduler is not None:
            return cluster.DaskExecutor(self.scheduler, self.policy)
        if self.jobs == 1 and self.policy.time_limit is None and not self.isolate:
            return local.SerialExecutor(self.policy)
        return local.LocalExecutor(
            self.jobs if self.jobs and self.jobs > 0 else cpu_count(), self.policy
        )


def complete(
    plan: Plan,
    problems: Mapping[str, Problem | Game],
    store: Store,
    executor: ExecutorConfig,
    progress: Progress | None,
) -> int:
    """Carry out each run that is missing or has failed. Returns the number that were not."""
    total = len(plan)
    reused = 0
    with ExitStack() as stack:
        dispatch = _Dispatch(store, stack, executor)

        @interruptible()  # Raises for a Ctrl-C that came when it could not.
        def report() -> None:
            if progress is not None:
                progress(reused + dispatch.stored, total)

        def missing() -> Iterator[Run]:
            nonlocal reused
            for run in plan:
                record = store.get(run)
                if record is not None and record.finished:
                    reused += 1
                    report()
                else:
                    yield run

        backlog = _Backlog(missing())
        while backlog.has_runs() or dispatch.pending:
            if backlog.has_runs() and not dispatch.is_full():
                worker = dispatch.free_worker()
                run = backlog.take(worker)
                dispatch.submit(problems[run.subject.name], run, worker)
            else:
                dispatch.store_next()
            report()
    return reused


class _Backlog:
    """Keeps each worker on one split of the rows, so that it makes the shared search only once."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._splits = (deque(split) for _, split in groupby(runs, lambda run: run.split_key))
        self._next = next(self._splits, None)
        self._begun: dict[int, deque[Run]] = {}

    def has_runs(self) -> bool:
        return self._next is not None or any(self._begun.values())

    def take(self, worker: int) -> Run:
        if not self._begun.get(worker):
            # Once every split is begun, a worker helps with the one that has the most left.
            self._begun[worker] = self._next or max(self._begun.values(), key=len)
            self._next = next(self._splits, None)
        # From opposite ends, two workers need different kernels first, and share the compiling.
        split = self._begun[worker]
        return split.pop() if worker % 2 else split.popleft()


class _Dispatch:
    """Opens the executor on first need, keeps it fed, and stores each run as it ends."""

    def __init__(self, store: Store, stack: ExitStack, executor: ExecutorConfig) -> None:
        self._store = store
        self._stack = stack
        self._config = executor
        self._ended: queue.SimpleQueue[tuple[Run, int, Collect]] = queue.SimpleQueue()
        self._opened: Executor | None = None
        self._busy: set[int] = set()
        self.pending = 0
        self.stored = 0

    @property
    def _executor(self) -> Executor:
        if self._opened is None:
            self._opened = self._config.open()
            self._stack.callback(self._opened.close)
            self._stack.callback(self._store_ended)
        return self._opened

    def is_full(self) -> bool:
        return not self._ended.empty() or self.pending >= self._executor.capacity()

    def free_worker(self) -> int:
        """A cluster places each run itself, so there all count as one worker."""
        if self._config.scheduler is not None:
            return 0
        return next(worker for worker in count() if worker not in self._busy)

    def submit(self, problem: Problem | Game, run: Run, worker: int) -> None:
        self.pending += 1
        self._busy.add(worker)
        self._executor.submit(
            problem, run, worker, lambda collect: self._ended.put((run, worker, collect))
        )

    def store_next(self) -> None:
        """Store one run, or return within a second."""
        try:
            run, worker, collect = self._ended.get(timeout=1)
        except queue.Empty:
            self._executor.capacity()
            return
        names = {"problem": run.subject.name, "method": run.method.label}
        self._store.put(RunRecord(key=run.key, seed=run.seed, outcomes=tuple(collect()), **names))
        self._busy.discard(worker)
        self.pending -= 1
        self.stored += 1

    def _store_ended(self) -> None:
        """Keep what had ended when an interruption came."""
        while not self._ended.empty():
            with suppress(ExecutorError):
                self.store_next()
