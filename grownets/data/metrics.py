"""How well outputs match targets. Both are (rows, outputs), as `model(x)` returns them.

A row's weight makes it count as that many rows.
"""

import math

import numpy as np

from grownets._util.arrays import Floats
from grownets.data.weights import mean, mean_parts, variance
from grownets.models.target import class_indices

SOLVED_WITHIN = 0.4
"""A task is solved when every probability is this near to its 0/1 target, as in Fahlman's work."""
# From 60:40 on, always naming the commonest class scores well above chance.
_UNEVEN_RATIO = 1.5
# From 90:10 on, a good model may be no more accurate than the constant. A class of fewer rows than
# this may be a stray label.
_RARE_RATIO = 9
_MIN_RARE_ROWS = 5
# In nats. With it, one slope must pass a likelihood-ratio test at about the 1% level.
_MIN_EVIDENCE = 2.0
MIN_ROWS_TO_LEARN = 10
"""A class with fewer rows gets no more weight than one with this many: its score is mostly luck."""


def score(targets: Floats, outputs: Floats, classes: bool, weights: Floats | None = None) -> float:
    """Accuracy for classes, else R² averaged over the outputs."""
    if classes:
        return float(mean(class_indices(targets) == class_indices(outputs), weights))
    missed = mean((targets - outputs) ** 2, weights)
    spread = variance(targets, weights)
    # A constant target has no R²: it scores 1 if matched and 0 if not.
    tiny = 1e-24 * np.mean(targets**2, axis=0)
    unexplained = np.divide(missed, spread, out=(missed > tiny).astype(float), where=spread > tiny)
    return float(1 - unexplained.mean())


def error(targets: Floats, outputs: Floats, classes: bool, weights: Floats | None = None) -> float:
    """The mean error rate per class, or the RMSE in the target's units."""
    if not classes:
        return float(np.sqrt(mean(np.mean((targets - outputs) ** 2, axis=1), weights)))
    actual = class_indices(targets)
    wrong = actual != class_indices(outputs)
    totals = np.bincount(actual, weights)
    missed = np.bincount(actual, wrong if weights is None else wrong * weights)
    return float(np.mean(missed[totals > 0] / totals[totals > 0]))


def class_columns(probabilities: Floats) -> Floats:
    """One column for each class, also where two classes share one output."""
    if probabilities.shape[1] == 1:
        return np.hstack([1 - probabilities, probabilities])
    return probabilities


def class_counts(targets: Floats) -> Floats:
    """The number of rows in each class that has any."""
    counts = class_columns(targets).sum(axis=0)
    return np.asarray(counts[counts > 0])


def is_uneven(targets: Floats) -> bool:
    """Whether the classes differ so much in size that accuracy misleads."""
    counts = class_counts(targets)
    return bool(len(counts) > 1 and counts.max() >= _UNEVEN_RATIO * counts.min())


def has_rare_class(targets: Floats) -> bool:
    """Whether some class is so small that accuracy cannot rank models."""
    counts = class_counts(targets)
    return bool(((counts >= _MIN_RARE_ROWS) & (_RARE_RATIO * counts <= counts.max())).any())


def balanced_accuracy(
    targets: Floats, probabilities: Floats, weights: Floats | None = None
) -> float:
    """The mean recall of the classes that occur."""
    return 1 - error(targets, probabilities, classes=True, weights=weights)


def auc(targets: Floats, probabilities: Floats, weights: Floats | None = None) -> float:
    """The area under the ROC curve, averaged over each class that occurs against the rest.

    It is NaN if the rows are all of one class, or if a probability is not finite.
    """
    varying = np.ptp(targets, axis=0) > 0
    if not (varying.any() and np.isfinite(probabilities).all()):
        return math.nan
    pairs = zip(targets.T[varying], probabilities.T[varying], strict=True)
    own = np.ones(len(targets)) if weights is None else weights
    # Importing scikit-learn for this would take the whole second that a time limit allows.
    areas = []
    for labels, predicted in pairs:
        ranks = np.unique(predicted, return_inverse=True)[1]
        inside = np.bincount(ranks, own * (labels > 0))
        outside = np.bincount(ranks, own * (labels <= 0))
        pairs_weight = inside.sum() * outside.sum()
        ordered = inside @ (outside.cumsum() - outside / 2)  # A tie counts as half.
        areas.append(ordered / pairs_weight if pairs_weight else math.nan)
    return float(np.mean(areas))


def auc_parts(targets: Floats, probabilities: Floats, weights: Floats | None = None) -> Floats:
    """Each row's part in the AUC, which is their mean. Their spread gives DeLong's variance."""
    own = np.ones(len(targets)) if weights is None else weights
    varying = np.ptp(targets, axis=0) > 0
    parts = np.zeros(len(targets))
    for is_in, predicted in zip(targets.T[varying] > 0, probabilities.T[varying], strict=True):
        ranks = np.unique(predicted, return_inverse=True)[1]
        for side, sign in ((is_in, 1), (~is_in, -1)):
            # The fraction of the other side's rows that each row is above. A tie counts as half.
            tied = np.bincount(ranks, own * ~side)
            above = (tied.cumsum() - tied / 2)[ranks[side]] / tied.sum()
            parts[side] += sign * (above - mean(above, own[side])) / mean(side, own)
    return mean_parts(auc(targets, probabilities, weights) + parts / varying.sum(), weights)


def brier_skills(
    targets: Floats,
    probabilities: Floats,
    training_targets: Floats,
    weights: Floats | None = None,
    training_weights: Floats | None = None,
) -> Floats:
    """Each row's part in the Brier skill score, which is their mean.

    That is 0 for the class frequencies of the training rows, and at most 1. Each class's squared
    error is divided by the class's variance, so that a rare class counts as much as a common one.
    The divisors do not depend on a row's class, so the rule stays proper.
    """
    frequencies = mean(training_targets, training_weights)
    variances = frequencies * (1 - frequencies)
    factors = 1 / np.maximum(variances, MIN_ROWS_TO_LEARN / len(training_targets))
    constant = (targets - frequencies) ** 2 @ factors
    # Rows that happen to lack the rare class would make the constant look all but perfect.
    scale = max(float(mean(constant, weights)), float(variances @ factors)) or 1.0
    return mean_parts((constant - (targets - probabilities) ** 2 @ factors) / scale, weights)


def evidence(
    targets: Floats,
    probabilities: Floats,
    parameters: int,
    used: int,
    features: int,
    weights: Floats | None = None,
) -> float:
    """A classifier's log-likelihood over the constant's on its training rows, less a price.

    The model has `parameters`, and reads `used` of the `features`. A parameter that fits noise
    gains half a nat, and the best of many candidates about the log of their number more. The price
    is above both together, so a positive result shows a real signal.
    """
    gains = _log_likelihoods(targets, probabilities)
    gains -= _log_likelihoods(targets, mean(targets, weights)[None])
    # Unequal weights leave fewer rows' worth of information (Kish 1965).
    gain = float(gains.sum() if weights is None else gains @ weights / mean(weights, weights))
    # Each input in use is priced as one slope, and any other parameter as a freely chosen term.
    slopes = max(used, 1)
    others = max(parameters - max(targets.shape[1] - 1, 1) - slopes, 0)
    price = slopes * (1 + math.log(max(features / slopes, 1)))
    price += others * (1 + math.log(features + 1))
    return gain - price - _MIN_EVIDENCE


def _log_likelihoods(targets: Floats, probabilities: Floats) -> Floats:
    """The log of each row's probability for its class. One that rounded to 0 counts as 1e-15."""
    given = (class_columns(targets) * class_columns(probabilities)).sum(axis=1)
    return np.asarray(np.log(given.clip(1e-15)))
