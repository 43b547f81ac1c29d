"""From a tree to the tape that the kernels evaluate, with its size and its free constants."""

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import brief_kernel
from grownets.deconstruction.formulas.drafts import NO_COLUMN, Draft
from grownets.deconstruction.formulas.grammar import assess_form
from grownets.deconstruction.formulas.kernels import COLUMN, MAX_POWER, OVER, POWER, TERM, TIMES
from grownets.deconstruction.formulas.trees import (
    PRODUCT,
    Tree,
    as_tree,
    has_constant,
    hashes,
)
from grownets.models.terms import GAUSS, HINGE, IDENTITY, LOG

FIXED, OUTER, INNER, EXPONENT = range(4)
"""A node's `role`. A free value is a coefficient outside or inside brackets, or an exponent."""
# A sum's constant is less likely to pass through 0 than a coefficient of the same size.
_CONSTANT_AS_PIVOT = 5.0


class Tape:
    """A tree as the kernels read it. A constant's position is that of its node.

    An exponent that is a multiple of a half is fixed, and so is one coefficient of each sum whose
    scale is free. In a `final` formula, that is any inner coefficient of ±1.
    """

    def __init__(self, tree: Tree, final: bool = False) -> None:
        self.tree = tree
        self.code, self.values, self.free, sizes, form = _encode(tree, final)
        self.symbols, self.linear, self.key = sizes
        """The first `linear` free constants are outer. Formulas of one form share a key."""
        self.depth, self.functions, self.price, self.has_peak = form
        """See `grammar.assess_form`."""
        self.parameters = len(self.free)

    @classmethod
    def of(cls, draft: Draft, final: bool = False) -> "Tape":
        return cls(as_tree(draft), final)

    def positions(self, role: int) -> list[int]:
        roles = self.tree["role"].tolist()
        return [at for at in self.free.tolist() if roles[at] == role]


@brief_kernel
def is_scale_free(function: int, power: float, is_alone: bool, follows_constant: bool) -> bool:
    """Whether constants outside a factor can make up for any scaling of its sum.

    One coefficient of that sum is then 1, and costs no symbol.
    """
    if function == LOG:
        return power == 1 and is_alone and follows_constant
    return function in (IDENTITY, HINGE)


@brief_kernel
def _encode(
    tree: Tree, final: bool
) -> tuple[Ints, Floats, Ints, tuple[int, int, int], tuple[int, int, float, bool]]:
    _assign_roles(tree, final)
    _count_symbols(tree)
    values = np.zeros(len(tree))
    fixed_powers = np.zeros(len(tree))
    for at in range(len(tree)):
        values[at] = tree[at].value
        if tree[at].function != PRODUCT and tree[at].role == FIXED:
            fixed_powers[at] = tree[at].value
    free = np.zeros(len(tree), np.int64)
    count = 0
    linear = 0
    for role in range(OUTER, EXPONENT + 1):
        for at in range(len(tree)):
            if tree[at].role == role:
                free[count] = at
                count += 1
                linear += role == OUTER
    sizes = (tree[0].symbols, linear, hashes(tree, fixed_powers)[0])
    return _instructions(tree), values, free[:count], sizes, assess_form(tree)


@brief_kernel
def _assign_roles(tree: Tree, final: bool) -> None:
    for at in range(len(tree)):
        node = tree[at]
        if node.function != PRODUCT:
            node.role = (
                FIXED if node.value % 0.5 == 0 and abs(node.value) <= MAX_POWER else EXPONENT
            )
        elif node.parent == 0:
            node.role = OUTER
        elif final:
            node.role = FIXED if abs(node.value) == 1 else INNER
        else:
            node.role = FIXED if at == _pivot(tree, node.parent) else INNER


@brief_kernel
def _pivot(tree: Tree, owner: int) -> int:
    """The term whose coefficient stays as it is, or 0: one that is unlikely to pass through 0."""
    factor = tree[owner]
    term = tree[factor.parent]
    is_alone = term.children == 1
    if not is_scale_free(factor.function, factor.value, is_alone, has_constant(tree, term.parent)):
        return 0
    pivot = 0
    largest = -1.0
    at = owner + 1
    while at < factor.end:
        size = abs(tree[at].value) * (1.0 if tree[at].children else _CONSTANT_AS_PIVOT)
        if size > largest:
            pivot = at
            largest = size
        at = tree[at].end
    return pivot


@brief_kernel
def _count_symbols(tree: Tree) -> None:
    for at in range(len(tree)):
        tree[at].symbols = 0
    for at in range(len(tree) - 1, 0, -1):
        node = tree[at]
        if node.function == PRODUCT:
            node.symbols += node.role != FIXED
        else:
            node.symbols += node.column != NO_COLUMN or node.function != IDENTITY
            node.symbols += node.function == GAUSS
            node.symbols += abs(node.value) != 1
        tree[node.parent].symbols += node.symbols


@brief_kernel
def _instructions(tree: Tree) -> Ints:
    """The tape. Each node gets the rows that hold its parts."""
    code = np.zeros((3 * len(tree), 4), np.int64)
    for at in range(len(tree)):
        tree[at].inner = tree[at].function == PRODUCT  # The rows that hold 1 and 0.
    last = 1
    for at in range(len(tree) - 1, 0, -1):
        node = tree[at]
        parent = tree[node.parent]
        if node.function == PRODUCT:
            last = _append(code, last, TERM, node.inner, parent.inner, at)
            parent.inner = last
            continue
        if node.column != NO_COLUMN:
            last = _append(code, last, COLUMN, node.column, 0, 0)
        elif node.function != IDENTITY:
            last = _append(code, last, node.function, node.inner, 0, 0)
        node.base = last
        if abs(node.value) != 1:
            halves = int(2 * node.value) if node.role == FIXED else 0
            last = _append(code, last, POWER, last, halves, at)
        node.row = last
        if node.value == -1:
            last = _append(code, last, OVER, parent.inner, last, 0)
        elif parent.inner != 1:
            last = _append(code, last, TIMES, parent.inner, last, 0)
        parent.inner = last
    return code[: last + 1]


@brief_kernel
def _append(code: Ints, last: int, operation: int, a: int, b: int, k: int) -> int:
    code[last + 1, 0] = operation
    code[last + 1, 1] = a
    code[last + 1, 2] = b
    code[last + 1, 3] = k
    return last + 1
