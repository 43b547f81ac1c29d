import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import grownets as gn
from grownets._util.threads import single_threaded
from grownets.models.activations.catalogue import activation_table
from grownets.optim.dataset import Dataset
from grownets.optim.losses import link_code
from grownets.trainers.cascade.candidates import make_goal, score_pool
from grownets.trainers.cascade.outputs import fit_classes, fit_values

MIX = ("sigmoid", "tanh", "gauss")


@pytest.fixture(scope="module")
def spirals():
    return gn.load_problem("two-spirals")


def random_senders(rng, count=4, rows=60):
    return np.vstack([np.ones(rows), rng.normal(size=(count - 1, rows))])


def scored(weights, goal):
    table = activation_table([gn.Activation(name) for name in MIX])
    scores, gradient = np.empty(3), np.empty_like(weights)
    score_pool(weights, table, goal, np.empty((3, 3, goal.basis.shape[1])), scores, gradient)
    return scores, gradient


def test_it_solves_two_spirals_with_few_units(spirals):
    results = [gn.train(spirals, gn.Cascade(), seed=seed) for seed in range(20)]
    for result in results:
        assert result.solved and np.abs(result.network(spirals.x) - spirals.targets).max() < 0.4
        assert [stage.hidden_units for stage in result.stages] == list(range(len(result.stages)))
    assert np.mean([result.network.hidden_units for result in results]) <= 13


def test_it_solves_parity_with_few_units():
    results = [gn.train(gn.load_problem("parity-8"), gn.Cascade(), seed=s) for s in range(20)]
    assert all(result.solved for result in results)
    assert np.mean([result.network.hidden_units for result in results]) <= 4


def test_units_stay_frozen(spirals):
    stages = gn.train(spirals, gn.Cascade()).stages
    assert all(stage.units[:-1] == stages[-1].units[: stage.hidden_units] for stage in stages)


@pytest.mark.parametrize("by_error", [False, True])
def test_the_candidates_gradient_matches_finite_differences(by_error):
    rng = np.random.default_rng(0)
    goal = make_goal(random_senders(rng), rng.normal(size=(2, 60)), by_error, 0.3)
    weights = rng.normal(size=(3, 4))
    for index, step in enumerate(1e-6 * np.eye(4)):
        up, down = (scored(weights + h, goal)[0] for h in (step, -step))
        np.testing.assert_allclose(
            scored(weights, goal)[1][:, index], (down - up) / 2e-6, atol=1e-7
        )


def test_the_error_score_is_what_a_refit_gains():
    rng = np.random.default_rng(0)
    senders, y, weights = random_senders(rng), rng.normal(size=(2, 60)), rng.normal(size=(3, 4))

    def residuals(columns):
        return (np.linalg.lstsq(columns.T, y.T)[0].T @ columns) - y

    goal = make_goal(senders, residuals(senders), True, 0.0)
    wider = np.vstack([senders, np.tanh(weights[1] @ goal.whitener @ senders)])
    gain = 1 - np.sum(residuals(wider) ** 2) / np.sum(residuals(senders) ** 2)
    assert scored(weights, goal)[0][1] == pytest.approx(gain, rel=1e-2)


def test_linear_outputs_match_scikit_learn():
    rng = np.random.default_rng(0)
    senders, y = random_senders(rng), rng.normal(size=(2, 60))
    ridge = Ridge(3.0).fit(senders[1:].T, y.T)
    expected = np.column_stack([ridge.intercept_, ridge.coef_])
    np.testing.assert_allclose(
        fit_values(senders, Dataset(senders.T, y.T), 3.0).weights, expected, atol=1e-10
    )


def test_the_evidence_finds_the_ratio_of_noise_to_weights():
    rng = np.random.default_rng(0)
    senders = random_senders(rng, 101, 400)
    y = 0.2 * rng.normal(size=(1, 101)) @ senders + rng.normal(size=400)
    assert 15 < fit_values(senders, Dataset(senders.T, y.T), None).decay < 40


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_outputs_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    senders = random_senders(rng, rows=200)
    labels = (senders[1 : classes + 1] + rng.normal(size=(classes, 200))).argmax(axis=0)
    y = np.eye(classes)[classes == 2 :, labels].copy()
    fit = fit_classes(
        senders, Dataset(senders.T, y.T), link_code(len(y)), np.zeros((len(y), 4)), 2.0, False
    )
    chances = LogisticRegression(C=0.5).fit(senders[1:].T, labels).predict_proba(senders[1:].T)
    np.testing.assert_allclose(fit.residuals + y, chances.T[classes == 2 :], atol=0.02)


def test_a_pool_smaller_than_the_mix_takes_the_kinds_in_turn(spirals):
    last = gn.train(spirals, gn.Cascade(activation=MIX, pool=1, max_units=4)).stages[-1]
    assert [unit.name for unit in last.activations[:-1]] == [*MIX, MIX[0]]


def test_a_gaussian_wins_where_it_fits():
    x = np.random.default_rng(0).normal(size=(300, 2))
    problem = gn.Problem(x, np.exp(-((x[:, 0] - x[:, 1]) ** 2)))
    result = gn.train(problem, gn.Cascade(activation=MIX, max_units=1, pool=24, decay=1e-3))
    assert result.network.activations[0].name == "gauss"
    assert result.history.validation_loss.min() < 0.01


def test_siblings_make_a_shallower_network(spirals):
    results = [gn.train(spirals, gn.Cascade(siblings=True), seed=seed) for seed in range(5)]
    assert all(result.solved for result in results)
    assert np.mean([each.network.depth / each.network.hidden_units for each in results]) < 0.75


@pytest.mark.parametrize("depth", [1, 2])
def test_it_keeps_to_a_depth(concrete, depth):
    last = gn.train(concrete, gn.Cascade(max_depth=depth, max_units=5)).stages[-1]
    assert (last.hidden_units, last.depth) == (5, depth)


def test_decay_shrinks_the_weights(concrete):
    free, held = (
        gn.train(concrete, gn.Cascade(decay=decay, max_units=1)).stages[-1] for decay in (0.0, 1e4)
    )
    for ours, theirs in zip(held.units, free.units, strict=True):
        assert sum(map(abs, ours.links.values())) < sum(map(abs, theirs.links.values())) / 3


def test_tuning_recovers_units_that_greedy_growth_misses():
    x = np.random.default_rng(0).normal(size=(600, 3))
    problem = gn.Problem(x, np.tanh(2 * x[:, 0] + x[:, 1]) + np.tanh(2 * x[:, 0] - x[:, 2] + 1))
    frozen, tuned = (gn.train(problem, gn.Cascade(max_units=2, tune=on)) for on in (False, True))
    assert tuned.network.parameters == frozen.network.parameters
    assert tuned.history.validation_loss.min() < 0.1 * frozen.history.validation_loss.min()


def test_outlying_validation_rows_do_not_hide_a_large_gain(concrete):
    rows = np.random.default_rng(19).permutation(len(concrete))[:824]
    assert gn.train(concrete.subset(rows), gn.Cascade(), seed=19).network.hidden_units > 0


def test_noise_earns_no_units_and_the_plane_learns_from_every_row():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = x @ [1.0, -2.0, 0.5] + rng.normal(size=300)
    network = gn.train(gn.Problem(x, y), gn.Cascade()).network
    assert network.hidden_units == 0
    np.testing.assert_allclose(network(x)[:, 0], Ridge(0.5).fit(x, y).predict(x), atol=0.02)


def test_threads_do_not_change_the_result(spirals):
    with single_threaded():
        alone = gn.train(spirals, gn.Cascade(pool=20)).network
    assert gn.train(spirals, gn.Cascade(pool=20)).network.to_json() == alone.to_json()


@pytest.mark.parametrize("trainer", [gn.Cascade(decay=0.0), gn.Cascade(), gn.Neat(generations=5)])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_constant_and_repeated_columns_do_no_harm(trainer, task):
    column = np.random.default_rng(0).normal(size=100)
    x, y = np.column_stack([column, column, np.ones(100)]), (column > 0).astype(int)
    network = gn.train(gn.Problem(x, y, task), trainer).network
    assert np.mean((network(x)[:, 0] > 0.5) == y) > 0.9
    assert 2 not in network.used_features


@pytest.mark.parametrize(
    "setting",
    [{"activation": ()}, {"objective": "x"}, {"siblings": "yes"}, {"decay": -1}, {"max_depth": 0}],
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(gn.InputError, match=next(iter(setting))):
        gn.Cascade(**setting)


@pytest.mark.parametrize("trainer", [gn.Cascade(), gn.Neat(generations=3)])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_table_without_a_varying_input_gives_a_constant(trainer, task):
    problem = gn.Problem(np.ones((40, 2)), np.arange(40) % 4 // 3, task)
    network = gn.train(problem, trainer).network
    assert not network.used_features and network(problem.x) == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("trainer", [gn.Cascade(), gn.Neat(population=30)])
def test_a_tiny_table_earns_units_for_a_curve_but_not_for_noise(trainer):
    x = np.linspace(-1, 1, 19)[:, None]
    noisy = gn.train(gn.Problem(x, x[:, 0] + np.random.default_rng(0).normal(0, 0.3, 19)), trainer)
    assert noisy.network.hidden_units == 0 and "stopped helping" in noisy.stop
    curve = np.tanh(5 * x)
    assert np.abs(gn.train(gn.Problem(x, curve), trainer).network(x) - curve).max() < 0.2


def test_a_pool_of_one_still_deepens_among_siblings(spirals):
    last = gn.train(spirals, gn.Cascade(siblings=True, pool=1, max_units=4)).stages[-1]
    assert last.depth == 3


def test_the_published_method_matches_the_paper_on_two_spirals():
    problem = gn.load_problem("two-spirals")
    results = [gn.train(problem, "cascade-1990", seed=seed) for seed in range(8)]
    assert all(each.solved for each in results)
    assert np.mean([each.network.hidden_units for each in results]) == pytest.approx(15.2, rel=0.25)
    assert np.mean([each.epochs for each in results]) == pytest.approx(1700, rel=0.25)


def test_a_wide_table_gets_the_ridge_fit_without_a_square_of_its_columns():
    x = np.random.default_rng(0).normal(size=(30, 3000))
    problem = gn.Problem(x, x[:, 0], split="shuffled")
    network = gn.train(problem, gn.Cascade(max_units=0, decay=500)).network
    scaled = (x - x.mean(axis=0)) / x.std(axis=0)
    expected = Ridge(500).fit(scaled, x[:, 0]).predict(scaled)
    np.testing.assert_allclose(network(x)[:, 0], expected, atol=1e-8)
    classes = gn.Problem(x, x[:, 0] > 0)
    gn.train(classes, gn.Cascade(max_units=1))  # Loads the kernels.
    tracemalloc.start()
    result = gn.train(classes, gn.Cascade(max_units=2, stall=3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.stages[-1].hidden_units == 2
    assert peak < 8 * 3000**2 / 4
