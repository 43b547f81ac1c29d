"""A model's program as SymPy expressions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy
from sympy.core.function import Application

from grownets._util.errors import InputError
from grownets.models import program as ops
from grownets.models.activations.catalogue import exported_function
from grownets.models.activations.formulas import Operations, interpret
from grownets.models.encoding import MISSING
from grownets.models.program import Instruction, Program

MAX_WRITTEN_OUT = 2_000_000
"""SymPy walks a shared part once for each use, so its time grows with the written-out size."""

# SymPy takes minutes to simplify a function of a function, so nothing that holds one is evaluated.
_add, _mul, _pow, _max, _min, _cases, _exp, _log, _tanh, _sin, _abs, _erf = (
    partial(getattr(sympy, name), evaluate=False)
    for name in (
        *("Add", "Mul", "Pow", "Max", "Min", "Piecewise"),
        *("exp", "log", "tanh", "sin", "Abs", "erf"),
    )
)


class filled(sympy.Function):  # type: ignore[misc]
    """`filled(x, fill)` is `fill` where x is NaN, and else x.

    It is no Piecewise, because SymPy simplifies every test for NaN away.
    """

    @classmethod
    def eval(cls, x: Any, fill: Any) -> Any:
        return fill if x is sympy.nan else x if x.is_number else None

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.Integer(argindex == 1)

    @staticmethod
    def _imp_(x: Any, fill: Any) -> Any:
        """What `lambdify` calls."""
        return np.where(x != x, fill, x)[()]


def expressions(program: Program, columns: Sequence[str], limits: bool) -> list[Any]:
    if sum(_sizes(program, {})) > MAX_WRITTEN_OUT:
        raise InputError(
            f"written out, this model is past the limit of {MAX_WRITTEN_OUT:,} terms: "
            "deconstruct it first"
        )
    return _Reader(list(map(sympy.Symbol, columns)), limits).results(program)


def _sizes(program: Program, sizes: dict[int, int]) -> list[int]:
    for step in program.steps:
        if isinstance(step, ops.Branch):
            size = max(_sizes(step.below, sizes)) + max(_sizes(step.above, sizes))
        else:
            size = sum(sizes[value] for value in ops.operands(step))
        sizes.update(dict.fromkeys(ops.written(step), size + 1))
    return [sizes[value] for value in program.results]


def _number(value: float) -> Any:
    """Whole numbers stay exact. Others get the digits that `lambdify` needs to restore them."""
    if value == int(value) and abs(value) <= 2**53:
        return sympy.Integer(int(value))
    return sympy.Float(repr(value), 17)


def _quotient(a: Any, b: Any) -> Any:
    reciprocal = 1 / b if b.is_number else _pow(b, -1)
    return reciprocal if a == 1 else _mul(a, reciprocal)


_OPERATIONS: Operations = {
    "number": _number,
    "add": _add,
    "sub": lambda a, b: _add(a, -b if b.is_number else _mul(-1, b)),
    "mul": _mul,
    "truediv": _quotient,
    "pow": _pow,
    "neg": partial(_mul, -1),
    "gt": partial(sympy.Gt, evaluate=False),
    "eq": partial(sympy.Eq, evaluate=False),
    "where": lambda test, yes, no: _cases((yes, test), (no, True)),
    "max": _max,
    "min": _min,
    "abs": _abs,
    "sqrt": sympy.sqrt,
    "exp": _exp,
    "log": _log,
    "sin": _sin,
    "tanh": _tanh,
    "erf": _erf,
}


def _combined(operator: Any, *parts: Any) -> Any:
    """Polynomials are evaluated, so that they print and compare as SymPy's own do.

    A sum within a product or a sum is not: SymPy would multiply its shift out, and lose digits.
    """
    is_kept = any(part.is_Add or part.has(Application) for part in parts)
    return operator(*parts, evaluate=not is_kept)


class _Reader:
    def __init__(self, symbols: Sequence[Any], limits: bool) -> None:
        self._symbols, self._limits = symbols, limits
        self._values: dict[int, Any] = {}

    def results(self, program: Program) -> list[Any]:
        for step in program.steps:
            self._values.update(zip(ops.written(step), self._outputs(step), strict=True))
        return [self._values[value] for value in program.results]

    def _outputs(self, step: Instruction) -> list[Any]:
        if isinstance(step, ops.Branch):
            test = sympy.Le(self._values[step.value], _number(step.threshold), evaluate=False)
            sides = zip(self.results(step.below), self.results(step.above), strict=True)
            return [_cases((below, test), (above, True)) for below, above in sides]
        values = [self._values[value] for value in ops.operands(step)]
        if isinstance(step, ops.Softmax):
            total = _add(*map(_exp, values))
            return [_mul(_exp(value), _pow(total, -1)) for value in values]
        return [self._value(step, values)]

    def _value(self, step: Instruction, values: list[Any]) -> Any:
        match step:
            case ops.Read(_, column, fill):
                x = self._symbols[column]
                return filled(x, _number(fill)) if self._limits and fill is not None else x
            case ops.Indicator(_, column, level) if level == MISSING and self._limits:
                x = self._symbols[column]
                return _add(filled(x, 1), _mul(-1, filled(x, 0)))
            case ops.Indicator(_, column, level) if level != MISSING:
                return _cases((1, sympy.Eq(self._symbols[column], level)), (0, True))
            case ops.Limit(_, _, low, high, guards):
                if guards and not self._limits:
                    return values[0]
                clamped = values[0] if low is None else _max(values[0], _number(low))
                return clamped if high is None else _min(clamped, _number(high))
            case ops.Positive(_, _, floor):
                return _cases(
                    (values[0], sympy.Gt(values[0], 0, evaluate=False)), (_number(floor), True)
                )
            case ops.Sum(_, constant, weights):
                terms = [
                    value if weight == 1 else _combined(sympy.Mul, _number(weight), value)
                    for weight, value in zip(weights, values, strict=True)
                ]
                return _combined(sympy.Add, *[_number(constant)] * bool(constant), *terms)
            case ops.Product():
                return _combined(sympy.Mul, *values)
            case ops.Call(_, name, _, slope):
                formula = exported_function(name, slope).formula_for("sympy")
                return interpret(formula, _OPERATIONS, z=values[0], slope=_number(slope))
        return sympy.Integer(0)  # Without limits, a symbol is never a missing value.
