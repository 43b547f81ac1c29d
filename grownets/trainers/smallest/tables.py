"""Small networks for a table: students learn from an ensemble, and are pruned as they learn."""

from collections.abc import Iterator, Sequence

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.network import Network
from grownets.trainers.contract import Steps
from grownets.trainers.effort import Effort
from grownets.trainers.pruner import Pruner
from grownets.trainers.saliency import brain_damage, brain_surgeon, whole_units
from grownets.trainers.smallest.shortlist import Shortlist
from grownets.trainers.smallest.teacher import School, Teacher
from grownets.trainers.table_job import TableJob

_MAX_ROWS = 12_000
_COPIES, _MIN_LESSONS, _MAX_COPIED = 3, 600, 3000
_JITTER, _SWAPS = 0.25, 0.05
_EPOCHS_FOR_A_STUDENT, _EPOCHS_FOR_A_CUT, _EPOCHS_FOR_A_REFIT = 15, 2, 25
_MAX_STUDENTS = 3
_SHARE_OF_TRUTH = 0.3
_DECAY_FOR_CLASSES, _DECAY_PER_LOSS = 0.03, 1.5
_FINEST_CUT, _COARSEST_CUT = 0.08, 0.3


def search_table(
    job: TableJob, rng: np.random.Generator, work: float, activations: Sequence[str], refit: bool
) -> Steps:
    effort = Effort()
    x, y = _sample(job.x, job.y, rng)
    teacher = yield from School(job, x, y, rng, effort, 0.4 * work).teacher(activations)
    probes = np.vstack([job.validation_x[:2000], _jittered(x, 1000, rng)])
    shortlist = Shortlist(job, teacher, np.asfortranarray(probes))
    decay = _student_decay(teacher)
    pruner = Pruner(job, *_lessons(teacher, x, y, rng), decay, effort)
    for count, start in enumerate(_students(teacher)):
        if count and start.hidden_units and effort.work > 0.75 * work:
            continue
        for network in _pruned(pruner, start, 0.4 * work):
            shortlist.offer(network)
            yield effort.step(network)
    for network in shortlist.curve:
        yield effort.step(network, stage=True)
    if (pick := shortlist.pick()) is not None:
        final = pick
        if refit and job.validates:
            x, y = np.vstack([job.x, job.validation_x]), np.vstack([job.y, job.validation_y])
            if len(x) <= _MAX_ROWS:
                x, y = _lessons(teacher.refitted(x, y, effort, 0.1 * work), x, y, rng)
            pruner = Pruner(job, np.asfortranarray(x), np.asfortranarray(y), decay, effort)
            final = pruner.retrain(pick, _EPOCHS_FOR_A_REFIT, 0.2 * work)
        yield effort.step(pick, final=final)
    return "every size was tried"


def _sample(x: Floats, y: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    if len(x) <= _MAX_ROWS:
        return x, y
    rows = rng.choice(len(x), _MAX_ROWS, replace=False)
    return np.asfortranarray(x[rows]), np.asfortranarray(y[rows])


def _jittered(x: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Rows near those of x. A 0/1 input stays so: now and then it is taken from another row."""
    rows = x[np.resize(rng.permutation(len(x)), count)]
    others = x[rng.integers(len(x), size=count)]
    swapped = np.where(rng.random(rows.shape) < _SWAPS, others, rows)
    moved = rows + _JITTER * x.std(axis=0) * rng.standard_normal(rows.shape)
    moved = moved.clip(x.min(axis=0), x.max(axis=0))
    return np.where(((x == 0) | (x == 1)).all(axis=0), swapped, moved)


def _lessons(
    teacher: Teacher, x: Floats, y: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The rows and others near them, with the teacher's answers."""
    copies = int(np.clip(_COPIES * len(x), _MIN_LESSONS, _MAX_COPIED))
    rows = np.asfortranarray(np.vstack([x, _jittered(x, copies, rng)]))
    answers = teacher(rows)
    answers[: len(x)] += _SHARE_OF_TRUTH * (y - answers[: len(x)])
    return rows, np.asfortranarray(answers)


def _student_decay(teacher: Teacher) -> float:
    """Slight, because the teacher's answers are already smooth."""
    if teacher.job.classifies:
        return _DECAY_FOR_CLASSES
    return _DECAY_PER_LOSS * min(each.loss for each in teacher.members) + 1e-9


def _students(teacher: Teacher) -> list[Network]:
    """The best member of each shape: a plane, and then networks, the likeliest first."""
    shapes: dict[object, Network] = {}
    for member in sorted(teacher.members, key=lambda each: each.loss):
        network = member.network
        shapes.setdefault((network.depth, network.activations[0]), network)
    networks = [each for each in shapes.values() if each.hidden_units][:_MAX_STUDENTS]
    return networks + [each for each in shapes.values() if not each.hidden_units]


def _pruned(pruner: Pruner, network: Network, work: float) -> Iterator[Network]:
    """The student at every size down to a constant, in steps as fine as `work` allows."""
    effort, share = pruner.effort, 0.1
    network = pruner.retrain(network, _EPOCHS_FOR_A_STUDENT, work / 4)
    yield network
    while len(network.weight):
        began, before, (size, loss) = effort.work, network, _standing(pruner, network)
        # Weights go more cheaply one by one, until most of a unit's work is done by others.
        cuts = [pruner.cut(network, brain_surgeon, share)]
        if network.hidden_units:
            cuts.append(pruner.cut(network, whole_units, share / 2))
        rivals = [pruner.retrain(cut, _EPOCHS_FOR_A_CUT, work / 16) for cut in cuts]
        standings = [_standing(pruner, rival) for rival in rivals]
        prices = [(new_loss - loss) / max(size - new_size, 1) for new_size, new_loss in standings]
        network = pruner.retrain(rivals[int(np.argmin(prices))], _EPOCHS_FOR_A_CUT, work / 16)
        yield network
        if size > (pruner.job.budget or size) > pruner.job.assess(network).size:
            yield _just_fitting(pruner, before, work / 16)
        share = float(np.clip((effort.work - began) / work, _FINEST_CUT, _COARSEST_CUT))


def _just_fitting(pruner: Pruner, network: Network, work: float) -> Network:
    """The network at the budget, for when a cut has leapt past that."""
    while len(network.weight) and not pruner.job.fits(network):
        cut = pruner.cut(network, brain_damage, _FINEST_CUT)
        network = pruner.retrain(cut, 2 * _EPOCHS_FOR_A_CUT, work)
    return network


def _standing(pruner: Pruner, network: Network) -> tuple[int, float]:
    """The size, and the loss on the lessons."""
    missed = pruner.job.predictions(network, pruner.x) - pruner.y
    return pruner.job.assess(network).size, float(np.mean(missed**2))
