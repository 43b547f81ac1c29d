"""Gradient tuning of a few genomes in each generation. Their children inherit what they learn."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.network import Network
from grownets.optim.decay import initial_decay
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.optimizers import minimise
from grownets.trainers.fitting import default_decay
from grownets.trainers.table_job import TableJob

# The first tuning fits a linear model to convergence. Later ones go on from inherited weights.
_FIRST_EPOCHS = 60
_EPOCHS = 3
# A tuning costs no more than about this many evaluations, unless the table is small.
_MAX_PASSES = 60
_MIN_WORK = 5e6


class Tuned(NamedTuple):
    network: Network
    decay: float
    evaluations: int


def worth_tuning(losses: Floats, sizes: Floats) -> list[int]:
    """For each row of `sizes`, the fittest genome that is larger than the champion, if any is.

    New structure is a handicap until its weights are tuned, so selection alone would reject it.
    """
    ranked = np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]
    if not len(ranked):
        return []
    larger = sizes[:, ranked] > sizes[:, ranked[:1]]
    return sorted(set(ranked[larger.argmax(axis=1)].tolist()))


def tune(job: TableJob, network: Network, decay: float | None) -> Tuned:
    """A few epochs from the `decay` that the last tuning reached. The first runs to the end."""
    start = default_decay(job)
    if decay is not None:
        start = replace(start, rate=decay)
    elif start.learns:
        start = initial_decay(job.inputs, network.hidden_units)
    objective = NetworkObjective(network, job.training, job.link, start)
    epochs = _FIRST_EPOCHS
    work = math.inf
    if decay is not None:
        epochs = _EPOCHS
        work = _MIN_WORK + _MAX_PASSES * objective.pass_work
    # Activations such as exp and inv can overflow on the way.
    with np.errstate(all="ignore"):
        vector, _ = minimise(objective, epochs, work)
    return Tuned(objective.network(vector), objective.decay.rate, objective.evaluations)
