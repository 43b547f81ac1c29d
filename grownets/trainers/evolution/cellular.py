"""Cellular encoding (Gruau 1994), with real weights (Gruau, Whitley and Pyeatt 1996)."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from grownets._util.errors import check_count, check_number
from grownets.trainers.evolution.phenotype import Frame, Neurons
from grownets.trainers.evolution.truncation import TruncationTrainer, tournament

Instruction = Literal["seq", "par", "in", "out", "cut", "bias", "end", "wire"]

BRANCHES: dict[Instruction, int] = {
    "seq": 2,
    "par": 2,
    "in": 1,
    "out": 1,
    "cut": 1,
    "bias": 1,
    "end": 0,
    "wire": 0,
}
# Edits are drawn from this list. Most set incoming links, because those start at zero.
_EDITS: tuple[Instruction, ...] = ("in", "in", "in", "in", "out", "out", "bias", "bias", "cut")
# Far more than a cell has links, so that the remainder is uniform.
_LINK_NUMBERS = 2**20


class Symbol(NamedTuple):
    instruction: Instruction
    link: int = 0
    """Which of the cell's links an edit acts on, modulo their number."""
    value: float = 0.0


Tree = tuple[Symbol, ...]
"""A program in prefix order."""


@dataclass(frozen=True, kw_only=True)
class Cellular(TruncationTrainer[Tree]):
    """Cellular encoding: a program tree divides one cell and edits its daughters' links.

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
    max_symbols : int
        The largest tree.
    crossover, structure : float
        The probabilities that a child takes a subtree from a mate, or has its tree mutated. Other
        children get new values in their symbols.

    References
    ----------
    Gruau (1994), Neural network synthesis using cellular encoding and the genetic algorithm.

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.Cellular(), seed=0)
    >>> result.solved
    True
    """

    genome = Tree

    max_symbols: int = 100
    crossover: float = 0.2
    structure: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max_symbols", self.max_symbols, 30, 500)
        check_number("crossover", self.crossover, 0, 1)
        check_number("structure", self.structure, 0, 1 - self.crossover)

    def spawn(self, frame: Frame, rng: Random) -> Tree:
        while True:
            tree = _random_tree(rng.randint(1, 4), rng)
            if len(tree) <= self.max_symbols:
                return tree

    def breed(self, parents: Sequence[Tree], index: int, frame: Frame, rng: Random) -> Tree:
        mother = tournament(parents, rng)
        draw = rng.random()
        if draw >= self.crossover + self.structure:
            return _revalued(mother, rng)
        first = rng.randrange(len(mother))
        end = subtree_end(mother, first)
        if draw < self.crossover:
            father = tournament(parents, rng)
            at = rng.randrange(len(father))
            branch = father[at : subtree_end(father, at)]
        else:
            branch = _mutated(mother[first:end], rng)
        child = mother[:first] + branch + mother[end:]
        return child if len(child) <= self.max_symbols else _revalued(mother, rng)

    def develop(self, genome: Tree, frame: Frame) -> Neurons:
        embryo = _Embryo(frame)
        # All cells read at the same pace, so a division is seen by the neighbours' later edits.
        readers = deque([(embryo.order[0], 0)])
        while readers:
            cell, at = readers.popleft()
            symbol = genome[at]
            if BRANCHES[symbol.instruction]:
                readers.append((cell, at + 1))
            if BRANCHES[symbol.instruction] == 2:
                daughter = embryo.divide(cell, in_series=symbol.instruction == "seq")
                readers.append((daughter, subtree_end(genome, at + 1)))
            else:
                embryo.edit(cell, symbol)
        return embryo.neurons()

    def is_sound(self, genome: Tree, frame: Frame) -> bool:
        return subtree_end(genome, 0) == len(genome) <= self.max_symbols


class _Embryo:
    """Cells between the inputs and the outputs. The ancestor's incoming links start at zero."""

    def __init__(self, frame: Frame) -> None:
        ancestor = frame.inputs
        self.order = list(range(ancestor, ancestor + 1 + frame.outputs))
        """Senders first, and the outputs last."""
        self._incoming = {node: {ancestor: 1.0} for node in self.order}
        self._incoming[ancestor] = dict.fromkeys(range(frame.inputs), 0.0)
        self._outgoing = {ancestor: self.order[1:]}
        self._bias = dict.fromkeys(self.order, 0.0)
        self._wires: set[int] = set()

    def divide(self, cell: int, in_series: bool) -> int:
        """In series the daughter takes over the outgoing links; in parallel it copies all."""
        daughter = self.order[0] + len(self.order)
        self.order.insert(self.order.index(cell) + 1, daughter)
        self._outgoing[daughter] = list(self._outgoing[cell])
        for receiver in self._outgoing[cell]:
            links = self._incoming[receiver]
            links[daughter] = links.pop(cell) if in_series else links[cell]
        if in_series:
            self._incoming[daughter] = {cell: 1.0}
            self._bias[daughter] = 0.0
            self._outgoing[cell] = [daughter]
        else:
            self._incoming[daughter] = dict(self._incoming[cell])
            self._bias[daughter] = self._bias[cell]
            for sender in self._outgoing.keys() & self._incoming[cell].keys():
                self._outgoing[sender].append(daughter)
        return daughter

    def edit(self, cell: int, symbol: Symbol) -> None:
        instruction, link, value = symbol
        if instruction in ("in", "cut"):
            links = self._incoming[cell]
            links[list(links)[link % len(links)]] = value if instruction == "in" else 0.0
        elif instruction == "out":
            receivers = self._outgoing[cell]
            self._incoming[receivers[link % len(receivers)]][cell] = value
        elif instruction == "bias":
            self._bias[cell] = value
        elif instruction == "wire":
            self._wires.add(cell)

    def neurons(self) -> Neurons:
        """A cell that ended as a wire hands its sum on unchanged, and is no neuron."""
        sums: Neurons = {}
        for cell in self.order:
            bias = self._bias[cell]
            links: dict[int, float] = {}
            for sender, weight in self._incoming[cell].items():
                if weight and sender in self._wires:
                    bias += weight * sums[sender][0]
                    for source, factor in sums[sender][1].items():
                        links[source] = links.get(source, 0.0) + weight * factor
                elif weight:
                    links[sender] = links.get(sender, 0.0) + weight
            sums[cell] = bias, links
        return {cell: neuron for cell, neuron in sums.items() if cell not in self._wires}


def subtree_end(tree: Tree, at: int) -> int:
    open_branches = 1
    while open_branches:
        open_branches += BRANCHES[tree[at].instruction] - 1
        at += 1
    return at


def _random_edit(rng: Random) -> Symbol:
    return Symbol(rng.choice(_EDITS), rng.randrange(_LINK_NUMBERS), rng.gauss(0, 1.5))


def _random_tree(cells: int, rng: Random) -> Tree:
    edits = tuple(_random_edit(rng) for _ in range(rng.randint(1, 6)))
    if cells == 1:
        return (*edits, Symbol("end" if rng.random() < 0.7 else "wire"))
    left = rng.randrange(1, cells)
    return edits + _division(_random_tree(left, rng), _random_tree(cells - left, rng), rng)


def _division(one: Tree, other: Tree, rng: Random) -> Tree:
    first, second = rng.sample([one, other], 2)
    # Division in series deepens a network, which saturates it, so it is the rarer kind.
    return (Symbol("par" if rng.random() < 0.75 else "seq"), *first, *second)


def _mutated(branch: Tree, rng: Random) -> Tree:
    """With an edit or a division put on top, with its top taken off, or grown anew."""
    # Edits are commonest, because they change the network least. Regrowth, which loses all that
    # the branch has learnt, is rarest.
    draw = rng.random()
    if draw < 0.45:
        return (_random_edit(rng), *branch)
    if draw < 0.6:
        return _division(branch, _random_tree(1, rng), rng)
    if draw < 0.9 and len(branch) > 1:
        return branch[1 : subtree_end(branch, 1)]
    return _random_tree(1, rng)


def _revalued(tree: Tree, rng: Random) -> Tree:
    # One value can feed many daughter cells, so no one size of step suits every tree.
    spread = 2 ** rng.uniform(-4, 1)
    fraction = rng.random()
    return tuple(
        Symbol(each.instruction, each.link, rng.gauss(each.value, spread))
        if rng.random() < fraction
        else each
        for each in tree
    )
