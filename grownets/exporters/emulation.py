"""What exported code computes in float32, operation by operation, in NumPy.

Numbers below the smallest normal float32 count as zero, as they do on GPUs and on many small
processors.
"""

import operator
from functools import reduce
from typing import Any

import numpy as np
import scipy  # It loads `special` on first use, which keeps short commands quick.
from numpy.typing import NDArray

from grownets.exporters import layout
from grownets.exporters.precision import SINGLE, with_exact_branches
from grownets.models import program as ops
from grownets.models.activations.catalogue import exported_function
from grownets.models.activations.formulas import Operations, interpret
from grownets.models.encoding import MISSING
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.program import Instruction, Program

Singles = NDArray[np.float32]

_COMMON: Operations = {
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "truediv", "neg", "gt", "eq")
    },
    **{name: getattr(np, name) for name in ("where", "abs", "sign", "exp", "log", "sin", "tanh")},
    "number": np.float32,
    "max": np.maximum,
    "min": np.minimum,
    "erf": lambda z: scipy.special.erf(z),
}
# For each file ending, the variant of the formulas and the operations that its code has.
_TARGETS: dict[str, tuple[str, Operations]] = {
    ".c": (
        "c",
        {**_COMMON, "expm1": np.expm1, "log1p": np.log1p, "erfc": lambda z: scipy.special.erfc(z)},
    ),
    ".glsl": ("glsl", _COMMON),
    # onnxruntime's sigmoid is a rational function plus one half.
    ".onnx": (
        "onnx32",
        {**_COMMON, "log1p": np.log1p, "sigmoid": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z)},
    ),
}


def emulate(model: Model, x: Singles, ending: str) -> Singles:
    """The (rows, outputs) that the model gives for x when it is exported with this file ending."""
    machine = _Machine(x, ending)
    is_onnx = ending == ".onnx"
    network = layout.layered(model, 0 if is_onnx else layout.MAX_UNROLLED_LINKS)
    if network is None:
        results = machine.run(with_exact_branches(model.program, SINGLE), {})
    else:
        results = _run_layers(machine, network, len(x), bias_last=is_onnx)
    return np.stack([np.broadcast_to(result, len(x)) for result in results], axis=1)


def flushed(values: Any) -> Singles:
    """The values with zero in place of those below the smallest normal float32."""
    return np.where(np.abs(values) < SINGLE.smallest, np.float32(0), values)


def _constant(value: float) -> np.float32:
    return np.float32(SINGLE.nearest(value) if abs(value) >= SINGLE.smallest else 0)


class _Machine:
    def __init__(self, x: Singles, ending: str) -> None:
        self._x = x
        self._variant, self._operations = _TARGETS[ending]

    def run(self, program: Program, values: dict[int, Any]) -> list[Singles]:
        """`values` holds what the program reads and does not make, and gains what it makes."""
        for step in program.steps:
            results = map(flushed, self._results(step, values))
            values.update(zip(ops.written(step), results, strict=True))
        return [values[value] for value in program.results]

    def _results(self, step: Instruction, values: dict[int, Any]) -> list[Any]:
        if isinstance(step, ops.Branch):
            is_below = values[step.value] <= np.float32(step.threshold)
            below, above = (self.run(side, dict(values)) for side in (step.below, step.above))
            return [np.where(is_below, *pair) for pair in zip(below, above, strict=True)]
        operands = [values[value] for value in ops.operands(step)]
        if isinstance(step, ops.Softmax):
            top = reduce(np.maximum, operands)
            weights = [np.exp(score - top) for score in operands]
            total = reduce(np.add, weights)
            return [weight / total for weight in weights]
        return [self._value(step, operands)]

    def _value(self, step: Instruction, operands: list[Singles]) -> Any:
        match step:
            case ops.Read(_, column, fill):
                cell = self._x[:, column]
                return cell if fill is None else np.where(np.isnan(cell), _constant(fill), cell)
            case ops.Indicator(_, column, level):
                cell = self._x[:, column]
                return (np.isnan(cell) if level == MISSING else cell == level).astype(np.float32)
            case ops.Limit(_, _, low, high):
                value = operands[0]
                if low is not None:
                    value = np.maximum(value, _constant(SINGLE.edge(low)))
                return value if high is None else np.minimum(value, _constant(SINGLE.edge(high)))
            case ops.Positive(_, _, floor):
                return np.where(operands[0] <= 0, _constant(floor), operands[0])
            case ops.Product():
                return operands[0] * operands[1]
            case ops.Quotient():
                return operands[0] / operands[1]
            case ops.FractionalPower(_, _, exponent):
                return operands[0] ** _constant(exponent)
            case ops.Call(_, name, _, slope):
                formula = exported_function(name, slope).formula_for(self._variant)
                return interpret(formula, self._operations, z=operands[0], slope=_constant(slope))
        assert isinstance(step, ops.Sum)
        total: Any = _constant(step.constant)
        for weight, operand in zip(step.weights, operands, strict=True):
            total = total + _constant(weight) * operand
        return total


def _run_layers(machine: _Machine, network: Network, rows: int, bias_last: bool) -> list[Singles]:
    """A loop starts each sum at the bias, and a matrix product adds it at the end."""
    for constants in network.weight, network.bias:
        SINGLE.nearest(float(np.abs(constants).max()))
    weight = flushed(network.weight.astype(np.float32))[:, None]
    bias = flushed(network.bias.astype(np.float32))[:, None]
    nodes = np.empty((network.features + len(bias), rows), np.float32)
    nodes[: network.features] = machine.run(layout.features_program(network), {})
    for units, activation, senders in layout.layers(network):
        span = slice(units.start, units.stop)
        firsts = network.start[span]
        counts = np.diff(network.start)[span]
        net = np.zeros((len(units), rows), np.float32)
        if not bias_last:
            net += bias[span]
        for position in range(counts.max()):
            if senders is not None:
                net += weight[firsts + position] * nodes[senders[position]]
            else:
                links = firsts[counts > position] + position
                net[counts > position] += weight[links] * nodes[network.source[links]]
        if bias_last:
            net += bias[span]
        (value,) = machine.run(layout.activation_program(activation), {layout.NET: flushed(net)})
        nodes[network.features :][span] = value
    scores = {layout.NET - at: score for at, score in enumerate(nodes[-network.outputs :])}
    return machine.run(layout.link_program(network), scores)
