"""From the neurons that a genome describes to the network that is scored."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field

from grownets.models.activations.catalogue import LINEAR, Activation
from grownets.models.graph import ancestors
from grownets.models.network import Network, Unit
from grownets.models.recurrent import AnyNetwork, Recurrent

Neuron = tuple[float, Mapping[int, float]]
"""A bias, and a weight for each sender."""
Neurons = dict[int, Neuron]
"""By node number, senders first and the outputs last. Numbers below `inputs` are the inputs,
and negative ones are delayed: see `past`."""


def past(node: int) -> int:
    """The number of the value that a node had one step earlier, or the reverse."""
    return -1 - node


@dataclass(frozen=True)
class Frame:
    """What every network of a run has in common."""

    inputs: int
    outputs: int
    activation: Activation
    gain: float
    """Multiplies the outputs' weights and biases, so that genes near 1 suit every job."""
    budget: int | None
    recurrent: bool = False
    inherited: Mapping[int, Activation] = field(default_factory=dict)
    """The activations of the hidden neurons that come from a start. These need no input."""

    def network(self, neurons: Neurons) -> AnyNetwork:
        """The part of `neurons` that joins an input to an output, within the budget."""
        neurons = self._live(neurons)
        if self.budget is not None and _size(neurons) > self.budget:
            neurons = self._live(self._strongest(neurons, self.budget))
        hidden = len(neurons) - self.outputs
        delayed = sorted({node for _, links in neurons.values() for node in links if node < 0})
        number = {node: index for index, node in enumerate([*delayed, *neurons], self.inputs)}
        units = []
        for index, (neuron, (bias, links)) in enumerate(neurons.items()):
            activation = self.inherited.get(neuron, self.activation) if index < hidden else LINEAR
            gain = 1.0 if index < hidden else self.gain
            weights = {number.get(node, node): gain * weight for node, weight in links.items()}
            units.append(Unit(activation, gain * bias, weights))
        units += [Unit(LINEAR, 0.0, {number.get(past(n), past(n)): 1.0}) for n in delayed]
        states = len(delayed)
        network = Network.from_units(self.inputs + states, units, self.outputs + states)
        return Recurrent.of(network, states) if self.recurrent else network

    def _live(self, neurons: Neurons) -> Neurons:
        """Without zero links, and without neurons that no input feeds or that feed no output."""
        inputs = self.inputs
        outputs = list(neurons)[-self.outputs :]
        fed: Neurons = {}
        for node, (bias, links) in neurons.items():
            incoming = {n: w for n, w in links.items() if w and (n < inputs or n in fed)}
            if incoming or node in outputs or node in self.inherited:
                fed[node] = bias, incoming
        lost = {n for _, links in fed.values() for n in links if past(n) >= inputs}
        lost -= set(map(past, fed))
        if lost:
            for node, (bias, links) in fed.items():
                fed[node] = bias, {n: w for n, w in links.items() if n not in lost}
            return self._live(fed)

        def senders(node: int) -> list[int]:
            return [max(n, past(n)) for n in fed[node][1]] if node in fed else []

        needed = set(ancestors(outputs, senders))
        return {node: neuron for node, neuron in fed.items() if node in needed}

    def _strongest(self, neurons: Neurons, budget: int) -> Neurons:
        """Going back from the outputs, the strongest links that fit in the budget."""
        kept: dict[int, dict[int, float]] = {}
        queue: list[tuple[float, int, int]] = []

        def cost(sender: int) -> int:
            # A new neuron brings its bias, and its strongest link so that an input feeds it.
            if sender < self.inputs or sender in kept:
                return 1
            return 2 + cost(strongest(sender)) if neurons[sender][1] else 2

        def strongest(node: int) -> int:
            links = neurons[node][1]
            return max(links, key=lambda sender: abs(links[sender]))

        def add_neuron(node: int) -> None:
            kept[node] = {}
            for sender, weight in neurons[node][1].items():
                heapq.heappush(queue, (-abs(weight), node, sender))

        def add_link(node: int, sender: int) -> None:
            kept[node][sender] = neurons[node][1][sender]
            if sender >= self.inputs and sender not in kept:
                add_neuron(sender)
                if neurons[sender][1]:
                    add_link(sender, strongest(sender))

        for node in list(neurons)[-self.outputs :]:
            add_neuron(node)
        budget -= self.outputs
        while queue and budget > 0:
            _, node, sender = heapq.heappop(queue)
            if sender not in kept[node] and cost(sender) <= budget:
                budget -= cost(sender)
                add_link(node, sender)
        return {node: (bias, kept[node]) for node, (bias, _) in neurons.items() if node in kept}


def _size(neurons: Neurons) -> int:
    # Every bias counts: scaling the inputs back gives one even to a neuron that has none here.
    return sum(1 + len(links) for _, links in neurons.values())
