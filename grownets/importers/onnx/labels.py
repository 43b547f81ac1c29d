"""Operators on categories at a graph's start, and on labels at its end."""

from dataclasses import replace
from typing import Any

import numpy as np

from grownets.importers.algebra.circuit import Circuit, Gate, Signal
from grownets.importers.onnx.tensors import (
    OTHER_ROW,
    BestLabel,
    Inequality,
    MixesRows,
    OnLabel,
    OnnxNode,
    Operator,
    Tensor,
    is_symbolic,
)

TRUNCATION = "the operator Cast to int64 is supported only on a category, before its encoder"
_DEFAULTS = {"float": 0.0, "int64": -1, "string": "_Unused"}


def _indicators(circuit: Circuit, signal: Signal, categories: list[Any]) -> list[Signal]:
    match circuit.lone_gate(signal):
        case 1, Gate(activation, net) if activation == TRUNCATION and not signal.constant:
            signal = net
    # skl2onnx writes the category of a missing value as "nan", and onnxruntime reads NaN as that.
    if "nan" in categories and circuit.column_of(signal) not in circuit.columns.fills:
        *indicators, missing = circuit.one_hot(signal, [*categories, None])
        at = categories.index("nan")
        indicators[at] = circuit.sum(0.0, [(1.0, indicators[at]), (1.0, missing)])
        return indicators
    return circuit.one_hot(signal, categories)


def _one_hot(node: OnnxNode) -> Tensor:
    categories = node.get("cats_strings") or node.get("cats_int64s")
    shape = (*node[0].shape, len(categories))
    node.reserve(shape)
    result = np.full(shape, OTHER_ROW, dtype=object)
    for index, signal in np.ndenumerate(node.signals(node[0])):
        if signal is not OTHER_ROW:
            result[index] = _indicators(node.circuit, signal, categories)
    return result


def _label_encoder(node: OnnxNode) -> Tensor:
    keys = node.get("keys_strings") or node.get("keys_int64s") or node.get("keys_floats")
    kind = next((each for each in _DEFAULTS if node.get(f"values_{each}s")), None)
    if not keys or kind is None or (kind == "string" and is_symbolic(node[0])):
        raise node.refusal("other than from an input's categories to numbers")
    values = node.get(f"values_{kind}s")
    default = node.get(f"default_{kind}", _DEFAULTS[kind])
    if not is_symbolic(node[0]):
        node.circuit.spend(node[0].size, 0)
        table = dict(zip(keys, values, strict=True))
        return np.reshape([table.get(key, default) for key in node[0].flat], node[0].shape)
    steps = [value - default for value in values]

    def encode(circuit: Circuit, signal: Signal) -> Signal:
        return circuit.sum(default, zip(steps, _indicators(circuit, signal, keys), strict=True))

    return node.each(encode, node[0])


def imputed_text(node: OnnxNode, test: Inequality) -> Tensor:
    """A Where that replaces one level of a text input with another, as skl2onnx imputes text."""
    fill = node.constant(1).item()
    columns = node.circuit.columns

    def impute(circuit: Circuit, excess: Signal, signal: Signal) -> Signal:
        found = columns.level_at(next(iter(excess.links), -1))
        is_level = not excess.constant and list(excess.links.values()) == [1] and test.is_strict
        if not is_level or found is None or found[0] != circuit.column_of(signal):
            raise node.refusal("on text, other than as an imputer,")
        return circuit.filled(signal, fill, found[1])

    return node.each(impute, test.excess, node[2])


def _arg_max(node: OnnxNode) -> BestLabel:
    axis = node.get("axis", 0)
    scores = np.moveaxis(node.signals(node[0]), axis, -1)
    if (scores == OTHER_ROW).any(axis=-1).all():
        raise MixesRows
    shape = np.expand_dims(scores[..., 0], axis).shape if node.get("keepdims", 1) else None
    return BestLabel(
        scores,
        range(scores.shape[-1]),
        scores.shape[:-1] if shape is None else shape,
        last_wins=bool(node.get("select_last_index")),
    )


def looked_up(node: OnnxNode, choice: BestLabel, axis: int) -> BestLabel:
    """The choice, with each label replaced by its entry in the node's first input."""
    if is_symbolic(node[0]):
        raise OnLabel(node.name)
    entries = np.take(node[0], list(choice.labels), axis)
    if entries.size != len(choice.labels):
        raise OnLabel(node.name, "of several values for each label")
    return replace(choice, labels=entries.ravel().tolist())


def _zip_map(node: OnnxNode) -> BestLabel:
    labels = node.get("classlabels_strings") or node.get("classlabels_int64s")
    return BestLabel(node[0], labels, node[0].shape[:-1])


def _binarizer(node: OnnxNode) -> Inequality:
    threshold = node.get("threshold", 0.0)
    return Inequality(node.each(lambda c, z: c.scaled(z, 1.0, -threshold), node.signals(node[0])))


LABELS: dict[str, Operator] = {
    "OneHotEncoder": _one_hot,
    "LabelEncoder": _label_encoder,
    "ArgMax": _arg_max,
    "ZipMap": _zip_map,
    "Binarizer": _binarizer,
}
