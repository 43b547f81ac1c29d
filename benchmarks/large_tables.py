"""A CSV file of eight number columns, one category and a target, at two sizes. Each job runs in a
process of its own. Times are CPU time, the best of three runs in turn with the peer's, without
start-up and compiling; memory is the process's peak. Reading is set beside `pandas.read_csv`, which
checks none of what `read_table` checks. The quoted file has its text in quotes, as R writes it.
Predicting is the whole command, from CSV to CSV, with a formula of 20 terms, beside pandas reading
the table and writing the same predictions. One row is `predict` on a DataFrame, beside scikit-
learn's `LinearRegression` on the number columns. Comparing is cascade in all five forms and the
baselines, on two folds and one core, and is run once.
"""

import contextlib
import csv
import multiprocessing
import resource
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.cli import main

TITLE = "Large tables"

Job = Callable[[Path], Callable[[], object]]


def _write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=(rows, 8)), rng.integers(3, size=rows)
    y = np.tanh(x[:, 0] * x[:, 1]) + x[:, 2] + kind + rng.normal(0, 0.1, rows)
    frame = pd.DataFrame(x, columns=list("abcdefgh")).round(4)
    frame = frame.assign(kind=np.array(["red", "green", "blue"])[kind], y=y.round(4))
    frame.to_csv(path, index=False)
    frame.to_csv(path.with_suffix(".quoted"), index=False, quoting=csv.QUOTE_NONNUMERIC)


def _pandas_read(path: Path) -> Callable[[], object]:
    return lambda: pd.read_csv(path)


def _pandas_read_and_write(path: Path) -> Callable[[], object]:
    # The file that `_predict` wrote ends with its notes.
    predictions = pd.read_csv(path.with_suffix(".out"), nrows=len(pd.read_csv(path)))
    return lambda: (pd.read_csv(path), predictions.to_csv(path.with_suffix(".peer"), index=False))


def _read(path: Path) -> Callable[[], object]:
    return lambda: gn.read_table(path, "y")


def _compare(path: Path) -> Callable[[], object]:
    problem = gn.read_table(path, "y")
    return lambda: gn.compare(problem, [gn.Cascade(max_units=5)], folds=2, jobs=1)


def _predict(path: Path) -> Callable[[], object]:
    def call() -> None:
        with (
            path.with_suffix(".out").open("w") as out,
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(out),
            contextlib.suppress(SystemExit),
        ):
            main(["predict", str(path.with_name("formula.json")), str(path)])

    return call


def _cpu_seconds(call: Callable[[], object], repeats: int = 3, calls: int = 1) -> float:
    return min(timeit.repeat(call, timer=time.process_time, repeat=repeats, number=calls)) / calls


def _measure(job: Job, peer: Job | None, path: Path) -> tuple[float, float, float | None]:
    """The job's seconds and peak memory, and its time as a multiple of the peer's."""
    job(path.with_stem("warm-up"))()
    call = job(path)
    first = _cpu_seconds(call, repeats=1)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if peer is None:
        return first, memory, None
    # They take turns, so that a slow spell of the machine falls on both.
    calls = call, peer(path)
    own, other = np.min([[_cpu_seconds(each, repeats=1) for each in calls] for _ in range(3)], 0)
    return own, memory, own / other


def _one_row(folder: Path) -> str:
    frame, model = pd.read_csv(folder / "warm-up.csv"), gn.load(folder / "formula.json")
    numbers = frame.drop(columns=["kind", "y"])
    linear = LinearRegression().fit(numbers, frame["y"])
    row, number_row = frame.head(1), numbers.head(1)
    own = _cpu_seconds(lambda: model.predict(row), calls=200)
    peer = _cpu_seconds(lambda: linear.predict(number_row), calls=200)
    return f"One row takes {1000 * own:.2f} ms, which is {own / peer:.2f}× scikit-learn's time."


def run(options: Options) -> str:
    sizes = (10_000, 100_000) if options.quick else (100_000, 1_000_000)
    jobs: list[tuple[str, str, Job, Job | None]] = [
        ("reading", "csv", _read, _pandas_read),
        ("reading, quoted", "quoted", _read, _pandas_read),
        ("predicting", "csv", _predict, _pandas_read_and_write),
        ("comparing", "csv", _compare, None),
    ]
    lines = []
    # A child of the fork server does not inherit this process's peak memory.
    context = multiprocessing.get_context("forkserver")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        folder = Path(name)
        for rows in sizes:
            _write_table(folder / f"{rows}.csv", rows)
        _write_table(folder / "warm-up.csv", 500)
        network = gn.train(gn.read_table(folder / "warm-up.csv", "y"), "cascade").network
        gn.deconstruct(network, terms=20).save(folder / "formula.json")
        for label, suffix, job, peer in jobs:
            paths = [folder / f"{rows}.{suffix}" for rows in sizes]
            small, large = (pool.submit(_measure, job, peer, path).result() for path in paths)
            ratio = "" if large[2] is None else f"{large[2]:.1f}×"
            costs = [f"{seconds:.2f} s, {memory:,.0f} MiB" for seconds, memory, _ in (small, large)]
            lines.append([label, *costs, f"{large[0] / small[0]:.1f}×", ratio])
        one_row = _one_row(folder)
    heads = ["Job", *(f"{rows:,} rows" for rows in sizes), "Growth in time", "Time against pandas"]
    return f"{markdown_table(heads, lines)}\n\n{one_row}"
