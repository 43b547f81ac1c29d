"""Lists and counts, as messages spell them."""

from collections.abc import Iterable


def listing(items: Iterable[object], limit: int = 20) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(parameters: int, operations: int) -> str:
    return f"{counted(parameters, 'parameter')}, {counted(operations, 'operation')}"
