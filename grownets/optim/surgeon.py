"""Optimal Brain Surgeon (Hassibi and Stork 1993), for any objective."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import blas, lapack

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import check_time
from grownets.optim.evidence import cholesky
from grownets.optim.objective import MATRIX_SPEEDUP, Objective

# A removal is put off if it costs this many times what the quadratic model predicts.
_MAX_UNDERESTIMATE = 2


class Surgeon:
    """Sets entries of the objective's initial vector to zero, and moves the others to make up.

    `blocks` gives sets of entries with their Hessians. Only entries of one block make up for each
    other. The fraction `damping` of each Hessian's diagonal is added to it.
    """

    def __init__(
        self, objective: Objective, blocks: Iterable[tuple[Ints, Floats]], damping: float
    ) -> None:
        self._objective = objective
        self._vector = objective.initial.copy()
        size = len(self._vector)
        self.saliency: Floats = np.empty(size)
        """What removing each entry would add to the objective."""
        self._removed = np.zeros(size, dtype=bool)
        self._blocks: list[tuple[Ints, Floats]] = []
        self._place = np.empty((size, 2), dtype=np.int64)
        penalties = objective.penalties
        for entries, hessian in blocks:
            check_time()
            self._place[entries, 0] = len(self._blocks)
            self._place[entries, 1] = np.arange(len(entries))
            self._blocks.append((entries, _inverse(hessian, penalties[entries], damping)))
            self._update_saliency(*self._blocks[-1])
            objective.count_work(len(entries) ** 3 / MATRIX_SPEEDUP)

    def remove(self, entry: int) -> None:
        check_time()
        block, place = self._place[entry]
        entries, inverse = self._blocks[block]
        column = inverse[:, place].copy()
        self._removed[entry] = True
        if column[place] > 0:
            self._vector = self._without(entry)
            blas.dger(-1 / column[place], column, column, a=inverse, overwrite_a=True)
        self._update_saliency(entries, inverse)
        self._objective.count_work(inverse.size + 1e5)

    def remove_least_salient(self, removable: Bools, count: int, trials: int = 0) -> None:
        """Remove `count` entries, one at a time.

        The quadratic model can mislead: to it, larger weights into a unit make up for losing its
        one link out. So up to `trials` removals are tried first, and put off if they cost far more.
        """
        floors = np.where(removable, 0.0, np.inf)
        value = self._objective.value(self._vector) if trials else 0.0
        count = min(count, int(removable.sum()))
        while count:
            costs = np.fmax(self.saliency, floors)
            entry = int(costs.argmin())
            if trials > 0:
                trials -= 1
                tried = self._objective.value(self._without(entry))
                rise = min(tried - value, 1e299) / _MAX_UNDERESTIMATE
                if rise > costs[entry]:
                    floors[entry] = rise
                    continue
                value = tried
            self.remove(entry)
            floors[entry] = np.inf
            count -= 1

    def result(self) -> Floats:
        """The moves rest on a quadratic model, and are scaled back if that lowers the true loss."""
        start = self._objective.initial
        options = [
            np.where(self._removed, 0.0, start + fraction * (self._vector - start))
            for fraction in (1.0, 0.5, 0.0)
        ]
        return min(options, key=self._objective.value)

    def _without(self, entry: int) -> Floats:
        """The weights as removing the entry would leave them."""
        block, place = self._place[entry]
        entries, inverse = self._blocks[block]
        vector = self._vector.copy()
        if inverse[place, place] > 0:
            vector[entries] -= vector[entry] / inverse[place, place] * inverse[:, place]
        return vector

    def _update_saliency(self, entries: Ints, inverse: Floats) -> None:
        variances = np.maximum(inverse.diagonal(), 1e-100)
        self.saliency[entries] = 0.5 * self._vector[entries] ** 2 / variances


def _inverse(hessian: Floats, penalties: Floats, damping: float) -> Floats:
    """In Fortran order, which BLAS updates in place."""
    diagonal = hessian.diagonal()
    factor = cholesky(hessian, penalties + damping * diagonal + 1e-10)
    if factor is None or not np.isfinite(factor).all():
        return np.asfortranarray(np.diag(1 / (np.nan_to_num(diagonal) + penalties + 1e-10)))
    lower = lapack.dpotri(factor, lower=True)[0]
    return np.asfortranarray(lower + np.tril(lower, -1).T)
