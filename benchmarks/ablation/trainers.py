"""The heuristics of Backprop, Cascade, Prune, Smallest and the evidence."""

from functools import partial
from unittest import mock

import grownets as gn
from benchmarks.ablation.study import Ablation, Measurement, Study, replaced
from benchmarks.ablation.tables import Table
from grownets.optim.objective import Objective
from grownets.trainers.contract import Trainer


def trained(trainer: Trainer, table: Table, seed: int) -> Measurement:
    """Work is the objectives' count of multiplications, or else the run's evaluations."""
    objectives = []
    create = Objective.__init__

    def recording(objective: Objective, *arguments: object, **keywords: object) -> None:
        create(objective, *arguments, **keywords)
        objectives.append(objective)

    with mock.patch.object(Objective, "__init__", recording):
        result = gn.train(table.training, trainer, seed=seed)
    work = sum(each.work for each in objectives) or result.evaluations
    return Measurement(table.loss(result.network), max(result.network.parameters, 1), work)


STUDIES = [
    Study(
        "backprop",
        partial(trained, gn.Backprop()),
        [Ablation("the refit", replaced("grownets.trainers.backprop._REFIT_EPOCHS", 0))],
    ),
]
