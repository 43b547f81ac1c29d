"""FANN 2.2 runs through `benchmarks/fann_cascade.c`, with its default Rprop and phase lengths. Both
sides have a pool of 8 symmetric sigmoids and one thread, and are timed in processor seconds. FANN's
time is its training call alone. Ours is the whole `gn.train` call, after a first call that loads
the kernels. FANN's pool has its default steepnesses; on two spirals it also runs with steepness 1
alone, as its own cascade example does. FANN gets the same standardised columns that our trainers
get. `Cascade()` is a variant of the method, with whitening and exact output fits, and
`Cascade.published()` is the method of the paper.

On two spirals (20 seeds) both stop once they find the task solved, or at 40 units. These runs
are brief, so each side's set is timed three times and the quickest counts. On thyroid1 (5 seeds)
both grow 20 units from the training rows. FANN's last network is scored on the test rows; so is
ours, and so is the network that `train` returns, which also draws on the validation rows.
"""

import gc
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table
from grownets._util.threads import single_threaded
from grownets.data import metrics as scores
from grownets.data.logarithms import learn_encoding
from grownets.data.proben1 import read_proben1

TITLE = "Cascade against FANN"

_TRAINING, _TEST = 0, 2


class _Outcome(NamedTuple):
    seconds: float
    units: float
    solved: float
    error: float


def run(options: Options) -> str:
    thyroid = read_proben1(options.outside("data/proben1/thyroid1.dt"))
    with tempfile.TemporaryDirectory() as folder, single_threaded():
        driver = _build(Path(folder))
        rows = [*_spirals(driver, options), *_thyroid(driver, thyroid, options)]
    headings = [
        "Work",
        "Trainer",
        "Outcome",
        "Mean units",
        "Mean ms",
        "Times as long as `Cascade()`",
    ]
    return markdown_table(headings, rows)


def _spirals(driver: Path, options: Options) -> list[list[str]]:
    problem, seeds = gn.load_problem("two-spirals"), options.seeds(20)

    def theirs(*steepness: str) -> _Outcome:
        return _mean([_fann(driver, problem, problem, 40, seed, *steepness) for seed in seeds])

    def grown(trainer: gn.Cascade) -> _Outcome:
        # The collection that importing has made due would take as long as ten runs.
        gc.collect()
        runs = [_train(problem, trainer, seed) for seed in seeds]
        return _mean([_Outcome(s, r.network.hidden_units, bool(r.solved), 0) for s, r in runs])

    gn.train(problem, gn.Cascade())
    names = "`Cascade()`", "`Cascade.published()`", "FANN", "FANN, steepness 1"
    rounds = [
        (grown(gn.Cascade()), grown(gn.Cascade.published()), theirs(), theirs("1"))
        for _ in range(1 if options.quick else 3)
    ]
    outcomes = list(map(min, zip(*rounds, strict=True)))
    rows = []
    for name, outcome in zip(names, outcomes, strict=True):
        solved = f"solved {outcome.solved * len(seeds):.0f} of {len(seeds)}"
        rows.append(["two-spirals", name, solved, *_figures(outcome, outcomes[0])])
    return rows


def _thyroid(driver: Path, problem: gn.Problem, options: Options) -> list[list[str]]:
    units, seeds = (3, range(1)) if options.quick else (20, range(5))
    training, test = (problem.subset(problem.parts == part) for part in (_TRAINING, _TEST))
    theirs = _mean([_fann(driver, training, test, units, seed) for seed in seeds])
    gn.train(problem, gn.Cascade(max_units=1))
    last, returned = [], []
    for seed in seeds:
        seconds, result = _train(problem, gn.Cascade(max_units=units, stall=units), seed)
        for outcomes, network in ((last, result.stages[-1]), (returned, result.network)):
            error = 1 - scores.score(test.targets, network(test.x), True)
            outcomes.append(_Outcome(seconds, network.hidden_units, 0, error))
    ours = _mean(returned)
    return [
        ["thyroid1", name, f"test error {outcome.error:.2%}", *_figures(outcome, ours)]
        for name, outcome in (
            ("`Cascade()`, as returned", ours),
            ("`Cascade()`, last stage", _mean(last)),
            ("FANN", theirs),
        )
    ]


def _train(problem: gn.Problem, trainer: gn.Cascade, seed: int) -> tuple[float, gn.Result]:
    began = time.process_time()
    result = gn.train(problem, trainer, seed=seed)
    return time.process_time() - began, result


def _mean(outcomes: list[_Outcome]) -> _Outcome:
    return _Outcome(*np.mean(outcomes, axis=0))


def _figures(outcome: _Outcome, ours: _Outcome) -> list[str]:
    ratio = "" if outcome.seconds == ours.seconds else f"{outcome.seconds / ours.seconds:.1f}"
    return [f"{outcome.units:.1f}", f"{1e3 * outcome.seconds:,.1f}", ratio]


def _build(folder: Path) -> Path:
    source, driver = Path(__file__).with_name("fann_cascade.c"), folder / "fann_cascade"
    command = ["cc", "-O2", source, "-o", driver, "-lfloatfann", "-lm"]
    if shutil.which("cc") is None or subprocess.run(command, capture_output=True).returncode:
        raise Missing("this needs a C compiler and FANN 2.2: apt-get install gcc libfann-dev")
    return driver


def _fann(
    driver: Path, training: gn.Problem, test: gn.Problem, units: int, seed: int, *steepness: str
) -> _Outcome:
    paths = [driver.with_name(name) for name in ("training.data", "test.data")]
    encoding = learn_encoding(training)
    for path, problem in zip(paths, (training, test), strict=True):
        sizes = f"{len(problem)} {problem.x.shape[1]} {problem.targets.shape[1]}"
        rows = np.hstack([encoding(problem.x), 2 * problem.targets - 1])
        np.savetxt(path, rows, header=sizes, comments="")
    printed = subprocess.check_output(
        [driver, *paths, str(units), str(seed), *steepness], text=True
    )
    seconds, grown, error = map(float, printed.split())
    return _Outcome(seconds, grown, grown < units, error)
