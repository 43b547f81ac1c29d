"""A tolerance that holds for the exported C, whose rounding takes a part of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets._util.interrupts import out_of_time, time_limit_leaving
from grownets.deconstruction.certified.goal import Goal
from grownets.exporters.bounds import Rounding, error_bounds, regret_bound
from grownets.exporters.writing import c_rounding
from grownets.models.error import with_digest
from grownets.models.model import Model
from grownets.verification.tolerances import output_ranges

M = TypeVar("M", bound=Model)

# The fraction of an output's range that is kept for rounding. In int16, small controllers need up
# to 0.1% with the fastest arithmetic. The others need far less than they are given.
_RESERVES = {"int16": 1.5e-3, "int32": 1e-5, "float32": 1e-5, "float64": 1e-9}
# Bounding the rounding cannot be cut short, and takes a few seconds at most.
_SECONDS_FOR_ROUNDING = 3.0
# A second search keeps this much more than the first model's rounding.
_SECOND_RESERVE = 1.5


def proven_in(dtype: str, goal: Goal, search: Callable[[Goal], M]) -> M:
    """What `search` finds with room to spare. Its `error.met` speaks of its C in `dtype`."""
    goal = replace(goal, is_for_c=True)
    if goal.decision is None:
        reserve = _RESERVES[dtype] * output_ranges(goal.network, goal.space)
        narrower = replace(goal, tolerance=goal.tolerance - np.minimum(reserve, goal.tolerance / 2))
    else:
        # Two scores may round towards each other.
        narrower = replace(goal, margin=2 * _RESERVES[dtype])
    model, rounding = _attempt(dtype, goal, narrower, search)
    assert model.error is not None
    if model.error.met or rounding is None or goal.decision is not None or out_of_time():
        return model
    left = goal.tolerance - _SECOND_RESERVE * np.array(rounding.bounds)
    if (left > 0).all() and (left < narrower.tolerance).any():
        narrower = replace(goal, tolerance=np.minimum(left, narrower.tolerance))
        second, _ = _attempt(dtype, goal, narrower, search)
        if second.error is not None and second.error.met:
            return second
    return model


def _attempt(
    dtype: str, goal: Goal, narrower: Goal, search: Callable[[Goal], M]
) -> tuple[M, Rounding | None]:
    with time_limit_leaving(_SECONDS_FOR_ROUNDING):
        model = search(narrower)
    assert model.error is not None
    proven = [each.proven for each in model.error.by_output or [model.error]]
    # The exporter chooses its arithmetic by what the whole tolerance leaves.
    model = _judged(model, goal.tolerance, np.array(proven, dtype=np.float64))
    try:
        rounding = c_rounding(model, dtype)
        if rounding is None:
            goal.report(f"the rounding of this model in {dtype} cannot be bounded")
    except InputError as error:
        goal.report(str(error))
        rounding = None
    bounds: object = None
    if rounding is not None:
        is_chooser = goal.decision is not None
        bounds = regret_bound(model, rounding) if is_chooser else error_bounds(model, rounding)
        goal.report(f"rounding in {dtype} adds at most {max(rounding.bounds):.3g} to an output")
    return _judged(model, goal.tolerance, np.array(bounds, dtype=np.float64)), rounding


def _judged(model: M, tolerance: Floats, bounds: Floats) -> M:
    """The model with `tolerance` in its error, met where `bounds` are within it. NaN is not."""
    error = model.error
    assert error is not None
    is_met = bounds <= tolerance
    parts = [
        replace(each, tolerance=float(tolerance[at]), met=bool(is_met[at]))
        for at, each in enumerate(error.by_output)
    ]
    error = replace(
        error, tolerance=float(tolerance.max()), met=bool(is_met.all()), by_output=tuple(parts)
    )
    return replace(model, error=with_digest(error))  # type: ignore[call-arg]
