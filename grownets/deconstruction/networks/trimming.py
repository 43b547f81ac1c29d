"""The last resort: the network without the units that never bend in the box."""

from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.networks.student import RELU
from grownets.models.activations.catalogue import LINEAR
from grownets.models.network import Network
from grownets.models.surgery import without_dead_units
from grownets.models.wiring import BLOCK, propagate


def trimmed(network: Network, rows: Floats) -> Network:
    """The same function at the rows, with no more parameters.

    A ReLU that never fires there goes. One that always does is merged into the units that it
    feeds, as skip links, if that saves parameters.
    """
    low, high = _net_ranges(network, rows)
    units = network.units
    links = [dict(unit.links) for unit in units]
    bias = network.bias.copy()
    receivers: list[set[int]] = [set() for _ in range(network.features + len(units))]
    for sender, unit in zip(network.source.tolist(), network.receiver.tolist(), strict=True):
        receivers[sender].add(unit)
    for unit, activation in enumerate(network.activations[: network.hidden_units]):
        node = network.features + unit
        is_dead = activation == RELU and high[unit] <= 0
        is_linear = activation == LINEAR or (activation == RELU and low[unit] >= 0)
        incoming = {} if is_dead else links[unit]
        if not is_dead and not (is_linear and _merging_pays(incoming, receivers[node], links)):
            continue
        for receiver in receivers[node]:
            weight = links[receiver].pop(node)
            bias[receiver] += 0.0 if is_dead else weight * bias[unit]
            for sender, inner in incoming.items():
                links[receiver][sender] = links[receiver].get(sender, 0.0) + weight * inner
    ordered = [sorted(each.items()) for each in links]
    found = without_dead_units(
        replace(
            network,
            start=np.cumsum([0, *map(len, ordered)]),
            source=np.array([sender for each in ordered for sender, _ in each], dtype=np.int64),
            weight=np.array([weight for each in ordered for _, weight in each]),
            bias=bias,
        )
    )
    return min(found, network, key=lambda each: each.parameters)


def _merging_pays(
    incoming: dict[int, float], receivers: set[int], links: list[dict[int, float]]
) -> bool:
    added = sum(len(incoming.keys() - links[receiver].keys()) for receiver in receivers)
    return added <= len(incoming) + len(receivers)


def _net_ranges(network: Network, rows: Floats) -> tuple[Floats, Floats]:
    """The least and the largest net input of each unit."""
    x = np.ascontiguousarray(network.encoding(rows).T)
    units = len(network.bias)
    low, high = np.full(units, np.inf), np.full(units, -np.inf)
    for first in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - first)
        nets = np.empty((units, count))
        propagate(network.wiring, x, first, np.empty((len(x) + units, count)), nets)
        low, high = np.minimum(low, nets.min(axis=1)), np.maximum(high, nets.max(axis=1))
    return low, high
