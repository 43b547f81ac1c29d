"""Reduced-rank approximations of a unit's contributions.

With Z = A·diag(w) and V its first r right singular vectors, the row sums of Z·V·Vᵀ are A times
w·(V·Vᵀ·1). So each approximation is the same network with other weights into that unit.
"""

from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats
from grownets._util.errors import check_count, check_number
from grownets.analysis.activity import Activity
from grownets.analysis.context import AnalysisContext
from grownets.analysis.lesions import damage

KEPT_WITHIN = 0.005
"""A loss of score this small does not show at two decimals."""


class Reduction:
    """The approximations of one or more receivers, each from its own contributions."""

    def __init__(self, activity: Activity, nodes: range) -> None:
        self._activity = activity
        self._links = [activity.links_into(node) for node in nodes]
        self._squares, self._axes = zip(
            *(principal_axes(activity.contributions(node)) for node in nodes), strict=True
        )
        self.full_rank = max(map(len, self._links))

    def weights(self, rank: int) -> Floats:
        check_count("rank", rank, 1, self.full_rank)
        weights = self._activity.weights.copy()
        for links, axes in zip(self._links, self._axes, strict=True):
            if rank < len(links):
                weights[links] *= axes[:, :rank] @ axes[:, :rank].sum(axis=0)
        return weights

    def explained_fraction(self, rank: int) -> float:
        """The fraction of the contributions' sum of squares that this rank keeps."""
        total = sum(each.sum() for each in self._squares)
        return float(sum(each[:rank].sum() for each in self._squares) / total) if total else 1.0


def principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    """The squared singular values, largest first, and the right singular vectors as columns."""
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    return squares[::-1].clip(0), axes[:, ::-1]


def rank_table(context: AnalysisContext, nodes: range) -> Any:
    reduction = Reduction(context.activity, nodes)
    ranks = pd.RangeIndex(1, reduction.full_rank + 1, name="rank")
    rows = [
        (reduction.explained_fraction(rank), *damage(context, reduction.weights(rank), nodes))
        for rank in ranks
    ]
    return pd.DataFrame(rows, index=ranks, columns=["share", "change", "score"])


def least_rank(table: Any, tolerance: float = KEPT_WITHIN) -> int:
    """The first rank of a `rank_table` whose score is within `tolerance` of the network's."""
    check_number("tolerance", tolerance)
    return int((table["score"] >= table["score"].iloc[-1] - tolerance).idxmax())
