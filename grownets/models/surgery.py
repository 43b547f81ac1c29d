"""Networks made from other networks."""

from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations.catalogue import LINEAR
from grownets.models.activations.values import activate_all
from grownets.models.encoding import Encoding
from grownets.models.graph import reaches_output
from grownets.models.network import Network
from grownets.models.target import Target


def without_dead_units(network: Network) -> Network:
    """The same function without zero links, constant hidden units or units that feed nothing."""
    weight = network.weight.copy()
    bias = network.bias.copy()
    source = network.source
    receiver = network.receiver
    features = network.features
    links = list(map(slice, network.start, network.start[1:]))
    for unit in range(network.hidden_units):
        if not weight[links[unit]].any():
            [constant] = activate_all(network.activations[unit], [bias[unit]])
            outgoing = source == features + unit
            bias[receiver[outgoing]] += weight[outgoing] * constant
            weight[outgoing] = 0.0
    alive = reaches_output(*network.wiring[:2], weight, features, network.outputs)
    alive[:features] = True
    units = np.flatnonzero(alive[features:])
    kept = (weight != 0) & alive[features + receiver]
    return replace(
        network,
        start=np.append(0, np.bincount(receiver[kept], minlength=len(bias))[units].cumsum()),
        source=(alive.cumsum() - 1)[source[kept]],
        weight=weight[kept],
        bias=bias[units],
        activations=tuple(network.activations[unit] for unit in units),
    )


def with_scaled_outputs(network: Network, scale: Floats, offset: Floats) -> Network:
    """A network whose outputs are `scale * output + offset`."""
    weight = network.weight.copy()
    bias = network.bias.copy()
    activations = list(network.activations)
    for unit, factor, constant in zip(
        range(network.hidden_units, len(bias)), scale, offset, strict=True
    ):
        if activations[unit] == LINEAR:
            weight[network.start[unit] : network.start[unit + 1]] *= factor
            bias[unit] = bias[unit] * factor + constant
        else:
            activations[unit] = activations[unit].rescaled(factor, constant)
    return replace(network, weight=weight, bias=bias, activations=tuple(activations))


def on_features(network: Network) -> Network:
    """The network as trainers see it: its inputs are the encoded features."""
    return replace(
        network,
        encoding=Encoding.plain(network.features),
        target=Target.plain(network.outputs),
        domain=None,
        noise=None,
        fidelity=None,
    )
