"""Proben1 benchmark files (Prechelt 1994), which fix their own split."""

from pathlib import Path

import numpy as np

from grownets._util.errors import InputError
from grownets._util.files import PathLike, read_bytes
from grownets.data.problem import Problem
from grownets.data.readers.grid import MAX_BYTES

# The numbers of Boolean and real inputs and outputs, and of the rows in the three parts.
_HEADER_LINES = 7


def read_proben1(path: PathLike) -> Problem:
    """Read a Proben1 benchmark file, with its own training, validation and test rows.

    Outputs that are declared Boolean and hold only 0 and 1 are classes. Others are amounts.

    Parameters
    ----------
    path : str or Path
        A .dt file.

    Returns
    -------
    Problem

    References
    ----------
    Prechelt (1994), "Proben1: a set of neural network benchmark problems and benchmarking rules".

    Examples
    --------
    >>> from pathlib import Path
    >>> head = "bool_in=0 real_in=1 bool_out=1 real_out=0 training_examples=2"
    >>> head += " validation_examples=1 test_examples=1"
    >>> rows = ["0.1 0", "0.9 1", "0.2 0", "0.7 1"]
    >>> _ = Path("tiny.dt").write_text("\\n".join([*head.split(), *rows]))
    >>> gn.read_proben1("tiny.dt").parts.tolist()
    [0, 0, 1, 2]
    """
    lines = read_bytes(path, MAX_BYTES).decode("ascii", "replace").splitlines()
    try:
        pairs = (line.split("=") for line in lines[:_HEADER_LINES])
        counts = {name.strip(): int(count) for name, count in pairs}
        inputs = counts["bool_in"] + counts["real_in"]
        sizes = [counts[f"{part}_examples"] for part in ("training", "validation", "test")]
        shape = (sum(sizes), inputs + counts["bool_out"] + counts["real_out"])
        rows = np.array(" ".join(lines[_HEADER_LINES:]).split(), dtype=float).reshape(shape)
        parts = np.repeat([0, 1, 2], sizes)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a sound Proben1 file: {error}") from error
    x = rows[:, :inputs]
    y = rows[:, inputs:]
    if counts["real_out"] or not np.isin(y, (0, 1)).all():
        return Problem(x, y, "regression", name=Path(path).stem, parts=parts)
    labels = y.argmax(axis=1) if y.shape[1] > 1 else y[:, 0]
    return Problem(x, labels, "classification", name=Path(path).stem, parts=parts)
