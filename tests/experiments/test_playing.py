import base64
import json
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from unruly import Unruly

import grownets as gn
from grownets.experiments.baselines import as_formula
from grownets.experiments.keys import problem_key

X = np.linspace(-1, 1, 21)[:, None]


def parabola(model, seed):
    return -np.mean((model(X) - X**2) ** 2) + seed % 100 / 1000


def test_compare_scores_every_form_on_the_same_fresh_episodes():
    game = gn.Problem.from_fitness(parabola, inputs=1, outputs=1, seeded=True, goal=-0.06)
    comparison = gn.compare(game, [gn.Neat(population=20)], seed=4, jobs=1)
    forms = list(zip(comparison.table.method, comparison.table.form, strict=True))
    assert sorted(forms) == [("linear", "yardstick"), ("neat", "network"), ("neat", "polynomial")]
    for form, score in zip(forms, comparison.table.score, strict=True):
        assert score == pytest.approx(game.play(comparison.model(*form), 100, seed=4).mean())
    assert comparison.model("linear", "yardstick").body.powers.sum(axis=1).max() <= 1


@pytest.mark.parametrize("name", ["double-pole", "gym:CartPole-v1", "gym:Acrobot-v1"])
def test_a_linear_player_as_a_formula_acts_as_its_network(name):
    game, rng = gn.load_problem(name), np.random.default_rng(0)
    weights, x = rng.normal(size=(game.inputs, game.outputs)), rng.normal(size=(50, game.inputs))
    network = game.policy(gn.Network.from_layers([weights / 5], [weights[0]], ["identity"]))
    formula = as_formula(network)
    np.testing.assert_allclose(formula(x), network(x), atol=1e-12)
    assert formula.parameters == network.parameters


def test_an_edited_environment_gets_new_runs(tmp_path, monkeypatch):
    source = "from gymnasium.envs.classic_control import CartPoleEnv\nclass Mine(CartPoleEnv): "
    (file := tmp_path / "my_world.py").write_text(source + "pass")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", EnvSpec("Mine-v0", "my_world:Mine"))
    first, again = (problem_key(gn.load_problem("gym:Mine-v0")) for _ in range(2))
    file.write_text(source + "gravity = 1.6")
    assert first == again != problem_key(gn.load_problem("gym:Mine-v0"))


def test_a_small_reward_keeps_its_digits(tmp_path):
    game = gn.Problem.from_fitness(lambda model: -1.25e-6, inputs=1, outputs=1)
    gn.compare(game, Unruly(), forms="network", yardsticks=(), jobs=1, out=tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert '<td class="number">−1.25e−06</td>' in page and "with 1 input." in page
    assert "± sd" not in page


def test_the_command_finds_a_short_player_and_plots_its_episode(command, tmp_path, short_cart_pole):
    done = command("compare", "gym:CartPole-v1", "--methods=neat", "--jobs=1", "--out=r", "--json")
    [formula] = [row for row in json.loads(done.out) if row["form"] == "polynomial"]
    assert done.status == 0 and formula["parameters"] <= 10 and formula["score"] >= 95
    page = (tmp_path / "r" / "report.html").read_text("utf-8")
    [figure] = re.findall(r'<img alt="The observations and actions[^>]*base64,([^"]*)"', page)
    assert base64.b64decode(figure).decode().count(": reward ") == 2
