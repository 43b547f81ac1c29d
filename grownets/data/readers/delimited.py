"""Text files: CSV with any usual separator, and columns set apart by spaces."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from grownets._util.errors import InputError, keyword
from grownets._util.files import as_utf8
from grownets.data.readers.footer import MAX_REMARKS
from grownets.data.readers.grid import (
    MAX_COLUMNS,
    ROWS_SEARCHED,
    UNIT_SEPARATOR,
    Grid,
    Reading,
    check_size,
    find_all,
)

# Enough for several rows of the widest table allowed.
_SAMPLE_BYTES = 2**21
_FANN_COUNTS = re.compile(rb"([1-9]\d*) +([1-9]\d*) +([1-9]\d*) *\n")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*?[\r\n]')
_ONE_COLUMN_OF_DECIMAL_COMMAS = re.compile(r"[^,;\t\r\n]+(?:[\r\n]+[+-]?\d+(?:,\d+)?)+\s*")


class Dialect(NamedTuple):
    separator: str
    padded: bool = True
    """Whether spaces after a separator are only padding."""


# In order of preference: a file that splits as well at semicolons as at commas has decimal commas.
_DIALECTS = (*map(Dialect, "\t;|, "), Dialect(" ", padded=False))
_ONE_COLUMN = Dialect(UNIT_SEPARATOR)


def read_delimited(content: bytes, reading: Reading) -> tuple[Grid, bool]:
    """The file's cells, and whether it is a FANN training file."""
    content = _recoded(content, reading.encoding).rstrip(b"\x1a")
    if b"\0" in content:
        raise InputError(f"it holds NUL bytes: it is no table, or it needs {keyword('encoding')}")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content.endswith(b"\n"):
        content += b"\n"
    if reading.skip_rows:
        # Empty lines take their place, so that messages count lines as an editor does.
        *skipped, rest = content.split(b"\n", min(reading.skip_rows, len(content)))
        content = b"\n" * len(skipped) + rest
    separator = reading.separator
    hint = _EXCEL_HINT.match(_sample(content))
    if hint:
        separator = separator or hint[1]
        content = content[content.index(b"\n") :]
    if reading.header is None and separator in (None, " "):
        rows = _fann_rows(content)
        if rows:
            return Grid.of(rows, " "), True
    dialect = Dialect(separator) if separator else _choose_dialect(_sample(content))
    return _split(content, dialect), False


def _sample(content: bytes) -> str:
    return content[:_SAMPLE_BYTES].decode(errors="ignore")


def _split(content: bytes, dialect: Dialect) -> Grid:
    """Only spaces as separators and unusual quotes need a walk through the rows."""
    separator = dialect.separator
    if separator == " " or not separator.isascii():
        return Grid.of(_rows(content, dialect), separator)
    if b'"' not in content:
        return Grid(content, separator, separator)
    data = np.frombuffer(content, np.uint8)
    quotes = find_all(data, '"')
    neighbours = data[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
    around_cells = np.isin(neighbours, [ord(separator), ord("\n")]).all()
    # The runs between quotes are in turn outside and inside a cell's quotes.
    runs = np.diff(quotes, prepend=0, append=len(data))
    is_quoted = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    quoted = data[is_quoted]
    if not around_cells or ord("\n") in quoted or UNIT_SEPARATOR.encode() in content:
        return Grid.of(_rows(content, dialect), separator)
    if ord(separator) not in quoted:
        return Grid(content.replace(b'"', b" "), separator, separator)
    renaming = bytes.maketrans(separator.encode(), UNIT_SEPARATOR.encode())
    data = np.frombuffer(bytearray(content).translate(renaming), np.uint8)
    data[is_quoted] = quoted
    data[quotes] = ord(" ")
    return Grid(data.tobytes(), UNIT_SEPARATOR, separator)


def _recoded(content: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, without a byte order mark."""
    if encoding is not None:
        try:
            return content.decode(encoding).encode().removeprefix(BOM_UTF8)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it cannot be read as {encoding}: {error}") from error
    text = as_utf8(content)
    if text is None:
        raise InputError(
            f"it is not UTF-8, UTF-16 or Windows-1252 text: give {keyword('encoding')}"
        )
    return text


def _fann_rows(content: bytes) -> list[tuple[int, list[str]]]:
    """FANN's training files count the rows, inputs and outputs, and give each row two lines."""
    counts = _FANN_COUNTS.match(content)
    if counts is None:
        return []
    rows, inputs, outputs = map(int, counts.groups())
    text = content.decode()
    _, *lines = (each for each in enumerate(map(str.split, text.split("\n")), 1) if each[1])
    widths = [len(cells) for _, cells in lines]
    if set(widths[::2]) != {inputs} or set(widths[1::2]) != {outputs}:
        return []
    if len(lines) != 2 * rows:
        if inputs == outputs == 3:
            return []
        raise InputError(f"it is a FANN training file without the {rows:,} rows that it announces")
    return [(line, x + y) for (line, x), (_, y) in zip(lines[::2], lines[1::2], strict=True)]


def _lines(content: bytes, dialect: Dialect) -> Iterator[str]:
    aligned = dialect.separator == " " and dialect.padded
    for line in io.TextIOWrapper(io.BytesIO(content), "utf-8"):
        if len(line) > MAX_COLUMNS and not aligned:
            check_size(1, line.count(dialect.separator))
        yield line.strip().replace("\t", " ") + "\n" if aligned else line


def _rows(content: bytes, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        _lines(content, dialect), delimiter=dialect.separator, skipinitialspace=dialect.padded
    )
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and _swallows_rows(row, dialect):
                raise InputError(f"line {line} opens a quote that it does not close")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line} has a quote left open or an overlong cell ({error})"
        ) from error


def _swallows_rows(row: list[str], dialect: Dialect) -> bool:
    """Whether a cell of several lines is in a comment, or holds what look like whole rows."""
    if row[0].startswith("#"):
        return True
    return dialect.separator != " " and any(
        0 < len(row) - 1 == line.count(dialect.separator) and re.search(r"\d", line)
        for cell in row
        for line in cell.split("\n")[1:]
    )


def _choose_dialect(sample: str) -> Dialect:
    if _ONE_COLUMN_OF_DECIMAL_COMMAS.fullmatch(sample[:4000].rsplit("\n", 1)[0]):
        return _ONE_COLUMN
    agreement = {dialect: _agreement(sample, dialect) for dialect in _DIALECTS}
    best = max(agreement, key=agreement.__getitem__)
    return best if agreement[best] else _ONE_COLUMN


def _agreement(sample: str, dialect: Dialect) -> int:
    """How well the first lines agree on their number of cells. It is 0 if they do not split."""
    filled = (line for line in _lines(sample.encode(), dialect) if line.strip(" \t;|,\n"))
    lines = list(islice(filled, ROWS_SEARCHED))
    lines = [line for line in lines if not line.startswith("# ")] or lines
    reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=dialect.padded)
    found = []
    with suppress(csv.Error):
        for row in reader:
            # In "1, 2, 3" the spaces only pad.
            padding = dialect.separator == " " and all(c.endswith((",", ";")) for c in row[:-1])
            found.append(1 if padding else len(row))
    # Titles can outnumber the rows, but they come first.
    widths = Counter(found)
    last = Counter(found[-max(5, len(found) // 4) :])
    width = max(last, key=lambda each: (last[each], each), default=0)
    if width <= 1 and dialect.separator != " ":
        # Remarks below the rows, or one ragged row among few, must not hide the separator.
        counts = (widths[each] for each in found[-MAX_REMARKS:] if each > 1)
        return max((count for count in counts if count > 1), default=0)
    # Any prose splits at spaces, so they have to do better than a real separator.
    return 0 if width <= 1 else 2 * widths[width] - (dialect.separator == " ")
