"""The teacher's linear models and networks."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets.models.network import Network
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay, initial_decay
from grownets.optim.evidence import expected_deviance
from grownets.optim.network_objective import NetworkObjective
from grownets.trainers import selection
from grownets.trainers.contract import Step
from grownets.trainers.fitting import Effort
from grownets.trainers.layers import random_layers
from grownets.trainers.table_job import TableJob
from grownets.trainers.teacher.screening import nonlinear_inputs, relied_on, significant_inputs

# Half of Backprop's limit, because averaging makes up for unfinished members.
_EPOCHS = 50
_REFIT_EPOCHS = 12
_TOLERANCE = 1e-4
# The members' variance falls as one over their number, so more would gain little.
_MAX_MEMBERS = 12
# With so few inputs, screening costs more than the smaller members save.
_MAX_INPUTS_UNSCREENED = 8
# With fewer rows for each input that it relies on, a linear model has fitted mostly noise.
_MIN_ROWS_PER_INPUT = 20


@dataclass(frozen=True)
class EnsembleMember:
    network: Network
    decay: Decay
    loss: float
    """On the validation rows, if there are any."""
    expected_deviance: float
    weight: float = 1.0


@dataclass(frozen=True)
class NetworkEnsemble:
    job: TableJob
    members: Sequence[EnsembleMember]

    def __call__(self, x: Floats) -> Floats:
        total = sum(each.weight * self.job.predictions(each.network, x) for each in self.members)
        return np.asarray(total / sum(each.weight for each in self.members))

    def refitted(self, effort: Effort, work: float) -> "NetworkEnsemble":
        """The same members, trained on from where they are on the validation rows too."""
        members = []
        for member in self.members:
            network = selection.refit(
                self.job,
                member.network,
                selection.refit_decay(self.job, member.decay),
                _REFIT_EPOCHS,
                effort,
                tolerance=_TOLERANCE,
                work=work / len(self.members),
            )
            members.append(replace(member, network=network))
        return NetworkEnsemble(self.job, members)


@dataclass(frozen=True)
class NetworkTrainer:
    """Trains an ensemble's members on the rows in `data`, within about `work`."""

    job: TableJob
    data: Dataset
    rng: np.random.Generator
    effort: Effort
    work: float

    def train(self, activations: Sequence[str]) -> Generator[Step, None, NetworkEnsemble]:
        """Yields each member as it is trained."""
        end = self.effort.work + self.work
        inputs = np.ones(self.job.inputs, dtype=bool)
        dense = yield from self._member((), activations[0], inputs, selects=False)
        sparse = yield from self._member((), activations[0], inputs)
        screening: list[EnsembleMember] = []
        if self.job.inputs > _MAX_INPUTS_UNSCREENED:
            inputs, screening = yield from self._screen(sparse, activations[0])
        # Members that differ cancel more of each other's errors.
        shapes = [shape for kind in activations for shape in ((1, kind), (2, activations[0]))]
        members: list[EnsembleMember] = []
        for layers, activation in islice(cycle(shapes), _MAX_MEMBERS if inputs.any() else 0):
            widths = self._widths(layers, int(inputs.sum()))
            selects = len(members) % 3 == 2
            members.append((yield from self._member(widths, activation, inputs, selects)))
            if len(members) >= 2 and self.effort.work > end:
                break
            helps = min(each.loss for each in members) < 0.97 * min(dense.loss, sparse.loss)
            if len(members) >= 4 and not helps:
                break
        return self._weighted([[dense], [sparse], screening, members])

    def _screen(
        self, linear: EnsembleMember, activation: str
    ) -> Generator[Step, None, tuple[Bools, list[EnsembleMember]]]:
        """The inputs worth keeping, and the narrow networks that were trained to find them."""
        x, y = self.data.x, self.data.y
        widths = (4 + self.job.outputs // 2,)
        inputs = relied_on(linear.network, x)
        if len(x) < _MIN_ROWS_PER_INPUT * inputs.sum():
            inputs = significant_inputs(x, y)
        best = linear
        for _ in range(2):
            more = inputs | nonlinear_inputs(x, y - self.job.predictions(best.network, x))
            if best is linear or (more != inputs).any():
                inputs = more
                best = yield from self._member(widths, activation, inputs)
        if inputs.all():
            return inputs, [best]
        broad = yield from self._member(widths, activation, np.ones_like(inputs))
        if broad.loss > 1.1 * best.loss:
            return inputs, [best]
        return inputs | relied_on(broad.network, x), [best, broad]

    def _widths(self, layers: int, inputs: int) -> tuple[int, ...]:
        """About one weight for four targets, within what trains quickly."""
        outputs = self.job.outputs
        weights = np.clip(self.data.y.size / 4, 30, 180 + math.sqrt(self.data.y.size))
        least = 4 + outputs // 2
        if layers == 1:
            return (int(np.clip(weights / (inputs + outputs + 1), least, max(32, least))),)
        fan = inputs + 2 + 0.6 * outputs
        width = max(int((math.sqrt(fan**2 + 2.4 * weights) - fan) / 1.2), least)
        return width, max(round(0.6 * width), least - 1)

    def _member(
        self, widths: Sequence[int], activation: str, inputs: Bools, selects: bool = True
    ) -> Generator[Step, None, EnsembleMember]:
        """If it `selects`, each input has its own decay."""
        chosen = np.flatnonzero(inputs).tolist()
        start = random_layers(self.job, widths, activation, False, self.rng, chosen)
        decay = initial_decay(len(chosen), start.hidden_units)
        if selects:
            decay = decay.per_input(self.job.inputs)
        objective = NetworkObjective(start, self.data, self.job.link, decay, tolerance=_TOLERANCE)
        work = max(self.work / 4, 300 * objective.pass_work)
        network = self.effort.fit(objective, _EPOCHS, work)
        yield self.effort.step(network)
        deviance = expected_deviance(objective, objective.vector(network))
        return EnsembleMember(
            network, objective.decay, self.job.assess(network).deciding_loss, deviance
        )

    def _weighted(self, families: list[list[EnsembleMember]]) -> NetworkEnsemble:
        """Each family's weight grows with its likelihood, and its members share that evenly."""
        job = self.job
        kept = []
        scores = []
        for family in filter(None, families):
            loss = min(each.loss for each in family)
            kept.append([each for each in family if each.loss <= 2 * loss])
            if job.validates:
                errors = NetworkEnsemble(job, kept[-1])(job.validation.x) - job.validation.y
                loss = job.validation.mean_square(errors.T)
            deviance = float(np.median([each.expected_deviance for each in kept[-1]]))
            scores.append(selection.selection_score(job, loss, deviance))
        weights = np.exp(min(scores) - np.array(scores))
        members = [
            replace(each, weight=weight / weights.sum() / len(family))
            for family, weight in zip(kept, weights, strict=True)
            for each in family
            if weight > 0.05
        ]
        return NetworkEnsemble(job, members)
