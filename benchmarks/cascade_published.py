"""Two spirals over 50 seeds, with a pool of 8. The paper's figures are the means of 100 trials in
Fahlman and Lebiere (1990). An epoch is one pass of the outputs or of the whole pool. The default
fits its outputs by Newton's method, and each sweep of that counts as an epoch.
"""

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table

TITLE = "Cascade correlation beside the paper"


def run(options: Options) -> str:
    problem = gn.load_problem("two-spirals")
    rows = [["The paper", "100 of 100", "15.2", "1,700"]]
    for name in ("cascade-1990", "cascade"):
        results = [gn.train(problem, name, seed=seed) for seed in options.seeds(50)]
        solved = f"{sum(bool(each.solved) for each in results)} of {len(results)}"
        units = np.mean([each.network.hidden_units for each in results])
        epochs = np.mean([each.epochs for each in results])
        rows.append([f"`{name}`", solved, f"{units:.1f}", f"{epochs:,.0f}"])
    return markdown_table(["Method", "Solved", "Mean hidden units", "Mean epochs"], rows)
