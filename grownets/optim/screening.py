"""Ranking the columns of a wide table, by matching pursuit over curves and products of them."""

import math
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import out_of_time

# Each round takes single columns while they are significant, and then looks at all pairs once.
_ROUNDS = 4
_STEPS = 24
_PAIRS_A_ROUND = 4
# The multiplications that one look at the pairs may take: about a tenth of a second.
_PAIR_WORK = 5e9


class ColumnRanking(NamedTuple):
    columns: Ints
    """All of them, the most useful first."""
    significant: int
    """How many explain more than the best of so many columns would by luck."""


def rank_columns(x: Floats, y: Floats) -> ColumnRanking:
    """Orthogonal matching pursuit (Pati et al. 1993) of `y` (rows,) from `x` (rows, columns)."""
    rows, count = x.shape
    standard = _standardized(((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)).astype(np.float32))
    clipped = standard.clip(-2.5, 2.5)
    square = _standardized(clipped**2)
    cubed = clipped**2 * clipped  # NumPy's general power is far slower.
    cube = _standardized(cubed - standard * (cubed * standard).mean(axis=0))
    curves = np.hstack([standard, square, cube])
    residual = y - y.mean()
    basis = np.zeros((0, rows))
    found: list[int] = []

    def take(values: Floats, tests: float, *columns: int) -> bool:
        """Add a function of these columns, if it is significant among so many tests."""
        nonlocal basis, residual
        direction = values - values.mean() - (basis @ values) @ basis
        direction /= np.linalg.norm(direction) + 1e-9
        covariance = direction @ residual
        # This variance holds even if the noise differs from row to row.
        if not covariance**2 > 2 * math.log(tests) * (direction**2 @ residual**2):
            return False
        basis = np.vstack([basis, direction])
        residual = residual - covariance * direction
        found.extend(columns)
        return True

    def scores() -> Floats:
        return np.asarray(np.abs(residual.astype(np.float32) @ curves))

    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            best = int(scores().argmax())
            curve = curves[:, best].astype(np.float64)
            if not take(curve, 3 * count, best % count) or out_of_time():
                break
        order = np.argsort(-scores().reshape(3, count).max(axis=0), kind="stable")
        if out_of_time():
            break
        paired = np.union1d(order[: int(math.sqrt(_PAIR_WORK / rows))], found).astype(np.int64)
        part = clipped[:, paired]
        products = np.triu(np.abs((part.T * residual.astype(np.float32)) @ part), 1)
        before = len(found)
        for _ in range(_PAIRS_A_ROUND):
            at = np.unravel_index(products.argmax(), products.shape)
            products[at] = 0.0
            first, second = paired[list(at)].tolist()
            take(
                (standard[:, first] * standard[:, second]).astype(np.float64),
                count**2,
                first,
                second,
            )
        if len(found) == before:
            break
    columns = np.array(list(dict.fromkeys(found + order.tolist())))
    return ColumnRanking(columns, len(set(found)))


def _standardized(x: Floats) -> Floats:
    centred = x - x.mean(axis=0)
    return np.asarray(centred / (centred.std(axis=0) + 1e-6))
