"""Numbers, names and ranges as text. Numbers print in full, so the text is the model."""

from collections.abc import Sequence

from grownets._util.phrases import listing
from grownets.models.box import Box
from grownets.models.encoding import Column


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0")


def coefficient(value: float) -> str:
    """As `number`, but 4.2e+07 in place of a run of zeros that a reader would have to count."""
    short = f"{value:.5g}"
    return short if abs(value) >= 1e6 and float(short) == value else number(value)


def printable(text: object) -> str:
    """A user's text on one line, with control characters escaped."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def name(text: str) -> str:
    """A column's name, in backticks if it could be misread as arithmetic."""
    return text if text.isidentifier() else f"`{printable(text)}`"


def fresh_names(stem: str, count: int, taken: Sequence[str]) -> list[str]:
    names = [f"{stem}{index + 1}" for index in range(count)]
    return names if set(names).isdisjoint(taken) else fresh_names(stem + "_", count, taken)


def span(box: Box, index: int) -> str:
    return f"{number(box.low[index])} to {number(box.high[index])}"


def extent(column: Column, index: int, box: Box | None) -> str:
    """The levels or the numbers that a column may take in the box."""
    if column.levels is None:
        return "any number" if box is None else span(box, index)
    edges = (0, len(column.levels)) if box is None else (box.low[index], box.high[index])
    return listing(column.levels[at] for at in column.levels_within(*edges))
