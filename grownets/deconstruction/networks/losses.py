"""Losses on a student's scores. Arrays are (outputs, points) unless they say otherwise."""

from typing import NamedTuple, Protocol

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel
from grownets.deconstruction.certified.bands import residuals


class QuadraticLoss(NamedTuple):
    """A loss to second order in the scores."""

    value: float
    slopes: Floats
    curvatures: Floats
    """Along each score or, if there are `rivals`, along its difference from the point's rival."""
    rivals: Ints | None = None


class PointLoss(Protocol):
    def errors(self, scores: Floats, wanted: Floats) -> Floats:
        """A row for each tolerance, in which 1 means that it is just met."""

    def expansion(self, scores: Floats, wanted: Floats, squarings: int) -> QuadraticLoss:
        """More `squarings` give more weight to the worst points, as in `optim.minimax`."""


class BandNorm:
    """The squared norm of the residuals from a band, which is `wanted` as (4, outputs, points)."""

    def errors(self, scores: Floats, wanted: Floats) -> Floats:
        return residuals(wanted, scores)

    def expansion(self, scores: Floats, wanted: Floats, squarings: int) -> QuadraticLoss:
        slopes, curvatures = np.empty_like(scores), np.empty_like(scores)
        value = _expand_norm(
            scores.ravel(), wanted.reshape(4, -1), squarings, slopes.ravel(), curvatures.ravel()
        )
        return QuadraticLoss(value, slopes, curvatures)


@kernel
def _expand_norm(
    scores: Floats, band: Floats, squarings: int, slopes: Floats, curvatures: Floats
) -> float:
    count = len(scores)
    residuals = np.empty(count)
    worst = 1e-100
    for at in range(count):
        above = (scores[at] - band[0, at]) * band[1, at]
        below = (band[2, at] - scores[at]) * band[3, at]
        residuals[at] = max(above, below, 0.0)
        slopes[at] = band[1, at] if above > below else -band[3, at]
        worst = max(worst, residuals[at])
    power = 1 << squarings
    # A residual below this fraction of the worst has no weight that counts.
    least = 1e-4 ** (1 / power)
    total = 1e-100
    for at in range(count):
        ratio = residuals[at] / worst
        raised = ratio if ratio > least else 0.0
        for _ in range(squarings):
            raised *= raised
        total += raised
        curvatures[at] = raised / (ratio * ratio + 1e-100)
    norm = worst * total ** (1 / power)
    factor = (norm / worst) ** 2 / total
    for at in range(count):
        weight = factor * curvatures[at] * slopes[at]
        curvatures[at] = (power - 1) * weight * slopes[at]
        slopes[at] = weight * residuals[at]
    return float(0.5 * norm * norm)
