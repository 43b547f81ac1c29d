"""Folds and validation rows, with groups and copies whole.

They are contiguous blocks for rows in time order. Otherwise they are shuffled by a seed, and
stratified for classes.
"""

import warnings

import numpy as np

from grownets._util.arrays import Bools, Ints
from grownets._util.errors import InputError
from grownets._util.phrases import counted
from grownets.data.problem import VALIDATION, Problem

VALIDATION_FOLDS = 6
"""One row in this many is kept for validation."""
MIN_ROWS_TO_SPARE = 20
"""A smaller table would have only about three validation rows, which decide nothing."""


def assign_folds(problem: Problem, folds: int, rng: np.random.Generator) -> Ints:
    """The fold in which each row is held out."""
    check_folds(problem, folds)
    units = _units(problem)
    if problem.time is not None:
        return _blocks(problem.time, units, folds, whole_times=problem.groups is None)
    if problem.groups is None:
        return _dealt(units, problem.labels, folds, rng)
    return _shuffled_groups(units, problem.labels, folds, rng)


def validation_rows(problem: Problem, seed: int) -> Bools:
    """The rows that decide when to stop. There are none in a task or a very small table."""
    if problem.parts is not None and (problem.parts == VALIDATION).any():
        return np.asarray(problem.parts == VALIDATION)
    folds = min(VALIDATION_FOLDS, separable_units(problem))
    if problem.exhaustive or len(problem) < MIN_ROWS_TO_SPARE or folds < 2:
        return np.zeros(len(problem), dtype=bool)
    assigned = assign_folds(problem, folds, np.random.default_rng([seed, 1]))
    first = 0 if problem.time is None else folds - 1
    labels = problem.labels
    units = _units(problem)
    if labels is None:
        return np.asarray(assigned == first)

    def spared(fold: int) -> Bools:
        # A class with no training row could never be learnt.
        needed = ~np.isin(labels, labels[assigned != fold])
        return np.asarray((assigned == fold) & ~np.isin(units, units[needed]))

    if problem.time is None:
        return spared(first)
    # Blocks are not stratified, so take the latest of those that can judge the most classes.
    return max(map(spared, reversed(range(folds))), key=lambda rows: len(np.unique(labels[rows])))


def separable_units(problem: Problem) -> int:
    """The most folds that the problem allows."""
    return int(_units(problem).max()) + 1


def check_folds(problem: Problem, folds: int) -> None:
    """Refuse more folds than there are groups or distinct rows."""
    count = separable_units(problem)
    if count < folds:
        kind = "row" if count == len(problem) else "distinct row"
        units = counted(count, kind if problem.groups is None else "group")
        raise InputError(f"{problem.name} has {units}, too few for {folds} folds")


def describe_split(problem: Problem) -> str:
    """How rows are held out, and why. It is empty if the problem leaves no choice."""
    if problem.exhaustive or (problem.parts is not None and (problem.parts == VALIDATION).any()):
        return ""
    how = "shuffled" if problem.time is None else "ordered, in contiguous blocks"
    if problem.split_reason:
        how += f", {problem.split_reason}"
    copies = 0 if problem.copies is None else len(problem) - len(np.unique(problem.copies))
    if copies:
        how += f"; copies of a row stay together ({counted(copies, 'repeated row')})"
    return how


def _units(problem: Problem) -> Ints:
    """A number for each row, from 0 up. Rows with the same number are never parted."""
    groups, copies = (
        None if each is None else np.unique(each, return_inverse=True)[1]
        for each in (problem.groups, problem.copies)
    )
    if groups is None:
        return np.arange(len(problem)) if copies is None else copies
    if copies is None:
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Groups that share a row become one.
    size = 2 * len(problem)
    links = coo_array((np.ones(len(problem)), (groups, len(problem) + copies)), shape=(size, size))
    joined = connected_components(links, directed=False)[1][groups]
    joined = np.unique(joined, return_inverse=True)[1]
    # Repeats that chain nearly all groups together would leave nothing to split.
    return joined if joined.max() + 1 >= min(VALIDATION_FOLDS, groups.max() + 1) else groups


def _blocks(time: Ints, units: Ints, folds: int, whole_times: bool) -> Ints:
    """Contiguous blocks of about equal size. A unit stands where its earliest row does."""
    starts = np.full(units.max() + 1, time.max())
    np.minimum.at(starts, units, time)
    places = np.unique(starts, return_inverse=True)[1]
    if not whole_times or places.max() + 1 < folds:
        places = np.argsort(np.argsort(starts, kind="stable"))
    sizes = np.bincount(places[units])
    middles = sizes.cumsum() - sizes / 2
    cuts = np.searchsorted(middles, np.arange(1, folds) * len(units) / folds)
    # Large units can bring cuts together, and no block may be empty.
    least = np.arange(1, folds)
    cuts = least + np.maximum.accumulate(cuts - least).clip(0, len(sizes) - folds)
    return np.asarray(np.searchsorted(cuts, places[units], side="right"))


def _dealt(units: Ints, labels: Ints | None, folds: int, rng: np.random.Generator) -> Ints:
    """Dealing each class out in turn also serves classes with fewer rows than folds."""
    _, rows, sizes = np.unique(units, return_index=True, return_counts=True)
    order = rng.permutation(len(rows))
    order = order[np.argsort(-sizes[order], kind="stable")]
    if labels is not None:
        order = order[np.argsort(labels[rows[order]], kind="stable")]
    # The most copied row is dealt first, and must not always fall to the validation rows.
    first = rng.integers(folds) if len(rows) < len(units) else 0
    assigned = np.empty(len(rows), dtype=np.int64)
    assigned[order] = (first + np.arange(len(rows))) % folds
    return assigned[units]


def _shuffled_groups(
    groups: Ints, labels: Ints | None, folds: int, rng: np.random.Generator
) -> Ints:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    assigned = np.empty(len(groups), dtype=np.int64)
    can_stratify = labels is not None and int(np.bincount(labels).max()) >= folds
    for splitter in [StratifiedGroupKFold, GroupKFold] if can_stratify else [GroupKFold]:
        splits = splitter(folds, shuffle=True, random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            for fold, (_, held) in enumerate(splits.split(groups, labels, groups)):
                assigned[held] = fold
        # Stratifying a few large groups can leave a fold empty.
        if len(np.unique(assigned)) == folds:
            break
    return assigned
