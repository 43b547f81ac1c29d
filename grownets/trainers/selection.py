"""The policies that choose among a run's networks, and the refit of the one chosen.

A trainer names a policy from here and does not write its own.
"""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError
from grownets.data.metrics import evidence, is_uneven
from grownets.data.weights import with_mean_one
from grownets.models.network import Network
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.model_selection import paired_gain, pareto_front, smallest_within
from grownets.optim.network_objective import NetworkObjective
from grownets.trainers.contract import DEFAULT_SLACK, Job
from grownets.trainers.fitting import Effort
from grownets.trainers.table_job import TableJob, TaskJob

# What a smaller network may give up: fractions of the best loss, and of its gain over a constant.
_FRACTION_OF_LOSS = 0.1
_FRACTION_OF_GAIN = 0.01
# Without this test, cascades are about half as large again and no more accurate.
_GROWTH_STANDARD_ERRORS = 1.5
# The validation rows that an estimate is worth, where the two are averaged. Each is a few dozen,
# so that it decides on a small table and fades on a large one.
_ROWS_FOR_DEVIANCE = 50
_ROWS_FOR_TEACHER = 100
# In units of `selection_score`, it is what Akaike's criterion charges for one parameter.
_WIDENING_MARGIN = 0.5
# Random classes are separable at 2 rows for each input (Cover 1965), and real ones sooner.
_WIDE_ROWS_PER_INPUT = 4
_WIDE_DECAY_FACTOR = 0.3


class Candidate(NamedTuple):
    network: Network
    size: int
    loss: float
    solved: bool = False

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better: a network that solves the task comes before any that does not."""
        return not self.solved, self.loss


_SIZE = attrgetter("size")
_LOSS = attrgetter("loss")
_RANK = attrgetter("rank")


def candidate(job: Job, network: Network) -> Candidate:
    assessment = job.assess(network)
    return Candidate(network, assessment.size, assessment.deciding_loss, assessment.solved)


def best_of(job: Job, networks: Sequence[Network]) -> Network:
    return min(networks, key=lambda network: candidate(job, network).rank)


def size_curve(candidates: Sequence[Candidate]) -> list[Network]:
    """The Pareto front, largest first."""
    return [each.network for each in reversed(pareto_front(candidates, _SIZE, _RANK))]


def generalises(job: TableJob) -> bool:
    """False where the rows are to be memorised: a task, or all the inputs that there can be."""
    return job.validates or not (isinstance(job, TaskJob) or job.exhaustive)


def clearly_better(job: TableJob, network: Network, rival: Network) -> bool:
    """Whether the network's gain on the validation rows is more than its standard error."""
    if not job.validates:
        return False
    gain = paired_gain(_row_losses(job, network), _row_losses(job, rival))
    return gain.is_clear(resolution=job.resolution)


def _row_losses(job: TableJob, network: Network) -> Floats:
    errors = job.predictions(network, job.validation.x) - job.validation.y
    losses = np.asarray(np.mean(errors**2, axis=1))
    weights = with_mean_one(job.validation.weights)
    return losses if weights is None else losses * weights


def _margin(job: TableJob, best: float) -> float:
    """How much more loss than the `best` counts as equally good."""
    data = job.validation if job.validates else job.training
    gain = max(data.mean_square((data.y - job.training.mean_y).T) - best, 0.0)
    return job.rarest_variance * min(_FRACTION_OF_LOSS * best, _FRACTION_OF_GAIN * gain)


class SmallestNearBest:
    """`train`'s policy: the smallest network that solves the task, or within `slack` of the best.

    It keeps only the networks that may yet be chosen.
    """

    def __init__(self, job: Job, slack: float = DEFAULT_SLACK) -> None:
        self._job = job
        self._slack = slack
        self._front: list[Candidate] = []
        self._smallest = math.inf

    def offer(self, network: Network) -> None:
        new = candidate(self._job, network)
        self._smallest = min(self._smallest, new.size)
        if new.size > (self._job.budget or math.inf) or not math.isfinite(new.loss):
            return
        if not any(self._dominates(old, new) for old in self._front):
            self._front = [old for old in self._front if not self._dominates(new, old)]
            self._front.append(new)

    def __bool__(self) -> bool:
        return bool(self._front)

    @property
    def front(self) -> list[Network]:
        """The networks that may yet be chosen, in the order of their offers."""
        return [each.network for each in self._front]

    @property
    def network(self) -> Network:
        if not self._front:
            budget = self._job.budget
            if budget is not None and budget < self._smallest < math.inf:
                raise InputError(
                    f"no network fits in {budget} parameters: this method's smallest had "
                    f"{self._smallest}. Raise the budget, or use a pruning method"
                )
            raise RuntimeError("the trainer gave no network with a finite loss")
        chosen = self._choose(self._front)
        if chosen.used_features:
            return chosen
        informative = [each for each in self._front if self._shows_signal(each)]
        return self._choose(informative) if informative else chosen

    def _choose(self, candidates: list[Candidate]) -> Network:
        solved = [each for each in candidates if each.solved]
        if solved:
            return smallest_within(solved, _SIZE, _LOSS, math.inf).network
        best = min(each.loss for each in candidates)
        limit = best + abs(best) * self._slack + self._job.resolution
        return smallest_within(candidates, _SIZE, _LOSS, limit).network

    def _dominates(self, one: Candidate, other: Candidate) -> bool:
        if one.size > other.size or one.loss > other.loss or one.solved < other.solved:
            return False
        return bool(one.network.used_features) or not self._shows_signal(other)

    def _shows_signal(self, each: Candidate) -> bool:
        """Whether it beats a constant on a rare class, of which validation rows hold too few."""
        job = self._job
        if not (isinstance(job, TableJob) and job.classifies and job.validates):
            return False
        if not is_uneven(job.y):
            return False
        rows = job.training.joined(job.validation)
        predicted = job.predictions(each.network, rows.x)
        used = len(each.network.used_features)
        return evidence(rows.y, predicted, each.size, used, job.inputs, rows.weights) > 0


def growth_improves(job: TableJob, network: Network, chosen: Network, linear: Network) -> bool:
    """The policy of growing methods: whether a later network should replace the chosen one.

    Among many networks, some beat the linear model on a few validation rows by luck, so the gain
    over it must be a clear one, or for values a large one.
    """
    if not job.validates:
        return _aicc(job, network) < _aicc(job, chosen)
    limit = job.assess(chosen).deciding_loss * (1 - DEFAULT_SLACK) - job.resolution
    if not (job.assess(network).deciding_loss < limit and job.fits(network)):
        return False
    linear_losses = _row_losses(job, linear)
    gain = paired_gain(_row_losses(job, network), linear_losses)
    # A few outlying values swell the standard error, and would hide even a large gain.
    is_large = gain.mean > linear_losses.mean() / math.sqrt(len(linear_losses))
    return gain.is_clear(_GROWTH_STANDARD_ERRORS) or (is_large and not job.classifies)


def outgrown(job: TableJob, network: Network) -> bool:
    """Whether, with no validation rows, the network has too many parameters to be judged."""
    return generalises(job) and not job.validates and _aicc(job, network) == math.inf


def _aicc(job: TableJob, network: Network) -> float:
    """Akaike's criterion with the correction for few rows. Lower is better."""
    targets = job.y.size
    loss, _, _, size = job.assess(network)
    if size >= targets - 1 or not job.fits(network):
        return math.inf
    return targets * (math.log(loss + job.resolution) + 2 * size / (targets - size - 1))


def epoch_to_keep(
    job: TableJob, best: Network, last: Network, learnt: bool
) -> tuple[Network, bool]:
    """The policy of one fit: its `best` epoch or its `last`, and whether the last overfits.

    Of many epochs, one looks best by luck. A `learnt` decay guards the last, so that is preferred.
    """
    overfits = clearly_better(job, best, last)
    keeps_last = learnt and not overfits and math.isfinite(job.assess(last).deciding_loss)
    return (last if keeps_last else best), overfits


def selection_score(job: TableJob, validation_loss: float, expected_deviance: float) -> float:
    """A score for fits whose decay the evidence set. Lower is better.

    It adds the validation rows' deviance to the one that the training rows predict, which counts
    for a few dozen rows. Halved it would be a log-likelihood; it is tempered by another half.
    """
    validated = len(job.validation) * math.log(validation_loss + job.resolution)
    return (validated + _ROWS_FOR_DEVIANCE * expected_deviance) / 4


class Scored(NamedTuple):
    network: Network
    loss: float
    score: float
    """Its `selection_score`."""


def widening_improves(wider: Scored, chosen: Scored) -> bool:
    """The policy of a search over widths: whether a wider network should replace the chosen one."""
    return wider.score < chosen.score - _WIDENING_MARGIN


def pruning_optimum(job: TableJob, stages: Sequence[Network]) -> Network:
    """The policy of pruning: the last stage that is as good as the best on the validation rows."""
    losses = [job.assess(network).deciding_loss for network in stages]
    limit = min(losses) + _margin(job, min(losses)) + job.resolution
    return [network for network, loss in zip(stages, losses, strict=True) if loss <= limit][-1]


class NearestToTeacher:
    """The policy of distillation, for when validation rows are too few to rank students alone.

    A student's loss is estimated twice: on the validation rows, and as the teacher's loss there
    plus the student's distance from the teacher on the `probes`. The second has no noise from the
    targets, so it counts for more the fewer the validation rows are, and the more uneven their
    classes.
    """

    def __init__(self, job: TableJob, teacher: Callable[[Floats], Floats], probes: Dataset) -> None:
        self._job = job
        self._probes = Dataset(probes.x, teacher(probes.x), probes.weights)
        # A rare class beside common ones leaves the classes even on average, but has few rows.
        rows = len(job.validation) * job.evenness * job.rarest_variance
        self._validation_weight = rows / (rows + _ROWS_FOR_TEACHER)
        data = job.validation if job.validates else job.training
        self._teacher_loss = data.mean_square((teacher(data.x) - data.y).T)
        self.candidates: list[Candidate] = []

    def offer(self, network: Network) -> None:
        job, weight = self._job, self._validation_weight
        probes = self._probes
        distance = probes.mean_square((job.predictions(network, probes.x) - probes.y).T)
        seen = job.assess(network)
        loss = weight * seen.deciding_loss + (1 - weight) * (self._teacher_loss + distance)
        if math.isfinite(loss):
            self.candidates.append(Candidate(network, seen.size, loss))

    def choose(self) -> Network | None:
        """The smallest that is as good as the best, or the best within the budget."""
        job = self._job
        fitting = [each for each in self.candidates if each.size <= (job.budget or math.inf)]
        if not fitting:
            return None
        best = min(each.loss for each in fitting)
        # A budget asks for accuracy, so only a tenth of the margin goes to a smaller network.
        margin = _margin(job, best) * (1.0 if job.budget is None else 0.1)
        return smallest_within(fitting, _SIZE, _LOSS, best + margin + job.resolution).network


def refit_decay(job: TableJob, learnt: Decay) -> Decay:
    """The fixed decay for a refit, given the one that the evidence set.

    The evidence rests on a Gaussian around the best weights. The classes of a wide table nearly
    separate, which allows far larger weights than that suggests, so there it asks for too much.
    """
    wide = job.inputs * _WIDE_ROWS_PER_INPUT > len(job.x)
    return learnt.fixed(_WIDE_DECAY_FACTOR if job.classifies and job.validates and wide else 1.0)


def refit(
    job: TableJob,
    network: Network,
    decay: Decay,
    epochs: int = 6,
    effort: Effort | None = None,
    *,
    has_bias: Bools | None = None,
    tolerance: float = 1e-9,
    optimizer: str = "auto",
    work: float = math.inf,
) -> Network:
    """The network after a few more epochs, on the training and validation rows together."""
    rows = job.training.joined(job.validation)
    objective = NetworkObjective(network, rows, job.link, decay.fixed(), has_bias, tolerance)
    # Activations such as exp and inv can overflow on the way.
    with np.errstate(all="ignore"):
        return (effort or Effort()).fit(objective, epochs, work, optimizer)
