"""Running on this machine."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from grownets._util.interrupts import interruptible
from grownets._util.pool import ProcessPool, pickled
from grownets._util.threads import single_threaded
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments.executors.contract import Ended, Executor, RetryPolicy
from grownets.experiments.executors.worker import RemoteRun
from grownets.experiments.plan import Run


class SerialExecutor(Executor):
    """One run at a time in the calling process, where a debugger can follow it."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._limits = ExitStack()
        self._limits.enter_context(single_threaded())

    def capacity(self) -> int:
        return 1

    def submit(self, problem: Problem | Game, run: Run, worker: int, ended: Ended) -> None:
        from grownets.experiments.runs import carry_out

        with interruptible():  # It raises after Ctrl-C, so a run that was cut short is not stored.
            outcomes = self._policy.run(lambda: carry_out(problem, run))
        ended(lambda: outcomes)

    def close(self) -> None:
        self._limits.close()


class LocalExecutor(Executor):
    def __init__(self, jobs: int, policy: RetryPolicy) -> None:
        self._jobs = jobs
        self._policy = policy
        self._threads = ThreadPoolExecutor(jobs)
        self._pools: defaultdict[int, ProcessPool] = defaultdict(ProcessPool)
        # Workers move on to the next problem one by one, so two are in use at a time.
        self._pickled: dict[str, bytes] = {}

    def capacity(self) -> int:
        # No more than are running: a worker goes on only once its last result is stored.
        return self._jobs

    def submit(self, problem: Problem | Game, run: Run, worker: int, ended: Ended) -> None:
        key = run.subject.key
        remote = RemoteRun.of(run, self._policy)
        if key not in self._pickled:
            self._pickled = dict([*self._pickled.items()][-1:]) | {key: pickled(problem)}
        future = self._threads.submit(remote.carry_out, self._pools[worker], self._pickled[key])
        future.add_done_callback(lambda done: ended(done.result))

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
        self._threads.shutdown(cancel_futures=True)
