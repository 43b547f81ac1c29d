"""A model as plain arrays, for answering one observation at a time."""

from typing import NamedTuple, Protocol

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models import program as p
from grownets.models.activations import catalogue as c
from grownets.models.activations.elementary import sigmoid, tanh
from grownets.models.activations.values import evaluate
from grownets.models.encoding import Encoding

# Kinds of unit that only formulas need, beside the activations' codes.
_PRODUCT = -1
_BRANCH = -2


class _Playable(Protocol):
    @property
    def encoding(self) -> Encoding: ...

    def _as_policy(self) -> "Policy": ...


class Policy(NamedTuple):
    """A network's wiring on the inputs `(x - shift) / scale`, and on a state of `memory` values.

    Nodes number the inputs, the state and then the units. The last units are the outputs, and then
    the next state. A softmax is left out, since it does not change which output is the largest.
    """

    shift: Floats
    scale: Floats
    start: Ints
    source: Ints
    weight: Floats
    bias: Floats
    table: Floats
    memory: int = 0

    @staticmethod
    def of(model: _Playable) -> "Policy":
        if not model.encoding.is_numeric:
            raise InputError("a model with categories or logged inputs cannot play a game")
        return model._as_policy()

    @staticmethod
    def of_program(program: p.Program, inputs: int) -> "Policy":
        return _Translation(inputs).policy(program)

    def nodes(self) -> Floats:
        """Room for `respond` to work in, with the state at its start."""
        return np.zeros(len(self.scale) + self.memory + len(self.bias))


@kernel
def respond(
    shift: Floats,
    scale: Floats,
    start: Ints,
    source: Ints,
    weight: Floats,
    bias: Floats,
    table: Floats,
    memory: int,
    nodes: Floats,
) -> None:
    """Fill `nodes`, which begin with an observation, and move the state on by one step.

    Loose arrays cross from Python fastest.
    """
    inputs = len(scale)
    for node in range(inputs):
        nodes[node] = (nodes[node] - shift[node]) / scale[node]
    for unit in range(len(bias)):
        code, first, z = int(table[unit, c.CODE]), start[unit], bias[unit]
        if code == _PRODUCT:
            z = nodes[source[first]] * nodes[source[first + 1]]
        elif code == _BRANCH:
            z = nodes[source[first + (1 if nodes[source[first]] <= z else 2)]]
        else:
            for link in range(first, start[unit + 1]):
                z += weight[link] * nodes[source[link]]
            low, high = table[unit, c.LOW], table[unit, c.HIGH]
            z = low if z < low else high if z > high else z
            if code == c.SIGMOID:
                z = sigmoid(z)
            elif code == c.TANH:
                z = tanh(z)
            elif code != c.IDENTITY:
                z = evaluate(code, table[unit, c.SLOPE], z)[0]
            z = table[unit, c.SCALE] * z + table[unit, c.OFFSET]
        nodes[inputs + memory + unit] = z
    for at in range(memory):
        nodes[inputs + at] = nodes[len(nodes) - memory + at]


@kernel
def respond_in_turn(policy: Policy, nodes: Floats, x: Floats, out: Floats) -> None:
    """Fill each row of `out` with the outputs for that row of x, one step after another."""
    shift, scale, start, source, weight, bias, table, memory = policy
    first_output = len(nodes) - memory - out.shape[1]
    for row in range(len(x)):
        for node in range(len(scale)):
            nodes[node] = x[row, node]
        respond(shift, scale, start, source, weight, bias, table, memory, nodes)
        for output in range(out.shape[1]):
            out[row, output] = nodes[first_output + output]


class _Translation:
    """Turns each step of a program into a unit."""

    def __init__(self, inputs: int) -> None:
        self._inputs = inputs
        self._nodes: dict[int, int] = {}
        self._start = [0]
        self._source: list[int] = []
        self._weight: list[float] = []
        self._bias: list[float] = []
        self._table: list[tuple[float, ...]] = []

    def policy(self, program: p.Program) -> Policy:
        self._translate(program)
        for result in program.results:
            self._unit(c.LINEAR.row, [result])
        return Policy(
            np.zeros(self._inputs),
            np.ones(self._inputs),
            np.array(self._start, dtype=np.int64),
            np.array(self._source, dtype=np.int64),
            np.array(self._weight, dtype=np.float64),
            np.array(self._bias, dtype=np.float64),
            np.array(self._table, dtype=np.float64),
        )

    def _translate(self, program: p.Program) -> None:
        nodes = self._nodes
        rest = c.LINEAR.row[1:]
        for step in program.steps:
            match step:
                case p.Read():
                    nodes[step.out] = step.column
                case p.Limit():
                    clamped = c.Activation("identity", low=step.low, high=step.high)
                    nodes[step.out] = self._unit(clamped.row, [step.value])
                case p.Sum():
                    values = list(step.values)
                    nodes[step.out] = self._unit(c.LINEAR.row, values, step.constant, step.weights)
                case p.Product():
                    nodes[step.out] = self._unit((_PRODUCT, *rest), [step.left, step.right])
                case p.Call():
                    function = c.Activation(step.function, step.slope)
                    nodes[step.out] = self._unit(function.row, [step.value])
                case p.Softmax():
                    nodes.update(zip(step.outs, [nodes[v] for v in step.values], strict=True))
                case p.Branch():
                    self._translate(step.below)
                    self._translate(step.above)
                    sides = zip(step.outs, step.below.results, step.above.results, strict=True)
                    for out, below, above in sides:
                        values = [step.value, below, above]
                        nodes[out] = self._unit((_BRANCH, *rest), values, step.threshold)
                case _:
                    raise NotImplementedError(f"a policy cannot take the step {step}")

    def _unit(
        self,
        row: tuple[float, ...],
        values: list[int],
        bias: float = 0.0,
        weights: tuple[float, ...] = (),
    ) -> int:
        self._source += [self._nodes[value] for value in values]
        self._weight += weights or [1.0] * len(values)
        self._start.append(len(self._source))
        self._bias.append(bias)
        self._table.append(row)
        return self._inputs + len(self._bias) - 1
