"""What differs between the languages that source code is written in."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from grownets.exporters.precision import Precision

# The length of a line of exported code.
WIDTH = 100
INDENT = "    "
MAX_TERMS = 200
"""Compilers recurse on each term of a sum, so a longer sum is split or becomes a loop."""

# C's order of precedence, which Python and GLSL share.
CONDITIONAL, COMPARISON, SUM, PRODUCT, NEGATION, ATOM = range(6)


class Code(NamedTuple):
    """An expression in source code, with the precedence of its outermost operator."""

    text: str
    precedence: int = ATOM

    def operand(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


class Language(ABC):
    """Spells statements as lists of lines, and notes the helper functions that they call."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.called: set[str] = set()

    def number(self, value: float) -> str:
        return self.precision.literal(value)

    def call(self, function: str, *arguments: str) -> str:
        self.called.add(function)
        return f"{self.function_name(function)}({', '.join(arguments)})"

    def quotient(self, numerator: Code, divisor: Code) -> Code:
        return Code(f"{numerator.operand(PRODUCT)} / {divisor.operand(ATOM)}", PRODUCT)

    @abstractmethod
    def function_name(self, function: str) -> str: ...

    @abstractmethod
    def define(self, name: str, expression: str) -> list[str]:
        """A value that never changes."""

    @abstractmethod
    def declare(self, name: str, expression: str | None = None) -> list[str]:
        """A variable that is assigned later."""

    @abstractmethod
    def assign(self, name: str, expression: str, operator: str = "=") -> list[str]: ...

    @abstractmethod
    def branch(self, test: str, below: list[str], above: list[str]) -> list[str]: ...

    @abstractmethod
    def loop(self, counter: str, first: object, end: object, body: list[str]) -> list[str]: ...

    @abstractmethod
    def array(self, name: str, length: int) -> list[str]:
        """Room for values."""

    @abstractmethod
    def table(self, name: str, items: Sequence[str], is_index: bool = False) -> list[str]:
        """A constant array."""


def indented(lines: Iterable[str]) -> list[str]:
    return [INDENT + line if line else line for line in lines]


def wrapped(statement: str) -> list[str]:
    """Lines that break before a sum's operator or at another space, but not within a product."""
    statement = statement.replace(" * ", "\0*\0")
    for operator in ("+", "-", "|", "||", "&&"):
        statement = statement.replace(f" {operator} ", f" {operator}\0")
    lines = textwrap.wrap(
        statement,
        WIDTH - 2 * len(INDENT),
        subsequent_indent=INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def rows(items: Sequence[str], indents: int = 2) -> list[str]:
    """Comma-separated items, as many to a line as fit."""
    count = (WIDTH - indents * len(INDENT)) // (max(map(len, items)) + 2)
    return [INDENT + ", ".join(items[at : at + count]) + "," for at in range(0, len(items), count)]


def plus(offset: int, index: str) -> str:
    """An array index, without an offset of 0."""
    return f"{offset} + {index}" if offset else index
