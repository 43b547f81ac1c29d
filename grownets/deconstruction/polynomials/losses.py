"""The losses that `Selector` minimises. Scores and predictions are (outputs, rows)."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import xlogy

from grownets._util.arrays import Bools, Floats, Ints
from grownets.deconstruction.polynomials.tidying import ROUNDING
from grownets.optim.losses import link_code, link_loss


class Loss(ABC):
    """A convex function of the scores, summed over the rows."""

    scale: Floats
    """For each output, the polynomial's value at a score of 1."""
    normaliser: float
    """The sum over this is a mean, for which a constant gets about 1."""
    penalty = 0.0
    """The weight decay on the coefficients of normalised terms."""
    damping = 0.0
    """What is added to the Hessian's diagonal. It includes the penalty."""

    @abstractmethod
    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        """The loss, and the predictions that the other methods take. It may overwrite `scores`."""

    @abstractmethod
    def slopes(self, predictions: Floats) -> Floats:
        """The first derivative in each score."""

    @abstractmethod
    def curvatures(self, predictions: Floats) -> Floats | None:
        """The second derivative in each score, or None if it is always 1."""

    def coupling(self, predictions: Floats, outputs: Ints, values: Floats) -> Floats | None:
        """The Hessian of terms with these `values`, correct where their `outputs` differ."""
        return None


class SquaredError(Loss):
    """Least squares for y (rows, outputs), with each output in its standard deviations."""

    def __init__(self, y: Floats) -> None:
        size = np.abs(y).max(axis=0)
        self.scale = np.where(varies(y), y.std(axis=0), np.where(size, size, 1))
        self.normaliser = y.size / 2
        self._y = np.ascontiguousarray((y / self.scale).T)

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        scores -= self._y
        return 0.5 * float(np.vdot(scores, scores)), scores

    def slopes(self, predictions: Floats) -> Floats:
        return predictions

    def curvatures(self, predictions: Floats) -> Floats | None:
        return None


class CrossEntropy(Loss):
    """The divergence from the probabilities y (rows, outputs), through a sigmoid or a softmax.

    `offsets` are the logs of the classes' weights. They are no part of the polynomial.
    """

    # Separable classes have no finite optimum without it. It is a prior of about ±7 on each term.
    penalty = 0.02
    damping = penalty

    def __init__(self, y: Floats, offsets: Floats | None = None) -> None:
        rows, outputs = y.shape
        self.scale = np.ones(outputs)
        self.normaliser = rows
        self._offsets = np.zeros(outputs) if offsets is None else offsets
        probabilities = y * np.exp(self._offsets)
        if outputs == 1:
            probabilities = np.hstack([probabilities, 1 - y])
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        self._y = np.ascontiguousarray(probabilities[:, :outputs].T)
        self._entropy = -float(xlogy(probabilities, probabilities).sum())

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        scores += self._offsets[:, None]
        return link_loss(link_code(len(scores)), scores, self._y) - self._entropy, scores

    def slopes(self, predictions: Floats) -> Floats:
        return predictions - self._y

    def curvatures(self, predictions: Floats) -> Floats:
        return predictions * (1 - predictions)

    def coupling(self, predictions: Floats, outputs: Ints, values: Floats) -> Floats | None:
        if len(predictions) == 1:
            return None
        weighted = values * predictions[outputs]
        return -(weighted @ weighted.T)


def varies(y: Floats) -> Bools:
    """Whether each column changes by more than its rounding."""
    return np.asarray(np.ptp(y, axis=0) > ROUNDING * np.abs(y).max(axis=0))
