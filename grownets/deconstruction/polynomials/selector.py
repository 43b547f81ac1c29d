"""Stepwise selection of a polynomial's terms under a smooth loss, which is a parameter."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets._util.phrases import counted
from grownets.deconstruction.polynomials.basis import MonomialBasis
from grownets.deconstruction.polynomials.losses import Loss
from grownets.deconstruction.polynomials.stepwise import (
    EXACT,
    Stepwise,
    addition_gains,
    dropped,
    first_best,
    saliencies,
)
from grownets.deconstruction.polynomials.tidying import ROUNDING, check_against_fit, tidied
from grownets.models.pieces import Piece
from grownets.optim.newton import Iterate, damped_newton
from grownets.verification.proving import Progress

# How many terms a search adds beyond its best size before it gives up, besides two an output.
_PATIENCE = 8
# Going a little past the limit finds sets that are better once trimmed back to it.
_OVERSHOOT = 2
# Where the curvature changes with each refit, only so many candidates get their exact gain: in
# all, and at least for each output.
_SHORTLIST = 400
_MIN_SHORTLIST = 48
# A refit takes time as the square of the terms. So that their number does not grow with the
# outputs too, a step adds a term to one in so many outputs, and a budget takes so many steps.
_OUTPUTS_FOR_A_TERM = 2
_MIN_STEPS = 8
# Candidates are squared in blocks that stay in the cache.
_CANDIDATES_AT_ONCE = 64
# A refit ends when its step gains less than this fraction of the loss: a tenth of a term's price.
_NEWTON_TOLERANCE = 1e-3
_MAX_NEWTON_STEPS = 25
# Below this loss, figures that are sums of dot products would be lost in their rounding.
_MIN_LOSS_FOR_PRODUCTS = 1e-8


class SparseFit(NamedTuple):
    """Coefficient i multiplies the candidate `terms[i]` in the output `outputs[i]`."""

    terms: Ints
    outputs: Ints
    coefficients: Floats
    loss: float

    @property
    def size(self) -> int:
        return len(self.terms)


class Selector(Stepwise[SparseFit]):
    """Fits all outputs together, in at most `max_parameters` coefficients and shifts.

    A term must gain `degree_penalty` times more for each degree above the first.
    """

    def __init__(
        self,
        basis: MonomialBasis,
        loss: Loss,
        max_parameters: float,
        degree_penalty: float = 1.0,
        progress: Progress | None = None,
    ) -> None:
        self._basis = basis
        self._loss = loss
        self._outputs = len(loss.scale)
        self._max_parameters = max_parameters
        self._degree_penalty = degree_penalty
        self._progress = progress
        self._loss_at_zero, predictions = loss(np.zeros((self._outputs, len(basis.weights))))
        self._is_quadratic = loss.curvatures(predictions) is None
        self._row_slopes_at_zero = loss.slopes(predictions)
        self._known_slopes = np.empty((self._outputs, 0))
        nothing = np.empty(0, dtype=np.int64)
        self.best = {0: self._refit(nothing, nothing, np.empty(0))}

    def best_of_size(self, max_terms: int) -> SparseFit:
        """The closest fit of at most so many terms."""
        return self._search(lambda fit: fit.loss + EXACT * fit.size, max_terms, max_terms)

    def best_penalised(self, floor: float, price: float, max_terms: int) -> SparseFit:
        """The fit whose terms each take at least `price` off the log of (loss + floor)."""

        def cost(fit: SparseFit) -> float:
            return math.log(fit.loss + floor) + price * fit.size

        return self._search(cost, max_terms, _PATIENCE + 2 * self._outputs)

    def fitted(self, fit: SparseFit) -> Floats:
        """The polynomial's values on the sample, as (rows, outputs)."""
        scores = self._scores(fit.outputs, fit.coefficients, self._basis.values[fit.terms])
        return np.asarray((scores / self._basis.weights).T * self._loss.scale)

    def piece(self, fit: SparseFit, slack: Floats, max_terms: float) -> Piece:
        """The polynomial in the user's units. Tidying moves each output by at most `slack`."""
        coefficients = fit.coefficients * self._loss.scale[fit.outputs]
        piece = self._basis.piece(fit.terms, fit.outputs, coefficients, self._outputs)
        fitted = self.fitted(fit)
        spread = np.ptp(fitted, axis=0)
        rounding = ROUNDING * np.abs(fitted).max(axis=0)
        slack = np.maximum(slack, 1e-12 * spread + rounding)
        piece = tidied(piece, self._basis.features, slack, max_terms)
        # Beyond the slack, this allows only for the rounding of two ways to add up the same terms.
        allowed = slack + 1e-6 * spread + 100 * rounding
        check_against_fit(piece, self._basis.features, fitted, allowed)
        return piece

    def with_additions(self, fit: SparseFit, count: int) -> SparseFit | None:
        """The fit with the best new term in each of the `count` outputs that gain most."""
        self._basis.add_neighbours(fit.terms)
        gains = self._gains(fit) / self._degree_penalties()
        terms: list[int] = []
        outputs: list[int] = []
        while len(terms) < count and gains.max() > 0:
            output, term = divmod(first_best(gains), gains.shape[1])
            terms.append(term)
            outputs.append(output)
            gains[output] = 0.0
        if not terms:
            return None
        start = np.append(fit.coefficients, np.zeros(len(terms)))
        return self._refit(np.append(fit.terms, terms), np.append(fit.outputs, outputs), start)

    def without_weakest(self, fit: SparseFit, count: int) -> SparseFit:
        if self._is_quadratic:
            hessian = self._gram(fit.terms, fit.outputs)
        else:
            values = self._basis.values[fit.terms]
            predictions = self._evaluate(fit.outputs, fit.coefficients, values)[1]
            hessian = self._hessian(fit.terms, fit.outputs, values, predictions)
        inverse = np.asarray(np.linalg.inv(hessian), float)
        penalties = self._degree_penalties()[fit.terms]
        moved = fit.coefficients
        kept = np.arange(fit.size)
        for _ in range(count):
            weakest = int(np.argmin(saliencies(moved, inverse) / penalties[kept]))
            moved, inverse = dropped(moved, inverse, weakest)
            kept = np.delete(kept, weakest)
        outputs = fit.outputs[kept]
        if not self._is_quadratic:  # That move is then only approximate, and may overshoot.
            starts = fit.coefficients[kept], moved
            moved = min(starts, key=lambda each: self._evaluate(outputs, each, values[kept])[0])
        return self._refit(fit.terms[kept], outputs, moved)

    def _search(
        self, cost: Callable[[SparseFit], float], max_terms: int, patience: int
    ) -> SparseFit:
        def cheapest() -> SparseFit:
            fits = (fit for fit in self.best.values() if fit.size <= max_terms)
            return min(filter(self._is_affordable, fits), key=cost)

        stride = max(min(self._outputs // _OUTPUTS_FOR_A_TERM, max_terms // _MIN_STEPS), 1)
        fit = chosen = self.best[0]
        while fit.size < min(max_terms, chosen.size + patience) + _OVERSHOOT and fit.loss >= EXACT:
            following = self.step(fit, stride)
            if following is None:
                break
            fit = following
            chosen = cheapest()
            if self._progress is not None:
                self._progress(f"fitting: {counted(fit.size, 'term')}, loss {fit.loss:.3g}")
            if out_of_time():
                break
        # Long strides pass over sizes, so those next to the choice are filled in.
        fit = self.best[min((size for size in self.best if size > chosen.size), default=0)]
        while fit.size > chosen.size + 1 and not out_of_time():
            fit = self.without_weakest(fit, 1)
            self.record(fit)
        return cheapest()

    def _is_affordable(self, fit: SparseFit) -> bool:
        if self._max_parameters == math.inf:
            return True
        return fit.size + self._basis.shifts_in(fit.terms) <= self._max_parameters

    def _degree_penalties(self) -> Floats:
        degrees = self._basis.degrees
        powers = self._degree_penalty ** np.maximum(np.arange(degrees.max(initial=0) + 1), 1)
        return np.asarray(powers[degrees])

    def _gains(self, fit: SparseFit) -> Floats:
        """What each candidate would gain in each output, if that output alone were refitted."""
        values = self._basis.values
        if self._is_quadratic and fit.loss > _MIN_LOSS_FOR_PRODUCTS:
            curvatures = None
            products = self._basis.products(fit.terms)
            slopes = self._slopes_at_zero() + self._scores(fit.outputs, fit.coefficients, products)
        else:
            predictions = self._evaluate(fit.outputs, fit.coefficients, values[fit.terms])[1]
            curvatures = self._loss.curvatures(predictions)
            slopes = self._loss.slopes(predictions) @ values.T
        squares = self._squares(curvatures)
        gains = np.zeros_like(slopes)
        for output in range(self._outputs):
            own = fit.terms[fit.outputs == output]
            if curvatures is None:
                tried = np.arange(len(values))
                products = self._basis.products(own)
                gram = products[:, own]
            else:
                count = max(_SHORTLIST // self._outputs, _MIN_SHORTLIST)
                tried = np.sort(np.argsort(-(slopes[output] ** 2) / squares[output])[:count])
                weighted = values[own] * curvatures[output]
                products = weighted @ values[tried].T
                gram = weighted @ values[own].T + self._loss.damping * np.eye(len(own))
            whole = squares[output, tried]
            unexplained = whole - _explained(gram, products)
            gains[output, tried] = addition_gains(slopes[output, tried], whole, unexplained)
            gains[output, own] = 0.0
        return gains

    def _slopes_at_zero(self) -> Floats:
        """The loss's slope along each candidate, where all coefficients are 0."""
        new = self._basis.values[self._known_slopes.shape[1] :]
        if len(new):
            self._known_slopes = np.hstack([self._known_slopes, self._row_slopes_at_zero @ new.T])
        return self._known_slopes

    def _gram(self, terms: Ints, outputs: Ints) -> Floats:
        """A quadratic loss's Hessian."""
        return np.asarray(self._basis.products(terms)[:, terms] * np.equal.outer(outputs, outputs))

    def _squares(self, curvatures: Floats | None) -> Floats:
        """The loss's curvature along each candidate alone, as (outputs, candidates)."""
        values = self._basis.values
        if curvatures is None:
            return np.full((self._outputs, len(values)), float(values.shape[1]))
        starts = range(0, len(values), _CANDIDATES_AT_ONCE)
        blocks = [curvatures @ np.square(values[at : at + _CANDIDATES_AT_ONCE]).T for at in starts]
        return np.hstack(blocks) + self._loss.damping

    def _refit(self, terms: Ints, outputs: Ints, start: Floats) -> SparseFit:
        if self._is_quadratic:
            # The normal equations need no pass over the rows, but can lose a small loss's digits.
            slopes = self._slopes_at_zero()[outputs, terms]
            solved = np.asarray(np.linalg.solve(self._gram(terms, outputs), -slopes), float)
            loss = (self._loss_at_zero + 0.5 * float(slopes @ solved)) / self._loss.normaliser
            if loss > _MIN_LOSS_FOR_PRODUCTS * (1 + solved @ solved):
                return SparseFit(terms, outputs, solved, loss)
        values = self._basis.values[terms]

        def evaluate(coefficients: Floats) -> tuple[float, Floats]:
            return self._evaluate(outputs, coefficients, values)

        def newton_step(at: Iterate) -> tuple[Floats, Floats]:
            gradient = np.einsum("ij,ij->i", values, self._loss.slopes(at.predictions)[outputs])
            gradient += self._loss.penalty * at.coefficients
            hessian = self._hessian(terms, outputs, values, at.predictions)
            return gradient, np.linalg.solve(hessian, gradient)

        end = damped_newton(evaluate, newton_step, start, _MAX_NEWTON_STEPS, _NEWTON_TOLERANCE)
        return SparseFit(terms, outputs, end.coefficients, max(end.loss / self._loss.normaliser, 0))

    def _scores(self, outputs: Ints, coefficients: Floats, values: Floats) -> Floats:
        if self._outputs == 1:
            return np.asarray(coefficients @ values)[None]
        return np.asarray((np.eye(self._outputs)[:, outputs] * coefficients) @ values)

    def _evaluate(
        self, outputs: Ints, coefficients: Floats, values: Floats
    ) -> tuple[float, Floats]:
        loss, predictions = self._loss(self._scores(outputs, coefficients, values))
        return loss + 0.5 * self._loss.penalty * float(coefficients @ coefficients), predictions

    def _hessian(self, terms: Ints, outputs: Ints, values: Floats, predictions: Floats) -> Floats:
        curvatures = self._loss.curvatures(predictions)
        if curvatures is None:
            return self._gram(terms, outputs)
        hessian = self._loss.coupling(predictions, outputs, values)
        if hessian is None:
            hessian = np.zeros((len(outputs), len(outputs)))
        for output in np.unique(outputs):
            own = np.flatnonzero(outputs == output)
            block = values[own]
            block *= np.sqrt(curvatures[output])
            hessian[np.ix_(own, own)] = block @ block.T
        return hessian + self._loss.damping * np.eye(len(outputs))


def _explained(gram: Floats, products: Floats) -> Floats:
    """The part of each candidate's squared length that lies in the span of the chosen terms."""
    try:
        factor = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:  # The terms are dependent to within rounding, so none is added.
        return np.full(products.shape[1], np.inf)
    # This is four times as fast as solving for so many columns.
    whitened = np.linalg.inv(factor) @ products
    return np.asarray(np.einsum("ij,ij->j", whitened, whitened))
