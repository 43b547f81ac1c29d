"""Splitting the box: where one polynomial cannot do, and then wherever two are smaller."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from grownets._util.digits import round_to_step
from grownets.deconstruction.certified.leaf import Leaf
from grownets.deconstruction.certified.sparse import low_degree_terms
from grownets.deconstruction.polynomials.basis import monomial_values
from grownets.models.pieces import Piece, Split
from grownets.optim.minimax import solve

MAX_PIECES = 256
MAX_PARAMETERS = 5000

# Splits at a jump would never end. At this depth a part is a billionth of the box.
_MAX_DEPTH = 30
# Two lines and their threshold are five parameters.
_MIN_WORTH_SPLITTING = 6
# Halves that cost this much more than their whole may still gain from further splits.
_PATIENCE = 1.1
# They bound the work of choosing a cut.
_TRIAL_POINTS = 1500
_TRIAL_FEATURES = 8


class SplitTree:
    """A part of the box with its own fit, and perhaps two halves that replace it."""

    def __init__(self, leaf: Leaf, depth: int = 0) -> None:
        self.leaf = leaf
        self._depth = depth
        self._cut = (0, 0.0)
        self._halves: list[SplitTree] = []
        self._tried = False

    def leaves(self) -> Iterator["SplitTree"]:
        if not self._halves:
            yield self
        for half in self._halves:
            yield from half.leaves()

    @property
    def size(self) -> int:
        return sum(node.leaf.size + 1 for node in self.leaves()) - 1

    @property
    def fits(self) -> bool:
        return all(node.leaf.fits for node in self.leaves())

    def split_worst(self) -> bool:
        """Halve the part that misses by most. False if none misses, or if it cannot be halved."""
        leaves = list(self.leaves())
        worst = max(leaves, key=lambda node: node.leaf.error)
        has_room = len(leaves) < MAX_PIECES and self.size < min(
            MAX_PARAMETERS, self.leaf.goal.max_size
        )
        return not worst.leaf.fits and has_room and worst._split()

    def split_to_shrink(self) -> None:
        """Split this part, which fits, for as long as that lowers its size."""
        size = self.leaf.size
        is_late = self.leaf.goal.shrinking_deadline.passed
        if is_late or self._tried or size < _MIN_WORTH_SPLITTING or not self._split():
            return
        if self.fits and self.size <= _PATIENCE * size:
            for half in self._halves:
                half.split_to_shrink()
        if not self.fits or self.size >= size:
            self._halves = []

    @property
    def _whole_error(self) -> float:
        """Without its halves, whose searches have found hard points that its own fit never met."""
        return self.leaf.error_with(
            np.vstack([node.leaf.counterexamples for node in self.leaves()])
        )

    @property
    def least_error(self) -> float:
        """With its halves or without them."""
        halved = max((half.least_error for half in self._halves), default=math.inf)
        return min(self._whole_error, halved)

    def drop_splits_above(self, error: float) -> None:
        """Undo the splits that are not needed to stay within this error."""
        if self._whole_error <= error:
            self._halves = []
        for half in self._halves:
            half.drop_splits_above(error)

    def body(self) -> Piece | Split:
        if self._halves:
            return Split(*self._cut, self._halves[0].body(), self._halves[1].body())
        return self.leaf.piece

    def _split(self) -> bool:
        leaf = self.leaf
        self._tried = True
        is_late = leaf.goal.deadline.passed
        if is_late or self._depth == _MAX_DEPTH or not len(leaf.goal.space.free):
            return False
        feature, threshold = self._cut = _best_cut(leaf)
        if not leaf.low[feature] < threshold < leaf.high[feature]:
            return False
        lowered, raised = leaf.high.copy(), leaf.low.copy()
        lowered[feature] = raised[feature] = threshold
        corners = (leaf.low, lowered), (raised, leaf.high)
        self._halves = [
            SplitTree(Leaf(leaf.goal, *each, leaf.counterexamples), self._depth + 1)
            for each in corners
        ]
        return True


def _best_cut(leaf: Leaf) -> tuple[int, float]:
    """The feature and threshold after which a small dense polynomial fits both sides best."""
    space = leaf.goal.space
    output = max(range(len(leaf.outputs)), key=lambda k: _need(leaf, k))
    points, band = leaf.points[-_TRIAL_POINTS:], leaf.bands[output][:, -_TRIAL_POINTS:]
    terms = low_degree_terms(
        len(space.varying), min(len(leaf.outputs[output].terms), 6 * len(space.varying) ** 2, 80)
    )
    values = monomial_values(terms, leaf.variables(points))
    start = solve(values, np.ascontiguousarray(band), np.zeros(len(terms)), 1).coefficients

    # How terms grow with the error left. A low guess would peel off slivers that gain nothing.
    growth = 0.5 * min(len(space.free), 4) * (1 if leaf.fits else 2)

    def threshold(feature: int, fraction: float) -> float:
        width = leaf.high[feature] - leaf.low[feature]
        return round_to_step(leaf.low[feature] + fraction * width, width / 300)

    def cost(cut: tuple[int, float]) -> float:
        below = points[:, cut[0]] <= threshold(*cut)
        sides = [(values.compress(side, 1), band.compress(side, 1)) for side in (below, ~below)]
        return float(np.power([solve(*side, start, 2).norm for side in sides], growth).sum())

    costs = {cut: cost(cut) for cut in product(_most_used_features(leaf, output), (0.5, 0.3, 0.7))}
    for step in 0.1 / 2.0 ** np.arange(6):
        feature, fraction = min(costs, key=costs.__getitem__)
        costs |= {
            cut: cost(cut) for cut in ((feature, fraction - step), (feature, fraction + step))
        }
    feature, fraction = min(costs, key=costs.__getitem__)
    return feature, threshold(feature, fraction)


def _need(leaf: Leaf, output: int) -> tuple[float, int]:
    each = leaf.outputs[output]
    return max(each.solution.worst, leaf.goal.aim), len(each.terms)


def _most_used_features(leaf: Leaf, output: int) -> list[int]:
    """The free features that the output's terms hold most often."""
    space = leaf.goal.space
    factors = space.varying[[variable for term in leaf.outputs[output].terms for variable in term]]
    counts = np.bincount(factors, minlength=len(leaf.low))[space.free]
    return list(space.free[np.argsort(-counts, kind="stable")[:_TRIAL_FEATURES]].tolist())
