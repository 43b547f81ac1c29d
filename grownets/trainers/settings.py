"""Checks for kinds of setting that several trainers have."""

from collections.abc import Iterable

from grownets._util.errors import InputError, check_choice


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")


def checked_names(kind: str, value: object, options: Iterable[str]) -> str | tuple[str, ...]:
    """One name, or a tuple of at least one, so that a frozen trainer stays hashable."""
    names = tuple(value) if isinstance(value, tuple | list) and value else (value,)
    for name in names:
        check_choice(kind, name, options)
    return value if isinstance(value, str) else names
