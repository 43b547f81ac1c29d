import math
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from unruly import alive, wait_until

import grownets as gn
from grownets.trainers.game_job import GameJob

SMALL = gn.Neat(population=12, generations=4)
X = np.linspace(-1, 1, 9)[:, None]


def closeness(network):
    return -np.mean((network(X) - 2 * X) ** 2)


def game_of(function, **options):
    return gn.Problem.from_fitness(function, inputs=1, outputs=1, **options)


def test_the_result_has_the_highest_fitness_and_the_users_names():
    values = []

    def fitness(network):
        values.append(closeness(network))
        return values[-1]

    game = gn.Problem.from_fitness(fitness, inputs=["gap"], outputs=["push"], goal=-1e-3)
    result = gn.train(game, gn.Neat(population=40))
    assert result.solved and closeness(result.network) == result.reward == max(values)
    assert len(values) <= result.evaluations + 1
    assert (result.network.columns, result.network.target.names) == (("gap",), ("push",))
    assert result.network.domain.box == gn.Box(-1, 1)


def test_an_episode_records_the_inputs_and_leaves_the_model_an_ordinary_one():
    kept = []

    def fitness(network):
        kept.append(network)
        assert pickle.loads(pickle.dumps(network)).to_json() == model.to_json()
        return network([[1], [2]]).sum() + network.predict([[3]]).sum() + model([[9]]).sum()

    model = gn.Network.from_layers([[[2.0]]], None, ["linear"])
    episode = game_of(fitness).episode(model)
    assert episode.reward == 30 and episode.states.tolist() == [[1], [2], [3]]
    assert type(kept[0]) is gn.Network


@pytest.mark.parametrize("failure", [math.nan, math.inf])
def test_a_fitness_that_is_no_number_never_wins(failure):
    game = game_of(lambda network: failure if network([[1]])[0, 0] > 0 else closeness(network))
    result = gn.train(game, SMALL)
    assert result.network([[1]])[0, 0] <= 0 and result.solved is None


def test_a_fitness_that_is_never_a_number_is_refused():
    with pytest.raises(gn.InputError, match="finite reward"):
        gn.train(game_of(lambda _: math.nan), SMALL)


@dataclass(frozen=True, kw_only=True)
class ReadsRows:
    def steps(self, job, rng, state=None):
        yield gn.Step(gn.Network.from_layers([np.linalg.pinv(job.x) @ job.y], None, ["identity"]))


@pytest.mark.parametrize("trainer", ["backprop", "cascade", "obd", "smallest", ReadsRows()])
def test_a_trainer_that_needs_targets_names_those_that_play(trainer):
    with pytest.raises(gn.InputError, match=r"needs targets.*Use one of: neat, cma, sga"):
        gn.train(gn.load_problem("double-pole"), trainer)


@dataclass(frozen=True, kw_only=True)
class Fixed:
    ending: str

    def steps(self, job, rng, state=None):
        yield gn.Step(gn.Network.from_layers([np.ones((6, 1))], None, [self.ending]))


@pytest.mark.parametrize(("ending", "force"), [("identity", 10), ("sin", 10 * math.sin(2))])
def test_a_trainers_own_last_activation_is_kept(ending, force):
    network = gn.train(gn.load_problem("double-pole"), Fixed(ending=ending)).network
    assert network([[9.6, 0, 0, 0, 0, 0]])[0, 0] == pytest.approx(force)


def test_a_race_ranks_as_full_play_would_at_a_fraction_of_the_episodes():
    calls = []

    def fitness(network, seed):
        calls.append(seed)
        return network.weight[0] + seed % 1000

    job = GameJob(game_of(fitness, seeded=True))
    slopes = np.random.default_rng(0).normal(size=100)
    losses = job.loss([gn.Network.from_layers([[[w]]], None, ["identity"]) for w in slopes])
    assert len(set(calls)) == 16 and len(calls) < 250
    np.testing.assert_allclose(losses, -slopes - np.mean([seed % 1000 for seed in set(calls)]))


def test_a_goal_must_also_be_met_on_validation_episodes():
    first = []

    def fitness(network, seed):
        if len(first) < 16 and seed not in first:
            first.append(seed)
        return float(seed in first)

    result = gn.train(game_of(fitness, seeded=True, goal=1), SMALL)
    assert (result.solved, result.reward, result.records[0].loss) == (False, 0, -1)


def interrupting(after):
    values = []

    def fitness(network):
        if len(values) >= after:
            raise KeyboardInterrupt
        values.append(closeness(network))
        return values[-1]

    return game_of(fitness), values


def test_ctrl_c_keeps_the_best_network():
    game, values = interrupting(after=25)
    with pytest.warns(UserWarning, match="interrupted"):
        result = gn.train(game, SMALL)
    assert result.interrupted and result.evaluations == 24
    assert closeness(result.network) == max(values[:24])


@pytest.mark.parametrize(("after", "keep"), [(3, True), (25, False)])
def test_ctrl_c_is_raised_with_nothing_to_keep(after, keep):
    with pytest.raises(KeyboardInterrupt):
        gn.train(interrupting(after)[0], SMALL, keep_on_interrupt=keep)


def test_workers_share_the_work_give_the_same_result_and_end(tmp_path):
    def fitness(network, seed):
        (tmp_path / str(os.getpid())).touch()
        return -abs(network([[seed % 7]])[0, 0] - 1)

    shared = gn.train(game_of(fitness, seeded=True), SMALL, jobs=2)
    workers = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    alone = gn.train(game_of(fitness, seeded=True), SMALL)
    assert shared.network.to_json() == alone.network.to_json() and shared.records == alone.records
    assert workers and not any(map(pytest.importorskip("psutil").pid_exists, workers))


def test_a_function_that_cannot_reach_workers_is_refused():
    lock = threading.Lock()
    with pytest.raises(gn.InputError, match="use jobs=1"):
        gn.train(game_of(lambda _: lock.locked()), SMALL, jobs=2)


PARENT = """
import os, pathlib, time
import grownets as gn

def fitness(network):
    os.getppid = lambda parent=os.getppid(): parent  # As on Windows.
    pathlib.Path(str(os.getpid())).touch()
    time.sleep(600)

gn.train(gn.Problem.from_fitness(fitness, 1, 1), jobs=2)
"""


def test_workers_end_when_their_parent_is_killed(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(gn.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=tmp_path, env=environment) as parent:
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2 or parent.poll() is not None)
        finally:
            parent.kill()
    workers = [int(path.name) for path in tmp_path.iterdir()]
    assert len(workers) == 2
    wait_until(lambda: not alive(workers))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_busy_workers_are_stopped_quietly_at_the_time_limit():
    parent = os.getpid()

    def fitness(network):
        if os.getpid() != parent:
            threading.Event().wait()
        return 1.0

    assert gn.train(game_of(fitness), seconds=0, jobs=2).stop.startswith("time limit")
