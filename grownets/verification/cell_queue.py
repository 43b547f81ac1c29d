"""The cells of a proof that are still open, and the bound over the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import Deadline
from grownets.verification.enclosure import CellSet
from grownets.verification.space import Corners

MIN_WIDTH = 2.0**-44
"""Relative to the feature's size. A narrower cell is mostly rounding, so halving gains nothing."""


class Goals(NamedTuple):
    """Each has a number for each figure: the error of an output, or the one regret."""

    seen: Floats
    goal: Floats
    """The bound that must be reached."""
    enough: Floats
    """The bound that is not worth bettering."""
    is_all_or_nothing: bool = False
    """Whether a bound short of the goal is of no use."""


class CellQueue(ABC):
    """`bound` is true at every moment, since the open and the closed cells cover the first ones."""

    def __init__(self, cells: CellSet, figures: int) -> None:
        self.hull: Corners = cells.hull
        self._low = cells.low
        self._high = cells.high
        self._bounds = np.full((len(self._low), figures), np.inf)
        self.closed_bound: Floats = np.zeros(figures)
        self.open_bound: Floats = self._bounds.max(axis=0)
        self.cells = 0
        """How many have been bounded."""
        self.work = 0.0
        """Counted, in about the seconds that it takes on one core."""

    @property
    def bound(self) -> Floats:
        return np.maximum(self.closed_bound, self.open_bound)

    @property
    def numbers_stored(self) -> int:
        return 2 * self._low.size + self._bounds.size

    @abstractmethod
    def at_points(self, points: Floats) -> Floats:
        """The bounds for cells of no width: the error there, and the allowance for rounding.

        A large model may take only the first few points.
        """

    @abstractmethod
    def refine(
        self, goals: Goals, deadline: Deadline, try_points: Callable[[Floats], object]
    ) -> None:
        """Work on the worst cells for a moment. `try_points` is given candidate counterexamples.

        The first call bounds each of the first cells.
        """

    def _worst(self, goal: Floats, least: int, fraction: float) -> Ints:
        """The worst of the cells above `goal`: that fraction of them, but at `least` so many."""
        ratios = (self._bounds / goal).max(axis=1)
        chosen = np.flatnonzero(ratios > 1)
        count = max(least, int(fraction * len(chosen)))
        if self.cells and len(chosen) > count:
            return chosen[np.argpartition(-ratios[chosen], count)[:count]]
        return chosen

    def _replace(self, chosen: Ints, cells: Corners, bounds: Floats, done: Bools) -> None:
        """Put in the cells that cover the chosen ones, and close those that are done."""
        self.closed_bound = np.maximum(self.closed_bound, bounds[done].max(axis=0, initial=0))
        self._low = np.concatenate([np.delete(self._low, chosen, axis=0), cells[0][~done]])
        self._high = np.concatenate([np.delete(self._high, chosen, axis=0), cells[1][~done]])
        self._bounds = np.concatenate([np.delete(self._bounds, chosen, axis=0), bounds[~done]])
        self.open_bound = self._bounds.max(axis=0, initial=0)
