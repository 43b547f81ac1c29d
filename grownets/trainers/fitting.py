"""Fitting a job's networks by gradient: the default decay, and the count of work done."""

import math
from dataclasses import dataclass

from grownets.models.network import Network
from grownets.optim.decay import Decay
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.optimizers import minimise
from grownets.trainers.contract import Step
from grownets.trainers.table_job import TableJob, TaskJob

TASK_DECAY = Decay(1e-3)
"""Separable classes have no finite optimum, so even rows to memorise need a slight decay."""


def default_decay(job: TableJob, rate: float | None = None) -> Decay:
    """The user's `rate`, or else a learnt decay that begins low enough to spare trained weights."""
    if rate is not None:
        return Decay(rate)
    return TASK_DECAY if isinstance(job, TaskJob) else Decay(0.05, learns=True)


@dataclass
class Effort:
    """The totals of a run that trains many networks. `work` is as in `Objective`."""

    epochs: int = 0
    evaluations: int = 0
    work: float = 0.0

    def fit(
        self,
        objective: NetworkObjective,
        epochs: int,
        work: float = math.inf,
        optimizer: str = "auto",
    ) -> Network:
        """The network after at most `epochs` and about `work`."""
        vector, taken = minimise(objective, epochs, work, optimizer)
        self.epochs += taken
        self.count(objective)
        return objective.network(vector)

    def count(self, objective: NetworkObjective) -> None:
        """Add an objective that is no longer in use."""
        self.evaluations += objective.evaluations
        self.work += objective.work

    def step(self, network: Network, stage: bool = False, final: Network | None = None) -> Step:
        return Step(network, self.epochs, self.evaluations, stage=stage, final=final)
