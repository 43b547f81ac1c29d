"""From a table's date and time columns to the order of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError, keyword
from grownets._util.phrases import counted, listing
from grownets.data.readers.dates import is_clock, is_date, is_duration, read_seconds
from grownets.data.readers.reader import Reader

# The first cells show what a column holds. The others are checked when it is read.
CELLS_JUDGED = 200


def holds_times(reader: Reader, name: str) -> bool:
    """Whether most of a column is dates, times of day or durations."""
    cells = _opening(reader, name) if reader.columns[name].numbers is None else []
    return 2 * sum(map(is_date, cells)) > len(cells)


def find_order(
    reader: Reader, names: Sequence[str], wanted: bool
) -> tuple[Floats | None, list[str]]:
    """Each row's time from the date and time columns `names`, if it is `wanted`, and notes."""
    names = [name for name in names if _opening(reader, name)]
    clocks = [name for name in names if is_clock(_opening(reader, name)[0])]
    dates = [name for name in names if name not in clocks]
    for name in dates:
        if is_duration(_opening(reader, name)[0]):
            raise reader.fault(name, ~reader.missing(name), f"is a duration: {_duration_advice()}")
    times = {name: read_times(reader, name) for name in (names if wanted else clocks)}
    varying = [name for name in dates if wanted and pd.Series(times[name]).nunique() > 1]
    # Of a birth date and a visit date, the one that the rows are sorted by is their order.
    chosen = [name for name in varying if _is_sorted(times[name])][:1] or varying
    if len({_ranks(times[name]) for name in chosen}) > 1:
        raise InputError(
            f"{reader.sheet.path} has several date columns, {listing(chosen)}: give the one that "
            f"orders the rows as {keyword('time')}"
        )
    chosen = chosen[:1]
    for name in clocks:
        # 1:23:45 can be a lap time, which the user would expect to be an input.
        is_time_of_day = dates and len(clocks) == 1 and np.nanmax(times[name]) < 24 * 3600
        if not (is_time_of_day or _is_sorted(times[name])):
            problem = f"could be a time of day or a duration: {_duration_advice()}"
            raise reader.fault(name, ~reader.missing(name), problem)
    if wanted and not (chosen and _is_sorted(times[chosen[0]])):
        chosen += clocks[:1]
    elif wanted and len(clocks) == 1 and _is_sorted(times[chosen[0]] + times[clocks[0]]):
        chosen += clocks
    notes = [time_note(chosen)] if chosen else []
    unused = [name for name in names if name not in chosen]
    if unused:
        notes.append(f"not used: {listing(unused)} (dates or times)")
    return (np.sum([times[name] for name in chosen], axis=0) if chosen else None), notes


def time_note(names: Sequence[str]) -> str:
    return f"taken as the order of the rows, not as an input: {listing(names)}"


def read_times(reader: Reader, name: str) -> Floats:
    """A column of dates, times or numbers, as numbers in the same order."""
    if not holds_times(reader, name):
        return reader.numbers(name, " or a date")
    codes, distinct = reader.distinct(name, reader.missing(name, numeric=True))
    first, *others = (np.append(each, np.nan)[codes] for each in read_seconds(distinct))
    unread = np.isnan(first) & (codes >= 0)
    if unread.any():
        advice = f"write it as 2024-01-31, or name the column in {keyword('categorical')}"
        raise reader.fault(name, unread, f"is not a date like the others: {advice}")
    if others and _ranks(first) != _ranks(others[0]):
        raise reader.fault(
            name,
            (first != others[0]) & (codes >= 0),
            "could have the day or the month first, and the order of the rows depends on it: "
            f"write dates as 2024-01-31, or leave the column out and give {keyword('split')}",
        )
    return np.asarray(first)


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


def _duration_advice() -> str:
    return (
        f"turn the column into a number or leave it out, or give it as {keyword('time')} if it "
        "orders the rows"
    )


def _opening(reader: Reader, name: str) -> list[str]:
    """The first cells that are not missing."""
    known = np.flatnonzero(~reader.missing(name, numeric=True))
    return reader.columns[name].sample(known[:CELLS_JUDGED])


def _is_sorted(times: Floats) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _ranks(times: Floats) -> bytes:
    return np.unique(times, return_inverse=True)[1].tobytes()
