"""How many of a model's weights the data determines, and the loss to expect on fresh rows."""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular

from grownets._util.arrays import Floats
from grownets.optim.losses import NO_LINK
from grownets.optim.objective import MATRIX_SPEEDUP, Objective

# Limits on one estimate: about a twentieth of a second, and 32 MB.
_MAX_WORK = 5e8
_MAX_ENTRIES = 2**22
_ROUNDS_TO_SETTLE = 10
_JUMP_FACTOR = 2
"""Stein's lemma sees smooth changes only, but noise also makes a whole input come or go."""


def cholesky(hessian: Floats, diagonal: Floats) -> Floats | None:
    """The lower Cholesky factor of the Hessian with `diagonal` added, if there is one."""
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] += diagonal
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failed else factor


def determined_fractions(objective: Objective, hessian: Floats) -> Floats | None:
    """How far the rows, rather than the decay, fix each entry: MacKay's gamma, from 0 to 1."""
    # Nothing fixes what a softmax's biases share, so rounding alone could leave no factor.
    floor = 1e-4 * hessian.diagonal() * ~objective.decayed + 1e-12
    factor = cholesky(hessian, objective.penalties + floor)
    if factor is None:
        return None
    objective.count_work(len(hessian) ** 3 / MATRIX_SPEEDUP)
    inverse = lapack.dtrtri(factor, lower=True)[0]
    return np.asarray(1 - objective.penalties * np.einsum("ij,ij->j", inverse, inverse)).clip(0)


def sampled_fractions(objective: Objective, vector: Floats) -> Floats | None:
    """`determined_fractions` from a sample of rows, in time and memory linear in the entries."""
    size = len(vector)
    columns = min((_MAX_WORK / size) ** 0.5, _MAX_ENTRIES / size)
    rows = max(int(columns / objective.outputs), 2)
    if size <= columns:
        return determined_fractions(objective, objective.hessian(vector, 4 * rows))
    parts = list(objective.jacobians(vector, rows))
    if not parts:
        return None
    spreads = np.where(objective.decayed, objective.penalties, objective.decay.rate) ** -0.5
    scaled = np.hstack(parts) * spreads[:, None]
    factor = cholesky(scaled.T @ scaled, np.ones(scaled.shape[1]))
    if factor is None:
        return None
    objective.count_work(scaled.size * scaled.shape[1] * 2 / MATRIX_SPEEDUP)
    whitened = solve_triangular(factor, scaled.T, lower=True, check_finite=False)
    return np.asarray(np.einsum("ij,ij->j", whitened, whitened))


def expected_deviance(objective: Objective, vector: Floats) -> float:
    """The deviance to expect of a fresh row, judged by the training rows as in AICc."""
    targets = objective.total_weight
    penalty = float(objective.penalties @ vector**2)
    deviance = max(2 * objective(vector)[0] - penalty, 0.0) / targets
    if objective.link == NO_LINK:
        deviance = math.log(deviance + 1e-7)
        targets *= objective.outputs
    parameters = objective.decay.effective_parameters or len(vector)
    spare = max(targets - parameters - 1, 0.1)
    optimism = parameters / spare
    selection = _JUMP_FACTOR * objective.decay.selection_parameters / targets
    return float(deviance + 2 * (optimism + selection))


def settle_decay(objective: Objective) -> None:
    """Let an objective learn the decay that suits its initial, trained weights."""
    vector = objective.initial
    if not (objective.decay.learns and len(vector)):
        return
    for _ in range(_ROUNDS_TO_SETTLE):
        value = objective(vector)[0]
        determined = sampled_fractions(objective, vector)
        if determined is None or objective.learn_decay(vector, value, determined) < 0.3:
            return
