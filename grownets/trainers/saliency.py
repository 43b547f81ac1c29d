"""Which weights to remove: by magnitude, by Optimal Brain Damage (LeCun, Denker and Solla 1990),
by Optimal Brain Surgeon (Hassibi and Stork 1993), or a unit at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import check_time
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.objective import MATRIX_SPEEDUP
from grownets.optim.surgeon import Surgeon

Criterion = Callable[[NetworkObjective, Bools, int], Floats]
"""Gives the objective's initial vector with about `count` of the removable entries at zero."""

# Limits on memory: 5 MB for a whole Hessian, and 64 MB for all blocks.
_LARGEST_WHOLE_HESSIAN = 800
_MAX_BLOCK_ENTRIES = 2**23
# The sampling error of a curvature is then about 2%.
_ROWS_FOR_CURVATURE = 4000
# This keeps moves short along flat directions, where the quadratic model soon fails.
_DAMPING_ACROSS_UNITS = 3e-3
# A unit's net input is linear in its weights, so this only keeps duplicate senders invertible.
_DAMPING_WITHIN_A_UNIT = 1e-6


def magnitude(objective: NetworkObjective, removable: Bools, count: int) -> Floats:
    return _without_least(objective.initial, np.abs(objective.initial), removable, count)


def brain_damage(objective: NetworkObjective, removable: Bools, count: int) -> Floats:
    vector = objective.initial
    curvature = objective.hessian_diagonal(vector, _ROWS_FOR_CURVATURE)
    return _without_least(vector, vector**2 * curvature, removable, count)


def brain_surgeon(objective: NetworkObjective, removable: Bools, count: int) -> Floats:
    size = len(removable)
    if size > _LARGEST_WHOLE_HESSIAN:
        surgeon = Surgeon(objective, _unit_hessians(objective), _DAMPING_WITHIN_A_UNIT)
    else:
        rows = _ROWS_FOR_CURVATURE * 2 // max(objective.outputs, 2)
        hessian = objective.hessian(objective.initial, max(rows, size))
        surgeon = Surgeon(objective, [(np.arange(size), hessian)], _DAMPING_ACROSS_UNITS)
    surgeon.remove_least_salient(removable, count)
    return surgeon.result()


def whole_units(objective: NetworkObjective, removable: Bools, count: int) -> Floats:
    """Removes the hidden units or inputs that the others can best stand in for."""
    surgeon = Surgeon(objective, _unit_hessians(objective), _DAMPING_WITHIN_A_UNIT)
    senders = objective.senders
    left = (senders >= 0) & removable
    while count > 0 and left.any():
        # The errors from cutting one node's links move together, so their sizes add. Adding their
        # squares would make an input, which has many links, look cheaper than it is.
        costs = np.bincount(senders[left], np.sqrt(surgeon.saliency[left]))
        nodes = np.unique(senders[left])
        node = nodes[costs[nodes].argmin()]
        for entry in np.flatnonzero(left & (senders == node)):
            surgeon.remove(int(entry))
        gone = (senders == node) | (objective.receivers == node - objective.features)
        count -= int(gone.sum())
        left &= ~gone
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


def _unit_hessians(objective: NetworkObjective) -> Iterator[tuple[Ints, Floats]]:
    """The Hessian's blocks for the weights into each unit, which take bounded memory."""
    vector = objective.initial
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
            objective.count_work(part.size * (2 + len(part) / MATRIX_SPEEDUP))
    while blocks:
        yield blocks.pop(), hessians.pop()
