"""The error that bad input raises, and the checks that many callers share."""

import difflib
import math
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real

from grownets._util.phrases import listing

_in_command = ContextVar("in_command", default=False)


class InputError(ValueError):
    """The caller's data, file or setting cannot be used. The message says why."""


def keyword(name: str, value: object = None, *, flag: str | None = None) -> str:
    """An option as the reader of a message would type it.

    `keyword("skip_rows", 2)` is `skip_rows=2` in Python and `--skip-rows 2` in the command.
    `flag` is the command's whole spelling, where that does not follow from the keyword.
    Call it when the message is made, not at import.
    """
    if not _in_command.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    if flag is not None:
        return flag
    option = name.replace("_", "-")
    if value is None or value is True:
        return f"--{option}"
    if value is False:
        return f"--no-{option}"
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"--{option} {shlex.quote(text)}"


@contextmanager
def naming_flags(enabled: bool = True) -> Iterator[None]:
    """Within this, `keyword` gives the command's flags."""
    token = _in_command.set(enabled)
    try:
        yield
    finally:
        _in_command.reset(token)


def names_flags() -> bool:
    return _in_command.get()


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    names = {option.lower(): option for option in known}
    words = {word: names[each] for each in reversed(names) for word in re.findall(r"[^\W_]+", each)}
    hint = ""
    for spellings, likeness in (names, 0.6), (words, 0.8):
        nearest = difflib.get_close_matches(str(name).lower(), spellings, 1, likeness)
        if nearest:
            hint = f" Did you mean {spellings[nearest[0]]!r}?"
            break
    return InputError(f"unknown {kind} {name!r}.{hint} Choose from: {listing(names.values())}.")


def check_choice(kind: str, value: object, options: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise unknown(kind, value, options)


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    check_number(name, value, low, high)


def check_number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if not low <= float(value) <= high:
        span = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise InputError(f"{name} must be {span}, not {value!r}")
