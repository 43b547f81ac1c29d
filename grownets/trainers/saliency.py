"""Which weights to remove: by magnitude, by Optimal Brain Damage (LeCun, Denker and Solla 1990),
by Optimal Brain Surgeon (Hassibi and Stork 1993), or a unit at a time."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import check_time
from grownets.optim.evidence import cholesky
from grownets.optim.objective import MATRIX_SPEEDUP, Objective

Criterion = Callable[[Objective, Bools, int], Floats]
"""Gives the objective's initial vector with about `count` of the removable entries at zero."""

_LARGEST_WHOLE_HESSIAN = 800
_MAX_BLOCK_ENTRIES = 2**23
_ROWS_FOR_CURVATURE = 4000
_DAMPING_ACROSS_UNITS, _DAMPING_WITHIN_A_UNIT = 3e-3, 1e-6
_TRIALS_PER_REMOVAL, _MAX_UNDERESTIMATE = 3, 2


def magnitude(objective: Objective, removable: Bools, count: int) -> Floats:
    return _without_least(objective.initial, np.abs(objective.initial), removable, count)


def brain_damage(objective: Objective, removable: Bools, count: int) -> Floats:
    vector = objective.initial
    curvature = objective.hessian_diagonal(vector, _ROWS_FOR_CURVATURE)
    return _without_least(vector, vector**2 * curvature, removable, count)


def brain_surgeon(objective: Objective, removable: Bools, count: int) -> Floats:
    whole = len(removable) <= _LARGEST_WHOLE_HESSIAN
    surgeon, floors = Surgeon(objective, whole), np.where(removable, 0.0, np.inf)
    # The parabola can mislead across layers: it thinks that larger weights into a unit make up
    # for losing its one link out. So a removal is tried first, and put off if it costs far more.
    trials = _TRIALS_PER_REMOVAL * (count + 2) * whole
    value = objective(objective.initial)[0] if whole else 0.0
    count = min(count, int(removable.sum()))
    while count:
        costs = np.fmax(surgeon.saliency, floors)
        entry = int(costs.argmin())
        if trials > 0:
            trials, tried = trials - 1, objective(surgeon.without(entry))[0]
            rise = min(tried - value, 1e299) / _MAX_UNDERESTIMATE
            if rise > costs[entry]:
                floors[entry] = rise
                continue
            value = tried
        surgeon.remove(entry)
        floors[entry], count = np.inf, count - 1
    return surgeon.result()


def whole_units(objective: Objective, removable: Bools, count: int) -> Floats:
    """Removes the hidden units or inputs that the others can best stand in for."""
    surgeon, senders = Surgeon(objective, whole=False), objective.senders
    left = (senders >= 0) & removable
    while count > 0 and left.any():
        costs = np.bincount(senders[left], surgeon.saliency[left])
        nodes = np.unique(senders[left])
        node = nodes[costs[nodes].argmin()]
        for entry in np.flatnonzero(left & (senders == node)):
            surgeon.remove(int(entry))
        gone = (senders == node) | (objective.receivers == node - objective.features)
        count, left = count - int(gone.sum()), left & ~gone
    return surgeon.result()


CRITERIA: dict[str, Criterion] = {
    "magnitude": magnitude,
    "obd": brain_damage,
    "obs": brain_surgeon,
    "unit-pruning": whole_units,
}


def _without_least(vector: Floats, saliency: Floats, removable: Bools, count: int) -> Floats:
    order = np.argsort(saliency, kind="stable")
    vector = vector.copy()
    vector[order[removable[order]][:count]] = 0.0
    return vector


class Surgeon:
    """Removes entries one by one, and moves the others to make up for each.

    Unless `whole`, only weights into the same unit make up for each other, which bounds memory.
    """

    def __init__(self, objective: Objective, whole: bool) -> None:
        self._objective, self._vector = objective, objective.initial.copy()
        size = len(self._vector)
        self.saliency: Floats = np.empty(size)
        """What removing each entry would add to the objective."""
        self._removed = np.zeros(size, dtype=bool)
        self._blocks: list[tuple[Ints, Floats]] = []
        self._place = np.empty((size, 2), dtype=np.int64)
        damping = _DAMPING_ACROSS_UNITS if whole else _DAMPING_WITHIN_A_UNIT
        for entries, hessian in _hessian_blocks(objective, whole):
            check_time()
            self._place[entries, 0] = len(self._blocks)
            self._place[entries, 1] = np.arange(len(entries))
            self._blocks.append((entries, _inverse(hessian, objective.penalties[entries], damping)))
            self._rate(*self._blocks[-1])
            objective.work += len(entries) ** 3 / MATRIX_SPEEDUP

    def without(self, entry: int) -> Floats:
        """The weights as removing the entry would leave them."""
        block, place = self._place[entry]
        (entries, inverse), vector = self._blocks[block], self._vector.copy()
        if inverse[place, place] > 0:
            vector[entries] -= vector[entry] / inverse[place, place] * inverse[:, place]
        return vector

    def remove(self, entry: int) -> None:
        check_time()
        block, place = self._place[entry]
        entries, inverse = self._blocks[block]
        column, self._removed[entry] = inverse[:, place].copy(), True
        if column[place] > 0:
            self._vector = self.without(entry)
            blas.dger(-1 / column[place], column, column, a=inverse, overwrite_a=True)
        self._rate(entries, inverse)
        self._objective.work += inverse.size + 1e5

    def result(self) -> Floats:
        """The moves rest on a parabola, so they are scaled back if the true loss is lower then."""
        start = self._objective.initial
        options = [
            np.where(self._removed, 0.0, start + share * (self._vector - start))
            for share in (1.0, 0.5, 0.0)
        ]
        return min(options, key=lambda vector: self._objective(vector)[0])

    def _rate(self, entries: Ints, inverse: Floats) -> None:
        spreads = np.maximum(inverse.diagonal(), 1e-100)
        self.saliency[entries] = 0.5 * self._vector[entries] ** 2 / spreads


def _hessian_blocks(objective: Objective, whole: bool) -> Iterator[tuple[Ints, Floats]]:
    vector = objective.initial
    if whole:
        rows = _ROWS_FOR_CURVATURE * 2 // max(objective.outputs, 2)
        yield np.arange(len(vector)), objective.hessian(vector, max(rows, len(vector)))
        return
    widest = int(np.clip(_MAX_BLOCK_ENTRIES // len(vector), 1, _LARGEST_WHOLE_HESSIAN))
    order = np.argsort(objective.receivers, kind="stable")
    units = np.split(order, np.flatnonzero(np.diff(objective.receivers[order])) + 1)
    blocks = [part for unit in units for part in np.array_split(unit, -(-len(unit) // widest))]
    hessians = [np.zeros((len(entries), len(entries))) for entries in blocks]
    for values, curvatures in objective.curvatures(vector, _ROWS_FOR_CURVATURE):
        roots = np.sqrt(curvatures)
        for entries, hessian in zip(blocks, hessians, strict=True):
            check_time()
            part = values[objective.senders[entries]] * roots[objective.receivers[entries[0]]]
            hessian += part @ part.T
            objective.work += part.size * (2 + len(part) / MATRIX_SPEEDUP)
    while blocks:
        yield blocks.pop(), hessians.pop()


def _inverse(hessian: Floats, penalties: Floats, damping: float) -> Floats:
    """In Fortran order, which BLAS updates in place."""
    diagonal = hessian.diagonal()
    factor = cholesky(hessian, penalties + damping * diagonal + 1e-10)
    if factor is None or not np.isfinite(factor).all():
        return np.asfortranarray(np.diag(1 / (np.nan_to_num(diagonal) + penalties + 1e-10)))
    lower = lapack.dpotri(factor, lower=True)[0]
    return np.asfortranarray(lower + np.tril(lower, -1).T)
