"""Choosing the arithmetic for a model, and proving how far its code can be from it."""

from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets._util.interrupts import interruptible
from grownets.exporters.integer import enclosures, quantising
from grownets.exporters.integer.graph import Fork, Graph, Scaling, SumNode
from grownets.exporters.integer.pieces import split_into_pieces
from grownets.exporters.integer.quantising import Arithmetic, IntegerGraph, NodeRanges
from grownets.models.box import Box
from grownets.models.model import Model

# For each width of x and y, the arithmetic to try, the cheapest first.
_ARITHMETIC = {
    16: (Arithmetic(16, 32), Arithmetic(16, 64), Arithmetic(32, 64)),
    32: (Arithmetic(32, 64),),
}
# The box's edges. They are short of the type's, so that the code can tell what lies outside.
_INPUT_LIMITS = {16: 32_000, 32: 2_000_000_000}
# The work of the two analyses, in `part_cost`'s units: about one second, and two.
_RANGE_WORK = 4 * 10**8
_ERROR_WORK = 8 * 10**8
# A small model would otherwise use all of that work, on bounds that hardly tighten.
_MAX_PARTS = 2048


@dataclass(frozen=True, eq=False)
class IntegerModel:
    """All that decides the code."""

    model: Model
    box: Box
    bits: int
    """The width of x and y."""
    arithmetic: Arithmetic
    inputs: list[Scaling]
    outputs: list[Scaling]
    tree: Fork | int
    pieces: list[IntegerGraph]
    errors: Floats
    """For each output, a bound on its distance from the model's, for real inputs in the box."""


def design(model: Model, box: Box, bits: int, goals: Floats, shared: bool = False) -> IntegerModel:
    """The cheapest arithmetic whose proven errors are within `goals`.

    If none is, wider arithmetic must halve the bound to be chosen. With `shared`, all outputs have
    one scaling, so that their integers can be compared.
    """
    with interruptible(), np.errstate(all="ignore"):
        inputs = _input_scalings(model, box, _INPUT_LIMITS[bits])
        tree, graphs = split_into_pieces(model, box, inputs)
        for graph in graphs:
            _check_sums(graph)
        cost = sum(map(enclosures.part_cost, graphs))
        ranges = [enclosures.node_ranges(graph, _parts(_RANGE_WORK, cost)) for graph in graphs]
        for graph, known in zip(graphs, ranges, strict=True):
            _check_finite(graph, known)
        best = None
        least = np.inf
        fault = InputError("its rounding could not be bounded")
        for arithmetic in _ARITHMETIC[bits]:
            try:
                outputs, pieces = _quantised(graphs, ranges, inputs, bits, arithmetic, shared)
            except InputError as error:
                fault = error
                continue
            errors = _errors(pieces, tree, inputs, outputs, goals, _parts(_ERROR_WORK, cost))
            excess = float((errors / goals).max())
            if excess <= 1 or excess < least / 2:
                best = IntegerModel(
                    model, box, bits, arithmetic, inputs, outputs, tree, pieces, errors
                )
                least = excess
            if least <= 1:
                break
    if best is None:
        raise fault
    return best


def _check_sums(graph: Graph) -> None:
    limit = enclosures.MAX_SUM_TERMS
    for layer in graph.layers:
        if layer.weights is not None and (np.count_nonzero(layer.weights, axis=1) > limit).any():
            raise InputError(f"one of its sums is beyond the limit of {limit:,} terms")


def _check_finite(graph: Graph, ranges: NodeRanges) -> None:
    for at in np.flatnonzero(~np.isfinite(ranges).all(axis=0)):
        node = graph.nodes[at]
        function = node.function if isinstance(node, SumNode) else None
        causes = {"log": "takes a root or a log of", "inv": "has a pole where it divides by"}
        if function is not None and function.name in causes:
            raise InputError(f"it {causes[function.name]} a value that may reach 0 in the box")
        raise InputError("a value may overflow in the box")


def _parts(work: int, cost: int) -> int:
    return min(work // cost, _MAX_PARTS)


def _input_scalings(model: Model, box: Box, limit: int) -> list[Scaling]:
    """A category is its level's index. A column that is fixed has the one integer 0."""
    scalings = []
    for column, low, high in zip(model.encoding.columns, box.low, box.high, strict=True):
        if column.levels is not None:
            if len(column.levels) > limit:
                raise InputError(f"column {column.name!r} has more than {limit:,} levels")
            scalings.append(Scaling(0.0, 1.0, limit))
        elif low == high:
            scalings.append(Scaling(float(low), 1.0, 0))
        else:
            offset = float(low / 2 + high / 2)
            radius = float(max(high - offset, offset - low))
            scalings.append(Scaling(offset, radius / limit, limit))
    return scalings


def _quantised(
    graphs: list[Graph],
    ranges: list[NodeRanges],
    inputs: list[Scaling],
    bits: int,
    arithmetic: Arithmetic,
    shared: bool,
) -> tuple[list[Scaling], list[IntegerGraph]]:
    tables = quantising.plan_tables(graphs, ranges, arithmetic.bits)
    pieces = list(zip(graphs, ranges, tables, strict=True))
    hidden = [quantising.hidden_scalings(*piece, inputs, arithmetic.limit) for piece in pieces]
    count = graphs[0].outputs
    low = np.min([each.low[-count:] for each in ranges], axis=0)
    high = np.max([each.high[-count:] for each in ranges], axis=0)
    for graph, scalings in zip(graphs, hidden, strict=True):
        for at, node in enumerate(graph.nodes[-count:]):
            assert isinstance(node, SumNode)
            width = quantising.least_width(node, scalings, arithmetic.limit)
            high[at] = max(high[at], low[at] + width)
    # A constant output of 0 still needs a scale.
    high = np.where(high - low > quantising.MIN_SPAN, high, low + 1.0)
    if shared:
        low, high = np.full(count, low.min()), np.full(count, high.max())
    limit = 2 ** (bits - 1) - 1
    outputs = [
        Scaling.spanning(a, b, limit) for a, b in zip(low.tolist(), high.tolist(), strict=True)
    ]
    return outputs, [
        quantising.quantise(*piece, scalings + outputs, arithmetic)
        for piece, scalings in zip(pieces, hidden, strict=True)
    ]


def _errors(
    pieces: list[IntegerGraph],
    tree: Fork | int,
    inputs: list[Scaling],
    outputs: list[Scaling],
    goals: Floats,
    parts: int,
) -> Floats:
    # An input is rounded to the nearest step, or beside a threshold to the nearest on its own side.
    # The excess is for the conversion's own rounding in doubles.
    steps = (1.0 if isinstance(tree, Fork) else 0.5) + 2.0**-16
    bounds = []
    for piece in pieces:
        nodes = piece.graph.inputs
        given = np.array([inputs[node.column].scale if node.level is None else 0 for node in nodes])
        bounds.append(enclosures.output_errors(piece, steps * given, goals, parts))
    # The code's output and the model's both lie in the output's span.
    spans = np.array([2 * each.radius for each in outputs])
    conversion = np.array([2.0**-50 * (abs(each.offset) + each.radius) for each in outputs])
    return np.asarray(np.minimum(np.max(bounds, axis=0), spans) + conversion)
