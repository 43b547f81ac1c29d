"""From arrays and DataFrames to the numbers and columns of a problem."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grownets.errors import InputError, check_choice, unknown
from grownets.models.arrays import Floats
from grownets.models.cells import level_text, sorted_levels, to_matrix, to_numbers
from grownets.models.encoding import Column
from grownets.models.target import Target
from grownets.phrases import listing

TASKS = ("regression", "classification")

MOST_LEVELS = 1000
MOST_CLASSES = 200
MOST_FEATURES = 20_000
MOST_FEATURE_VALUES = 500_000_000
LARGEST = 1e100
"""Squares of larger numbers, and sums of them, come too near to overflowing."""

_MOST_AMBIGUOUS_VALUES = 20


class Rows(NamedTuple):
    """A table's inputs and targets as numbers."""

    columns: tuple[Column, ...]
    x: Floats
    target: Target
    targets: Floats
    notes: tuple[str, ...] = ()
    time: Floats | None = None
    """The date column's values, as numbers that sort in time order."""


def read_rows(x: Any, y: Any, task: str | None, categorical: Iterable[str]) -> Rows:
    inputs, outputs = _as_frame(x, "x"), _as_frame(y, "y")
    if len(inputs) != len(outputs):
        raise InputError(f"x has {len(inputs)} rows but y has {len(outputs)}")
    columns = _describe_columns(inputs, categorical)
    _check_size(columns, len(inputs))
    values = to_matrix(inputs, columns)
    target, targets = _encode_targets(outputs, task)
    _check_magnitudes([column.name for column in columns], values)
    _check_magnitudes(target.output_names, targets)
    return Rows(columns, values, target, targets)


def _as_frame(values: Any, stem: str) -> Any:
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
    return bool(pd.api.types.is_numeric_dtype(cells.infer_objects()) or cells.dtype.kind in "Mm")


def _describe_columns(inputs: Any, categorical: Iterable[str]) -> tuple[Column, ...]:
    categories = [categorical] if isinstance(categorical, str) else list(categorical)
    for name in categories:
        if name not in inputs.columns:
            raise unknown("input column", name, inputs.columns)
    return tuple(
        Column(name, sorted_levels(cells) if name in categories or not _is_numeric(cells) else None)
        for name, cells in inputs.items()
    )


def _check_size(columns: Sequence[Column], rows: int) -> None:
    for column in columns:
        if len(column.levels or ()) > MOST_LEVELS:
            raise InputError(
                f"column {column.name!r} has more than the limit of {MOST_LEVELS:,} levels: "
                "leave it out with --ignore, or name it with --group"
            )
    features = sum(len(column.levels or (None,)) for column in columns)
    if features > MOST_FEATURES or rows * features > MOST_FEATURE_VALUES:
        raise InputError(
            f"{rows:,} rows of {features:,} inputs, counting each level as one, are beyond the "
            f"limit of {MOST_FEATURES:,} inputs and {MOST_FEATURE_VALUES:,} values"
        )


def _check_magnitudes(names: Sequence[str], values: Floats) -> None:
    sizes = np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values))
    for at in np.flatnonzero((sizes > LARGEST) | ((sizes > 0) & (sizes < 1 / LARGEST))).tolist():
        raise InputError(
            f"the largest number in column {names[at]!r} is of size {sizes[at]:.3g}, and the limit "
            f"is {1 / LARGEST:g} to {LARGEST:g}: use other units, or --missing if it marks a gap"
        )


def _encode_targets(outputs: Any, task: str | None) -> tuple[Target, Floats]:
    if outputs.isna().any(axis=None):
        raise InputError(f"the target has gaps in {outputs.isna().any(axis=1).sum()} rows")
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
    if not _is_numeric(cells):
        cells = cells.map(level_text)
    elif cells.dtype.kind == "f" and (to_numbers(cells) % 1 == 0).all():
        cells = cells.astype(np.int64)
    labels, classes = pd.factorize(cells, sort=True)
    if len(classes) < 2:
        raise InputError(f"the target {names[0]!r} has only one class, {listing(classes)}")
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"the target {names[0]!r} has {len(classes):,} classes, and the limit is {MOST_CLASSES}"
        )
    columns = np.array([1]) if len(classes) == 2 else np.arange(len(classes))
    return Target(names, tuple(classes.tolist())), (labels[:, None] == columns).astype(np.float64)


def _infer_task(outputs: Any) -> str:
    if outputs.shape[1] > 1:
        return "regression"
    cells = outputs.iloc[:, 0]
    distinct = cells.nunique()
    if not _is_numeric(cells) or distinct <= 2:
        return "classification"
    if distinct <= _MOST_AMBIGUOUS_VALUES and (to_numbers(cells) % 1 == 0).all():
        raise InputError(
            f"the target {cells.name!r} holds {distinct} distinct whole numbers, which could be "
            "classes or amounts: give --task classification or --task regression (task= in Python)"
        )
    return "regression"
