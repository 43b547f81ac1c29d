"""Points between and beyond a table's rows, at which a model can be set against a known rule."""

import numpy as np

from grownets._util.arrays import Bools, Floats

MARGIN = 0.25
"""How far the points beyond the rows reach, as a fraction of each input's range."""

# An accuracy on this many points has a standard error below 0.01.
_POINTS = 4000


def probes(
    x: Floats, continuous: Bools, margin: float = MARGIN, seed: int = 0
) -> tuple[Floats, Floats]:
    """Uniform points inside the rows' box, and in the margin around it.

    Columns that are not `continuous` take their values from random rows.
    """
    if not continuous.any():
        return x[:0], x[:0]
    rng = np.random.default_rng(seed)
    low, high = np.nanmin(x[:, continuous], axis=0), np.nanmax(x[:, continuous], axis=0)
    between, beyond = x[rng.integers(len(x), size=(2, _POINTS))]
    between[:, continuous] = rng.uniform(low, high, (_POINTS, len(low)))
    reach = margin * (high - low)
    wider = rng.uniform(low - reach, high + reach, (_POINTS, len(low)))
    beyond[:, continuous] = wider
    return between, beyond[((wider < low) | (wider > high)).any(axis=1)]
