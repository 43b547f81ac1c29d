"""Ridge regression, which beats any short formula if many columns each matter a little."""

import math
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models import terms as t

_PENALTIES = np.geomspace(1e-5, 10, 31)


class Ridge(NamedTuple):
    terms: t.Terms
    error: float
    """The mean squared error."""
    leave_one_out_error: float


def fit_ridge(x: Floats, y: Floats, weights: Floats, features: list[int]) -> Ridge:
    """With the penalty of least leave-one-out error. `features` names the columns of x."""
    weights = weights / weights.sum()
    roots = np.sqrt(weights)
    centred = (x - weights @ x) * roots[:, None]
    spreads = np.linalg.norm(centred, axis=0) + 1e-300
    left, singular, right = np.linalg.svd(centred / spreads, full_matrices=False)
    target = (y - weights @ y) * roots
    projected = left.T @ target
    kept = singular[:, None] ** 2 / (singular[:, None] ** 2 + _PENALTIES)
    residuals = target[:, None] - left @ (kept * projected[:, None])
    leverages = weights[:, None] + left**2 @ kept
    errors = ((residuals / (1 - leverages + 1e-12)) ** 2).sum(axis=0)
    best = int(errors.argmin())
    standard = right.T @ (projected * singular / (singular**2 + _PENALTIES[best]))

    # Rounding changes each term by less than a hundredth of the noise.
    noise = math.sqrt(errors[best]) + 1e-300
    slopes = np.array(
        [_rounded(b / s, 0.02 * noise / s) for b, s in zip(standard, spreads, strict=True)]
    )
    intercept = _rounded(float(weights @ (y - x @ slopes)), 0.02 * noise)
    order = [at for at in np.argsort(-np.abs(standard), kind="stable") if slopes[at]]
    terms = [t.Term(slopes[at], (t.Factor(features[at]),)) for at in order]
    terms += [t.Term(intercept)] if intercept else []
    error = float(weights @ (y - x @ slopes - intercept) ** 2)
    return Ridge(tuple(terms), error, float(errors[best]))


def _rounded(value: float, step: float) -> float:
    return round(float(value), -math.floor(math.log10(step)))
