"""Two models as one triangular system of units, each a function of a weighted sum of earlier ones.

The columns are the constant 1, the cell's variables t in [-1, 1], and one for each unit. A unit's
row gives its net input z to within its `error`. Its column stands for what a line leaves of its
value: `f(z) - slope * z - tie * (its twin's column) - middle`, which lies within ± its reach.
Here the slopes, ties and middles are 0, so a column is the unit's value.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Floats, Ints
from grownets.models.activations.catalogue import Activation
from grownets.models.box import Box
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.verification.relu.lanes import LANES
from grownets.verification.space import Space

# The kinds of unit. An input is a feature, and a polynomial is one score of the cell's piece.
INPUT, POLYNOMIAL, SUM, RELU, TANH, OUTPUT = range(6)

Units = np.ndarray[Any, Any]
UNIT = np.dtype(
    [
        ("kind", np.int64),
        ("name", np.int64),  # Its index in the whole system.
        ("source", np.int64),  # The feature, the polynomial's output, or the twin's name; or -1.
        ("depth", np.int64),  # The most ReLUs on a path that ends in it.
        ("twin", np.int64),  # The twin's index in this system, where `tie` is not 0.
        ("start", np.int64),  # Where its row begins.
        ("first", np.int64),  # Its row is 0 from the variables' columns up to this one.
        ("length", np.int64),  # Its row is 0 from here to the end of the block, and then unset.
        ("shift", np.float64),  # An input is `(feature - shift) / scale`.
        ("scale", np.float64),
        ("ratio", np.float64),  # Its net input is about so many times its twin's.
        ("tie", np.float64),
        ("slope", np.float64),
        ("middle", np.float64),
        ("error", np.float64),
        ("low", np.float64),  # Limits on its net input.
        ("high", np.float64),
    ]
)

MAX_COLUMNS = 4096
"""A system is dense, so this many take 64 MB. Larger models are left to Taylor models."""

_FUNCTIONS = ("identity", "relu", "abs", "tanh", "sigmoid")
# Twins are matched on a sample. A poor match is only left unused, so this affects speed alone.
_SAMPLE = 256
_MIN_COSINE = 0.95


def suits(first: Model, second: Model) -> bool:
    """Whether they can be joined, and have more kinks than curves, which Taylor models suit."""
    hidden: list[Activation] = []
    for model in (first, second):
        if isinstance(model, Network):
            hidden += model.activations[: model.hidden_units]
        elif not isinstance(model, Polynomial):
            return False
        if model.link.softmax:
            return False
    activations = [*hidden, *first.link.activations, *second.link.activations]
    kinks = sum(each.has_kink for each in hidden)
    curves = sum(not each.function.is_piecewise_linear for each in hidden)
    return (
        kinks > curves
        and all(each.name in _FUNCTIONS for each in activations)
        and len(activations) <= MAX_COLUMNS
    )


class SystemBuilder:
    """Collects units. Each method that adds some returns the index of the one with the result."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._kinds: list[int] = []
        self._sources: list[int] = []
        self._rows: list[tuple[float, Ints, Floats]] = []
        self._scalings: dict[int, tuple[float, float]] = {}

    def __len__(self) -> int:
        return len(self._kinds)

    @property
    def columns(self) -> int:
        return 1 + len(self._space.free) + len(self)

    def add(
        self,
        kind: int,
        bias: float = 0.0,
        senders: ArrayLike = (),
        weights: ArrayLike = (),
        source: int = -1,
    ) -> int:
        self._kinds.append(kind)
        self._sources.append(source)
        self._rows.append((bias, np.array(senders, dtype=np.int64), np.array(weights, dtype=float)))
        return len(self) - 1

    def add_model(self, model: Model) -> list[int]:
        """The model's outputs."""
        if isinstance(model, Network):
            scores = self._add_network(model)
        else:
            scores = [self.add(POLYNOMIAL, source=output) for output in range(model.outputs)]
        pairs = zip(model.link.activations, scores, strict=True)
        values = [self._activate(activation, 0.0, [score], [1.0]) for activation, score in pairs]
        limits: Box | None = model.output_clamp
        return values if limits is None else list(map(self._clip, values, limits.low, limits.high))

    def _add_network(self, network: Network) -> list[int]:
        shift, scale = network.encoding.shift, network.encoding.scale
        matters = network.reaches_output
        place = np.full(len(matters), -1)
        for feature in np.flatnonzero(matters[: network.features]).tolist():
            place[feature] = self.add(INPUT, source=feature)
            self._scalings[len(self) - 1] = shift[feature], scale[feature]
        for unit in np.flatnonzero(matters[network.features :]):
            links = np.arange(network.start[unit], network.start[unit + 1])
            links = links[network.weight[links] != 0]
            senders, weights = place[network.source[links]], network.weight[links]
            if unit < network.hidden_units:
                node = self._activate(
                    network.activations[unit], network.bias[unit], senders, weights
                )
            else:
                node = self.add(SUM, network.bias[unit], senders, weights)
            place[network.features + unit] = node
        scores: list[int] = place[-network.outputs :].tolist()
        return scores

    def _activate(
        self, activation: Activation, bias: float, senders: ArrayLike, weights: ArrayLike
    ) -> int:
        name = activation.name
        if name == "relu" and not (activation.slope or activation.clips):
            value = self.add(RELU, bias, senders, weights)
        else:
            net = self.add(SUM, bias, senders, weights)
            net = self._clip(net, activation.low, activation.high)
            if name == "identity":
                value = net
            elif name == "tanh":
                value = self.add(TANH, 0.0, [net], [1.0])
            elif name == "sigmoid":
                value = self.add(SUM, 0.5, [self.add(TANH, 0.0, [net], [0.5])], [0.5])
            else:
                leak = -1.0 if name == "abs" else activation.slope
                hinge = self.add(RELU, 0.0, [net], [1.0])
                value = self.add(SUM, 0.0, [net, hinge], [leak, 1 - leak])
        if (activation.scale, activation.offset) == (1, 0):
            return value
        return self.add(SUM, activation.offset, [value], [activation.scale])

    def _clip(self, value: int, low: float | None, high: float | None) -> int:
        if low is not None:
            value = self.add(SUM, low, [self.add(RELU, -low, [value], [1.0])], [1.0])
        if high is not None:
            value = self.add(SUM, high, [self.add(RELU, high, [value], [-1.0])], [-1.0])
        return value

    def build(self, second_begins: int) -> tuple[Units, Floats]:
        """The units and their rows. Those from `second_begins` on get twins among the others."""
        offset = 1 + len(self._space.free)
        units = np.zeros(len(self), UNIT)
        units["kind"] = self._kinds
        units["name"] = np.arange(len(self))
        units["source"] = self._sources
        for at, (shift, scale) in self._scalings.items():
            units["shift"][at], units["scale"][at] = shift, scale
        depths = units["depth"]
        for at, (_, senders, _) in enumerate(self._rows):
            depths[at] = depths[senders].max(initial=0) + (self._kinds[at] == RELU)
        units["length"] = [offset + senders.max(initial=-1) + 1 for _, senders, _ in self._rows]
        units["first"] = [
            offset + (senders.min() if len(senders) else 0) for _, senders, _ in self._rows
        ]
        units["low"], units["high"] = -np.inf, np.inf
        padded = -(-units["length"] // LANES) * LANES
        units["start"] = padded.cumsum() - padded
        rows = np.zeros(padded.sum())
        for start, (bias, senders, weights) in zip(units["start"], self._rows, strict=True):
            rows[start] = bias
            rows[start + offset + senders] = weights
        self._match_twins(units, rows, second_begins)
        return units, rows

    def _match_twins(self, units: Units, rows: Floats, second_begins: int) -> None:
        with np.errstate(all="ignore"):
            nets = self._sampled_nets(units, rows)
            norms = np.linalg.norm(nets, axis=1)
            directions = np.nan_to_num(nets / norms[:, None])
            for kind in (RELU, TANH):
                own = np.flatnonzero(units["kind"] == kind)
                first, second = own[own < second_begins], own[own >= second_begins]
                if not (len(first) and len(second)):
                    continue
                cosines = directions[second] @ directions[first].T
                twins = first[cosines.argmax(axis=1)]
                # Only a ReLU lets a factor on its net input pass to its value.
                ratios = norms[second] / norms[twins] if kind == RELU else np.ones(len(second))
                close = (cosines.max(axis=1) > _MIN_COSINE) & (ratios > 0) & np.isfinite(ratios)
                units["source"][second[close]] = twins[close]
                units["ratio"][second[close]] = ratios[close]

    def _sampled_nets(self, units: Units, rows: Floats) -> Floats:
        """(units, points). A polynomial counts as 0."""
        space, offset = self._space, 1 + len(self._space.free)
        points = space.sample(space.low, space.high, _SAMPLE, np.random.default_rng(0))
        values = np.zeros((self.columns, _SAMPLE))
        values[0] = 1.0
        nets = np.empty((len(units), _SAMPLE))
        for at, (kind, source, start, length) in enumerate(
            units[["kind", "source", "start", "length"]].tolist()
        ):
            net = rows[start : start + length] @ values[:length]
            if kind == INPUT:
                net = (points[:, source] - units["shift"][at]) / units["scale"][at]
            nets[at] = net
            values[offset + at] = (
                net.clip(0) if kind == RELU else np.tanh(net) if kind == TANH else net
            )
        return nets
