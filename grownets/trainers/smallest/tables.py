"""Small networks for a table: students are distilled from an ensemble, and pruned as they learn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.data.weights import drawn_by_weight
from grownets.models.network import Network
from grownets.models.sampling import differential_features
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.trainers import selection
from grownets.trainers.contract import Steps
from grownets.trainers.fitting import Effort
from grownets.trainers.layers import random_layers
from grownets.trainers.pruner import Pruner
from grownets.trainers.saliency import brain_damage, brain_surgeon
from grownets.trainers.smallest.regrowth import regrow
from grownets.trainers.table_job import TableJob
from grownets.trainers.teacher.ensemble import MAX_ROWS, Ensemble, rows_to_learn, train_ensemble

# Synthetic rows for each real one, and enough in all to outnumber a student's weights.
_COPIES = 2
_MIN_SYNTHETIC_ROWS = 600
_MAX_SYNTHETIC_ROWS = 3000
# A student starts as a trained member and goes on after each cut, so only its last fit is long.
_STUDENT_EPOCHS = 15
_EPOCHS_PER_CUT = 4
_REFIT_EPOCHS = 25
_MAX_STUDENTS = 3
# The teacher gets about so much work, within these fractions of the whole. On small tables, the
# lower fraction alone raised the held-out loss by 3%.
_TEACHER_WORK = 2e9
_TEACHER_FRACTIONS = 0.25, 0.4
# A student that fills this much of its budget is short of weights, so better wiring pays.
_FULL = 0.8
_REGROWTH_TOLERANCE = 1e-4
# For values the decay follows the noise, as a fixed prior on the weights implies.
_DECAY_FOR_CLASSES = 0.03
_DECAY_PER_LOSS = 0.3
# These take a student of 200 weights down to one in about 60 cuts and 15 cuts.
_FINEST_CUT = 0.08
_COARSEST_CUT = 0.3


def search_table(
    job: TableJob, rng: np.random.Generator, work: float, activations: Sequence[str], refit: bool
) -> Steps:
    effort = Effort()
    data = rows_to_learn(job, rng)
    teacher_work = work * float(np.clip(_TEACHER_WORK / work, *_TEACHER_FRACTIONS))
    teacher = yield from train_ensemble(job, data, rng, effort, teacher_work, activations)
    # Students learn near the training rows, so there they look closer to the teacher than they are.
    unseen = job.validation if job.validates else data
    nearby = _nearby(teacher, unseen, 1000, rng)
    probes = job.validation.subset(slice(2000)).joined(Dataset(nearby, teacher(nearby)))
    policy = selection.NearestToTeacher(job, teacher, probes)
    pruner = Pruner(job, _distillation_set(teacher, data, rng), _student_decay(teacher), effort)
    for count, start in enumerate(_students(teacher, rng)):
        if count and start.hidden_units and effort.work > teacher_work + 0.4 * work:
            continue
        for network in _pruned(pruner, start, 0.4 * work):
            policy.offer(network)
            yield effort.step(network)
    best = policy.choose()
    if best is not None and job.budget is not None and job.size(best) >= _FULL * job.budget:
        pruner = replace(pruner, tolerance=_REGROWTH_TOLERANCE)
        for network in regrow(pruner, best, job.budget, activations, rng, 0.3 * work):
            policy.offer(network)
            yield effort.step(network)
    for network in selection.size_curve(policy.candidates):
        yield effort.step(network, stage=True)
    chosen = final = policy.choose()
    if chosen is not None:
        if refit and job.validates:
            data = job.training.joined(job.validation)
            if len(data) <= MAX_ROWS:
                data = _distillation_set(teacher.refitted(rng, effort, 0.1 * work), data, rng)
            final = replace(pruner, data=data).retrain(chosen, _REFIT_EPOCHS, 0.2 * work)
        yield effort.step(chosen, final=final)
    return "every size was tried"


def _distillation_set(teacher: Ensemble, data: Dataset, rng: np.random.Generator) -> Dataset:
    """The rows and synthetic ones near them, with the teacher's predictions as targets."""
    count = int(np.clip(_COPIES * len(data), _MIN_SYNTHETIC_ROWS, _MAX_SYNTHETIC_ROWS))
    synthetic = _nearby(teacher, data, count, rng)
    return Dataset(data.x, teacher(data.x), data.weights).joined(
        Dataset(synthetic, teacher(synthetic))
    )


def _nearby(teacher: Ensemble, data: Dataset, count: int, rng: np.random.Generator) -> Floats:
    x = data.x if data.weights is None else data.x[drawn_by_weight(data.weights, count, rng)]
    return differential_features(x, teacher.networks.job.x, count, rng)


def _student_decay(teacher: Ensemble) -> Decay:
    """Slight, because the teacher's predictions are already smooth."""
    if teacher.networks.job.classifies:
        return Decay(_DECAY_FOR_CLASSES)
    return Decay(_DECAY_PER_LOSS * min(each.loss for each in teacher.networks.members) + 1e-9)


def _students(teacher: Ensemble, rng: np.random.Generator) -> list[Network]:
    """The best member of each shape: the networks, best first, and then a linear model."""
    shapes: dict[object, Network] = {}
    for member in sorted(teacher.networks.members, key=lambda each: each.loss):
        network = member.network
        shapes.setdefault((network.depth, network.activations[0]), network)
    networks = [each for each in shapes.values() if each.hidden_units][:_MAX_STUDENTS]
    job = teacher.networks.job
    if networks and job.size(networks[0]) > 2 * (job.budget or math.inf):
        # Pruned so far, two layers leave chains of units that waste weights.
        networks.sort(key=lambda each: each.depth)
    linear = [each for each in shapes.values() if not each.hidden_units]
    if not linear:
        # A network that is pruned to a few weights can end far worse than a linear model.
        linear = [random_layers(job, (), "linear", False, rng, networks[0].used_features)]
    return networks + linear


def _pruned(pruner: Pruner, network: Network, work: float) -> Iterator[Network]:
    """The student at every size down to a constant, in steps as fine as `work` allows."""
    job, effort = pruner.job, pruner.effort
    fraction = 0.1
    network = pruner.retrain(network, _STUDENT_EPOCHS, work / 4)
    yield network
    while len(network.weight):
        began = effort.work
        before = network
        cut = pruner.cut(network, brain_surgeon, fraction)
        network = pruner.retrain(cut, _EPOCHS_PER_CUT, work / 8)
        yield network
        if job.budget is not None and job.size(before) > job.budget > job.size(network):
            yield _just_fitting(pruner, before, work / 16)
        fraction = float(np.clip((effort.work - began) / work, _FINEST_CUT, _COARSEST_CUT))


def _just_fitting(pruner: Pruner, network: Network, work: float) -> Network:
    """The network at the budget, for when a cut has leapt past that."""
    while len(network.weight) and not pruner.job.fits(network):
        cut = pruner.cut(network, brain_damage, _FINEST_CUT)
        network = pruner.retrain(cut, _EPOCHS_PER_CUT, work)
    return network
