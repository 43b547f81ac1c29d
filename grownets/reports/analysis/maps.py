"""Laying out small maps of an input slice in groups, each group under one colour scale.

Positions are worked out here, in inches: a layout engine takes seconds for this many axes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grownets.reports.analysis.panels import LETTER, Group, Panel, draw_curve, draw_key, draw_map
from grownets.reports.analysis.slices import InputSlice
from grownets.reports.drawing import GREY, canvas, label

# With more maps to a line, each is too small for its title and ticks.
COLUMNS = 5

# In inches: the page's width, the space between maps and between groups of maps, and the heights
# of a title, a line of notes and a colour key.
_WIDTH = 8.8
_GAP = 0.14
_RUN_GAP = 0.16
_TITLE = 0.3
_NOTE = 0.135
_KEY = 0.46


class _PanelRun(NamedTuple):
    """The part of a group that stands on one line. The last part carries the group's key."""

    group: Group
    panels: Sequence[Panel]
    last: bool


def draw_maps(view: InputSlice, groups: Sequence[Group], columns: int = COLUMNS) -> Figure:
    groups = [group for group in groups if group.panels]
    # Slightly smaller maps are better than a line with one or two of them.
    widths = [columns, columns + 1]
    if max(len(group.panels) for group in groups) == columns + 2:
        widths.append(columns + 2)
    columns = min(widths, key=lambda count: len(_lines(groups, count)))
    lines = _lines(groups, columns)
    flat = len(view.sides) == 1
    left = 0.72 if flat else 0.34 + LETTER * max(map(len, view.sides[1].ticks()[1]), default=0)
    run_gap = 0.6 if flat else _RUN_GAP
    gaps = (columns - 1) * _GAP + (max(map(len, lines)) - 1) * run_gap
    size = (_WIDTH - left - 0.2 - gaps) / columns
    below = 0.42 + LETTER * _turned_letters(view, size)
    places = []
    height = 0.0
    width = 0.0
    for line in lines:
        x = left
        noted = any(panel.note for run in line for panel in run.panels)
        height += _TITLE + _NOTE * noted
        for run in line:
            places.append((run, x, height, noted))
            x += len(run.panels) * (size + _GAP) + run_gap
        width = max(width, x - run_gap + 0.06)
        keyed = not flat or any(run.group.scale.classes for run in line)
        height += size + (below + _KEY * keyed) * line[-1].last
    with canvas(width, height, lays_out=False) as figure:

        def add(x: float, y: float, across: float, down: float) -> Axes:
            box = (x / width, 1 - (y + down) / height, across / width, down / height)
            return figure.add_axes(box)

        for (group, panels, last), x, y, noted in places:
            for index, panel in enumerate(panels):
                axes = add(x + index * (size + _GAP), y, size, size)
                if flat:
                    draw_curve(axes, view, panel, group, not index)
                else:
                    draw_map(axes, view, panel, group.scale)
                _write_title(axes, panel, size, noted)
                _mark_sides(axes, view, size, not index and (flat or x == left), last)
            if last and (group.scale.classes or not flat):
                across = len(panels) * (size + _GAP) - _GAP
                key = add(x, y + size + below + 0.04, min(across, 2 * size + _GAP), 0.08)
                draw_key(key, group, across)
    return figure


def _lines(groups: Sequence[Group], columns: int) -> list[list[_PanelRun]]:
    """A group starts a new line unless all of it fits beside the one before."""
    lines: list[list[_PanelRun]] = []
    for group in groups:
        count = len(group.panels)
        if lines and count + sum(len(run.panels) for run in lines[-1]) <= columns:
            lines[-1].append(_PanelRun(group, group.panels, True))
            continue
        for first in range(0, count, columns):
            panels = group.panels[first : first + columns]
            lines.append([_PanelRun(group, panels, first + columns >= count)])
    return lines


def _turned_letters(view: InputSlice, size: float) -> int:
    """The longest tick label along the bottom if the labels must stand upright, else 0."""
    texts = view.sides[0].ticks()[1]
    longest = max(map(len, texts), default=0)
    return longest if (longest + 0.5) * LETTER * len(texts) > 1.15 * size else 0


def _write_title(axes: Axes, panel: Panel, size: float, noted: bool) -> None:
    room = int((size + _GAP) / LETTER) - 1
    axes.set_title(label(panel.title, room), y=1, pad=4 + 72 * _NOTE * noted, fontsize=8.5)
    if panel.note:
        text = label(panel.note, room + 3)
        axes.text(0, 1 + 0.05 / size, text, transform=axes.transAxes, color=GREY, fontsize=7.5)


def _mark_sides(axes: Axes, view: InputSlice, size: float, first: bool, last_line: bool) -> None:
    room = int(size / LETTER)
    across = view.sides[0]
    axes.tick_params(labelsize=7.5, length=2, pad=2)
    if last_line:
        axes.set_xticks(*across.ticks(), rotation=90 if _turned_letters(view, size) else 0)
        axes.set_xlabel(label(across.name, room), labelpad=2, fontsize=8)
    else:
        axes.set_xticks([])
    axes.set(xlim=across.limits)
    if not first:
        axes.set_yticks([])
    elif len(view.sides) == 2:
        axes.set_yticks(*view.sides[1].ticks())
        axes.set_ylabel(label(view.sides[1].name, room), labelpad=2, fontsize=8)
