"""GNARL (Angeline, Saunders and Pollack 1994)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import ClassVar

from grownets._util.errors import InputError, check_count, check_number
from grownets.models.activations.catalogue import LINEAR, as_activation
from grownets.models.recurrent import AnyNetwork, as_delayed_links
from grownets.trainers.contract import Capabilities
from grownets.trainers.evolution.phenotype import Frame, Neurons, past
from grownets.trainers.evolution.truncation import TruncationTrainer
from grownets.trainers.settings import check_switch

Graph = dict[int, tuple[float, dict[int, float]]]
"""The network itself: each unit's bias and links, by node number. A link runs to a higher one,
unless it is delayed."""

# The paper favours links from inputs and to outputs, which are few among a network's nodes.
_TO_OUTPUT = 0.3
_FROM_HIDDEN = 0.4
# In a recurrent network, a new link is as likely to be delayed as not.
_DELAYED_FRACTION = 0.5
# A change is of one unit or link in a good parent, and at most these in the worst.
_MAX_UNIT_CHANGES = 3
_MAX_LINK_CHANGES = 5
# With equal steps, GNARL takes about a fifth more evaluations (docs/ablation.md).
_BIAS_FRACTION = 0.3


@dataclass(frozen=True, kw_only=True)
class Gnarl(TruncationTrainer[Graph]):
    """GNARL: each parent has one child by mutation, which is stronger the worse the parent.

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
    max_units : int
        The most hidden units.
    power : float
        The largest standard deviation of a weight's mutation.
    structure : float
        The probability of each of the four changes: adding or deleting units or links.
    recurrent : bool
        Let links be delayed by one step, which gives a policy a memory. Members are `Recurrent`.

    References
    ----------
    Angeline, Saunders and Pollack (1994), An evolutionary algorithm that constructs recurrent
    neural networks.

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.Gnarl(), seed=0)
    >>> result.solved
    True
    """

    genome = Graph
    capabilities: ClassVar[Capabilities] = Capabilities(continues=True)

    max_units: int = 12
    power: float = 2.0
    structure: float = 0.15
    recurrent: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max_units", self.max_units, 0, 200)
        check_number("power", self.power, 0, 100)
        check_number("structure", self.structure, 0, 1)
        check_switch("recurrent", self.recurrent)

    def spawn(self, frame: Frame, rng: Random) -> Graph:
        first = frame.inputs + self.max_units
        graph: Graph = {node: (0.0, {}) for node in range(first, first + frame.outputs)}
        # Small, so that growth finds the size, but with enough links to join inputs to outputs.
        for _ in range(rng.randint(1, 5)):
            self._add_unit(graph, frame, rng)
        for _ in range(rng.randint(4, 10) * len(graph)):
            self._add_link(graph, frame, rng)
        return _perturbed(graph, 2.0, rng)

    def adopt(self, start: AnyNetwork, frame: Frame) -> tuple[Graph, Frame]:
        cell, remembered = as_delayed_links(start)
        units = dict(enumerate(cell.units, cell.features))
        first_output = cell.features + cell.hidden_units
        outputs = range(first_output, first_output + frame.outputs)
        # Outputs are linear here, so any other is a hidden unit too.
        nonlinear = [node for node in outputs if units[node].activation != LINEAR]
        needed = {*range(cell.features, first_output), *nonlinear, *remembered.values()}
        hidden = sorted(needed.intersection(units))
        if len(hidden) > self.max_units:
            raise InputError(
                f"start needs {len(hidden)} hidden units, and max_units is {self.max_units}"
            )
        number = {node: node for node in range(frame.inputs)}
        # They take the last places, so that every new unit can feed them.
        first = frame.inputs + self.max_units
        number |= {node: at for at, node in enumerate(hidden, first - len(hidden))}
        number |= {state: past(number[node]) for state, node in remembered.items()}

        def neuron(node: int, gain: float) -> tuple[float, dict[int, float]]:
            weights: dict[int, float] = {}
            for sender, weight in units[node].links.items():
                weights[number[sender]] = weights.get(number[sender], 0.0) + weight / gain
            return units[node].bias / gain, weights

        graph = {number[node]: neuron(node, 1.0) for node in hidden}
        for at, node in enumerate(outputs, first):
            if node in nonlinear:
                graph[at] = 0.0, {number[node]: 1 / frame.gain}
            else:
                graph[at] = neuron(node, frame.gain)
        inherited = {number[node]: as_activation(units[node].activation) for node in hidden}
        return graph, replace(frame, inherited=inherited)

    def breed(self, parents: Sequence[Graph], index: int, frame: Frame, rng: Random) -> Graph:
        # The paper's temperature is the fraction of the best fitness that is missing. A game has no
        # known best, so the parent's rank stands in for it.
        rank = index % len(parents)
        return self.mutated(parents[rank], (rank + 1) / len(parents), frame, rng)

    def develop(self, genome: Graph, frame: Frame) -> Neurons:
        return dict(sorted(genome.items()))

    def is_sound(self, genome: Graph, frame: Frame) -> bool:
        first = frame.inputs + self.max_units
        hidden = {node for node in genome if frame.inputs <= node < first}
        senders = hidden | set(range(frame.inputs))
        delayed = set(map(past, senders)) if frame.recurrent else set()
        return set(genome) - hidden == set(range(first, first + frame.outputs)) and all(
            sender in delayed or (sender in senders and sender < node)
            for node, (_, links) in genome.items()
            for sender in links
        )

    def mutated(self, parent: Graph, temperature: float, frame: Frame, rng: Random) -> Graph:
        child = {node: (bias, dict(links)) for node, (bias, links) in parent.items()}
        for change, limit in (
            (self._delete_unit, _MAX_UNIT_CHANGES),
            (self._add_unit, _MAX_UNIT_CHANGES),
            (self._delete_link, _MAX_LINK_CHANGES),
            (self._add_link, _MAX_LINK_CHANGES),
        ):
            if rng.random() < self.structure:
                for _ in range(1 + int(rng.random() * rng.random() * temperature * limit)):
                    change(child, frame, rng)
        return _perturbed(child, self.power * rng.random() * temperature, rng)

    def _add_unit(self, graph: Graph, frame: Frame, rng: Random) -> None:
        """A unit comes without links, so that the child behaves like its parent."""
        free = [n for n in range(frame.inputs, frame.inputs + self.max_units) if n not in graph]
        if free:
            graph[rng.choice(free)] = 0.0, {}

    def _delete_unit(self, graph: Graph, frame: Frame, rng: Random) -> None:
        hidden = self._hidden(graph, frame)
        if hidden:
            node = rng.choice(hidden)
            del graph[node]
            for _, links in graph.values():
                links.pop(node, None)
                links.pop(past(node), None)

    def _add_link(self, graph: Graph, frame: Frame, rng: Random) -> None:
        """A link comes with weight zero, for the same reason. Inputs and outputs are favoured."""
        nodes = sorted(graph)
        receiver = rng.choice(nodes[-frame.outputs :] if rng.random() < _TO_OUTPUT else nodes)
        is_delayed = frame.recurrent and rng.random() < _DELAYED_FRACTION
        hidden = [node for node in self._hidden(graph, frame) if is_delayed or node < receiver]
        from_hidden = hidden and rng.random() < _FROM_HIDDEN
        sender = rng.choice(hidden) if from_hidden else rng.randrange(frame.inputs)
        sender = past(sender) if is_delayed else sender
        graph[receiver][1].setdefault(sender, 0.0)

    def _delete_link(self, graph: Graph, frame: Frame, rng: Random) -> None:
        pairs = [(links, sender) for _, links in graph.values() for sender in links]
        if pairs:
            links, sender = rng.choice(pairs)
            del links[sender]

    def _hidden(self, graph: Graph, frame: Frame) -> list[int]:
        return [node for node in graph if node < frame.inputs + self.max_units]


def _perturbed(graph: Graph, spread: float, rng: Random) -> Graph:
    """Gaussian noise on every weight. A bias gets less, as it moves the unit for every input."""
    return {
        node: (
            rng.gauss(bias, _BIAS_FRACTION * spread),
            {n: rng.gauss(w, spread) for n, w in links.items()},
        )
        for node, (bias, links) in graph.items()
    }
