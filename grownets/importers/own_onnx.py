"""Loading an ONNX file that grownets wrote, whether or not another tool has edited it since."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, helper, numpy_helper

from grownets._util.errors import InputError
from grownets.importers.outputs import with_outputs
from grownets.models.activations.catalogue import LOGISTIC
from grownets.models.domain import Domain
from grownets.models.encoding import MISSING, Column, Encoding, Feature
from grownets.models.model_file import AnyModel
from grownets.models.network import Network
from grownets.models.onnx_record import recorded
from grownets.models.target import Target

Importer = Callable[[bytes, Sequence[str] | None], Network]
"""The general importer: a file's content and the outputs to keep in, a network out."""

# Columns and levels that the record lacks are named by number, and a damaged file may claim any.
_MAX_NUMBERED = 100_000


def read_export(content: bytes, outputs: Sequence[str] | None, importer: Importer) -> AnyModel:
    """The model in an ONNX file. One that grownets did not write goes to `importer` as it is.

    An unedited export gives the recorded model. Of any other, all numbers are read from the graph,
    and only the names and the inputs' ranges from the record.
    """
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError:
        return importer(content, outputs)
    original, is_unedited = recorded(proto)
    if original is None and proto.producer_name != "grownets":
        return importer(content, outputs)
    names = None if original is None else original.target.names
    is_by_name = outputs is not None and names is not None and set(outputs) <= set(names)
    if original is not None and is_unedited and (outputs is None or is_by_name):
        return with_outputs(original, outputs)
    encoding = _take_off_encoding(proto, original)
    try:
        network = importer(proto.SerializeToString(), None if is_by_name else outputs)
    except InputError as error:
        if original is not None and not isinstance(original, Network) and not is_unedited:
            raise InputError(f"its formula was edited after the export, and {error}") from error
        raise
    if encoding is not None:
        if network.encoding.unscaled != _as_named(Encoding.plain(len(encoding.features)), network):
            raise InputError("it encodes its inputs a second time, which is not supported")
        network = replace(network.folded, encoding=encoding, domain=None)
    if original is None:
        return network
    has_own_outputs = outputs is None or is_by_name
    network = _with_names(network, original, has_own_outputs and len(proto.graph.output) == 1)
    return with_outputs(network, outputs if is_by_name else None)


def _as_named(encoding: Encoding, model: AnyModel) -> Encoding:
    if len(encoding.columns) != model.inputs:
        return encoding
    pairs = zip(encoding.columns, model.columns, strict=True)
    return Encoding(tuple(replace(column, name=name) for column, name in pairs))


def _with_names(network: Network, original: AnyModel, names_outputs: bool) -> Network:
    """The record's names and box, wherever the graph still has the shape that they describe."""
    if network.inputs == original.inputs:
        domain = None if original.domain is None else Domain(original.domain.box)
        network = replace(network, encoding=_as_named(network.encoding, original), domain=domain)
    if not names_outputs or network.outputs != original.outputs:
        return network
    if network.classes is not None:
        if original.classes is None or network.classes != tuple(range(len(original.classes))):
            return network
    elif original.classes is not None and not (
        network.softmax or network.link.activations == (LOGISTIC,)
    ):
        return replace(network, target=Target.plain(network.outputs))
    return replace(network, target=original.target)


class _FeatureSource(NamedTuple):
    """How one feature comes from x."""

    column: int
    level: int | None = None
    fill: float | None = None
    log_floor: float | None = None


def _take_off_encoding(proto: ModelProto, original: AnyModel | None) -> Encoding | None:
    """Make the graph take features in place of columns, and return the encoding between the two.

    If the graph reads a column in any way that an encoding cannot, it is left as it is.
    """
    graph = proto.graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in stored]
    if len(inputs) != 1 or len(inputs[0].type.tensor_type.shape.dim) != 2:
        return None
    x, width = inputs[0].name, inputs[0].type.tensor_type.shape.dim[1]
    readings = _Matcher(graph, x).features()
    if not readings or not 0 < width.dim_value <= _MAX_NUMBERED:
        return None
    by_column = defaultdict(set)
    for reading in readings.values():
        by_column[reading.column].add(reading)
    # A column that the graph never reads may hold a missing value.
    known = tuple(replace(each, fill=0.0) for each in Encoding.plain(width.dim_value).columns)
    if original is not None and original.inputs == len(known):
        known = original.encoding.unscaled.columns
    columns = [_column(column, by_column.pop(at, set())) for at, column in enumerate(known)]
    is_plain = all(reading == _FeatureSource(reading.column) for reading in readings.values())
    if by_column or None in columns or (is_plain and original is None):
        return None
    encoding = Encoding(tuple(filter(None, columns)))
    places = {feature: at for at, feature in enumerate(encoding.features)}
    for node in graph.node:
        if node.output and node.output[0] in readings:
            name = node.output[0]
            place = places[Feature(readings[name].column, readings[name].level)]
            index = numpy_helper.from_array(np.array([place], np.int64), f"grownets.feature.{name}")
            graph.initializer.append(index)
            node.CopyFrom(helper.make_node("Gather", [x, index.name], [name], axis=1))
    width.dim_value = len(encoding.features)
    return encoding


def _column(known: Column, readings: set[_FeatureSource]) -> Column | None:
    """The column that gives these features, if there is one."""
    if not readings:
        return known
    seen = [reading.level for reading in readings if reading.level is not None]
    if not seen and len(readings) == 1:
        (only,) = readings
        if only.log_floor is not None and only.log_floor <= 0:
            return None
        return Column(known.name, fill=only.fill, log_floor=only.log_floor)
    if len(seen) < len(readings):
        return None
    if known.levels is not None and max(seen) < len(known.levels):
        return replace(known, seen=(*known.seen, *sorted(set(seen) - set(known.seen))))
    return Column(known.name, tuple(map(str, range(max(seen) + 1))), tuple(sorted(seen)))


class _Matcher:
    """Finds the nodes that the exporter writes for a fill-in, a log and a level."""

    def __init__(self, graph: onnx.GraphProto, x: str) -> None:
        self._graph, self._x = graph, x
        self._makers = {node.output[0]: node for node in graph.node if node.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}

    def features(self) -> dict[str, _FeatureSource] | None:
        """The tensors through which the outputs depend on x, or None if one is no feature."""
        found, seen = {}, set()
        waiting = [output.name for output in self._graph.output]
        while waiting:
            name = waiting.pop()
            if name == self._x:
                return None
            if name in seen or name not in self._makers:
                continue
            seen.add(name)
            node = self._makers[name]
            if any(attribute.HasField("g") for attribute in node.attribute):
                return None  # A subgraph may read x without its node saying so.
            reading = self._logged(name) or self._indicator(name) or self._number(name)
            if reading is None:
                waiting += node.input
            else:
                found[name] = reading
        return found

    def _node(self, name: str, operator: str, inputs: int) -> NodeProto | None:
        node = self._makers.get(name)
        if node is None or node.domain not in ("", "ai.onnx"):
            return None
        return node if (node.op_type, len(node.input)) == (operator, inputs) else None

    def _constant(self, name: str, ndim: int = 0) -> Any:
        """The value of a stored tensor with one finite number, or None."""
        tensor = self._stored.get(name)
        if tensor is None or list(tensor.dims) != [1] * ndim or tensor.external_data:
            return None
        try:
            value = numpy_helper.to_array(tensor).item()
            return value if np.isfinite(value) else None
        except (ValueError, TypeError, LookupError):
            return None

    def _cell(self, name: str) -> int | None:
        node = self._node(name, "Gather", 2)
        if node is None or node.input[0] != self._x:
            return None
        if [(each.name, each.i) for each in node.attribute] != [("axis", 1)]:
            return None
        index = self._constant(node.input[1], ndim=1)
        return index if isinstance(index, int) else None

    def _number(self, name: str) -> _FeatureSource | None:
        fill = None
        where = self._node(name, "Where", 3)
        if where is not None:
            test, name = self._node(where.input[0], "IsNaN", 1), where.input[2]
            fill = self._constant(where.input[1])
            if test is None or test.input[0] != name or fill is None:
                return None
        column = self._cell(name)
        return None if column is None else _FeatureSource(column, fill=fill)

    def _logged(self, name: str) -> _FeatureSource | None:
        log = self._node(name, "Log", 1)
        where = None if log is None else self._node(log.input[0], "Where", 3)
        test = None if where is None else self._node(where.input[0], "LessOrEqual", 2)
        if where is None or test is None or test.input[0] != where.input[2]:
            return None
        floor, number = self._constant(where.input[1]), self._number(where.input[2])
        if floor is None or number is None or self._constant(test.input[1]) != 0:
            return None
        return number._replace(log_floor=floor)

    def _indicator(self, name: str) -> _FeatureSource | None:
        where = self._node(name, "Where", 3)
        if where is None or list(map(self._constant, where.input[1:])) != [1, 0]:
            return None
        test = self._node(where.input[0], "IsNaN", 1)
        level: Any = MISSING
        if test is None:
            test = self._node(where.input[0], "Equal", 2)
            level = None if test is None else self._constant(test.input[1])
            if test is None or level is None or level % 1 or not 0 <= level <= _MAX_NUMBERED:
                return None
        column = self._cell(test.input[0])
        return None if column is None else _FeatureSource(column, int(level))
