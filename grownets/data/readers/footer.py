"""Finding the lines that are no part of a table: remarks below it, and comments within it."""

import re

import numpy as np

from grownets._util.arrays import Bools, Ints
from grownets.data.readers.grid import Texts
from grownets.models.number_text import read_number

SPREADSHEET_ERROR = re.compile(
    r"#(?:DIV/0!|NAME\?|(?:NULL|NUM|REF|VALUE|SPILL|CALC|ERROR|UNCALCULATED)!)"
)

_RANK_OR_COLOUR = re.compile(r"#(?:\d+|(?:[0-9a-f]{3}){1,2})", re.IGNORECASE)
_MAX_ROWS = 20


def rows_above_remarks(cells: Texts, lines: Ints) -> int:
    """Remarks fill one cell each, and begin after an empty line or with a #."""
    end = len(cells)
    for at in range(end - 1, max(end - _MAX_ROWS, 1), -1):
        filled = cells[at][cells[at] != ""]
        if cells.shape[1] == 1 or len(filled) > 1 or read_number(filled[0]).is_number:
            break
        # Some files have an empty line after every row.
        set_apart = lines[at] - lines[at - 1] > lines[at - 1] - lines[at - 2]
        if (set_apart and re.search("[ :]", filled[0])) or filled[0].startswith("# "):
            end = at
    return end


def commented_rows(cells: Texts) -> Bools:
    """The rows that begin with a #, unless the column's labels do, as colours and ranks can."""
    column = cells[:, 0]
    marked: Bools = np.strings.startswith(column, "#")
    texts = column[marked].tolist()
    marked[marked] = [text != "#N/A" and not SPREADSHEET_ERROR.fullmatch(text) for text in texts]
    others = column[~marked & (column != "")]
    if marked.any() and not any(read_number(cell).is_number for cell in others[:_MAX_ROWS]):
        is_alone = (cells[marked, 1:] == "").all(axis=1)
        marked[marked] = is_alone | [not _RANK_OR_COLOUR.fullmatch(c) for c in column[marked]]
    if marked.sum() <= len(others):
        return marked
    # Most rows are commented out only if, without their mark, they resemble the others.
    bare = set(np.strings.lstrip(column[marked], "# ").tolist())
    if any(cell in bare or read_number(cell).is_number for cell in others.tolist()):
        return marked
    return np.asarray(marked & (cells[:, 1:] == "").all(axis=1) & (cells.shape[1] > 1))
