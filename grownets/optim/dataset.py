"""Encoded rows with their targets and weights."""

import math
from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs `x` and targets `y`, both (rows, columns), and a weight for each row.

    `weights` is None if all rows count alike. The methods return column-major arrays, which is
    the layout that the kernels read.
    """

    x: Floats
    y: Floats
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.x)

    def subset(self, rows: Bools | Ints | slice) -> "Dataset":
        """The chosen rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Dataset(np.asfortranarray(self.x[rows]), np.asfortranarray(self.y[rows]), weights)

    def joined(self, other: "Dataset") -> "Dataset":
        """These rows, followed by the other's."""
        x = np.asfortranarray(np.vstack([self.x, other.x]))
        y = np.asfortranarray(np.vstack([self.y, other.y]))
        if self.weights is None and other.weights is None:
            return Dataset(x, y)
        return Dataset(x, y, np.concatenate([self._weights_or_ones(), other._weights_or_ones()]))

    def mean_square(self, errors: Floats) -> float:
        """The weighted mean square of errors given as (outputs, rows). An overflow is infinite."""
        if self.weights is None:
            flat = errors.ravel()
            total = float(np.einsum("i,i", flat, flat)) / len(flat)
        else:
            total = float(np.einsum("or,or,r", errors, errors, self.weights))
            total /= float(self.weights.sum()) * len(errors)
        return total if math.isfinite(total) else math.inf

    @property
    def mean_y(self) -> Floats:
        """The weighted mean of each target."""
        return np.asarray(np.average(self.y, axis=0, weights=self.weights))

    def _weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights
