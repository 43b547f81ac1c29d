"""A model's penalised loss as a function of its parameters, which is all that optimizers see."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.losses import NO_LINK, dot

MATRIX_SPEEDUP = 8
"""How much faster a multiplication is inside a matrix product than in a pass through a network."""
# Python's own time for one evaluation, in multiplications. It keeps tiny fits from looking free.
_OVERHEAD = 5e5


class Objective(ABC):
    """Half the squared error, or the cross-entropy, summed over weighted rows, plus weight decay.

    A row of weight 2 counts as that row twice. An optimizer ends once an epoch gains less than the
    fraction `tolerance` of the value. Each kind of model has a subclass, which sets the attributes
    below and gives the loss and the Jacobian.
    """

    initial: Floats
    decayed: Bools
    """The entries that the decay applies to."""
    groups: Ints
    """Each entry's index in `Decay.multiples`."""
    nonlinear: bool
    """Whether the scores are nonlinear in the parameters."""
    pass_work: float
    """The multiplications in one pass over all rows."""

    def __init__(self, data: Dataset, link: int, decay: Decay, tolerance: float) -> None:
        self.rows, self.outputs = data.y.shape
        self.total_weight = float(self.rows if data.weights is None else data.weights.sum())
        self.link = link
        self.tolerance = tolerance
        self.damping: float | None = None
        """The damping of the last step that Levenberg-Marquardt took."""
        self._decay = decay
        self._penalties: Floats | None = None
        self._evaluations = 0
        self._work = 0.0

    @abstractmethod
    def _loss(self, vector: Floats) -> tuple[float, Floats]:
        """The loss without the decay, and its gradient."""

    @abstractmethod
    def jacobians(
        self, vector: Floats, rows: int | None = None, single_precision: bool = False
    ) -> Iterator[Floats]:
        """Column blocks of J, where J·Jᵀ is the Hessian, from about `rows` rows if given."""

    @property
    def decay(self) -> Decay:
        return self._decay

    @property
    def penalties(self) -> Floats:
        """Each entry's decay."""
        if self._penalties is None:
            rate, multiples = self._decay.rate, self._decay.multiples
            rates = rate if multiples is None else rate * multiples[self.groups]
            self._penalties = np.asarray(self.decayed * rates, np.float64)
        return self._penalties

    @property
    def evaluations(self) -> int:
        return self._evaluations

    @property
    def work(self) -> float:
        """About how many multiplications were made: a clock that is the same in every run."""
        return self._work

    def count_work(self, multiplications: float) -> None:
        self._work += multiplications

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        """The value, which is infinite where the model overflows, and the gradient."""
        self._evaluations += 1
        self._work += 2 * self.pass_work + _OVERHEAD
        loss, gradient = self._loss(vector)
        if not math.isfinite(loss + dot(gradient, gradient) + dot(vector, vector)):
            return math.inf, np.zeros_like(vector)
        pull = self.penalties * vector
        return loss + 0.5 * dot(pull, vector), gradient + pull

    def value(self, vector: Floats) -> float:
        """Without the gradient, which a subclass may then spare itself."""
        return self(vector)[0]

    def if_below(self, ceiling: float, vector: Floats) -> tuple[float, Floats] | None:
        """The value and the gradient, if the value is below `ceiling`."""
        value, gradient = self(vector)
        return (value, gradient) if value < ceiling else None

    def hessian(
        self, vector: Floats, rows: int | None = None, single_precision: bool = False
    ) -> Floats:
        """The Gauss-Newton Hessian without the decay, estimated from about `rows` rows if given."""
        total = np.zeros((len(vector), len(vector)))
        for part in self.jacobians(vector, rows, single_precision):
            total += part @ part.T
            self._work += part.size * len(part) / (2 * MATRIX_SPEEDUP)
        return total

    def hessian_diagonal(self, vector: Floats, rows: int | None = None) -> Floats:
        return np.asarray(sum((part**2).sum(axis=1) for part in self.jacobians(vector, rows)))

    def learn_decay(self, vector: Floats, value: float, determined: Floats) -> float:
        """Re-estimate the decay at `vector`. Returns the fraction by which the penalty moved."""
        before = self.penalties
        squares = vector**2 * self.decayed
        penalty = float(before @ squares)
        residuals = None
        if self.link == NO_LINK:
            # Each output's bias takes up one residual.
            residuals = max(2 * value - penalty, 0.0), (self.total_weight - 1) * self.outputs
        self._decay = self._decay.reestimated(
            determined * self.decayed, squares, self.groups, self.nonlinear, residuals
        )
        self._penalties = None
        return float(np.abs(self.penalties - before) @ squares / max(penalty, 1e-300))
