"""Maps of a network and of its stages. Each `plot_` function returns a matplotlib figure."""

import itertools

import numpy as np
from matplotlib.figure import Figure

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets._util.phrases import counted
from grownets.analysis.analyzing import Analysis, analyze, evenly
from grownets.analysis.components import Components
from grownets.analysis.context import Receiver
from grownets.analysis.environment import Environments
from grownets.analysis.factors import Factors
from grownets.analysis.lesions import KINDS
from grownets.analysis.matching import targets_for
from grownets.analysis.ranks import least_rank
from grownets.data.tasks import Task
from grownets.models.network import Network
from grownets.models.sampling import PROBE_MARGIN
from grownets.reports.analysis.maps import COLUMNS, draw_maps
from grownets.reports.analysis.panels import Group, Panel
from grownets.reports.analysis.scales import of_receiver, signed
from grownets.reports.analysis.slices import Inputs, InputSlice
from grownets.reports.page import number

# These keep a figure of contributions to about five lines of maps, and one of steps to two.
_MAX_SENDERS = 22
_MAX_STEPS = 2 * COLUMNS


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
    senders = [_signed_group("contribution", panels)]
    rest = np.setdiff1d(np.arange(1, len(parts.columns)), shown)
    if len(rest):
        title = parts.columns[rest[0]] if len(rest) == 1 else f"{len(rest)} others"
        others = _signed_group("contribution", [Panel(title, parts[:, rest].sum(axis=1))])
        # A sum of many senders must not wash out the single ones.
        dwarfs = others.scale.high > 2 * senders[0].scale.high
        together = _signed_group("contribution", [*panels, *others.panels])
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


def plot_lesion(
    analysis: Analysis, unit: str, output: Receiver = 0, inputs: Inputs = None
) -> Figure:
    """The function without a unit's direct links, its indirect ones and both; and the losses.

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
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> figure = plot_lesion(analysis, "h1")
    """
    view = InputSlice(analysis, inputs)
    index = output_index(analysis, output)
    intact = analysis.network(view.x)
    cuts = {kind: analysis.without(unit, kind) for kind in KINDS}
    # A unit with links of one kind only has just the one lesion.
    if not all(np.any(cut.effect) for cut in cuts.values()):
        cuts = {"total": cuts["total"]}
    titles = {
        "direct": "Direct links cut",
        "indirect": "Indirect links cut",
        "total": f"Without {unit}",
    }
    functions = [Panel("Intact", intact, scored(analysis, analysis.score))]
    losses = []
    for kind, cut in cuts.items():
        damaged = cut.network(view.x)
        functions.append(Panel(titles[kind], damaged, scored(analysis, cut.score)))
        losses.append(Panel(f"{kind.title()} effect", (intact - damaged)[:, index]))
    scale = of_receiver(analysis, output, view.x)
    groups = [Group(scale, functions), _signed_group(f"effect on {scale.title}", losses)]
    if unit in analysis.hidden:
        own = Panel(f"{unit} itself", analysis.values(unit, view.x))
        groups.append(Group(of_receiver(analysis, unit, view.x), [own]))
    return draw_maps(view, groups, 4)


def plot_rebuilding(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """Partial connections: the function as direct effects are restored, one sender at a time.

    Of many steps, those that change it most are drawn.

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
    >>> figure = plot_rebuilding(analysis)
    """
    view = InputSlice(analysis, inputs)
    rebuilt = analysis.rebuild(_scope(analysis, output))
    table = rebuilt.table
    panels = []
    before = -1
    gains = table["change"].diff().abs().to_numpy()[1:-1]
    telling = 1 + np.argsort(-gains, kind="stable")[: _MAX_STEPS - 2]
    for step in sorted({0, *telling.tolist(), len(table) - 1}):
        skipped = "… " if step > before + 1 else ""
        title = f"{skipped}+ {table.index[step]}" if step else "The bias alone"
        values = _values(analysis, rebuilt.networks[step], output, view)
        panels.append(Panel(title, values, scored(analysis, table["score"].iloc[step])))
        before = step
    return draw_maps(view, [Group(of_receiver(analysis, output, view.x), panels)])


def plot_ranks(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """Reduced-rank approximations, up to the least that keeps the score, and the full rank.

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
    >>> figure = plot_ranks(analysis)
    """
    view = InputSlice(analysis, inputs)
    scope = _scope(analysis, output)
    table = analysis.ranks(scope)
    enough = max(least_rank(table), min(len(table), COLUMNS - 1))
    limit = _MAX_STEPS if enough < _MAX_STEPS else _MAX_STEPS - 1
    panels = [
        Panel(
            f"Rank {rank} (full)" if rank == len(table) else f"Rank {rank}",
            _values(analysis, analysis.reduced(rank, scope).network, output, view),
            scored(analysis, table["score"][rank]),
        )
        for rank in sorted({*(1 + at for at in evenly(enough, limit)), len(table)})
    ]
    return draw_maps(view, [Group(of_receiver(analysis, output, view.x), panels)])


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
        groups.append(_signed_group("component score", panels))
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
            _signed_group("error", [Panel("Network − truth", missed, frame=frame)]),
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
        view, [Group(scale, functions), _signed_group(f"change in {scale.title}", changes)]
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
        _signed_group(f"contribution of {unit}", contributions if role["weight"].any() else []),
        _signed_group(f"total effect of {unit}", effects),
    ]
    return draw_maps(view, groups)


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
    return draw_maps(view, [_signed_group("factor score", panels)])


def score_name(analysis: Analysis) -> str:
    if analysis.context.classifies:
        return "agreement" if analysis.problem is None else "accuracy"
    return "R²"


def score_text(analysis: Analysis, score: float) -> str:
    spec = "z.1%" if analysis.context.classifies else "z.3f" if abs(score) < 100 else ".3g"
    return number(score, spec) or "undefined"


def scored(analysis: Analysis, score: float) -> str:
    return f"{score_name(analysis)} {score_text(analysis, score)}"


def _signed_group(title: str, panels: list[Panel]) -> Group:
    return Group(signed(title, [each.values for each in panels if each.values is not None]), panels)


def output_index(analysis: Analysis, output: Receiver) -> int:
    name = analysis.context.names[analysis.context.receiver(output)]
    if name not in analysis.outputs:
        raise InputError(f"this figure shows an output, and {name} is a hidden unit")
    return analysis.outputs.index(name)


def _scope(analysis: Analysis, output: Receiver) -> Receiver | None:
    """A hidden unit is changed alone, and the outputs all together."""
    return output if output in analysis.hidden else None


def _values(analysis: Analysis, network: Network, output: Receiver, view: InputSlice) -> Floats:
    if output in analysis.hidden:
        return analyze(network, view.x).values(output)
    return network(view.x)


def _truth(analysis: Analysis, view: InputSlice) -> Floats | None:
    task = analysis.problem
    if not isinstance(task, Task):
        return None
    if analysis.network.columns != tuple(column.name for column in task.columns):
        return None
    return targets_for(analysis.network, task.at(view.x))


def _spread(stages: list[int], chosen: int | None, limit: int) -> list[int]:
    """Evenly spread stages, with the nearest giving way to the one that training kept."""
    shown = [stages[at] for at in evenly(len(stages), limit)]
    if chosen is not None and chosen in stages and chosen not in shown:
        shown[min(range(1, len(shown) - 1), key=lambda at: abs(shown[at] - chosen))] = chosen
    return shown
