"""From a genome to a network, and a network's weights back into its genome."""

from collections.abc import Iterable, Sequence

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import check_time
from grownets._util.jit import kernel
from grownets._util.threads import map_threads
from grownets.importers.neat_activations import NEAT_ACTIVATIONS
from grownets.models.activations.catalogue import activation_table
from grownets.models.encoding import Encoding
from grownets.models.network import Network
from grownets.models.target import Target
from grownets.models.wiring import Wiring
from grownets.optim.losses import dot, errors
from grownets.trainers.neat.genes import LinkGene, NodeGene
from grownets.trainers.neat.genome import Genome
from grownets.trainers.neat.wiring import wire
from grownets.trainers.table_job import TableJob

_KINDS = activation_table([each.activation for each in NEAT_ACTIVATIONS.values()])
_GAINS = np.array([each.gain for each in NEAT_ACTIVATIONS.values()])
_PRODUCTS_WORTH_A_THREAD = 20_000_000
# Packing a gene for the kernel takes as long as using it on so many rows.
_ROWS_LIKE_PACKING = 200


class Expression:
    """Only nodes that feed an output are expressed. Outputs are linear: they give scores."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self._inputs = inputs
        self._outputs = outputs

    def network(self, genome: Genome) -> Network:
        check_time()
        wiring, node_order, _ = self._wire(genome)
        kinds = [NEAT_ACTIVATIONS[node.activation].activation for node in genome.nodes.values()]
        return Network(
            encoding=Encoding.plain(self._inputs),
            target=Target.plain(self._outputs),
            start=wiring.start,
            source=wiring.source,
            weight=wiring.weight,
            bias=wiring.bias,
            activations=tuple([kinds[node] for node in node_order.tolist()]),
        )

    def with_weights(self, genome: Genome, network: Network) -> Genome:
        """A copy of the genome with the weights of `network`, which has its structure."""
        _, node_order, link_order = self._wire(genome)
        nodes, keys = list(genome.nodes.values()), list(genome.connections)
        taught = Genome(genome.key)
        taught.nodes, taught.connections = dict(genome.nodes), dict(genome.connections)
        gains = {node.key: NEAT_ACTIVATIONS[node.activation].gain for node in nodes}
        for index, bias in zip(node_order, network.bias.tolist(), strict=True):
            node = nodes[index]
            taught.nodes[node.key] = NodeGene(node.key, bias / gains[node.key], node.activation)
        for index, weight in zip(link_order, network.weight.tolist(), strict=True):
            key = keys[index]
            taught.connections[key] = LinkGene(key, weight / gains[key[1]])
        return taught

    def measure(self, genomes: Sequence[Genome], job: TableJob) -> Floats:
        """Rows of each genome's loss, units and links. It is `job.loss`, but makes no networks."""

        def measure_some(first: int) -> Floats:
            check_time()
            some = genomes[first : first + at_once]
            nodes = _rows((node for each in some for node in each.nodes.values()), 3)
            links = _rows((link for each in some for link in each.connections.values()), 4)
            counts = np.array([(len(each.nodes), len(each.connections)) for each in some])
            return _measure(nodes, links, counts, _KINDS, _GAINS, job.link, job.x.T, job.y.T)

        links = (job.inputs + 1) * job.outputs
        at_once = _PRODUCTS_WORTH_A_THREAD // ((len(job.x) + _ROWS_LIKE_PACKING) * links) + 1
        return np.hstack(map_threads(measure_some, range(0, len(genomes), at_once)))

    def _wire(self, genome: Genome) -> tuple[Wiring, Ints, Ints]:
        nodes, links = _rows(genome.nodes.values(), 3), _rows(genome.connections.values(), 4)
        return wire(nodes, links, _KINDS, _GAINS, self._inputs, self._outputs)


def _rows(genes: Iterable[LinkGene | NodeGene], columns: int) -> Floats:
    return np.frombuffer(bytearray().join([gene.packed for gene in genes])).reshape(-1, columns)


@kernel
def _measure(
    nodes: Floats,
    links: Floats,
    counts: Ints,
    kinds: Floats,
    gains: Floats,
    link: int,
    x: Floats,
    y: Floats,
) -> Floats:
    out = np.empty((3, len(counts)))
    for genome in range(len(counts)):
        own_nodes, own_links = counts[genome, 0], counts[genome, 1]
        wiring = wire(nodes[:own_nodes], links[:own_links], kinds, gains, len(x), len(y))[0]
        nodes, links = nodes[own_nodes:], links[own_links:]
        missed = errors(wiring, link, x, y).ravel()
        out[0, genome] = dot(missed, missed) / len(missed)
        out[1, genome], out[2, genome] = len(wiring.bias), len(wiring.weight)
    return out
