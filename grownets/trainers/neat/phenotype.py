"""From a genome to a network, and a network's weights back into its genome."""

from collections.abc import Iterable, Sequence

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import check_time
from grownets._util.jit import kernel
from grownets._util.threads import map_threads
from grownets.importers.neat_activations import NEAT_ACTIVATIONS
from grownets.models.activations.catalogue import LINEAR, activation_table
from grownets.models.encoding import Encoding
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork, Recurrent
from grownets.models.target import Target
from grownets.models.wiring import Wiring
from grownets.optim.losses import dot, errors
from grownets.trainers.evolution.population import Stack
from grownets.trainers.neat.genome import Genome, LinkGene, NodeGene
from grownets.trainers.table_job import TableJob

_KINDS = activation_table([each.activation for each in NEAT_ACTIVATIONS.values()])
_GAINS = np.array([each.gain for each in NEAT_ACTIVATIONS.values()])
_IDENTITY = list(NEAT_ACTIVATIONS).index("identity")
# About 10 ms of work, which is far more than handing it to a thread costs.
_PRODUCTS_WORTH_A_THREAD = 20_000_000
# Packing a gene for the kernel takes as long as using it on so many rows.
_ROWS_LIKE_PACKING = 200


class GenomeDecoder:
    """Only nodes that feed an output are expressed.

    `output_gain` multiplies the weights and biases of the outputs.
    """

    def __init__(
        self, inputs: int, outputs: int, recurrent: bool = False, output_gain: float = 1.0
    ) -> None:
        self.recurrent = recurrent
        self._inputs = inputs
        self._outputs = outputs
        self._output_gain = output_gain

    def model(self, genome: Genome) -> AnyNetwork:
        network = self.network(genome)
        return Recurrent.of(network, network.outputs - self._outputs) if self.recurrent else network

    def network(self, genome: Genome) -> Network:
        """For a recurrent genome, the cell."""
        check_time()
        wiring, node_order, _ = self._wire(genome)
        kinds = [NEAT_ACTIVATIONS[node.activation].activation for node in genome.nodes.values()]
        states = len(wiring.bias) - len(node_order)
        return Network(
            encoding=Encoding.plain(self._inputs + states),
            target=Target.plain(self._outputs + states),
            start=wiring.start,
            source=wiring.source,
            weight=wiring.weight,
            bias=wiring.bias,
            activations=tuple([kinds[node] for node in node_order.tolist()] + [LINEAR] * states),
        )

    def stack(self, genomes: Sequence[Genome]) -> Stack:
        """The arrays of all the genomes' models, without making the models."""
        shape = self._output_gain, self._inputs, self._outputs
        arrays = _stacked(*packed(genomes), _KINDS, _GAINS, *shape)
        columns = len(genomes) * self._inputs
        return Stack(np.zeros(columns), np.ones(columns), *arrays)

    def with_weights(self, genome: Genome, network: Network) -> Genome:
        """A copy of the genome with the weights of `network`, which has its structure."""
        _, node_order, link_order = self._wire(genome)
        nodes = list(genome.nodes.values())
        keys = list(genome.connections)
        tuned = Genome(genome.key)
        tuned.nodes = dict(genome.nodes)
        tuned.connections = dict(genome.connections)
        gains = {node.key: NEAT_ACTIVATIONS[node.activation].gain for node in nodes}
        for key in range(self._outputs):
            gains[key] *= self._output_gain
        for index, bias in zip(node_order, network.bias.tolist(), strict=True):
            node = nodes[index]
            tuned.nodes[node.key] = NodeGene(node.key, bias / gains[node.key], node.activation)
        for index, weight in zip(link_order, network.weight.tolist(), strict=True):
            key = keys[index]
            tuned.connections[key] = LinkGene(key, weight / gains[key[1]])
        return tuned

    def measure(self, genomes: Sequence[Genome], job: TableJob) -> Floats:
        """Rows of each genome's loss, units and links. It is `job.loss`, but makes no networks."""

        def measure_some(first: int) -> Floats:
            check_time()
            genes = packed(genomes[first : first + at_once])
            return _measure(*genes, _KINDS, _GAINS, gain, job.link, job.x.T, job.y.T, roots)

        weights = job.training.weights
        roots = np.empty(0) if weights is None else np.sqrt(weights / weights.mean())
        gain = self._output_gain
        links = (job.inputs + 1) * job.outputs
        at_once = _PRODUCTS_WORTH_A_THREAD // ((len(job.x) + _ROWS_LIKE_PACKING) * links) + 1
        return np.hstack(map_threads(measure_some, range(0, len(genomes), at_once)))

    def _wire(self, genome: Genome) -> tuple[Wiring, Ints, Ints]:
        nodes = _rows(genome.nodes.values(), 3)
        links = _rows(genome.connections.values(), 4)
        return _wire(nodes, links, _KINDS, _GAINS, self._output_gain, self._inputs, self._outputs)


def packed(genomes: Sequence[Genome]) -> tuple[Floats, Floats, Ints]:
    """All nodes, all links, and how many of each are in each genome."""
    nodes = _rows([node for each in genomes for node in each.nodes.values()], 3)
    links = _rows([link for each in genomes for link in each.connections.values()], 4)
    return nodes, links, np.array([(len(each.nodes), len(each.connections)) for each in genomes])


def _rows(genes: Iterable[LinkGene | NodeGene], columns: int) -> Floats:
    return np.frombuffer(bytearray().join([gene.packed for gene in genes])).reshape(-1, columns)


@kernel
def _wire(
    nodes: Floats,
    links: Floats,
    kinds: Floats,
    gains: Floats,
    output_gain: float,
    inputs: int,
    outputs: int,
) -> tuple[Wiring, Ints, Ints]:
    """The wiring, and the rows of `nodes` and of `links` that it was made from, in its order.

    The rows are packed genes. `kinds` and `gains` describe the activations. Each delayed sender
    adds a value to the state: an input after the others, and a last unit that copies the sender.
    """
    senders = _places(nodes, links, 0, inputs)
    receivers = _places(nodes, links, 1, inputs)
    heights = _heights(senders, receivers, links, len(nodes), inputs, outputs)
    remembered = np.empty(len(links), np.int64)
    slots = np.empty(len(links), np.int64)
    states = 0
    for link in range(len(links)):
        slots[link] = -1
        if links[link, 0] < -inputs and links[link, 3] and heights[receivers[link]] >= 0:
            slot = 0
            while slot < states and remembered[slot] != senders[link]:
                slot += 1
            remembered[slot] = senders[link]
            slots[link] = slot
            states = max(states, slot + 1)
    node_order = np.empty(len(nodes), np.int64)
    unit_of = np.empty(len(nodes), np.int64)
    units = 0
    for height in range(len(nodes) - 1, -1, -1):
        for node in range(len(nodes)):
            if heights[node] == height:
                node_order[units] = node
                unit_of[node] = units
                units += 1
    start = np.empty(units + states + 1, np.int64)
    link_order = np.empty(len(links), np.int64)
    source = np.empty(len(links) + states, np.int64)
    weight = np.empty(len(links) + states)
    bias = np.empty(units + states)
    table = np.empty((units + states, kinds.shape[1]))
    start[0] = count = 0
    for unit in range(units):
        node = node_order[unit]
        kind = int(nodes[node, 2])
        gain = gains[kind] * (output_gain if node < outputs else 1.0)
        bias[unit] = gain * nodes[node, 1]
        for column in range(kinds.shape[1]):
            table[unit, column] = kinds[kind, column]
        for link in range(len(links)):
            if receivers[link] == node and links[link, 3]:
                sender = senders[link]
                number = -1 - sender if sender < 0 else inputs + states + unit_of[sender]
                if slots[link] >= 0:
                    number = inputs + slots[link]
                # An insertion sort, because a unit's links must be in the order of their senders.
                at = count
                while at > start[unit] and source[at - 1] > number:
                    source[at] = source[at - 1]
                    link_order[at] = link_order[at - 1]
                    at -= 1
                source[at] = number
                link_order[at] = link
                count += 1
        start[unit + 1] = count
        for at in range(start[unit], count):
            weight[at] = gain * links[link_order[at], 2]
    for slot in range(states):
        sender = remembered[slot]
        source[count + slot] = -1 - sender if sender < 0 else inputs + states + unit_of[sender]
        weight[count + slot] = 1.0
        start[units + slot + 1] = count + slot + 1
        bias[units + slot] = 0.0
        for column in range(kinds.shape[1]):
            table[units + slot, column] = kinds[_IDENTITY, column]
    wiring = Wiring(start, source[: count + states], weight[: count + states], bias, table)
    return wiring, node_order[:units], link_order[:count]


@kernel
def _places(nodes: Floats, links: Floats, end: int, inputs: int) -> Ints:
    """The row in `nodes` of one end of each link, delayed or not. An input keeps its own key."""
    places = np.empty(len(links), np.int64)
    for link in range(len(links)):
        key = int(links[link, end])
        if key < -inputs:
            key = -1 - 2 * inputs - key
        places[link] = key
        for node in range(len(nodes) if key > 0 else 0):
            if nodes[node, 0] == key:
                places[link] = node
                break
    return places


@kernel
def _heights(
    senders: Ints, receivers: Ints, links: Floats, nodes: int, inputs: int, outputs: int
) -> Ints:
    """Each node's longest path to an output or into the state, or -1 if it feeds no output."""
    heights = np.empty(nodes, np.int64)
    for node in range(nodes):
        heights[node] = 0 if node < outputs else -1
    settled = False
    while not settled:
        settled = True
        for link in range(len(links)):
            sender = senders[link]
            below = heights[receivers[link]]
            if links[link, 0] < -inputs:
                below = min(below, 0)
            if sender >= 0 and links[link, 3] and below >= max(heights[sender], 0):
                heights[sender] = below + 1
                settled = False
    return heights


@kernel
def _stacked(
    nodes: Floats,
    links: Floats,
    counts: Ints,
    kinds: Floats,
    gains: Floats,
    output_gain: float,
    inputs: int,
    outputs: int,
) -> tuple[Ints, Ints, Floats, Floats, Floats, Ints]:
    """The last six fields of a `Stack`. Each delayed link may add a unit and a link."""
    fan_in = np.empty(len(nodes) + len(links), np.int64)
    bias = np.empty(len(fan_in))
    table = np.empty((len(fan_in), kinds.shape[1]))
    source = np.empty(2 * len(links), np.int64)
    weight = np.empty(len(source))
    sizes = np.empty((len(counts), 3), np.int64)
    units = used = 0
    for genome in range(len(counts)):
        genes = nodes[: counts[genome, 0]], links[: counts[genome, 1]]
        wiring, node_order, _ = _wire(*genes, kinds, gains, output_gain, inputs, outputs)
        nodes = nodes[counts[genome, 0] :]
        links = links[counts[genome, 1] :]
        sizes[genome, 0] = len(wiring.bias) - len(node_order)
        sizes[genome, 1] = len(wiring.bias)
        sizes[genome, 2] = len(wiring.weight)
        for unit in range(len(wiring.bias)):
            fan_in[units] = wiring.start[unit + 1] - wiring.start[unit]
            bias[units] = wiring.bias[unit]
            for column in range(kinds.shape[1]):
                table[units, column] = wiring.table[unit, column]
            units += 1
        for link in range(len(wiring.weight)):
            source[used] = wiring.source[link]
            weight[used] = wiring.weight[link]
            used += 1
    return fan_in[:units], source[:used], weight[:used], bias[:units], table[:units], sizes


@kernel
def _measure(
    nodes: Floats,
    links: Floats,
    counts: Ints,
    kinds: Floats,
    gains: Floats,
    output_gain: float,
    link: int,
    x: Floats,
    y: Floats,
    roots: Floats,
) -> Floats:
    """`roots` holds the square roots of the rows' weights, or is empty."""
    out = np.empty((3, len(counts)))
    for genome in range(len(counts)):
        own_nodes = counts[genome, 0]
        own_links = counts[genome, 1]
        genes = nodes[:own_nodes], links[:own_links]
        wiring = _wire(*genes, kinds, gains, output_gain, len(x), len(y))[0]
        nodes = nodes[own_nodes:]
        links = links[own_links:]
        missed = errors(wiring, link, x, y)
        for output in range(len(y)):
            for row in range(len(roots)):
                missed[output, row] *= roots[row]
        residuals = missed.ravel()
        out[0, genome] = dot(residuals, residuals) / len(residuals)
        out[1, genome] = len(wiring.bias)
        out[2, genome] = len(wiring.weight)
    return out
