"""Lists and counts, as messages spell them."""

from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 20) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(parameters: int, operations: int) -> str:
    return f"{counted(parameters, 'parameter')}, {counted(operations, 'operation')}"
