"""The error between and beyond the training points, against the true function."""

from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats, as_floats
from grownets._util.errors import InputError, check_number
from grownets.analysis.context import AnalysisContext
from grownets.data import metrics as scores
from grownets.data.problem import Problem
from grownets.data.tasks import Rule, Task
from grownets.models.sampling import probe_rows
from grownets.models.target import class_indices


def of_task(context: AnalysisContext, task: Problem | None) -> Any:
    if not isinstance(task, Task):
        raise InputError("these rows have no known rule: give the true function as truth=")
    # A network may take some of the task's columns, in any order.
    names = [column.name for column in task.columns]
    order = [names.index(name) for name in context.network.columns]
    regions = [context.x, task.between[:, order], task.beyond[:, order]]
    points = [task.x, task.between, task.beyond]
    return _table(context, task, regions, [task.rule(x) for x in points])


def of_function(
    context: AnalysisContext, problem: Problem | None, truth: Rule, margin: float
) -> Any:
    check_number("margin", margin, 1e-6, 100)
    columns = context.network.encoding.columns
    stepped = [column.levels is not None or column.two_valued for column in columns]
    if problem is not None:
        categories = {column.name for column in problem.columns if column.levels is not None}
        stepped = [
            was or each.name in categories for was, each in zip(stepped, columns, strict=True)
        ]
    continuous = ~np.array(stepped) & np.isfinite(context.x).any(axis=0)
    regions = [context.x, *probe_rows(context.x, continuous, margin, context.seed)]
    return _table(context, problem, regions, [truth(x) if len(x) else () for x in regions])


def _table(
    context: AnalysisContext, problem: Problem | None, regions: list[Floats], truths: list[Any]
) -> Any:
    classes = context.network.classes or (None if problem is None else problem.target.classes)
    rows: list[tuple[float, ...]] = []
    for x, truth in zip(regions, truths, strict=True):
        outputs = context.network(x)
        if not len(x) or not np.isfinite(outputs).all():
            rows.append((len(x), np.nan, np.nan))
        elif classes is None:
            true = _checked(as_floats(truth, "the true values"), outputs.shape)
            rows.append((len(x), *(f(true, outputs, False) for f in (scores.score, scores.error))))
        else:
            labels = _checked(np.asarray(truth), (len(x), 1))
            if not np.isin(labels, classes).all():
                raise InputError(f"the true function must give labels among {classes}")
            right = np.mean(np.array(classes)[class_indices(outputs)] == labels[:, 0])
            rows.append((len(x), right, 1 - right))
    index = pd.Index(["at", "between", "beyond"], name="region")
    return pd.DataFrame(rows, index, ["points", "score", "error"])


def _checked(values: Any, shape: tuple[int, ...]) -> Any:
    if values.shape != shape and (*values.shape, 1) != shape:
        raise InputError(f"the true function must give shape {shape}, not {values.shape}")
    return values.reshape(shape)
