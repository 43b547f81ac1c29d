"""Model selection over plain numbers: Pareto front, paired test and early stopping.

A loss is anything for which lower is better, so a caller with scores or rewards negates them.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from grownets._util.arrays import Floats

T = TypeVar("T")


def pareto_front(
    items: Iterable[T],
    size: Callable[[T], float],
    loss: Callable[[T], Any],
    keep_ties: bool = False,
) -> list[T]:
    """The items that have a lower loss than every other that is as small, smallest first.

    A loss may be a tuple. Of items equal in size and loss the first stays, or all with `keep_ties`.
    """
    front: list[T] = []
    for item in sorted(items, key=lambda each: (size(each), loss(each))):
        if front and not loss(item) < loss(front[-1]):
            tied = size(item) == size(front[-1]) and loss(item) == loss(front[-1])
            if not (keep_ties and tied):
                continue
        front.append(item)
    return front


def smallest_within(
    items: Iterable[T], size: Callable[[T], float], loss: Callable[[T], float], limit: float
) -> T:
    """The smallest item whose loss is at most `limit`. Among equal sizes, the lowest loss wins."""
    good = [item for item in items if loss(item) <= limit]
    return min(good, key=lambda item: (size(item), loss(item)))


class PairedGain(NamedTuple):
    """How much lower one model's mean loss is than another's, on the same rows or episodes."""

    mean: float
    standard_error: float

    def is_clear(self, standard_errors: float = 1.0, resolution: float = 0.0) -> bool:
        """Whether the gain exceeds so many standard errors, plus `resolution`."""
        noise = standard_errors * self.standard_error if standard_errors else 0.0
        return self.mean > noise + resolution


def paired_gain(losses: Floats, rival_losses: Floats) -> PairedGain:
    """The gain of `losses` over `rival_losses`. One pair has an infinite standard error."""
    gains = rival_losses - losses
    if len(gains) < 2:
        return PairedGain(float(gains.sum()), math.inf)
    return PairedGain(float(gains.mean()), float(np.std(gains, ddof=1)) / math.sqrt(len(gains)))


@dataclass
class EarlyStopping:
    """Stops after `patience` losses in a row that do not improve on the best.

    To improve, a loss must be lower by the fraction `min_gain` and by `resolution` more. A resumed
    run passes the `best` and `waited` that it saved.
    """

    patience: float
    min_gain: float = 1e-3
    resolution: float = 0.0
    best: float = math.inf
    waited: int = 0

    def should_stop(self, loss: float) -> bool:
        """Record the next loss, and say whether the patience has run out."""
        if loss + abs(loss) * self.min_gain + self.resolution < self.best:
            self.best = loss
            self.waited = 0
        else:
            self.waited += 1
        return self.waited >= self.patience
