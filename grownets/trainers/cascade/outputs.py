"""Fitting the output weights. `senders` is (bias + inputs + frozen units, rows)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets.optim.dataset import Dataset
from grownets.optim.losses import link_loss
from grownets.optim.newton import Iterate, damped_step

# Six to a decade, for each row: from below rounding to a decay that leaves only the mean.
_RIDGES = np.logspace(-9, 3, 73)
# A fit may be loose, because the next unit's goes on from it.
_MAX_SWEEPS = 30
_TOLERANCE = 1e-3
# The evidence would run to 0 for separable classes, and to infinity for noise.
_DECAY_RANGE = 1e-3, 1e4


class OutputFit(NamedTuple):
    weights: Floats
    """(outputs, senders)"""
    residuals: Floats
    """Output minus target, (outputs, rows)."""
    decay: float
    epochs: int


def row_space(values: Floats) -> Floats | None:
    """Orthonormal axes (axes, senders) that span the rows of `values`, which is (senders, rows).

    With weight decay, the best weights lie in that span. So where the senders outnumber the rows,
    fits take memory in the square of the rows, not of the senders. Otherwise this is None.
    """
    return np.linalg.qr(values)[0].T if len(values) > values.shape[1] else None


def fit_values(senders: Floats, data: Dataset, decay: float | None) -> OutputFit:
    """Ridge regression. Without a `decay`, it takes the one with the most evidence."""
    rows = senders.shape[1]
    y = data.y.T
    means, level = np.average(senders, axis=1, weights=data.weights)[1:], data.mean_y
    centred, y_centred = senders[1:] - means[:, None], y - level[:, None]
    if data.weights is not None:
        centred *= np.sqrt(data.weights)
        y_centred *= np.sqrt(data.weights)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    variances = variances.clip(0)
    along = (y_centred @ centred.T) @ axes
    ridges = rows * _RIDGES
    if decay is None:
        explained = along**2 @ (1 / (variances[:, None] + ridges))
        left = np.sum(y_centred**2, axis=1, keepdims=True) - explained
        misfit = (rows - 1) * np.log(left.clip(1e-9 * rows)).mean(axis=0)
        decay = ridges[np.argmin(misfit + np.log1p(variances[:, None] / ridges).sum(axis=0))]
    slopes = (along / (variances + max(decay, ridges[0]))) @ axes.T
    weights = np.column_stack([level - slopes @ means, slopes])
    return OutputFit(weights, weights @ senders - y, decay, 1)


def fit_classes(
    senders: Floats, data: Dataset, link: int, weights: Floats, decay: float, learns_decay: bool
) -> OutputFit:
    """Logistic regression from `weights`, by a Newton step for each output in turn.

    If `learns_decay`, the evidence moves the decay after each sweep (MacKay 1992).
    """
    y = data.y.T
    row_weights = np.ones(len(data)) if data.weights is None else data.weights
    decayed = np.ones(len(senders))
    decayed[0] = 0.0

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        predicted = weights @ senders
        loss = link_loss(link, predicted, y, row_weights)
        return loss + 0.5 * decay * float(np.vdot(weights[:, 1:], weights[:, 1:])), predicted

    current = Iterate(weights, *evaluate(weights))
    sweeps = 0
    settled = False
    while sweeps < _MAX_SWEEPS and not settled:
        before = current.loss
        determined = 0.0
        for output in range(len(y)):
            if out_of_time():
                return OutputFit(current.coefficients, current.predictions - y, decay, sweeps)
            predicted = current.predictions[output]
            penalties = decay * decayed
            scaled = senders * np.sqrt(row_weights * predicted * (1 - predicted))
            hessian = scaled @ scaled.T
            hessian.flat[:: len(hessian) + 1] += penalties + 1e-9 * len(predicted)
            gradient = senders @ (row_weights * (predicted - y[output]))
            gradient += penalties * current.coefficients[output]
            step = np.zeros_like(weights)
            factor, step[output], _ = lapack.dposv(hessian, gradient, lower=True)
            if len(y) > 1:
                # A softmax ignores what all outputs share, and the decay prefers none of it.
                step -= step.mean(axis=0)
            current = damped_step(evaluate, current, step)
            if learns_decay:
                inverse = np.tril(lapack.dtrtri(factor, lower=True)[0])
                determined += decayed.sum() - decay * np.sum(inverse[:, 1:] ** 2)
        sweeps += 1
        settled = before - current.loss <= _TOLERANCE * current.loss
        if learns_decay:
            if len(y) > 1:  # One of a softmax's outputs is redundant.
                determined *= 1 - 1 / len(y)
            squares = float(np.sum(current.coefficients[:, 1:] ** 2))
            wanted = float(np.clip(determined / max(squares, 1e-12), *_DECAY_RANGE))
            settled &= 0.9 < wanted / decay < 1.1
            current = current._replace(loss=current.loss + 0.5 * (wanted - decay) * squares)
            decay = wanted
    return OutputFit(current.coefficients, current.predictions - y, decay, sweeps)
