"""What exported code computes in float32, operation by operation, in NumPy.

Numbers below the smallest normal float32 count as zero, as they do on GPUs and on many small
processors.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf, erfc

from grownets.exporters import layout
from grownets.exporters.precision import SINGLE, with_exact_branches
from grownets.models import program as ops
from grownets.models.activations.catalogue import GELU_CUBIC, GELU_GAIN
from grownets.models.encoding import GAP
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.program import Instruction, Program

Singles = NDArray[np.float32]
Functions = Mapping[str, Callable[[Singles, np.float32], Any]]

_SMALLEST = np.finfo(np.float32).smallest_normal
_ROOT_HALF = 0.5**0.5


def _glsl_tanh(z: Singles, _: np.float32) -> Any:
    decay = np.exp(-2 * np.abs(z))
    return np.sign(z) * (1 - decay) / (1 + decay)


_C: Functions = {
    "sigmoid": lambda z, _: 1 / (1 + np.exp(-z)),
    "tanh": lambda z, _: np.tanh(z),
    "gauss": lambda z, _: np.exp(-z * z),
    "relu": lambda z, slope: np.where(z > 0, z, slope * z) if slope else np.maximum(z, 0),
    "elu": lambda z, slope: np.where(z > 0, z, slope * np.expm1(z)),
    "softplus": lambda z, _: np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))),
    "sin": lambda z, _: np.sin(z),
    "exp": lambda z, _: np.exp(z),
    "log": lambda z, _: np.log(z),
    "inv": lambda z, _: np.where(z == 0, 0, 1 / z),
    "abs": lambda z, _: np.abs(z),
    "hat": lambda z, _: np.maximum(1 - np.abs(z), 0),
    "square": lambda z, _: z * z,
    "cube": lambda z, _: z * z * z,
    "gelu": lambda z, _: 0.5 * z * erfc(-_ROOT_HALF * z),
    "gelu_tanh": lambda z, _: z / (1 + np.exp(-2 * GELU_GAIN * z * (1 + GELU_CUBIC * z * z))),
    "silu": lambda z, _: z / (1 + np.exp(-z)),
}
# GLSL and ONNX have no expm1 or erfc, so their small results keep fewer digits than C's.
_WITHOUT_LIBRARY: Functions = {
    **_C,
    "elu": lambda z, slope: np.where(z > 0, z, slope * (np.exp(z) - 1)),
    "gelu": lambda z, _: 0.5 * z * (1 + erf(_ROOT_HALF * z)),
}
_FUNCTIONS: dict[str, Functions] = {
    ".c": _C,
    ".glsl": {
        **_WITHOUT_LIBRARY,
        "tanh": _glsl_tanh,
        "softplus": lambda z, _: np.maximum(z, 0) + np.log(1 + np.exp(-np.abs(z))),
    },
    # onnxruntime's sigmoid is a rational function plus one half.
    ".onnx": {**_WITHOUT_LIBRARY, "sigmoid": lambda z, _: 0.5 + 0.5 * np.tanh(0.5 * z)},
}


def emulate(model: Model, x: Singles, ending: str) -> Singles:
    """The (rows, outputs) that the model gives for x when it is exported with this file ending."""
    machine = _Machine(x, _FUNCTIONS[ending])
    is_onnx = ending == ".onnx"
    network = layout.layered(model, 0 if is_onnx else layout.MAX_SPELT_LINKS)
    if network is None:
        results = machine.run(with_exact_branches(model.program, SINGLE), {})
    else:
        results = _run_layers(machine, network, len(x), bias_last=is_onnx)
    return np.stack([np.broadcast_to(result, len(x)) for result in results], axis=1)


def _flushed(values: Any) -> Singles:
    return np.where(np.abs(values) < _SMALLEST, np.float32(0), values)


def _constant(value: float) -> np.float32:
    return np.float32(SINGLE.nearest(value) if abs(value) >= _SMALLEST else 0)


class _Machine:
    def __init__(self, x: Singles, functions: Functions) -> None:
        self._x, self._functions = x, functions

    def run(self, program: Program, values: dict[int, Any]) -> list[Singles]:
        """`values` holds what the program reads and does not make, and gains what it makes."""
        for step in program.steps:
            results = map(_flushed, self._results(step, values))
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
                return (np.isnan(cell) if level == GAP else cell == level).astype(np.float32)
            case ops.Limit(_, _, low, high):
                value = operands[0]
                if low is not None:
                    value = np.maximum(value, _constant(SINGLE.edge(low)))
                return value if high is None else np.minimum(value, _constant(SINGLE.edge(high)))
            case ops.Positive(_, _, floor):
                return np.where(operands[0] <= 0, _constant(floor), operands[0])
            case ops.Product():
                return operands[0] * operands[1]
            case ops.Call(_, function, _, slope):
                return self._functions[function](operands[0], _constant(slope))
        assert isinstance(step, ops.Sum)
        total: Any = _constant(step.constant)
        for weight, operand in zip(step.weights, operands, strict=True):
            total = total + _constant(weight) * operand
        return total


def _run_layers(machine: _Machine, network: Network, rows: int, bias_last: bool) -> list[Singles]:
    """A loop starts each sum at the bias, and a matrix product adds it at the end."""
    for constants in network.weight, network.bias:
        SINGLE.nearest(float(np.abs(constants).max()))
    weight = _flushed(network.weight.astype(np.float32))[:, None]
    bias = _flushed(network.bias.astype(np.float32))[:, None]
    nodes = np.empty((network.features + len(bias), rows), np.float32)
    nodes[: network.features] = machine.run(layout.features_program(network), {})
    for units, activation, senders in layout.layers(network):
        span = slice(units.start, units.stop)
        firsts, counts = network.start[span], np.diff(network.start)[span]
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
        (value,) = machine.run(layout.activation_program(activation), {layout.NET: _flushed(net)})
        nodes[network.features :][span] = value
    scores = {layout.NET - at: score for at, score in enumerate(nodes[-network.outputs :])}
    return machine.run(layout.link_program(network), scores)
