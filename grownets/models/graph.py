"""Graph queries: which nodes reach an output, how deep they lie, and which form a layer.

A network's units are in topological order, so each query is one compiled pass over its links.
Building a networkx graph takes far longer than that, so only `digraph` imports networkx.
The kernels fill an array that they are given, because Ctrl-C can crash one that returns an array.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.jit import checking_kernel, kernel

Node = TypeVar("Node")


def reaches_output(start: Ints, source: Ints, weight: Floats, features: int, outputs: int) -> Bools:
    """For each node, whether it is an output or has a path of non-zero links to one."""
    reaches = np.zeros(features + len(start) - 1, np.bool_)
    _mark_reaching(start, source, weight, features, outputs, reaches)
    return reaches


@checking_kernel
def _mark_reaching(
    start: Ints, source: Ints, weight: Floats, features: int, outputs: int, reaches: Bools
) -> None:
    units = len(start) - 1
    for unit in range(units - 1, -1, -1):
        if unit >= units - outputs:
            reaches[features + unit] = True
        if reaches[features + unit]:
            for link in range(start[unit], start[unit + 1]):
                if weight[link] != 0.0:
                    reaches[source[link]] = True


def depths(start: Ints, source: Ints, weight: Floats, features: int) -> Ints:
    """For each node, the number of units on the longest path of non-zero links that ends in it."""
    found = np.zeros(features + len(start) - 1, np.int64)
    _fill_depths(start, source, weight, features, found)
    return found


@checking_kernel
def _fill_depths(start: Ints, source: Ints, weight: Floats, features: int, found: Ints) -> None:
    for unit in range(len(start) - 1):
        deepest = 0
        for link in range(start[unit], start[unit + 1]):
            if weight[link] != 0.0:
                deepest = max(deepest, found[source[link]])
        found[features + unit] = deepest + 1


@kernel
def layer_end(start: Ints, source: Ints, features: int, first: int, stop: int) -> int:
    """The end, at most `stop`, of the run of units from `first` in which none feeds another."""
    for unit in range(first, stop):
        # A unit's links are sorted, so its last one comes from its latest sender.
        if start[unit] < start[unit + 1] and source[start[unit + 1] - 1] >= features + first:
            return unit
    return stop


def ancestors(roots: Iterable[Node], senders: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The roots and all nodes that feed them, in depth-first order.

    This is for graphs that are not yet a network, such as genomes. They may have cycles.
    """
    found: dict[Node, None] = {}
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found[node] = None
            waiting.extend(senders(node))
    return list(found)


def digraph(start: Ints, source: Ints, weight: Floats, features: int) -> Any:
    """A `networkx.DiGraph` of the units, the features that feed one, and the non-zero links."""
    import networkx

    units = np.arange(features, features + len(start) - 1)
    senders = source[weight != 0]
    receivers = np.repeat(units, np.diff(start))[weight != 0]
    graph = networkx.DiGraph()
    graph.add_nodes_from(np.union1d(senders, units).tolist())
    graph.add_edges_from(zip(senders.tolist(), receivers.tolist(), strict=True))
    return graph
