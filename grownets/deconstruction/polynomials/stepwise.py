"""Choosing a polynomial's terms: forward selection that drops terms which later ones replace."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.polynomials.basis import Candidates
from grownets.models.pieces import Piece
from grownets.optim.losses import NO_LINK, SOFTMAX_LINK, link_loss

MAX_TERMS = 2000
TERM_PRICE = 0.012
"""The share of the remaining error that a term must remove to pay for itself."""
ROUNDING = 4e-15
"""The fraction of a value that a few roundings can change."""

_EXACT = 1e-24
_TERMS_WITHOUT_GAIN = 8
# The candidates that a classifier weighs exactly in each step: in all, and for each output.
_SHORTLIST, _MIN_SHORTLIST = 400, 48
# A refit takes time as the square of the terms. So that their number does not grow with the
# outputs too, a step adds a term to one in so many outputs, and a budget takes so many steps.
_OUTPUTS_FOR_A_TERM, _MIN_STEPS = 2, 8
# The fraction of the loss that going back over a step of several terms must gain, for each term.
_STEP_BACK_GAIN = 0.01
# Candidates are squared in blocks that stay in the cache.
_CANDIDATES_AT_ONCE = 64
_LOGIT_RIDGE = 0.02


class Fit(NamedTuple):
    """Coefficient i multiplies candidate `terms[i]` in output `outputs[i]`."""

    terms: Ints
    outputs: Ints
    coefficients: Floats
    loss: float
    """The mean squared error as a share of the variance, or the divergence of probabilities."""


def varies(y: Floats) -> Bools:
    """Whether each column changes by more than its rounding."""
    return np.asarray(np.ptp(y, axis=0) > ROUNDING * np.abs(y).max(axis=0))


class Selection:
    """Fits `y` (rows, outputs): by least squares, or through a link by cross-entropy.

    `offsets` are the logs of the classes' weights. They are no part of the polynomial.
    """

    def __init__(
        self, candidates: Candidates, y: Floats, link: int, offsets: Floats | None = None
    ) -> None:
        self._candidates, self._link = candidates, link
        self._offsets = np.zeros(y.shape[1]) if offsets is None else offsets
        self._scale = np.ones(y.shape[1])
        self._ridge, self._least_loss = 0.0, 0.0
        if link == NO_LINK:
            size = np.abs(y).max(axis=0)
            self._scale = np.where(varies(y), y.std(axis=0), np.where(size, size, 1))
        else:
            chances = y * np.exp(self._offsets)
            chances = chances if link == SOFTMAX_LINK else np.hstack([chances, 1 - y])
            chances /= chances.sum(axis=1, keepdims=True)
            y = chances[:, : y.shape[1]]
            self._ridge, self._least_loss = _LOGIT_RIDGE, -float(xlogy(chances, chances).sum())
        self._y = np.ascontiguousarray((y / self._scale).T)
        nothing = np.empty(0, dtype=np.int64)
        self._best = {0: self._refit(nothing, nothing, np.empty(0))}

    def best_with(self, terms: int, allowed: Callable[[Fit], bool] = lambda _: True) -> Fit:
        """The closest allowed fit of at most `terms` terms."""
        return self._search(lambda fit: fit.loss + _EXACT * len(fit.terms), terms, terms, allowed)

    def best_value(
        self, floor: float, price: float, most: int, allowed: Callable[[Fit], bool] = lambda _: True
    ) -> Fit:
        """The allowed fit whose terms each take `price` off the log of (loss + floor)."""

        def cost(fit: Fit) -> float:
            return math.log(fit.loss + floor) + price * len(fit.terms)

        return self._search(cost, most, _TERMS_WITHOUT_GAIN + 2 * len(self._y), allowed)

    def piece(self, fit: Fit) -> Piece:
        return self._candidates.piece(fit.terms, self._by_output(fit))

    def scores(self, fit: Fit) -> Floats:
        """What was fitted, as (rows, outputs), before any link and with the rows' weights."""
        return np.asarray(self._candidates.values[fit.terms].T @ self._by_output(fit))

    def _by_output(self, fit: Fit) -> Floats:
        """The coefficients as (terms, outputs), in the units of y."""
        return np.eye(len(self._y))[fit.outputs] * fit.coefficients[:, None] * self._scale

    def _search(
        self, cost: Callable[[Fit], float], most: int, patience: int, allowed: Callable[[Fit], bool]
    ) -> Fit:
        def cheapest() -> Fit:
            fits = [each for size, each in self._best.items() if size <= most and allowed(each)]
            return min(fits, key=cost)

        stride = max(min(len(self._y) // _OUTPUTS_FOR_A_TERM, most // _MIN_STEPS), 1)
        fit = chosen = self._best[0]
        # Going a little past the limit finds sets that are better once trimmed back to it.
        while len(fit.terms) < min(most + 2, len(chosen.terms) + patience + 2):
            if fit.loss < _EXACT or (larger := self._with_best_additions(fit, stride)) is None:
                break
            self._record(larger)
            fit = self._trimmed(self._best[len(larger.terms)])
            chosen = cheapest()
            if out_of_time():
                break
        # Long strides pass over sizes, so those next to the choice are filled in.
        fit = self._best[min((n for n in self._best if n > len(chosen.terms)), default=0)]
        while len(fit.terms) > len(chosen.terms) + 1 and not out_of_time():
            fit = self._without_weakest(fit, 1)
            self._record(fit)
        return cheapest()

    def _trimmed(self, fit: Fit) -> Fit:
        """Step back to smaller sizes for as long as that beats the fits known for them."""
        while not out_of_time():
            size = max(known for known in self._best if known < len(fit.terms))
            if not size:
                break
            smaller = self._without_weakest(fit, len(fit.terms) - size)
            needed = (1 - _STEP_BACK_GAIN) ** (len(fit.terms) - size - 1) * self._best[size].loss
            if not self._record(smaller) or smaller.loss > needed:
                break
            fit = smaller
        return fit

    def _record(self, fit: Fit) -> bool:
        known = self._best.get(len(fit.terms))
        better = known is None or (fit.loss < known.loss * (1 - 1e-6) and known.loss > _EXACT)
        if better:
            self._best[len(fit.terms)] = fit
            for term in fit.terms.tolist():
                self._candidates.add_neighbours(term)
        return better

    def _with_best_additions(self, fit: Fit, count: int) -> Fit | None:
        """The fit with the best new term in each of the `count` outputs that gain most."""
        values = self._candidates.values
        predicted = self._predict(fit.outputs, fit.coefficients, values[fit.terms])[1]
        slopes = (predicted - self._y) @ values.T
        gains = np.zeros_like(slopes)
        squares_of_all = self._weighted_squares(predicted)
        for output, slope in enumerate(slopes):
            own = fit.terms[fit.outputs == output]
            squares = squares_of_all[output]
            tried, cross, gram = self._curvatures(own, predicted[output], slope**2 / squares)
            squares = squares[tried]
            left = squares - np.sum(cross * np.linalg.solve(gram, cross), axis=0)
            new = left > 1e-10 * squares
            gains[output, tried[new]] = slope[tried[new]] ** 2 / left[new]
            gains[output, own] = 0.0
        terms: list[int] = []
        outputs: list[int] = []
        while len(terms) < count and gains.max() > 0:
            # Among equal gains the first, which has the lowest degree.
            output, term = divmod(int(np.argmax(gains >= gains.max() * (1 - 1e-9))), len(values))
            terms.append(term)
            outputs.append(output)
            gains[output] = 0.0
        if not terms:
            return None
        return self._refit(
            np.append(fit.terms, terms),
            np.append(fit.outputs, outputs),
            np.append(fit.coefficients, np.zeros(len(terms))),
        )

    def _weighted_squares(self, predicted: Floats) -> Floats:
        """The loss's curvature along each candidate alone, as (outputs, candidates)."""
        values = self._candidates.values
        if self._link == NO_LINK:
            return np.full((len(predicted), len(values)), float(values.shape[1]))
        weights = predicted * (1 - predicted)
        starts = range(0, len(values), _CANDIDATES_AT_ONCE)
        blocks = [weights @ np.square(values[at : at + _CANDIDATES_AT_ONCE]).T for at in starts]
        return np.hstack(blocks) + self._ridge

    def _curvatures(
        self, own: Ints, predicted: Floats, promise: Floats
    ) -> tuple[Ints, Floats, Floats]:
        """The candidates worth trying, their products with `own`, and own's Gram matrix."""
        values = self._candidates.values
        if self._link == NO_LINK:
            cross = np.reshape([self._candidates.cross(term) for term in own], (-1, len(values)))
            return np.arange(len(values)), cross, cross[:, own]
        # The weights change with every refit, so only a shortlist gets the exact treatment.
        count = max(_SHORTLIST // len(self._y), _MIN_SHORTLIST)
        tried = np.sort(np.argsort(-promise)[:count])
        weighted = values[own] * (predicted * (1 - predicted))
        gram = weighted @ values[own].T + self._ridge * np.eye(len(own))
        return tried, weighted @ values[tried].T, gram

    def _without_weakest(self, fit: Fit, count: int) -> Fit:
        """Optimal Brain Surgeon: each removal moves the other coefficients to make up for it."""
        values = self._candidates.values[fit.terms]
        predicted = self._predict(fit.outputs, fit.coefficients, values)[1]
        inverse = np.linalg.inv(self._hessian(fit.outputs, values, predicted))
        coefficients, kept = fit.coefficients, np.arange(len(fit.terms))
        for _ in range(count):
            at = np.argmin(coefficients[kept] ** 2 / inverse.diagonal()[kept])
            weakest, kept = kept[at], np.delete(kept, at)
            direction = inverse[weakest] / inverse[weakest, weakest]
            coefficients = coefficients - coefficients[weakest] * direction
            inverse = inverse - np.outer(inverse[weakest], direction)
        # Through a link that move is only approximate, and may overshoot.
        terms, outputs, values = fit.terms[kept], fit.outputs[kept], values[kept]
        starts = fit.coefficients[kept], coefficients[kept]
        start = min(starts, key=lambda each: self._predict(outputs, each, values)[0])
        return self._refit(terms, outputs, start)

    def _refit(self, terms: Ints, outputs: Ints, coefficients: Floats) -> Fit:
        """Newton's method. For least squares the second step only cleans up rounding."""
        values = self._candidates.values[terms]
        loss, predicted = self._predict(outputs, coefficients, values)
        for _ in range(2 if self._link == NO_LINK else 25):
            gradient = np.einsum("ij,ij->i", values, (predicted - self._y)[outputs])
            gradient += self._ridge * coefficients
            step = np.linalg.solve(self._hessian(outputs, values, predicted), gradient)
            for share in 0.5 ** np.arange(20):
                trial = self._predict(outputs, coefficients - share * step, values)
                if trial[0] <= loss or self._link == NO_LINK:
                    coefficients, (loss, predicted) = coefficients - share * step, trial
                    break
            if self._link != NO_LINK and (gradient @ step < 1e-3 * loss or out_of_time()):
                break
        mean = 2 * loss / self._y.size if self._link == NO_LINK else loss / self._y.shape[1]
        return Fit(terms, outputs, coefficients, max(mean, 0.0))

    def _predict(self, outputs: Ints, coefficients: Floats, values: Floats) -> tuple[float, Floats]:
        predicted = (np.eye(len(self._y))[:, outputs] * coefficients) @ values
        predicted += self._offsets[:, None]
        loss = link_loss(self._link, predicted, self._y, 0) - self._least_loss
        return loss + 0.5 * self._ridge * float(coefficients @ coefficients), predicted

    def _hessian(self, outputs: Ints, values: Floats, predicted: Floats) -> Floats:
        """Terms of different outputs meet only through a softmax."""
        hessian = self._ridge * np.eye(len(outputs))
        if self._link == SOFTMAX_LINK:
            weighted = values * predicted[outputs]
            hessian -= weighted @ weighted.T
        for output in np.unique(outputs):
            own = np.flatnonzero(outputs == output)
            block = values[own]
            if self._link == SOFTMAX_LINK:
                block *= np.sqrt(predicted[output])
            elif self._link != NO_LINK:
                block *= np.sqrt(predicted[output] * (1 - predicted[output]))
            hessian[own[:, None], own] += block @ block.T
        return hessian
