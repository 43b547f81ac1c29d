from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from grownets.optim.model_selection import EarlyStopping, paired_gain, pareto_front, smallest_within

SIZE, LOSS = itemgetter(0), itemgetter(1)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_front_holds_the_points_that_no_other_dominates(points):
    def dominated(point):
        return any(p != point and p[0] <= point[0] and p[1] <= point[1] for p in points)

    expected = sorted(point for point in points if not dominated(point))
    assert pareto_front(points, SIZE, LOSS, keep_ties=True) == expected
    assert pareto_front(points, SIZE, LOSS) == sorted(set(expected))


def test_the_smallest_within_the_limit_is_chosen():
    assert smallest_within([(1, 9), (3, 5), (3, 4), (8, 1)], SIZE, LOSS, 5) == (3, 4)


def test_the_paired_gain_is_that_of_a_paired_t_test():
    losses, rival = np.random.default_rng(0).normal([[0], [1]], 1, (2, 12))
    gain, t = paired_gain(losses, rival), stats.ttest_rel(rival, losses).statistic
    assert gain.mean / gain.standard_error == pytest.approx(t)
    assert gain.is_clear(0.99 * t) and not gain.is_clear(1.01 * t)
    assert not paired_gain(np.zeros(1), np.ones(1)).is_clear()


def test_early_stopping_waits_from_the_last_real_gain():
    stopping = EarlyStopping(2, min_gain=0.1)
    stops = [stopping.should_stop(loss) for loss in (10, 9.5, 5, 4.9, 4.8)]
    assert stops == [False, False, False, False, True]
