"""A growing ONNX graph, and each activation in its operators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray
from onnx import NodeProto, helper
from scipy.special import erfcx

from grownets.exporters.precision import Precision
from grownets.models.activations.catalogue import exported_function
from grownets.models.activations.formulas import Operations, interpret

_ARITHMETIC = ("add", "sub", "mul", "neg", "where", "min", "abs")
_LIBRARY = ("exp", "log", "sin", "tanh", "erf", "sigmoid")
_OPERATORS = {name: name.title() for name in _ARITHMETIC + _LIBRARY} | {
    "gt": "Greater",
    "eq": "Equal",
}


class OnnxBuilder:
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


def apply(graph: OnnxBuilder, name: str, z: str, slope: float) -> str:
    """Add the nodes that apply one of the catalogue's functions to the tensor z."""
    function = exported_function(name, slope)
    add = graph.add
    if function.onnx_operator is not None and graph.precision.is_single:
        attributes = {"alpha": float(slope)} if function.has_slope else {}
        return add(function.onnx_operator, z, **attributes)
    operations: Operations = {
        **{call: partial(add, operator) for call, operator in _OPERATORS.items()},
        "number": float,
        "truediv": lambda a, b: add("Reciprocal", b) if a == 1 else add("Div", a, b),
        "max": lambda a, b: add("Relu", a) if b == 0 else add("Max", a, b),
        "erfcx": partial(_erfcx, graph),
    }
    formula = function.formula_for("onnx32" if graph.precision.is_single else "onnx64")
    return str(interpret(formula, operations, z=z, slope=slope))


def _erfcx(graph: OnnxBuilder, s: str) -> str:
    """exp(s²) erfc(s) for s >= 0, to within 1e-14.

    It is a polynomial in (2 - s)/(2 + s), which stays within -1 to 1.
    """
    add = graph.add
    series = Chebyshev.interpolate(lambda t: erfcx(2 * (1 - t) / (1 + t)), 24)
    total, *rest = series.convert(kind=Polynomial).coef[::-1].tolist()
    t = add("Div", add("Sub", 2.0, s), add("Add", 2.0, s))
    for coefficient in rest:
        total = add("Add", add("Mul", total, t), coefficient)
    return str(total)
