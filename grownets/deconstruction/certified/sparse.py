"""The fewest terms whose sum stays in a band: add the most useful, drop the weakest, swap."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import Deadline
from grownets.deconstruction.polynomials.basis import (
    DENSE_TERMS,
    Term,
    dense_terms,
    divisors,
    monomial_values,
    multiples,
)
from grownets.deconstruction.polynomials.stepwise import (
    Stepwise,
    addition_gains,
    dropped,
    first_best,
    saliencies,
)
from grownets.optim.minimax import FIRM, LOOSE, Solution, sharpened, solve, solved

# Monomials of higher degree are nearly collinear within ±1, so their fits lose the digits.
MAX_DEGREE = 14

# They bound the work of a step, and the number of steps to a large fit.
_MAX_CANDIDATES = 4000
_TERMS_FOR_A_LONGER_STEP = 16
# Below this many terms, the error falls too unevenly for a forecast.
_FIRST_FORECAST = 24
# Saliency is only a quadratic estimate, so this many of the weakest terms are tried.
_SWAPS_TRIED = 3
# A swap must lower the loss to this fraction, which rules out cycles.
_SWAP_GAIN = 0.998


class MinimaxFit(NamedTuple):
    terms: tuple[Term, ...]
    solution: Solution

    @property
    def size(self) -> int:
        return len(self.terms)

    @property
    def loss(self) -> float:
        return self.solution.norm


class MinimaxSelector(Stepwise[MinimaxFit]):
    """Fits one output at points whose `variables` (variables, points) lie within ±1."""

    # `solve` ends short of its optimum, so smaller differences are noise.
    min_gain = 0.003

    def __init__(
        self, variables: Floats, band: Floats, aim: float, max_terms: int, deadline: Deadline
    ) -> None:
        self._variables = np.ascontiguousarray(variables)
        self._band = np.ascontiguousarray(band)
        self._aim = aim
        self._max_terms = max_terms
        self._deadline = deadline
        self._values: dict[Term, Floats] = {}

    def grown(self, start: MinimaxFit | None = None) -> MinimaxFit:
        """Add terms until the aim is met, or until it would take too many."""
        if start is None:
            middle = np.median(self._band[0].clip(max=self._band[2] + 1 / self._band[3]))
            fit = self.fitted(((),), np.nan_to_num([middle], neginf=0.0), LOOSE)
        else:
            fit = self.fitted(start.terms, start.solution.coefficients, LOOSE)
        self.best = {fit.size: fit}
        while True:
            sharp = self._sharpened(fit, self._aim)
            if sharp.solution.worst <= self._aim or self._is_hopeless(fit, sharp):
                return sharp
            following = self.step(fit, 1 + fit.size // _TERMS_FOR_A_LONGER_STEP)
            if following is None:
                return sharp
            fit = following

    def with_additions(self, fit: MinimaxFit, count: int) -> MinimaxFit | None:
        added = self._best_additions(fit, count)
        return self._with(fit, added, LOOSE) if added else None

    def without_weakest(self, fit: MinimaxFit, count: int) -> MinimaxFit:
        for _ in range(count):
            fit = self._without_one(fit, LOOSE, 1)
        return fit

    def shrunk(self, fit: MinimaxFit, deadline: Deadline) -> MinimaxFit:
        """Remove terms for as long as swapping others can restore the aim."""
        while fit.terms and not deadline.passed:
            trial = self.fitted(fit.terms, fit.solution.coefficients, FIRM)
            trial = self._without_one(trial, FIRM, _SWAPS_TRIED)
            sharp = self._sharpened(trial, self._aim)
            while sharp.solution.worst > self._aim:
                swapped = None if deadline.passed else self._swapped(trial)
                if swapped is None:
                    return fit
                trial = swapped
                sharp = self._sharpened(trial, self._aim)
            fit = sharp
        return fit

    def polished(self, fit: MinimaxFit) -> MinimaxFit:
        """The same terms with the least worst residual."""
        polished = self._sharpened(self.fitted(fit.terms, fit.solution.coefficients, FIRM), None)
        return min(fit, polished, key=lambda each: each.solution.worst)

    def fitted(self, terms: tuple[Term, ...], start: Floats, squarings: int) -> MinimaxFit:
        return MinimaxFit(terms, solve(self._matrix(terms), self._band, start, squarings))

    def _sharpened(self, fit: MinimaxFit, aim: float | None) -> MinimaxFit:
        return MinimaxFit(
            fit.terms, sharpened(self._matrix(fit.terms), self._band, fit.solution, aim)
        )

    def _is_hopeless(self, fit: MinimaxFit, sharp: MinimaxFit) -> bool:
        """Forecast the terms needed from what the last doubling of their number gained."""
        count = len(fit.terms)
        is_late = self._deadline.passed
        if self._deadline.long_passed:
            return True
        if count >= self._max_terms or (is_late and count > min(len(self._variables), 16)):
            return True
        if count < _FIRST_FORECAST + 2 * len(self._variables) or min(self.best) > count // 2:
            return False
        halfway = min(each.loss for size, each in self.best.items() if size <= count // 2)
        rate = math.log2(halfway / fit.loss)
        needed = math.log(sharp.solution.least / self._aim + 1e-9)
        return needed > rate * math.log(2 * self._max_terms / count)

    def _swapped(self, fit: MinimaxFit) -> MinimaxFit | None:
        """A better fit of the same size: one term exchanged, or else several."""
        if not fit.terms:
            return None
        for count in (1, 2, 4, 8):
            trial = self._with(fit, self._best_additions(fit, count), FIRM)
            while len(trial.terms) > len(fit.terms):
                trial = self._without_one(trial, FIRM, _SWAPS_TRIED if count < 4 else 1)
            if trial.loss < _SWAP_GAIN * fit.loss:
                return trial
        return None

    def _with(self, fit: MinimaxFit, added: list[Term], squarings: int) -> MinimaxFit:
        start = np.append(fit.solution.coefficients, np.zeros(len(added)))
        return self.fitted((*fit.terms, *added), start, squarings)

    def _without_one(self, fit: MinimaxFit, squarings: int, tries: int) -> MinimaxFit:
        coefficients, count = fit.solution.coefficients, len(fit.terms)
        weighted = self._matrix(fit.terms).take(fit.solution.active, axis=1) * fit.solution.roots
        inverse = solved(weighted @ weighted.T, np.eye(count))
        trials = []
        for weakest in np.argsort(saliencies(coefficients, inverse))[:tries]:
            moved = dropped(coefficients, inverse, weakest)[0]
            terms = fit.terms[:weakest] + fit.terms[weakest + 1 :]
            trials.append(self.fitted(terms, moved, squarings))
        return min(trials, key=lambda each: each.loss)

    def _best_additions(self, fit: MinimaxFit, count: int) -> list[Term]:
        """The terms that would lower the norm most, each given those before it."""
        size = len(self._variables)
        near = {term for chosen in fit.terms for term in _neighbours(chosen, size)}
        pool = sorted(near.union(low_degree_terms(size, DENSE_TERMS)) - {*fit.terms})
        pool.sort(key=len)
        del pool[max(_MAX_CANDIDATES, size + 1) :]
        found = fit.solution
        order, hardest = np.argsort(-np.abs(found.pull)), 700 + 6 * len(fit.terms)
        # The points that pull hardest might all lie on one level or plateau, so others join them.
        telling = np.append(order[:hardest], order[hardest :: 1 + len(order) // 200])
        at = self._variables.take(found.active[telling], axis=1)
        own = monomial_values(fit.terms, at, found.roots[telling])
        others = monomial_values(pool, at, found.roots[telling])
        # The residual and the candidates count only for what the chosen terms cannot do.
        known = np.linalg.qr(own.T)[0].T
        pull = found.pull[telling]
        pull = pull - (known @ pull) @ known
        squares, cross = np.einsum("ij,ij->i", others, others), others @ known.T
        left, slopes = squares - np.einsum("ij,ij->i", cross, cross), others @ pull
        added: list[Term] = []
        while len(added) < count and len(pool):
            gains = addition_gains(slopes, squares, left)
            if not gains.max() > 1e-9 * (pull @ pull):
                break
            best = first_best(gains)
            added.append(pool[best])
            new = others[best] - (known @ others[best]) @ known
            new /= np.linalg.norm(new) + 1e-300
            known, along = np.vstack([known, new]), others @ new
            left, slopes = left - along**2, slopes - along * (new @ pull)
            left[best] = 0.0
        return added

    def _matrix(self, terms: tuple[Term, ...]) -> Floats:
        missing = [term for term in terms if term not in self._values]
        if missing:
            self._values.update(
                zip(missing, monomial_values(missing, self._variables), strict=True)
            )
        rows = [self._values[term] for term in terms]
        return np.array(rows).reshape(len(terms), self._variables.shape[1])


@lru_cache(maxsize=32)
def low_degree_terms(variables: int, max_terms: int) -> tuple[Term, ...]:
    return tuple(dense_terms(range(variables), MAX_DEGREE, max_terms))


@lru_cache(maxsize=8192)
def _neighbours(term: Term, variables: int) -> frozenset[Term]:
    """A factor less, more or exchanged, or a square more, as an odd or even function needs."""
    near = divisors(term) + multiples(term, range(variables), power=2)
    for base in {term, *divisors(term)}:
        near += multiples(base, range(variables))
    return frozenset(each for each in near if len(each) <= MAX_DEGREE)
