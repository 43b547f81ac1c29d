"""A model's program: the ordered operations of one evaluation.

Every step writes numbered values, once, from values written before it. `operations` and the
exporters read the program, so they agree on what the model computes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from grownets.models.activations.catalogue import Activation
from grownets.models.box import Box
from grownets.models.encoding import Encoding
from grownets.models.link import Link


@dataclass(frozen=True)
class Read:
    """`x[column]`, or `fill` for a missing value."""

    out: int
    column: int
    fill: float | None


@dataclass(frozen=True)
class Indicator:
    """1 if `x[column]` is `level` (NaN for `MISSING`), else 0."""

    out: int
    column: int
    level: int


@dataclass(frozen=True)
class Limit:
    """`value` clamped to the limits that are not None."""

    out: int
    value: int
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Positive:
    """`value`, or `floor` where that is zero or less."""

    out: int
    value: int
    floor: float


@dataclass(frozen=True)
class Sum:
    """`constant + weights[0]*values[0] + ...` from the left. A weight of ±1 is no product."""

    out: int
    constant: float
    weights: tuple[float, ...]
    values: tuple[int, ...]


@dataclass(frozen=True)
class Product:
    out: int
    left: int
    right: int


@dataclass(frozen=True)
class Quotient:
    out: int
    left: int
    right: int


@dataclass(frozen=True)
class FractionalPower:
    """`value ** exponent`. The exponent is positive, and not a whole number."""

    out: int
    value: int
    exponent: float


@dataclass(frozen=True)
class Call:
    """One of the activations' `FUNCTIONS`."""

    out: int
    function: str
    value: int
    slope: float = 0.0


@dataclass(frozen=True)
class Softmax:
    """exp(value - largest value), divided by the sum of those."""

    outs: tuple[int, ...]
    values: tuple[int, ...]


@dataclass(frozen=True)
class Branch:
    """The results of `below` if `value <= threshold`, else those of `above`."""

    outs: tuple[int, ...]
    value: int
    threshold: float
    below: "Program"
    above: "Program"


_Scalar = Read | Indicator | Limit | Positive | Sum | Product | Quotient | FractionalPower | Call
Instruction = _Scalar | Softmax | Branch


@dataclass(frozen=True)
class Program:
    steps: tuple[Instruction, ...]
    results: tuple[int, ...]

    @property
    def operations(self) -> int:
        """Arithmetic operations and calls on the longest path. Comparisons are free."""
        return sum(map(_operations, self.steps))


def written(step: Instruction) -> tuple[int, ...]:
    return step.outs if isinstance(step, Softmax | Branch) else (step.out,)


def operands(step: Instruction) -> tuple[int, ...]:
    """The values that a step reads, once for each reading. A branch's sides count."""
    match step:
        case Read() | Indicator():
            return ()
        case Sum() | Softmax():
            return step.values
        case Product() | Quotient():
            return (step.left, step.right)
        case Branch():
            return (step.value, *readings(step.below), *readings(step.above))
    return (step.value,)


def readings(program: Program) -> list[int]:
    return [*(value for step in program.steps for value in operands(step)), *program.results]


def needed(steps: Sequence[Instruction], results: Iterable[int]) -> Program:
    """The program of those steps that the results depend on."""
    results = tuple(results)
    wanted = set(results)
    kept = []
    for step in reversed(steps):
        if not wanted.isdisjoint(written(step)):
            if isinstance(step, Branch) and not wanted.issuperset(step.outs):
                step = _narrowed(step, [at for at, out in enumerate(step.outs) if out in wanted])
            wanted.update(operands(step))
            kept.append(step)
    return Program(tuple(reversed(kept)), results)


def inlined(branch: Branch, side: Program) -> list[Instruction]:
    """The steps that replace a branch where it is known to take this side."""
    pairs = zip(branch.outs, side.results, strict=True)
    return [*side.steps, *(Limit(out, result, None, None) for out, result in pairs)]


def _narrowed(step: Branch, kept: Sequence[int]) -> Branch:
    below, above = (
        needed(side.steps, [side.results[at] for at in kept]) for side in (step.below, step.above)
    )
    return Branch(tuple(step.outs[at] for at in kept), step.value, step.threshold, below, above)


def elementary(program: Program) -> Program:
    """The program with each quotient as a * (1 / b), and each fractional power as exp(p log x).

    Only formulas have those steps, and they have no branches.
    """
    numbers = count(max(readings(program), default=0) + 1)
    steps: list[Instruction] = []
    for step in program.steps:
        match step:
            case Quotient(out, left, right):
                reciprocal = next(numbers)
                steps += [Call(reciprocal, "inv", right), Product(out, left, reciprocal)]
            case FractionalPower(out, value, exponent):
                log = Call(next(numbers), "log", value)
                scaled = Sum(next(numbers), 0.0, (exponent,), (log.out,))
                steps += [log, scaled, Call(out, "exp", scaled.out)]
            case _:
                steps.append(step)
    return Program(tuple(steps), program.results)


def _operations(step: Instruction) -> int:
    match step:
        case Sum():
            additions = max(len(step.values) - (step.constant == 0), 0)
            return additions + sum(abs(weight) != 1 for weight in step.weights)
        case Product() | Quotient() | FractionalPower() | Call():
            return 1
        case Softmax():
            return 4 * len(step.values) - 1
        case Branch():
            return max(step.below.operations, step.above.operations)
    return 0


class Builder:
    """Collects steps. Each method returns the number of the value that it computes."""

    def __init__(self, parent: "Builder | None" = None) -> None:
        self._numbers: count[int] = count() if parent is None else parent._numbers
        self._steps: list[Instruction] = []

    def program(self, results: Iterable[int]) -> Program:
        return needed(self._steps, results)

    def sum(self, constant: float, terms: Iterable[tuple[float, int]]) -> int:
        pairs = [(float(weight), value) for weight, value in terms if weight != 0]
        weights = tuple(weight for weight, _ in pairs)
        values = tuple(value for _, value in pairs)
        if constant == 0 and weights == (1,):
            return values[0]
        return self._add(Sum(next(self._numbers), float(constant), weights, values))

    def product(self, left: int, right: int) -> int:
        return self._add(Product(next(self._numbers), left, right))

    def quotient(self, left: int, right: int) -> int:
        return self._add(Quotient(next(self._numbers), left, right))

    def fractional_power(self, value: int, exponent: float) -> int:
        return self._add(FractionalPower(next(self._numbers), value, exponent))

    def limit(self, value: int, low: float, high: float) -> int:
        return self._add(Limit(next(self._numbers), value, float(low), float(high)))

    def feature(self, encoding: Encoding, feature: int, clamp: Box | None = None) -> int:
        """One of the encoding's features, before its scaling."""
        index, level = encoding.features[feature]
        if level is not None:
            return self._add(Indicator(next(self._numbers), index, level))
        column = encoding.columns[index]
        value = self._add(Read(next(self._numbers), index, column.fill))
        if clamp is not None:
            value = self.limit(value, clamp.low[index], clamp.high[index])
        if column.log_floor is None:
            return value
        if clamp is None or clamp.low[index] <= 0:
            value = self._add(Positive(next(self._numbers), value, column.log_floor))
        return self._add(Call(next(self._numbers), "log", value))

    def activation(self, activation: Activation, value: int) -> int:
        if activation.clips:
            value = self._add(Limit(next(self._numbers), value, activation.low, activation.high))
        if activation.name != "identity":
            value = self._add(Call(next(self._numbers), activation.name, value, activation.slope))
        return self.sum(activation.offset, [(activation.scale, value)])

    def link(self, link: Link, scores: Sequence[int]) -> tuple[int, ...]:
        values = tuple(map(self.activation, link.activations, scores))
        if not link.softmax:
            return values
        outs = tuple(next(self._numbers) for _ in values)
        self._steps.append(Softmax(outs, values))
        return outs

    def branch(
        self, value: int, threshold: float, below: Program, above: Program
    ) -> tuple[int, ...]:
        """Choose between two programs that child builders made."""
        outs = tuple(next(self._numbers) for _ in below.results)
        self._steps.append(Branch(outs, value, float(threshold), below, above))
        return outs

    def _add(self, step: _Scalar) -> int:
        self._steps.append(step)
        return step.out
