"""Building a network from arithmetic: linear steps fold into weights, the rest become units."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.importers.algebra.input_columns import InputColumns, level_name
from grownets.models.activations.catalogue import LINEAR, Activation
from grownets.models.activations.values import activate_all
from grownets.models.graph import ancestors
from grownets.models.network import Network, Unit

# These bound the memory and the time of an import. Rewriting may visit a link several times.
MAX_NODES = 100_000
MAX_LINKS = 5_000_000
_MAX_WORK = 6 * MAX_LINKS
# Making a signal counts as this many links towards the limit on work.
_WORK_OF_A_SIGNAL = 25

HUGE = 1e6
"""Adding and subtracting a number of this size costs 1e-10. Masks for scores are far larger."""

SOFTMAX = "a Softmax is supported only as the last step, over one whole output"


class Signal:
    """`constant + sum of weight * node`. It is no tuple, so that NumPy takes it for a scalar."""

    __slots__ = ("constant", "links")

    def __init__(self, constant: float, links: dict[int, float] | None = None) -> None:
        self.constant = float(constant)
        self.links = links or {}

    @property
    def size(self) -> float:
        """The magnitude of its largest coefficient."""
        return max(map(abs, [self.constant, *self.links.values()]))


class Gate(NamedTuple):
    """A unit. Text in place of the activation is why it is refused, should an output need it."""

    activation: Activation | str
    net: Signal


class Circuit:
    """Nodes number the inputs, then the gates."""

    def __init__(self, inputs: int, precision: float = 1e-12) -> None:
        if not 0 < inputs <= MAX_NODES:
            raise InputError(f"it has {inputs} inputs, and the limit is 1 to {MAX_NODES:,}")
        self.inputs = [Signal(0.0, {node: 1.0}) for node in range(inputs)]
        self.columns = InputColumns(inputs)
        self.precision = precision
        """The relative rounding of the constants in the source."""
        self.gates: dict[int, Gate] = {}
        self._softmaxes: dict[tuple[int, ...], list[Signal]] = {}
        self._huge: set[int] = set()
        self._work = 0
        self._links = 0

    def spend(self, signals: int, links: int) -> None:
        """Count work before it is done, so that no file keeps an importer busy for long."""
        self._work += _WORK_OF_A_SIGNAL * signals + links
        if self._work > _MAX_WORK:
            raise InputError(f"it is too big: the limit is about {MAX_LINKS:,} weights")

    def sum(self, constant: float, terms: Iterable[tuple[float, Signal]]) -> Signal:
        links: dict[int, float] = {}
        for factor, signal in terms:
            self.spend(1, len(signal.links))
            constant += factor * signal.constant
            for node, weight in signal.links.items():
                links[node] = links.get(node, 0.0) + factor * weight
        return Signal(constant, {node: weight for node, weight in links.items() if weight})

    def scaled(self, signal: Signal, factor: float, offset: float = 0.0) -> Signal:
        return self.sum(offset, [(factor, signal)])

    def dense(self, signals: Sequence[Signal], weights: Floats) -> list[Signal]:
        """`signals @ weights`."""
        nodes = sorted({node for signal in signals for node in signal.links})
        self.spend(sum(weights.shape), weights.size // 100 + len(nodes) * weights.shape[1])
        constants = np.array([signal.constant for signal in signals]) @ weights
        self.spend(0, sum(len(signal.links) for signal in signals))
        if all(len(signal.links) <= 1 for signal in signals):
            position = {node: at for at, node in enumerate(nodes)}
            folded = np.zeros((len(nodes), weights.shape[1]))
            for signal, row in zip(signals, weights, strict=True):
                for node, weight in signal.links.items():
                    folded[position[node]] += weight * row
        else:
            self.spend(0, len(nodes) * len(signals))
            rows = [[signal.links.get(node, 0.0) for node in nodes] for signal in signals]
            folded = np.array(rows).T @ weights
        return [
            Signal(constant, {at: value for at, value in zip(nodes, column, strict=True) if value})
            for constant, column in zip(constants, folded.T.tolist(), strict=True)
        ]

    def unit(self, activation: Activation | str, net: Signal) -> Signal:
        self.spend(1, 0)
        if not math.isfinite(net.constant) and net.links:
            raise InputError("its weights are not finite")
        if activation == LINEAR:
            return net
        if not net.links and isinstance(activation, Activation):
            return Signal(activate_all(activation, [net.constant])[0])
        return self.gate(activation, net)

    def gate(self, activation: Activation | str, net: Signal) -> Signal:
        """A unit of its own, even where it could fold into its neighbours."""
        node = len(self.inputs) + len(self.gates)
        self.gates[node] = Gate(activation, net)
        if isinstance(activation, Activation) and (
            activation.name == "exp" or (not is_bounded(activation) and self.is_huge(net))
        ):
            self._huge.add(node)
        self._links += len(net.links)
        # An activation that was written as several operators leaves gates that nothing reads.
        _check_size(node // 3, self._links // 3)
        return Signal(0.0, {node: 1.0})

    def is_huge(self, signal: Signal) -> bool:
        """Whether the signal can swamp the numbers that it is added to."""
        return signal.size >= HUGE or not self._huge.isdisjoint(signal.links)

    def column_of(self, signal: Signal) -> int | None:
        """The input that the signal is, if it is one."""
        match signal.constant, list(signal.links.items()):
            case 0, [(node, 1)] if node < len(self.inputs):
                return node
        return None

    def filled(self, signal: Signal, fill: Any, marker: str | None = None) -> Signal:
        """The signal, with `fill` in place of a missing value. It must be an input."""
        self.columns.fill(self.column_of(signal), fill, marker)
        return signal

    def one_hot(self, signal: Signal, categories: Sequence[Any]) -> list[Signal]:
        """For each category, 1 where the signal is that category and else 0."""
        index = self.column_of(signal)
        if index is None:
            raise InputError("categories are supported only in input columns, not in computed ones")
        self.spend(len(categories), 0)
        levels = self.columns.levels.setdefault(index, {})

        def indicator(level: str | None) -> Signal:
            if level not in levels:
                # The gate only reserves a node, which becomes a feature of the encoding.
                (levels[level],) = self.gate(LINEAR, Signal(0.0)).links
            return Signal(0.0, {levels[level]: 1.0})

        names = self.columns.level_names(index, categories)
        indicators = dict(zip(names, map(indicator, names), strict=True))
        if index in self.columns.fills:
            fill = level_name(self.columns.fills[index])
            missing = list(map(indicator, self.columns.missing_levels(index)))
            if fill in indicators:
                indicators[fill] = self.sum(0.0, [(1.0, z) for z in [indicators[fill], *missing]])
        return list(indicators.values())

    def lone_gate(self, signal: Signal) -> tuple[float, Gate] | None:
        """(weight, gate), if the signal is a constant plus a multiple of one gate."""
        if len(signal.links) != 1:
            return None
        ((node, weight),) = signal.links.items()
        return (weight, self.gates[node]) if node in self.gates else None

    def softmax(self, scores: Sequence[Signal]) -> list[Signal]:
        """Probabilities that a network can end in, but cannot compute with."""
        outputs = [self.unit(SOFTMAX, Signal(0.0)) for _ in scores]
        self._softmaxes[tuple(next(iter(each.links)) for each in outputs)] = list(scores)
        return outputs

    def softmax_scores(self, signals: Sequence[Signal]) -> list[Signal] | None:
        """The scores whose softmax the signals are, if they are one."""
        if any(each.constant or list(each.links.values()) != [1.0] for each in signals):
            return None
        return self._softmaxes.get(tuple(next(iter(each.links)) for each in signals))

    def network(self, outputs: Sequence[Signal]) -> Network:
        """The gates that the outputs need. One that only makes an output becomes its link."""
        scores = self.softmax_scores(outputs)
        outputs = outputs if scores is None else scores
        uses = self._uses(outputs)
        encoding, features = self.columns.encoding(set(uses))
        for node in features:
            uses.pop(node, None)
        ends = []
        for output in outputs:
            lone = self.lone_gate(output)
            node = next(iter(output.links), -1)
            if scores is None and lone is not None and uses.get(node) == 1:
                del uses[node]
                activation = _supported(lone[1]).rescaled(lone[0], output.constant)
                ends.append(Gate(activation, lone[1].net))
            else:
                ends.append(Gate(LINEAR, output))
        hidden = sorted(node for node in uses if node in self.gates)
        gates = [*(self.gates[node] for node in hidden), *ends]
        number = {node: at for at, node in enumerate([*features, *hidden])}
        _check_size(len(number), sum(len(gate.net.links) for gate in gates))
        units = [
            Unit(
                _supported(gate),
                gate.net.constant,
                {number[node]: weight for node, weight in gate.net.links.items()},
            )
            for gate in gates
        ]
        network = Network.from_units(len(features), units, len(ends), scores is not None)
        return replace(network, encoding=encoding)

    def _uses(self, outputs: Sequence[Signal]) -> dict[int, int]:
        """How many outputs and needed gates read each node."""

        def senders(node: int) -> Iterable[int]:
            return self.gates[node].net.links if node in self.gates else ()

        self.spend(0, sum(len(output.links) for output in outputs))
        read = [node for output in outputs for node in output.links]
        read += [sender for node in ancestors(read, senders) for sender in senders(node)]
        return Counter(read)


def is_bounded(activation: Activation) -> bool:
    """Whether its values stay moderate, however large its net input is."""
    if activation.name in ("sigmoid", "tanh", "gauss", "sin", "hat", "log"):
        return True
    is_clamped = activation.low is not None and activation.high is not None
    return is_clamped and activation.name != "softplus"


def _supported(gate: Gate) -> Activation:
    if isinstance(gate.activation, str):
        raise InputError(gate.activation)
    return gate.activation


def _check_size(nodes: int, links: int) -> None:
    if nodes > MAX_NODES or links > MAX_LINKS:
        raise InputError(f"it is past the limit of {MAX_NODES:,} units or {MAX_LINKS:,} weights")
