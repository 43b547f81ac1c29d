"""Figures of one row: how it learnt, and what it predicts."""

from typing import Any

import numpy as np
from markupsafe import Markup

from grownets.reports.drawing import GREY, INK, canvas, inline, label, plain_log_ticks
from grownets.reports.experiment.records import ProblemSummary, RowSummary

# The counts of more classes would not fit in their cells, and more curves would hide each other.
MAX_CLASSES_DRAWN = 20
_MAX_CURVES = 5


def draw_curves(
    row: RowSummary, title: str, colour: str, limits: tuple[float, float] | None
) -> Markup:
    """`limits` are those of the loss, shared by all methods. Without them it is minus a reward."""
    with canvas(2.9, 2.1) as figure:
        axes = figure.subplots()
        by_evaluations = any(map(any, row.curve_evaluations))
        for curve, counts in zip(row.curves[:_MAX_CURVES], row.curve_evaluations, strict=False):
            epochs, loss, validation = np.array(curve, dtype=float).reshape(-1, 3).T
            work = counts if by_evaluations else epochs
            sign = 1 if limits else -1
            dot = "o" if len(epochs) == 1 else ""
            validates = np.isfinite(validation).any()
            style: dict[str, Any] = {"linewidth": 0.9, "marker": dot, "markersize": 3, "alpha": 0.8}
            axes.plot(work, sign * loss, color="#b4bac4" if validates else colour, **style)
            axes.plot(work, sign * validation, color=colour, zorder=3, **style)
        if limits:
            axes.set_ylim(limits)
            axes.set_yscale("log")
            plain_log_ticks(axes.yaxis)
        axes.set(
            title=title,
            xlabel="evaluations" if by_evaluations else "epochs",
            ylabel="loss" if limits else "reward",
        )
        axes.locator_params(axis="x", nbins=4, integer=True, min_n_ticks=1)
        axes.grid(axis="y")
        return inline(figure, f"Learning curves of {row.method.label}")


def loss_limits(rows: list[RowSummary]) -> tuple[float, float]:
    """From the lowest loss to a little above the usual first one and every last one."""
    curves = [np.array(curve, dtype=float) for row in rows for curve in row.curves if curve]
    firsts = [np.nanmax(curve[0, 1:]) for curve in curves] or [1.0]
    lasts = [np.nanmax(curve[-1, 1:]) for curve in curves]
    high = float(max([np.quantile(firsts, 0.8), *lasts])) or 1.0
    low = min((float(np.nanmin(curve[:, 1:])) for curve in curves), default=0)
    return max(low, 1e-6 * high) / 1.3, high * 1.5


def draw_predictions(row: RowSummary, problem: ProblemSummary, colour: str) -> Markup:
    actual, predicted = np.array(row.sample).T
    with canvas(4.3, 4.0) as figure:
        axes, name = figure.subplots(), label(problem.targets[0], 36)
        ends = min(actual.min(), predicted.min()), max(actual.max(), predicted.max())
        axes.plot(ends, ends, color=INK, linewidth=0.8)
        alpha = 0.45 if len(actual) > 100 else 0.8
        axes.plot(
            actual, predicted, "o", color=colour, markersize=3.5, alpha=alpha, markeredgewidth=0
        )
        axes.set(xlabel=f"actual {name}", ylabel=f"predicted {name}", box_aspect=1)
        return inline(figure, f"Predicted against actual {problem.targets[0]}")


def draw_confusion(row: RowSummary, problem: ProblemSummary) -> Markup:
    counts = np.zeros((len(problem.classes),) * 2, dtype=int)
    for actual, predicted, count in row.confusion:
        counts[actual, predicted] += count
    names = [label(name, 18) for name in problem.classes]
    if len(names) > MAX_CLASSES_DRAWN:
        kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[: MAX_CLASSES_DRAWN - 1])
        rest = ~np.isin(np.arange(len(names)), kept)
        merge = np.vstack([np.eye(len(names), dtype=int)[kept], rest])
        counts, names = merge @ counts @ merge.T, [*(names[at] for at in kept), "all others"]
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(2.4 + 0.22 * len(names), 6.5)
    with canvas(side + 0.3, side) as figure:
        axes, places = figure.subplots(), range(len(names))
        axes.pcolormesh(
            places, places, fractions, cmap="Blues", vmin=-0.02, vmax=1.15, edgecolors="white"
        )
        for (actual, predicted), count in np.ndenumerate(counts):
            colour = "white" if fractions[actual, predicted] > 0.6 else INK if count else GREY
            if count or len(names) <= 5:
                axes.text(predicted, actual, f"{count:,}", ha="center", va="center", color=colour)
        slanted = max(map(len, names)) * len(names) > 10 * side - 4
        axes.set_xticks(places, names, rotation=40 * slanted, ha="right" if slanted else "center")
        axes.set_yticks(places, names)
        axes.set(xlabel="predicted", ylabel="actual", box_aspect=1, ylim=(len(names) - 0.5, -0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        return inline(figure, f"Confusion matrix of {problem.targets[0]}")
