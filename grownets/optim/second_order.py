"""Levenberg-Marquardt, and L-BFGS for networks too big for it."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.linalg import lapack

from grownets._util.arrays import Floats
from grownets.optim.evidence import cholesky, determined_fractions, sampled_fractions
from grownets.optim.objective import MATRIX_SPEEDUP, Objective

# The evidence assumes a minimum, so the weights get some epochs to follow each change of decay.
_EPOCHS_PER_DECAY_UPDATE = 2
_LBFGS_EPOCHS_PER_DECAY_UPDATE = 16
# Within the range of 3 to 20 pairs that Nocedal and Wright advise.
_LBFGS_MEMORY = 12
# A decay has settled once an update moves the penalty by less than this fraction.
_SETTLED_DECAY = 0.05
# About 40 roundings of float32, as a fraction of the Hessian's largest entry.
_SINGLE_PRECISION_ERROR = 5e-6


def hessian_rows(objective: Objective) -> int:
    """Enough rows to steer by. The gradient, which decides where a run ends, always uses all."""
    enough = max(6 * len(objective.initial), 1200) // min(objective.outputs, 3)
    enough = max(enough, objective.rows // 25)
    return enough if 1.5 * enough < objective.rows else objective.rows


def levenberg_marquardt(objective: Objective, damping: float | None = None) -> Iterator[Floats]:
    """Damped Gauss-Newton steps. The same Hessian serves to re-estimate the decay.

    A run of a few steps should start from the `objective.damping` that a similar run has left.
    """
    vector = objective.initial
    value, gradient = objective(vector)
    if damping is None:
        damping = 1.0 + objective.total_weight / 1000
    moving = objective.decay.learns
    single_precision = False
    for epoch in count(1):
        hessian = objective.hessian(vector, hessian_rows(objective), single_precision)
        # Single precision is twice as fast, and will do while the decay dwarfs its rounding.
        rounding = _SINGLE_PRECISION_ERROR * float(hessian.diagonal().max())
        single_precision = objective.decay.rate > rounding
        learning = objective.decay.learns and epoch % _EPOCHS_PER_DECAY_UPDATE == 0
        determined = determined_fractions(objective, hessian) if learning else None
        if determined is not None:
            before = objective.penalties
            moving = objective.learn_decay(vector, value, determined) > _SETTLED_DECAY
            pull = (objective.penalties - before) * vector
            value += 0.5 * float(pull @ vector)
            gradient = gradient + pull
        while True:
            factor = cholesky(hessian, objective.penalties + damping)
            objective.count_work(len(vector) ** 3 / (2 * MATRIX_SPEEDUP))
            if factor is not None:
                moved = vector - lapack.dpotrs(factor, gradient, lower=True)[0]
                improved = objective.if_below(value, moved)
                if improved is not None:
                    break
            damping *= 4
            if damping > 1e12:
                return
        new_value, new_gradient = improved
        objective.damping = damping
        converged = value - new_value < objective.tolerance * value and not moving
        vector, value, gradient = moved, new_value, new_gradient
        damping = max(damping / 3, 1e-12)
        yield vector
        if converged:
            return


def lbfgs(objective: Objective) -> Iterator[Floats]:
    """L-BFGS with a diagonal preconditioner and Armijo backtracking."""
    vector = objective.initial
    value, gradient = objective(vector)
    memory: deque[tuple[Floats, Floats]] = deque(maxlen=_LBFGS_MEMORY)
    curvature = _typical_curvature(objective, vector)
    earlier = value
    for epoch in count(1):
        if not gradient.any():
            return
        scale = 1 / (curvature + objective.penalties)
        step = -_inverse_hessian_times(gradient, memory, scale, objective.penalties)
        for _ in range(40):
            new_value, new_gradient = objective(vector + step)
            if new_value < value + 1e-4 * min(float(gradient @ step), 0.0):
                break
            step /= 2
        else:
            return
        # The decay's part is left out of what is remembered, because the decay may change.
        memory.append((step, new_gradient - gradient - objective.penalties * step))
        vector, value, gradient = vector + step, new_value, new_gradient
        yield vector
        if epoch % _LBFGS_EPOCHS_PER_DECAY_UPDATE == 0:
            converged = earlier - value < objective.tolerance * value
            determined = sampled_fractions(objective, vector) if objective.decay.learns else None
            if determined is not None:
                converged &= objective.learn_decay(vector, value, determined) < _SETTLED_DECAY
                value, gradient = objective(vector)
            if converged:
                return
            curvature = _typical_curvature(objective, vector)
            earlier = value


def _typical_curvature(objective: Objective, vector: Floats) -> Floats:
    """The Hessian's diagonal, evened out so that a saturated unit takes no wild step."""
    diagonal = np.nan_to_num(objective.hessian_diagonal(vector, 512))
    return np.asarray(diagonal + 0.3 * np.median(diagonal) + 1e-6 * diagonal.mean() + 1e-12)


def _inverse_hessian_times(
    gradient: Floats, memory: deque[tuple[Floats, Floats]], scale: Floats, penalties: Floats
) -> Floats:
    """The two-loop recursion, over the pairs that show positive curvature."""
    triples = []
    for step, loss_change in memory:
        change = loss_change + penalties * step
        product = step @ change
        # The floor keeps the products below from underflowing at an exact fit.
        if product > 1e-12 * (change @ change) + 1e-100:
            triples.append((step, change, product))
    result = gradient.copy()
    alphas = []
    if not triples:
        result *= scale
        return result / max(float(np.linalg.norm(result)), 1.0)
    for step, change, product in reversed(triples):
        alphas.append(step @ result / product)
        result -= alphas[-1] * change
    _, change, product = triples[-1]
    result *= scale * (product / (change @ (scale * change)))
    for (step, change, product), alpha in zip(triples, reversed(alphas), strict=True):
        result += (alpha - change @ result / product) * step
    return result
