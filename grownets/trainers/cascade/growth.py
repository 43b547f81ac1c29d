"""A cascade as it grows: its frozen units, and their values on the training rows."""

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations.catalogue import LINEAR, Activation
from grownets.models.activations.values import activate
from grownets.models.encoding import Encoding
from grownets.models.network import Network
from grownets.models.target import Target
from grownets.trainers.cascade.outputs import row_space
from grownets.trainers.layers import varying_inputs


class FrozenUnits:
    """Every unit is fed by the first so many `senders`: the bias, the inputs, the frozen units.

    On a table with more inputs than rows, the axes of `row_space` stand in for the inputs.
    """

    def __init__(self, x: Floats, outputs: int) -> None:
        self._nodes = varying_inputs(x)
        inputs = x.T.take(self._nodes, axis=0)
        self._axes = row_space(inputs)
        if self._axes is not None:
            inputs = self._axes @ inputs
        self.extra_links = len(self._nodes) - len(inputs)
        """How many more links a unit has in the network than it has senders here."""
        self.senders: Floats = np.vstack([np.ones(len(x)), inputs])
        self.depth = 0
        self.below_last_layer = len(self.senders)
        """How many senders feed a unit that joins the last layer."""
        self._encoding, self._target = Encoding.plain(x.shape[1]), Target.plain(outputs)
        self._weights: list[Floats] = []
        self._activations: list[Activation] = []

    @property
    def units(self) -> int:
        return len(self._weights)

    def freeze(self, activation: Activation, weights: Floats) -> None:
        if len(weights) == len(self.senders):
            self.depth += 1
            self.below_last_layer = len(weights)
        values = np.empty(self.senders.shape[1])
        activate(np.array(activation.row), weights @ self.senders[: len(weights)], values)
        self.senders = np.concatenate([self.senders, values[None]])
        self._nodes = np.append(self._nodes, len(self._encoding.features) + self.units)
        self._weights.append(weights)
        self._activations.append(activation)

    def _on_nodes(self, weights: Floats) -> Floats:
        if self._axes is None:
            return weights
        end = 1 + len(self._axes)
        return np.concatenate([weights[:1], weights[1:end] @ self._axes, weights[end:]])

    def network(self, output_weights: Floats) -> Network:
        units = [self._on_nodes(each) for each in (*self._weights, *output_weights)]
        return Network(
            encoding=self._encoding,
            target=self._target,
            start=np.cumsum([0] + [len(unit) - 1 for unit in units]),
            source=np.concatenate([self._nodes[: len(unit) - 1] for unit in units]),
            weight=np.concatenate([unit[1:] for unit in units]),
            bias=np.array([unit[0] for unit in units]),
            activations=(*self._activations, *[LINEAR] * len(output_weights)),
        )
