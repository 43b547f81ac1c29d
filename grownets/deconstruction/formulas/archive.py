"""The best formulas of each size that a search has found."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.formulas.drafts import Draft
from grownets.deconstruction.formulas.fitting import Fit
from grownets.deconstruction.formulas.prunings import Pruning

_WIDTH = 3
"""Formulas kept of each size."""
# Two formulas of one size are variants of each other, and only the better is kept, if their
# residuals differ by less than this fraction in the square. So the others have other forms.
_VARIANT = 0.12
# The limits on how far behind the front, in the logarithm of the loss, a kept formula may be.
_RIVAL_EXCESS = (0.06, 0.5)
# What each further symbol is expected to gain, where the front does not say.
_SLOPE = 0.01
SHORT = 8
"""A formula of so few symbols has too little freedom to fit noise, or to be far from the best."""
LAW_LOSS = 0.01
"""A loss below this suggests that the rows may follow a law."""
EXACT = 1e-12
"""A loss below this is rounding: the scaled rows have single precision."""

Attempts = dict[int, tuple[float, int]]
"""For the key of each form that was fitted: its least loss, and the number of fits."""


@dataclass(eq=False)
class Entry:
    """A fitted formula."""

    fit: Fit
    symbols: int
    loss: float
    score: float
    """The logarithm of the loss, plus the prices of the parameters and the form."""
    risk: float
    """The part of the score for resting on a few rows, or swinging between them."""
    residuals: Floats
    """In the first rows."""
    visits: int = 0
    prunings: list[Pruning] = field(default_factory=list)

    @cached_property
    def draft(self) -> Draft:
        return self.fit.draft

    def ties(self, other: "Entry") -> bool:
        """An equal loss marks the same function in another form."""
        return abs(self.loss - other.loss) < 3e-4 * self.loss

    def is_variant_of(self, other: "Entry") -> bool:
        if self.ties(other) or self.fit.tape.key == other.fit.tape.key:
            return True
        # Near a law the residuals are mostly noise, which all forms share.
        if self.loss <= LAW_LOSS:
            return False
        change = self.residuals - other.residuals
        return bool(change.dot(change) < _VARIANT * self.residuals.dot(self.residuals))


class Archive:
    """A few formulas of each size, best first, and the forms that were tried."""

    def __init__(self, max_symbols: int) -> None:
        self.kept: list[list[Entry]] = [[] for _ in range(max_symbols + 1)]
        self.front = [math.inf] * (max_symbols + 1)
        """The best score within each size."""
        self.attempts: Attempts = {}

    @property
    def max_symbols(self) -> int:
        return len(self.kept) - 1

    @property
    def entries(self) -> list[Entry]:
        return [entry for kept in self.kept for entry in kept]

    @property
    def leaders(self) -> list[Entry]:
        return [kept[0] for kept in self.kept if kept]

    def extend(self, max_symbols: int) -> None:
        more = max_symbols - self.max_symbols
        self.kept += [[] for _ in range(more)]
        self.front += self.front[-1:] * more

    def merge(self, entries: list[Entry], attempts: Attempts) -> None:
        self.attempts.update(attempts)
        for entry in entries:
            kept = self.kept[entry.symbols]
            variants = [old for old in kept if entry.is_variant_of(old)]
            if all(entry.score < old.score for old in variants):
                entry.visits = max((old.visits for old in variants if entry.ties(old)), default=0)
                kept[:] = [old for old in kept if old not in variants]
                kept.append(entry)
                kept.sort(key=lambda each: each.score)
                del kept[_WIDTH:]
        if entries:
            scores = [kept[0].score if kept else math.inf for kept in self.kept]
            self.front = list(accumulate(scores, min))

    def bar(self, symbols: int) -> float:
        """A rival is worth keeping if it is about as good as the front is a few symbols earlier."""
        kept = self.kept[symbols]
        front = self.front[symbols]
        least, most = _RIVAL_EXCESS
        bar = min(max(self.front[max(symbols - 3, 0)], front + least), front + most)
        return min(bar, kept[-1].score) if len(kept) == _WIDTH else bar

    def targets(self, symbols: int) -> Floats:
        """The loss to beat at each size from this one on, if each symbol gains a little."""
        slope = _SLOPE * np.arange(len(self.front))
        targets: Floats = np.exp(np.minimum.accumulate(self.front + slope) - slope)
        return targets[symbols:]
