"""The body of a `Formula`: a sum of terms, each a coefficient times a product of factors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from grownets._util.arrays import STORED, Floats
from grownets._util.errors import InputError, check_choice
from grownets.models.expression import (
    Add,
    Apply,
    Clamp,
    Expression,
    Guard,
    Power,
    Variable,
    add,
    monomial,
)

_VALUES: dict[str, Callable[[Any], Any]] = {
    "identity": lambda z: z,
    "exp": np.exp,
    "log": np.log,
    "hinge": lambda z: np.maximum(z, 0.0),
    "tanh": np.tanh,
    "gauss": lambda z: np.exp(-z * z),
    "sin": np.sin,
    "cos": np.cos,
}
_SLOPES: dict[str, Callable[[Any], Any]] = {
    "identity": np.ones_like,
    "exp": np.exp,
    "log": np.reciprocal,
    "hinge": lambda z: z > 0,
    "tanh": lambda z: 1 - np.tanh(z) ** 2,
    "gauss": lambda z: -2 * z * np.exp(-z * z),
    "sin": np.cos,
    "cos": lambda z: -np.sin(z),
}
FACTOR_FUNCTIONS = tuple(_VALUES)
"""Kernels know a function by its position here."""
IDENTITY, EXP, LOG, HINGE, TANH, GAUSS, SIN, COS = range(len(FACTOR_FUNCTIONS))

MAX_EXPONENT = 64
"""Whole powers are exported as products, and a larger one overflows float32 beyond 4."""


@dataclass(frozen=True)
class Factor:
    """`function(base) ** exponent`. The base is the index of a feature, or a sum of terms."""

    __pydantic_config__ = STORED

    base: "int | tuple[Term, ...]"
    function: str = "identity"
    exponent: float = 1.0
    limit: float | None = None
    """Keeps `function(base)` from 0 beyond the box: a ceiling if negative, and else a floor."""
    log_floor: float | None = None
    """The same for the argument of a logarithm."""

    def __post_init__(self) -> None:
        check_choice("function", self.function, FACTOR_FUNCTIONS)
        if not 0 < abs(self.exponent) <= MAX_EXPONENT:
            raise InputError(f"an exponent must lie within ±{MAX_EXPONENT} and not be 0")
        if self.log_floor is not None and not (self.function == "log" and self.log_floor > 0):
            raise InputError("only a logarithm has a floor, which must lie above 0")
        is_feature = isinstance(self.base, int | np.integer)
        object.__setattr__(self, "base", int(self.base) if is_feature else tuple(self.base))  # type: ignore[arg-type]
        object.__setattr__(self, "exponent", float(self.exponent))


@dataclass(frozen=True)
class Term:
    """`coefficient` times the product of `factors`. With no factor, it is a constant."""

    __pydantic_config__ = STORED

    coefficient: float
    factors: tuple[Factor, ...] = ()

    def __post_init__(self) -> None:
        if not math.isfinite(self.coefficient):
            raise InputError("a coefficient must be finite")
        object.__setattr__(self, "coefficient", float(self.coefficient))
        object.__setattr__(self, "factors", tuple(self.factors))


Terms = tuple[Term, ...]


def walk(terms: Terms) -> Iterator[Term | Factor]:
    """Every term and factor at any depth, each before its parts."""
    for term in terms:
        yield term
        for factor in term.factors:
            yield factor
            if not isinstance(factor.base, int):
                yield from walk(factor.base)


def count_symbols(terms: Terms) -> int:
    """Numbers other than ±1, column mentions, function calls and powers, as they are printed.

    A power and its exponent are one symbol, so x^2 costs as much as x*x, and 1/x as much as x.
    A Gaussian is printed as exp(-z^2), which has two.
    """
    total = 0
    for part in walk(terms):
        if isinstance(part, Term):
            total += abs(part.coefficient) not in (0, 1)
        else:
            total += isinstance(part.base, int)
            total += abs(part.exponent) != 1
            total += {"identity": 0, "gauss": 2}.get(part.function, 1)
    return total


def constants(terms: Terms) -> list[Term | Factor]:
    """The terms whose coefficient is a parameter, and the factors whose exponent is one."""
    return list(filter(_is_fitted, walk(terms)))


def _is_fitted(part: Term | Factor) -> bool:
    if isinstance(part, Term):
        return abs(part.coefficient) not in (0, 1)
    return not (2 * part.exponent).is_integer()


def count_parameters(terms: Terms) -> int:
    """Coefficients other than ±1, and exponents that products and square roots cannot give."""
    return len(constants(terms))


def depth(terms: Terms) -> int:
    """How many sums lie one inside another, below this one."""
    inner = [factor.base for term in terms for factor in term.factors]
    return max((1 + depth(base) for base in inner if not isinstance(base, int)), default=0)


def evaluate(terms: Terms, features: Floats) -> Floats:
    """The sum's value in each row of `features`, which is (rows, features)."""
    total = np.zeros(len(features))
    for term in terms:
        product: Any = term.coefficient
        for factor in term.factors:
            value = _stages(factor, features)[1]
            if abs(factor.exponent) != 1:
                value = value ** abs(factor.exponent)
            product = product * value if factor.exponent > 0 else product / value
        total += product
    return total


def _stages(factor: Factor, features: Floats) -> tuple[Floats, Floats]:
    """The argument of the factor's function, and the value that is raised to its exponent."""
    base = factor.base
    argument = features[:, base] if isinstance(base, int) else evaluate(base, features)
    if factor.log_floor is not None:
        argument = np.maximum(argument, factor.log_floor)
    value = _VALUES[factor.function](argument)
    if factor.limit is not None:
        value = (np.minimum if factor.limit < 0 else np.maximum)(value, factor.limit)
    return argument, value


def gradients(terms: Terms, features: Floats, outer: Floats | float = 1.0) -> Iterator[Floats]:
    """`outer` times the sum's derivative by each of its `constants`, for rows inside the box."""
    for term in terms:
        stages = [_stages(factor, features) for factor in term.factors]
        powers = [value**f.exponent for f, (_, value) in zip(term.factors, stages, strict=True)]
        whole = math.prod(powers, start=outer * np.ones(len(features)))
        if _is_fitted(term):
            yield whole
        for at, (factor, (argument, value)) in enumerate(zip(term.factors, stages, strict=True)):
            if _is_fitted(factor):
                yield term.coefficient * whole * np.log(np.where(value > 0, value, 1.0))
            if not isinstance(factor.base, int):
                others = math.prod(powers[:at] + powers[at + 1 :], start=outer * term.coefficient)
                slope = factor.exponent * value ** (factor.exponent - 1)
                # A root of a hinge has no slope where the hinge is flat.
                slope = np.nan_to_num(slope * _SLOPES[factor.function](argument), posinf=0.0)
                yield from gradients(factor.base, features, others * slope)


def as_expression(terms: Terms) -> Expression:
    """The sum as printers and exporters take it."""
    return add((term.coefficient, _product(term)) for term in terms)


def _product(term: Term) -> Expression | None:
    return monomial((_guarded(factor), factor.exponent) for factor in term.factors)


def _guarded(factor: Factor) -> Expression:
    if factor.limit is None:
        return _applied(factor)
    place = "as a divisor" if factor.exponent < 0 else "under a root"
    return Guard(_applied(factor), factor.limit, place)


def _applied(factor: Factor) -> Expression:
    base = factor.base
    inner = Variable(base) if isinstance(base, int) else as_expression(base)
    match factor.function:
        case "identity":
            return inner
        case "hinge":
            return Clamp(inner, 0.0, None)
        case "gauss":
            return Apply("exp", Add(((-1.0, Power(inner, 2.0)),)))
        case "log" if factor.log_floor is not None:
            return Apply("log", Guard(inner, factor.log_floor, "in a logarithm"))
    return Apply(factor.function, inner)
