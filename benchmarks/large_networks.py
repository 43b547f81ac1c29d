"""A 784-256-10 relu network on 10,000 rows, against the two float64 matrix products alone in NumPy.
Both have one thread, and the least processor time of five calls counts.

`Cascade()` on 40 rows of random columns. Memory is the peak that Python's `tracemalloc` sees.
"""

import time
import timeit
import tracemalloc
from collections.abc import Callable

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets._util.threads import single_threaded

TITLE = "Large networks and wide tables"


def run(options: Options) -> str:
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(784, 256)) / 28, rng.normal(size=(256, 10)) / 16
    biases = [rng.normal(size=256), rng.normal(size=10)]
    network = gn.Network.from_layers([first, second], biases, ["relu", "linear"])
    x = rng.normal(size=(10_000, 784))
    with single_threaded():
        ours, numpy = _seconds(lambda: network(x)), _seconds(lambda: x @ first @ second)
        rows = [_wide(columns, rng) for columns in (500, 5000)]
    speed = f"The network takes {ours:.3f} s, which is {ours / numpy:.2f} times NumPy's time."
    return f"{speed}\n\n{markdown_table(['Columns', 'Seconds', 'MB'], rows)}"


def _seconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, timer=time.process_time, repeat=5, number=1))


def _wide(columns: int, rng: np.random.Generator) -> list[str]:
    x = rng.normal(size=(40, columns))
    problem = gn.Problem(x, x[:, 0] > 0)
    seconds = _seconds(lambda: gn.train(problem, gn.Cascade()))
    tracemalloc.start()
    gn.train(problem, gn.Cascade())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{columns:,}", f"{seconds:.2f}", f"{peak / 1e6:.1f}"]
