"""Measuring a model on rows that it did not learn from. Held-out ones reach no other code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets.data import metrics as scores
from grownets.data.problem import Problem
from grownets.data.splits import assign_folds, separable_units
from grownets.data.weights import mean_parts, variance
from grownets.experiments.plan import Run
from grownets.models.formula import Formula
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.target import class_indices

# Enough for a scatter plot, and a run's file stays small.
_SAMPLED_POINTS = 1000
# With so many, the t distribution of their scores is close to the normal one.
_BLOCKS = 20


def measure(held_out: Problem, outputs: Floats, source: Floats | None) -> dict[str, float]:
    """`source` holds the outputs of the network that the model came from."""
    classifies = held_out.task == "classification"
    weights = held_out.weights
    with np.errstate(over="ignore", invalid="ignore"):
        found = {
            "score": scores.score(held_out.targets, outputs, classifies, weights),
            "error": scores.error(held_out.targets, outputs, classifies, weights),
        }
        if source is not None:
            found["fidelity"] = scores.score(source, outputs, classifies, weights)
    if not (np.isfinite(outputs).all() and np.isfinite([*found.values()]).all()):
        raise OverflowError("the model's output is not finite on some rows")
    return found


def uneven_class_measures(held_out: Problem, outputs: Floats) -> dict[str, float]:
    """Balanced accuracy and AUC. Rows that are all of one class have neither."""
    if len(scores.class_counts(held_out.targets)) < 2:
        return {}
    return {
        "balanced_accuracy": scores.balanced_accuracy(held_out.targets, outputs, held_out.weights),
        "auc": scores.auc(held_out.targets, outputs, held_out.weights),
    }


def evidence(training: Problem, model: Network | Polynomial | Formula) -> float:
    """How far a classifier beats the constant on its training rows: see `scores.evidence`."""
    sizes = model.parameters, len(model.used_features), len(model.encoding.features)
    return scores.evidence(training.targets, model(training.x), *sizes, training.weights)


def predictions(
    held_out: Problem, outputs: Floats, run: Run, points: int = _SAMPLED_POINTS
) -> dict[str, Any]:
    """A confusion matrix, or a sample of predictions that is bounded over all folds."""
    if held_out.labels is not None:
        shape = (len(run.subject.classes),) * 2
        cells = np.ravel_multi_index((held_out.labels, class_indices(outputs)), shape)
        used, counts = np.unique(cells, return_counts=True)
        return {"confusion": np.column_stack([*np.unravel_index(used, shape), counts]).tolist()}
    folds = 1 if run.fold is None else run.design.folds
    # A smaller sample is part of the full one, so that it stores no further targets.
    count = min(_SAMPLED_POINTS // folds or 1, len(held_out))
    rows = np.random.default_rng(run.seed).choice(len(held_out), count, replace=False)
    rows = rows[: points // folds or 1]
    return {"sample": np.column_stack([held_out.targets[rows, 0], outputs[rows, 0]]).tolist()}


def standard_error(scores: Sequence[float] | Floats) -> float | None:
    """Of their mean. One score does not show it."""
    return float(np.std(scores, ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else None


def block_scores(held_out: Problem, outputs: Floats) -> tuple[float, ...]:
    """Parts of the score from disjoint sets of rows, scaled so that their mean is the score."""
    if held_out.labels is not None:
        missed = (held_out.labels != class_indices(outputs)).astype(float)
    else:
        spread = variance(held_out.targets, held_out.weights)
        missed = ((held_out.targets - outputs) ** 2 / np.where(spread > 0, spread, np.inf)).mean(
            axis=1
        )
    return block_means(held_out, mean_parts(1 - missed, held_out.weights))


def block_aucs(held_out: Problem, outputs: Floats) -> tuple[float, ...]:
    """The same for the AUC."""
    return block_means(held_out, scores.auc_parts(held_out.targets, outputs, held_out.weights))


def block_means(held_out: Problem, values: Floats) -> tuple[float, ...]:
    """Means of one value for each row over disjoint sets of rows. Their mean is that of all."""
    units = np.arange(len(held_out))
    if held_out.groups is not None and np.ptp(held_out.groups) > 0:
        units = np.unique(held_out.groups, return_inverse=True)[1]
    block = np.random.default_rng(0).permutation(int(units.max()) + 1)[units] % _BLOCKS
    count = min(_BLOCKS, separable_units(held_out))
    if count > 1 and (held_out.time is not None or held_out.copies is not None):
        block = assign_folds(held_out, count, np.random.default_rng(0))
    sums, sizes = np.bincount(block, values - values.mean()), np.bincount(block)
    return tuple((values.mean() + sums / sizes.mean()).tolist())
