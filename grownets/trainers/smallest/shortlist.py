"""Choosing among pruned networks, when the validation rows are too few to rank them alone."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.network import Network
from grownets.trainers.table_job import TableJob

_ROWS_WORTH_HALF = 100


class _Entry(NamedTuple):
    size: int
    loss: float
    network: Network


class Shortlist:
    """Ranks networks that were made from one `reference`, a function from rows to predictions.

    A network's loss is estimated twice: on the validation rows, and as the reference's loss there
    plus its distance from the reference on the `probes`. The second has no noise from the targets,
    so it counts for more the fewer the validation rows are, and the more uneven their classes.
    """

    def __init__(
        self, job: TableJob, reference: Callable[[Floats], Floats], probes: Floats
    ) -> None:
        self._job, self._probes = job, probes
        self._entries: list[_Entry] = []
        rows = len(job.validation_x) * job.evenness
        self._trust = rows / (rows + _ROWS_WORTH_HALF)
        x, y = (job.validation_x, job.validation_y) if rows else (job.x, job.y)
        self._reference_loss = float(np.mean((reference(x) - y) ** 2))
        self._constant_loss = float(np.mean((job.y.mean(axis=0) - y) ** 2))
        self._expected = reference(probes)

    def offer(self, network: Network) -> None:
        job = self._job
        if not len(self._probes):
            return
        distance = float(np.mean((job.predictions(network, self._probes) - self._expected) ** 2))
        seen = job.assess(network)
        loss = self._trust * seen.deciding_loss
        loss += (1 - self._trust) * (self._reference_loss + distance)
        if math.isfinite(loss):
            self._entries.append(_Entry(seen.size, loss, network))

    @property
    def curve(self) -> list[Network]:
        """The networks that beat every smaller one, largest first."""
        return [entry.network for entry in reversed(self._front())]

    def pick(self) -> Network | None:
        """The smallest that is as good as the best, or the best within the budget."""
        budget = self._job.budget
        front = [entry for entry in self._front() if entry.size <= (budget or math.inf)]
        if not front:
            return None
        best = front[-1].loss
        margin = self._job.margin(best, self._constant_loss)
        limit = best + margin * (1.0 if budget is None else 0.1) + self._job.resolution
        return next(entry.network for entry in front if entry.loss <= limit)

    def _front(self) -> list[_Entry]:
        front: list[_Entry] = []
        for entry in sorted(self._entries, key=lambda entry: entry[:2]):
            if not front or entry.loss < front[-1].loss:
                front.append(entry)
        return front
