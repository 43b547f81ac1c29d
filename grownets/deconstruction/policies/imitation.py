"""Choosing a polynomial's terms so that it takes the same actions as a player.

An action rarely pins a score down: at a bound, any score beyond it will do, and a discrete action
only has to lead the others. So each action becomes demands that a score, or a lead, lie in a range,
and the loss is the squared distance to that range.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.polynomials.tidying import MAX_EXPONENT, agrees, check_against_fit
from grownets.models.pieces import Piece

_MAX_DEGREE, _MAX_MONOMIALS = 5, 700
_RIDGE = 1e-8
# Play is not sensitive to further digits, and the formula reads better without. More are kept
# where terms cancel, so that rounding moves no score by more than this fraction of its size.
_MIN_DIGITS, _ROUNDING = 6, 1e-4
_LEAD = 2.0
"""How far the chosen action's score should lead. It stands for odds of about 7 to 1."""
_DEGREE_HANDICAP = 1.3
"""A term must gain this much more for each degree, as high powers go wild in new states."""


class Demands(NamedTuple):
    """`low[i] <= contrast[i] @ scores(states[row[i]]) <= high[i]`."""

    row: Ints
    contrast: Floats
    low: Floats
    high: Floats

    @classmethod
    def of_choices(cls, chosen: Ints, outputs: int) -> "Demands":
        """From the index of each state's action. With two actions, the first has the score 0."""
        scores = np.array([[0.0], [1.0]]) if outputs == 1 else np.eye(outputs)
        row, rival = np.nonzero(chosen[:, None] != np.arange(len(scores)))
        contrast = (scores[chosen[row]] - scores[rival]) / _LEAD
        return cls(row, contrast, np.ones(len(row)), np.full(len(row), np.inf))

    @classmethod
    def of_amounts(cls, actions: Floats, floor: Floats, ceiling: Floats) -> "Demands":
        actions = actions.clip(floor, ceiling)
        sizes = np.sqrt(np.mean(actions**2, axis=0))
        sizes = np.where(np.ptp(actions, axis=0) > 0, actions.std(axis=0), sizes + (sizes == 0))
        low = np.where(actions <= floor, -np.inf, actions) / sizes
        high = np.where(actions >= ceiling, np.inf, actions) / sizes
        row, output = np.divmod(np.arange(actions.size), len(sizes))
        return cls(row, np.diag(1 / sizes)[output], low.ravel(), high.ravel())


class _Fit(NamedTuple):
    """Coefficient i multiplies the monomial `terms[i][0]` in the output `terms[i][1]`."""

    terms: list[tuple[int, int]]
    coefficients: Floats
    missed: Floats
    """For each demand, the signed distance to its range."""

    @property
    def loss(self) -> float:
        return float(self.missed @ self.missed) / len(self.missed)


class Imitation:
    """Forward selection that drops the terms which later ones replace."""

    def __init__(self, states: Floats, demands: Demands) -> None:
        mean, spread = states.mean(axis=0), states.std(axis=0)
        # A shift costs a parameter, so only an input that stays far from zero gets one.
        self._shifts = np.where(np.abs(mean) > 10 * spread, mean, 0.0)
        self._powers = _monomials(np.flatnonzero(np.ptp(states, axis=0) > 0), states.shape[1])
        variables = (states - self._shifts).T
        reach = np.abs(variables).max(axis=1)
        exponents = np.abs(np.log10(np.where(reach > 0, reach, 1.0)))
        # The values are squared below, so they may take only half of a double's range.
        self._powers = self._powers[self._powers @ exponents <= MAX_EXPONENT / 2]
        self._states = states
        values = np.array([np.repeat(variables, row, axis=0).prod(axis=0) for row in self._powers])
        self._sizes = np.sqrt(np.mean(values**2, axis=1)).clip(1e-150)
        self._values = values / self._sizes[:, None]
        self._demands = demands
        self._handicaps = _DEGREE_HANDICAP ** self._powers.sum(axis=1).clip(1)

    def piece(self, terms: int, parameters: float = math.inf) -> Piece:
        """The closest polynomial found with at most so many terms and parameters."""
        fit = self._refit([], np.empty(0))
        best = {0: fit}
        while len(fit.terms) < terms + 2 and fit.loss > 1e-14:
            if fit.terms and out_of_time():
                break
            if fit.terms and out_of_time():
                break
            if (term := self._best_addition(fit)) is None:
                break
            fit = self._refit([*fit.terms, term], np.append(fit.coefficients, 0.0))
            _record(best, fit)
            fit = best[len(fit.terms)]
            while len(fit.terms) > 1 and _record(best, smaller := self._without_weakest(fit)):
                fit = smaller
        fits = sorted(best.values(), key=lambda each: max(each.loss, 1e-14))
        pieces = (self._piece(each) for each in fits if len(each.terms) <= terms)
        return next(piece for piece in pieces if piece.parameters <= parameters)

    def _columns(self, terms: list[tuple[int, int]]) -> Floats:
        """(terms, demands)."""
        monomials, outputs = np.array(terms, dtype=np.int64).reshape(-1, 2).T
        demands = self._demands
        return np.asarray(self._values[monomials][:, demands.row] * demands.contrast.T[outputs])

    def _missed(self, scores: Floats) -> Floats:
        return np.asarray(scores - scores.clip(self._demands.low, self._demands.high))

    def _binding(self, missed: Floats) -> Ints:
        return np.flatnonzero((missed != 0) | (self._demands.low == self._demands.high))

    def _gram(self, columns: Floats) -> Floats:
        ridge = _RIDGE * len(self._demands.row) * np.mean(self._demands.contrast**2)
        return np.asarray(columns @ columns.T + ridge * np.eye(len(columns)))

    def _refit(self, terms: list[tuple[int, int]], coefficients: Floats) -> _Fit:
        """Newton's method, on the demands that are not met with room to spare."""
        columns = self._columns(terms)
        fit = _Fit(terms, coefficients, self._missed(coefficients @ columns))
        for _ in range(20 if terms else 0):
            gram = self._gram(columns[:, self._binding(fit.missed)])
            step, before = np.linalg.solve(gram, columns @ fit.missed), fit
            for share in 0.5 ** np.arange(8):
                moved = before.coefficients - share * step
                trial = _Fit(terms, moved, self._missed(moved @ columns))
                if trial.loss < before.loss:
                    fit = trial
                    break
            if fit.loss >= 0.99 * before.loss:
                break
        return fit

    def _best_addition(self, fit: _Fit) -> tuple[int, int] | None:
        binding, demands = self._binding(fit.missed), self._demands
        own = self._columns(fit.terms)[:, binding]
        inverse = np.linalg.inv(self._gram(own))
        gains = np.zeros((len(self._values), demands.contrast.shape[1]))
        for output, contrast in enumerate(demands.contrast[binding].T):
            rows = np.flatnonzero(contrast)
            values = self._values[:, demands.row[binding[rows]]] * contrast[rows]
            squares, cross = np.einsum("ij,ij->i", values, values), own[:, rows] @ values.T
            left = squares - np.sum(cross * (inverse @ cross), axis=0)
            new = left > 1e-6 * squares
            gains[new, output] = (values @ fit.missed[binding[rows]])[new] ** 2 / left[new]
        for term in fit.terms:
            gains[term] = 0.0
        gains /= self._handicaps[:, None]
        monomial, output = divmod(int(gains.argmax()), gains.shape[1])
        return (monomial, output) if gains[monomial, output] > 0 else None

    def _without_weakest(self, fit: _Fit) -> _Fit:
        gram = self._gram(self._columns(fit.terms)[:, self._binding(fit.missed)])
        handicaps = self._handicaps[[monomial for monomial, _ in fit.terms]]
        weakest = int(np.argmin(fit.coefficients**2 / np.linalg.inv(gram).diagonal() / handicaps))
        terms = fit.terms[:weakest] + fit.terms[weakest + 1 :]
        return self._refit(terms, np.delete(fit.coefficients, weakest))

    def _piece(self, fit: _Fit) -> Piece:
        """The fit in the game's units, with no more digits than it needs."""
        fitted = np.zeros((len(self._states), self._demands.contrast.shape[1]))
        for (monomial, output), value in zip(fit.terms, fit.coefficients, strict=True):
            fitted[:, output] += value * self._values[monomial]
        spread = np.ptp(fitted, axis=0)
        slack = _ROUNDING * np.where(spread > 0, spread, np.abs(fitted[0]))
        slack += 1e-13 * np.abs(fitted).max(axis=0)
        for digits in range(_MIN_DIGITS, 17):
            piece = self._written(fit, digits)
            if agrees(piece, self._states, fitted, slack):
                return piece
        piece = self._written(fit, 17)
        check_against_fit(piece, self._states, fitted, slack)
        return piece

    def _written(self, fit: _Fit, digits: int) -> Piece:
        outputs = self._demands.contrast.shape[1]
        terms: dict[tuple[int, ...], Floats] = {}
        for (monomial, output), value in zip(fit.terms, fit.coefficients, strict=True):
            values = terms.setdefault(tuple(self._powers[monomial].tolist()), np.zeros(outputs))
            values[output] = float(f"{value / self._sizes[monomial]:.{digits}g}")
        return Piece.from_terms(self._shifts, terms, outputs)


def _record(best: dict[int, _Fit], fit: _Fit) -> bool:
    """Keep the fit if it is the best of its size so far."""
    known = best.get(len(fit.terms))
    if better := known is None or fit.loss < 0.99 * known.loss:
        best[len(fit.terms)] = fit
    return better


def _monomials(usable: Ints, inputs: int) -> Ints:
    """The powers of all monomials up to the highest degree at which they are still few."""
    degrees = range(2, _MAX_DEGREE + 1)
    top = 1 + sum(math.comb(len(usable) + degree, degree) <= _MAX_MONOMIALS for degree in degrees)
    return np.array(
        [
            np.bincount(np.array(factors, dtype=np.int64), minlength=inputs)
            for degree in range(top + 1)
            for factors in combinations_with_replacement(usable, degree)
        ]
    )
