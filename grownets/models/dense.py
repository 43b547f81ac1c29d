"""Evaluating a large layered network by matrix products, which is several times faster."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations.values import activate
from grownets.models.graph import layer_end
from grownets.models.wiring import Wiring

# With fewer links to a layer, or with more of them absent, the kernel's loops are as fast.
_MIN_LINKS_PER_LAYER = 5000
_MIN_DENSITY = 0.5


class Layer(NamedTuple):
    """Consecutive units with one activation, which are fed by the layer before and no other."""

    weights: Floats
    """(senders, units)"""
    bias: Floats
    activation: Floats


def dense_layers(wiring: Wiring, features: int, outputs: int) -> list[Layer]:
    """The network as a chain of layers. It is empty if the network is small, sparse or no chain."""
    start, source, weight, bias, table = wiring
    if len(weight) < _MIN_LINKS_PER_LAYER:
        return []
    edges = [0]
    while edges[-1] < len(bias):
        edges.append(layer_end(start, source, features, edges[-1], len(bias)))
    if len(weight) < _MIN_LINKS_PER_LAYER * (len(edges) - 1) or edges[-2] != len(bias) - outputs:
        return []
    layers = []
    low = 0
    for first, end in pairwise(edges):
        links = slice(start[first], start[end])
        shape = features + first - low, end - first
        is_sparse = start[end] - start[first] < _MIN_DENSITY * shape[0] * shape[1]
        if is_sparse or source[links].min() < low or (table[first:end] != table[first]).any():
            return []
        weights = np.zeros(shape)
        receivers = np.repeat(np.arange(shape[1]), np.diff(start[first : end + 1]))
        weights[source[links] - low, receivers] = weight[links]
        layers.append(Layer(weights, bias[first:end], table[first]))
        low = features + first
    return layers


def evaluate_layers(layers: list[Layer], x: Floats) -> Floats:
    """The outputs (rows, outputs) for the features x (rows, features)."""
    for weights, bias, activation in layers:
        # An overflow shows in the result, as it does in the kernel's.
        with np.errstate(all="ignore"):
            nets = x @ weights
            nets += bias
        x = np.empty(nets.shape)
        activate(activation, nets.ravel(), x.ravel())
    return x
