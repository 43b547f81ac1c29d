"""Comparisons and choices. Those on varying values must leave the function without a jump."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from grownets.importers.algebra import rewrites
from grownets.importers.algebra.circuit import Circuit, Gate, Signal
from grownets.importers.algebra.rewrites import difference
from grownets.importers.onnx.elementwise import arithmetic
from grownets.importers.onnx.labels import imputed_text
from grownets.importers.onnx.tensors import (
    OTHER_ROW,
    Inequality,
    OnnxNode,
    Operator,
    Tensor,
    check_rows_alike,
    is_symbolic,
)
from grownets.models.activations.catalogue import Activation


def _compare(plain: Callable[..., Any], sign: float) -> Operator:
    def operator(node: OnnxNode) -> Tensor | Inequality:
        if not any(map(is_symbolic, node.tensors)):
            return np.asarray(arithmetic(plain, None)(node))
        excess = node.each(lambda c, a, b: c.sum(0.0, [(sign, a), (-sign, b)]), *node.tensors)
        return Inequality(excess, is_strict=not plain(0, 0))

    return operator


def _not(node: OnnxNode) -> Tensor | Inequality:
    test = node.inputs[0]
    if isinstance(test, Inequality):
        excess = node.each(lambda circuit, z: circuit.scaled(z, -1.0), test.excess)
        return Inequality(excess, not test.is_strict)
    return np.asarray(np.logical_not(node.constant(0)))


def _where(node: OnnxNode) -> Tensor:
    test = node.inputs[0]
    if isinstance(test, Inequality):
        if node[1].dtype.kind == "U":
            return imputed_text(node, test)
        return node.each(partial(_chosen, test.is_strict), test.excess, node[1], node[2])
    sides = [node[1], node[2]]
    node.reserve(np.broadcast_shapes(*(tensor.shape for tensor in node.tensors)))
    if any(map(is_symbolic, sides)):
        varying = np.broadcast_arrays(*map(node.signals, sides), node[0])[:2]
        check_rows_alike((varying[0] != OTHER_ROW) & (varying[1] != OTHER_ROW), node.tensors)
        sides = list(varying)
    return np.where(node.constant(0), *sides)


def _chosen(
    is_strict: bool, circuit: Circuit, excess: Signal, above: Signal, below: Signal
) -> Signal:
    """`above` if excess > 0, else `below`, where the two meet without a jump."""
    if not excess.links:
        is_true = excess.constant > 0 if is_strict else excess.constant >= 0
        return above if is_true else below
    factor = rewrites.ratio(difference(circuit, above, below), excess)
    if factor:
        return circuit.sum(0.0, [(1.0, below), (factor, circuit.unit(rewrites.RELU, excess))])
    match circuit.lone_gate(below):
        case weight, Gate(rewrites.SOFTPLUS, net) if not below.constant:
            # PyTorch's softplus returns z past a threshold, where the two differ by exp(-z).
            threshold = difference(circuit, net, excess)
            is_z = math.isclose(rewrites.ratio(above, net) or 0, weight, rel_tol=circuit.precision)
            if is_z and not threshold.links and threshold.constant >= 20 - 1e-9:
                return below
        case weight, Gate(Activation("elu") as elu, net) if not below.constant:
            # Keras spells an ELU's alpha as a choice between z and a multiple of the plain ELU.
            gain = rewrites.ratio(above, net)
            if gain and elu == Activation("elu", 1.0) and (rewrites.ratio(excess, net) or 0) > 0:
                return circuit.scaled(circuit.unit(Activation("elu", weight / gain), net), gain)
    return circuit.unit("a Where that depends on the inputs is not supported", excess)


COMPARISONS: dict[str, Operator] = {
    "Equal": arithmetic(np.equal, None),
    "And": arithmetic(np.logical_and, None),
    "Or": arithmetic(np.logical_or, None),
    "Not": _not,
    # Without an Imputer a network refuses missing values, so it never meets one.
    "IsNaN": lambda node: np.zeros(node[0].shape, dtype=bool),
    "Greater": _compare(np.greater, 1.0),
    "GreaterOrEqual": _compare(np.greater_equal, 1.0),
    "Less": _compare(np.less, -1.0),
    "LessOrEqual": _compare(np.less_equal, -1.0),
    "Where": _where,
}
