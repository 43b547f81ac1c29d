"""A model's outputs as a table, and their score against a table's targets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, keyword
from grownets._util.phrases import counted, listing
from grownets.data import metrics as scores
from grownets.data.readers.grid import Reading
from grownets.data.readers.reader import Reader
from grownets.data.readers.sheet import Sheet, open_sheet
from grownets.models.cells import level_text, to_matrix
from grownets.models.encoding import Column
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.number_text import is_number
from grownets.models.rows import takes_in_order
from grownets.models.spelling import find_names


def open_for(model: Model, path: Path, reading: dict[str, Any], predicting: bool) -> Sheet:
    """A table with the model's inputs under their names."""
    sheet = open_sheet(path, model.columns, Reading(**reading), predicting)
    sheet.check_places(model.columns, model.target.names)
    if not takes_in_order(model, sheet.columns):
        return sheet
    if reading.get("header") is None and _may_be_data(model, sheet):
        raise InputError(
            f"the first row of {path} could be names or data: "
            f"give {keyword('header', True)} or {keyword('header', False)}"
        )
    note = f"the model's inputs have no names, so it takes {listing(sheet.columns)} in that order"
    columns = dict(zip(model.columns, sheet.columns.values(), strict=True))
    return replace(sheet, columns=columns, notes=(*sheet.notes, note))


def _may_be_data(model: Model, sheet: Sheet) -> bool:
    """Whether the model could take the header as a row. Above fractions, 0, 1, 2 are names."""
    has_fractions = all(cells.mark for cells in sheet.columns.values())
    return not has_fractions and all(
        name in column.levels if column.levels else is_number(name)
        for name, column in zip(sheet.columns, model.encoding.columns, strict=True)
    )


def read_inputs(model: Model, sheet: Sheet) -> Floats:
    return model.matrix(Reader(sheet).frame(model.encoding.columns))


def prediction_table(
    model: Model,
    sheet: Sheet,
    x: Floats,
    outputs: Floats,
    probabilities: bool,
    coverage: float | None = None,
) -> Any:
    """One row for each row of the sheet. It is blank for a total or a row that is commented out."""
    lines = np.asarray(sheet.lines)
    every_line = np.sort(np.concatenate([lines, sheet.empty_lines, sheet.other_lines]))
    if all(each.levels is not None or each.fill is not None for each in model.encoding.columns):
        empty = np.full((len(sheet.empty_lines), model.inputs), np.nan)
        lines = np.append(lines, sheet.empty_lines)
        x = np.vstack([x, empty])
        outputs = np.vstack([outputs, model(empty)])
    single = len(model.target.names) == 1 or model.target.decision is not None
    names = ["prediction"] if single else model.target.names
    frame = pd.DataFrame(model.target.decode(outputs), columns=names)
    if probabilities and model.classes is not None:
        frame[[f"P({label})" for label in model.classes]] = scores.class_columns(outputs)
    if coverage is not None and isinstance(model, Formula):
        low, high = model.interval_around(outputs, coverage)
        for at, name in enumerate(names):
            for side, limits in (("low", low), ("high", high)):
                title = side if single else f"{name} {side}"
                frame.insert(frame.shape[1], title, limits[:, at], allow_duplicates=True)
    outside = model.outside(x)
    if outside.any():
        frame.insert(frame.shape[1], "outside", outside, allow_duplicates=True)
    if len(every_line) > len(lines):
        # As objects, whole numbers stay whole beside the blanks.
        frame = frame.astype(object)
    return frame.set_axis(lines).reindex(every_line)


def score_line(model: Model, sheet: Sheet, outputs: Floats) -> str | None:
    """The score on the rows that have a target, if any do."""
    if model.target.decision is not None:
        return None
    if not all(find_names(model.target.names, sheet.columns.keys() - set(model.columns))):
        return None
    levels = None if model.classes is None else tuple(map(level_text, model.classes))
    columns = [Column(name, levels) for name in model.target.names]
    try:
        targets = to_matrix(Reader(sheet).frame(columns), columns)
    except InputError as error:
        return f"no score: {error}"
    known = ~np.isnan(targets).any(axis=1)
    if not known.any():
        return None
    targets = targets[known]
    outputs = outputs[known]
    if levels is not None:
        # A last column stands for labels that the model does not have, which it always misses.
        targets = np.eye(len(levels) + 1)[targets[:, 0].astype(int)]
        outputs = np.pad(scores.class_columns(outputs), ((0, 0), (0, 1)))
    return (
        f"{describe_score(targets, outputs, levels is not None)} on {counted(known.sum(), 'row')}"
    )


def describe_score(
    targets: Floats, outputs: Floats, classifies: bool, weights: Floats | None = None
) -> str:
    score, error = (f(targets, outputs, classifies, weights) for f in (scores.score, scores.error))
    if classifies and scores.is_uneven(targets):
        balanced = scores.balanced_accuracy(targets, outputs, weights)
        auc = scores.auc(targets, outputs, weights)
        return f"accuracy {score:.4f}, balanced accuracy {balanced:.4f}, AUC {auc:.4f}"
    if classifies:
        return f"accuracy {score:.4f}, mean error per class {error:.4f}"
    return f"R² {score:.4f}, RMSE {error:.4g}"
