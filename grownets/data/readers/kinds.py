"""Telling what a column holds, and whether it can serve as an input."""

import re
from collections.abc import Collection, Iterable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.errors import keyword
from grownets.data.readers.reader import Reader
from grownets.data.readers.times import CELLS_JUDGED, holds_times
from grownets.data.readers.units import FEW_LEVELS, have_units
from grownets.models.number_text import read_number
from grownets.models.spelling import without_unit

_CODE = re.compile(r"[^\W\d].*\d")
_SHORT_CODE = re.compile(r"[A-Z][A-Z\d]{2}|[A-Za-z][A-Za-z\d]?")
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uid|uuid|idx)\.?$|^id[\W_]|^unnamed"
    r"|^(?:index|row ?(?:id|names?)|column 1|\.\.\.1)$)|[a-z]I[Dd]$"
)
_NUMBERING_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:key|nr|serial)\.?$|[\W_]no\.?$|^(?:#|no\.|n°)$"
    r"|^(?:row|record|sample|subject|patient|participant|customer|student|account|invoice|order"
    r"|ticket)[\W_]?(?:code[\W_]?)?(?:number|num|#)?$)|^[Nn]o$"
)
_MEASURE_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:year|month|week|day|hour|minute|second|time|age|step|cycle|epoch|[txn]\d*"
    r"|temp(?:erature)?|dose|depth|height|length|width|distance|size|weight|mass|speed|load|level"
    r"|angle|pressure|conc(?:entration)?|count|quantity|rank|ph)s?(?:$|[\W_])"
)
# In fewer rows, measurements often count upwards and labels fail to repeat.
_MIN_ROWS_TO_JUDGE = 8

# A scale such as 1, 2, 3, 4+ has few grades, and each fills more rows than a typing error would.
_MAX_GRADES = 12
_MIN_ROWS_OF_A_GRADE = 3
_MIN_FRACTION_OF_A_GRADE = 0.05
ROW_NUMBER = "a row number"


def read_column(reader: Reader, name: str) -> Any:
    """A Series of numbers or of labels. Numbers with a stray word among them are an error."""
    values = reader.plain_numbers(name)
    if values is not None:
        return pd.Series(values, copy=False)
    codes, distinct = reader.distinct(name, reader.missing(name, numeric=True))
    counts = np.bincount(codes[codes >= 0])
    is_number = np.array([read_number(cell).is_number for cell in distinct])
    numbers = counts[is_number]
    words = counts[~is_number]
    # In "1, 2, 3, 4+" the odd one out is a level like the others.
    usual_rows = max(_MIN_ROWS_OF_A_GRADE, _MIN_FRACTION_OF_A_GRADE * counts.sum())
    like_levels = len(counts) <= _MAX_GRADES and len(words) and words.min() >= usual_rows
    # So are "PC 17599" and "113803" among tickets, if many are lettered.
    lettered = sum(bool(_CODE.match(cell)) for cell in compress(distinct, ~is_number))
    like_codes = lettered > max(FEW_LEVELS, len(distinct) / 10)
    mostly_numbers = numbers.sum() >= words.sum() and not (like_levels or like_codes)
    # Text such as "<0.5" may fill most cells. Many distinct numbers still show a number column.
    varied = len(numbers) > (FEW_LEVELS if numbers.sum() >= 2 * len(numbers) else 4) * len(words)
    or_labels = (
        f"leave the column out, or mark it as labels with {keyword('categorical')} or a frame's "
        'dtype "category"'
    )
    if mostly_numbers or (varied and not like_codes):
        advice = f": mend it, {or_labels}. In a file, {keyword('missing')} can mark it as missing"
        return pd.Series(reader.numbers(name, advice), copy=False)
    if holds_times(reader, name):
        raise reader.fault(name, codes >= 0, "is a date or a time: turn the column into a number")
    if have_units(distinct[:CELLS_JUDGED]):
        has_digit = [bool(re.search(r"\d", cell)) for cell in distinct]
        worded = np.append(~is_number & has_digit, False)[codes]
        problem = (
            f"is a number with a unit or a mark: leave only the number in the cell, {or_labels}"
        )
        raise reader.fault(name, worded, problem)
    return reader.labels(name)


def read_inputs(
    reader: Reader, names: Iterable[str], categories: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """The columns that hold numbers or labels, and the names of those that hold dates or times."""
    columns = {}
    times = []
    for name in names:
        if name in categories:
            columns[name] = reader.labels(name)
        elif holds_times(reader, name):
            times.append(name)
        else:
            columns[name] = read_column(reader, name)
    return columns, times


def check_na_is_missing(reader: Reader, name: str, advice: str) -> None:
    """Among classes such as EU and AS, NA may be one more."""
    spelt_na = reader.columns[name].where("NA".__eq__)
    if reader.sheet.missing is None and spelt_na.any():
        others = reader.distinct(name, reader.missing(name))[1]
        if 2 * sum(bool(_SHORT_CODE.fullmatch(label)) for label in others) > len(others):
            problem = f"could be a missing value, or a class like {others[0]!r}: {advice}"
            raise reader.fault(name, spelt_na, problem)


def reason_to_drop(name: str, values: Any) -> str | None:
    """Why a column is of no use as an input, if it is not."""
    is_text = values.dtype.kind == "O"
    if not is_text and _has_varied_fractions(values.to_numpy()[:_MIN_ROWS_TO_JUDGE]):
        return None
    known = values.dropna()
    distinct = known.nunique()
    if distinct + (is_text and 0 < len(known) < len(values)) <= 1:
        return "constant" if distinct else "empty"
    if is_text:
        repeats = distinct < len(known) and (distinct <= FEW_LEVELS or 2 * distinct <= len(known))
        if repeats or len(known) < _MIN_ROWS_TO_JUDGE:
            return None
        spaces = known.head(CELLS_JUDGED).astype(str).str.count(" ").mean()
        return "free text" if spaces >= 2 else "an identifier"
    if (known % 1).any() or without_unit(name) != name:
        return None
    if is_identifier(name, values):
        return "an identifier"
    counts_rows = distinct == len(values) and np.ptp(known.to_numpy()) == distinct - 1
    # A count begins at 0 or 1, or at a number such as 1001. From 20 to 49 is a measurement.
    from_start = known.min() in (0, 1) or (known.min() >= 100 and known.is_monotonic_increasing)
    if counts_rows and from_start and distinct >= _MIN_ROWS_TO_JUDGE:
        return None if _MEASURE_NAME.search(name) else ROW_NUMBER
    return None


def is_identifier(name: str, values: Any) -> bool:
    """Whether a Series of numbers is named as an identifier, and holds whole numbers like one."""
    if not (_ID_NAME.search(name) or _NUMBERING_NAME.search(name)) or without_unit(name) != name:
        return False
    known = values.dropna()
    distinct = known.nunique()
    is_varied = distinct >= 0.9 * len(known) or (_ID_NAME.search(name) and distinct > FEW_LEVELS)
    return bool(is_varied and not (known % 1).any())


def _has_varied_fractions(values: Any) -> bool:
    """This settles most columns of measurements without counting their distinct values."""
    return len(set(values[values % 1 > 0])) > 1
