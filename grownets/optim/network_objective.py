"""A network's loss as a function of its weights."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import check_time
from grownets.models.network import Network
from grownets.models.wiring import BLOCK, Wiring, last_values
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.derivatives import jacobian, loss_and_gradient, sensitivities
from grownets.optim.losses import NO_LINK, apply_link
from grownets.optim.objective import Objective

# A block of the Jacobian is 1 MB, and so stays in the cache.
_ENTRIES_AT_ONCE = 2**17
# Multiplications between two looks at the time: about a tenth of a second.
_WORK_AT_ONCE = 2e8
_GOLDEN = (math.sqrt(5) - 1) / 2


class NetworkObjective(Objective):
    """Its argument lists the weights, then the biases that `has_bias` marks (by default all)."""

    def __init__(
        self,
        network: Network,
        data: Dataset,
        link: int,
        decay: Decay,
        has_bias: Bools | None = None,
        tolerance: float = 1e-9,
    ) -> None:
        if data.weights is not None:
            data = data.subset(data.weights > 0)
        super().__init__(data, link, decay, tolerance)
        self._network = network
        self._x = np.require(data.x.T, np.float64, ["C", "W"])
        self._y = np.require(data.y.T, np.float64, ["C", "W"])
        self._weights = np.ones(self.rows) if data.weights is None else data.weights.astype(float)
        self._draws = 0
        links, units = len(network.weight), len(network.bias)
        has_bias = np.ones(units, dtype=bool) if has_bias is None else has_bias
        self.features = network.features
        self.free = np.flatnonzero(np.append(np.ones(links, dtype=bool), has_bias))
        """Where each entry of the argument stands among all weights and biases."""
        self.senders: Ints = np.append(network.source, np.full(units, -1))[self.free]
        """The node that each entry weighs, or -1 for a bias."""
        self.receivers: Ints = np.append(network.receiver, np.arange(units))[self.free]
        self.initial = self.vector(network)
        self.decayed = self.free < links + network.hidden_units
        self.groups = np.where(self.senders < self.features, self.senders + 1, 0)
        self.nonlinear = network.hidden_units > 0
        # An activation costs about 12 multiplications, and an output's link about 20.
        link_work = 0 if link == NO_LINK else 20 * self.outputs
        self.pass_work = self.rows * (links + 12 * units + link_work)

    def vector(self, network: Network) -> Floats:
        """The argument that stands for a network of this shape."""
        return np.append(network.weight, network.bias)[self.free]

    def network(self, vector: Floats) -> Network:
        wiring = self._wiring(vector)
        return replace(self._network, weight=wiring.weight, bias=wiring.bias)

    def _loss(self, vector: Floats) -> tuple[float, Floats]:
        wiring = self._wiring(vector)
        if self.pass_work <= _WORK_AT_ONCE:
            check_time()
            loss, gradient = loss_and_gradient(wiring, self.link, self._x, self._y, self._weights)
            return loss, gradient[self.free]
        at_once = math.ceil(self.rows * _WORK_AT_ONCE / self.pass_work / BLOCK) * BLOCK
        total = 0.0
        gradient = np.zeros(len(wiring.weight) + len(wiring.bias))
        for first in range(0, self.rows, at_once):
            check_time()
            block = slice(first, first + at_once)
            x, y = self._x[:, block].copy(), self._y[:, block].copy()
            loss, part = loss_and_gradient(wiring, self.link, x, y, self._weights[block])
            total += loss
            with np.errstate(all="ignore"):
                gradient += part
        return total, gradient[self.free]

    def hessian_diagonal(self, vector: Floats, rows: int | None = None) -> Floats:
        total = np.zeros(len(vector))
        for values, curvatures in self.curvatures(vector, rows):
            total += (values**2 @ curvatures.T)[self.senders, self.receivers]
        return total

    def jacobians(
        self, vector: Floats, rows: int | None = None, single_precision: bool = False
    ) -> Iterator[Floats]:
        at_once = max(_ENTRIES_AT_ONCE // max(len(vector), 1), 256) // self.outputs + 1
        kind, floor = (np.float32, 1e-15) if single_precision else (np.float64, 1e-100)
        for values, deltas in self._sensitivities(vector, rows, at_once):
            part: Floats = np.empty((len(vector), deltas[:, 0].size), kind)
            self.count_work(2 * part.size)
            jacobian(values, deltas, self.senders, self.receivers, floor, part)
            yield part

    def curvatures(self, vector: Floats, rows: int | None) -> Iterator[tuple[Floats, Floats]]:
        """Blocks of rows: the nodes' values, then 1s; and the curvature at each unit's input."""
        at_once = max(16 * _ENTRIES_AT_ONCE // (len(self._network.bias) * self.outputs), 16)
        for values, deltas in self._sensitivities(vector, rows, min(at_once, 2048)):
            ones = np.ones(values.shape[1])
            yield np.vstack([values, ones]), np.einsum("our,our->ur", deltas, deltas)

    def _sensitivities(
        self, vector: Floats, rows: int | None, at_once: int
    ) -> Iterator[tuple[Floats, Floats]]:
        wiring = self._wiring(vector)
        if rows is not None and rows < self.rows:
            x, scales = self._importance_sample(wiring, rows)
        else:
            x, scales = self._x, np.sqrt(self._weights)
        self.count_work(self.pass_work * (1 + self.outputs) * len(scales) / self.rows)
        for first in range(0, len(scales), at_once):
            check_time()
            block = slice(first, first + at_once)
            part = np.ascontiguousarray(x[:, block])
            yield sensitivities(wiring, self.link, part, self.outputs, scales[block])

    def _importance_sample(self, wiring: Wiring, rows: int) -> tuple[Floats, Floats]:
        """Other rows at each call, drawn by their curvature, and the roots of their weights."""
        importance = self._leverage * self._weights
        if self.link != NO_LINK:
            self.count_work(self.pass_work)
            predicted = last_values(wiring, self._x, self.outputs)
            apply_link(self.link, predicted)
            variances = (predicted * (1 - predicted)).sum(axis=0)
            importance = importance * (np.nan_to_num(variances) + 1e-4)
        probabilities = np.minimum(importance * (rows / importance.sum()), 1.0)
        certain = probabilities == 1.0
        if certain.any():
            rest = (rows - certain.sum()) / importance[~certain].sum()
            probabilities = np.where(certain, 1.0, np.minimum(importance * rest, 1.0))
        self._draws += 1
        # Steps of the golden ratio spread evenly, whatever order the rows are in.
        spots = np.arange(self.rows) * _GOLDEN + self._draws * math.sqrt(2)
        drawn = np.flatnonzero(spots - np.floor(spots) < probabilities)
        scales = probabilities[drawn] ** -0.5 * np.sqrt(self._weights[drawn])
        return self._x.take(drawn, axis=1), scales

    @cached_property
    def _leverage(self) -> Floats:
        """High for a row with much of some input's sum of squares, as a rare level's rows are."""
        squares = np.einsum("ij,ij->i", self._x, self._x) + 1e-300
        return np.asarray(np.einsum("ij,ij,i->j", self._x, self._x, 1 / squares) + 2 / self.rows)

    def _wiring(self, vector: Floats) -> Wiring:
        start, source, _, bias, table = self._network.wiring
        every = np.zeros(len(source) + len(bias))
        every[self.free] = vector
        return Wiring(start, source, every[: len(source)], every[len(source) :], table)
