"""neat-python's activations: each is one of ours, applied to `gain * z`."""

import math
from dataclasses import replace
from typing import NamedTuple

from grownets.models.activations.catalogue import Activation, as_activation

WIDE_CLIP = 60.0
"""neat-python clips the net input of several activations at this size."""


class Steepened(NamedTuple):
    gain: float
    activation: Activation
    bias: float = 0.0


def _clipped(name: str, limit: float) -> Activation:
    return Activation(name, low=-limit, high=limit)


NEAT_ACTIVATIONS = {
    "sigmoid": Steepened(5.0, Activation("sigmoid")),
    "tanh": Steepened(2.5, Activation("tanh")),
    "gauss": Steepened(math.sqrt(5.0), Activation("gauss")),
    "sin": Steepened(5.0, _clipped("sin", WIDE_CLIP)),
    "softplus": Steepened(5.0, replace(_clipped("softplus", WIDE_CLIP), scale=0.2)),
    "exp": Steepened(1.0, _clipped("exp", WIDE_CLIP)),
    "log": Steepened(1.0, Activation("log", low=1e-7)),
    "lelu": Steepened(1.0, Activation("relu", slope=0.005)),
    "clamped": Steepened(1.0, _clipped("identity", 1.0)),
} | {
    name: Steepened(1.0, as_activation(name))
    for name in ("identity", "relu", "elu", "selu", "inv", "abs", "hat", "square", "cube")
}

# The activations above are within 1e-16 of neat-python's, which only a reciprocal can show.
# These steps also follow its clipping in the tails, and a softplus that rounds to exactly 0.
EXACT_STEPS = {
    "sigmoid": [Steepened(5.0, _clipped("sigmoid", WIDE_CLIP))],
    "gauss": [Steepened(math.sqrt(5.0), _clipped("gauss", 3.4 * math.sqrt(5.0)))],
    "softplus": [
        Steepened(5.0, _clipped("exp", WIDE_CLIP)),
        Steepened(1.0, Activation("log", low=1.0, scale=0.2), bias=1.0),
    ],
}
