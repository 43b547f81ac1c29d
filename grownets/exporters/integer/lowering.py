"""From a model's program to a graph for each of its pieces.

A value stays a linear form in exact fractions until a clamp, a function or a product needs it. So
chains of sums cost one rounding, and large offsets cancel before anything is rounded.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.exporters.integer.graph import (
    Fork,
    Graph,
    InputNode,
    Node,
    ProductNode,
    Scaling,
    SumNode,
    sources,
)
from grownets.exporters.precision import DOUBLE, with_exact_branches
from grownets.models import program as ops
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import Activation
from grownets.models.box import Box
from grownets.models.model import Model

# Sampled values only decide which factors to centre, so a few suffice.
_SAMPLES = 128

Cell = Mapping[tuple[int, int | None], tuple[float, float]]
"""The range of each number column, and of each level's mark, in one piece."""


class _Form(NamedTuple):
    """A constant plus a weight for each of some nodes."""

    constant: Fraction
    terms: Mapping[int, Fraction]


def _constant(value: float | Fraction) -> _Form:
    return _Form(Fraction(value), {})


def _single(node: int) -> _Form:
    return _Form(Fraction(0), {node: Fraction(1)})


def _combined(constant: float | Fraction, parts: Iterable[tuple[float | Fraction, _Form]]) -> _Form:
    total = Fraction(constant)
    terms: dict[int, Fraction] = {}
    for weight, form in parts:
        factor = Fraction(weight)
        if form.constant:
            total += factor * form.constant
        for node, each in form.terms.items():
            term = factor if each == 1 else factor * each
            terms[node] = terms[node] + term if node in terms else term
    return _Form(total, {node: terms[node] for node in sorted(terms) if terms[node]})


def lower(model: Model, box: Box, inputs: Sequence[Scaling]) -> tuple[Fork | int, list[Graph]]:
    """The tests that choose a piece, and the graph of each piece that the box reaches."""
    program = with_exact_branches(model.program, DOUBLE)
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
            builder = _GraphBuilder(self._model, self._inputs, cell)
            self.graphs.append(builder.graph(ops.needed(steps, self._results)))
            return len(self.graphs) - 1
        branch = steps[at]
        assert isinstance(branch, ops.Branch)
        below, above = (
            [*steps[:at], *side.steps, *_copies(branch.outs, side.results), *steps[at + 1 :]]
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


def _copies(outs: Sequence[int], values: Sequence[int]) -> list[ops.Instruction]:
    return [ops.Limit(out, value, None, None) for out, value in zip(outs, values, strict=True)]


def _tested_input(
    steps: Sequence[ops.Instruction], branch: ops.Branch
) -> tuple[tuple[int, int | None], float]:
    """The input that a branch tests, and the threshold that it amounts to before any clamp."""
    value, threshold = branch.value, branch.threshold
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


class _GraphBuilder:
    def __init__(self, model: Model, inputs: Sequence[Scaling], cell: Cell) -> None:
        self._model = model
        self._inputs = inputs
        self._cell = cell
        self._rng = np.random.default_rng(0)
        self._nodes: list[Node] = []
        self._samples: list[Floats] = []
        self._exact_ranges: dict[int, tuple[Fraction, Fraction]] = {}
        self._known: dict[object, int] = {}

    def graph(self, program: ops.Program) -> Graph:
        forms: dict[int, _Form] = {}
        readings = Counter(ops.readings(program))
        for step in program.steps:
            results = self._results(step, [forms[value] for value in ops.operands(step)])
            for out, form in zip(ops.written(step), results, strict=True):
                # A long sum that many read, as in a linear layer, is computed once.
                is_shared = isinstance(step, ops.Sum) and readings[out] > 2 and len(form.terms) > 2
                forms[out] = _single(self._sum(form)) if is_shared else form
        for result in program.results:
            self._sum(forms[result])
        return _sorted_graph(self._nodes, len(program.results))

    def _results(self, step: ops.Instruction, forms: Sequence[_Form]) -> list[_Form]:
        match step:
            case ops.Read():
                return [self._input(step.column, None)]
            case ops.Indicator():
                return [self._input(step.column, step.level)]
            case ops.Limit(_, _, low, high):
                floor = -math.inf if low is None else low
                return [self._clamp(forms[0], floor, math.inf if high is None else high)]
            case ops.Positive():
                if self._exact_range(forms[0])[0] <= 0:
                    raise InputError("it takes the log of a column whose range reaches zero")
                return [forms[0]]
            case ops.Sum():
                return [_combined(step.constant, zip(step.weights, forms, strict=True))]
            case ops.Product():
                return [self._product(*forms)]
            case ops.Call():
                return [self._call(Activation(step.function, step.slope), forms[0])]
        assert isinstance(step, ops.Softmax)
        return self._softmax(forms)

    def _add(self, node: Node, samples: Floats) -> int:
        self._nodes.append(node)
        self._samples.append(samples)
        return len(self._nodes) - 1

    def _input(self, column: int, level: int | None) -> _Form:
        low, high = self._cell[column, level]
        if low == high:
            return _constant(low)
        offset = self._inputs[column].offset if level is None else 0.0
        key = ("input", column, level)
        if key not in self._known:
            samples = self._rng.uniform(-0.25, 1.25, _SAMPLES).clip(0, 1)
            node = InputNode(column, level, low - offset, high - offset)
            at = self._add(node, node.low + samples * (node.high - node.low))
            self._known[key] = at
            centre = Fraction(offset)
            self._exact_ranges[at] = (Fraction(low) - centre, Fraction(high) - centre)
        return _combined(offset, [(1, _single(self._known[key]))])

    def _exact_range(self, form: _Form) -> tuple[Fraction | float, Fraction | float]:
        """Infinite unless the form reads only inputs."""
        if not form.terms.keys() <= self._exact_ranges.keys():
            return -math.inf, math.inf
        ends = [[w * end for end in self._exact_ranges[node]] for node, w in form.terms.items()]
        return form.constant + sum(map(min, ends)), form.constant + sum(map(max, ends))

    def _sampled(self, form: _Form) -> Floats:
        total = np.full(_SAMPLES, float(form.constant))
        for node, weight in form.terms.items():
            total += float(weight) * self._samples[node]
        return total

    def _sum(
        self,
        form: _Form,
        floor: float = -math.inf,
        ceiling: float = math.inf,
        function: Activation | None = None,
        is_factor: bool = False,
    ) -> int:
        weights = np.array([float(weight) for weight in form.terms.values()])
        senders = np.array(list(form.terms), dtype=np.int64)
        node = SumNode(float(form.constant), weights, senders, floor, ceiling, function, is_factor)
        samples = self._sampled(form).clip(floor, ceiling)
        return self._add(node, samples if function is None else ranges.values(function, samples))

    def _clamp(self, form: _Form, floor: float, ceiling: float) -> _Form:
        if (floor, ceiling) == (-math.inf, math.inf):
            return form
        low, high = self._exact_range(form)
        if floor <= low and high <= ceiling:
            return form
        if high <= floor or low >= ceiling:
            return _constant(floor if high <= floor else ceiling)
        return _single(self._sum(form, floor, ceiling))

    def _call(self, function: Activation, form: _Form) -> _Form:
        if function.name == "relu" and not function.slope:
            return self._clamp(form, 0.0, math.inf)
        if function.name == "square":
            return self._product(form, form)
        if function.name == "cube":
            return self._product(self._product(form, form), form)
        return _single(self._sum(form, function=function))

    def _softmax(self, scores: Sequence[_Form]) -> list[_Form]:
        """The clamps change no value. They give the tables the ranges that are known to hold."""
        scores = [_single(self._sum(score)) if len(score.terms) > 1 else score for score in scores]
        top = scores[0]
        for score in scores[1:]:
            excess = self._clamp(_combined(0, [(1, score), (-1, top)]), 0.0, math.inf)
            top = _combined(0, [(1, top), (1, excess)])
        lags = [self._clamp(_combined(0, [(1, each), (-1, top)]), -math.inf, 0) for each in scores]
        weights = [self._call(Activation("exp"), lag) for lag in lags]
        total = self._clamp(_combined(0, [(1, weight) for weight in weights]), 1.0, len(scores))
        reciprocal = self._call(Activation("inv"), total)
        return [self._clamp(self._product(weight, reciprocal), 0.0, 1.0) for weight in weights]

    def _product(self, left: _Form, right: _Form) -> _Form:
        """(a + A)(b + B) = ab + aB + bA + AB, so only the centred parts A and B are multiplied."""
        if not left.terms or not right.terms:
            fixed, other = (right, left) if left.terms else (left, right)
            return _combined(0, [(fixed.constant, other)])
        a, left = self._centred(left)
        b, right = self._centred(right)
        left_weight, first = self._factor(left)
        right_weight, second = self._factor(right)
        node = ProductNode(min(first, second), max(first, second))
        if node not in self._known:
            self._known[node] = self._add(node, self._samples[first] * self._samples[second])
        product = (left_weight * right_weight, _single(self._known[node]))
        return _combined(a * b, [(a, right), (b, left), product])

    def _centred(self, form: _Form) -> tuple[Fraction, _Form]:
        """An offset and the rest. An offset of under a quarter of the range is not worth a term."""
        samples = self._sampled(form)
        middle = float(samples.min() / 2 + samples.max() / 2)
        offset = Fraction(middle if math.isfinite(middle) else 0)
        for simpler in (form.constant, Fraction(0)):
            if abs(middle - simpler) <= np.ptp(samples) / 4:
                offset = simpler
        return offset, _Form(form.constant - offset, form.terms)

    def _factor(self, form: _Form) -> tuple[Fraction, int]:
        """The form as a weight times a node whose scaling has no offset."""
        first, weight = next(iter(form.terms.items()))
        if len(form.terms) == 1 and not form.constant and self._fills_its_integers(first):
            return weight, first
        form = _combined(0, [(1 / weight, form)])
        key = ("factor", form.constant, *form.terms.items())
        if key not in self._known:
            self._known[key] = self._sum(form, is_factor=True)
        return weight, self._known[key]

    def _fills_its_integers(self, at: int) -> bool:
        node = self._nodes[at]
        if isinstance(node, InputNode) and node.level is None:
            return max(-node.low, node.high) >= self._inputs[node.column].radius / 2
        return not isinstance(node, SumNode)


def _sorted_graph(nodes: Sequence[Node], outputs: int) -> Graph:
    """The nodes that reach an output, by depth and then by kind."""
    first_output = len(nodes) - outputs
    needed = set(range(first_output, len(nodes)))
    for at in reversed(range(len(nodes))):
        if at in needed:
            needed.update(sources(nodes[at]))
    keys: dict[int, tuple[int, str]] = {}
    for at in sorted(needed):
        node = nodes[at]
        depth = 1 + max((keys[source][0] for source in sources(node)), default=0)
        if isinstance(node, SumNode):
            keys[at] = (len(nodes), "output") if at >= first_output else (depth, str(node.function))
        else:
            keys[at] = (depth, "product") if isinstance(node, ProductNode) else (0, "input")
    order = sorted(keys, key=keys.__getitem__)
    places = np.zeros(len(nodes), dtype=np.int64)
    places[order] = np.arange(len(order))
    stages = {key: stage for stage, key in enumerate(sorted({(0, "input"), *keys.values()}))}
    moved = []
    for node in (nodes[at] for at in order):
        if isinstance(node, SumNode):
            node = node._replace(sources=places[node.sources])
        elif isinstance(node, ProductNode):
            node = ProductNode(int(places[node.left]), int(places[node.right]))
        moved.append(node)
    return Graph(moved, [stages[keys[at]] for at in order], outputs)
