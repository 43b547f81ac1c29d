import math
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from references import random_network

import grownets as gn
from grownets.environments.game import Purpose
from grownets.models.activations.catalogue import FUNCTIONS
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.policy import Policy, respond


def linear(weights, bias=0.0):
    return gn.Network.from_layers([np.reshape(weights, (-1, 1))], [[bias]], ["identity"])


def pole_slopes(state, force):
    """From the Lagrangian of a cart with two uniform rods, by solving for all accelerations."""
    masses, halves, angles, speeds = [0.1, 0.01], [0.5, 0.05], state[2::2], state[3::2]
    inertia, forces = np.diag([1.11, 0.0, 0.0]), np.array([force, 0.0, 0.0])
    for at, (mass, half, angle, speed) in enumerate(
        zip(masses, halves, angles, speeds, strict=True), 1
    ):
        inertia[0, at] = inertia[at, 0] = mass * half * math.cos(angle)
        inertia[at, at] = 4 / 3 * mass * half**2
        forces[0] += mass * half * speed**2 * math.sin(angle)
        forces[at] = mass * 9.8 * half * math.sin(angle) - 2e-6 * speed
    return np.column_stack([state[1::2], np.linalg.solve(inertia, forces)]).ravel()


@pytest.mark.parametrize("weights", [[0] * 6, [1, 2, 300, 5, -20, 1], [0, -3, -25, -9, 25, 2]])
def test_double_pole_follows_the_equations_of_motion(weights):
    reward, states = gn.load_problem("double-pole").episode(linear(weights))
    state, expected = np.array([0, 0, math.radians(1), 0, 0, 0]), []
    while len(expected) < 60 and abs(state[0]) <= 2.4 and max(abs(state[2::2])) <= math.pi / 5:
        expected.append(state)
        force = np.clip(state @ weights, -10, 10)
        for _ in range(2):
            k1 = pole_slopes(state, force)
            k2 = pole_slopes(state + 0.005 * k1, force)
            k3 = pole_slopes(state + 0.005 * k2, force)
            state = state + 0.01 / 6 * (
                k1 + 2 * k2 + 2 * k3 + pole_slopes(state + 0.01 * k3, force)
            )
    np.testing.assert_allclose(states[:60], expected, rtol=1e-9, atol=1e-12)
    assert reward == len(expected) - 1 or min(reward, len(expected)) >= 60


def test_a_trained_pole_balancer_gives_newtons_and_lasts():
    game = gn.load_problem("double-pole")
    result = gn.train(game)
    assert result.solved and game.play(result.network, [0]) == [100_000]
    forces = result.network(np.random.default_rng(0).normal(size=(200, 6)))
    assert (forces.min(), forces.max()) == (-10, 10)


def answers(model, x):
    policy, rows = Policy.of(model), []
    for row in x:
        nodes = policy.nodes()
        nodes[: len(row)] = row
        respond(*policy, nodes)
        rows.append(nodes[-model.outputs :])
    return np.array(rows)


def test_a_policy_answers_as_its_model_does():
    rng = np.random.default_rng(0)
    x, kinds = rng.normal(size=(30, 2)), [name for name in FUNCTIONS if name != "log"]
    models = [random_network(rng, hidden=3, outputs=2, kinds=[kind]) for kind in kinds]
    pieces = [
        Piece(rng.normal(size=2), rng.integers(0, 4, (5, 2)), rng.normal(size=(5, 2))) for _ in "ab"
    ]
    formula = gn.deconstruct(models[2], domain=gn.Box([-1, -1], [1, 1]), terms=2)
    link = Link((gn.Activation("tanh", scale=2.0), gn.Activation("identity", low=0.0)))
    models.append(replace(formula, body=Split(1, 0.2, *pieces), link=link))
    for model in models:
        np.testing.assert_allclose(answers(model, x), model(x), rtol=1e-12, atol=1e-12)


class Recorder(gymnasium.Env):
    """Pays 1 a step, and keeps the seeds and the actions that it was given."""

    def __init__(self, actions, ends_after=None, observations=None):
        self.action_space, self.ends_after = actions, ends_after
        self.observation_space = observations or spaces.Box(-np.inf, np.inf, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        Recorder.seeds.append(seed)
        self.steps = 0
        return self.np_random.normal(size=2), {}

    def step(self, action):
        assert self.action_space.contains(action)
        Recorder.actions.append(action)
        self.steps += 1
        return self.np_random.normal(size=2), 1.0, self.steps == self.ends_after, False, {}


@pytest.fixture
def recorder():
    def load(actions, limit=5, **settings):
        kwargs = {"actions": actions, **settings}
        gymnasium.register("Recorder-v0", Recorder, max_episode_steps=limit, kwargs=kwargs)
        return gn.load_problem("gym:Recorder-v0")

    Recorder.seeds, Recorder.actions = [], []
    yield load
    gymnasium.registry.pop("Recorder-v0")


@pytest.mark.parametrize(
    ("limit", "ends_after", "steps"), [(5, None, 5), (5, 3, 3), (None, None, 1000)]
)
@pytest.mark.filterwarnings("ignore:the model's output is unbounded")
def test_an_episode_ends_when_terminated_or_truncated(recorder, limit, ends_after, steps):
    game = recorder(spaces.Discrete(2), limit, ends_after=ends_after)
    assert game.play(linear([1, 1]), [7, 8]).tolist() == [steps, steps]
    assert Recorder.seeds[-2:] == [7, 8]


@pytest.mark.parametrize(
    "actions",
    [
        spaces.Discrete(2),
        spaces.Discrete(4, start=-1),
        spaces.Box(np.float32([0.1, -3]), np.float32([0.3, 7])),
        spaces.Box(np.array([0, -np.inf]), np.array([np.inf, np.inf]), dtype=np.float64),
        spaces.Box(-1, 1, (2, 2)),
    ],
)
def test_a_model_gives_the_legal_action_that_is_played(recorder, actions):
    game = recorder(actions)
    network = gn.train(game, gn.Neat(population=8, generations=1)).network
    for model in (network, gn.deconstruct(network, domain=game, terms=2)):
        Recorder.actions.clear()
        states = game.episode(model, 3).states
        played = np.reshape(Recorder.actions, (5, -1))
        given = model.target.decode(model(states)).reshape(5, -1)
        np.testing.assert_allclose(given, played, atol=1e-6)


def test_scoring_episodes_are_never_trained_on_or_chosen_by(recorder):
    game = recorder(spaces.Discrete(3))
    network = gn.train(game, gn.Neat(population=8, generations=2), seed=1).network
    gn.deconstruct(network, domain=game, seed=2)
    used, Recorder.seeds = set(Recorder.seeds), []
    for seed in range(3):
        game.play(network, seed=seed)
    assert len(set(Recorder.seeds)) == 300 and not used & {*Recorder.seeds, *range(1000)}
    training, validation = (set(game.seeds(each, 1, 16)) for each in list(Purpose)[:2])
    assert training | validation <= used and not training & validation


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"actions": spaces.MultiBinary(3)}, "use Discrete or a Box"),
        ({"actions": spaces.Discrete(10**6)}, "the limits are"),
        ({"actions": spaces.Discrete(1)}, "two or more"),
        ({"actions": spaces.Discrete(2), "observations": spaces.Discrete(2000)}, "the limits"),
        (
            {"actions": spaces.Discrete(2), "observations": spaces.Sequence(spaces.Discrete(2))},
            "no fixed size",
        ),
    ],
)
def test_other_spaces_are_refused(recorder, settings, message):
    with pytest.raises(gn.InputError, match=message):
        recorder(**settings)


def test_an_id_imports_no_module(tmp_path, monkeypatch):
    (tmp_path / "my_games.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(gn.InputError, match="imports none"):
        gn.load_problem("gym:my_games:CartPole-v1")
    assert "my_games" not in sys.modules
    with pytest.raises(gn.InputError, match="Did you mean 'CartPole-v1'"):
        gn.load_problem("gym:cartpole-v1")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(gn.InputError, match=r"grownets\[games\]"):
        gn.load_problem("gym:CartPole-v1")


@pytest.mark.parametrize(
    "make",
    [
        lambda: gn.Problem.from_fitness("f", inputs=1, outputs=1),
        lambda: gn.Problem.from_fitness(len, inputs=0, outputs=1),
        lambda: gn.Problem.from_fitness(len, inputs=10**9, outputs=1),
        lambda: gn.Problem.from_fitness(len, inputs=["a", "a"], outputs=1),
        lambda: gn.Problem.from_fitness(len, inputs=1, outputs=1, goal=math.nan),
        lambda: gn.train(gn.Problem.from_fitness(lambda _: None, inputs=1, outputs=1)),
        lambda: gn.train(gn.Problem.from_fitness(lambda _: [1, 2], inputs=1, outputs=1)),
        lambda: gn.load_problem("double-pole").play(linear([1, 2])),
        lambda: gn.load_problem("double-pole").play(linear([1] * 6), [-1]),
        lambda: gn.analyze(linear([1] * 6), gn.load_problem("double-pole")),
        lambda: gn.flatten(linear([1] * 6), domain=gn.load_problem("double-pole")),
    ],
)
def test_bad_input_is_refused(make):
    with pytest.raises(gn.InputError):
        make()


def test_a_game_is_not_a_problem_with_rows():
    game = gn.load_problem("double-pole")
    assert isinstance(game, gn.Game) and not isinstance(game, gn.Problem)
    assert not any(hasattr(game, name) for name in ("x", "subset", "frame", "__len__"))
