"""The series that stands for a network in a comparison: its degree, and the terms that matter."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.data.region import Region
from grownets.deconstruction.polynomials.basis import monomial_values
from grownets.deconstruction.polynomials.stepwise import addition_gains, first_best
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
# Terms are judged on so many rows and on so many points near them, with several for each term.
_MAX_ROWS = 1000
_POINTS = 1500
_POINTS_FOR_A_TERM = 4
# Only so many of each output's largest terms may stay, since the time grows with their square.
_CANDIDATES = 600
# Dropping terms may raise the series' mean squared distance from its network by this fraction,
# which is 2.5% of the distance itself. However poor the series, it may cost only this much R².
_MAX_ADDED_ERROR = 0.05
_MAX_LOST_FIDELITY = 0.002


def best_series(
    flat: Network, rows: Floats, score: Callable[[Polynomial], float], average: bool
) -> Polynomial:
    """The series of the lowest degree whose `score`, which is at most 1, is near the best.

    An averaged series loses the terms that are negligible near `rows`. An exact one stays whole.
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
    if not average or flat.domain is None or series.terms > _MAX_TERMS * series.outputs:
        return series
    nearby = Region(flat.encoding, flat.domain, rows).sample(_POINTS, np.random.default_rng(0))
    return _economised(series, flat, np.vstack([rows[:: 1 + len(rows) // _MAX_ROWS], nearby]))


def _economised(series: Polynomial, network: Network, x: Floats) -> Polynomial:
    """The series without the terms that the others can make up for at the points x.

    Powers of correlated inputs are nearly collinear, so few terms are negligible by size alone.
    """
    piece = series.body
    assert isinstance(piece, Piece)
    terms = [tuple(np.repeat(np.arange(len(row)), row).tolist()) for row in piece.powers]
    centred = (series.encoding(x) - piece.shifts).T
    scales = np.abs(centred).max(axis=1)
    scales[scales == 0] = 1.0  # A column that does not vary.
    values = monomial_values(terms, centred / scales[:, None])
    sizes = np.prod(scales**piece.powers, axis=1)[:, None]
    coefficients = piece.coefficients * sizes
    fitted = values.T @ coefficients
    scores = network.with_link(Link.plain(network.outputs))(x)
    slacks = np.minimum(
        _MAX_ADDED_ERROR * np.mean((scores - fitted) ** 2, axis=0),
        _MAX_LOST_FIDELITY * scores.var(axis=0),
    )
    shares = np.einsum("ij,ij->i", values, values) * (coefficients**2 / (slacks + 1e-300)).sum(
        axis=1
    )
    shares[0] = np.inf
    largest = np.sort(np.argsort(-shares)[: _CANDIDATES * series.outputs])
    candidates = values[largest]
    gram = candidates @ candidates.T / len(x)
    for own, target, slack in zip(coefficients.T, fitted.T, slacks, strict=True):
        products = candidates @ target / len(x)
        excess = np.mean(target**2) - slack
        sparse = _fewest_terms(gram, products, excess, len(x) // _POINTS_FOR_A_TERM)
        if sparse is not None:
            own[:] = 0.0
            own[largest] = sparse
    kept = dict(zip(map(tuple, piece.powers.tolist()), coefficients / sizes, strict=True))
    return replace(series, body=Piece.from_terms(piece.shifts, kept, series.outputs))


def _fewest_terms(gram: Floats, products: Floats, excess: float, max_terms: int) -> Floats | None:
    """Coefficients that explain `excess` of a target's mean square, if `max_terms` can.

    `products` has the target's mean product with each term.
    It is forward selection by orthogonal least squares (Chen, Billings and Luo 1989).
    """
    slopes = products.copy()
    unexplained = gram.diagonal().copy()
    factor = np.empty((max_terms, len(gram)))
    chosen: list[int] = []
    while excess > 0:
        gains = addition_gains(slopes, gram.diagonal(), unexplained)
        if len(chosen) == max_terms or not gains.max() > 0:
            return None
        # The constant comes first, or else a term would be chosen for its mean.
        term = first_best(gains) if chosen or not gains[0] else 0
        earlier = factor[: len(chosen)]
        root = math.sqrt(unexplained[term])
        row = (gram[term] - earlier[:, term] @ earlier) / root
        factor[len(chosen)] = row
        chosen.append(term)
        excess -= gains[term]
        slopes -= row * (slopes[term] / root)
        unexplained -= row**2
    sparse = np.zeros(len(gram))
    sparse[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], products[chosen])
    return sparse
