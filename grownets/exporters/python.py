"""Plain Python, which needs only the standard library."""

from collections.abc import Sequence

from grownets.exporters.body import body, outside_tests
from grownets.exporters.dialect import Dialect, indented, rows, wrapped
from grownets.exporters.header import header
from grownets.exporters.precision import DOUBLE
from grownets.models.activations.catalogue import GELU_CUBIC, GELU_GAIN
from grownets.models.model import Model

# Each helper's parameters and result. Where C gives an infinity or NaN, `math` would raise.
_HELPERS = {
    "row": ("x", "[math.nan if cell is None else float(cell) for cell in x]"),
    "filled": ("z, fill", "fill if math.isnan(z) else z"),
    "is_missing": ("z", "float(math.isnan(z))"),
    "is_level": ("z, level", "float(z == level)"),
    "at_least": ("z, low", "max(z, low)"),
    "at_most": ("z, high", "min(z, high)"),
    "clamp": ("z, low, high", "min(max(z, low), high)"),
    "positive": ("z, least", "least if z <= 0.0 else z"),
    "beyond": ("z, low, high", "z < low or z > high"),
    "not_within": ("z, low, high", "not low <= z <= high"),
    "exp": ("z", "math.inf if z > 709.782712893384 else math.exp(z)"),
    "log": ("z", "math.log(z) if z > 0.0 else -math.inf if z == 0.0 else math.nan"),
    "sin": ("z", "math.nan if math.isinf(z) else math.sin(z)"),
    "sigmoid": ("z", "1.0 / (1.0 + math.exp(min(-z, 709.0)))"),
    "gauss": ("z", "math.exp(-z * z)"),
    "relu": ("z", "max(z, 0.0)"),
    "leaky_relu": ("z, slope", "z if z > 0.0 else slope * z"),
    "elu": ("z, slope", "z if z > 0.0 else slope * math.expm1(z)"),
    "softplus": ("z", "max(z, 0.0) + math.log1p(math.exp(-abs(z)))"),
    "inv": ("z", "1.0 / z if z else 0.0"),
    "hat": ("z", "max(1.0 - abs(z), 0.0)"),
    "square": ("z", "z * z"),
    "cube": ("z", "z * z * z"),
    "gelu": ("z", "0.5 * z * math.erfc(-0.7071067811865476 * z)"),
    "gelu_tanh": (
        "z",
        f"0.5 * z * (1.0 + math.tanh({GELU_GAIN!r} * z * (1.0 + {GELU_CUBIC} * z * z)))",
    ),
    "silu": ("z", "z / (1.0 + math.exp(min(-z, 709.0)))"),
}
_BUILT_IN = {"tanh": "math.tanh", "abs": "abs"}


class _Python(Dialect):
    def function_name(self, function: str) -> str:
        return _BUILT_IN.get(function, f"_{function}")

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


def python_source(model: Model) -> str:
    python = _Python(DOUBLE)
    tables, statements = body(model, python)
    tests = [f"{test}," for test in outside_tests(model, python)]
    reading = [
        f"x = {python.call('row', 'x')}",
        f"if len(x) != {model.inputs}:",
        f'    raise ValueError(f"expected {model.inputs} inputs, not {{len(x)}}")',
    ]
    predict = [*reading, *python.array("y", model.outputs), *statements, "return y"]
    outside = [*reading, "return any([", *indented(tests), "])"] if tests else ["return False"]
    blocks = [
        [f"def _{function}({parameters}):", f"    return {result}"]
        for function, (parameters, result) in _HELPERS.items()
        if function in python.called
    ]
    blocks += [["def predict(x):", *indented(predict)], ["def outside(x):", *indented(outside)]]
    usage = ["predict(x) gives the list y for one row. outside(x) is True beyond the domain."]
    comment = [f"# {line}".rstrip() for line in header(model, usage)]
    opening = [*comment, "", "import math", *[""] * bool(tables), *tables]
    return "\n\n\n".join(map("\n".join, [opening, *blocks])) + "\n"
