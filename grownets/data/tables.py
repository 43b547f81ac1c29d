"""From a table file to a Problem."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError, keyword
from grownets._util.files import PathLike
from grownets._util.phrases import counted, listing
from grownets.data.problem import Problem
from grownets.data.readers.grid import Reading
from grownets.data.readers.kinds import (
    ROW_NUMBER,
    check_na_is_missing,
    read_column,
    read_inputs,
    reason_to_drop,
)
from grownets.data.readers.reader import Reader
from grownets.data.readers.sheet import Sheet, open_sheet
from grownets.data.readers.times import find_order, holds_times, read_times, time_note
from grownets.data.weights import ClassWeight
from grownets.models.cells import level_text, to_matrix
from grownets.models.encoding import Column
from grownets.models.target import class_targets

Names = str | Iterable[str]


def read_table(
    path: PathLike,
    target: Names | None = None,
    *,
    task: str | None = None,
    ignore: Names = (),
    categorical: Names = (),
    keep: Names = (),
    weights: str | None = None,
    class_weight: ClassWeight | None = None,
    group: str | None = None,
    time: str | None = None,
    split: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    missing: Names | None = None,
) -> Problem:
    """Read a table file, to predict `target` from the other columns.

    Parameters
    ----------
    path : str or Path
        A text table, an xlsx workbook, a Parquet file or a FANN training file, gzipped or not.
    target : str or iterable of str
        The column to predict, or several.
    task : {"regression", "classification"}, optional
        By default the target's values decide.
    ignore : str or iterable of str
        Columns to leave out. Identifiers, constants and free text are left out anyway.
    categorical : str or iterable of str
        Columns whose cells are labels, whatever they look like.
    keep : str or iterable of str
        Columns to use although they look like identifiers.
    weights : str, optional
        The column that says how much each row counts, and is no input.
    class_weight : "balanced" or dict, optional
        Multiplies the weights of each class's rows. "balanced" makes all classes count alike.
    group : str, optional
        A column whose equal values are never split between training and scoring.
    time : str, optional
        The column that orders the rows, and is no input. By default, a date or time column.
    split : {"ordered", "shuffled"}, optional
        "ordered" holds out contiguous blocks of rows, and "shuffled" random rows.
    sep : str, optional
        The separator: one character, "tab", or "space" for any run of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the first row names the columns. If not, they are x1, x2, ...
    skip_rows : int, optional
        The number of lines above the table.
    sheet : str or int, optional
        A workbook's sheet, by name or by its position from 0.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    missing : str or iterable of str, optional
        The spellings of a missing value, in place of the usual ones.

    Returns
    -------
    Problem
        Its `notes` say which rows and columns were left out.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("tanks.csv").write_text("depth;loss\\n1,5;0,31\\n2,25;0,52\\n3;1,4\\n")
    >>> gn.read_table("tanks.csv", "loss").y.tolist()
    [0.31, 0.52, 1.4]
    """
    reading = Reading(sep, decimal, header, skip_rows, sheet, encoding, missing)
    table = open_sheet(path, _listed(target), reading)
    if not _listed(target):
        raise InputError(
            f"name the column to predict with {keyword('target')}: {listing(table.columns)}"
        )
    targets, weight_columns, groups, time_columns = (
        list(map(table.find, _listed(names))) for names in (target, weights, group, time)
    )
    ignored, categories, kept = (
        set(table.find_all(_listed(names))) for names in (ignore, categorical, keep)
    )
    if len(set(targets)) > 1:
        task = task or "regression"
    if categories.intersection(targets):
        task = task or "classification"
    y, has_target = _read_targets(table, targets, task, categories)
    notes = list(table.notes)
    if not has_target.all():
        notes.append(f"left out {counted((~has_target).sum(), 'row')} without a target")
    row_weights = None
    if weight_columns:
        row_weights = _read_weights(table, weight_columns[0], has_target)
        weighed = row_weights > 0
        if not weighed.all():
            notes.append(f"left out {counted((~weighed).sum(), 'row')} of weight 0")
        has_target[has_target] = weighed
        y = y.loc[weighed]
        row_weights = row_weights[weighed]
    reader = Reader(table, has_target)
    others = {*targets, *ignored, *weight_columns, *groups, *time_columns}
    x, dates = read_inputs(
        reader, [name for name in table.columns if name not in others], categories
    )
    dates += [name for name in groups if name not in time_columns and holds_times(reader, name)]
    times, time_notes = find_order(reader, dates, wanted=not time_columns and split != "shuffled")
    if time_columns and split != "shuffled":
        times = read_times(reader, time_columns[0])
        notes.append(time_note(time_columns))
    notes += time_notes
    # A time column that is kept, such as a year, is an input as well.
    for name in kept.intersection(time_columns):
        x[name] = read_column(reader, name)
    for reason, names in _useless(table, x, kept | categories).items():
        advice = f"; {keyword('keep')} uses it" if reason == ROW_NUMBER else ""
        notes.append(f"not used: {listing(names)} ({reason}{advice})")
        for name in names:
            del x[name]
    if not x:
        raise InputError("; ".join([f"{path} has no column to use as an input", *notes]))
    return Problem(
        pd.DataFrame(x, copy=False),
        y,
        task,
        name=Path(Path(path).name.removesuffix(".gz")).stem,
        weights=row_weights,
        class_weight=class_weight,
        groups=reader.labels(groups[0]) if groups else None,
        time=times,
        split=split,
        notes=notes,
    )


def read_like(
    path: PathLike, problem: Problem, weights: str | None = None, **reading: Any
) -> Problem:
    """`problem` with the rows of another file added as its test rows. See `Reading` for options."""
    classes = problem.target.classes
    labels = None if classes is None else tuple(map(level_text, classes))
    outputs = [Column(name, labels) for name in problem.target.names]
    inputs = [column.name for column in problem.columns]
    sheet = open_sheet(path, [*inputs, *problem.target.names], Reading(**reading))
    sheet.check_places(inputs, problem.target.names)
    y = to_matrix(Reader(sheet).frame(outputs), outputs)
    has_target = np.asarray(~np.isnan(y).any(axis=1))
    if not has_target.any():
        raise InputError(f"{path} has no row with a target")
    if labels is not None:
        for row in np.flatnonzero(y[:, 0] < 0).tolist():
            name = sheet.find(outputs[0].name)
            raise sheet.fault(name, row, f"is not among the training classes: {listing(labels)}")
        y = class_targets(y[:, 0], range(len(labels)))
    used = has_target.copy()
    row_weights = None
    if weights is not None:
        row_weights = _read_weights(sheet, sheet.find(weights), has_target)
        used[has_target] = row_weights > 0
        row_weights = row_weights[row_weights > 0]
    x = to_matrix(Reader(sheet, used).frame(problem.columns), problem.columns)
    note = f"test rows: {len(x):,} from {Path(path).name}"
    if not has_target.all():
        note += f", without {(~has_target).sum():,} that lack a target"
    return problem.with_test_rows(x, y[used], note, row_weights)


def _read_weights(sheet: Sheet, name: str, rows: Bools) -> Floats:
    reader = Reader(sheet, rows)
    weights = reader.numbers(name)
    if not (weights >= 0).all():
        raise reader.fault(name, ~(weights >= 0), "is no weight, which is a number from 0 up")
    if not weights.any():
        raise InputError(f"the weights in column {name!r} are all zero")
    return weights


def _listed(names: Names | None) -> list[str]:
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(map(str, names))
    return [] if names is None else [str(names)]


def _useless(sheet: Sheet, x: dict[str, Any], wanted: Collection[str]) -> dict[str, list[str]]:
    """The columns to leave out, under the reason for it."""
    found = defaultdict(list)
    for name, values in x.items():
        # The x1 of a file without a header says nothing about its column.
        heading = name if sheet.has_header else ""
        reason = None if name in wanted else reason_to_drop(heading, _whole(sheet, name, values))
        if reason:
            found[reason].append(name)
    # A column that counts the rows is kept if it is the only input.
    if sum(map(len, found.values())) == len(x):
        found.pop(ROW_NUMBER, None)
    return found


def _whole(sheet: Sheet, name: str, values: Any) -> Any:
    """The column over all rows, since leaving some out would disguise a row number."""
    if len(values) == len(sheet) or values.dtype.kind == "O":
        return values
    numbers = Reader(sheet).plain_numbers(name)
    return values if numbers is None or values.nunique() <= 1 else pd.Series(numbers)


def _read_targets(
    sheet: Sheet, names: list[str], task: str | None, categories: Collection[str]
) -> tuple[Any, Bools]:
    """The targets as a DataFrame, and which rows have them."""
    rows = _rows_with_targets(sheet, names)
    reader = Reader(sheet, rows)
    y = pd.DataFrame({name: _read_target(reader, name, task, name in categories) for name in names})
    # Some missing values show only once the column is known to hold numbers.
    rows[rows] = y.notna().all(axis=1)
    return y.dropna(), rows


def _rows_with_targets(sheet: Sheet, targets: list[str]) -> Bools:
    reader = Reader(sheet)
    rows = np.ones(len(sheet), dtype=bool)
    for name in targets:
        numbers = reader.plain_numbers(name)
        rows &= ~(reader.missing(name) if numbers is None else np.isnan(numbers))
        if numbers is None:
            advice = f"give {keyword('missing', 'NA')} if it is missing"
            check_na_is_missing(reader, name, f"{advice}, and {keyword('missing', '')} if not")
    if not rows.any():
        raise InputError(f"{sheet.path} has no row with a target")
    return rows


def _read_target(reader: Reader, name: str, task: str | None, categorical: bool) -> Any:
    if task == "regression":
        return pd.Series(reader.numbers(name))
    if categorical and reader.plain_numbers(name) is None:
        return reader.labels(name)
    return read_column(reader, name)
