"""Growing a network one frozen unit at a time."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError, check_choice, check_count, check_number
from grownets.models.activations.catalogue import LOGISTIC, activation_table, as_activation
from grownets.models.network import Network
from grownets.optim.decay import Decay
from grownets.optim.model_selection import EarlyStopping
from grownets.trainers import selection
from grownets.trainers.cascade import published
from grownets.trainers.cascade.candidates import make_goal, train_pool, whitened_start
from grownets.trainers.cascade.finishing import refitted, tuned
from grownets.trainers.cascade.growth import FrozenUnits
from grownets.trainers.cascade.outputs import OutputFit, fit_classes, fit_values
from grownets.trainers.contract import Capabilities, Step, Steps
from grownets.trainers.fitting import Effort
from grownets.trainers.settings import check_switch, checked_names
from grownets.trainers.table_job import TableJob, TaskJob

_ACTIVATIONS = ("sigmoid", "tanh", "gauss", "relu", "elu", "softplus", "silu", "gelu", "sin")
# This keeps a candidate from fitting noise with a sharp step.
_CANDIDATE_DECAY = 3.0
# With few rows the full decay would outweigh any gain, and no unit could bend.
_DECAY_PER_ROW = 0.01
# Separable classes have no finite optimum, so even rows to memorise need a slight decay.
_TASK_DECAY = 1e-4
# Smaller gains would keep growth going without changing the network that is chosen.
_MIN_GAIN = 0.005
# A unit that deepens the network must beat a sibling by this much (Baluja and Fahlman 1994).
_DEEPER_HANDICAP = 0.2
# A correlation on so many rows has a standard error below 0.01.
_MAX_CANDIDATE_ROWS = 16_384


@dataclass(frozen=True, kw_only=True)
class Cascade:
    """Cascade correlation: trains candidate units on the error, freezes the best in, and repeats.

    Parameters
    ----------
    pool : int
        The candidates trained for each unit.
    max_units : int
        The most hidden units.
    activation : str or tuple of str
        The candidates take these in turn.
    objective : str, optional
        "covariance" with the error, the default for tasks; or the "error" that would be left once
        the outputs are fitted again, the default for tables.
    siblings : bool
        Half of the candidates sit beside the last layer instead of after it.
    max_depth : int, optional
        From this depth on, every candidate is a sibling.
    decay : float, optional
        The weight decay. By default the data sets it.
    tune : bool
        Once growth ends, train all weights together.
    epochs : int
        The most epochs that candidates train for.
    patience : int
        Candidates stop after this many epochs without progress.
    stall : int
        Growth ends after this many units that do not help on the validation rows.
    original : bool
        Train as the paper does. See `published`.

    References
    ----------
    Fahlman and Lebiere (1990). The cascade-correlation learning architecture.

    Baluja and Fahlman (1994). Reducing network depth in the cascade-correlation learning
    architecture.

    Examples
    --------
    >>> gn.train(gn.load_problem("xor"), gn.Cascade()).solved
    True
    """

    pool: int = 8
    max_units: int = 40
    activation: str | tuple[str, ...] = "tanh"
    objective: str | None = None
    siblings: bool = False
    max_depth: int | None = None
    decay: float | None = None
    tune: bool = False
    epochs: int = 100
    patience: int = 8
    stall: int = 5
    original: bool = False

    capabilities: ClassVar[Capabilities] = Capabilities(needs_targets=True)

    def __post_init__(self) -> None:
        check_count("pool", self.pool, 1, 10_000)
        check_count("max_units", self.max_units, 0, 10_000)
        for name in ("epochs", "patience", "stall"):
            check_count(name, getattr(self, name), 1, 10**9)
        for name in ("siblings", "tune", "original"):
            check_switch(name, getattr(self, name))
        names = checked_names("activation", self.activation, _ACTIVATIONS)
        object.__setattr__(self, "activation", names)
        if self.objective is not None:
            check_choice("objective", self.objective, ("covariance", "error"))
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth)
        if self.decay is not None:
            check_number("decay", self.decay, 0, 1e9)
        if self.original and self.objective == "error":
            raise InputError('the original method has only the objective "covariance"')

    @classmethod
    def published(cls, **settings: Any) -> "Cascade":
        """Cascade correlation as the paper describes it: `cascade-1990` in commands.

        Quickprop trains both the outputs and the candidates. Those are symmetric sigmoids, see
        their inputs without whitening, and maximise their covariance with the error.

        Parameters
        ----------
        **settings
            Any of `Cascade`'s.

        Returns
        -------
        Cascade

        Examples
        --------
        >>> gn.train(gn.load_problem("xor"), gn.Cascade.published()).solved
        True
        """
        paper: dict[str, Any] = {"original": True, "activation": "sigmoid"}
        return cls(**paper | settings)

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        effort = Effort()
        chosen, decay, stop = yield from self._grow(job, rng, effort)
        if not job.fits(chosen):
            return stop
        if self.tune and chosen.hidden_units:
            yield from tuned(job, chosen, self.decay, effort)
        elif self.original and selection.generalises(job):
            yield effort.step(chosen, final=chosen)
        elif selection.generalises(job):
            if self.decay is None:
                decay = selection.refit_decay(job, Decay(decay)).rate
            yield effort.step(chosen, final=refitted(job, chosen, decay))
        return stop

    def _grow(
        self, job: TableJob, rng: np.random.Generator, effort: Effort
    ) -> Generator[Step, None, tuple[Network, float, str]]:
        """Yields each stage. Returns the one to keep, its outputs' decay and why growth ended."""
        growth = FrozenUnits(job.x, job.outputs)
        stopping = EarlyStopping(self.stall, _MIN_GAIN)
        fit = self._fit_outputs(job, growth.senders, None, rng)
        network = chosen = linear = growth.network(fit.weights)
        decay = fit.decay
        memorises = not selection.generalises(job)
        while True:
            effort.epochs += fit.epochs
            effort.evaluations += fit.epochs
            yield effort.step(network, stage=True)
            assessment = job.assess(network)
            if memorises or selection.growth_improves(job, network, chosen, linear):
                chosen, decay = network, fit.decay
            if growth.units == self.max_units:
                return chosen, decay, "unit limit"
            room = (job.budget or math.inf) - assessment.size - job.outputs - growth.extra_links
            fan_in = self._fan_in(growth, room)
            if not len(fan_in):
                return chosen, decay, "parameter budget"
            if job.validates:
                stalled = stopping.should_stop(max(assessment.deciding_loss, job.resolution))
            else:
                stalled = selection.outgrown(job, network)
            if stalled or np.vdot(fit.residuals, fit.residuals) < 1e-12 * job.y.size:
                return chosen, decay, "more units stopped helping"
            self._add_unit(job, growth, fit.residuals, fan_in, rng, effort)
            fit = self._fit_outputs(job, growth.senders, fit, rng)
            network = growth.network(fit.weights)

    def _fit_outputs(
        self, job: TableJob, senders: Floats, last: OutputFit | None, rng: np.random.Generator
    ) -> OutputFit:
        if self.original:
            return published.train_outputs(job, senders, last, self.epochs, self.decay, rng)
        if not job.classifies:
            return fit_values(senders, job.training, self.decay)
        weights = np.zeros((job.outputs, len(senders)))
        decay = self.decay
        if last is not None:
            weights[:, :-1], decay = last.weights, last.decay
        elif decay is None:
            decay = 1.0 if job.validates else _TASK_DECAY
        learns_decay = job.validates and self.decay is None
        return fit_classes(senders, job.training, job.link, weights, decay, learns_decay)

    def _fan_in(self, growth: FrozenUnits, room: float) -> Ints:
        """How many senders feed each candidate. It is empty if no unit fits in the `room` left."""
        deeper, beside = len(growth.senders), growth.below_last_layer
        may_deepen = growth.depth < (self.max_depth or math.inf) and deeper <= room
        kinds = [deeper] if may_deepen else []
        if (self.siblings or growth.depth == self.max_depth) and beside <= room:
            kinds.insert(0, beside)
        turns = self._turns(growth) if kinds else ()
        return np.array(sorted(kinds[turn % len(kinds)] for turn in turns), dtype=np.int64)

    def _turns(self, growth: FrozenUnits) -> range:
        """Candidates are numbered through the run, so that a small pool tries every kind too."""
        return range(growth.units * self.pool, (growth.units + 1) * self.pool)

    def _add_unit(
        self,
        job: TableJob,
        growth: FrozenUnits,
        residuals: Floats,
        fan_in: Ints,
        rng: np.random.Generator,
        effort: Effort,
    ) -> None:
        names = (self.activation,) if isinstance(self.activation, str) else self.activation
        activations = [as_activation(names[turn % len(names)]) for turn in self._turns(growth)]
        senders = growth.senders
        weights = job.training.weights
        if job.validates and len(job.x) > _MAX_CANDIDATE_ROWS:
            rows = np.sort(rng.choice(len(job.x), _MAX_CANDIDATE_ROWS, replace=False))
            senders, residuals = senders.take(rows, axis=1), residuals.take(rows, axis=1)
            weights = None if weights is None else weights[rows]
        if self.original:
            activations = [
                published.SYMMETRIC_SIGMOID if each == LOGISTIC else each for each in activations
            ]
            goal = published.plain_goal(senders, residuals, weights)
            start = rng.uniform(-1, 1, (len(fan_in), len(senders)))
            rates = published.CANDIDATE_RATE / (senders.shape[1] * fan_in)
        else:
            memorises = isinstance(job, TaskJob)
            decay = self.decay
            if decay is None:
                decay = 0.0 if memorises else min(_CANDIDATE_DECAY, _DECAY_PER_ROW * len(job.x))
            by_error = self.objective == "error" if self.objective else not memorises
            goal = make_goal(senders, residuals, by_error, decay, weights)
            start, rates = whitened_start(fan_in, len(senders), rng)
        table = activation_table(activations)
        pool = train_pool(goal, table, fan_in, start, rates, self.epochs, self.patience)
        handicaps = np.where(fan_in > fan_in[0], _DEEPER_HANDICAP * np.abs(pool.scores), 0.0)
        winner = int((pool.scores - handicaps).argmax())
        growth.freeze(activations[winner], pool.weights[winner, : fan_in[winner]])
        effort.epochs += pool.epochs
        effort.evaluations += pool.evaluations
