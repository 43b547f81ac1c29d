"""The objective that a job's networks are trained on."""

from grownets._util.arrays import Bools
from grownets.models.network import Network
from grownets.optim.objective import Objective
from grownets.trainers.table_job import TableJob


def training_objective(
    job: TableJob, network: Network, decay: float | None = None, has_bias: Bools | None = None
) -> Objective:
    """The job's objective. Without a `decay` it is learnt, unless rows are to be memorised."""
    memorises = job.classifies and not job.validates
    start = decay if decay is not None else 1e-3 if memorises else 0.05
    learns = decay is None and not memorises
    return Objective(network, job.x, job.y, job.link, start, learns, has_bias)
