"""What every analysis starts from: a network, its rows, the names of its nodes and a score."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError, check_count, unknown
from grownets.analysis.activity import Activity
from grownets.analysis.labels import Labelled, node_names
from grownets.data import metrics as scores
from grownets.models.network import Network

Receiver = int | str
"""An output by its index, or any output or hidden unit by its name."""


@dataclass(frozen=True, eq=False, repr=False)
class AnalysisContext:
    network: Network
    x: Floats
    targets: Floats
    classifies: bool
    seed: int

    @cached_property
    def activity(self) -> Activity:
        return Activity(self.network, self.x)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """By node, so that `names[BIAS]` is the bias's."""
        return node_names(self.network)

    @cached_property
    def score(self) -> float:
        return self.score_of(self.activity.outputs)

    def score_of(self, outputs: Floats) -> float:
        """Accuracy or R². It is NaN if an output is not finite, as a lesion can make it."""
        if not np.isfinite(outputs).all():
            return np.nan
        with np.errstate(over="ignore"):
            return scores.score(self.targets, outputs, self.classifies)

    def score_with(self, weights: Floats) -> float:
        return self.score_of(self.activity.at(self.activity.output_nodes, weights))

    def on(self, x: Any) -> Activity:
        """The network's activity on other rows, or on its own for None."""
        return self.activity if x is None else Activity(self.network, self.network.matrix(x))

    def sample(self, rows: int) -> "AnalysisContext":
        """The same on at most that many rows, drawn by the seed."""
        if rows >= len(self.x):
            return self
        chosen = self.drawn(rows)
        return replace(self, x=self.x[chosen], targets=self.targets[chosen])

    def drawn(self, rows: int) -> Ints:
        check_count("rows", rows)
        return np.sort(np.random.default_rng(self.seed).permutation(len(self.x))[:rows])

    def sender(self, name: str) -> int:
        """The node of an input, a hidden unit or the bias."""
        known = {self.names[node]: node for node in range(-1, self.activity.output_nodes.start)}
        if not isinstance(name, str) or name not in known:
            raise unknown("sender", name, known)
        return known[name]

    def receiver(self, output: Receiver) -> int:
        """The node of a hidden unit or an output."""
        if isinstance(output, Integral):
            check_count("output", output, 0, self.network.outputs - 1)
            return self.activity.output_nodes[int(output)]
        units = self.names[self.network.features : -1]
        if not isinstance(output, str):
            raise InputError(f"expected an output's index or a unit's name, not {output!r}")
        if output not in units:
            raise unknown("unit", output, units)
        return self.names.index(output)

    def receivers(self, output: Receiver | None) -> range:
        """One receiver, or every output for None."""
        if output is None:
            return self.activity.output_nodes
        node = self.receiver(output)
        return range(node, node + 1)

    def senders_of(self, node: int) -> list[str]:
        return [self.names[each] for each in self.activity.senders[self.activity.links_into(node)]]

    def labelled(self, values: Floats, nodes: range) -> Labelled:
        return Labelled(values, self.names[nodes.start : nodes.stop])


def rms(values: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.sqrt(np.mean(np.square(values))))
