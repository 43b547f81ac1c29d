"""Operators that move values about, or compute shapes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from grownets.importers.algebra.circuit import Circuit, Signal
from grownets.importers.algebra.rewrites import ABS, STEP
from grownets.importers.onnx.element_types import cast_type
from grownets.importers.onnx.labels import TRUNCATION, looked_up
from grownets.importers.onnx.tensors import (
    OTHER_ROW,
    BestLabel,
    Inequality,
    OnLabel,
    OnnxNode,
    Operator,
    Tensor,
    check_rows_alike,
    is_symbolic,
)


def _constant(node: OnnxNode) -> Tensor:
    (value,) = node.attributes.values()
    return np.asarray(value)


def _cast(node: OnnxNode) -> Any:
    value = node.inputs[0]
    source = node.types[0]
    kind = cast_type(node)
    if isinstance(value, Inequality):
        if kind.kind != "f":
            return value
        return node.each(lambda circuit, excess: circuit.unit(STEP, excess), value.excess)
    if isinstance(value, BestLabel):
        labels = _converted(node, np.array(value.labels), kind).tolist()
        # Labels that only change type stay as they are: a class 1 does not become 1.0.
        return value if labels == list(value.labels) else replace(value, labels=labels)
    if source is None:
        return _converted(node, node[0], kind)
    if source.kind == "O" and kind.kind != "O":
        raise node.refusal("from text")
    if kind in (source, np.float32, np.float64) or (source.kind in "iub" and kind == np.int64):
        return value
    if kind.kind == "b":
        return Inequality(node.each(_magnitude, value))
    if kind == np.int64:
        return node.each(lambda circuit, z: circuit.unit(TRUNCATION, z), value)
    raise node.refusal(f"to {kind.name}")


def _magnitude(circuit: Circuit, z: Signal) -> Signal:
    is_level = not z.constant and list(z.links.values()) == [1]
    return z if is_level and circuit.columns.level_at(*z.links) else circuit.unit(ABS, z)


def _converted(node: OnnxNode, constant: Tensor, kind: np.dtype[Any]) -> Tensor:
    # ONNX saturates the floats of 8 bits and less, where NumPy overflows.
    if kind.type.__module__ != "numpy" and kind.itemsize == 1:
        raise node.refusal(f"to {kind.name}")
    return constant.astype(str if kind.kind == "O" else kind)


def _dropout(node: OnnxNode) -> tuple[Tensor, Tensor]:
    if node.constant(2, default=False):
        raise node.refusal("in training mode")
    return node[0], np.ones(node[0].shape, dtype=bool)


def _reshape(node: OnnxNode) -> Tensor:
    shape = node.integers(1, "shape") or []
    if not node.get("allowzero"):
        shape = [length or node[0].shape[axis] for axis, length in enumerate(shape)]
    return node[0].reshape(shape)


def _flatten(node: OnnxNode) -> Tensor:
    return node[0].reshape(math.prod(node[0].shape[: node.get("axis", 1)]), -1)


def _squeeze(node: OnnxNode) -> Tensor:
    axes = node.integers(1, "axes")
    return node[0].squeeze(tuple(axes) if axes else None)


def _concat(node: OnnxNode) -> Any:
    choice = node.inputs[0]
    if isinstance(choice, BestLabel):
        if len(node.inputs) > 1:
            raise OnLabel(node.name, "of several labels, such as the branches of an action,")
        return choice
    parts = node.tensors
    node.reserve([sum(part.size for part in parts)])
    axis = node.get("axis", 1)
    varying = list(filter(is_symbolic, parts))
    if varying:
        own = (varying[0] != OTHER_ROW).all(axis=axis, keepdims=True)
        check_rows_alike(own, parts)
        parts = list(map(node.signals, parts))
    return np.concatenate(parts, axis)


def _feature_vectorizer(node: OnnxNode) -> Any:
    parts = [node.signals(part).reshape(len(part), -1) for part in node.tensors]
    if [part.shape[1] for part in parts] != node.get("inputdimensions"):
        raise node.refusal("that pads or cuts its inputs")
    return _concat(replace(node, inputs=parts, attributes={"axis": 1}))


def _split(node: OnnxNode) -> tuple[Tensor, ...]:
    axis = node.get("axis", 0)
    sizes = node.integers(1, "split")
    sizes = sizes or [-(-node[0].shape[axis] // node.outputs)] * node.outputs
    return tuple(np.split(node[0], np.cumsum(sizes[:-1], dtype=np.int64), axis))


def _split_to_sequence(node: OnnxNode) -> list[Tensor]:
    axis = node.get("axis", 0)
    split = node.constant(1)
    length = node[0].shape[axis]
    node.circuit.spend(length, 0)
    if split is None and not node.get("keepdims", 1):
        return list(map(np.asarray, np.moveaxis(node[0], axis, 0)))
    step = 1 if split is None else split
    cuts = np.cumsum(step)[:-1] if np.ndim(step) else range(step, length, step)
    return np.split(node[0], cuts, axis)


def _slice(node: OnnxNode) -> Tensor:
    starts = node.integers(1, "starts") or []
    ends = node.integers(2, "ends") or []
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4) or [1] * len(starts)
    index = [slice(None)] * node[0].ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(max(start, -node[0].shape[axis]), end, step)
    return node[0][tuple(index)]


def _gather(node: OnnxNode) -> Tensor | BestLabel:
    axis = node.get("axis", 0) if node.name == "Gather" else -1
    choice = node.inputs[1]
    if isinstance(choice, BestLabel):
        return looked_up(node, choice, axis)
    indices = node.constant(1) if node.name == "Gather" else node.constant(1).ravel()
    node.reserve([node[0].size // node[0].shape[axis], indices.size])
    return np.asarray(np.take(node[0], indices, axis), dtype=node[0].dtype)


def _expand(node: OnnxNode) -> Tensor:
    shape = np.broadcast_shapes(node[0].shape, node.integers(1) or [])
    node.reserve(shape)
    return np.broadcast_to(node[0], shape)


def _tile(node: OnnxNode) -> Tensor:
    repeats = node.integers(1) or []
    node.reserve([node[0].size, *repeats])
    return np.tile(node[0], repeats)


def _filled(node: OnnxNode) -> Tensor:
    shape = node.integers(0) or []
    node.reserve(shape)
    return np.full(shape, node.get("value", np.zeros(1)).ravel()[0])


def _range(node: OnnxNode) -> Tensor:
    start, limit, delta = (node.constant(index).item() for index in range(3))
    node.reserve([(limit - start) / delta])
    return np.asarray(np.arange(start, limit, delta))


def _keeping_labels(operator: Operator) -> Operator:
    """An operator that only changes a shape, which may be that of a label."""

    def apply(node: OnnxNode) -> Any:
        choice = node.inputs[0]
        if not isinstance(choice, BestLabel):
            return operator(node)
        stand_in = replace(node, inputs=[np.zeros(choice.shape), *node.inputs[1:]])
        return replace(choice, shape=operator(stand_in).shape)

    return apply


def _shape(node: OnnxNode) -> Tensor:
    shape = (node.inputs[0] if isinstance(node.inputs[0], BestLabel) else node[0]).shape
    return np.array(shape[node.get("start", 0) : node.get("end")], dtype=np.int64)


SHAPES: dict[str, Operator] = {
    "Identity": lambda node: node.inputs[0],
    "Constant": _constant,
    "Cast": _cast,
    "CastLike": _cast,
    "Dropout": _dropout,
    "Reshape": _keeping_labels(_reshape),
    "Flatten": _keeping_labels(_flatten),
    "Squeeze": _keeping_labels(_squeeze),
    "Unsqueeze": _keeping_labels(lambda n: np.expand_dims(n[0], n.integers(1, "axes") or [])),
    "Transpose": lambda node: node[0].transpose(node.get("perm")),
    "Concat": _concat,
    "FeatureVectorizer": _feature_vectorizer,
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "SequenceAt": lambda node: node.inputs[0][node.constant(1).item()],
    "Slice": _slice,
    "Gather": _gather,
    "ArrayFeatureExtractor": _gather,
    "Expand": _expand,
    "Tile": _tile,
    "Shape": _shape,
    "Size": lambda node: np.array(node[0].size),
    "ConstantOfShape": _filled,
    "Range": _range,
}
