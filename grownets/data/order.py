"""Whether the rows of a table are in time order."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grownets._util.arrays import Ints
from grownets._util.errors import InputError, keyword
from grownets._util.phrases import counted

SPLITS = ("ordered", "shuffled")


def time_ranks(values: NDArray[Any]) -> Ints:
    """Each row's place among the distinct times, which are numbers, dates or ISO 8601 text."""
    times = pd.Series(values).infer_objects()
    if pd.api.types.infer_dtype(times) == "string":
        # Other text would be put in the order of the alphabet.
        try:
            times = pd.to_datetime(times, format="ISO8601", utc=True)
        except ValueError as error:
            raise InputError("time must hold numbers, dates or text like 2024-01-31") from error
    try:
        ranks = times.rank(method="dense")
    except TypeError as error:
        raise InputError(f"the values of time cannot be put in order: {error}") from error
    known = ranks.dropna()
    in_order = known.is_monotonic_increasing or known.is_monotonic_decreasing
    if len(known) < len(ranks) and (known.empty or not in_order):
        raise InputError(
            f"the time is missing in {counted(len(ranks) - len(known), 'row')}, and the other rows "
            f"are not in time order: fill it in, or give {keyword('split', 'shuffled')}"
        )
    return np.asarray(ranks.ffill().bfill(), dtype=np.int64) - 1
