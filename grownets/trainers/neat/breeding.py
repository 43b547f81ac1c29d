"""One generation from the last, by neat-python's species, stagnation and reproduction."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

import neat
from neat.reporting import ReporterSet
from neat.species import Species

from grownets.trainers.neat.genome import Genome, GenomeConfig
from grownets.trainers.neat.speciation import assign_species

_RANDOM_LOCK = threading.Lock()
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


class _Reproduction(neat.DefaultReproduction):  # type: ignore[misc]
    @staticmethod
    def compute_spawn(*arguments: Any) -> list[int]:
        """neat-python takes at most one child from each species, and raises if too many remain."""
        counts: list[int] = neat.DefaultReproduction.compute_spawn(*arguments)
        size = arguments[2]
        for _ in range(sum(counts) - size):
            counts[counts.index(max(counts))] -= 1
        return counts


class Breeder:
    genome_type = Genome
    as_in_paper = False

    def __init__(
        self, genes: GenomeConfig, size: int, stagnation: int, survival: float, elitism: int
    ) -> None:
        self._genes = genes
        self._size = size
        self._stagnation = stagnation
        self._survival = survival
        self._elitism = elitism
        stagnating = neat.DefaultStagnation.parse_config(
            {
                "species_fitness_func": "max",
                "max_stagnation": stagnation,
                "species_elitism": _SPECIES_ELITISM,
            }
        )
        self._reporters = ReporterSet()
        self._reproduction = _Reproduction(
            neat.DefaultReproduction.parse_config(
                {"elitism": elitism, "survival_threshold": survival}
            ),
            self._reporters,
            neat.DefaultStagnation(stagnating, self._reporters),
        )

    def first(self, seed: int) -> GenePool:
        """Random genomes, or else the start and its mutants."""
        genes = self._genes
        genomes = [self.genome_type(key) for key in range(1, self._size + 1)]
        with _seeded(seed, 0):
            for genome in genomes:
                genome.configure_new(genes)
            genes.node_indexer = count(max(genomes[0].nodes) + 1)
            if genes.start is not None:
                for genome in genomes[1:]:
                    genome.mutate(genes)
        return GenePool(genomes, [], next(genes.node_indexer))

    def next(
        self, pool: GenePool, fitness: Sequence[float], seed: int, generation: int
    ) -> GenePool:
        """The offspring, given a finite fitness for each genome of this generation."""
        for genome, value in zip(pool.genomes, fitness, strict=True):
            genome.fitness = value
        self._genes.node_indexer = count(pool.next_node)
        keys = count(1 + max(genome.key for genome in pool.genomes))
        with _seeded(seed, generation):
            species = self.speciate(pool, generation)
            children = self._reproduce(species, generation, keys)
        lineages = [
            SpeciesRecord(each.representative, max(each.fitness_history), each.last_improved)
            for each in species
        ]
        return GenePool(children, lineages, next(self._genes.node_indexer))

    def _reproduce(self, species: list[Any], generation: int, keys: "count[int]") -> list[Genome]:
        """The next genomes. Species that die out are removed from the list."""
        living = neat.DefaultSpeciesSet(None, self._reporters)
        living.species = dict(enumerate(species))
        self._reproduction.genome_indexer = keys
        self._reproduction.ancestors.clear()
        # neat.Config can only be read from a file, and reproduction needs just these two fields.
        config = SimpleNamespace(genome_type=Genome, genome_config=self._genes)
        children = self._reproduction.reproduce(config, living, self._size, generation)
        species[:] = living.species.values()
        return list(children.values())

    def _species_limit(self) -> int:
        """Each species keeps its elite, so too many of them would leave no room for offspring."""
        return min(self._size // (2 * max(self._elitism, 1)), _MAX_SPECIES)

    def _elite(self, lineage: SpeciesRecord) -> int | None:
        """The key of the genome that earned the species' record, if it is known."""
        return int(lineage.representative.key)

    def _representative(self, members: list[Genome]) -> Genome:
        return max(members, key=lambda genome: genome.fitness)

    def speciate(self, pool: GenePool, generation: int) -> list[Species]:
        """The species that have members in this generation."""
        species = []
        current = {genome.key: genome.fitness for genome in pool.genomes}
        for key, lineage in enumerate(pool.lineages):
            old = Species(key, lineage.last_improved)
            # Fitness may move, so a species has to beat what its elite earns now.
            old.fitness_history = [current.get(self._elite(lineage), lineage.best_fitness)]
            species.append(old)
        representatives = [lineage.representative for lineage in pool.lineages]
        rules = self._genes.variation.compatibility, self._species_limit(), self.as_in_paper
        homes = assign_species(representatives, pool.genomes, *rules)
        species += [Species(key, generation) for key in range(len(species), max(homes) + 1)]
        for genome, home in zip(pool.genomes, homes, strict=True):
            species[home].members[genome.key] = genome
        living = [each for each in species if each.members]
        for key, each in enumerate(living):
            each.key = key
            each.representative = self._representative(list(each.members.values()))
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
