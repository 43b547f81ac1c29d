"""How a growing method chooses its inputs, and among its networks, on a table."""

import math

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.network import Network
from grownets.optim.objective import Objective
from grownets.optim.optimizers import minimise
from grownets.trainers.choice import DEFAULT_SLACK
from grownets.trainers.table_job import TableJob

_STANDARD_ERRORS = 1.5
_REFIT_EPOCHS = 6
_ROWS_PER_INPUT, _EASING = 4, 0.3


def varying_inputs(x: Floats) -> Ints:
    """The inputs worth a link. The rows say nothing about what a constant one should do."""
    return np.flatnonzero(x.min(axis=0) < x.max(axis=0))


def generalises(job: TableJob) -> bool:
    """False where the rows are to be learnt by heart: a task, or a tiny table of classes."""
    return job.validates or not (job.classifies or job.exhaustive)


def outgrown(job: TableJob, network: Network) -> bool:
    """Whether, with no validation rows, the network is too large for the rows to vouch for."""
    return generalises(job) and not job.validates and _information(job, network) == math.inf


def displaces(job: TableJob, network: Network, pick: Network, plane: Network) -> bool:
    """Whether a later network should replace the pick.

    Among many networks some beat the plane on a few validation rows by luck, so the lead over the
    plane must be a clear one.
    """
    if not job.validates:
        return _information(job, network) < _information(job, pick)
    held, new = job.assess(pick).deciding_loss, job.assess(network)
    gains = new.deciding_loss < held * (1 - DEFAULT_SLACK) - job.resolution
    if not gains or new.size > (job.budget or math.inf):
        return False
    ours, planes = (
        np.mean((job.predictions(each, job.validation_x) - job.validation_y) ** 2, axis=1)
        for each in (network, plane)
    )
    leads = planes - ours
    return bool(leads.mean() * math.sqrt(len(leads) - 1) > _STANDARD_ERRORS * leads.std())


def all_rows(job: TableJob) -> tuple[Floats, Floats]:
    """The training and validation rows together, laid out like `job.x` and `job.y`."""
    return np.hstack([job.x.T, job.validation_x.T]).T, np.hstack([job.y.T, job.validation_y.T]).T


def refit_decay(job: TableJob, learnt: float) -> float:
    """The decay for a last fit, given the one that the evidence set.

    The evidence rests on a Gaussian around the best weights. The classes of a wide table nearly
    separate, which allows far larger weights than that suggests, so there it asks for too much.
    """
    wide = job.inputs * _ROWS_PER_INPUT > len(job.x)
    return learnt * _EASING if job.classifies and job.validates and wide else learnt


def refitted_whole(job: TableJob, network: Network, decay: float) -> Network:
    """The network after a few epochs on the validation rows too."""
    objective = Objective(network, *all_rows(job), job.link, decay)
    with np.errstate(all="ignore"):
        return objective.network(minimise(objective, _REFIT_EPOCHS)[0])


def _information(job: TableJob, network: Network) -> float:
    """Akaike's criterion with the correction for few rows. Lower is better."""
    values, assessment = job.y.size, job.assess(network)
    loss, size = assessment.loss, assessment.size
    if size >= values - 1 or size > (job.budget or math.inf):
        return math.inf
    return values * (math.log(loss + job.resolution) + 2 * size / (values - size - 1))
