"""The series that stands for a network in a comparison: its degree, and the terms that matter."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.taylor.series import taylor
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial

_DEGREES = range(1, 6)
# A longer series is slow to score, and far larger than its network.
_MAX_TERMS = 2000
# Each degree multiplies the terms, so a lower one is kept if its error is within this fraction.
_NEARLY_AS_GOOD = 0.05
# Enough rows to show the size of each term.
_MAX_ROWS = 1000
# Dropping terms may raise the series' mean squared distance from its network by this fraction,
# which is 1% of the distance itself. However poor the series, it may cost only this much R².
_MAX_ADDED_ERROR = 0.02
_MAX_LOST_FIDELITY = 0.001


def best_series(
    flat: Network, rows: Floats, score: Callable[[Polynomial], float], average: bool
) -> Polynomial:
    """The series of the lowest degree whose `score`, which is at most 1, is near the best.

    An averaged series loses the terms that are negligible on `rows`. An exact one stays whole.
    """
    variables = len(flat.used_features)
    candidates = [
        taylor(flat, degree, average=average)
        for degree in _DEGREES
        if degree == 1 or math.comb(variables + degree, degree) <= _MAX_TERMS
    ]
    if average and flat.domain is not None:
        # High powers explode on a row that lies far out, and the validation rows may have none.
        candidates[1:] = [replace(each, limits=flat.domain.outputs) for each in candidates[1:]]
    scores = np.nan_to_num([score(each) for each in candidates], nan=-np.inf)
    enough = scores.max() - _NEARLY_AS_GOOD * max(1 - scores.max(), 0.0)
    series = candidates[int(np.argmax(scores >= enough))]
    if not average:
        return series
    return without_negligible_terms(series, flat, rows[:: 1 + len(rows) // _MAX_ROWS])


def without_negligible_terms(series: Polynomial, network: Network, rows: Floats) -> Polynomial:
    """Drop the terms that vary least. Their means join the constant, and nothing is refitted."""
    piece = series.body
    assert isinstance(piece, Piece)
    powers = piece.powers[piece.powers.any(axis=1)]
    coefficients = piece.coefficients[piece.powers.any(axis=1)]
    constant = piece.coefficients[~piece.powers.any(axis=1)].sum(axis=0)
    centred = (series.encoding(rows) - piece.shifts).T
    values = np.ones((len(powers), len(rows)))
    for variable in piece.used:
        for power in range(1, powers[:, variable].max() + 1):
            values[powers[:, variable] >= power] *= centred[variable]
    means = values.mean(axis=1)
    scores = network.with_link(Link.plain(network.outputs))(rows)
    residuals = scores - constant - values.T @ coefficients
    values -= means[:, None]
    spreads = values.std(axis=1)
    for output, residual in enumerate(residuals.T):
        own = coefficients[:, output]
        order = np.argsort(np.abs(own) * spreads, kind="stable")
        changes = np.vstack([residual, own[order, None] * values[order]])
        errors = np.mean(changes.cumsum(axis=0) ** 2, axis=1)
        slack = min(_MAX_ADDED_ERROR * errors[0], _MAX_LOST_FIDELITY * scores[:, output].var())
        dropped = order[: np.flatnonzero(errors <= errors[0] + slack)[-1]]
        constant[output] += own[dropped] @ means[dropped]
        own[dropped] = 0.0
    terms = dict(zip(map(tuple, powers.tolist()), coefficients, strict=True))
    terms[(0,) * len(piece.shifts)] = constant
    return replace(series, body=Piece.from_terms(piece.shifts, terms, series.outputs))
