"""The one network type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Bools, Floats, Ints, IntVector, Vector, as_floats, freeze
from grownets._util.digests import digest
from grownets._util.errors import InputError
from grownets._util.phrases import counted
from grownets._util.threads import serial_blas
from grownets.models import graph
from grownets.models.activations.catalogue import (
    LINEAR,
    Activation,
    activation_table,
    as_activation,
)
from grownets.models.dense import Layer, dense_layers, evaluate_layers
from grownets.models.encoding import Encoding
from grownets.models.error import Error
from grownets.models.expression import Equations, Expression, Variable, add, shifted
from grownets.models.link import Link, softmax
from grownets.models.model import Model
from grownets.models.model_text import model_text
from grownets.models.policy import Policy
from grownets.models.program import Builder
from grownets.models.target import Target
from grownets.models.wiring import Wiring, fill_last_values, is_sound

# Nobody reads the equations of a larger network, so it prints as a summary.
_MAX_LINKS_SHOWN = 400
# In units of the input's scale. Folding a shift into the biases cancels its leading digits.
_MAX_FOLDED_SHIFT = 1000.0


class Unit(NamedTuple):
    """`activation(bias + sum of weight * node)`, with `links` from node number to weight.

    Parameters
    ----------
    activation : str or Activation
        The unit's function.
    bias : float
        The constant in its net input.
    links : mapping of int to float
        The weight of each sender. Nodes number the inputs first, then the units.

    Examples
    --------
    >>> gn.Network.from_units(2, [gn.Unit("relu", 1.0, {0: 2.0, 1: -1.0})], 1)([[3, 4]])
    array([[3.]])
    """

    activation: str | Activation
    bias: float
    links: Mapping[int, float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network(Model):
    """Units in topological order, each fed by any earlier nodes.

    Nodes number the encoding's features first, then the units. The last units are the outputs,
    and feed nothing. Unit u has the links `start[u]:start[u + 1]`, sorted by `source`.
    A network usually comes from `train`, `load`, `from_layers` or `from_units`.

    Parameters
    ----------
    encoding : Encoding
        The input columns, and how they become features.
    target : Target
        The outputs' names, and a classifier's classes.
    domain : Domain, optional
        The inputs that the model was made for.
    noise : tuple of float, optional
        Each output's mean squared error on validation rows.
    fidelity : float, optional
        Agreement with the network that this one was made from.
    start : array of int
        Where each unit's links begin, and then the number of links.
    source : array of int
        The node that each link comes from.
    weight : array of float
        Each link's weight.
    bias : array of float
        Each unit's bias.
    activations : tuple of Activation
        Each unit's function.
    softmax : bool, default False
        Whether the outputs pass through a softmax.
    error : Error, optional
        Its distance from the network that it was made from.

    Examples
    --------
    >>> print(gn.Network.from_layers([[[2.0]], [[3.0]]], [[1.0], None], ["tanh", "linear"]))
    Network with 1 hidden unit, depth 1
    h1 = tanh(1 + 2*x1)
    y = 3*h1
    """

    kind: ClassVar[str] = "network"

    start: IntVector
    source: IntVector
    weight: Vector
    bias: Vector
    activations: tuple[Activation, ...]
    softmax: bool = False
    error: Error | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        wiring = Wiring(
            freeze(self, "start", 1, np.int64),
            freeze(self, "source", 1, np.int64),
            freeze(self, "weight", 1),
            freeze(self, "bias", 1),
            activation_table(self.activations),
        )
        if not is_sound(wiring, self.features, self.outputs):
            raise InputError(
                "a network needs finite weights, a unit for each output, and links that come "
                "only from inputs and earlier hidden units"
            )
        self.__dict__["_wiring"] = wiring
        self._drop_foreign_error()

    @classmethod
    def from_units(
        cls, inputs: int, units: Sequence[Unit], outputs: int, softmax: bool = False
    ) -> "Network":
        """Build a network of any shape on plain inputs x1, x2, ...

        Parameters
        ----------
        inputs : int
            The number of inputs.
        units : sequence of Unit
            Each is fed by inputs and earlier hidden units.
        outputs : int
            How many of the last units are outputs.
        softmax : bool, default False
            Whether the outputs pass through a softmax.

        Returns
        -------
        Network

        Examples
        --------
        >>> units = [gn.Unit("tanh", 0.0, {0: 1.0}), gn.Unit("linear", 0.0, {0: 1.0, 1: -1.0})]
        >>> gn.Network.from_units(1, units, 1)
        <Network: 1 input, 1 output, 3 parameters>
        """
        links = [sorted(unit.links.items()) for unit in units]
        return cls(
            encoding=Encoding.plain(inputs),
            target=Target.plain(outputs),
            start=np.cumsum([0, *map(len, links)]),
            source=np.array([node for unit in links for node, _ in unit]),
            weight=np.array([weight for unit in links for _, weight in unit]),
            bias=np.array([unit.bias for unit in units]),
            activations=tuple(as_activation(unit.activation) for unit in units),
            softmax=softmax,
        )

    @classmethod
    def from_layers(
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike | None] | None,
        activations: Sequence[str | Activation],
    ) -> "Network":
        """Build a layered network on plain inputs x1, x2, ...

        Parameters
        ----------
        weights : sequence of array_like
            A (fan in, fan out) matrix for each layer.
        biases : sequence of array_like, or None
            A vector for each layer. None stands for zeros.
        activations : sequence of str or Activation
            A function for each layer. The last may be "softmax".

        Returns
        -------
        Network

        Examples
        --------
        >>> gn.Network.from_layers([np.ones((2, 3)), np.ones((3, 1))], None, ["relu", "linear"])
        <Network: 2 inputs, 1 output, 9 parameters>
        """
        biases = [None] * len(weights) if biases is None else biases
        if not len(weights) == len(biases) == len(activations) > 0:
            raise InputError(
                f"each layer needs weights, biases and an activation; got {len(weights)}, "
                f"{len(biases)} and {len(activations)}"
            )
        ends_in_softmax = activations[-1] == "softmax"
        kinds = [*activations[:-1], LINEAR] if ends_in_softmax else activations
        matrices = [as_floats(matrix, "weights") for matrix in weights]
        inputs = len(np.atleast_1d(matrices[0]))
        width = inputs
        units: list[Unit] = []
        for layer, (matrix, given, kind) in enumerate(zip(matrices, biases, kinds, strict=True)):
            if matrix.ndim != 2 or len(matrix) != width or not matrix.size:
                raise InputError(f"weights[{layer}] must be ({width}, fan out), not {matrix.shape}")
            senders = range(inputs + len(units) - width, inputs + len(units))
            width = matrix.shape[1]
            bias = np.zeros(width) if given is None else as_floats(given, "biases").ravel()
            if len(bias) != width:
                raise InputError(f"biases[{layer}] must have {width} values, not {len(bias)}")
            for constant, column in zip(bias, matrix.T.tolist(), strict=True):
                units.append(Unit(kind, constant, dict(zip(senders, column, strict=True))))
        return cls.from_units(inputs, units, width, ends_in_softmax)

    @property
    def wiring(self) -> Wiring:
        """The arrays that kernels take. They must not be changed."""
        wiring: Wiring = self.__dict__["_wiring"]
        return wiring

    @property
    def features(self) -> int:
        """The number of input nodes."""
        return len(self.encoding.features)

    @property
    def hidden_units(self) -> int:
        """The number of units that are not outputs."""
        return len(self.bias) - self.outputs

    @cached_property
    def receiver(self) -> Ints:
        """The unit that each link feeds."""
        return np.repeat(np.arange(len(self.bias)), np.diff(self.start))

    @property
    def units(self) -> list[Unit]:
        """The hidden units and then the outputs, with weights for the scaled features."""
        links = list(zip(self.source.tolist(), self.weight.tolist(), strict=True))
        spans = zip(self.activations, self.bias.tolist(), self.start, self.start[1:], strict=False)
        return [Unit(kind, bias, dict(links[first:end])) for kind, bias, first, end in spans]

    @property
    def reaches_output(self) -> Bools:
        """For each node, whether it is an output or has a path of non-zero links to one."""
        return graph.reaches_output(*self.wiring[:3], self.features, self.outputs)

    @property
    def node_depths(self) -> Ints:
        """For each node, the number of units on the longest path that ends in it."""
        return graph.depths(*self.wiring[:3], self.features)

    @cached_property
    def depth(self) -> int:
        """The number of hidden units on the longest path to an output."""
        return int(self.node_depths[-self.outputs :].max()) - 1

    @property
    def link(self) -> Link:
        """The outputs' activations, and any softmax."""
        return Link(self.activations[-self.outputs :], self.softmax)

    def with_link(self, link: Link) -> "Network":
        """Pass the outputs' net inputs through another link.

        Parameters
        ----------
        link : Link
            An activation for each output, and whether a softmax follows.

        Returns
        -------
        Network

        Examples
        --------
        >>> plain = gn.Network.from_layers([[[2.0]]], None, ["linear"])
        >>> gn.Network.from_layers([[[3.0]]], None, ["tanh"]).with_link(plain.link)([[1]])
        array([[3.]])
        """
        activations = self.activations[: self.hidden_units] + link.activations
        return replace(self, activations=activations, softmax=link.softmax)

    @cached_property
    def folded(self) -> "Network":
        """The same function with the inputs' scaling folded into weights and biases."""
        return recentred(self, np.zeros(self.features))

    @cached_property
    def conditioned(self) -> "Network":
        """Like `folded`, but an input that lies far from zero keeps its shift, and its digits."""
        shift = self.encoding.shift
        scale = self.encoding.scale
        is_far = np.abs(shift) > _MAX_FOLDED_SHIFT * scale
        return recentred(self, shift * is_far) if is_far.any() else self.folded

    @property
    def parameters(self) -> int:
        """The non-zero weights and biases, with the scaling folded in."""
        return int(np.count_nonzero(self.weight) + np.count_nonzero(self.folded.bias))

    def _as_policy(self) -> Policy:
        return Policy(self.encoding.shift, self.encoding.scale, *self.wiring)

    @cached_property
    def _layers(self) -> list[Layer]:
        return dense_layers(self.wiring, self.features, self.outputs)

    def _evaluate_all(self, x: Floats) -> Floats:
        if not self._layers:
            return super()._evaluate_all(x)
        with serial_blas():  # The rows are already spread over threads.
            return super()._evaluate_all(x)

    def _evaluate(self, x: Floats) -> Floats:
        if self._layers:
            scores = evaluate_layers(self._layers, self.encoding.by_rows(x))
            return softmax(scores) if self.softmax else scores
        values = np.empty((self.outputs, len(x)))
        fill_last_values(self.wiring, self.encoding(x).T, values)
        return softmax(values.T) if self.softmax else values.T

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the outputs."""
        parts: list[ArrayLike] = [*self.wiring, self.softmax]
        for column in self.encoding.columns:
            stand_ins = [
                np.inf if each is None else each for each in (column.fill, column.log_floor)
            ]
            parts += [column.seen, [column.shift, column.scale, *stand_ins]]
        # By value, so that a saved network has the same digest on any machine.
        return digest(*(np.asarray(part, dtype="<f8") + 0.0 for part in parts))

    def _lower(self, builder: Builder, features: Mapping[int, int]) -> list[int]:
        # A large network is lowered several times faster without building its equations.
        shifts = self.conditioned.encoding.shift
        nodes = {node: builder.sum(-shifts[node], [(1.0, features[node])]) for node in features}
        scores = []
        for index, unit in enumerate(self.conditioned.units):
            terms = [(weight, nodes[node]) for node, weight in unit.links.items() if weight]
            net = builder.sum(unit.bias, terms)
            if index < self.hidden_units:
                nodes[self.features + index] = builder.activation(self.activations[index], net)
            else:
                scores.append(net)
        return scores

    @property
    def used_features(self) -> list[int]:
        """The input nodes that feed a unit."""
        return sorted(set(self.source[(self.source < self.features) & (self.weight != 0)].tolist()))

    @property
    def equations(self) -> Equations:
        """The network as expressions, in the user's units."""
        network = self.conditioned
        shifts = np.append(network.encoding.shift, np.zeros(self.hidden_units))
        nodes = [shifted(Variable(node), shift) for node, shift in enumerate(shifts)]
        nets: list[Expression] = []
        for unit in network.units:
            terms = [(weight, nodes[node]) for node, weight in unit.links.items()]
            nets.append(add([(unit.bias, None), *terms]))
        hidden = zip(self.activations, nets[: self.hidden_units], strict=False)
        return Equations(nets[self.hidden_units :], list(hidden))

    def __str__(self) -> str:
        head = f"Network with {counted(self.hidden_units, 'hidden unit')}, depth {self.depth}"
        if len(self.weight) > _MAX_LINKS_SHOWN:
            kinds = ", ".join(dict.fromkeys(each.name for each in self.activations))
            return f"{head} and {len(self.weight)} links; activations: {kinds}"
        return f"{head}\n{model_text(self)}"


def recentred(network: Network, centres: Floats) -> Network:
    """The same function of `feature - centre`, with all other scaling folded into the weights."""
    old = network.encoding
    encoding = old.unscaled
    if centres.any():
        columns = list(encoding.columns)
        for at in np.flatnonzero(centres):
            index = encoding.features[at].column
            columns[index] = replace(columns[index], shift=float(centres[at]))
        encoding = Encoding(tuple(columns))
    units = len(network.bias)
    weight = network.weight / np.append(old.scale, np.ones(units))[network.source]
    moved = weight * np.append(old.shift - centres, np.zeros(units))[network.source]
    bias = network.bias - np.bincount(network.receiver, moved, minlength=units)
    return replace(network, encoding=encoding, weight=weight, bias=bias)
