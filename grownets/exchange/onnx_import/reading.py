"""From an ONNX file to a network: which values are a row's inputs."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from grownets.errors import InputError
from grownets.exchange.circuit import MOST_LINKS, Circuit
from grownets.exchange.onnx_import.results import finish
from grownets.exchange.onnx_import.running import MALFORMED, Damaged, Runner
from grownets.exchange.onnx_import.tensors import OTHER_ROW, MixesRows
from grownets.exchange.onnx_import.weights import Weights
from grownets.models.network import Network

Shape = list[int | None]


def read_onnx(content: bytes, folder: Path, outputs: Sequence[str] | None = None) -> Network:
    """The network in an ONNX file that lies in `folder`."""
    try:
        model = onnx.load_model_from_string(content)
        if outputs is not None:
            del model.graph.output[:]
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        with np.errstate(all="ignore"):
            return _read(model, folder)
    except InputError:
        raise
    except (DecodeError, onnx.checker.ValidationError, *MALFORMED) as error:
        raise InputError(f"it is damaged, or not ONNX ({error})") from error


def _read(model: onnx.ModelProto, folder: Path) -> Network:
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in stored]
    if not inputs or not model.graph.output:
        raise InputError("it is damaged, or not ONNX: it has no graph with inputs and outputs")
    if {"Imputer", "IsNaN"} <= {node.op_type for node in model.graph.node}:
        raise InputError("the operator IsNaN beside an Imputer is not supported")
    shapes = list(map(_shape, inputs))
    rows = shapes[0][0] if shapes[0] else 1
    if rows is None:
        # A second row shows whether rows are kept apart, but a traced graph may only take one.
        try:
            return _trace(model, folder, inputs, shapes, 2)
        except Damaged:
            return _trace(model, folder, inputs, shapes, 1)
    if rows > 1 and all(len(shape) > 1 and shape[0] == rows for shape in shapes):
        # The first axis is a batch of fixed size, unless the graph works along it.
        try:
            return _trace(model, folder, inputs, shapes, rows)
        except MixesRows:
            pass
    return _trace(model, folder, inputs, shapes, 1)


def _shape(value: onnx.ValueInfoProto) -> Shape:
    """None for an axis of any length."""
    kind = value.type.tensor_type
    shape: Shape = [axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim]
    if kind.elem_type == onnx.TensorProto.STRING:
        raise InputError(f"its input {value.name!r} is text, which is not supported")
    if not kind.HasField("shape") or (len(shape) > 1 and shape[-1] is None):
        raise InputError(f"its input {value.name!r} does not state how many values a row has")
    return shape


def _trace(
    model: onnx.ModelProto,
    folder: Path,
    inputs: Sequence[onnx.ValueInfoProto],
    shapes: Sequence[Shape],
    rows: int,
) -> Network:
    """Run the graph on one symbolic row. The other rows only mark what depends on them."""
    known = [[length or 1 for length in shape] for shape in shapes]
    if rows > 1:
        if any(shape[:1] not in ([None], [rows]) for shape in shapes):
            raise Damaged("its inputs do not share a first axis")
        known = [[rows, *shape[1:]] for shape in known]
    widths = [math.prod(shape) // rows for shape in known]
    if rows * sum(widths) > MOST_LINKS:
        raise InputError(f"its inputs are past the limit of {MOST_LINKS:,} values")
    is_double = inputs[0].type.tensor_type.elem_type == onnx.TensorProto.DOUBLE
    circuit = Circuit(sum(widths), 1e-12 if is_double else 1e-6)
    batch = np.full((rows, sum(widths)), OTHER_ROW, dtype=object)
    batch[0] = circuit.inputs
    parts = np.split(batch, np.cumsum(widths[:-1], dtype=np.int64), axis=1)
    given = {v.name: part.reshape(s) for v, part, s in zip(inputs, parts, known, strict=True)}
    results = Runner(model, Weights(folder), circuit).graph(model.graph, given, {})
    if len(inputs) > 1 and set(widths) == {1}:
        circuit.names = [each.name for each in inputs]
    return finish(circuit, results, rows)
