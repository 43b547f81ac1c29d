"""Finding the lines that are no part of a table: remarks below it, and comments within it."""

import re
from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Bools, Ints
from grownets.data.readers.grid import Cells
from grownets.models.number_text import is_number

SPREADSHEET_ERROR = re.compile(
    r"#(?:DIV/0!|NAME\?|(?:NULL|NUM|REF|VALUE|SPILL|CALC|ERROR|UNCALCULATED)!)"
)

_RANK_OR_COLOUR = re.compile(r"#(?:\d+|(?:[0-9a-f]{3}){1,2})", re.IGNORECASE)
MAX_REMARKS = 20
"""Sources and footnotes take a few lines. More would be rows that have lost their cells."""


def rows_above_remarks(columns: Sequence[Cells], lines: Ints) -> int:
    """Remarks fill one cell each, and begin after an empty line or with a #."""
    end = len(lines)
    for at in range(end - 1, max(end - MAX_REMARKS, 1), -1):
        filled = [cells.sample([at])[0] for cells in columns if cells.filled[at]]
        if len(columns) == 1 or len(filled) > 1 or is_number(filled[0]):
            break
        # Some files have an empty line after every row.
        set_apart = lines[at] - lines[at - 1] > lines[at - 1] - lines[at - 2]
        if (set_apart and re.search("[ :]", filled[0])) or filled[0].startswith("# "):
            end = at
    return end


def commented_rows(columns: Sequence[Cells]) -> Bools:
    """The rows that begin with a #, unless the column's labels do, as colours and ranks can."""
    first, *rest = columns
    marked = first.where(
        lambda text: text[:1] == "#" and text != "#N/A" and not SPREADSHEET_ERROR.fullmatch(text)
    )
    if not marked.any():
        return marked
    is_alone = ~np.any([cells.filled for cells in rest], axis=0)
    others = first.sample(~marked & first.filled)
    if not any(is_number(cell) for cell in others[:MAX_REMARKS]):
        marked &= is_alone | ~first.where(_RANK_OR_COLOUR.fullmatch)
    # Most rows are commented out only if, without their mark, they resemble the others.
    bare = {text.lstrip("# ") for text in first.sample(marked)}
    if marked.sum() <= len(others) or any(c in bare or is_number(c) for c in others):
        return marked
    return np.asarray(marked & is_alone & bool(rest))
