"""Where a run stands after a generation, to and from JSON."""

import struct
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Annotated, Any, NamedTuple

from pydantic import Field, FiniteFloat, NonNegativeInt, TypeAdapter

from grownets._util.errors import InputError
from grownets.trainers.neat.genome import Genome, LinkGene, NodeGene
from grownets.trainers.neat.population import Population, SpeciesRecord


class RunProgress(NamedTuple):
    """Counts, early stopping and the latest weight decay. Checkpoints store the fields by name."""

    evaluations: NonNegativeInt = 0
    most_units: int = -1
    best_validation_loss: FiniteFloat | None = None
    waited: NonNegativeInt = 0
    decay: FiniteFloat | None = None


class Selected(NamedTuple):
    """With gradient tuning: the first champion, the one to keep, and the latter's weight decay."""

    linear: Genome
    best: Genome
    decay: float


class State(NamedTuple):
    population: Population
    fitness: Sequence[float] = ()
    progress: RunProgress = RunProgress()
    selected: Selected | None = None

    def to_json(self) -> dict[str, Any]:
        population = self.population
        selected = self.selected
        return population._asdict() | {
            "genomes": list(map(_genes, population.genomes)),
            "lineages": [[_genes(each.representative), *each[1:]] for each in population.lineages],
            "fitness": self.fitness,
            "tally": self.progress._asdict(),
            "picks": selected and [_genes(selected.linear), _genes(selected.best), selected.decay],
        }

    @classmethod
    def from_json(cls, data: Any, inputs: int, outputs: int) -> "State":
        def read(genes: _Genes) -> Genome:
            genome = Genome(genes.key)
            genome.nodes = {node[0]: NodeGene(*node) for node in genes.nodes}
            genome.connections = {link[0]: LinkGene(*link) for link in genes.links}
            _check(genome, inputs, outputs, stored.next_node)
            return genome

        try:
            stored = TypeAdapter(_Stored).validate_python(data)
            genomes = list(map(read, stored.genomes))
            lineages = [
                SpeciesRecord(read(genes), best, when) for genes, best, when in stored.lineages
            ]
            kept = stored.picks
            selected = kept and Selected(read(kept[0]), read(kept[1]), kept[2])
            keys = {genome.key for genome in genomes}
            if not 0 < len(keys) == len(genomes) == len(stored.fitness):
                raise ValueError("each genome needs a key and a fitness of its own")
        except (ValueError, KeyError, struct.error) as error:
            raise InputError("this is not the state of a NEAT run on this problem") from error
        population = Population(stored.seed, stored.generation, genomes, lineages, stored.next_node)
        return cls(population, stored.fitness, stored.tally, selected)


class _Genes(NamedTuple):
    key: int
    nodes: list[tuple[int, FiniteFloat, str]]
    links: list[tuple[tuple[int, int], FiniteFloat, bool]]


class _Stored(NamedTuple):
    seed: NonNegativeInt
    generation: NonNegativeInt
    genomes: list[_Genes]
    lineages: list[tuple[_Genes, FiniteFloat, int]]
    next_node: Annotated[int, Field(lt=2**50)]
    fitness: list[FiniteFloat]
    tally: RunProgress
    picks: tuple[_Genes, _Genes, FiniteFloat] | None


def _genes(genome: Genome) -> list[Any]:
    nodes = [[node.key, node.bias, node.activation] for node in genome.nodes.values()]
    links = [[list(link.key), link.weight, link.enabled] for link in genome.connections.values()]
    return [genome.key, nodes, links]


def _check(genome: Genome, inputs: int, outputs: int, next_node: int) -> None:
    """Kernels trust a genome's structure, so one from outside must be sound."""
    keys = list(genome.nodes)
    order = TopologicalSorter[int]()
    if keys[:outputs] != list(range(outputs)) or not 0 <= min(keys) <= max(keys) < next_node:
        raise ValueError("the nodes do not fit the run")
    hidden = set(keys[outputs:])
    for sender, receiver in genome.connections:
        if not (-inputs <= sender < 0 or sender in hidden) or receiver not in genome.nodes:
            raise ValueError("a link has a loose end")
        order.add(receiver, sender)
    order.prepare()
