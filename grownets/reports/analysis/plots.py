"""Maps of what a network computes, and of the contributions that add up to it."""

import numpy as np
from matplotlib.figure import Figure

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets._util.phrases import counted
from grownets.analysis.analyzing import analyze
from grownets.analysis.components import Components
from grownets.analysis.context import Receiver
from grownets.analysis.environment import Environments
from grownets.analysis.factors import Factors
from grownets.analysis.matching import targets_for
from grownets.analysis.results import Analysis
from grownets.data.tasks import Task
from grownets.models.sampling import PROBE_MARGIN
from grownets.reports.analysis.captions import output_index, scored
from grownets.reports.analysis.maps import COLUMNS, draw_maps
from grownets.reports.analysis.panels import Group, Panel, signed_group
from grownets.reports.analysis.scales import of_receiver, signed
from grownets.reports.analysis.slices import Inputs, InputSlice
from grownets.reports.page import number

# This keeps a figure of contributions to about five lines of maps.
_MAX_SENDERS = 22


def plot_function(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """The target beside the network's approximation of it.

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
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_function(analysis)
    """
    view = InputSlice(analysis, inputs)
    rows = analysis.x
    context = analysis.context
    index = output_index(analysis, output)
    outputs = context.activity.outputs
    network = Panel("Network", analysis.network(view.x), scored(analysis, analysis.score))
    scale = of_receiver(analysis, output, view.x)
    if analysis.problem is None:
        return draw_maps(view, [Group(scale, [network])], 4)
    panels = [
        Panel("Target", _truth(analysis, view), counted(len(rows), "row"), (rows, context.targets))
    ]
    if view.fixed:
        panels = [
            panels[0]._replace(values=None),
            Panel("Network at the rows", None, network.note, (rows, outputs)),
            network._replace(title="Network on the slice", note=""),
        ]
    else:
        panels.append(network)
    missed = (outputs - context.targets)[:, index]
    errors = Panel("Error at the rows", None, "network − target", (rows, missed))
    groups = [Group(scale, panels), Group(signed("error", [missed]), [errors])]
    return draw_maps(view, groups, 4)


def plot_contributions(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """Each sender's contribution, their sum and the result. The flattest senders share a map.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`.
    output : int or str, default 0
        An output, by index or name, or the name of a hidden unit.
    inputs : sequence of str, optional
        The one or two columns to draw. By default, those that matter most.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_contributions(analysis)
    """
    view = InputSlice(analysis, inputs)
    parts = analysis.contributions(output, view.x)
    spread = np.ptp(np.nan_to_num(parts[:, 1:]), axis=0)
    varying = np.count_nonzero(spread)
    count = varying if varying == len(spread) <= _MAX_SENDERS else min(varying, _MAX_SENDERS - 1)
    shown = 1 + np.sort(np.argsort(-spread, kind="stable")[:count])
    panels = [Panel(parts.columns[at], parts[:, at]) for at in shown]
    senders = [signed_group("contribution", panels)]
    rest = np.setdiff1d(np.arange(1, len(parts.columns)), shown)
    if len(rest):
        title = parts.columns[rest[0]] if len(rest) == 1 else f"{len(rest)} others"
        others = signed_group("contribution", [Panel(title, parts[:, rest].sum(axis=1))])
        # A sum of many senders must not wash out the single ones.
        dwarfs = others.scale.high > 2 * senders[0].scale.high
        together = signed_group("contribution", [*panels, *others.panels])
        senders = [*senders, others] if dwarfs else [together]
    net = parts.sum(axis=1)
    result = of_receiver(analysis, output, view.x, alone=True)
    bias = f"bias {number(parts[0, 0])}"
    groups = [
        *senders,
        Group(signed("net input", [net]), [Panel("Sum", net, bias)]),
        Group(result, [Panel("Result", analysis.values(output, view.x))]),
    ]
    return draw_maps(view, groups)


def plot_components(analysis: Analysis, *found: Components, inputs: Inputs = None) -> Figure:
    """A row of the leading components' scores for each result of `pca` or `constrained_pca`.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`.
    *found : Components
        Results of `Analysis.pca` or `Analysis.constrained_pca`.
    inputs : sequence of str, optional
        The one or two columns to draw. By default, those that matter most.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_components(analysis, analysis.pca())
    """
    view = InputSlice(analysis, inputs)
    groups = []
    for each in found:
        scores = each.at(view.x)
        panels = [
            Panel(name, scores[name], f"{fraction:.1%} of the variance")
            for name, fraction in each.shares.head(COLUMNS).items()
        ]
        groups.append(signed_group("component score", panels))
    if not any(group.panels for group in groups):
        raise InputError("there are no components to draw: the known effects account for all")
    return draw_maps(view, groups)


def plot_generalization(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """The network, and a task's true function, out beyond the box of the rows.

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
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_generalization(analysis)
    """
    view = InputSlice(analysis, inputs, PROBE_MARGIN)
    frame = np.array([np.fmin.reduce(analysis.x), np.fmax.reduce(analysis.x)])
    scale = of_receiver(analysis, output, view.x)
    outputs = analysis.network(view.x)
    groups = [Group(scale, [Panel("Network", outputs, frame=frame)])]
    truth = _truth(analysis, view)
    if truth is not None:
        missed = (outputs - truth)[:, output_index(analysis, output)]
        groups = [
            Group(scale, [Panel("True function", truth, frame=frame), *groups[0].panels]),
            signed_group("error", [Panel("Network − truth", missed, frame=frame)]),
        ]
    return draw_maps(view, groups, 4)


def plot_environments(found: Environments, inputs: Inputs = None) -> Figure:
    """The first seed's rows and network for each place, with the medians over all seeds.

    Parameters
    ----------
    found : Environments
        The result of `environmental_bias`.
    inputs : sequence of str, optional
        The one or two columns to draw. By default, those that matter most.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> found = gn.environmental_bias(problem, gn.Backprop(hidden=(2,)), seeds=[0])
    >>> figure = plot_environments(found)
    """
    problem, network = found.examples["random"]
    analysis = analyze(network, problem)
    view = InputSlice(analysis, inputs)
    panels = []
    for place, (rows, learnt) in found.examples.items():
        note = "sharpness {sharpness:.3g}, error {error:.1%}".format(**found.summary.loc[place])
        panels.append(Panel(place.title(), learnt(view.x), note, (rows.x, rows.targets)))
    return draw_maps(view, [Group(of_receiver(analysis, 0, view.x), panels)], 4)


def plot_parafac(analysis: Analysis, factors: Factors, inputs: Inputs = None) -> Figure:
    """The factors' scores.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`.
    factors : Factors
        The result of a PARAFAC decomposition.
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
    >>> figure = plot_parafac(analysis, analysis.parafac(1))
    """
    view = InputSlice(analysis, inputs)
    scores = factors.at(view.x)
    panels = [Panel(name, scores[name]) for name in scores.columns]
    return draw_maps(view, [signed_group("factor score", panels)])


def _truth(analysis: Analysis, view: InputSlice) -> Floats | None:
    task = analysis.problem
    if not isinstance(task, Task):
        return None
    if analysis.network.columns != tuple(column.name for column in task.columns):
        return None
    return targets_for(analysis.network, task.at(view.x))
