"""The one formula printer. It writes plain text, and a subclass changes the notation."""

from enum import IntEnum

from grownets.models.activations.catalogue import exported_function
from grownets.models.encoding import MISSING, Encoding
from grownets.models.expression import (
    Add,
    Apply,
    Clamp,
    Divide,
    Expression,
    Guard,
    Multiply,
    Power,
    Variable,
    Verbatim,
    constant,
)
from grownets.models.text import coefficient, name, printable


class Precedence(IntEnum):
    """How tightly an expression binds."""

    SUM = 0
    PRODUCT = 1
    POWER = 2
    ATOM = 3


class Printer:
    """Decides the signs, the brackets and the features' names for every notation."""

    minus = "-"
    times = "*"
    is_missing = "is missing"
    indicator = "[{}]"

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.names = [self._feature(*feature) for feature in encoding.features]
        """The text of each `Variable`. A caller appends the names of any hidden units."""
        self.guards: dict[str, list[Guard]] = {}
        """The guards that were met and left unwritten, by the text of their argument."""

    def __call__(self, expression: Expression) -> str:
        match expression:
            case Variable(node):
                return self.names[node]
            case Verbatim(text):
                return text
            case Add():
                return " ".join(self.terms(expression))
            case Multiply(factors):
                return self.product([self.operand(each, Precedence.PRODUCT) for each in factors])
            case Divide(numerator, denominator):
                return self.ratio(numerator, denominator)
            case Guard(argument):
                text = self(argument)
                if expression not in self.guards.setdefault(text, []):
                    self.guards[text].append(expression)
                return text
            case Power(base, 0.5):
                return self.function("sqrt", self(base))
            case Power(base, exponent):
                return self.power(self.operand(base, Precedence.ATOM), exponent)
            case Apply(function, argument, slope):
                return self.function(function, self(argument), slope)
            case Clamp(argument, low, high):
                text = self(argument)
                if low is not None:
                    text = self.function("max", f"{text}, {self.number(low)}")
                if high is not None:
                    text = self.function("min", f"{text}, {self.number(high)}")
                return text

    def terms(self, expression: Expression) -> list[str]:
        """The signed terms, between which a line may break: ["2", "- 3*x"] for 2 - 3*x."""
        if not isinstance(expression, Add):
            return [self(expression)]
        parts: list[str] = []
        for weight, term in expression.terms:
            if parts:
                sign = f"{self.minus} " if weight < 0 else "+ "
            else:
                sign = self.minus if weight < 0 else ""
            parts.append(sign + self._weighted(abs(weight), term))
        return parts or ["0"]

    def operand(self, expression: Expression, needed: Precedence) -> str:
        """In brackets only if it binds more loosely than its place needs."""
        text = self(expression)
        return self.bracket(text) if _precedence(expression) < needed else text

    def guard_rule(self, guard: Guard, number: str = "{}") -> str:
        """Such as "at least 0.01 in a logarithm". `number` is the template for the limit."""
        side = "at most" if guard.limit < 0 else "at least"
        return f"{side} {number.format(self.number(guard.limit))} {guard.place}"

    def _weighted(self, weight: float, term: Expression | None) -> str:
        if term is None:
            return self.number(weight)
        if isinstance(term, Divide) and term.numerator == constant(1):
            return self.ratio(constant(weight), term.denominator)
        text = self.operand(term, Precedence.PRODUCT)
        return text if weight == 1 else self.product([self.number(weight), text])

    def _feature(self, index: int, level: int | None) -> str:
        column = self.column(index)
        if level is None:
            return self.function("log", column) if self.encoding.columns[index].logged else column
        test = self.is_missing if level == MISSING else f"= {self.level(index, level)}"
        return self.indicator.format(f"{column} {test}")

    # The methods below are the notation.

    def number(self, value: float) -> str:
        return coefficient(value)

    def column(self, index: int) -> str:
        return name(self.encoding.columns[index].name)

    def level(self, index: int, level: int) -> str:
        return printable(self.encoding.level_name(index, level))

    def bracket(self, text: str) -> str:
        return f"({text})"

    def product(self, factors: list[str]) -> str:
        return self.times.join(factors)

    def ratio(self, numerator: Expression, denominator: Expression) -> str:
        above = self.operand(numerator, Precedence.PRODUCT)
        return f"{above}/{self.operand(denominator, Precedence.POWER)}"

    def power(self, base: str, exponent: float) -> str:
        return f"{base}^{self.number(exponent)}"

    def function(self, function: str, argument: str, slope: float = 0.0) -> str:
        if slope and exported_function(function, slope).has_slope:
            argument += f", slope={self.number(slope)}"
        return f"{function}({argument})"


def _precedence(expression: Expression) -> Precedence:
    match expression:
        case Add([]):
            return Precedence.ATOM
        case Add([(weight, term)]) if weight > 0:
            return Precedence.ATOM if term is None else Precedence.PRODUCT
        case Add():
            return Precedence.SUM
        case Multiply() | Divide():
            return Precedence.PRODUCT
        case Power(_, exponent) if exponent != 0.5:
            return Precedence.POWER
        case Guard(argument):
            return _precedence(argument)
    return Precedence.ATOM


class _LabelPrinter(Printer):
    indicator = "{}"

    def column(self, index: int) -> str:
        return self.encoding.columns[index].name

    def level(self, index: int, level: int) -> str:
        return self.encoding.level_name(index, level)


def feature_labels(encoding: Encoding) -> list[str]:
    """The features' names for tables and figures, without the quoting that a formula needs."""
    return _LabelPrinter(encoding).names
