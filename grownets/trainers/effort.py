"""Training that keeps count of the work done."""

import math
from dataclasses import dataclass

from grownets.models.network import Network
from grownets.optim.objective import Objective
from grownets.optim.optimizers import minimise
from grownets.trainers.contract import Step


@dataclass
class Effort:
    """The totals of a run that trains many networks. `work` is as in `Objective`."""

    epochs: int = 0
    evaluations: int = 0
    work: float = 0.0

    def fit(
        self, objective: Objective, epochs: int, work: float = math.inf, optimizer: str = "auto"
    ) -> Network:
        """The network after at most `epochs` and about `work`."""
        vector, taken = minimise(objective, epochs, work, optimizer)
        self.epochs += taken
        self.count(objective)
        return objective.network(vector)

    def count(self, objective: Objective) -> None:
        """Add an objective that is no longer in use."""
        self.evaluations += objective.evaluations
        self.work += objective.work

    def step(self, network: Network, stage: bool = False, final: Network | None = None) -> Step:
        return Step(network, self.epochs, self.evaluations, stage=stage, final=final)
