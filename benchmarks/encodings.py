"""NEAT and the four older encodings run at their defaults on seeds 0 to 19. A run ends when it
solves the task, and fails if it has not within 20,000 evaluations. Evaluations are counted in whole
generations. "Evaluations per success" divides those of all runs, failed ones too, by the successes.
Sizes are medians over the networks that solved the task. Methods are ranked by successes, then by
evaluations, then by parameters. With 20 seeds, a gap of a third in evaluations can be chance. The
defaults of all five were chosen with these tasks in view.
"""

import math
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.trainers.contract import Steps, Trainer
from grownets.trainers.registry import as_trainer

TITLE = "Five encodings"

TASKS = ("xor", "parity-3", "double-pole")
OLDER = ("sga", "pdgp", "gnarl", "cellular")
MAX_EVALUATIONS = 20_000


@dataclass(frozen=True, kw_only=True)
class _Limited:
    """Gives every method the same number of evaluations, whatever its population."""

    trainer: Trainer

    def steps(self, job: gn.Job, rng: np.random.Generator, state: Any = None) -> Steps:
        steps = self.trainer.steps(job, rng)
        yield from takewhile(lambda step: step.evaluations <= MAX_EVALUATIONS, steps)
        return None


class _Standing(NamedTuple):
    method: str
    successes: int
    evaluations: float
    parameters: float
    units: float


def run(options: Options) -> str:
    seeds, rows = options.seeds(20), []
    for task in TASKS:
        problem = gn.load_problem(task)
        standings = [_standing(problem, method, seeds) for method in ("neat", *OLDER)]
        standings.sort(key=lambda each: (-each.successes, each.evaluations, each.parameters))
        for rank, (method, successes, evaluations, *sizes) in enumerate(standings, 1):
            figures = [f"{evaluations:,.0f}", *(f"{size:g}" for size in sizes)]
            solved = f"{successes} of {len(seeds)}"
            rows.append([task, rank, method, solved, *(figures if successes else "–––")])
    headings = ["Task", "Rank", "Method", "Solved", "Evaluations per success"]
    return markdown_table([*headings, "Parameters", "Hidden units"], rows)


def _standing(problem: gn.Problem, method: str, seeds: range) -> _Standing:
    trainer = _Limited(trainer=as_trainer(method))
    results = Parallel(-1)(delayed(gn.train)(problem, trainer, seed=seed) for seed in seeds)
    solvers = [result.network for result in results if result.solved]
    if not solvers:
        return _Standing(method, 0, math.inf, math.inf, math.inf)
    return _Standing(
        method,
        len(solvers),
        sum(result.evaluations for result in results) / len(solvers),
        median(network.parameters for network in solvers),
        median(network.hidden_units for network in solvers),
    )
