"""The input ranges of a VNN-LIB property, in the syntax of version 1 or 2."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from grownets._util.errors import InputError

# A file is parsed at a few MB a second. These allow the inputs of a colour image of 224 by 224.
MAX_BYTES = 32 * 2**20
MAX_INPUTS = 200_000
# Real properties nest a few brackets. This keeps a damaged file from exhausting Python's stack.
MAX_DEPTH = 64

_TOKEN = re.compile(r";[^\r\n]*|[()]|[^\s;()\[\]]*\[[^;()\[\]]*\]|[^\s;()]+")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# X_3 in version 1, and X[0,3] in version 2.
_VARIABLE = re.compile(r"([A-Za-z]\w*?)((?:_\d{1,9})*|\[[\d,\s]{0,99}\])", re.ASCII)
_COMMANDS = (
    *("assert", "declare-const", "declare-network", "vnnlib-version"),
    *("set-logic", "set-info", "check-sat", "get-model", "exit"),
)
# A message quotes about one line of the file.
_MAX_SHOWN = 80

Term = str | list[Any]
Index = tuple[int, ...]
Ranges = dict[Index, tuple[float, float]]

_UNLIMITED = -math.inf, math.inf


def input_ranges(content: bytes) -> tuple[list[float], list[float]]:
    """The low and the high limit of each input, in order. Conditions on outputs are ignored."""
    # Only comments can hold anything but ASCII.
    commands = _commands(content.decode(json.detect_encoding(content), errors="replace"))
    name, inputs = _inputs(commands)
    conditions = [part for command in commands if command[0] == "assert" for part in command[1:]]
    ranges = _PropertyParser(name, set(inputs)).ranges(["and", *conditions])
    limits = [ranges.get(index, _UNLIMITED) for index in inputs]
    for index, (low, high) in zip(inputs, limits, strict=True):
        if not -math.inf < low <= high < math.inf:
            label = "_".join(map(str, (name, *index)))
            if low > high:
                raise InputError(f"{label} has the lower limit {low} above the upper limit {high}")
            raise InputError(f"{label} has no {'lower' if low == -math.inf else 'upper'} limit")
    return [low for low, _ in limits], [high for _, high in limits]


def _commands(text: str) -> list[list[Any]]:
    open_lists: list[list[Any]] = [[]]
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "(":
            if len(open_lists) > MAX_DEPTH:
                raise InputError(f"its brackets are nested more than {MAX_DEPTH} deep")
            open_lists.append([])
        elif token.startswith(";"):
            continue
        elif len(open_lists) == 1 or (token == ")" and not open_lists[-1]):
            line = text.count("\n", 0, match.start()) + 1
            raise InputError(f"it is not VNN-LIB text: line {line} has a stray {token[:20]!a}")
        elif token == ")":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            open_lists[-1].append(token)
    if len(open_lists) > 1:
        raise InputError("a bracket is never closed, so the file may be cut short")
    for command in open_lists[0]:
        if command[0] not in _COMMANDS:
            raise InputError(f"{_shown(command)} is no VNN-LIB command")
    return open_lists[0]


def _inputs(commands: list[list[Any]]) -> tuple[str, list[Index]]:
    """The input's name, and the index of each of its elements in row-major order."""
    networks = [command for command in commands if command[0] == "declare-network"]
    if networks:
        found = [part for network in networks for part in network if part[0] == "declare-input"]
        if len(found) != 1:
            raise InputError(f"it declares {len(found)} input tensors, and a box is for one")
        tensor = _variable(f"{found[0][1]}{found[0][3]}") if len(found[0]) >= 4 else None
        if tensor is None:
            raise InputError(f"{_shown(found[0])} gives no name and shape")
        name, shape = tensor
        indices = None
    else:
        declared = [command for command in commands if command[0] == "declare-const"]
        variables = filter(None, (_variable(each[1]) for each in declared if len(each) > 1))
        name = "X"
        indices = sorted({index for own, index in variables if own == name})
        if not indices:
            raise InputError("it declares no inputs, such as X_0")
        shape = tuple(max(axis) + 1 for axis in zip(*indices, strict=False))
    if not 0 < math.prod(shape) <= MAX_INPUTS:
        raise InputError(f"it has {math.prod(shape):,} inputs, not from 1 to {MAX_INPUTS:,}")
    every = list(itertools.product(*map(range, shape)))
    if indices not in (None, every):
        raise InputError("its inputs are not numbered from X_0 on without a gap")
    return name, every


def _variable(term: Term) -> tuple[str, Index] | None:
    match = _VARIABLE.fullmatch(term) if isinstance(term, str) and len(term) < 200 else None
    return match and (match[1], tuple(map(int, re.findall(r"\d+", match[2]))))


class _PropertyParser:
    def __init__(self, name: str, inputs: set[Index]) -> None:
        self._name = name
        self._inputs = inputs

    def ranges(self, condition: Term) -> Ranges:
        """What a condition demands of the inputs."""
        if condition[0] == "and":
            ranges: Ranges = {}
            for part in condition[1:]:
                for index, (low, high) in self.ranges(part).items():
                    known = ranges.get(index, _UNLIMITED)
                    ranges[index] = max(low, known[0]), min(high, known[1])
            return ranges
        if condition[0] == "or":
            first, *others = list(map(self.ranges, condition[1:])) or [{}]
            if any(other != first for other in others):
                raise InputError(
                    f"it allows a choice of {len(others) + 1} input regions, and a box is one: "
                    "give each a file of its own"
                )
            return first
        variables = list(filter(None, map(_variable, _operands(condition))))
        if any(name != self._name for name, _ in variables):
            return {}
        return self._comparison(condition)

    def _comparison(self, condition: Term) -> Ranges:
        if len(condition) == 3 and condition[0] in ("<=", "<", ">=", ">", "=", "=="):
            relation, left, right = list(condition)
            for term, other, is_left in ((left, right, True), (right, left, False)):
                variable = _variable(term)
                limit = _number(other)
                if variable is None or limit is None:
                    continue
                if variable[1] not in self._inputs:
                    raise InputError(f"{term} is not declared")
                if relation.startswith("="):
                    return {variable[1]: (limit, limit)}
                is_upper = relation.startswith("<") == is_left
                return {variable[1]: (-math.inf, limit) if is_upper else (limit, math.inf)}
        raise InputError(f"{_shown(condition)} does not compare one input with a number")


def _operands(term: Term) -> Iterator[str]:
    if isinstance(term, str):
        yield term
    else:
        for part in term[1:]:
            yield from _operands(part)


def _number(term: Term) -> float | None:
    if isinstance(term, str):
        return float(term) if _NUMBER.fullmatch(term) else None
    value = _number(term[1]) if len(term) == 2 and term[0] == "-" else None
    return None if value is None else -value


def _shown(term: Term) -> str:
    text = ascii(term)[1:-1] if isinstance(term, str) else f"({' '.join(map(_shown, term[:5]))})"
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."
