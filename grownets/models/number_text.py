"""Numbers as people write them: with either decimal mark, grouped digits, a currency or a %."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from grownets._util.errors import InputError, keyword

POINT = "."
COMMA = ","
MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
NOT_A_NUMBER = "is not a number"

_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−–]?)\s?[$€£¥₹]?\s?(?P<inner_sign>-?)"
    r"(?P<digits>[\d.,][\d.,'’\s]{0,60}?)(?P<power>(?:[eE][-+−]?|[dD][-+])\d{1,4})?"
    r"\s?(?P<unit>[$€£¥₹%]?)(?(open)\))"
)


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Thousands, or the lakhs of India.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d+)(?:{decimal}\d*)?|{decimal}\d+")


_PATTERNS = {POINT: _pattern(r"\.", ","), COMMA: _pattern(",", r"\.")}
_INFINITE = re.compile(r"[-+−]?(?:inf|infinity|∞)", re.IGNORECASE)


class Readings(NamedTuple):
    """A cell's value under each decimal mark; None where it is no number that way."""

    point: float | None
    comma: float | None

    @property
    def is_number(self) -> bool:
        return self != (None, None)

    @property
    def proves(self) -> str | None:
        """The decimal mark, if only one makes this a number."""
        if (self.point is None) == (self.comma is None):
            return None
        return POINT if self.comma is None else COMMA

    def under(self, mark: str) -> float | None:
        return self.point if mark == POINT else self.comma


def read_number(cell: str) -> Readings:
    if _INFINITE.fullmatch(cell):
        return Readings(float("inf"), float("inf"))
    parts = _DRESSED.fullmatch(cell)
    if parts is None:
        return Readings(None, None)
    return Readings(_value(parts, POINT), _value(parts, COMMA))


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return read_number(cell).is_number


def _value(parts: re.Match[str], mark: str) -> float | None:
    if not _PATTERNS[mark].fullmatch(parts["digits"]):
        return None
    whole, _, fraction = parts["digits"].partition(mark)
    power = int((parts["power"] or "e0")[1:].replace("−", "-")) - 2 * (parts["unit"] == "%")
    size = float(f"{''.join(filter(str.isdigit, whole))}.{fraction}0e{power}")
    return -size if parts["open"] or parts["inner_sign"] or parts["sign"] not in "+" else size


def read_numbers(
    cells: Sequence[str],
    fault: Callable[[int, str], InputError],
    decimal: str | None = None,
    context: Callable[[], str | None] = lambda: None,
    doubt_points: bool = False,
) -> list[float]:
    """The values of a column's distinct cells. One that is no number, or could be two, is refused.

    `fault` makes the error from the cell's index and its problem. The decimal mark is `decimal`,
    or the one that the cells show, or else the one that `context` finds in other columns. Where
    none is known, 1.234 has a decimal point unless `doubt_points` is set.
    """
    readings = list(map(read_number, cells))
    proofs = [each.proves for each in readings]
    mark = decimal or (max((POINT, COMMA), key=proofs.count) if any(proofs) else context())
    # Whoever writes 1.234 with three decimals writes 950 as 950.000.
    doubt_points = doubt_points or any(len(cell) == 3 and cell.isdigit() for cell in cells)
    has_percents = any(cell.endswith("%") for cell in cells)
    values = []
    for at, (cell, reading) in enumerate(zip(cells, readings, strict=True)):
        value = reading.under(mark or POINT)
        if not reading.is_number:
            raise fault(at, NOT_A_NUMBER)
        if value is None:
            raise fault(at, "has another decimal mark than its column")
        if math.isinf(value):
            raise fault(at, "is infinite")
        if mark is None and (doubt_points or COMMA in cell) and reading.point != reading.comma:
            raise fault(
                at,
                f"could be {reading.point:g} or {reading.comma:g}, and no other number shows the "
                f"decimal mark: convert the column, or read the file with {keyword('decimal')}",
            )
        if has_percents and abs(value) > 1 and "%" not in cell:
            raise fault(at, "lacks the % that others in its column have")
        values.append(value)
    return values
