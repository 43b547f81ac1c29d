"""One generation from the last, by neat-python's species, stagnation and reproduction."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace
from typing import NamedTuple

import neat
from neat.reporting import ReporterSet
from neat.species import Species

from grownets.trainers.neat.genome import Genome, GenomeConfig

_RANDOM_LOCK = threading.Lock()
# As in neat-python's XOR example.
_ELITISM = 2
# Each genome may be compared with every species, so this bounds the work of speciation.
_MAX_SPECIES = 30
# The best species outlive stagnation, so the population cannot die out.
_SPECIES_ELITISM = 2


class SpeciesRecord(NamedTuple):
    """What a species hands on to the next generation."""

    representative: Genome
    best_fitness: float
    last_improved: int


class GenePool(NamedTuple):
    """A generation. It holds all that the next depends on, and breeding leaves it unchanged."""

    genomes: Sequence[Genome]
    lineages: Sequence[SpeciesRecord]
    next_node: int


class Breeder:
    def __init__(self, genes: GenomeConfig, size: int, stagnation: int, survival: float) -> None:
        self._genes = genes
        self._size = size
        self._compatibility = genes.variation.compatibility
        # Each species keeps its elite, so too many of them would leave no room for offspring.
        self._max_species = min(size // (2 * _ELITISM), _MAX_SPECIES)
        stagnating = neat.DefaultStagnation.parse_config(
            {
                "species_fitness_func": "max",
                "max_stagnation": stagnation,
                "species_elitism": _SPECIES_ELITISM,
            }
        )
        reporters = self._reporters = ReporterSet()
        self._reproduction = neat.DefaultReproduction(
            neat.DefaultReproduction.parse_config(
                {"elitism": _ELITISM, "survival_threshold": survival}
            ),
            reporters,
            neat.DefaultStagnation(stagnating, reporters),
        )

    def first(self, seed: int) -> GenePool:
        with _seeded(seed, 0):
            genomes = self._reproduction.create_new(Genome, self._genes, self._size)
        return GenePool(list(genomes.values()), [], self._genes.num_outputs)

    def next(
        self, pool: GenePool, fitness: Sequence[float], seed: int, generation: int
    ) -> GenePool:
        """The offspring, given a finite fitness for each genome of this generation."""
        genomes, _, next_node = pool
        for genome, value in zip(genomes, fitness, strict=True):
            genome.fitness = value
        species = neat.DefaultSpeciesSet(None, self._reporters)
        species.species = dict(enumerate(self.speciate(pool, generation)))
        reproduction = self._reproduction
        nodes = count(next_node)
        reproduction.genome_indexer = count(1 + max(genome.key for genome in genomes))
        reproduction.ancestors.clear()
        self._genes.node_indexer = nodes
        # neat.Config can only be read from a file, and reproduction needs just these two fields.
        config = SimpleNamespace(genome_type=Genome, genome_config=self._genes)
        with _seeded(seed, generation):
            children = reproduction.reproduce(config, species, self._size, generation)
        lineages = [
            SpeciesRecord(each.representative, max(each.fitness_history), each.last_improved)
            for each in species.species.values()
        ]
        offspring = list(children.values())
        return GenePool(offspring, lineages, next(nodes))

    def speciate(self, pool: GenePool, generation: int) -> list[Species]:
        """Each genome joins the first species within reach, or founds one while there is room."""
        species = []
        current = {genome.key: genome.fitness for genome in pool.genomes}
        for key, lineage in enumerate(pool.lineages):
            old = Species(key, lineage.last_improved)
            old.representative = lineage.representative
            # Fitness may move, so a species has to beat what its elite earns now.
            old.fitness_history = [current.get(lineage.representative.key, lineage.best_fitness)]
            species.append(old)
        for genome in pool.genomes:
            distances = []
            for home in species:
                distances.append(genome.distance(home.representative, self._genes))
                if distances[-1] < self._compatibility:
                    break
            else:
                if len(species) < self._max_species:
                    home = Species(len(species), generation)
                    species.append(home)
                    home.representative = genome
                else:
                    home = species[distances.index(min(distances))]
            home.members[genome.key] = genome
        living = [each for each in species if each.members]
        for key, each in enumerate(living):
            each.key = key
            each.representative = max(each.members.values(), key=lambda genome: genome.fitness)
        return living


@contextmanager
def _seeded(seed: int, generation: int) -> Iterator[None]:
    """neat-python draws from `random`: give it a stream of its own, and put the caller's back."""
    with _RANDOM_LOCK:
        outside = random.getstate()
        random.seed(generation << 64 | seed)
        try:
            yield
        finally:
            random.setstate(outside)
