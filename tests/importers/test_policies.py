"""Policies as Stable-Baselines3 and Unity ML-Agents export them."""

import numpy as np
import onnx
import onnx.parser
import pytest
from exported import onnx_session

import grownets as gn
from grownets.cli import main

SHAPES = {"first": (4, 6), "head": (6, 2), "critic": (6, 1), "spread": (6, 2), "mean": (4,)}
SCALARS = {"one": 1, "two": 2, "three": 3, "minus": -1, "large": 1e8}
X = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)

BODY = "z = MatMul(obs, first); h = Tanh(z); raw = MatMul(h, head); value = MatMul(h, critic);"
GAUSSIAN = (
    "both = Add(raw, std); shape = Shape(both); action = Expand(raw, shape);"
    "d = Sub(action, action); q = Pow(d, two); r = Div(q, std); l = Log(std); t = Sub(r, l);"
    "third = ReduceSum<axes=[1], keepdims=0>(t)"
)
STABLE_BASELINES = {
    "continuous": "std = Exp(one);" + GAUSSIAN,
    "gSDE": "s = Pow(h, two); e = Exp(spread); v = MatMul(s, e); std = Sqrt(v);" + GAUSSIAN,
    "discrete": "total = ReduceLogSumExp<axes=[1]>(raw); logits = Sub(raw, total);"
    "p = Softmax(logits); action = ArgMax<axis=1, keepdims=0>(p); i = Unsqueeze<axes=[1]>(action);"
    "third = GatherElements<axis=1>(logits, i)",
}

UNITY_BODY = (
    "version_number = Identity(three); memory_size = Identity(one); c = Sub(obs_0, mean);"
    "n = Clip<min=-5.0, max=5.0>(c); o = Concat<axis=1>(n); z = MatMul(o, first); s = Sigmoid(z);"
    "h = Mul(z, s); raw = MatMul(h, head);"
)
UNITY_CONTINUOUS = (
    "noise = RandomNormalLike(raw); continuous_actions = Add(raw, noise);"
    "held = Clip<min=-3.0, max=3.0>(raw); deterministic_continuous_actions = Div(held, three);"
)
UNITY_BRANCH = (
    "m = Slice<axes=[1], starts=[0], ends=[2]>(action_masks); f = Mul(m, minus); b = Add(f, one);"
    "kept = Mul(raw, m); low = Mul(b, large); t = Sub(kept, low); p = Softmax(t);"
    "discrete_actions = Multinomial<dtype=7>(p); best = ArgMax<axis=1>(p);"
)
UNITY_DISCRETE = UNITY_BRANCH + "deterministic_discrete_actions = Concat<axis=1>(best)"


def write(path, inputs, outputs, body, opset):
    model = onnx.parser.parse_model(
        f'<ir_version: 7, opset_import: ["": {opset}]>'
        f"g ({inputs}) => ({outputs}) {{ {body.replace(';', ' ')} }}"
    )
    rng = np.random.default_rng(1)
    stored = {name: rng.normal(size=shape) for name, shape in SHAPES.items()} | SCALARS
    for name, value in stored.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    onnx.save(model, path)
    return path


def write_unity(folder, body, **kinds):
    outputs = "float[] version_number, float[] memory_size"
    for kind, element in kinds.items():
        outputs += f", {element}[] {kind}_actions, {element}[] deterministic_{kind}_actions"
    inputs = "float[batch,4] obs_0" + (
        ", float[batch,2] action_masks" if "discrete" in kinds else ""
    )
    return write(folder / "unity.onnx", inputs, outputs, UNITY_BODY + body, 9)


def actions_of(path, x):
    session = onnx_session(path)
    name = session.get_inputs()[0].name
    return np.array([session.run(None, {name: row[None]})[0][0] for row in x])


@pytest.mark.parametrize("kind", STABLE_BASELINES)
def test_a_stable_baselines_policy_loads_as_its_action(tmp_path, kind):
    outputs = f"{'int64' if kind == 'discrete' else 'float'}[] action, float[] value, float[] third"
    path = write(tmp_path / "p.onnx", "float[1,4] obs", outputs, BODY + STABLE_BASELINES[kind], 12)
    np.testing.assert_allclose(gn.load(path).predict(X), actions_of(path, X), atol=1e-5)
    assert gn.load(path).hidden_units == 6
    assert gn.load(path, outputs=["value"]).target.names == ("value",)
    if kind == "discrete":
        with pytest.raises(gn.InputError, match="'value' beside its label"):
            gn.load(path, outputs=["action", "value"])


@pytest.mark.parametrize("name", ["ppo_pendulum", "ppo_lunarlander"])
def test_trained_policies_match_onnxruntime(shared, name):
    path = shared / f"networks/policies/{name}.onnx"
    policy = gn.load(path)
    x = np.random.default_rng(0).normal(size=(50, policy.inputs)).astype(np.float32)
    np.testing.assert_allclose(policy.predict(x), actions_of(path, x).ravel(), atol=1e-5)
    assert policy.hidden_units == 128


def test_a_trained_policy_plays(shared):
    policy = gn.load(shared / "networks/policies/ppo_pendulum.onnx")
    assert gn.load_problem("gym:Pendulum-v1").play(policy, 5).mean() > -400


@pytest.mark.parametrize(
    ("kind", "element", "body"),
    [("continuous", "float", UNITY_CONTINUOUS), ("discrete", "int64", UNITY_DISCRETE)],
    ids=["continuous", "discrete"],
)
def test_a_unity_policy_loads_as_its_deterministic_action(tmp_path, kind, element, body):
    path = write_unity(tmp_path, body, **{kind: element})
    masks = {"action_masks": np.ones((len(X), 2), np.float32)} if kind == "discrete" else {}
    (expected,) = onnx_session(path).run([f"deterministic_{kind}_actions"], {"obs_0": X} | masks)
    policy = gn.load(path)
    np.testing.assert_allclose(policy.predict(X), expected.squeeze(), atol=1e-5)
    assert gn.load_problem("gym:CartPole-v1").play(policy, 2).min() > 0
    with pytest.raises(gn.InputError, match="random numbers"):
        gn.load(path, outputs=[f"{kind}_actions"])


def test_a_unity_policy_with_both_kinds_of_action_needs_outputs(tmp_path, capsys):
    body = UNITY_CONTINUOUS + UNITY_DISCRETE
    path = write_unity(tmp_path, body, continuous="float", discrete="int64")
    with pytest.raises(gn.InputError, match="two kinds of action"):
        gn.load(path)
    with pytest.raises(SystemExit, match="0"):
        main(["show", str(path), "--outputs", "deterministic_continuous_actions"])
    printed = capsys.readouterr().out
    assert "deterministic_continuous_actions2 =" in printed
    assert "inputs: x1, x2, x3, x4\n" in printed


def test_the_branches_of_a_unity_policy_load_as_probabilities(tmp_path):
    second = "u = MatMul(h, spread); q = Softmax(u); other = ArgMax<axis=1>(q);"
    body = UNITY_BRANCH + second + "deterministic_discrete_actions = Concat<axis=1>(best, other)"
    path = write_unity(tmp_path, body, discrete="int64")
    with pytest.raises(gn.InputError, match=r"branches.*'p', 'q'"):
        gn.load(path)
    feeds = {"obs_0": X, "action_masks": np.ones((len(X), 2), np.float32)}
    (expected,) = onnx_session(path).run(["deterministic_discrete_actions"], feeds)
    probabilities = gn.load(path, outputs=["p", "q"])(X).reshape(-1, 2, 2)
    assert (probabilities.argmax(axis=2) == expected).all()


def test_outputs_are_picked_from_a_model_file_too(tmp_path):
    network = gn.Network.from_layers([X[:4, :3], np.eye(3)], None, ["tanh", "identity"])
    network.save(tmp_path / "network.json")
    picked = gn.load(tmp_path / "network.json", outputs=["y3", "y1"])
    assert (picked.target.names, picked.hidden_units) == (("y3", "y1"), 2)
    np.testing.assert_allclose(picked(X), network(X)[:, [2, 0]])
    for outputs in ([], ["y1", "y1"], [0], ["z"]):
        with pytest.raises(gn.InputError, match="output"):
            gn.load(tmp_path / "network.json", outputs=outputs)


def test_squashed_actions_are_stretched_over_the_bounds():
    game, weights = gn.load_problem("gym:Pendulum-v1"), np.array([[0.1], [-0.4], [-0.05]])
    network = gn.Network.from_layers([weights], [[0.0]], ["tanh"])
    states = game.episode(network, 1).states
    # The pendulum's own equation gives the torque, whose bounds are -2 and 2.
    torques = (np.diff(states[:, 2]) / 0.05 - 15 * states[:-1, 1]) / 3
    free = np.abs(states[1:, 2]) < 8
    expected = 2 * np.tanh(states[:-1] @ weights)[:, 0]
    np.testing.assert_allclose(torques[free], expected[free], atol=1e-4)
    assert game.play(network, [1])[0] == game.episode(network, 1).reward
