"""Problems and models, described for the terminal."""

import numpy as np

from grownets._util.phrases import counted, listing, size
from grownets.data.problem import Problem
from grownets.data.splits import describe_split
from grownets.environments.game import Game
from grownets.models import text
from grownets.models.formula import Formula
from grownets.models.model import Model

# With the two columns before it, this fills a line of 100.
_MAX_PLACE = 68


def describe_problem(problem: Problem | Game) -> str:
    """How the table was read."""
    if isinstance(problem, Game):
        return text.printable(problem.description)
    target = listing(problem.target.names)
    lines = [f"{problem.name}: {len(problem):,} rows, {problem.task} of {target}"]
    if problem.target.classes is not None and problem.labels is not None:
        counts = zip(problem.target.classes, np.bincount(problem.labels), strict=False)
        lines.append(f"  classes: {listing(f'{label} ({count})' for label, count in counts)}")
    columns = problem.columns
    missing = zip(columns, np.isnan(problem.x).sum(axis=0), strict=True)
    kinds = {
        "numbers": [each.name for each in columns if each.levels is None],
        "categories": [
            f"{each.name} ({len(each.levels)} levels)" for each in columns if each.levels
        ],
        "missing values": [f"{column.name} ({count})" for column, count in missing if count],
    }
    lines += [f"  {kind}: {listing(names)}" for kind, names in kinds.items() if names]
    if problem.groups is not None:
        lines.append(f"  groups: {len(set(problem.groups))}, each kept whole")
    split = describe_split(problem)
    if split:
        lines.append(f"  split: {split}")
    return "\n".join(map(text.printable, [*lines, *(f"  {note}" for note in problem.notes)]))


def describe_size(model: Model) -> str:
    symbols = f"{counted(model.symbols, 'symbol')}, " if isinstance(model, Formula) else ""
    return symbols + size(model.parameters, model.operations)


def describe_uncertainty(model: Model) -> list[str]:
    """The standard errors of a formula that was fitted to a table."""
    if not isinstance(model, Formula) or model.uncertainty is None or not model.parameters:
        return []
    lines = ["", f"{'constant':>14}  {'standard error':>14}  in"]
    for row in model.constants.itertuples():
        error = "not determined" if np.isnan(row.standard_error) else f"{row.standard_error:.2g}"
        place = row.part if model.outputs == 1 else f"{row.output}: {row.part}"
        if len(place) > _MAX_PLACE:
            place = place[: _MAX_PLACE - 1] + "…"
        lines.append(f"{text.coefficient(row.value):>14}  {error:>14}  {place}")
    return lines


def describe_fidelity(model: Model) -> str:
    measure = "fraction of equal labels" if model.gives_probabilities else "R²"
    if model.target.decision is not None:
        measure = "fraction of equal decisions"
    return f"fidelity to the network ({measure}): {model.fidelity:.6g}"


def describe_domain(model: Model) -> str:
    if model.domain is None:
        return f"no domain; inputs: {text.printable(listing(model.columns))}"
    lines = ["domain:"]
    for index, column in enumerate(model.encoding.columns):
        span = text.extent(column, index, model.domain.box)
        lines.append(text.printable(f"  {column.name}: {span}"))
    return "\n".join(lines)
