"""The optimizers by name."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from grownets.interrupts import abandoned_at, current_deadline
from grownets.models.arrays import Bools, Floats
from grownets.models.network import Network
from grownets.trainers.optimizers.first_order import momentum, quickprop
from grownets.trainers.optimizers.objective import Objective
from grownets.trainers.optimizers.second_order import hessian_rows, lbfgs, levenberg_marquardt
from grownets.trainers.table_job import TableJob


class Optimizer(NamedTuple):
    epochs: Callable[[Objective], Iterator[Floats]]
    """Yields the weights after each epoch, and ends when they have converged."""
    pace: int
    """About how many of its epochs do the work of one of Levenberg-Marquardt's."""


OPTIMIZERS = {
    "levenberg-marquardt": Optimizer(levenberg_marquardt, 1),
    "lbfgs": Optimizer(lbfgs, 6),
    "quickprop": Optimizer(quickprop, 12),
    "momentum": Optimizer(momentum, 12),
}
OPTIMIZER_NAMES = ("auto", *OPTIMIZERS)

_MOST_WORK_FOR_A_HESSIAN = 5e8


def choose_optimizer(name: str, objective: Objective) -> Optimizer:
    """`auto` is Levenberg-Marquardt while an epoch of it is cheap, and L-BFGS beyond that."""
    if name == "auto":
        size = len(objective.initial)
        work = size**2 * (hessian_rows(objective) * objective.outputs + 2 * size)
        cheap = work <= max(_MOST_WORK_FOR_A_HESSIAN, 200 * objective.pass_work) and size <= 2000
        name = "levenberg-marquardt" if cheap else "lbfgs"
    return OPTIMIZERS[name]


def minimise(
    objective: Objective, epochs: int, work: float = math.inf, name: str = "auto"
) -> tuple[Floats, int]:
    """The weights after `epochs` of Levenberg-Marquardt or their like, and the epochs taken.

    If the time runs out, they are those of the last whole epoch.
    """
    vector, taken = objective.initial, 0
    if len(vector):
        optimizer = choose_optimizer(name, objective)
        with abandoned_at(current_deadline()):
            for moved in islice(optimizer.epochs(objective), epochs * optimizer.pace):
                vector, taken = moved, taken + 1
                if objective.work > work:
                    break
    return vector, taken


def training_objective(
    job: TableJob, network: Network, decay: float | None = None, has_bias: Bools | None = None
) -> Objective:
    """The job's objective. Without a `decay` it is learnt, unless rows are to be memorised."""
    memorises = job.classifies and not job.validates
    start = decay if decay is not None else 1e-3 if memorises else 0.05
    learns = decay is None and not memorises
    return Objective(network, job.x, job.y, job.link, start, learns, has_bias)
