"""From a program without branches to a graph.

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
    Graph,
    InputNode,
    Node,
    ProductNode,
    Scaling,
    SumNode,
    sources,
)
from grownets.models import program as ops
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import Activation
from grownets.models.graph import ancestors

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


def cheapest_graph(program: ops.Program, inputs: Sequence[Scaling], cell: Cell) -> Graph:
    """With polynomials nested as in the program, or multiplied out if that takes less code.

    Nesting saves multiplications, but here each inner sum must also be shifted and saturated.
    """
    nested = _GraphBuilder(inputs, cell).graph(program)
    if not any(isinstance(node, ProductNode) for node in nested.nodes):
        return nested
    try:
        expanded = _ExpandingBuilder(inputs, cell, _cost(nested)).graph(program)
    except _TooManyTerms:
        return nested
    return min(nested, expanded, key=_cost)


def _cost(graph: Graph) -> int:
    """In links, which take about four instructions on a Cortex-M0. So does a product."""
    return sum(3 + len(node.sources) if isinstance(node, SumNode) else 1 for node in graph.nodes)


class _GraphBuilder:
    def __init__(self, inputs: Sequence[Scaling], cell: Cell) -> None:
        self._inputs = inputs
        self._cell = cell
        self._rng = np.random.default_rng(0)
        self._nodes: list[Node] = []
        self._samples: dict[int, Floats] = {}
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
        for form in [self._with_nodes(forms[result]) for result in program.results]:
            self._sum(form)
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
        self._samples[len(self._nodes)] = samples
        self._nodes.append(node)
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

    def _with_nodes(self, form: _Form) -> _Form:
        """The form in terms of nodes alone."""
        return form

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
        form = self._with_nodes(form)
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


class _TooManyTerms(Exception):
    pass


class _ExpandingBuilder(_GraphBuilder):
    """Multiplies polynomials of the inputs out, about the centre of the piece.

    In a form, a negative number stands for a monomial. It gets a node only when a sum reads it.
    """

    def __init__(self, inputs: Sequence[Scaling], cell: Cell, max_monomials: int) -> None:
        super().__init__(inputs, cell)
        self._max_monomials = max_monomials
        self._factors: dict[int, tuple[int, ...]] = {}
        self._numbers: dict[tuple[int, ...], int] = {}
        self._made: dict[tuple[int, ...], int] = {}

    def _input(self, column: int, level: int | None) -> _Form:
        form = super()._input(column, level)
        if not form.terms:
            return form
        (node,) = form.terms
        low, high = self._exact_ranges[node]
        middle = (low + high) / 2
        if level is None and abs(middle) > (high - low) / 8:
            node = self._factor(_Form(-middle, form.terms))[1]
            self._exact_ranges[node] = (low - middle, high - middle)
            form = _Form(form.constant + middle, {node: Fraction(1)})
        elif not self._fills_its_integers(node):
            node = self._factor(_single(node))[1]
            self._exact_ranges[node] = (low, high)
            form = _Form(form.constant, {node: Fraction(1)})
        self._factors[node] = (node,)
        self._made[(node,)] = node
        return form

    def _product(self, left: _Form, right: _Form) -> _Form:
        if not left.terms.keys() | right.terms.keys() <= self._factors.keys():
            return super()._product(self._with_nodes(left), self._with_nodes(right))
        parts = [(left.constant, right), (right.constant, _Form(Fraction(0), left.terms))]
        for first, weight in left.terms.items():
            terms = {self._monomial(first, second): each for second, each in right.terms.items()}
            parts.append((weight, _Form(Fraction(0), terms)))
        return _combined(0, parts)

    def _monomial(self, first: int, second: int) -> int:
        factors = tuple(sorted(self._factors[first] + self._factors[second]))
        if factors not in self._numbers:
            if len(self._numbers) >= self._max_monomials:
                raise _TooManyTerms
            self._numbers[factors] = -1 - len(self._numbers)
            self._factors[self._numbers[factors]] = factors
        return self._numbers[factors]

    def _with_nodes(self, form: _Form) -> _Form:
        """Lower degrees come first, because higher ones are made from them."""
        monomials = sorted(
            (at for at in form.terms if at < 0), key=lambda at: len(self._factors[at])
        )
        nodes = {at: self._node(self._factors[at]) for at in monomials}
        parts = [(weight, _single(nodes.get(at, at))) for at, weight in form.terms.items()]
        return _combined(form.constant, parts)

    def _node(self, factors: tuple[int, ...]) -> int:
        """The product of two monomials that exist already, where there are such."""
        if factors not in self._made:
            powers = Counter(factors)
            nearby = (each for each in self._made if powers.keys() >= set(each))
            divisors = [each for each in nearby if Counter(each) <= powers]
            rests = {each: tuple((powers - Counter(each)).elements()) for each in divisors}
            best = max(divisors, key=lambda each: (rests[each] in self._made, len(each)))
            left, right = self._made[best], self._node(rests[best])
            samples = self._samples[left] * self._samples[right]
            self._made[factors] = self._add(ProductNode(left, right), samples)
        return self._made[factors]


def _sorted_graph(nodes: Sequence[Node], outputs: int) -> Graph:
    """The nodes that reach an output, by depth and then by kind."""
    first_output = len(nodes) - outputs
    needed = ancestors(range(first_output, len(nodes)), lambda at: sources(nodes[at]))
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
