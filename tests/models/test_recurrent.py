from dataclasses import replace

import numpy as np
import pytest

import grownets as gn
from grownets.cli.results_table import _model_lines
from grownets.models.encoding import Column, Encoding
from grownets.models.model import recording
from grownets.models.target import Target

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 2))
WEIGHTS = RNG.normal(size=(4, 5))
BIASES = RNG.normal(size=5)
SCALED = Encoding((Column("a", shift=1.0, scale=2.0), Column("b", scale=0.5)))


def elman(softmax=False):
    cell = gn.Network.from_layers([WEIGHTS], [BIASES], ["tanh"])
    model = replace(gn.Recurrent.of(cell, states=2), encoding=SCALED)
    if softmax:
        return replace(model, softmax=True, target=Target(("action",), (0, 1, 2)))
    return model


def models():
    layers = [RNG.normal(size=(2, 4)), RNG.normal(size=(4, 3))]
    network = gn.Network.from_layers(layers, None, ["tanh", "linear"])
    chooser = gn.Network.from_layers(layers, None, ["gelu", "softmax"])
    logged = Encoding((Column("a", log_floor=0.1), Column("b")))
    return [
        replace(network, encoding=SCALED),
        replace(network, encoding=logged),
        chooser,
        gn.taylor(network, degree=3),
        elman(),
        elman(softmax=True),
    ]


def test_the_rows_are_one_sequence_however_many():
    x = RNG.normal(size=(17_000, 2))
    state = np.zeros(2)
    expected = []
    for row in (x - [1, 0]) / [2, 0.5]:
        values = np.tanh(np.append(row, state) @ WEIGHTS + BIASES)
        state = values[3:]
        expected.append(values[:3])
    np.testing.assert_allclose(elman()(x), expected, atol=1e-9)


def test_an_actor_gives_the_rows_of_the_model():
    for model in models():
        act = model.actor()
        for rows in (X, X.tolist()):
            np.testing.assert_allclose([act(row) for row in rows], model(X), atol=1e-12)
            act.reset()


def test_an_actor_is_recorded():
    for model in models():
        seen = []
        with recording(model, seen) as recorded:
            act = recorded.actor()
            for row in X:
                act(row)
        np.testing.assert_array_equal(np.concatenate(seen), X)


@pytest.mark.parametrize("bad", [1.0, [1.0], [1, 2, 3], [[1, 2]], "ab", [1, np.nan], [np.inf, 1]])
def test_a_bad_observation_is_refused_and_leaves_the_state_alone(bad):
    act = elman().actor()
    act(X[0])
    with pytest.raises(gn.InputError):
        act(bad)
    np.testing.assert_allclose(act(X[1]), elman()(X)[1])


def test_an_actor_fills_in_a_missing_value():
    network = gn.Network.from_layers([[[2.0]]], None, ["linear"])
    act = replace(network, encoding=Encoding((Column("a", fill=4.0),))).actor()
    assert [act([np.nan]), act([None]), act(3)] == [8, 8, 6]


def test_a_recurrent_network_is_saved_whole(tmp_path):
    model = elman(softmax=True)
    model.save(tmp_path / "model.json")
    loaded = gn.load(tmp_path / "model.json")
    assert (loaded.fingerprint, str(loaded)) == (model.fingerprint, str(model))
    np.testing.assert_array_equal(loaded(X), model(X))


def test_a_copy_to_the_state_is_no_parameter():
    units = [gn.Unit("linear", 0.0, {0: 2.0, 1: -2.0}), gn.Unit("linear", 0.0, {0: 1.0})]
    change = gn.Recurrent.of(gn.Network.from_units(2, units, 2), states=1)
    assert (change.parameters, change.hidden_units) == (2, 0)
    assert str(change).split("\n")[1:] == ["y = 2*x1 - 2*s1", "next_s1 = x1"]
    scaled = replace(change, encoding=Encoding((Column("a", scale=4.0),)))
    assert str(scaled).split("\n")[1:] == ["y = 0.5*a - 0.5*s1", "next_s1 = a"]


@pytest.mark.parametrize("name", ["double-pole-no-velocities", "gym:Pendulum-v1"])
def test_each_episode_begins_without_a_past(name):
    game = gn.load_problem(name)
    cell = gn.Network.from_layers([RNG.normal(size=(5, 3)) / 2], None, ["tanh"])
    network = gn.Recurrent.of(cell, states=2)
    policy = game.policy(network)
    rewards = game.play(policy, [3, 4, 3])
    assert rewards[0] == rewards[2] == game.trial(network, [3])[0] == game.episode(policy, 3).reward
    states = game.episode(policy, 3).states
    scores = network(game.encoding(states))
    np.testing.assert_allclose(policy(states), game.link(scores), atol=1e-12)


def test_the_predict_command_says_that_the_rows_are_a_sequence(command, tmp_path):
    cell = gn.Network.from_layers([np.ones((2, 2))], None, ["linear"])
    gn.Recurrent.of(cell, states=1).save(tmp_path / "sum.json")
    (tmp_path / "rows.csv").write_text("x1\n1\n2\n3\n", "utf-8")
    finished = command("predict", "sum.json", "rows.csv")
    assert [float(line.split(",")[-1]) for line in finished.out.split()[1:]] == [1, 3, 6]
    assert "one sequence" in finished.err


def test_a_comparison_prints_a_recurrent_recommendation():
    cell = gn.Network.from_layers([np.ones((2, 2))], None, ["linear"])
    assert "next_s1 = x1 + s1" in _model_lines(gn.Recurrent.of(cell, states=1))
