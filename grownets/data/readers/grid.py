"""A file's cells as text, in a rectangle."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from grownets._util.arrays import Ints
from grownets._util.errors import InputError, check_choice, check_count
from grownets.models.number_text import COMMA, POINT

MAX_BYTES = 2**30
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000

Texts = np.ndarray[tuple[Any, ...], np.dtypes.StringDType]

_ROWS_AT_ONCE = 500
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", r"\s+": " "}


@dataclass(frozen=True)
class Reading:
    """What the user says about a file. Whatever is None is found from the file itself."""

    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    missing: str | Iterable[str] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, (POINT, COMMA))
        if self.skip_rows is not None:
            check_count("skip_rows", self.skip_rows, 0)
        if not isinstance(self.header, bool | None):
            raise InputError(
                f"header must be True or False, not {self.header!r}: skip_rows says where it is"
            )
        separator = self.separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"sep must be one character, 'tab' or 'space', not {self.sep!r}")

    @property
    def separator(self) -> str | None:
        return None if self.sep is None else _SEPARATOR_NAMES.get(self.sep, str(self.sep))

    @property
    def gaps(self) -> tuple[str, ...] | None:
        """The spellings of a missing value, if the user gave them."""
        if self.missing is None:
            return None
        several = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
        return ("", *(str(each).strip() for each in (self.missing if several else [self.missing])))


class Grid(NamedTuple):
    """The rows that are not empty. Cells are stripped, and short rows are padded."""

    cells: Texts
    lines: Ints
    widths: Ints
    """How many cells each row had in the file."""
    separator: str | None
    """None for a workbook."""
    empty_lines: Ints
    """The rows that have cells, all of them empty."""
    merged: tuple[tuple[int, int, int], ...] = ()
    """The line, first column and last column of each cell that is merged sideways."""

    @classmethod
    def of(cls, rows: Iterable[tuple[int, list[str]]], separator: str | None) -> "Grid":
        """From each row's line number and cells."""
        numbered, blocks = iter(rows), []
        lines: list[int] = []
        widths: list[int] = []
        widest = 0
        while batch := list(islice(numbered, _ROWS_AT_ONCE)):
            lines += [line for line, _ in batch]
            widths += [len(row) for _, row in batch]
            widest = max(widest, *widths[-len(batch) :])
            check_size(len(lines), widest)
            padded = [r if len(r) == widest else r + [""] * (widest - len(r)) for _, r in batch]
            blocks.append(np.strings.strip(np.array(padded, dtype=np.dtypes.StringDType())))
        kept = [(block != "").any(axis=1) for block in blocks]
        cells = np.zeros((sum(map(np.sum, kept)), widest), np.dtypes.StringDType(), order="F")
        end = len(cells)
        for filled in reversed(kept):
            block = blocks.pop()[filled]
            cells[end - len(block) : end, : block.shape[1]] = block
            end -= len(block)
        filled = np.concatenate([np.empty(0, dtype=bool), *kept])
        numbers, counts = np.array(lines, int), np.array(widths, int)
        # A line without cells is a row only between the values of a single column.
        within = numbers < numbers[filled].max(initial=0)
        is_row = counts > 1 if widest > 1 else within | (counts > 0)
        return cls(cells, numbers[filled], counts[filled], separator, numbers[~filled & is_row])

    def take(self, rows: Any) -> "Grid":
        return self._replace(
            cells=self.cells[rows], lines=self.lines[rows], widths=self.widths[rows]
        )


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"the table is beyond the limit of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
