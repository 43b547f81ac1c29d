"""Row weights and class weights. Only their ratios matter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Bools, Floats, Ints, as_floats
from grownets._util.errors import InputError, check_number, keyword, unknown
from grownets.models.cells import level_text

ClassWeight = str | Mapping[Any, float]


def checked_weights(values: ArrayLike, name: str = "weights") -> Floats:
    """One finite number for each row, none negative and not all zero."""
    weights = as_floats(values, name)
    if weights.ndim != 1:
        raise InputError(f"{name} must hold one number for each row, not shape {weights.shape}")
    for wrong in weights[~(np.isfinite(weights) & (weights >= 0))][:1]:
        raise InputError(f"{name} must be finite and not negative, but one is {wrong:g}")
    if not weights.any():
        raise InputError(f"{name} must not all be zero")
    return weights.copy()


def class_weights(
    class_weight: ClassWeight, classes: Sequence[Any], labels: Ints, weights: Floats | None
) -> Floats:
    """The weight of each class. "balanced" gives the classes in `labels` equal totals."""
    if class_weight == "balanced":
        totals = np.bincount(labels, weights, len(classes))
        return np.asarray(totals.max() / np.where(totals > 0, totals, totals.max()))
    given = _parsed(class_weight) if isinstance(class_weight, str) else class_weight
    if not isinstance(given, Mapping):
        raise InputError(f'class_weight must be "balanced" or a dict, not {class_weight!r}')
    names = [level_text(each) for each in classes]
    found = np.ones(len(classes))
    for label, weight in given.items():
        name = level_text(label)
        if name not in names:
            raise unknown("class", name, names)
        check_number(f"the weight of class {name}", weight)
        if weight == 0:
            raise InputError(f"the weight of class {name} is 0: leave its rows out instead")
        found[names.index(name)] = weight
    return found


def _parsed(text: str) -> dict[str, float]:
    pairs = [part.rpartition("=") for part in text.split(",")]
    try:
        return {label.strip(): float(weight) for label, _, weight in pairs}
    except ValueError as error:
        raise InputError(
            f"{keyword('class_weight')} must be balanced, or like yes=5,no=1; not {text!r}"
        ) from error


def with_mean_one(weights: Floats | None) -> Floats | None:
    """The weights scaled to a mean of 1, so that their sum is the number of rows."""
    if weights is None:
        return None
    relative = weights / weights.max()
    return np.asarray(relative / relative.mean())


def mean(values: Floats | Bools, weights: Floats | None) -> Floats:
    """The weighted mean over the rows."""
    return np.asarray(np.average(values, axis=0, weights=weights))


def variance(values: Floats, weights: Floats | None) -> Floats:
    """The weighted variance over the rows."""
    return mean((values - mean(values, weights)) ** 2, weights)


def mean_parts(values: Floats, weights: Floats | None) -> Floats:
    """Each row's part in the weighted mean, which is their mean. Their spread gives its noise."""
    if weights is None:
        return values
    centre = mean(values, weights)
    return np.asarray(centre + (values - centre) * weights / weights.mean())


def drawn_by_weight(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Indices of rows, each as nearly in proportion to its weight as `count` allows."""
    spots = (rng.random() + np.arange(count)) / count * weights.sum()
    return rng.permutation(np.searchsorted(weights.cumsum()[:-1], spots, side="right"))
