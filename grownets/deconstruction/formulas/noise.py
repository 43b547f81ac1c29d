"""Kinds of noise, and how likely each makes a formula's errors."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.formulas.archive import EXACT
from grownets.deconstruction.formulas.fitting import Sample

# The usual choice for robust regression (Lange, Little and Taylor 1989).
_FREEDOM = 4
# Of expectation-maximisation. Near the end, each about halves the error in the scale.
_STEPS = 12
# Where noise grows more slowly than the target, relative errors would neglect the large targets.
_RIVAL_POWERS = (0, 0.5, 0.7)


def relative_to(sample: Sample, sizes: Floats) -> Sample:
    """Weighted for errors in proportion to `sizes`.

    A size far below its target is raised. None is lowered, or a small target would rule the fit.
    """
    sizes = np.maximum(sizes, np.maximum(sample.y / 10, sample.y[sample.y > 0].min()))
    return replace(sample, weights=sample.weights * (sizes.min() / sizes) ** 2)


def is_multiplicative(sample: Sample, fits: Sequence[Floats]) -> bool:
    """Whether noise in proportion to the target is likelier than constant noise, or one between.

    Each kind of noise may take the likeliest of the `fits`.
    """
    least = [min(deviance(sample, fit, power) for fit in fits) for power in (1, *_RIVAL_POWERS)]
    # A constant fits all kinds alike, so a near tie goes to constant noise.
    return least[0] + 1 / len(sample) < min(least[1:])


def deviance(sample: Sample, fitted: Floats, power: float) -> float:
    """Of Gaussian noise whose size is in proportion to this power of the fitted values."""
    sizes = np.maximum(fitted, sample.y.min()) ** power
    variance = np.average(((sample.y - fitted) / sizes) ** 2, weights=sample.weights)
    return math.log(variance + EXACT) + 2 * float(np.average(np.log(sizes), weights=sample.weights))


def heavy_tailed_loss(residuals: Floats, weights: Floats) -> float:
    """The mean squared error at which Gaussian errors are as likely as these are under Student's t.

    The squares of the `residuals` sum to their mean squared error. Fitting an outlier gains little.
    """
    weights = weights / weights.sum()
    errors = residuals / np.sqrt(weights)
    mean = centre = float(weights @ errors)
    scale = float(weights @ errors**2) + 1e-300
    for _ in range(_STEPS):
        trust = weights * (_FREEDOM + 1) / (_FREEDOM + (errors - centre) ** 2 / scale)
        centre = float(trust @ errors / trust.sum())
        scale = float(trust @ (errors - centre) ** 2) + 1e-300
    ratio = math.exp(math.lgamma(_FREEDOM / 2) - math.lgamma((_FREEDOM + 1) / 2))
    tails = (_FREEDOM + 1) * float(weights @ np.log1p((errors - centre) ** 2 / (_FREEDOM * scale)))
    # Skewed noise has its centre away from its mean, but a mean other than 0 is a real error.
    return scale * _FREEDOM / 2 * ratio**2 * math.exp(tails - 1) + mean**2
