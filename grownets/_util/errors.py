"""The error that bad input raises, and the checks that many callers share."""

import difflib
import math
import re
from collections.abc import Iterable
from numbers import Integral, Real

from grownets._util.phrases import listing


class InputError(ValueError):
    """The caller's data, file or setting cannot be used. The message says why."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    names = {option.lower(): option for option in known}
    words = {word: names[each] for each in reversed(names) for word in re.split(r"[\W_]+", each)}
    hint = ""
    for spellings, likeness in (names, 0.6), (words, 0.8):
        if nearest := difflib.get_close_matches(str(name).lower(), spellings, 1, likeness):
            hint = f" Did you mean {spellings[nearest[0]]!r}?"
            break
    return InputError(f"unknown {kind} {name!r}.{hint} Choose from: {listing(names.values())}.")


def check_choice(kind: str, value: object, options: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise unknown(kind, value, options)


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    check_number(name, value, least, most)


def check_number(name: str, value: object, least: float = 0, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if not least <= float(value) <= most:
        span = f"at least {least}" if most == math.inf else f"between {least} and {most}"
        raise InputError(f"{name} must be {span}, not {value!r}")
