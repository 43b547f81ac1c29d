"""Output limits for a formula: bounds that its network stays within all over a box."""

import math

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import decimals, round_outward
from grownets._util.interrupts import out_of_time
from grownets.models.activations.ranges import value_range
from grownets.models.box import Box
from grownets.models.network import Network

# Each round halves the cells with the widest bounds. A bound is valid after any round, so these
# only trade tightness for time: a round costs about 0.2 ms for each unit.
_MAX_ROUNDS = 24
_UNIT_ROUNDS = 1000
_CELLS_A_ROUND = 128


def output_limits(network: Network, box: Box, also: Box) -> Box | None:
    """A box around `also` and all that the network gives in `box`, by interval arithmetic.

    It is None if no finite bound is found.
    """
    # A logged column is least just above zero, where the box reaches that far.
    near_zero = np.clip(math.ulp(0.0), box.low, box.high)
    ends = network.encoding(np.array([box.low, near_zero, box.high]))
    is_level = network.encoding.is_level
    low = np.where(is_level, 0.0, ends.min(axis=0))[:, None]
    high = np.where(is_level, 1.0, ends.max(axis=0))[:, None]
    bounds = _upper_bounds(network, low, high)
    influence = np.bincount(network.source, np.abs(network.weight), len(low))[: len(low), None]
    count = max(_CELLS_A_ROUND // len(bounds), 1)
    for _ in range(min(_MAX_ROUNDS, _UNIT_ROUNDS // len(network.bias)) if len(low) else 0):
        if out_of_time():
            break
        cells = np.unique(np.argsort(-bounds, axis=1)[:, :count])
        widths = (high - low)[:, cells] * influence
        is_cut = np.arange(len(low))[:, None] == widths.argmax(axis=0)
        middle = low[:, cells] / 2 + high[:, cells] / 2
        lows = np.hstack([low[:, cells], np.where(is_cut, middle, low[:, cells])])
        highs = np.hstack([np.where(is_cut, middle, high[:, cells]), high[:, cells]])
        low = np.hstack([np.delete(low, cells, axis=1), lows])
        high = np.hstack([np.delete(high, cells, axis=1), highs])
        bounds = np.hstack([np.delete(bounds, cells, axis=1), _upper_bounds(network, lows, highs)])
    most, negated_least = bounds.max(axis=1).reshape(2, -1)
    least, most = np.minimum(-negated_least, also.low), np.maximum(most, also.high)
    if not np.isfinite(most - least).all():
        return None
    return Box(*np.transpose(list(map(_widened, least.tolist(), most.tolist()))))


def _upper_bounds(network: Network, low: Floats, high: Floats) -> Floats:
    """Upper bounds on the outputs and then on their negatives, for cells as (features, cells)."""
    room = np.empty((len(network.bias), low.shape[1]))
    low, high = np.vstack([low, room]), np.vstack([high, room])
    with np.errstate(all="ignore"):
        for unit, activation in enumerate(network.activations):
            links = slice(network.start[unit], network.start[unit + 1])
            live = network.weight[links] != 0
            weights, senders = network.weight[links][live], network.source[links][live]
            rises = (weights > 0)[:, None]
            least = network.bias[unit] + weights @ np.where(rises, low[senders], high[senders])
            most = network.bias[unit] + weights @ np.where(rises, high[senders], low[senders])
            node = network.features + unit
            low[node], high[node] = value_range(activation, least, most)
    return np.vstack([high[-network.outputs :], -low[-network.outputs :]])


def _widened(low: float, high: float) -> tuple[float, float]:
    """To about a hundredth of the range, with a margin that also covers the sums' rounding."""
    span = max(high - low, 1e-11 * max(abs(low), abs(high)), 1e-280)
    unit = 10.0 ** -decimals(span / 100)
    return round_outward(low - unit / 2, high + unit / 2, span / 100)
