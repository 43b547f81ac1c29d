"""Fitting the output weights. `senders` is (bias + inputs + frozen units, rows)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets.optim.losses import link_loss

_RIDGES = np.logspace(-9, 3, 73)
_MAX_SWEEPS = 30
_CONVERGED = 1e-3
_DECAY_RANGE = 1e-3, 1e4


class Fit(NamedTuple):
    weights: Floats
    """(outputs, senders)"""
    residuals: Floats
    """Output minus target, (outputs, rows)."""
    decay: float
    epochs: int


def fit_values(senders: Floats, y: Floats, decay: float | None) -> Fit:
    """Ridge regression. Without a `decay`, it takes the one with the most evidence."""
    rows, means, level = senders.shape[1], senders[1:].mean(axis=1), y.mean(axis=1)
    centred, y_centred = senders[1:] - means[:, None], y - level[:, None]
    variances, axes = np.linalg.eigh(centred @ centred.T)
    variances, along = variances.clip(0), (y_centred @ centred.T) @ axes
    ridges = rows * _RIDGES
    if decay is None:
        explained = along**2 @ (1 / (variances[:, None] + ridges))
        left = np.sum(y_centred**2, axis=1, keepdims=True) - explained
        misfit = (rows - 1) * np.log(left.clip(1e-9 * rows)).mean(axis=0)
        decay = ridges[np.argmin(misfit + np.log1p(variances[:, None] / ridges).sum(axis=0))]
    slopes = (along / (variances + max(decay, ridges[0]))) @ axes.T
    weights = np.column_stack([level - slopes @ means, slopes])
    return Fit(weights, weights @ senders - y, decay, 1)


def fit_classes(
    senders: Floats, y: Floats, link: int, weights: Floats, decay: float, learns_decay: bool
) -> Fit:
    """Logistic regression from `weights`, by a Newton step for each output in turn.

    If `learns_decay`, the evidence moves the decay after each sweep (MacKay 1992).
    """
    decayed = np.ones(len(senders))
    decayed[0] = 0.0

    def measure(weights: Floats) -> tuple[float, Floats]:
        chances = weights @ senders
        loss = link_loss(link, chances, y, 0)
        return loss + 0.5 * decay * float(np.vdot(weights[:, 1:], weights[:, 1:])), chances

    value, chances = measure(weights)
    sweeps, settled = 0, False
    while sweeps < _MAX_SWEEPS and not settled:
        before, determined = value, 0.0
        for output in range(len(y)):
            if out_of_time():
                return Fit(weights, chances - y, decay, sweeps)
            chance, pull = chances[output], decay * decayed
            scaled = senders * np.sqrt(chance * (1 - chance))
            hessian = scaled @ scaled.T
            hessian.flat[:: len(hessian) + 1] += pull + 1e-9 * len(chance)
            gradient = senders @ (chance - y[output]) + pull * weights[output]
            factor, step, _ = lapack.dposv(hessian, gradient, lower=True)
            for halvings in range(12):
                moved = weights.copy()
                moved[output] -= step / 2**halvings
                if len(y) > 1:
                    # A softmax ignores what all outputs share, and the decay prefers none of it.
                    moved -= moved.mean(axis=0)
                if (trial := measure(moved))[0] < value:
                    weights, (value, chances) = moved, trial
                    break
            if learns_decay:
                inverse = np.tril(lapack.dtrtri(factor, lower=True)[0])
                determined += decayed.sum() - decay * np.sum(inverse[:, 1:] ** 2)
        sweeps, settled = sweeps + 1, before - value <= _CONVERGED * value
        if learns_decay:
            # One of a softmax's outputs is spare.
            determined *= 1 - 1 / len(y) if len(y) > 1 else 1
            squares = float(np.sum(weights[:, 1:] ** 2))
            wanted = float(np.clip(determined / max(squares, 1e-12), *_DECAY_RANGE))
            settled &= 0.9 < wanted / decay < 1.1
            value, decay = value + 0.5 * (wanted - decay) * squares, wanted
    return Fit(weights, chances - y, decay, sweeps)
