"""Stepwise selection of terms, for any loss: add the most useful, and drop what they replace.

This is sequential floating forward selection (Pudil, Novovičová and Kittler 1994). Terms are
dropped as Optimal Brain Surgeon drops weights (Hassibi and Stork 1993).
"""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time

EXACT = 1e-24
"""A relative mean squared error below this is rounding: twelve digits agree."""

# The fraction of the loss that going back over a step of several terms must gain, for each term.
_STEP_BACK_GAIN = 0.01


class TermFit(Protocol):
    @property
    def size(self) -> int:
        """The number of terms."""

    @property
    def loss(self) -> float: ...


F = TypeVar("F", bound=TermFit)


class Stepwise(ABC, Generic[F]):
    """Keeps the best fit of each size. A subclass supplies the two moves, for its kind of loss."""

    min_gain = 1e-6
    """The fraction of the loss by which a fit must beat one of its size. It rules out cycles."""

    best: dict[int, F]

    @abstractmethod
    def with_additions(self, fit: F, count: int) -> F | None:
        """The fit with up to `count` more terms, or None if no term helps."""

    @abstractmethod
    def without_weakest(self, fit: F, count: int) -> F:
        """The fit with `count` terms fewer."""

    def step(self, fit: F, count: int) -> F | None:
        """Add terms, and then go back to smaller sizes while that beats their best fits."""
        larger = self.with_additions(fit, count)
        if larger is None:
            return None
        self.record(larger)
        fit = self.best[larger.size]
        while not out_of_time():
            size = max((known for known in self.best if known < fit.size), default=0)
            if not size:
                break
            smaller = self.without_weakest(fit, fit.size - size)
            needed = (1 - _STEP_BACK_GAIN) ** (fit.size - size - 1) * self.best[size].loss
            if not self.record(smaller) or smaller.loss > needed:
                break
            fit = smaller
        return fit

    def record(self, fit: F) -> bool:
        """Keep the fit if it is the best of its size so far."""
        known = self.best.get(fit.size)
        if known is None or (fit.loss < known.loss * (1 - self.min_gain) and known.loss > EXACT):
            self.best[fit.size] = fit
            return True
        return False


def addition_gains(slopes: Floats, squares: Floats, unexplained: Floats) -> Floats:
    """Twice what each candidate would take off the loss, with the chosen terms refitted.

    `squares` is the curvature along a candidate, and `unexplained` the part of it that is
    orthogonal to the chosen terms. Where that is lost in rounding, the gain is 0.
    """
    return np.asarray(slopes**2 / np.where(unexplained > 1e-10 * squares, unexplained, np.inf))


def first_best(gains: Floats) -> int:
    """The flat index of the largest gain. Of equal ones it is the first: the lowest degree."""
    return int(np.argmax(gains >= gains.max() * (1 - 1e-9)))


def saliencies(coefficients: Floats, inverse_hessian: Floats) -> Floats:
    """Twice what dropping each term would add to the loss, with the others refitted."""
    return np.asarray(coefficients**2 / inverse_hessian.diagonal().clip(1e-300))


def dropped(coefficients: Floats, inverse_hessian: Floats, index: int) -> tuple[Floats, Floats]:
    """The coefficients and inverse Hessian of the other terms, once they make up for this one."""
    row = inverse_hessian[index]
    direction = row / max(row[index], 1e-300)
    kept = np.delete(np.arange(len(row)), index)
    moved = coefficients - coefficients[index] * direction
    return moved[kept], (inverse_hessian - np.outer(row, direction))[np.ix_(kept, kept)]
