"""The two moves of pruning: cutting a network, and retraining what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets.models.network import Network
from grownets.models.surgery import without_dead_units
from grownets.optim.evidence import first_decay, relevance_groups, settle_decay
from grownets.optim.objective import Objective
from grownets.trainers.effort import Effort
from grownets.trainers.objectives import training_objective
from grownets.trainers.saliency import Criterion
from grownets.trainers.table_job import TableJob

_NEAR_THE_BUDGET = 6
_SPARSE_MEDIAN = 0.05
_PERSISTENCE = 5
"""How many times longer a second try is retrained."""


@dataclass
class Pruner:
    """Works on the rows `x` and `y`, and carries the decay from one network to the next."""

    job: TableJob
    x: Floats
    y: Floats
    decay: float
    effort: Effort
    learns_decay: bool = False
    multiples: Floats | None = None
    """If set, each of `relevance_groups` has this multiple of the decay."""

    @classmethod
    def suited_to(cls, job: TableJob, network: Network, effort: Effort) -> "Pruner":
        """On the job's training rows, with the decay that a trained network's weights imply."""
        plain = training_objective(job, network)
        pruner = cls(job, job.x, job.y, plain.decay, effort, plain.learns_decay)
        if plain.learns_decay and (network.hidden_units or _is_sparse(network)):
            pruner.multiples = np.ones(job.inputs + 1)
        if plain.learns_decay and not network.hidden_units:
            pruner.decay = first_decay(job.y.size, job.inputs, 0)
        objective = pruner._objective(network)
        settle_decay(objective)
        pruner._remember(objective)
        effort.count(objective)
        # The weights that outlast a cut are the large ones, and would talk a plane's decay down.
        return pruner if network.hidden_units else pruner.held()

    def held(self) -> "Pruner":
        """A copy that keeps the decay where it is now."""
        multiples = None if self.multiples is None else self.multiples.copy()
        return replace(self, learns_decay=False, multiples=multiples)

    def smaller(
        self, network: Network, criterion: Criterion, share: float, epochs: int, retries: int
    ) -> Network:
        """A cut and retrained network.

        Where rows are to be memorised, other single cuts are tried if the first leaves the task
        unsolved, provided that it was solved or the budget is near.
        """
        job, before = self.job, self.job.assess(network)
        tried = [self.retrain(self.cut(network, criterion, share), epochs)]
        near = job.budget is not None and 0 < before.size - job.budget <= _NEAR_THE_BUDGET
        if not (before.solved or (near and job.classifies and not job.validates)):
            return tried[0]
        spared: list[int] = []

        def another(objective: Objective, removable: Bools, count: int) -> Floats:
            left = removable.copy()
            left[spared] = False
            vector = criterion(objective, left, count)
            spared.extend(np.flatnonzero(vector == 0))
            return vector

        while not job.assess(tried[-1]).solved and len(tried) <= retries:
            other = self.retrain(self.cut(network, another, 0.0), _PERSISTENCE * epochs)
            if job.assess(other).size >= before.size:
                break
            tried.append(other)
        return min(tried, key=lambda each: (not job.assess(each).solved, job.assess(each).loss))

    def cut(self, network: Network, criterion: Criterion, share: float) -> Network:
        """The network less a `share` of its parameters, or less just enough to meet the budget."""
        objective, job = self._objective(network), self.job
        # A bias that the inputs' scaling would put back saves nothing.
        fixed = np.append(np.zeros(len(network.weight), dtype=bool), job.implied_biases(network))
        size = len(objective.initial)
        excess = size - (job.budget or 0)
        count = max(1, min(int(share * size), excess if excess > 0 else size))
        vector = criterion(objective, ~fixed[objective.free], count)
        self.effort.count(objective)
        return without_dead_units(objective.network(vector))

    def retrain(self, network: Network, epochs: int, work: float = math.inf) -> Network:
        objective = self._objective(network)
        network = self.effort.fit(objective, epochs, work)
        self._remember(objective)
        return network

    def _objective(self, network: Network) -> Objective:
        job, has_bias = self.job, self.job.counted_biases(network)
        objective = Objective(
            network, self.x, self.y, job.link, self.decay, self.learns_decay, has_bias
        )
        objective.tolerance = 1e-3
        if self.multiples is not None:
            objective.groups = relevance_groups(objective)
            objective.decayed *= self.multiples[objective.groups]
        return objective

    def _remember(self, objective: Objective) -> None:
        self.decay = objective.decay
        if self.multiples is not None and objective.groups is not None:
            decays = objective.decayed > 0
            self.multiples[objective.groups[decays]] = objective.decayed[decays]


def _is_sparse(plane: Network) -> bool:
    """Whether a few weights dwarf the rest."""
    squares = plane.weight**2
    return len(squares) > 0 and bool(np.median(squares) < _SPARSE_MEDIAN * squares.mean())
