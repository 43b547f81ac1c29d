"""What every trainer must do. A new trainer is covered once it has a name."""

import copy
import dataclasses
import json
import math
import random
from itertools import islice

import numpy as np
import pytest

import grownets as gn
from grownets.data import metrics as scores
from grownets.data.splits import validation_rows
from grownets.trainers.contract import capabilities
from grownets.trainers.game_job import GameJob
from grownets.trainers.registry import BUILT_IN, as_trainer, method_names, name_of, with_settings
from grownets.trainers.table_job import TaskJob, table_job
from grownets.trainers.training import playing_methods

EVOLUTIONS = ("neat", "sga", "pdgp", "gnarl", "cellular", "neat-2002", "cma")
PLUG_INS = [name for name in method_names() if name not in BUILT_IN]
QUICK = {"population": 40, "generations": 40}
QUICKER = {"neat": {"generations": 12}}


@pytest.fixture(params=method_names())
def trainer(request):
    trainer = as_trainer(request.param)
    assert name_of(trainer) == request.param
    return changed(trainer, **QUICK | QUICKER.get(request.param, {}))


def changed(trainer, **settings):
    return with_settings(trainer, {k: v for k, v in settings.items() if hasattr(trainer, k)})


def brief(trainer):
    """For checks that do not ask it to learn."""
    return changed(trainer, generations=5)


def table(kind, rows=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    y = {
        "regression": 50 + 10 * x[:, 0] + np.tanh(x[:, 1]),
        "two outputs": x[:, :2] * [3, -200],
        "two classes": np.where(x[:, 0] + x[:, 1] > 0, "yes", "no"),
        "three classes": np.array(["a", "b", "c"])[x.argmax(axis=1)],
    }[kind]
    return gn.Problem(x * [1, 100, 0.01] + [0, 500, 0], y)


def job_for(kind):
    problem = table(kind)
    return table_job(problem, validation_rows(problem, 0))


def miss(network):
    """How far the network is from x1 - x2 at three points. A network of zeros misses by 6."""
    return float(((network([[1, 0], [0, 1], [-1, 1]])[:, 0] - [1, -1, -2]) ** 2).sum())


def game(fitness):
    return gn.Problem.from_fitness(fitness, inputs=2, outputs=1)


def test_it_is_a_frozen_keyword_only_dataclass(trainer):
    assert type(trainer).__dataclass_params__.frozen
    assert all(field.kw_only for field in dataclasses.fields(trainer))


@pytest.mark.parametrize("kind", ["regression", "two outputs", "two classes", "three classes"])
def test_it_learns_in_the_users_units(trainer, kind):
    result, fresh = gn.train(table(kind), trainer), table(kind, seed=1)
    assert scores.score(fresh.targets, result.network(fresh.x), "classes" in kind) > 0.7
    assert result.solved is None and result.stop and result.validation_rows == 20
    assert result.history.epochs.is_monotonic_increasing
    assert result.history.evaluations.is_monotonic_increasing
    assert {stage(fresh.x).shape for stage in result.stages} == {fresh.targets.shape}


def test_the_seed_fixes_the_result_and_global_randomness_is_untouched(trainer):
    before = random.getstate(), np.random.get_state()[1].tolist()
    first, second = (gn.train(table("regression"), brief(trainer), seed=3) for _ in range(2))
    assert first.network.to_json() == second.network.to_json()
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_it_keeps_to_a_budget(trainer):
    assert gn.train(table("regression"), brief(trainer), parameters=9).network.parameters <= 9


def test_it_leaves_the_job_unchanged(trainer):
    job = job_for("two classes")
    x, y = job.x.copy(), job.y.copy()
    steps = brief(trainer).steps(job, np.random.default_rng(0))
    assert set(map(type, steps)) == {gn.Step}
    assert np.array_equal(job.x, x) and np.array_equal(job.y, y)


def test_a_tiny_table_is_trained_on_whole_and_says_so(trainer):
    result = gn.train(gn.Problem([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1]), trainer)
    assert result.validation_rows == 0 and "too small" in result.stop
    assert result.network.predict([[0, 0], [1, 0]]).tolist() == [0, 1]


@pytest.mark.parametrize("constants", [0, 1], ids=["one input", "a constant column"])
def test_it_learns_a_line_from_an_awkward_table(trainer, constants):
    line = np.linspace(-3, 5, 60)
    x, y = np.column_stack([np.full((60, constants), 7.0), line]), 2 * line + 1
    network = gn.train(gn.Problem(x, y), changed(trainer, generations=12)).network
    assert np.mean((network.predict(x) - y) ** 2) < 0.1 * y.var()


def test_it_predicts_a_constant_target(trainer):
    x = np.random.default_rng(0).normal(size=(60, 2))
    network = gn.train(gn.Problem(x, np.full(60, 250.0), "regression"), trainer).network
    assert network.predict(x) == pytest.approx(250.0, abs=0.05)


def test_it_plays_a_game_or_names_the_trainers_that_do(trainer):
    problem = game(lambda network: -miss(network))
    if capabilities(trainer).needs_targets:
        with pytest.raises(gn.InputError, match="needs targets") as refusal:
            gn.train(problem, trainer)
        assert all(name in str(refusal.value) for name in EVOLUTIONS)
        assert name_of(trainer) not in EVOLUTIONS
    else:
        assert miss(gn.train(problem, trainer).network) < 0.5


@pytest.mark.parametrize(
    "reward",
    [
        lambda miss: 1e100 / (1 + miss),
        lambda miss: -1e-100 * miss,
        lambda miss: -miss if miss < 6 else -math.inf,
    ],
    ids=["huge and positive", "tiny and negative", "often infinite"],
)
@pytest.mark.parametrize("trainer", playing_methods(), indirect=True)
def test_it_takes_rewards_of_any_sign_and_scale(trainer, reward):
    problem = game(lambda network: reward(miss(network)))
    assert miss(gn.train(problem, changed(trainer, generations=12)).network) < 1.5


def check_resuming(trainer, new_job):
    """Each state is JSON and resumes the run. A trainer that gives none is skipped, not passed."""

    def seen(step):
        return step.network.to_json(), step.epochs, step.evaluations, step.stage

    rng, whole, saved = np.random.default_rng(0), [], []
    for step in islice(trainer.steps(new_job(), rng), 5):
        whole.append(seen(step))
        if step.state is not None:
            state = json.dumps(step.state(), allow_nan=False)
            saved.append((len(whole), state, copy.deepcopy(rng)))
    if not saved and name_of(trainer) not in EVOLUTIONS:
        pytest.skip("it gives no state, so it cannot be resumed")
    assert saved and saved[0][0] < len(whole), "no step follows a state"
    for done, state, rng in saved:
        rest = islice(trainer.steps(new_job(), rng, json.loads(state)), len(whole) - done)
        assert list(map(seen, rest)) == whole[done:]


@pytest.mark.parametrize("trainer", [*EVOLUTIONS, *PLUG_INS], indirect=True)
def test_a_state_resumes_a_run_on_a_table(trainer):
    check_resuming(trainer, lambda: job_for("two classes"))


@pytest.mark.parametrize("trainer", playing_methods(), indirect=True)
def test_a_state_resumes_a_game_with_infinite_losses(trainer):
    problem = game(lambda network: -miss(network) if miss(network) < 6 else -math.inf)
    check_resuming(trainer, lambda: GameJob(problem))


@pytest.mark.parametrize("trainer", sorted({*BUILT_IN} - {*EVOLUTIONS}), indirect=True)
def test_a_trainer_without_state_refuses_a_checkpoint(trainer, tmp_path):
    with pytest.raises(gn.InputError, match="cannot be saved in a checkpoint"):
        gn.train(table("regression"), trainer, checkpoint=tmp_path / "run.json")


def test_the_check_on_resuming_catches_a_state_that_is_ignored():
    class Forgetful:
        def steps(self, job, rng, state=None):
            return gn.Gnarl(population=4).steps(job, rng)

    with pytest.raises(AssertionError):
        check_resuming(Forgetful(), lambda: job_for("two classes"))


def test_an_attribute_sets_a_field_of_the_declared_capabilities():
    class Declared:
        capabilities = gn.Capabilities(continues=True, slack=0.5)
        slack = 0.2

    assert capabilities(Declared()) == gn.Capabilities(continues=True, slack=0.2)


def test_only_classes_without_validation_rows_are_memorised():
    none, some = np.full(120, False), np.arange(120) < 20
    assert isinstance(table_job(table("two classes"), none), TaskJob)
    assert not isinstance(table_job(table("two classes"), some), TaskJob)
    assert not isinstance(table_job(table("regression"), none), TaskJob)
