"""The rows that a model is given: from a table to numbers, and whether they lie in its domain."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grownets._util.arrays import Bools, Floats, as_floats
from grownets._util.errors import InputError
from grownets._util.phrases import listing
from grownets.models.description import ModelDescription
from grownets.models.encoding import MISSING, Encoding
from grownets.models.spelling import find_names


class OutsideDomainWarning(UserWarning):
    """Some rows lie beyond the data or the box that the model was made for.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", gn.OutsideDomainWarning)
    """


def as_matrix(model: ModelDescription, table: Any) -> Floats:
    """(rows, inputs). A data frame is read by column name, and an array of numbers in order."""
    encoding = model.encoding
    if not _is_frame(table):
        x = as_floats(table, "x")
        _check_shape(encoding, x)
        return x
    from grownets.models.cells import as_pandas, to_matrix  # pandas is slow to load.

    frame = as_pandas(table)
    if takes_in_order(model, list(map(str, frame.columns))):
        frame = frame.set_axis(encoding.names, axis=1)
    return to_matrix(frame, encoding.columns)


def with_named_levels(encoding: Encoding, table: Any) -> Any:
    """An array for a model with categories as a data frame, whose cells may name the levels."""
    if _is_frame(table) or not encoding.is_category.any():
        return table
    from grownets.models.cells import with_names

    values = table if isinstance(table, np.ndarray) else np.asarray(table, dtype=object)
    _check_shape(encoding, values)
    return with_names(values, encoding.columns)


def takes_in_order(model: ModelDescription, names: Collection[str]) -> bool:
    """Whether the inputs are x1, x2, ..., and a table has as many columns under other `names`."""
    columns = model.encoding.names
    unnamed = columns == Encoding.plain(len(names)).names
    return unnamed and not any(find_names([*columns, *model.target.names], names))


def check_usable(encoding: Encoding, x: Floats) -> None:
    """Refuse an infinity, and a missing value that the encoding cannot fill in."""
    if np.isfinite(x).all():
        return
    for column, values in zip(encoding.columns, x.T, strict=True):
        if np.isinf(values).any():
            raise InputError(f"column {column.name!r} holds an infinity")
        if column.levels is None and column.fill is None and np.isnan(values).any():
            raise InputError(
                f"column {column.name!r} has a missing value, "
                "and the model has no fill value for it"
            )


def outside_cells(model: ModelDescription, x: Floats) -> Bools:
    """Which cells lie beyond the box, or have a level that training did not see."""
    cells = np.zeros(x.shape, dtype=bool)
    if model.domain is not None:
        cells = (x < model.domain.box.low) | (x > model.domain.box.high)
    for index, column in enumerate(model.encoding.columns):
        if column.levels is not None:
            unseen = ~np.isin(x[:, index], [level for level in column.seen if level != MISSING])
            cells[:, index] |= np.where(np.isnan(x[:, index]), MISSING not in column.seen, unseen)
    return cells


def outside_message(model: ModelDescription, x: Floats) -> str | None:
    """How many rows lie outside the domain, and in which columns. None if no row does."""
    cells = outside_cells(model, x)
    if not cells.any():
        return None
    names = listing(np.array(model.encoding.names)[cells.any(axis=0)])
    return f"{cells.any(axis=1).sum()} of {len(x)} rows lie outside the model's domain, in {names}"


def _is_frame(table: Any) -> bool:
    # Asking a lazy frame itself for its columns would run its query.
    return hasattr(type(table), "columns") and not isinstance(table, np.ndarray)


def _check_shape(encoding: Encoding, x: NDArray[Any]) -> None:
    inputs = len(encoding.columns)
    if x.ndim != 2 or x.shape[1] != inputs:
        raise InputError(f"expected x of shape (rows, {inputs}), not {x.shape}")
