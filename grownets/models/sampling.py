"""Random points of a domain: across its box, or near its rows.

Rows are in the user's units, as a model takes them. Features are an encoding's unscaled ones:
logs for a logged column, and 0 or 1 for each level of a category.
"""

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets.models.box import Box
from grownets.models.encoding import MISSING, Encoding

# In standard deviations. The wide tenth keeps a fit from swinging in the space between the rows.
_JITTERS = (0.1, 0.3)
_JITTER_PROBABILITIES = (0.9, 0.1)
# Swapping a few levels shows a fit the combinations that the rows happen to lack.
_SWAP_PROBABILITY = 0.02
PROBE_MARGIN = 0.25
"""How far the points beyond the rows reach, as a fraction of each input's range."""
# An accuracy on this many points has a standard error below 0.01.
_PROBES = 4000
# The same for the 0/1 features of a student of `Smallest`, which sees fewer points.
_FEATURE_SWAP_PROBABILITY = 0.05
# Students came about as near their teacher with 30 neighbours and 0.5, but not with 5 and 1.
_NEIGHBOURS = 12
_DIFFERENTIAL_WEIGHT = 0.65
# The distances from 3,000 rows to so many take 24 MB.
_MAX_POOL = 1000


def uniform_rows(encoding: Encoding, box: Box, count: int, rng: np.random.Generator) -> Floats:
    """Uniform points of the box, with each category rounded to a level."""
    x = rng.uniform(box.low, box.high, (count, len(box)))
    return np.where(encoding.is_category, x.round(), x)


def edge_weighted_rows(
    encoding: Encoding, box: Box, count: int, rng: np.random.Generator
) -> Floats:
    """Rows of the box for fitting. Half have the Chebyshev density, as fits err most at edges."""
    fractions = rng.random((count, len(box)))
    fractions[::2] = (1 - np.cos(np.pi * fractions[::2])) / 2
    x = box.low + fractions * (box.high - box.low)
    for index, column in enumerate(encoding.columns):
        low, high = box.low[index], box.high[index]
        if column.logged and low > 0:
            x[:, index] = low * (high / low) ** fractions[:, index]
    return np.asarray(with_random_levels(encoding, box, x, rng).clip(box.low, box.high))


def boundary_fractions(count: int, features: int, free: int, rng: np.random.Generator) -> Floats:
    """Points of the unit cube for a worst-case search: many lie on its faces and corners.

    `free` is the number of features that matter and range over an interval.
    """
    fractions = rng.random((count, features))
    # A Chebyshev density that is a tenth too wide, so that some points are clipped to a face.
    fractions[::2] = (0.5 - 0.55 * np.cos(np.pi * fractions[::2])).clip(0, 1)
    # With many inputs, the worst points have all but a few of them at a face.
    outer = fractions[::4]
    interior = np.resize(np.arange(4), (len(outer), 1))
    fractions[::4] = np.where(rng.random(outer.shape) * free < interior, outer, outer.round())
    return fractions


def jittered_rows(encoding: Encoding, rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The rows, each about equally often, with Gaussian noise on their features."""
    features = encoding.unscaled(rows)
    chosen = _resampled(features, count, rng)
    scales = rng.choice(_JITTERS, (count, 1), p=_JITTER_PROBABILITIES) * features.std(axis=0)
    return decode(encoding, chosen + scales * rng.standard_normal(chosen.shape))


def differential_features(x: Floats, pool: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Encoded rows, each moved along the difference between two of its neighbours in `pool`.

    The moves follow the local shape of the data, as in differential evolution (Storn and Price
    1997). A 0/1 feature does not move. Now and then it is taken from another row.
    """
    chosen = _resampled(x, count, rng)
    is_binary = ((pool == 0) | (pool == 1)).all(axis=0)
    low = np.minimum(x.min(axis=0), pool.min(axis=0))
    high = np.maximum(x.max(axis=0), pool.max(axis=0))
    pool = _resampled(pool, min(len(pool), _MAX_POOL), rng)
    # Squared distances, less a constant for each row. The rows repeat after `len(x)`.
    distances = np.sum(pool**2, axis=1) - 2 * chosen[: len(x)] @ pool.T
    neighbours = min(_NEIGHBOURS, len(pool))
    nearest = np.argpartition(distances, neighbours - 1, axis=1)[:, :neighbours]
    ends = nearest[np.arange(count) % len(x), rng.integers(neighbours, size=(2, count))]
    moved = chosen + _DIFFERENTIAL_WEIGHT * (pool[ends[0]] - pool[ends[1]])
    others = pool[rng.integers(len(pool), size=count)]
    swapped = np.where(rng.random(chosen.shape) < _FEATURE_SWAP_PROBABILITY, others, chosen)
    return np.where(is_binary, swapped, moved.clip(low, high))


def rank_jittered_rows(rows: Floats, drawn: Ints, scale: float, rng: np.random.Generator) -> Floats:
    """The rows `drawn`, with each value moved by about `scale` of the rows in its column's order.

    Every value is one that its column has, so levels, zeros and skew stay as they are.
    """
    order = np.argsort(rows, axis=0, kind="stable")
    ranks = np.argsort(order, axis=0)[drawn]
    moved = np.abs(ranks + rng.normal(0, scale * len(rows), ranks.shape))
    last = len(rows) - 1
    reflected = (last - np.abs(last - moved)).round().clip(0).astype(np.int64)
    return np.take_along_axis(np.take_along_axis(rows, order, axis=0), reflected, axis=0)


def probe_rows(
    x: Floats, continuous: Bools, margin: float = PROBE_MARGIN, seed: int = 0
) -> tuple[Floats, Floats]:
    """Uniform points inside the rows' box, and in the margin around it.

    Columns that are not `continuous` take their values from random rows.
    """
    if not continuous.any():
        return x[:0], x[:0]
    rng = np.random.default_rng(seed)
    low, high = np.nanmin(x[:, continuous], axis=0), np.nanmax(x[:, continuous], axis=0)
    between, beyond = x[rng.integers(len(x), size=(2, _PROBES))]
    between[:, continuous] = rng.uniform(low, high, (_PROBES, len(low)))
    reach = margin * (high - low)
    wider = rng.uniform(low - reach, high + reach, (_PROBES, len(low)))
    beyond[:, continuous] = wider
    return between, beyond[((wider < low) | (wider > high)).any(axis=1)]


def with_discrete_swaps(
    encoding: Encoding, box: Box, x: Floats, others: Floats, rng: np.random.Generator
) -> Floats:
    """The rows x inside the box, with a few of their levels taken from `others`.

    A two-valued column goes to the nearer of its values, and is swapped like a category.
    """
    two_valued = np.array([column.two_valued for column in encoding.columns], dtype=bool)
    swapped = (encoding.is_category | two_valued) & (rng.random(x.shape) < _SWAP_PROBABILITY)
    nearer = np.where(x > (box.low + box.high) / 2, box.high, box.low)
    x = np.where(two_valued, nearer, x)
    others = others.copy()
    for index in np.flatnonzero(two_valued):
        others[:, index] = rng.choice([box.low[index], box.high[index]], len(x))
    return np.asarray(np.where(swapped, others, x).clip(box.low, box.high))


def decode(encoding: Encoding, features: Floats) -> Floats:
    """Features as rows. A category takes the level whose feature is largest."""
    x = np.zeros((len(features), len(encoding.columns)))
    owners = np.array([feature.column for feature in encoding.features])
    for index, column in enumerate(encoding.columns):
        own = features[:, owners == index]
        if column.levels is None:
            x[:, index] = np.exp(own[:, 0]) if column.logged else own[:, 0]
        elif column.seen:
            levels = np.array(column.seen)[own.argmax(axis=1)]
            x[:, index] = np.where(levels == MISSING, np.nan, levels)
    return x


def _resampled(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    return rows[np.resize(rng.permutation(len(rows)), count)]


def with_random_levels(encoding: Encoding, box: Box, x: Floats, rng: np.random.Generator) -> Floats:
    """Overwrite each category of x with levels that were seen, and that the box allows."""
    for index, column in enumerate(encoding.columns):
        if column.levels is not None:
            low, high = box.low[index], box.high[index]
            levels = [level for level in column.seen if level == MISSING or low <= level <= high]
            drawn = rng.choice(levels or [low], len(x))
            x[:, index] = np.where(drawn == MISSING, np.nan, drawn)
    return x
