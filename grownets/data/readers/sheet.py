"""A table file as named columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from grownets._util.arrays import Ints
from grownets._util.errors import InputError, keyword, unknown
from grownets._util.files import PathLike, read_bytes
from grownets._util.phrases import counted, listing
from grownets.data.readers.delimited import read_delimited
from grownets.data.readers.footer import commented_rows, rows_above_remarks
from grownets.data.readers.formats import is_parquet, read_parquet, unpack
from grownets.data.readers.grid import MAX_BYTES, ROWS_SEARCHED, Cells, Grid, Reading
from grownets.data.readers.header import count_subheaders, find_first_row, is_header
from grownets.data.readers.totals import summary_rows
from grownets.data.readers.workbooks import is_workbook, read_workbook
from grownets.models.spelling import MISSING_LABELS, find_names, fold, tidy, without_unit

_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")
_NO_HEADER = "the file has no header, so its columns are called x1, x2, ..."


@dataclass(frozen=True)
class Sheet:
    path: str
    columns: dict[str, Cells]
    lines: Any
    """Each row's line in the file, or its label in a frame."""
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    """The spellings of a missing value that the user gave, in place of `MISSING_LABELS`."""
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
        """A DataFrame as the cells that a file would hold."""
        _check_names(list(map(str, frame.columns)))
        columns = {str(label): Cells.of_series(cells) for label, cells in frame.items()}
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
        """The column that a user means by `name`, which may leave out its unit."""
        [found] = find_names([name], self.columns)
        if found is not None:
            return found
        with_unit = [each for each in self.columns if without_unit(fold(each)) == fold(name)]
        if len(with_unit) != 1:
            choices = str(unknown("column", name, self.columns)).removesuffix(".")
            raise InputError(f"{choices}{self.hint}")
        return with_unit[0]

    def find_all(self, names: Iterable[str]) -> list[str]:
        """The columns meant. Commas part several names, unless they belong to one."""
        found: list[str] = []
        for name in names:
            [whole] = find_names([name], self.columns)
            parts = filter(None, map(str.strip, name.split(",")))
            found += [whole] if whole else map(self.find, parts)
        return found

    def fault(self, name: str, row: int, problem: str) -> InputError:
        cell = str(self.columns[name].texts[row])[:80]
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
            sheet = replace(Sheet.of_frame(str(path), frame), missing=reading.missing_spellings)
            return _without_totals(sheet, predicting)
        if is_workbook(content):
            grid, notes = read_workbook(content, reading)
        else:
            grid, is_fann = read_delimited(content, reading)
            if is_fann:
                notes.append("read as a FANN training file, with the outputs as the last columns")
                reading = replace(reading, header=False, skip_rows=0)
        del content
        return _without_totals(_lay_out(str(path), grid, expected, reading, notes), predicting)
    except InputError as error:
        raise InputError(f"cannot read {path}: {'; '.join([str(error), *notes])}") from error


class _Body(NamedTuple):
    """The rows below the header."""

    columns: list[Cells]
    lines: Ints
    widths: Ints

    def take(self, rows: Any) -> "_Body":
        columns = [cells.take(rows) for cells in self.columns]
        return _Body(columns, self.lines[rows], self.widths[rows])

    def filled(self, start: int = 0) -> Any:
        """Which rows have a cell in the columns from `start` on."""
        return np.any([cells.filled for cells in self.columns[start:]], axis=0)


def _lay_out(
    path: str, grid: Grid, expected: Collection[str], reading: Reading, notes: list[str]
) -> Sheet:
    if not grid.opening:
        raise InputError("it is empty")
    missing = reading.missing_spellings or MISSING_LABELS
    opening = list(grid.opening.values())
    first = find_first_row(opening, expected) if reading.skip_rows is None else 0
    top = list(grid.opening)[first]
    if first:
        notes.append(f"skipped the titles above line {grid.lines[top]}")
    has_header = reading.header
    if has_header is None:
        has_header = is_header(opening[first:], missing, expected)
    if not has_header:
        notes.append(_NO_HEADER)
    hint = f" ({'; '.join([*notes, _overrule()])})"
    if has_header and len(opening) == first + 1 < ROWS_SEARCHED:
        raise InputError("it has a header but no rows")
    start = top + has_header
    body = _Body(grid.columns(start, reading), grid.lines[start:], grid.widths[start:])
    body, empty_lines, commented_out = _data_rows(body, grid, top, notes)
    if has_header:
        sample = [cells.sample(slice(ROWS_SEARCHED)) for cells in body.columns]
        count = count_subheaders(list(zip(*sample, strict=True)), missing)
        if count:
            notes.append(f"skipped the units or second header on {_lines(body.lines[:count])}")
            empty_lines = empty_lines[empty_lines > body.lines[count - 1]]
            body = body.take(slice(count, None))
        _check_no_second_header(opening[first], body, missing)
    names = _column_names(grid, top, body, has_header)
    return Sheet(
        path,
        {name: body.columns[index] for index, name in names.items()},
        body.lines,
        grid.separator,
        reading.decimal,
        reading.missing_spellings,
        tuple(notes),
        hint,
        empty_lines=empty_lines,
        other_lines=commented_out,
    )


def _data_rows(body: _Body, grid: Grid, top: int, notes: list[str]) -> tuple[_Body, Ints, Ints]:
    """The rows with data, and the lines of those that are empty or commented out."""
    filled = body.filled()
    empty_lines = body.lines[~filled & (body.widths >= min(2, grid.width))]
    if not filled.all():
        body = body.take(filled)
    if grid.width == 1:
        # Between the values of a single column, a blank line is a missing value.
        blank = grid.blank_lines
        is_within = (blank > grid.lines[top]) & (blank < grid.lines[-1])
        empty_lines = np.append(empty_lines, blank[is_within])
    end = rows_above_remarks(body.columns, body.lines)
    if end < len(body.lines):
        notes.append(f"skipped the remarks from line {body.lines[end]} on")
        body = body.take(slice(end))
        empty_lines = empty_lines[empty_lines < body.lines[-1]]
    comments = commented_rows(body.columns)
    commented_out = body.lines[comments & (body.widths >= grid.widths[top])]
    if comments.any():
        notes.append(f"skipped the comments on {_lines(body.lines[comments])}")
        body = body.take(~comments)
    if not len(body.lines):
        raise InputError("it has a header but no rows")
    return body, empty_lines, commented_out


def _without_totals(sheet: Sheet, predicting: bool) -> Sheet:
    totals = summary_rows(list(sheet.columns.values()), len(sheet), labelled_only=predicting)
    if not totals.any() or totals.all():
        return sheet
    lines = np.asarray(sheet.lines)
    note = f"left out the totals or means on {_lines(lines[totals], sheet.line_word)}"
    return replace(
        sheet,
        columns={name: cells.take(~totals) for name, cells in sheet.columns.items()},
        lines=lines[~totals],
        notes=(*sheet.notes, note),
        other_lines=np.append(sheet.other_lines, lines[totals]),
    )


def _overrule() -> str:
    options = f"{keyword('sep')}, {keyword('skip_rows')} or {keyword('header')}"
    return f"if the layout was misread, give {options}"


def _lines(lines: Ints, word: str = "line") -> str:
    return f"{word}{'' if len(lines) == 1 else 's'} {listing(lines, 5)}"


def _column_names(grid: Grid, top: int, body: _Body, has_header: bool) -> dict[int, str]:
    """The name of each column in use. Row `top` is the header, or else the first row."""
    in_use = np.array([cells.filled.any() for cells in body.columns])
    heads = list(map(tidy, grid.opening[top]))
    width = int(grid.widths[top])
    if has_header and grid.separator in (" ", "\t"):
        heads, width = _aligned(heads, width, body)
    needed = max((i for i, head in enumerate(heads) if head), default=0) + 1
    _check_widths(body, grid.lines[top], width, needed)
    if not has_header:
        # An empty column keeps its number, but a workbook's table can begin anywhere.
        margin = int(in_use.argmax()) if grid.separator is None else 0
        count = int(np.flatnonzero(in_use)[-1]) + 1 - margin
        heads = [""] * margin + [f"x{i + 1}" for i in range(count)]
    names = {i: head or f"column {i + 1}" for i, head in enumerate(heads) if head or in_use[i]}
    _check_names(names.values())
    return names


def _check_names(names: Iterable[str]) -> None:
    repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"more than one column is named {listing(repeated)}")


def _aligned(heads: list[str], width: int, body: _Body) -> tuple[list[str], int]:
    """The names and their count, where a header is by custom one cell longer or shorter."""
    if heads[0] == "#" and (body.widths == width - 1).all():
        return [*heads[1:], ""], width - 1
    if (body.widths == width + 1).all() and body.columns[width].filled.any():
        # R's write.table gives the row names no header.
        names = body.columns[0].texts.tolist()
        if len(set(names)) == len(names) and not any(map(_FRACTION.fullmatch, names)):
            return ["", *heads[:-1]], width + 1
    return heads, width


def _check_no_second_header(header: list[str], body: _Body, missing: Collection[str]) -> None:
    """Refuse the repeated header of joined files, which columns of labels would take for data."""
    named = [(fold(name), cells) for name, cells in zip(header, body.columns, strict=True) if name]
    # A header of numbers, or of one word, can equal a row by chance.
    if len(named) < 2 or named[-1][0][:1].isdigit() or any(c.numbers is not None for _, c in named):
        return
    same = np.zeros(len(body.lines), dtype=int)
    unique = np.zeros(len(body.lines), dtype=int)
    for name, cells in named:
        same += cells.where(lambda text, name=name: fold(text) == name)  # type: ignore[misc]
        is_unique = np.bincount(cells.texts.codes)[cells.texts.codes] == 1
        # A label that occurs once is evidence only if all others in its column repeat.
        if is_unique.sum() == 1:
            unique += is_unique & ~cells.texts.isin(missing)
    for row in np.flatnonzero(same == len(named))[:1]:
        raise InputError(f"line {body.lines[row]} repeats the header")
    # Two rare labels can meet in a row of data, so a third sign is needed.
    for row in np.flatnonzero((unique >= max(2, len(named) - 1)) & (unique + same >= 3))[:1]:
        raise InputError(
            f"line {body.lines[row]} looks like a second header, since no other row has its "
            "labels: remove it"
        )


def _check_widths(body: _Body, top_line: int, width: int, needed: int) -> None:
    """A row with a cell too many or too few has probably slipped sideways."""
    usual = np.bincount(body.widths).argmax()
    # Under empty trailing names, an unquoted separator shows only in the row's length.
    slipped = (body.widths > usual) & body.filled(needed)
    for row in np.flatnonzero((body.widths < needed) | body.filled(width) | slipped)[:1]:
        raise InputError(
            f"line {body.lines[row]} has {counted(body.widths[row], 'cell')}, "
            f"but line {top_line} has {width}; {_overrule()}"
        )
