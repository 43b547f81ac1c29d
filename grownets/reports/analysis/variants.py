"""Maps of a network with other weights: lesioned, partly rebuilt or of a lower rank."""

import numpy as np
from matplotlib.figure import Figure

from grownets._util.arrays import Floats
from grownets.analysis.analyzing import analyze
from grownets.analysis.context import Receiver
from grownets.analysis.development import evenly
from grownets.analysis.lesions import KINDS
from grownets.analysis.ranks import least_rank
from grownets.analysis.results import Analysis
from grownets.models.network import Network
from grownets.reports.analysis.captions import output_index, scored
from grownets.reports.analysis.maps import COLUMNS, draw_maps
from grownets.reports.analysis.panels import Group, Panel, signed_group
from grownets.reports.analysis.scales import of_receiver
from grownets.reports.analysis.slices import Inputs, InputSlice

# This keeps a figure of steps to two lines of maps.
_MAX_STEPS = 2 * COLUMNS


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
    groups = [Group(scale, functions), signed_group(f"effect on {scale.title}", losses)]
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


def _scope(analysis: Analysis, output: Receiver) -> Receiver | None:
    """A hidden unit is changed alone, and the outputs all together."""
    return output if output in analysis.hidden else None


def _values(analysis: Analysis, network: Network, output: Receiver, view: InputSlice) -> Floats:
    if output in analysis.hidden:
        return analyze(network, view.x).values(output)
    return network(view.x)
