"""Telling a difference between methods from noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # It loads `stats` on first use, which takes a second.

from grownets._util.arrays import Floats
from grownets.experiments.design import Design
from grownets.experiments.methods import Method
from grownets.experiments.subjects import ProblemInfo
from grownets.experiments.table import Row

RISK = 0.05


class Difference(NamedTuple):
    """A mean difference in score. Without a standard error, nothing is known of its noise."""

    mean: float
    standard_error: float = math.inf
    freedom: int = 1

    def margin(self, comparisons: int = 1) -> float:
        """Half of a 95% interval that holds for that many comparisons at once (Bonferroni)."""
        quantile = -scipy.special.stdtrit(self.freedom, RISK / 2 / comparisons)
        return float(quantile * self.standard_error)

    def is_clear(self, comparisons: int = 1) -> bool:
        """Whether noise is unlikely to explain it, as one of that many comparisons."""
        return abs(self.mean) > self.margin(comparisons) + 1e-9


def difference(row: Row, reference: Row, subject: ProblemInfo, design: Design) -> Difference:
    """`row` less `reference`, paired run by run."""
    differences = row.values(row.ranked_by) - reference.values(row.ranked_by)
    if subject.scoring == "folds":
        # Repeats of the same blocks say nothing new about other rows.
        samples = (
            differences.reshape(-1, design.folds).mean(axis=0) if subject.ordered else differences
        )
        samples = samples[~np.isnan(samples)]  # A fold of one class has no AUC.
        if len(samples) < 2:
            return Difference(row.merit - reference.merit)
        found = over_folds(samples, design.folds)
    elif subject.scoring == "test rows":
        found = _over_samples(
            float(differences.mean()), np.atleast_1d(row.blocks - reference.blocks), differences
        )
    else:
        return _over_samples(float(differences.mean()), differences)
    # Accuracy moves in whole rows, so a few folds can agree exactly by chance.
    one_row = 1 / (subject.test_rows or subject.rows) if subject.classes else 0.0
    return found._replace(standard_error=max(found.standard_error, one_row))


def over_folds(differences: Floats, folds: int) -> Difference:
    """Nadeau and Bengio's (2003) corrected t, which allows for overlapping training rows."""
    with np.errstate(over="ignore"):
        variance = differences.var(ddof=1) * (1 / len(differences) + 1 / (folds - 1))
    return Difference(float(differences.mean()), math.sqrt(variance), len(differences) - 1)


def _over_samples(mean: float, first: Floats, *others: Floats) -> Difference:
    """Each argument is an independent sample of one source of noise: test rows, or seeds."""
    if len(first) < 2:
        return Difference(mean)
    samples = [sample for sample in (first, *others) if len(sample) > 1]
    with np.errstate(over="ignore", invalid="ignore"):
        parts = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
        # Welch and Satterthwaite's degrees of freedom.
        freedom = 1 / ((parts / parts.sum()) ** 2 / [len(each) - 1 for each in samples]).sum()
    return Difference(mean, math.sqrt(parts.sum()), int(np.nan_to_num(freedom + 1e-9, nan=1)))


def ranks(problems: Sequence[Sequence[Row]]) -> dict[Method, Floats]:
    """For each method that all problems have, its rank in each: 1 is best, and a failure last."""
    scores = [{row.method: row.merit for row in rows} for rows in problems]
    shared = [method for method in scores[0] if all(method in each for each in scores)]
    table = np.array([[each[method] for method in shared] for each in scores])
    ranked = scipy.stats.rankdata(-np.nan_to_num(table.round(12), nan=-np.inf), axis=1)
    return dict(sorted(zip(shared, ranked.T, strict=True), key=lambda pair: pair[1].mean()))


def critical_difference(methods: int, problems: int) -> float:
    """Nemenyi's: mean ranks that are closer than this may differ by chance (Demšar 2006)."""
    quantile = scipy.stats.studentized_range.isf(RISK, methods, math.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(methods * (methods + 1) / (6 * problems)))
