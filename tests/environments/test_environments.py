"""Users' own Gymnasium environments."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec, WrapperSpec

import grownets as gn
from grownets.data.identity import problem_digest
from grownets.experiments.keys import problem_key

WORLD = {"drag": 0.0}


class Cart(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, low=-1.0, high=1.0, dtype=np.float32, wind=0.0, unused=None):
        self.action_space = gymnasium.spaces.Box(low, high, (1,), dtype)
        self.wind = wind

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1) + self.wind * np.random.default_rng().normal()
        return self.x, {}

    def step(self, action):
        self.x = self.x + 0.1 * action - WORLD["drag"]
        return self.x, -abs(self.x[0]), False, False, {}


@pytest.fixture
def cart(monkeypatch):
    def load(**settings):
        spec = EnvSpec("Cart-v0", Cart, **{"max_episode_steps": 5} | settings)
        monkeypatch.setitem(gymnasium.registry, "Cart-v0", spec)
        return gn.load_problem("gym:Cart-v0")

    return load


def clipped(least):
    arguments = {"min_reward": least, "max_reward": 0}
    return (WrapperSpec("ClipReward", "gymnasium.wrappers:ClipReward", arguments),)


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("one_sided", [False, True])
def test_bounds_as_wide_as_a_float_are_none(cart, dtype, one_sided):
    wide, endless = (
        cart(kwargs={"low": 0.0 if one_sided else -most, "high": most, "dtype": dtype})
        for most in (np.finfo(dtype).max, np.inf)
    )
    assert wide.encoding == endless.encoding and wide.encoding.scale[0] < 2


def test_every_change_to_an_environment_changes_its_digest(cart, monkeypatch):
    def scaled(factor):
        return lambda value: factor * value

    def variants():
        unused = [np.zeros(5000), np.eye(5000, 1, -2500)[:, 0], scaled(1), scaled(2), {"a", "b"}]
        unused += [pd.DataFrame({"a": np.arange(100) == at, "b": "text"}) for at in (50, 51)]
        return [
            cart(),
            cart(reward_threshold=-1),
            cart(max_episode_steps=6),
            cart(additional_wrappers=clipped(-50)),
            cart(additional_wrappers=clipped(-60)),
            cart(kwargs={"wind": 1.0}),
            *(cart(kwargs={"unused": each}) for each in unused),
        ]

    digests = list(map(problem_digest, variants()))
    assert len(set(digests)) == len(digests) and digests == list(map(problem_digest, variants()))
    before = problem_key(cart())
    monkeypatch.setitem(WORLD, "drag", 0.1)
    assert problem_key(cart()) != before


def test_wrappers_apply_and_a_checkpoint_knows_them(cart, tmp_path):
    neat, path = gn.Neat(population=10, generations=1), tmp_path / "run.json"
    for _ in range(2):
        result = gn.train(cart(additional_wrappers=clipped(-1e-9)), neat, checkpoint=path)
        assert result.reward == pytest.approx(-5e-9)
    with pytest.raises(gn.InputError, match="its problem is"):
        gn.train(cart(), neat, checkpoint=path)


SCRIPT = """
import gymnasium, grownets as gn
from gymnasium.envs.registration import WrapperSpec
from grownets.experiments.keys import problem_key
from test_environments import Cart

class Mine(Cart):
    pass

def make(unused):
    return gymnasium.make("Inner-v0")

class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

if __name__ == "__main__":
    gymnasium.register("Inner-v0", "__main__:Mine")
    gymnasium.register(
        "Mine-v0", "__main__:make", max_episode_steps=5, kwargs={"unused": set("letters")},
        additional_wrappers=(WrapperSpec("Doubled", "__main__:Doubled", {}),),
    )
    game, neat = gn.load_problem("gym:Mine-v0"), gn.Neat(population=10, generations=1)
    print(problem_key(game), gn.train(game, neat, jobs=int(input())).reward)
"""


def test_a_scripts_own_environment_is_the_same_in_workers_and_in_the_next_process(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    first, second = (
        subprocess.check_output(
            [sys.executable, tmp_path / "script.py"],
            input=jobs,
            text=True,
            env=os.environ | {"PYTHONPATH": paths},
        )
        for jobs in "12"
    )
    assert first == second != ""
