"""Dates and times as text, and their order."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats

_CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d))?([.,]\d+)?(?: ?([ap])m)?", re.IGNORECASE)
_DURATION = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(?:\.\d+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d[-/][01]\d"
    rf"|(?:\w+, )?(?:\d\d?\w{{0,2}}\.?[- ]{_MONTH}|{_MONTH} \d\d?\w{{0,2}}),?"
    r"[- ]\d{2,4})(?:[T ].*)?"
    rf"|{_MONTH}[- ]\d{{2,4}}|\d\d?[- ]{_MONTH}|\d\d?/(?:19|20)\d\d|\d\d\.\d\d\."
    rf"|\d\d{_MONTH}\d{{2,4}}(?::.*)?|\w{{3}} {_MONTH} \d\d? \d\d:.*|\d{{4}}-?W\d\d"
    rf"|\d{{4}}-?Q[1-4]|{_CLOCK.pattern}|{_DURATION.pattern}",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(r"^(\d\d?)[-/.](\d\d?)(?:[-/.](\d{4}|\d\d)\b|\.$)")
# Forms that pandas does not parse, or takes for a day of the month, and what they become.
_RESPELLINGS = {
    re.compile(rf"^({_MONTH})[- ](\d\d)$", re.IGNORECASE): r"1 \1 \2",
    re.compile(rf"^(\d\d?)[- ]({_MONTH})$", re.IGNORECASE): r"\1 \2 2000",
    re.compile(rf"^(\d\d{_MONTH}\d+):", re.IGNORECASE): r"\1 ",
    # Only the order matters, so the week's number can stand as a minute of its year.
    re.compile(r"^(\d{4})-?W(\d\d)$"): r"\1-01-01 00:\2",
}


def is_date(cell: str) -> bool:
    """Whether the cell is a date, a time of day or a duration."""
    return bool(_DATE.fullmatch(cell))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def is_duration(cell: str) -> bool:
    return bool(_DURATION.fullmatch(cell))


def read_seconds(cells: Sequence[str]) -> list[Floats]:
    """The cells in seconds, with NaN for those that are no time.

    There are two readings if the cells do not show whether the day or the month comes first.
    """
    if is_clock(cells[0]):
        return [np.array(list(map(_clock_seconds, cells)))]
    if is_duration(cells[0]):
        return [pd.to_timedelta(cells, errors="coerce").total_seconds().to_numpy()]
    if not any(map(_DAY_AND_MONTH.match, cells)):
        return [_date_seconds(cells)]
    readings = [
        _date_seconds([_year_first(cell, day_first) for cell in cells])
        for day_first in (True, False)
    ]
    fewest = min(np.isnan(each).sum() for each in readings)
    return [each for each in readings if np.isnan(each).sum() == fewest]


def _clock_seconds(cell: str) -> float:
    match = _CLOCK.fullmatch(cell)
    if match is None:
        return np.nan
    hours, minutes, seconds, fraction, half = match.groups("")
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + float(f"0{seconds}{fraction}".replace(",", "."))


def _year_first(cell: str, day_first: bool) -> str:
    match = _DAY_AND_MONTH.match(cell)
    if match is None:
        return cell
    day, month = (match[1], match[2]) if day_first else (match[2], match[1])
    year = int(match[3] or 2000)
    if year < 100:
        year += 2000 if year < 69 else 1900  # As POSIX reads two digits.
    return f"{year}-{month:0>2}-{day:0>2}{cell[match.end() :]}" if int(month) <= 12 else ""


def _date_seconds(cells: Sequence[str]) -> Floats:
    epoch = pd.Timestamp(0, tz="UTC")
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    seconds: Floats = np.array((dates - epoch).total_seconds())
    failed = np.flatnonzero(np.isnan(seconds)).tolist()
    others = [_respelt(cells[at]) if is_date(cells[at]) else "" for at in failed]
    # pandas warns of time zones that it knows only by an abbreviation.
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(others, format="mixed", utc=True, errors="coerce")
    seconds[failed] = (dates - epoch).total_seconds()
    return seconds


def _respelt(cell: str) -> str:
    for pattern, replacement in _RESPELLINGS.items():
        cell = pattern.sub(replacement, cell)
    return cell
