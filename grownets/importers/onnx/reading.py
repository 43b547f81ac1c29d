"""From an ONNX file to a network: which values are a row's inputs."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from grownets._util.errors import InputError
from grownets._util.phrases import listing
from grownets.importers.algebra.circuit import MAX_LINKS, Circuit
from grownets.importers.onnx.element_types import element_type
from grownets.importers.onnx.results import Batch, check_none_left_out, finish
from grownets.importers.onnx.running import MALFORMED, Damaged, Runner
from grownets.importers.onnx.selection import Selection, select
from grownets.importers.onnx.tensors import OTHER_ROW, MixesRows, OnLabel
from grownets.importers.onnx.weights import Weights
from grownets.models.network import Network

Shape = list[int | None]

_MAX_ROWS_COMPARED = 8
"""Each row costs a run of the graph, so those of a larger batch are sampled."""

_MEASURING = {"Shape", "Size"}
_REORDERING = {
    "Transpose",
    "Tile",
    "Gather",
    "ArrayFeatureExtractor",
    "Slice",
    "Split",
    "SplitToSequence",
    "Concat",
}


def read_onnx(
    model: onnx.ModelProto, folder: Path, outputs: Sequence[str] | None = None
) -> Network:
    """The network in an ONNX file that lies in `folder`, up to the named values."""
    try:
        if {"Imputer", "IsNaN"} <= {node.op_type for node in model.graph.node}:
            raise InputError("the operator IsNaN beside an Imputer is not supported")
        with np.errstate(all="ignore"):
            return _Tracer(model, folder, select(model.graph, outputs)).network()
    except OnLabel as error:
        choosers = (node for node in model.graph.node if node.op_type == "ArgMax")
        scores = listing([repr(name) for node in choosers for name in node.input])
        raise InputError(f"{error} ({scores})" if scores else str(error)) from error
    except InputError:
        raise
    except (onnx.checker.ValidationError, *MALFORMED) as error:
        raise InputError(f"it is damaged, or not ONNX ({error})") from error


class _Trace(NamedTuple):
    network: Network
    operators: set[str]


class _Tracer:
    def __init__(self, model: onnx.ModelProto, folder: Path, selection: Selection) -> None:
        self._model = model
        self._folder = folder
        self._selection = selection
        self._shapes = list(map(_shape, selection.inputs))

    def network(self) -> Network:
        rows = self._shapes[0][0] if self._shapes[0] else 1
        if rows is None:
            # A second row shows whether rows are kept apart, but a traced graph may only take one.
            try:
                return self._for_each_row(Batch(2, is_fixed=False))
            except Damaged:
                pass
        elif rows > 1 and all(len(shape) > 1 and shape[0] == rows for shape in self._shapes):
            # The first axis is a batch of fixed size only if all its rows are treated alike.
            try:
                return self._for_each_row(Batch(rows))
            except MixesRows:
                pass
        return self._trace(Batch(1)).network

    def _for_each_row(self, batch: Batch) -> Network:
        """The one function that the graph applies to every row, whatever their number."""
        network, operators = self._trace(batch)
        others = []
        if operators & _REORDERING:
            rows = np.linspace(0, batch.rows - 1, min(batch.rows, _MAX_ROWS_COMPARED))
            others += [batch._replace(row=round(row)) for row in rows[1:]]
        if operators & _MEASURING and not batch.is_fixed:
            others.append(batch._replace(rows=3))
        for other in others:
            if self._trace(other).network.to_json() != network.to_json():
                raise MixesRows("a row's outputs depend on its place in the batch, or on its size")
        return network

    def _trace(self, batch: Batch) -> _Trace:
        """Run the graph on one symbolic row. The other rows only mark what depends on them."""
        outputs, inputs, masks, is_named = self._selection
        shapes = [_sized(shape, batch) for shape in self._shapes]
        widths = [math.prod(shape) // batch.rows for shape in shapes]
        if batch.rows * sum(widths) > MAX_LINKS:
            raise InputError(f"its inputs are past the limit of {MAX_LINKS:,} values")
        types = [element_type(each.type.tensor_type.elem_type) for each in inputs]
        circuit = Circuit(sum(widths), 1e-12 if types[0] == np.float64 else 1e-6)
        if len(inputs) > 1 and set(widths) == {1}:
            circuit.columns.names = [each.name for each in inputs]
            # skl2onnx keeps a column that its pipeline drops as an input, missing values and all.
            circuit.columns.ignored.update(range(len(inputs)))
        runner = Runner(self._model, Weights(self._folder), circuit)
        table = np.full((batch.rows, sum(widths)), OTHER_ROW, dtype=object)
        table[batch.row] = circuit.inputs
        given = {}
        start = 0
        for value, shape, width, kind in zip(inputs, shapes, widths, types, strict=True):
            given[value.name] = runner.typed(table[:, start : start + width].reshape(shape), kind)
            if kind.kind == "O":
                # Text that no encoder reads could not be passed as a number.
                circuit.columns.omitted.update(range(start, start + width))
            start += width
        for mask in masks:
            one = element_type(mask.type.tensor_type.elem_type).type(1)
            given[mask.name] = np.broadcast_to(one, _sized(_shape(mask), batch))
        results = runner.outputs(outputs, given)
        if is_named:
            check_none_left_out(outputs, results)
        batch = batch._replace(is_measured=bool(runner.operators & _MEASURING))
        return _Trace(finish(circuit, outputs, results, batch), runner.operators)


def _shape(value: onnx.ValueInfoProto) -> Shape:
    """None for an axis of any length."""
    kind = value.type.tensor_type
    shape: Shape = [axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim]
    if not kind.HasField("shape") or (len(shape) > 1 and shape[-1] is None):
        raise InputError(f"its input {value.name!r} does not state how many values a row has")
    # Old exporters write 0 for the size of a batch.
    row_axes = kind.shape.dim[1:] or kind.shape.dim
    if any(axis.HasField("dim_value") and axis.dim_value == 0 for axis in row_axes):
        raise InputError(f"its input {value.name!r} is empty")
    dtype = element_type(kind.elem_type)
    if dtype.type.__module__ != "numpy" or dtype.kind == "c":
        raise InputError(f"its input {value.name!r} is {dtype.name}, which is not supported")
    return shape


def _sized(shape: Shape, batch: Batch) -> list[int]:
    known = [length or 1 for length in shape]
    if batch.rows == 1:
        return known
    if shape[:1] != [None] and not (batch.is_fixed and shape[:1] == [batch.rows]):
        raise Damaged("its inputs do not share a first axis")
    return [batch.rows, *known[1:]]
