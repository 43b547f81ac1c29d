"""Names for a network's nodes, and arrays that carry them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats
from grownets.models.network import Network
from grownets.models.printer import feature_labels
from grownets.models.text import fresh_names


class Labelled(np.ndarray[Any, np.dtype[np.float64]]):
    """A (rows, columns) array with named `columns`. `array["h1"]` is one of them.

    Slices and the results of arithmetic are plain arrays, so names never go stale. Unlike a
    DataFrame, it also takes NumPy's positional indices, such as `array[:, 0]`.
    """

    columns: tuple[str, ...] = ()

    def __new__(cls, values: Floats, columns: Sequence[str]) -> "Labelled":
        array = np.asarray(values).view(cls)
        array.columns = tuple(columns)
        return array

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return np.asarray(self)[key]
        if key not in self.columns:
            raise KeyError(key)
        return np.asarray(self)[:, self.columns.index(key)]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Labelled, (np.asarray(self), self.columns)

    def to_frame(self) -> Any:
        """The same values as a DataFrame."""
        return pd.DataFrame(np.asarray(self), columns=self.columns or None)


def node_names(network: Network) -> tuple[str, ...]:
    """Distinct names for the features, the hidden units, the outputs and, last, the bias."""
    names: list[str] = []
    for name in feature_labels(network.encoding):
        names.append(unused(name, names))
    names += fresh_names("h", network.hidden_units, [*names, *network.target.output_names])
    for name in (*network.target.output_names, "bias"):
        names.append(unused(name, names))
    return tuple(names)


def unused(name: str, taken: Sequence[str]) -> str:
    return unused(name + "_", taken) if name in taken else name
