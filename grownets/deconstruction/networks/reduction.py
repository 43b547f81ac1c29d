"""Removing whole units from a large network, each replaced by its regression on other nodes."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.networks.student import Student
from grownets.models.graph import depths
from grownets.optim.derivatives import directional_sensitivities

# Of each node's variance. It keeps a regression on near copies from taking huge weights.
_RIDGE = 1e-6
# After this fraction of the units, the values that the regressions rest on are computed anew.
_FRACTION_A_ROUND = 0.1


def reductions(student: Student, x: Floats, rng: np.random.Generator) -> Iterator[Student]:
    """Ever smaller networks that come near the student at x.

    A unit is regressed on the inputs and on the other units of its depth. One that is always
    active so becomes skip links from the inputs, or more weight on its neighbours.
    """
    student = student.tidied(x)
    yield student
    while student.hidden and not out_of_time():
        count = 1 + int(_FRACTION_A_ROUND * len(student.hidden))
        student = _without_cheapest(student, x, count, rng).tidied(x)
        yield student


def _without_cheapest(student: Student, x: Floats, count: int, rng: np.random.Generator) -> Student:
    inputs, hidden = student.inputs, len(student.hidden)
    seeds = rng.choice([-1.0, 1.0], (student.outputs, x.shape[1]))
    values, deltas = directional_sensitivities(student.wiring, x, seeds)
    means = values.mean(axis=1)
    values -= means[:, None]
    matrix = student.matrix.copy()
    importance = np.zeros(inputs + hidden)
    importance[inputs:] = ((matrix[:, inputs:-1].T @ deltas) ** 2).mean(axis=1)
    depth = depths(*student.wiring[:3], inputs)[: inputs + hidden]
    layers: list[tuple[Ints, Floats]] = []
    layer_of = np.zeros(inputs + hidden, dtype=np.int64)
    for level in np.unique(depth[inputs:]):
        nodes = np.flatnonzero((depth == level) | (depth == 0))
        covariance = values[nodes] @ values[nodes].T
        covariance[np.diag_indices(len(nodes))] *= 1 + _RIDGE
        layer_of[nodes] = len(layers)
        layers.append((nodes, np.asfortranarray(np.linalg.inv(covariance))))
    costs = np.full(inputs + hidden, np.inf)
    is_gone = np.arange(inputs + hidden) < inputs
    # What a unit's removal saves is the links into it and out of it.
    saved = np.ones(inputs + hidden)
    saved[inputs:] = np.count_nonzero(matrix[:hidden], axis=1)
    saved += np.count_nonzero(matrix[:, :-1], axis=0)
    for _ in range(count):
        if out_of_time():
            break
        for nodes, inverse in layers:
            costs[nodes] = importance[nodes] / np.maximum(inverse.diagonal(), 1e-100)
        node = int(np.where(is_gone, np.inf, costs / saved).argmin())
        is_gone[node] = True
        nodes, inverse = layers[layer_of[node]]
        at = int(np.searchsorted(nodes, node))
        column = inverse[:, at].copy()
        slopes = np.where(is_gone[nodes] & (nodes >= inputs), 0.0, -column / column[at])
        regression = np.zeros(matrix.shape[1])
        regression[nodes] = slopes
        regression[-1] = means[node] - slopes @ means[nodes]
        receivers = np.flatnonzero(matrix[:, node])
        # A slice of whole rows is far quicker to update than the scattered entries that change.
        rows = matrix[receivers.min(initial=len(matrix)) : receivers.max(initial=0) + 1]
        rows += np.outer(rows[:, node], regression)
        rows[:, node] = 0.0
        blas.dger(-1 / column[at], column, column, a=inverse, overwrite_a=True)
    # A unit may now be fed by a later one of less depth, so the units go in order of depth.
    order = np.argsort(depth[inputs:], kind="stable")
    matrix[:hidden] = matrix[order]
    matrix[:, inputs:-1] = matrix[:, inputs + order]
    return Student(matrix, tuple(student.hidden[unit] for unit in order))
