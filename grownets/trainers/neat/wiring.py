"""The kernel that lays a genome's genes out as a network's arrays."""

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel
from grownets.models.wiring import Wiring


@kernel
def wire(
    nodes: Floats, links: Floats, kinds: Floats, gains: Floats, inputs: int, outputs: int
) -> tuple[Wiring, Ints, Ints]:
    """The wiring, and the rows of `nodes` and of `links` that it was made from, in its order.

    The rows are packed genes. `kinds` and `gains` describe the activations.
    """
    senders, receivers = _places(nodes, links, 0), _places(nodes, links, 1)
    heights = _heights(senders, receivers, links, len(nodes), outputs)
    node_order, unit_of, units = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64), 0
    for height in range(len(nodes) - 1, -1, -1):
        for node in range(len(nodes)):
            if heights[node] == height:
                node_order[units], unit_of[node], units = node, units, units + 1
    start, link_order = np.empty(units + 1, np.int64), np.empty(len(links), np.int64)
    source, weight = np.empty(len(links), np.int64), np.empty(len(links))
    bias, table = np.empty(units), np.empty((units, kinds.shape[1]))
    start[0] = count = 0
    for unit in range(units):
        node = node_order[unit]
        kind = int(nodes[node, 2])
        bias[unit] = gains[kind] * nodes[node, 1]
        for column in range(kinds.shape[1]):
            table[unit, column] = kinds[kind, column]
        for link in range(len(links)):
            if receivers[link] == node and links[link, 3]:
                sender, at = senders[link], count
                number = -1 - sender if sender < 0 else inputs + unit_of[sender]
                while at > start[unit] and source[at - 1] > number:
                    source[at], link_order[at], at = source[at - 1], link_order[at - 1], at - 1
                source[at], link_order[at], count = number, link, count + 1
        start[unit + 1] = count
        for at in range(start[unit], count):
            weight[at] = gains[kind] * links[link_order[at], 2]
    wiring = Wiring(start, source[:count], weight[:count], bias, table)
    return wiring, node_order[:units], link_order[:count]


@kernel
def _places(nodes: Floats, links: Floats, end: int) -> Ints:
    """The row in `nodes` of one end of each link. An input keeps its negative key."""
    places = np.empty(len(links), np.int64)
    for link in range(len(links)):
        places[link] = links[link, end]
        for node in range(len(nodes) if places[link] > 0 else 0):
            if nodes[node, 0] == links[link, end]:
                places[link] = node
                break
    return places


@kernel
def _heights(senders: Ints, receivers: Ints, links: Floats, nodes: int, outputs: int) -> Ints:
    """Each node's longest path to an output, or -1 if it has none."""
    heights = np.empty(nodes, np.int64)
    for node in range(nodes):
        heights[node] = 0 if node < outputs else -1
    settled = False
    while not settled:
        settled = True
        for link in range(len(links)):
            sender, below = senders[link], heights[receivers[link]]
            if sender >= 0 and links[link, 3] and below >= max(heights[sender], 0):
                heights[sender], settled = below + 1, False
    return heights
