"""The two phases of cascade correlation as Fahlman and Lebiere (1990) trained them.

The constants are those that their program uses for the two spirals.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets.data.metrics import SOLVED_WITHIN
from grownets.models.activations.catalogue import LOGISTIC
from grownets.optim.first_order import quickprop_step
from grownets.trainers.cascade.candidates import CandidateGoal
from grownets.trainers.cascade.outputs import OutputFit
from grownets.trainers.table_job import TableJob, TaskJob

SYMMETRIC_SIGMOID = replace(LOGISTIC, offset=-0.5)
CANDIDATE_RATE = 100.0
"""It is divided by the rows and the fan-in."""

# These are divided by the rows. Linear outputs have no small derivative to damp their steps, so
# they take the program's general default.
_SIGMOID_RATE = 1.0
_LINEAR_RATE = 0.35
_OUTPUT_DECAY = 1e-4
_OUTPUT_PATIENCE = 12
_OUTPUT_CHANGE = 0.01
# Added to an output's derivative, so that a saturated output still learns (Fahlman 1988).
_FLAT_SPOT = 0.1


def train_outputs(
    job: TableJob,
    senders: Floats,
    last: OutputFit | None,
    epochs: int,
    decay: float | None,
    rng: np.random.Generator,
) -> OutputFit:
    """Quickprop on the squared error, until that stops changing. The best weights are kept.

    The residuals are the errors times the outputs' derivatives.
    """
    data = job.training
    row_weights = np.ones(len(data)) if data.weights is None else data.weights
    decay = _OUTPUT_DECAY if decay is None else decay
    if last is None:
        weights = rng.uniform(-1, 1, (job.outputs, len(senders)))
    else:
        # The new unit's weights start at minus its normalised covariance with the residuals.
        goal = plain_goal(senders[-1:], last.residuals, data.weights)
        covariances = goal.residuals @ (senders[-1] * np.sqrt(row_weights))
        weights = np.column_stack([last.weights, -covariances])
    rate = (_SIGMOID_RATE if job.classifies else _LINEAR_RATE) / len(data)
    last_gradient, last_step = np.zeros((2, weights.size))
    lowest = reference = math.inf
    deadline = _OUTPUT_PATIENCE
    for epoch in range(1, epochs + 1):
        outputs = expit(weights @ senders) if job.classifies else weights @ senders
        errors = outputs - data.y.T
        residuals = errors * (outputs * (1 - outputs) + _FLAT_SPOT) if job.classifies else errors
        loss = data.mean_square(errors)
        # Several outputs end in a softmax, which these sigmoids' errors do not vouch for.
        may_solve = isinstance(job, TaskJob) and job.outputs == 1
        solved = may_solve and np.abs(errors).max() < SOLVED_WITHIN
        if epoch == 1 or loss < lowest or solved:
            best, lowest = OutputFit(weights.copy(), residuals, decay, epoch), loss
        if epoch == 1 or abs(loss - reference) > _OUTPUT_CHANGE * reference:
            reference, deadline = loss, epoch + _OUTPUT_PATIENCE
        if solved or epoch >= deadline or loss == math.inf or out_of_time():
            break
        gradient = (residuals * row_weights) @ senders.T + decay * weights
        quickprop_step(weights.ravel(), gradient.ravel(), last_gradient, last_step, rate)
    return best._replace(epochs=epoch)


def plain_goal(senders: Floats, residuals: Floats, weights: Floats | None) -> CandidateGoal:
    """The covariance with the residuals, for candidates that see the senders as they are."""
    roots = np.empty(0) if weights is None else np.sqrt(weights)
    centred = residuals - np.average(residuals, axis=1, weights=weights, keepdims=True)
    centred = np.ascontiguousarray(centred if weights is None else centred * roots)
    centred /= max(float(np.vdot(centred, centred)), 1e-100)
    identity = np.eye(len(senders))
    return CandidateGoal(identity, senders, centred, np.empty((0, 0)), 0 * identity, roots)
