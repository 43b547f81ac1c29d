"""What C has in every number type: statements, the header file, named indices and the self-test.

In the templates here, @ stands for the name of the model's function.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from grownets.exporters.bounds import (
    Rounding,
    error_bounds,
    holds_in_domain,
    regret_bound,
    rounded_up,
)
from grownets.exporters.identifiers import ascii_name
from grownets.exporters.language import INDENT, indented, rows
from grownets.models.encoding import MISSING
from grownets.models.model import Model

_LOCALS = {"x", "y", "i", "k", "q", "input", "result", "best", "expected", "allowed", "failures"}
_LOCALS |= {"outside", "difference"}
ASSUMES_NO_NAN = "(defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)"
"""A test for the preprocessor. Such a compiler drops the tests for a missing value."""
USAGE = "(x, y) fills y from x, and returns 1 if x lies outside the domain."
PURPOSE = "Fills y from x. Returns 1 if x lies outside the domain, else 0."


class CFiles(NamedTuple):
    source: str
    header: str


def named(lines: Iterable[str], name: str) -> str:
    """The lines with the function's name in place of @, and no local variable that hides it."""
    code = "\n".join(lines)
    if name in _LOCALS:
        code = re.sub(rf"\b{name}\b", f"{name}_", code)
    return code.replace("@", name)


def takes_nan(model: Model) -> bool:
    return any(each.fill is not None or MISSING in each.seen for each in model.encoding.columns)


def commented(lines: Iterable[str]) -> str:
    return "".join(f"// {line}".rstrip() + "\n" for line in lines) + "\n"


def literal(value: float) -> str:
    """A double that is safe in any expression."""
    text = repr(float(value) + 0.0)
    return f"({text})" if value < 0 else text


def upper_literal(bound: float) -> str:
    return literal(float(rounded_up(bound)))


class Macros:
    """The header's constants. Each input and output has an index, and facts that share its name."""

    def __init__(self, name: str) -> None:
        self._prefix = name.upper()
        self._taken: set[str] = set()
        self.lines: list[str] = []

    def define(self, name: str, value: object) -> None:
        self.lines.append(f"#define {self._prefix}_{name} {value}")

    def group(self, kind: str, label: str, index: int, facts: Mapping[str, object]) -> str:
        """It returns the index's name, which is made unique if two labels spell alike."""
        stem = f"{kind}_{ascii_name(label).upper() or index}"
        while not self._taken.isdisjoint([stem, *(f"{stem}_{fact}" for fact in facts)]):
            stem += f"_{index}"
        self.lines.append("")
        for name, value in [(stem, index), *((f"{stem}_{k}", v) for k, v in facts.items())]:
            self._taken.add(name)
            self.define(name, value)
        return f"{self._prefix}_{stem}"

    def describe(
        self,
        model: Model,
        rounding: Rounding | None,
        inputs: Sequence[Mapping[str, object]],
        outputs: Sequence[Mapping[str, object]],
    ) -> tuple[list[str], list[str]]:
        """Define the sizes, digests, indices and facts. It returns the names of the indices."""
        self.define("INPUTS", model.inputs)
        self.define("OUTPUTS", model.outputs)
        self.define("MODEL_DIGEST", f'"{model.fingerprint}"')
        if model.error is not None and model.error.source is not None:
            self.define("SOURCE_DIGEST", f'"{ascii_name(model.error.source)}"')
        if rounding is not None and not holds_in_domain(model, rounding):
            # The opening comment can say where a bound holds, but a constant cannot.
            rounding = None
        regret = regret_bound(model, rounding)
        if regret is not None:
            self.define("REGRET_BOUND", upper_literal(regret))
        bounds = None if rounding is None else error_bounds(model, rounding)
        if bounds is not None:
            pairs = zip(outputs, map(upper_literal, bounds), strict=True)
            outputs = [{**facts, "ERROR_BOUND": bound} for facts, bound in pairs]
        input_names = []
        for index, (column, facts) in enumerate(zip(model.encoding.columns, inputs, strict=True)):
            levels: dict[str, object] = {}
            for at, level in enumerate(column.levels or ()):
                key = f"IS_{ascii_name(level).upper() or at}"
                while key in levels:
                    key += f"_{at}"
                levels[key] = at
            input_names.append(self.group("IN", column.name, index, {**facts, **levels}))
        labels = enumerate(model.target.output_names)
        return input_names, [self.group("OUT", label, at, outputs[at]) for at, label in labels]


def header_file(name: str, macros: Macros, declarations: Sequence[str], *includes: str) -> str:
    guard = f"GROWNETS_{name.upper()}_H"
    lines = [f"#ifndef {guard}", f"#define {guard}", ""]
    for include in includes:
        lines += [f"#include <{include}>", ""]
    lines += [*macros.lines, "", "#ifdef __cplusplus", 'extern "C" {', "#endif", ""]
    lines += [named(declarations, name), "", "#ifdef __cplusplus", "}", "#endif", "", "#endif", ""]
    return "\n".join(lines)


class CFunction(NamedTuple):
    comment: str
    signature: str
    body: list[str]

    @property
    def declaration(self) -> list[str]:
        return [f"// {self.comment}", f"{self.signature};"]

    @property
    def definition(self) -> list[str]:
        return [f"{self.signature};", "", f"{self.signature} {{", *indented(self.body), "}", ""]


def declarations(functions: Iterable[CFunction]) -> list[str]:
    return [line for function in functions for line in ("", *function.declaration)][1:]


def action_function(kind: str, outputs: int, decision: str) -> CFunction:
    better, word = (">", "largest") if decision == "max" else ("<", "smallest")
    body = [
        f"{kind} y[{outputs}];",
        "int best = 0;",
        "(void)@(x, y);",
        *for_loop("int", "k", 1, outputs, [f"best = y[k] {better} y[best] ? k : best;"]),
        "return best;",
    ]
    comment = f"Returns the action: the index of the {word} score, and the first of equal ones."
    return CFunction(comment, f"int @_action(const {kind} x[])", body)


def if_else(test: str, if_true: list[str], if_false: list[str]) -> list[str]:
    return [f"if ({test}) {{", *indented(if_true), "} else {", *indented(if_false), "}"]


def for_loop(kind: str, counter: str, first: object, end: object, body: list[str]) -> list[str]:
    opening = f"for ({kind} {counter} = {first}; {counter} < {end}; {counter}++) {{"
    return [opening, *indented(body), "}"]


def vector(kind: str, name: str, items: Sequence[object]) -> list[str]:
    return [f"static const {kind} {name}[{len(items)}] = {{", *rows(list(map(str, items))), "};"]


def matrix(kind: str, name: str, items: Sequence[Sequence[str]]) -> list[str]:
    lines = [f"static const {kind} {name}[{len(items)}][{len(items[0])}] = {{"]
    for row in items:
        first, *rest = (line.strip() for line in rows(row, indents=3))
        *full, last = ["{" + first, *(" " + line for line in rest)]
        lines += [INDENT + line for line in (*full, last[:-1] + "},")]
    return [*lines, "};"]


def self_test_function(
    kind: str,
    x: Sequence[Sequence[str]],
    expected: Sequence[Sequence[str]],
    allowed: Sequence[str] | None = None,
) -> CFunction:
    """Without `allowed`, the largest difference for each output, they must be equal."""
    outputs = len(expected[0])
    body = matrix(kind, "x", [row or ["0"] for row in x]) + matrix(kind, "expected", expected)
    check = ["failures |= y[k] != expected[i][k];"]
    if allowed is not None:
        body += vector(kind, "allowed", allowed)
        check = [
            f"const {kind} difference = y[k] - expected[i][k];",
            "failures |= !(difference <= allowed[k] && -difference <= allowed[k]);",
        ]
    one_vector = [f"{kind} y[{outputs}];", "(void)@(x[i], y);"]
    one_vector += for_loop("int", "k", 0, outputs, check)
    body += ["int failures = 0;", *for_loop("int", "i", 0, len(x), one_vector), "return failures;"]
    comment = f"Runs {len(x)} test vectors. Returns 0 if all give the expected outputs, else 1."
    return CFunction(comment, "int @_self_test(void)", body)
