"""Figures that set rows against each other: by form, in pairs, and by rank."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from grownets.reports.drawing import GREY, INK, canvas, inline, plain_log_ticks
from grownets.reports.experiment.records import ProblemSummary, Ranking, RowSummary
from grownets.reports.experiment.styles import (
    FORM_NAMES,
    MARKERS,
    NARROW,
    WIDE,
    Palette,
    score_range,
)
from grownets.reports.page import number

# One line for each, which keeps the figure within a screen.
_MAX_RANKED = 25


def draw_forms(
    methods: Sequence[Sequence[RowSummary]], problem: ProblemSummary, palette: Palette, narrow: bool
) -> Markup:
    """A panel for each form, and a line for each method, with what the form loses."""
    forms = [
        form for form in FORM_NAMES if any(row.form == form for rows in methods for row in rows)
    ]
    low, high = score_range([row for rows in methods for row in rows])
    shape = (len(forms), 1) if narrow else (1, len(forms))
    height = 0.5 + shape[0] * (0.4 + 0.25 * len(methods))
    with canvas(NARROW if narrow else WIDE, height) as figure:
        figure.set_layout_engine("constrained", wspace=0.06)
        panels = figure.subplots(*shape, sharex=True, sharey=True, squeeze=False).ravel()
        for line, rows in enumerate(methods):
            first = rows[0].merit
            for row in rows:
                axes, score = panels[forms.index(row.form)], row.merit
                colour, shown = palette(row.method), max(score, low + 0.03 * (high - low))
                axes.plot([first, shown], [line] * 2, color=colour, alpha=0.4, linewidth=2.5)
                fill = colour if shown == score else "white"
                axes.plot(
                    shown, line, MARKERS[row.form], color=colour, markerfacecolor=fill, markersize=5
                )
                value, sign = (score, "") if row is rows[0] else (score - first, "+z")
                spec = sign + problem.score_format(value)
                _margin_note(axes, line, number(value, spec), fontsize=8)
        for axes, form in zip(panels, forms, strict=True):
            axes.set(title=FORM_NAMES[form], xlabel=problem.merit_name, xlim=(low, high))
            axes.locator_params(axis="x", nbins=3)
            _name_lines(axes, [palette.title(rows[0].method) for rows in methods])
            axes.label_outer()
        return inline(figure, f"The score of each method in each form on {problem.name}")


def draw_differences(problem: ProblemSummary, palette: Palette, narrow: bool) -> Markup:
    differences = problem.differences
    rows = sorted(differences, key=lambda row: -differences[row].mean)
    with canvas(NARROW if narrow else WIDE, 0.8 + (0.36 if narrow else 0.22) * len(rows)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=INK, linewidth=0.8)
        for line, row in enumerate(rows):
            contrast = differences[row]
            colour = palette(row.method)
            axes.plot(
                [contrast.mean - contrast.margin, contrast.mean + contrast.margin],
                [line] * 2,
                color=colour,
            )
            axes.plot(contrast.mean, line, MARKERS[row.form], color=colour, markersize=5.5)
            verdict = "better" if contrast.mean > 0 else "worse"
            if not contrast.survives_correction:
                verdict = f"perhaps {verdict}" if contrast.is_significant else "not clear"
            _margin_note(
                axes,
                line,
                verdict.replace(" ", "\n" if narrow else " "),
                weight="bold" if contrast.survives_correction else "normal",
                color=INK if contrast.is_significant else GREY,
            )
        # One wild interval is cut off, so that the others can be read.
        reach = np.median(
            [abs(contrast.mean) + contrast.margin for contrast in differences.values()]
        )
        limit = max(5 * reach, *(1.1 * abs(contrast.mean) for contrast in differences.values()))
        if limit > 0:
            axes.set_xlim(*np.clip(axes.get_xlim(), -limit, limit))
        names = [textwrap.fill(palette.caption(row), 20 if narrow else 50) for row in rows]
        _name_lines(axes, names)
        axes.set_xlabel(f"difference in {problem.merit_name}")
        axes.locator_params(axis="x", nbins=3 if narrow else 8)
        return inline(figure, f"Paired differences from the recommended model on {problem.name}")


def draw_successes(
    rows: Sequence[RowSummary], problem: ProblemSummary, palette: Palette, narrow: bool
) -> Markup:
    """The fraction of each method's runs that had solved the problem, against the evaluations."""
    attempts = {row: row.attempts for row in rows if row.attempts is not None}
    spent = np.concatenate([evaluations for _, evaluations in attempts.values()]).clip(1)
    ends = spent.min() / 2, spent.max() * 2
    with canvas(NARROW if narrow else WIDE, 3.8 if narrow else 3.0) as figure:
        axes = figure.subplots()
        for row, (solved, evaluations) in attempts.items():
            costs = np.sort(evaluations[solved > 0]).clip(1)
            fractions = np.arange(len(costs) + 1) / len(solved)
            axes.step(
                [ends[0], *costs, ends[1]],
                [*fractions, fractions[-1]],
                where="post",
                color=palette(row.method),
                label=palette.title(row.method),
            )
        axes.set(xscale="log", xlim=ends, ylim=(-0.03, 1.03))
        axes.set(xlabel="evaluations", ylabel="fraction of runs solved")
        axes.grid(axis="y")
        plain_log_ticks(axes.xaxis)
        if narrow:
            axes.tick_params(axis="x", labelrotation=45)
        place: Any = "outside lower left" if narrow else "outside right upper"
        figure.legend(loc=place, handlelength=1.1, ncols=2 if narrow else 1)
        return inline(figure, f"Runs solved against evaluations on {problem.name}")


def draw_ranks(ranking: Ranking, palette: Palette) -> Markup:
    form, every_rank, critical = ranking
    ranks = dict(list(every_rank.items())[:_MAX_RANKED])
    means = [float(each.mean()) for each in ranks.values()]
    with canvas(4.3, 1.0 + 0.24 * len(ranks)) as figure:
        axes = figure.subplots()
        axes.axvspan(means[0], means[0] + critical, color="#e8f0f6", linewidth=0, zorder=0)
        for line, (method, places) in enumerate(ranks.items()):
            colour = palette(method)
            axes.scatter(places, [line] * len(places), 16, colour, alpha=0.3, linewidths=0)
            axes.plot(means[line], line, "D", markersize=5.5, color=colour)
            _margin_note(axes, line, f"{means[line]:.1f}")
        _name_lines(axes, [palette.title(method) for method in ranks])
        title = f"{FORM_NAMES[form]} form"
        axes.set(xlim=(0.6, len(every_rank) + 0.4), xlabel="rank (1 is best)", title=title)
        axes.locator_params(axis="x", integer=True)
        return inline(figure, f"Ranks across problems in the {form} form")


def _name_lines(axes: Any, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y")


def _margin_note(axes: Any, line: int, text: str, **style: Any) -> None:
    axes.text(1.02, line, text, transform=axes.get_yaxis_transform(), va="center", **style)
