"""The rules of Stanley and Miikkulainen (2002), section 4.1, in place of our own.

What the paper leaves open is taken from the settings that come with its authors' program.
"""

import math
from itertools import count
from random import choice, random, uniform
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets.trainers.neat.breeding import Breeder, SpeciesRecord
from grownets.trainers.neat.genome import Genome, GenomeConfig, LinkGene, NodeGene, Variation

PAPER_VARIATION = Variation(
    activation=("sigmoid",),
    add_link=0.05,
    add_unit=0.03,
    weight_power=2.5,
    bias_power=2.5,
    compatibility=3.0,
    # A uniform draw between -1 and 1.
    initial_spread=1 / math.sqrt(3),
)
# The paper's generations without improvement, after which a species has no offspring.
PAPER_STAGNATION = 15

# The paper's probabilities of these four events.
_MUTATE_WEIGHTS = 0.8
_REPLACE_WEIGHT = 0.1
_WITHOUT_CROSSOVER = 0.25
_MATE_ACROSS_SPECIES = 0.001
# The champion of a species with more members than this is copied unchanged.
_MEMBERS_FOR_AN_ELITE = 5
# The program tries this many pairs of nodes for one that is not yet linked.
_LINK_TRIES = 20


class PaperGenome(Genome):
    """The paper has no biases but links from a constant input, so a bias of 0 is no gene."""

    def configure_new(self, config: GenomeConfig) -> None:
        super().configure_new(config)
        if config.start is None:
            for node in list(self.nodes.values()):
                self.nodes[node.key] = NodeGene(node.key, uniform(-1, 1), node.activation)

    def mutate(self, config: GenomeConfig) -> None:
        variation = config.variation
        links = self.connections
        nodes = self.nodes
        if random() < variation.add_unit and links:
            self.mutate_add_node(config)
        elif random() < variation.add_link and links:
            self._add_gene(config)
        elif random() < _MUTATE_WEIGHTS:
            for link in list(links.values()):
                weight = _mutated(link.weight, variation.weight_power)
                links[link.key] = LinkGene(link.key, weight, link.enabled)
            for node in list(nodes.values()):
                if node.bias:
                    bias = _mutated(node.bias, variation.bias_power)
                    nodes[node.key] = NodeGene(node.key, bias, node.activation)
        self.enforce_budget(variation.budget)

    def _add_gene(self, config: GenomeConfig) -> None:
        genes = len(self.connections)
        senders = len(config.input_keys) + len(self.nodes) - config.num_outputs + 1
        for _ in range(_LINK_TRIES):
            if random() * senders < 1:  # The constant input was drawn.
                node = choice(list(self.nodes.values()))
                if not node.bias:
                    self.nodes[node.key] = NodeGene(node.key, uniform(-1, 1), node.activation)
                    return
            else:
                self.mutate_add_connection(config)
                if len(self.connections) > genes:
                    return


class PaperBreeder(Breeder):
    """Explicit fitness sharing, with as many species as arise."""

    genome_type = PaperGenome
    as_in_paper = True

    def _species_limit(self) -> int:
        return self._size

    def _elite(self, lineage: SpeciesRecord) -> None:
        return None

    def _representative(self, members: list[Genome]) -> Genome:
        return choice(members)

    def _reproduce(self, species: list[Any], generation: int, keys: "count[int]") -> list[Genome]:
        ranked = [sorted(each.members.values(), key=lambda g: -g.fitness) for each in species]
        genomes = [genome for members in ranked for genome in members]
        floor = min(0.0, *(genome.fitness for genome in genomes))
        best = max(members[0].fitness for members in ranked)
        merits = np.zeros(len(species))
        for index, (each, members) in enumerate(zip(species, ranked, strict=True)):
            if members[0].fitness > max(each.fitness_history, default=-math.inf):
                each.last_improved = generation
            each.fitness_history.append(members[0].fitness)
            stagnant = generation - each.last_improved >= self._stagnation
            if not stagnant or members[0].fitness == best:
                merits[index] = np.mean([genome.fitness - floor for genome in members])
        children = []
        for members, offspring in zip(ranked, _apportioned(merits, self._size), strict=True):
            elites = members[: min(offspring, len(members) > _MEMBERS_FOR_AN_ELITE)]
            parents = members[: int(self._survival * len(members)) + 1]
            children += elites
            for _ in range(offspring - len(elites)):
                mother = father = choice(parents)
                if random() > _WITHOUT_CROSSOVER:
                    father = choice(genomes if random() < _MATE_ACROSS_SPECIES else parents)
                child = PaperGenome(next(keys))
                child.configure_crossover(mother, father, self._genes)
                child.mutate(self._genes)
                children.append(child)
        return children


def paper_fitness(losses: Floats) -> Floats:
    """For classes: the paper's squared distance from the worst error, with the RMS error in it."""
    fitness: Floats = (1 - np.sqrt(losses.clip(0, 1))) ** 2
    return fitness


def _mutated(weight: float, power: float) -> float:
    return uniform(-power, power) + (0.0 if random() < _REPLACE_WEIGHT else weight)


def _apportioned(merits: Floats, total: int) -> list[int]:
    """Whole numbers in proportion to the merits, which add up to the total."""
    edges = np.cumsum(merits if merits.any() else np.ones(len(merits)))
    counts: list[int] = np.diff(np.rint(edges / edges[-1] * total), prepend=0).astype(int).tolist()
    return counts
