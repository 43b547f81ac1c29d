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
from grownets.optim.derivatives import jacobian, loss_and_gradient, sensitivities
from grownets.optim.losses import NO_LINK, apply_link, dot

_ENTRIES_AT_ONCE = 2**17
# Multiplications between two looks at the time: about a tenth of a second.
_WORK_AT_ONCE = 2e8
_GOLDEN = (math.sqrt(5) - 1) / 2
MATRIX_SPEEDUP = 8
"""How much faster a multiplication is inside a matrix product than in a pass through a network."""


class Objective:
    """Half the squared error, or the cross-entropy, summed over rows, plus weight decay.

    Its argument lists the weights, then the biases that `has_bias` marks (by default all).
    `x` and `y` are (rows, columns). If `learns_decay`, the evidence sets the decay (MacKay 1992).
    """

    def __init__(
        self,
        network: Network,
        x: Floats,
        y: Floats,
        link: int,
        decay: float = 0.0,
        learns_decay: bool = False,
        has_bias: Bools | None = None,
    ) -> None:
        self._network, self.link = network, link
        self._x, self._y = (
            np.require(x.T, np.float64, ["C", "W"]),
            np.require(y.T, np.float64, ["C", "W"]),
        )
        self.rows, self.outputs = y.shape
        self.features = network.features
        self.decay, self.learns_decay = decay, learns_decay
        links, units = len(network.weight), len(network.bias)
        has_bias = np.ones(units, dtype=bool) if has_bias is None else has_bias
        self.free = np.flatnonzero(np.append(np.ones(links, dtype=bool), has_bias))
        """Where each entry of the argument stands among all weights and biases."""
        self.senders: Ints = np.append(network.source, np.full(units, -1))[self.free]
        """The node that each entry weighs, or -1 for a bias."""
        self.receivers: Ints = np.append(network.receiver, np.arange(units))[self.free]
        self.initial: Floats = np.append(network.weight, network.bias)[self.free]
        self.decayed: Floats = (self.free < links + network.hidden_units).astype(np.float64)
        """Each entry's multiple of `decay`: 0 for the outputs' biases, and at first 1 elsewhere."""
        self.groups: Ints | None = None
        """If set, the entries that share a number learn a decay of their own."""
        self.freedom = 0.0
        """The effective number of parameters, as found when the decay was last learnt."""
        self.selection = 0.0
        """How many more of them choosing among the `groups` was worth."""
        self.tolerance = 1e-9
        """An optimizer ends once an epoch gains less than this share of the value."""
        self.evaluations = 0
        self.work = 0.0
        """About how many multiplications were made: a clock that is the same in every run."""
        self.pass_work = self.rows * (links + 12 * units + 20 * (link != NO_LINK) * self.outputs)
        self._draws = 0

    @property
    def penalties(self) -> Floats:
        """Each entry's decay."""
        return self.decay * self.decayed

    def on_rows(self, network: Network, x: Floats, y: Floats) -> "Objective":
        """For a network of the same shape on other rows, with each decay held where it is."""
        has_bias = np.isin(np.arange(len(network.bias)), self.receivers[self.senders < 0])
        other = Objective(network, x, y, self.link, self.decay, has_bias=has_bias)
        other.decayed, other.tolerance = self.decayed, self.tolerance
        return other

    def network(self, vector: Floats) -> Network:
        wiring = self._wiring(vector)
        return replace(self._network, weight=wiring.weight, bias=wiring.bias)

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        """The value, which is infinite where the network overflows, and the gradient."""
        self.evaluations += 1
        self.work += 2 * self.pass_work + 5e5
        loss, gradient = self._loss_and_gradient(self._wiring(vector))
        if not math.isfinite(loss + dot(gradient, gradient) + dot(vector, vector)):
            return math.inf, np.zeros_like(vector)
        pull = self.penalties * vector
        return loss + 0.5 * dot(pull, vector), gradient[self.free] + pull

    def _loss_and_gradient(self, wiring: Wiring) -> tuple[float, Floats]:
        check_time()
        if self.pass_work <= _WORK_AT_ONCE:
            return loss_and_gradient(wiring, self.link, self._x, self._y)
        at_once = math.ceil(self.rows * _WORK_AT_ONCE / self.pass_work / BLOCK) * BLOCK
        total, gradient = 0.0, np.zeros(len(wiring.weight) + len(wiring.bias))
        for first in range(0, self.rows, at_once):
            check_time()
            x, y = (each[:, first : first + at_once].copy() for each in (self._x, self._y))
            loss, part = loss_and_gradient(wiring, self.link, x, y)
            total += loss
            with np.errstate(all="ignore"):
                gradient += part
        return total, gradient

    def hessian(self, vector: Floats, rows: int | None = None, rough: bool = False) -> Floats:
        """The Gauss-Newton Hessian without the decay, estimated from about `rows` rows if given.

        A `rough` one is summed in single precision, which is twice as fast.
        """
        total = np.zeros((len(vector), len(vector)))
        for part in self.jacobians(vector, rows, rough):
            total += part @ part.T
            self.work += part.size * len(part) / (2 * MATRIX_SPEEDUP)
        return total

    def hessian_diagonal(self, vector: Floats, rows: int | None = None) -> Floats:
        total = np.zeros(len(vector))
        for values, curvatures in self.curvatures(vector, rows):
            total += (values**2 @ curvatures.T)[self.senders, self.receivers]
        return total

    def jacobians(
        self, vector: Floats, rows: int | None = None, rough: bool = False
    ) -> Iterator[Floats]:
        """Column blocks of J, where J·Jᵀ is the Hessian."""
        at_once = max(_ENTRIES_AT_ONCE // max(len(vector), 1), 256) // self.outputs + 1
        kind, floor = (np.float32, 1e-15) if rough else (np.float64, 1e-100)
        for values, deltas in self._sensitivities(vector, rows, at_once):
            part: Floats = np.empty((len(vector), deltas[:, 0].size), kind)
            self.work += 2 * part.size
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
        x, emphasis = self._x, np.ones(self.rows)
        if rows is not None and rows < self.rows:
            x, emphasis = self._sample(wiring, rows)
        self.work += self.pass_work * (1 + self.outputs) * len(emphasis) / self.rows
        for first in range(0, len(emphasis), at_once):
            check_time()
            block = slice(first, first + at_once)
            part = np.ascontiguousarray(x[:, block])
            yield sensitivities(wiring, self.link, part, self.outputs, emphasis[block])

    def _sample(self, wiring: Wiring, rows: int) -> tuple[Floats, Floats]:
        """Other rows at each call, drawn by how much curvature they carry, and their emphasis."""
        worth = self._rarity
        if self.link != NO_LINK:
            self.work += self.pass_work
            chances = last_values(wiring, self._x, self.outputs)
            apply_link(self.link, chances)
            doubt = (chances * (1 - chances)).sum(axis=0)
            worth = worth * (np.nan_to_num(doubt) + 1e-4)
        shares = np.minimum(worth * (rows / worth.sum()), 1.0)
        if (sure := shares == 1.0).any():
            rest = (rows - sure.sum()) / worth[~sure].sum()
            shares = np.where(sure, 1.0, np.minimum(worth * rest, 1.0))
        self._draws += 1
        # Steps of the golden ratio spread evenly, whatever order the rows are in.
        spots = np.arange(self.rows) * _GOLDEN + self._draws * math.sqrt(2)
        drawn = np.flatnonzero(spots - np.floor(spots) < shares)
        return self._x.take(drawn, axis=1), shares[drawn] ** -0.5

    @cached_property
    def _rarity(self) -> Floats:
        """High for a row that holds much of some input's energy, as a rare level's rows do."""
        energy = np.einsum("ij,ij->i", self._x, self._x) + 1e-300
        return np.asarray(np.einsum("ij,ij,i->j", self._x, self._x, 1 / energy) + 2 / self.rows)

    def _wiring(self, vector: Floats) -> Wiring:
        start, source, _, bias, table = self._network.wiring
        every = np.zeros(len(source) + len(bias))
        every[self.free] = vector
        return Wiring(start, source, every[: len(source)], every[len(source) :], table)
