"""The comment at the top of an exported file: the columns, levels, domain and error."""

import json
import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, Context

from grownets._util.phrases import counted
from grownets.exporters.float32 import Checked
from grownets.exporters.precision import Precision
from grownets.exporters.rounding import rounding_bounds
from grownets.models import text
from grownets.models.box import Box
from grownets.models.encoding import MISSING, Column
from grownets.models.error import Error
from grownets.models.model import Model

SIGNATURE = "Written by grownets"


def quoted(label: object) -> str:
    """A user's text in quotes, on one line, without what could end or extend a comment."""
    spelt = json.dumps(str(label), ensure_ascii=False)
    spelt = "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in spelt)
    for risky, safe in ("*/", r"*\/"), ("/*", r"/\u002a"), ("??", r"?\u003f"):
        spelt = spelt.replace(risky, safe)
    return spelt


def header(
    model: Model,
    usage: list[str],
    rounding: Precision | None = None,
    checked: Checked | None = None,
) -> list[str]:
    """With `rounding`, a proven bound takes in the rounding of C in that precision.

    `checked` is what a float32 export writes for the model.
    """
    written = model if checked is None else checked.model
    size = f"{counted(model.parameters, 'parameter')} and {counted(model.operations, 'operation')}"
    kind = "recurrent network" if model.kind == "recurrent" else model.kind
    lines = [f"{SIGNATURE}: a {kind} with {size}.", *usage, ""]
    for index, column in enumerate(model.encoding.columns):
        lines.append(f"x[{index}]  {quoted(column.name)}{_column_facts(model, index, column)}")
    lines += [f"y[{index}]  {name}" for index, name in enumerate(_outputs(model))]
    lines.append("")
    if model.domain is None:
        lines.append("The model has no domain.")
    elif model.input_clamp is not None:
        lines.append("Beyond these ranges, each input is clamped to its range.")
    else:
        lines.append("Beyond these ranges, the model extrapolates.")
    if written is not model:
        operations = counted(written.operations, "operation")
        lines.append(f"To keep its digits in float32, it is centred and rescaled: {operations}.")
    if checked is not None:
        lines.append(
            f"Worst float32 difference from the model (sampled): {checked.difference:.2g}."
        )
    if model.fidelity is not None:
        measure = "fraction of equal labels" if model.gives_probabilities else "R^2"
        lines.append(f"Agreement with its network ({measure}, sampled): {model.fidelity:.8f}.")
    if model.error is not None:
        lines += _error_lines(model, model.error, rounding, written)
    return lines


def _column_facts(model: Model, index: int, column: Column) -> str:
    if column.levels is not None:
        levels = [f"{at} = {quoted(column.levels[at])}" for at in column.seen if at != MISSING]
        if MISSING in column.seen:
            levels.append("NaN = a missing value")
        return f": {', '.join(levels)}"
    facts = [] if model.domain is None else [text.span(model.domain.box, index)]
    if column.fill is not None:
        facts.append(f"a missing value (NaN) is {text.number(column.fill)}")
    return f": {'; '.join(facts)}" if facts else ""


def _outputs(model: Model) -> list[str]:
    if model.classes is None:
        return list(map(quoted, model.target.names))
    target = quoted(model.target.names[0])
    shown = model.classes[-model.outputs :]
    rest = f", not {quoted(model.classes[0])}" if len(shown) == 1 else ""
    return [f"the probability that {target} is {quoted(label)}{rest}" for label in shown]


def _error_lines(
    model: Model, error: Error, rounding: Precision | None, written: Model
) -> list[str]:
    lines = [f"Worst error seen against its network (sampled): {error.seen:.4g}."]
    if error.proven is None or error.box is None:
        return [*lines, "No bound on the error has been proven."]
    place = "in these ranges"
    if model.domain is None or model.domain.box != error.box:
        spans = (f"x[{at}] in {text.span(error.box, at)}" for at in range(model.inputs))
        place = f"for {', '.join(spans)}"
    left_out = ", ".join(_left_out(model, error.box))
    if left_out:
        place += f", but not for {left_out}"
    added = None if rounding is None else rounding_bounds(written.program, error.box, rounding)
    if rounding is None or added is None:
        claim = f"Proven error in exact arithmetic: at most {_rounded_up(error.proven)} {place}."
        return [*lines, claim, "That leaves out the rounding of this code."]
    bound = math.nextafter(error.proven + max(added), math.inf)
    kind = "float" if rounding.is_single else "double"
    return [
        *lines,
        f"Proven error bound: {_rounded_up(bound)}, for every output and every x {place}.",
        f"It includes the rounding of the coefficients and the arithmetic in {kind},",
        "and holds unless the compiler may reorder sums, as with -ffast-math.",
    ]


def _left_out(model: Model, box: Box) -> Iterator[str]:
    """The levels and missing values that the header lists, and that lie outside the box."""
    for index, column in enumerate(model.encoding.columns):
        low, high = box.low[index], box.high[index]
        outside = set(column.seen) - {MISSING, *column.levels_within(low, high)}
        yield from (f"x[{index}] = {level}" for level in sorted(outside))
        if column.fill is not None and not low <= column.fill <= high:
            yield f"a missing value in x[{index}]"


def _rounded_up(value: float) -> str:
    return f"{Context(6, ROUND_CEILING).create_decimal(value):g}"
