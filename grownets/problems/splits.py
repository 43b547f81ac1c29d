"""Folds and validation rows: shuffled by a seed, stratified for classes, with groups whole."""

import warnings

import numpy as np

from grownets.errors import InputError
from grownets.models.arrays import Bools, Ints
from grownets.problems.problem import VALIDATION, Problem

VALIDATION_FOLDS = 6
"""One row in this many is kept for validation."""
FEWEST_ROWS_TO_SPARE = 20


def assign_folds(problem: Problem, folds: int, rng: np.random.Generator) -> Ints:
    """The fold in which each row is held out."""
    if (units := separable_units(problem)) < folds:
        kind = "rows" if problem.groups is None else "groups"
        raise InputError(f"{problem.name} has {units} {kind}, too few for {folds} folds")
    if problem.time is not None and problem.groups is None:
        return np.asarray(
            np.argsort(np.argsort(problem.time, kind="stable")) * folds // len(problem)
        )
    labels, assigned = problem.labels, np.empty(len(problem), dtype=np.int64)
    if problem.groups is None:
        # Dealing each class out in turn also serves classes with fewer rows than folds.
        order = rng.permutation(len(problem))
        order = order if labels is None else order[np.argsort(labels[order], kind="stable")]
        assigned[order] = np.arange(len(order)) % folds
        return assigned
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    can_stratify = labels is not None and int(np.bincount(labels).max()) >= folds
    for splitter in [StratifiedGroupKFold] * can_stratify + [GroupKFold]:
        splits = splitter(folds, shuffle=True, random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            for fold, (_, held) in enumerate(splits.split(problem.x, labels, problem.groups)):
                assigned[held] = fold
        # Stratifying a few large groups can leave a fold empty.
        if len(np.unique(assigned)) == folds:
            break
    return assigned


def validation_rows(problem: Problem, seed: int) -> Bools:
    """The rows that decide when to stop. There are none in a task or a very small table."""
    if problem.parts is not None and (problem.parts == VALIDATION).any():
        return np.asarray(problem.parts == VALIDATION)
    folds = min(VALIDATION_FOLDS, separable_units(problem))
    if problem.exhaustive or len(problem) < FEWEST_ROWS_TO_SPARE or folds < 2:
        return np.zeros(len(problem), dtype=bool)
    held: Bools = assign_folds(problem, folds, np.random.default_rng([seed, 1])) == 0
    if (labels := problem.labels) is not None:
        # A class with no training row could never be learnt.
        needed = ~np.isin(labels, labels[~held])
        groups = np.arange(len(problem)) if problem.groups is None else problem.groups
        held &= ~np.isin(groups, groups[needed])
    return held


def separable_units(problem: Problem) -> int:
    """The groups, or else the rows."""
    return len(problem) if problem.groups is None else len(np.unique(problem.groups))
