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

    def __post_init__(self) -> None:
        check_choice("function", self.function, FACTOR_FUNCTIONS)
        if not 0 < abs(self.exponent) <= MAX_EXPONENT:
            raise InputError(f"an exponent must lie within ±{MAX_EXPONENT} and not be 0")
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


def count_parameters(terms: Terms) -> int:
    """Coefficients other than ±1, and exponents that products and square roots cannot give."""
    total = 0
    for part in walk(terms):
        if isinstance(part, Term):
            total += abs(part.coefficient) not in (0, 1)
        else:
            total += not (2 * part.exponent).is_integer()
    return total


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
            base = factor.base
            inner = features[:, base] if isinstance(base, int) else evaluate(base, features)
            value = _VALUES[factor.function](inner)
            if abs(factor.exponent) != 1:
                value = value ** abs(factor.exponent)
            product = product * value if factor.exponent > 0 else product / value
        total += product
    return total


def as_expression(terms: Terms) -> Expression:
    """The sum as printers and exporters take it."""
    return add((term.coefficient, _product(term)) for term in terms)


def _product(term: Term) -> Expression | None:
    return monomial((_applied(factor), factor.exponent) for factor in term.factors)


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
        case "cos":
            return Apply("sin", add([(1.0, inner), (math.pi / 2, None)]))
    return Apply(factor.function, inner)
