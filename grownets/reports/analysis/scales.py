"""Colour scales, each shared by a group of maps."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, to_rgba_array

from grownets._util.arrays import Floats
from grownets.analysis.context import Receiver
from grownets.analysis.results import Analysis
from grownets.reports.drawing import COLOURS

_UNSURE = np.array([0.97, 0.97, 0.97, 1.0])
_NOT_FINITE = (0.6, 0.6, 0.6, 1.0)
# Colour deepens quickly near zero, so that weak senders show on the scale of strong ones.
_STEPS = np.linspace(-1, 1, 511)
_SIGNED = ListedColormap(colormaps["PRGn"](0.5 + 0.5 * np.sign(_STEPS) * np.abs(_STEPS) ** 0.6))
# Lighter than lines, so that rows and boundaries show on top.
CLASS_COLOURS = 0.8 * to_rgba_array(COLOURS) + 0.2


@dataclass(frozen=True)
class Scale:
    """Colours for one column of the values, or, with `classes`, for all their probabilities."""

    title: str
    low: float
    high: float
    colours: Colormap
    column: int = 0
    boundary: bool = False
    classes: tuple[str, ...] = ()

    def shown(self, values: Floats) -> Floats:
        """(points, 1), or (points, classes)."""
        table = np.asarray(values).reshape(len(values), -1)
        table = table if self.classes else table[:, [min(self.column, table.shape[1] - 1)]]
        return np.where(np.isfinite(table), table, np.nan)

    def paint(self, values: Floats) -> Floats:
        """(points, 4). A class's colour fades as its lead over the next class shrinks."""
        table = self.shown(values)
        if self.classes:
            lead = np.diff(np.sort(table, axis=1)[:, -2:], axis=1)
            painted = lead * CLASS_COLOURS[table.argmax(axis=1)] + (1 - lead) * _UNSURE
        else:
            painted = self.colours((table[:, 0] - self.low) / (self.high - self.low))
        return np.where(np.isnan(table).any(axis=1, keepdims=True), _NOT_FINITE, painted).clip(0, 1)


def signed(title: str, shown: Iterable[Floats]) -> Scale:
    """White at zero, and wide enough for all that is shown."""
    reach = max((_span(np.abs(values))[1] for values in shown), default=0.0) or 1.0
    step = 10.0 ** (np.floor(np.log10(reach)) - 1)
    reach = float(step * np.ceil(reach / step))
    return Scale(title, -reach, reach, _SIGNED)


def ranged(title: str, values: Floats, column: int = 0) -> Scale:
    low, high = _span(values)
    pad = 0.0 if high - low > 1e-9 * abs(high) else max(abs(high) / 10, 0.5)
    return Scale(title, low - pad, high + pad, colormaps["viridis"], column)


def of_receiver(analysis: Analysis, output: Receiver, x: Floats, alone: bool = False) -> Scale:
    """For a unit's values, or for all outputs: every class at once, unless it stands `alone`."""
    context = analysis.context
    node = context.receiver(output)
    name = context.names[node]
    own = analysis.values(output, x)
    if node not in context.activity.output_nodes:
        return ranged(name, np.append(own, analysis.values(output)))
    index = analysis.outputs.index(name)
    outputs = context.activity.outputs
    if not (context.classifies and outputs.min() >= 0 and outputs.max() <= 1):
        seen = np.concatenate([own[:, 0], outputs[:, index], context.targets[:, index]])
        return ranged(name, seen, index)
    if len(analysis.outputs) == 1:
        ends = [CLASS_COLOURS[0], _UNSURE, CLASS_COLOURS[1]]
        return Scale(name, 0, 1, LinearSegmentedColormap.from_list("", ends), boundary=True)
    ends = [_UNSURE, CLASS_COLOURS[index % len(COLOURS)]]
    together = not alone and len(analysis.outputs) <= len(COLOURS)
    classes = tuple(map(str, analysis.network.classes or analysis.outputs)) if together else ()
    return Scale(name, 0, 1, LinearSegmentedColormap.from_list("", ends), index, True, classes)


def _span(values: Floats) -> tuple[float, float]:
    finite = np.asarray(values)[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
