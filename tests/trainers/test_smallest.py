import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import grownets as gn
from grownets.data import metrics as scores
from grownets.data.splits import validation_rows


def split(make, rows, inputs, noise):
    """A noisy table, with fresh rows and their clean targets."""
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(rows, inputs)), rng.normal(size=(1000, inputs))
    return gn.Problem(x, make(x) + noise * rng.normal(size=rows)), fresh, make(fresh)[:, None]


def test_it_finds_the_few_inputs_that_matter_in_a_wide_table():
    problem, x, y = split(lambda x: x[:, 7] * x[:, 40] + x[:, 90], 400, 100, 0.3)
    network = gn.train(problem, gn.Smallest()).network
    assert {7, 40, 90} <= set(network.used_features) and len(network.used_features) <= 6
    assert scores.score(y, network(x), False) > 0.93


@pytest.mark.parametrize("method", ["smallest", "backprop", "obs"])
def test_a_small_noisy_plane_is_not_overfitted(method):
    problem, x, y = split(lambda x: x[:, :4].sum(axis=1), 120, 15, 2.0)
    ridge = RidgeCV(np.logspace(-3, 3, 13)).fit(problem.x, problem.y)
    network = gn.train(problem, method).network
    assert scores.score(y, network(x), False) > ridge.score(x, y) - 0.05


def test_the_stages_are_the_curve_and_the_budget_picks_from_it(concrete):
    result = gn.train(concrete, gn.Smallest(parameters=40, effort=0.3))
    sizes = [stage.parameters for stage in result.stages]
    fits = [scores.score(concrete.targets, stage(concrete.x), False) for stage in result.stages]
    assert (np.diff(sizes) < 0).all() and sizes[0] > 80 and sizes[-1] <= 2
    assert fits[0] > 0.92 and np.corrcoef(np.log(sizes), fits)[0, 1] > 0.7
    assert 30 <= result.network.parameters <= 40 and result.network.parameters in sizes
    assert scores.score(concrete.targets, result.network(concrete.x), False) > 0.86


def test_only_the_refit_learns_from_validation_rows():
    problem, x, _ = split(lambda x: 3 * x[:, 0], 120, 2, 0.5)
    held = validation_rows(problem, 0)
    shifted = gn.Problem(problem.x, problem.y + 0.6 * held, parts=held.astype(int))
    result, plain = (gn.train(shifted, gn.Smallest(refit=refit)) for refit in (True, False))
    assert result.validated.to_json() == plain.network.to_json()
    assert result.network.noise == plain.network.noise
    assert np.mean(result.network(x) - plain.network(x)) == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize(
    ("name", "activations", "most"),
    [("xor", None, 4), ("xor", "tanh", 7), ("parity-4", None, 7), ("two-spirals", "sin", 70)],
)
def test_a_task_is_solved_with_few_parameters(name, activations, most):
    problem = gn.load_problem(name)
    effort = 0.2 if name == "two-spirals" else 1.0
    network = gn.train(problem, gn.Smallest(activations=activations, effort=effort)).network
    assert abs(problem.targets - network(problem.x)).max() < 0.4 and network.parameters <= most
    assert activations in (None, network.activations[0].name)


@pytest.mark.parametrize("method", ["smallest", "backprop", "obs", "unit-pruning"])
@pytest.mark.parametrize("rows", [1, 3, 40])
def test_constant_columns_and_targets_give_a_constant(method, rows):
    varied = np.arange(rows * 12.0).reshape(rows, 12) % 7
    for x, y in (varied, np.full(rows, 2.5)), (np.ones((rows, 12)), 2.5 + np.arange(rows) % 2):
        network = gn.train(gn.Problem(x, y, "regression"), method).network
        np.testing.assert_allclose(network(x), y.mean(), atol=0.2)


@pytest.mark.parametrize("method", ["smallest", "obs"])
def test_rows_that_contradict_each_other_end_the_search(method):
    problem = gn.Problem([[0], [0], [0], [1], [1]], [0, 0, 1, 1, 1], exhaustive=True)
    result = gn.train(problem, method)
    assert result.solved is False and result.network.predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "settings",
    [{"parameters": 0}, {"effort": 0}, {"refit": "no"}, {"activations": ()}, {"activations": "x"}],
)
def test_bad_settings_are_input_errors(settings):
    with pytest.raises(gn.InputError):
        gn.Smallest(**settings)


def test_layers_past_the_limit_are_refused(concrete):
    with pytest.raises(gn.InputError, match="limit"):
        gn.train(concrete, gn.Backprop(hidden=(10_000,) * 9))
