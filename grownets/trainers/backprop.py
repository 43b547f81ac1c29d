"""Backpropagation on a layered network (Rumelhart, Hinton and Williams 1986)."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from grownets._util.arrays import Bools
from grownets._util.errors import InputError, check_choice, check_count, check_number
from grownets.models.activations.catalogue import as_activation
from grownets.models.network import Network
from grownets.optim.decay import Decay, initial_decay
from grownets.optim.evidence import expected_deviance
from grownets.optim.model_selection import EarlyStopping
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.optimizers import OPTIMIZER_NAMES, choose_optimizer
from grownets.trainers import selection
from grownets.trainers.contract import Capabilities, Step, Steps
from grownets.trainers.fitting import Effort, default_decay
from grownets.trainers.layers import random_layers, widened
from grownets.trainers.settings import check_switch
from grownets.trainers.table_job import TableJob

# L-BFGS then holds about 400 MB of past steps.
MAX_WEIGHTS = 2_000_000
# Widths about double, so all the narrower layers together cost about as much as the last.
_WIDTHS = (3, 8, 16, 32)
# In epochs of Levenberg-Marquardt. The refit is short because no rows are left to stop it.
_EPOCHS = 100
_REFIT_EPOCHS = 24
_PATIENCE = 15
_TOLERANCE = 1e-4
# While widths are searched, training goes on in the next layer or the refit, so it can end sooner.
_SEARCH_PATIENCE = 7
_SEARCH_GAIN = 0.02
# With so few inputs, or so many rows for each, useless inputs cost a ridge little.
_FEW_INPUTS = 8
_ROWS_PER_INPUT = 20
# A wider layer is tried after a small gain, or after a large one if targets are this scarce.
_TARGETS_PER_WEIGHT = 3
_LARGE_GAIN = 1 / 3
# If 2 to 2.7 times the units raised the effective parameters by less, some units are to spare.
_MIN_GROWTH = 1.5


class _Trained(NamedTuple):
    scored: selection.Scored
    decay: Decay
    stop: str
    may_refit: bool
    """False if only stopping early kept it from overfitting."""


@dataclass(frozen=True, kw_only=True)
class Backprop:
    """Trains all weights of a layered network by gradient, with early stopping.

    Parameters
    ----------
    hidden : tuple of int, optional
        Each hidden layer's width. By default, one layer is widened while that helps.
    optimizer : str
        "levenberg-marquardt", "lbfgs", "quickprop" or "momentum". "auto" takes the first while its
        Hessian is cheap, and otherwise the second.
    activation : str
        The hidden units' activation.
    direct : bool
        Add links from the inputs to the outputs.
    decay : float, optional
        The weight decay, against the loss summed over rows. By default the evidence sets it.
    epochs : int, optional
        The limit for each width. By default, about the work of 100 of Levenberg-Marquardt.
    refit : bool
        Train the chosen network for a few more epochs on the validation rows too.

    References
    ----------
    Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors.

    MacKay (1992). A practical Bayesian framework for backpropagation networks.

    Examples
    --------
    >>> gn.train(gn.load_problem("penguins"), gn.Backprop(hidden=(3,))).network.hidden_units
    3
    """

    hidden: tuple[int, ...] | None = None
    optimizer: str = "auto"
    activation: str = "tanh"
    direct: bool = False
    decay: float | None = None
    epochs: int | None = None
    refit: bool = True

    capabilities: ClassVar[Capabilities] = Capabilities(needs_targets=True, continues=True)

    def __post_init__(self) -> None:
        if self.hidden is not None:
            widths = self.hidden if isinstance(self.hidden, tuple | list) else [self.hidden]
            object.__setattr__(self, "hidden", tuple(widths))
            for width in widths:
                check_count("a hidden layer's width", width, 1, 10_000)
        check_choice("optimizer", self.optimizer, OPTIMIZER_NAMES)
        as_activation(self.activation)
        check_switch("direct", self.direct)
        check_switch("refit", self.refit)
        if self.decay is not None:
            check_number("decay", self.decay)
        if self.epochs is not None:
            check_count("epochs", self.epochs)

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        effort = Effort()
        if job.start is None and self.hidden is None:
            chosen, stop = yield from self._widen(job, rng, effort)
        else:
            start = job.start or self._layers(job, rng)
            chosen = yield from self._train(job, start, self._decay(job, start), effort)
            stop = chosen.stop
        network = chosen.scored.network
        if selection.generalises(job) and job.fits(network) and math.isfinite(chosen.scored.loss):
            final = network
            if self.refit and job.validates and chosen.may_refit:
                decay = chosen.decay
                if decay.effective_parameters:
                    decay = selection.refit_decay(job, decay)
                final = selection.refit(
                    job,
                    network,
                    decay,
                    _REFIT_EPOCHS,
                    effort,
                    has_bias=_biases(job),
                    tolerance=_TOLERANCE,
                    optimizer=self.optimizer,
                )
            yield effort.step(network, final=final)
        return stop

    def _widen(
        self, job: TableJob, rng: np.random.Generator, effort: Effort
    ) -> Generator[Step, None, tuple[_Trained, str]]:
        """Trains a linear model, then ever wider layers. Returns the choice, and why it ended."""
        chosen = yield from self._linear(job, rng, effort)
        last = chosen
        generalises = selection.generalises(job)
        per_unit = job.inputs + 1 + job.outputs
        gain = 0.0
        uses_units = True
        room = (job.budget or math.inf) - job.outputs * (job.inputs + 1 if self.direct else 1)
        for width in sorted({int(np.clip(room / per_unit, 0, most)) for most in _WIDTHS} - {0}):
            crowded = width * per_unit * _TARGETS_PER_WEIGHT > job.y.size
            gains = gain > (_LARGE_GAIN if crowded else _SEARCH_GAIN)
            worthwhile = width <= _WIDTHS[1] or (gains and uses_units)
            # A task may show no gain at all until the layer is wide enough.
            if generalises and not worthwhile:
                break
            start = random_layers(job, (width,), self.activation, self.direct, rng)
            decay = self._decay(job, start)
            # On a task, the units of a layer that failed would lead the next to the same minimum.
            if last.scored.network.hidden_units and generalises:
                start = widened(last.scored.network, start)
            wider = yield from self._train(job, start, decay, effort, searching=True)
            gain = 1 - wider.scored.loss / (last.scored.loss + job.resolution)
            effective = wider.decay.effective_parameters
            uses_units = effective >= _MIN_GROWTH * last.decay.effective_parameters
            last = wider
            if selection.widening_improves(wider.scored, chosen.scored):
                chosen = wider
        return chosen, "wider networks stopped improving" if generalises else last.stop

    def _linear(
        self, job: TableJob, rng: np.random.Generator, effort: Effort
    ) -> Generator[Step, None, _Trained]:
        """On a wide table, the better of a ridge and a linear model that selects its inputs."""
        start = random_layers(job, (), self.activation, False, rng)
        decay = self._decay(job, start)
        shared = replace(decay, multiples=None)
        dense = yield from self._train(job, start, shared, effort, searching=True)
        narrow = job.inputs <= max(_FEW_INPUTS, len(job.x) / _ROWS_PER_INPUT)
        if narrow or not dense.decay.effective_parameters:
            return dense
        sparse = yield from self._train(job, dense.scored.network, decay, effort, searching=True)
        return min(dense, sparse, key=lambda each: each.scored.score)

    def _decay(self, job: TableJob, network: Network) -> Decay:
        decay = default_decay(job, self.decay)
        if not decay.learns or job.start is not None:
            return decay
        decay = initial_decay(job.inputs, network.hidden_units)
        return decay if self.hidden == () else decay.per_input(job.inputs)

    def _train(
        self, job: TableJob, network: Network, decay: Decay, effort: Effort, searching: bool = False
    ) -> Generator[Step, None, _Trained]:
        """Yields every epoch, and then the network to keep as a stage.

        While `searching`, a few epochs of little gain end it.
        """
        objective = NetworkObjective(
            network, job.training, job.link, decay, _biases(job), _TOLERANCE
        )
        optimizer = choose_optimizer(self.optimizer, objective)
        limit = self.epochs or _EPOCHS * optimizer.pace
        stopping = EarlyStopping(_PATIENCE * optimizer.pace)
        search_stopping = EarlyStopping(_SEARCH_PATIENCE * optimizer.pace, _SEARCH_GAIN)
        best = selection.candidate(job, network)
        stop = "converged"
        vectors = islice(optimizer.epochs(objective), limit if len(objective.initial) else 0)
        for done, vector in enumerate(vectors, 1):
            effort.epochs += 1
            network = objective.network(vector)
            yield Step(network, effort.epochs, effort.evaluations + objective.evaluations)
            latest = selection.candidate(job, network)
            if latest.loss < best.loss:
                best = latest
            slow = search_stopping.should_stop(latest.loss) and searching
            if stopping.should_stop(latest.loss) or slow:
                stop = "the loss stopped improving"
                break
            if done == limit:
                stop = "epoch limit"
        learnt = objective.decay.effective_parameters > 0
        kept, overfits = selection.epoch_to_keep(job, best.network, network, learnt)
        deviance = expected_deviance(objective, objective.vector(network))
        effort.count(objective)
        yield effort.step(kept, stage=True)
        loss = job.assess(kept).deciding_loss
        scored = selection.Scored(kept, loss, selection.selection_score(job, loss, deviance))
        return _Trained(scored, objective.decay, stop, learnt or not overfits)

    def _layers(self, job: TableJob, rng: np.random.Generator) -> Network:
        hidden = self.hidden or ()
        widths = (job.inputs, *hidden, job.outputs)
        weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(widths))
        if weights > MAX_WEIGHTS:
            raise InputError(f"the layers have {weights:,} weights; the limit is {MAX_WEIGHTS:,}")
        return random_layers(job, hidden, self.activation, self.direct, rng)


def _biases(job: TableJob) -> Bools | None:
    """A start network gains no bias that it lacks."""
    return None if job.start is None else job.counted_biases(job.start)
