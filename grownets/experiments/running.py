"""Filling a store with the runs that it lacks."""

import queue
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass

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

        for run in plan:
            record = store.get(run)
            if record is not None and record.finished:
                reused += 1
            else:
                while dispatch.is_full():
                    dispatch.store_next()
                    report()
                dispatch.submit(problems[run.subject.name], run)
            report()
        while dispatch.pending:
            dispatch.store_next()
            report()
    return reused


class _Dispatch:
    """Opens the executor on first need, keeps it fed, and stores each run as it ends."""

    def __init__(self, store: Store, stack: ExitStack, executor: ExecutorConfig) -> None:
        self._store = store
        self._stack = stack
        self._config = executor
        self._ended: queue.SimpleQueue[tuple[Run, Collect]] = queue.SimpleQueue()
        self._opened: Executor | None = None
        self.pending = self.stored = 0

    @property
    def _executor(self) -> Executor:
        if self._opened is None:
            self._opened = self._config.open()
            self._stack.callback(self._opened.close)
            self._stack.callback(self._store_ended)
        return self._opened

    def is_full(self) -> bool:
        return not self._ended.empty() or self.pending >= self._executor.capacity()

    def submit(self, problem: Problem | Game, run: Run) -> None:
        self.pending += 1
        self._executor.submit(problem, run, lambda collect: self._ended.put((run, collect)))

    def store_next(self) -> None:
        """Store one run, or return within a second."""
        try:
            run, collect = self._ended.get(timeout=1)
        except queue.Empty:
            self._executor.capacity()
            return
        names = {"problem": run.subject.name, "method": run.method.label}
        self._store.put(RunRecord(key=run.key, seed=run.seed, outcomes=tuple(collect()), **names))
        self.pending -= 1
        self.stored += 1

    def _store_ended(self) -> None:
        """Keep what had ended when an interruption came."""
        while not self._ended.empty():
            with suppress(ExecutorError):
                self.store_next()
