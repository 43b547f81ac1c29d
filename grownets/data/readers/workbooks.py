"""xlsx workbooks."""

import io
import re
import zipfile
import zlib
from datetime import timedelta
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from grownets._util.errors import InputError, keyword, unknown
from grownets._util.phrases import listing
from grownets.data.readers.grid import MAX_BYTES, Grid, Reading, check_size
from grownets.models.cells import cell_text
from grownets.models.number_text import POINT

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that was saved without its value."""

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^>]*?\bt=)"e"')
_FORMULA_CELL = re.compile(
    rb"<(?P<space>(?:\w+:)?)c\b(?P<attributes>[^<>]*)>\s*<(?P=space)f\b(?:[^<>]*/>|[^<]*<[^<>]*>)\s*"
    rb"(?P<stored><(?P=space)v\s*(?:/>|>(?P<value>[^<]*)<[^<>]*>))?\s*</(?P=space)c>"
)


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def read_workbook(content: bytes, reading: Reading) -> tuple[Grid, list[str]]:
    """The chosen sheet, or the first visible one that holds a table, and notes on that choice."""
    try:
        sheet, notes = _choose_sheet(CalamineWorkbook.from_filelike(_unpacked(content)), reading)
        rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"it is not a sound xlsx workbook: {error}") from error
    skipped = reading.skip_rows or 0
    mark = reading.decimal or POINT
    texts = [[_text(cell, mark) for cell in row] for row in rows]
    sideways = []
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in texts[top : bottom + 1] if texts and left < len(texts[0]) else ():
            row[left] = texts[top][left]
            # A title or a remark that is merged across the table is no row of it.
            if right > left and sum(map(bool, row)) > 1:
                sideways.append((row, left, min(right + 1, len(row))))
    grid = Grid.of(enumerate(texts[skipped:], skipped + 1), None)
    if sideways:
        for row, left, end in sideways:
            row[left:end] = [row[left]] * (end - left)
        # A name that is merged across columns names only the first.
        opening = grid.opening
        grid = Grid.of(enumerate(texts[skipped:], skipped + 1), None)
        grid.opening = opening
    return grid, notes


def _choose_sheet(book: CalamineWorkbook, reading: Reading) -> tuple[Any, list[str]]:
    listed = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if reading.sheet is not None:
        for at, each in enumerate(listed):
            if reading.sheet == at or str(reading.sheet).casefold() == each.name.casefold():
                return book.get_sheet_by_name(each.name, load_merged_cells=True), []
        raise unknown("sheet", reading.sheet, [each.name for each in listed])
    visible = [each.name for each in listed if each.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in visible]
    if not sheets:
        raise InputError("it has no visible sheet")
    first, *others = [each for each in sheets if each.height > 1 and each.width > 1] or sheets
    if not others:
        return first, []
    names = listing(repr(each.name) for each in others)
    return first, [f"read the sheet {first.name!r}; {keyword('sheet')} can choose {names}"]


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, timedelta):
        return str(pd.Timedelta(cell))
    return cell_text(cell).replace(POINT, decimal) if isinstance(cell, float) else cell_text(cell)


def _unpacked(content: bytes) -> io.BytesIO:
    """The workbook with errors and uncalculated formulas as text, which calamine leaves blank."""
    unpacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(unpacked, "w") as copy:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("it is a zip file but no xlsx workbook: save it as xlsx or CSV")
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // 2**20} MiB")
        stale = bool(re.search(rb'fullCalcOnLoad="(?:1|true)"', archive.read("xl/workbook.xml")))
        for name in dict.fromkeys(archive.namelist()):
            part = archive.read(name)
            _check_extent(part)
            if re.search(rb"[<:]f[ >/]", part):
                part = _FORMULA_CELL.sub(lambda cell: _marked_if_uncalculated(cell, stale), part)
            copy.writestr(name, _ERROR_CELL.sub(rb'\1"str"', part) if b't="e"' in part else part)
    unpacked.seek(0)
    return unpacked


def _marked_if_uncalculated(cell: re.Match[bytes], stale: bool) -> bytes:
    """openpyxl stores no value. XlsxWriter stores 0, and marks the workbook as `stale`."""
    is_text = cell["stored"] and b't="str"' in cell["attributes"]
    if (cell["value"] or is_text) and not (stale and cell["value"] == b"0"):
        return cell[0]
    attributes = re.sub(rb'\bt="\w+"', b"", cell["attributes"])
    space = cell["space"]
    text = UNCALCULATED.encode()
    return b'<%bc%b t="str"><%bv>%b</%bv></%bc>' % (space, attributes, space, text, space, space)


def _check_extent(part: bytes) -> None:
    """A small sheet can have a far cell that the reader pads up to."""
    last_column = b""
    last_row = 0
    for cell in _FILLED_CELL.finditer(part):
        last_column = max(last_column, cell[1].rjust(8, b"@"))
        last_row = max(last_row, int(cell[2][:12]))
    width = sum((code - 64) * 26**place for place, code in enumerate(last_column[::-1]))
    check_size(last_row, width)
