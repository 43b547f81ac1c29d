"""neat-python's genomes and its JSON export."""

import graphlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from grownets._util.envelope import first_problem
from grownets._util.errors import InputError
from grownets._util.phrases import listing
from grownets.importers.algebra import rewrites
from grownets.importers.algebra.circuit import MAX_NODES, Circuit, Signal
from grownets.importers.neat_activations import EXACT_STEPS, NEAT_ACTIVATIONS, Steepened
from grownets.models.activations.values import activate_all
from grownets.models.graph import ancestors
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork, Recurrent

# Far beyond what NEAT evolves. It bounds the time that a damaged file can take.
MAX_CONNECTIONS = 500_000

# Rewritten nodes are checked on this many rows, and may lose half of a double's digits.
_PROBES = 128
# Sums in another order differ by far less than this, and a wrong translation by far more.
_MAX_DRIFT = 1e-8
_AGGREGATIONS: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "product": np.prod,
    "max": np.max,
    "min": np.min,
}
_PAIRWISE = {"product": rewrites.product, "max": rewrites.maximum, "min": rewrites.minimum}


class _StrictFields(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _Function(_StrictFields):
    name: str
    custom: bool = False


class _NeatNode(_StrictFields):
    id: int
    activation: _Function
    aggregation: _Function
    bias: float
    response: float


class _Connection(_StrictFields):
    sender: int = Field(alias="from")
    to: int
    weight: float
    enabled: bool = True


class _Topology(_StrictFields):
    input_keys: list[int] = Field(fail_fast=True)
    output_keys: list[int] = Field(min_length=1, fail_fast=True)


class _Export(_StrictFields):
    topology: _Topology
    nodes: list[_NeatNode] = Field(fail_fast=True)
    connections: list[_Connection] = Field(fail_fast=True)


def from_neat(genome: Any, config: Any) -> AnyNetwork:
    """Import a neat-python genome.

    Parameters
    ----------
    genome : neat.DefaultGenome
        A genome with built-in activations and aggregations.
    config : neat.Config
        The configuration that it was evolved with.

    Returns
    -------
    Network or Recurrent
        It computes what `neat.nn.FeedForwardNetwork.create(genome, config)` computes. With
        `feed_forward = False`, it matches `neat.nn.RecurrentNetwork` step by step.

    Examples
    --------
    >>> import neat
    >>> def evolve(config, evaluate):
    ...     winner = neat.Population(config).run(evaluate, 100)
    ...     return gn.from_neat(winner, config)
    """
    try:
        settings = config.genome_config
        is_recurrent = not settings.feed_forward
        nodes = [
            {
                "id": int(key),
                "activation": _described(settings.activation_defs, gene.activation, "activation"),
                "aggregation": _described(
                    settings.aggregation_function_defs, gene.aggregation, "aggregation"
                ),
                "bias": float(gene.bias),
                "response": float(gene.response),
            }
            for key, gene in genome.nodes.items()
        ]
        connections = [
            {"from": int(gene.key[0]), "to": int(gene.key[1]), "weight": float(gene.weight)}
            for gene in genome.connections.values()
            if gene.enabled
        ]
        topology = {"input_keys": [*settings.input_keys], "output_keys": [*settings.output_keys]}
    except AttributeError as error:
        raise InputError(f"expected a neat-python DefaultGenome and its Config: {error}") from error
    export = _parsed({"topology": topology, "nodes": nodes, "connections": connections})
    return _recurrent(export) if is_recurrent else _network(export)


def _described(definitions: Any, name: str, kind: str) -> dict[str, Any]:
    """A user may have put a function of their own under a built-in name."""
    function = definitions.functions.get(name)
    if getattr(function, "__module__", None) != f"neat.{kind}s":
        return {"name": name, "custom": True}
    return {"name": function.__name__.removesuffix(f"_{kind}")}


def is_neat_json(document: Any) -> bool:
    return isinstance(document, dict) and "network_type" in document


def from_neat_json(document: Mapping[str, Any]) -> AnyNetwork:
    """The network in what `neat.export.export_network_json` writes."""
    kind = document["network_type"]
    version = str(document.get("format_version"))
    if kind not in ("feedforward", "recurrent"):
        raise InputError(
            f"it is a {kind!s:.40} network: only feedforward and recurrent ones are supported"
        )
    if version.partition(".")[0] != "1":
        raise InputError(f"it has neat-python's format {version:.40}, and grownets reads format 1")
    export = _parsed(document)
    return _recurrent(export) if kind == "recurrent" else _network(export)


def _parsed(document: Mapping[str, Any]) -> _Export:
    for field, limit in ("nodes", MAX_NODES), ("connections", MAX_CONNECTIONS):
        items = document.get(field)
        if isinstance(items, list) and len(items) > limit:
            raise InputError(f"it has {len(items):,} {field}, and the limit is {limit:,}")
    try:
        export = _Export.model_validate(document)
    except ValidationError as error:
        raise InputError(f"the network is damaged: {first_problem(error)}") from error
    inputs = export.topology.input_keys
    outputs = export.topology.output_keys
    nodes = {node.id: node for node in export.nodes}
    if len(nodes) < len(export.nodes) or len({*inputs, *outputs}) < len(inputs) + len(outputs):
        raise InputError("the network is damaged: two nodes have one id")
    return export


def _recurrent(export: _Export) -> Recurrent:
    """In neat-python, a node reads the inputs of this step and the other nodes of the last one."""
    inputs = export.topology.input_keys
    outputs = export.topology.output_keys
    links = [link for link in export.connections if link.enabled]
    senders = defaultdict(list)
    for link in links:
        senders[link.to].append(link.sender)
    needed = set(ancestors(outputs, senders.__getitem__))
    links = [link for link in links if link.to in needed]
    known = {*inputs, *(node.id for node in export.nodes)}
    remembered = sorted({link.sender for link in links} - set(inputs))
    first = max(needed | known) + 1
    past = {key: first + at for at, key in enumerate(remembered)}
    # It never computes a node without links, which therefore stays at 0 whatever its bias.
    nodes = [node for node in export.nodes if senders[node.id]]
    nodes += [_zero_node(key) for key in sorted(needed - set(inputs)) if not senders[key]]
    cell = _Export.model_construct(
        topology=_Topology(input_keys=[*inputs, *past.values()], output_keys=outputs + remembered),
        nodes=nodes,
        connections=[
            link.model_copy(update={"sender": past.get(link.sender, link.sender)}) for link in links
        ],
    )
    return Recurrent.of(_network(cell), len(remembered))


def _zero_node(key: int) -> _NeatNode:
    identity = _Function(name="identity")
    total = _Function(name="sum")
    return _NeatNode(id=key, activation=identity, aggregation=total, bias=0.0, response=1.0)


def _network(export: _Export) -> Network:
    inputs = export.topology.input_keys
    outputs = export.topology.output_keys
    nodes = {node.id: node for node in export.nodes}
    incoming = defaultdict(list)
    senders = defaultdict(list)
    for connection in export.connections:
        if connection.enabled:
            incoming[connection.to].append(connection)
            senders[connection.to].append(connection.sender)
    circuit = Circuit(len(inputs))
    values = dict(zip(inputs, circuit.inputs, strict=True))
    computed = []
    order = _in_order(outputs, senders)
    # An inv node magnifies the smallest errors of all nodes whose values reach it.
    reciprocals = [key for key in order if key in nodes and nodes[key].activation.name == "inv"]
    divisors = [sender for key in reciprocals for sender in senders[key]]
    inverted = set(ancestors(divisors, senders.__getitem__))
    for key in order:
        if key in values and not incoming[key]:
            continue
        if key in values or key not in nodes:
            raise InputError(f"node {key} is a fed input, or is missing, as those in a cycle are")
        terms = [circuit.scaled(values[link.sender], link.weight) for link in incoming[key]]
        values[key] = _value(circuit, nodes[key], terms, key in inverted)
        computed.append(nodes[key])
    network = circuit.network([values[key] for key in outputs])
    if any(node.aggregation.name in _PAIRWISE for node in computed):
        _check_rewrites(network, export.topology, computed, incoming, inverted)
    return network


def _check_rewrites(
    network: Network,
    topology: _Topology,
    nodes: Sequence[_NeatNode],
    incoming: Mapping[int, list[_Connection]],
    inverted: set[int],
) -> None:
    """Sums that stand for a product or an extreme cancel badly if their terms differ vastly."""
    x = np.random.default_rng(0).uniform(-1, 1, (_PROBES, network.inputs))
    values = dict(zip(topology.input_keys, x.T, strict=True))
    with np.errstate(all="ignore"):
        for node in nodes:
            total = np.full(_PROBES, float(node.aggregation.name == "product"))
            terms = [link.weight * values[link.sender] for link in incoming[node.id]]
            if terms:
                total = _AGGREGATIONS[node.aggregation.name](terms, axis=0)
            value = node.bias + node.response * total
            for gain, activation, bias in _steps(node, node.id in inverted):
                value = activate_all(activation, gain * value + bias)
            values[node.id] = value
        expected = np.column_stack([values[key] for key in topology.output_keys])
        close = np.isclose(network(x), expected, _MAX_DRIFT, _MAX_DRIFT)
    if not close[np.isfinite(expected)].all():
        raise InputError(
            "its product, max or min nodes cannot be represented accurately: "
            "their inputs differ by too many orders of magnitude"
        )


def _in_order(outputs: Sequence[int], senders: Mapping[int, list[int]]) -> list[int]:
    """The nodes that the outputs need, each after those that feed it."""
    needed = {key: senders[key] for key in ancestors(outputs, senders.__getitem__)}
    try:
        return list(graphlib.TopologicalSorter(needed).static_order())
    except graphlib.CycleError as error:
        cycle = listing(error.args[1][1:])
        raise InputError(f"it is marked as feedforward, but a cycle joins {cycle}") from error


def _steps(node: _NeatNode, is_inverted: bool) -> list[Steepened]:
    name = node.activation.name
    return EXACT_STEPS[name] if is_inverted and name in EXACT_STEPS else [NEAT_ACTIVATIONS[name]]


def _value(circuit: Circuit, node: _NeatNode, terms: list[Signal], is_inverted: bool) -> Signal:
    for kind, function, known in (
        ("activation", node.activation, NEAT_ACTIVATIONS),
        ("aggregation", node.aggregation, _AGGREGATIONS),
    ):
        if function.custom or function.name not in known:
            described = f"custom {kind}" if function.custom else kind
            named = f"{described} {function.name!r}"
            raise InputError(f"node {node.id} has the {named}, which is not supported")
    aggregation = node.aggregation.name
    if not terms:
        total = Signal(aggregation == "product")
    elif aggregation in _PAIRWISE:
        total = reduce(partial(_PAIRWISE[aggregation], circuit), terms)
    else:
        weight = 1 / len(terms) if aggregation == "mean" else 1.0
        total = circuit.sum(0.0, [(weight, term) for term in terms])
    value = circuit.scaled(total, node.response, node.bias)
    for gain, activation, bias in _steps(node, is_inverted):
        value = circuit.unit(activation, circuit.scaled(value, gain, bias))
    return value
