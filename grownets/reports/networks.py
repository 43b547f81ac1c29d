"""A drawing of a network."""

from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.collections import LineCollection

from grownets._util.phrases import counted
from grownets.models.graph import digraph
from grownets.models.network import Network
from grownets.models.printer import feature_labels
from grownets.models.recurrent import AnyNetwork, Recurrent
from grownets.reports.drawing import GREY, INK, NEGATIVE, POSITIVE, canvas, inline, label

# More links than this blur into a block, and more names would overlap.
_MAX_LINKS = 1500
_MAX_NAMES = 24
# In characters: longer lines would squeeze the drawing.
_OUTPUT_NAME_WIDTH = 14


def draw_network(model: AnyNetwork, title: str = "") -> Markup:
    """Inputs on the left. Blue links are positive, orange ones negative, and thick ones strong.

    A recurrent network is drawn as its cell, with a dashed arrow from the next state to the state.
    """
    network = model.named_cell if isinstance(model, Recurrent) else model
    graph, places = _layout(network)
    first_output = network.features + network.hidden_units
    inputs = [node for node in graph if node < network.features]
    tallest = max(len(inputs), network.outputs)
    crowd = int(np.unique([x for x, _ in places.values()], return_counts=True)[1].max())
    size = float(np.clip(900 / crowd, 6, 55))
    with canvas(4.3, min(max(2.3, 0.6 + 0.16 * tallest), 4.4)) as figure:
        axes: Any = figure.subplots()
        _draw_links(axes, network, places)
        for node_kind, style in (
            (inputs, {"marker": "s", "c": GREY, "s": 0.6 * size, "linewidths": 0}),
            ([n for n in graph if network.features <= n < first_output], {"c": "white", "s": size}),
            ([node for node in graph if node >= first_output], {"c": INK, "s": size}),
        ):
            points = np.array([places[node] for node in node_kind]).reshape(-1, 2)
            axes.scatter(*points.T, **{"edgecolors": INK, "linewidths": 0.8, **style}, zorder=3)
        names = feature_labels(network.encoding)
        _name(axes, {names[node]: places[node] for node in inputs}, "inputs", -1)
        outputs = enumerate(network.target.output_names, first_output)
        _name(axes, {name: places[node] for node, name in outputs}, "outputs", 1)
        axes.set(xlim=(-0.04, 1.04), ylim=(1.02, -0.02))
        if isinstance(model, Recurrent):
            _draw_feedback(axes, model, places)
        axes.set_axis_off()
        figure.suptitle(title, x=0.01, ha="left", fontsize=9.5)
        links = counted(int(np.count_nonzero(network.weight)), "link")
        shape = f"{counted(model.hidden_units, 'hidden unit')} and {links}"
        return inline(figure, f"{title or 'A network'}: {shape}")


def _layout(network: Network) -> tuple[Any, dict[int, tuple[float, float]]]:
    """Each node stands one column after its latest sender, in the order of its senders."""
    features = network.features
    first_output = features + network.hidden_units
    end = features + len(network.bias)
    graph = digraph(*network.wiring[:3], features)
    depths = network.node_depths[:first_output]
    hidden = [
        np.flatnonzero(depths == depth).tolist() for depth in range(1, depths.max(initial=0) + 1)
    ]
    columns = [network.used_features, *hidden, [*range(first_output, end)]]
    places: dict[int, tuple[float, float]] = {}

    def pull(node: int) -> float:
        return float(np.mean([places[sender][1] for sender in graph.predecessors(node)] or [0.5]))

    for index, column in enumerate(columns):
        x = index / (len(columns) - 1)
        inner = 0 < index < len(columns) - 1
        # Without an offset, the units of a cascade would stand in a line and hide its links.
        offset = (
            0.5 - 0.42 * np.sin(np.pi * (0.15 + 0.7 * x)) if inner and len(columns) > 3 else 0.5
        )
        for rank, node in enumerate(sorted(column, key=pull) if inner else column):
            places[node] = (x, (rank + offset) / len(column))
    return graph, places


def _draw_links(axes: Any, network: Network, places: dict[int, tuple[float, float]]) -> None:
    # Output weights are in the target's units, so each is measured against its own kind.
    strength = np.abs(network.weight)
    is_last = network.receiver >= network.hidden_units
    for kind in (is_last, ~is_last):
        strength[kind] /= strength[kind].max(initial=0) or 1
    links = [link for link in np.argsort(strength)[-_MAX_LINKS:] if strength[link] > 0]
    ends = zip(network.source[links], network.receiver[links] + network.features, strict=True)
    lines = LineCollection(
        [(places[sender], places[receiver]) for sender, receiver in ends],
        colors=[POSITIVE if network.weight[link] > 0 else NEGATIVE for link in links],
        linewidths=0.25 + 1.7 * strength[links],
        alpha=0.6,
    )
    axes.add_collection(lines)


def _draw_feedback(axes: Any, model: Recurrent, places: dict[int, tuple[float, float]]) -> None:
    """One path below the cell. The state is last in both columns, so the path crosses nothing."""
    read = [node for node in model.cell.used_features if node >= model.inputs]
    if not read:
        return
    leaving = places[model.cell.features + len(model.cell.bias) - 1][1]
    entering = places[read[-1]][1]
    axes.plot([1, 1, 0, 0], [leaving, 1.08, 1.08, entering + 0.08], "--", c=GREY, lw=0.9)
    head = {"arrowstyle": "-|>", "color": GREY, "lw": 0.9, "shrinkA": 0, "shrinkB": 3}
    axes.annotate("", (0, entering), (0, entering + 0.08), arrowprops=head)
    words = "the state goes on to the next step"
    axes.text(0.5, 1.07, words, ha="center", va="bottom", fontsize=7.5)
    axes.set_ylim(1.1, -0.02)


def _name(axes: Any, places: dict[str, tuple[float, float]], kind: str, side: int) -> None:
    if len(places) > _MAX_NAMES:
        places = {f"{len(places)} {kind}": (max(side, 0), 0.5)}
    for name, place in places.items():
        axes.annotate(
            label(name, 24) if side < 0 else _two_lines(name),
            place,
            (7 * side, 0),
            textcoords="offset points",
            ha="right" if side < 0 else "left",
            va="center",
            fontsize=7.5,
        )


def _two_lines(name: str) -> str:
    width = _OUTPUT_NAME_WIDTH
    cut = max(name.rfind(joint, 0, width) for joint in " _-") + 1
    if len(name) <= width or not cut:
        return label(name, width)
    return f"{label(name[:cut], width)}\n{label(name[cut:], width)}"
