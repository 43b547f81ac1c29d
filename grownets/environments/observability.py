"""Telling from a few episodes whether a game hides its velocities."""

from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats

# Velocities are hidden if the present leaves this fraction of an input's changes unexplained, and
# the last step then leaves less than this fraction of that.
_UNEXPLAINED = 0.05
# With fewer rows for each coefficient, a regression explains too much by chance.
_ROWS_PER_COEFFICIENT = 3
# This keeps the test far cheaper than training. It allows 26 inputs and actions.
_MAX_COEFFICIENTS = 400


def hides_velocities(episodes: Sequence[tuple[Floats, Floats]]) -> bool:
    """Whether an input's next change follows from the last step, but not from the present.

    Each episode is its observations and its actions, a row for each step. The present is a
    quadratic function of an observation and its action.
    """
    present = np.concatenate([np.hstack([seen, acted])[1:-1] for seen, acted in episodes])
    changes = [np.diff(seen, axis=0) for seen, _ in episodes]
    last_actions = np.concatenate([acted[:-2] for _, acted in episodes])
    last = np.hstack([np.concatenate([each[:-1] for each in changes]), last_actions])
    coming = np.concatenate([each[1:] for each in changes])
    first, second = np.triu_indices(present.shape[1] + 1)
    if len(first) > min(_MAX_COEFFICIENTS, len(present) / _ROWS_PER_COEFFICIENT):
        return False
    if not (np.isfinite(present).all() and np.isfinite(coming).all() and np.isfinite(last).all()):
        return False
    present = np.column_stack([np.ones(len(present)), present])
    quadratic = present[:, first] * present[:, second]
    without = _residual_variance(quadratic, coming)
    with_last = _residual_variance(np.hstack([quadratic, last]), coming)
    is_unexplained = without > _UNEXPLAINED * coming.var(axis=0)
    return bool((is_unexplained & (with_last < _UNEXPLAINED * without)).any())


def _residual_variance(x: Floats, y: Floats) -> Floats:
    variances: Floats = (y - x @ np.linalg.lstsq(x, y)[0]).var(axis=0)
    return variances
