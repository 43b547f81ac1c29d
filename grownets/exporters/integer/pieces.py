"""From a program's branches to tests on the integer inputs, with a graph for each piece."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from grownets._util.errors import InputError
from grownets.exporters.integer.graph import Fork, Graph, Scaling
from grownets.exporters.integer.lowering import Cell, cheapest_graph
from grownets.exporters.precision import DOUBLE, with_exact_branches
from grownets.models import program as ops
from grownets.models.box import Box
from grownets.models.model import Model


def split_into_pieces(
    model: Model, box: Box, inputs: Sequence[Scaling]
) -> tuple[Fork | int, list[Graph]]:
    """The tests that choose a piece, and the graph of each piece that the box reaches."""
    program = with_exact_branches(ops.elementary(model.program), DOUBLE)
    cell: dict[tuple[int, int | None], tuple[float, float]] = {}
    for column, level in model.encoding.features:
        span = (float(box.low[column]), float(box.high[column]))
        cell[column, level] = span if level is None else (0.0, 1.0)
    pieces = _Pieces(model, inputs, program.results)
    return pieces.split(program.steps, cell, {}), pieces.graphs


class _Pieces:
    def __init__(self, model: Model, inputs: Sequence[Scaling], results: Sequence[int]) -> None:
        self._model = model
        self._inputs = inputs
        self._results = results
        self.graphs: list[Graph] = []

    def split(
        self, steps: Sequence[ops.Instruction], cell: Cell, reach: Mapping[int, tuple[int, int]]
    ) -> Fork | int:
        """`reach` has the integers that the tests so far leave to each column."""
        at = next((at for at, step in enumerate(steps) if isinstance(step, ops.Branch)), None)
        if at is None:
            self.graphs.append(cheapest_graph(ops.needed(steps, self._results), self._inputs, cell))
            return len(self.graphs) - 1
        branch = steps[at]
        assert isinstance(branch, ops.Branch)
        below, above = (
            [*steps[:at], *ops.inlined(branch, side), *steps[at + 1 :]]
            for side in (branch.below, branch.above)
        )
        key, threshold = _tested_input(steps[:at], branch)
        column, level = key
        low, high = cell[key]
        if not low <= threshold < high:
            return self.split(below if threshold >= high else above, cell, reach)
        if level is not None:
            first = self.split(below, {**cell, key: (0.0, 0.0)}, reach)
            second = self.split(above, {**cell, key: (1.0, 1.0)}, reach)
            return Fork(column, level, threshold, 0, first, second)
        offset, scale, limit = self._inputs[column]
        least, most = reach.get(column, (-limit, limit))
        last = math.floor((Fraction(threshold) - Fraction(offset)) / Fraction(scale))
        # A threshold on the box's edge may fall an integer outside it.
        last = min(max(last, -limit), limit - 1)
        if not least <= last < most:
            name = self._model.columns[column]
            raise InputError(f"one of its pieces is narrower than a step of column {name!r}")
        first = self.split(below, {**cell, key: (low, threshold)}, {**reach, column: (least, last)})
        cell = {**cell, key: (threshold, high)}
        second = self.split(above, cell, {**reach, column: (last + 1, most)})
        return Fork(column, None, threshold, last, first, second)


def _tested_input(
    steps: Sequence[ops.Instruction], branch: ops.Branch
) -> tuple[tuple[int, int | None], float]:
    """The input that a branch tests, and the threshold that it amounts to before any clamp."""
    value = branch.value
    threshold = branch.threshold
    for step in reversed(steps):
        if value not in ops.written(step):
            continue
        if isinstance(step, ops.Indicator):
            return (step.column, step.level), threshold
        if isinstance(step, ops.Read):
            return (step.column, None), threshold
        if isinstance(step, ops.Limit):
            if step.low is not None and threshold < step.low:
                threshold = -math.inf
            if step.high is not None and threshold >= step.high:
                threshold = math.inf
        elif not isinstance(step, ops.Positive):
            break
        value = step.value
    raise InputError("its pieces are not chosen by its inputs alone")
