"""Maps across stages and outputs. Each function returns a matplotlib figure."""

import itertools

from matplotlib.figure import Figure

from grownets._util.errors import InputError
from grownets._util.phrases import counted
from grownets.analysis.analyzing import Analysis, evenly
from grownets.analysis.factors import Factors
from grownets.analysis.subject import Receiver
from grownets.reports.analysis.maps import COLUMNS, draw_maps
from grownets.reports.analysis.panels import Group, Panel
from grownets.reports.analysis.plane import Inputs, Plane
from grownets.reports.analysis.plots import output_index, signed_group
from grownets.reports.analysis.scales import of_receiver
from grownets.reports.analysis.wording import scored
from grownets.reports.page import number


def plot_stages(analysis: Analysis, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """The function at up to ten stages, and the change from each to the next one drawn."""
    plane, history = Plane(analysis, inputs), analysis.development
    index, table = output_index(analysis, output), history.table
    stages = _spread(list(range(len(history))), history.chosen, 2 * COLUMNS)
    functions = [
        Panel(
            f"Stage {stage}: {counted(table['hidden_units'][stage], 'unit')}",
            history.outputs(stage, plane.x),
            scored(analysis, table["score"][stage]) + ", kept" * (stage == history.chosen),
        )
        for stage in stages
    ]
    changes = [
        Panel(f"Stage {then} → {now}", history.change(now, plane.x, then)[:, index])
        for then, now in itertools.pairwise(stages)
    ]
    scale = of_receiver(analysis, output, plane.x)
    return draw_maps(
        plane, [Group(scale, functions), signed_group(f"change in {scale.title}", changes)]
    )


def plot_role(analysis: Analysis, unit: str, output: Receiver = 0, inputs: Inputs = None) -> Figure:
    """One unit's contribution to an output, and its total effect there, at up to five stages."""
    plane, history = Plane(analysis, inputs), analysis.development
    index, role = output_index(analysis, output), history.role(unit, output)
    if role.empty:
        raise InputError(f"no stage has a unit like {unit}")
    contributions, effects = [], []
    for stage in _spread(role.index.tolist(), history.chosen, COLUMNS):
        weight = f"weight {number(role['weight'][stage])}"
        values = history.contributions(stage, output, plane.x)[unit]
        contributions.append(Panel(f"Stage {stage}", values, weight))
        effects.append(Panel(f"Stage {stage}", history.effect(stage, unit, plane.x)[:, index]))
    groups = [
        signed_group(f"contribution of {unit}", contributions if role["weight"].any() else []),
        signed_group(f"total effect of {unit}", effects),
    ]
    return draw_maps(plane, groups)


def plot_parafac(analysis: Analysis, factors: Factors, inputs: Inputs = None) -> Figure:
    """The factors' scores."""
    plane = Plane(analysis, inputs)
    scores = factors.at(plane.x)
    panels = [Panel(name, scores[name]) for name in scores.columns]
    return draw_maps(plane, [signed_group("factor score", panels)])


def _spread(stages: list[int], chosen: int | None, most: int) -> list[int]:
    """Evenly spread stages, with the nearest giving way to the one that training kept."""
    shown = [stages[at] for at in evenly(len(stages), most)]
    if chosen is not None and chosen in stages and chosen not in shown:
        shown[min(range(1, len(shown) - 1), key=lambda at: abs(shown[at] - chosen))] = chosen
    return shown
