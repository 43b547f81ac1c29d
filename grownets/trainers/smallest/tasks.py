"""Small networks that get every row right: grow until one does, prune while it still does."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from grownets.models.network import Network
from grownets.optim.network_objective import NetworkObjective
from grownets.trainers import selection
from grownets.trainers.contract import Steps
from grownets.trainers.fitting import TASK_DECAY, Effort
from grownets.trainers.layers import random_layers
from grownets.trainers.pruner import Pruner
from grownets.trainers.saliency import brain_surgeon
from grownets.trainers.table_job import TableJob

# Each has about half as many units again as the last, so that few fits span all sizes.
_LAYERS = ((), (1,), (2,), (3,), (5,), (8,), (12,), (18,), (27,), (16, 8), (40,), (24, 12))
_EPOCHS_TO_GROW = 80
_EPOCHS_PER_CUT = 5
_RETRIES = 3


def search_task(
    job: TableJob, rng: np.random.Generator, work: float, rounds: Sequence[str]
) -> Steps:
    """`rounds` gives each restart's activation."""
    effort = Effort()
    search = _TaskSearch(job, rng, Pruner(job, job.training, TASK_DECAY, effort))
    found = []
    for activation in rounds:
        for network in search.round(activation, work / 3):
            found.append(selection.candidate(job, network))
            yield effort.step(network)
        if effort.work > (work if any(each.solved for each in found) else 4 * work):
            break
    for network in selection.size_curve(found):
        yield effort.step(network, stage=True)
    return "no smaller network was found"


@dataclass
class _TaskSearch:
    job: TableJob
    rng: np.random.Generator
    pruner: Pruner

    def round(self, activation: str, work: float) -> Iterator[Network]:
        network = yield from self._grow(activation, work)
        while len(network.weight):
            network = self.pruner.smaller(network, brain_surgeon, 0.1, _EPOCHS_PER_CUT, _RETRIES)
            yield network

    def _grow(self, activation: str, work: float) -> Generator[Network, None, Network]:
        job, effort = self.job, self.pruner.effort
        end = effort.work + work
        tried = []
        for layers in _LAYERS:
            # Some smallest solutions, such as XOR's with one tanh unit, need skip links.
            direct = bool(self.rng.integers(2))
            start = random_layers(job, layers, activation, direct, self.rng)
            objective = NetworkObjective(start, job.training, job.link, TASK_DECAY, tolerance=1e-5)
            tried.append(effort.fit(objective, _EPOCHS_TO_GROW, work))
            yield tried[-1]
            if job.assess(tried[-1]).solved or effort.work > end:
                break
        return selection.best_of(job, tried)
