"""The two moves of pruning: cutting a network, and retraining what is left."""

import math
from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets.models.network import Network
from grownets.models.surgery import without_dead_units
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay, initial_decay
from grownets.optim.evidence import settle_decay
from grownets.optim.network_objective import NetworkObjective
from grownets.trainers.fitting import Effort, default_decay
from grownets.trainers.saliency import Criterion
from grownets.trainers.selection import best_of
from grownets.trainers.table_job import TableJob, TaskJob

TOLERANCE = 1e-3
"""Loose, because training goes on after the next cut."""

# Retries are costly, so an unsolved task gets them only for the last unit or two.
_NEAR_THE_BUDGET = 6
# For Gaussian weights, the median square is 0.45 of the mean square.
_SPARSE_MEDIAN = 0.05


@dataclass
class Pruner:
    """Works on the rows in `data`, and carries the decay from one network to the next."""

    job: TableJob
    data: Dataset
    decay: Decay
    effort: Effort
    tolerance: float = TOLERANCE

    @classmethod
    def suited_to(cls, job: TableJob, network: Network, effort: Effort) -> "Pruner":
        """On the job's training rows, with the decay that a trained network's weights imply."""
        decay = default_decay(job)
        if decay.learns and not network.hidden_units:
            decay = initial_decay(job.inputs, 0)
        if decay.learns and (network.hidden_units or _is_sparse(network)):
            decay = decay.per_input(job.inputs)
        objective = cls(job, job.training, decay, effort).objective(network)
        settle_decay(objective)
        effort.count(objective)
        # The weights that outlast a cut are the large ones, which would bias a ridge's decay down.
        decay = objective.decay if network.hidden_units else objective.decay.fixed()
        return cls(job, job.training, decay, effort)

    def smaller(
        self, network: Network, criterion: Criterion, fraction: float, epochs: int, retries: int
    ) -> Network:
        """A cut and retrained network.

        On a task, other single cuts are tried if the first leaves it unsolved, provided that it
        was solved or the budget is near.
        """
        job = self.job
        before = job.assess(network)
        tried = [self.retrain(self.cut(network, criterion, fraction), epochs)]
        near = job.budget is not None and 0 < before.size - job.budget <= _NEAR_THE_BUDGET
        if not (before.solved or (near and isinstance(job, TaskJob))):
            return tried[0]
        spared: list[int] = []

        def another(objective: NetworkObjective, removable: Bools, count: int) -> Floats:
            left = removable.copy()
            left[spared] = False
            vector = criterion(objective, left, count)
            spared.extend(np.flatnonzero(vector == 0))
            return vector

        while not job.assess(tried[-1]).solved and len(tried) <= retries:
            other = self.retrain(self.cut(network, another, 0.0), epochs)
            if job.size(other) >= before.size:
                break
            tried.append(other)
        return best_of(job, tried)

    def cut(self, network: Network, criterion: Criterion, fraction: float) -> Network:
        """The network less a `fraction` of its parameters, or just enough to meet the budget."""
        objective = self.objective(network)
        # A bias that the inputs' scaling would put back saves nothing.
        implied = self.job.implied_biases(network)
        fixed = np.append(np.zeros(len(network.weight), dtype=bool), implied)
        size = len(objective.initial)
        excess = size - (self.job.budget or 0)
        count = max(1, min(int(fraction * size), excess if excess > 0 else size))
        vector = criterion(objective, ~fixed[objective.free], count)
        self.effort.count(objective)
        return without_dead_units(objective.network(vector))

    def retrain(self, network: Network, epochs: int, work: float = math.inf) -> Network:
        objective = self.objective(network)
        network = self.effort.fit(objective, epochs, work)
        self.decay = objective.decay
        return network

    def objective(self, network: Network) -> NetworkObjective:
        """What retraining lowers. The caller counts its work."""
        has_bias = self.job.counted_biases(network)
        return NetworkObjective(
            network, self.data, self.job.link, self.decay, has_bias, self.tolerance
        )


def _is_sparse(linear: Network) -> bool:
    """Whether a few weights dwarf the rest."""
    squares = linear.weight**2
    return len(squares) > 0 and bool(np.median(squares) < _SPARSE_MEDIAN * squares.mean())
