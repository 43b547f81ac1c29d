"""Fitness, size and species by generation."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grownets._util.errors import InputError
from grownets._util.files import PathLike
from grownets.reports.drawing import (
    COLOURS,
    canvas,
    check_figure_path,
    plain_log_ticks,
    save_figure,
)

_PANELS = {
    "fitness": {"best_fitness": "best", "mean_fitness": "mean", "median_fitness": "median"},
    "parameters": {"parameters": "champion", "mean_parameters": "mean"},
    "species": {"species": "species"},
}
# A fitness that spans more than this factor would show as a flat line and one jump.
_SPAN_FOR_A_LOG_AXIS = 300


def plot_history(history: Any, path: PathLike | None = None) -> Figure:
    """Plot an evolution's fitness, size and species by generation.

    Parameters
    ----------
    history : DataFrame
        The `history` of an `Evolution`, or of the result of `train` with an evolutionary method.
    path : path, optional
        A PNG, SVG or PDF file to write.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.Neat())
    >>> figure = gn.plot_history(result.history, "history.png")
    """
    if path is not None:
        check_figure_path(path)
    if "species" not in getattr(history, "columns", ()):
        raise InputError("plot_history needs the history of an evolution")
    history = history.dropna(subset="species").replace(-np.inf, np.nan)
    generations = history["generation" if "generation" in history else "epochs"]
    with canvas(6.4, 5.6) as figure:
        panels = figure.subplots(len(_PANELS), sharex=True, height_ratios=(3, 2, 1))
        for axes, (title, lines) in zip(panels, _PANELS.items(), strict=True):
            for colour, (column, name) in zip(COLOURS, lines.items(), strict=False):
                marker = "o" if len(history) == 1 else None
                axes.plot(generations, history[column], color=colour, label=name, marker=marker)
            axes.set_ylabel(title)
            axes.grid(True)
            if len(lines) > 1:
                axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=len(lines))
        fitness = history[list(_PANELS["fitness"])].to_numpy(float)
        if fitness.size and 0 < _SPAN_FOR_A_LOG_AXIS * fitness.min() < fitness.max():
            panels[0].set_yscale("log")
            plain_log_ticks(panels[0].yaxis)
        for axes in panels[1:]:
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        panels[-1].set_xlabel("generation")
        panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.align_ylabels()
        if path is not None:
            save_figure(figure, path)
    return figure
