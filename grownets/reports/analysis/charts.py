"""Charts of an analysis's tables. Each function returns a matplotlib figure."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grownets.analysis.lesions import KINDS
from grownets.reports.drawing import COLOURS, FAINT, GREY, INK, canvas, label

# Half and all of the page's width, in inches.
_HALF = 4.3
_FULL = 8.8
# More labels than these would overlap.
_MAX_SENDERS = 48
_MAX_NAMED_STEPS = 24


def plot_effects(effects: Any) -> Figure:
    """The table of `Analysis.effects`, for the senders with the greatest total effect.

    Parameters
    ----------
    effects : DataFrame
        The result of `Analysis.effects`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_effects(analysis.effects())
    """
    shown = _largest(effects, effects["total"])
    with canvas(
        float(np.clip(1.5 + 0.4 * len(shown), _HALF, _FULL)), _height(shown.index)
    ) as figure:
        axes = figure.subplots()
        places = np.arange(len(shown))
        handles = [
            axes.bar(places + shift, np.nan_to_num(shown[kind], posinf=0), 0.27, color=colour)
            for kind, shift, colour in zip(
                KINDS, (-0.27, 0, 0.27), (*COLOURS[:2], GREY), strict=True
            )
        ]
        _name_ticks(axes, shown.index)
        axes.set(ylabel="root mean square effect", xlim=(-0.7, len(shown) - 0.3))
        axes.grid(axis="y")
        figure.legend([bars[0] for bars in handles], KINDS, loc="outside upper right", ncols=3)
    return figure


def plot_scores(
    table: Any, title: str = "score", mark: Any = None, from_zero: bool = False
) -> Figure:
    """A Series, or a DataFrame's columns, along its index: ranks, stages, steps or outputs.

    Parameters
    ----------
    table : Series or DataFrame
        The values to draw.
    title : str, default "score"
        The label of the vertical axis.
    mark : optional
        A label of the index at which to draw a dashed line.
    from_zero : bool, default False
        Whether to include zero on the vertical axis.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_scores(analysis.ranks().score)
    """
    table = table.to_frame() if table.ndim == 1 else table
    named = table.index.dtype.kind not in "iu"
    places = np.arange(len(table)) if named else table.index.to_numpy()
    step = 1 + (len(table) - 1) // _MAX_NAMED_STEPS
    with canvas(_HALF, _height(table.index) - 0.3 if named else 2.1) as figure:
        axes = figure.subplots()
        style = "o" if table.index.name == "output" else ".-" if len(table) < 60 else "-"
        lines = axes.plot(places, table.to_numpy(dtype=float), style)
        if mark is not None:
            axes.axvline(places[table.index.get_loc(mark)], color=GREY, ls="--", lw=0.8)
        if named:
            _name_ticks(axes, table.index, step)
            axes.set(xlim=(-0.5, len(table) - 0.5))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.set(xlabel=table.index.name)
        if from_zero:
            axes.axhline(0, color=GREY, lw=0.6)
        if title == "accuracy":
            low, high = axes.get_ylim()
            axes.set_ylim(top=min(high, 1 + 0.04 * (1 - low)))
        axes.set(ylabel=label(title))
        axes.grid(axis="y")
        if len(lines) > 1:
            names = [label(name) for name in table.columns]
            figure.legend(lines, names, loc="outside upper right", ncols=5)
    return figure


def plot_loadings(loadings: Any) -> Figure:
    """A table of senders by components or factors, for the senders that load the most.

    Parameters
    ----------
    loadings : DataFrame
        One row for each sender, and one column for each component or factor.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_loadings(analysis.pca().loadings)
    """
    shown = _largest(loadings, loadings.abs().max(axis=1))
    width = float(np.clip(1.8 + 0.3 * len(shown), _HALF, _FULL))
    with canvas(width, _height(shown.index) - 1.9 + 0.19 * max(shown.shape[1], 4)) as figure:
        axes = figure.subplots()
        edges = [np.arange(count + 1) - 0.5 for count in shown.shape]
        cells = axes.pcolormesh(*edges, shown.T, cmap="PRGn", vmin=-1, vmax=1, ec=FAINT, lw=0.4)
        _name_ticks(axes, shown.index)
        axes.set_yticks(range(shown.shape[1]), shown.columns, color=INK)
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        figure.colorbar(cells, ticks=[-1, 0, 1], label="loading", aspect=12, pad=0.02)
    return figure


def _largest(table: Any, sizes: Any) -> Any:
    return table[sizes.rank(ascending=False, method="first", na_option="top") <= _MAX_SENDERS]


def _stand_upright(names: Any) -> bool:
    return bool(len(names) * (1 + max(len(label(name, 20)) for name in names)) > 48)


def _height(names: Any) -> float:
    return 2.3 + 0.06 * max(len(label(name, 20)) for name in names) * _stand_upright(names)


def _name_ticks(axes: Any, names: Any, step: int = 1) -> None:
    texts = [label(name, 20) for name in names[::step]]
    rotation = 90 if _stand_upright(names) else 0
    axes.set_xticks(range(0, len(names), step), texts, rotation=rotation, fontsize=7.5)
