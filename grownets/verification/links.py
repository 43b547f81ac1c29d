"""Keeping a network's last function as the link of its formula."""

from dataclasses import replace

import numpy as np

from grownets.models.activations.catalogue import LINEAR, Activation, exported_function
from grownets.models.link import Link
from grownets.models.network import Network


def keepable_link(network: Network) -> Link:
    """The outputs' activations that are monotone, and so can be fitted through."""

    def kept(kind: Activation) -> Activation:
        has_inverse = exported_function(kind.name, kind.slope).inverse is not None
        return kind if has_inverse and kind.scale != 0 else LINEAR

    return Link(tuple(map(kept, network.link.activations)))


def before_link(network: Network, link: Link) -> Network:
    """The network that `link`, which is a part of its own, would complete."""
    pairs = zip(network.link.activations, link.activations, strict=True)
    rest = tuple(own if kept == LINEAR else LINEAR for own, kept in pairs)
    return network.with_link(Link(rest, network.softmax and not link.softmax))


def with_link_exposed(network: Network) -> Network:
    """Exactly the same function. An output that only rescales one hidden unit becomes that unit."""
    hidden, features = network.hidden_units, network.features
    units, activations = list(range(len(network.bias))), list(network.activations)
    for output in range(hidden, len(units)):
        links = slice(network.start[output], network.start[output + 1])
        live = network.weight[links] != 0
        senders, weights = network.source[links][live] - features, network.weight[links][live]
        if activations[output] == LINEAR and len(senders) == 1 and senders[0] >= 0:
            inner = activations[senders[0]]
            if (inner.scale, inner.offset) == (1, 0):
                units[output] = senders[0]
                activations[output] = inner.rescaled(weights[0], network.bias[output])
    kept = np.concatenate([np.arange(*network.start[unit : unit + 2]) for unit in units])
    return replace(
        network,
        start=np.append(0, np.diff(network.start)[units].cumsum()),
        source=network.source[kept],
        weight=network.weight[kept],
        bias=network.bias[units],
        activations=tuple(activations),
    )
