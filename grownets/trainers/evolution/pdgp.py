"""Parallel distributed genetic programming with a dual representation (Pujol and Poli 1998)."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from grownets._util.errors import check_count, check_number
from grownets.models.graph import ancestors
from grownets.trainers.evolution.phenotype import Frame, Neurons
from grownets.trainers.evolution.truncation import TruncationTrainer, tournament

# A random neuron is sparse, so that it is likely to pass on a signal and not noise.
_MAX_INITIAL_LINKS = 6
# Most first links come from inputs, so that the neurons of later rows are not all alike.
_FROM_NEURON = 0.4
# About a third of a first weight's spread. Steps that vary by child did no better in the ablation.
_STEP = 0.35


class GridNode(NamedTuple):
    """A neuron. Its links are (sender, weight); those from one sender add up."""

    bias: float
    links: tuple[tuple[int, float], ...]


Nodes = tuple[GridNode, ...]
"""The list: the grid row by row, then the outputs. Senders number the inputs, then this list."""


@dataclass(frozen=True, kw_only=True)
class Pdgp(TruncationTrainer[Nodes]):
    """Parallel distributed genetic programming: neurons on a grid, varied as a graph and a list.

    Parameters
    ----------
    population, generations : int
        The genomes in a generation, and the most generations.
    patience : int
        Stop after this many generations without a gain on the validation rows or episodes.
    stagnation : int
        Restart from a random population after this many generations without a lower loss.
    activation : str
        The activation of the hidden units.
    minimize_size : bool
        Make size a second objective: rank genomes by their Pareto front of fitness and size.
    rows, columns : int
        The grid of hidden neurons.
    crossover : float
        The probability that a child takes a subgraph or a run of links from a mate. Other children
        get new weights.
    strangers : float
        The probability that the mate is a random genome.

    References
    ----------
    Pujol and Poli (1998), Evolving the topology and the weights of neural networks using a dual
    representation.

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.Pdgp(), seed=0)
    >>> result.solved
    True
    """

    genome = Nodes

    rows: int = 2
    columns: int = 3
    crossover: float = 0.5
    strangers: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("rows", self.rows, 1, 10)
        check_count("columns", self.columns, 1, 20)
        for name in ("crossover", "strangers"):
            check_number(name, getattr(self, name), 0, 1)

    def spawn(self, frame: Frame, rng: Random) -> Nodes:
        nodes = []
        for place in range(self._cells + frame.outputs):
            earlier = self._row(place) * self.columns
            senders = [
                frame.inputs + rng.randrange(earlier)
                if earlier and rng.random() < _FROM_NEURON
                else rng.randrange(frame.inputs)
                for _ in range(rng.randint(1, _MAX_INITIAL_LINKS))
            ]
            nodes.append(GridNode(rng.gauss(0, 0.5), tuple((n, rng.gauss(0, 1)) for n in senders)))
        return tuple(nodes)

    def breed(self, parents: Sequence[Nodes], index: int, frame: Frame, rng: Random) -> Nodes:
        mother = tournament(parents, rng)
        if rng.random() >= self.crossover:
            return _reweighted(mother, rng)
        is_stranger = rng.random() < self.strangers
        father = self.spawn(frame, rng) if is_stranger else tournament(parents, rng)
        here = rng.choice(self._active(mother, frame))
        there = rng.choice(self._active(father, frame))
        if max(here, there) < self._cells and rng.random() < 0.5:
            return self.grafted(mother, here, father, there, frame)
        # Point crossover of two link lists, the father's moved to the mother's place on the grid.
        own = mother[here].links
        given = self._moved(father[there], there, here, frame).links
        links = own[: rng.randint(0, len(own))] + given[rng.randint(0, len(given)) :]
        return (*mother[:here], GridNode(mother[here].bias, _merged(links)), *mother[here + 1 :])

    def develop(self, genome: Nodes, frame: Frame) -> Neurons:
        neurons: Neurons = {}
        for number, node in enumerate(genome, frame.inputs):
            neurons[number] = node.bias, dict(_merged(node.links))
        return neurons

    def is_sound(self, genome: Nodes, frame: Frame) -> bool:
        return len(genome) == self._cells + frame.outputs and all(
            0 <= sender < frame.inputs + self._row(place) * self.columns
            for place, node in enumerate(genome)
            for sender, _ in node.links
        )

    def grafted(self, mother: Nodes, here: int, father: Nodes, there: int, frame: Frame) -> Nodes:
        """The mother with the subgraph that feeds the father's `there` laid over her `here`."""
        child = list(mother)
        for place in _feeding(father, [there], frame):
            to = self._shifted(place, there, here)
            if to is not None:
                child[to] = self._moved(father[place], there, here, frame)
        return tuple(child)

    def _moved(self, node: GridNode, origin: int, goal: int, frame: Frame) -> GridNode:
        """The node with its links to other neurons shifted as from `origin` to `goal`."""
        links = []
        for sender, weight in node.links:
            if sender < frame.inputs:
                links.append((sender, weight))
                continue
            to = self._shifted(sender - frame.inputs, origin, goal)
            if to is not None:
                links.append((frame.inputs + to, weight))
        return GridNode(node.bias, tuple(links))

    def _shifted(self, place: int, origin: int, goal: int) -> int | None:
        """Columns wrap round; what falls below the first row is lost."""
        row = self._row(place) + self._row(goal) - self._row(origin)
        return None if row < 0 else row * self.columns + (place + goal - origin) % self.columns

    def _active(self, nodes: Nodes, frame: Frame) -> list[int]:
        return _feeding(nodes, range(self._cells, len(nodes)), frame)

    def _row(self, place: int) -> int:
        return min(place // self.columns, self.rows)

    @property
    def _cells(self) -> int:
        return self.rows * self.columns


def _feeding(nodes: Nodes, roots: Sequence[int], frame: Frame) -> list[int]:
    """The places of the roots and of all neurons that feed them."""
    inputs = frame.inputs
    return sorted(
        ancestors(roots, lambda place: [n - inputs for n, _ in nodes[place].links if n >= inputs])
    )


def _merged(links: Sequence[tuple[int, float]]) -> tuple[tuple[int, float], ...]:
    total: dict[int, float] = {}
    for sender, weight in links:
        total[sender] = total.get(sender, 0.0) + weight
    return tuple(total.items())


def _reweighted(nodes: Nodes, rng: Random) -> Nodes:
    fraction = rng.random()
    return tuple(
        GridNode(rng.gauss(bias, _STEP), tuple((n, rng.gauss(w, _STEP)) for n, w in links))
        if rng.random() < fraction
        else GridNode(bias, links)
        for bias, links in nodes
    )
