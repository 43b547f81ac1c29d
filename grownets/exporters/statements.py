"""A model's program as statements of any language, in the program's order of operations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import count

from grownets.exporters.language import ATOM, MAX_TERMS, PRODUCT, SUM, Code, Language
from grownets.models import program as ops
from grownets.models.activations.catalogue import exported_function
from grownets.models.encoding import MISSING
from grownets.models.program import Instruction, Program

# A longer value gets a name, so that its statement fits on a line.
_LONGEST_INLINED = 72


class StatementWriter:
    """Gives a name to each value that is long or is read twice, and writes the others in place."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._names = (f"t{number}" for number in count(1))
        self._values: dict[int, Code] = {}
        self._readings: Counter[int] = Counter()

    def statements(
        self, program: Program, targets: Sequence[str], given: Mapping[int, str] | None = None
    ) -> list[str]:
        """Assign the results to `targets`. `given` spells values that the program does not make."""
        self._values = {value: Code(name) for value, name in (given or {}).items()}
        self._readings = Counter(ops.readings(program))
        return self._block(program, targets)

    def _block(self, program: Program, targets: Sequence[str]) -> list[str]:
        lines: list[str] = []
        for step in program.steps:
            if isinstance(step, ops.Branch) and step.outs == program.results:
                return lines + self._branch(step, targets)
            lines += self._step(step, program.results)
        for target, result in zip(targets, program.results, strict=True):
            lines += self._language.assign(target, self._values[result].text)
        return lines

    def _step(self, step: Instruction, results: Sequence[int]) -> list[str]:
        lines: list[str] = []
        if isinstance(step, ops.Branch):
            names = [next(self._names) for _ in step.outs]
            self._values.update(zip(step.outs, map(Code, names), strict=True))
            lines = [line for name in names for line in self._language.declare(name)]
            return lines + self._branch(step, names)
        if isinstance(step, ops.Softmax):
            return self._softmax(step)
        value = self._expression(step, lines)
        is_short = len(value.text) <= _LONGEST_INLINED or step.out in results
        is_cell = isinstance(step, ops.Read) and step.fill is None
        if not (is_cell or (is_short and self._readings[step.out] == 1)):
            value = self._named(value.text, lines)
        self._values[step.out] = value
        return lines

    def _named(self, text: str, lines: list[str]) -> Code:
        name = next(self._names)
        lines += self._language.define(name, text)
        return Code(name)

    def _operand(self, value: int, precedence: int = SUM) -> str:
        return self._values[value].operand(precedence)

    def _expression(self, step: Instruction, lines: list[str]) -> Code:
        call = self._language.call
        number = self._language.number
        match step:
            case ops.Read(_, column, fill):
                cell = f"x[{column}]"
                return Code(cell if fill is None else call("filled", cell, number(fill)))
            case ops.Indicator(_, column, level) if level == MISSING:
                return Code(call("is_missing", f"x[{column}]"))
            case ops.Indicator(_, column, level):
                return Code(call("is_level", f"x[{column}]", number(level)))
            case ops.Limit(_, value, low, high):
                edge = self._language.precision.edge
                edges = [number(edge(each)) for each in (low, high) if each is not None]
                kind = "at_most" if low is None else "at_least" if high is None else "clamp"
                return Code(call(kind, self._operand(value), *edges))
            case ops.Positive(_, value, floor):
                return Code(call("positive", self._operand(value), number(floor)))
            case ops.Product(_, left, right):
                factors = self._operand(left, PRODUCT), self._operand(right, ATOM)
                return Code(" * ".join(factors), PRODUCT)
            case ops.Quotient(_, left, right):
                return self._language.quotient(self._values[left], self._values[right])
            case ops.FractionalPower(_, value, 0.5):
                return Code(call("sqrt", self._operand(value)))
            case ops.FractionalPower(_, value, exponent):
                return Code(call("pow", self._operand(value), number(exponent)))
            case ops.Call(_, name, value, slope):
                function = exported_function(name, slope)
                constants = [number(slope)] if function.has_slope else []
                return Code(call(function.name, self._operand(value), *constants))
        assert isinstance(step, ops.Sum)
        return self._sum(step, lines)

    def _sum(self, step: ops.Sum, lines: list[str]) -> Code:
        number = self._language.number
        terms = []
        for weight, value in zip(step.weights, step.values, strict=True):
            if abs(weight) == 1:
                terms.append((weight, self._operand(value, PRODUCT)))
            else:
                factor = self._operand(value, ATOM)
                terms.append((weight, f"{number(abs(weight))} * {factor}"))
        if step.constant or not terms:
            # The first two terms commute exactly, and x - 2 reads better than -2 + x.
            place = 1 if step.weights == (1,) and step.constant < 0 else 0
            terms.insert(place, (step.constant, number(abs(step.constant))))
        sign, term = terms[0]
        text = f"-{term}" if sign < 0 else term
        for at, (sign, term) in enumerate(terms[1:], 1):
            if at % MAX_TERMS == 0:
                text = self._named(text, lines).text
            text += f" {'-' if sign < 0 else '+'} {term}"
        is_product = len(terms) == 1 and terms[0][0] >= 0
        return Code(text, PRODUCT if is_product else SUM)

    def _softmax(self, step: ops.Softmax) -> list[str]:
        lines: list[str] = []
        call = self._language.call
        scores = [
            text if text.isidentifier() else self._named(text, lines).text
            for text in map(self._operand, step.values)
        ]
        top = reduce(lambda a, b: self._named(call("at_least", a, b), lines).text, scores)
        weights = [self._named(call("exp", f"{score} - {top}"), lines).text for score in scores]
        total = self._named(" + ".join(weights), lines).text
        for out, weight in zip(step.outs, weights, strict=True):
            self._values[out] = Code(f"{weight} / {total}", PRODUCT)
        return lines

    def _branch(self, step: ops.Branch, targets: Sequence[str]) -> list[str]:
        test = f"{self._operand(step.value)} <= {self._language.number(step.threshold)}"
        below, above = self._block(step.below, targets), self._block(step.above, targets)
        return self._language.branch(test, below, above)
