"""C99 and GLSL, which share most of their syntax."""

import re
from collections.abc import Sequence
from typing import ClassVar

from grownets.exporters.activation_source import activation_helpers
from grownets.exporters.body import body, outside_tests
from grownets.exporters.c_interface import USAGE, commented, for_loop, if_else, vector
from grownets.exporters.float32 import checked
from grownets.exporters.header import header
from grownets.exporters.identifiers import function_name
from grownets.exporters.language import Language, indented, rows, wrapped
from grownets.exporters.layout import index_bytes
from grownets.exporters.precision import SINGLE, Precision
from grownets.models.model import Model

# Each helper's parameters and result.
_HELPERS = {
    "filled": ("z, fill", "z != z ? fill : z"),
    "is_missing": ("z", "z != z ? 1.0 : 0.0"),
    "is_level": ("z, level", "z == level ? 1.0 : 0.0"),
    "at_least": ("z, low", "low > z ? low : z"),
    "at_most": ("z, high", "high < z ? high : z"),
    "clamp": ("z, low, high", "z = low > z ? low : z; high < z ? high : z"),
    "positive": ("z, least", "z <= 0.0 ? least : z"),
    "beyond": ("z, low, high", "(z < low) | (z > high)"),
    "not_within": ("z, low, high", "!(z >= low) | !(z <= high)"),
}
_CONDITIONAL = "{test} ? {yes} : {no}"
_C_LIBRARY = {
    name: name + "({})" for name in ("exp", "expm1", "log", "log1p", "sin", "tanh", "erf", "erfc")
} | {"abs": "fabs({})"}
_GLSL_LIBRARY = {name: name + "({})" for name in ("exp", "log", "sin", "tanh", "abs", "sign")}
_C_INDEX_TYPES = {1: "unsigned char", 2: "unsigned short", 4: "long"}
_TESTS = ("beyond", "not_within")
_DECIMAL = re.compile(r"\d\.\d+")
_MATH = re.compile(r"\b(exp|expm1|log|log1p|sin|tanh|fabs|erf|erfc|sqrt|pow)\(")

_GLSL_HELPERS = {
    "filled": ("z, fill", "GROWNETS_IS_NAN(z) ? fill : z"),
    "is_missing": ("z", "GROWNETS_IS_NAN(z) ? 1.0 : 0.0"),
    "beyond": ("z, low, high", "z < low || z > high"),
    "not_within": ("z, low, high", "!(z >= low && z <= high)"),
}
_GLSL_IS_NAN = [
    "#if __VERSION__ >= 130",
    "#define GROWNETS_IS_NAN(z) isnan(z)",
    "#else",
    "#define GROWNETS_IS_NAN(z) (z != z)",
    "#endif",
    "",
]


class _Braces(Language):
    helpers: ClassVar[dict[str, tuple[str, str]]]
    real: str
    constant: str
    truth: str
    index: str

    def __init__(self, name: str, precision: Precision) -> None:
        super().__init__(precision)
        self.name = function_name(name)

    def function_name(self, function: str) -> str:
        return f"{self.name}_{function}" if function in self.helpers else function

    def define(self, name: str, expression: str) -> list[str]:
        return wrapped(f"{self.constant} {name} = {expression};")

    def declare(self, name: str, expression: str | None = None) -> list[str]:
        return [f"{self.real} {name}{f' = {expression}' if expression else ''};"]

    def assign(self, name: str, expression: str, operator: str = "=") -> list[str]:
        return wrapped(f"{name} {operator} {expression};")

    def branch(self, test: str, below: list[str], above: list[str]) -> list[str]:
        return if_else(test, below, above)

    def loop(self, counter: str, first: object, end: object, body: list[str]) -> list[str]:
        return for_loop(self.index, counter, first, end, body)

    def array(self, name: str, length: int) -> list[str]:
        return self.declare(f"{name}[{length}]")

    def helper_lines(self, qualifier: str) -> list[str]:
        lines = []
        for function in (each for each in self.helpers if each in self.called):
            names, code = self.helpers[function]
            parameters = ", ".join(f"{self.real} {name}" for name in names.split(", "))
            kind = self.truth if function in _TESTS else self.real
            *steps, result = code.split("; ")
            steps = [step if step.startswith("z =") else f"{self.real} {step}" for step in steps]
            statements = [
                line for each in (*steps, f"return {result}") for line in wrapped(f"{each};")
            ]
            lines += [f"{qualifier}{kind} {self.name}_{function}({parameters}) {{"]
            lines += [*indented(statements), "}", ""]
        return lines


class C(_Braces):
    helpers = _HELPERS | activation_helpers("c", _C_LIBRARY, _CONDITIONAL)
    truth = "int"
    index = "long"  # An int has 16 bits on small processors.

    def __init__(self, name: str, precision: Precision) -> None:
        super().__init__(name, precision)
        self.real, self.suffix = ("float", "f") if precision.is_single else ("double", "")
        self.constant = f"const {self.real}"

    def number(self, value: float) -> str:
        return super().number(value) + self.suffix

    def table(self, name: str, items: Sequence[str], is_index: bool = False) -> list[str]:
        kind = _C_INDEX_TYPES[index_bytes(max(map(int, items)))] if is_index else self.real
        return vector(kind, name, items)

    def source(self, function: list[str]) -> str:
        """The function, after the helpers that it calls and any include."""
        # Helpers and calls are written for double, and take a suffix for float.
        helpers = self.helper_lines("static inline ")
        lines = [_DECIMAL.sub(rf"\g<0>{self.suffix}", line) for line in helpers]
        code, calls = _MATH.subn(rf"\1{self.suffix}(", "\n".join([*lines, *function, ""]))
        return f"#include <math.h>\n\n{code}" if calls else code


class _Glsl(_Braces):
    helpers = _HELPERS | _GLSL_HELPERS | activation_helpers("glsl", _GLSL_LIBRARY, _CONDITIONAL)
    real = constant = "highp float"
    truth = "bool"
    index = "highp int"

    def table(self, name: str, items: Sequence[str], is_index: bool = False) -> list[str]:
        kind = "int" if is_index else "float"
        size = len(items)
        *full, last = rows(items)
        return [f"const highp {kind} {name}[{size}] = {kind}[{size}](", *full, last[:-1], ");"]


def glsl_source(model: Model, name: str) -> str:
    glsl = _Glsl(name, SINGLE)
    single = checked(model, ".glsl")
    tables, statements = body(single.model, glsl)
    ending = wrapped(f"return int({' || '.join(outside_tests(model, glsl)) or 'false'});")
    arrays = f"in highp float x[{max(model.inputs, 1)}], out highp float y[{model.outputs}]"
    lines = glsl.helper_lines("")
    if glsl.called & {"filled", "is_missing"}:
        lines = _GLSL_IS_NAN + lines
    lines += [f"int {glsl.name}({arrays}) {{", *indented(tables + statements + ending), "}", ""]
    versions = " of GLSL 3.30, GLSL ES 3.00 or later" if tables else ""
    usage = [glsl.name + USAGE, f"Paste it into a shader{versions}."]
    comment = commented(header(model, usage, checked=single))
    return comment.encode("ascii", "backslashreplace").decode() + "\n".join(lines)
