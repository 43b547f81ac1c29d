"""Ridge regression, which beats any short formula if many columns each matter a little."""

import math
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_step
from grownets.deconstruction.formulas.fitting import Sample, whitener
from grownets.models import terms as t

# Strongest first, so that each logistic fit starts near its optimum and a few steps reach it.
_PENALTIES = np.geomspace(10, 1e-5, 19)
_NEWTON_STEPS = 3
# A row's curvature is held above 1e-4, so a step is never much more than 2^14 times too long.
_HALVINGS = 16
# Rounding changes each term by less than this fraction of the noise.
_ROUNDING = 0.02


class Ridge(NamedTuple):
    terms: t.Terms
    loss: float
    optimism: float
    """How much higher the loss is if each row is left out of the fit."""


def fit_ridge(sample: Sample, x: Floats, features: list[int], spread: float) -> Ridge:
    """With the penalty of least leave-one-out loss, as Rad and Maleki (2020) approximate it.

    `x` has the user's `features` in the sample's rows, whose target is the user's over `spread`.
    """
    means = np.average(x, axis=0, weights=sample.weights)
    scales = np.sqrt(np.average((x - means) ** 2, axis=0, weights=sample.weights)) + 1e-300
    design = np.vstack([np.ones(len(x)), ((x - means) / scales).T])
    weights = np.zeros(len(design))
    if sample.logistic:
        # Newton's method diverges from a probability near 0 or 1, where a class's offset puts it.
        weights[0] = -np.average(sample.offsets, weights=sample.weights)
    fits = []
    for penalty in _PENALTIES:
        decay = np.append(0.0, np.full(len(features), penalty))
        for _ in range(_NEWTON_STEPS if sample.logistic else 1):
            residual, roots, _losses = sample.residuals(weights @ design)
            columns = design * roots
            root = whitener(columns @ columns.T + np.diag(decay), len(design))
            change = root.T @ (root @ (columns @ residual - decay * weights))
            weights = _descend(sample, design, decay, weights, change)
        leverages = ((root @ columns) ** 2).sum(axis=0).clip(max=1 - 1e-9)
        scores = weights @ design
        residual, roots, losses = sample.residuals(scores)
        left_out = scores - residual / (roots + 1e-300) * leverages / (1 - leverages)
        fits.append((sample.residuals(left_out)[2].sum(), losses.sum(), weights))
    estimate, loss, weights = min(fits, key=lambda fit: fit[0])

    step = _ROUNDING * spread * math.sqrt(estimate) + 1e-300
    pairs = zip(weights[1:] * spread, scales, strict=True)
    slopes = np.array([round_to_step(weight / scale, step / scale) for weight, scale in pairs])
    intercept = round_to_step(weights[0] * spread - slopes @ means, step)
    order = np.argsort(-np.abs(weights[1:]), kind="stable")
    terms = [t.Term(slopes[at], (t.Factor(features[at]),)) for at in order if slopes[at]]
    terms += [t.Term(intercept)] if intercept else []
    rounded_loss = sample.residuals((x @ slopes + intercept) / spread)[2].sum()
    return Ridge(tuple(terms), float(rounded_loss), float(estimate - loss))


def _descend(
    sample: Sample, design: Floats, decay: Floats, weights: Floats, step: Floats
) -> Floats:
    """A Newton step overshoots where other classes' scores put probabilities near 0 or 1."""

    def objective(weights: Floats) -> float:
        return float(sample.residuals(weights @ design)[2].sum() + decay @ weights**2)

    before = objective(weights)
    for _ in range(_HALVINGS):
        if objective(weights + step) <= before:
            return weights + step
        step = step / 2
    return weights
