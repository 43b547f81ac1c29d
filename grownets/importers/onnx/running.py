"""Running a graph's nodes in order."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from grownets._util.errors import InputError
from grownets.importers.algebra.circuit import Circuit
from grownets.importers.onnx.comparisons import COMPARISONS
from grownets.importers.onnx.element_types import result_type
from grownets.importers.onnx.elementwise import ELEMENTWISE
from grownets.importers.onnx.labels import LABELS
from grownets.importers.onnx.layers import LAYERS
from grownets.importers.onnx.selection import needed_nodes
from grownets.importers.onnx.shapes import SHAPES
from grownets.importers.onnx.tensors import BestLabel, OnLabel, OnnxNode, Tensor, is_symbolic
from grownets.importers.onnx.weights import Weights

# These bound the time and the recursion that a file can ask for.
MAX_OPERATORS = 20_000
_MAX_NESTING = 16

_OPERATORS = SHAPES | COMPARISONS | ELEMENTWISE | LAYERS | LABELS
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_RECURRENT = ("RNN", "GRU", "LSTM", "Loop", "Scan")
_RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial")

Values = MutableMapping[str, Any]

MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)
"""What NumPy and onnx raise on arguments that break an operator's rules."""


class Damaged(InputError):
    """A node's inputs or attributes do not fit its operator."""


class _Scope(NamedTuple):
    """What the nodes of a graph or of a function see."""

    values: Values
    opset: int
    attributes: Mapping[str, Any]
    """Those that were passed to the function."""
    depth: int


class Runner:
    def __init__(self, model: onnx.ModelProto, weights: Weights, circuit: Circuit) -> None:
        self._model = model
        self._weights = weights
        self._circuit = circuit
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        # Each entry holds on to its tensor, so that no other takes its id.
        self._types: dict[int, tuple[Any, np.dtype[Any]]] = {}
        self._count = 0
        self.operators: set[str] = set()
        """Those that have run."""

    def typed(self, value: Any, kind: np.dtype[Any]) -> Any:
        """The value, with its element type noted if it varies. It may be a sequence."""
        if isinstance(value, list):
            return [self.typed(each, kind) for each in value]
        if not isinstance(value, np.ndarray) or not is_symbolic(value):
            return value
        view = value.view()
        self._types[id(view)] = view, kind
        return view

    def _type_of(self, value: Any) -> np.dtype[Any] | None:
        first = value[0] if isinstance(value, list) else value
        return self._types[id(first)][1] if id(first) in self._types else None

    def outputs(self, names: Sequence[str], given: dict[str, Tensor]) -> list[Any]:
        """The named values of the model's graph."""
        scope = _Scope(given, _opset(self._model.opset_import, 1), {}, 0)
        results = self._graph(self._model.graph, names, scope)
        for name, kind in zip(names, map(self._type_of, results), strict=True):
            if kind is not None and kind.kind == "O":
                raise InputError(f"its output {name!r} is text, which is not supported")
        return results

    def _graph(self, graph: onnx.GraphProto, outputs: Sequence[str], outer: _Scope) -> list[Any]:
        stored = {each.name: self._weights.read(each) for each in graph.initializer}
        return self._run(graph.node, outputs, outer._replace(values=ChainMap(stored, outer.values)))

    def _run(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: _Scope
    ) -> list[Any]:
        self._count += len(nodes)
        if self._count > MAX_OPERATORS or scope.depth > _MAX_NESTING:
            limits = f"{MAX_OPERATORS:,} operators, nested {_MAX_NESTING} deep"
            raise InputError(f"it is past the limit of {limits}")
        for node in needed_nodes(nodes, outputs):
            inputs = [_look_up(scope.values, name) for name in node.input]
            try:
                results = self._apply(node, inputs, scope)
            except OnLabel as refusal:
                # It stands for the results, and is raised if they cannot be left out.
                results = [refusal] * len(node.output)
            except InputError:
                raise
            except MALFORMED as error:
                raise Damaged(
                    f"its {node.op_type} node {node.name!r} is faulty: {error}"
                ) from error
            scope.values.update(zip(node.output, results, strict=False))
        return [_look_up(scope.values, name) for name in outputs]

    def _apply(self, node: onnx.NodeProto, inputs: list[Any], scope: _Scope) -> Sequence[Any]:
        for value in inputs:
            if isinstance(value, OnLabel):
                raise value
        name = node.op_type
        attributes = self._attributes(node.attribute, scope.attributes)
        is_built_in = node.domain in _DOMAINS and name in _OPERATORS
        function = self._functions.get((node.domain, name, node.overload))
        if function and not is_built_in:
            values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
            attributes = self._attributes(function.attribute_proto, {}) | attributes
            opset = _opset(function.opset_import, scope.opset)
            inner = _Scope(values, opset, attributes, scope.depth + 1)
            return self._run(function.node, function.output, inner)
        outputs = sum(map(bool, node.output))
        types = list(map(self._type_of, inputs))
        call = OnnxNode(self._circuit, name, scope.opset, inputs, attributes, outputs, types)
        if node.domain not in _DOMAINS:
            raise call.refusal(f"of the custom domain {node.domain!r}")
        if name == "If":
            branch = attributes["then_branch" if call.constant(0).item() else "else_branch"]
            names = [each.name for each in branch.output]
            return self._graph(branch, names, scope._replace(depth=scope.depth + 1))
        if not is_built_in:
            raise _unsupported(call)
        self.operators.add(name)
        self._circuit.spend(0, sum(getattr(each, "size", 0) for each in inputs) // 20)
        kind = result_type(call)
        results = _OPERATORS[name](call)
        parts = results if isinstance(results, tuple) else (results,)
        return [self.typed(part, kind) for part in parts]

    def _attributes(
        self, attributes: Iterable[onnx.AttributeProto], passed: Mapping[str, Any]
    ) -> dict[str, Any]:
        found = {}
        for attribute in attributes:
            if not attribute.ref_attr_name:
                value = onnx.helper.get_attribute_value(attribute)
                # An Imputer names NaN as the value to replace.
                is_missing = attribute.name == "replaced_value_float"
                found[attribute.name] = value if is_missing else self._plain(value)
            elif attribute.ref_attr_name in passed:
                found[attribute.name] = passed[attribute.ref_attr_name]
        return found

    def _plain(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._plain, value))
        if isinstance(value, onnx.TensorProto):
            return self._weights.read(value)
        if isinstance(value, float) and np.isnan(value):
            raise InputError("it holds a NaN")
        return value.decode() if isinstance(value, bytes) else value


def _look_up(values: Values, name: str) -> Any:
    if name and name not in values:
        raise InputError(f"nothing computes {name!r} before it is used: a cycle, or damage")
    return values.get(name) if name else None


def _opset(imports: Iterable[onnx.OperatorSetIdProto], default: int) -> int:
    return max((each.version for each in imports if each.domain in _DOMAINS[:2]), default=default)


def _unsupported(node: OnnxNode) -> InputError:
    if any(isinstance(each, BestLabel) for each in node.inputs):
        return OnLabel(node.name)
    if node.name in _RANDOM:
        return InputError(
            f"the operator {node.name} draws random numbers: export the deterministic action, "
            "or name a value from before the draw in outputs"
        )
    return node.refusal("(recurrence)" if node.name in _RECURRENT else "")
