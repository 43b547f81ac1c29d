"""The element types of varying values. A network computes with real numbers alone."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from grownets.importers.onnx.tensors import OnnxNode

REAL = np.dtype(np.float64)

_MOVING = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split"),
    *("SplitToSequence", "SequenceAt", "Slice", "Gather", "ArrayFeatureExtractor", "Expand"),
    *("Tile", "Shape", "Size", "Where"),
}
_ENCODERS = {"OneHotEncoder", "LabelEncoder"}
_TO_REALS = {
    "Scaler",
    "LinearRegressor",
    "LinearClassifier",
    "Normalizer",
    "FeatureVectorizer",
    *_ENCODERS,
}
_ORDERING = {
    *("Max", "Min", "ReduceMax", "ReduceMin", "Clip", "Relu", "ArgMax", "Binarizer"),
    *("Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}
_EXACT = {"Add", "Sub", "Mul", "Neg", "Abs", "MatMul", "ReduceSum", "ReduceProd"}


def element_type(code: int | str) -> np.dtype[Any]:
    number = TensorProto.DataType.Value(code) if isinstance(code, str) else code
    return np.dtype(helper.tensor_dtype_to_np_dtype(number))


def cast_type(node: OnnxNode) -> np.dtype[Any]:
    """What a Cast or a CastLike converts to."""
    return element_type(node.get("to")) if node.name == "Cast" else node.types[1] or node[1].dtype


def result_type(node: OnnxNode) -> np.dtype[Any]:
    """The type of a node's varying results. What would round or wrap around is refused."""
    if node.name in ("Cast", "CastLike"):
        return cast_type(node)
    varying = [kind for kind in node.types if kind is not None]
    for kind in varying:
        if kind.kind == "O" and node.name not in _MOVING | _ENCODERS:
            raise node.refusal("on text")
        # Narrow and unsigned integers wrap around within everyday ranges.
        is_exact = node.name in _EXACT and kind in (np.int32, np.int64)
        if kind.kind in "iub" and not is_exact and node.name not in _MOVING | _TO_REALS | _ORDERING:
            raise node.refusal(f"on integers ({kind.name})")
    if node.name == "Pow" and node[0].dtype.kind in "iu":
        raise node.refusal("on integers")
    if node.name == "LabelEncoder" and node.get("values_int64s"):
        return np.dtype(np.int64)
    return REAL if node.name in _TO_REALS or not varying else varying[0]
