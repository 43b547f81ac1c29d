"""Where a run stands after a generation, to and from JSON."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Annotated, Any, NamedTuple

from pydantic import Field, FiniteFloat, TypeAdapter

from grownets.trainers.neat.breeding import GenePool, SpeciesRecord
from grownets.trainers.neat.genome import Genome, LinkGene, NodeGene, delayed


class Selected(NamedTuple):
    """With gradient tuning: the first champion, the one to keep, and the latter's weight decay."""

    linear: Genome
    best: Genome
    decay: float


class NeatState(NamedTuple):
    pool: GenePool
    fitness: Sequence[float] = ()
    decay: float | None = None
    """The weight decay that gradient tuning last reached."""
    selected: Selected | None = None

    def to_json(self) -> dict[str, Any]:
        pool = self.pool
        selected = self.selected
        return {
            "genomes": list(map(_genes, pool.genomes)),
            "lineages": [[_genes(each.representative), *each[1:]] for each in pool.lineages],
            "next_node": pool.next_node,
            "fitness": self.fitness,
            "decay": self.decay,
            "picks": selected and [_genes(selected.linear), _genes(selected.best), selected.decay],
        }

    @classmethod
    def from_json(cls, data: Any, inputs: int, outputs: int, recurrent: bool) -> "NeatState":
        def read(genes: _Genes) -> Genome:
            genome = Genome(genes.key)
            genome.nodes = {node[0]: NodeGene(*node) for node in genes.nodes}
            genome.connections = {link[0]: LinkGene(*link) for link in genes.links}
            _check(genome, inputs, outputs, recurrent, stored.next_node)
            return genome

        stored = TypeAdapter(_Stored).validate_python(data)
        genomes = list(map(read, stored.genomes))
        lineages = [SpeciesRecord(read(genes), best, when) for genes, best, when in stored.lineages]
        kept = stored.picks
        selected = kept and Selected(read(kept[0]), read(kept[1]), kept[2])
        if not 0 < len({genome.key for genome in genomes}) == len(genomes) == len(stored.fitness):
            raise ValueError("each genome needs a key and a fitness of its own")
        pool = GenePool(genomes, lineages, stored.next_node)
        return cls(pool, stored.fitness, stored.decay, selected)


# Kernels hold a node's number in a float.
_NodeKey = Annotated[int, Field(gt=-(2**50), lt=2**50)]


class _Genes(NamedTuple):
    key: int
    nodes: list[tuple[_NodeKey, FiniteFloat, str]]
    links: list[tuple[tuple[_NodeKey, _NodeKey], FiniteFloat, bool]]


class _Stored(NamedTuple):
    genomes: list[_Genes]
    lineages: list[tuple[_Genes, FiniteFloat, int]]
    next_node: _NodeKey
    fitness: list[FiniteFloat]
    decay: FiniteFloat | None
    picks: tuple[_Genes, _Genes, FiniteFloat] | None


def _genes(genome: Genome) -> list[Any]:
    nodes = [[node.key, node.bias, node.activation] for node in genome.nodes.values()]
    links = [[list(link.key), link.weight, link.enabled] for link in genome.connections.values()]
    return [genome.key, nodes, links]


def _check(genome: Genome, inputs: int, outputs: int, recurrent: bool, next_node: int) -> None:
    """Kernels trust a genome's structure, so one from outside must be sound."""
    keys = list(genome.nodes)
    order = TopologicalSorter[int]()
    if keys[:outputs] != list(range(outputs)) or not 0 <= min(keys) <= max(keys) < next_node:
        raise ValueError("the nodes do not fit the run")
    hidden = set(keys[outputs:])
    for sender, receiver in genome.connections:
        origin = delayed(sender, inputs) if recurrent and sender < -inputs else sender
        if not (-inputs <= origin < 0 or origin in hidden) or receiver not in genome.nodes:
            raise ValueError("a link has a loose end")
        order.add(receiver, sender)
    order.prepare()
