"""A quick trainer that logs each start, and misbehaves when told to. Workers can import it."""

import ctypes
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numba
import psutil
import threadpoolctl

import grownets as gn


@dataclass(frozen=True, kw_only=True)
class Unruly:
    """A file `folder/N` names the fault of the Nth start. `always` is the fault of every start."""

    folder: str = ""
    always: str = ""

    def steps(self, job, rng, state=None):
        weights = rng.normal(size=(job.inputs, job.outputs))
        fault = self._log(f"{weights.flat[0]}") if self.folder else self.always
        if fault == "raise":
            raise RuntimeError("no luck")
        if fault == "refuse":
            raise gn.InputError("not for me")
        if fault == "interrupt":
            yield gn.Step(gn.Network.from_layers([weights], None, ["identity"]))
            raise KeyboardInterrupt
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "freeze":
            ctypes.PyDLL(None).sleep(600)  # It keeps the interpreter's lock.
        if fault == "sleep":
            time.sleep(600)
        print("chatter")
        yield gn.Step(gn.Network.from_layers([weights], None, ["identity"]), epochs=1)

    def _log(self, run):
        blas = max(each["num_threads"] for each in threadpoolctl.threadpool_info())
        line = f"{run} {os.getpid()} {os.getppid()} {blas} {numba.config.NUMBA_NUM_THREADS}\n"
        with Path(self.folder, "log").open("a") as log:
            log.write(line)
        lines = Path(self.folder, "log").read_text().splitlines(keepends=True)
        order = Path(self.folder, str(len(lines) - lines[::-1].index(line)))
        return order.read_text() if order.exists() else self.always


class Script:
    """The test's side of an Unruly trainer."""

    def __init__(self, folder):
        folder.mkdir()
        self._folder, self.trainer = folder, Unruly(folder=str(folder))

    def restart(self, faults=None):
        for file in self._folder.iterdir():
            file.unlink()
        for start, fault in (faults or {}).items():
            (self._folder / str(start)).write_text(fault)

    @property
    def starts(self):
        """For each start: its run, process, parent process, BLAS threads and numba threads."""
        log = self._folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [(run, *map(int, rest)) for run, *rest in map(str.split, lines)]

    @property
    def runs(self):
        return [start[0] for start in self.starts]


def alive(pids):
    def lives(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in pids if lives(pid)]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
