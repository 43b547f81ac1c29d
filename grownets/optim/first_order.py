"""Gradient descent with momentum, and Quickprop (Fahlman 1988)."""

import math
from collections.abc import Iterator

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import kernel
from grownets.optim.objective import Objective

# The value of Rumelhart, Hinton and Williams (1986).
_MOMENTUM = 0.9
# Fahlman's maximum growth factor, at the value of his cascade correlation program.
_MAX_GROWTH = 2.0


def momentum(objective: Objective) -> Iterator[Floats]:
    """Full-batch descent. The rate creeps up while the loss falls, and halves when it rises."""
    vector = objective.initial
    rate = 0.1 / objective.total_weight
    value, gradient = objective(vector)
    velocity = np.zeros_like(vector)
    while rate > 1e-20:
        velocity = _MOMENTUM * velocity - rate * gradient
        new_value, new_gradient = objective(vector + velocity)
        if new_value < value:
            vector, value, gradient = vector + velocity, new_value, new_gradient
            rate *= 1.03
        else:
            velocity = np.zeros_like(vector)
            rate /= 2
        yield vector


def quickprop(objective: Objective) -> Iterator[Floats]:
    """Quickprop. An epoch that raises the loss by much is taken back, and the rate halved."""
    vector = objective.initial
    rate = 0.35 / objective.total_weight
    value, gradient = objective(vector)
    last_gradient, last_step = np.zeros_like(vector), np.zeros_like(vector)
    while rate > 1e-20:
        moved = vector.copy()
        quickprop_step(moved, gradient, last_gradient, last_step, rate)
        new_value, new_gradient = objective(moved)
        if new_value < 1.05 * value:
            vector, value, gradient = moved, new_value, new_gradient
        else:
            if np.array_equal(last_step, -rate * gradient):
                rate /= 2
            last_step[:] = 0.0
        yield vector


@kernel
def quickprop_step(
    weights: Floats, gradient: Floats, last_gradient: Floats, last_step: Floats, rate: float
) -> None:
    """Move each weight toward the minimum of the parabola through its last two slopes."""
    shrink = _MAX_GROWTH / (1.0 + _MAX_GROWTH)
    for index in range(len(weights)):
        slope, before, last = gradient[index], last_gradient[index], last_step[index]
        step = -rate * slope if slope * last <= 0.0 else 0.0
        if last != 0.0:
            direction = -math.copysign(1.0, last)
            if direction * slope >= direction * shrink * before or slope == before:
                step += _MAX_GROWTH * last
            else:
                step += last * slope / (before - slope)
        weights[index] += step
        last_gradient[index], last_step[index] = slope, step
