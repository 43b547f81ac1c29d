"""Both sides have a population of 150 and one thread, and are timed in processor seconds. Ours is
the whole `gn.train` call, after a first call that loads the kernels.

The table has 1,000 training rows of 8 inputs, and each run lasts 15 generations. neat-python adds a
link with chance 0.5 and a unit with chance 0.2, and deletes nothing. Ours runs at those settings
without gradient tuning, and at its defaults, which tune and which grow larger networks.

On the double pole both run until it is solved, with no biases, a link chance of 0.1 and a unit
chance of 0.03, and neat-python has the same physics in Python. A network that solves it plays
100,000 steps on either side, so the time depends on how many of those a run happens to meet.
"""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import grownets as gn
from benchmarks import neat_peer
from benchmarks.harness import Options, markdown_table
from grownets._util.threads import single_threaded

TITLE = "NEAT against neat-python"

T = TypeVar("T")


def run(options: Options) -> str:
    with single_threaded():
        rows = [*_table_rows(options), _pole_row(options)]
    headings = ["Work", "For each", "neat-python, ms", "grownets, ms", "Times faster"]
    return markdown_table(headings, rows)


def _table_rows(options: Options) -> list[list[str]]:
    rng, generations = np.random.default_rng(0), 4 if options.quick else 15
    # `train` keeps one row in six for validation.
    x = rng.normal(size=(1200, 8))
    y = 0.4 * np.tanh(x[:, 0] * x[:, 1]) + 0.3 * np.sin(x[:, 2]) + 0.05 * x.sum(axis=1)
    problem, cases = gn.Problem(x, y), list(zip(x.tolist(), y.tolist(), strict=True))[:1000]

    def fitness(activate: neat_peer.Activate) -> float:
        return -sum((activate(row)[0] - target) ** 2 for row, target in cases)

    growth = {"add_link": 0.5, "add_unit": 0.2, "bias_power": 0.5}
    theirs, _ = _timed(lambda: neat_peer.evolve(fitness, 8, generations, 0, **growth))
    length = {"generations": generations, "patience": generations}
    trainers = {
        "table, same settings": gn.Neat(tune=False, **growth, **length),
        "table, our defaults": gn.Neat(**length),
    }
    rows = []
    for name, trainer in trainers.items():
        ours = min(_timed(lambda t=trainer: gn.train(problem, t))[0] for _ in range(3))
        rows.append(_row(name, "generation", theirs / generations, ours / generations))
    return rows


def _pole_row(options: Options) -> list[str]:
    problem, seeds = gn.load_problem("double-pole"), range(1 if options.quick else 5)
    growth = {"add_link": 0.1, "add_unit": 0.03, "bias_power": 0.0}
    trainer = gn.Neat(activation="tanh", compatibility=4.0, **growth)
    gn.train(problem, trainer)
    ours, results = _timed(lambda: [gn.train(problem, trainer, seed=s) for s in seeds])
    theirs, runs = _timed(
        lambda: [neat_peer.evolve(neat_peer.balance, 6, 100, s, goal=1e5, **growth) for s in seeds]
    )
    ours /= sum(result.evaluations for result in results)
    theirs /= sum(evaluations for evaluations, _ in runs)
    return _row(f"double pole, {len(seeds)} seeds", "evaluation", theirs, ours)


def _timed(call: Callable[[], T]) -> tuple[float, T]:
    began = time.process_time()
    value = call()
    return time.process_time() - began, value


def _row(work: str, unit: str, theirs: float, ours: float) -> list[str]:
    figures = f"{1e3 * theirs:.3g}", f"{1e3 * ours:.3g}", f"{theirs / ours:.0f}"
    return [work, unit, *figures]
