"""What is proven of exported code: the model's own bound, plus the code's rounding."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

from grownets.exporters.identifiers import ascii_name
from grownets.exporters.precision import Precision
from grownets.exporters.rounding import rounding_bounds
from grownets.models import text
from grownets.models.box import Box
from grownets.models.encoding import MISSING
from grownets.models.error import Error
from grownets.models.model import Model


class Rounding(NamedTuple):
    """For each output, how far the code can be from the model anywhere in `box`."""

    bounds: list[float]
    box: Box
    covers: Sequence[str]
    """Lines that say what the bounds include and assume."""
    is_integer: bool = False


def float_rounding(model: Model, written: Model, precision: Precision) -> Rounding | None:
    """For C that spells `written`. None if the model has no bound, or its rounding has none."""
    error = model.error
    if error is None or error.proven is None or error.box is None:
        return None
    bounds = rounding_bounds(written.program, error.box, precision)
    kind = "float" if precision.is_single else "double"
    covers = [
        f"It includes the rounding of the coefficients and the arithmetic in {kind},",
        "and holds unless the compiler may reorder sums, as with -ffast-math.",
    ]
    return None if bounds is None else Rounding(bounds, error.box, covers)


def error_bounds(model: Model, rounding: Rounding) -> list[float] | None:
    """For each output, how far the code can be from the model's source, if that is proven.

    A model that has no source stands for itself.
    """
    error = model.error
    if error is None:
        return rounding.bounds
    if error.proven is None or error.box is None or error.decision is not None:
        return None
    parts = errors_by_output(model, error)
    own = [error.proven if each.proven is None else each.proven for each in parts]
    pairs = zip(own, rounding.bounds, strict=True)
    return [math.nextafter(proven + added, math.inf) for proven, added in pairs]


def holds_in_domain(model: Model, rounding: Rounding) -> bool:
    """Whether the model's proof covers every x that the code does not report as outside."""
    proven = None if model.error is None else model.error.box
    domain = None if model.domain is None else model.domain.box
    accepted = rounding.box if rounding.is_integer else domain
    if proven is None or accepted is None:
        return True
    return bool((proven.low <= accepted.low).all() and (accepted.high <= proven.high).all())


def bound_lines(model: Model, box: Box | None, rounding: Rounding | None) -> list[str]:
    """The header's account of the error. `box` has the ranges that the header lists."""
    error = model.error
    lines = []
    if error is not None:
        figure = "error" if error.decision is None else "regret"
        lines.append(f"Worst {figure} seen against its network (sampled): {error.seen:.4g}.")
        if error.source is not None:
            lines.append(f"That network's digest is {ascii_name(error.source)}.")
    if error is None or error.proven is None or error.box is None:
        if error is not None:
            lines.append("No bound on the error against its network has been proven.")
        if rounding is not None:
            place = _place(model, box, rounding.box)
            first, *rest = _bound(rounding.bounds, place, rounding)
            lines += [first, "That is this code's distance from the model that was exported."]
            lines += rest
        return lines + _missed_tolerances(model, None)
    place = _place(model, box, error.box, is_cut=rounding is not None and rounding.is_integer)
    bounds = None if rounding is None else error_bounds(model, rounding)
    if error.decision is not None:
        lines += _regret(model, error.proven, place, rounding)
    elif rounding is None or bounds is None:
        claim = f"Proven error in exact arithmetic: at most {rounded_up(error.proven)} {place}."
        lines += [claim, "That leaves out the rounding of this code."]
    else:
        lines += _bound(bounds, place, rounding)
    if error.decision is not None and rounding is not None and rounding.is_integer:
        bounds = [math.inf if regret_bound(model, rounding) is None else error.proven]
    return lines + _missed_tolerances(model, bounds)


def errors_by_output(model: Model, error: Error) -> Sequence[Error]:
    return error.by_output or [error] * model.outputs


def _bound(bounds: Sequence[float], place: str, rounding: Rounding) -> list[str]:
    lines = [
        f"Proven error bound: {rounded_up(max(bounds))}, for every output and every x {place}."
    ]
    lines += rounding.covers
    for at, (bound, added) in enumerate(zip(bounds, rounding.bounds, strict=True)):
        remark = f", of which {added:.2g} is rounding" if added < bound else ""
        if len(bounds) > 1 or (remark and rounding.is_integer):
            lines.append(f"y[{at}] is within {rounded_up(bound)}{remark}.")
    return lines


def regret_bound(model: Model, rounding: Rounding | None) -> float | None:
    """The code may take a near-tie, so the proof must cover every action within a margin."""
    error = model.error
    if error is None or error.decision is None or rounding is None:
        return None
    return error.proven if 2 * max(rounding.bounds) <= (error.margin or 0.0) else None


def _regret(model: Model, proven: float, place: str, rounding: Rounding | None) -> list[str]:
    if rounding is not None and regret_bound(model, rounding) is not None:
        return [
            f"Proven regret bound: {rounded_up(proven)}, for every x {place}.",
            *rounding.covers,
        ]
    lines = [f"Proven regret in exact arithmetic: at most {rounded_up(proven)} {place}."]
    if rounding is None:
        return [*lines, "That leaves out the rounding of this code."]
    lead = rounded_up(2 * max(rounding.bounds))
    return [*lines, f"This code chooses as the model does wherever one score leads by over {lead}."]


def _missed_tolerances(model: Model, bounds: Sequence[float] | None) -> list[str]:
    error = model.error
    if error is None or error.tolerance is None:
        return []
    lines = []
    for at, each in enumerate(error.by_output or [error]):
        if each.tolerance is None:
            continue
        subject = f" for y[{at}]" if len(error.by_output) > 1 else ""
        missed = f"MISSED: the tolerance of {each.tolerance:.6g}{subject} is not proven"
        if not each.met:
            lines.append(f"{missed}.")
        elif bounds and (bounds[at] if error.by_output else max(bounds)) > each.tolerance:
            lines.append(f"{missed} for this code, only in exact arithmetic.")
    return lines


def _place(model: Model, listed: Box | None, proven: Box, is_cut: bool = False) -> str:
    """With `is_cut`, nothing holds beyond the listed ranges."""
    place = "in these ranges"
    if listed != proven:
        spans = ", ".join(f"x[{at}] in {text.span(proven, at)}" for at in range(model.inputs))
        place = f"in these ranges with {spans}" if is_cut else f"for {spans}"
    boxes = [proven, listed] if is_cut and listed is not None else [proven]
    left_out = ", ".join(dict.fromkeys(each for box in boxes for each in _left_out(model, box)))
    return f"{place}, but not for {left_out}" if left_out else place


def _left_out(model: Model, box: Box) -> Iterator[str]:
    """The levels and missing values that the header lists, and that lie outside the box."""
    for index, column in enumerate(model.encoding.columns):
        low, high = box.low[index], box.high[index]
        outside = set(column.seen) - {MISSING, *column.levels_within(low, high)}
        yield from (f"x[{index}] = {level}" for level in sorted(outside))
        if column.fill is not None and not low <= column.fill <= high:
            yield f"a missing value in x[{index}]"


def rounded_up(value: float) -> str:
    return f"{Context(6, ROUND_CEILING).create_decimal(value):g}"
