"""A model's equations as SymPy expressions."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import sympy
from sympy.core.function import Application

from grownets._util.errors import InputError
from grownets.models import program as ops
from grownets.models.activations.catalogue import exported_function
from grownets.models.activations.formulas import Operations, interpret
from grownets.models.description import ModelDescription
from grownets.models.encoding import MISSING
from grownets.models.expression import (
    Add,
    Apply,
    Cases,
    Clamp,
    Divide,
    Equations,
    Expression,
    Guard,
    Multiply,
    Power,
    Variable,
    activated,
)
from grownets.models.program import Program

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
        """What `diff` calls."""
        return sympy.Integer(argindex == 1)

    @staticmethod
    def _imp_(x: Any, fill: Any) -> Any:
        """What `lambdify` calls."""
        return np.where(x != x, fill, x)[()]


def expressions(model: ModelDescription, limits: bool) -> list[Any]:
    """One expression for each output. Without `limits`, nothing is clamped or filled in."""
    if sum(_sizes(model.program, {})) > MAX_WRITTEN_OUT:
        raise InputError(
            f"written out, this model is past the limit of {MAX_WRITTEN_OUT:,} terms: "
            "deconstruct it first"
        )
    features = {at: _feature(model, at, limits) for at in model.used_features}
    scores = _scores(model.equations, features, len(model.encoding.features), limits)
    outputs = [
        _converted(activated(activation, Variable(at)), {at: scores[at]}, limits)
        for at, activation in enumerate(model.link.activations)
    ]
    if model.link.softmax:
        total = _add(*map(_exp, outputs))
        outputs = [_mul(_exp(value), _pow(total, -1)) for value in outputs]
    if limits and model.output_clamp is not None:
        outputs = list(map(_clamped, outputs, model.output_clamp.low, model.output_clamp.high))
    return outputs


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
    return sympy.Float(repr(float(value)), 17)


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


def _clamped(value: Any, low: float | None, high: float | None) -> Any:
    if low is not None:
        value = _max(value, _number(low))
    return value if high is None else _min(value, _number(high))


def _feature(model: ModelDescription, feature: int, limits: bool) -> Any:
    index, level = model.encoding.features[feature]
    column = model.encoding.columns[index]
    x = sympy.Symbol(column.name)
    if level == MISSING:
        # Without limits, a symbol is never a missing value.
        return _add(filled(x, 1), _mul(-1, filled(x, 0))) if limits else sympy.Integer(0)
    if level is not None:
        return _cases((1, sympy.Eq(x, level)), (0, True))
    clamp = model.input_clamp
    if limits and column.fill is not None:
        x = filled(x, _number(column.fill))
    if limits and clamp is not None:
        x = _clamped(x, clamp.low[index], clamp.high[index])
    if column.log_floor is None:
        return x
    if clamp is None or clamp.low[index] <= 0:
        x = _cases((x, sympy.Gt(x, 0, evaluate=False)), (_number(column.log_floor), True))
    return _log(x)


def _scores(
    body: Equations | Cases, features: Mapping[int, Any], first_hidden: int, limits: bool
) -> list[Any]:
    if isinstance(body, Cases):
        test = sympy.Le(features[body.feature], _number(body.threshold), evaluate=False)
        below = _scores(body.below, features, first_hidden, limits)
        above = _scores(body.above, features, first_hidden, limits)
        return [_cases((yes, test), (no, True)) for yes, no in zip(below, above, strict=True)]
    nodes = dict(features)
    for node, (activation, net) in enumerate(body.hidden, first_hidden):
        nodes[node] = _converted(activated(activation, net), nodes, limits)
    return [_converted(score, nodes, limits) for score in body.scores]


def _converted(expression: Expression, nodes: Mapping[int, Any], limits: bool) -> Any:
    convert = partial(_converted, nodes=nodes, limits=limits)
    match expression:
        case Variable(node):
            return nodes[node]
        case Add(terms):
            return _combined(sympy.Add, *(_weighted(*term, convert) for term in terms))
        case Multiply(factors):
            return _combined(sympy.Mul, *map(convert, factors))
        case Divide(numerator, denominator):
            return _combined(sympy.Mul, convert(numerator), convert(Power(denominator, -1)))
        case Power(base, exponent):
            is_simple = (2 * exponent) % 1 == 0
            power = sympy.Rational(exponent) if is_simple else _number(exponent)
            return _combined(sympy.Pow, convert(base), power)
        case Guard(argument):
            return convert(expression.clamp if limits else argument)
        case Apply("cos", argument):
            return sympy.cos(convert(argument), evaluate=False)
        case Apply(function, argument, slope):
            formula = exported_function(function, slope).formula_for("sympy")
            return interpret(formula, _OPERATIONS, z=convert(argument), slope=_number(slope))
        case Clamp(argument, low, high):
            return _clamped(convert(argument), low, high)
    raise TypeError(f"{expression} has no value")


def _weighted(weight: float, term: Expression | None, convert: Callable[[Expression], Any]) -> Any:
    if term is None:
        return _number(weight)
    value = convert(term)
    return value if weight == 1 else _combined(sympy.Mul, _number(weight), value)
