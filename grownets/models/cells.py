"""From a table's cells to numbers."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets._util.phrases import listing
from grownets.models.encoding import Column
from grownets.models.number_text import MAYBE_THOUSANDS, is_number, read_numbers
from grownets.models.spelling import MISSING_LABELS, MISSING_NUMBERS, find_levels, find_names

UNSEEN = -1.0
"""The index of a level that a column does not list."""

# Up to this size, a loop over the cells is quicker than taking columns out of a frame.
_FEW_CELLS = 1000
# Columns are written in blocks of rows that stay in the processor's cache.
_ROWS_IN_CACHE = 4096


def as_pandas(table: Any) -> Any:
    """A frame or series of polars, PyArrow and the like in pandas; anything else as it is."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    other = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(other, nw.LazyFrame):
        other = other.collect()
    if isinstance(other, nw.DataFrame):
        return pd.DataFrame({each.name: _as_series(each) for each in other.iter_columns()})
    return _as_series(other) if isinstance(other, nw.Series) else table


def _as_series(cells: Any) -> Any:
    # to_pandas would need PyArrow.
    values = cells.to_numpy() if cells.dtype.is_float() else cells.to_list()
    kind = "category" if cells.dtype in (nw.Categorical, nw.Enum) else None
    return pd.Series(values, name=cells.name or None, dtype=kind)


def level_text(cell: object) -> str:
    """A cell as the name of a level: 3, 3.0 and " 3" are all "3"."""
    if isinstance(cell, Decimal):
        cell = float(cell)
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    if isinstance(cell, np.floating):
        # str() would follow NumPy's print options.
        return repr(float(np.format_float_scientific(cell, unique=True)))
    return str(cell).strip()


def cell_text(cell: object) -> str:
    """A value as text. One more zero keeps the number 3.125 from being taken for thousands."""
    text = level_text(cell)
    return text + "0" if not isinstance(cell, str) and MAYBE_THOUSANDS.fullmatch(text) else text


def distinct_cells(cells: Any) -> tuple[Ints, list[Any]]:
    """Each cell's index among the distinct ones of a Series, with -1 if missing, and those."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        raise InputError(f"column {cells.name!r} must hold single values: {error}") from error
    # An Index would hand out float32's 0.1 as 0.10000000149.
    values = np.asarray(distinct)
    return codes, list(values if values.dtype.kind == "f" else distinct)


def sorted_levels(cells: Any) -> tuple[str, ...]:
    """The distinct levels of a Series: by value if all are numbers, else alphabetical."""
    levels = sorted(set(map(level_text, distinct_cells(cells)[1])))
    try:
        return tuple(sorted(levels, key=float))
    except ValueError:
        return tuple(levels)


def with_names(values: Any, columns: Sequence[Column]) -> Any:
    """An array as a DataFrame. A number stands for itself, or among words for a level's index."""
    frame = pd.DataFrame(values, columns=[column.name for column in columns]).infer_objects()
    for column in columns:
        cells = frame[column.name]
        levels = column.levels
        if levels and cells.dtype.kind in "iuf" and not any(map(is_number, levels)):
            indexed = cells.map(dict(enumerate(levels))).astype(object)
            frame[column.name] = indexed.where(indexed.notna(), cells)
    return frame


def match_columns(columns: Sequence[Column], names: Collection[str]) -> list[str]:
    """The name that each column has in a table."""
    wanted = [column.name for column in columns]
    found = find_names(wanted, names)
    missing = [repr(name) for name, match in zip(wanted, found, strict=True) if match is None]
    if missing:
        raise InputError(f"the table lacks {listing(missing)}; it has {listing(names)}")
    return list(map(str, found))


def to_matrix(table: Any, columns: Sequence[Column]) -> Floats:
    """The named columns of a DataFrame as `model(x)` takes them."""
    labels = list(map(str, table.columns.tolist()))
    places = {label: at for at, label in enumerate(labels)}
    few = table.to_numpy(object) if table.size <= _FEW_CELLS else None
    values: list[Any] = []
    for index, name in enumerate(match_columns(columns, places)):
        at = places[name]
        levels = columns[index].levels
        if len(places) < len(labels) and labels.count(name) > 1:
            raise InputError(f"the table has more than one column named {columns[index].name!r}")
        plain = None if few is None else _plain_values(few[:, at].tolist(), levels)
        if plain is not None:
            values.append(plain)
        else:
            cells = table.iloc[:, at]
            values.append(to_numbers(cells) if levels is None else _indices(cells, levels))
    x = np.empty((len(table), len(columns)))
    for start in range(0, len(x), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        for index, column in enumerate(values):
            x[rows, index] = column[rows]
    return x


def _plain_values(cells: list[Any], levels: Sequence[str] | None) -> list[Any] | None:
    """The cells' values, if each is a finite number or exactly a level."""
    if levels is None:
        is_plain = all(type(cell) in (float, int) and abs(cell) < 1e300 for cell in cells)
        return cells if is_plain else None
    is_plain = all(type(cell) is str and cell in levels for cell in cells)
    return list(map(levels.index, cells)) if is_plain else None


def to_numbers(cells: Any) -> Floats:
    """A Series as floats, with NaN where missing. A cell that is no finite number is named."""

    def fault(row: int, problem: str) -> InputError:
        place = f"{cells.index.name or 'row'} {cells.index[row]}, column {cells.name!r}"
        return InputError(f"{place}: {str(cells.iloc[row])!r} {problem}")

    if cells.dtype.kind in "Mm":
        raise InputError(f"column {cells.name!r} holds dates or times: turn them into numbers")
    if cells.dtype == object:
        cells = cells.infer_objects()
    if cells.dtype.kind in "biuf":
        numbers: Floats = cells.to_numpy(np.float64, na_value=np.nan)
        for row in np.flatnonzero(np.isinf(numbers))[:1]:
            raise fault(row, "is not a finite number")
        return numbers
    codes, distinct = distinct_cells(cells)
    texts = [cell_text(int(cell) if isinstance(cell, bool) else cell) for cell in distinct]
    known = [code for code, text in enumerate(texts) if text not in MISSING_NUMBERS]
    values = np.full(len(texts) + 1, np.nan)
    values[known] = read_numbers(
        [texts[code] for code in known],
        lambda at, problem: fault((codes == known[at]).argmax(), problem),
    )
    return values[codes]


def _indices(cells: Any, levels: Sequence[str]) -> Floats:
    position: dict[str | None, float] = {level: index for index, level in enumerate(levels)}
    codes, distinct = distinct_cells(cells)
    labels = [_label(cell, position) for cell in distinct]
    found = [
        position.get(level, np.nan if label in MISSING_LABELS else UNSEEN)
        for label, level in zip(labels, find_levels(labels, levels), strict=True)
    ]
    # The code -1 picks the NaN at the end.
    return np.array([*found, np.nan])[codes]


def _label(cell: object, levels: Collection[str | None]) -> str:
    """A float32 that was widened, as in an array of mixed columns, still names its level."""
    text = level_text(cell)
    if text not in levels and isinstance(cell, float) and abs(cell) < 2**24:
        narrow = np.float32(cell)
        return level_text(narrow) if float(narrow) == cell else text
    return text
