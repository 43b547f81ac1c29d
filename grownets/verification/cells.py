"""The first cells of a proof: in each, one piece applies and no input crosses its hold."""

from collections.abc import Iterator

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.pieces import Piece, Split
from grownets.models.polynomial import Polynomial
from grownets.verification.space import Space, check_cases

LOG_OVERLAP = 2.0**-18
"""Times 1 + |threshold|: how far two pieces overlap where a rounded log chooses between them."""

Corners = tuple[Floats, Floats]


def held_features(formula: Polynomial, space: Space) -> Corners:
    """The limits within which the formula holds each feature."""
    edge = np.full(len(space.low), np.inf)
    if (hold := formula.input_clamp) is None:
        return -edge, edge
    low, high = space.encoding(np.array([hold.low, hold.high]))
    owners = [feature.column for feature in space.encoding.features]
    spans_zero = space.is_logged & ((hold.low <= 0) & (hold.high > 0))[owners]
    return np.where(space.is_level | spans_zero, -edge, low), np.where(space.is_level, edge, high)


def first_cells(formula: Polynomial, space: Space) -> Iterator[tuple[Piece, Floats, Floats]]:
    """Each piece that applies somewhere, with the corners (cells, features) of where it does."""
    low, high = space.cases()
    hold = held_features(formula, space)
    for feature in formula.used_features:
        for edge in (hold[0][feature], hold[1][feature]):
            crosses = (low[:, feature] < edge) & (edge < high[:, feature])
            beyond = low[crosses], high[crosses]
            high[crosses, feature] = beyond[0][:, feature] = edge
            low, high = np.vstack([low, beyond[0]]), np.vstack([high, beyond[1]])
            check_cases(len(low))
    return _descend(formula.body, low, high, hold, space)


def _descend(
    body: Piece | Split, low: Floats, high: Floats, hold: Corners, space: Space
) -> Iterator[tuple[Piece, Floats, Floats]]:
    if not len(low):
        return
    if isinstance(body, Piece):
        yield body, low, high
        return
    at = body.feature
    overlap = LOG_OVERLAP * (1 + abs(body.threshold)) * space.is_logged[at]
    least, most = low.clip(*hold)[:, at], high.clip(*hold)[:, at]
    top, bottom = body.threshold + overlap, body.threshold - overlap
    lowered, raised = high.copy(), low.copy()
    lowered[most > top, at], raised[least < bottom, at] = top, bottom
    below, above = least <= top, most > bottom
    yield from _descend(body.below, low[below], lowered[below], hold, space)
    yield from _descend(body.above, raised[above], high[above], hold, space)
