"""Small tables make a recommendation hardest, so each of ten is cut to 250 random rows, or to two
thirds if it is smaller. `compare` runs cascade and backprop as polynomials and formulas, beside the
yardsticks that can be recommended, on three folds and for three seeds.

Regret is how far the recommended row's held-out score is behind the best row with no more
parameters. The size error is that of the delivered model, against the size in the table. Optimism
is the score in the table, less the delivered model's score on the rows that were cut away.
"""

import numpy as np
from sklearn import datasets

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.data.metrics import score

TITLE = "Recommendations"

_ROWS = 250
_SHARED = ("airfoil", "energy", "phoneme", "power_plant", "yacht")


def _tables(options: Options) -> dict[str, gn.Problem]:
    tables = {name: gn.load_problem(name) for name in ("concrete", "penguins")}
    for name in _SHARED:
        path = options.outside(f"data/tables/{name}.csv")
        target = path.read_text("utf-8").partition("\n")[0].split(",")[-1]
        tables[name] = gn.read_table(path, target, split="shuffled")
    tables["diabetes"] = gn.Problem(*datasets.load_diabetes(return_X_y=True), "regression")
    tables["iris"] = gn.Problem(
        *datasets.load_iris(return_X_y=True), "classification", split="shuffled"
    )
    friedman = datasets.make_friedman1(2000, n_features=7, noise=1.0, random_state=0)
    tables["Friedman 1"] = gn.Problem(*friedman)
    return tables


def _trial(problem: gn.Problem, seed: int) -> tuple[float, float, float]:
    """The regret, the size error and the optimism."""
    places = np.random.default_rng(seed).permutation(len(problem))
    is_used = places < min(_ROWS, 2 * len(problem) // 3)
    comparison = gn.compare(
        problem.subset(is_used),
        ["cascade", "backprop"],
        forms=["polynomial", "formula"],
        yardsticks=["constant", "linear", "direct-polynomial"],
        folds=3,
        seed=seed,
        jobs=1,
    )
    if comparison.failures:
        raise RuntimeError(comparison.failures[0])
    table = comparison.table
    row = table[table.recommended].iloc[0]
    model = comparison.best
    rest = problem.subset(~is_used)
    fresh = score(rest.targets, model(rest.x), problem.task == "classification")
    regret = table.score[table.parameters <= row.parameters].max() - row.score
    return (
        regret,
        abs(model.parameters - row.parameters) / max(row.parameters, 1),
        row.score - fresh,
    )


def _row(name: str, trials: list[tuple[float, float, float]]) -> list[str]:
    regrets, sizes, optimism = np.array(trials).T
    figures = f"{np.median(regrets):.3f}", f"{regrets.max():.3f}", f"{sizes.max():.0%}"
    return [name, *figures, f"{optimism.mean():+.3f}"]


def run(options: Options) -> str:
    seeds = range(1 if options.quick else 3)
    found = {
        name: [_trial(problem, seed) for seed in seeds]
        for name, problem in _tables(options).items()
    }
    found["All"] = [trial for trials in found.values() for trial in trials]
    headings = ["Table", "Median regret", "Worst regret", "Worst size error", "Mean optimism"]
    return markdown_table(headings, [_row(name, trials) for name, trials in found.items()])
