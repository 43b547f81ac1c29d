"""Forms: a quadratic in a cell's variables, plus a remainder that covers all else.

A cell is `centre + radius * t` with each t in [-1, 1]. The basis is 1, each t, and for each pair
`t_i * t_j`, or `2 * t_i**2 - 1` where i is j. Each of them stays within [-1, 1]. Arrays have the
cells on their last axis.
"""

from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.activations.ranges import SLACK, TINY

EPSILON = 2.0**-52
# Beyond this the pairs cost more than they save, and forms are linear.
_MAX_PAIRED = 16


class Basis(NamedTuple):
    variables: int
    left: Ints
    right: Ints
    """Pair p multiplies `left[p]` by `right[p]`. The squares come first."""

    @classmethod
    def of(cls, variables: int, curved: bool = True) -> "Basis":
        paired = variables if curved and variables <= _MAX_PAIRED else 0
        left, right = (np.append(np.arange(paired), side) for side in np.triu_indices(paired, 1))
        return cls(variables, left, right)

    @property
    def size(self) -> int:
        return 1 + self.variables + len(self.left)


class Forms(NamedTuple):
    """Several quantities, each within `remainder` of its quadratic all over each cell."""

    coefficients: Floats
    """(quantities, basis, cells)"""
    remainder: Floats
    """(quantities, cells)"""
    blame: Floats
    """(quantities, variables, cells): a guess at each variable's part in the remainder."""

    @property
    def slopes(self) -> Floats:
        return self.coefficients[:, 1 : 1 + self.blame.shape[1]]

    @property
    def size(self) -> Floats:
        return np.asarray(np.abs(self.coefficients).sum(axis=1) + self.remainder)

    def pick(self, quantities: slice) -> "Forms":
        return Forms(*(part[quantities] for part in self))

    def minus(self, other: "Forms") -> "Forms":
        rounding = 4 * EPSILON * (self.size + other.size)
        remainder = self.remainder + other.remainder + rounding
        return Forms(self.coefficients - other.coefficients, remainder, self.blame + other.blame)

    def span(self) -> tuple[Floats, Floats]:
        """Limits on each quantity. Each variable's own parabola is bounded exactly."""
        slopes, squares, mixed = self._parts()
        spare = np.abs(mixed).sum(axis=1) + self.remainder + TINY
        spare += (SLACK + self.coefficients.shape[1] * EPSILON) * self.size
        low = self.coefficients[:, 0] - _summit(-slopes, -squares)[1].sum(axis=1) - spare
        high = self.coefficients[:, 0] + _summit(slopes, squares)[1].sum(axis=1) + spare
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    def farthest(self) -> Floats:
        """(quantities, variables, cells): about where each quantity is farthest from 0."""
        slopes, squares, _ = self._parts()
        sign = np.where(self.coefficients[:, :1] < 0, -1.0, 1.0)
        return np.nan_to_num(_summit(sign * slopes, sign * squares)[0])

    def looseness(self, basis: Basis) -> Floats:
        """`blame`, with the mixed terms that `span` can only bound roughly."""
        variables = np.arange(basis.variables)[:, None]
        holds = (variables == basis.left) ^ (variables == basis.right)
        mixed: Floats = holds @ np.abs(self.coefficients[:, 1 + basis.variables :])
        return self.blame + mixed / 2

    def _parts(self) -> tuple[Floats, Floats, Floats]:
        variables = self.blame.shape[1]
        pairs = self.coefficients[:, 1 + variables :]
        squares = pairs[:, :variables] if pairs.size else np.zeros_like(self.slopes)
        return self.slopes, squares, pairs[:, variables:]


def _summit(slopes: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Where `slope * t + square * (2 * t**2 - 1)` is highest for t in [-1, 1], and its height."""
    inside = np.abs(slopes) < -4 * squares
    at = np.where(inside, slopes / (-4 * squares), np.where(slopes < 0, -1.0, 1.0))
    return at, slopes * at + squares * (2 * at * at - 1)
