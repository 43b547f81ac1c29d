"""The enclosure of a network: Taylor models carried through its layers."""

from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import kernel
from grownets.models.activations.catalogue import LINEAR, Activation
from grownets.models.activations.ranges import TINY
from grownets.models.box import Box
from grownets.models.network import Network
from grownets.verification.composing import compose
from grownets.verification.enclosure import CellSet, clamp_limits
from grownets.verification.links import with_link_exposed
from grownets.verification.space import Corners, Space
from grownets.verification.taylor_models import EPSILON, QuadraticBasis, TaylorModel

# The numbers in one layer's Taylor models for a batch of cells: about what a core's cache holds.
_NUMBERS_AT_ONCE = 120_000
# Batches are multiples of the least, so that vectorised loops have no tail.
_MIN_BATCH = 16
_MAX_BATCH = 512


class _UnitGroup(NamedTuple):
    """Units with one activation, none of which feeds another."""

    activation: Activation
    nodes: slice
    senders: slice
    weights: Floats
    sizes: Floats
    bias: Floats
    rounding: float
    """Relative to the summed sizes: twice what a sum of this length can lose, in any order."""


class NetworkEnclosure:
    """A network as dense layers, so that BLAS carries the Taylor models of many cells at once."""

    def __init__(self, network: Network, space: Space) -> None:
        network = with_link_exposed(network)
        free = space.free
        self.clamp = clamp_limits(space)
        self.link = network.link
        self.limits: Box | None = None
        self._encoding = network.encoding
        self._free = free
        self._basis = QuadraticBasis.of(len(free))
        *self._hidden, self._last = _layers(network)
        # Between kinks there is no curve to carry.
        curved = any(not layer.activation.function.is_piecewise_linear for layer in self._hidden)
        self._carried = QuadraticBasis.of(len(free), curved)
        widest = max(len(layer.bias) for layer in (*self._hidden, self._last))
        fitting = _NUMBERS_AT_ONCE // (widest * self._carried.size)
        self.batch = min(max(fitting - fitting % _MIN_BATCH, _MIN_BATCH), _MAX_BATCH)
        links = sum(layer.weights.size for layer in (*self._hidden, self._last))
        self.work = (links + 1) * (self._carried.size + network.outputs)
        self._rounding = 2 * sum(
            layer.rounding + len(layer.bias) * EPSILON for layer in (*self._hidden, self._last)
        )
        weights = np.bincount(network.source, np.abs(network.weight), network.features)
        self._influence = weights[free] / network.encoding.scale[free]

    def pieces(self, cells: CellSet) -> Iterator[tuple[Hashable, CellSet]]:
        yield self, cells

    def of_piece(self, piece: Hashable, hull: Corners) -> "NetworkEnclosure":
        return self

    def scores(self, centre: Floats, radius: Floats) -> TaylorModel:
        """For cells given as (features, cells)."""
        batches = [slice(at, at + self.batch) for at in range(0, centre.shape[1], self.batch)]
        parts = [self._scores(centre[:, cells], radius[:, cells]) for cells in batches]
        scores, *rest = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        return TaylorModel(
            np.pad(scores, [(0, 0), (0, self._basis.size - scores.shape[1]), (0, 0)]), *rest
        )

    def _scores(self, centre: Floats, radius: Floats) -> TaylorModel:
        features, cells = centre.shape
        nodes, outputs = self._last.nodes.start, len(self._last.bias)
        # `bounds` holds each node's remainder and its size.
        bounds = np.empty((nodes, 2, cells))
        values = np.empty((nodes, self._carried.size, cells))
        self._enter(centre, radius, values[:features], bounds[:features])
        passed = []
        for layer in self._hidden:
            net, remainder, rounding = _net(layer, values, bounds)
            slope, error, size = compose(
                layer.activation, self._carried, net, remainder, values[layer.nodes]
            )
            bounds[layer.nodes, 0] = np.abs(slope) * remainder + error
            bounds[layer.nodes, 1] = size
            passed.append((layer, net, remainder, slope, error + np.abs(slope) * rounding))
        scores, rough, refined = _net(self._last, values, bounds)

        # Going back, each unit's own error is weighed by its signed effect on each score, so the
        # effects along different paths cancel. `rough` added up their sizes.
        effects = np.zeros((nodes, outputs, cells))
        effects[self._last.senders] = self._last.weights.T[:, :, None]
        refined = np.tile(refined[:, None], (1, 2 + len(self._free), 1))
        refined[:, 1:] = 0.0
        for layer, net, remainder, slope, error in reversed(passed):
            _accumulate_errors(effects[layer.nodes], net, remainder, slope, error, refined)
            effects[layer.senders] += _product(layer.weights.T, effects[layer.nodes])
        remainder = refined[:, 0] + (np.abs(effects[:features]) * bounds[:features, :1]).sum(axis=0)
        remainder = np.minimum(remainder, rough) + self._rounding * rough
        usual = self._influence[:, None] * radius[self._free]
        usual /= usual.sum(axis=0) + TINY
        return TaylorModel(scores, remainder, refined[:, 2:] + refined[:, 1:2] * usual)

    def _enter(self, centre: Floats, radius: Floats, values: Floats, bounds: Floats) -> None:
        shift, scale = self._encoding.shift[:, None], self._encoding.scale[:, None]
        values.fill(0.0)
        values[:, 0] = (centre - shift) / scale
        values[self._free, 1 + np.arange(len(self._free))] = (radius / scale)[self._free]
        bounds[:, 0] = 16 * EPSILON * (np.abs(centre) + radius + np.abs(shift)) / scale + TINY
        bounds[:, 1] = np.abs(values).sum(axis=1) + bounds[:, 0]


def _net(layer: _UnitGroup, values: Floats, bounds: Floats) -> tuple[Floats, Floats, Floats]:
    """The net inputs' coefficients, their remainder, and the part of it that is new rounding."""
    net = _product(layer.weights, values[layer.senders])
    net[:, 0] += layer.bias
    summed = _product(layer.sizes, bounds[layer.senders])
    rounding = layer.rounding * (summed[:, 1] + np.abs(layer.bias)) + TINY
    return net, summed[:, 0] + rounding, rounding


def _product(matrix: Floats, stack: Floats) -> Floats:
    senders, rows, cells = stack.shape
    return (matrix @ stack.reshape(senders, rows * cells)).reshape(-1, rows, cells)


def _layers(network: Network) -> list[_UnitGroup]:
    """The hidden units that reach an output, by depth and activation, and then the outputs."""
    features, hidden = network.features, network.hidden_units
    links = [
        first + np.flatnonzero(network.weight[first:end])
        for first, end in zip(network.start, network.start[1:], strict=False)
    ]
    depth, matters = network.node_depths, network.reaches_output

    def key(unit: int) -> tuple[int, tuple[float, ...]]:
        return depth[features + unit], network.activations[unit].row

    order = sorted(np.flatnonzero(matters[features : features + hidden]).tolist(), key=key)
    groups = [list(units) for _, units in groupby(order, key)] + [list(range(hidden, len(links)))]
    place = np.arange(len(depth))
    layers = []
    start = features
    for units in groups:
        senders = [place[network.source[links[unit]]] for unit in units]
        first = int(np.concatenate(senders).min(initial=start))
        weights = np.zeros((len(units), np.concatenate(senders).max(initial=first - 1) + 1 - first))
        for row, unit, own in zip(weights, units, senders, strict=True):
            row[own - first] = network.weight[links[unit]]
        place[features + np.array(units)] = start + np.arange(len(units))
        layers.append(
            _UnitGroup(
                network.activations[units[0]] if units[0] < hidden else LINEAR,
                slice(start, start + len(units)),
                slice(first, first + weights.shape[1]),
                weights,
                np.abs(weights),
                network.bias[units, None],
                2 * (weights.shape[1] + 16) * EPSILON,
            )
        )
        start += len(units)
    return layers


@kernel
def _accumulate_errors(
    effects: Floats, net: Floats, remainder: Floats, slope: Floats, error: Floats, totals: Floats
) -> None:
    """Add one layer's errors to `totals`, and turn its `effects` into those of its net inputs.

    For each output, `totals` holds their sum, the part that is due to no variable, and each
    variable's branching score.
    """
    units, outputs, cells = effects.shape
    variables = totals.shape[1] - 2
    spread, cost = np.empty(cells), np.empty(cells)
    for unit in range(units):
        for cell in range(cells):
            spread[cell] = remainder[unit, cell]
        for variable in range(variables):
            row = net[unit, 1 + variable]
            for cell in range(cells):
                spread[cell] += abs(row[cell])
        for output in range(outputs):
            effect, total = effects[unit, output], totals[output, 0]
            for cell in range(cells):
                cost[cell] = abs(effect[cell]) * error[unit, cell]
                total[cell] += cost[cell]
            for cell in range(cells):
                effect[cell] *= slope[unit, cell]
                cost[cell] /= spread[cell]
            for variable in range(-1, variables):
                row = net[unit, 1 + variable] if variable >= 0 else remainder[unit]
                total = totals[output, 2 + variable]
                for cell in range(cells):
                    total[cell] += cost[cell] * abs(row[cell])
