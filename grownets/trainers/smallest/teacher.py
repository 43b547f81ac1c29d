"""An ensemble of linear models and networks, more accurate than any one of them."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets.models.network import Network
from grownets.optim.evidence import first_decay, relevance_groups, surprise
from grownets.optim.objective import Objective
from grownets.trainers.contract import Step
from grownets.trainers.effort import Effort
from grownets.trainers.layers import random_layers
from grownets.trainers.picking import refit_decay
from grownets.trainers.smallest.screening import bending, relied_on
from grownets.trainers.table_job import TableJob

_EPOCHS, _REFIT_EPOCHS = 50, 12
_MAX_MEMBERS = 12
_MAX_INPUTS_UNSCREENED = 8


@dataclass(frozen=True)
class Member:
    network: Network
    decay: float
    decayed: Floats
    loss: float
    """On the validation rows, if there are any."""
    surprise: float
    say: float = 1.0


@dataclass(frozen=True)
class Teacher:
    job: TableJob
    members: Sequence[Member]

    def __call__(self, x: Floats) -> Floats:
        total = sum(each.say * self.job.predictions(each.network, x) for each in self.members)
        return np.asarray(total / sum(each.say for each in self.members))

    def refitted(self, x: Floats, y: Floats, effort: Effort, work: float) -> "Teacher":
        """The same members, trained on from where they are on other rows."""
        members = []
        for member in self.members:
            decay = refit_decay(self.job, member.decay)
            objective = Objective(member.network, x, y, self.job.link, decay)
            objective.decayed, objective.tolerance = member.decayed, 1e-4
            network = effort.fit(objective, _REFIT_EPOCHS, work / len(self.members))
            members.append(replace(member, network=network))
        return Teacher(self.job, members)


@dataclass(frozen=True)
class School:
    """Trains a teacher's members on the rows `x` and `y`, within about `work`."""

    job: TableJob
    x: Floats
    y: Floats
    rng: np.random.Generator
    effort: Effort
    work: float

    def teacher(self, activations: Sequence[str]) -> Generator[Step, None, Teacher]:
        """Yields each member as it is trained."""
        job, end = self.job, self.effort.work + self.work
        everything = np.ones(job.inputs, dtype=bool)
        dense = yield from self._member((), activations[0], everything, selects=False)
        sparse = yield from self._member((), activations[0], everything)
        inputs = everything
        scouts: list[Member] = []
        if job.inputs > _MAX_INPUTS_UNSCREENED:
            inputs, scouts = yield from self._scout(sparse, activations[0])
        # Members that differ cancel more of each other's errors.
        shapes = [shape for kind in activations for shape in ((1, kind), (2, activations[0]))]
        members: list[Member] = []
        for layers, activation in islice(cycle(shapes), _MAX_MEMBERS * bool(inputs.any())):
            widths = self._widths(layers, int(inputs.sum()))
            selects = len(members) % 3 == 2
            members.append((yield from self._member(widths, activation, inputs, selects)))
            helps = min(each.loss for each in members) < 0.97 * min(dense.loss, sparse.loss)
            if len(members) >= (2 if self.effort.work > end else _MAX_MEMBERS if helps else 4):
                break
        return self._weighed([[dense], [sparse], scouts, members])

    def _scout(
        self, plane: Member, activation: str
    ) -> Generator[Step, None, tuple[Bools, list[Member]]]:
        """The inputs worth keeping, and the narrow networks that were trained to find them."""
        job, x, widths = self.job, self.x, (4 + self.job.outputs // 2,)
        inputs, best = relied_on(plane.network, x), plane
        for _ in range(2):
            more = inputs | bending(x, self.y - job.predictions(best.network, x))
            if best is plane or (more != inputs).any():
                inputs, best = more, (yield from self._member(widths, activation, more))
        if inputs.all():
            return inputs, [best]
        broad = yield from self._member(widths, activation, np.ones(job.inputs, dtype=bool))
        if broad.loss > 1.1 * best.loss:
            return inputs, [best]
        return inputs | relied_on(broad.network, x), [best, broad]

    def _widths(self, layers: int, inputs: int) -> tuple[int, ...]:
        """About one weight for four targets, within what trains quickly."""
        outputs = self.job.outputs
        weights = np.clip(self.y.size / 4, 30, 180 + math.sqrt(self.y.size))
        least = 4 + outputs // 2
        if layers == 1:
            return (int(np.clip(weights / (inputs + outputs + 1), least, max(32, least))),)
        fan = inputs + 2 + 0.6 * outputs
        width = max(int((math.sqrt(fan**2 + 2.4 * weights) - fan) / 1.2), least)
        return width, max(round(0.6 * width), least - 1)

    def _member(
        self, widths: Sequence[int], activation: str, inputs: Bools, selects: bool = True
    ) -> Generator[Step, None, Member]:
        """If it `selects`, each input has its own decay."""
        chosen = np.flatnonzero(inputs).tolist()
        start = random_layers(self.job, widths, activation, False, self.rng, chosen)
        decay = first_decay(self.y.size, len(chosen), start.hidden_units)
        objective = Objective(start, self.x, self.y, self.job.link, decay, learns_decay=True)
        objective.tolerance = 1e-4
        if selects:
            objective.groups = relevance_groups(objective)
        work = max(self.work / 4, 300 * objective.pass_work)
        network = self.effort.fit(objective, _EPOCHS, work)
        yield self.effort.step(network)
        loss, expected = self.job.assess(network).deciding_loss, surprise(objective, network)
        return Member(network, objective.decay, objective.decayed, loss, expected)

    def _weighed(self, families: list[list[Member]]) -> Teacher:
        """Each family has a say that grows with the likelihood of the validation rows under it."""
        job, kept, doubts = self.job, [], []
        for family in filter(None, families):
            best = min(each.loss for each in family)
            kept.append([each for each in family if each.loss <= 2 * best])
            if job.validates:
                missed = Teacher(job, kept[-1])(job.validation_x) - job.validation_y
                best = float(np.mean(missed**2))
            expected = float(np.median([each.surprise for each in kept[-1]]))
            doubts.append(job.implausibility(best, expected))
        says = np.exp(min(doubts) - np.array(doubts))
        members = [
            replace(each, say=say / says.sum() / len(family))
            for family, say in zip(kept, says, strict=True)
            for each in family
            if say > 0.05
        ]
        return Teacher(job, members)
