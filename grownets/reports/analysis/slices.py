"""The slice of input space that figures show: a grid over one or two columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_digits
from grownets._util.errors import InputError, unknown
from grownets.analysis.results import Analysis
from grownets.reports.drawing import label
from grownets.reports.page import number

Inputs = Sequence[str] | None
"""The one or two columns to draw. None stands for those that matter most."""

# Grid points along a side: about one for each pixel of a small map.
_STEPS = 120
# More tick labels would overlap on a small map.
_MAX_LEVELS_NAMED = 10


@dataclass(frozen=True)
class Side:
    """One column along an axis. Positions are its values, their logs, or its levels in turn."""

    column: int
    name: str
    values: Floats
    limits: tuple[float, float]
    logged: bool = False
    levels: tuple[str, ...] | None = None

    def position(self, values: Floats) -> Floats:
        if self.levels is not None:
            found = np.searchsorted(self.values, values)
            return np.where(np.isin(values, self.values), found, np.nan)
        return np.log10(np.where(values > 0, values, np.nan)) if self.logged else values

    def ticks(self) -> tuple[Floats, list[str]]:
        if self.levels is not None:
            shown = np.arange(0, len(self.levels), 1 + (len(self.levels) - 1) // _MAX_LEVELS_NAMED)
            return shown.astype(np.float64), [label(self.levels[at], 12) for at in shown]
        low, high = self.limits
        locator = MaxNLocator(3, steps=[1, 2, 5, 10], integer=self.logged, min_n_ticks=2)
        places = np.array([at for at in locator.tick_values(low, high) if low <= at <= high])
        if not self.logged:
            return places, [number(at, "z.10g") for at in places]
        values = np.array([round_to_digits(10**at, 2) for at in places])
        return np.log10(values), [f"{value:g}" for value in values]


class InputSlice:
    """`x` holds a row for each point of the grid. The other columns stay at typical values."""

    def __init__(self, analysis: Analysis, inputs: Inputs = None, margin: float = 0.03) -> None:
        names = analysis.network.columns
        rows = analysis.x
        levels = _levels(analysis)
        chosen = _columns(analysis, inputs)
        self.sides = [_side(analysis, column, levels[column], margin) for column in chosen]
        typical = [_typical(rows[:, at], levels[at] is not None) for at in range(len(names))]
        grids = np.meshgrid(*(side.values for side in self.sides))
        self.shape = grids[0].shape
        self.x = np.tile(typical, (grids[0].size, 1))
        self.x[:, chosen] = np.column_stack([grid.ravel() for grid in grids])
        self.fixed = {
            names[at]: _spelt(value, levels[at])
            for at, value in enumerate(typical)
            if at not in chosen
        }

    @property
    def names(self) -> list[str]:
        return [side.name for side in self.sides]


def _columns(analysis: Analysis, inputs: Inputs) -> list[int]:
    names = analysis.network.columns
    if inputs is None:
        varies = np.fmin.reduce(analysis.x) < np.fmax.reduce(analysis.x)
        ranked = np.argsort(-analysis.importance.to_numpy(), kind="stable")
        return sorted([int(at) for at in ranked if varies[at]][:2] or [0])
    inputs = [inputs] if isinstance(inputs, str) else list(inputs)
    for name in inputs:
        if name not in names:
            raise unknown("input column", name, names)
    if len(inputs) not in (1, 2) or len(set(inputs)) < len(inputs):
        raise InputError(f"name one input to draw, or two different ones, not {inputs}")
    return [names.index(name) for name in inputs]


def _levels(analysis: Analysis) -> list[tuple[str, ...] | None]:
    """An imported network takes a category as a number, but the problem knows its levels."""
    columns = () if analysis.problem is None else analysis.problem.columns
    known = {column.name: column.levels for column in columns}
    return [each.levels or known.get(each.name) for each in analysis.network.encoding.columns]


def _side(analysis: Analysis, index: int, levels: tuple[str, ...] | None, margin: float) -> Side:
    column = analysis.network.encoding.columns[index]
    cells = analysis.x[:, index]
    values = np.unique(cells[~np.isnan(cells)])
    values = values if len(values) else np.zeros(1)
    if levels is not None:
        named = tuple(_spelt(value, levels) for value in values)
        return Side(index, column.name, values, (-0.5, len(values) - 0.5), levels=named)
    logged = column.logged and values[0] > 0
    low, high = np.log10(values[[0, -1]]) if logged else values[[0, -1]]
    reach = margin * (high - low) or 0.5
    edges = np.linspace(low - reach, high + reach, _STEPS + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    limits = (float(edges[0]), float(edges[-1]))
    return Side(index, column.name, 10**centres if logged else centres, limits, bool(logged))


def _typical(cells: Floats, is_category: bool) -> float:
    """The commonest level or the median, and always a value that occurs."""
    known = np.sort(cells[~np.isnan(cells)])
    if not len(known):
        return np.nan
    values, counts = np.unique(known, return_counts=True)
    return float(values[counts.argmax()] if is_category else known[(len(known) - 1) // 2])


def _spelt(value: float, levels: tuple[str, ...] | None) -> str:
    if np.isnan(value):
        return "a missing value"
    if levels is None:
        return number(value, ".6g")
    return levels[int(value)] if 0 <= value < len(levels) else "an unseen level"
