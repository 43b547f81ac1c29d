"""Each row is seeds 0 to 19, at the defaults unless it names settings. NEAT uses no gradient tuning
here, and its evaluations count the whole of the last generation. The published figures are from
Fahlman and Lebiere (1990) and from Stanley and Miikkulainen (2002).
"""

from pathlib import Path

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.experiments.config import read_config
from grownets.trainers.contract import Trainer

TITLE = "Cascade and NEAT on the classic tasks"

_POLE_CONFIG = "configs/double-pole.toml"
_MIX = ("sigmoid", "tanh", "gauss")


def run(options: Options) -> str:
    pole_neat = read_config(Path(__file__).parents[1] / _POLE_CONFIG)[0].trainers(["neat"])[0]
    cascades = [
        ("two-spirals", "defaults", gn.Cascade(), "15.2"),
        ("two-spirals", "`pool=32`", gn.Cascade(pool=32), ""),
        ("two-spirals", "sigmoid, tanh and gauss", gn.Cascade(activation=_MIX), ""),
        ("two-spirals", "`siblings=True`", gn.Cascade(siblings=True), ""),
        ("parity-8", "defaults", gn.Cascade(), "4 to 5"),
    ]
    neats = [
        ("xor", "defaults", gn.Neat(), "4,755"),
        ("double-pole", "defaults", gn.Neat(), "3,600"),
        ("double-pole", f"`{_POLE_CONFIG}`", pole_neat, ""),
    ]
    columns = ["Settings", "Solved", "Mean parameters", "Mean depth"]
    return "\n\n".join(
        markdown_table(
            [f"{method} on", *columns, f"Mean {measure}", "Published"],
            [
                [task, settings, *_figures(task, trainer, measure, options), published]
                for task, settings, trainer, published in cases
            ],
        )
        for method, measure, cases in (
            ("Cascade", "units", cascades),
            ("NEAT", "evaluations", neats),
        )
    )


def _figures(task: str, trainer: Trainer, measure: str, options: Options) -> list[str]:
    problem = gn.load_problem(task)
    results = [gn.train(problem, trainer, seed=seed) for seed in options.seeds(20)]
    parameters, depth, units = np.mean(
        [(r.network.parameters, r.network.depth, r.network.hidden_units) for r in results], axis=0
    )
    evaluations = np.mean([result.evaluations for result in results])
    return [
        f"{sum(bool(result.solved) for result in results)} of {len(results)}",
        f"{parameters:.1f}",
        f"{depth:.1f}",
        f"{units:.2f}" if measure == "units" else f"{evaluations:,.0f}",
    ]
