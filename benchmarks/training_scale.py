"""Every trainer on 10,000 and on 100,000 rows of 20 inputs, on one thread.

The target is a smooth function of five of the inputs, plus noise. Each trainer has a process of
its own, and is cut short after 8 steps. The pruners start from a network of 8 units. Time per
epoch is the processor time of `gn.train` over its epochs, so it includes setting up. Allocated
memory is the peak that `tracemalloc` sees in a second run. Resident memory is the process's peak,
libraries included.
"""

import multiprocessing
import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets._util.threads import single_threaded
from grownets.trainers.contract import Steps, Trainer
from grownets.trainers.registry import as_trainer, method_names

TITLE = "Training at scale"

_INPUTS, _STEPS = 20, 8


@dataclass(frozen=True, kw_only=True)
class _CutShort:
    trainer: Trainer

    continues: ClassVar[bool] = True

    def steps(self, job: Any, rng: np.random.Generator, state: Any = None) -> Steps:
        yield from islice(self.trainer.steps(job, rng), _STEPS)
        return None


def run(options: Options) -> str:
    sizes, rows = (1_000, 10_000) if options.quick else (10_000, 100_000), []
    # A spawned process would report this one's peak memory as its own. A server's child does not.
    context = multiprocessing.get_context("forkserver")
    for name in method_names():
        with ProcessPoolExecutor(1, mp_context=context) as pool:
            small, large = pool.submit(_measure, name, sizes).result()
        slower, bigger = large[0] / small[0], large[1] / small[1]
        rows.append(
            [
                name,
                f"{1000 * small[0]:.1f} to {1000 * large[0]:.1f}",
                f"{slower:.1f}",
                f"{small[1]:.1f} to {large[1]:.1f}",
                f"{bigger:.1f}",
                f"{large[2]:.0f}",
            ]
        )
    headings = ["Trainer", "ms per epoch", "Growth", "Allocated MiB", "Growth", "Resident MiB"]
    return f"From {sizes[0]:,} to {sizes[1]:,} rows.\n\n{markdown_table(headings, rows)}"


def _measure(name: str, sizes: tuple[int, ...]) -> list[tuple[float, float, float]]:
    """For each size: seconds per epoch, the mebibytes allocated, and the most resident so far."""
    _seconds_per_epoch(name, 300)  # Loads the kernels.
    unit, figures = 2**20 if sys.platform == "darwin" else 2**10, []
    for rows in sizes:
        seconds = _seconds_per_epoch(name, rows)
        tracemalloc.start()
        _seconds_per_epoch(name, rows)
        allocated = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        figures.append(
            (seconds, allocated, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)
        )
    return figures


def _seconds_per_epoch(name: str, rows: int) -> float:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, _INPUTS))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + np.tanh(x[:, 3] - x[:, 4]) + rng.normal(0, 0.3, rows)
    problem, trainer = gn.Problem(x, y), as_trainer(name)
    with single_threaded():
        start = None
        if isinstance(trainer, gn.Prune):
            start = gn.train(problem, gn.Backprop(hidden=(8,), epochs=5)).network
        began = time.process_time()
        epochs = gn.train(problem, _CutShort(trainer=trainer), start=start).epochs
    return (time.process_time() - began) / epochs
