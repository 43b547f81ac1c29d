"""The rows that a formula is fitted to, and its fit."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.deconstruction.formulas import kernels
from grownets.deconstruction.formulas.drafts import Draft
from grownets.deconstruction.formulas.tapes import Tape
from grownets.deconstruction.formulas.trees import as_draft, enlarged

# Rows to a block, at most. A formula's nodes for one block then stay in the nearest caches.
_BLOCK = 256
TOLERANCE = 5e-4
"""A fit ends once it promises less than this part of the loss. A symbol must gain far more."""


class Fit(NamedTuple):
    """A tape's fitted constants. `gram` starts with the Gauss-Newton Hessian of those in `free`."""

    tape: Tape
    constants: Floats
    loss: float
    free: Ints
    gram: Floats

    @property
    def draft(self) -> Draft:
        return as_draft(self.tape.tree, self.constants)

    @property
    def fitted_tape(self) -> Tape:
        return Tape(enlarged(self.tape.tree, self.constants, 0))


def whitener(gram: Floats, count: int) -> Floats:
    """A matrix W with W.T @ W the inverse of the first `count` rows and columns of `gram`."""
    out = np.zeros((count, count))
    kernels.invert_root(gram, out)
    return out


class Derivatives(NamedTuple):
    """Arrays with rows along the last axis."""

    values: Floats
    """Of each node."""
    slopes: Floats
    """The output's derivative in each node."""
    jacobian: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that one output is fitted to.

    The loss is the weighted mean of the squared error or, if `logistic`, of the deviance.
    """

    x: Floats
    """(columns, rows)."""
    y: Floats
    weights: Floats
    offsets: Floats
    """Added to the formula's value."""
    limits: Floats
    """(columns, 2): the box in which a formula must have no pole."""
    logistic: bool = False
    unit: float = 1.0
    """The square of a typical constant, or about 0 if the columns are not scaled."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> "Sample":
        return replace(
            self,
            x=self.x[:, rows],
            y=self.y[rows],
            weights=self.weights[rows],
            offsets=self.offsets[rows],
        )

    @cached_property
    def _columns(self) -> Floats:
        logs = np.log(self.x, out=np.full(self.x.shape, kernels.LOG_OF_ZERO), where=self.x > 0)
        return np.ascontiguousarray([self.x, logs])

    @cached_property
    def _targets(self) -> Floats:
        return np.array([self.y, np.sqrt(self.weights / self.weights.sum()), self.offsets])

    @cached_property
    def blocks(self) -> tuple[Floats, Floats]:
        """Equal blocks, each a multiple of 32 rows. The rows that pad them have no weight."""
        count = math.ceil(len(self) / _BLOCK)
        rows = np.arange(count * 32 * math.ceil(len(self) / count / 32))
        targets = self._targets[:, rows % len(self)]
        targets[1, len(self) :] = 0.0
        x = self._columns[:, :, rows % len(self)].reshape(2, len(self.x), count, len(rows) // count)
        return x.transpose(2, 0, 1, 3).copy(), targets.reshape(3, count, -1).swapaxes(0, 1).copy()

    def is_regular(self, tape: Tape) -> bool:
        return kernels.is_regular(tape.code, tape.values, self.limits)

    def differentiate(self, tape: Tape) -> Derivatives:
        nodes = (len(tape.code), len(self))
        out = Derivatives(np.empty(nodes), np.empty(nodes), np.empty((len(tape.values), len(self))))
        kernels.sweep(tape.code, tape.values, self._columns, *out)
        return out

    def evaluate(self, draft: Draft) -> Floats:
        values: Floats = self.differentiate(Tape.of(draft)).values[-1 if draft else 0]
        return values

    def residuals(self, scores: Floats) -> Floats:
        """(3, rows): the weighted residual, the root of the weight, and the part of the loss."""
        out = np.empty((3, len(self)))
        kernels.residuals(scores, self._targets, self.logistic, out)
        return out

    def loss(self, draft: Draft) -> float:
        return float(self.residuals(self.evaluate(draft))[2].sum())

    def fit(
        self,
        tape: Tape,
        passes: int = 12,
        tolerance: float = TOLERANCE,
        start: Floats | None = None,
        free: Ints | None = None,
    ) -> Fit:
        """Fit by Levenberg-Marquardt. `free` keeps the order of `tape.free`, its default."""
        constants = (tape.values if start is None else start).copy()
        linear = tape.linear
        if free is None:
            free = tape.free
        else:
            linear = int(np.isin(tape.free[:linear], free).sum())
        width = len(free) + kernels.GRAM_PADDING
        gram = np.zeros((width, width))
        loss, _ = kernels.levenberg_marquardt(
            tape.code,
            constants,
            free,
            0 if self.logistic else linear,
            *self.blocks,
            self.limits,
            self.logistic,
            passes,
            tolerance,
            math.inf,
            self.unit,
            gram,
        )
        return Fit(tape, constants, loss, free, gram)
