"""The page of an analysis: every figure and table, with its findings in words."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.errors import InputError
from grownets._util.files import PathLike, write_atomically
from grownets._util.phrases import counted
from grownets.analysis.context import Receiver
from grownets.analysis.environment import Environments
from grownets.analysis.naming import Name
from grownets.analysis.ranks import KEPT_WITHIN, least_rank
from grownets.analysis.results import Analysis
from grownets.data import metrics as scores
from grownets.data.problem import TEST
from grownets.data.tasks import Task
from grownets.reports.analysis import captions, charts, plots, stages, variants
from grownets.reports.analysis.maps import COLUMNS
from grownets.reports.analysis.panels import MAX_DOTS
from grownets.reports.analysis.slices import Inputs, InputSlice
from grownets.reports.drawing import canvas, inline
from grownets.reports.networks import draw_network
from grownets.reports.page import render

# A page reruns the network for the lesions of each node.
MAX_NODES = 1000

# Rows times links times senders: each sender's lesions rerun the network on every row.
_WORK = 1e9
_MIN_ROWS = 500
_MAX_ROWS = 20_000
# Ranking links takes time in the square of their number.
_MAX_LINKS_RANKED = 2500
# Each name is a search of its own, and a reader takes in only the strongest few.
_MAX_UNITS_NAMED = 12
_COMPONENTS_NAMED = 3
# As many as the components that are named.
_FACTORS = 3


def write_page(
    analysis: Analysis,
    path: PathLike,
    *,
    output: Receiver = 0,
    unit: str | None = None,
    inputs: Inputs = None,
    environments: Environments | None = None,
) -> None:
    """Write every figure and table as one HTML file that works offline.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`.
    path : path-like
        The HTML file to write.
    output : int or str, default 0
        The output to follow, by index or name.
    unit : str, optional
        The unit to lesion. By default, one is chosen by its effects.
    inputs : sequence of str, optional
        The one or two columns to draw. By default, those that matter most.
    environments : Environments, optional
        The result of `environmental_bias`, which adds a section.

    Examples
    --------
    >>> problem = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(problem, "cascade").network, problem)
    >>> write_page(analysis, "xor.html")
    """
    nodes = len(analysis.context.names) - 1
    if nodes > MAX_NODES:
        raise InputError(f"a page shows at most {MAX_NODES:,} inputs and units, not {nodes:,}")
    output = analysis.outputs[captions.output_index(analysis, output)]
    if unit is not None:
        analysis.context.sender(unit)
    work = nodes * len(analysis.context.activity.weights)
    shown = analysis.sample(int(np.clip(_WORK / work, _MIN_ROWS, _MAX_ROWS)))
    view = InputSlice(shown, inputs)
    effects = shown.effects()
    unit = _telling_unit(shown, effects) if unit is None else unit
    drawn = {"analysis": shown, "output": output, "inputs": view.names}
    # Figures are drawn and saved under the report's own matplotlib settings.
    with canvas(1, 1):
        content = render(
            "analysis/page.html",
            whole=analysis,
            shown=shown,
            view=view,
            diagram=draw_network(analysis.network),
            output=output,
            unit=unit,
            effects=effects,
            parts=_scores_by_part(analysis),
            environments=environments,
            environments_figure=environments and plots.plot_environments(environments, inputs),
            max_dots=MAX_DOTS,
            inline=inline,
            charts=charts,
            counted=counted,
            score_name=captions.score_name(analysis),
            score=partial(captions.score_text, analysis),
            **_structure(shown, effects, unit, drawn),
            **_development(shown, unit, drawn),
            **_components(shown, output, view),
        )
    write_atomically(path, content)


def _varying_units(analysis: Analysis) -> list[str]:
    """A unit that is saturated on every row serves only as a bias."""
    values = {name: analysis.values(name) for name in analysis.hidden}
    return [name for name, own in values.items() if np.ptp(own) > 0.01 * np.abs(own).max()]


def _telling_unit(analysis: Analysis, effects: Any) -> str:
    """Of the hidden units that matter most, the one that acts the most in both ways."""
    among = effects.loc[_varying_units(analysis) or list(analysis.inputs)].fillna(0.0)
    among = among[among["total"] >= among["total"].max() / 2]
    both = among[["direct", "indirect"]].min(axis=1)
    return str((both if both.any() else among["total"]).idxmax())


def _scores_by_part(analysis: Analysis) -> dict[str, tuple[int, float]]:
    problem = analysis.problem
    context = analysis.context
    test = None if problem is None or problem.parts is None else problem.parts == TEST
    if problem is None or test is None or not test.any():
        return {}
    return {
        name: (
            int(rows.sum()),
            scores.score(context.targets[rows], context.activity.outputs[rows], context.classifies),
        )
        for name, rows in (("test", test), ("other", ~test))
        if rows.any()
    }


def _structure(
    analysis: Analysis, effects: Any, unit: str, drawn: dict[str, Any]
) -> dict[str, Any]:
    many = len(analysis.context.activity.weights) > _MAX_LINKS_RANKED
    varying = _varying_units(analysis)
    strongest = set(effects["total"][varying].nlargest(_MAX_UNITS_NAMED).index)
    ranks = analysis.ranks()
    is_task = isinstance(analysis.problem, Task)
    return {
        "function_figure": plots.plot_function(**drawn),
        "contributions_figure": plots.plot_contributions(**drawn),
        "unit_names": {name: analysis.name(name) for name in analysis.hidden if name in strongest},
        "constant_units": len(analysis.hidden) - len(varying),
        "lesion_figure": variants.plot_lesion(unit=unit, **drawn),
        "links": analysis.links(drawn["output"] if many else None),
        "all_links": not many,
        "rebuilding": analysis.rebuild().table,
        "rebuilding_figure": variants.plot_rebuilding(**drawn),
        "ranks": ranks,
        "least_rank": least_rank(ranks),
        "kept_within": KEPT_WITHIN,
        "ranks_figure": variants.plot_ranks(**drawn),
        "generalization": analysis.generalization() if is_task else None,
        "generalization_figure": plots.plot_generalization(**drawn) if is_task else None,
    }


def _development(analysis: Analysis, unit: str, drawn: dict[str, Any]) -> dict[str, Any]:
    staged = len(analysis.stages) > 1
    factors: dict[str, Any] = {}
    role = analysis.development.role(unit, drawn["output"])
    if staged:
        factors["stages"] = analysis.parafac(_FACTORS, "stages", drawn["output"])
    if len(analysis.outputs) > 1:
        factors["outputs"] = analysis.parafac(_FACTORS, "outputs")
    return {
        "stages": analysis.development.table if staged else None,
        "stages_figure": stages.plot_stages(**drawn) if staged else None,
        "role": role,
        "role_figure": stages.plot_role(unit=unit, **drawn) if staged and len(role) else None,
        "factors": {
            over: (found, plots.plot_parafac(analysis, found, drawn["inputs"]))
            for over, found in factors.items()
        },
    }


def _shortest_name(analysis: Analysis, values: Any) -> Name:
    """A name of one product, unless the longer one fits clearly better."""
    single = analysis.name(values, terms=1)
    full = analysis.name(values)
    return single if single.fit >= max(0.5, 0.8 * full.fit) else full


def _components(analysis: Analysis, output: str, view: InputSlice) -> dict[str, Any]:
    found = (analysis.pca(output), analysis.constrained_pca(output))
    named = {
        name: (fraction, _shortest_name(analysis, each.scores[name]))
        for each in found
        for name, fraction in each.shares.head(_COMPONENTS_NAMED).items()
    }
    return {
        "constrained": found[1],
        "component_names": named,
        "loadings": pd.concat([each.loadings.iloc[:, :COLUMNS] for each in found], axis=1),
        "components_figure": (
            plots.plot_components(analysis, *found, inputs=view.names) if named else None
        ),
    }
