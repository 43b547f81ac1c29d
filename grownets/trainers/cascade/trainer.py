"""Growing a network one frozen unit at a time."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import check_choice, check_count, check_number
from grownets.models.activations.catalogue import activation_table, as_activation
from grownets.models.network import Network
from grownets.trainers.cascade.candidates import make_goal, train_pool
from grownets.trainers.cascade.finishing import refitted, tuned
from grownets.trainers.cascade.growth import Growth
from grownets.trainers.cascade.outputs import Fit, fit_classes, fit_values
from grownets.trainers.choice import Patience
from grownets.trainers.contract import Step, Steps
from grownets.trainers.effort import Effort
from grownets.trainers.picking import displaces, generalises, outgrown, refit_decay
from grownets.trainers.settings import check_switch, checked_names
from grownets.trainers.table_job import TableJob

_ACTIVATIONS = ("sigmoid", "tanh", "gauss", "relu", "elu", "softplus", "silu", "gelu", "sin")
_CANDIDATE_DECAY = 3.0
# With few rows the full decay would outweigh any gain, and no unit could bend.
_DECAY_PER_ROW = 0.01
_TASK_DECAY = 1e-4
# A unit that deepens the network must beat a sibling by this much (Baluja and Fahlman 1994).
_DEEPER_HANDICAP = 0.2
_MAX_CANDIDATE_ROWS = 16_384


@dataclass(frozen=True, kw_only=True)
class Cascade:
    """Trains a `pool` of candidates to track the error, freezes the best one in, and repeats.

    Candidates take the names in `activation` in turn. They train for at most `epochs`, and stop
    after `patience` epochs without progress. Their `objective` is "covariance" with the error, the
    default for tasks, or the "error" that would be left. With `siblings`, half of them sit beside
    the last layer. Growth ends after `stall` units that do not help on the validation rows; `tune`
    then trains all weights together. Without `decay`, the data sets the weight decay.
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

    needs_targets: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("pool", self.pool, 1, 10_000)
        check_count("max_units", self.max_units, 0, 10_000)
        for name in ("epochs", "patience", "stall"):
            check_count(name, getattr(self, name), 1, 10**9)
        for name in ("siblings", "tune"):
            check_switch(name, getattr(self, name))
        names = checked_names("activation", self.activation, _ACTIVATIONS)
        object.__setattr__(self, "activation", names)
        if self.objective is not None:
            check_choice("objective", self.objective, ("covariance", "error"))
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth)
        if self.decay is not None:
            check_number("decay", self.decay, 0, 1e9)

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        effort = Effort()
        pick, decay, stop = yield from self._grow(job, rng, effort)
        if not job.fits(pick):
            return stop
        if self.tune and pick.hidden_units:
            yield from tuned(job, pick, self.decay, effort)
        elif generalises(job):
            decay = refit_decay(job, decay) if self.decay is None else decay
            yield effort.step(pick, final=refitted(job, pick, decay))
        return stop

    def _grow(
        self, job: TableJob, rng: np.random.Generator, effort: Effort
    ) -> Generator[Step, None, tuple[Network, float, str]]:
        """Yields each stage. Returns the one to keep, its outputs' decay and why growth ended."""
        growth, patience = Growth(job.x, job.outputs), Patience(self.stall, gain=0.005)
        fit = self._fit_outputs(job, growth.senders, None)
        network = pick = plane = growth.network(fit.weights)
        decay = fit.decay
        while True:
            effort.epochs += fit.epochs
            effort.evaluations += fit.epochs
            yield effort.step(network, stage=True)
            assessment = job.assess(network)
            if not generalises(job) or displaces(job, network, pick, plane):
                pick, decay = network, fit.decay
            if growth.units == self.max_units:
                return pick, decay, "unit limit"
            fan_in = self._fan_in(growth, (job.budget or math.inf) - assessment.size - job.outputs)
            if not len(fan_in):
                return pick, decay, "parameter budget"
            loss = max(assessment.deciding_loss, job.resolution)
            stalled = patience.runs_out(loss) if job.validates else outgrown(job, network)
            if stalled or np.vdot(fit.residuals, fit.residuals) < 1e-12 * job.y.size:
                return pick, decay, "more units stopped helping"
            self._add_unit(job, growth, fit.residuals, fan_in, rng, effort)
            fit = self._fit_outputs(job, growth.senders, fit)
            network = growth.network(fit.weights)

    def _fit_outputs(self, job: TableJob, senders: Floats, last: Fit | None) -> Fit:
        if not job.classifies:
            return fit_values(senders, job.y.T, self.decay)
        weights, decay = np.zeros((job.outputs, len(senders))), self.decay
        if last is not None:
            weights[:, :-1], decay = last.weights, last.decay
        elif decay is None:
            decay = 1.0 if job.validates else _TASK_DECAY
        learns_decay = job.validates and self.decay is None
        return fit_classes(senders, job.y.T, job.link, weights, decay, learns_decay)

    def _fan_in(self, growth: Growth, room: float) -> Ints:
        """How many senders feed each candidate. It is empty if no unit fits in the `room` left."""
        deeper, beside = len(growth.senders), growth.below_last_layer
        kinds = [deeper] * (growth.depth < (self.max_depth or math.inf) and deeper <= room)
        if (self.siblings or growth.depth == self.max_depth) and beside <= room:
            kinds.insert(0, beside)
        turns = self._turns(growth) if kinds else ()
        return np.array(sorted(kinds[turn % len(kinds)] for turn in turns), dtype=np.int64)

    def _turns(self, growth: Growth) -> range:
        """Candidates are numbered through the run, so that a small pool tries every kind too."""
        return range(growth.units * self.pool, (growth.units + 1) * self.pool)

    def _add_unit(
        self,
        job: TableJob,
        growth: Growth,
        residuals: Floats,
        fan_in: Ints,
        rng: np.random.Generator,
        effort: Effort,
    ) -> None:
        names = (self.activation,) if isinstance(self.activation, str) else self.activation
        activations = [as_activation(names[turn % len(names)]) for turn in self._turns(growth)]
        senders, decay = growth.senders, self.decay
        if job.validates and len(job.x) > _MAX_CANDIDATE_ROWS:
            rows = np.sort(rng.choice(len(job.x), _MAX_CANDIDATE_ROWS, replace=False))
            senders, residuals = senders.take(rows, axis=1), residuals.take(rows, axis=1)
        memorises = job.classifies and not job.validates
        if decay is None:
            decay = 0.0 if memorises else min(_CANDIDATE_DECAY, _DECAY_PER_ROW * len(job.x))
        by_error = self.objective == "error" if self.objective else not memorises
        goal = make_goal(senders, residuals, by_error, decay)
        pool = train_pool(
            goal, activation_table(activations), fan_in, self.epochs, self.patience, rng
        )
        handicaps = _DEEPER_HANDICAP * (fan_in > fan_in[0]) * np.abs(pool.scores)
        winner = int((pool.scores - handicaps).argmax())
        growth.freeze(activations[winner], pool.weights[winner, : fan_in[winner]])
        effort.epochs += pool.epochs
        effort.evaluations += pool.evaluations
