"""The figure of `find_formula`: score against size, and how the chosen formula predicts."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from grownets._util.errors import InputError
from grownets._util.files import PathLike
from grownets._util.phrases import counted
from grownets.data.metrics import class_columns
from grownets.deconstruction.formulas.finding import FoundFormulas
from grownets.models.model_text import one_line
from grownets.reports.drawing import (
    GREY,
    NEGATIVE,
    POSITIVE,
    canvas,
    check_figure_path,
    label,
    save_figure,
)

# In characters, and in lines: a longer formula would crowd out the plots.
_TITLE_WIDTH = 115
_MAX_TITLE_LINES = 4
# More points would hide one another, and swell a vector file.
_MAX_POINTS = 2000
# More targets or classes than this would need a legend as large as the plot.
_MAX_SERIES = 9
# Relative errors show best on log axes, which need two decades to carry enough labels.
_MIN_LOG_RATIO = 100


def plot_formulas(found: FoundFormulas, path: PathLike) -> None:
    """Draw the front's scores, and the chosen formula's predictions on the held-out rows.

    Parameters
    ----------
    found : FoundFormulas
        What `find_formula` returned.
    path : str or Path
        The file to write. It ends in .png, .svg or .pdf.
    """
    check_figure_path(path)
    if not len(found.held_out):
        raise InputError("there is nothing to plot, because no rows could be held out and scored")
    title = textwrap.wrap(
        one_line(found.formula), _TITLE_WIDTH, max_lines=_MAX_TITLE_LINES, placeholder=" …"
    )
    with canvas(8.4, 3.6 + 0.17 * len(title)) as figure:
        figure.suptitle("\n".join(title), x=0.01, ha="left", fontsize=9)
        left, right = figure.subplots(1, 2, width_ratios=(5, 4))
        _plot_front(left, found)
        if found.formula.classes is None:
            _plot_predictions(right, found)
        else:
            _plot_probabilities(right, found)
        save_figure(figure, path)


def _plot_front(axes: Axes, found: FoundFormulas) -> None:
    sizes = found.table["symbols"].to_numpy()
    column = "score"
    measure = "R²" if found.formula.classes is None else "accuracy"
    if "AUC" in found.table:
        column = measure = "AUC"
    # One formula far worse than the mean would squeeze all the others into a line.
    scores = found.table[column].to_numpy().clip(-0.2)
    axes.step(sizes, scores, where="post", color=GREY, linewidth=0.8)
    axes.plot(sizes, scores, "o", color=POSITIVE, markersize=4)
    size = sizes[found.chosen]
    score = found.table[column][found.chosen]
    title = f"The best of each size (★ chosen: {counted(size, 'symbol')}, {score:.4f})"
    axes.plot(size, scores[found.chosen], "*", color=NEGATIVE, markersize=12)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    axes.set(title=title, xlabel="symbols", ylabel=f"held-out {measure}")


def _plot_predictions(axes: Axes, found: FoundFormulas) -> None:
    names = found.formula.target.names
    step = 1 + len(found.held_out) // _MAX_POINTS
    actual = found.held_out.targets[::step]
    predicted = found.held_out_outputs[::step]
    unit = label(names[0])
    if len(names) > 1:
        centre = actual.mean(axis=0)
        spread = actual.std(axis=0).clip(1e-300)
        actual = (actual - centre) / spread
        predicted = (predicted - centre) / spread
        unit = "target, in standard deviations"
    points = [
        axes.plot(predicted[:, at], actual[:, at], "o", markersize=3, alpha=0.6, mew=0)[0]
        for at in range(min(len(names), _MAX_SERIES))
    ]
    ends = min(actual.min(), predicted.min()), max(actual.max(), predicted.max())
    axes.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
    if all(found.relative) and 0 < _MIN_LOG_RATIO * ends[0] < ends[1]:
        axes.set(xscale="log", yscale="log")
    if len(names) > 1:
        axes.legend(points, list(map(label, names[:_MAX_SERIES])))
    title = f"The chosen one on {counted(len(found.held_out), 'held-out row')}"
    axes.set(title=title, xlabel=f"predicted {unit}", ylabel=f"actual {unit}")


def _plot_probabilities(axes: Axes, found: FoundFormulas) -> None:
    classes = (found.formula.classes or ())[:_MAX_SERIES]
    is_member = class_columns(found.held_out.targets) > 0.5
    probabilities = class_columns(found.held_out_outputs)
    rng = np.random.default_rng(0)
    for at in range(len(classes)):
        own = probabilities[is_member[:, at], at][:_MAX_POINTS]
        axes.plot(own, at + rng.uniform(-0.3, 0.3, len(own)), "o", markersize=3, alpha=0.6, mew=0)
    axes.set_yticks(range(len(classes)), [label(each, 16) for each in classes])
    title = f"The chosen one on {counted(len(found.held_out), 'held-out row')}"
    axes.set(title=title, xlabel="probability given to the true class", xlim=(-0.03, 1.03))
