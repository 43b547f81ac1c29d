"""The optimizers by name."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from grownets._util.arrays import Floats
from grownets._util.interrupts import abandoned_at, current_deadline
from grownets.optim.first_order import momentum, quickprop
from grownets.optim.objective import Objective
from grownets.optim.second_order import hessian_rows, lbfgs, levenberg_marquardt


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

# A Hessian is cheap below about a twentieth of a second, or 200 passes, and 32 MB.
_MAX_WORK_FOR_A_HESSIAN = 5e8
# A caller's check of the weights costs about as much as an epoch.
_EPOCHS_PER_CHECK = 4


def choose_optimizer(name: str, objective: Objective) -> Optimizer:
    """`auto` is Levenberg-Marquardt while an epoch of it is cheap, and L-BFGS beyond that."""
    if name == "auto":
        size = len(objective.initial)
        work = size**2 * (hessian_rows(objective) * objective.outputs + 2 * size)
        cheap = work <= max(_MAX_WORK_FOR_A_HESSIAN, 200 * objective.pass_work) and size <= 2000
        name = "levenberg-marquardt" if cheap else "lbfgs"
    return OPTIMIZERS[name]


def minimise(
    objective: Objective,
    epochs: int,
    work: float = math.inf,
    name: str = "auto",
    is_enough: Callable[[Floats], bool] | None = None,
) -> tuple[Floats, int]:
    """The weights after `epochs` of Levenberg-Marquardt or their like, and the epochs taken.

    If the time runs out, they are those of the last whole epoch. `is_enough` is asked every few
    epochs whether the weights will do.
    """
    vector = objective.initial
    taken = 0
    if len(vector):
        optimizer = choose_optimizer(name, objective)
        with abandoned_at(current_deadline()):
            for moved in islice(optimizer.epochs(objective), epochs * optimizer.pace):
                vector = moved
                taken += 1
                if objective.work > work:
                    break
                is_due = taken % (_EPOCHS_PER_CHECK * optimizer.pace) == 0
                if is_enough is not None and is_due and is_enough(vector):
                    break
    return vector, taken
