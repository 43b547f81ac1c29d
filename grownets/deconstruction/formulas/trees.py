"""Formulas as arrays, which kernels can edit, and their normal form.

A tree has a node for each term and each factor, and each node comes before all that it holds.
Node 0 is a bracket around the whole formula. An edit only changes values and parents, so it can
leave the nodes in any order for `normal_form` to restore.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import brief_kernel
from grownets.deconstruction.formulas.drafts import NO_COLUMN, Atom, Draft, Monomial
from grownets.models.terms import EXP, GAUSS, HINGE, IDENTITY, LOG, SIN, TANH

Tree = NDArray[Any]

NODE = np.dtype(
    [
        ("parent", np.int64),
        ("function", np.int64),
        ("column", np.int64),
        ("value", np.float64),  # A term's coefficient, or a factor's power.
        ("end", np.int64),  # The first node after all that this one holds.
        ("children", np.int64),
        # A `Tape` fills in the rest.
        ("role", np.int64),
        ("symbols", np.int64),
        ("level", np.int64),  # The brackets around a term, or around a factor's sum.
        ("inner", np.int64),  # The tape's row for the product or sum of the children,
        ("base", np.int64),  # for a factor without its power,
        ("row", np.int64),  # and for the factor with it.
    ]
)
PRODUCT = -1
"""A term's `function`."""
NO_PARENT = -1
"""Any node but the first is dropped if it has this."""


def as_tree(draft: Draft) -> Tree:
    """The draft as it is, in normal form or not."""
    table: list[float] = [NO_PARENT, IDENTITY, NO_COLUMN, 1.0]
    _add_nodes(table, draft, 0)
    return _from_table(np.array(table))


def _add_nodes(table: list[float], terms: Draft, owner: int) -> None:
    for atoms, coefficient in terms:
        term = len(table) // 4
        table += (owner, PRODUCT, NO_COLUMN, coefficient)
        for function, index, inner, power in atoms:
            table += (term, function, index, power)
            if inner:
                _add_nodes(table, inner, len(table) // 4 - 1)


def as_draft(tree: Tree, values: Floats) -> Draft:
    """The tree with these values. Terms and factors are sorted, so a constant comes first."""
    parents = tree["parent"].tolist()
    functions = tree["function"].tolist()
    columns = tree["column"].tolist()
    numbers = values.tolist()
    held: list[list[Any]] = [[] for _ in parents]
    for at in range(len(parents) - 1, 0, -1):
        children = tuple(sorted(held[at]))
        if functions[at] == PRODUCT:
            held[parents[at]].append(Monomial(children, numbers[at]))
        else:
            held[parents[at]].append(Atom(functions[at], columns[at], children, numbers[at]))
    return tuple(sorted(held[0]))


@brief_kernel
def _from_table(table: Floats) -> Tree:
    tree = np.zeros(len(table) // 4, NODE)
    for at in range(len(tree)):
        put(tree, at, int(table[4 * at]), int(table[4 * at + 1]), table[4 * at + 3])
        tree[at].column = int(table[4 * at + 2])
    return _ordered(tree)


@brief_kernel
def put(tree: Tree, at: int, parent: int, function: int, value: float) -> None:
    """Make a node that is not a column."""
    tree[at].parent = parent
    tree[at].function = function
    tree[at].column = NO_COLUMN
    tree[at].value = value


@brief_kernel
def enlarged(tree: Tree, values: Floats, spare: int) -> Tree:
    """A copy with these values, and with so many unused nodes at its end."""
    copy = np.zeros(len(tree) + spare, NODE)
    for at in range(len(tree)):
        copy[at] = tree[at]
        copy[at].value = values[at]
    for at in range(len(tree), len(copy)):
        copy[at].parent = NO_PARENT
    return copy


@brief_kernel
def move_children(tree: Tree, old: int, new: int, factor: float) -> None:
    """Give a node's children another parent, and multiply their values."""
    for at in range(len(tree)):
        if tree[at].parent == old:
            tree[at].parent = new
            tree[at].value *= factor


@brief_kernel
def _ordered(tree: Tree) -> Tree:
    """The nodes that the first one holds, in depth-first order."""
    links = np.zeros((len(tree), 3), np.int64)
    first, following, place = 0, 1, 2
    for at in range(len(tree) - 1, 0, -1):
        if tree[at].parent != NO_PARENT:
            links[at, following] = links[tree[at].parent, first]
            links[tree[at].parent, first] = at
    ordered = np.zeros(len(tree), NODE)
    count = 0
    at = 0
    while at or not count:
        ordered[count] = tree[at]
        ordered[count].children = 0
        links[at, place] = count
        if at:
            ordered[count].parent = links[tree[at].parent, place]
            ordered[ordered[count].parent].children += 1
        count += 1
        after = links[at, first]
        while at and not after:
            ordered[links[at, place]].end = count
            after = links[at, following]
            at = tree[at].parent
        at = after
    ordered[0].end = count
    return ordered[:count]


@brief_kernel
def scrambled(number: int) -> int:
    """A hash of 64 bits, after SplitMix64 (Steele et al. 2014)."""
    number = (number ^ (number >> 30) ^ 0x2545F4914F6CDD1D) * 0x3F58476D1CE4E5B9
    number = (number ^ (number >> 27)) * 0x14D049BB133111EB
    return number ^ (number >> 31)


@brief_kernel
def hashes(tree: Tree, values: Floats) -> Ints:
    """Equal for nodes that differ only in their own value, and in the order of what they hold."""
    sums = np.zeros(len(tree), np.int64)
    for at in range(len(tree) - 1, -1, -1):
        sums[at] = scrambled(sums[at] + 16 * tree[at].column + tree[at].function)
        if at:
            sums[tree[at].parent] += scrambled(sums[at] + np.float64(values[at]).view(np.int64))
    return sums


@brief_kernel
def normal_form(tree: Tree) -> Tree:
    """The same function, simplified. It has no terms if it folds to something undefined.

    Like terms and factors are merged, constants are folded, and idle brackets are opened.
    """
    while True:
        tree = _ordered(tree)
        values = np.zeros(len(tree))
        for at in range(len(tree)):
            values[at] = tree[at].value
            if not math.isfinite(values[at]):
                return _ordered(tree[:1])
        keys = hashes(tree, values)
        # The innermost come first, and one change makes the order stale.
        at = len(tree) - 1
        while at and not (_merges(tree, at, keys) or _simplifies(tree, at)):
            at -= 1
        if not at:
            return tree


@brief_kernel
def _merges(tree: Tree, at: int, keys: Ints) -> bool:
    """Merge a node with a later sibling that is like it, if there is one."""
    node = tree[at]
    other = node.end
    while other < tree[node.parent].end:
        if node.function == EXP and tree[other].function == EXP:
            move_children(tree, other, at, tree[other].value / node.value)
        elif keys[other] == keys[at]:
            node.value += tree[other].value
        else:
            other = tree[other].end
            continue
        tree[other].parent = NO_PARENT
        return True
    return False


@brief_kernel
def _simplifies(tree: Tree, at: int) -> bool:
    """Apply the first rule that holds for this node, if any does."""
    node = tree[at]
    parent = tree[node.parent]
    if node.value == 0:
        node.parent = NO_PARENT
    elif node.function == PRODUCT:
        if parent.function == EXP and not node.children:
            tree[parent.parent].value *= math.exp(node.value * parent.value)
        elif node.children == 1 and is_bracket(tree, at + 1) and tree[at + 1].value == 1:
            move_children(tree, at + 1, node.parent, node.value)
        else:
            return False
        node.parent = NO_PARENT
    elif node.column != NO_COLUMN:
        return False
    elif node.end <= at + 2:
        argument = tree[at + 1].value if node.children else 0.0
        parent.value *= _apply(node.function, argument) ** node.value
        node.parent = NO_PARENT
    elif node.function == EXP and node.value != 1:
        move_children(tree, at, at, node.value)
        node.value = 1.0
    else:
        return node.children == 1 and _simplifies_single_term(tree, at)
    return True


@brief_kernel
def _simplifies_single_term(tree: Tree, at: int) -> bool:
    """The rules for a power or a logarithm of one product."""
    node = tree[at]
    term = tree[at + 1]
    first = tree[at + 2]
    if node.function == LOG and node.value == 1 and node.end == at + 3 and first.value != 1:
        tree[node.parent].value *= first.value
        term.value = term.value ** (1 / first.value)
        first.value = 1.0
        return True
    if node.function != IDENTITY:
        return False
    # A root of an even power is an absolute value, which the factor alone is not. Nor can
    # a minus sign leave a root.
    is_separable = node.value % 1 == 0 or (first.value % 2 != 0 and term.value > 0)
    is_plain = term.children == 1 and is_separable
    if abs(node.value) == 1 or is_plain:
        tree[node.parent].value *= term.value**node.value
        move_children(tree, at + 1, node.parent, node.value)
        node.parent = NO_PARENT
        return True
    if node.value < 0 and count_divisors(tree, at + 1):
        # No fraction in a denominator: 1/(a/b)^2 is (b/a)^2.
        move_children(tree, at + 1, at + 1, -1.0)
        term.value = 1 / term.value
        node.value = -node.value
        return True
    return False


@brief_kernel
def is_bracket(tree: Tree, at: int) -> bool:
    """Whether the node is a sum under a power, with no function."""
    return bool(tree[at].function == IDENTITY and tree[at].column == NO_COLUMN)


@brief_kernel
def count_divisors(tree: Tree, term: int) -> int:
    count = 0
    for at in range(term + 1, tree[term].end):
        count += tree[at].parent == term and tree[at].value < 0
    return count


@brief_kernel
def has_constant(tree: Tree, owner: int) -> bool:
    """Whether a factor's sum has a term with no factors."""
    at = owner + 1
    while at < tree[owner].end and tree[at].children:
        at = tree[at].end
    return bool(at < tree[owner].end)


@brief_kernel
def _apply(function: int, z: float) -> float:
    if function == IDENTITY:
        return z
    if function in (EXP, GAUSS):
        return math.exp(z if function == EXP else -z * z)
    if function == LOG:
        return math.log(z)
    if function == HINGE:
        return max(z, 0.0)
    if function == TANH:
        return math.tanh(z)
    return math.sin(z) if function == SIN else math.cos(z)
