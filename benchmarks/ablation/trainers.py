"""The heuristics of Backprop, Cascade, Prune, Smallest, the teacher and the evidence."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from unittest import mock

import grownets as gn
from benchmarks.ablation.study import (
    Ablation,
    Case,
    Measurement,
    Patch,
    Study,
    edited,
    named,
    replaced,
)
from benchmarks.ablation.tables import Table
from grownets.optim.objective import Objective
from grownets.trainers.contract import Trainer
from grownets.trainers.teacher.teaching import train_teacher

T = TypeVar("T")


def _with_work(run: Callable[[], T]) -> tuple[T, float]:
    """The result, and the multiplications that its objectives counted."""
    objectives = []
    create = Objective.__init__

    def recording(objective: Objective, *arguments: object, **keywords: object) -> None:
        create(objective, *arguments, **keywords)
        objectives.append(objective)

    with mock.patch.object(Objective, "__init__", recording):
        return run(), sum(each.work for each in objectives)


def trained(trainer: Trainer, case: Table | Case, seed: int) -> Measurement:
    """On a task, the loss is 1 if it is solved, and else 2."""
    problem = case.training if isinstance(case, Table) else gn.load_problem(case.name)
    result, work = _with_work(lambda: gn.train(problem, trainer, seed=seed))
    loss = case.loss(result.network) if isinstance(case, Table) else 2 - result.solved
    return Measurement(loss, max(result.network.parameters, 1), work or result.evaluations)


def taught(table: Table, seed: int) -> Measurement:
    """The size is the number of networks in the ensemble."""
    teacher, work = _with_work(lambda: train_teacher(table.training, seed, effort=0.5))
    return Measurement(table.loss(teacher), len(teacher.ensemble.networks.members), work)


def _set(target: str, value: object) -> Patch:
    return replaced(f"grownets.{target}", value)


def _edit(target: str, old: str, new: str) -> Patch:
    return edited(f"grownets.{target}", old, new)


_FEW_ROWS = ("tiny-*", "small-*")
_WIDE = ("wide-*",)
_CURVED = ("curved", "noisy-curved", "curved-classes", "concrete")

_EVIDENCE = [
    Ablation(
        "counting selection as parameters",
        _set("optim.evidence._JUMP_FACTOR", 0),
        on=("wide-dense", "wide-classes"),
    ),
    Ablation(
        "the factor on adaptive weights",
        _set("optim.decay._ADAPTIVE_FACTOR", 1.0),
        on=(*_FEW_ROWS, "wide-sparse", "wide-dense"),
    ),
    Ablation(
        "the penalty on relevance",
        _set("optim.decay._RELEVANCE_PENALTY", 0.0),
        on=("wide-sparse", "distractors", "small-noisy"),
    ),
    Ablation(
        "slow rises of the decay",
        _edit("optim.decay.Decay.reestimated", "old * 2", "old * 8"),
        on=("*-curved", "distractors"),
    ),
]
_BACKPROP = [
    Ablation("the refit", _set("trainers.backprop._REFIT_EPOCHS", 0), seeds=5),
    Ablation(
        "the sparse linear model",
        _set("trainers.backprop._FEW_INPUTS", math.inf),
        on=("wide-sparse",),
    ),
    Ablation(
        "the expected deviance", _set("trainers.selection._ROWS_FOR_DEVIANCE", 0), on=_FEW_ROWS
    ),
    Ablation(
        "preferring the last epoch",
        _edit("trainers.selection.epoch_to_keep", "last if keeps_last else best", "best"),
        on=("*-curved", "distractors"),
    ),
    Ablation(
        "the short patience of the search",
        _edit("trainers.backprop.Backprop._train", "and searching", "and False"),
        seeds=5,
    ),
    Ablation(
        "no wider layer once units go unused", _set("trainers.backprop._MIN_GROWTH", 0), seeds=5
    ),
]
_CASCADE = [
    Ablation(
        "the candidates' decay",
        _set("trainers.cascade.trainer._CANDIDATE_DECAY", 0.0),
        on=(*_CURVED, "distractors"),
    ),
    Ablation(
        "less decay on few rows",
        _set("trainers.cascade.trainer._DECAY_PER_ROW", math.inf),
        on=("tiny-curved", "small-curved"),
    ),
    Ablation(
        "the paired test of growth",
        _set("trainers.selection._GROWTH_STANDARD_ERRORS", 0.0),
        on=("small-noisy", "linear", "diabetes", "wine"),
    ),
    Ablation(
        "a large gain in place of a clear one",
        _edit("trainers.selection.growth_improves", "is_large and", "False and"),
        on=("small-curved", "noisy-curved", "concrete", "small-noisy", "diabetes"),
    ),
    Ablation(
        "less decay in a wide refit",
        _set("trainers.selection._WIDE_DECAY_FACTOR", 1.0),
        on=("wide-classes",),
    ),
]
_PRUNING = [
    Ablation(
        "a decay for each input of a sparse model",
        _set("trainers.pruner._SPARSE_MEDIAN", 0.0),
        on=("wide-sparse",),
    ),
    Ablation(
        "smaller margins for a rare class",
        _set("trainers.table_job.TableJob._allow_for_rare_classes", lambda *_: None),
        on=("rare-class",),
    ),
]
_TEACHER = [
    Ablation(
        "screening the inputs",
        _set("trainers.teacher.networks._MAX_INPUTS_UNSCREENED", math.inf),
        on=("distractors",),
    ),
    Ablation(
        "a narrow network on all inputs",
        _edit("trainers.teacher.networks.NetworkTrainer._screen", "inputs.all()", "True"),
        on=("distractors", "wine"),
    ),
    Ablation(
        "stopping where networks do not help",
        _edit("trainers.teacher.networks.NetworkTrainer.train", "and not helps", "and False"),
        on=("linear",),
    ),
    Ablation(
        "members that select their inputs",
        _edit("trainers.teacher.networks.NetworkTrainer.train", "len(members) % 3 == 2", "False"),
        on=("curved", "noisy-curved", "distractors"),
    ),
    Ablation(
        "dropping members of twice the loss",
        _edit("trainers.teacher.networks.NetworkTrainer._weighted", "2 * loss", "math.inf"),
        on=("curved", "small-curved", "distractors"),
    ),
    Ablation(
        "the prior against trees",
        _set("trainers.teacher.ensemble._PRIOR_ROWS", 0),
        on=("curved", "noisy-curved", "linear"),
    ),
]
_SMALLEST = [
    Ablation(
        "probes near the validation rows",
        _edit("trainers.smallest.tables.search_table", "teacher, unseen", "teacher, data"),
    ),
    Ablation(
        "the distance from the teacher",
        _set("trainers.selection._ROWS_FOR_TEACHER", 1e-9),
    ),
]
_TASKS = [
    Ablation("other cuts after one that fails", _set("trainers.smallest.tasks._RETRIES", 0)),
    Ablation(
        "random links to the outputs",
        _edit("trainers.smallest.tasks._TaskSearch._grow", "bool(self.rng.integers(2))", "False"),
    ),
]

STUDIES = [
    Study("backprop", partial(trained, gn.Backprop()), _BACKPROP + _EVIDENCE, seeds=30),
    Study("cascade", partial(trained, gn.Cascade()), _CASCADE, seeds=40),
    Study("pruning", partial(trained, gn.Prune()), _PRUNING, seeds=30),
    Study("teacher", taught, _TEACHER, seeds=8),
    Study("smallest", partial(trained, gn.Smallest(effort=0.3)), _SMALLEST, seeds=2),
    Study(
        "tasks",
        partial(trained, gn.Smallest(effort=0.2)),
        _TASKS,
        seeds=10,
        cases=named("parity-5", "addition-multiplication", "odd-even", "two-spirals"),
    ),
]
