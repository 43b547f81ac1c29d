"""Maps of a network at the stages of its training."""

import itertools

from matplotlib.figure import Figure

from grownets._util.errors import InputError
from grownets._util.phrases import counted
from grownets.analysis.context import Receiver
from grownets.analysis.development import evenly
from grownets.analysis.results import Analysis
from grownets.reports.analysis.captions import output_index, scored
from grownets.reports.analysis.maps import COLUMNS, draw_maps
from grownets.reports.analysis.panels import Group, Panel, signed_group
from grownets.reports.analysis.scales import of_receiver
from grownets.reports.analysis.slices import Inputs, InputSlice
from grownets.reports.page import number


def plot_stages(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """The function at up to ten stages, and the change from each to the next one drawn.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`.
    output : int or str, default 0
        The output to follow, by index or name.
    inputs : sequence of str, optional
        The one or two columns to draw. By default, those that matter most.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> result = gn.train(problem, "cascade")
    >>> analysis = gn.analyze(result.network, problem, stages=result.stages)
    >>> figure = plot_stages(analysis)
    """
    view = InputSlice(analysis, inputs)
    history = analysis.development
    index = output_index(analysis, output)
    table = history.table
    stages = _spread(list(range(len(history))), history.chosen, 2 * COLUMNS)
    functions = [
        Panel(
            f"Stage {stage}: {counted(table['hidden_units'][stage], 'unit')}",
            history.outputs(stage, view.x),
            scored(analysis, table["score"][stage]) + (", kept" if stage == history.chosen else ""),
        )
        for stage in stages
    ]
    changes = [
        Panel(f"Stage {then} → {now}", history.change(now, view.x, then)[:, index])
        for then, now in itertools.pairwise(stages)
    ]
    scale = of_receiver(analysis, output, view.x)
    return draw_maps(
        view, [Group(scale, functions), signed_group(f"change in {scale.title}", changes)]
    )


def plot_role(analysis: Analysis, unit: str, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """One unit's contribution to an output, and its total effect there, at up to five stages.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`.
    unit : str
        The name of an input or a hidden unit, such as "h1".
    output : int or str, default 0
        The output to follow, by index or name.
    inputs : sequence of str, optional
        The one or two columns to draw. By default, those that matter most.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> result = gn.train(problem, "cascade")
    >>> analysis = gn.analyze(result.network, problem, stages=result.stages)
    >>> figure = plot_role(analysis, "h1")
    """
    view = InputSlice(analysis, inputs)
    history = analysis.development
    index = output_index(analysis, output)
    role = history.role(unit, output)
    if role.empty:
        raise InputError(f"no stage has a unit like {unit}")
    contributions = []
    effects = []
    for stage in _spread(role.index.tolist(), history.chosen, COLUMNS):
        weight = f"weight {number(role['weight'][stage])}"
        values = history.contributions(stage, output, view.x)[unit]
        contributions.append(Panel(f"Stage {stage}", values, weight))
        effects.append(Panel(f"Stage {stage}", history.effect(stage, unit, view.x)[:, index]))
    groups = [
        signed_group(f"contribution of {unit}", contributions if role["weight"].any() else []),
        signed_group(f"total effect of {unit}", effects),
    ]
    return draw_maps(view, groups)


def _spread(stages: list[int], chosen: int | None, limit: int) -> list[int]:
    """Evenly spread stages, with the nearest giving way to the one that training kept."""
    shown = [stages[at] for at in evenly(len(stages), limit)]
    if chosen is not None and chosen in stages and chosen not in shown:
        shown[min(range(1, len(shown) - 1), key=lambda at: abs(shown[at] - chosen))] = chosen
    return shown
