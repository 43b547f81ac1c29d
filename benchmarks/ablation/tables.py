"""The tables of the ablation. Each seed draws other rows, and other synthetic functions."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets

import grownets as gn
from benchmarks.harness import Options
from grownets._util.arrays import Floats

_TRAINING_ROWS, _HELD_OUT_ROWS = 400, 1000
# A fraction of the constant's loss. It keeps nearly exact fits from dominating the ratios.
_LOSS_FLOOR = 0.005


class Table(NamedTuple):
    name: str
    training: gn.Problem
    held_out: gn.Problem

    def loss(self, model: Callable[[Floats], Floats]) -> float:
        """The held-out mean squared error, or Brier score, as a fraction of a constant's."""
        targets = self.held_out.targets
        error = np.mean((model(self.held_out.x) - targets) ** 2)
        return float(error / targets.var(axis=0).mean()) + _LOSS_FLOOR


def tables(options: Options, seed: int) -> list[Table]:
    rng = np.random.default_rng(seed)
    found = []
    for name, rows, x, y in _synthetic(rng):
        task = "regression" if y.dtype.kind == "f" else "classification"
        found.append(_split(name, gn.Problem(x, y, task), rows, rng))
    for name, problem in _real(options.shared).items():
        found.append(_split(name, problem, min(_TRAINING_ROWS, len(problem) * 2 // 3), rng))
    return found


def _split(name: str, problem: gn.Problem, rows: int, rng: np.random.Generator) -> Table:
    order = rng.permutation(len(problem))
    held_out = order[rows : rows + _HELD_OUT_ROWS]
    return Table(name, problem.subset(order[:rows]), problem.subset(held_out))


@cache
def _real(folder: Path | None) -> dict[str, gn.Problem]:
    """The bundled tables, and each CSV file in the folder, whose last column is the target."""
    found = {name: gn.load_problem(name) for name in ("concrete", "penguins")}
    found["diabetes"] = gn.Problem(*datasets.load_diabetes(return_X_y=True), "regression")
    for name in ("iris", "wine", "breast_cancer"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        found[name] = gn.Problem(x, y, "classification")
    for path in sorted(folder.glob("*.csv")) if folder else ():
        found[path.stem] = gn.read_table(path, pd.read_csv(path, nrows=0).columns[-1])
    return found


def _synthetic(rng: np.random.Generator) -> Iterator[tuple[str, int, Floats, Floats]]:
    """Each family's name, number of training rows, inputs and targets."""

    def draw(rows: int, inputs: int, relevant: int, curved: bool, noise: float) -> tuple:
        x = rng.normal(size=(rows + _HELD_OUT_ROWS, inputs))
        used = x[:, :relevant]
        y = used @ rng.normal(size=relevant)
        if curved:
            first, second, third = rng.normal(size=(3, relevant)) @ used.T / relevant**0.5
            y = 0.3 * y + np.sin(2 * first) + 0.7 * second * np.tanh(2 * third)
        return x, y / y.std() + noise * rng.normal(size=len(y))

    # Training rows, inputs, relevant inputs, whether it is curved, and noise over signal.
    values = {
        "tiny-linear": (16, 3, 2, False, 0.5),
        "tiny-curved": (18, 2, 1, True, 0.1),
        "small-curved": (60, 3, 3, True, 0.2),
        "small-noisy": (60, 6, 4, False, 1.0),
        "linear": (300, 8, 6, False, 0.5),
        "curved": (400, 5, 4, True, 0.1),
        "noisy-curved": (300, 5, 3, True, 0.8),
        "distractors": (300, 20, 3, True, 0.2),
        "wide-sparse": (80, 60, 4, False, 0.5),
        "wide-dense": (120, 60, 60, False, 0.5),
    }
    for name, recipe in values.items():
        yield name, recipe[0], *draw(*recipe)
    # The same, and the quantiles at which the target is cut into classes.
    classes = {
        "small-classes": ((60, 4, 3, False, 0.5), [0.5]),
        "curved-classes": ((300, 5, 3, True, 0.2), [0.5]),
        "three-classes": ((240, 4, 3, True, 0.3), [0.33, 0.67]),
        "wide-classes": ((150, 60, 60, False, 0.2), [0.5]),
        "rare-class": ((400, 5, 3, False, 0.5), [0.95]),
    }
    for name, (recipe, cuts) in classes.items():
        x, y = draw(*recipe)
        yield name, recipe[0], x, np.digitize(y, np.quantile(y, cuts))
