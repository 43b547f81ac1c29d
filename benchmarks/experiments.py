"""The long experiment is backprop, cascade and OBD on concrete, in all forms, beside the
yardsticks, over repeats of five folds. It is run by `gn.compare(..., isolate=True, out=FOLDER)`, as
the command runs it, with kernels already compiled. Times include starting the workers, storing the
runs and drawing the report, but not the caller's imports; the last rerun repeats a whole command.
Starting and drawing take about five seconds on any number of jobs: a shorter run gains less.

A tiny run is one step of a trainer on XOR. Its overhead is the time of the whole experiment, on one
worker and with a result folder, less the time of the same runs in a bare loop. Memory is resident
size, after a tenth of the runs and after all of them.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets._util.threads import single_threaded
from grownets.experiments.runs import carry_out

TITLE = "Experiments"

_METHODS = ["backprop", "cascade", "obd"]
# One job then takes about two minutes, which dwarfs the five seconds of starting and drawing.
_REPEATS = 4


@dataclass(frozen=True)
class Tiny:
    def steps(self, job: Any, rng: Any, state: Any = None) -> Any:
        weights = rng.normal(size=(job.inputs, job.outputs))
        yield gn.Step(gn.Network.from_layers([weights], None, ["identity"]))


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def _long(folder: Path, repeats: int) -> list[list[str]]:
    problem = gn.load_problem("concrete")

    def compare(jobs: int) -> Any:
        out = folder / f"jobs-{jobs}"
        return gn.compare(problem, _METHODS, repeats=repeats, jobs=jobs, isolate=True, out=out)

    gn.compare(problem.subset(slice(100)), _METHODS, folds=2, jobs=1, out=folder / "warm-up")
    (first, one), (second, two) = _timed(lambda: compare(1)), _timed(lambda: compare(2))
    same = first.table.drop(columns="seconds").equals(second.table.drop(columns="seconds"))
    rerun = _timed(lambda: compare(1))[1]
    call = [sys.executable, "-m", "grownets", "compare", "concrete", "--repeats", str(repeats)]
    call += ["--methods", ",".join(_METHODS), "--out", str(folder / "jobs-1")]
    subprocess.run(call, capture_output=True, check=True)  # The report now quotes the command.
    command = _timed(lambda: subprocess.run(call, capture_output=True, check=True))[1]
    speed = f"{one / two:.2f}× ({one:.1f} s, {two:.1f} s)"
    return [
        [f"2 jobs against 1, on {len(first.plan)} runs", speed],
        ["Their tables, times aside", "identical" if same else "different"],
        ["A rerun against 1 job", f"{rerun / one:.1%} ({rerun:.2f} s)"],
        ["A rerun as a command", f"{command / one:.1%} ({command:.2f} s)"],
    ]


def _tiny(folder: Path, count: int) -> list[list[str]]:
    problem, process = gn.load_problem("xor"), psutil.Process()
    memory: dict[int, tuple[float, float]] = {}

    def watch(done: int, total: int) -> None:
        if done in (total // 10, total):
            worker = max(child.memory_info().rss for child in process.children())
            memory[done] = (process.memory_info().rss / 2**20, worker / 2**20)

    options = {"forms": "network", "yardsticks": (), "jobs": 1, "isolate": True, "progress": watch}
    comparison, whole = _timed(
        lambda: gn.compare(problem, Tiny(), repeats=count, out=folder / "tiny", **options)
    )
    if comparison.failures:
        raise RuntimeError(comparison.failures[0])
    sample = list(comparison.plan)[::10]
    with single_threaded():
        bare = _timed(lambda: [carry_out(problem, run) for run in sample])[1] / len(sample)
    overhead = f"{1000 * (whole / count - bare):.1f} ms, beside {1000 * bare:.1f} ms of work"
    sizes = zip(("caller", "worker"), *memory.values(), strict=True)
    return [
        [f"Overhead for each of {count:,} tiny runs", overhead],
        *([f"The {who}'s memory", f"{a:.0f} MiB, then {b:.0f} MiB"] for who, a, b in sizes),
    ]


def run(options: Options) -> str:
    with tempfile.TemporaryDirectory() as name:
        rows = _long(Path(name), 1 if options.quick else _REPEATS)
        rows += _tiny(Path(name), 500 if options.quick else 10_000)
    return markdown_table(["Measure", "Measured"], rows)
