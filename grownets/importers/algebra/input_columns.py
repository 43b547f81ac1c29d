"""What an importer learns about the input columns: names, fill values and categories."""

import math
from collections.abc import Sequence
from typing import Any

from grownets._util.errors import InputError
from grownets.models.encoding import MISSING, Column, Encoding

_IMPUTER = "an imputer is supported only as the first step, with one value a column"


class InputColumns:
    """Column i is node i of a circuit. Each level of a category is a later node."""

    def __init__(self, count: int) -> None:
        self.names = [f"x{index + 1}" for index in range(count)]
        self.fills: dict[int, Any] = {}
        self.markers: dict[int, str] = {}
        """The text that stands for a missing value in a category, if any does."""
        self.levels: dict[int, dict[str | None, int]] = {}
        """For each category, the node of each level. None is the level of a missing value."""
        self.omitted: set[int] = set()
        """The columns that the network does not ask for."""
        self.ignored: set[int] = set()
        """The columns that may have missing values, as long as the network does not read them."""

    def fill(self, index: int | None, value: Any, marker: str | None = None) -> None:
        """Note what replaces a missing value. An index of None stands for a computed value."""
        if index is None or not (isinstance(value, str) or math.isfinite(value)):
            raise InputError(_IMPUTER)
        if self.fills.setdefault(index, value) != value:
            raise InputError(_IMPUTER)
        if marker is not None and self.markers.setdefault(index, marker) != marker:
            raise InputError(_IMPUTER)

    def missing_levels(self, index: int) -> list[str | None]:
        """The levels that the column's fill value replaces."""
        if index not in self.markers:
            return [None]
        marker = level_name(self.markers[index])
        # A blank cell of a file is read as a missing value.
        return [marker] if marker else [marker, None]

    def level_at(self, node: int) -> tuple[int, str | None] | None:
        """The column and the level that a node stands for, if it is a level's."""
        for index, levels in self.levels.items():
            for level, at in levels.items():
                if at == node:
                    return index, level
        return None

    def level_names(self, index: int, categories: Sequence[Any]) -> list[str | None]:
        names = list(map(level_name, categories))
        if len(set(names)) < len(names):
            raise InputError(
                f"column {self.names[index]!r} has categories that differ only in spaces or type"
            )
        return names

    def encoding(self, used: set[int]) -> tuple[Encoding, list[int]]:
        """The encoding, and the node of each of its features. The network reads `used`."""
        columns = []
        nodes = []
        for index, name in enumerate(self.names):
            fill = self.fills.get(index)
            if index in used and (index in self.levels or isinstance(fill, str)):
                raise InputError(f"column {name!r} is used both as a number and as a category")
            if index in self.levels:
                levels = self.levels[index]
                named = tuple(level for level in levels if level is not None)
                seen = (*range(len(named)), *([MISSING] if None in levels else []))
                columns.append(Column(name, named, seen))
                nodes += [levels[None if at == MISSING else named[at]] for at in seen]
            elif index not in self.omitted:
                if isinstance(fill, str) or (index in self.ignored and index not in used):
                    fill = 0.0
                columns.append(Column(name, fill=None if fill is None else float(fill)))
                nodes.append(index)
        return Encoding(tuple(columns)), nodes


def level_name(category: Any) -> str | None:
    """The category as a model spells it, or None for a missing value."""
    # pandas is slow to load, and most imports have no categories.
    import pandas as pd

    from grownets.models.cells import level_text

    return None if pd.isna(category) else level_text(category)
