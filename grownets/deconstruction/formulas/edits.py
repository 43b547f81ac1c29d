"""The places where a formula can grow, and the edits that bring a pool's member in there."""

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import brief_kernel
from grownets.deconstruction.formulas.tapes import FIXED
from grownets.deconstruction.formulas.trees import (
    NO_PARENT,
    PRODUCT,
    Tree,
    enlarged,
    is_bracket,
    move_children,
    put,
    scrambled,
)
from grownets.models.terms import EXP, IDENTITY

SUM, GROUP, TERM, BASE, POWER, OUTRIGHT = range(6)
"""The kinds of site. With a member g and a coefficient e:

- SUM adds e*g to a sum.
- GROUP multiplies some terms of a sum, and TERM one, by 1 + e*g, 1/(1 + e*g), exp(e*g) or g^e.
- BASE turns a column or function f into f + e*g, under its power.
- POWER turns a power p into p + e*g.
- OUTRIGHT multiplies a term by g. It alone is not neutral at e = 0.
"""
KIND, NODE, MASK = range(3)
"""The columns of a table of sites. A group has the terms whose bits are set in the mask."""
RISING, FALLING, EXPONENTIAL, RAISED = range(4)
"""The factors that multiply terms, in the order above."""

_CONSTANT_BIT = 62
_VARYING = 2**_CONSTANT_BIT - 1
_EVERY_TERM = -1
# The nodes that an edit needs besides the member's.
_SPARE = 4


@brief_kernel
def draw_sites(tree: Tree, limit: int, seed: int) -> Ints:
    """The outermost sum and a random few others; then an OUTRIGHT site for each TERM that can."""
    sites = np.zeros((3 * len(tree) + limit + 3, 3), np.int64)
    count = 0
    for at in range(len(tree)):
        node = tree[at]
        if node.function == PRODUCT:
            count = _add(sites, count, node.children > 0, TERM, at, 0)
            continue
        count = _add(sites, count, node.children > 0, SUM, at, 0)
        count = _add(sites, count, node.children > 2, GROUP, at, scrambled(seed - at) & _VARYING)
        if at == 0:
            count = _add(sites, count, node.children > 2, GROUP, at, _VARYING)
            count = _add(sites, count, node.children > 1, GROUP, at, _EVERY_TERM)
            continue
        is_alone = tree[node.parent].children == 1
        has_base = not is_bracket(tree, at) and (node.value != 1 or not is_alone)
        count = _add(sites, count, has_base, BASE, at, 0)
        count = _add(sites, count, abs(node.value) != 1 and not is_alone, POWER, at, 0)
    kept = min(count, limit)
    for at in range(1, kept):
        other = at + scrambled(seed + at) % (count - at)
        for field in range(3):
            sites[at, field], sites[other, field] = sites[other, field], sites[at, field]
    count = kept
    for at in range(kept):
        is_free = sites[at, KIND] == TERM and tree[sites[at, NODE]].role != FIXED
        # In place of a mask, it has the site with the same slope.
        count = _add(sites, count, is_free, OUTRIGHT, sites[at, NODE], at)
    return sites[:count]


@brief_kernel
def _add(sites: Ints, count: int, is_wanted: bool, kind: int, node: int, mask: int) -> int:
    sites[count, KIND] = kind
    sites[count, NODE] = node
    sites[count, MASK] = mask
    return count + is_wanted


@brief_kernel
def is_in_group(tree: Tree, term: int, owner: int, mask: int) -> bool:
    bit = term % _CONSTANT_BIT if tree[term].children else _CONSTANT_BIT
    return bool(tree[term].parent == owner and mask >> bit & 1)


@brief_kernel
def grown(tree: Tree, values: Floats, site: Ints, member: Tree, step: float, factor: int) -> Tree:
    """The tree with the member, a product, brought in at the coefficient `step`."""
    kind, at, mask = site[KIND], site[NODE], site[MASK]
    size = len(tree)
    new = enlarged(tree, values, _SPARE + len(member))
    added = size + _SPARE + 1
    for node in range(1, len(member)):
        new[added + node - 1] = member[node]
        new[added + node - 1].parent += added - 1
    put(new, added, NO_PARENT, PRODUCT, step)
    if kind == SUM:
        new[added].parent = at
    elif kind == OUTRIGHT:
        move_children(new, added, at, 1.0)
        new[at].value *= step
    elif kind in (BASE, POWER):
        outside = new[at].value if kind == BASE else 1.0
        put(new, size, new[at].parent, IDENTITY, outside)
        put(new, size + 1, size, PRODUCT, 1.0)
        new[at].parent = size + 1
        new[at].value /= outside
        new[added].parent = size
    else:
        if kind == GROUP:
            put(new, size + 2, at, PRODUCT, 1.0)
            put(new, size + 3, size + 2, IDENTITY, 1.0)
            for term in range(size):
                if is_in_group(tree, term, at, mask):
                    new[term].parent = size + 3
            at = size + 2
        if factor == RAISED:
            put(new, added + 1, at, IDENTITY, step)  # It was the logarithm.
        else:
            sign = -1.0 if factor == FALLING else 1.0
            put(new, size, at, EXP if factor == EXPONENTIAL else IDENTITY, sign)
            put(new, size + 1, NO_PARENT if factor == EXPONENTIAL else size, PRODUCT, 1.0)
            put(new, added, size, PRODUCT, sign * step)
    return new
