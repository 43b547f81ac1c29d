import numpy as np
import pytest
from scipy import stats
from unruly import Unruly

import grownets as gn
from grownets.experiments.statistics import critical_difference, difference, over_folds, ranks


def test_overlapping_folds_do_not_turn_noise_into_wins():
    """Two equally good predictors, on 10 repeats of 5 folds of the same 60 rows."""
    rng, corrected, plain, real = np.random.default_rng(0), [], [], []
    for _ in range(300):
        row_gaps = rng.normal(size=60)
        gaps = np.array(
            [rng.permutation(row_gaps).reshape(5, -1).mean(1) for _ in range(10)]
        ).ravel()
        corrected.append(over_folds(gaps, 5).is_clear())
        plain.append(abs(gaps.mean()) > 2.01 * stats.sem(gaps))
        real.append(over_folds(gaps + 0.6, 5).is_clear())
    assert np.mean(corrected) < 0.07 and np.mean(plain) > 0.4 and np.mean(real) > 0.9


def test_on_test_rows_the_interval_allows_for_those_rows(quick):
    rng = np.random.default_rng(0)
    x, parts = rng.normal(size=(2100, 1)), np.repeat([0, 2], [100, 2000])
    y = x[:, 0] + rng.normal(size=2100)
    comparison = quick(gn.Problem(x, y, parts=parts), [], yardsticks=["linear", "constant"])
    linear, constant = ((y - row.model()(x)[:, 0])[100:] ** 2 for row in comparison.rows)
    gains = (constant - linear) / y[100:].var()
    found = difference(*comparison.rows, *comparison.plan.subjects, comparison.plan.design)
    assert found.mean == pytest.approx(gains.mean()) and found.is_clear()
    assert found.standard_error == pytest.approx(stats.sem(gains), rel=0.4)


def test_one_run_on_a_task_proves_nothing(quick):
    comparison = quick(gn.load_problem("xor"), "cascade", yardsticks="constant")
    found = difference(*comparison.rows, *comparison.plan.subjects, comparison.plan.design)
    assert found.mean == 0.5 and not found.is_clear()


def test_a_failure_ranks_last(quick, line):
    problems = [line, gn.Problem(line.x, line.x[:, 0])]
    comparison = quick(problems, Unruly(always="raise"), yardsticks=["constant", "linear"])
    ranked = ranks([comparison.rows_of(name) for name in ("line", "problem")])
    assert [(method.name, [*each]) for method, each in ranked.items()] == [
        ("linear", [1, 1]),
        ("constant", [2, 2]),
        ("unruly", [3, 3]),
    ]


def test_the_critical_difference_of_two_methods_is_that_of_a_z_test():
    assert critical_difference(2, 16) == pytest.approx(stats.norm.isf(0.025) / 4)
