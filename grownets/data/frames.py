"""From arrays and DataFrames to the numbers and columns of a problem."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError, check_choice, keyword, unknown
from grownets._util.phrases import listing
from grownets.data.readers.grid import Cells
from grownets.data.readers.kinds import (
    check_na_is_missing,
    is_identifier,
    read_column,
    read_inputs,
    reason_to_drop,
)
from grownets.data.readers.reader import Reader
from grownets.data.readers.sheet import Sheet
from grownets.data.readers.times import find_order, time_note
from grownets.data.readers.totals import summary_rows
from grownets.models.cells import as_pandas, level_text, sorted_levels, to_matrix, to_numbers
from grownets.models.encoding import Column
from grownets.models.target import Target, class_targets

TASKS = ("regression", "classification")

# Each level is a dense input and each class an output. At these limits, the inputs take 4 GB.
MAX_LEVELS = 1000
MAX_CLASSES = 200
MAX_FEATURES = 20_000
MAX_FEATURE_VALUES = 500_000_000
LARGEST = 1e100
"""Squares of larger numbers, and sums of them, come too near to overflowing."""

_MAX_AMBIGUOUS_VALUES = 20
"""Up to this many whole numbers could be classes, such as digits or grades, as well as amounts."""


class Rows(NamedTuple):
    """A table's inputs and targets as numbers."""

    columns: tuple[Column, ...]
    x: Floats
    target: Target
    targets: Floats
    notes: tuple[str, ...] = ()
    time: Floats | None = None
    """The date column's values, as numbers that sort in time order, or NaN."""


def read_rows(
    x: Any,
    y: Any,
    task: str | None,
    categorical: Iterable[str],
    find_time: bool = True,
    used: Bools | None = None,
) -> Rows:
    """Cells that are not plain numbers or pandas categories are read as a file's would be.

    Only the rows marked in `used`, which are those with a weight, are read.
    """
    x = as_pandas(x)
    inputs = as_frame(x, "x")
    outputs = as_frame(as_pandas(y), "y")
    if len(inputs) != len(outputs):
        raise InputError(f"x has {len(inputs)} rows but y has {len(outputs)}")
    if used is not None and len(used) != len(inputs):
        raise InputError(f"x has {len(inputs)} rows but there are {len(used)} weights")
    if used is not None and not used.all():
        inputs = inputs.loc[used]
        outputs = outputs.loc[used]
    categories = [categorical] if isinstance(categorical, str) else list(categorical)
    for name in categories:
        if name not in inputs.columns:
            raise unknown("input column", name, inputs.columns)
    if isinstance(x, pd.DataFrame):
        _check_no_totals(inputs, outputs)
    inputs, time, notes = _read_text_inputs(inputs, categories, find_time, x)
    outputs = _read_text_targets(outputs, task)
    columns = tuple(
        Column(name, sorted_levels(cells) if name in categories or not _is_numeric(cells) else None)
        for name, cells in inputs.items()
    )
    _check_size(columns, len(inputs))
    values = to_matrix(inputs, columns)
    target, targets = _encode_targets(outputs, task)
    for column, (name, cells) in zip(columns, inputs.items(), strict=True):
        if column.levels is None:
            _check_magnitude(name, cells.to_numpy(np.float64, na_value=np.nan))
    for name, cells in zip(target.output_names, targets.T, strict=True):
        _check_magnitude(name, cells)
    return Rows(columns, values, target, targets, tuple(notes), time)


def as_frame(values: Any, stem: str) -> Any:
    """A DataFrame with text for names. An array's columns are numbered after the `stem`."""
    if isinstance(values, pd.Series) and values.name is not None:
        values = values.to_frame()
    if isinstance(values, pd.DataFrame):
        frame = values.rename(columns=str)
    else:
        try:
            frame = pd.DataFrame(values).infer_objects()
        except (ValueError, TypeError) as error:
            raise InputError(f"{stem} must be a table of rows and columns: {error}") from error
        width = frame.shape[1]
        single = stem == "y" and width == 1
        frame.columns = [stem] if single else [f"{stem}{index + 1}" for index in range(width)]
    if frame.empty:
        raise InputError(f"{stem} needs at least one row and one column, not shape {frame.shape}")
    return frame


def _is_numeric(cells: Any) -> bool:
    return bool((cells.infer_objects() if cells.dtype == object else cells).dtype.kind in "biuf")


def _needs_reading(cells: Any) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return bool(cells.dtype.categories.dtype.kind == "M")
    return not _is_numeric(cells)


def _check_no_totals(inputs: Any, outputs: Any) -> None:
    """A file's totals are left out, but a frame's rows must match the caller's other arrays."""
    columns = [cells for frame in (inputs, outputs) for _, cells in frame.items()]
    if inputs.index.dtype.kind == "O":
        columns.append(inputs.index.to_flat_index().to_series())
    if any(map(_needs_reading, columns)):
        totals = summary_rows(list(map(Cells.of_series, columns)), len(inputs), labelled_only=True)
        for row in inputs.index[totals][:1]:
            raise InputError(f"row {row} holds the totals or means of other rows: drop it")


def _read_text_inputs(
    inputs: Any, categories: list[str], find_time: bool, given: Any
) -> tuple[Any, Floats | None, list[str]]:
    """The inputs as numbers and labels, each row's time if a column has it, and notes."""
    reader = Reader(
        Sheet.of_frame("x", inputs.loc[:, [_needs_reading(c) for _, c in inputs.items()]])
    )
    read, unused = read_inputs(reader, reader.sheet.columns, categories)
    time, notes = find_order(reader, unused, find_time)
    if time is None and find_time and isinstance(inputs.index, pd.DatetimeIndex | pd.PeriodIndex):
        time = inputs.index.to_series().rank().to_numpy()
        notes.append(time_note(["the index"]))
    # An array's columns are known by their places, so they all stay.
    if isinstance(given, pd.DataFrame):
        for reason, names in _useless(inputs, read, categories).items():
            notes.append(f"not used: {listing(names)} ({reason})")
            unused += names
    if read or unused:
        inputs = inputs.copy(deep=False)
        for name, cells in read.items():
            inputs[name] = cells.array
        inputs = inputs.drop(columns=unused)
    if inputs.empty:
        raise InputError("; ".join(["x has no column to use as an input", *notes]))
    return inputs, time, notes


def _useless(inputs: Any, read: dict[str, Any], categories: list[str]) -> dict[str, list[str]]:
    """The columns to leave out, under the reason for it. `read` has those that were text."""
    found = defaultdict(list)
    for name, cells in read.items():
        if cells.dtype.kind == "O" and name not in categories and cells.nunique() > 1:
            reason = reason_to_drop(name, cells)
            if reason is not None:
                found[reason].append(name)
    # Numbers are dropped only for their column's name, since a frame has no `keep` to overrule it.
    for name, cells in inputs.items():
        cells = read.get(name, cells)
        if cells.dtype.kind in "iuf" and name not in categories and is_identifier(name, cells):
            found["an identifier"].append(name)
    return found


def _read_text_targets(outputs: Any, task: str | None) -> Any:
    if task == "regression" or outputs.shape[1] > 1 or not _needs_reading(outputs.iloc[:, 0]):
        return outputs
    [name] = outputs.columns
    reader = Reader(Sheet.of_frame("y", outputs))
    is_text = pd.api.types.infer_dtype(outputs[name]) == "string"
    check_na_is_missing(reader, name, 'give y the dtype "category" if it is a class')
    if is_text and task == "classification" and reader.plain_numbers(name) is None:
        return reader.labels(name).to_frame(name)
    read = read_column(reader, name).to_frame(name)
    if is_text and _is_numeric(read[name]) and read[name].notna().all():
        # Classes such as "01" are predicted as they were given.
        is_whole = (read[name] % 1 == 0).all()
        is_classes = read[name].nunique() <= (_MAX_AMBIGUOUS_VALUES if is_whole else 2)
        return outputs if task or is_classes else read
    return read


def _check_size(columns: Sequence[Column], rows: int) -> None:
    for column in columns:
        if len(column.levels or ()) > MAX_LEVELS:
            raise InputError(
                f"column {column.name!r} has more than the limit of {MAX_LEVELS:,} levels: "
                f"leave it out, or give it as {keyword('group')}"
            )
    features = sum(len(column.levels or (None,)) for column in columns)
    if features > MAX_FEATURES or rows * features > MAX_FEATURE_VALUES:
        raise InputError(
            f"{rows:,} rows of {features:,} inputs, counting each level as one, are beyond the "
            f"limit of {MAX_FEATURES:,} inputs and {MAX_FEATURE_VALUES:,} values"
        )


def _check_magnitude(name: str, values: Floats) -> None:
    size = np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values))
    if size > LARGEST or 0 < size < 1 / LARGEST:
        raise InputError(
            f"the largest number in column {name!r} is of size {size:.3g}, and the limit "
            f"is {1 / LARGEST:g} to {LARGEST:g}: use other units, or "
            f"{keyword('missing')} if it marks a missing value in a file"
        )


def _encode_targets(outputs: Any, task: str | None) -> tuple[Target, Floats]:
    if outputs.isna().any(axis=None):
        raise InputError(f"the target is missing in {outputs.isna().any(axis=1).sum()} rows")
    task = _infer_task(outputs) if task is None else task
    check_choice("task", task, TASKS)
    names = tuple(outputs.columns)
    if task == "regression":
        return Target(names), np.column_stack([to_numbers(cells) for _, cells in outputs.items()])
    if len(names) > 1:
        raise InputError(f"classification needs one target column, not {len(names)}")
    cells = outputs.iloc[:, 0]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object).infer_objects()
    if cells.dtype == np.float32:
        cells = pd.Series([float(level_text(cell)) for cell in cells.to_numpy()], name=cells.name)
    if not _is_numeric(cells):
        cells = cells.map(level_text)
    elif cells.dtype.kind == "f" and (to_numbers(cells) % 1 == 0).all():
        cells = cells.astype(np.int64)
    labels, classes = pd.factorize(cells, sort=True)
    if len(classes) < 2:
        raise InputError(f"the target {names[0]!r} has only one class, {listing(classes)}")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the target {names[0]!r} has {len(classes):,} classes, and the limit is {MAX_CLASSES}"
        )
    return Target(names, tuple(classes.tolist())), class_targets(labels, range(len(classes)))


def _infer_task(outputs: Any) -> str:
    if outputs.shape[1] > 1:
        return "regression"
    cells = outputs.iloc[:, 0]
    if not _is_numeric(cells):
        return "classification"
    # The first rows settle most cases, without counting a million distinct values.
    if cells.head(10 * _MAX_AMBIGUOUS_VALUES).nunique() > _MAX_AMBIGUOUS_VALUES:
        return "regression"
    distinct = cells.nunique()
    if distinct <= 2:
        return "classification"
    if distinct <= _MAX_AMBIGUOUS_VALUES and (to_numbers(cells) % 1 == 0).all():
        raise InputError(
            f"the target {cells.name!r} holds {distinct} distinct whole numbers, which could be "
            f"classes or amounts: give {keyword('task', 'classification')} or "
            f"{keyword('task', 'regression')}"
        )
    return "regression"
