"""Each feature runs on a small input and on one ten times as large, through every interface that
has it. The inputs are random, and no default was tuned on them: a table of six numbers, some of
them missing, and a category, and networks with three inputs and two hidden layers.

Times are CPU seconds on one thread. Each call is timed after a first call, on data that is
already in memory. Memory is the peak of its process, libraries included. The command is a whole
fresh process on the large input, so it also starts Python, loads the kernels, and reads and writes
the files. Estimators and peers run on the large input too.
"""

import multiprocessing
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import grownets as gn
from benchmarks.harness import Options, best_seconds, markdown_table

TITLE = "Every interface"

_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
_BOX = gn.Box([-1] * 3, [1] * 3)
_BOX_OPTION = "--box=-1:1,-1:1,-1:1"
# A call that takes longer than this is timed once.
_REPEATED_BELOW = 0.5


@dataclass
class _Inputs:
    """What the features work on, at one size. Each is made, and saved, when it is first used."""

    size: int

    @cached_property
    def frame(self) -> Any:
        rng = np.random.default_rng(18)
        x = rng.uniform(0.5, 4, (self.size, 6))
        site = rng.integers(4, size=self.size)
        y = x[:, 0] * np.sqrt(x[:, 1]) + 2 * np.exp(-x[:, 2]) * x[:, 3] + (site == 2)
        x[rng.random(self.size) < 0.03, 3] = np.nan
        frame = pd.DataFrame(x, columns=list("abcdef"))
        frame["site"] = np.array(["north", "east", "south", "west"])[site]
        frame["y"] = y + rng.normal(0, 0.2, self.size)
        frame["grade"] = np.array(["low", "fair", "high"])[np.digitize(frame["y"], [3, 5])]
        frame = frame.round(4)
        frame.to_csv("table.csv", index=False)
        return frame

    @cached_property
    def x(self) -> Any:
        return self.frame.drop(columns=["y", "grade"])

    @cached_property
    def amounts(self) -> gn.Problem:
        return gn.Problem(self.x, self.frame["y"])

    @cached_property
    def classes(self) -> gn.Problem:
        return gn.Problem(self.x, self.frame["grade"])

    @cached_property
    def regressor(self) -> Any:
        rows = self.frame.head(1000)
        fitted = gn.Regressor(gn.Backprop(hidden=(8,)), random_state=0)
        fitted.fit(rows[self.x.columns], rows["y"]).network_.save("trained.json")
        return fitted

    @cached_property
    def formula(self) -> gn.Formula:
        problem = self.amounts.subset(np.arange(300))
        formula = gn.find_formula(problem, symbols=8, teacher=False).formula
        formula.save("formula.json")
        return formula

    def _random_network(self, activation: str) -> gn.Network:
        rng = np.random.default_rng(18)
        width = round(self.size**0.5) - 3
        shapes = [(3, width), (width, width), (width, 1)]
        weights = [rng.normal(0, shape[0] ** -0.5, shape) for shape in shapes]
        biases = [rng.normal(0, 0.2, shape[1]) for shape in shapes]
        network = gn.Network.from_layers(weights, biases, [activation, activation, "identity"])
        network.save(f"{activation}.json")
        gn.export(network, f"{activation}.onnx")
        return network

    @cached_property
    def tanh(self) -> gn.Network:
        return self._random_network("tanh")

    @cached_property
    def relu(self) -> gn.Network:
        return self._random_network("relu")

    @cached_property
    def rounded(self) -> gn.Network:
        network = replace(self.relu, weight=self.relu.weight.round(3))
        network.save("rounded.json")
        return network

    @cached_property
    def recurrent(self) -> gn.Recurrent:
        rng = np.random.default_rng(18)
        cell = gn.Network.from_layers([rng.normal(0, 0.3, (11, 9))], None, ["tanh"])
        model = gn.Recurrent.of(cell, 8)
        model.save("recurrent.json")
        return model

    @cached_property
    def sequence(self) -> Any:
        rows = np.random.default_rng(18).normal(size=(self.size, 3)).round(4)
        frame = pd.DataFrame(rows, columns=["x1", "x2", "x3"])
        frame.to_csv("sequence.csv", index=False)
        return frame

    @cached_property
    def evolution(self) -> gn.Evolution:
        return _evolve(gn.Neat(population=self.size))


def _evolve(trainer: Any, inputs: int = 4) -> gn.Evolution:
    """Ten generations of a game of 100 steps."""
    search = gn.Evolution(trainer, inputs=inputs, outputs=1, seed=0)
    steps = np.random.default_rng(18).normal(size=(100, inputs))
    for _ in range(10):
        population = search.ask()
        error = np.zeros(len(population))
        for seen in steps:
            actions = population.act(np.tile(seen, (len(population), 1)))
            error += abs(actions[:, 0] - seen[0] * seen[1])
        search.tell(-error)
    return search


def _save_and_load(given: _Inputs) -> None:
    given.evolution.save("run.json")
    gn.Evolution.load("run.json")


def _analyze(given: _Inputs) -> None:
    from grownets.reports.analysis import write_page

    write_page(gn.analyze(given.regressor.network_, given.amounts), "page.html")


def _onnxruntime_session(given: _Inputs) -> None:
    import onnxruntime

    onnxruntime.InferenceSession("tanh.onnx")


def _step_pendulum(given: _Inputs) -> None:
    import gymnasium

    environment = gymnasium.make("Pendulum-v1")
    for step in range(given.size):
        if step % 200 == 0:
            environment.reset(seed=step)
        environment.step(np.zeros(1, np.float32))


_Call = Callable[[_Inputs], object]


@dataclass(frozen=True)
class _Feature:
    title: str
    size: int
    unit: str
    python: _Call
    command: str = ""
    beside: tuple[str, _Call] | None = None
    """An estimator or a peer that does the same job, with its name."""


_AMOUNTS = "table.csv --target y --ignore grade"
_FEATURES = {
    "smallest": _Feature(
        "`Smallest`",
        500,
        "rows",
        lambda given: gn.train(given.amounts),
        f"train {_AMOUNTS} --out out.json",
        ("`Regressor`", lambda given: gn.Regressor(random_state=0).fit(given.x, given.frame["y"])),
    ),
    "cascade": _Feature(
        "`Cascade`, three classes",
        2000,
        "rows",
        lambda given: gn.train(given.classes, "cascade"),
        "train table.csv --target grade --ignore y --method cascade --out out.json",
        (
            "`Classifier`",
            lambda given: gn.Classifier("cascade", random_state=0).fit(
                given.x, given.frame["grade"]
            ),
        ),
    ),
    "prune": _Feature(
        "Backprop and pruning",
        1000,
        "rows",
        lambda given: gn.train(given.amounts, "obs"),
        f"train {_AMOUNTS} --method obs --out out.json",
        (
            "`Regressor`",
            lambda given: gn.Regressor("obs", random_state=0).fit(given.x, given.frame["y"]),
        ),
    ),
    "formula": _Feature(
        "A formula of 12 symbols",
        500,
        "rows",
        lambda given: gn.find_formula(given.amounts, symbols=12),
        f"formula {_AMOUNTS} --symbols 12",
        (
            "`Regressor`",
            lambda given: gn.Regressor(symbols=12, random_state=0).fit(given.x, given.frame["y"]),
        ),
    ),
    "polynomial": _Feature(
        "A polynomial of 20 terms",
        2000,
        "rows",
        lambda given: gn.deconstruct(given.regressor.network_, domain=given.x, terms=20),
        "deconstruct trained.json --data table.csv --terms 20",
    ),
    "compare": _Feature(
        "Comparing, two folds",
        500,
        "rows",
        lambda given: gn.compare(
            given.amounts, ["backprop"], forms=["network", "polynomial"], folds=2, jobs=1
        ),
        f"compare {_AMOUNTS} --methods backprop --forms network,polynomial --folds 2 --jobs 1",
    ),
    "analyze": _Feature(
        "The analysis page",
        2000,
        "rows",
        _analyze,
        f"analyze {_AMOUNTS} --model trained.json --out page.html",
    ),
    "predict": _Feature(
        "Predicting with a network",
        30_000,
        "rows",
        lambda given: given.regressor.network_.predict(given.x),
        "predict trained.json table.csv",
        ("`Regressor`", lambda given: given.regressor.predict(given.x)),
    ),
    "intervals": _Feature(
        "A formula's intervals",
        30_000,
        "rows",
        lambda given: given.formula.predict_interval(given.x),
        "predict formula.json table.csv --coverage 0.9",
    ),
    "recurrent": _Feature(
        "A recurrent network",
        30_000,
        "steps",
        lambda given: given.recurrent.predict(given.sequence),
        "predict recurrent.json sequence.csv",
    ),
    "import": _Feature(
        "Importing ONNX",
        10_000,
        "weights",
        lambda given: (given.tanh, gn.load("tanh.onnx")),
        "export tanh.onnx out.onnx",
        beside=("onnxruntime", _onnxruntime_session),
    ),
    "taylor": _Feature(
        "Taylor series, degree 5",
        1000,
        "weights",
        lambda given: gn.taylor(given.tanh, 5),
        "deconstruct tanh.json --taylor 5",
    ),
    "averaged": _Feature(
        "Averaged series, degree 3",
        1000,
        "weights",
        lambda given: gn.taylor(given.tanh, 3, average=True, domain=_BOX),
        f"deconstruct tanh.json --taylor 3 --average {_BOX_OPTION}",
    ),
    "flatten": _Feature(
        "Flattening",
        1000,
        "weights",
        lambda given: gn.flatten(given.relu, domain=_BOX),
        f"flatten relu.json {_BOX_OPTION} --out out.json",
    ),
    "prove": _Feature(
        "Proving a rounded copy",
        1000,
        "weights",
        lambda given: gn.prove(given.relu, given.rounded, _BOX, tolerance="1%"),
        f"prove relu.json rounded.json {_BOX_OPTION} --tolerance 1%",
    ),
    "shrink": _Feature(
        "Shrinking to 5%, proven",
        500,
        "weights",
        lambda given: gn.deconstruct(given.tanh, domain=_BOX, tolerance="5%"),
        f"deconstruct tanh.json {_BOX_OPTION} --tolerance 5%",
    ),
    "float": _Feature(
        "C in float32",
        1000,
        "weights",
        lambda given: gn.export(given.tanh, "out.c", dtype="float32"),
        "export tanh.json out.c --dtype float32",
    ),
    "integer": _Feature(
        "C in int16",
        1000,
        "weights",
        lambda given: gn.export(given.relu, "out.c", dtype="int16", box=_BOX),
        f"export relu.json out.c --dtype int16 {_BOX_OPTION}",
    ),
    "policy": _Feature(
        "`Cma` on Pendulum",
        10_000,
        "steps",
        lambda given: gn.train(gn.load_problem("gym:Pendulum-v1"), steps=given.size),
        "train gym:Pendulum-v1 --steps {size} --out out.json",
        beside=("the bare steps", _step_pendulum),
    ),
    "neat": _Feature(
        "Ask and tell, NEAT",
        200,
        "members",
        lambda given: _evolve(gn.Neat(population=given.size)),
    ),
    "cma": _Feature(
        "Ask and tell, `Cma`",
        100,
        "inputs",
        lambda given: _evolve(gn.Cma(), inputs=given.size),
    ),
    "resume": _Feature("Saving and loading an evolution", 200, "members", _save_and_load),
}


def _seconds(call: _Call, given: _Inputs) -> float:
    first = best_seconds(lambda: call(given), 1, time.process_time)
    if first > _REPEATED_BELOW:
        return first
    return min(first, best_seconds(lambda: call(given), 2, time.process_time))


def _command_seconds(command: str) -> float:
    checkout = str(Path(gn.__file__).parents[1])
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "grownets", *shlex.split(command)],
        env=os.environ | {"PYTHONPATH": checkout},
        check=True,
        capture_output=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _peak_mebibytes() -> float:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def _row(name: str, factor: int, folder: str) -> list[str]:
    os.chdir(folder)
    warnings.simplefilter("ignore", gn.OutsideDomainWarning)
    feature = _FEATURES[name]
    small, large = _Inputs(feature.size), _Inputs(factor * feature.size)
    feature.python(small)
    small_seconds = _seconds(feature.python, small)
    small_memory = _peak_mebibytes()
    for needed in vars(small):
        getattr(large, needed)
    seconds = _seconds(feature.python, large)
    row = [
        feature.title,
        f"{small.size:,} → {large.size:,} {feature.unit}",
        f"{small_seconds:.2g} → {seconds:.2g} s ({seconds / small_seconds:.1f}×)",
        f"{small_memory:.0f} → {_peak_mebibytes():.0f}",
    ]
    command = feature.command.format(size=large.size)
    row.append(f"{_command_seconds(command):.1f} s" if command else "")
    if feature.beside is None:
        return [*row, ""]
    title, call = feature.beside
    call(small)
    return [*row, f"{title}: {_seconds(call, large) / seconds:.2f}×"]


def run(options: Options) -> str:
    rows = []
    # A child of the fork server does not inherit this process's peak memory.
    context = multiprocessing.get_context("forkserver")
    for name in options.only or _FEATURES:
        with (
            mock.patch.dict(os.environ, _ONE_THREAD),
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, context) as pool,
        ):
            rows.append(pool.submit(_row, name, 2 if options.quick else 10, folder).result())
        print(*rows[-1], sep=" | ", file=sys.stderr)
    headings = ["Feature", "Input", "Python", "Peak MiB", "Command", "Time against the Python call"]
    return markdown_table(headings, rows)
