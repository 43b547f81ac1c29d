"""Pruning: remove, retrain, repeat."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from grownets._util.errors import InputError, check_choice, check_count
from grownets.models.network import Network
from grownets.models.surgery import without_dead_units
from grownets.optim.decay import Decay
from grownets.trainers import selection
from grownets.trainers.backprop import Backprop
from grownets.trainers.contract import Capabilities, Step, Steps, Trainer
from grownets.trainers.fitting import Effort
from grownets.trainers.pruner import TOLERANCE, Pruner
from grownets.trainers.registry import as_trainer
from grownets.trainers.run import relay
from grownets.trainers.saliency import CRITERIA
from grownets.trainers.settings import check_switch
from grownets.trainers.table_job import TableJob

# Every stage is kept, so this bounds memory as well as time.
MAX_WEIGHTS = 250_000
# Retraining after a later cut may recover from a bad one.
_FAILURES_TOLERATED = 4
# The other single cuts to try on a task: about all that a nearly minimal network has.
_RETRIES = 16


@dataclass(frozen=True, kw_only=True)
class Prune:
    """Removes the least salient weights or units, retrains, and repeats.

    Parameters
    ----------
    criterion : str
        "magnitude", "obd" (Optimal Brain Damage), "obs" (Optimal Brain Surgeon) or "unit-pruning".
    parameters : int, optional
        The most parameters that the result may have.
    base : Trainer or str
        The trainer whose network is pruned, unless `train` is given a `start`.
    epochs : int
        The retraining after each cut; 0 for none.
    refit : bool
        Retrain the chosen network for `epochs` on the validation rows too.

    References
    ----------
    LeCun, Denker and Solla (1990). Optimal Brain Damage.

    Hassibi and Stork (1993). Second order derivatives for network pruning: Optimal Brain Surgeon.

    Examples
    --------
    >>> trainer = gn.Prune(criterion="obs", parameters=10)
    >>> gn.train(gn.load_problem("penguins"), trainer).network.parameters <= 10
    True
    """

    criterion: str = "obd"
    parameters: int | None = None
    base: Trainer | str = field(default_factory=partial(Backprop, direct=True, refit=False))
    epochs: int = 8
    refit: bool = True

    capabilities: ClassVar[Capabilities] = Capabilities(
        needs_targets=True, continues=True, shrinks=True, slack=0.03
    )

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, CRITERIA)
        check_count("epochs", self.epochs, 0)
        if self.parameters is not None:
            check_count("parameters", self.parameters)
        check_switch("refit", self.refit)
        as_trainer(self.base)

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        if job.start is None:
            first = yield from relay(as_trainer(self.base), job.with_budget(None), rng)
        else:
            first = Step(job.start)
        network = without_dead_units(first.network)
        effort = Effort(first.epochs, first.evaluations)
        if len(network.weight) > MAX_WEIGHTS:
            raise InputError(
                f"the network has {len(network.weight):,} weights; the limit for pruning is "
                f"{MAX_WEIGHTS:,}"
            )
        pruner = Pruner.suited_to(job, network, effort)
        decays: dict[Network, Decay] = {}
        best = math.inf
        was_solved = False
        failures = 0
        while True:
            yield effort.step(network, stage=True)
            now = selection.candidate(job, network)
            if job.fits(network):
                decays[network] = pruner.decay
                best = min(best, now.loss)
                was_solved |= now.solved
                hurt = not now.solved if was_solved else now.loss > 1.5 * best + 0.005
                failures = failures + 1 if hurt else 0
            if failures > _FAILURES_TOLERATED or not len(network.weight):
                break
            fraction = float(np.clip(math.sqrt(now.size) / 200, 0.05, 0.25))
            criterion = CRITERIA[self.criterion]
            network = pruner.smaller(network, criterion, fraction, self.epochs, _RETRIES)
        if job.validates and math.isfinite(best):
            chosen = final = selection.pruning_optimum(job, list(decays))
            if self.refit and self.epochs:
                decay = selection.refit_decay(job, decays[chosen])
                has_bias = job.counted_biases(chosen)
                final = selection.refit(
                    job, chosen, decay, self.epochs, effort, has_bias=has_bias, tolerance=TOLERANCE
                )
            yield effort.step(chosen, final=final)
        if failures > _FAILURES_TOLERATED:
            return "more pruning raised the loss"
        return "no weight is left"
