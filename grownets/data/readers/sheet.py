"""A table file as named columns of text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from grownets._util.arrays import Ints
from grownets._util.errors import InputError, unknown
from grownets._util.files import PathLike, read_bytes
from grownets._util.phrases import counted, listing, option
from grownets.data.readers.delimited import read_delimited
from grownets.data.readers.footer import commented_rows, rows_above_remarks
from grownets.data.readers.formats import (
    as_texts,
    is_parquet,
    join_fann_rows,
    read_parquet,
    unpack,
)
from grownets.data.readers.grid import MAX_BYTES, Grid, Reading, Texts
from grownets.data.readers.header import (
    ROWS_SEARCHED,
    count_subheaders,
    find_first_row,
    is_header,
)
from grownets.data.readers.totals import summary_rows
from grownets.data.readers.workbooks import is_workbook, read_workbook
from grownets.models.spelling import GAPS, find_names, fold, tidy

_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")
_NO_HEADER = "the file has no header, so its columns are called x1, x2, ..."
_OVERRULE = (
    f"if the layout was misread, give {option('sep')}, {option('skip_rows')} or {option('header')}"
)


@dataclass(frozen=True)
class Sheet:
    path: str
    columns: dict[str, Texts]
    lines: Any
    """Each row's line in the file, or its label in a frame."""
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    """The spellings of a gap that the user gave, in place of `GAPS`."""
    notes: tuple[str, ...] = ()
    hint: str = ""
    """What to add to a message about a column that is not there."""
    line_word: str = "line"
    empty_lines: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """The rows whose cells are all empty."""
    other_lines: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """The rows that were left out as totals, or as commented out."""

    @classmethod
    def of_frame(cls, name: str, frame: Any) -> "Sheet":
        """A DataFrame as the text that a file would hold."""
        _check_names(list(map(str, frame.columns)))
        columns = {str(label): as_texts(cells) for label, cells in frame.items()}
        return cls(name, columns, frame.index, line_word="row")

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def has_header(self) -> bool:
        return _NO_HEADER not in self.notes

    def check_places(self, inputs: Sequence[str], targets: Sequence[str]) -> None:
        """Without a header, the columns must be just the inputs, or end where training's did."""
        names = list(self.columns)
        if self.has_header or not set(inputs) <= set(names) or len(inputs) == len(names):
            return
        if not (set(targets) <= set(names) and names[-1] in (*inputs, *targets)):
            raise InputError(
                f"{self.path} has {len(names)} columns and no header, and the model has "
                f"{counted(len(inputs), 'input')}: add a header that names {listing(inputs)}, or "
                "remove the other columns"
            )

    def find(self, name: str) -> str:
        """The column that a user means by `name`."""
        [found] = find_names([name], self.columns)
        if found is None:
            raise InputError(f"{unknown('column', name, self.columns)}{self.hint}")
        return found

    def find_all(self, names: Iterable[str]) -> list[str]:
        """The columns meant. Commas part several names, unless they belong to one."""
        found: list[str] = []
        for name in names:
            [whole] = find_names([name], self.columns)
            parts = filter(None, map(str.strip, name.split(",")))
            found += [whole] if whole else map(self.find, parts)
        return found

    def fault(self, name: str, row: int, problem: str) -> InputError:
        cell = str(self.columns[name][row])[:80]
        return InputError(
            f"{self.path}, {self.line_word} {self.lines[row]}, column {name!r}: {cell!r} {problem}"
        )


def open_sheet(
    path: PathLike, expected: Collection[str], reading: Reading, predicting: bool = False
) -> Sheet:
    """Read a table file. `expected` names some of its columns.

    When `predicting`, a row of plain numbers is data even if it is the sum of the others.
    """
    content = read_bytes(path, MAX_BYTES)
    notes: list[str] = []
    try:
        content = unpack(content)
        if is_parquet(content):
            frame = read_parquet(content)
            frame.index = range(1, len(frame) + 1)
            return replace(Sheet.of_frame(str(path), frame), missing=reading.gaps)
        if is_workbook(content):
            grid, notes = read_workbook(content, reading)
        else:
            grid = read_delimited(content, reading)
        del content
        if reading.header is None and (joined := join_fann_rows(grid)) is not None:
            notes.append("read as a FANN training file, with the outputs as the last columns")
            grid, reading = joined, replace(reading, header=False, skip_rows=0)
        return _lay_out(str(path), grid, expected, reading, predicting, notes)
    except InputError as error:
        raise InputError(f"cannot read {path}: {'; '.join([str(error), *notes])}") from error


def _lay_out(
    path: str,
    grid: Grid,
    expected: Collection[str],
    reading: Reading,
    predicting: bool,
    notes: list[str],
) -> Sheet:
    if not len(grid.cells):
        raise InputError("it is empty")
    gaps, opening = reading.gaps or GAPS, grid.cells[:ROWS_SEARCHED].tolist()
    first = find_first_row(opening, expected) if reading.skip_rows is None else 0
    if first:
        notes.append(f"skipped the titles above line {grid.lines[first]}")
    has_header = reading.header
    if has_header is None:
        has_header = is_header(opening[first:], gaps, expected)
    if not has_header:
        notes.append(_NO_HEADER)
    hint = f" ({'; '.join([*notes, _OVERRULE])})"
    top = grid.take(slice(first, first + 1))
    body, above, other_lines = _data_rows(grid, first, has_header, gaps, notes)
    last = np.inf if body.lines[-1] == grid.lines[-1] else body.lines[-1]
    empty_lines = grid.empty_lines[(grid.empty_lines > above) & (grid.empty_lines < last)]
    if has_header:
        _check_no_second_header(top.cells[0], body)
    totals = summary_rows(body.cells, labelled_only=predicting)
    if totals.any() and not totals.all():
        notes.append(f"left out the totals or means on {_lines(body.lines[totals])}")
        other_lines = np.append(other_lines, body.lines[totals])
        body = body.take(~totals)
    names = _column_names(top if has_header else body.take(slice(1)), body, has_header)
    return Sheet(
        path,
        {name: body.cells[:, index] for index, name in names.items()},
        body.lines,
        grid.separator,
        reading.decimal,
        reading.gaps,
        tuple(notes),
        hint,
        empty_lines=empty_lines,
        other_lines=other_lines,
    )


def _data_rows(
    grid: Grid, first: int, has_header: bool, gaps: Collection[str], notes: list[str]
) -> tuple[Grid, int, Ints]:
    """The rows of the table, the last line of its header, and the rows that are commented out."""
    body = grid.take(slice(first + has_header, None))
    above = grid.lines[first] - (not has_header)
    if len(body.lines) and (end := rows_above_remarks(body.cells, body.lines)) < len(body.lines):
        notes.append(f"skipped the remarks from line {body.lines[end]} on")
        body = body.take(slice(end))
    comments = commented_rows(body.cells)
    commented_out = body.lines[comments & (body.widths >= grid.widths[first])]
    if comments.any():
        notes.append(f"skipped the comments on {_lines(body.lines[comments])}")
        body = body.take(~comments)
    if not len(body.lines):
        raise InputError("it has a header but no rows")
    if has_header and (count := count_subheaders(body.cells[:ROWS_SEARCHED].tolist(), gaps)):
        notes.append(f"skipped the units or second header on {_lines(body.lines[:count])}")
        above, body = body.lines[count - 1], body.take(slice(count, None))
    # Only now, since a title or a remark that is merged across the table is no row of it.
    for line, left, right in grid.merged:
        for row in body.cells[slice(*np.searchsorted(body.lines, [line, line + 1]))]:
            if (row != "").sum() > 1:
                row[left : right + 1] = row[left]
    return body, above, commented_out


def _lines(lines: Ints) -> str:
    return f"{'line' if len(lines) == 1 else 'lines'} {listing(lines, 5)}"


def _column_names(top: Grid, body: Grid, has_header: bool) -> dict[int, str]:
    """The name of each column in use. `top` is the header, or else the first row."""
    in_use = (body.cells != "").any(axis=0)
    heads, width = list(map(tidy, top.cells[0].tolist())), int(top.widths[0])
    if has_header:
        heads, width = _aligned(heads, width, body)
    needed = max((i for i, head in enumerate(heads) if head), default=0) + 1
    _check_widths(body, top.lines[0], width, needed)
    if not has_header:
        # A column of gaps keeps its number, but a workbook's table can begin anywhere.
        margin = int(in_use.argmax()) if body.separator is None else 0
        count = int(np.flatnonzero(in_use)[-1]) + 1 - margin
        heads = [""] * margin + [f"x{i + 1}" for i in range(count)]
    names = {i: head or f"column {i + 1}" for i, head in enumerate(heads) if head or in_use[i]}
    _check_names(names.values())
    return names


def _check_names(names: Iterable[str]) -> None:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is named {listing(repeated)}")


def _aligned(heads: list[str], width: int, grid: Grid) -> tuple[list[str], int]:
    """The names and their count, where a header is by custom one cell longer or shorter."""
    if grid.separator not in (" ", "\t"):
        return heads, width
    if heads[0] == "#" and (grid.widths == width - 1).all():
        return [*heads[1:], ""], width - 1
    if (grid.widths == width + 1).all() and (grid.cells[:, width] != "").any():
        # R's write.table gives the row names no header.
        names = grid.cells[:, 0].tolist()
        if len(set(names)) == len(names) and not any(map(_FRACTION.fullmatch, names)):
            return ["", *heads[:-1]], width + 1
    return heads, width


def _check_no_second_header(header: Texts, body: Grid) -> None:
    """Files that were joined end to end repeat it, which among labels nothing else would show."""
    last = int(np.flatnonzero(header != "")[-1])
    name, column = str(header[last]), body.cells[:, last]
    # A header of numbers, or of one word, can equal a row by chance.
    if last and not name[0].isdigit():
        spellings = {name, name.lower(), name.upper(), name.capitalize()}
        for row in np.flatnonzero(np.any([column == each for each in spellings], axis=0)):
            if all(fold(a) == fold(b) for a, b in zip(body.cells[row], header, strict=True)):
                raise InputError(f"line {body.lines[row]} repeats the header")


def _check_widths(body: Grid, top_line: int, most: int, needed: int) -> None:
    """A row with a cell too many or too few has probably slipped sideways."""
    usual = np.bincount(body.widths).argmax()
    overflows = (body.cells[:, most:] != "").any(axis=1)
    # Under empty trailing names, an unquoted separator shows only in the row's length.
    slipped = (body.widths > usual) & (body.cells[:, needed:] != "").any(axis=1)
    for row in np.flatnonzero((body.widths < needed) | overflows | slipped)[:1]:
        raise InputError(
            f"line {body.lines[row]} has {counted(body.widths[row], 'cell')}, "
            f"but line {top_line} has {most}; {_OVERRULE}"
        )
