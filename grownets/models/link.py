"""The last step of a model, from scores to outputs."""

from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import STORED, Floats
from grownets.models.activations.catalogue import LINEAR, LOGISTIC, Activation, activation_table
from grownets.models.activations.values import activate


@dataclass(frozen=True)
class Link:
    """One activation for each output, then a softmax over all of them if `softmax` is set."""

    __pydantic_config__ = STORED

    activations: tuple[Activation, ...]
    softmax: bool = False

    @classmethod
    def plain(cls, outputs: int, softmax: bool = False) -> "Link":
        return cls((LINEAR,) * outputs, softmax)

    @classmethod
    def for_classes(cls, outputs: int) -> "Link":
        """A sigmoid for the one output of two classes, and a softmax for more."""
        return cls((LOGISTIC,)) if outputs == 1 else cls.plain(outputs, softmax=True)

    def __call__(self, scores: Floats) -> Floats:
        """(rows, outputs) in and out."""
        nets = np.require(scores.T, np.float64, ["C", "W"])
        values = np.empty_like(nets)
        for row, net, out in zip(activation_table(self.activations), nets, values, strict=True):
            activate(row, net, out)
        return softmax(values.T) if self.softmax else values.T


def softmax(scores: Floats) -> Floats:
    weights: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
