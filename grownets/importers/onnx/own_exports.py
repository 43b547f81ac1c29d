"""Loading an ONNX file that grownets wrote, whether or not another tool has edited it since."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, helper, numpy_helper

from grownets._util.errors import InputError
from grownets.importers.onnx.reading import read_onnx
from grownets.importers.outputs import with_outputs
from grownets.models.activations.catalogue import LOGISTIC
from grownets.models.domain import Domain
from grownets.models.encoding import MISSING, Column, Encoding, Feature
from grownets.models.graph import ancestors
from grownets.models.model_file import AnyModel
from grownets.models.network import Network
from grownets.models.onnx_record import recorded
from grownets.models.target import Target

# Columns and levels that the record lacks are named by number, and a damaged file may claim any.
_MAX_NUMBERED = 100_000
# The longest chain of nodes from x to a feature is that of a filled and logged column.
_FEATURE_DEPTH = 6


def read_onnx_file(content: bytes, folder: Path, outputs: Sequence[str] | None) -> AnyModel:
    """The model in an ONNX file that lies in `folder`, whichever tool wrote it.

    An unedited export gives the recorded model. Of an edited one, all numbers are read from the
    graph, and only the names and the inputs' ranges from the record.
    """
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise InputError(f"it is damaged, or not ONNX ({error})") from error
    original, is_unedited = recorded(proto)
    if original is None and proto.producer_name != "grownets":
        return read_onnx(proto, folder, outputs)
    names = None if original is None else original.target.names
    is_by_name = outputs is not None and names is not None and set(outputs) <= set(names)
    if original is not None and is_unedited and (outputs is None or is_by_name):
        return with_outputs(original, outputs)
    encoding = _take_off_encoding(proto, original)
    try:
        network = read_onnx(proto, folder, None if is_by_name else outputs)
    except InputError as error:
        if original is not None and not isinstance(original, Network) and not is_unedited:
            edited = f"its {original.kind} was edited after the export"
            raise InputError(f"{edited}, and {error}") from error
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
    x = inputs[0].name
    width = inputs[0].type.tensor_type.shape.dim[1]
    readings = _features(graph, x)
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


def _features(graph: onnx.GraphProto, x: str) -> dict[str, _FeatureSource] | None:
    """The tensors through which the outputs depend on x, or None if one is no feature."""
    makers = {node.output[0]: node for node in graph.node if node.output}
    stored = {tensor.name: _single_number(tensor) for tensor in graph.initializer}

    @cache
    def tree(name: str, depth: int) -> Any:
        """(operator, *operands), down to x and the stored numbers. Anything else is None."""
        node = makers.get(name)
        if name == x or node is None:
            return "x" if name == x else stored.get(name)
        if not depth or node.domain not in ("", "ai.onnx") or len(node.input) > 3:
            return None
        attributes = [(each.name, each.i) for each in node.attribute]
        if node.op_type == "Gather" and attributes != [("axis", 1)]:
            return None
        return (node.op_type, *(tree(each, depth - 1) for each in node.input))

    def senders(name: str) -> Sequence[str]:
        reading = _reading(tree(name, _FEATURE_DEPTH))
        if reading is not None:
            found[name] = reading
        return makers[name].input if name in makers and reading is None else ()

    found: dict[str, _FeatureSource] = {}
    reached = ancestors([output.name for output in graph.output], senders)
    nodes = [makers[name] for name in reached if name in makers]
    # A subgraph may read x without its node saying so.
    if x in reached or any(each.HasField("g") for node in nodes for each in node.attribute):
        return None
    return found


def _single_number(tensor: onnx.TensorProto) -> Any:
    """A scalar as a float, a vector of one number as a list, and any other tensor as None."""
    if list(tensor.dims) not in ([], [1]) or tensor.external_data:
        return None
    try:
        array = numpy_helper.to_array(tensor)
        if not np.isfinite(array).all():
            return None
        return array.tolist() if tensor.dims else float(array)
    except (ValueError, TypeError, LookupError):
        return None


def _reading(tree: Any) -> _FeatureSource | None:
    """Recognise the nodes that the exporter writes for a log, a level and a fill value."""
    match tree:
        case "Log", ("Where", ("LessOrEqual", tested, 0), float(floor), value) if tested == value:
            number = _number(value)
            return None if number is None else number._replace(log_floor=floor)
        case "Where", ("IsNaN", ("Gather", "x", [int(column)])), 1, 0:
            return _FeatureSource(column, MISSING)
        case "Where", ("Equal", ("Gather", "x", [int(column)]), float(level)), 1, 0:
            is_level = level.is_integer() and 0 <= level <= _MAX_NUMBERED
            return _FeatureSource(column, int(level)) if is_level else None
    return _number(tree)


def _number(tree: Any) -> _FeatureSource | None:
    match tree:
        case "Gather", "x", [int(column)]:
            return _FeatureSource(column)
        case "Where", ("IsNaN", tested), float(fill), ("Gather", "x", [int(column)]) as cell:
            return _FeatureSource(column, fill=fill) if tested == cell else None
    return None
