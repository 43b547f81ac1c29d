"""One piece of a model as sums, products and functions of real numbers, with no branches."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.activations.catalogue import Activation


class Scaling(NamedTuple):
    """The integer q stands for `offset + scale * q`, and lies between -limit and limit."""

    offset: float
    scale: float
    limit: int

    @classmethod
    def spanning(cls, low: float, high: float, limit: int) -> "Scaling":
        return cls(low / 2 + high / 2, (high / 2 - low / 2) / limit, limit)

    @property
    def radius(self) -> float:
        return self.scale * self.limit


class InputNode(NamedTuple):
    """A number column less its offset, or the 0 or 1 that marks a level of a category."""

    column: int
    level: int | None
    low: float
    high: float


class SumNode(NamedTuple):
    """A weighted sum of earlier nodes, which is then clamped or passed through a function."""

    constant: float
    weights: Floats
    sources: Ints
    floor: float = -math.inf
    ceiling: float = math.inf
    function: Activation | None = None
    is_factor: bool = False
    """A product reads it, so its scaling may have no offset."""


class ProductNode(NamedTuple):
    left: int
    right: int


Node = InputNode | SumNode | ProductNode


def sources(node: Node) -> list[int]:
    if isinstance(node, InputNode):
        return []
    return list(node) if isinstance(node, ProductNode) else node.sources.tolist()


class NodeGroup(NamedTuple):
    """Neighbouring nodes that do not read each other: products, or sums with one function."""

    nodes: slice
    senders: Ints
    weights: Floats | None
    """(nodes, senders), or None for products."""


@dataclass(frozen=True, eq=False)
class Graph:
    """The inputs come first and the outputs last. The nodes between are sorted by `stages`."""

    nodes: list[Node]
    stages: list[int]
    """Nodes of one stage are of one kind, and read only earlier stages. Inputs have stage 0."""
    outputs: int

    @cached_property
    def inputs(self) -> list[InputNode]:
        return [node for node in self.nodes if isinstance(node, InputNode)]

    @property
    def first_output(self) -> int:
        return len(self.nodes) - self.outputs

    @cached_property
    def layers(self) -> list[NodeGroup]:
        layers = []
        computed = range(len(self.inputs), len(self.nodes))
        for _, group in groupby(computed, self.stages.__getitem__):
            members = list(group)
            span = slice(members[0], members[-1] + 1)
            read = [source for node in self.nodes[span] for source in sources(node)]
            senders = np.unique(np.array(read, dtype=np.int64))
            sums = [node for node in self.nodes[span] if isinstance(node, SumNode)]
            weights = np.zeros((len(sums), len(senders)))
            for row, node in zip(weights, sums, strict=True):
                row[np.searchsorted(senders, node.sources)] = node.weights
            layers.append(NodeGroup(span, senders, weights if sums else None))
        return layers


class Fork(NamedTuple):
    """`below` where the input's integer is at most `last`, else `above`. Leaves number graphs.

    For a level of a category, `above` is taken where the input is that level.
    """

    column: int
    level: int | None
    threshold: float
    last: int
    below: "Fork | int"
    above: "Fork | int"
