"""Drawing one map or curve, and the key to a group of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from grownets._util.arrays import Floats
from grownets.reports.analysis.scales import CLASS_COLOURS, Scale, signed
from grownets.reports.analysis.slices import InputSlice
from grownets.reports.drawing import COLOURS, INK, label
from grownets.reports.page import number

LETTER = 0.066
"""The width of a letter, in inches."""

MAX_DOTS = 1500
"""More rows than this would hide the map under them."""


class Panel(NamedTuple):
    title: str
    values: Floats | None
    """One for each point of the slice."""
    note: str = ""
    dots: tuple[Floats, Floats] | None = None
    """Rows to mark, and their values."""
    frame: Floats | None = None
    """Two rows: the corners of a box to outline."""


class Group(NamedTuple):
    scale: Scale
    panels: Sequence[Panel]

    @property
    def span(self) -> tuple[float, float]:
        """The scale's range, widened to all that the panels show."""
        shown = [self.scale.shown(each.values) for each in self.panels if each.values is not None]
        values = np.concatenate([[self.scale.low, self.scale.high], *map(np.ravel, shown)])
        return float(np.nanmin(values)), float(np.nanmax(values))


def draw_map(axes: Axes, view: InputSlice, panel: Panel, scale: Scale) -> None:
    across, up = view.sides
    if panel.values is not None:
        image = scale.paint(panel.values).reshape(*view.shape, 4)
        extent = (*across.limits, *up.limits)
        axes.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="none")
        if scale.boundary and across.levels is None and up.levels is None:
            _draw_boundaries(axes, view, scale.shown(panel.values))
    if panel.dots is not None:
        rows, values = _thinned(*panel.dots)
        if scale.low == -scale.high:
            # The largest errors go on top.
            order = np.argsort(np.abs(scale.shown(values)[:, 0]))
            rows = rows[order]
            values = values[order]
        axes.scatter(
            _scattered(view, rows, 0),
            _scattered(view, rows, 1),
            s=float(np.clip(2400 / len(rows), 7, 26)),
            c=scale.paint(values),
            edgecolors=INK,
            linewidths=0.4 if len(rows) < 200 else 0.1,
            rasterized=len(rows) > 400,
            zorder=3,
        )
    if panel.frame is not None:
        low, high = np.transpose(
            [each.position(panel.frame[:, each.column]) for each in view.sides]
        )
        axes.add_patch(Rectangle(tuple(low), *(high - low), fill=False, ec=INK, ls="--", lw=0.8))
    axes.set(ylim=up.limits)
    axes.spines[:].set(visible=True, linewidth=0.5)


def _draw_boundaries(axes: Axes, view: InputSlice, probabilities: Floats) -> None:
    margins = probabilities - 0.5
    if probabilities.shape[1] > 1:
        margins = probabilities - np.sort(probabilities, axis=1)[:, -2:].mean(axis=1, keepdims=True)
    positions = [side.position(side.values) for side in view.sides]
    for lead in margins.T:
        if (lead < -1e-9).any() and (lead > 1e-9).any():
            axes.contour(*positions, lead.reshape(view.shape), [0.0], colors=INK, linewidths=0.6)


def draw_curve(axes: Axes, view: InputSlice, panel: Panel, group: Group, first: bool) -> None:
    [side] = view.sides
    scale = group.scale
    if panel.values is not None:
        style = "-" if side.levels is None else "o"
        axes.plot(side.position(side.values), scale.shown(panel.values), style)
    if panel.dots is not None:
        rows, values = _thinned(*panel.dots)
        for colour, column in zip(COLOURS, scale.shown(values).T, strict=False):
            axes.plot(_scattered(view, rows, 0), column, ".", c=colour, ms=2.5, rasterized=True)
    if panel.frame is not None:
        for edge in side.position(panel.frame[:, side.column]):
            axes.axvline(edge, color=INK, ls="--", lw=0.8)
    low, high = group.span
    axes.set(ylim=(low - 0.05 * (high - low), high + 0.05 * (high - low)))
    if first:
        axes.set_ylabel("probability" if scale.classes else label(scale.title, 20), fontsize=8)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda value, _: number(value, "z.4g"))


def _thinned(rows: Floats, values: Floats) -> tuple[Floats, Floats]:
    """In random order, so that no class hides another."""
    chosen = np.random.default_rng(0).permutation(len(rows))[:MAX_DOTS]
    return rows[chosen], np.asarray(values)[chosen]


def _scattered(view: InputSlice, rows: Floats, index: int) -> Floats:
    side = view.sides[index]
    jitter = np.random.default_rng(index).uniform(-0.3, 0.3, len(rows))
    return side.position(rows[:, side.column]) + jitter * (side.levels is not None)


def draw_key(axes: Axes, group: Group, across: float) -> None:
    scale = group.scale
    if scale.classes:
        axes.set_axis_off()
        names = [label(name, 14) for name in scale.classes]
        fitting = max(int(across / (0.35 + LETTER * max(map(len, names)))), 1)
        handles = [Patch(color=tuple(colour)) for colour in CLASS_COLOURS[: len(names)]]
        spacing = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.15, "columnspacing": 1}
        axes.legend(handles, names, loc=2, ncols=fitting, fontsize=7.5, handlelength=1, **spacing)
        return
    low, high = group.span
    slack = 0.01 * (scale.high - scale.low)
    under = low < scale.low - slack
    over = high > scale.high + slack
    bar = axes.figure.colorbar(
        ScalarMappable(Normalize(scale.low, scale.high), scale.colours),
        cax=axes,
        orientation="horizontal",
        ticks=MaxNLocator(4, steps=[1, 2, 5, 10]),
        extend=("neither", "min", "max", "both")[under + 2 * over],
    )
    bar.set_label(label(scale.title, int(across / LETTER)), fontsize=8, labelpad=1)
    axes.tick_params(labelsize=7.5, length=2, pad=1)
    axes.spines[:].set(linewidth=0.4)


def signed_group(title: str, panels: list[Panel]) -> Group:
    """The panels under one scale that is white at zero."""
    return Group(signed(title, [each.values for each in panels if each.values is not None]), panels)
