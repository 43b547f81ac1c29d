"""Weight decay set by the evidence (MacKay 1992), for all weights or for each input's."""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular

from grownets._util.arrays import Floats, Ints
from grownets.models.network import Network
from grownets.optim.losses import NO_LINK
from grownets.optim.objective import MATRIX_SPEEDUP, Objective

_WORK_FOR_AN_ESTIMATE = 5e8
_MAX_ENTRIES = 2**22
_ROUNDS_TO_SETTLE = 10
_LEAST_DECAY, _LEAST_DECAY_FOR_CLASSES, _MAX_DECAY = 1e-10, 3e-3, 1e5
_FREEDOM = 1.4
_JUMPS = 2
"""Stein's lemma sees smooth changes only, but noise also makes a whole input come or go."""
_STRICTNESS = 0.6
_PULL = 0.02
"""A group's decay leans toward the shared one, as if it had this many average weights more."""


def first_decay(targets: int, inputs: int, hidden_units: int) -> float:
    """Where learning the decay begins.

    From too low, a wide table is memorised and then looks clean. From too high, hidden units die.
    """
    if not hidden_units:
        return max(float(inputs), 1.0)
    return float(np.clip(300 * (inputs / targets) ** 2, 0.05, 5.0))


def cholesky(hessian: Floats, diagonal: Floats) -> Floats | None:
    """The lower Cholesky factor of the Hessian with `diagonal` added, if there is one."""
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] += diagonal
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failed else factor


def determined_shares(objective: Objective, hessian: Floats) -> Floats | None:
    """How far the rows, rather than the decay, fix each entry: from 0 to 1."""
    # Nothing fixes what a softmax's biases share, so rounding alone could leave no factor.
    floor = 1e-4 * hessian.diagonal() * (objective.decayed == 0) + 1e-12
    factor = cholesky(hessian, objective.penalties + floor)
    if factor is None:
        return None
    objective.work += len(hessian) ** 3 / MATRIX_SPEEDUP
    inverse = lapack.dtrtri(factor, lower=True)[0]
    return np.asarray(1 - objective.penalties * np.einsum("ij,ij->j", inverse, inverse)).clip(0)


def sampled_shares(objective: Objective, vector: Floats) -> Floats | None:
    """`determined_shares` from a sample of rows, in time and memory linear in the entries."""
    size = len(vector)
    columns = min((_WORK_FOR_AN_ESTIMATE / size) ** 0.5, _MAX_ENTRIES / size)
    rows = max(int(columns / objective.outputs), 2)
    if size <= columns:
        return determined_shares(objective, objective.hessian(vector, 4 * rows))
    parts = list(objective.jacobians(vector, rows))
    if not parts:
        return None
    spreads = np.where(objective.decayed > 0, objective.penalties, objective.decay) ** -0.5
    scaled = np.hstack(parts) * spreads[:, None]
    factor = cholesky(scaled.T @ scaled, np.ones(scaled.shape[1]))
    if factor is None:
        return None
    objective.work += scaled.size * scaled.shape[1] * 2 / MATRIX_SPEEDUP
    whitened = solve_triangular(factor, scaled.T, lower=True, check_finite=False)
    return np.asarray(np.einsum("ij,ij->j", whitened, whitened))


def update_decay(objective: Objective, vector: Floats, value: float, shares: Floats) -> float:
    """Move the decay toward the evidence's optimum. Returns the share by which it moved."""
    decays, before = objective.decayed > 0, objective.penalties
    shares, squares = shares * decays, vector**2 * decays
    noise, least = 1.0, _LEAST_DECAY_FOR_CLASSES
    # A weight that steers a hidden unit, or was picked from many, soaks up more noise than others.
    adapts = objective.groups is not None or objective.senders.max() >= objective.features
    objective.freedom = float(shares.sum()) * (_FREEDOM if adapts else 1.0)
    if objective.link == NO_LINK:
        spare = max(objective.rows * objective.outputs - objective.freedom - objective.outputs, 1.0)
        noise, least = max(2 * value - float(before @ squares), 0.0) / spare, _LEAST_DECAY

    def toward(precision: Floats, old: Floats | float) -> Floats:
        # Small rises keep an untrained network from being taken for noise and decayed away.
        return np.asarray(np.clip(noise * precision, old / 8, old * 2).clip(least, _MAX_DECAY))

    shared: Floats = np.divide(max(float(shares.sum()), 1e-3), max(float(squares.sum()), 1e-12))
    objective.decay = float(toward(shared, objective.decay))
    if (groups := objective.groups) is not None:
        counts = np.bincount(groups, shares)
        # The evidence alone keeps a third of all useless inputs. The more inputs there are, the
        # further one must stand out from chance.
        luck = _STRICTNESS * math.log(max(objective.features, 1)) / np.sqrt(counts.clip(1))
        sizes = np.bincount(groups, squares)
        own = (counts * (1 + luck) + _PULL) / (sizes + _PULL / shared)
        # A group may only be held tighter than the rest: loosening some overfits.
        own = np.append(shared, own[1:].clip(shared))
        sway = (own > shared) * sizes / (sizes + _PULL / shared)
        objective.selection = _selection(counts.clip(max=1), sway)
        objective.decayed = decays * toward(own[groups], before) / objective.decay
    change = np.abs(objective.penalties - before) @ squares
    return float(change / max(float(before @ squares), 1e-300))


def _selection(shares: Floats, sway: Floats) -> float:
    """The freedom that groups gain by setting their own decays, by Stein's lemma.

    Noise that swells a group also loosens it. `sway` is how far its size sets its decay: 0 to 1.
    """
    held = 1 - shares
    return float(np.sum(2 * shares * sway * held / (1 + held - 2 * sway * held + 1e-12)))


def surprise(objective: Objective, network: Network) -> float:
    """The deviance to expect of a fresh row, judged by the training rows (as in AICc)."""
    vector = np.append(network.weight, network.bias)[objective.free]
    deviance = max(2 * objective(vector)[0] - objective.penalties @ vector**2, 0.0) / objective.rows
    targets = objective.rows
    if objective.link == NO_LINK:
        deviance, targets = math.log(deviance + 1e-7), targets * objective.outputs
    freedom = objective.freedom or len(vector)
    spare = max(targets - freedom - 1, 0.1)
    optimism = freedom / spare
    if objective.link == NO_LINK and not network.hidden_units:
        # Generalised cross-validation, which suits a ridge. AICc would overcharge a wide one.
        optimism = math.log(targets / spare)
    return float(deviance + 2 * (optimism + _JUMPS * objective.selection / targets))


def relevance_groups(objective: Objective) -> Ints:
    """A group for each input's weights, so that an input that does not help is decayed away.

    Input i has the number i + 1, and all other entries 0.
    """
    return np.where(objective.senders < objective.features, objective.senders + 1, 0)


def settle_decay(objective: Objective) -> None:
    """Give an objective that learns its decay the one that suits its initial, trained weights."""
    vector = objective.initial
    for _ in range(_ROUNDS_TO_SETTLE if objective.learns_decay and len(vector) else 0):
        value, shares = objective(vector)[0], sampled_shares(objective, vector)
        if shares is None or update_decay(objective, vector, value, shares) < 0.3:
            return
