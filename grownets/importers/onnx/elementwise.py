"""Operators that act on each value alone: arithmetic and activations."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from grownets.importers.algebra import rewrites
from grownets.importers.algebra.circuit import SOFTMAX, Circuit, Gate, Signal
from grownets.importers.algebra.rewrites import difference, product, reciprocal
from grownets.importers.onnx.tensors import OnnxNode, Operator, Tensor, is_symbolic
from grownets.models.activations.catalogue import LOGISTIC, Activation

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _abs(circuit: Circuit, z: Signal) -> Signal:
    match circuit.lone_gate(z):
        case 1, Gate(activation, _) if activation in (LOGISTIC, SOFTMAX) and not z.constant:
            return z
    return circuit.unit(rewrites.ABS, z)


def _divide(circuit: Circuit, a: Signal, b: Signal) -> Signal:
    match circuit.lone_gate(b):
        case weight, Gate(activation, net) if activation == rewrites.ABS and weight == b.constant:
            factor = rewrites.ratio(a, net)
            if factor:
                return circuit.scaled(_softsign(circuit, net), factor / weight)
    inverse = reciprocal(circuit, b)
    lone = circuit.lone_gate(inverse)
    if a.links and lone and lone[1].activation == rewrites.INV:
        return circuit.unit("a Div of one varying value by another is not supported", a)
    return product(circuit, a, inverse)


def _divide_constants(a: Tensor, b: Tensor) -> Any:
    return np.trunc(a / b).astype(a.dtype) if a.dtype.kind in "iu" else a / b


def _power(circuit: Circuit, base: Signal, exponent: Signal) -> Signal:
    kinds = {1.0: "identity", 2.0: "square", 3.0: "cube", -1.0: "inv"}
    if exponent.links or exponent.constant not in kinds:
        return circuit.unit("Pow is supported only with the exponents 1, 2, 3 and -1", base)
    return circuit.unit(Activation(kinds[exponent.constant]), base)


def arithmetic(plain: Callable[..., Any], symbolic: Callable[..., Signal] | None) -> Operator:
    """An operator that is `plain` on constants, and `symbolic` on anything else."""

    def apply(node: OnnxNode, *tensors: Tensor) -> Tensor:
        if not any(map(is_symbolic, tensors)):
            node.reserve(np.broadcast_shapes(*(tensor.shape for tensor in tensors)))
            return np.asarray(plain(*tensors))
        if symbolic is None:
            raise node.refusal("on values that depend on the inputs")
        return node.each(symbolic, *tensors)

    def operator(node: OnnxNode) -> Tensor:
        first, *rest = node.tensors
        if node.name in ("Sum", "Max", "Min"):
            return reduce(lambda a, b: apply(node, a, b), rest, first)
        if node.get("broadcast") and node.get("axis") is not None:
            trailing = first.ndim - node.get("axis") % first.ndim - rest[0].ndim
            rest = [rest[0].reshape(rest[0].shape + (1,) * trailing)]
        if len(rest) != getattr(plain, "nin", 2) - 1:
            raise node.refusal(f"with {len(node.inputs)} inputs")
        return apply(node, first, *rest)

    return operator


def _of_constants(plain: np.ufunc) -> Operator:
    """On a varying value it is refused only if an output needs more of it than its shape."""

    def operator(node: OnnxNode) -> Any:
        reason = str(node.refusal("on values that depend on the inputs"))
        return arithmetic(plain, lambda circuit, z: circuit.unit(reason, z))(node)

    return operator


def _mean(node: OnnxNode) -> Tensor:
    weight = 1 / len(node.inputs)
    return node.each(lambda c, *all_: c.sum(0.0, [(weight, each) for each in all_]), *node.tensors)


def _activation(choose: Callable[[OnnxNode], Activation | str]) -> Operator:
    def operator(node: OnnxNode) -> Tensor:
        activation = choose(node)
        if isinstance(activation, str) and not is_symbolic(node[0]):
            raise node.refusal("on constants")
        return node.each(lambda circuit, z: circuit.unit(activation, z), node[0])

    return operator


def _named(name: str) -> Operator:
    return _activation(lambda _: Activation(name))


def _clip(node: OnnxNode) -> Activation:
    low = np.asarray(node.constant(1, "min", -math.inf)).item()
    high = np.asarray(node.constant(2, "max", math.inf)).item()
    low = min(low, high)
    return Activation(
        "identity",
        low=None if low <= -_FLOAT32_MAX else float(low),
        high=None if high >= _FLOAT32_MAX else float(high),
    )


def _selu(node: OnnxNode) -> Activation:
    alpha, gamma = (1.6732, 1.0507) if node.opset < 6 else (1.67326319217682, 1.05070102214813)
    return Activation("elu", slope=node.get("alpha", alpha), scale=node.get("gamma", gamma))


def _gelu(node: OnnxNode) -> Activation:
    kinds = {"none": "gelu", "tanh": "gelu_tanh"}
    return Activation(kinds[node.get("approximate", "none")])


def _prelu(node: OnnxNode) -> Tensor:
    slope = node.constant(1)
    if node.opset < 7 and slope.ndim == 1:
        slope = slope.reshape(slope.shape + (1,) * (node[0].ndim - 2))
    return node.each(lambda c, z, a: c.unit(Activation("relu", a.constant), z), node[0], slope)


def _swish(node: OnnxNode) -> Tensor:
    alpha = node.get("alpha", 1.0)
    silu = Activation("silu")
    return node.each(lambda c, z: c.scaled(c.unit(silu, c.scaled(z, alpha)), 1 / alpha), node[0])


def _celu(node: OnnxNode) -> Tensor:
    alpha = node.get("alpha", 1.0)

    def celu(circuit: Circuit, z: Signal) -> Signal:
        net = circuit.scaled(z, 1 / alpha)
        if alpha > 0:
            return circuit.scaled(circuit.unit(Activation("elu", 1.0), net), alpha)
        # A negative alpha puts the exponential on the positive side of `net`.
        curve = circuit.unit(Activation("exp", low=0.0), net)
        return circuit.sum(-alpha, [(alpha, curve), (1.0, circuit.unit(rewrites.RELU, z))])

    return node.each(celu, node[0])


def _ramp(circuit: Circuit, z: Signal, alpha: float, beta: float) -> Signal:
    return circuit.unit(Activation("identity", low=0.0, high=1.0), circuit.scaled(z, alpha, beta))


def _hard_sigmoid(node: OnnxNode) -> Tensor:
    return node.each(
        lambda c, z: _ramp(c, z, node.get("alpha", 0.2), node.get("beta", 0.5)), node[0]
    )


def _hard_swish(circuit: Circuit, z: Signal) -> Signal:
    return product(circuit, z, _ramp(circuit, z, 1 / 6, 0.5))


def _mish(circuit: Circuit, z: Signal) -> Signal:
    return product(circuit, z, circuit.unit(rewrites.TANH, circuit.unit(rewrites.SOFTPLUS, z)))


def _softsign(circuit: Circuit, z: Signal) -> Signal:
    """z / (1 + |z|) = 1 / max(1 - z, 1) - 1 / max(1 + z, 1)."""
    side = Activation("inv", low=1.0)
    left, right = (circuit.unit(side, circuit.scaled(z, sign, 1.0)) for sign in (-1.0, 1.0))
    return difference(circuit, left, right)


def _cos(circuit: Circuit, z: Signal) -> Signal:
    return circuit.unit(Activation("sin"), circuit.scaled(z, 1.0, math.pi / 2))


ELEMENTWISE: dict[str, Operator] = {
    "Add": arithmetic(np.add, rewrites.add),
    "Sum": arithmetic(np.add, rewrites.add),
    "Sub": arithmetic(np.subtract, partial(rewrites.add, sign=-1.0)),
    "Mul": arithmetic(np.multiply, product),
    "Div": arithmetic(_divide_constants, _divide),
    "Pow": arithmetic(lambda a, b: np.float_power(a, b).astype(a.dtype), _power),
    "Max": arithmetic(np.maximum, rewrites.maximum),
    "Min": arithmetic(np.minimum, rewrites.minimum),
    "Mean": _mean,
    "Neg": arithmetic(np.negative, lambda circuit, z: circuit.scaled(z, -1.0)),
    "Abs": arithmetic(np.abs, _abs),
    "Reciprocal": arithmetic(np.reciprocal, reciprocal),
    "Sqrt": _of_constants(np.sqrt),
    "Floor": _of_constants(np.floor),
    "Ceil": _of_constants(np.ceil),
    "Clip": _activation(_clip),
    "LeakyRelu": _activation(lambda node: Activation("relu", node.get("alpha", 0.01))),
    "Elu": _activation(lambda node: Activation("elu", node.get("alpha", 1.0))),
    "Selu": _activation(_selu),
    "Gelu": _activation(_gelu),
    "Erf": _activation(lambda _: rewrites.ERF),
    # These two are no part of ONNX, but Keras writes them for its GELU and CELU.
    "Erfc": lambda node: node.each(lambda c, z: c.scaled(c.unit(rewrites.ERF, z), -1, 1), node[0]),
    "Expm1": _activation(lambda _: Activation("exp", offset=-1.0)),
    "PRelu": _prelu,
    "Celu": _celu,
    "Swish": _swish,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda node: node.each(_hard_swish, node[0]),
    "Mish": lambda node: node.each(_mish, node[0]),
    "Softsign": lambda node: node.each(_softsign, node[0]),
    "Cos": lambda node: node.each(_cos, node[0]),
} | {
    name: _named(name.lower())
    for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Exp", "Log", "Sin")
}
