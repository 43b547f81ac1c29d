"""`Smallest()` on the first partition of twelve Proben1 problems, with 5 seeds.

The figures are test errors: the percentage misclassified, or for building, flare and hearta 100
times the mean squared error. The published ones are Prechelt's (1994), whose networks learnt from
the training rows and stopped by the validation rows. `Smallest` chooses by the validation rows and
then learns from them too, so its error before that refit is shown as well.
"""

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.data.metrics import score
from grownets.data.proben1 import read_proben1
from grownets.data.problem import TEST

TITLE = "Proben1"

_PUBLISHED = {
    "cancer": 1.47,
    "card": 13.64,
    "diabetes": 24.57,
    "gene": 15.05,
    "glass": 39.03,
    "heart": 19.89,
    "horse": 26.65,
    "soybean": 9.06,
    "thyroid": 2.32,
    "building": 1.70,
    "flare": 0.74,
    "hearta": 4.76,
}


def run(options: Options) -> str:
    folder, seeds = options.outside("data/proben1"), options.seeds(5)
    runs = Parallel(-1)(
        delayed(_errors)(folder / f"{name}1.dt", seed) for name in _PUBLISHED for seed in seeds
    )
    means = np.reshape(runs, (len(_PUBLISHED), len(seeds), -1)).mean(axis=1)
    wins = (means[:, :2] <= np.array([*_PUBLISHED.values()])[:, None]).sum(axis=0)
    rows = [
        [name, f"{bar:.2f}", f"{error:.2f}", f"{before:.2f}", f"{size:.0f}", _word(error <= bar)]
        for (name, bar), (error, before, size) in zip(_PUBLISHED.items(), means, strict=True)
    ]
    headings = ["Problem", "Published", "`Smallest`", "Before the refit", "Parameters", "As good"]
    return (
        f"{markdown_table(headings, rows)}\n\nAs good or better on {wins[0]} of {len(rows)}, "
        f"and on {wins[1]} before the refit."
    )


def _word(met: bool) -> str:
    return "yes" if met else "no"


def _errors(path: Path, seed: int) -> tuple[float, float, int]:
    problem = read_proben1(path)
    result, test = (
        gn.train(problem, gn.Smallest(), seed=seed),
        problem.subset(problem.parts == TEST),
    )

    def error(network: gn.Network) -> float:
        if problem.task == "regression":
            return 100 * float(np.mean((network(test.x) - test.targets) ** 2))
        return 100 * (1 - score(test.targets, network(test.x), True))

    return error(result.network), error(result.validated), result.network.parameters
