"""Environmental bias: how the choice of training rows shapes the boundary that is learnt."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_choice, check_count
from grownets._util.interrupts import interruptible
from grownets.data import metrics as scores
from grownets.data.logarithms import learn_encoding
from grownets.data.problem import Problem
from grownets.data.splits import assign_folds
from grownets.data.tasks import Task
from grownets.models.network import Network
from grownets.models.surgery import on_features
from grownets.models.target import class_indices
from grownets.trainers.contract import Trainer
from grownets.trainers.training import train

PLACES = ("near", "far", "random")

# As many as continuous XOR has, so that the three places are compared on its scale.
_USUAL_ROWS = 100
# Distances only sort rows into thirds, so a sample of the other classes is enough.
_MAX_NEIGHBOURS = 4000
# The median slope is taken over this many points of the boundary.
_CROSSINGS = 400
# Bisection finds each to 1e-9 of the distance between two rows, well inside the step of the
# central difference, which is in standard deviations.
_HALVINGS = 30
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Environments:
    runs: Any
    """A DataFrame with a row for each place and seed: sharpness, error and hidden units."""
    examples: dict[str, tuple[Problem, Network]] = field(repr=False)
    """For each place, the first seed's training rows and its network."""

    @property
    def summary(self) -> Any:
        """The medians over seeds."""
        return self.runs.drop(columns="seed").groupby("place", sort=False).median()


@interruptible()
def environmental_bias(
    problem: Problem,
    trainer: Trainer | str = "cascade",
    *,
    rows: int | None = None,
    seeds: int | Iterable[int] = 20,
    parameters: int | None = None,
) -> Environments:
    """Train on rows near the class boundary, far from it and at random, and compare.

    Rows are drawn from one half of a table, or of a task's points between its own rows. The other
    half measures the boundary's sharpness and the error rate.

    Parameters
    ----------
    problem : Problem
        A classification.
    trainer : Trainer or str, default "cascade"
        The training method.
    rows : int, optional
        The training rows of each run. By default 100, or a third of that half if it is less.
    seeds : int or iterable of int, default 20
        The seeds, or their number. Each gives one run for each place.
    parameters : int, optional
        Each network's budget.

    Returns
    -------
    Environments
        `runs` has a row for each place and seed, and `summary` has the medians.

    References
    ----------
    Takane, Oshima-Takane and Shultz, "Approximations of Nonlinear Functions by Feed-Forward Neural
    Networks".

    Examples
    --------
    >>> found = gn.environmental_bias(gn.load_problem("continuous-xor"), rows=20, seeds=1)
    >>> list(found.summary.index)
    ['near', 'far', 'random']
    """
    if not isinstance(seeds, Iterable):
        check_count("seeds", seeds)
        seeds = range(seeds)
    _check_classes(problem)
    pool = problem.without_test_rows()
    if isinstance(problem, Task) and len(problem.between):
        pool = problem.at(problem.between)
    runs = []
    examples: dict[str, tuple[Problem, Network]] = {}
    for seed in seeds:
        check_count("seed", seed, 0)
        is_test = assign_folds(pool, 2, np.random.default_rng(seed)) == 0
        test = pool.subset(is_test)
        offered = pool.subset(~is_test)
        count = min(_USUAL_ROWS, len(offered) // 3) if rows is None else rows
        for place in PLACES:
            drawn = draw_rows(offered, place, count, seed)
            network = train(
                drawn, trainer, seed=seed, parameters=parameters, keep_on_interrupt=False
            ).network
            error = 1 - scores.score(test.targets, network(test.x), classes=True)
            runs.append((place, seed, sharpness(network, test.x), error, network.hidden_units))
            examples.setdefault(place, (drawn, network))
    columns = ["place", "seed", "sharpness", "error", "hidden_units"]
    return Environments(pd.DataFrame(runs, columns=columns), examples)


def draw_rows(problem: Problem, place: str, rows: int, seed: int = 0) -> Problem:
    """Random rows: from the third of each class nearest to another class, the farthest, or all."""
    check_choice("place", place, PLACES)
    _check_classes(problem)
    labels = class_indices(problem.targets)
    rng = np.random.default_rng(seed)
    classes, counts = np.unique(labels, return_counts=True)
    thirds = (counts + 2) // 3
    check_count(f"rows to draw from these {len(problem)}", rows, len(classes), int(thirds.sum()))
    points = learn_encoding(problem)(problem.x)
    offered = []
    for label, third in zip(classes, thirds, strict=True):
        own = np.flatnonzero(labels == label)
        if place != "random":
            others = points[rng.permutation(np.flatnonzero(labels != label))[:_MAX_NEIGHBOURS]]
            own = own[np.argsort(KDTree(others).query(points[own])[0], kind="stable")]
            own = own[:third] if place == "near" else own[-third:]
        offered.append(rng.permutation(own))
    # Classes take turns in proportion to their sizes, starting with one row of each.
    turns = np.concatenate([np.arange(len(own)) / len(own) for own in offered])
    chosen = np.concatenate(offered)[np.argsort(turns, kind="stable")[:rows]]
    return problem.subset(np.sort(chosen))


def sharpness(network: Network, x: Floats) -> float:
    """The median steepness of a classifier on its own boundary, or NaN if x crosses none.

    It is in probability per standard deviation of x: 1 means that at this slope the answer would
    go from one class to the other within one standard deviation.
    """
    features = network.encoding(network.matrix(x))
    plain = on_features(network)
    labels = class_indices(plain(features))
    one, other = np.random.default_rng(0).integers(len(features), size=(2, 10 * _CROSSINGS))
    crossing = np.flatnonzero(labels[one] != labels[other])[:_CROSSINGS]
    if not len(crossing):
        return np.nan
    inside = features[one[crossing]]
    outside = features[other[crossing]]
    own = labels[one[crossing]]
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        stays = (class_indices(plain(middle)) == own)[:, None]
        inside, outside = np.where(stays, middle, inside), np.where(stays, outside, middle)
    rival = class_indices(plain(outside))
    each = np.arange(len(own))

    def lead(points: Floats) -> Floats:
        probabilities = plain(points)
        if network.outputs == 1:
            return probabilities[:, 0]
        return np.asarray((probabilities[each, own] - probabilities[each, rival]) / 2)

    steps = _STEP * np.diag(features.std(axis=0))
    slopes = [(lead(inside + step) - lead(inside - step)) / (2 * _STEP) for step in steps]
    return float(np.median(np.linalg.norm(slopes, axis=0)))


def _check_classes(problem: Problem) -> None:
    if not isinstance(problem, Problem) or problem.task != "classification":
        raise InputError("environmental bias needs a classification Problem, which has a boundary")
