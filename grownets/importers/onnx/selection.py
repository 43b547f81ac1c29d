"""Which of a graph's outputs and inputs make the network, and which nodes they need."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import onnx

from grownets._util.errors import InputError, unknown
from grownets._util.phrases import listing

_UNITY_ACTIONS = ("deterministic_continuous_actions", "deterministic_discrete_actions")
_UNITY_VERSION = "version_number"
_UNITY_MASK = "action_masks"
_UNITY_MEMORY = "recurrent_in"


class Selection(NamedTuple):
    outputs: list[str]
    inputs: list[onnx.ValueInfoProto]
    masks: list[onnx.ValueInfoProto]
    """Inputs that are fixed at 1, which allows every action."""
    is_named: bool
    """Whether the caller chose the outputs."""


def select(graph: onnx.GraphProto, outputs: Sequence[str] | None) -> Selection:
    """The caller's outputs, or else a policy's action, or else all that the graph declares."""
    declared = [each.name for each in graph.output]
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in stored]
    if not inputs or not declared:
        raise InputError("it is damaged, or not ONNX: it has no graph with inputs and outputs")
    known = {*declared, *(name for node in graph.node for name in node.output if name)}
    for name in outputs or ():
        if name not in known:
            raise unknown("output", name, declared)
    chosen = list(outputs or _default_outputs(graph, declared))
    needed = _sources(graph, chosen)
    dropped = _sources(graph, declared) - needed
    masks = []
    if any(name in declared for name in (*_UNITY_ACTIONS, _UNITY_VERSION)):
        masks = [each for each in inputs if each.name == _UNITY_MASK and each.name in needed]
        dropped |= {_UNITY_MASK} | ({_UNITY_MEMORY} - needed)
    kept = [each for each in inputs if each.name not in dropped]
    if not kept:
        raise InputError(f"no input has an effect on {listing(chosen)}")
    return Selection(chosen, kept, masks, outputs is not None)


def _default_outputs(graph: onnx.GraphProto, declared: list[str]) -> list[str]:
    actions = [name for name in _UNITY_ACTIONS if name in declared]
    if len(actions) > 1:
        raise InputError(f"it has two kinds of action: name one of {listing(actions)} in outputs")
    if actions:
        return actions
    return declared[:1] if _is_actor_critic(graph, declared) else declared


def _is_actor_critic(graph: onnx.GraphProto, declared: list[str]) -> bool:
    """Whether the outputs are Stable-Baselines3's: action, value and perhaps log-probability."""
    if len(declared) not in (2, 3):
        return False
    heads = zip(declared, ("action_net.weight", "value_net.weight"), strict=False)
    if all(any(name.endswith(head) for name in _sources(graph, [out])) for out, head in heads):
        return True
    if len(declared) == 2:
        return False
    # The log-probability of a Gaussian's mean subtracts that mean from itself.
    nodes = needed_nodes(graph.node, declared[2:])
    differences = (node.input for node in nodes if node.op_type == "Sub")
    return "log_prob" in declared[2] or any(len(set(each)) == 1 for each in differences)


def _sources(graph: onnx.GraphProto, outputs: Sequence[str]) -> set[str]:
    """The outputs, and every value that they are computed from."""
    nodes = needed_nodes(graph.node, outputs)
    return {*outputs, *(name for node in nodes for name in _reads(node))}


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """A node's inputs, and the values that its subgraphs take from around it."""
    yield from node.input
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {name for inner in graph.node for name in inner.output}
        own.update(tensor.name for tensor in graph.initializer)
        names = [name for inner in graph.node for name in _reads(inner)]
        names += [each.name for each in graph.output]
        yield from (name for name in names if name not in own)


def needed_nodes(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[onnx.NodeProto]:
    """The nodes that the outputs need, each after those that feed it, unless they form a cycle."""
    maker = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    order = []
    seen = set()
    waiting = [(maker[name], False) for name in reversed(outputs) if name in maker]
    while waiting:
        at, is_ready = waiting.pop()
        if is_ready:
            order.append(nodes[at])
        elif at not in seen:
            seen.add(at)
            feeders = [maker[name] for name in _reads(nodes[at]) if name in maker]
            waiting += [(at, True), *((feeder, False) for feeder in reversed(feeders))]
    return order
