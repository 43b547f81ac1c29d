"""Splitting the box: where one polynomial cannot do, and then wherever two are smaller."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from grownets.deconstruction.certified.leaf import Leaf, short
from grownets.deconstruction.certified.sparse import monomial_values, opening
from grownets.models.pieces import Piece, Split
from grownets.optim.minimax import solve

MAX_PIECES = 256
MAX_PARAMETERS = 5000

_DEEPEST = 30
_MIN_WORTH_SPLITTING = 6
# Halves that cost this much more than their whole may still gain from further splits.
_PATIENCE = 1.1
_TRIAL_POINTS, _TRIAL_FEATURES = 1500, 8


class Node:
    """A part of the box with its own fit, and perhaps two halves that replace it."""

    def __init__(self, leaf: Leaf, depth: int = 0) -> None:
        self.leaf, self._depth = leaf, depth
        self._cut = (0, 0.0)
        self._halves: list[Node] = []
        self._tried = False

    def tips(self) -> Iterator["Node"]:
        if not self._halves:
            yield self
        for half in self._halves:
            yield from half.tips()

    @property
    def size(self) -> int:
        return sum(tip.leaf.size + 1 for tip in self.tips()) - 1

    @property
    def fits(self) -> bool:
        return all(tip.leaf.fits for tip in self.tips())

    def split_worst(self) -> bool:
        """Halve the part that misses by most. False if none misses, or if it cannot be halved."""
        tips = list(self.tips())
        worst = max(tips, key=lambda tip: tip.leaf.strain)
        has_room = len(tips) < MAX_PIECES and self.size < MAX_PARAMETERS
        return not worst.leaf.fits and has_room and worst._split()

    def economise(self) -> None:
        """Split this part, which fits, for as long as that lowers its size."""
        size = self.leaf.size
        is_late = self.leaf.goal.thrift_deadline.passed
        if is_late or self._tried or size < _MIN_WORTH_SPLITTING or not self._split():
            return
        if self.fits and self.size <= _PATIENCE * size:
            for half in self._halves:
                half.economise()
        if not self.fits or self.size >= size:
            self._halves = []

    @property
    def _whole_strain(self) -> float:
        """Without its halves, whose searches have found hard points that its own fit never met."""
        return self.leaf.strain_with(np.vstack([tip.leaf.finds for tip in self.tips()]))

    @property
    def least_strain(self) -> float:
        """With its halves or without them."""
        halved = max((half.least_strain for half in self._halves), default=math.inf)
        return min(self._whole_strain, halved)

    def drop_splits_above(self, strain: float) -> None:
        """Undo the splits that are not needed to stay within this strain."""
        if self._whole_strain <= strain:
            self._halves = []
        for half in self._halves:
            half.drop_splits_above(strain)

    def body(self) -> Piece | Split:
        if self._halves:
            return Split(*self._cut, self._halves[0].body(), self._halves[1].body())
        return self.leaf.piece

    def _split(self) -> bool:
        leaf, self._tried = self.leaf, True
        is_late = leaf.goal.deadline.passed
        if is_late or self._depth == _DEEPEST or not len(leaf.goal.space.free):
            return False
        feature, threshold = self._cut = _best_cut(leaf)
        if not leaf.low[feature] < threshold < leaf.high[feature]:
            return False
        lowered, raised = leaf.high.copy(), leaf.low.copy()
        lowered[feature] = raised[feature] = threshold
        corners = (leaf.low, lowered), (raised, leaf.high)
        self._halves = [
            Node(Leaf(leaf.goal, *each, leaf.finds), self._depth + 1) for each in corners
        ]
        return True


def _best_cut(leaf: Leaf) -> tuple[int, float]:
    """The feature and threshold after which a small dense polynomial fits both sides best."""
    space = leaf.goal.space
    output = max(range(len(leaf.sums)), key=lambda k: _need(leaf, k))
    points, band = leaf.points[-_TRIAL_POINTS:], leaf.bands[output][:, -_TRIAL_POINTS:]
    terms = opening(
        len(space.varying), min(len(leaf.sums[output].terms), 6 * len(space.varying) ** 2, 80)
    )
    values = monomial_values(terms, leaf.variables(points))
    start = solve(values, np.ascontiguousarray(band), np.zeros(len(terms)), 1).coefficients

    # How terms grow with the error left. A low guess would peel off slivers that gain nothing.
    growth = 0.5 * min(len(space.free), 4) * (1 if leaf.fits else 2)

    def threshold(feature: int, share: float) -> float:
        width = leaf.high[feature] - leaf.low[feature]
        return short(leaf.low[feature] + share * width, width / 300)

    def cost(cut: tuple[int, float]) -> float:
        below = points[:, cut[0]] <= threshold(*cut)
        sides = [(values.compress(side, 1), band.compress(side, 1)) for side in (below, ~below)]
        return sum(solve(*side, start, 2).norm ** growth for side in sides)

    costs = {cut: cost(cut) for cut in product(_busiest(leaf, output), (0.5, 0.3, 0.7))}
    for step in 0.1 / 2.0 ** np.arange(6):
        feature, share = min(costs, key=costs.__getitem__)
        costs |= {cut: cost(cut) for cut in ((feature, share - step), (feature, share + step))}
    feature, share = min(costs, key=costs.__getitem__)
    return feature, threshold(feature, share)


def _need(leaf: Leaf, output: int) -> tuple[float, int]:
    each = leaf.sums[output]
    return max(each.solution.worst, leaf.goal.aim), len(each.terms)


def _busiest(leaf: Leaf, output: int) -> list[int]:
    """The free features that the output's terms hold most often."""
    space = leaf.goal.space
    factors = space.varying[[variable for term in leaf.sums[output].terms for variable in term]]
    counts = np.bincount(factors, minlength=len(leaf.low))[space.free]
    return list(space.free[np.argsort(-counts, kind="stable")[:_TRIAL_FEATURES]].tolist())
