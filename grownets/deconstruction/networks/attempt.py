"""A network that may become the result, and its proof so far."""

from dataclasses import replace

import numpy as np

from grownets._util.digits import round_to_digits
from grownets._util.interrupts import current_deadline
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.networks.fitter import StudentFit
from grownets.models.network import Network

MAX_PROOF_WORK = 25.0
"""In seconds of one core. A proof that takes longer may never end."""

# A result's bound is brought close to its error if so much more work does it.
_TIGHTENING_WORK = 0.5
# Of the tolerance: what shorter numbers may add to the error.
_ROUNDING_MARGIN = 0.003
_ROUNDING_POINTS = 2000


class ProofAttempt:
    """Its `fit` is None if it is the source, or what is left of that without any fitting."""

    def __init__(self, goal: Goal, network: Network, fit: StudentFit | None = None) -> None:
        self._goal = goal
        self.network = network if fit is None else _shortened(goal, network)
        self.fit = fit
        self.proof = goal.proof(self.network)
        self._is_stuck = not goal.is_exact(self.network)

    @property
    def is_proven(self) -> bool:
        return self.proof.met and not self._is_stuck

    @property
    def has_failed(self) -> bool:
        return self._is_stuck or self.proof.refuted

    def prove(self, work: float) -> None:
        """Go on with the proof. It gets stuck on an exact tie, and at its limit of memory."""
        deadline = current_deadline()
        max_work = self.proof.work + work
        self.proof.run(deadline, None, until_refuted=True, until_met=True, work=work)
        if not (self.proof.met or deadline.passed) and self.proof.work < max_work:
            self._is_stuck = True

    def result(self) -> Network:
        self.proof.run(current_deadline(), self._goal.progress, work=_TIGHTENING_WORK)
        return replace(self.network, error=self.proof.error)


def _shortened(goal: Goal, network: Network) -> Network:
    """With no more digits than matter. At exact points, all do."""
    if len(goal.exact_at):
        return network
    space = goal.space
    x = space.rows(space.sample(space.low, space.high, _ROUNDING_POINTS, goal.rng))
    outputs = network(x)
    for digits in range(2, 12):
        weight, bias = (
            np.array([round_to_digits(value, digits) for value in values])
            for values in (network.weight, network.bias)
        )
        short = replace(network, weight=weight, bias=bias)
        if (np.abs(short(x) - outputs) <= _ROUNDING_MARGIN * goal.tolerance).all():
            return short
    return network
