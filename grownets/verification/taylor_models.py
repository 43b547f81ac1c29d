"""Taylor models: a quadratic in a cell's variables, plus a remainder that covers all else.

A cell is `centre + radius * t` with each t in [-1, 1]. The basis is 1, each t, and for each pair
`t_i * t_j`, or `2 * t_i**2 - 1` where i is j. Each of them stays within [-1, 1]. Arrays have the
cells on their last axis.

See Makino and Berz, "Taylor Models and Other Validated Functional Inclusion Methods", 2003.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.activations.ranges import SLACK, TINY

EPSILON = 2.0**-52
MIN_RADIUS = 1e-100
"""Keeps divisions finite. Its square is still far from underflow."""
# Beyond this the pairs cost more than they save, and Taylor models are linear.
_MAX_PAIRED = 16


class QuadraticBasis(NamedTuple):
    variables: int
    left: Ints
    right: Ints
    """Pair p multiplies `left[p]` by `right[p]`. The squares come first."""

    @classmethod
    def of(cls, variables: int, curved: bool = True) -> "QuadraticBasis":
        paired = variables if curved and variables <= _MAX_PAIRED else 0
        left, right = (np.append(np.arange(paired), side) for side in np.triu_indices(paired, 1))
        return cls(variables, left, right)

    @property
    def size(self) -> int:
        return 1 + self.variables + len(self.left)


class TaylorModel(NamedTuple):
    """Several quantities, each within `remainder` of its quadratic all over each cell."""

    coefficients: Floats
    """(quantities, basis, cells)"""
    remainder: Floats
    """(quantities, cells)"""
    branching_scores: Floats
    """(quantities, variables, cells): an estimate of each variable's part in the remainder."""

    @property
    def slopes(self) -> Floats:
        return self.coefficients[:, 1 : 1 + self.branching_scores.shape[1]]

    @property
    def size(self) -> Floats:
        return np.asarray(np.abs(self.coefficients).sum(axis=1) + self.remainder)

    @classmethod
    def stacked(cls, parts: Iterable["TaylorModel"]) -> "TaylorModel":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def each(self) -> list["TaylorModel"]:
        """One Taylor model for each quantity."""
        return [
            TaylorModel(*(part[k : k + 1] for part in self)) for k in range(len(self.remainder))
        ]

    def minus(self, other: "TaylorModel") -> "TaylorModel":
        rounding = 4 * EPSILON * (self.size + other.size)
        remainder = self.remainder + other.remainder + rounding
        return TaylorModel(
            self.coefficients - other.coefficients,
            remainder,
            self.branching_scores + other.branching_scores,
        )

    def interval(self) -> tuple[Floats, Floats]:
        """Limits on each quantity. Each variable's own parabola is bounded exactly."""
        slopes, squares, mixed = self._parts()
        spare = np.abs(mixed).sum(axis=1) + self.remainder + TINY
        spare += (SLACK + self.coefficients.shape[1] * EPSILON) * self.size
        low = self.coefficients[:, 0] - _maximum(-slopes, -squares)[1].sum(axis=1) - spare
        high = self.coefficients[:, 0] + _maximum(slopes, squares)[1].sum(axis=1) + spare
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    def farthest(self) -> Floats:
        """(quantities, variables, cells): about where each quantity is farthest from 0."""
        slopes, squares, _ = self._parts()
        sign = np.where(self.coefficients[:, :1] < 0, -1.0, 1.0)
        return np.nan_to_num(_maximum(sign * slopes, sign * squares)[0])

    def looseness(self, basis: QuadraticBasis) -> Floats:
        """`branching_scores`, with the mixed terms that `interval` can only bound roughly."""
        variables = np.arange(basis.variables)[:, None]
        is_factor = (variables == basis.left) ^ (variables == basis.right)
        mixed: Floats = is_factor @ np.abs(self.coefficients[:, 1 + basis.variables :])
        return self.branching_scores + mixed / 2

    def range_fractions(self) -> Floats:
        """Each variable's part in how far the quantities range. The parts sum to 1 or to 0."""
        parts = np.abs(self.slopes) + self.branching_scores
        return np.asarray(parts / (parts.sum(axis=1, keepdims=True) + MIN_RADIUS))

    def _parts(self) -> tuple[Floats, Floats, Floats]:
        variables = self.branching_scores.shape[1]
        pairs = self.coefficients[:, 1 + variables :]
        squares = pairs[:, :variables] if pairs.size else np.zeros_like(self.slopes)
        return self.slopes, squares, pairs[:, variables:]


def _maximum(slopes: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Where `slope * t + square * (2 * t**2 - 1)` is highest for t in [-1, 1], and its height."""
    inside = np.abs(slopes) < -4 * squares
    at = np.where(inside, slopes / (-4 * squares), np.where(slopes < 0, -1.0, 1.0))
    return at, slopes * at + squares * (2 * at * at - 1)
