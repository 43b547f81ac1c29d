"""A model as it is written down: a small expression tree, which any printer can write."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grownets.models.activations.catalogue import Activation


@dataclass(frozen=True)
class Variable:
    """One of the encoding's features before its scaling or, numbered after them, a hidden unit."""

    node: int


@dataclass(frozen=True)
class Verbatim:
    """Text that is already in the printer's notation."""

    text: str


@dataclass(frozen=True)
class Add:
    """The sum of `weight * term`. A term of None leaves its weight as a constant."""

    terms: "tuple[tuple[float, Expression | None], ...]"


@dataclass(frozen=True)
class Multiply:
    factors: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Divide:
    numerator: "Expression"
    denominator: "Expression"


@dataclass(frozen=True)
class Power:
    base: "Expression"
    exponent: float


@dataclass(frozen=True)
class Apply:
    """cos, or the function of an activation, such as exp, log, relu, tanh, gauss or sin."""

    function: str
    argument: "Expression"
    slope: float = 0.0


@dataclass(frozen=True)
class Clamp:
    """`argument`, clamped to the limits that are not None."""

    argument: "Expression"
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Guard:
    """`argument`, kept short of a singularity. Printers state it below the equations."""

    argument: "Expression"
    limit: float
    """A negative limit is a ceiling, and any other a floor."""
    place: str
    """Where the argument stands, such as "in a logarithm"."""

    @property
    def clamp(self) -> Clamp:
        if self.limit < 0:
            return Clamp(self.argument, None, self.limit)
        return Clamp(self.argument, self.limit, None)


Expression = Variable | Verbatim | Add | Multiply | Divide | Power | Apply | Clamp | Guard


class Equations(NamedTuple):
    """Each output before the link, and each hidden unit's activation and net input."""

    scores: Sequence[Expression]
    hidden: Sequence[tuple[Activation, Expression]] = ()


class Cases(NamedTuple):
    """`below` where the feature is at most `threshold`, else `above`."""

    feature: int
    threshold: float
    below: "Equations | Cases"
    above: "Equations | Cases"


def add(terms: Iterable[tuple[float, Expression | None]]) -> Expression:
    """A sum without its zero terms, or its only term if that has the weight 1."""
    kept = tuple((float(weight), term) for weight, term in terms if weight != 0)
    match kept:
        case [(1, only)] if only is not None:
            return only
    return Add(kept)


def constant(value: float) -> Expression:
    return add([(value, None)])


def shifted(value: Expression, shift: float) -> Expression:
    return add([(1, value), (-shift, None)])


def monomial(powers: Iterable[tuple[Expression, float]]) -> Expression | None:
    """The product of each base to its exponent, or None if all exponents are 0.

    The factors with a negative exponent form a denominator.
    """
    above: list[Expression] = []
    below: list[Expression] = []
    for base, exponent in powers:
        if exponent != 0:
            side = above if exponent > 0 else below
            side.append(base if abs(exponent) == 1 else Power(base, abs(exponent)))
    if below:
        return Divide(_product(above), _product(below))
    return _product(above) if above else None


def _product(factors: Sequence[Expression]) -> Expression:
    if len(factors) > 1:
        return Multiply(tuple(factors))
    return factors[0] if factors else constant(1)


def activated(activation: Activation, net: Expression) -> Expression:
    if activation.clips:
        net = Clamp(net, activation.low, activation.high)
    if activation.name != "identity":
        net = Apply(activation.name, net, activation.slope)
    return add([(activation.scale, net), (activation.offset, None)])
