"""One piece in the making: a part of the box, a sample of it, and a fit for each output."""

import math
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_step
from grownets._util.interrupts import Deadline, time_limit
from grownets.data.region import finite_outputs
from grownets.deconstruction.certified.bands import bands, most_contested, residuals
from grownets.deconstruction.certified.exactness import narrowed, pinned_terms
from grownets.deconstruction.certified.sparse import MinimaxFit, MinimaxSelector, low_degree_terms
from grownets.deconstruction.polynomials.basis import DENSE_TERMS, Term, as_piece, monomial_values
from grownets.deconstruction.polynomials.tidying import keeps_digits, tidied
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.verification.links import before_link
from grownets.verification.space import Space, affordable

# The proof finds what these rounds miss, so they only bound the work.
_MAX_SEARCH_ROUNDS = 12
_MAX_POOL_POINTS_ADDED = 150
# Fractions of the tolerance: what unseen points may add, and what shorter numbers may. Together
# they leave the proof a third of the room that `FitGoal.aim` spares.
_UNSEEN_MARGIN = 0.012
_ROUNDING_MARGIN = 0.004
# In a larger piece the shifts are too few of the parameters to be worth a second fit.
_MAX_TERMS_UNSHIFTED = 40


@dataclass(frozen=True)
class FitGoal:
    """Scores that come within `tolerance` of the network once they have passed `link`."""

    network: Network
    link: Link
    space: Space
    tolerance: Floats
    deadline: Deadline
    shrinking_deadline: Deadline
    """When to stop making smaller what already fits."""
    rng: np.random.Generator
    exact_at: Floats
    max_size: float
    """A draft with so many parameters is given up."""

    @property
    def aim(self) -> float:
        """The fraction of the tolerance to use. The proof needs the rest, more in more inputs."""
        return 0.975 if len(self.space.free) <= 4 else 0.94

    @cached_property
    def max_terms(self) -> int:
        """For one output in one piece. Terms gain little at kinks, where a few splits gain more."""
        inputs = len(self.space.varying)
        kinks = any(each.has_kink for each in self._scorer.activations)
        terms = 20 + 4 * inputs**2 if kinks and inputs <= 4 else min(60 + 8 * inputs**2, 400)
        return int(min(terms, self.max_size))

    def scores(self, points: Floats) -> Floats:
        return finite_outputs(self._scorer, self.space.rows(points))

    @cached_property
    def _scorer(self) -> Network:
        return before_link(self.network, self.link)


class Leaf:
    """Its errors are normalised: at 1, the tolerance is just met."""

    def __init__(self, goal: FitGoal, low: Floats, high: Floats, counterexamples: Floats) -> None:
        self.goal = goal
        self.low = low
        self.high = high
        self.counterexamples = self.among(counterexamples)
        """The points that searches and proofs found to be hard."""
        count = affordable(goal.network, min(1000 + 500 * len(goal.space.varying), 5000))
        exact = self.among(goal.exact_at)
        self.points = np.vstack(
            [exact, goal.space.sample(low, high, count, goal.rng), self.counterexamples]
        )
        scores = goal.scores(self.points)
        self._base = most_contested(scores) if goal.link.softmax else 0
        self.bands = bands(goal.link, scores, goal.tolerance, self._base)
        self._exact_scores = scores[: len(exact)].T
        if goal.link.softmax:
            self._exact_scores = self._exact_scores - self._exact_scores[self._base]
        self.bands[..., : len(exact)] = narrowed(self.bands[..., : len(exact)], self._exact_scores)
        self._shifts = np.where(goal.space.is_level, 0.0, list(map(_middle, low, high)))
        self.outputs: list[MinimaxFit] = self._first_fits()
        self.piece = self._as_piece()
        self.is_shrunk = False

    @property
    def error(self) -> float:
        return max(each.solution.worst for each in self.outputs)

    @property
    def fits(self) -> bool:
        return self.error <= self.goal.aim

    @property
    def size(self) -> int:
        """The terms and the shifts."""
        terms = [term for each in self.outputs for term in each.terms]
        used = self.goal.space.varying[list({variable for term in terms for variable in term})]
        return len(terms) + int(np.count_nonzero(self._shifts[used]))

    def error_with(self, points: Floats) -> float:
        """Its error, were these points in its sample too."""
        return max(self.error, float(self._residuals(points).max())) if len(points) else self.error

    def among(self, points: Floats) -> Floats:
        """Those of the points that lie in this part."""
        return np.asarray(points[((self.low <= points) & (points <= self.high)).all(axis=1)])

    def variables(self, points: Floats) -> Floats:
        """(variables, points), within ±1."""
        return ((points - self._shifts) / self._scales).T[self.goal.space.varying]

    def shrink(self) -> None:
        """Take out what terms can go, and make sure that no search finds a point beyond the aim."""
        pool = self._pool()
        self._trim(*pool)
        near_zero = np.abs(self._shifts) < self.high - self.low
        pays = self.size <= _MAX_TERMS_UNSHIFTED and not self.goal.shrinking_deadline.passed
        if self.fits and self._shifts[near_zero].any() and pays:
            self._try_shifts(np.where(near_zero, 0.0, self._shifts), pool)
        self.piece = self._as_piece()
        self.is_shrunk = True

    def polish(self) -> None:
        """The least worst error for the terms that it has."""
        self.outputs = [self._selector(k).polished(each) for k, each in enumerate(self.outputs)]
        self.piece = self._as_piece()

    def refine(self, points: Floats) -> None:
        """Take in points where a proof found the formula too far off."""
        self._add(points)
        self._refit()
        self._search_counterexamples(*self._pool())
        self.piece = self._as_piece()

    def _try_shifts(self, shifts: Floats, pool: tuple[Floats, Floats]) -> None:
        """Fit anew about these shifts, and keep that fit if it is smaller."""
        other = copy(self)
        other._shifts = shifts
        other.outputs = [other._selector(k).grown() for k in range(len(self.outputs))]
        other._trim(*pool)
        is_better = other.fits and other.size < self.size
        if is_better and keeps_digits(other._as_piece(), self._as_piece(), self.points):
            self._shifts = shifts
            self.outputs = other.outputs
            self._add(other.points[len(self.points) :])

    def _first_fits(self) -> list[MinimaxFit]:
        """Each output gets its part of the time first, so that none is left a constant."""
        deadline = self.goal.deadline
        fits: list[MinimaxFit] = []
        cut_short = []
        for output in range(len(self.bands)):
            own = deadline.within(deadline.seconds_left / (len(self.bands) - output))
            # Once the draft is too large to be kept, the other outputs need no fit.
            if sum(each.size for each in fits) >= self.goal.max_size:
                own = deadline.within(-math.inf)
            fits.append(self._selector(output, own).grown())
            if own.passed:
                cut_short.append(output)
        for output in cut_short:
            if not deadline.passed and sum(each.size for each in fits) < self.goal.max_size:
                fits[output] = self._selector(output).grown(fits[output])
        return fits

    def _pool(self) -> tuple[Floats, Floats]:
        """Fresh points from which to search for counterexamples, and their bands."""
        count = affordable(self.goal.network, 6 * len(self.points))
        points = self.goal.space.sample(self.low, self.high, count, self.goal.rng)
        return points, self._bands_at(points)

    def _trim(self, pool: Floats, pool_bands: Floats) -> None:
        self._search_counterexamples(pool, pool_bands)
        if self.fits:
            deadline = self.goal.shrinking_deadline
            self.outputs = [
                self._selector(k).shrunk(each, deadline) for k, each in enumerate(self.outputs)
            ]
            self._search_counterexamples(pool, pool_bands)

    def _search_counterexamples(self, pool: Floats, pool_bands: Floats) -> None:
        """Add the worst points that a search finds, and refit, until it finds none too bad."""
        space, corners = self.goal.space, (self.low, self.high)
        for _ in range(_MAX_SEARCH_ROUNDS):
            self.outputs = [self._selector(k).polished(each) for k, each in enumerate(self.outputs)]
            if not self.fits or self.goal.deadline.long_passed:
                return
            errors = self._residuals(pool, pool_bands)
            most = affordable(self.goal.network)
            peaks, heights = space.peaks(
                self._residuals, pool, errors, corners, self.goal.rng, most
            )
            if heights.max() <= self.goal.aim + _UNSEEN_MARGIN:
                return
            worst = np.argsort(-errors.max(axis=1))[:_MAX_POOL_POINTS_ADDED]
            self._add(np.vstack([peaks, pool[worst[errors[worst].max(axis=1) > self.error]]]))
            self._refit()

    def _add(self, points: Floats) -> None:
        if not len(points):
            return
        self.points = np.vstack([self.points, points])
        self.counterexamples = np.vstack([self.counterexamples, points])
        self.bands = np.concatenate([self.bands, self._bands_at(points)], axis=2)

    def _refit(self) -> None:
        self.outputs = [self._selector(k).grown(each) for k, each in enumerate(self.outputs)]

    def _residuals(self, points: Floats, known: Floats | None = None) -> Floats:
        """(points, outputs)"""
        variables = np.ascontiguousarray(self.variables(points))
        scores = [
            each.solution.coefficients @ monomial_values(each.terms, variables)
            for each in self.outputs
        ]
        known = self._bands_at(points) if known is None else known
        return np.transpose(list(map(residuals, known, scores)))

    def _selector(self, output: int, deadline: Deadline | None = None) -> MinimaxSelector:
        goal, variables = self.goal, self.variables(self.points)
        return MinimaxSelector(
            variables, self.bands[output], goal.aim, goal.max_terms, deadline or goal.deadline
        )

    def _bands_at(self, points: Floats) -> Floats:
        return bands(self.goal.link, self.goal.scores(points), self.goal.tolerance, self._base)

    @property
    def _scales(self) -> Floats:
        reach = np.maximum(self.high - self._shifts, self._shifts - self.low)
        return np.where(reach > 0, reach, 1.0)

    def _pinned(self, output: int) -> tuple[tuple[Term, ...], Floats]:
        """The output's terms and coefficients, moved to equal the network at the exact points."""
        fit, wanted = self.outputs[output], self._exact_scores[output]
        if not len(wanted):
            return fit.terms, fit.solution.coefficients
        at = np.ascontiguousarray(self.variables(self.points[: len(wanted)]))
        spare = low_degree_terms(len(at), DENSE_TERMS)
        return pinned_terms(fit.terms, fit.solution.coefficients, wanted, at, spare)

    def _as_piece(self) -> Piece:
        """In the user's units, with no more digits than matter. At exact points, all do."""
        varying = self.goal.space.varying
        terms = [
            (tuple(varying[list(term)]), output, value)
            for output in range(len(self.outputs))
            for term, value in zip(*self._pinned(output), strict=True)
        ]
        piece = as_piece(self._shifts, self._scales, terms, len(self.outputs))
        if self._exact_scores.size:
            return piece
        slack = _ROUNDING_MARGIN / self.bands[:, 1::2].max(axis=(1, 2))
        with time_limit(self.goal.deadline.seconds_left):
            return tidied(piece, np.vstack([self.points[:498], self.low, self.high]), slack)


def _middle(low: float, high: float) -> float:
    return round_to_step(low / 2 + high / 2, (high - low) / 10) if low < high else 0.0
