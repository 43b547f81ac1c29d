"""From a model's equations to the steps of its program."""

import math
from collections.abc import Mapping
from functools import reduce

from grownets.models.activations.catalogue import Activation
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
    constant,
)
from grownets.models.program import Builder

_SINE = Activation("sin")


def lower(
    builder: Builder, body: Equations | Cases, nodes: Mapping[int, int], first_hidden: int
) -> tuple[int, ...]:
    """Add the steps of `body`, and give its scores. `nodes` has the value of each used feature."""
    if isinstance(body, Cases):
        sides = []
        for side in (body.below, body.above):
            child = Builder(builder)
            sides.append(child.program(lower(child, side, nodes, first_hidden)))
        return builder.branch(nodes[body.feature], body.threshold, *sides)
    value = _Lowering(builder, nodes)
    for node, (activation, net) in enumerate(body.hidden, first_hidden):
        value.known[Variable(node)] = builder.activation(activation, value(net))
    return tuple(map(value, body.scores))


class _Lowering:
    """Gives the number of an expression's value. Equal expressions are computed once."""

    def __init__(self, builder: Builder, nodes: Mapping[int, int]) -> None:
        self._builder = builder
        self.known: dict[Expression, int] = {Variable(node): nodes[node] for node in nodes}

    def __call__(self, expression: Expression) -> int:
        if expression not in self.known:
            self.known[expression] = self._steps(expression)
        return self.known[expression]

    def _steps(self, expression: Expression) -> int:
        builder = self._builder
        match expression:
            case Add(terms):
                total = sum(weight for weight, term in terms if term is None)
                weighted = [self._term(weight, term) for weight, term in terms if term is not None]
                return builder.sum(total, weighted)
            case Multiply(factors):
                return reduce(builder.product, map(self, factors))
            case Divide(numerator, denominator):
                return builder.quotient(self(numerator), self(denominator))
            case Power(base, exponent):
                return self._power(base, exponent)
            case Guard():
                return self(expression.clamp)
            case Apply("cos", argument):
                return builder.activation(_SINE, builder.sum(math.pi / 2, [(1, self(argument))]))
            case Apply(function, argument, slope):
                return builder.activation(Activation(function, slope), self(argument))
            case Clamp(argument, low, high):
                clamp = Activation("identity", low=low, high=high)
                return builder.activation(clamp, self(argument))
        raise TypeError(f"{expression} has no value")

    def _term(self, weight: float, term: Expression) -> tuple[float, int]:
        """2 / x takes one step less than 2 * (1 / x)."""
        if isinstance(term, Divide) and term.numerator == constant(1):
            return math.copysign(1.0, weight), self(Divide(constant(abs(weight)), term.denominator))
        return weight, self(term)

    def _power(self, base: Expression, exponent: float) -> int:
        """Whole powers go by repeated squaring, so their base may be negative."""
        builder = self._builder
        if exponent < 0:
            return self(Divide(constant(1), Power(base, -exponent)))
        if exponent != int(exponent):
            return builder.fractional_power(self(base), exponent)
        if exponent <= 1:
            return self(base if exponent else constant(1))
        half = self(Power(base, exponent // 2))
        square = builder.product(half, half)
        return builder.product(square, self(base)) if exponent % 2 else square
