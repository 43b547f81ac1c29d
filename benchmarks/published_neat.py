"""XOR with a population of 150, over 50 seeds. The paper's figures are for 100 runs (Stanley and
Miikkulainen 2002). docs/neat.md lists where `neat-2002` still differs from it.
"""

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table

TITLE = "NEAT as published"


def run(options: Options) -> str:
    xor = gn.load_problem("xor")
    rows = [["the paper", "100 of 100", "4,755", "2.35"]]
    for method in ("neat-2002", "neat"):
        results = [gn.train(xor, method, seed=seed) for seed in options.seeds(50)]
        solved = f"{sum(bool(each.solved) for each in results)} of {len(results)}"
        evaluations = np.mean([each.evaluations for each in results])
        units = np.mean([each.network.hidden_units for each in results])
        rows.append([f"`{method}`", solved, f"{evaluations:,.0f}", f"{units:.2f}"])
    return markdown_table(["Method", "Solved", "Mean evaluations", "Mean hidden units"], rows)
