"""Finding the rows of a table that are copies of one another."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats, Ints

_MAX_COARSE_VALUES = 20
"""As for a target, a column with this few values may be a set of levels."""
_MAX_FRACTION = 1 / 6
"""A row that outnumbers the validation rows cannot be held out whole. It is the table's usual
value, such as a sensor's reading of nothing."""


def find_copies(x: Floats, targets: Floats) -> Ints | None:
    """A number for each row, which its copies share. None if all repeats are natural."""
    # Most tables have no copies, and sorting a mix of a few columns is the quickest proof of it.
    mix = sum(column / np.pi**at for at, column in enumerate([targets[:, 0], *x.T[:3]]))
    if (np.diff(np.sort(mix)) > 0).all():
        return None
    rows = _number_rows([*targets.T, *x.T], len(x))
    counts = np.bincount(rows)
    if len(counts) == len(x):
        return None
    common = counts > max(_MAX_FRACTION * len(x), _MAX_COARSE_VALUES)
    if (counts[~common] == 1).all():
        return None
    # A target that the inputs fix does nothing to tell rows apart.
    is_fixed = _number_rows(x.T, len(x)).max() + 1 == len(counts)
    if _are_coarse([*x.T] if is_fixed else [*x.T, *targets.T], rows):
        return None
    return _codes(np.where(common[rows], -1 - np.arange(len(x)), rows))


def _are_coarse(columns: list[Floats], rows: Ints) -> bool:
    """Whether rows that were drawn one by one would repeat about as often as these do."""
    _, distinct, counts = np.unique(rows, return_index=True, return_counts=True)
    match = distinct_match = 1.0
    for column in columns:
        codes = _codes(column)
        if codes.max() + 1 > max(_MAX_COARSE_VALUES, 0.9 * len(distinct)):
            return False  # This column alone tells the rows apart.
        match *= _match_probability(codes)
        distinct_match *= _match_probability(codes[distinct])
    # The product takes the columns as independent. The factors of 2 allow for their not being so.
    fills_the_combinations = 2 * len(distinct) * distinct_match >= 1
    pairs = counts @ (counts - 1)
    expected_pairs = match * len(rows) * (len(rows) - 1)
    return bool(fills_the_combinations or pairs <= 2 * expected_pairs)


def _match_probability(codes: Ints) -> float:
    """The probability that two values drawn from these are equal."""
    return float(np.sum((np.bincount(codes) / len(codes)) ** 2))


def _number_rows(columns: Iterable[Floats], count: int) -> Ints:
    """Equal rows get equal numbers, from 0 up."""
    rows = np.zeros(count, dtype=np.int64)
    for column in columns:
        rows = _codes(rows * count + _codes(column))
        if rows.max() + 1 == count:
            break
    return rows


def _codes(values: Floats | Ints) -> Ints:
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0], dtype=np.int64)
