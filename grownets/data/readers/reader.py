"""From a sheet's text to numbers and labels."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError
from grownets.data.readers.footer import SPREADSHEET_ERROR
from grownets.data.readers.grid import Cells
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
from grownets.models.spelling import (
    MISSING_LABELS,
    MISSING_NUMBERS,
    TRUTH_VALUES,
    merge_spellings,
    tidy,
)

# A column that has fractions shows its decimal mark well within this many cells.
_CELLS_FOR_EVIDENCE = 2000


class Reader:
    """Reads the chosen `rows` of a sheet's columns."""

    def __init__(self, sheet: Sheet, rows: Bools | None = None) -> None:
        self.sheet = sheet
        self._rows = np.arange(len(sheet)) if rows is None else np.flatnonzero(rows)
        self.columns: dict[str, Cells] = sheet.columns
        if len(self._rows) < len(sheet):
            self.columns = {name: cells.take(rows) for name, cells in sheet.columns.items()}

    def fault(self, name: str, where: Bools, problem: str) -> InputError:
        """The error for the first of the cells marked."""
        return self.sheet.fault(name, self._rows[where.argmax()], problem)

    def missing(self, name: str, numeric: bool = False, levels: Collection[str] = ()) -> Bools:
        """Which cells are missing values. No spelling among the `levels` is one."""
        usual = MISSING_NUMBERS if numeric else MISSING_LABELS
        spellings = set(self.sheet.missing or usual) - set(levels)
        return np.asarray(self.columns[name].texts.isin(spellings))

    def plain_numbers(self, name: str) -> Floats | None:
        """The column, if each cell is missing or a number that has one reading. This is quick."""
        numbers = self.columns[name].numbers
        if numbers is not None:
            return self._without_codes(numbers)
        codes, distinct = self._factorize(name, self.missing(name, numeric=True))
        try:
            values = np.array(distinct, dtype=np.float64)
        except ValueError:
            return None
        if not np.isfinite(values).all() or "_" in "".join(distinct):
            return None
        dotted = [cell for cell in distinct if "." in cell]
        if dotted and (self.sheet.decimal == COMMA or all(map(MAYBE_THOUSANDS.fullmatch, dotted))):
            return None
        return self._without_codes(np.append(values, np.nan)[codes])

    def numbers(self, name: str, advice: str = "") -> Floats:
        """The column, NaN where missing. A cell that is no number, or could be two, is refused."""
        values = self.plain_numbers(name)
        if values is not None:
            return values
        codes, distinct = self.distinct(name, self.missing(name, numeric=True))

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
        """A Series of categories. Without known `levels`, spellings of a word merge."""
        codes, distinct = self.distinct(name, self.missing(name, levels=levels or ()))
        labels = list(map(tidy, distinct))
        labels = self._as_numbers(labels, levels)
        if levels is None:
            counts = (
                pd.Series(np.bincount(codes[codes >= 0], minlength=len(labels)))
                .groupby(labels)
                .sum()
            )
            labels = list(map(merge_spellings(counts.to_dict()).__getitem__, labels))
        merged, names = pd.factorize(np.array(labels, dtype=object))
        return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], names))

    def distinct(self, name: str, missing: Bools) -> tuple[Any, list[str]]:
        """Each cell's index among the distinct cells, with -1 if `missing`, and those cells."""
        codes, texts = self._factorize(name, missing)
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

    def _factorize(self, name: str, missing: Bools) -> tuple[Any, list[str]]:
        texts = self.columns[name].texts
        codes = np.full(len(texts), -1)
        codes[~missing], used = pd.factorize(texts.codes[~missing])
        return codes, texts.categories[used].tolist()

    def _like(self, column: Column, name: str) -> Any:
        if column.levels is not None:
            return self.labels(name, column.levels)
        if column.two_valued and self.plain_numbers(name) is None:
            # A DataFrame's booleans are numbers to a model, and words once they are saved.
            codes, distinct = self.distinct(name, self.missing(name))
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
        """A missing value given as a number, such as -999, is one however it is written."""
        readings = [read_number(spelling).point for spelling in self.sheet.missing or ()]
        codes = [code for code in readings if code is not None]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark, if the file's columns of numbers show one and only one."""
        marks: set[str] = set()
        for cells in self.sheet.columns.values():
            if cells.numbers is not None:
                marks |= {cells.mark} if cells.mark else set()
                continue
            step = 1 + len(self.sheet) // _CELLS_FOR_EVIDENCE
            spread = set(cells.sample(slice(None, None, step))) - set(MISSING_LABELS)
            readings = list(map(read_number, spread))
            if 2 * sum(each.is_number for each in readings) > len(readings):
                marks |= {each.proves for each in readings if each.proves}
        # A workbook's own numbers have points here, whatever the mark in its text cells.
        if self.sheet.separator is None and COMMA in marks:
            return COMMA
        return marks.pop() if len(marks) == 1 else None
