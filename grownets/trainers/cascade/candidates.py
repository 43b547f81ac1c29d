"""Training a pool of candidate units by Quickprop, the whole pool in each matrix product.

Candidates see whitened senders. Frozen units are strongly correlated, and Quickprop, which treats
each weight alone, would creep along the narrow valleys that this makes.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import check_time
from grownets._util.jit import kernel
from grownets._util.threads import map_threads
from grownets.models.activations.values import activate, differentiate
from grownets.optim.first_order import quickprop_step
from grownets.optim.losses import dot

# Whitening stops short of directions with less variance than this, which are mostly noise.
_FAINTEST_VARIANCE = 0.01
# It keeps a candidate that the senders already span from dividing by zero.
_RIDGE = 1e-5
_FIRST_WEIGHTS = 2.0
_RATE = 3.0
# The change threshold of Fahlman's program: a smaller gain does not renew the patience.
_GAIN = 0.03
# Candidates in one matrix product: the default pool. Larger pools are spread over threads.
_GROUP = 8
# Weights times rows between two looks at the time: about a tenth of a second.
_WORK_AT_ONCE = 10**8


class CandidateGoal(NamedTuple):
    """What candidates are scored on."""

    whitener: Floats
    """Triangular, so that a sender is mixed with earlier ones only."""
    basis: Floats
    """The whitened senders, (senders, rows)."""
    residuals: Floats
    """Centred and scaled, (outputs, rows)."""
    projector: Floats
    """The inverse of the basis's Gram matrix to score by error; empty to score by covariance."""
    penalty: Floats
    """The weight decay, as a quadratic form in the whitened weights."""
    roots: Floats
    """The square roots of the rows' weights, or empty. The residuals are multiplied by them."""


class CandidatePool(NamedTuple):
    """The trained candidates."""

    weights: Floats
    scores: Floats
    epochs: int
    evaluations: int


def whitened_start(fan_in: Ints, senders: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The first weights and the learning rates that suit whitened senders."""
    weights = rng.uniform(-1, 1, (len(fan_in), senders)) * _FIRST_WEIGHTS
    return weights * (1 / np.sqrt(fan_in))[:, None], _RATE / np.sqrt(fan_in)


def train_pool(
    goal: CandidateGoal,
    table: Floats,
    fan_in: Ints,
    weights: Floats,
    rates: Floats,
    epochs: int,
    patience: int,
) -> CandidatePool:
    """Candidate c has the activation `table[c]`, and is fed by the first `fan_in[c]` senders."""
    weights = weights * (np.arange(len(goal.basis)) < fan_in[:, None])
    scores = np.full(len(table), -math.inf)
    at_once = _WORK_AT_ONCE // (_GROUP * goal.basis.size) + 1

    def train_group(first: int) -> int:
        own = slice(first, first + _GROUP)
        best = weights[own]
        memory = np.stack([best, np.zeros(best.shape), np.zeros(best.shape)])
        done = 0
        end = patience
        record = -math.inf
        while done < min(epochs, end):
            check_time()
            span = done, min(done + at_once, epochs), end, patience
            done, end, record = _train(
                best, table[own], fan_in[own], rates[own], goal, scores[own], memory, span, record
            )
        return done

    used = map_threads(train_group, range(0, len(table), _GROUP))
    evaluations = sum(used[candidate // _GROUP] for candidate in range(len(table)))
    return CandidatePool(weights @ goal.whitener, scores, max(used), evaluations)


def make_goal(
    senders: Floats, residuals: Floats, by_error: bool, decay: float, weights: Floats | None = None
) -> CandidateGoal:
    count, rows = senders.shape
    roots = np.empty(0)
    weighted = senders
    residuals = residuals - np.average(residuals, axis=1, weights=weights, keepdims=True)
    if weights is not None:
        roots = np.sqrt(weights)
        weighted, residuals = senders * roots, residuals * roots
    gram = weighted @ weighted.T / rows
    factor = lapack.dpotrf(gram + _FAINTEST_VARIANCE * np.eye(count), lower=True)[0]
    whitener = np.ascontiguousarray(lapack.dtrtri(factor, lower=True)[0])
    squares = whitener @ whitener.T
    total = float(np.vdot(residuals, residuals))
    projector = np.empty((0, 0))
    if by_error:
        total = math.sqrt(total)
        projector = np.linalg.inv(whitener @ gram @ whitener.T + _RIDGE * squares) / rows
    # The floor is for a sample of rows that happens to have no error.
    residuals /= max(total, 1e-100)
    penalty = decay / rows * squares
    return CandidateGoal(whitener, whitener @ senders, residuals, projector, penalty, roots)


@kernel
def score_pool(
    weights: Floats,
    table: Floats,
    goal: CandidateGoal,
    work: Floats,
    scores: Floats,
    gradient: Floats,
) -> None:
    """Write each candidate's score, and the gradient of minus that. `work` is (3, pool, rows).

    The score is the summed |covariance| with the residuals, or the fraction of squared error
    that goes once the candidate is in and all output weights are fitted again.
    """
    _, basis, residuals, projector, penalty, roots = goal
    values, slopes, pulls = work[0], work[1], work[2]
    # Every product is given its output, because each form of `np.dot` is compiled anew.
    scratch = np.empty(weights.shape)
    np.dot(weights, basis, pulls)
    for unit in range(len(weights)):
        activate(table[unit], pulls[unit], values[unit])
        differentiate(table[unit], pulls[unit], values[unit], slopes[unit])
        for row in range(len(roots)):
            values[unit, row] *= roots[row]
            slopes[unit, row] *= roots[row]
            pulls[unit, row] = values[unit, row] * roots[row]
    if len(projector):
        # Keep only what the senders cannot already give the outputs.
        weighted = pulls if len(roots) else values
        np.dot(weighted, basis.T, gradient)
        np.dot(gradient, projector, scratch)
        np.dot(scratch, basis, pulls)
    for unit in range(len(weights)):
        value, slope, pull = values[unit], slopes[unit], pulls[unit]
        score, novelty = 0.0, 1.0
        if len(projector):
            for row in range(len(roots)):
                pull[row] *= roots[row]
            novelty = dot(value, value) - dot(value, pull) + _RIDGE * len(value)
            for output in range(len(residuals)):
                score += dot(value, residuals[output]) ** 2 / novelty
            factor = 2.0 * score / novelty
            for row in range(len(pull)):
                pull[row] = factor * (value[row] - pull[row])
        else:
            for row in range(len(pull)):
                pull[row] = 0.0
        for output in range(len(residuals)):
            residual = residuals[output]
            covariance = dot(value, residual)
            if len(projector):
                factor = 2.0 * covariance / novelty
            else:
                score, factor = score + abs(covariance), math.copysign(1.0, covariance)
            for row in range(len(pull)):
                pull[row] -= factor * residual[row]
        for row in range(len(pull)):
            pull[row] *= slope[row]
        scores[unit] = score
    np.dot(pulls, basis.T, gradient)
    decays = scratch
    np.dot(weights, penalty, decays)
    for unit in range(len(weights)):
        scores[unit] -= dot(decays[unit], weights[unit])
        for sender in range(len(basis)):
            gradient[unit, sender] += 2.0 * decays[unit, sender]


@kernel
def _train(
    best: Floats,
    table: Floats,
    fan_in: Ints,
    rates: Floats,
    goal: CandidateGoal,
    best_scores: Floats,
    memory: Floats,
    span: tuple[int, int, int, int],
    record: float,
) -> tuple[int, int, float]:
    """Train on, and leave each candidate's best weights in `best`.

    `memory` holds the weights, and Quickprop's last gradient and step. `span` is the epochs done,
    the epoch to pause at, the epoch to give up at unless a score beats `record`, and the
    patience. Returns the new epochs done, epoch to give up at and record.
    """
    epoch, pause, deadline, patience = span
    weights, last_gradient, last_step = memory[0], memory[1], memory[2]
    scores, gradient = best_scores.copy(), best.copy()
    work = np.empty((3, len(best), goal.basis.shape[1]))
    while epoch < min(pause, deadline):
        score_pool(weights, table, goal, work, scores, gradient)
        epoch += 1
        for unit in range(len(best)):
            fan = fan_in[unit]
            if scores[unit] > best_scores[unit]:
                best_scores[unit] = scores[unit]
                for sender in range(fan):
                    best[unit, sender] = weights[unit, sender]
            if scores[unit] - _GAIN * abs(scores[unit]) > record:
                deadline, record = epoch + patience, scores[unit]
            own = weights[unit, :fan]
            quickprop_step(own, gradient[unit], last_gradient[unit], last_step[unit], rates[unit])
    return epoch, deadline, record
