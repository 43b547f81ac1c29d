"""The comment at the top of an exported file: the columns, levels, domain and error."""

import json
from collections.abc import Sequence

from grownets._util.phrases import SIGNATURE, counted
from grownets.exporters.bounds import Rounding, bound_lines
from grownets.exporters.float32 import Checked
from grownets.models import text
from grownets.models.box import Box
from grownets.models.encoding import MISSING, Column
from grownets.models.model import Model
from grownets.models.model_text import fidelity_measure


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
    rounding: Rounding | None = None,
    checked: Checked | None = None,
    notes: Sequence[str] = (),
) -> list[str]:
    """With `rounding`, a proven bound takes in the rounding of the code.

    `checked` is what a float32 export writes for the model. `notes` come before the error.
    """
    box = None if model.domain is None else model.domain.box
    is_integer = rounding is not None and rounding.is_integer
    if rounding is not None and is_integer:
        box = rounding.box
    written = model if checked is None else checked.model
    size = f"{counted(model.parameters, 'parameter')} and {counted(model.operations, 'operation')}"
    kind = "recurrent network" if model.kind == "recurrent" else model.kind
    lines = [f"{SIGNATURE}: a {kind} with {size}.", *usage, ""]
    for index, column in enumerate(model.encoding.columns):
        lines.append(f"x[{index}]  {quoted(column.name)}{_column_facts(box, index, column)}")
    lines += [f"y[{index}]  {name}" for index, name in enumerate(_outputs(model))]
    if model.target.decision is not None:
        best = "largest" if model.target.decision == "max" else "smallest"
        lines.append(f"The action is the index of the {best} y, and the first of equal ones.")
    lines.append("")
    if box is None:
        lines.append("The model has no domain.")
    elif is_integer or model.input_clamp is not None:
        lines.append("Beyond these ranges, each input is clamped to its range.")
    else:
        lines.append("Beyond these ranges, the model extrapolates.")
    lines += notes
    if written is not model:
        operations = counted(written.operations, "operation")
        lines.append(f"To keep its digits in float32, it is centred and rescaled: {operations}.")
    if checked is not None:
        lines.append(
            f"Worst float32 difference from the model (sampled): {checked.difference:.2g}."
        )
    if model.fidelity is not None:
        measure = fidelity_measure(model).replace("²", "^2")
        lines.append(f"Agreement with its network ({measure}, sampled): {model.fidelity:.8f}.")
    return lines + bound_lines(model, box, rounding)


def _column_facts(box: Box | None, index: int, column: Column) -> str:
    if column.levels is not None:
        levels = [f"{at} = {quoted(column.levels[at])}" for at in column.seen if at != MISSING]
        if MISSING in column.seen:
            levels.append("NaN = a missing value")
        return f": {', '.join(levels)}"
    facts = [] if box is None else [text.span(box, index)]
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
