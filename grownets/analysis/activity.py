"""Every node's value on some rows, and what becomes of them under other weights."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.errors import InputError
from grownets.models.link import softmax
from grownets.models.network import Network
from grownets.models.wiring import fill_last_values

BIAS = -1
"""The node that sends every bias. Its value is 1."""

MAX_VALUES = 50_000_000
"""Every node's value on every row is kept in memory, and so many take 400 MB."""


def max_rows(network: Network) -> int:
    return MAX_VALUES // (network.features + len(network.bias))


class Activity:
    """A network at work on the rows `x`.

    Here a bias is a link like any other, and links are numbered as in `weights`: first the
    network's own, then one bias for each unit.
    """

    def __init__(self, network: Network, x: Floats) -> None:
        units = len(network.bias)
        nodes = network.features + units
        if len(x) > max_rows(network):
            raise InputError(
                f"{len(x):,} rows of {nodes:,} nodes are more than {MAX_VALUES:,} values: "
                f"analyse a sample, with rows={max_rows(network)} or fewer"
            )
        self.network = network
        self.x = x
        self.weights: Floats = np.append(network.weight, network.bias)
        self.senders: Ints = np.append(network.source, np.full(units, BIAS))
        self.receivers: Ints = network.features + np.append(network.receiver, np.arange(units))
        self.output_nodes = range(nodes - network.outputs, nodes)
        self.values: Floats = np.empty((nodes, len(x)))
        """(nodes, rows)."""
        fill_last_values(network.wiring, network.encoding(x).T, self.values)

    @cached_property
    def outputs(self) -> Floats:
        """What `network(x)` returns."""
        return self._linked(self.values[self.output_nodes.start :])

    def links_into(self, node: int) -> Ints:
        """The bias, then the other links in the order of their senders."""
        return np.roll(np.flatnonzero(self.receivers == node), 1)

    def sent(self, senders: Ints) -> Floats:
        """(rows, senders): the values of these nodes."""
        values = self.values[senders]
        values[senders == BIAS] = 1.0
        return values.T

    def contributions(self, node: int) -> Floats:
        links = self.links_into(node)
        values = self.sent(self.senders[links])
        values *= self.weights[links]
        return values

    def without(self, cut: Bools | Ints) -> Floats:
        """The weights with these links at zero."""
        weights = self.weights.copy()
        weights[cut] = 0.0
        return weights

    def rewired(self, weights: Floats) -> Network:
        weight, bias = np.split(weights, [len(self.network.weight)])
        return replace(self.network, weight=weight, bias=bias, noise=None, fidelity=None)

    def at(self, nodes: range, weights: Floats | None = None) -> Floats:
        """(rows, nodes) for one hidden unit or for outputs, which come after any softmax."""
        if nodes.start not in self.output_nodes:
            return self._rerun(nodes, weights).T
        outputs = self._linked(self._rerun(self.output_nodes, weights))
        first = nodes.start - self.output_nodes.start
        return outputs[:, first : first + len(nodes)]

    def _rerun(self, nodes: range, weights: Floats | None) -> Floats:
        """Units before the first changed link keep their values, and serve as inputs."""
        if weights is None:
            return self.values[nodes.start : nodes.stop]
        kept = int(self.receivers[weights != self.weights].min(initial=nodes.start))
        wiring = self.network.wiring
        features = self.network.features
        first = kept - features
        end = nodes.stop - features
        links = len(wiring.weight)
        rest = wiring._replace(
            start=wiring.start[first : end + 1],
            weight=weights[:links],
            bias=weights[links:][first:end],
            table=wiring.table[first:end],
        )
        values = np.empty((len(nodes), len(self.x)))
        fill_last_values(rest, self.values[:kept], values)
        return values

    def _linked(self, values: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return softmax(values.T) if self.network.softmax else values.T.copy()
