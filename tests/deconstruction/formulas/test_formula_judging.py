import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_friedman1

import grownets as gn
from grownets._util import threads
from grownets.deconstruction.formulas.drafts import ONE, Monomial, column
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.judging import Judge
from grownets.deconstruction.formulas.ridge import fit_ridge
from grownets.deconstruction.formulas.tapes import Tape


def judged(x, y, *drafts):
    limits = np.column_stack([0.8 * x.min(axis=1), x.max(axis=1)])
    sample = Sample(x, y, np.ones(len(y)), np.zeros(len(y)), limits)
    judge = Judge(sample, len(y), np.random.default_rng(0))
    batch = judge.batch([Tape.of(draft) for draft in drafts], [np.inf] * len(drafts), 12)
    batch.run()
    return batch.verdicts()


def power_of(index, power):
    return (ONE, Monomial((column(index, power),), 1.0))


def test_optimism_is_that_of_refitting_without_each_row():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, (2, 300))
    y = x[0] ** 2 + rng.normal(0, 0.3, 300)
    verdicts = judged(x, y, power_of(0, 2.0), power_of(1, -1.0))
    for verdict, values in zip(verdicts, (x[0] ** 2, 1 / x[1]), strict=True):
        errors = []
        for row in range(300):
            line = np.polyfit(np.delete(values, row), np.delete(y, row), 1)
            errors.append(y[row] - np.polyval(line, values[row]))
        expected = np.mean(np.square(errors)) - verdict.fit.loss
        assert verdict.optimism == pytest.approx(expected, rel=1e-6)


def test_a_divisor_is_risky_only_if_its_values_thin_out_towards_0():
    rng = np.random.default_rng(1)
    x = np.array([rng.uniform(0, 1, 300), np.exp(rng.uniform(-6, 0, 300))])
    thinning, bounded = judged(x, rng.normal(0, 1, 300), power_of(0, -1.0), power_of(1, -1.0))
    assert thinning.leverage > 5 * 2  # On the fitted rows, it is the 2 parameters.
    assert bounded.leverage < 2 * 2


def test_no_term_is_kept_for_the_noise_of_the_row_nearest_0():
    x, y = make_friedman1(2200, 5, random_state=3)
    x[:40, 3] = np.linspace(0.02, 0.3, 40)
    x[7, 3] = 0.002
    y = 10 * x[:, 3] + 5 * x[:, 4]
    noisy = y + np.random.default_rng(0).normal(0, 1, 2200)
    noisy[7] = y[7] - 5
    found = gn.find_formula(gn.Problem(x[:200], noisy[:200]), teacher=False)
    fresh = np.column_stack([x[200:, :3], np.geomspace(1e-4, 1, 2000), x[200:, 4]])
    assert np.abs(found.formula(fresh)[:, 0] - 10 * fresh[:, 3] - 5 * fresh[:, 4]).max() < 1


def test_a_second_thread_does_not_change_the_front(monkeypatch):
    x, y = make_friedman1(150, 5, noise=0.5, random_state=0)
    fronts = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_allowed_threads", lambda count=count: count)
        fronts.append(list(gn.find_formula(gn.Problem(x, y), symbols=8).table["formula"]))
    assert fronts[0] == fronts[1]


def test_logistic_ridge_converges_under_large_offsets():
    rng = np.random.default_rng(2)
    x = rng.normal(0, 1, (300, 3))
    offsets = np.where(x[:, 0] > 0, 12.0, -12.0) - 6 * x[:, 1]
    y = expit(offsets + 7 * x[:, 1] - 9 * x[:, 0])
    sample = Sample(x.T, y, np.ones(300), offsets, np.zeros((3, 2)), logistic=True)
    entropy = sample.residuals(7 * x[:, 1] - 9 * x[:, 0])[2].sum()
    assert fit_ridge(sample, x, [0, 1, 2], 1.0).loss < 1.05 * entropy
