"""The main figure: score against parameters."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from grownets.optim.model_selection import pareto_front
from grownets.reports.drawing import GREY, INK, canvas, inline, plain_log_ticks
from grownets.reports.experiment.records import ProblemSummary, RowSummary
from grownets.reports.experiment.styles import (
    FORM_NAMES,
    MARKERS,
    NARROW,
    WIDE,
    Palette,
    score_range,
)

SIZE = (WIDE, 4.4)

_NARROW_SIZE = (NARROW, 5.0)
_FORMULAS: dict[str, Any] = {"color": INK, "marker": "o", "markersize": 2.8, "linestyle": ""}
_OFFSETS = [
    (x * far, y * far) for far in (8, 20, 34, 50) for y in (1, -1, 0) for x in (-1, 1, 0) if x or y
]


def draw_frontier(problem: ProblemSummary, palette: Palette, narrow: bool) -> Markup:
    with canvas(*(_NARROW_SIZE if narrow else SIZE)) as figure:
        plot_frontier(figure, problem, palette)
        return inline(figure, f"Score against parameters on {problem.name}")


def plot_frontier(figure: Figure, problem: ProblemSummary, palette: Palette) -> None:
    rows = [row for row in problem.rows if not row.failed]
    axes, (low, high) = figure.subplots(), score_range(rows)
    floor = low + 0.025 * (high - low)
    places = {row: (max(row.parameters, 1), max(row.merit, floor)) for row in rows}
    formulas = [(max(size, 1), merit) for size, merit in problem.formula_front]
    sizes = [size for size, _ in (*places.values(), *formulas)]
    right = max(1.8 * max(sizes), 4 * min(sizes))
    points = [(places[row][0], row.merit) for row in problem.front] + formulas
    steps = np.array(pareto_front(points, lambda point: point[0], lambda point: -point[1]))
    x, y = np.append(steps[:, 0], right), np.append(steps[:, 1], steps[-1, 1])
    axes.fill_between(x, y.clip(low), low, step="post", color="#f3f7fa", zorder=0)
    [line] = axes.step(x, y, where="post", color=INK, linewidth=0.8, zorder=2)
    for parameters, merit in formulas:
        face = "white" if merit < floor else INK
        axes.plot(parameters, max(merit, floor), **_FORMULAS, markerfacecolor=face, zorder=2.6)
    for row, place in places.items():
        colour, below = palette(row.method), row.merit < floor
        if not below and np.isfinite(row.merit_spread):
            ends = (place[1] - row.merit_spread, place[1] + row.merit_spread)
            axes.plot([place[0]] * 2, ends, color=colour, linewidth=0.8, alpha=0.35, zorder=1)
        fill = {"markerfacecolor": "white"} if below else {"markeredgecolor": "white"}
        # A network can coincide with its flat form, or with a linear policy, and must still show.
        layer = 4 if row.recommended else 2.5 if row.form in ("flat", "yardstick") else 3
        size = {"yardstick": 9, "formula": 8}.get(row.form, 6.5)
        style: dict[str, Any] = {
            "color": colour,
            "markersize": size,
            "markeredgewidth": 0.7,
            **fill,
        }
        axes.plot(*place, MARKERS[row.form], **style, zorder=layer)
        if row.recommended:
            axes.plot(*place, "o", markersize=15, markerfacecolor="none", color=INK, zorder=5)
    axes.set(xscale="log", xlim=(min(sizes) / 1.5, right), ylim=(low, high))
    axes.set(xlabel="parameters", ylabel=problem.merit_name)
    if problem.task != "game":  # No score exceeds 1, though the markers need room above it.
        axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= min(high, 1 + 1e-9)])
    axes.grid(axis="y")
    plain_log_ticks(axes.xaxis)
    _legend(figure, rows, palette, any(row.merit < floor for row in rows), bool(formulas))
    _name_points(figure, axes, places, formulas, line, palette)


def _legend(
    figure: Figure,
    rows: Sequence[RowSummary],
    palette: Palette,
    any_below: bool,
    has_formulas: bool,
) -> None:
    def mark(marker: str, colour: str = INK, **style: Any) -> Line2D:
        return Line2D([], [], color=colour, marker=marker, linestyle="", markersize=5.5, **style)

    entries = [
        (Line2D([], [], color=palette(method), linewidth=5), name)
        for name, method in {palette.group(row.method): row.method for row in rows}.items()
        if not method.is_yardstick
    ]
    is_narrow = figure.get_figwidth() < WIDE
    if entries and not is_narrow:
        entries.append((mark(""), ""))
    for form in dict.fromkeys(row.form for row in rows):
        entries.append(
            (
                mark(MARKERS[form], INK if form in FORM_NAMES else GREY),
                FORM_NAMES.get(form, "baseline"),
            )
        )
    if any_below:
        entries.append((mark("o", markerfacecolor="white"), "below the axis"))
    if has_formulas:
        entries.append((Line2D([], [], **_FORMULAS), "formulas by size"))
    entries.append((Line2D([], [], color=INK, linewidth=0.8), "Pareto front"))
    handles, names = zip(*entries, strict=True)
    if is_narrow:
        figure.legend(handles, names, loc="outside lower left", handlelength=1.1, ncols=2)
    else:
        figure.legend(handles, names, loc="outside right upper", handlelength=1.1)


def _name_points(
    figure: Figure,
    axes: Any,
    places: dict[RowSummary, tuple[float, float]],
    others: list[tuple[float, float]],
    front: Line2D,
    palette: Palette,
) -> None:
    """Put each name where it covers the fewest points, steps of the front and other names."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    points = axes.transData.transform([*places.values(), *others])
    taken = [Bbox([point - 6, point + 6]) for point in points]
    corners = axes.transData.transform(front.get_path().vertices)
    taken += [Bbox(np.sort(ends, axis=0)) for ends in pairwise(corners)]
    for row in sorted(places, key=lambda row: not row.recommended):
        if not (row.recommended or row.method.is_yardstick):
            continue
        name = f"recommended:\n{palette.caption(row)}" if row.recommended else palette.caption(row)
        style = {"color": INK, "weight": "bold"} if row.recommended else {"color": GREY}
        note = axes.annotate(name, places[row], (0, 0), textcoords="offset points", **style)

        def crowding(offset: tuple[int, int], note: Any = note) -> int:
            x, y = np.sign(offset)
            note.set(
                position=offset,
                ha=("center", "left", "right")[x],
                va=("center", "bottom", "top")[y],
            )
            box = note.get_window_extent()
            inside = all(axes.bbox.contains(*corner) for corner in box.corners())
            return int(box.count_overlaps(taken)) + 100 * (not inside)

        best = min(_OFFSETS, key=crowding)
        crowding(best)
        taken.append(note.get_window_extent())
        if best not in _OFFSETS[:8]:
            line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkB": 5}
            axes.annotate("", places[row], best, textcoords="offset points", arrowprops=line)
