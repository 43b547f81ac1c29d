"""Proven ranges of a graph's nodes, and of the distance of the integer code from them.

Both are affine forms (de Figueiredo and Stolfi, "Affine arithmetic: concepts and applications",
2004), with a symbol for each node, so errors that reach an output by several paths may cancel. The
box is split where the bound is worst. In a small part most ReLUs are either off, and pass on no
error, or on, and pass it on exactly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.exporters.integer.graph import Graph, NodeGroup, ProductNode, SumNode
from grownets.exporters.integer.quantising import IntegerGraph, NodeRanges
from grownets.models.activations import ranges

MAX_SUM_TERMS = 10_000
# Covers the rounding of this analysis in doubles, for sums of that many terms.
_SLACK = 2.0**-38
# The numbers in one set of forms: 32 MB. Nodes beyond the symbols that fit get plain intervals.
_MAX_COEFFICIENTS = 2**22
# Parts that are split in one round. More would outgrow the cache on a network of 300 units.
_BATCH = 16
# Fewer parts say little about what more would gain.
_MIN_PARTS = 64
# Splitting stops once eight times the parts have gained less than this fraction.
_MIN_GAIN = 0.1
# It also stops at bounds of this fraction of their goals, since tighter ones are not needed.
_CLOSE_ENOUGH = 0.1


class _Affine(NamedTuple):
    """`middle + coefficients @ symbols ± rest` for each node and part, with symbols in [-1, 1]."""

    middle: Floats
    coefficients: Floats
    rest: Floats

    @property
    def radius(self) -> Floats:
        return np.asarray((np.abs(self.coefficients).sum(axis=2) + self.rest) * (1 + _SLACK))

    def times(self, factor: Floats) -> "_Affine":
        scaled = self.coefficients * factor[:, :, None]
        return _Affine(self.middle * factor, scaled, self.rest * np.abs(factor))

    def plus(self, other: "_Affine") -> "_Affine":
        return _Affine(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def moved(self, distance: Floats) -> "_Affine":
        return self._replace(middle=self.middle + distance)


class _AffineEnclosures:
    """An affine form for each node, and an interval that may be tighter."""

    def __init__(self, nodes: int, parts: int) -> None:
        self._symbols = min(nodes, _MAX_COEFFICIENTS // nodes)
        self._coefficients = np.zeros((nodes, parts, self._symbols))
        self.middle, self._rest, self.low, self.high = np.zeros((4, nodes, parts))

    def size(self, nodes: Ints | slice) -> Floats:
        return np.maximum(-self.low[nodes], self.high[nodes])

    def of(self, nodes: Ints, layer: NodeGroup) -> _Affine:
        known = self._coefficients[nodes, :, : layer.nodes.start]
        return _Affine(self.middle[nodes], known, self._rest[nodes])

    def summed(self, layer: NodeGroup, weights: Floats) -> tuple[_Affine, Floats, Floats]:
        """The form of each weighted sum, and its limits."""
        read = self.of(layer.senders, layer)
        sizes = np.abs(weights)
        slack = _SLACK * (sizes @ (np.abs(read.middle) + self.size(layer.senders)))
        coefficients = np.tensordot(weights, read.coefficients, 1)
        form = _Affine(weights @ read.middle, coefficients, sizes @ read.rest + slack)
        low, high = self.low[layer.senders], self.high[layer.senders]
        middle = weights @ (low + high) / 2
        radius = sizes @ (high - low) / 2 + slack
        spread = form.radius
        least = np.fmax(form.middle - spread, middle - radius)
        return form, least, np.fmin(form.middle + spread, middle + radius)

    def store(self, nodes: slice, form: _Affine, new: Floats, low: Floats, high: Floats) -> None:
        """`new` is the coefficient of each node's own symbol."""
        self.middle[nodes], self.low[nodes], self.high[nodes] = form.middle, low, high
        self._coefficients[nodes, :, : form.coefficients.shape[2]] = form.coefficients
        own = np.arange(nodes.start, min(nodes.stop, self._symbols))
        self._coefficients[own, :, own] = new[: len(own)]
        self._rest[nodes] = form.rest
        self._rest[nodes][len(own) :] += new[len(own) :]

    def store_interval(self, nodes: slice, low: Floats, high: Floats) -> None:
        form = _Affine((low + high) / 2, np.zeros((*low.shape, 0)), np.zeros(low.shape))
        self.store(nodes, form, (high - low) / 2 * (1 + _SLACK), low, high)


class _Values:
    """The exact values of a graph's nodes in some parts of its box: (inputs, parts) limits."""

    def __init__(self, graph: Graph, low: Floats, high: Floats, known: NodeRanges | None) -> None:
        self._graph = graph
        self._known = known
        self.forms = _AffineEnclosures(len(graph.nodes), low.shape[1])
        self.net_low, self.net_high = np.zeros((2, len(graph.nodes), low.shape[1]))
        self.influence = np.zeros(low.shape)
        """How much of the nodes' variation each input causes."""
        self.forms.store_interval(slice(0, len(low)), low, high)
        for layer in graph.layers:
            if layer.weights is None:
                self._products(layer)
            else:
                self._sums(layer, layer.weights)

    def _products(self, layer: NodeGroup) -> None:
        forms = self.forms
        left, right = _factors(self._graph, layer)
        a, b = forms.of(left, layer), forms.of(right, layer)
        form = a.times(b.middle).plus(b.times(a.middle)).moved(-a.middle * b.middle)
        ends = (forms.low, forms.high)
        corners = np.array([first[left] * second[right] for first in ends for second in ends])
        slack = _SLACK * (np.abs(corners).max(axis=0) + np.abs(form.middle))
        new = a.radius * b.radius + slack
        forms.store(
            layer.nodes, form, new, corners.min(axis=0) - slack, corners.max(axis=0) + slack
        )

    def _sums(self, layer: NodeGroup, weights: Floats) -> None:
        nodes = _sum_nodes(self._graph, layer)
        columns = np.array([(node.constant, node.floor, node.ceiling) for node in nodes])
        constant, floor, ceiling = columns.T[:, :, None]
        net, low, high = self.forms.summed(layer, weights)
        slack = _SLACK * np.abs(constant)
        net = net.moved(constant)
        low, high = low + constant - slack, high + constant + slack
        if self._known is not None:
            low = np.fmax(low, self._known.net_low[layer.nodes, None])
            high = np.fmin(high, self._known.net_high[layer.nodes, None])
        self.net_low[layer.nodes], self.net_high[layer.nodes] = low, high
        by_input = np.abs(net.coefficients[:, :, : len(self.influence)])
        fractions = np.nan_to_num(by_input / by_input.sum(axis=2, keepdims=True))
        self.influence[: fractions.shape[2]] += fractions.sum(axis=0).T
        function = nodes[0].function
        if function is None:
            least, most = low.clip(floor, ceiling), high.clip(floor, ceiling)
            slope = np.where(high > low, (most - least) / (high - low), 0.0)
            points = np.array([low, high, floor.clip(low, high), ceiling.clip(low, high)])
            residuals = points.clip(floor, ceiling) - slope * points
        else:
            # With the derivative nearest 0 as the slope, what is left of the function is monotone.
            least, most = ranges.value_range(function, low, high)
            slope = np.clip(0.0, *ranges.derivative_range(function, 1, low, high))
            points = np.array([low, high])
            residuals = ranges.values(function, points) - slope * points
            residuals = np.where(slope == 0, [least, most], residuals)
            slack = slack + ranges.SLACK * ranges.rounding_floor(function)
        slack = slack + _SLACK * (np.abs(slope * points).max(axis=0) + np.maximum(-least, most))
        below, above = residuals.min(axis=0), residuals.max(axis=0)
        form = net.times(slope).moved((below + above) / 2)
        self.forms.store(layer.nodes, form, (above - below) / 2 + slack, least, most)


def _sum_nodes(graph: Graph, layer: NodeGroup) -> list[SumNode]:
    return [node for node in graph.nodes[layer.nodes] if isinstance(node, SumNode)]


def _factors(graph: Graph, layer: NodeGroup) -> Ints:
    return np.array([node for node in graph.nodes[layer.nodes] if isinstance(node, ProductNode)]).T


class _LayerRounding(NamedTuple):
    """What the integers change in a layer of sums. All but the first are columns."""

    weights: Floats
    """The code's weights less the exact ones, on each sender's value less its offset."""
    constant: Floats
    rounding: Floats
    floor: Floats
    ceiling: Floats
    after: Floats
    """The error that is added after saturation, by a table or by taking a node as constant."""


def _layer_rounding(code: IntegerGraph, layer: NodeGroup, exact: Floats) -> _LayerRounding:
    offsets, scales, _ = map(np.array, zip(*code.scalings, strict=True))
    radii = np.array([code.scalings[at].radius for at in layer.senders])
    weights = np.zeros(exact.shape)
    columns = []
    for row, node in enumerate(_sum_nodes(code.graph, layer)):
        at = layer.nodes.start + row
        if at not in code.sums:
            distance = max(code.ranges.high[at] - offsets[at], offsets[at] - code.ranges.low[at])
            columns.append((0.0, 0.0, offsets[at], offsets[at], distance))
            continue
        bias, integers, senders, shift, net, table = code.sums[at]
        step = net.scale / 2.0**shift
        weights[row, np.searchsorted(layer.senders, senders)] = integers * step / scales[senders]
        weights[row] -= exact[row]
        constant = net.offset + bias * step - net.scale * (net.limit + 0.5)
        constant -= node.constant + exact[row] @ offsets[layer.senders]
        sizes = np.abs(exact[row]) @ (np.abs(offsets[layer.senders]) + radii)
        slack = _SLACK * (abs(node.constant) + abs(net.offset) + net.radius + sizes)
        ends = net.offset - net.radius, net.offset + net.radius
        after = slack if table is None else table.error
        columns.append((constant, net.scale / 2 + slack, *ends, after))
    return _LayerRounding(weights, *np.array(columns).T[:, :, None])


class _Errors:
    """The code's values less the exact ones, in some parts of the box."""

    def __init__(self, code: IntegerGraph, input_errors: Floats) -> None:
        self._code = code
        self._input_errors = input_errors
        self._offsets, self._scales, _ = np.array(code.scalings).T[:, :, None]
        self._roundings = [
            None if layer.weights is None else _layer_rounding(code, layer, layer.weights)
            for layer in code.graph.layers
        ]

    def at_outputs(self, values: _Values) -> Floats:
        graph = self._code.graph
        errors = _AffineEnclosures(*values.net_low.shape)
        given = self._input_errors[:, None] * np.ones(values.influence.shape)
        errors.store_interval(slice(0, len(given)), -given, given)
        for layer, rounding in zip(graph.layers, self._roundings, strict=True):
            if rounding is None:
                self._products(layer, values.forms, errors)
            else:
                self._sums(layer, rounding, values, errors)
        return errors.size(slice(graph.first_output, None))

    def _products(
        self, layer: NodeGroup, values: _AffineEnclosures, errors: _AffineEnclosures
    ) -> None:
        """(a + d)(b + e) - ab = bd + ae + de."""
        left, right = _factors(self._code.graph, layer)
        a, b = ((values.low[at] + values.high[at]) / 2 for at in (left, right))
        d, e = errors.size(left), errors.size(right)
        form = errors.of(left, layer).times(b).plus(errors.of(right, layer).times(a))
        new = (values.high[right] - b) * d + (values.high[left] - a) * e + d * e
        # A product is rounded down.
        half_step = self._scales[layer.nodes] / 2
        form = form.moved(-half_step)
        new += half_step
        size = (np.abs(b) * d + np.abs(a) * e + new + half_step) * (1 + _SLACK)
        errors.store(layer.nodes, form, new + _SLACK * size, -size, size)

    def _sums(
        self, layer: NodeGroup, own: _LayerRounding, values: _Values, errors: _AffineEnclosures
    ) -> None:
        assert layer.weights is not None
        form, low, high = errors.summed(layer, layer.weights)
        least = values.forms.low[layer.senders] + errors.low[layer.senders]
        most = values.forms.high[layer.senders] + errors.high[layer.senders]
        shift = own.constant + own.weights @ ((least + most) / 2 - self._offsets[layer.senders])
        local = np.abs(own.weights) @ (most - least) / 2 + own.rounding
        low, high = low + shift - local, high + shift + local
        # The error is multiplied by some slope between the exact sum and the computed one.
        first = values.net_low[layer.nodes] + np.minimum(low, 0)
        last = values.net_high[layer.nodes] + np.maximum(high, 0)
        inside = first.clip(own.floor, own.ceiling), last.clip(own.floor, own.ceiling)
        function = _sum_nodes(self._code.graph, layer)[0].function
        slopes = np.ones((2, *low.shape))
        if function is not None:
            slopes = np.array(ranges.derivative_range(function, 1, *inside))
        saturates = (first < own.floor) | (last > own.ceiling)
        slopes = np.where(saturates, [slopes[0].clip(max=0), slopes[1].clip(min=0)], slopes)
        slopes = np.where(saturates & (inside[0] == inside[1]), 0.0, slopes)
        slope = slopes.mean(axis=0)
        slope_radius = (slopes[1] - slopes[0]) / 2
        new = np.abs(slope) * local + slope_radius * np.maximum(-low, high) + own.after
        corners = np.concatenate([slopes * low, slopes * high])
        slack = _SLACK * np.abs(corners).max(axis=0)
        ends = corners.min(axis=0) - own.after - slack, corners.max(axis=0) + own.after + slack
        errors.store(layer.nodes, form.moved(shift).times(slope), new + slack, *ends)


def part_cost(graph: Graph) -> int:
    """The work of enclosing one part, in about nanoseconds."""
    nodes = len(graph.nodes)
    links = sum(layer.weights.size for layer in graph.layers if layer.weights is not None)
    symbols = min(nodes, _MAX_COEFFICIENTS // nodes)
    return symbols * (10 * nodes + links // 10) + 20_000 * len(graph.layers)


def node_ranges(graph: Graph, parts: int) -> NodeRanges:
    """They are not finite where a pole or an overflow could not be ruled out."""

    def enclose(values: _Values) -> Floats:
        return np.vstack([-values.forms.low, values.forms.high, -values.net_low, values.net_high])

    def widths(limits: Floats) -> Floats:
        return np.asarray(limits.reshape(2, 2, len(graph.nodes), -1).sum(axis=1)[1])

    def looseness(limits: Floats) -> Floats:
        hull = widths(limits.max(axis=1))
        fractions = np.where(hull > 0, widths(limits) / hull, 0.0)
        return np.asarray(np.nan_to_num(fractions, nan=len(hull)).sum(axis=0))

    def progress(limits: Floats) -> float:
        hull = widths(limits)
        return float(np.exp(np.log(hull[hull > 0]).mean())) if hull.any() else 0.0

    limits = _refined(graph, None, enclose, looseness, progress, parts).reshape(4, -1)
    return NodeRanges(-limits[0], limits[1], -limits[2], limits[3])


def output_errors(code: IntegerGraph, input_errors: Floats, goals: Floats, parts: int) -> Floats:
    """A bound for each output. The work goes to those that are furthest above their `goals`."""
    errors = _Errors(code, input_errors)

    def excess(bounds: Floats) -> Floats:
        return np.asarray((bounds.T / goals).max(axis=-1))

    def progress(bounds: Floats) -> float:
        return 0.0 if excess(bounds) <= _CLOSE_ENOUGH else float(excess(bounds))

    return _refined(code.graph, code.ranges, errors.at_outputs, excess, progress, parts)


def _refined(
    graph: Graph,
    known: NodeRanges | None,
    enclose: Callable[[_Values], Floats],
    urgency: Callable[[Floats], Floats],
    progress: Callable[[Floats], float],
    parts: int,
) -> Floats:
    """The largest of each bound over a partition of the box, whose most urgent parts are halved.

    `progress` sums the bounds up in a number that falls as they tighten. At 0 they suffice.
    """

    def evaluate(low: Floats, high: Floats) -> tuple[Floats, Floats]:
        values = _Values(graph, low, high, known)
        return np.nan_to_num(enclose(values), nan=np.inf, posinf=np.inf), values.influence

    ends = np.array([(node.low, node.high) for node in graph.inputs]).reshape(-1, 2)
    slack = 2.0**-52 * np.abs(ends)
    low, high = (ends - slack)[:, :1], (ends + slack)[:, 1:]
    widths = high - low
    bounds, influence = evaluate(low, high)
    batch = max(min(_BATCH, _MAX_COEFFICIENTS // (2 * len(graph.nodes) ** 2)), 1)
    history = [progress(bounds[:, 0])]
    while len(ends) and low.shape[1] < parts:
        order = np.argsort(-urgency(bounds), kind="stable")
        chosen = order[:batch]
        kept = order[batch:]
        # The widths decide where the influence is unknown, as it is beyond a pole.
        scores = influence[:, chosen] + 1e-3 * (high - low)[:, chosen] / widths
        cut = scores.argmax(axis=0), np.arange(len(chosen))
        tops, bottoms = high[:, chosen], low[:, chosen]
        tops[cut] = bottoms[cut] = (tops[cut] + bottoms[cut]) / 2
        halves = np.hstack([low[:, chosen], bottoms]), np.hstack([tops, high[:, chosen]])
        found, causes = evaluate(*halves)
        found = np.minimum(found, np.tile(bounds[:, chosen], 2))
        low, high, bounds, influence = (
            np.hstack([old[:, kept], new])
            for old, new in zip(
                (low, high, bounds, influence), (*halves, found, causes), strict=True
            )
        )
        history += [progress(bounds.max(axis=1))] * len(chosen)
        earlier = history[len(history) // 8]
        has_stalled = np.isfinite(earlier) and history[-1] >= (1 - _MIN_GAIN) * earlier
        if len(history) >= _MIN_PARTS and (has_stalled or history[-1] <= 0):
            break
    return np.asarray(bounds.max(axis=1))
