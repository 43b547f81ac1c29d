"""How often runs solve a task or a game, and at what cost.

Each function takes one value for each run: `solved` is 1 or 0, and `evaluations` is all that the
run used, whether it succeeded or not.
"""

import math

import numpy as np
import scipy  # It loads `stats` on first use, which takes a second.

from grownets._util.arrays import Floats

# With so many, the 2.5% tail of a bootstrap rests on 50 draws.
_RESAMPLES = 2000
# They resolve a p-value of 0.0001, which is needed after correcting for hundreds of pairs.
_PERMUTATIONS = 10_000
_UNKNOWN = (math.nan, math.nan)


def rate_interval(solved: Floats) -> tuple[float, float]:
    """Wilson's 95% interval for the success rate."""
    interval = scipy.stats.binomtest(int(solved.sum()), len(solved)).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def expected_evaluations(solved: Floats, evaluations: Floats) -> float:
    """The cost of a success if each failure is restarted (Hansen and others 2021)."""
    return float(evaluations.sum() / solved.sum()) if solved.any() else math.inf


def evaluations_interval(solved: Floats, evaluations: Floats) -> tuple[float, float]:
    """A 95% percentile bootstrap. Its upper end is infinite if few runs succeeded."""
    if len(solved) < 2 or not solved.any():
        return _UNKNOWN
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(solved), size=len(solved)) for _ in range(_RESAMPLES))
    costs = [expected_evaluations(solved[runs], evaluations[runs]) for runs in draws]
    low, high = np.quantile(costs, [0.025, 0.975], method="nearest")
    return float(low), float(high)


def rate_p_value(solved: Floats, rival: Floats) -> float:
    """McNemar's exact test, which looks at the seeds that only one of the two solved."""
    wins = int((solved > rival).sum())
    losses = int((solved < rival).sum())
    return float(scipy.stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def evaluations_p_value(first: Floats, second: Floats) -> float:
    """A paired permutation test. Each argument stacks a method's `solved` and `evaluations`.

    It compares the successes for each evaluation, which stay finite if no run succeeds.
    """

    def distance(swapped: Floats) -> float:
        moved = (second - first) @ swapped
        ours = first.sum(axis=1) + moved
        theirs = second.sum(axis=1) - moved
        return float(abs(ours[0] / max(ours[1], 1) - theirs[0] / max(theirs[1], 1)))

    runs = first.shape[1]
    seen = distance(np.zeros(runs)) * (1 - 1e-9)
    rng = np.random.default_rng(0)
    as_far = sum(distance(np.round(rng.random(runs))) >= seen for _ in range(_PERMUTATIONS))
    return (as_far + 1) / (_PERMUTATIONS + 1)
