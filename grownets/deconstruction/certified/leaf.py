"""One piece in the making: a part of the box, a sample of it, and a sum for each output."""

import math
from collections import defaultdict
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import Deadline, time_limit
from grownets.data.region import finite_outputs
from grownets.deconstruction.certified.bands import bands, most_contested, strain
from grownets.deconstruction.certified.sparse import Search, Sum, monomial_values
from grownets.deconstruction.polynomials.tidying import keeps_digits, tidied
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.verification.links import before_link
from grownets.verification.space import Space, affordable

_HUNTS = 12
_STRAYS_KEPT = 150
# Shares of the tolerance: what unseen points may add, and what shorter numbers may.
_UNSEEN, _ROUNDED = 0.012, 0.004
_MAX_TERMS_UNSHIFTED = 40


@dataclass(frozen=True)
class Goal:
    """Scores that come within `tolerance` of the network once they have passed `link`."""

    network: Network
    link: Link
    space: Space
    tolerance: Floats
    deadline: Deadline
    thrift_deadline: Deadline
    """When to stop making smaller what already fits."""
    rng: np.random.Generator

    @property
    def aim(self) -> float:
        """The share of the tolerance to use. The proof needs the rest, and more in more inputs."""
        return 0.975 if len(self.space.free) <= 4 else 0.94

    @cached_property
    def most_terms(self) -> int:
        """For one output in one piece. Terms gain little at kinks, where a few splits gain more."""
        inputs = len(self.space.varying)
        kinks = any(each.has_kink for each in self._scorer.activations)
        return 20 + 4 * inputs**2 if kinks and inputs <= 4 else min(60 + 8 * inputs**2, 400)

    def scores(self, points: Floats) -> Floats:
        return finite_outputs(self._scorer, self.space.rows(points))

    @cached_property
    def _scorer(self) -> Network:
        return before_link(self.network, self.link)


class Leaf:
    def __init__(self, goal: Goal, low: Floats, high: Floats, finds: Floats) -> None:
        self.goal, self.low, self.high = goal, low, high
        self.finds = self.among(finds)
        """The points that searches and proofs found to be hard."""
        count = affordable(goal.network, min(1000 + 500 * len(goal.space.varying), 5000))
        self.points = np.vstack([goal.space.sample(low, high, count, goal.rng), self.finds])
        scores = goal.scores(self.points)
        self._base = most_contested(scores) if goal.link.softmax else 0
        self.bands = bands(goal.link, scores, goal.tolerance, self._base)
        self._shifts = np.where(goal.space.is_level, 0.0, list(map(_middle, low, high)))
        self.sums: list[Sum] = self._first_sums()
        self.piece = self._written()
        self.is_settled = False

    @property
    def strain(self) -> float:
        return max(each.solution.worst for each in self.sums)

    @property
    def fits(self) -> bool:
        return self.strain <= self.goal.aim

    @property
    def size(self) -> int:
        """The terms and the shifts."""
        terms = [term for each in self.sums for term in each.terms]
        used = self.goal.space.varying[list({variable for term in terms for variable in term})]
        return len(terms) + int(np.count_nonzero(self._shifts[used]))

    def strain_with(self, points: Floats) -> float:
        """Its strain, were these points in its sample too."""
        return max(self.strain, float(self._strains(points).max())) if len(points) else self.strain

    def among(self, points: Floats) -> Floats:
        """Those of the points that lie in this part."""
        return np.asarray(points[((self.low <= points) & (points <= self.high)).all(axis=1)])

    def variables(self, points: Floats) -> Floats:
        """(variables, points), within ±1."""
        return ((points - self._shifts) / self._scales).T[self.goal.space.varying]

    def settle(self) -> None:
        """Take out what terms can go, and make sure that no search finds a point beyond the aim."""
        pool = self._pool()
        hunting_ground = pool, self._bands_at(pool)
        self._trim(hunting_ground)
        near_zero = np.abs(self._shifts) < self.high - self.low
        pays = self.size <= _MAX_TERMS_UNSHIFTED and not self.goal.thrift_deadline.passed
        if self.fits and self._shifts[near_zero].any() and pays:
            other = copy(self)
            other._shifts = np.where(near_zero, 0.0, self._shifts)
            other.sums = [other._search(k).grown() for k in range(len(self.sums))]
            other._trim(hunting_ground)
            is_better = other.fits and other.size < self.size
            if is_better and keeps_digits(other._written(), self._written(), self.points):
                vars(self).update(vars(other))
        self.piece, self.is_settled = self._written(), True

    def polish(self) -> None:
        """The least worst error for the terms that it has."""
        self.sums = [self._search(k).polished(each) for k, each in enumerate(self.sums)]
        self.piece = self._written()

    def mend(self, points: Floats) -> None:
        """Take in points where a proof found the formula too far off."""
        self._add(points)
        self._refit()
        pool = self._pool()
        self._hunt(pool, self._bands_at(pool))
        self.piece = self._written()

    def _first_sums(self) -> list[Sum]:
        """Each output gets its share of the time first, so that none is left a constant."""
        deadline, outputs = self.goal.deadline, len(self.bands)
        sums, cut_short = [], []
        for output in range(outputs):
            share = deadline.within(deadline.seconds_left / (outputs - output))
            sums.append(self._search(output, share).grown())
            if share.passed:
                cut_short.append(output)
        for output in cut_short:
            if not deadline.passed:
                sums[output] = self._search(output).grown(sums[output])
        return sums

    def _pool(self) -> Floats:
        count = affordable(self.goal.network, 6 * len(self.points))
        return self.goal.space.sample(self.low, self.high, count, self.goal.rng)

    def _trim(self, hunting_ground: tuple[Floats, Floats]) -> None:
        self._hunt(*hunting_ground)
        for _ in range(3):
            if not self.fits:
                return
            before = self.size
            deadline = self.goal.thrift_deadline
            self.sums = [self._search(k).shrunk(each, deadline) for k, each in enumerate(self.sums)]
            shrunk = self.size
            self._hunt(*hunting_ground)
            if before == shrunk or self.size == shrunk:
                return

    def _hunt(self, pool: Floats, pool_bands: Floats) -> None:
        """Add the worst points that a search finds, and refit, until it finds none too bad."""
        space, corners = self.goal.space, (self.low, self.high)
        for _ in range(_HUNTS):
            self.sums = [self._search(k).polished(each) for k, each in enumerate(self.sums)]
            if not self.fits or self.goal.deadline.long_passed:
                return
            strains = self._strains(pool, pool_bands)
            most = affordable(self.goal.network)
            peaks, heights = space.peaks(self._strains, pool, strains, corners, self.goal.rng, most)
            if heights.max() <= self.goal.aim + _UNSEEN:
                return
            worst = np.argsort(-strains.max(axis=1))[:_STRAYS_KEPT]
            self._add(np.vstack([peaks, pool[worst[strains[worst].max(axis=1) > self.strain]]]))
            self._refit()

    def _add(self, points: Floats) -> None:
        self.points, self.finds = np.vstack([self.points, points]), np.vstack([self.finds, points])
        self.bands = np.concatenate([self.bands, self._bands_at(points)], axis=2)

    def _refit(self) -> None:
        self.sums = [self._search(k).grown(each) for k, each in enumerate(self.sums)]

    def _strains(self, points: Floats, known: Floats | None = None) -> Floats:
        """(points, outputs)"""
        variables = np.ascontiguousarray(self.variables(points))
        scores = [
            each.solution.coefficients @ monomial_values(each.terms, variables)
            for each in self.sums
        ]
        known = self._bands_at(points) if known is None else known
        return np.transpose(list(map(strain, known, scores)))

    def _search(self, output: int, deadline: Deadline | None = None) -> Search:
        goal, variables = self.goal, self.variables(self.points)
        return Search(
            variables, self.bands[output], goal.aim, goal.most_terms, deadline or goal.deadline
        )

    def _bands_at(self, points: Floats) -> Floats:
        return bands(self.goal.link, self.goal.scores(points), self.goal.tolerance, self._base)

    @property
    def _scales(self) -> Floats:
        reach = np.maximum(self.high - self._shifts, self._shifts - self.low)
        return np.where(reach > 0, reach, 1.0)

    def _written(self) -> Piece:
        """In the user's units, with no more digits than matter."""
        outputs, varying = len(self.sums), self.goal.space.varying
        terms: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(outputs))
        for output, each in enumerate(self.sums):
            for term, value in zip(each.terms, each.solution.coefficients, strict=True):
                powers = np.bincount(varying[list(term)], minlength=len(self.low))
                terms[tuple(powers.tolist())][output] = value / np.prod(self._scales**powers)
        slack = _ROUNDED / self.bands[:, 1::2].max(axis=(1, 2))
        piece = Piece.from_terms(self._shifts, terms, outputs)
        with time_limit(self.goal.deadline.seconds_left):
            return tidied(piece, np.vstack([self.points[:498], self.low, self.high]), slack)


def _middle(low: float, high: float) -> float:
    return short(low / 2 + high / 2, (high - low) / 10) if low < high else 0.0


def short(value: float, step: float) -> float:
    """`value` with the fewest digits that move it by at most half of `step`."""
    if abs(value) <= step / 2:
        return 0.0
    return round(float(value), -math.floor(math.log10(step)))
