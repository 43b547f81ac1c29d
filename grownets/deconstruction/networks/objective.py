"""A student's loss on a sample, for the shared optimizers."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.networks.losses import QuadraticLoss
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask, TeacherSample
from grownets.models.wiring import Wiring, last_values
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.derivatives import directional_sensitivities, jacobian, loss_and_gradient
from grownets.optim.losses import NO_LINK
from grownets.optim.objective import Objective

# The loss is about 1 where the tolerance is met. This decay only settles what it leaves open.
_DECAY = 1e-3
# Before pruning, the penalty is on the weights' mean size. It drives out those that others can
# stand in for, which Optimal Brain Surgeon sees only to second order: results are a fifth smaller.
_SPARSITY = 1.5
_SMALL_WEIGHT = 0.02
# The Hessian only steers, so it is estimated from so many terms for each parameter.
_TERMS_A_PARAMETER = 3
_MIN_TERMS = 200


class Linearised(NamedTuple):
    """The weighted terms of a Gauss-Newton Hessian. They run along the last axis."""

    senders: Floats
    """The value of what each column of the student's matrix weighs."""
    deltas: Floats
    """The derivative by each unit's net input."""
    residuals: Floats
    """The gradient is the Jacobian times these."""


class StudentObjective(Objective):
    """Its argument lists the student's `entries`."""

    def __init__(
        self,
        student: Student,
        task: DistillationTask,
        sample: TeacherSample,
        squarings: int,
        sparse: bool,
    ) -> None:
        # The task holds what is wanted, so the targets here are never read.
        rows = Dataset(sample.x.T, np.zeros((sample.length, 1)))
        super().__init__(rows, NO_LINK, Decay(_DECAY), 1e-3)
        self.student = student
        self._sparse = sparse
        self._point_loss = task.loss
        self._sample = sample
        self._squarings = squarings
        self._rng = task.goal.rng
        self._links = len(student.wiring.source)
        self._last: tuple[Floats, Floats, QuadraticLoss] | None = None
        self.initial = student.matrix[student.entries]
        self.decayed = student.entries[1] >= 0
        self.pass_work = sample.length * student.size

    @cached_property
    def penalties(self) -> Floats:
        if not self._sparse:
            return super().penalties
        # Squares that are weighed so add up to about the sum of the sizes.
        rate = _SPARSITY / (50 + len(self.initial))
        return np.asarray(self.decayed * rate / (np.abs(self.initial) + _SMALL_WEIGHT))

    def value(self, vector: Floats) -> float:
        value = self._expanded(vector)[1].value + 0.5 * float(self.penalties @ vector**2)
        return value if math.isfinite(value) else math.inf

    def if_below(self, ceiling: float, vector: Floats) -> tuple[float, Floats] | None:
        """A step that fails is spared the gradient, which costs more than the value."""
        if self.value(vector) >= ceiling:
            return None
        return super().if_below(ceiling, vector)

    def linearised(self, vector: Floats) -> Linearised:
        """The terms of most weight, and a sample of the others that stands for them all."""
        expansion = self._expanded(vector)[1]
        curvatures = expansion.curvatures.ravel()
        terms = np.flatnonzero(curvatures)
        weights = curvatures[terms]
        count = _MIN_TERMS + _TERMS_A_PARAMETER * len(vector)
        probabilities = _inclusion_probabilities(weights, count)
        drawn = np.diff(np.floor(probabilities.cumsum() + self._rng.random()), prepend=0) > 0
        outputs, points = np.divmod(terms[drawn], self._sample.length)
        roots = np.sqrt(weights[drawn] / probabilities[drawn])
        seeds = np.zeros((self.student.outputs, len(points)))
        seeds[outputs, np.arange(len(points))] = roots
        if expansion.rivals is not None:
            seeds[expansion.rivals[points], np.arange(len(points))] = -roots
        x = np.asarray(self._sample.x.take(points, axis=1))
        values, deltas = directional_sensitivities(self._wiring(vector), x, seeds)
        values = values[: self.student.matrix.shape[1]]
        values[-1] = 1.0
        return Linearised(
            values, deltas, expansion.slopes[outputs, points] * roots / weights[drawn]
        )

    def jacobian_of(self, terms: Linearised) -> Floats:
        """In single precision, which is twice as fast and will do for damped steps."""
        units, senders = self.student.entries
        part: Floats = np.empty((len(units), len(terms.residuals)), np.float32)
        jacobian(terms.senders, terms.deltas[None], senders, units, 1e-15, part)
        return part

    def jacobians(
        self, vector: Floats, rows: int | None = None, single_precision: bool = False
    ) -> Iterator[Floats]:
        yield self.jacobian_of(self.linearised(vector))

    def _loss(self, vector: Floats) -> tuple[float, Floats]:
        scores, expansion = self._expanded(vector)
        points = np.flatnonzero(expansion.slopes.any(axis=0))
        # The squared error from these targets has the same gradient.
        targets = (scores - expansion.slopes).take(points, axis=1)
        x = self._sample.x.take(points, axis=1)
        every = loss_and_gradient(self._wiring(vector), NO_LINK, x, targets, np.ones(len(points)))[
            1
        ]
        biased = self.student.entries[0][self._links :]
        return expansion.value, np.append(every[: self._links], every[self._links + biased])

    def _expanded(self, vector: Floats) -> tuple[Floats, QuadraticLoss]:
        if self._last is None or self._last[0] is not vector:
            scores = last_values(self._wiring(vector), self._sample.x, self.student.outputs)
            expansion = self._point_loss.expansion(scores, self._sample.wanted, self._squarings)
            self._last = vector, scores, expansion
        return self._last[1:]

    def _wiring(self, vector: Floats) -> Wiring:
        bias = np.zeros(len(self.student.matrix))
        bias[self.student.entries[0][self._links :]] = vector[self._links :]
        return self.student.wiring._replace(weight=vector[: self._links].copy(), bias=bias)


def _inclusion_probabilities(weights: Floats, count: int) -> Floats:
    """In proportion to the weights but at most 1, and with a sum of about `count`."""
    if len(weights) <= count:
        return np.ones(len(weights))
    probabilities = weights / weights.sum()
    for _ in range(4):
        probabilities = np.minimum(probabilities * (count / probabilities.sum()), 1.0)
    return np.asarray(probabilities)
