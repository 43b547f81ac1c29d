"""Small networks that get every row right: grow until one does, prune while it still does."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grownets.models.network import Network
from grownets.optim.objective import Objective
from grownets.trainers.contract import Steps
from grownets.trainers.effort import Effort
from grownets.trainers.layers import random_layers
from grownets.trainers.pruner import Pruner
from grownets.trainers.saliency import brain_surgeon
from grownets.trainers.table_job import TableJob

_LAYERS = ((), (1,), (2,), (3,), (5,), (8,), (12,), (18,), (27,), (16, 8), (40,), (24, 12))
_DECAY = 1e-3
_EPOCHS_TO_GROW, _EPOCHS_FOR_A_CUT = 80, 5
_RETRIES = 3


def search_task(
    job: TableJob, rng: np.random.Generator, work: float, rounds: Sequence[str]
) -> Steps:
    """`rounds` gives each restart's activation."""
    search = _Search(job, rng, Pruner(job, job.x, job.y, _DECAY, Effort()))
    effort = search.pruner.effort
    for activation in rounds:
        for network in search.round(activation, work / 3):
            search.keep(network)
            yield effort.step(network)
        if effort.work > (work if search.has_solved else 4 * work):
            break
    for network in search.curve():
        yield effort.step(network, stage=True)
    return "no smaller network was found"


@dataclass
class _Search:
    job: TableJob
    rng: np.random.Generator
    pruner: Pruner
    best: dict[int, tuple[bool, float, Network]] = field(default_factory=dict)
    """For each size: whether it fails the task, its loss, and the network."""
    narrowest: dict[str, int] = field(default_factory=dict)
    """For each activation, the place in `_LAYERS` where its next round begins."""

    @property
    def has_solved(self) -> bool:
        return not all(fails for fails, *_ in self.best.values())

    def keep(self, network: Network) -> None:
        seen = self.job.assess(network)
        entry = (not seen.solved, seen.loss, network)
        self.best[seen.size] = min(self.best.get(seen.size, entry), entry, key=lambda e: e[:2])

    def curve(self) -> list[Network]:
        """The networks that beat every smaller one, largest first."""
        front: list[tuple[bool, float, Network]] = []
        for _, entry in sorted(self.best.items()):
            if not front or entry[:2] < front[-1][:2]:
                front.append(entry)
        return [network for *_, network in reversed(front)]

    def round(self, activation: str, work: float) -> Iterator[Network]:
        network = yield from self._grow(activation, work)
        while len(network.weight):
            network = self.pruner.smaller(network, brain_surgeon, 0.1, _EPOCHS_FOR_A_CUT, _RETRIES)
            yield network

    def _grow(self, activation: str, work: float) -> Generator[Network, None, Network]:
        job, effort, tried = self.job, self.pruner.effort, []
        end = effort.work + work
        for place in range(self.narrowest.get(activation, 0), len(_LAYERS)):
            start = self._start(_LAYERS[place], activation)
            objective = Objective(start, job.x, job.y, job.link, _DECAY)
            objective.tolerance = 1e-5
            tried.append(effort.fit(objective, _EPOCHS_TO_GROW, work))
            yield tried[-1]
            if job.assess(tried[-1]).solved or effort.work > end:
                self.narrowest[activation] = max(place - 1, 0)
                break
        return min(tried, key=lambda each: (not job.assess(each).solved, job.assess(each).loss))

    def _start(self, layers: tuple[int, ...], activation: str) -> Network:
        """The more units there are to each input, the finer the detail that they begin with."""
        direct = bool(self.rng.integers(2))
        network = random_layers(self.job, layers, activation, direct, self.rng)
        if not layers:
            return network
        gain = self.rng.uniform(1.0, 2.5) * layers[0] ** (1 / max(self.job.inputs, 2))
        weight, bias = network.weight.copy(), network.bias.copy()
        weight[: network.start[layers[0]]] *= gain
        bias[: layers[0]] *= gain
        return replace(network, weight=weight, bias=bias)
