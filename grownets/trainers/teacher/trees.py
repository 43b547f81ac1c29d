"""Gradient-boosted trees (Friedman 2001), made cheap and smooth enough to teach with.

The trees are oblivious: all nodes of a level ask the same question. It is the best of a few that
are drawn at random, as in extremely randomised trees (Geurts, Ernst and Wehenkel 2006). Many steps
at random places add up to a slope between the rows, which a small network or a formula can follow.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets._util.jit import kernel
from grownets.optim.dataset import Dataset
from grownets.optim.losses import NO_LINK, SIGMOID_LINK, apply_link
from grownets.optim.model_selection import EarlyStopping

# Usual values for gradient boosting: interactions of a few inputs, and short steps.
_DEPTH = 5
_RATE = 0.1
# In rows. It pulls the value of a leaf with few rows toward zero.
_LEAF_DECAY = 3.0
_MIN_QUESTIONS = 12
_MAX_QUESTIONS = 24
_MAX_TREES = 2000
# The validation loss is looked at after each batch of trees.
_BATCH = 25
_PATIENCE = 8
# Adding a row to a leaf's sums takes as long as this many multiplications in a network.
_WORK_PER_ROW = 6


@dataclass(frozen=True, eq=False)
class Trees:
    """Gives values or probabilities for encoded rows."""

    link: int
    base: Floats
    """The scores before any tree."""
    features: Ints
    """(trees, depth), like `thresholds`."""
    thresholds: Floats
    leaves: Floats
    """(trees, outputs, leaves)"""
    rate: float

    def __len__(self) -> int:
        return len(self.features)

    def __call__(self, x: Floats) -> Floats:
        scores = np.repeat(self.base[:, None], len(x), axis=1)
        _add_trees(
            np.require(x.T, np.float64, ["C", "W"]),
            self.features,
            self.thresholds,
            self.leaves,
            scores,
        )
        apply_link(self.link, scores)
        return scores.T


def tree_work(data: Dataset) -> float:
    """The work of one tree, in the units of `Objective.work`."""
    return _WORK_PER_ROW * data.y.size * _DEPTH * (_questions(data) + 2)


def boost(
    data: Dataset,
    link: int,
    count: int,
    rng: np.random.Generator,
    validation: Dataset | None = None,
    rate: float | None = None,
) -> Trees:
    """At most `count` trees. With `validation` rows, as many as score best on those."""
    count = min(count, _MAX_TREES)
    # Few trees must take longer steps to arrive.
    rate = rate or float(np.clip(_RATE * math.sqrt(_MAX_TREES / 2 / count), _RATE, 0.5))
    x, y = np.array(data.x.T, order="C"), np.array(data.y.T, order="C")
    weights = np.ones(len(data)) if data.weights is None else data.weights
    base = data.mean_y
    if link != NO_LINK:
        prior = base.clip(1e-6, 1 - 1e-6)
        base = np.log(prior / (1 - prior) if link == SIGMOID_LINK else prior)
    scores = np.repeat(base[:, None], len(data), axis=1)
    features, thresholds = np.zeros((count, _DEPTH), np.int64), np.zeros((count, _DEPTH))
    leaves = np.zeros((count, len(y), 2**_DEPTH))
    if validation is not None:
        held_x = np.array(validation.x.T, order="C")
        held_scores = np.repeat(base[:, None], len(validation), axis=1)
    stopping = EarlyStopping(_PATIENCE)
    kept = 0
    for first in range(0, count, _BATCH):
        if out_of_time():
            break
        last = min(first + _BATCH, count)
        batch = features[first:last], thresholds[first:last], leaves[first:last]
        asked, cuts = _draw_questions(x, (last - first, _DEPTH, _questions(data)), rng)
        _grow(x, y, weights, link, rate, _LEAF_DECAY, asked, cuts, scores, *batch)
        if validation is not None:
            _add_trees(held_x, *batch, held_scores)
            predicted = held_scores.copy()
            apply_link(link, predicted)
            if stopping.should_stop(validation.mean_square(predicted - validation.y.T)):
                break
        if not stopping.waited:
            kept = last
    return Trees(link, base, features[:kept], thresholds[:kept], leaves[:kept], rate)


def _questions(data: Dataset) -> int:
    return int(np.clip(data.x.shape[1], _MIN_QUESTIONS, _MAX_QUESTIONS))


def _draw_questions(
    x: Floats, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Random features, each with a threshold somewhere between its values in two random rows."""
    features = rng.integers(len(x), size=shape)
    one, other = x[features, rng.integers(x.shape[1], size=(2, *shape))]
    return features, one + rng.random(shape) * (other - one)


@kernel
def _grow(
    x: Floats,
    y: Floats,
    weights: Floats,
    link: int,
    rate: float,
    decay: float,
    asked: Ints,
    cuts: Floats,
    scores: Floats,
    features: Ints,
    thresholds: Floats,
    leaves: Floats,
) -> None:
    """Fill in the last three arguments with trees of Newton steps, and add those to `scores`.

    Each level takes the best of its questions in `asked` and `cuts`, (trees, depth, questions).
    """
    outputs, rows = y.shape
    derivatives = np.empty((outputs, rows, 2))
    sums = np.empty((leaves.shape[2], 2))
    place = np.empty(rows, np.uint32)
    for tree in range(len(features)):
        predicted = scores.copy()
        apply_link(link, predicted)
        for output in range(outputs):
            for row in range(rows):
                value = predicted[output, row]
                curvature = 1.0 if link == NO_LINK else value * (1.0 - value)
                derivatives[output, row, 0] = weights[row] * (y[output, row] - value)
                derivatives[output, row, 1] = weights[row] * curvature
        for row in range(rows):
            place[row] = 0
        for level in range(features.shape[1]):
            best = -1.0
            for question in range(asked.shape[2]):
                feature, cut = asked[tree, level, question], cuts[tree, level, question]
                gain = 0.0
                for output in range(outputs):
                    _sum_leaves(x[feature], cut, place, derivatives[output], sums)
                    for leaf in range(2 << level):
                        gain += sums[leaf, 0] ** 2 / (sums[leaf, 1] + decay)
                if gain > best:
                    best = gain
                    features[tree, level] = feature
                    thresholds[tree, level] = cut
            _descend(x[features[tree, level]], thresholds[tree, level], place)
        for output in range(outputs):
            for leaf in range(len(sums)):
                sums[leaf, 0] = 0.0
                sums[leaf, 1] = decay
            for row in range(rows):
                sums[place[row], 0] += derivatives[output, row, 0]
                sums[place[row], 1] += derivatives[output, row, 1]
            values = leaves[tree, output]
            for leaf in range(len(sums)):
                values[leaf] = rate * sums[leaf, 0] / sums[leaf, 1]
            for row in range(rows):
                scores[output, row] += values[place[row]]


@kernel
def _sum_leaves(
    column: Floats, cut: float, place: NDArray[np.uint32], derivatives: Floats, sums: Floats
) -> None:
    """The summed derivatives in each leaf, if the next level asked this question."""
    for each in range(len(sums)):
        sums[each, 0] = 0.0
        sums[each, 1] = 0.0
    for row in range(len(column)):
        leaf = np.uint32(2 * place[row] + (column[row] > cut))
        sums[leaf, 0] += derivatives[row, 0]
        sums[leaf, 1] += derivatives[row, 1]


@kernel
def _descend(column: Floats, cut: float, place: NDArray[np.uint32]) -> None:
    for row in range(len(column)):
        place[row] = 2 * place[row] + (column[row] > cut)


@kernel
def _add_trees(
    x: Floats, features: Ints, thresholds: Floats, leaves: Floats, scores: Floats
) -> None:
    place = np.empty(x.shape[1], np.uint32)
    for tree in range(len(features)):
        for row in range(len(place)):
            place[row] = 0
        for level in range(features.shape[1]):
            _descend(x[features[tree, level]], thresholds[tree, level], place)
        for output in range(len(scores)):
            values, score = leaves[tree, output], scores[output]
            for row in range(len(place)):
                score[row] += values[place[row]]
