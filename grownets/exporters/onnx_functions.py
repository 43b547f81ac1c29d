"""A growing ONNX graph, and each activation in its operators."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray
from onnx import NodeProto, helper
from scipy.special import erfcx

from grownets.exporters.precision import Precision
from grownets.models.activations.catalogue import GELU_CUBIC, GELU_GAIN

_SAME_NAME = ("sigmoid", "tanh", "sin", "exp", "log", "abs")


class Graph:
    """Each method returns the name of the tensor that it makes."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are names, or numbers and arrays, which are stored."""
        names = [each if isinstance(each, str) else self._real(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"t{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def column(self, matrix: str, index: int) -> str:
        return self.add("Gather", matrix, self._store(np.array([index], dtype=np.int64)), axis=1)

    def joined(self, matrices: Sequence[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.add("Concat", *matrices, axis=1)

    def _real(self, values: Any) -> str:
        self.precision.nearest(float(np.abs(values).max()))
        return self._store(np.array(values, dtype=self.precision.kind))

    def _store(self, array: NDArray[Any]) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = array
        return name


def apply(graph: Graph, function: str, z: str, slope: float) -> str:
    """Doubles spell out LeakyRelu, Elu, Softplus and Erf, which onnxruntime has only for floats."""
    add, single = graph.add, graph.precision.is_single
    if function in _SAME_NAME:
        return add(function.title(), z)
    match function:
        case "relu" if not slope:
            return add("Relu", z)
        case "relu" | "elu" if single:
            return add("Elu" if function == "elu" else "LeakyRelu", z, alpha=float(slope))
        case "relu" | "elu":
            below = add("Min", z, 0.0)
            below = add("Sub", add("Exp", below), 1.0) if function == "elu" else below
            return add("Add", add("Relu", z), add("Mul", below, slope))
        case "softplus" if single:
            return add("Softplus", z)
        case "softplus":
            small = add("Exp", add("Neg", add("Abs", z)))
            return add("Add", add("Relu", z), add("Log", add("Add", small, 1.0)))
        case "gauss":
            return add("Exp", add("Neg", add("Mul", z, z)))
        case "inv":
            return add("Where", add("Equal", z, 0.0), 0.0, add("Reciprocal", z))
        case "hat":
            return add("Relu", add("Sub", 1.0, add("Abs", z)))
        case "square":
            return add("Mul", z, z)
        case "cube":
            return add("Mul", add("Mul", z, z), z)
        case "gelu" if single:
            gate = add("Add", add("Erf", add("Div", z, math.sqrt(2))), 1.0)
            return add("Mul", add("Mul", z, gate), 0.5)
        case "gelu":
            return _double_gelu(graph, z)
        case "gelu_tanh":
            cubic = add("Add", z, add("Mul", apply(graph, "cube", z, 0.0), GELU_CUBIC))
            return _gated(graph, z, add("Mul", cubic, 2 * GELU_GAIN))
    assert function == "silu"
    return _gated(graph, z, z)


def _gated(graph: Graph, z: str, net: str) -> str:
    """z * sigmoid(net). Older onnxruntime fuses a plain Sigmoid here into a float-only kernel."""
    add = graph.add
    if graph.precision.is_single:
        return add("Mul", z, add("Sigmoid", net))
    return add("Mul", z, add("Reciprocal", add("Add", add("Exp", add("Neg", net)), 1.0)))


def _double_gelu(graph: Graph, z: str) -> str:
    """relu(z) - |z| erfc(s) / 2 for s = |z|/√2, with exp(s²) erfc(s) as a polynomial.

    Its variable is (2 - s)/(2 + s), which stays within -1 to 1. The result is within 1e-14.
    """
    add = graph.add
    series = Chebyshev.interpolate(lambda t: erfcx(2 * (1 - t) / (1 + t)), 24)
    last, *rest = series.convert(kind=Polynomial).coef[::-1].tolist()
    size = add("Abs", z)
    s = add("Mul", size, math.sqrt(0.5))
    t = add("Div", add("Sub", 2.0, s), add("Add", 2.0, s))
    for coefficient in rest:
        last = add("Add", add("Mul", last, t), coefficient)
    tail = add("Mul", apply(graph, "gauss", s, 0.0), last)
    return add("Sub", add("Relu", z), add("Mul", add("Mul", size, 0.5), tail))
