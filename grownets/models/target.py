"""What a model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grownets._util.arrays import STORED, Floats, Ints
from grownets._util.errors import InputError
from grownets.models.error import Decision

Label = str | int | float | bool


@dataclass(frozen=True)
class Target:
    """The predicted columns: one for each regression output, or one with its sorted classes."""

    __pydantic_config__ = STORED

    names: tuple[str, ...]
    classes: tuple[Label, ...] | None = None
    decision: Decision | None = None
    """Set for a chooser, whose outputs are scores: it predicts the index of the best one."""

    def __post_init__(self) -> None:
        if not self.names or len(set(self.names)) != len(self.names):
            raise InputError("a model needs at least one output, and distinct output names")
        if self.classes is not None and not (
            len(self.names) == 1 and len(set(self.classes)) == len(self.classes) >= 2
        ):
            raise InputError("a classifier needs one target with two or more distinct classes")
        if self.decision is not None and len(self.names) < 2:
            raise InputError("a decision needs a score for each of two or more actions")

    @staticmethod
    @cache
    def plain(outputs: int) -> "Target":
        """Regression outputs named y, or y1, y2, ..."""
        return Target(("y",) if outputs == 1 else tuple(f"y{k + 1}" for k in range(outputs)))

    @property
    def output_names(self) -> tuple[str, ...]:
        """A name for each column that `model(x)` returns."""
        if self.classes is None:
            return self.names
        shown = self.classes[1:] if len(self.classes) == 2 else self.classes
        return tuple(f"P({label})" for label in shown)

    def decode(self, outputs: Floats) -> NDArray[Any]:
        """Class labels, actions or values, from what `model(x)` returns."""
        if self.decision is not None:
            return np.asarray((outputs if self.decision == "max" else -outputs).argmax(axis=1))
        if self.classes is not None:
            return np.array(self.classes)[class_indices(outputs)]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def class_indices(probabilities: Floats) -> Ints:
    """The likeliest class of each row."""
    if probabilities.shape[1] == 1:
        return (probabilities[:, 0] > 0.5).astype(np.int64)
    indices: Ints = probabilities.argmax(axis=1)
    return indices


def class_targets(labels: NDArray[Any], classes: Sequence[Label]) -> Floats:
    """One-hot rows for labels among the sorted `classes`. Two classes have the second's column."""
    shown = np.array(classes[1:] if len(classes) == 2 else classes)
    return np.asarray(labels[:, None] == shown, dtype=np.float64)
