"""neat-python's genes and genome, with quick versions of the methods that run for every child.

Genes never change, so relatives share them and a child costs little more than its mutations.
"""

import math
from collections.abc import Iterable, Sequence
from random import choice, random, sample
from struct import Struct
from typing import NamedTuple, TypeVar

import neat
from neat.genes import DefaultConnectionGene, DefaultNodeGene
from neat.genome import DefaultGenomeConfig
from neat.graphs import creates_cycle

from grownets._util.interrupts import check_time
from grownets.importers.neat_activations import NEAT_ACTIVATIONS

# As in neat-python's XOR example.
_WEIGHT_RATE = 0.8
# Stanley and Miikkulainen (2002).
_KEEP_DISABLED = 0.75
# One child in five, so that most children keep the functions that their weights were fitted to.
_ACTIVATION_PROBABILITY = 0.2
# In a recurrent genome, a new link is as likely to be delayed as not.
_DELAYED_FRACTION = 0.5
# A uniform step of this width has a standard deviation of 1.
_WIDTH = math.sqrt(12)
# Each gene also holds itself as a row of floats, from which kernels' arrays are quick to join.
_PACK_LINK = Struct("4d").pack
_PACK_NODE = Struct("3d").pack
_ACTIVATION_NUMBERS = {name: number for number, name in enumerate(NEAT_ACTIVATIONS)}

T = TypeVar("T")


class LinkGene(DefaultConnectionGene):  # type: ignore[misc]
    def __init__(self, key: tuple[int, int], weight: float, enabled: bool = True) -> None:
        self.key = key
        self.weight = weight
        self.enabled = enabled
        self.packed = _PACK_LINK(key[0], key[1], weight, enabled)

    @property
    def innovation(self) -> tuple[int, int]:
        """No node's number is used twice, so a link's ends mark its history."""
        return self.key


class NodeGene(DefaultNodeGene):  # type: ignore[misc]
    response = 1.0
    aggregation = "sum"
    time_constant = 1.0

    def __init__(self, key: int, bias: float = 0.0, activation: str = "identity") -> None:
        self.key = key
        self.bias = bias
        self.activation = activation
        self.packed = _PACK_NODE(key, bias, _ACTIVATION_NUMBERS[activation])


class Variation(NamedTuple):
    """How genomes start and mutate. A power is the spread of a step; a rate, its probability."""

    activation: Sequence[str]
    add_link: float
    add_unit: float
    weight_power: float
    bias_power: float
    compatibility: float
    """The distance within which genomes are of one species."""
    initial_spread: float
    """The spread of a new link's weight."""
    bias_rate: float = 0.7
    """As in neat-python's XOR example."""
    min_step_scale: float = 1.0
    """Each child scales its steps by a factor that is log-uniform between this and 1."""
    max_mutations: float = math.inf
    """The rates fall in a big genome, so that about this many weights or biases move.

    Each mutation makes a gene in Python, so this bounds the time that a child takes.
    """
    delete_link: float = 0.0
    delete_unit: float = 0.0
    output_activation: str = "identity"
    hidden: int = 0
    """The hidden units of a first genome."""
    recurrent: bool = False
    budget: float = math.inf


class GenomeConfig(DefaultGenomeConfig):  # type: ignore[misc]
    """What the inherited methods read, without the file that they usually get it from."""

    feed_forward = True
    initial_connection = "full_direct"

    def __init__(
        self,
        linked: Iterable[int],
        inputs: int,
        outputs: int,
        variation: Variation,
        start: "Genome | None" = None,
    ) -> None:
        """`linked` are the numbers of the inputs that may have links."""
        self.num_inputs = inputs
        self.num_outputs = outputs
        self.variation = variation
        self.start = start
        self.input_keys = [-1 - int(index) for index in linked]
        self.output_keys = list(range(outputs))


def delayed(key: int, inputs: int) -> int:
    """The key of the value that a node or input had one step earlier, or the reverse.

    These keys lie below the inputs', so a link from one is like a link from an input: it closes
    no cycle, and crossover and distance need not know of it.
    """
    return -1 - 2 * inputs - key


class Genome(neat.DefaultGenome):  # type: ignore[misc]
    """It does not change once it has joined a population. Its first nodes are the outputs."""

    nodes: dict[int, NodeGene]
    connections: dict[tuple[int, int], LinkGene]

    def configure_new(self, config: GenomeConfig) -> None:
        check_time()
        variation = config.variation
        if config.start is not None:
            self.nodes = config.start.nodes.copy()
            self.connections = config.start.connections.copy()
        else:
            for key in config.output_keys:
                self.nodes[key] = NodeGene(key, 0.0, variation.output_activation)
            for key in range(config.num_outputs, config.num_outputs + variation.hidden):
                self.nodes[key] = NodeGene(key, 0.0, choice(variation.activation))
            for ends in self.compute_full_connections(config, direct=True):
                self.connections[ends] = _new_link(ends, config)
        self.enforce_budget(config.variation.budget)

    def configure_crossover(self, one: "Genome", other: "Genome", config: GenomeConfig) -> None:
        """The fitter parent's structure. Matching genes come from either."""
        check_time()
        if one.fitness <= other.fitness:
            one, other = other, one
        links = one.connections.copy()
        nodes = one.nodes.copy()
        for key, match in other.connections.items():
            # Compared by value, because a resumed run shares no genes and must draw the same.
            link = links.get(key, match)
            if link.packed == match.packed:
                continue
            if random() < 0.5:
                links[key] = match
            if link.enabled != match.enabled:
                links[key] = LinkGene(key, links[key].weight, random() > _KEEP_DISABLED)
        for number, node in other.nodes.items():
            if number in nodes and random() < 0.5:
                nodes[number] = node
        self.connections = links
        self.nodes = nodes

    def mutate(self, config: GenomeConfig) -> None:
        variation = config.variation
        links = self.connections
        nodes = self.nodes
        # A hidden unit is of no use without its bias and two links.
        if random() < variation.add_unit and 3 * len(nodes) < variation.budget and links:
            self.mutate_add_node(config)
        for _ in range(int(variation.add_link + random()) if config.input_keys else 0):
            self.mutate_add_connection(config)
        if variation.delete_unit and random() < variation.delete_unit:
            self.mutate_delete_node(config)
        if variation.delete_link and random() < variation.delete_link and len(links) > 1:
            del links[choice(list(links))]
        width = _WIDTH * variation.weight_power * variation.min_step_scale ** random()
        for link in _mutating(list(links.values()), _WEIGHT_RATE, variation.max_mutations):
            links[link.key] = LinkGene(
                link.key, link.weight + (random() - 0.5) * width, link.enabled
            )
        width = _WIDTH * variation.bias_power * variation.min_step_scale ** random()
        for node in _mutating(list(nodes.values()), variation.bias_rate, variation.max_mutations):
            nodes[node.key] = NodeGene(
                node.key, node.bias + (random() - 0.5) * width, node.activation
            )
        if len(variation.activation) > 1 and random() < _ACTIVATION_PROBABILITY:
            node = choice(list(nodes.values()))
            if node.key >= config.num_outputs:
                nodes[node.key] = NodeGene(node.key, node.bias, choice(variation.activation))
        self.enforce_budget(variation.budget)

    def mutate_add_node(self, config: GenomeConfig) -> None:
        """Split a link."""
        links = self.connections
        old = choice(list(links.values()))
        new = config.get_new_node_key(self.nodes)
        self.nodes[new] = NodeGene(new, 0.0, choice(config.variation.activation))
        sender, receiver = old.key
        links[old.key] = LinkGene(old.key, old.weight, False)
        links[sender, new] = LinkGene((sender, new), 1.0)
        links[new, receiver] = LinkGene((new, receiver), old.weight)

    def mutate_delete_node(self, config: GenomeConfig) -> None:
        hidden = list(self.nodes)[config.num_outputs :]
        if hidden:
            node = choice(hidden)
            del self.nodes[node]
            ends = {node, delayed(node, config.num_inputs)}
            for key in [key for key in self.connections if not ends.isdisjoint(key)]:
                del self.connections[key]

    def mutate_add_connection(self, config: GenomeConfig) -> None:
        """Join two nodes, or enable the link between them, unless that would close a cycle."""
        nodes = list(self.nodes)
        inputs = len(config.input_keys)
        outputs = config.num_outputs
        place = int(random() * (inputs + len(nodes) - outputs)) - inputs
        sender = config.input_keys[place] if place < 0 else nodes[outputs + place]
        if config.variation.recurrent and random() < _DELAYED_FRACTION:
            sender = delayed(sender, config.num_inputs)
        key = sender, nodes[int(random() * len(nodes))]
        link = self.connections.get(key)
        if link is not None:
            if not link.enabled:
                self.connections[key] = LinkGene(key, link.weight)
        elif sender < 0 or key[1] < outputs or not self._closes_cycle(key):
            self.connections[key] = _new_link(key, config)

    def _closes_cycle(self, key: tuple[int, int]) -> bool:
        return bool(creates_cycle([each for each in self.connections if each[0] >= 0], key))

    def enforce_budget(self, budget: float) -> None:
        if len(self.connections) + len(self.nodes) > budget:
            enabled = [link for link in self.connections.values() if link.enabled]
            excess = int(len(enabled) + len(self.nodes) - budget)
            for link in sample(enabled, min(max(excess, 0), len(enabled))):
                self.connections[link.key] = LinkGene(link.key, link.weight, False)


def _new_link(key: tuple[int, int], config: GenomeConfig) -> LinkGene:
    return LinkGene(key, (random() - 0.5) * _WIDTH * config.variation.initial_spread)


def _mutating(genes: list[T], rate: float, limit: float) -> list[T]:
    """Each gene with the probability `rate`, unless that would give more than `limit`."""
    if rate * len(genes) > limit:
        return [genes[int(random() * len(genes))] for _ in range(int(limit))]
    return [gene for gene in genes if random() < rate]
