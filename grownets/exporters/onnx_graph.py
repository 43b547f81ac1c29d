"""ONNX: (rows, inputs) in and (rows, outputs) out, with any number of rows."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from grownets.exporters import layout
from grownets.exporters.float32 import checked
from grownets.exporters.header import header
from grownets.exporters.onnx_functions import OnnxBuilder, apply
from grownets.exporters.precision import Precision, with_exact_branches
from grownets.models import program as ops
from grownets.models.encoding import MISSING
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.onnx_record import record
from grownets.models.program import Instruction, Program

# Both are old enough for the runtimes in use.
_OPSET = 17
_IR_VERSION = 8


def onnx_file(model: Model, precision: Precision) -> bytes:
    graph = OnnxBuilder(precision)
    single = checked(model, ".onnx") if precision.is_single else None
    written = model if single is None else single.model
    network = layout.layered(written, 0)
    if network is not None:
        result = _layered(graph, network)
    else:
        program = with_exact_branches(written.program, precision)
        result = graph.joined(_NodeWriter(graph).results(program))
    graph.nodes.append(helper.make_node("Identity", [result], ["y"]))
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(precision.kind))
    x = helper.make_tensor_value_info("x", kind, ["rows", model.inputs])
    y = helper.make_tensor_value_info("y", kind, ["rows", model.outputs])
    stored = [numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, model.kind, [x], [y], stored),
        producer_name="grownets",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        doc_string="\n".join(header(model, ["It takes rows x and gives rows y."], checked=single)),
    )
    record(proto, model)
    return bytes(proto.SerializeToString())


def _layered(graph: OnnxBuilder, network: Network) -> str:
    """One matrix product for each layer, over the earlier layers that feed it."""
    features = "x"
    if not layout.reads_plainly(network):
        features = graph.joined(_NodeWriter(graph).results(layout.features_program(network)))
    blocks = [(range(network.features), features)]
    for units, activation, _ in layout.layers(network):
        links = slice(network.start[units.start], network.start[units.stop])
        sources = network.source[links]
        firsts = [nodes.start for nodes, _ in blocks]
        feeding = [blocks[at] for at in np.unique(np.searchsorted(firsts, sources, "right") - 1)]
        senders = np.concatenate([nodes for nodes, _ in feeding])
        weights = np.zeros((len(senders), len(units)))
        places = np.searchsorted(senders, sources), network.receiver[links] - units.start
        weights[places] = network.weight[links]
        net = graph.add("MatMul", graph.joined([name for _, name in feeding]), weights)
        net = graph.add("Add", net, network.bias[units.start : units.stop])
        (value,) = _NodeWriter(graph, {layout.NET: net}).results(
            layout.activation_program(activation)
        )
        blocks.append((range(network.features + units.start, network.features + units.stop), value))
    scores = blocks[-1][1]
    if len(set(network.link.activations)) > 1:
        columns = {layout.NET - at: graph.column(scores, at) for at in range(network.outputs)}
        return graph.joined(_NodeWriter(graph, columns).results(layout.link_program(network)))
    ending = layout.activation_program(network.link.activations[0])
    (values,) = _NodeWriter(graph, {layout.NET: scores}).results(ending)
    return graph.add("Softmax", values) if network.softmax else values


class _NodeWriter:
    """Each value of a program becomes a tensor with one row for each row of x."""

    def __init__(self, graph: OnnxBuilder, given: Mapping[int, str] | None = None) -> None:
        self._graph = graph
        self._values = dict(given or {})

    def results(self, program: Program) -> list[str]:
        for step in program.steps:
            self._values.update(zip(ops.written(step), self._outputs(step), strict=True))
        return [self._values[value] for value in program.results]

    def _outputs(self, step: Instruction) -> list[str]:
        graph = self._graph
        if isinstance(step, ops.Branch):
            test = graph.add("LessOrEqual", self._values[step.value], step.threshold)
            sides = zip(self.results(step.below), self.results(step.above), strict=True)
            return [graph.add("Where", test, *pair) for pair in sides]
        values = [self._values[value] for value in ops.operands(step)]
        if isinstance(step, ops.Softmax):
            probabilities = graph.add("Softmax", graph.joined(values))
            return [graph.column(probabilities, at) for at in range(len(values))]
        return [self._value(step, values)]

    def _value(self, step: Instruction, values: list[str]) -> str:
        graph = self._graph
        add = self._graph.add
        match step:
            case ops.Read(_, column, fill):
                cell = graph.column("x", column)
                return cell if fill is None else add("Where", add("IsNaN", cell), fill, cell)
            case ops.Indicator(_, column, level):
                cell = graph.column("x", column)
                test = add("IsNaN", cell) if level == MISSING else add("Equal", cell, level)
                return add("Where", test, 1.0, 0.0)
            case ops.Limit(_, _, low, high):
                # onnxruntime fails to load a Clip of doubles that follows a Relu.
                edge = graph.precision.edge
                clamped = values[0] if low is None else add("Max", values[0], edge(low))
                return clamped if high is None else add("Min", clamped, edge(high))
            case ops.Positive(_, _, floor):
                return add("Where", add("LessOrEqual", values[0], 0.0), floor, values[0])
            case ops.Product():
                return add("Mul", *values)
            case ops.Quotient():
                return add("Div", *values)
            case ops.FractionalPower(_, _, exponent):
                return add("Sqrt", *values) if exponent == 0.5 else add("Pow", *values, exponent)
            case ops.Call(_, function, _, slope):
                return apply(graph, function, values[0], slope)
        assert isinstance(step, ops.Sum)
        return self._sum(step, values)

    def _sum(self, step: ops.Sum, values: Sequence[str]) -> str:
        add = self._graph.add
        if not values:
            like = self._values.get(layout.NET) or self._graph.column("x", 0)
            return add("Expand", step.constant, add("Shape", like))
        terms: list[Any] = [step.constant] if step.constant else []
        for weight, value in zip(step.weights, values, strict=True):
            terms.append(value if weight == 1 else add("Mul", value, weight))
        return str(reduce(lambda total, term: add("Add", total, term), terms))
