"""The heuristics of Backprop, Cascade, Prune, Smallest and the evidence."""

import math
from functools import partial
from unittest import mock

import grownets as gn
from benchmarks.ablation.study import Ablation, Measurement, Patch, Study, edited, replaced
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


def _set(target: str, value: object) -> Patch:
    return replaced(f"grownets.trainers.{target}", value)


def _edit(target: str, old: str, new: str) -> Patch:
    return edited(f"grownets.trainers.{target}", old, new)


_BACKPROP = [
    Ablation("the refit", _set("backprop._REFIT_EPOCHS", 0)),
    Ablation("the sparse linear model", _set("backprop._FEW_INPUTS", math.inf)),
    Ablation("the expected deviance", _set("selection._ROWS_FOR_DEVIANCE", 0)),
    Ablation(
        "preferring the last epoch",
        _edit("selection.epoch_to_keep", "last if keeps_last else best", "best"),
    ),
    Ablation("the short patience of the search", _set("backprop._SETTLED_RATIO", 0)),
    Ablation("waiting for the decay to settle", _set("backprop._SETTLED_RATIO", math.inf)),
    Ablation(
        "the gain needed to widen depends on the rows",
        _edit("backprop.Backprop._widen", "_LARGE_GAIN if crowded else enough", "_SMALL_GAIN"),
    ),
    Ablation(
        "counting selection as parameters", replaced("grownets.optim.evidence._JUMP_FACTOR", 0)
    ),
]
_CASCADE = [
    Ablation("the candidates' decay", _set("cascade.trainer._CANDIDATE_DECAY", 0.0)),
    Ablation("less decay on few rows", _set("cascade.trainer._DECAY_PER_ROW", math.inf)),
    Ablation("the paired test of growth", _set("selection._GROWTH_STANDARD_ERRORS", 0.0)),
    Ablation("less decay in a wide refit", _set("selection._WIDE_DECAY_FACTOR", 1.0)),
]
_PRUNING = [
    Ablation(
        "the check of the training loss",
        _edit("selection.pruning_optimum", "and stage.loss <=", "and -math.inf <="),
    ),
    Ablation("a decay for each input of a sparse model", _set("pruner._SPARSE_MEDIAN", 0.0)),
]
_SMALLEST = [
    Ablation(
        "probes near the validation rows",
        _edit("smallest.tables.search_table", "teacher, unseen", "teacher, data"),
    ),
    Ablation("the distance from the teacher", _set("selection._ROWS_FOR_TEACHER", 1e-9)),
    Ablation("screening the inputs", _set("teacher.networks._MAX_INPUTS_UNSCREENED", math.inf)),
]

STUDIES = [
    Study("cascade", partial(trained, gn.Cascade()), _CASCADE),
    Study("backprop", partial(trained, gn.Backprop()), _BACKPROP),
    Study("pruning", partial(trained, gn.Prune()), _PRUNING),
    Study("smallest", partial(trained, gn.Smallest(effort=0.3)), _SMALLEST, seeds=2),
]
