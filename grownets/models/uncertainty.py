"""What a fit to a table says of a formula's constants, and of its errors on new rows."""

import math
from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import STORED, Floats
from grownets._util.errors import InputError


@dataclass(frozen=True)
class Residuals:
    """The sizes of one output's errors on rows that were left out of its fit."""

    __pydantic_config__ = STORED

    sizes: tuple[float, ...]
    """Evenly spaced quantiles, from the smallest to the largest."""
    rows: int
    relative: bool = False
    """Whether the sizes are fractions of the prediction."""

    def __post_init__(self) -> None:
        is_sorted = list(self.sizes) == sorted(self.sizes)
        if not (self.sizes and is_sorted and self.sizes[0] >= 0 and 0 < self.rows < 2**53):
            raise InputError("the residuals need rows, and sizes that rise from 0 or more")

    def half_widths(self, predictions: Floats, coverage: float) -> Floats:
        """The conformal quantile: a new error is below the k-th of n with probability k/(n + 1)."""
        rank = coverage * (self.rows + 1)
        if rank > self.rows:
            needed = math.ceil(round(coverage / (1 - coverage), 6))
            raise InputError(
                f"a coverage of {coverage:g} needs {needed:,} rows, "
                f"and this formula's errors were measured on {self.rows:,}"
            )
        size = np.quantile(self.sizes, max(rank - 1, 0) / max(self.rows - 1, 1))
        return size * (np.abs(predictions) if self.relative else np.ones_like(predictions))


@dataclass(frozen=True)
class Uncertainty:
    __pydantic_config__ = STORED

    standard_errors: tuple[float | None, ...]
    """One for each of the formula's parameters. It is None where the rows do not determine it."""
    residuals: tuple[Residuals, ...] = ()
    """One for each output. A classifier has none."""
