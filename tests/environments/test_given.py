import pickle

import numpy as np
import pytest

import grownets as gn

gymnasium = pytest.importorskip("gymnasium")

BALANCER = gn.Network.from_layers([[[0.0], [0.0], [1.0], [0.1]]], None, ["sigmoid"])
LEANER = gn.Network.from_layers([[[0.0], [0.0], [1.0], [0.0]]], None, ["sigmoid"])


def cart():
    return gymnasium.make("CartPole-v1")


@pytest.mark.parametrize(
    "source",
    [cart(), cart, gymnasium.make_vec("CartPole-v1", 2, "sync")],
    ids=["object", "factory", "vector"],
)
def test_an_object_a_factory_and_a_list_of_environments_play_as_the_id_does(source):
    game = gn.load_problem(source)
    by_id = gn.load_problem("gym:CartPole-v1")
    assert (game.goal, game.encoding) == (475, by_id.encoding)
    np.testing.assert_array_equal(game.play(LEANER, [1, 2, 3]), by_id.play(LEANER, [1, 2, 3]))
    np.testing.assert_array_equal(game.episode(LEANER, 2).states, by_id.episode(LEANER, 2).states)


def test_each_episode_of_a_vector_environment_has_its_own_state():
    cell = gn.Network.from_layers([np.random.default_rng(0).normal(size=(5, 3))], None, ["tanh"])
    model = gn.Recurrent.of(cell, 2)
    together = gn.load_problem(gymnasium.make_vec("Pendulum-v1", 3, "sync"))
    alone = gn.load_problem("gym:Pendulum-v1")
    np.testing.assert_allclose(together.play(model, 4), alone.play(model, 4), rtol=1e-5)


def test_the_native_vector_environment_gives_each_model_its_reward_and_counts_its_steps():
    game = gn.load_problem("gym:CartPole-v1")
    before = game.steps
    rewards = np.array(list(game.play_together([LEANER, BALANCER] * 40, range(80))))
    assert game.steps - before == rewards.sum()
    for model, own in ((LEANER, rewards[::2]), (BALANCER, rewards[1::2])):
        assert own.mean() == pytest.approx(game.play(model, 40).mean(), rel=0.2)
    assert game.width > gn.load_problem("gym:CartPole-v1", vector=False).width == 1


@pytest.mark.parametrize("method", ["cma", "neat"])
def test_a_vector_environment_keeps_to_a_budget_of_steps(method):
    result = gn.train(gn.load_problem("gym:CartPole-v1", goal=1e9), method, steps=30_000)
    assert 10_000 < result.steps < 32_000


def test_a_discrete_observation_is_one_input_for_each_value():
    lake = gymnasium.make("FrozenLake-v1", 8, desc=["SFH", "HFG"], is_slippery=False)
    act = gn.train(gn.load_problem(lake), steps=50_000).network.actor()
    place, over = lake.reset()[0], False
    while not over:
        place, reward, *ends, _ = lake.step(act(np.eye(6)[place]).argmax())
        over = any(ends)
    assert reward == 1


def test_hidden_velocities_are_noticed():
    space = gymnasium.spaces.Box(-9, 9, (2,))
    positions = gymnasium.wrappers.TransformObservation(cart(), lambda seen: seen[::2], space)
    assert gn.load_problem(positions).hides_velocities
    assert not any(
        gn.load_problem(f"gym:{n}-v1").hides_velocities for n in ("CartPole", "Pendulum")
    )


class Rebuilt(gymnasium.envs.classic_control.CartPoleEnv):
    """Like the Box2D environments, it is pickled as its arguments."""

    def __reduce__(self):
        return Rebuilt, ()


def test_a_worker_never_gets_an_environment_without_the_users_changes():
    environment = Rebuilt()
    copy = pickle.loads(pickle.dumps(gn.load_problem(environment)))
    assert copy.play(LEANER, [1]) == gn.load_problem(cart).play(LEANER, [1])
    environment.gravity = 1.0
    with pytest.raises(gn.InputError, match="give a function that makes it"):
        gn.train(gn.load_problem(environment), jobs=2)


def test_episodes_can_be_cut_short():
    for source in ("gym:CartPole-v1", cart):
        assert gn.load_problem(source, episode_steps=7).play(BALANCER, 1) == [7]


@pytest.mark.parametrize("source", [3, lambda: 3, None])
def test_what_is_no_environment_is_refused(source):
    with pytest.raises(gn.InputError, match="a Gymnasium environment"):
        gn.load_problem(source)


def test_a_raw_score_that_is_read_as_a_probability_gives_a_warning():
    game = gn.load_problem("gym:CartPole-v1")
    weights = [[[0.0], [0.5], [3.0], [1.0]]]
    assert game.play(gn.Network.from_layers(weights, None, ["sigmoid"]), 1) == 500
    with pytest.warns(UserWarning, match="above 0.5, not above 0"):
        game.play(gn.Network.from_layers(weights, None, ["identity"]), 1)
