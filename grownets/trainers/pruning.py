"""Pruning: remove, retrain, repeat."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from grownets._util.errors import InputError, check_choice, check_count
from grownets.models.network import Network
from grownets.models.surgery import without_dead_units
from grownets.trainers.backprop import Backprop
from grownets.trainers.choice import relay
from grownets.trainers.contract import Assessment, Step, Steps, Trainer
from grownets.trainers.effort import Effort
from grownets.trainers.picking import all_rows, refit_decay
from grownets.trainers.pruner import Pruner
from grownets.trainers.registry import as_trainer
from grownets.trainers.saliency import CRITERIA
from grownets.trainers.settings import check_switch
from grownets.trainers.table_job import TableJob

MAX_WEIGHTS = 250_000
_FAILURES_TOLERATED = 4
_RETRIES = 16


@dataclass(frozen=True, kw_only=True)
class Prune:
    """Removes the least salient weights or units, retrains for `epochs`, and repeats.

    It prunes the start network, or else the one that `base` trains. With `refit`, the chosen
    network is also retrained on the validation rows.
    """

    criterion: str = "obd"
    parameters: int | None = None
    base: Trainer | str = field(default_factory=partial(Backprop, direct=True, refit=False))
    epochs: int = 8
    refit: bool = True

    continues: ClassVar[bool] = True
    shrinks: ClassVar[bool] = True
    needs_targets: ClassVar[bool] = True
    slack: ClassVar[float] = 0.03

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
        network, effort = without_dead_units(first.network), Effort(first.epochs, first.evaluations)
        if len(network.weight) > MAX_WEIGHTS:
            raise InputError(
                f"the network has {len(network.weight):,} weights; the limit for pruning is "
                f"{MAX_WEIGHTS:,}"
            )
        pruner = Pruner.suited_to(job, network, effort)
        fitting: dict[Network, Pruner] = {}
        best, was_solved, failures, stop = math.inf, False, 0, None
        while stop is None:
            yield effort.step(network, stage=True)
            now = job.assess(network)
            if now.size <= (job.budget or math.inf):
                fitting[network] = pruner.held()
                best, was_solved = min(best, now.deciding_loss), was_solved or now.solved
                hurt = not now.solved if was_solved else now.deciding_loss > 1.5 * best + 0.005
                failures = failures + 1 if hurt else 0
            if failures > _FAILURES_TOLERATED:
                stop = "more pruning raised the loss"
            elif not len(network.weight):
                stop = "no weight is left"
            else:
                share = float(np.clip(math.sqrt(now.size) / 200, 0.05, 0.25))
                criterion = CRITERIA[self.criterion]
                network = pruner.smaller(network, criterion, share, self.epochs, _RETRIES)
        if job.validates and math.isfinite(best):
            pick = final = _validation_optimum(job, list(fitting))
            if self.refit and self.epochs:
                x, y = all_rows(job)
                decay = refit_decay(job, fitting[pick].decay)
                final = replace(fitting[pick], x=x, y=y, decay=decay).retrain(pick, self.epochs)
            yield effort.step(pick, final=final)
        return stop


def _validation_optimum(job: TableJob, stages: list[Network]) -> Network:
    """The smallest stage that is as good as the best, allowing for luck in the validation rows."""
    seen = [job.assess(network) for network in stages]
    best = int(np.argmin([each.deciding_loss for each in seen]))
    if not job.clearly_better(stages[best], stages[0]):
        best = 0
    noise = seen[best].deciding_loss
    constant = float(np.mean((job.validation_y - job.y.mean(axis=0)) ** 2))
    margin = job.margin(noise, constant) + job.resolution

    def as_good(stage: Assessment) -> bool:
        # A weight that fits only noise lowers the training loss by about this much.
        chance = (seen[best].size - stage.size) * noise / job.y.size
        fits = stage.loss <= seen[best].loss + chance + margin
        return fits and stage.deciding_loss <= noise + margin

    return stages[max(index for index, stage in enumerate(seen) if as_good(stage))]
