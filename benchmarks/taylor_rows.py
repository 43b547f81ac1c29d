"""Each table goes through `compare` with its default methods, five folds and seed 0.

A cell is the mean held-out R² of the `taylor` row, with its parameters in brackets. The last column
is the `linear` yardstick's.
"""

import pandas as pd

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.trainers.registry import DEFAULT_METHODS

TITLE = "Taylor series with averaged derivatives"

_TABLES = ("concrete", "airfoil", "yacht", "energy")


def _problem(name: str, options: Options) -> gn.Problem:
    if name == "concrete":
        return gn.load_problem(name)
    path = options.outside(f"data/tables/{name}.csv")
    return gn.read_table(path, pd.read_csv(path, nrows=0).columns[-1])


def run(options: Options) -> str:
    methods = DEFAULT_METHODS[:2] if options.quick else DEFAULT_METHODS
    rows = []
    for name in options.only or _TABLES:
        problem = _problem(name, options)
        table = gn.compare(problem, methods, forms="taylor", yardsticks="linear").table
        cells = {
            row.method: f"{row.score:.3f} ({row.parameters:.0f})" for row in table.itertuples()
        }
        rows.append([name, *(cells[method] for method in (*methods, "linear"))])
    return markdown_table(["Table", *methods, "linear"], rows)
