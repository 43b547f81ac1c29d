"""Levenberg-Marquardt, and L-BFGS for networks too big for it."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.linalg import lapack

from grownets._util.arrays import Floats
from grownets.optim.evidence import (
    cholesky,
    determined_shares,
    sampled_shares,
    update_decay,
)
from grownets.optim.objective import MATRIX_SPEEDUP, Objective

_EPOCHS_PER_DECAY_UPDATE = 2
_LBFGS_EPOCHS_PER_DECAY_UPDATE = 16
_LBFGS_MEMORY = 12
_SETTLED_DECAY = 0.05
_ROUGH_ROUNDING = 5e-6


def hessian_rows(objective: Objective) -> int:
    """Enough rows to steer by. The gradient, which decides where a run ends, always uses all."""
    enough = max(6 * len(objective.initial), 1200) // min(objective.outputs, 3)
    enough = max(enough, objective.rows // 25)
    return enough if 1.5 * enough < objective.rows else objective.rows


def levenberg_marquardt(objective: Objective) -> Iterator[Floats]:
    vector, damping = objective.initial, 1.0 + objective.rows / 1000
    value, gradient = objective(vector)
    moving, rough = objective.learns_decay, False
    for epoch in count(1):
        hessian = objective.hessian(vector, hessian_rows(objective), rough)
        # Single precision will do while the decay dwarfs its rounding.
        rough = bool(objective.decay > _ROUGH_ROUNDING * hessian.diagonal().max())
        learning = objective.learns_decay and epoch % _EPOCHS_PER_DECAY_UPDATE == 0
        if learning and (shares := determined_shares(objective, hessian)) is not None:
            before = objective.penalties
            moving = update_decay(objective, vector, value, shares) > _SETTLED_DECAY
            pull = (objective.penalties - before) * vector
            value, gradient = value + 0.5 * float(pull @ vector), gradient + pull
        while True:
            factor = cholesky(hessian, objective.penalties + damping)
            objective.work += len(vector) ** 3 / (2 * MATRIX_SPEEDUP)
            if factor is not None:
                moved = vector - lapack.dpotrs(factor, gradient, lower=True)[0]
                new_value, new_gradient = objective(moved)
                if new_value < value:
                    break
            damping *= 4
            if damping > 1e12:
                return
        converged = value - new_value < objective.tolerance * value and not moving
        vector, value, gradient, damping = moved, new_value, new_gradient, max(damping / 3, 1e-12)
        yield vector
        if converged:
            return


def lbfgs(objective: Objective) -> Iterator[Floats]:
    vector = objective.initial
    value, gradient = objective(vector)
    memory: deque[tuple[Floats, Floats]] = deque(maxlen=_LBFGS_MEMORY)
    curvature, earlier = _typical_curvature(objective, vector), value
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
            if objective.learns_decay and (shares := sampled_shares(objective, vector)) is not None:
                converged &= update_decay(objective, vector, value, shares) < _SETTLED_DECAY
                value, gradient = objective(vector)
            if converged:
                return
            curvature, earlier = _typical_curvature(objective, vector), value


def _typical_curvature(objective: Objective, vector: Floats) -> Floats:
    """The Hessian's diagonal, evened out so that a saturated unit takes no wild step."""
    diagonal = np.nan_to_num(objective.hessian_diagonal(vector, 512))
    return np.asarray(diagonal + 0.3 * np.median(diagonal) + 1e-6 * diagonal.mean() + 1e-12)


def _inverse_hessian_times(
    gradient: Floats, memory: deque[tuple[Floats, Floats]], scale: Floats, penalties: Floats
) -> Floats:
    pairs = [(step, change + penalties * step) for step, change in memory]
    triples = [(s, c, product) for s, c in pairs if (product := s @ c) > 1e-12 * (c @ c)]
    result, shares = gradient.copy(), []
    if not triples:
        result *= scale
        return result / max(float(np.linalg.norm(result)), 1.0)
    for step, change, product in reversed(triples):
        shares.append(step @ result / product)
        result -= shares[-1] * change
    _, change, product = triples[-1]
    result *= scale * (product / (change @ (scale * change)))
    for (step, change, product), share in zip(triples, reversed(shares), strict=True):
        result += (share - change @ result / product) * step
    return result
