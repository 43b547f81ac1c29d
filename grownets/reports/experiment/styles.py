"""How methods and forms are told apart, the same in every figure."""

import re
from collections.abc import Sequence

import numpy as np

from grownets.models.text import printable
from grownets.reports.drawing import COLOURS, GREY, label
from grownets.reports.experiment.records import MethodSummary, RowSummary

MARKERS = {
    "network": "o",
    "flat": "s",
    "taylor": "^",
    "polynomial": "D",
    "formula": "p",
    "yardstick": "X",
}
FORM_NAMES = {
    "network": "network",
    "flat": "flat",
    "taylor": "Taylor",
    "polynomial": "polynomial",
    "formula": "formula",
}
WIDE, NARROW = 8.0, 3.9
"""The widths of a figure for a page and for a phone, in inches."""

# As long as `label` lets a name be.
_LONGEST_TITLE = 28


class Palette:
    """A colour and a short name for each method. If many, a trainer's variants share a colour."""

    def __init__(self, methods: Sequence[MethodSummary]) -> None:
        self._titles: dict[MethodSummary, str] = {}
        for name in dict.fromkeys(method.name for method in methods):
            variants = [method for method in methods if method.name == name]
            self._titles |= zip(variants, _titles(variants), strict=True)
        trainers = [method for method in methods if not method.is_yardstick]
        self._shares_colours = len(trainers) > len(COLOURS)
        groups = dict.fromkeys(map(self.group, trainers))
        self._colours = {group: COLOURS[at % len(COLOURS)] for at, group in enumerate(groups)}

    def __call__(self, method: MethodSummary) -> str:
        return GREY if method.is_yardstick else self._colours[self.group(method)]

    def group(self, method: MethodSummary) -> str:
        """What its colour stands for."""
        return label(method.name) if self._shares_colours else self.title(method)

    def title(self, method: MethodSummary) -> str:
        return self._titles[method]

    def caption(self, row: RowSummary) -> str:
        title = self.title(row.method)
        return title if row.method.is_yardstick else f"{title} / {row.form}"


def _titles(variants: list[MethodSummary]) -> list[str]:
    """The name with the settings that tell the variants apart, or else with a number."""
    name = label(variants[0].name)
    settings = [re.split(r", (?=\w+=)", method.settings) for method in variants]
    common = set.intersection(*map(set, settings))
    own = (", ".join(each for each in chosen if each not in common) for chosen in settings)
    titles = [f"{name} {printable(each)}".strip() for each in own]
    if len(set(titles)) == len(titles) and max(map(len, titles)) <= _LONGEST_TITLE:
        return titles
    return [f"{name} {number + 1}" for number in range(len(variants))]


def score_range(rows: Sequence[RowSummary]) -> tuple[float, float]:
    """The scores worth room: one diverging Taylor series must not flatten all the others."""
    sound = [row for row in rows if not row.failed]
    scores = [row.merit for row in sound]
    steady = [row.merit for row in sound if row.form != "taylor" and row.method.name != "constant"]
    high, low = max(scores), min(steady or scores)
    if high <= 1 and np.median(steady or scores) > 0:
        low = min(score for score in steady or scores if score > 0)
    span = max(high - low, 0.01 * abs(high)) if high > low else 0.1 * abs(high) or 0.1
    spread = np.nan_to_num(sound[scores.index(high)].merit_spread)
    return low - 0.14 * span, high + 0.08 * span + min(float(spread), 0.4 * span)
