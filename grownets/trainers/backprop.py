"""Backpropagation on a layered network (Rumelhart, Hinton and Williams 1986)."""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from grownets._util.errors import InputError, check_choice, check_count, check_number
from grownets.models.activations.catalogue import as_activation
from grownets.models.network import Network
from grownets.optim.evidence import first_decay, relevance_groups, surprise
from grownets.optim.objective import Objective
from grownets.optim.optimizers import OPTIMIZER_NAMES, choose_optimizer
from grownets.trainers.choice import Patience
from grownets.trainers.contract import Step, Steps
from grownets.trainers.effort import Effort
from grownets.trainers.layers import random_layers, widened
from grownets.trainers.objectives import training_objective
from grownets.trainers.picking import all_rows, generalises, refit_decay
from grownets.trainers.settings import check_switch
from grownets.trainers.table_job import TableJob

MAX_WEIGHTS = 2_000_000
_WIDTHS = (3, 8, 16, 32)
_EPOCHS, _REFIT_EPOCHS = 100, 8
_PATIENCE = 15
_TOLERANCE = 1e-4
# While widths are searched, training goes on in the next layer or the refit, so it can end sooner.
_HASTE_FOR_VALUES, _HASTE_FOR_CLASSES, _HASTY_GAIN = 7, 10, 0.02
_SETTLED_FREEDOM = 1.15
_FEW_INPUTS, _ROWS_PER_INPUT, _TARGETS_PER_WEIGHT = 8, 20, 3
_SMALL_GAIN, _LARGE_GAIN = 0.1, 1 / 3
_LEAD, _DECISIVE_LEAD = 0.5, 4.0


class _Trained(NamedTuple):
    network: Network
    objective: Objective
    loss: float
    doubt: float
    """Its `implausibility`."""
    stop: str
    unguarded: bool
    """Whether only stopping early kept it from overfitting."""


@dataclass(frozen=True, kw_only=True)
class Backprop:
    """Trains all weights by gradient, until the validation loss stops falling.

    `hidden` gives each hidden layer's width. Without it, one layer is widened while that helps.
    `direct` adds links from the inputs to the outputs. Without `decay`, the data sets it. With
    `refit`, the chosen network goes on to learn the validation rows too.
    """

    hidden: tuple[int, ...] | None = None
    optimizer: str = "auto"
    activation: str = "tanh"
    direct: bool = False
    decay: float | None = None
    epochs: int | None = None
    refit: bool = True

    continues: ClassVar[bool] = True
    needs_targets: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.hidden is not None:
            widths = self.hidden if isinstance(self.hidden, tuple | list) else [self.hidden]
            object.__setattr__(self, "hidden", tuple(widths))
            for width in widths:
                check_count("a hidden layer's width", width, 1, 10_000)
        check_choice("optimizer", self.optimizer, OPTIMIZER_NAMES)
        as_activation(self.activation)
        check_switch("refit", self.refit)
        if self.decay is not None:
            check_number("decay", self.decay)
        if self.epochs is not None:
            check_count("epochs", self.epochs)

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        effort = Effort()
        if job.start is None and self.hidden is None:
            pick, stop = yield from self._widen(job, rng, effort)
        else:
            objective = self._objective(job, job.start or self._layers(job, rng))
            pick = yield from self._train(job, objective, effort)
            stop = pick.stop
        if generalises(job) and job.fits(pick.network) and math.isfinite(pick.loss):
            final = pick.network
            if self.refit and job.validates and not pick.unguarded:
                objective = pick.objective.on_rows(final, *all_rows(job))
                if pick.objective.freedom:
                    objective.decay = refit_decay(job, objective.decay)
                final = effort.fit(objective, _REFIT_EPOCHS, optimizer=self.optimizer)
            yield effort.step(pick.network, final=final)
        return stop

    def _widen(
        self, job: TableJob, rng: np.random.Generator, effort: Effort
    ) -> Generator[Step, None, tuple[_Trained, str]]:
        """Trains a plane, then an ever wider layer. Returns the one to keep, and why it ended."""
        haste = _HASTE_FOR_CLASSES if job.classifies else _HASTE_FOR_VALUES
        plane = pick = last = yield from self._plane(job, rng, effort, haste)
        per_unit, gain = job.inputs + 1 + job.outputs, 0.0
        # The fewer the validation rows, the larger the gain that they may hide.
        enough = max(_SMALL_GAIN - 1 / math.sqrt(len(job.validation_x) or math.inf), _HASTY_GAIN)
        room = (job.budget or math.inf) - job.outputs * (1 + job.inputs * self.direct)
        for width in sorted({int(np.clip(room / per_unit, 0, most)) for most in _WIDTHS} - {0}):
            crowded = width * per_unit * _TARGETS_PER_WEIGHT > job.y.size
            worthwhile = width <= _WIDTHS[1] or gain > (_LARGE_GAIN if crowded else enough)
            # A task may show no gain at all until the layer is wide enough.
            if generalises(job) and not worthwhile:
                break
            wider = yield from self._train(job, self._wider(job, last, width, rng), effort, haste)
            gain, last = 1 - wider.loss / (last.loss + job.resolution), wider
            # Among several networks, one may beat the plane on a few rows by luck.
            clear = job.validates and job.clearly_better(wider.network, plane.network)
            ahead = clear or wider.loss < plane.loss * (1 - _SMALL_GAIN)
            if ahead and wider.doubt < pick.doubt - (_LEAD if clear else _DECISIVE_LEAD):
                pick = wider
        return pick, "wider networks stopped improving" if generalises(job) else last.stop

    def _plane(
        self, job: TableJob, rng: np.random.Generator, effort: Effort, haste: int
    ) -> Generator[Step, None, _Trained]:
        """On a wide table, the likelier of a plane that uses all inputs and one that selects."""
        objective = self._objective(job, random_layers(job, (), self.activation, False, rng))
        objective.groups = None
        dense = yield from self._train(job, objective, effort, haste)
        if not objective.freedom or job.inputs <= max(_FEW_INPUTS, len(job.x) / _ROWS_PER_INPUT):
            return dense
        sparse = yield from self._train(job, self._objective(job, dense.network), effort, haste)
        return min(dense, sparse, key=lambda each: each.doubt)

    def _wider(
        self, job: TableJob, last: _Trained, width: int, rng: np.random.Generator
    ) -> Objective:
        start = random_layers(job, (width,), self.activation, self.direct, rng)
        # On a task, the units of a layer that failed are more trap than help.
        if not (last.network.hidden_units and generalises(job)):
            return self._objective(job, start)
        objective = self._objective(job, widened(last.network, start))
        if job.classifies:
            # From a low decay, a wide layer memorises the rows before the evidence can raise it.
            objective.decay = last.objective.decay
        return objective

    def _objective(self, job: TableJob, network: Network) -> Objective:
        has_bias = None if job.start is None else job.counted_biases(network)
        objective = training_objective(job, network, self.decay, has_bias)
        if objective.learns_decay and job.start is None:
            objective.decay = first_decay(job.y.size, job.inputs, network.hidden_units)
            objective.groups = None if self.hidden == () else relevance_groups(objective)
        objective.tolerance = _TOLERANCE
        return objective

    def _train(
        self, job: TableJob, objective: Objective, effort: Effort, haste: int | None = None
    ) -> Generator[Step, None, _Trained]:
        """Yields every epoch, and then the network to keep as a stage.

        With `haste`, so many epochs of little gain end it, provided that the decay has settled.
        """
        network = objective.network(objective.initial)
        optimizer = choose_optimizer(self.optimizer, objective)
        limit = self.epochs or _EPOCHS * optimizer.pace
        patience = Patience(_PATIENCE * optimizer.pace)
        hurry = Patience((haste or limit) * optimizer.pace, _HASTY_GAIN)
        freedoms: deque[float] = deque(maxlen=hurry.limit)
        best, best_loss, stop = network, job.assess(network).deciding_loss, "converged"
        vectors = islice(optimizer.epochs(objective), limit if len(objective.initial) else 0)
        for done, vector in enumerate(vectors, 1):
            effort.epochs, network = effort.epochs + 1, objective.network(vector)
            yield Step(network, effort.epochs, effort.evaluations + objective.evaluations)
            loss = job.assess(network).deciding_loss
            if loss < best_loss:
                best, best_loss = network, loss
            freedoms.append(objective.freedom)
            settled = max(freedoms) < _SETTLED_FREEDOM * min(freedoms)
            if patience.runs_out(loss) or (hurry.runs_out(loss) and settled):
                stop = "the loss stopped improving"
                break
            stop = "epoch limit" if done == limit else stop
        # Of many epochs, one looks best by luck. The evidence, if it was used, guards the last one.
        overfits = job.validates and job.clearly_better(best, network)
        if objective.freedom and not overfits and math.isfinite(job.assess(network).deciding_loss):
            best = network
        expected, loss = surprise(objective, network), job.assess(best).deciding_loss
        effort.count(objective)
        yield effort.step(best, stage=True)
        doubt = job.implausibility(loss, expected)
        return _Trained(best, objective, loss, doubt, stop, overfits and not objective.freedom)

    def _layers(self, job: TableJob, rng: np.random.Generator) -> Network:
        hidden = self.hidden or ()
        widths = (job.inputs, *hidden, job.outputs)
        weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(widths))
        if weights > MAX_WEIGHTS:
            raise InputError(f"the layers have {weights:,} weights; the limit is {MAX_WEIGHTS:,}")
        return random_layers(job, hidden, self.activation, self.direct, rng)
