from itertools import islice

import numpy as np
import pytest
from references import SMOOTH, random_layers, random_network
from scipy.special import expit, softmax
from sklearn.linear_model import BayesianRidge

from grownets.optim.losses import NO_LINK, SIGMOID_LINK, SOFTMAX_LINK
from grownets.optim.objective import Objective
from grownets.optim.optimizers import OPTIMIZERS

LINKS = [(NO_LINK, 2), (SIGMOID_LINK, 1), (SOFTMAX_LINK, 3)]


def differences(function, vector):
    steps = 1e-6 * np.eye(len(vector))
    return np.array([(function(vector + h) - function(vector - h)) / 2e-6 for h in steps])


def linked(link, scores):
    return {NO_LINK: scores, SIGMOID_LINK: expit(scores), SOFTMAX_LINK: softmax(scores, 1)}[link]


@pytest.mark.parametrize(("link", "outputs"), LINKS)
@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_matches_finite_differences(link, outputs, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 3, 6, outputs, kinds=(*SMOOTH, "elu", "square"))
    x, y = rng.normal(size=(300, 3)), linked(link, rng.normal(size=(300, outputs)))
    objective = Objective(network, x, y, link, 0.3, has_bias=rng.random(6 + outputs) < 0.7)
    expected = differences(lambda vector: objective(vector)[0], objective.initial)
    np.testing.assert_allclose(objective(objective.initial)[1], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("link", "outputs"), LINKS)
def test_the_gauss_newton_hessian_is_exact_at_a_perfect_fit(link, outputs):
    rng = np.random.default_rng(0)
    network, x = random_network(rng, 3, 5, outputs), rng.normal(size=(700, 3))
    objective = Objective(network, x, linked(link, network(x)), link)
    expected = differences(lambda vector: objective(vector)[1], objective.initial)
    np.testing.assert_allclose(objective.hessian(objective.initial), expected, atol=1e-5)
    diagonal = objective.hessian_diagonal(objective.initial)
    np.testing.assert_allclose(diagonal, expected.diagonal(), atol=1e-5)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_finds_the_least_squares_plane(name):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(80, 3)), rng.normal(size=(80, 1))
    objective = Objective(random_layers(rng, [3, 1], ["identity"]), x, y, NO_LINK)
    *_, last = islice(OPTIMIZERS[name].epochs(objective), 500)
    expected = np.linalg.lstsq(np.column_stack([x, np.ones(80)]), y[:, 0])[0]
    np.testing.assert_allclose(last, expected, atol=1e-4)


@pytest.mark.parametrize(("link", "outputs"), LINKS)
def test_a_sampled_hessian_is_close_and_misses_no_rare_input(link, outputs):
    rng = np.random.default_rng(0)
    network, x = random_network(rng, 3, 4, outputs, density=1), rng.normal(size=(8000, 3))
    x[:, 2] = np.arange(8000) % 2000 == 7
    objective = Objective(network, x, linked(link, network(x)), link)
    exact, sampled = (objective.hessian(objective.initial, rows) for rows in (None, 2000))
    np.testing.assert_allclose(sampled.diagonal(), exact.diagonal(), rtol=0.25)


@pytest.mark.parametrize("name", ["levenberg-marquardt", "lbfgs"])
@pytest.mark.parametrize(("rows", "inputs"), [(100, 30), (100, 850)])
def test_the_learnt_decay_is_that_of_bayesian_ridge_regression(name, rows, inputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, inputs)) / 3
    x += rng.normal(size=x.shape) / inputs**0.5
    y = x @ rng.normal(size=inputs) / inputs**0.5 + rng.normal(size=rows)
    x, y = x - x.mean(axis=0), y - y.mean()
    plane = random_layers(rng, [inputs, 1], ["identity"])
    objective = Objective(plane, x, y[:, None], NO_LINK, inputs, learns_decay=True)
    objective.tolerance = 1e-4
    list(islice(OPTIMIZERS[name].epochs(objective), 60 * OPTIMIZERS[name].pace))
    peer = BayesianRidge().fit(x, y)
    assert objective.decay == pytest.approx(peer.lambda_ / peer.alpha_, rel=0.25)
