"""The distance between genomes, and the species that each one joins."""

from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import check_time
from grownets._util.jit import kernel
from grownets.trainers.neat.genome import Genome
from grownets.trainers.neat.phenotype import packed

# The weight of a difference in matching genes, against 1 for a gene that does not match: as in
# neat-python's XOR example, and in the paper.
_WEIGHT_COEFFICIENT = 0.5
_PAPER_WEIGHT_COEFFICIENT = 0.4
# Few enough for one kernel call to be brief, so that a time limit can stop the work.
_GENOMES_AT_ONCE = 1000


def assign_species(
    representatives: Sequence[Genome],
    genomes: Sequence[Genome],
    threshold: float,
    limit: int,
    as_in_paper: bool,
) -> list[int]:
    """Each genome joins the first species within reach, or else founds one with the next number.

    Once there are `limit` species, it joins the nearest.
    """
    nodes, links, counts = packed([*representatives, *genomes])
    # A node becomes a link to itself, so that one comparison serves both kinds of gene.
    nodes, node_starts = _sorted(nodes[:, [0, 0, 1, 2]], counts[:, 0], as_in_paper)
    links, link_starts = _sorted(links, counts[:, 1], False)
    genes = nodes, node_starts, links, link_starts
    founders = np.arange(len(counts))
    homes = np.empty(len(counts), np.int64)
    species = len(representatives)
    for first in range(species, len(counts), _GENOMES_AT_ONCE):
        check_time()
        rules = float(threshold), limit, as_in_paper
        species = _assign(
            *genes, *rules, founders, species, first, homes[first:][:_GENOMES_AT_ONCE]
        )
    assigned: list[int] = homes[len(representatives) :].tolist()
    return assigned


def _sorted(genes: Floats, counts: Ints, without_zeros: bool) -> tuple[Floats, Ints]:
    """Each genome's genes in the order of their ends, and where each genome's begin."""
    owners = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort((genes[:, 1], genes[:, 0], owners))
    if without_zeros:
        order = order[genes[order, 2] != 0]
    return np.ascontiguousarray(genes[order]), np.searchsorted(
        owners[order], range(len(counts) + 1)
    )


@kernel
def _compare(genes: Floats, starts: Ints, one: int, other: int) -> tuple[int, int, float, int]:
    """The genes that match and that do not, and the former's differences in weight and in kind."""
    a = starts[one]
    b = starts[other]
    shared = switched = 0
    difference = 0.0
    while a < starts[one + 1] and b < starts[other + 1]:
        order = genes[a, 0] - genes[b, 0] or genes[a, 1] - genes[b, 1]
        if order == 0:
            shared += 1
            difference += abs(genes[a, 2] - genes[b, 2])
            switched += genes[a, 3] != genes[b, 3]
        a += order <= 0
        b += order >= 0
    total = starts[one + 1] - starts[one] + starts[other + 1] - starts[other]
    return shared, total - 2 * shared, difference, switched


@kernel
def _assign(
    nodes: Floats,
    node_starts: Ints,
    links: Floats,
    link_starts: Ints,
    threshold: float,
    limit: int,
    as_in_paper: bool,
    founders: Ints,
    species: int,
    first: int,
    homes: Ints,
) -> int:
    """Fill `homes` for the genomes from `first` on. Returns the new number of species."""
    for genome in range(first, first + len(homes)):
        home = 0
        nearest = np.inf
        for candidate in range(species):
            other = founders[candidate]
            distance = difference = 0.0
            matches = 0
            for genes, starts in ((nodes, node_starts), (links, link_starts)):
                shared, unmatched, apart, switched = _compare(genes, starts, genome, other)
                if as_in_paper:  # Unmatched genes, and the mean difference of the others.
                    distance += unmatched
                    difference += apart
                    matches += shared
                else:  # As in neat-python, each kind of gene is divided by its larger count.
                    own = starts[genome + 1] - starts[genome]
                    size = max(own, starts[other + 1] - starts[other], 1)
                    distance += (unmatched + _WEIGHT_COEFFICIENT * (apart + switched)) / size
            distance += _PAPER_WEIGHT_COEFFICIENT * difference / max(matches, 1)
            if distance < nearest:
                nearest = distance
                home = candidate
            if distance < threshold:
                break
        if not nearest < threshold and species < limit:
            home = species
            founders[species] = genome
            species += 1
        homes[genome - first] = home
    return species
