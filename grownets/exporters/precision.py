"""A program with its constants in the type that the exported code computes in."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grownets._util.errors import InputError
from grownets.models import program as ops
from grownets.models.program import Instruction, Program


@dataclass(frozen=True)
class Precision:
    kind: type[np.float32] | type[np.float64]

    @property
    def is_single(self) -> bool:
        return self.kind is np.float32

    @property
    def largest(self) -> float:
        return float(np.finfo(self.kind).max)

    @property
    def smallest(self) -> float:
        """The smallest normal number."""
        return float(np.finfo(self.kind).smallest_normal)

    def nearest(self, value: float) -> float:
        if not abs(value) <= self.largest:
            raise InputError(f"the model holds {value}, which does not fit in {self.kind.__name__}")
        return float(self.kind(value))

    def edge(self, value: float) -> float:
        """A limit, which may lie beyond the type's range."""
        return self.nearest(min(max(value, -self.largest), self.largest))

    def down(self, value: float) -> float:
        near = self.edge(value)
        if near <= value or near == -self.largest:
            return near
        return float(np.nextafter(self.kind(near), self.kind(-np.inf)))

    def beside(self, value: float, thresholds: Sequence[float]) -> float:
        """The nearest number of this type that is on the same side of each threshold."""
        near = self.edge(value)
        for threshold in thresholds:
            if value <= threshold < near:
                return self.down(value)
            if near <= threshold < value:
                return -self.down(-value)
        return near

    def literal(self, value: float) -> str:
        """The shortest text that reads back as the nearest number of this type."""
        near = self.nearest(value) + 0.0
        if self.is_single:
            # Unlike str, this does not follow NumPy's print options.
            near = float(np.format_float_scientific(np.float32(near), unique=True))
        return repr(near)


SINGLE = Precision(np.float32)
DOUBLE = Precision(np.float64)


def with_exact_branches(program: Program, precision: Precision) -> Program:
    """The program with tests that choose the model's own piece for every input of the type.

    Pieces need not meet, so no rounding may decide between them. A threshold is rounded down,
    and a test of a log becomes a test of its argument. A fill value, limit or floor that can take
    a tested input's place is rounded so that it stays on its side of each threshold.
    """
    if not any(isinstance(step, ops.Branch) for step in program.steps):
        return program
    logs = {
        step.out: step.value
        for step in program.steps
        if isinstance(step, ops.Call) and step.function == "log"
    }
    thresholds: dict[int, list[float]] = defaultdict(list)
    retested = _retested(program, logs, precision, thresholds)
    steps = []
    for step in reversed(retested.steps):
        if isinstance(step, ops.Read | ops.Limit | ops.Positive) and step.out in thresholds:
            for operand in ops.operands(step):
                thresholds[operand] += thresholds[step.out]
            step = _kept_beside(step, thresholds[step.out], precision)
        steps.append(step)
    return Program(tuple(reversed(steps)), retested.results)


def _retested(
    program: Program,
    logs: Mapping[int, int],
    precision: Precision,
    thresholds: Mapping[int, list[float]],
) -> Program:
    """It adds each tested value's unrounded thresholds to `thresholds`."""

    def change(step: Instruction) -> Instruction:
        if not isinstance(step, ops.Branch):
            return step
        threshold = _last_with_log(step.threshold) if step.value in logs else step.threshold
        below = _retested(step.below, logs, precision, thresholds)
        above = _retested(step.above, logs, precision, thresholds)
        value = logs.get(step.value, step.value)
        thresholds[value].append(threshold)
        return ops.Branch(step.outs, value, precision.down(threshold), below, above)

    return ops.needed(list(map(change, program.steps)), program.results)


def _kept_beside(
    step: ops.Read | ops.Limit | ops.Positive, thresholds: Sequence[float], precision: Precision
) -> Instruction:
    def rounded(value: float | None) -> float | None:
        return None if value is None else precision.beside(value, thresholds)

    if isinstance(step, ops.Read):
        return replace(step, fill=rounded(step.fill))
    if isinstance(step, ops.Limit):
        return replace(step, low=rounded(step.low), high=rounded(step.high))
    return replace(step, floor=precision.beside(step.floor, thresholds))


def _last_with_log(limit: float) -> float:
    """The largest double whose log is at most `limit`, by bisection on its bits."""
    low, high = 0, int(np.float64(np.inf).view(np.int64))
    while high - low > 1:
        middle = (low + high) // 2
        if math.log(np.int64(middle).view(np.float64)) <= limit:
            low = middle
        else:
            high = middle
    return float(np.int64(low).view(np.float64))
