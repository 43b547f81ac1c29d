"""An episode of a network beside the same episode of its formula."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from grownets.reports.drawing import COLOURS, canvas, inline, label
from grownets.reports.page import number


def draw(extras: Mapping[str, Mapping[str, Any]]) -> Markup | None:
    """A column for each title whose outcome kept an episode: what it saw, then what it did."""
    episodes = {title: extra["episode"] for title, extra in extras.items() if "episode" in extra}
    episodes = {title: each for title, each in episodes.items() if any(each["inputs"].values())}
    if not episodes:
        return None
    first = next(iter(episodes.values()))
    rows = [(kind, name) for kind in ("inputs", "actions") for name in first[kind]]
    with canvas(min(4.2 * len(episodes), 8.4), 0.7 + 0.8 * len(rows)) as figure:
        grid = figure.subplots(len(rows), len(episodes), sharex=True, sharey="row", squeeze=False)
        for column, (title, episode) in enumerate(episodes.items()):
            for axes, (kind, name) in zip(grid[:, column], rows, strict=True):
                whole = kind == "actions" and episode["discrete"]
                # A line through choices that flip at every step would be a solid block.
                style = "|" if whole else "-"
                values = episode[kind][name]
                width = min(200 / len(values), 2)
                axes.plot(values, style, color=COLOURS[column], lw=0.9, mew=width)
                axes.yaxis.set_major_locator(MaxNLocator(3, integer=whole))
                axes.grid(True)
            reward = number(episode["reward"], ",.6g")
            grid[0, column].set_title(f"{label(title, 36)}: reward {reward}")
            grid[-1, column].set_xlabel("step")
            grid[-1, column].locator_params(axis="x", integer=True)
        for axes, (_, name) in zip(grid[:, 0], rows, strict=True):
            axes.set_ylabel(label(name, 12))
        figure.align_ylabels()
        return inline(figure, "The observations and actions of one episode, for each policy")
