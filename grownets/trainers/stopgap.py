"""What a run returns if its time ends before the trainer has given a network within the budget."""

import numpy as np

from grownets._util.interrupts import out_of_time
from grownets.models.activations.catalogue import LINEAR
from grownets.models.network import Network, Unit
from grownets.optim.decay import Decay
from grownets.optim.losses import NO_LINK, SIGMOID_LINK
from grownets.trainers.contract import Job
from grownets.trainers.fitting import Effort
from grownets.trainers.game_job import GameJob
from grownets.trainers.pruner import Pruner
from grownets.trainers.saliency import magnitude
from grownets.trainers.table_job import TableJob

# There is only a moment for pruning, so it takes few rows, large cuts and little retraining.
_ROWS = 2000
_FRACTION_PER_CUT = 0.25
_EPOCHS_PER_CUT = 3
_DECAY = 0.05


def stopgaps(job: Job, shown: list[Network]) -> list[Network]:
    """Networks to choose from, given the best that the trainer has shown, whatever their sizes."""
    if isinstance(job, GameJob):
        return [job.settle(constant(job))]
    assert isinstance(job, TableJob)
    if not shown and job.start is not None:
        shown = [job.start]
    return [constant(job), *(_cut_to_budget(job, network) for network in shown)]


def constant(job: Job) -> Network:
    """The network that gives the targets' mean, or in a game the score 0."""
    scores = np.zeros(job.outputs)
    if isinstance(job, TableJob):
        scores = job.training.mean_y
        if job.link != NO_LINK:
            prior = scores.clip(1e-9, 1 - 1e-9)
            scores = np.log(prior / (1 - prior) if job.link == SIGMOID_LINK else prior)
    units = [Unit(LINEAR, score, {}) for score in scores.tolist()]
    return Network.from_units(job.inputs, units, job.outputs)


def _cut_to_budget(job: TableJob, network: Network) -> Network:
    if job.budget is None:
        return network
    rows = np.random.default_rng(0).permutation(len(job.x))[:_ROWS]
    pruner = Pruner(job, job.training.subset(rows), Decay(_DECAY), Effort())
    while len(network.weight) and job.size(network) > job.budget:
        cut = pruner.cut(network, magnitude, 1.0 if out_of_time() else _FRACTION_PER_CUT)
        network = pruner.retrain(cut, _EPOCHS_PER_CUT)
    return network
