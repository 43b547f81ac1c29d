"""From a sheet's text to numbers and labels."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError
from grownets.data.readers.footer import SPREADSHEET_ERROR
from grownets.data.readers.grid import Texts
from grownets.data.readers.sheet import Sheet
from grownets.data.readers.workbooks import UNCALCULATED
from grownets.models.cells import level_text, match_columns
from grownets.models.encoding import Column
from grownets.models.number_text import (
    COMMA,
    MAYBE_THOUSANDS,
    NOT_A_NUMBER,
    read_number,
    read_numbers,
)
from grownets.models.spelling import GAPS, NUMBER_GAPS, TRUTH_VALUES, merge_spellings, tidy

_CELLS_FOR_EVIDENCE = 2000


class Reader:
    """Reads the chosen `rows` of a sheet's columns."""

    def __init__(self, sheet: Sheet, rows: Bools | None = None) -> None:
        self.sheet = sheet
        self._rows = np.arange(len(sheet)) if rows is None else np.flatnonzero(rows)

    def cells(self, name: str) -> Texts:
        column = self.sheet.columns[name]
        return column if len(self._rows) == len(column) else column[self._rows]

    def fault(self, name: str, where: Bools, problem: str) -> InputError:
        """The error for the first of the cells marked."""
        return self.sheet.fault(name, self._rows[where.argmax()], problem)

    def gaps(self, name: str, numeric: bool = False, levels: Collection[str] = ()) -> Bools:
        usual = NUMBER_GAPS if numeric else GAPS
        spellings = [gap for gap in self.sheet.missing or usual if gap not in levels]
        cells = self.cells(name)
        found: Bools = np.strings.str_len(cells) <= max(map(len, spellings), default=0)
        found[found] = pd.Index(cells[found].tolist(), dtype=object).isin(spellings)
        return found

    def plain_numbers(self, name: str) -> Floats | None:
        """The column, if each cell is a gap or a number that has one reading. This is quick."""
        gaps, values = self.gaps(name, numeric=True), np.full(len(self._rows), np.nan)
        cells = self.cells(name)[~gaps] if gaps.any() else self.cells(name)
        try:
            values[~gaps] = known = cells.astype(np.float64)
        except ValueError:
            return None
        if not np.isfinite(known).all() or (np.strings.find(cells, "_") >= 0).any():
            return None
        dotted = np.flatnonzero(np.strings.find(cells, ".") >= 0)
        may_group = all(MAYBE_THOUSANDS.fullmatch(cells[at]) for at in dotted)
        if len(dotted) and (may_group or self.sheet.decimal == COMMA):
            return None
        return self._without_codes(values)

    def numbers(self, name: str, advice: str = "") -> Floats:
        """The column with NaN for gaps. A cell that is no number, or could be two, is an error."""
        if (values := self.plain_numbers(name)) is not None:
            return values
        codes, distinct = self.distinct(name, self.gaps(name, numeric=True))

        def fault(code: int, problem: str) -> InputError:
            explained = problem + advice if problem == NOT_A_NUMBER else problem
            return self.fault(name, codes == code, explained)

        # Where decimals have a comma, spreadsheets save with semicolons or tabs.
        doubt_points = self.sheet.separator in (";", "\t")
        found = read_numbers(
            distinct, fault, self.sheet.decimal, lambda: self._file_mark, doubt_points
        )
        return self._without_codes(np.array([*found, np.nan])[codes])

    def labels(self, name: str, levels: Collection[str] | None = None) -> Any:
        """The column as a Series of labels. Without known `levels`, spellings of a word merge."""
        codes, distinct = self.distinct(name, self.gaps(name, levels=levels or ()))
        labels = list(map(tidy, distinct))
        labels = self._as_numbers(labels, levels)
        if levels is None:
            counts = (
                pd.Series(np.bincount(codes[codes >= 0], minlength=len(labels)))
                .groupby(labels)
                .sum()
            )
            labels = list(map(merge_spellings(counts.to_dict()).__getitem__, labels))
        return pd.Series(np.array([*labels, None], dtype=object)[codes], dtype=object)

    def distinct(self, name: str, gaps: Bools) -> tuple[Any, list[str]]:
        """Each cell's index among the distinct cells, with -1 for a gap, and those cells."""
        cells = self.cells(name).astype(object)
        cells[gaps] = None
        codes, distinct = pd.factorize(cells)
        texts = distinct.tolist()
        for code, text in enumerate(texts):
            if text == UNCALCULATED:
                problem = "is a formula without a stored value: open the workbook and save it again"
                raise self.fault(name, codes == code, problem)
            if text.startswith("#") and SPREADSHEET_ERROR.fullmatch(text):
                problem = "is not a number or a label but a spreadsheet's error: mend it"
                raise self.fault(name, codes == code, problem)
        return codes, texts

    def frame(self, columns: Sequence[Column]) -> Any:
        """The given columns, each read as what it was in training, under their own names."""
        try:
            names = match_columns(columns, self.sheet.columns)
        except InputError as error:
            raise InputError(f"{self.sheet.path}: {error}{self.sheet.hint}") from error
        cells = {
            each.name: self._like(each, name) for each, name in zip(columns, names, strict=True)
        }
        return pd.DataFrame(cells, copy=False)

    def _like(self, column: Column, name: str) -> Any:
        if column.levels is not None:
            return self.labels(name, column.levels)
        if column.two_valued and self.plain_numbers(name) is None:
            # A DataFrame's booleans are numbers to a model, and words once they are saved.
            codes, distinct = self.distinct(name, self.gaps(name))
            truths = [TRUTH_VALUES.get(cell.lower()) for cell in distinct]
            if None not in truths:
                return np.array([*truths, np.nan])[codes]
        return self.numbers(name)

    def _as_numbers(self, labels: list[str], levels: Collection[str] | None) -> list[str]:
        """Numbers that serve as labels, in one spelling: 1, 1.0 and 1,0 are all "1"."""
        readings = [
            read_number(label) if label[0] in "+-.,0123456789" else None for label in labels
        ]
        values = [
            each and (each.point if each.proves != COMMA else each.comma) for each in readings
        ]
        if levels is None and None in values:
            return labels
        # Codes such as 1.1 and 1.10 would become one.
        fractions = [value for value in values if value and not value.is_integer()]
        if levels is None and len(set(fractions)) < len(fractions):
            return labels
        return [
            label
            if value is None or label in (levels or ()) or len(label) > 15
            else level_text(value)
            for label, value in zip(labels, values, strict=True)
        ]

    def _without_codes(self, values: Floats) -> Floats:
        """A gap given as a number, such as -999, is one however it is written."""
        codes = [read_number(gap).point for gap in self.sheet.missing or ()]
        values[np.isin(values, [code for code in codes if code is not None])] = np.nan
        return values

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark, if the file's columns of numbers show one and only one."""
        marks = set()
        for cells in self.sheet.columns.values():
            spread = set(cells[:: 1 + len(cells) // _CELLS_FOR_EVIDENCE].tolist()) - set(GAPS)
            readings = list(map(read_number, spread))
            if 2 * sum(each.is_number for each in readings) > len(readings):
                marks |= {each.proves for each in readings if each.proves}
        # A workbook's own numbers have points here, whatever the mark in its text cells.
        if self.sheet.separator is None and COMMA in marks:
            return COMMA
        return marks.pop() if len(marks) == 1 else None
