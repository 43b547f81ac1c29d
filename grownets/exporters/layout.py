"""A network's units in runs that one loop, or one matrix product, can compute."""

from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Ints
from grownets.models.activations.catalogue import LINEAR, Activation
from grownets.models.graph import layer_end
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.program import Builder, Program
from grownets.models.surgery import without_dead_units

MAX_UNROLLED_LINKS = 300
"""Source code for a network with more links is loops over constant arrays, to stay short."""

# About the machine code of one more pair of loops, on a Cortex-M.
_LOOP_BYTES = 64
# These can give an infinity, which a weight of zero would turn into NaN.
_UNBOUNDED = ("exp", "log", "inv")

NET = -1
"""The number of the value that `activation_program` reads."""


class UnitRun(NamedTuple):
    units: range
    activation: Activation
    senders: range | None
    """Set if every unit has a link from each of these nodes, and no other."""


def layered(model: Model, max_unrolled_links: int) -> Network | None:
    """The network to compute layer by layer, or None where the model's program is unrolled."""
    if not isinstance(model, Network) or len(model.weight) <= max_unrolled_links:
        return None
    network = without_dead_units(model.conditioned)
    return network if len(network.weight) else None


def layers(network: Network) -> list[UnitRun]:
    """Runs of units that share an activation and do not feed each other.

    The outputs stand alone and are linear, because the link follows them.
    """
    hidden = network.hidden_units
    runs = []
    first = 0
    for activation, units in groupby(network.activations[:hidden]):
        stop = first + len(list(units))
        while first < stop:
            end = layer_end(*network.wiring[:2], network.features, first, stop)
            runs.append((range(first, end), activation))
            first = end
    runs.append((range(hidden, len(network.bias)), LINEAR))
    return [
        UnitRun(units, activation, _shared_senders(network, units)) for units, activation in runs
    ]


def loops(network: Network) -> list[UnitRun]:
    """The dense layers, and between them runs that go through a list of links unit by unit."""
    runs = []
    for (activation, is_dense), group in groupby(
        layers(network), lambda run: (run.activation, run.senders is not None)
    ):
        members = list(group)
        if is_dense and len(members) <= sum(len(run.units) for run in members) / 2 + 1:
            runs += members
        else:
            runs.append(
                UnitRun(range(members[0].units.start, members[-1].units.stop), activation, None)
            )
    return runs


def index_bytes(largest: int) -> int:
    return 1 if largest < 2**8 else 2 if largest < 2**16 else 4


def is_smaller_dense(units: int, sources: Ints, weight_bytes: int) -> bool:
    """Whether a layer with these links takes fewer bytes as a matrix than as a list of links."""
    dense = weight_bytes * units * int(np.ptp(sources) + 1) + _LOOP_BYTES
    sparse = (weight_bytes + index_bytes(sources.max())) * len(sources)
    return dense <= sparse + index_bytes(len(sources)) * units


def padded(network: Network, weight_bytes: int) -> Network:
    """The network with links of weight 0 wherever they complete a matrix that saves bytes."""
    if any(each.name in _UNBOUNDED for each in network.activations[: network.hidden_units]):
        return network
    counts = np.diff(network.start)
    sources = []
    weights = []
    for units, _, senders in layers(network):
        links = slice(network.start[units.start], network.start[units.stop])
        source = network.source[links]
        weight = network.weight[links]
        if senders is None and len(source) and is_smaller_dense(len(units), source, weight_bytes):
            matrix = np.zeros((len(units), np.ptp(source) + 1))
            matrix[network.receiver[links] - units.start, source - source.min()] = weight
            source = np.tile(np.arange(source.min(), source.max() + 1), len(units))
            weight = matrix.ravel()
            counts[units.start : units.stop] = matrix.shape[1]
        sources.append(source)
        weights.append(weight)
    start = np.append(0, counts.cumsum())
    return replace(
        network, start=start, source=np.concatenate(sources), weight=np.concatenate(weights)
    )


def _shared_senders(network: Network, units: range) -> range | None:
    sources = network.source[network.start[units.start] : network.start[units.stop]]
    if not len(sources):
        return None
    senders = range(int(sources.min()), int(sources.max()) + 1)
    return senders if len(sources) == len(senders) * len(units) else None


def reads_plainly(network: Network) -> bool:
    """Whether the features are the columns as they come."""
    columns = network.encoding.columns
    return not network.encoding.shift.any() and all(
        each.levels is None and each.fill is None and not each.logged for each in columns
    )


def features_program(network: Network) -> Program:
    """The input nodes of a network that `layered` gave: each feature less its shift."""
    builder = Builder()
    encoding = network.encoding
    return builder.program(
        builder.sum(-shift, [(1.0, builder.feature(encoding, at))])
        for at, shift in enumerate(encoding.shift.tolist())
    )


def activation_program(activation: Activation) -> Program:
    builder = Builder()
    return builder.program([builder.activation(activation, NET)])


def link_program(network: Network) -> Program:
    """It reads the score of output k as the value `NET - k`."""
    builder = Builder()
    return builder.program(builder.link(network.link, (NET - np.arange(network.outputs)).tolist()))
