"""Edits that take a term, a factor or an exponent out, ranked by Optimal Brain Surgeon.

Hassibi and Stork (1993) estimate the rise in the loss once the other constants are refitted.
"""

import math
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import brief_kernel
from grownets.deconstruction.formulas.drafts import NO_COLUMN
from grownets.deconstruction.formulas.fitting import Fit
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.tapes import EXPONENT, FIXED
from grownets.deconstruction.formulas.trees import (
    NO_PARENT,
    PRODUCT,
    Tree,
    enlarged,
    has_constant,
    move_children,
    normal_form,
)
from grownets.optim.losses import dot

# The part of the loss from flattening a long factor that ranks it among edits that save less.
_UNEXPLAINED = 0.1


class Pruning(NamedTuple):
    """A factor gets a new power, or a term loses its factors. The term is multiplied by `mean`."""

    rise: float
    node: float
    power: float
    mean: float


def prunings(model: Linearization) -> list[Pruning]:
    """The least salient first."""
    tape = model.tape
    arrays = (model.values, model.slopes, model.roots, model.basis, model.whitener)
    return list(map(Pruning._make, sorted(_saliencies(tape.tree, tape.free, *arrays).tolist())))


def pruned(fit: Fit, pruning: Pruning) -> Tree:
    """The fitted tree after the edit, in normal form."""
    _, node, power, mean = pruning
    return normal_form(_cut(fit.tape.tree, fit.constants, int(node), power, mean))


@brief_kernel
def _cut(tree: Tree, values: Floats, at: int, power: float, mean: float) -> Tree:
    tree = enlarged(tree, values, 0)
    if tree[at].function == PRODUCT:
        move_children(tree, at, NO_PARENT, 1.0)
        tree[at].value *= mean
    else:
        tree[at].value = power
        tree[tree[at].parent].value *= mean
    return tree


@brief_kernel
def _saliencies(
    tree: Tree,
    free: Ints,
    values: Floats,
    slopes: Floats,
    roots: Floats,
    basis: Floats,
    whitener: Floats,
) -> Floats:
    """A row for each `Pruning`."""
    variances = np.zeros(len(tree))
    for i in range(len(free)):
        for j in range(len(free)):
            variances[free[j]] += whitener[i, j] * whitener[i, j]
    found = np.zeros((3 * len(tree), 4))
    change = np.zeros(len(roots))
    count = 0
    for at in range(1, len(tree)):
        node = tree[at]
        parent = tree[node.parent]
        is_term = node.function == PRODUCT
        if is_term and parent.children > 1:
            count = _add(found, count, _drop_rise(tree, at, variances), at, 0.0, 0.0)
        if node.role == EXPONENT:
            for power in (0.0, math.copysign(1.0, node.value)):
                rise = (node.value - power) * (node.value - power) / variances[at]
                count = _add(found, count, rise, at, power, 1.0)
        if is_term and node.children > 1 and not has_constant(tree, node.parent):
            mean = _flatten(tree, at, at, values, slopes, roots, change)
            count = _add(found, count, _UNEXPLAINED * dot(change, change), at, 0.0, mean)
        elif not is_term and parent.children > 1 and (node.children or node.role == FIXED):
            mean = _flatten(tree, node.parent, at, values, slopes, roots, change)
            rise = dot(change, change)
            if node.column == NO_COLUMN:
                # The Jacobian has the factor's own constants, so it cannot say what others explain.
                rise *= _UNEXPLAINED
            else:
                for i in range(len(basis)):
                    explained = dot(basis[i], change)
                    rise -= explained * explained
            count = _add(found, count, rise, at, 0.0, mean)
    return found[:count]


@brief_kernel
def _drop_rise(tree: Tree, term: int, variances: Floats) -> float:
    """To drop the term whose coefficient is fixed is to send the others to infinity."""
    rise = math.inf
    for at in range(len(tree)):
        is_moved = tree[at].parent == tree[term].parent if tree[term].role == FIXED else at == term
        if is_moved and tree[at].role != FIXED:
            rise = min(rise, tree[at].value * tree[at].value / variances[at])
    return rise


@brief_kernel
def _flatten(
    tree: Tree, term: int, at: int, values: Floats, slopes: Floats, roots: Floats, change: Floats
) -> float:
    """The mean of a term's product or factor `at`. It fills in the output's change to use that."""
    product = tree[term].inner
    part = product if at == term else tree[at].row
    is_divisor = at != term and tree[at].value == -1
    for row in range(len(change)):
        change[row] = 1 / values[part, row] if is_divisor else values[part, row]
    mean = dot(change, values[1]) / len(change)
    size = mean
    if tree[at].column != NO_COLUMN:
        # To replace a centred column by its mean is to drop the term, which its own coefficient
        # would seem to make up for.
        size = math.copysign(math.sqrt(dot(change, change) / len(change)), mean)
    total = tree[tree[term].parent].inner
    coefficient = tree[term].value
    for row in range(len(change)):
        effect = coefficient * values[product, row] * slopes[total, row] * roots[row]
        change[row] = effect * (1 - size / (change[row] + 1e-30))
    return mean


@brief_kernel
def _add(found: Floats, count: int, rise: float, at: int, power: float, mean: float) -> int:
    """Keep the edit if its rise is known."""
    found[count, 0] = rise
    found[count, 1] = at
    found[count, 2] = power
    found[count, 3] = mean
    return count + math.isfinite(rise)
