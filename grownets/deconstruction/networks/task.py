"""A goal as students see it: inputs within ±1, scores of about unit size, and a loss on them."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets.data.region import finite_outputs
from grownets.deconstruction.certified.bands import bands, most_contested
from grownets.deconstruction.certified.exactness import is_closed, least_change, narrowed
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.networks.losses import BandNorm, PointLoss
from grownets.deconstruction.networks.student import RELU, Student
from grownets.models.activations.catalogue import Activation
from grownets.models.domain import Domain
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.optim.derivatives import directional_sensitivities
from grownets.verification.links import before_link, keepable_link, with_link_exposed
from grownets.verification.space import affordable

# Several for each parameter of a usual student. The worst points are added to them.
_ANCHORS = 1500
# Newton's method doubles the digits with each step.
_NEWTON_STEPS = 6
# New units take the network's usual activation if it is one of these, and else they are ReLUs.
_GROWN = ("tanh", "sigmoid", "softplus", "elu", "gelu", "gelu_tanh", "silu")


class TeacherSample(NamedTuple):
    """Points run along the last axis of both."""

    x: Floats
    wanted: Floats
    """What the loss needs to know of the network there."""

    @property
    def length(self) -> int:
        return int(self.x.shape[1])

    def take(self, chosen: Ints) -> "TeacherSample":
        return TeacherSample(self.x.take(chosen, axis=-1), self.wanted.take(chosen, axis=-1))

    def joined(self, *others: "TeacherSample") -> "TeacherSample":
        return TeacherSample(
            *(np.concatenate(each, axis=-1) for each in zip(self, *others, strict=True))
        )


class DistillationTask:
    """Match the network's outputs. The student keeps the network's last function as its link."""

    loss: PointLoss = BandNorm()

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        space = goal.space
        network = with_link_exposed(goal.network)
        self.link = self._kept_link(network)
        self.scorer = before_link(network, self.link)
        """The network without that link."""
        low, high = space.low[space.varying], space.high[space.varying]
        # A shift makes every unit that reads the input pay for a bias.
        self._shifts = np.where((low <= 0) & (high >= 0), 0.0, low / 2 + high / 2)
        self._scales = np.maximum(high - self._shifts, self._shifts - low)
        scores = self._scores(self.draw(2000))
        self.mixing = self._mixing(scores)
        """The student's scores are this matrix times the scorer's."""
        self._exact_scores = self._scores(goal.exact_at)
        kinds = Counter(network.activations[: network.hidden_units])
        usual = max(kinds, key=kinds.__getitem__, default=RELU)
        self.activation = Activation(usual.name) if usual.name in _GROWN else RELU
        """That of new units."""

    @property
    def scored(self) -> Bools:
        """The outputs that have weights. Where only differences count, one score stays 0."""
        return np.asarray(self.mixing.any(axis=1))

    def draw(self, count: int) -> Floats:
        """Random points of the space: fewer if the network is too large for the time left."""
        space = self.goal.space
        count = affordable(self.goal.network, count)
        return space.sample(space.low, space.high, count, self.goal.rng)

    def inputs(self, points: Floats) -> Floats:
        scaled = (points[:, self.goal.space.varying] - self._shifts) / self._scales
        return np.ascontiguousarray(scaled.T)

    def points(self, x: Floats) -> Floats:
        """The inverse of `inputs`."""
        space = self.goal.space
        points = np.tile(space.low, (x.shape[1], 1))
        points[:, space.varying] = x.T * self._scales + self._shifts
        return np.asarray(points.clip(space.low, space.high))

    def sample(self, points: Floats) -> TeacherSample:
        return TeacherSample(self.inputs(points), self._wanted(self._scores(points)))

    def anchors(self, pool: TeacherSample) -> TeacherSample:
        """The points that every fit sees."""
        return pool.take(np.arange(min(_ANCHORS, pool.length)))

    def exact_sample(self) -> TeacherSample:
        x = self.inputs(self.goal.exact_at)
        band = self._wanted(self._exact_scores).transpose(1, 0, 2)
        return TeacherSample(
            x, narrowed(band, self.mixing @ self._exact_scores.T).transpose(1, 0, 2)
        )

    def pinned(self, student: Student) -> Student | None:
        """The nearest student that equals the network at the exact points, if there is one."""
        if not len(self.goal.exact_at):
            return student
        outputs = np.flatnonzero(self.scored)
        x = np.tile(self.inputs(self.goal.exact_at), len(outputs))
        seeds = np.eye(student.outputs)[:, outputs].repeat(len(self.goal.exact_at), axis=1)
        seeds = np.ascontiguousarray(seeds)
        wanted = (self.mixing @ self._exact_scores.T)[outputs].ravel()
        for _ in range(_NEWTON_STEPS):
            shortfall = wanted - (student.scores(x) * seeds).sum(axis=0)
            if is_closed(shortfall, 1 + np.abs(wanted)):
                return student
            units, senders = student.entries
            deltas = directional_sensitivities(student.wiring, x, seeds)[1]
            change = least_change(deltas[units] * student.senders(x)[senders], shortfall)
            student = student.with_entries(student.matrix[units, senders] + change)
        return None

    def projected(self, student: Student, points: Floats) -> Floats:
        """The points, moved to where the student's error can peak."""
        return points

    def cost(self, student: Student) -> float:
        """What the search minimises among the students that meet the tolerance."""
        return self.size(student)

    def needs_bias(self, student: Student) -> Bools:
        """The units that would have a bias in the user's units in any case."""
        return np.asarray(student.matrix[:, : student.inputs][:, self._shifts != 0].any(axis=1))

    def size(self, student: Student) -> int:
        """The parameters of the finished network."""
        return student.size + int((self.needs_bias(student) & (student.matrix[:, -1] == 0)).sum())

    def source(self) -> Student:
        """The network itself, but for an activation of its outputs that is not the link."""
        network, space = self.scorer, self.goal.space
        features, hidden = network.features, network.hidden_units
        whole = np.zeros((len(network.bias), features + hidden))
        whole[network.receiver, network.source] = network.weight
        weights = whole[:, :features] / network.encoding.scale
        origin = space.low.copy()
        origin[space.varying] = self._shifts
        bias = network.bias + weights @ (origin - network.encoding.shift)
        matrix = np.column_stack(
            [weights[:, space.varying] * self._scales, whole[:, features:], bias]
        )
        matrix[hidden:] = self.mixing @ matrix[hidden:]
        return Student(matrix, network.activations[:hidden])

    def empty(self) -> Student:
        return Student(np.zeros((len(self.mixing), len(self._shifts) + 1)), ())

    def finished(self, student: Student) -> Network:
        """In the user's units."""
        space = self.goal.space
        matrix = student.matrix.copy()
        matrix[len(student.hidden) :] *= self._units[:, None]
        weights = np.zeros((len(matrix), len(space.low)))
        weights[:, space.varying] = matrix[:, : student.inputs] / self._scales
        matrix[:, -1] -= weights[:, space.varying] @ self._shifts
        whole = Student(np.hstack([weights, matrix[:, student.inputs :]]), student.hidden)
        return replace(
            whole.network().with_link(self.link),
            encoding=space.encoding,
            target=self.goal.target,
            domain=Domain(space.box),
        )

    def _kept_link(self, network: Network) -> Link:
        if network.softmax:
            return Link.plain(network.outputs, softmax=network.outputs > 1)
        return keepable_link(network)

    def _scores(self, points: Floats) -> Floats:
        return finite_outputs(self.scorer, self.goal.space.rows(points))

    def _mixing(self, scores: Floats) -> Floats:
        mixing = np.eye(scores.shape[1])
        self._base = most_contested(scores) if self.link.softmax else 0
        if self.link.softmax:
            mixing[:, self._base] -= 1.0
        spreads = (scores @ mixing.T).std(axis=0)
        self._units: Floats = np.fmax(spreads, self.goal.tolerance)
        return np.asarray(mixing / self._units[:, None])

    def _wanted(self, scores: Floats) -> Floats:
        """Bands, as (4, outputs, points)."""
        band = bands(self.link, scores, self.goal.tolerance, self._base).transpose(1, 0, 2).copy()
        band[::2] /= self._units[:, None]
        band[1::2] *= self._units[:, None]
        return band
