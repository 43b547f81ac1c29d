import numpy as np
import pytest
from scipy import stats

import grownets as gn
from grownets.data.splits import validation_rows
from grownets.deconstruction.formulas.noise import heavy_tailed_loss
from grownets.models.model_text import one_line

LAW = "y = x1^2*x2/x3"


def noisy_law(draw):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, (300, 3))
    return x, x[:, 0] ** 2 * x[:, 1] / x[:, 2] * draw(rng)


def test_the_heavy_tailed_loss_has_the_likelihood_of_a_fitted_t_distribution():
    errors = np.random.default_rng(0).lognormal(size=500)
    errors -= errors.mean()
    likelihood = stats.t.logpdf(errors, *stats.t.fit(errors, fdf=4)).mean()
    loss = heavy_tailed_loss(errors / np.sqrt(500), np.ones(500))
    assert -stats.norm.entropy(scale=np.sqrt(loss)) == pytest.approx(likelihood, abs=1e-4)


@pytest.mark.parametrize("relative", [None, True])
@pytest.mark.parametrize("is_held_out", [True, False])
def test_a_mistyped_small_target_does_not_rule_a_relative_fit(is_held_out, relative):
    x, y = noisy_law(lambda rng: rng.lognormal(0, 0.1, 300))
    y[np.argmax(validation_rows(gn.Problem(x, y), 0) == is_held_out)] = 0.01
    assert one_line(gn.find_formula(gn.Problem(x, y), relative=relative).formula) == LAW


def test_a_held_out_target_of_0_does_not_disturb_a_relative_fit():
    x, y = noisy_law(lambda rng: rng.lognormal(0, 0.1, 300))
    y[np.argmax(validation_rows(gn.Problem(x, y), 0))] = 0.0
    assert one_line(gn.find_formula(gn.Problem(x, y)).formula) == LAW


def test_a_law_is_found_under_multiplicative_noise_of_half_its_size():
    found = gn.find_formula(gn.Problem(*noisy_law(lambda rng: rng.gamma(4, 1 / 4, 300))))
    assert found.relative == (True,)
    assert one_line(found.formula) == LAW


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [stats.expon, stats.t(2), stats.lognorm(1, loc=-1)])
def test_skewed_or_heavy_tailed_noise_gives_its_mean(noise, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(200, 5)), noise.rvs(size=200, random_state=rng)
    formula = gn.find_formula(gn.Problem(x, y)).formula
    assert formula.symbols <= 1
    assert formula(x[:1]).item() == pytest.approx(y.mean(), abs=2 * stats.sem(y))
