"""Regret: how far the first model's score for the second's choice falls below its best score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_choice, check_number, keyword
from grownets.models.activations.ranges import SLACK, TINY
from grownets.models.error import Decision
from grownets.models.model import Model
from grownets.verification.error_bounds import CellBounds
from grownets.verification.space import Space
from grownets.verification.taylor_models import QuadraticBasis, TaylorModel

# Of the box's width: the first secant, and how far to one side of a border a point ends.
_SECANT = 1e-3
_ASIDE = 1e-7
# One step is exact unless a kink lies in the way.
_SECANT_STEPS = 3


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


def onto_borders(
    merits: Callable[[Floats], Floats], space: Space, rng: np.random.Generator, points: Floats
) -> Floats:
    """The points, each moved along a random line to where its two best actions about tie.

    A regret is 0 nearly everywhere and peaks on those borders, so a search must stay on them.
    A point stays on the faces of the box that it lies on.
    """
    is_inside = (space.low < points) & (points < space.high)
    lines = is_inside * (space.high - space.low) * rng.standard_normal(points.shape)
    rows = np.arange(len(points))
    scores = merits(points)
    second, best = np.argsort(scores, axis=1)[:, -2:].T
    lead = scores[rows, best] - scores[rows, second]
    step = np.full(len(points), _SECANT)
    distance = step
    for _ in range(_SECANT_STEPS):
        scores = merits((points + distance[:, None] * lines).clip(space.low, space.high))
        earlier = lead
        lead = scores[rows, best] - scores[rows, second]
        with np.errstate(all="ignore"):
            step = np.nan_to_num(step * lead / (earlier - lead), posinf=0, neginf=0).clip(-1, 1)
        distance = distance + step
    return np.asarray((points + (distance[:, None] + _ASIDE) * lines).clip(space.low, space.high))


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
