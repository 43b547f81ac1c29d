"""Operators that combine the values along an axis."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.special import logsumexp

from grownets.importers.algebra import rewrites
from grownets.importers.algebra.circuit import Circuit, Signal
from grownets.importers.onnx.tensors import (
    OTHER_ROW,
    BestLabel,
    MixesRows,
    OnnxNode,
    Operator,
    Tensor,
    is_symbolic,
)
from grownets.models.activations.catalogue import LOGISTIC

RowFunction = Callable[[Circuit, list[Signal]], Sequence[Signal]]


def _by_rows(node: OnnxNode, tensor: Tensor, function: RowFunction) -> Tensor:
    """`function` along the last axis."""
    rows = node.signals(tensor).reshape(-1, tensor.shape[-1])
    own = (rows != OTHER_ROW).all(axis=1)
    if not own.any():
        raise MixesRows
    node.circuit.spend(int(own.sum()), rows[own].size)
    computed = [function(node.circuit, row.tolist()) for row in rows[own]]
    results = np.full((len(rows), len(computed[0])), OTHER_ROW, dtype=object)
    results[own] = computed
    return results.reshape(*tensor.shape[:-1], -1)


def _affine(node: OnnxNode, x: Tensor, scale: Any, offset: Any) -> Tensor:
    def apply(circuit: Circuit, z: Signal, factor: Signal, shift: Signal) -> Signal:
        return circuit.sum(0.0, [(factor.constant, z), (1.0, shift)])

    return node.each(apply, x, scale, offset)


def _matmul(node: OnnxNode, a: Tensor, b: Tensor) -> Tensor:
    if is_symbolic(a) and is_symbolic(b):
        raise node.refusal("of two values that both depend on the inputs")
    if is_symbolic(b):
        flipped = _matmul(
            node, *(each.swapaxes(-1, -2) if each.ndim > 1 else each for each in (b, a))
        )
        return flipped.swapaxes(-1, -2) if min(a.ndim, b.ndim) > 1 else flipped
    if math.prod(b.shape[:-2]) != 1:
        raise node.refusal("with a stack of matrices")
    weights = (b[:, None] if b.ndim == 1 else b.reshape(b.shape[-2:])).astype(np.float64)
    if a.shape[-1] != len(weights):
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit")
    node.reserve([*a.shape[:-1], weights.shape[1]])
    if is_symbolic(a):
        result = _by_rows(node, a, lambda circuit, row: circuit.dense(row, weights))
    else:
        node.circuit.spend(0, a.size * weights.shape[1] // 1000)
        result = a @ weights
    if b.ndim == 1:
        return result[..., 0]
    return result.reshape((1,) * (b.ndim - result.ndim - (a.ndim == 1)) + result.shape)


def _gemm(node: OnnxNode) -> Tensor:
    a, b = node[0], node[1]
    if node.opset < 29:
        # MATLAB gives Gemm inputs with more than two axes, which the first opsets flattened.
        a, b = (each.reshape(len(each), -1) if each.ndim > 2 else each for each in (a, b))
    a = a.swapaxes(-1, -2) if node.get("transA") and a.ndim > 1 else a
    result = _matmul(node, a, b.T if node.get("transB") else b)
    alpha = node.get("alpha", 1.0)
    beta = node.get("beta", 1.0)
    bias = node[2] if len(node.inputs) > 2 and node.inputs[2] is not None else 0.0

    def combine(circuit: Circuit, product: Signal, addend: Signal) -> Signal:
        scaled = product if alpha == 1 else circuit.scaled(product, alpha)
        return rewrites.add(circuit, scaled, addend, beta)

    return node.each(combine, result, bias)


def _conv(node: OnnxNode) -> Tensor:
    x = node[0]
    kernel = node.constant(1)
    same = node.get("auto_pad", "NOTSET").startswith("SAME") and math.prod(kernel.shape[2:]) > 1
    spread = zip(node.get("dilations", []), kernel.shape[2:], strict=False)
    dilated = any(step > 1 and length > 1 for step, length in spread)
    if x.shape[1:] != kernel.shape[1:] or any(node.get("pads", [])) or same or dilated:
        raise node.refusal("as a real convolution, whose kernel is not the whole unpadded input,")
    result = _matmul(node, x.reshape(len(x), -1), kernel.reshape(len(kernel), -1).T)
    result = _affine(node, result, 1.0, node.constant(2, default=0.0))
    return result.reshape(result.shape + (1,) * (x.ndim - 2))


def _batch_normalization(node: OnnxNode) -> Tensor:
    if node.get("training_mode") or node.outputs > 1:
        raise node.refusal("in training mode")
    given = [node.constant(index).astype(np.float64) for index in range(1, 5)]
    gain, bias, mean, variance = (
        each.reshape(each.shape + (1,) * (node[0].ndim - 1 - each.ndim)) for each in given
    )
    scale = gain / np.sqrt(variance + node.get("epsilon", 1e-5))
    return _affine(node, node[0], scale, bias - scale * mean)


def _scaler(node: OnnxNode) -> Tensor:
    scale = np.array(node.get("scale", 1.0))
    offset = np.array(node.get("offset", 0.0))
    return _affine(node, node[0], scale, -offset * scale)


def _imputer(node: OnnxNode) -> Tensor:
    if not math.isnan(node.get("replaced_value_float", 0.0)):
        raise node.refusal("of anything but NaN")
    fills = node.get("imputed_value_floats")
    return node.each(lambda circuit, z, fill: circuit.filled(z, fill.constant), node[0], fills)


def _linear_scores(node: OnnxNode, outputs: int) -> Tensor:
    weights = np.reshape(node.get("coefficients"), (outputs, -1)).T
    scores = _affine(node, _matmul(node, node[0], weights), 1.0, node.get("intercepts", 0.0))
    match node.get("post_transform", "NONE"):
        case "NONE":
            return scores
        case "LOGISTIC":
            return node.each(lambda circuit, z: circuit.unit(LOGISTIC, z), scores)
        case "SOFTMAX":
            return _by_rows(node, scores, _softmax)
    raise node.refusal(f"with the transform {node.get('post_transform')}")


def _linear_classifier(node: OnnxNode) -> tuple[BestLabel, Tensor]:
    labels = node.get("classlabels_strings") or node.get("classlabels_ints")
    scores = _linear_scores(node, len(labels))
    return BestLabel(scores, labels, scores.shape[:-1]), scores


def _normalizer(node: OnnxNode) -> Tensor:
    """skl2onnx normalises probabilities that sum to 1 already."""
    row = node[0].reshape(-1, node[0].shape[-1])[0].tolist()
    are_probabilities = is_symbolic(node[0]) and rewrites.logits(node.circuit, row)
    if node.get("norm") != "L1" or not are_probabilities:
        raise node.refusal()
    return node[0]


def _total(circuit: Circuit, row: list[Signal]) -> Signal:
    if rewrites.logits(circuit, row):
        return Signal(1.0)
    return circuit.sum(0.0, [(1.0, z) for z in row])


def _softmax(circuit: Circuit, scores: list[Signal]) -> list[Signal]:
    return circuit.softmax(list(map(rewrites.finite_score, scores)))


def _normalise(function: RowFunction, node: OnnxNode) -> Tensor:
    x = node[0]
    axis = range(x.ndim)[node.get("axis", -1 if node.opset >= 13 else 1)]
    if node.opset < 13:
        return _by_rows(node, x.reshape(*x.shape[:axis], -1), function).reshape(x.shape)
    return np.moveaxis(_by_rows(node, np.moveaxis(x, axis, -1), function), -1, axis)


def _reduction(
    plain: Callable[..., Any], symbolic: Callable[[Circuit, list[Signal]], Signal] | None
) -> Operator:
    def reduced(node: OnnxNode, x: Tensor, axes: list[int]) -> Tensor:
        if not is_symbolic(x):
            return np.asarray(plain(x, tuple(axes))).astype(x.dtype)
        if symbolic is None:
            raise node.refusal("on values that depend on the inputs")
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        rows = moved.reshape(*moved.shape[: -len(axes)], -1)
        return _by_rows(node, rows, lambda circuit, row: [symbolic(circuit, row)])[..., 0]

    def operator(node: OnnxNode) -> Tensor:
        x = node[0]
        axes = node.integers(1, "axes")
        if not axes and node.get("noop_with_empty_axes"):
            return reduced(node, x[..., None], [-1])
        axes = axes or list(range(x.ndim))
        result = reduced(node, x, axes)
        return np.expand_dims(result, axes) if node.get("keepdims", 1) else result

    return operator


def _chain(pair: Callable[[Circuit, Signal, Signal], Signal]) -> Callable[..., Signal]:
    return lambda circuit, row: reduce(partial(pair, circuit), row)


LAYERS: dict[str, Operator] = {
    "MatMul": lambda node: _matmul(node, node[0], node[1]),
    "Gemm": _gemm,
    "Conv": _conv,
    "BatchNormalization": _batch_normalization,
    "Scaler": _scaler,
    "Imputer": _imputer,
    "LinearRegressor": lambda node: _linear_scores(node, node.get("targets", 1)),
    "LinearClassifier": _linear_classifier,
    "Normalizer": _normalizer,
    "Softmax": partial(_normalise, _softmax),
    "LogSoftmax": partial(_normalise, rewrites.log_softmax),
    "ReduceSum": _reduction(np.sum, _total),
    "ReduceMean": _reduction(np.mean, lambda c, row: c.sum(0.0, [(1 / len(row), z) for z in row])),
    "ReduceProd": _reduction(np.prod, _chain(rewrites.product)),
    "ReduceMax": _reduction(np.max, _chain(rewrites.maximum)),
    "ReduceLogSumExp": _reduction(logsumexp, rewrites.log_sum_exp),
    "ReduceL2": _reduction(lambda x, axes: np.sqrt(np.sum(x * x, axes)), None),
    "ReduceMin": _reduction(np.min, _chain(rewrites.minimum)),
}
