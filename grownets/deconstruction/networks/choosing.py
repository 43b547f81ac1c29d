"""Students that choose an action: the regret is bounded, and equal choices are worth size."""

import numpy as np
from scipy.special import expit

from grownets._util.arrays import Floats
from grownets.deconstruction.networks.losses import QuadraticLoss
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask, TeacherSample
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.sampling import uniform_rows
from grownets.verification.regret import onto_borders
from grownets.verification.space import affordable

PRICE_OF_AGREEMENT = 30
"""How many parameters one more percent of equal decisions is worth."""

# Only a few percent of a box lies near a tie, so many points are drawn to find enough there.
_UNIFORM_POINTS = 40_000
# Of those, the points nearest to a tie teach the borders, and a few others the rest.
_CLOSE_CALLS = 5000
_OTHERS = 500
# A score is a logit. One that trails the best by this much counts as 1/e of being chosen, which
# leaves the proof a margin and gives the search for counterexamples a slope to climb.
_MARGIN = 0.25
# At the start, a regret of the whole tolerance is so many logits.
_LOGITS = 3.0
# A choice whose regret is `_USUAL_REGRET` tolerances weighs as much as this many other wrong
# choices, times the power of the norm.
_REGRET_WEIGHT = 10.0
_USUAL_REGRET = 0.7
# In tolerances. A larger regret weighs no more, or a few points would be all that counts.
_MAX_REGRET = 1.0
# It brings the loss to the size of a `BandNorm`, for which decay and damping are set.
_LOSS_SCALE = 0.01


class RegretLoss:
    """A logistic loss on each action's lead over the best one, weighted by its regret.

    `wanted` is (2, outputs, points): each action's regret in tolerances, and the weight of
    choosing it wrongly, whatever its regret.
    """

    def errors(self, scores: Floats, wanted: Floats) -> Floats:
        closeness = np.exp((scores - scores.max(axis=0)) / _MARGIN)
        return np.asarray((wanted[0] * closeness).max(axis=0, keepdims=True))

    def expansion(self, scores: Floats, wanted: Floats, squarings: int) -> QuadraticLoss:
        regrets, weights = wanted
        best = regrets.argmin(axis=0)
        points = np.arange(len(best))
        leads = scores - scores[best, points]
        # An action that trails by far has no weight that counts.
        near = np.flatnonzero((leads > -10) & (regrets > 0))
        leads = leads.ravel()[near]
        severity = np.minimum(regrets.ravel()[near], _MAX_REGRET) ** 8 / _USUAL_REGRET**8
        weights = _LOSS_SCALE * (weights.ravel()[near] + _REGRET_WEIGHT * 2**squarings * severity)
        wrong = expit(leads)
        slopes, curvatures = np.zeros_like(scores), np.zeros_like(scores)
        slopes.ravel()[near] = weights * wrong
        # The floor keeps Newton's step short where a choice is far off.
        curvatures.ravel()[near] = weights * wrong * np.maximum(1 - wrong, 0.1)
        slopes[best, points] = -slopes.sum(axis=0)
        return QuadraticLoss(float(weights @ np.logaddexp(0, leads)), slopes, curvatures, best)


class ChoiceTask(DistillationTask):
    """The student's largest score is its choice. `finished` turns them round for "min"."""

    loss = RegretLoss()

    def anchors(self, pool: TeacherSample) -> TeacherSample:
        space = self.goal.space
        count = affordable(self.goal.network, _UNIFORM_POINTS)
        rows = uniform_rows(space.encoding, space.box, count, self.goal.rng)
        self._uniform = self.sample(space.encoding(rows))
        regrets = self._uniform.wanted[0]
        order = np.argsort(np.partition(regrets, 1, axis=0)[1])
        rest = order[_CLOSE_CALLS:]
        stride = 1 + len(rest) // _OTHERS
        close, others = self._uniform.take(order[:_CLOSE_CALLS]), self._uniform.take(rest[::stride])
        close.wanted[1] = 1.0
        others.wanted[1] = min(stride, 10)
        return close.joined(others)

    def exact_sample(self) -> TeacherSample:
        """Any action but a best one counts as beyond the tolerance."""
        sample = self.sample(self.goal.exact_at)
        sample.wanted[0] = np.where(sample.wanted[0] > 0, 2.0, 0.0)
        return sample

    def pinned(self, student: Student) -> Student | None:
        return student

    def projected(self, student: Student, points: Floats) -> Floats:
        goal = self.goal
        return onto_borders(
            lambda at: student.scores(self.inputs(at)).T, goal.space, goal.rng, points
        )

    def cost(self, student: Student) -> float:
        chosen = student.scores(self._uniform.x).argmax(axis=0)
        wrong = self._uniform.wanted[0, chosen, np.arange(len(chosen))] > 0
        return self.size(student) + PRICE_OF_AGREEMENT * 100 * float(wrong.mean())

    @property
    def _sign(self) -> float:
        return 1.0 if self.goal.decision == "max" else -1.0

    def _kept_link(self, network: Network) -> Link:
        return Link.plain(network.outputs)

    def _mixing(self, scores: Floats) -> Floats:
        """The action that is chosen most scores 0. The scores keep the network's units."""
        mixing = np.eye(scores.shape[1])
        mixing[:, np.bincount((self._sign * scores).argmax(axis=1)).argmax()] -= 1.0
        self._units = np.full(len(mixing), self._sign * self.goal.tolerance[0] / _LOGITS)
        return mixing / self._units[:, None]

    def _wanted(self, scores: Floats) -> Floats:
        merits = self._sign * scores.T / self.goal.tolerance[0]
        return np.array([merits.max(axis=0) - merits, np.zeros(merits.shape)], order="C")
