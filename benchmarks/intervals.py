"""Each table is split into five shuffled folds. The default formula is found on four, and its
intervals are tested on the fifth, so every row is tested once. The width is that of the 90%
intervals, as a fraction of the target's range.
"""

import warnings

import numpy as np
import pandas as pd

import grownets as gn
from benchmarks.harness import Options, markdown_table

TITLE = "Prediction intervals"

TABLES = ("airfoil", "energy", "power_plant", "yacht")
COVERAGES = (0.5, 0.9, 0.95)
FOLDS = 5


def _row(name: str, table: pd.DataFrame, options: Options) -> list[str]:
    table = table.sample(frac=1, random_state=0)
    x, y = table.iloc[:, :-1], table.iloc[:, -1]
    folds = np.arange(len(table)) % FOLDS
    covered: dict[float, list[bool]] = {coverage: [] for coverage in COVERAGES}
    widths = []
    for fold in options.seeds(FOLDS):
        is_test = folds == fold
        problem = gn.Problem(x[~is_test], y[~is_test], "regression")
        formula = gn.find_formula(problem, seed=fold).formula
        for coverage, hits in covered.items():
            with warnings.catch_warnings(action="ignore", category=gn.OutsideDomainWarning):
                low, high = formula.predict_interval(x[is_test], coverage)
            hits += y[is_test].between(low, high).tolist()
            if coverage == 0.9:
                widths.append(np.mean(high - low) / np.ptp(y))
    fractions = [*map(np.mean, covered.values()), np.mean(widths)]
    return [name, f"{len(covered[0.9]):,}", *(f"{each:.1%}" for each in fractions)]


def run(options: Options) -> str:
    concrete = gn.load_problem("concrete")
    tables = {"concrete": concrete.frame().assign(strength=concrete.y)}
    tables |= {name: pd.read_csv(options.outside(f"data/tables/{name}.csv")) for name in TABLES}
    headings = ["Table", "Rows", *(f"Covered at {each:.0%}" for each in COVERAGES), "Width"]
    return markdown_table(headings, [_row(name, table, options) for name, table in tables.items()])
