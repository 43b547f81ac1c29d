"""Finding rows of totals, subtotals and means anywhere in a table.

A word such as "Average" can also be a label, and totals are named in many languages or not at all.
So a row's numbers decide: they must be the sums or means of the whole table or of the block of
rows above or below it.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats, Ints
from grownets.data.readers.grid import Texts
from grownets.models.number_text import COMMA, POINT, read_number

_TOTAL = re.compile(r"(?:.* )?(?:sub-?)?totals?:?|sub-?total\b.*|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(
    rf"{_TOTAL.pattern}|(?:totals?|sum)\b.*|(?:.* )?(?:mean|average)|(?:avg|median|min(?:imum)?"
    r"|max(?:imum)?|count|n|s\.?d|std|sem?|cv|var(?:iance)?|mean|average|[257][05]%"
    r"|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?))\.?:?",
    re.IGNORECASE,
)
_COLUMNS_CHECKED = 8
_CELLS_SAMPLED = 100
_MIN_FOR_SPREAD = 5
# The probability of a match by accident that is accepted: for a row that says "total", for one
# that names another statistic, and for all unnamed rows together.
_TOTAL_RISK = 0.5
_NAMED_RISK = 0.05
_UNNAMED_RISK = 0.002


class _Labels(NamedTuple):
    """What each row's text says about it."""

    name: Ints
    """A code for the statistic that the row names, or -1."""
    says_total: Bools
    has_hole: Bools
    """It lacks a cell in a column that is otherwise filled."""
    stands_out: Bools
    """It has a hole, or a label that does not repeat, or run on, as its column's others do."""
    has_own_label: Bools


def summary_rows(cells: Texts, labelled_only: bool = False) -> Bools:
    """The rows that sum up others. With `labelled_only`, a row of plain numbers is never one."""
    found = np.zeros(len(cells), dtype=bool)
    marks = [_decimal_mark(column) for column in cells.T]
    checked = [at for at, mark in enumerate(marks) if mark][:_COLUMNS_CHECKED]
    if not checked or len(cells) < 3:
        return found
    values = np.column_stack([_numbers(cells[:, at], str(marks[at])) for at in checked])
    words = [column for column, mark in zip(cells.T, marks, strict=True) if not mark]
    labels = _read_labels(words, cells[:, checked], values)
    named = labels.name >= 0
    suspects = named | labels.stands_out
    suspects[[0, -1]] = True
    suspects[np.nan_to_num(np.abs(values)).argmax(axis=0)] = True
    if labelled_only:
        suspects &= named | labels.stands_out | labels.has_own_label
    rows = np.flatnonzero(suspects)
    last_digits = np.column_stack([_last_digits(cells[rows, at], str(marks[at])) for at in checked])
    # Summaries spoil the sums that other summaries are compared with, so they are set aside:
    # first all that look like one, then those that have proved to be.
    found[rows] = _explained(values, rows, last_digits, labels, named | labels.stands_out)
    for _ in range(2):
        found[rows] |= _explained(values, rows, last_digits, labels, named | found)
    found[rows] |= _other_statistics(values, rows, last_digits, labels, found)
    found |= _plain_totals(values, labels, found)
    # A label is a statistic in all its rows or in none.
    found[named] = pd.Series(found[named]).groupby(labels.name[named]).transform("mean") > 0.5
    # The standard deviation, the maximum and so on stand next to a mean or a total.
    runs = np.cumsum(~named)
    return found | (named & np.isin(runs, runs[found & named]))


def _decimal_mark(column: Texts) -> str | None:
    """The mark of a column that holds mostly numbers, and None for any other column."""
    sample = column[:: 1 + len(column) // _CELLS_SAMPLED].tolist()
    readings = [read_number(cell) for cell in sample if cell]
    if 2 * sum(each.is_number for each in readings) <= len(readings):
        return None
    return max((POINT, COMMA), key=[each.proves for each in readings].count)


def _numbers(column: Texts, mark: str) -> Floats:
    """NaN stands for whatever is no number, and for numbers whose squares would overflow."""
    values = np.full(len(column), np.nan)
    filled = np.flatnonzero(column != "")
    cells: Any = column[filled]
    if mark == COMMA:
        cells = np.strings.replace(np.strings.replace(cells, POINT, ""), COMMA, POINT)
    try:
        values[filled] = cells.astype(np.float64)
    except ValueError:
        values[filled] = pd.to_numeric(cells.astype(object), errors="coerce")
        failed = filled[np.isnan(values[filled])]
        codes, distinct = pd.factorize(column[failed].astype(object))
        values[failed] = np.array([read_number(c).under(mark) for c in distinct], float)[codes]
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _last_digits(cells: Texts, mark: str) -> Floats:
    """What one step in each cell's last digit is worth."""
    fractions = (re.match(r"\d*", cell.partition(mark)[2]) for cell in cells.tolist())
    decimals = np.array([len(each[0]) if each else 0 for each in fractions])
    return np.asarray(10.0 ** -(decimals + 2 * np.strings.endswith(cells, "%")))


def _read_labels(words: list[Texts], numbers: Texts, values: Floats) -> _Labels:
    rows = len(values)
    labels = _Labels(np.full(rows, -1), *np.zeros((4, rows), dtype=bool))
    coded: list[tuple[Any, ...]] = [
        (*pd.factorize(column.astype(object)), True) for column in words
    ]
    for column, unread in zip(numbers.T, np.isnan(values).T, strict=True):
        codes = np.full(rows, -1)
        codes[unread], distinct = pd.factorize(column[unread].astype(object))
        coded.append((codes, distinct, False))
    for place, (codes, distinct, is_text) in enumerate(coded):
        # Each array has one more entry at its end, for the code -1 of a number.
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct) + 1)
        repeated = codes[1:][(codes[1:] == codes[:-1]) & (codes[1:] >= 0)]
        # Only a last subtotal and the grand total follow one another under one label.
        scattered = np.bincount(repeated, minlength=len(counts)) <= 1
        names = scattered & [*(bool(_STATISTIC.fullmatch(cell)) for cell in distinct), False]
        totals = names.copy()
        totals[totals] = [bool(_TOTAL.fullmatch(cell)) for cell in distinct[totals[:-1]]]
        blank = np.append(distinct == "", False)
        named = names[codes]
        labels.name[named] = place * rows + codes[named]
        labels.says_total[totals[codes]] = True
        labels.has_hole[(blank & (counts == 1))[codes]] = True
        labels.has_own_label[(counts == 1)[codes]] = True
        if is_text or place == len(words):
            own = (counts == 1) & (2 * (counts == 1).sum() < rows)
            own |= scattered & (4 * len(repeated) > rows) & is_text
            labels.stands_out[(own | (blank & scattered))[codes]] = True
    return labels


def _explained(
    values: Floats, rows: Ints, last_digits: Floats, labels: _Labels, aside: Bools
) -> Bools:
    """Whether each of the `rows` holds the sums or means of a block of rows not set `aside`."""
    own, known = values[rows], ~np.isnan(values) & ~aside[:, None]
    filled = (~np.isnan(own)).sum(axis=1)
    is_named = labels.name[rows] >= 0
    is_labelled = labels.stands_out[rows] | labels.has_own_label[rows]
    is_outermost = labels.stands_out[rows] & np.isin(rows, [0, len(values) - 1])
    # Centring keeps the digits of the running sums.
    centre = np.nan_to_num(values[known.argmax(axis=0), range(values.shape[1])])
    centred = np.where(known, values - centre, 0)
    blocks = _blocks(rows, labels.name[rows], aside)
    moments = [_block_sums(each, rows, blocks) for each in (known, centred, centred**2)]
    # A small whole number would often match by accident if it could be rounded.
    rounding = np.where((last_digits < 1) | (np.abs(own) >= 100), last_digits / 2, 0)
    slack = 1e-12 * np.abs(own)
    found, likely = np.zeros((2, len(rows)), dtype=bool)
    for count, first, second in zip(*moments, strict=True):
        mean = first / np.maximum(count, 1)
        spread = np.sqrt(np.maximum(second / np.maximum(count, 1) - mean**2, 0))
        mean += centre
        # A sum collects the rounding of all its terms.
        tolerance = rounding * np.sqrt(count) + slack
        is_sum = (np.abs(own - count * mean) <= tolerance) & (count >= 1)
        is_mean = (np.abs(own - mean) <= 1.001 * rounding + slack) & (count >= 3)
        window = np.maximum(last_digits, 2 * tolerance)
        distance = np.maximum(np.abs(own - mean), window)
        # By Chebyshev's inequality, data seldom lies as far out as a sum does.
        rarity = np.minimum(np.maximum(spread, last_digits) / distance, 1) ** 2
        sum_risk = window / distance * np.where(count >= _MIN_FOR_SPREAD, rarity, 1)
        mean_risk = last_digits / np.maximum(spread, last_digits)
        agrees = is_sum | is_mean
        risk = np.where(is_sum, sum_risk, np.where(is_mean, mean_risk, 1)).prod(axis=1)
        adds_up = 2 * (is_sum & (count >= 2)).sum(axis=1) > filled
        found |= labels.says_total[rows] & adds_up & (risk < _TOTAL_RISK)
        likely |= labels.stands_out[rows] & adds_up & (risk < _TOTAL_RISK / 2)
        found |= is_named & (2 * agrees.sum(axis=1) >= filled) & (risk < _NAMED_RISK)
        # The centre point of a designed experiment holds the means of all its inputs.
        all_agree = is_labelled & (agrees.sum(axis=1) == filled)
        found |= all_agree & is_outermost & (risk < _NAMED_RISK / 5)
        large_sums = is_sum & (count >= 3) & (np.abs(own - mean) > 2 * spread)
        sums_up = 2 * large_sums.sum(axis=1) >= np.maximum(filled, 1)
        found |= (all_agree | sums_up) & (risk * len(rows) < _UNNAMED_RISK)
    # One weak match can be an accident, but not one in most of the rows that stand out.
    if likely.sum() >= 2 and 2 * likely.sum() > labels.stands_out.sum():
        found |= likely
    return found


def _blocks(rows: Ints, names: Ints, aside: Bools) -> list[tuple[Ints, Ints]]:
    """Each row's blocks: the table, and on each side up to the next summary, or next namesake."""
    end, places = len(aside), pd.Series(rows)
    data_above: Ints = np.cumsum(~aside) - ~aside
    breaks = np.flatnonzero(aside)
    edges = np.concatenate([[0], breaks, [end]])
    above = edges[np.searchsorted(data_above[breaks], data_above[rows], "left")]
    below = edges[np.searchsorted(data_above[breaks], data_above[rows], "right") + 1]
    namesakes = places.groupby(np.where(names >= 0, names, -1 - rows))
    return [
        (np.zeros_like(rows), np.full_like(rows, end)),
        (above, rows + 1),
        (rows, below),
        (namesakes.shift(1, fill_value=0).to_numpy(), rows + 1),
        (rows, namesakes.shift(-1, fill_value=end).to_numpy()),
    ]


def _block_sums(terms: Floats | Bools, rows: Ints, blocks: list[tuple[Ints, Ints]]) -> list[Floats]:
    """For each kind of block, the sums over each row's block without the row itself."""
    running = np.zeros((len(terms) + 1, terms.shape[1]))
    np.cumsum(terms, axis=0, out=running[1:])
    return [running[stop] - running[start] - terms[rows] for start, stop in blocks]


def _other_statistics(
    values: Floats, rows: Ints, last_digits: Floats, labels: _Labels, found: Bools
) -> Bools:
    """Whether each of the `rows` holds the table's medians, extremes or standard deviations."""
    beside_summary = np.convolve(found, np.ones(3), "same") > 0
    suspects = labels.has_own_label & ((labels.name >= 0) | (labels.stands_out & beside_summary))
    if not suspects.any():
        return np.zeros(len(rows), dtype=bool)
    figures = pd.DataFrame(values[~(suspects | found)]).agg(["median", "min", "max", "std"])
    own = values[rows]
    agrees = np.abs(own - figures.to_numpy(float)[:, None]) <= 0.501 * last_digits
    chances = last_digits / np.fmax(figures.loc["std"].to_numpy(float), last_digits)
    risk = np.where(np.isnan(own), 1, chances).prod(axis=1)
    all_agree = (agrees | np.isnan(own)).all(axis=2).any(axis=0)
    return np.asarray(suspects[rows] & all_agree & (risk < _NAMED_RISK))


def _plain_totals(values: Floats, labels: _Labels, found: Bools) -> Bools:
    """Rows that say "total" and have a hole or tower over the data, though they do not add up."""
    data = np.abs(values[~found & (labels.name < 0)])
    largest = np.fmax.reduce(data, initial=0)
    towers = (np.abs(values) > largest).any(axis=1)
    is_no_category = labels.has_own_label | np.isnan(values).any(axis=1)
    return np.asarray(labels.says_total & is_no_category & (labels.has_hole | towers))
