"""Telling rows in time order from rows that were sorted or laid out by design.

In both, a row resembles the one before it. In a sorted or designed table, some columns set the
order and explain that resemblance. In a time series, an input wanders on its own, or the target
takes random steps, as no curve or surface does.
"""

import math

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander

from grownets._util.arrays import Bools, Floats, Ints

_MIN_ROWS = 20
"""In fewer rows, only a correlation above two thirds would stand out from noise."""
_MIN_TARGET_CORRELATION = 0.2
"""About the R² that neighbouring rows could add to a score."""
_MIN_INPUT_CORRELATION = 0.5
"""Below it, a row's inputs do little to pick out its neighbours in time."""
_STANDARD_ERRORS = 3
"""A correlation among n independent rows has a standard error of 1/√n."""
_MIN_RUN = 5
"""The fewest rows in a sweep or a block. Shorter sweeps have no positive autocorrelation."""
_TREND_DEGREE = 5
"""Enough to follow how a column depends on a sort key, and too little to follow a random walk."""
_MOSTLY = 0.9
"""Leaves room for the odd missing or repeated row."""
_FAR = 10
"""An order of magnitude between steps. A Gaussian walk never takes so long a step."""
_MIN_STEPS = 150
"""Fewer mix up a walk, whose steps have a correlation of 0, and a noisy curve, with about -0.5."""
_MAX_STEP_CORRELATION = 0.25
"""Halfway between those two."""

# These bound the work on a large table.
_MAX_ROWS = 100_000
_MAX_VALUES = 5_000_000
_MAX_KEYS = 8


def drifts(x: Floats, categorical: Bools, targets: Floats, labels: Ints | None) -> bool:
    """Whether the target and some input both drift from row to row."""
    if len(x) < _MIN_ROWS or (labels is not None and _is_in_blocks(labels)):
        return False
    count = min(_MAX_ROWS, max(_MAX_VALUES // (x.shape[1] + targets.shape[1]), 1000))
    x = x[:count]
    targets = targets[:count]
    correlations = np.max([_autocorrelations(_ranks(each)) for each in targets.T], axis=0)
    lags = [1] if _is_clear(correlations[1], _MIN_TARGET_CORRELATION, len(x)) else []
    # Several series that take turns, row by row, resemble themselves at a longer lag.
    turn = 1 + int(correlations[1 : len(x) // _MIN_RUN].argmax())
    least = max(correlations[1] + _MIN_TARGET_CORRELATION, _MIN_INPUT_CORRELATION)
    if _is_clear(correlations[turn], least, len(x)):
        lags.append(turn)
    if 1 in lags and any(_walks_on_its_own(target, x) for target in targets.T):
        return True
    return bool(lags) and _an_input_wanders(x, categorical, targets, lags)


def _walks_on_its_own(target: Floats, x: Floats) -> bool:
    """Whether the target takes random steps that no sorting of the rows explains."""
    if not _is_random_walk(target) or not _are_unlike_a_curve(x):
        return False
    steps = np.diff(target)
    if not _is_clear(abs(np.sign(steps).mean()), 0, len(steps)):
        return not _is_swept(target)
    # A sorted column also takes random steps, all one way, and what follows from it takes the same
    # ones. Only time lines up two columns whose steps are unrelated.
    walks = (column for column in x.T if not np.isnan(column).any() and _is_random_walk(column))
    shared = [abs(np.corrcoef(_ranks(steps), _ranks(np.diff(walk)))[0, 1]) for walk in walks]
    return bool(shared) and max(shared) < _MAX_STEP_CORRELATION


def _are_unlike_a_curve(x: Floats) -> bool:
    """Whether several inputs vary, and one of them stays close to its value in the row before."""
    known = (column[~np.isnan(column)] for column in x.T)
    varying = [column for column in known if len(column) and np.ptp(column) > 0]
    return len(varying) > 1 and any(_is_persistent(_ranks(column)) for column in varying)


def _is_random_walk(column: Floats) -> bool:
    """Whether its steps are unrelated to one another.

    Along a smooth curve a step is like the last, noise takes a step back, and a grid repeats them.
    """
    steps = np.diff(column)
    if len(steps) < _MIN_STEPS or np.mean(steps != 0) < 0.5:
        return False
    if np.allclose(steps, steps[0], atol=0):
        return False
    correlations = _autocorrelations(_ranks(steps))[1 : len(steps) // 2]
    # Noise on a curve can cancel its correlation at lag 1, but not at lag 2 as well.
    if max(abs(correlations[0]), correlations[1] - correlations[0]) > _MAX_STEP_CORRELATION:
        return False
    # Steps that are each mostly noise still share the slope of their curve.
    nearby = correlations[1 : 1 + _MIN_RUN]
    if _is_clear(nearby.mean(), 0, len(nearby) * len(steps)):
        return False
    # One standard error more, because this is the largest of many.
    by_chance = (_STANDARD_ERRORS + 1) / math.sqrt(len(steps))
    return bool(np.abs(correlations).max() < max(_MAX_STEP_CORRELATION, by_chance))


def _an_input_wanders(x: Floats, categorical: Bools, targets: Floats, lags: list[int]) -> bool:
    # A missing value takes the one before it, and so does not break a sort.
    filled = pd.DataFrame(x).ffill().bfill().fillna(0).to_numpy()
    keys = [each for each in targets.T if np.ptp(each) > 0 and _is_swept(each)]
    blocks = np.zeros(len(x), dtype=np.int64)
    candidates = []
    for at, column in enumerate(filled.T):
        if _is_in_blocks(column) and len(_runs(column)) * _MIN_RUN <= len(x):
            blocks[1:] |= np.diff(column) != 0
        elif categorical[at]:
            continue
        elif _is_swept(column):
            keys.append(column)
        else:
            candidates.append(at)
    keys = keys[:_MAX_KEYS]
    blocks = blocks.cumsum()
    free = [at for at in candidates if not any(_follows(filled[:, at], key) for key in keys)]
    if not free:
        return False
    # Ranks straighten any rising dependence on a key, and values suit one that turns.
    ranked_keys = [_ranks(key, blocks) for key in keys]
    remainders = [_remainders(_ranks(filled[:, free], blocks), ranked_keys, blocks)]
    if keys:
        remainders.append(_remainders(filled[:, free], keys, blocks))
    for lag in lags:
        order = np.argsort(np.arange(len(x)) % lag, kind="stable")
        for place, at in enumerate(free):
            rows = order[~np.isnan(x[order, at])]
            left = (each[rows, place] for each in remainders)
            if all(map(_is_persistent, left)) and _moves_freely(x[rows, at]):
                return True
    return False


def _remainders(columns: Floats, keys: list[Floats], blocks: Ints) -> Floats:
    """What is left of the columns without their block means and their trends in the keys."""
    remainders = _centred(columns, blocks)
    if not keys:
        return remainders
    scaled = [2 * (key - key.min()) / (np.ptp(key) or 1) - 1 for key in keys]
    trends = _centred(np.hstack([legvander(key, _TREND_DEGREE)[:, 1:] for key in scaled]), blocks)
    return np.asarray(remainders - trends @ np.linalg.lstsq(trends, remainders, rcond=None)[0])


def _is_in_blocks(column: Floats | Ints) -> bool:
    """Whether the rows of each value stand together."""
    runs = _runs(column)
    return len(runs) == len(np.unique(runs))


def _is_swept(column: Floats) -> bool:
    """Whether it is sorted, or runs through its range again and again, as a grid's axis does."""
    runs = _runs(column)
    steps = np.diff(runs)
    back, forward = sorted((-steps[steps < 0], steps[steps > 0]), key=len)
    if len(back) == 0:
        return True
    # A series with a trend also steps back seldom, but then by little.
    if len(back) * _MIN_RUN <= len(runs) and np.median(back) > 2 * np.median(forward):
        return True
    if len(runs) < _MIN_RUN or 2 * len(np.unique(runs)) > len(runs):
        return False
    # In a cycle, the last few values fix the next. A walk over the same levels has two ways to go.
    counts = pd.DataFrame(sliding_window_view(runs, _MIN_RUN)).value_counts()
    commonest = counts.groupby(level=list(range(_MIN_RUN - 1))).max()
    return bool(2 * len(commonest) <= len(runs) and commonest.sum() >= _MOSTLY * counts.sum())


def _moves_freely(column: Floats) -> bool:
    """Whether it changes as a measurement does. A setting is held for some rows, and then jumps."""
    levels = np.unique(column, return_inverse=True)[1]
    steps = np.abs(np.diff(levels))
    changes = steps[steps > 0]
    if len(changes) < _MIN_ROWS / 2 or levels.max() + 1 < _MIN_RUN:
        return False
    rate = len(changes) / len(steps)
    if rate < _MOSTLY:
        # A rounded measurement is held too, but the longer it is held, the less it skips a level.
        return bool(np.mean(changes > 1) <= rate)
    # A setting that was measured scatters between its jumps, but does not drift there.
    sizes = np.abs(np.diff(column))
    stretches = np.append(0, np.cumsum(sizes > _FAR * np.median(sizes)))
    return _is_persistent(_ranks(_centred(column, stretches)))


def _follows(column: Floats, key: Floats) -> bool:
    """Whether it is a smooth function of the key: its neighbours fix it to a tenth of a step."""
    steps = np.diff(column)
    widths = np.diff(key)
    with np.errstate(all="ignore"):
        slopes = steps / widths
    slopes = slopes[np.isfinite(slopes) & (slopes != 0)]
    if len(slopes) < len(column) / 2:
        return False
    return bool(_FAR * np.median(np.abs(np.diff(slopes))) < np.median(np.abs(slopes)))


def _is_persistent(column: Floats) -> bool:
    if len(column) < _MIN_ROWS:
        return False
    return _is_clear(_autocorrelations(column)[1], _MIN_INPUT_CORRELATION, len(column))


def _is_clear(correlation: float, least: float, rows: int) -> bool:
    return correlation > max(least, _STANDARD_ERRORS / math.sqrt(rows))


def _autocorrelations(column: Floats) -> Floats:
    """At each lag from 0 up."""
    power = np.abs(np.fft.rfft(column - column.mean(), 2 * len(column))) ** 2
    sums = np.fft.irfft(power)[: len(column)]
    return np.asarray(sums / sums[0] if sums[0] > 0 else sums)


def _runs(column: Floats | Ints) -> Floats:
    """The value of each run of equal rows."""
    return np.asarray(column[np.append(True, column[1:] != column[:-1])], dtype=np.float64)


def _centred(values: Floats, blocks: Ints) -> Floats:
    means = pd.DataFrame(values).groupby(blocks).transform("mean")
    return values - np.reshape(means.to_numpy(), values.shape)


def _ranks(values: Floats, blocks: Ints | None = None) -> Floats:
    """From 0 to 1, within each block if there are blocks."""
    frame = pd.DataFrame(values)
    ranks = (frame if blocks is None else frame.groupby(blocks)).rank(pct=True)
    return np.asarray(ranks).reshape(values.shape)
