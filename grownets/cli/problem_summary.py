"""A problem, described for the terminal."""

import numpy as np

from grownets._util.phrases import listing
from grownets.data.problem import Problem
from grownets.data.splits import describe_split
from grownets.environments.game import Game
from grownets.models import text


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
