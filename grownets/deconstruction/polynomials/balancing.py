"""The sample that a classifier's formula is fitted to, in which rare classes count in full.

Plain cross-entropy hardly cares how a formula ranks the rows of a rare class. The class-weighted
cross-entropy, which is also a proper scoring rule, does. Minimising it is the same as drawing each
point in proportion to its weight, and fitting the probabilities that equally common classes would
give, with a fixed offset on each score. The scores without that offset stay calibrated.
"""

from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.data.region import Region, finite_outputs
from grownets.models.network import Network
from grownets.models.sampling import edge_weighted_rows

# The pool is up to this many times the sample, within about 0.2 s of multiplications.
_MAX_POOL, _POOL_OPERATIONS = 10, 300_000_000
# A class that the network hardly ever predicts gets no more weight than one of this frequency.
_MIN_FREQUENCY = 1e-3
# Gaussians lack the rows' long tails, so without rows these points stray across the box.
_STRAY_FRACTION = 0.01
# A row that is extreme in one input tends to be so in others. A point strays in about so many more.
_FURTHER_STRAY_INPUTS = 2


class WeightedSample(NamedTuple):
    x: Floats
    y: Floats
    """The network's outputs."""
    offsets: Floats | None = None
    """For each score, the log of its class's weight."""
    weights: Floats | None = None
    """In a regression, what multiplies each row's error."""


def balanced_sample(
    network: Network, region: Region, count: int, rng: np.random.Generator
) -> WeightedSample:
    """`count` points of the region, with more of the rare classes and of the outlying points."""
    work = count * (len(network.weight) + 30 * network.features + 1)
    x = region.sample(count * int(np.clip(_POOL_OPERATIONS // work, 1, _MAX_POOL)), rng)
    ranging = np.flatnonzero([not column.two_valued for column in network.encoding.columns])
    if region.rows is None and len(ranging):
        strays = int(_STRAY_FRACTION * len(x))
        moves = np.zeros((strays, x.shape[1]), dtype=bool)
        moves[:, ranging] = (
            rng.random((strays, len(ranging))) * len(ranging) < _FURTHER_STRAY_INPUTS
        )
        moves[np.arange(strays), rng.choice(ranging, strays)] = True
        anywhere = edge_weighted_rows(region.encoding, region.domain.box, strays, rng)
        # Far tails are thin, so a number goes only part of the way. A level has no part way.
        fractions = np.where(network.encoding.is_category, 1.0, rng.random(moves.shape))
        between = np.where(
            fractions == 1, anywhere, x[:strays] + fractions * (anywhere - x[:strays])
        )
        x[:strays][moves] = between[moves]
    y = finite_outputs(network, x)
    probabilities = np.hstack([1 - y, y]) if network.outputs == 1 else y
    class_weights = 1 / probabilities.mean(axis=0).clip(_MIN_FREQUENCY)
    weights = probabilities @ class_weights
    # A polynomial goes wild at the outlying points that its sample lacks, and is sure of itself.
    # The log keeps the farthest few from taking the terms that the other points need.
    weights = weights / weights.mean() + np.log1p(_leverage(network.encoding(x)))
    chosen = np.argsort(rng.exponential(size=len(x)) / weights)[:count]
    logs = np.log(class_weights)
    offsets = logs[1:] - logs[0] if network.outputs == 1 else logs - logs.mean()
    return WeightedSample(x[chosen], y[chosen], offsets)


def _leverage(features: Floats) -> Floats:
    """Each row's mean squared distance from the centre, in standard deviations."""
    varying = features[:, np.ptp(features, axis=0) > 0]
    squares = (varying - varying.mean(axis=0)) ** 2
    ratios = squares / squares.mean(axis=0).clip(1e-300)
    return np.asarray(ratios.sum(axis=1) / max(varying.shape[1], 1))
