"""Time limits, on a clock that only counted work moves."""

from types import SimpleNamespace

import numba
import numpy as np
import pytest
from references import random_layers

import grownets as gn
from grownets._util import interrupts
from grownets._util.compiling import on_first_compile
from grownets.data import logarithms
from grownets.deconstruction.certified.sparse import MinimaxSelector
from grownets.deconstruction.formulas import finding, output, search, uncertainty
from grownets.deconstruction.networks import fallbacks
from grownets.environments.game import fresh_rewards
from grownets.models.domain import Mixture
from grownets.optim import network_objective
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.screening import rank_columns
from grownets.trainers.training import playing_methods
from grownets.verification.networks import NetworkEnclosure
from grownets.verification.relu.search import DepthFirstSearch


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def charge(monkeypatch, clock, owner, name, price):
    function = getattr(owner, name)

    def charged(*arguments):
        clock.seconds += price(*arguments)
        return function(*arguments)

    monkeypatch.setattr(owner, name, charged)


def slow_game(clock, seeded, rewards):
    def fitness(model, seed=0):
        clock.seconds += 0.1
        x = np.random.default_rng(seed).uniform(-1, 1, (20, 1))
        reward = -float(np.abs(model(x) - np.sin(2 * x)).mean())
        rewards.append((model.fingerprint, reward))
        return reward

    return gn.Problem.from_fitness(fitness, 1, 1, seeded=seeded)


@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize("method", playing_methods())
def test_a_generation_that_outlasts_the_limit_gives_its_leader(clock, method, seeded):
    rewards = []
    result = gn.train(slow_game(clock, seeded, rewards), method, seconds=2)
    assert 2 <= clock.seconds <= 3 and result.stop.startswith("time limit")
    # CMA-ES gives each member several episodes at once, and the others begin with one.
    played = {}
    for member, reward in rewards[:23]:
        played.setdefault(member, []).append(reward)
    leader = max(played.values(), key=lambda each: (len(each), sum(each)))
    assert result.reward == sum(leader) / len(leader) and result.network.domain is not None


def test_a_sitting_with_a_checkpoint_ends_a_generation_and_saves_no_half_one(clock, tmp_path):
    game, trainer = slow_game(clock, False, []), gn.Neat(population=20, generations=3)
    sittings = [gn.train(game, trainer, seconds=s, checkpoint=tmp_path / "run") for s in (1, 3, 99)]
    assert [each.epochs for each in sittings] == [1, 2, 3]
    assert sittings[-1].records == gn.train(game, trainer).records


@pytest.mark.parametrize("parameters", [None, 12])
@pytest.mark.parametrize("method", ["backprop", "smallest", "neat", "obd", "obs"])
def test_a_long_fit_ends_on_time(clock, monkeypatch, concrete, method, parameters):
    charge(monkeypatch, clock, network_objective, "loss_and_gradient", lambda *_: 0.05)
    result = gn.train(concrete, method, seconds=1, parameters=parameters)
    assert 1 <= clock.seconds <= 2 and result.stop.startswith("time limit")
    assert result.network.parameters <= (parameters or np.inf)
    missed = result.network(concrete.x) - concrete.targets
    assert np.mean(missed**2) < 0.6 * concrete.targets.var()


def test_a_gradient_summed_in_parts_is_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(3, 4)), rng.normal(size=(4, 2))]
    network = gn.Network.from_layers(layers, None, ["tanh", "identity"])
    loss = network_objective.NetworkObjective(
        network, Dataset(rng.normal(size=(700, 3)), rng.normal(size=(700, 2))), 0, Decay()
    )
    value, gradient = loss(loss.initial)
    monkeypatch.setattr(network_objective, "_WORK_AT_ONCE", 1)
    assert loss(loss.initial) == (pytest.approx(value), pytest.approx(gradient))


@pytest.mark.parametrize("seconds", [0, 2, 10])
def test_a_formula_for_a_slow_game_comes_on_time(clock, seconds):
    network = gn.Network.from_layers([[[2.0]]], None, ["sin"])
    formula = gn.deconstruct(network, domain=slow_game(clock, True, []), seconds=seconds)
    assert clock.seconds <= seconds + 1 and formula.fidelity > 0.8


def test_a_large_network_is_sampled_within_the_limit(clock, monkeypatch):
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(784, 256)) / 28, rng.normal(size=(256, 10)) / 16]
    network = gn.Network.from_layers(layers, None, ["relu", "softmax"])
    charge(monkeypatch, clock, gn.Network, "_evaluate", lambda _, x: 1e-4 * len(x))
    charge(monkeypatch, clock, MinimaxSelector, "_best_additions", lambda *_: 0.3)
    charge(
        monkeypatch, clock, NetworkEnclosure, "scores", lambda _, centre, __: 0.03 * centre.shape[1]
    )
    box = gn.Box([0] * 784, [1] * 784)
    formula = gn.deconstruct(network, domain=box, tolerance="5%", seconds=1, form="polynomial")
    assert clock.seconds <= 2 and formula.error.met is False
    clock.seconds = 0.0
    error = gn.prove(network, formula, seconds=0.5)
    assert clock.seconds <= 1.5 and error.seen <= error.proven


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_wide_network_is_shrunk_or_returned_on_time(clock, monkeypatch, activation):
    """The prices are those of a million parameters: a unit's removal, and a linear relaxation."""
    network = random_layers(np.random.default_rng(0), [2, 300, 1], [activation, "identity"])
    charge(monkeypatch, clock, np, "outer", lambda *_: 0.1)
    charge(monkeypatch, clock, DepthFirstSearch, "refine", lambda *_: 2.0)
    charge(monkeypatch, clock, gn.Network, "_evaluate", lambda *_: 0.01)
    monkeypatch.setattr(fallbacks, "_SECONDS_TO_BEGIN", 0.1)
    box = gn.Box([-1, -1], [1, 1])
    result = gn.deconstruct(network, domain=box, tolerance="0.01%", seconds=2, form="network")
    assert clock.seconds <= 3 and result.error.met


def test_the_search_skips_the_targets_that_it_has_no_time_for(monkeypatch, clock):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    monkeypatch.setattr(search, "_WORK", 1e6)
    charge(monkeypatch, clock, output, "Stages", lambda *_: 0.5)
    found = gn.find_formula(gn.Problem(x, x @ rng.normal(size=(2, 20))), seconds=1)
    assert clock.seconds <= 2 and found.formula.outputs == 20


@pytest.mark.parametrize("symbols", [None, 10])
@pytest.mark.parametrize(
    ("owner", "step"), [(search._MultiOutputSearch, "_fit_softmax"), (finding, "_finished")]
)
def test_a_front_for_three_classes_is_cut_short(monkeypatch, clock, owner, step, symbols):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 3))
    labels = np.array(list("abc"))[(3 * x + rng.gumbel(size=x.shape)).argmax(axis=1)]
    monkeypatch.setattr(search, "_WORK", 2e7)
    charge(monkeypatch, clock, owner, step, lambda *_: 0.6)
    found = gn.find_formula(gn.Problem(x, labels), symbols, teacher=False, seconds=1)
    assert clock.seconds <= 2 and found.table.score[found.chosen] > 0.5
    assert found.formula.symbols <= (symbols or 100)


def test_many_classes_leave_time_for_their_joint_fits_and_errors(monkeypatch, clock):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 2))
    scores = 2 * x @ rng.normal(size=(2, 15)) + rng.gumbel(size=(6000, 15))
    monkeypatch.setattr(search, "_WORK", 1e6)
    charge(monkeypatch, clock, output, "Stages", lambda *_: 0.3)
    charge(monkeypatch, clock, search._MultiOutputSearch, "_fit_softmax", lambda *_: 0.5)
    charge(monkeypatch, clock, search, "expected_auc", lambda *_: 0.5)
    charge(monkeypatch, clock, uncertainty, "_solver", lambda design: 1.5e-5 * len(design))
    labels = np.array(list("abcdefghijklmno"))[scores.argmax(axis=1)]
    found = gn.find_formula(gn.Problem(x, labels), teacher=False, seconds=2)
    assert clock.seconds <= 3 and found.formula.outputs == 15


def test_compiling_does_not_use_up_the_limit(clock):
    def compile_slowly():
        clock.seconds += 30

    with interrupts.time_limit(5) as deadline:
        on_first_compile(compile_slowly)
        numba.njit(lambda: 1)()
        assert clock.seconds == 30 and deadline.seconds_left == pytest.approx(5)


def test_the_quick_summary_of_a_wide_table_keeps_its_covariance():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(59, 5)) @ rng.normal(size=(5, 300)) + 0.1 * rng.normal(size=(59, 300))
    rows = np.tile(rows, (4, 1))
    mixture = Mixture.fit(rows)
    offsets = mixture.means - mixture.mean
    parts = zip(mixture.shares, mixture.axes, mixture.rest, offsets, strict=True)
    covariance = sum(
        share * (axes.T @ axes + np.diag(rest**2) + np.outer(offset, offset))
        for share, axes, rest, offset in parts
    )
    assert np.diag(covariance) == pytest.approx(rows.var(axis=0))
    assert covariance == pytest.approx(np.cov(rows.T, ddof=0), abs=0.02)


def test_a_command_reports_on_as_many_episodes_as_its_limit_allows(clock):
    game, network = slow_game(clock, True, []), gn.Network.from_layers([[[1.0]]], None, ["sin"])
    expected = game.play(network, seed=4).tolist()
    assert fresh_rewards(game, [network], 4, None).tolist() == [expected]
    assert fresh_rewards(game, [network] * 2, 4, 9).tolist() == [expected[:5]] * 2


def test_choosing_logs_stops_in_time_with_the_most_relevant_column_done(clock, monkeypatch):
    charge(monkeypatch, clock, logarithms, "_criteria", lambda *_: 0.1)
    x = np.random.default_rng(0).lognormal(0, 1.5, (300, 40))
    problem = gn.Problem(x, np.log(x[:, 30]))
    network = gn.train(problem, gn.Backprop(hidden=(2,)), seconds=2).network
    assert clock.seconds < 2
    assert network.encoding.columns[30].logged


def test_screening_stops_after_one_column_once_the_time_is_up(clock):
    x = np.random.default_rng(0).normal(size=(500, 40))
    y = 3 * x[:, 7] + 2 * x[:, 3] + x[:, 1] * x[:, 2]
    assert set(rank_columns(x, y).columns[:4]) == {1, 2, 3, 7}
    with interrupts.time_limit(1):
        clock.seconds = 2.0
        hurried = rank_columns(x, y)
    assert hurried.significant == 1 and hurried.columns[:2].tolist() == [7, 3]


@pytest.mark.parametrize(("limit", "left"), [(10, 7), (4, 2), (None, np.inf)])
def test_a_search_leaves_time_for_closing_work(clock, limit, left):
    with interrupts.time_limit(limit), interrupts.time_limit_leaving(3) as deadline:
        assert deadline.seconds_left == pytest.approx(left)
