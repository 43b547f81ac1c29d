"""Plain Python, which needs only the standard library."""

from collections.abc import Sequence

from grownets.exporters.activation_source import activation_helpers
from grownets.exporters.body import body, outside_tests
from grownets.exporters.header import header
from grownets.exporters.language import Code, Language, indented, rows, wrapped
from grownets.exporters.precision import DOUBLE
from grownets.exporters.stateful import state_usage, step_body
from grownets.models.model import Model
from grownets.models.recurrent import Recurrent

_MATH = ("exp", "expm1", "log", "log1p", "sin", "tanh", "erf", "erfc", "isinf")
_LIBRARY = {name: f"math.{name}({{}})" for name in _MATH}
_LIBRARY |= {name: name + "({})" for name in ("abs", "max", "min")}
_LIBRARY |= {"inf": "math.inf", "nan": "math.nan"}

# Each helper's parameters and body.
_HELPERS = {
    "row": ("x", "[math.nan if cell is None else float(cell) for cell in x]"),
    "filled": ("z, fill", "fill if math.isnan(z) else z"),
    "is_missing": ("z", "float(math.isnan(z))"),
    "is_level": ("z, level", "float(z == level)"),
    "at_least": ("z, low", "max(z, low)"),
    "at_most": ("z, high", "min(z, high)"),
    "clamp": ("z, low, high", "min(max(z, low), high)"),
    "positive": ("z, least", "least if z <= 0.0 else z"),
    "sqrt": ("z", "math.nan if z < 0.0 else math.sqrt(z)"),
    # Python raises an error where a divisor underflows to 0, and where a power overflows.
    "divide": ("z, divisor", "z / divisor if divisor else z * math.copysign(math.inf, divisor)"),
    "pow": (
        "z, exponent",
        "overflows = z > 1.0 and exponent * math.log(z) > 709.78; "
        "math.nan if z < 0.0 else math.inf if overflows else z**exponent",
    ),
    "beyond": ("z, low, high", "z < low or z > high"),
    "not_within": ("z, low, high", "not low <= z <= high"),
} | activation_helpers("python", _LIBRARY, "{yes} if {test} else {no}")
_BUILT_IN = {"tanh": "math.tanh", "abs": "abs"}


class _Python(Language):
    def function_name(self, function: str) -> str:
        return _BUILT_IN.get(function, f"_{function}")

    def quotient(self, numerator: Code, divisor: Code) -> Code:
        return Code(self.call("divide", numerator.text, divisor.text))

    def define(self, name: str, expression: str) -> list[str]:
        return self.assign(name, expression)

    def declare(self, name: str, expression: str | None = None) -> list[str]:
        return [] if expression is None else self.assign(name, expression)

    def assign(self, name: str, expression: str, operator: str = "=") -> list[str]:
        plain = wrapped(f"{name} {operator} {expression}")
        if len(plain) == 1:
            return plain
        return [f"{name} {operator} (", *indented(map(str.strip, wrapped(expression))), ")"]

    def branch(self, test: str, below: list[str], above: list[str]) -> list[str]:
        return [f"if {test}:", *indented(below), "else:", *indented(above)]

    def loop(self, counter: str, first: object, end: object, body: list[str]) -> list[str]:
        return [f"for {counter} in range({f'{first}, ' if first else ''}{end}):", *indented(body)]

    def array(self, name: str, length: int) -> list[str]:
        return [f"{name} = [0.0] * {length}"]

    def table(self, name: str, items: Sequence[str], is_index: bool = False) -> list[str]:
        return [f"{name} = (", *rows(items), ")"]


def _helper_lines(function: str) -> list[str]:
    parameters, code = _HELPERS[function]
    *steps, result = code.split("; ")
    return [f"def _{function}({parameters}):", *indented([*steps, f"return {result}"])]


def python_source(model: Model) -> str:
    python = _Python(DOUBLE)
    usage = ["predict(x) gives the list y for one row. outside(x) is True beyond the domain."]
    if isinstance(model, Recurrent):
        tables, statements = step_body(model, python)
        parameters = "x, state"
        usage = [usage[0].replace("predict(x)", "predict(x, state)"), state_usage(model)]
        start = [["def initial_state():", *indented([f"return [0.0] * {model.states}"])]]
    else:
        tables, statements = body(model, python)
        parameters = "x"
        start = []
    tests = [f"{test}," for test in outside_tests(model, python)]
    reading = [
        f"x = {python.call('row', 'x')}",
        f"if len(x) != {model.inputs}:",
        f'    raise ValueError(f"expected {model.inputs} inputs, not {{len(x)}}")',
    ]
    predict = [*reading, *python.array("y", model.outputs), *statements, "return y"]
    outside = [*reading, "return any([", *indented(tests), "])"] if tests else ["return False"]
    blocks = [_helper_lines(name) for name in _HELPERS if name in python.called - set(_BUILT_IN)]
    blocks += [*start, [f"def predict({parameters}):", *indented(predict)]]
    blocks += [["def outside(x):", *indented(outside)]]
    if model.target.decision is not None:
        action = ["y = predict(x)", f"return y.index({model.target.decision}(y))"]
        blocks += [["def action(x):", *indented(action)]]
    comment = [f"# {line}".rstrip() for line in header(model, usage)]
    opening = [*comment, "", "import math"]
    if tables:
        opening += ["", *tables]
    return "\n\n\n".join(map("\n".join, [opening, *blocks])) + "\n"
