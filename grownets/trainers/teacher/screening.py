"""Finding the inputs that matter, so that a wide table does not need wide networks."""

import math

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets._util.interrupts import check_time
from grownets.models.network import Network
from grownets.optim.screening import rank_columns

# An input with less of the largest influence explains under 0.2% as much variance.
_MIN_RELEVANCE = 0.04
# The search for products costs rows times the square of the inputs, for each output. In all,
# this allows a second or two: 5,000 inputs on 1,000 rows. Blocks keep the memory linear.
_MAX_PAIR_WORK = 2.5e10
_INPUTS_AT_ONCE = 500
_MAX_OUTPUTS_TO_SEARCH = 10


def relied_on(network: Network, x: Floats) -> Bools:
    """The inputs with more than a slight influence on a network of at most one hidden layer."""
    inputs = network.features
    outgoing = np.bincount(network.source, network.weight**2, inputs + len(network.bias))
    outgoing = outgoing.astype(np.float64)
    outgoing[-network.outputs :] = 1.0
    passed = network.weight**2 * outgoing[inputs + network.receiver]
    influence = np.sqrt(np.bincount(network.source, passed, inputs)[:inputs]) * x.std(axis=0)
    return np.asarray(influence > _MIN_RELEVANCE * influence.max(initial=0.0))


def significant_inputs(x: Floats, y: Floats) -> Bools:
    """The inputs that forward selection takes for some output."""
    found = np.zeros(x.shape[1], dtype=bool)
    for target in y.T[:_MAX_OUTPUTS_TO_SEARCH]:
        ranking = rank_columns(x, target)
        found[ranking.columns[: ranking.significant]] = True
    return found


def nonlinear_inputs(x: Floats, residuals: Floats) -> Bools:
    """The inputs whose square, cube or product with another tracks the residuals.

    The threshold is the largest squared z-score that so many tests give by luck: 2 log(tests).
    """
    inputs = x.shape[1]
    centred = x - x.mean(axis=0)
    found = np.zeros(inputs, dtype=bool)
    squares = centred**2
    cubes = centred.clip(-2, 2) ** 3
    cubes -= centred * ((cubes * centred).sum(axis=0) / (squares.sum(axis=0) + 1e-12))
    work_left = _MAX_PAIR_WORK
    for residual in (residuals - residuals.mean(axis=0)).T[:_MAX_OUTPUTS_TO_SEARCH]:
        for terms in (squares, cubes):
            terms = terms - terms.mean(axis=0)
            variance = residual**2 @ terms**2
            found |= (residual @ terms) ** 2 > 2 * math.log(2 * inputs) * variance
        if work_left < x.size * inputs:
            continue
        work_left -= x.size * inputs
        for first in range(0, inputs, _INPUTS_AT_ONCE):
            check_time()
            block = slice(first, first + _INPUTS_AT_ONCE)
            products = (centred.T[block] * residual) @ centred[:, first:]
            variance = (squares.T[block] * residual**2) @ squares[:, first:]
            stands_out = products**2 > 4 * math.log(inputs + 1) * variance
            found[block] |= stands_out.any(axis=1)
            found[first:] |= stands_out.any(axis=0)
    return found
