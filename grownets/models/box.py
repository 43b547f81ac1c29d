"""A range for each input."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import STORED, Vector, as_floats, freeze
from grownets._util.errors import InputError
from grownets._util.files import PathLike, read_bytes
from grownets.models import vnnlib


@dataclass(frozen=True, eq=False)
class Box:
    """The inputs with `low <= x <= high` in every column, in the user's units.

    Parameters
    ----------
    low, high : array_like
        A finite limit for each column.

    Examples
    --------
    >>> gn.Box([0, -1], [2.5, 1])
    Box(low=[0.0, -1.0], high=[2.5, 1.0])
    """

    __pydantic_config__ = STORED

    low: Vector
    high: Vector

    if TYPE_CHECKING:

        def __init__(self, low: ArrayLike, high: ArrayLike) -> None: ...

    def __post_init__(self) -> None:
        for side in ("low", "high"):
            object.__setattr__(self, side, np.atleast_1d(as_floats(getattr(self, side), side)))
        low, high = freeze(self, "low", 1), freeze(self, "high", 1)
        if low.shape != high.shape:
            raise InputError(f"a box has {len(low)} low values but {len(high)} high values")
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            raise InputError("a box needs finite limits")
        for index in np.flatnonzero(low > high):
            raise InputError(f"range {index + 1} has low {low[index]} above high {high[index]}")

    @classmethod
    def from_vnnlib(cls, path: PathLike) -> "Box":
        """Read the input ranges of a VNN-LIB property. Its conditions on outputs are ignored.

        Parameters
        ----------
        path : str or Path
            A file of version 1 or 2 that gives each input a lower and an upper limit.

        Returns
        -------
        Box

        Examples
        --------
        >>> with open("property.vnnlib", "w") as file:
        ...     _ = file.write("(declare-const X_0 Real) (assert (and (>= X_0 -1) (<= X_0 0.5)))")
        >>> gn.Box.from_vnnlib("property.vnnlib")
        Box(low=[-1.0], high=[0.5])
        """
        content = read_bytes(path, vnnlib.MAX_BYTES)
        try:
            return cls(*vnnlib.input_ranges(content))
        except InputError as error:
            raise InputError(f"cannot read a box from {path}: {error}") from error

    def __len__(self) -> int:
        return len(self.low)

    def __repr__(self) -> str:
        # An array's own repr follows NumPy's print options, which round and abbreviate.
        return f"Box(low={self.low.tolist()}, high={self.high.tolist()})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Box):
            return NotImplemented
        return np.array_equal(self.low, other.low) and np.array_equal(self.high, other.high)


def check_covers(box: Box, inputs: int) -> None:
    """Refuse a box that does not have one range for each input."""
    if len(box) != inputs:
        raise InputError(f"the box has {len(box)} ranges for {inputs} inputs")
