from itertools import islice

import numpy as np
import pytest
from references import SMOOTH, random_layers, random_network
from scipy.special import expit, softmax
from sklearn.linear_model import BayesianRidge

from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.evidence import expected_deviance
from grownets.optim.losses import NO_LINK, SIGMOID_LINK, SOFTMAX_LINK
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.objective import Objective
from grownets.optim.optimizers import OPTIMIZERS, minimise
from grownets.optim.surgeon import Surgeon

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
    objective = NetworkObjective(
        network, Dataset(x, y, rng.random(300)), link, Decay(0.3), rng.random(6 + outputs) < 0.7
    )
    expected = differences(lambda vector: objective(vector)[0], objective.initial)
    np.testing.assert_allclose(objective(objective.initial)[1], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("link", "outputs"), LINKS)
def test_the_gauss_newton_hessian_is_exact_at_a_perfect_fit(link, outputs):
    rng = np.random.default_rng(0)
    network, x = random_network(rng, 3, 5, outputs), rng.normal(size=(700, 3))
    objective = NetworkObjective(network, Dataset(x, linked(link, network(x))), link, Decay())
    expected = differences(lambda vector: objective(vector)[1], objective.initial)
    np.testing.assert_allclose(objective.hessian(objective.initial), expected, atol=1e-5)
    diagonal = objective.hessian_diagonal(objective.initial)
    np.testing.assert_allclose(diagonal, expected.diagonal(), atol=1e-5)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_finds_the_least_squares_fit(name):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(80, 3)), rng.normal(size=(80, 1))
    objective = NetworkObjective(
        random_layers(rng, [3, 1], ["identity"]), Dataset(x, y), NO_LINK, Decay()
    )
    *_, last = islice(OPTIMIZERS[name].epochs(objective), 500)
    expected = np.linalg.lstsq(np.column_stack([x, np.ones(80)]), y[:, 0])[0]
    np.testing.assert_allclose(last, expected, atol=1e-4)


@pytest.mark.parametrize(("link", "outputs"), LINKS)
def test_a_sampled_hessian_is_close_and_misses_no_rare_input(link, outputs):
    rng = np.random.default_rng(0)
    network, x = random_network(rng, 3, 4, outputs, density=1), rng.normal(size=(8000, 3))
    x[:, 2] = np.arange(8000) % 2000 == 7
    objective = NetworkObjective(network, Dataset(x, linked(link, network(x))), link, Decay())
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
    linear = random_layers(rng, [inputs, 1], ["identity"])
    objective = NetworkObjective(
        linear, Dataset(x, y[:, None]), NO_LINK, Decay(inputs, learns=True), tolerance=1e-4
    )
    list(islice(OPTIMIZERS[name].epochs(objective), 60 * OPTIMIZERS[name].pace))
    peer = BayesianRidge().fit(x, y)
    assert objective.decay.rate == pytest.approx(peer.lambda_ / peer.alpha_, rel=0.25)


@pytest.mark.parametrize(("link", "outputs"), LINKS)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_integer_weights_equal_repeated_rows(link, outputs, name):
    rng = np.random.default_rng(0)
    network = random_layers(rng, [3, 2, outputs], ["tanh", "identity"])
    x, counts = rng.normal(size=(100, 3)), rng.integers(4, size=100)
    y = linked(link, network(x) + rng.normal(size=(100, outputs)))
    repeated = Dataset(x, y).subset(np.repeat(np.arange(100), counts))
    found = []
    for data in (Dataset(x, y, counts), repeated):
        objective = NetworkObjective(network, data, link, Decay(0.1, learns=True).per_input(3))
        vector, _ = minimise(objective, 4, name=name)
        deviance = expected_deviance(objective, vector)
        hessian = objective.hessian(vector)
        found.append([vector, *objective(vector), hessian, objective.penalties, deviance])
    for weighted, expected in zip(*found, strict=True):
        np.testing.assert_allclose(weighted, expected, rtol=1e-3, atol=1e-4)


def test_a_sampled_hessian_honours_the_weights():
    rng = np.random.default_rng(0)
    network, x = random_network(rng, 3, 4, 1, density=1), rng.normal(size=(8000, 3))
    data = Dataset(x, network(x), np.where(x[:, 0] > 1, 20.0, 0.5))
    objective = NetworkObjective(network, data, NO_LINK, Decay())
    exact, sampled = (objective.hessian(objective.initial, rows) for rows in (None, 2000))
    np.testing.assert_allclose(sampled.diagonal(), exact.diagonal(), rtol=0.15)


class Exponential(Objective):
    """a·exp(b·x) + c, a model that is no network."""

    def __init__(self, data, initial):
        super().__init__(data, NO_LINK, Decay(), 1e-12)
        self.x, self.y, self.initial = data.x[:, 0], data.y[:, 0], initial
        self.decayed, self.pass_work = np.zeros(3, dtype=bool), len(data)

    def jacobians(self, vector, rows=None, single_precision=False):
        growth = np.exp(vector[1] * self.x)
        yield np.array([growth, vector[0] * self.x * growth, np.ones_like(growth)])

    def _loss(self, vector):
        errors = vector[0] * np.exp(vector[1] * self.x) + vector[2] - self.y
        return errors @ errors / 2, next(self.jacobians(vector)) @ errors


def test_any_model_can_be_fitted_and_pruned():
    x = np.linspace(0, 2, 50)[:, None]
    data = Dataset(x, 3 * np.exp(-1.5 * x) + 0.001)
    # The rate cannot pass through 0, where the model is a constant, so it starts below.
    fitted, _ = minimise(Exponential(data, np.array([1.0, -0.5, 1.0])), 100)
    np.testing.assert_allclose(fitted, [3, -1.5, 0.001], rtol=1e-5)
    objective = Exponential(data, fitted)
    surgeon = Surgeon(objective, [(np.arange(3), objective.hessian(fitted))], 0.0)
    surgeon.remove_least_salient(np.ones(3, dtype=bool), 1)
    np.testing.assert_allclose(surgeon.result(), [3, -1.5, 0], rtol=0.01)
