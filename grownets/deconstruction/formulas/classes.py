"""The loss for uneven classes, under which a formula keeps the ranking of a rare one.

Plain cross-entropy hardly cares whether a row's probability is 0.1% or 1%, and much of the AUC
lies there. So a rare class is weighted up, and the log of its weight is added to its score during
the fit. That is still a proper scoring rule: the score without the offset is calibrated (Menon et
al. 2021, Long-tail learning via logit adjustment).
"""

import numpy as np

from grownets._util.arrays import Floats
from grownets.data.metrics import auc

# Up to this ratio of the classes, plain cross-entropy ranks well and is the most efficient.
_EVEN_RATIO = 3.0
# A class that hardly occurs is not weighted up without limit.
_MAX_WEIGHT = 300.0


def class_offsets(y: Floats, weights: Floats | None) -> Floats:
    """For each score, the log of its class's weight. All are 0 if the classes are about even."""
    frequencies = np.average(_every_class(y), axis=0, weights=weights)
    ratios = frequencies.max() / frequencies.clip(1e-300)
    logs = np.log((ratios / _EVEN_RATIO).clip(1.0, _MAX_WEIGHT))
    logs[frequencies == 0] = 0.0
    return np.asarray(logs[1:] - logs[0] if y.shape[1] == 1 else logs)


def reweighted(y: Floats, offsets: Floats) -> tuple[Floats, Floats]:
    """The probabilities once the classes are weighted, and the weight that each row then has."""
    if not offsets.any():
        return y, np.ones(len(y))
    logs = np.append(0.0, offsets) if y.shape[1] == 1 else offsets
    weighted = _every_class(y) * np.exp(logs)
    weights = weighted.sum(axis=1)
    return weighted[:, -y.shape[1] :] / weights[:, None], weights


def expected_auc(targets: Floats, scores: Floats, weights: Floats) -> float:
    """The mean over the classes, of (classes, rows) arrays.

    The targets may be probabilities, so each row counts both inside a class and outside it.
    """
    labels = np.repeat([[1.0], [0.0]], len(weights), axis=0)
    areas = [
        auc(labels, np.tile(score, 2)[:, None], np.append(weights * y, weights * (1 - y)))
        for y, score in zip(targets, scores, strict=True)
        if y.max() > 0 and y.min() < 1
    ]
    return float(np.mean(areas or [0.5]))


def _every_class(y: Floats) -> Floats:
    return np.hstack([1 - y, y]) if y.shape[1] == 1 else y
