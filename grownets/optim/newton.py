"""Newton's method with step halving, for models that are linear in their coefficients."""

from collections.abc import Callable
from typing import NamedTuple

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time

Evaluate = Callable[[Floats], tuple[float, Floats]]
"""Gives the loss at some coefficients, and the predictions that it was computed from."""

# The loss is convex, so a step that fails at a millionth of its length is lost in rounding.
_MAX_HALVINGS = 20


class Iterate(NamedTuple):
    coefficients: Floats
    loss: float
    predictions: Floats


def damped_step(evaluate: Evaluate, current: Iterate, step: Floats) -> Iterate:
    """Subtract the longest of step, step/2, step/4 ... that does not raise the loss, if any."""
    for halvings in range(_MAX_HALVINGS):
        moved = current.coefficients - step / 2**halvings
        trial = Iterate(moved, *evaluate(moved))
        if trial.loss <= current.loss:
            return trial
    return current


def damped_newton(
    evaluate: Evaluate,
    newton_step: Callable[[Iterate], tuple[Floats, Floats]],
    start: Floats,
    max_steps: int,
    tolerance: float,
) -> Iterate:
    """Minimise a convex loss. `newton_step` gives the gradient, and the inverse Hessian times it.

    It ends once the squared Newton decrement is within `tolerance` times the loss.
    """
    current = Iterate(start, *evaluate(start))
    for _ in range(max_steps):
        gradient, step = newton_step(current)
        before = current
        current = damped_step(evaluate, current, step)
        is_stuck = current.loss >= before.loss
        if is_stuck or gradient @ step <= tolerance * current.loss or out_of_time():
            break
    return current
