"""What the integer code computes, bit for bit, without a compiler."""

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets.exporters.integer.design import IntegerModel
from grownets.exporters.integer.graph import Fork, InputNode, ProductNode
from grownets.exporters.integer.quantising import IntegerGraph, widening
from grownets.exporters.integer.tables import FunctionTable
from grownets.models.encoding import MISSING


def to_integers(code: IntegerModel, x: Floats) -> Ints:
    """The integers for rows of the box, as the header's conversion gives them."""
    columns = code.model.encoding.columns
    fills = [MISSING if each.levels is not None else each.fill or 0.0 for each in columns]
    x = np.where(np.isnan(x), fills, x)
    offsets, scales, limits = np.array(code.inputs).reshape(-1, 3).T
    q: Ints = np.rint((x - offsets) / scales).clip(-limits, limits).astype(np.int64)

    def keep_sides(tree: Fork | int, rows: Bools) -> None:
        if isinstance(tree, int):
            return
        cells = q[:, tree.column]
        if tree.level is None:
            is_below = x[:, tree.column] <= tree.threshold
            sided = np.where(is_below, cells.clip(max=tree.last), cells.clip(min=tree.last + 1))
            cells[rows] = sided[rows]
        else:
            is_below = cells != tree.level
        keep_sides(tree.below, rows & is_below)
        keep_sides(tree.above, rows & ~is_below)

    keep_sides(code.tree, np.ones(len(x), dtype=bool))
    return q


def to_reals(code: IntegerModel, y: Ints) -> Floats:
    offsets, scales, _ = np.array(code.outputs).T
    return np.asarray(offsets + scales * y)


def run_integers(code: IntegerModel, x: Ints) -> Ints:
    """(rows, inputs) to (rows, outputs)."""
    limits = np.array([each.limit for each in code.inputs], dtype=np.int64)
    x = x.clip(-limits, limits)
    y = np.zeros((len(x), len(code.outputs)), dtype=np.int64)

    def fill(tree: Fork | int, rows: Bools) -> None:
        if isinstance(tree, int):
            y[rows] = _run_piece(code, code.pieces[tree], x[rows])
            return
        cells = x[:, tree.column]
        is_below = cells <= tree.last if tree.level is None else cells != tree.level
        fill(tree.below, rows & is_below)
        fill(tree.above, rows & ~is_below)

    fill(code.tree, np.ones(len(x), dtype=bool))
    return y


def _run_piece(code: IntegerModel, piece: IntegerGraph, x: Ints) -> Ints:
    arithmetic = code.arithmetic
    q = np.zeros((len(piece.scalings), len(x)), dtype=np.int64)
    for at in piece.needed():
        node = piece.graph.nodes[at]
        if isinstance(node, InputNode) and node.level is None:
            q[at] = x[:, node.column] * widening(code.inputs[node.column], arithmetic.limit)
        elif isinstance(node, InputNode):
            q[at] = (x[:, node.column] == node.level) * arithmetic.limit
        elif isinstance(node, ProductNode):
            q[at] = _multiply(q[node.left], q[node.right], arithmetic.bits)
        else:
            bias, weights, senders, shift, net, table = piece.sums[at]
            q[at] = ((bias + weights @ q[senders]) >> shift).clip(0, 2 * net.limit) - net.limit
            if table is not None:
                q[at] = _look_up(table, q[at], arithmetic.bits)
    return q[piece.graph.first_output :].T


def _multiply(a: Ints, b: Ints, bits: int) -> Ints:
    return (a * b) >> (bits - 1)


def _look_up(table: FunctionTable, q: Ints, bits: int) -> Ints:
    half = 1 << (bits - 1)
    segment, place = np.divmod(q + half, 1 << (bits - table.index_bits))
    t = (place << table.index_bits) - half
    *lower, result = table.coefficients[segment].T
    for coefficient in reversed(lower):
        result = coefficient + _multiply(result, t, bits)
    return np.asarray(result)
