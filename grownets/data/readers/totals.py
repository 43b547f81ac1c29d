"""Finding rows of totals, subtotals and means anywhere in a table.

A word such as "Average" can also be a label, and totals are named in many languages or not at all.
So a row's numbers decide: they must be the sums or means of the whole table or of the block of
rows above or below it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats, Ints
from grownets.data.readers.grid import Cells
from grownets.models.number_text import COMMA, POINT, read_number

_TOTAL = re.compile(r"(?:.* )?(?:sub-?)?totals?:?|sub-?total\b.*|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(
    rf"{_TOTAL.pattern}|(?:totals?|sum)\b.*|(?:.* )?(?:mean|average)|(?:avg|median|min(?:imum)?"
    r"|max(?:imum)?|count|n|s\.?d|std|sem?|cv|var(?:iance)?|mean|average|[257][05]%"
    r"|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?))\.?:?",
    re.IGNORECASE,
)
# A total without a label is the largest number in several columns.
_LARGEST_ROWS_CHECKED = 8
# Enough to tell whether most of a column is numbers.
_CELLS_SAMPLED = 100
# Fewer rows say little about how far data strays.
_MIN_FOR_SPREAD = 5
# The squares of larger numbers would overflow.
_LARGEST = 1e100
# The probability of a match by accident that is accepted: for a row that says "total", for one
# that names another statistic, and for all unnamed rows together.
_TOTAL_RISK = 0.5
_NAMED_RISK = 0.05
_UNNAMED_RISK = 0.002
# Every table has a first and a last row, so a match there without any label must be far rarer.
_UNLABELLED_RISK = 1e-4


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


class _Suspects(NamedTuple):
    """The rows that may be summaries, and the runs of other rows between them."""

    rows: Ints
    values: Floats
    last_digits: Floats
    """What one step in each value's last digit is worth."""
    is_designed: Bools
    """The value is the middle of its column's range, or twice its neighbour."""
    starts: Ints
    """The first row of each run. A suspect is a run of its own."""
    moments: Floats
    """Each run's count, sum and sum of squares in each column, taken about `centre`."""
    centre: Floats


def summary_rows(columns: Sequence[Cells], count: int, labelled_only: bool = False) -> Bools:
    """Which of `count` rows sum up others. With `labelled_only`, no row of plain numbers does."""
    found = np.zeros(count, dtype=bool)
    numbers = [_numbers(cells, count) for cells in columns] if count >= 3 else []
    if all(each is None for each in numbers):
        return found
    values = [each for each in numbers if each is not None]
    labels = _read_labels(columns, numbers, count)
    named = labels.name >= 0
    labelled = named | labels.stands_out
    at_end = np.arange(count) >= count - 2
    suspected = labelled | at_end
    suspected[0] = True
    largest = Counter(map(_largest_row, values))
    suspected[[row for row, _ in largest.most_common(_LARGEST_ROWS_CHECKED)]] = True
    if labelled_only:
        suspected &= labelled | labels.has_own_label
    if not suspected.any():
        return found
    suspects = _measure(values, np.flatnonzero(suspected))
    # Summaries spoil the sums that other summaries are compared with, so they are set aside:
    # first all that look like one, then the last rows too, then those that have proved to be.
    for aside in (labelled, labelled | (at_end & suspected)):
        found[suspects.rows] |= _explained(suspects, labels, aside)
    for _ in range(2):
        found[suspects.rows] |= _explained(suspects, labels, named | found)
    found[suspects.rows] |= _other_statistics(values, suspects, labels, found)
    if not named.any():
        return found
    found |= _plain_totals(np.column_stack(values), labels, found)
    # A label is a statistic in all its rows or in none.
    found[named] = pd.Series(found[named]).groupby(labels.name[named]).transform("mean") > 0.5
    # The standard deviation, the maximum and so on stand next to a mean or a total.
    runs = np.cumsum(~named)
    return found | (named & np.isin(runs, runs[found & named]))


def _largest_row(column: Floats) -> int:
    high, low = np.fmax.reduce(column), np.fmin.reduce(column)
    return int((column == (high if high >= -low else low)).argmax())


def _numbers(cells: Cells, count: int) -> Floats | None:
    """A column that holds mostly numbers, with NaN for its other cells."""
    if cells.numbers is not None:
        return cells.numbers
    sample = cells.sample(slice(None, None, 1 + count // _CELLS_SAMPLED))
    readings = [read_number(cell) for cell in sample if cell]
    if 2 * sum(each.is_number for each in readings) <= len(readings):
        return None
    mark = max((POINT, COMMA), key=[each.proves for each in readings].count)
    texts = cells.texts.categories
    values = np.full(len(texts), np.nan)
    if mark == POINT:
        values[:] = pd.to_numeric(texts, errors="coerce")
    failed = np.isnan(values)
    values[failed] = np.array([read_number(text).under(mark) for text in texts[failed]], float)
    values[np.isinf(values)] = np.nan
    return np.asarray(values[cells.texts.codes])


def _measure(values: list[Floats], rows: Ints) -> _Suspects:
    count = len(values[0])
    starts = np.union1d(0, [rows, rows + 1])
    starts = starts[starts < count]
    edges = np.append(starts, count)
    moments = np.empty((3, len(starts), len(values)))
    centre = np.empty(len(values))
    for at, column in enumerate(values):
        known = np.abs(column) < _LARGEST
        # Centring keeps the digits of the sums.
        centre[at] = column[known.argmax()] if known.any() else 0
        terms = np.subtract(column, centre[at], out=np.zeros(count), where=known)
        unknown_above = np.searchsorted(np.flatnonzero(~known), edges)
        moments[0, :, at] = np.diff(edges - unknown_above)
        moments[1, :, at] = np.add.reduceat(terms, starts)
        moments[2, :, at] = np.add.reduceat(np.square(terms, out=terms), starts)

    def take(chosen: Ints) -> Floats:
        table = np.column_stack([column.take(chosen, mode="clip") for column in values])
        return np.where(np.abs(table) < _LARGEST, table, np.nan)

    own = take(rows)
    last_digits = np.full(own.shape, 1e-15)
    for decimals in range(14, -1, -1):
        last_digits[np.isclose(own.round(decimals), own, rtol=1e-15, atol=0)] = 10.0**-decimals
    # Among fractions, 12 was written as 12.0.
    has_fractions = (take(np.arange(_CELLS_SAMPLED)) % 1 > 0).any(axis=0)
    last_digits[(last_digits == 1) & has_fractions] = 0.1
    middle = np.array([np.fmin.reduce(each) / 2 + np.fmax.reduce(each) / 2 for each in values])
    is_designed = np.abs(own - middle) <= last_digits / 2
    for step in (-1, 1):
        is_designed |= np.isclose(own, 2 * take(rows + step), 0.01, 0)
    return _Suspects(rows, own, last_digits, is_designed, starts, moments, centre)


def _read_labels(columns: Sequence[Cells], numbers: list[Floats | None], rows: int) -> _Labels:
    labels = _Labels(np.full(rows, -1), *np.zeros((4, rows), dtype=bool))
    first_numbers = [each is not None for each in numbers].index(True)
    for place, (cells, values) in enumerate(zip(columns, numbers, strict=True)):
        is_text = values is None
        is_word = np.ones(rows, dtype=bool) if values is None else np.isnan(values)
        if not is_word.any():
            continue
        if cells.numbers is None:
            codes = np.where(is_word, cells.texts.codes.astype(np.int64), -1)
            distinct = cells.texts.categories.to_numpy()
        else:
            codes = np.where(is_word, 0, -1)
            distinct = np.array([""], dtype=object)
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
        if is_text or place == first_numbers:
            own = (counts == 1) & (2 * (counts == 1).sum() < rows)
            own |= scattered & (4 * len(repeated) > rows) & is_text
            labels.stands_out[(own | (blank & scattered))[codes]] = True
    return labels


def _explained(suspects: _Suspects, labels: _Labels, aside: Bools) -> Bools:
    """Whether each suspect holds the sums or means of a block of rows not set `aside`."""
    rows, own, last_digits, is_designed, starts, moments, centre = suspects
    filled = (~np.isnan(own)).sum(axis=1)
    is_named = labels.name[rows] >= 0
    is_labelled = labels.stands_out[rows] | labels.has_own_label[rows]
    is_outermost = labels.stands_out[rows] & np.isin(rows, [0, len(aside) - 1])
    runs = np.searchsorted(starts, rows)
    moments = np.where(aside[starts, None], 0, moments)
    running = np.pad(moments.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    # A small whole number would often match by accident if it could be rounded.
    rounding = np.where((last_digits < 1) | (np.abs(own) >= 100), last_digits / 2, 0)
    slack = 1e-12 * np.abs(own)
    found, likely = np.zeros((2, len(rows)), dtype=bool)
    for start, stop in _blocks(runs, labels.name[rows], aside[starts]):
        count, first, second = running[:, stop] - running[:, start] - moments[:, runs]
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
        risks = np.where(is_sum, sum_risk, np.where(is_mean, mean_risk, 1))
        risk = risks.prod(axis=1)
        adds_up = 2 * (is_sum & (count >= 2)).sum(axis=1) > filled
        found |= labels.says_total[rows] & adds_up & (risk < _TOTAL_RISK)
        likely |= labels.stands_out[rows] & adds_up & (risk < _TOTAL_RISK / 2)
        found |= is_named & (2 * agrees.sum(axis=1) >= filled) & (risk < _NAMED_RISK)
        all_agree = agrees.sum(axis=1) == filled
        found |= all_agree & is_outermost & (risk < _NAMED_RISK / 5)
        # A design's centre point holds its means, and a doubling series nearly its sum.
        risk = np.where(is_designed & (count > 3), 1, risks).prod(axis=1)
        large_sums = is_sum & (count >= 3) & (np.abs(own - mean) > 2 * spread)
        sums_up = 2 * large_sums.sum(axis=1) >= np.maximum(filled, 1)
        found |= ((all_agree & is_labelled) | sums_up) & (risk * len(rows) < _UNNAMED_RISK)
        found |= all_agree & (filled >= 2) & (risk < _UNLABELLED_RISK)
    # One weak match can be an accident, but not one in most of the rows that stand out.
    if likely.sum() >= 2 and 2 * likely.sum() > labels.stands_out.sum():
        found |= likely
    return found


def _blocks(rows: Ints, names: Ints, aside: Bools) -> list[tuple[Ints, Ints]]:
    """Each row's blocks: the table, and on each side up to the next summary, or next namesake."""
    end = len(aside)
    places = pd.Series(rows)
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


def _other_statistics(
    values: list[Floats], suspects: _Suspects, labels: _Labels, found: Bools
) -> Bools:
    """Whether each suspect holds the table's medians, extremes or standard deviations."""
    rows, own, last_digits, *_ = suspects
    beside_summary = np.convolve(found, np.ones(3), "same") > 0
    likely = labels.has_own_label & ((labels.name >= 0) | (labels.stands_out & beside_summary))
    # An unlabelled mean is often followed by an unlabelled standard deviation.
    likely[-1] |= found[-2] and not found[-1]
    if not likely.any():
        return np.zeros(len(rows), dtype=bool)
    data = pd.DataFrame(np.column_stack(values)[~(likely | found)]).clip(-_LARGEST, _LARGEST)
    figures = data.agg(["median", "min", "max", "std"])
    agrees = np.abs(own - figures.to_numpy(float)[:, None]) <= 0.501 * last_digits
    probabilities = last_digits / np.fmax(figures.loc["std"].to_numpy(float), last_digits)
    risk = np.where(np.isnan(own), 1, probabilities).prod(axis=1)
    all_agree = (agrees | np.isnan(own)).all(axis=2).any(axis=0)
    return np.asarray(likely[rows] & all_agree & (risk < _NAMED_RISK))


def _plain_totals(values: Floats, labels: _Labels, found: Bools) -> Bools:
    """Rows that say "total" and do not add up, but have an empty cell or exceed all the data."""
    data = np.abs(values[~found & (labels.name < 0)])
    largest = np.fmax.reduce(data, initial=0)
    towers = (np.abs(values) > largest).any(axis=1)
    is_no_category = labels.has_own_label | np.isnan(values).any(axis=1)
    return np.asarray(labels.says_total & is_no_category & (labels.has_hole | towers))
