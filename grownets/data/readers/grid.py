"""A file's cells in a rectangle, which pandas parses into columns of numbers or of text."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.errors import InputError, check_choice, check_count
from grownets.models.cells import cell_text, distinct_cells
from grownets.models.number_text import COMMA, POINT, read_number
from grownets.models.spelling import MISSING_NUMBERS

# A table at these limits takes a few gigabytes to read, which a laptop has.
MAX_BYTES = 2**30
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000

ROWS_SEARCHED = 200
"""The rows in which titles and the header are looked for."""
UNIT_SEPARATOR = "\x1f"

# A mask over a whole large file would cost more to allocate than to fill.
_BYTES_IN_CACHE = 2**18
# The sample only chooses the quicker way to parse a column, so it can be small.
_ROWS_SAMPLED = 20
# From 3.1 on, pandas rounds correctly by default.
_IS_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}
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
    def missing_spellings(self) -> tuple[str, ...] | None:
        """The spellings of a missing value, if the user gave them."""
        if self.missing is None:
            return None
        several = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
        return ("", *(str(each).strip() for each in (self.missing if several else [self.missing])))


@dataclass
class Cells:
    """One column. The text of a column of plain numbers is read only on demand."""

    read_texts: Callable[[], Any]
    numbers: Floats | None = None
    mark: str | None = None
    """The decimal mark that the numbers were written with, if they have one."""

    @classmethod
    def of(cls, codes: Ints, distinct: Iterable[str]) -> "Cells":
        """From each cell's index among the distinct texts."""
        merged, texts = pd.factorize(np.array([text.strip() for text in distinct], dtype=object))
        column = pd.Categorical.from_codes(merged[codes], pd.Index(texts, dtype=object))
        return cls(lambda: column)

    @classmethod
    def of_series(cls, column: Any) -> "Cells":
        def read_texts() -> Any:
            codes, distinct = distinct_cells(column)
            return cls.of(codes, [*map(cell_text, distinct), ""]).texts

        # float32's 0.1 is read as the 0.1 that a text file would hold.
        if column.dtype.kind in "iu" or column.dtype == np.float64:
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            return cls(read_texts, None if np.isinf(numbers).any() else numbers)
        return cls(read_texts)

    @cached_property
    def texts(self) -> Any:
        """The stripped cells as a pandas Categorical."""
        return self.read_texts()

    @cached_property
    def filled(self) -> Bools:
        return self.where(bool) if self.numbers is None else ~np.isnan(self.numbers)

    def where(self, test: Callable[[str], object]) -> Bools:
        """Which cells pass a test. None of a column of numbers does."""
        if self.numbers is not None:
            return np.zeros(len(self.numbers), dtype=bool)
        passed = np.array([bool(test(text)) for text in self.texts.categories.tolist()])
        return np.asarray(passed[self.texts.codes], dtype=bool)

    def sample(self, rows: Any) -> list[str]:
        """A few cells as text, with numbers in their plainest spelling."""
        if self.numbers is None:
            return list(self.texts.categories.to_numpy()[self.texts.codes[rows]])
        return ["" if np.isnan(each) else cell_text(each) for each in self.numbers[rows].tolist()]

    def take(self, rows: Any) -> "Cells":
        numbers = None if self.numbers is None else self.numbers[rows]
        return Cells(lambda: self.texts[rows], numbers, self.mark)


class Grid:
    """The lines of unquoted text that are not blank, each padded to the same number of cells.

    `separator` is the file's own, or None for a workbook; `delimiter` is the one in `content`.
    """

    def __init__(
        self, content: bytes, delimiter: str, separator: str | None, lines: Ints | None = None
    ) -> None:
        self.delimiter = delimiter
        self.separator = separator
        data = np.frombuffer(content, np.uint8)
        ends = find_all(data, "\n")
        is_blank = np.diff(ends, prepend=-1) == 1
        lines = np.arange(1, len(ends) + 1) if lines is None else lines
        self.blank_lines = lines[is_blank]
        self.lines = lines[~is_blank]
        if is_blank.any():
            data = np.delete(data, ends[is_blank])
            ends = find_all(data, "\n")
        self.widths: Ints = 1 + np.diff(_count_before(data, delimiter, ends), prepend=0)
        """How many cells each row had in the file."""
        self.width = int(self.widths.max(initial=0))
        check_size(len(ends), self.width)
        padding = self.width - self.widths
        if padding.any():
            data = np.insert(data, np.repeat(ends, padding), ord(delimiter))
        self._starts = np.append(0, ends + np.cumsum(padding) + 1)
        self._content = data.tobytes() if padding.any() or is_blank.any() else content
        rows = ((at, self._row(at)) for at in range(len(ends)))
        self.opening = dict(islice(((at, row) for at, row in rows if any(row)), ROWS_SEARCHED))
        """The first rows that are not empty, by their index."""

    @classmethod
    def of(cls, rows: Iterable[tuple[int, Sequence[str]]], separator: str | None) -> "Grid":
        """From each row's line number and cells."""
        lines = []
        content = io.BytesIO()
        for line, row in rows:
            text = UNIT_SEPARATOR.join(row)
            if row and text.count(UNIT_SEPARATOR) >= len(row):
                text = UNIT_SEPARATOR.join(cell.replace(UNIT_SEPARATOR, " ") for cell in row)
            if row and not text:
                text = " "  # An empty cell is no blank line.
            content.write(text.replace("\n", " ").replace("\r", " ").encode() + b"\n")
            lines.append(line)
        return cls(content.getvalue(), UNIT_SEPARATOR, separator, np.array(lines, dtype=np.int64))

    def columns(self, start: int, reading: Reading) -> list[Cells]:
        """The columns from row `start` on."""
        sample = [self._row(at) for at in range(start, len(self.lines))[:_ROWS_SAMPLED]]
        readings = [list(map(read_number, cells)) for cells in zip(*sample, strict=True)]
        proofs = [{each.proves for each in column} for column in readings]
        mark = reading.decimal or max((POINT, COMMA), key=lambda m: sum(m in p for p in proofs))
        likely = [at for at, column in enumerate(readings) if any(c.is_number for c in column)]
        frame = self._parse(
            start,
            decimal=mark,
            dtype=dict.fromkeys(set(range(self.width)).difference(likely), object),
            na_values=dict.fromkeys(likely, reading.missing_spellings or MISSING_NUMBERS),
        )
        columns = {}
        for at in likely:
            values = frame.pop(at).to_numpy()
            read_texts = partial(self._read_texts, start, at)
            # 1.234 could be a thousand, unless the user or another cell shows the decimal mark.
            is_certain = reading.decimal or mark in proofs[at]
            if values.dtype.kind == "i":
                columns[at] = Cells(read_texts, values.astype(np.float64))
            elif values.dtype.kind == "f" and is_certain and not np.isinf(values).any():
                columns[at] = Cells(read_texts, values, mark)
        columns |= _text_columns(frame)
        failed = [at for at in likely if at not in columns]
        if failed:
            columns |= _text_columns(self._parse(start, dtype=object, usecols=failed))
        return [columns[at] for at in range(self.width)]

    def _row(self, at: int) -> list[str]:
        line = self._content[self._starts[at] : self._starts[at + 1]].decode()
        return [cell.strip() for cell in line.split(self.delimiter)]

    def _read_texts(self, start: int, at: int) -> Any:
        return _text_columns(self._parse(start, dtype=object, usecols=[at]))[at].texts

    def _parse(self, start: int, **options: Any) -> Any:
        source = io.BytesIO(self._content)
        source.seek(self._starts[start])
        # A column of mixed types is parsed again as text.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                source,
                sep=self.delimiter,
                header=None,
                names=range(self.width),
                quoting=csv.QUOTE_NONE,
                skip_blank_lines=False,
                keep_default_na=False,
                **_EXACT_FLOATS,
                **options,
            )


def find_all(data: NDArray[np.uint8], character: str) -> Ints:
    """The places of an ASCII character."""
    return np.concatenate(
        [start + np.flatnonzero(found) for start, found in _scan(data, character)]
    )


def _count_before(data: NDArray[np.uint8], character: str, places: Ints) -> Ints:
    """How often an ASCII character occurs before each place. It counts 64 bytes at a time."""
    packed = [np.packbits(found, bitorder="little") for _, found in _scan(data, character)]
    bits = np.concatenate(packed)
    words = np.pad(bits, (0, -len(bits) % 8)).view("<u8")
    totals = np.bitwise_count(words).cumsum(dtype=np.int64)
    word = places >> 6
    later = words[word] >> (places & 63).astype(np.uint64)
    return np.asarray(totals[word] - np.bitwise_count(later))


def _scan(data: NDArray[np.uint8], character: str) -> Iterator[tuple[int, Bools]]:
    """Where each block starts, and which of its bytes are the character."""
    for start in range(0, len(data) + 1, _BYTES_IN_CACHE):
        yield start, data[start : start + _BYTES_IN_CACHE] == ord(character)


def _text_columns(frame: Any) -> dict[int, Cells]:
    return {at: Cells.of(*pd.factorize(cells.to_numpy())) for at, cells in frame.items()}


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"the table is beyond the limit of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
