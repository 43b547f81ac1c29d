"""Lists, counts and other phrases that messages and files have in common."""

from collections.abc import Iterable

SIGNATURE = "Written by grownets"
"""It stands in exported code and in figures, so that a command knows which files it may replace."""


def listing(items: Iterable[object], limit: int = 20) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(parameters: int, operations: int) -> str:
    return f"{counted(parameters, 'parameter')}, {counted(operations, 'operation')}"
