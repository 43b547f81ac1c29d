"""Models, described for the terminal."""

import numpy as np

from grownets._util.phrases import counted, listing, size
from grownets.models import text
from grownets.models.formula import Formula, described_constants
from grownets.models.model import Model
from grownets.models.model_text import fidelity_measure

# With the two columns before it, this fills a line of 100.
_MAX_PLACE = 68


def describe_size(model: Model) -> str:
    symbols = f"{counted(model.symbols, 'symbol')}, " if isinstance(model, Formula) else ""
    return symbols + size(model.parameters, model.operations)


def describe_uncertainty(model: Model) -> list[str]:
    """The standard errors of a formula that was fitted to a table."""
    if not isinstance(model, Formula) or model.uncertainty is None or not model.parameters:
        return []
    lines = ["", f"{'constant':>14}  {'standard error':>14}  in"]
    errors = np.array(model.uncertainty.standard_errors, dtype=float)
    for (output, part, value), spread in zip(described_constants(model), errors, strict=True):
        error = "not determined" if np.isnan(spread) else f"{spread:.2g}"
        place = part if model.outputs == 1 else f"{output}: {part}"
        if len(place) > _MAX_PLACE:
            place = place[: _MAX_PLACE - 1] + "…"
        lines.append(f"{text.coefficient(value):>14}  {error:>14}  {place}")
    return lines


def describe_fidelity(model: Model) -> str:
    return f"fidelity to the network ({fidelity_measure(model)}): {model.fidelity:.6g}"


def describe_domain(model: Model) -> str:
    if model.domain is None:
        return f"no domain; inputs: {text.printable(listing(model.columns))}"
    lines = ["domain:"]
    for index, column in enumerate(model.encoding.columns):
        span = text.extent(column, index, model.domain.box)
        lines.append(text.printable(f"  {column.name}: {span}"))
    return "\n".join(lines)
