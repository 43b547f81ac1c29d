"""Regret: how far the first model's score for the second's choice falls below its best score."""

from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_choice, check_number, keyword
from grownets.models.activations.ranges import SLACK, TINY
from grownets.models.error import Decision
from grownets.models.model import Model
from grownets.verification.error_bounds import CellBounds
from grownets.verification.taylor_models import QuadraticBasis, TaylorModel


class Choice(NamedTuple):
    """The second model takes any action whose output is within `margin` of its best."""

    decision: Decision
    margin: float = 0.0

    def regrets(self, first: Floats, second: Floats) -> Floats:
        """(rows, 1), from the two models' outputs."""
        if self.decision == "min":
            first, second = -first, -second
        may_choose = second.max(axis=1, keepdims=True) - second <= self.margin
        chosen = first.min(axis=1, keepdims=True, where=may_choose, initial=np.inf)
        return np.asarray(first.max(axis=1, keepdims=True) - chosen)


def check_decision(decision: Decision | None, model: Model, margin: float = 0.0) -> None:
    check_number("margin", margin)
    if decision is None:
        if margin:
            raise InputError(f"{keyword('margin')} needs {keyword('decision')}")
        return
    check_choice("decision", decision, ("max", "min"))
    if model.outputs < 2:
        raise InputError(
            f"{keyword('decision', decision)} needs a score for each of two or more actions, "
            "but the model has one output"
        )


def bound_regret(
    basis: QuadraticBasis, first: TaylorModel, second: TaylorModel, choice: Choice
) -> CellBounds:
    """From the Taylor models of the outputs.

    Where an action is chosen, the second model's lead of it over a rival is at least 0. So any
    multiple of that lead can be added to the regret, and the right one cancels its slopes.
    """
    if choice.decision == "min":
        first, second = (each._replace(coefficients=-each.coefficients) for each in (first, second))
    found = []
    for action, (own, chosen) in enumerate(zip(first.each(), second.each(), strict=True)):
        loss, deficit = first.minus(own), second.minus(chosen)
        deficit.coefficients[:, 0] -= choice.margin
        deficit.remainder[:] += SLACK * choice.margin
        along = (loss.slopes * deficit.slopes).sum(axis=1) / np.square(deficit.slopes).sum(axis=1)
        multiple = np.nan_to_num(along, posinf=0.0).clip(0)
        multiple[~(loss.minus(_times(multiple, deficit)).interval()[1] < loss.interval()[1])] = 0.0
        relaxed = loss.minus(_times(multiple, deficit))
        bound = np.fmin(relaxed.interval()[1], loss.interval()[1])
        bound[action] = 0.0
        bound[:, (deficit.interval()[0] > 0).any(axis=0)] = 0.0
        # The choice may vary over the cell too, so its range counts beside the slack.
        undecided = bound.clip(0)[:, None] * deficit.range_fractions().mean(axis=0)
        branching = relaxed.looseness(basis) + undecided / 4
        found.append((bound, branching, np.sign(np.nan_to_num(relaxed.slopes))))
    bounds, scores, corners = map(np.concatenate, zip(*found, strict=True))
    worst, cells = bounds.argmax(axis=0), np.arange(bounds.shape[1])
    return CellBounds(
        bounds[worst, cells][None] * (1 + SLACK) + TINY,
        scores[worst, :, cells].T[None],
        corners[worst, :, cells].T[None],
    )


def _times(factors: Floats, model: TaylorModel) -> TaylorModel:
    """The allowance in `minus` covers the rounding of these products too."""
    each = factors[:, None]
    return TaylorModel(
        each * model.coefficients, factors * model.remainder, each * model.branching_scores
    )
