"""The losses under which a polynomial's terms are chosen so that it takes a policy's actions.

An action rarely fixes a score: at a bound, any score beyond it will do, and a discrete action only
has to lead the others. Each loss is the squared distance to the scores that will do.
"""

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.deconstruction.polynomials.basis import MonomialBasis
from grownets.deconstruction.polynomials.losses import Loss, SquaredError
from grownets.deconstruction.polynomials.selector import Selector
from grownets.models.encoding import Encoding
from grownets.models.pieces import Piece

# High powers diverge in states that the sample lacks, so they are capped and must gain more.
_MAX_DEGREE = 5
_DEGREE_PENALTY = 1.3
# In standard deviations. A shift costs a parameter, and a policy's formula has few.
_CENTRE_BEYOND = 10
# For each row. The Hessian is singular when all the rows that a term touches have room to spare.
_DAMPING = 1e-8
# Shorter numbers may move a score by this fraction of its range, to which play is not sensitive.
_ROUNDING_SLACK = 1e-4
# How far the chosen action's score should lead. It stands for odds of about 7 to 1.
_MARGIN = 2.0


class CensoredSquaredError(SquaredError):
    """Least squares for actions (rows, outputs). At a bound, any score beyond it has no error."""

    def __init__(self, actions: Floats, floor: Floats, ceiling: Floats) -> None:
        super().__init__(actions)
        self.damping = _DAMPING * len(actions)
        self._low = np.where((actions <= floor).T, -np.inf, self._y)
        self._high = np.where((actions >= ceiling).T, np.inf, self._y)

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        scores -= scores.clip(self._low, self._high)
        return 0.5 * float(np.vdot(scores, scores)), scores

    def curvatures(self, predictions: Floats) -> Floats:
        return np.where((predictions != 0) | (self._low == self._high), 1.0, 0.0)


class SquaredHinge(Loss):
    """How far each row's `chosen` action falls short of leading each rival by the margin.

    This is the loss of Weston and Watkins (1999), squared. A single output is the second action's
    lead over the first. The predictions are the shortfalls, as (actions, rows).
    """

    def __init__(self, chosen: Ints, outputs: int) -> None:
        self.scale = np.full(outputs, _MARGIN)
        self.normaliser = len(chosen) * max(outputs - 1, 1) / 2
        self.damping = _DAMPING * len(chosen)
        self._outputs = outputs
        self._is_chosen = np.arange(max(outputs, 2))[:, None] == chosen

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        if self._outputs == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        leads = np.sum(scores * self._is_chosen, axis=0) - scores
        shortfalls = np.where(self._is_chosen, 0.0, (1 - leads).clip(0))
        return 0.5 * float(np.vdot(shortfalls, shortfalls)), shortfalls

    def slopes(self, predictions: Floats) -> Floats:
        return np.where(self._is_chosen, -predictions.sum(axis=0), predictions)[-self._outputs :]

    def curvatures(self, predictions: Floats) -> Floats:
        is_short = np.sign(predictions)
        return np.where(self._is_chosen, is_short.sum(axis=0), is_short)[-self._outputs :]

    def coupling(self, predictions: Floats, outputs: Ints, values: Floats) -> Floats | None:
        if self._outputs == 1:
            return None
        products = (values * self._is_chosen[outputs]) @ (values * (predictions[outputs] > 0)).T
        return np.asarray(-(products + products.T))


def imitate(encoding: Encoding, states: Floats, loss: Loss, terms: int, parameters: float) -> Piece:
    """The polynomial with the least loss found, in at most so many terms and parameters."""
    basis = MonomialBasis(
        encoding, states, range(len(encoding.features)), _MAX_DEGREE, _CENTRE_BEYOND
    )
    selector = Selector(basis, loss, parameters, _DEGREE_PENALTY)
    fit = selector.best_of_size(terms)
    return selector.piece(fit, _ROUNDING_SLACK * np.ptp(selector.fitted(fit), axis=0), terms)
