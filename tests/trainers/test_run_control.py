"""Starts, budgets, the callback, and size as a second objective."""

import math
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

import grownets as gn
from grownets.trainers.evolution.search import pareto_ranks

SMALL = gn.Neat(population=20)
RNG = np.random.default_rng(0)
POLE = gn.load_problem("double-pole")


def layered(sizes, activations):
    weights = [RNG.normal(size=pair) for pair in pairwise(sizes)]
    return gn.Network.from_layers(weights, [RNG.normal(size=n) for n in sizes[1:]], activations)


STARTS = [
    layered([3, 4, 2], ["relu", "linear"]),
    layered([3, 2, 2, 2], ["sin", "softplus", "sigmoid"]),
    layered([3, 2, 2], [gn.Activation("tanh", scale=3, offset=1), gn.Activation("gauss", scale=2)]),
    gn.Recurrent.of(layered([5, 3, 4], ["tanh", "tanh"]), states=2),
    gn.Recurrent.of(gn.Network.from_layers([np.eye(5)[:, [3, 4, 0, 3]]], None, ["linear"]), 2),
    gn.Network.from_units(
        3,
        [
            gn.Unit("tanh", 1.0, {}),
            gn.Unit("linear", 0, {0: 1, 3: 2}),
            gn.Unit("linear", 1, {1: 3}),
        ],
        2,
    ),
]


@pytest.mark.parametrize("trainer", [SMALL, gn.Gnarl(population=20)])
@pytest.mark.parametrize("start", STARTS)
def test_the_first_member_is_the_start_and_the_others_are_its_mutants(trainer, start, tmp_path):
    gn.Evolution(trainer, 3, 2, start=start).save(tmp_path / "run.json")
    population = gn.Evolution.load(tmp_path / "run.json").ask()
    x = RNG.normal(size=(6, 3))
    np.testing.assert_allclose(population[0](x), start(x), atol=1e-12)
    assert len({member.fingerprint for member in population}) > 15


@pytest.mark.parametrize("start", [STARTS[1], STARTS[3], STARTS[5]])
@pytest.mark.parametrize("parameters", [None, 6])
def test_gnarl_resumes_a_run_that_began_from_a_start(start, parameters, tmp_path):
    search = gn.Evolution(gn.Gnarl(population=12), 3, 2, start=start, parameters=parameters)
    for _ in range(4):
        search.tell(search.ask().sizes)
    search.save(tmp_path / "run.json")
    resumed = gn.Evolution.load(tmp_path / "run.json").ask()
    assert [each.fingerprint for each in resumed] == [each.fingerprint for each in search.ask()]
    assert resumed.sizes.max() <= (parameters or math.inf)


def test_gnarl_begins_on_a_table_from_a_network_with_a_nonlinear_output():
    start = layered([2, 2, 1], ["relu", "tanh"])
    x = RNG.normal(size=(60, 2))
    problem = gn.Problem(x, start.predict(x))
    result = gn.train(problem, gn.Gnarl(population=4, generations=1), start=start)
    np.testing.assert_allclose(result.network(x), start(x), atol=1e-9)


def test_gnarl_names_the_setting_that_a_start_is_too_large_for():
    with pytest.raises(gn.InputError, match="4 hidden units, and max_units is 3"):
        gn.Evolution(gn.Gnarl(max_units=3), 3, 2, start=STARTS[0])


@pytest.mark.parametrize("seeded", [False, True])
def test_cma_follows_a_moving_fitness_even_if_the_run_is_cut_short(seeded):
    passed = []

    def fitness(model, seed=0):
        return -10 * len(passed) - math.tanh(abs(model([[1.0]])[0, 0]))

    def interrupt(now):
        if len(passed) == 6:
            raise KeyboardInterrupt
        passed.append(now)

    game = gn.Problem.from_fitness(fitness, 1, 1, seeded=seeded)
    with pytest.warns(UserWarning, match="interrupted"):
        result = gn.train(game, gn.Cma(), callback=interrupt)
    assert result.interrupted and result.reward == pytest.approx(fitness(result.network))
    assert result.history.best_fitness.tolist() == pytest.approx(-10 * np.arange(7) - 0.5, abs=0.5)


def test_an_activation_that_neat_lacks_is_named():
    with pytest.raises(gn.InputError, match="gelu"):
        gn.Evolution(SMALL, 3, 2, start=layered([3, 2, 2], ["gelu", "linear"]))


@pytest.mark.parametrize(
    ("name", "sizes", "ending"),
    [
        ("double-pole", [6, 2, 1], "linear"),
        ("double-pole", [6, 2, 1], "tanh"),
        ("gym:Pendulum-v1", [3, 2, 1], "tanh"),
        ("gym:CartPole-v1", [4, 2, 1], "linear"),
        ("gym:CartPole-v1", [4, 2, 1], "sigmoid"),
        ("gym:CartPole-v1", [4, 2, 2], "softmax"),
        ("gym:Acrobot-v1", [6, 2, 3], "linear"),
    ],
)
def test_another_tools_policy_plays_as_before(name, sizes, ending):
    if name.startswith("gym:"):
        pytest.importorskip("gymnasium")
    game = gn.load_problem(name)
    start = layered(sizes, ["tanh", ending])

    class Keeps:
        continues = True

        def steps(self, job, rng):
            yield gn.Step(job.start)

    game.training_episodes = game.validation_episodes = 1
    kept = gn.train(game, Keeps(), start=start).network
    assert game.play(kept, 3) == pytest.approx(game.play(start, 3), rel=1e-4)


def test_a_run_goes_on_from_a_trained_policy_or_table_network(concrete):
    trained = gn.train(POLE, gn.Neat(), seed=1)
    again = gn.train(POLE, SMALL, start=trained.network)
    assert trained.solved and again.solved and again.epochs == 1
    again = gn.train(POLE, gn.Gnarl(population=4), start=trained.network)
    assert again.solved and again.epochs == 1
    network = gn.train(concrete, gn.Neat(population=20, generations=10)).validated
    errors = network.predict(concrete.x) - concrete.y
    for method in (partial(gn.Neat, tune=False), gn.Gnarl):
        result = gn.train(concrete, method(population=4, generations=1), start=network)
        assert result.records[0].loss < 1.1 * np.mean(errors**2) / concrete.y.var()


def test_a_budget_in_evaluations_is_kept_and_can_be_raised(tmp_path):
    path = tmp_path / "run.json"
    short = gn.train(POLE, SMALL, evaluations=70, checkpoint=path)
    assert (short.evaluations, short.stop) == (60, "evaluation limit")
    assert gn.train(POLE, SMALL, evaluations=70, checkpoint=path).evaluations == 60
    longer = gn.train(POLE, SMALL, evaluations=100, checkpoint=path)
    whole = gn.train(POLE, SMALL, evaluations=100)
    assert longer.history.equals(whole.history) and longer.evaluations == 100
    assert short.steps < whole.steps <= longer.steps


@pytest.mark.parametrize("steps", [50, 5000])
def test_a_budget_in_steps_is_kept_to_within_an_episode(steps):
    before = POLE.steps
    result = gn.train(POLE, SMALL, steps=steps)
    assert result.stop.startswith("step limit") and result.steps <= POLE.steps - before
    assert 0.5 * steps < result.steps <= steps + 2 * result.reward + 50


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (gn.load_problem("xor"), {"steps": 100}, "use evaluations="),
        (POLE, {"evaluations": 5}, "less than the 20 members"),
        (POLE, {"steps": 0}, "steps must be"),
        (POLE, {"start": STARTS[0]}, "start needs 6 inputs"),
        (POLE, {"start": STARTS[0], "trainer": "sga"}, "Use one of: neat, cma, gnarl, neat-2002$"),
        (gn.load_problem("xor"), {"trainer": gn.Neat(recurrent=True)}, "play games"),
    ],
)
def test_what_cannot_be_done_is_refused(problem, options, message):
    with pytest.raises(gn.InputError, match=message):
        gn.train(problem, **{"trainer": SMALL} | options)


def test_the_callback_sees_each_generation_and_can_stop_the_run():
    seen = []

    def watch(snapshot):
        seen.append(snapshot)
        return snapshot.generation == 3

    result = gn.train(POLE, SMALL, callback=watch)
    assert (result.stop, result.epochs) == ("stopped by the callback", 3)
    assert seen[-1].steps == result.steps
    for each, row in zip(seen, result.history.itertuples(), strict=True):
        assert POLE.play(each.champion, [0]) == each.statistics.best_fitness == row.best_fitness
        assert row.mean_fitness < row.best_fitness and row.species >= 1


def test_pareto_ranks_take_whole_fronts_in_turn():
    losses = np.array([1.0, 2.0, 3.0, 2.0, math.inf, 4.0, 2.5])
    sizes = np.array([9, 9, 1, 9, 0, 1, 4])
    assert pareto_ranks(losses, sizes).tolist() == [0, 3, 2, 3, math.inf, 4, 1]


@pytest.mark.parametrize("kind", [partial(gn.Neat, hidden=3), gn.Gnarl], ids=["neat", "gnarl"])
def test_size_as_a_second_objective_gives_smaller_solutions(kind):
    xor = gn.load_problem("xor")
    sizes = {}
    for second in (False, True):
        trainer = kind(population=100, patience=20, minimize_size=second)
        results = [gn.train(xor, trainer, seed=seed) for seed in range(2)]
        assert all(each.solved for each in results)
        sizes[second] = sum(each.network.parameters for each in results)
    assert sizes[True] < sizes[False]
    small = results[0]
    errors = [np.mean((each(xor.x) - xor.targets) ** 2) for each in small.front]
    assert len(errors) > 1 and np.all(np.diff(errors) < 0)
