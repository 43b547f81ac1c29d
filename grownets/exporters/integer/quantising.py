"""The integers that stand for a graph's values and weights.

Every stored value saturates at its limit, and a sum's absolute terms at those limits fit in its
accumulator. That alone rules out overflow, whatever the inputs and whatever the proven ranges.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets.exporters.integer.graph import Graph, InputNode, ProductNode, Scaling, SumNode
from grownets.exporters.integer.tables import FunctionTable, tabulate
from grownets.models.activations.catalogue import Activation
from grownets.models.activations.ranges import rounding_floor
from grownets.models.graph import ancestors

# A node whose range is this small beside its size is constant, but for the analysis's own slack.
_CONSTANT = 2.0**-34
# Room beyond a proven range, so that the error analysis sees that a value does not saturate.
_PADDING = 1 / 32
MIN_SPAN = 1e-250
"""A narrower range counts as constant, because its steps would come near to underflow."""


class Arithmetic(NamedTuple):
    """The bits in a weight or a stored value, and in a sum."""

    bits: int
    sum_bits: int

    @property
    def limit(self) -> int:
        return int(2 ** (self.bits - 1)) - 1


class NodeRanges(NamedTuple):
    """Proven limits on each node's value, and on each sum before its clamp or function."""

    low: Floats
    high: Floats
    net_low: Floats
    net_high: Floats


class IntegerSum(NamedTuple):
    """`((bias + weights @ q[sources]) >> shift) - net.limit`, saturated, then any table."""

    bias: int
    weights: Ints
    sources: Ints
    shift: int
    net: Scaling
    table: FunctionTable | None


@dataclass(frozen=True, eq=False)
class IntegerGraph:
    graph: Graph
    ranges: NodeRanges
    scalings: list[Scaling]
    """For each node. A scale of 0 marks a constant, which the code leaves out."""
    sums: dict[int, IntegerSum]

    def reads(self, at: int) -> list[int]:
        node = self.graph.nodes[at]
        if isinstance(node, ProductNode):
            return list(node)
        return self.sums[at].sources.tolist() if at in self.sums else []

    def needed(self) -> list[int]:
        """The nodes that still reach an output, now that some weights have been rounded to 0."""
        return sorted(ancestors(range(self.graph.first_output, len(self.scalings)), self.reads))


def _is_constant(node: SumNode, ranges: NodeRanges, at: int) -> bool:
    low, high = ranges.low[at], ranges.high[at]
    size = max(-low, high) + (0.0 if node.function is None else rounding_floor(node.function))
    return bool(high - low <= _CONSTANT * size + MIN_SPAN)


def plan_tables(
    graphs: Sequence[Graph], ranges: Sequence[NodeRanges], bits: int
) -> list[dict[int, FunctionTable]]:
    """For each graph, the table of each node that has a function. Like nodes share one."""
    groups: dict[tuple[Activation, object], list[tuple[int, int]]] = defaultdict(list)
    for piece, (graph, known) in enumerate(zip(graphs, ranges, strict=True)):
        for at, node in enumerate(graph.nodes):
            if (
                not isinstance(node, SumNode)
                or node.function is None
                or _is_constant(node, known, at)
            ):
                continue
            low, high = known.net_low[at], known.net_high[at]
            likeness: object = None
            if node.function.name in ("log", "inv"):
                likeness = (low > 0, math.frexp(low)[1], math.frexp(high)[1])
            elif node.function.name == "exp":
                likeness = round(high)
            elif node.function.function.is_piecewise_linear:
                # Such a table has two rows, so each layer can have one of its own scale.
                likeness = graph.stages[at]
            groups[node.function, likeness].append((piece, at))
    tables: list[dict[int, FunctionTable]] = [{} for _ in graphs]
    for (function, _), members in groups.items():
        low = min(ranges[piece].net_low[at] for piece, at in members)
        high = max(ranges[piece].net_high[at] for piece, at in members)
        table = tabulate(function, low, high, bits)
        for piece, at in members:
            tables[piece][at] = table
    return tables


def hidden_scalings(
    graph: Graph,
    ranges: NodeRanges,
    tables: Mapping[int, FunctionTable],
    inputs: Sequence[Scaling],
    limit: int,
) -> list[Scaling]:
    """The scaling of every node before the outputs."""
    scalings: list[Scaling] = []
    for at, node in enumerate(graph.nodes[: graph.first_output]):
        low, high = float(ranges.low[at]), float(ranges.high[at])
        if isinstance(node, InputNode):
            scaling = Scaling(0.0, 1 / limit, limit)
            if node.level is None:
                given = inputs[node.column]
                factor = widening(given, limit)
                scaling = Scaling(0.0, given.scale / factor, given.limit * factor)
        elif isinstance(node, ProductNode):
            scale = scalings[node.left].scale * scalings[node.right].scale * (limit + 1)
            scaling = Scaling(0.0, scale, limit)
        elif node.is_factor:
            # A product needs its factors stored, even one that is always 0.
            radius = max(-low, high) * (1 + _PADDING) or 1.0
            scaling = Scaling(0.0, max(radius, least_width(node, scalings, limit)) / limit, limit)
        elif _is_constant(node, ranges, at):
            scaling = Scaling(low / 2 + high / 2, 0.0, limit)
        elif node.function is not None:
            scaling = tables[at].result
        else:
            # Where the span ends at the node's own clamp, saturation is that clamp.
            room = max(_PADDING * (high - low), least_width(node, scalings, limit) - (high - low))
            ends = max(low - room, node.floor), min(high + room, node.ceiling)
            scaling = Scaling.spanning(*ends, limit)
        scalings.append(scaling)
    return scalings


def widening(given: Scaling, limit: int) -> int:
    """The factor by which a 16-bit input fills 32-bit arithmetic, and else 1."""
    return 2**16 if given.limit * 2**16 <= limit else 1


def least_width(node: SumNode, scalings: Sequence[Scaling], limit: int) -> float:
    """A narrower span would need weights too large for their type."""
    radii = np.array([scalings[source].radius for source in node.sources])
    return 16 * float(np.abs(node.weights) @ radii) / limit


def quantise(
    graph: Graph,
    ranges: NodeRanges,
    tables: Mapping[int, FunctionTable],
    scalings: list[Scaling],
    arithmetic: Arithmetic,
) -> IntegerGraph:
    offsets, scales, limits = map(np.array, zip(*scalings, strict=True))
    # A ReLU is mostly at or near its floor, so the rounding of its weights is made to vanish there.
    usual = np.zeros(len(scalings))
    for at, node in enumerate(graph.nodes):
        if isinstance(node, SumNode) and node.floor == ranges.low[at] and node.ceiling == math.inf:
            usual[at] = -limits[at]
    sums = {}
    for at, node in enumerate(graph.nodes):
        if not isinstance(node, SumNode) or not scales[at]:
            continue
        table = tables.get(at)
        net = scalings[at] if table is None else table.argument
        weights = node.weights * scales[node.sources] / net.scale
        constant = (node.constant - net.offset + node.weights @ offsets[node.sources]) / net.scale
        # Adding the limit keeps negative numbers from the shift, and the half makes it round.
        constant += net.limit + 0.5
        bias, rounded, shift = _rounded_sum(
            constant, weights, usual[node.sources], limits[node.sources], arithmetic
        )
        is_kept = rounded != 0
        sums[at] = IntegerSum(bias, rounded[is_kept], node.sources[is_kept], shift, net, table)
    return IntegerGraph(graph, ranges, scalings, sums)


def _rounded_sum(
    constant: float, weights: Floats, usual: Floats, limits: Ints, arithmetic: Arithmetic
) -> tuple[int, Ints, int]:
    """The bias, weights and shift with the most digits for which no partial sum can overflow."""
    largest = 2 ** (arithmetic.sum_bits - 1) - 1
    size = abs(constant) + float(np.abs(weights) @ limits)
    first = min(arithmetic.sum_bits - math.frexp(size)[1], arithmetic.sum_bits - 2)
    for shift in range(first if math.isfinite(size) else -1, -1, -1):
        exact = weights * 2.0**shift
        rounded = np.rint(exact)
        if np.abs(rounded).max(initial=0) > arithmetic.limit:
            continue
        integers = rounded.astype(np.int64)
        bias = round(constant * 2.0**shift + float((exact - rounded) @ usual))
        if abs(bias) + sum((np.abs(integers) * limits).tolist()) <= largest:
            return bias, integers, shift
    raise InputError("one of its sums is too steep for the function or clamp that follows it")
