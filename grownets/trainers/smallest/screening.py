"""Finding the inputs that matter, so that a wide table does not need wide networks."""

import math

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets.models.network import Network

_LEAST_RELEVANCE = 0.04
_MAX_INPUTS_TO_PAIR = 1000
_MAX_OUTPUTS_TO_SEARCH = 10


def relied_on(network: Network, x: Floats) -> Bools:
    """The inputs with more than a slight pull on a network of at most one hidden layer."""
    inputs = network.features
    outgoing = np.bincount(network.source, network.weight**2, inputs + len(network.bias))
    outgoing = outgoing.astype(np.float64)
    outgoing[-network.outputs :] = 1.0
    passed = network.weight**2 * outgoing[inputs + network.receiver]
    pull = np.sqrt(np.bincount(network.source, passed, inputs)[:inputs]) * x.std(axis=0)
    return np.asarray(pull > _LEAST_RELEVANCE * pull.max(initial=0.0))


def bending(x: Floats, residuals: Floats) -> Bools:
    """The inputs whose square, cube or product with another tracks the residuals beyond chance."""
    inputs = x.shape[1]
    centred, found = x - x.mean(axis=0), np.zeros(inputs, dtype=bool)
    squares = centred**2
    cubes = centred.clip(-2, 2) ** 3
    cubes -= centred * ((cubes * centred).sum(axis=0) / (squares.sum(axis=0) + 1e-12))
    for missed in (residuals - residuals.mean(axis=0)).T[:_MAX_OUTPUTS_TO_SEARCH]:
        for terms in (squares, cubes):
            terms = terms - terms.mean(axis=0)
            chance = missed**2 @ terms**2
            found |= (missed @ terms) ** 2 > 2 * math.log(2 * inputs) * chance
        if inputs <= _MAX_INPUTS_TO_PAIR:
            products = (centred.T * missed) @ centred
            chance = (squares.T * missed**2) @ squares
            found |= (products**2 > 4 * math.log(inputs + 1) * chance).any(axis=0)
    return found
