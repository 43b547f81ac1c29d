"""A rigorous bound on how far exported C is from its model in exact arithmetic.

Each value carries a range that holds its exact value, and a bound on the distance of the computed
value from that. Every operation may err by half a unit in the last place, or by the smallest
normal number. A fused multiply-add leaves out a rounding, so the bound holds for it too.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from grownets.exporters.precision import Precision, with_exact_branches
from grownets.models import program as ops
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import Activation, exported_function
from grownets.models.box import Box
from grownets.models.program import Instruction, Program

LIBRARY_ULPS = 4
"""The error allowed to the C library's exp, log, log1p, pow and tanh."""

# Covers the rounding of the few double operations that compute each error term.
_SLACK = 1 + 2.0**-40

Cell = Mapping[int, tuple[float, float]]


class _Value(NamedTuple):
    low: float
    high: float
    error: float

    @property
    def size(self) -> float:
        """A bound on the magnitude of the exact value and of the computed one."""
        return (max(-self.low, self.high) + self.error) * _SLACK


class _Unbounded(Exception):
    """The code may overflow, or calls a function that the analysis does not cover."""


def rounding_bounds(program: Program, box: Box, precision: Precision) -> list[float] | None:
    """For each output, a bound that holds in all of `box`; None if there is none."""
    worst = [0.0] * len(program.results)
    # The elementary steps round at least as often as the division or power that they stand for.
    program = ops.elementary(program)
    try:
        for steps, cell in _paths(with_exact_branches(program, precision).steps):
            values = _RoundingErrors(box, precision, bool(cell)).run(steps, cell)
            if values is not None:
                worst = list(map(max, worst, (values[at].error for at in program.results)))
    except _Unbounded:
        return None
    return worst


def _paths(steps: Sequence[Instruction]) -> Iterator[tuple[list[Instruction], Cell]]:
    """Each way through the branches, with the range that its tests leave each tested value."""
    for at, step in enumerate(steps):
        if not isinstance(step, ops.Branch):
            continue
        # The model's own threshold lies less than one float32 step above this one.
        reach = step.threshold + abs(step.threshold) * 2.0**-22 + 2.0**-126
        for side, low, high in (
            (step.below, -math.inf, reach),
            (step.above, step.threshold, math.inf),
        ):
            for rest, cell in _paths([*ops.inlined(step, side), *steps[at + 1 :]]):
                later_low, later_high = cell.get(step.value, (low, high))
                span = max(later_low, low), min(later_high, high)
                yield [*steps[:at], *rest], {**cell, step.value: span}
        return
    yield list(steps), {}


class _RoundingErrors:
    def __init__(self, box: Box, precision: Precision, has_branches: bool) -> None:
        self._box = box
        self._precision = precision
        self._has_branches = has_branches
        self._unit = float(np.finfo(precision.kind).eps) / 2
        self._tiny = precision.smallest
        self._values: dict[int, _Value] = {}

    def run(self, steps: Sequence[Instruction], cell: Cell) -> dict[int, _Value] | None:
        """None if no input of the box takes this path."""
        for step in steps:
            for out, value in zip(ops.written(step), self._results(step), strict=True):
                low, high = cell.get(out, (-math.inf, math.inf))
                if value.low > high or value.high < low or low > high:
                    return None
                self._values[out] = _Value(max(value.low, low), min(value.high, high), value.error)
        return self._values

    def _results(self, step: Instruction) -> list[_Value]:
        values = [self._values[at] for at in ops.operands(step)]
        match step:
            case ops.Read():
                low, high = float(self._box.low[step.column]), float(self._box.high[step.column])
                if self._precision.is_single:
                    # The caller rounds an input. Beside a threshold, a fill value or a limit
                    # that takes its place may be rounded the far way.
                    is_replaced = step.fill is not None or self._has_branches
                    return [self._rounded(low, high, 0.0, 2 if is_replaced else 1)]
                return [_Value(low, high, 0.0)]
            case ops.Indicator():
                return [_Value(0.0, 1.0, 0.0)]
            case ops.Limit():
                return [self._limit(values[0], step.low, step.high)]
            case ops.Positive():
                return [self._positive(values[0], step.floor)]
            case ops.Sum():
                return [self._sum(step, values)]
            case ops.Product():
                return [self._product(*values)]
            case ops.Call():
                return [self._call(step, values[0])]
        return [self._softmax(values)] * len(values)

    def _rounded(self, low: float, high: float, error: float, roundings: float = 1.0) -> _Value:
        """A result whose range was computed in doubles, and which the code then rounds."""
        spread = 2 * LIBRARY_ULPS * 2.0**-52
        low, high = low - abs(low) * spread - 5e-324, high + abs(high) * spread + 5e-324
        size = _Value(low, high, error).size
        if not size < self._precision.largest / 2:
            raise _Unbounded
        return _Value(low, high, (error + roundings * (self._unit * size + self._tiny)) * _SLACK)

    def _constant(self, value: float) -> _Value:
        return _Value(value, value, abs(self._precision.edge(value) - value) + self._moved(value))

    def _moved(self, size: float) -> float:
        """Centring a polynomial for float32 rounds each exact coefficient to a double first."""
        return abs(size) * 2.0**-52 if self._precision.is_single else 0.0

    def _limit(self, value: _Value, low: float | None, high: float | None) -> _Value:
        for edge, pick in (low, max), (high, min):
            if edge is not None:
                error = max(value.error, self._constant(edge).error)
                value = _Value(pick(value.low, edge), pick(value.high, edge), error)
        return value

    def _positive(self, value: _Value, floor: float) -> _Value:
        if value.low > value.error:
            return value
        if value.high + value.error <= 0:
            return self._rounded(floor, floor, 0.0, 2)
        raise _Unbounded

    def _product(self, a: _Value, b: _Value) -> _Value:
        corners = [p * q for p in (a.low, a.high) for q in (b.low, b.high)]
        return self._rounded(min(corners), max(corners), a.size * b.error + b.size * a.error)

    def _sum(self, step: ops.Sum, values: Sequence[_Value]) -> _Value:
        total = self._constant(step.constant) if step.constant else None
        for weight, value in zip(step.weights, values, strict=True):
            if abs(weight) != 1:
                term = self._product(self._constant(weight), value)
            else:
                low, high = (value.low, value.high) if weight > 0 else (-value.high, -value.low)
                term = _Value(low, high, value.error + self._moved(value.size))
            if total is not None:
                low, high = total.low + term.low, total.high + term.high
                term = self._rounded(low, high, total.error + term.error)
            total = term
        return total or _Value(0.0, 0.0, 0.0)

    def _call(self, step: ops.Call, z: _Value) -> _Value:
        """The argument's error passes through by the mean value theorem."""
        roundings = exported_function(step.function, step.slope).roundings
        if roundings is None:
            raise _Unbounded
        activation = Activation(step.function, step.slope)
        low, high = ranges.value_range(activation, z.low, z.high)
        computed = np.nextafter([z.low - z.error, z.high + z.error], [-np.inf, np.inf])
        steepest = float(ranges.magnitude(ranges.derivative_range(activation, 1, *computed)))
        carried = steepest * z.error + self._constant(step.slope).error * z.size
        calls, others = roundings
        return self._rounded(float(low), float(high), carried, 2 * LIBRARY_ULPS * calls + others)

    def _softmax(self, scores: Sequence[_Value]) -> _Value:
        """A softmax output. It moves by at most half the largest change of a score."""
        spread = max(score.high for score in scores) - min(score.low for score in scores)
        shifted = self._rounded(-spread, 0.0, 2 * max(score.error for score in scores))
        # An exp above and below the line, the additions and the division, with room for their
        # products.
        roundings = 1.1 * (4 * LIBRARY_ULPS + len(scores) + 1)
        if roundings * self._unit > 0.05:
            raise _Unbounded
        return self._rounded(0.0, 1.0, shifted.error / 2, roundings)
