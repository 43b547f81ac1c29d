import json
import math
import warnings

import numpy as np
import onnx
import onnx.parser
import pytest
from exported import onnx_session, run_onnx
from skl2onnx import to_onnx
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import grownets as gn

X = np.random.default_rng(0).uniform(-2, 2, (12, 4)).astype(np.float32)

# A body may use these stored tensors without defining them.
SHAPES = {"W": (4, 4), "V": (4, 3), "T": (3, 4), "b": (4,), "c": (3,), "K": (3, 2, 2), "p": (4,)}
SCALARS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "zero": 0, "twenty": 20, "root2": 2**0.5}
SCALARS |= {"gain": math.sqrt(2 / math.pi), "cubic": 0.044715}
LISTS = {"i0": [0], "i1": [1], "i2": [2], "last": [-1], "far": [-99], "first": 0, "cube": [0, 2, 2]}


def graph(body, opset=17, shape="N,4", kind="float", outputs="y", functions=""):
    results = ", ".join(f"{kind}[] {name}" for name in outputs.split())
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}, "ai.onnx.ml": 1, "my": 1]>'
        f"g ({kind}[{shape}] x) => ({results}) {{ {body.replace(';', ' ')} }} {functions}"
    )
    rng, dtype = np.random.default_rng(1), np.float32 if kind == "float" else np.float64
    stored = {name: rng.uniform(-1, 1, size).astype(dtype) for name, size in SHAPES.items()}
    stored["p"] = np.abs(stored["p"]) + dtype(0.1)
    stored |= {name: np.array(value, dtype) for name, value in SCALARS.items()}
    stored |= {name: np.array(value, np.int64) for name, value in LISTS.items()}
    used = {name for node in model.graph.node for name in node.input}
    for name in sorted(used & stored.keys()):
        model.graph.initializer.append(onnx.numpy_helper.from_array(stored[name], name))
    return model


@pytest.fixture
def load(tmp_path):
    def load_model(model):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return gn.load(tmp_path / "model.onnx")

    return load_model


GRAPHS = {
    "gemm": graph("y = Gemm<alpha=0.5, beta=-2.0, transB=1>(x, T, c)"),
    "gemm-transposed": graph("t = Transpose(x); y = Gemm<transA=1>(t, V)"),
    "weights-first": graph("t = Gemm<transB=1>(T, x); y = Transpose(t)"),
    "column": graph("t = MatMul(W, x); y = Tanh(t)", shape="4,1"),
    "vector": graph("t = MatMul(T, x); y = MatMul(t, c)", shape="4"),
    "sequence": graph("t = MatMul(x, V); y = Add(c, t)", shape="N,1,4"),
    "arithmetic": graph(
        "s = Sub(b, x); m = Mul(s, b); d = Div(m, p); n = Neg(d); y = Sum(n, x, b)"
    ),
    "skip": graph("t = Gemm(x, W, b); h = Relu(t); s = Add(h, x); y = Concat<axis=-1>(s, h, x)"),
    "conv": graph("r = Reshape(x, cube); v = Conv<strides=[2]>(r, K, c); y = Flatten(v)"),
    "batch-norm": graph("y = BatchNormalization<epsilon=0.1>(x, b, p, b, p)"),
    "scaler": graph("y = ai.onnx.ml.Scaler<offset=[1.0,2.0,3.0,4.0], scale=[0.5,1.0,2.0,3.0]>(x)"),
    "passive": graph(
        "i = Identity(x); d = Dropout(i, half); e = Cast<to=11>(d); y = Cast<to=1>(e)"
    ),
    "view": graph(
        "s = Shape(x); n = Gather(s, first); u = Unsqueeze(n, i0); t = Concat<axis=0>(u, i2, last);"
        "r = Reshape(x, t); w = Transpose<perm=[0,2,1]>(r); y = Flatten(w)"
    ),
    "traced-for-one-row": graph(
        "s = Constant<value=int64[2] {1, 4}>(); r = Reshape(x, s); y = MatMul(r, V)"
    ),
    "old-axes": graph("u = Unsqueeze<axes=[1,3]>(x); y = Squeeze<axes=[3]>(u)", opset=9),
    "slices": graph("r = Slice(x, last, far, i1, last); s, t = Split<axis=1>(r); y = Sub(s, t)"),
    "chunks": graph(
        "n = Constant<value=int64 {3}>(); s = SplitToSequence<axis=1>(x, n);"
        "y = SequenceAt(s, first)"
    ),
    "old-slice": graph("y = Slice<starts=[1], ends=[3], axes=[1]>(x)", opset=9),
    "gather": graph("y = Gather<axis=1>(x, cube)"),
    "filled": graph("s = Shape(x); f = ConstantOfShape(s); e = Expand(b, s); y = Sum(x, f, e)"),
    "softmax": graph("t = Gemm(x, V, c); y = Softmax(t)"),
    "old-softmax": graph("y = Softmax(x)", opset=11, shape="N,2,2"),
    "log-softmax": graph("y = LogSoftmax<axis=1>(x)", shape="N,2,2"),
    "clip": graph("y = Clip(x, half, one)"),
    "half-clip": graph("y = Clip(x, , half)"),
    "old-clip": graph("y = Clip<min=-0.5>(x)", opset=9),
    "extremes": graph("t = MatMul(x, W); m = Max(x, t, zero); y = Min(m, p, t)"),
    "reductions": graph("m = ReduceMean<axes=[1]>(x); t = ReduceMax<axes=[-1]>(x); y = Mean(m, t)"),
    "product": graph("t = MatMul(x, W); g = Sigmoid(t); y = Mul(x, g)"),
    "prelu": graph("y = PRelu(x, b)"),
    "reciprocal": graph("e = Exp(x); s = Add(e, two); r = Div(three, s); y = Log(r)"),
    "two-outputs": graph("y = MatMul(x, V); z = Tanh(y)", outputs="y z"),
    "actor-critic": graph("t = Gemm(x, V, c); y = Softmax(t); z = MatMul(t, c)", outputs="y z"),
    "constant-output": graph("y = MatMul(x, V); z = Exp(c)", outputs="y z"),
    "joined-constant": graph("s = Shape(x); e = Expand(b, s); y = Concat<axis=1>(x, e)"),
    "log-sum-exp": graph("t = ReduceLogSumExp<axes=[1]>(x); y = Sub(x, t)"),
    "weight-norm": graph("n = ReduceL2<axes=[0]>(V); w = Div(V, n); y = MatMul(x, w)"),
    "double": graph("t = Gemm(x, W, b); y = Tanh(t)", kind="double"),
    "where": graph("g = Greater(x, zero); m = Mul(x, half); y = Where(g, x, m)"),
    "softsign": graph("a = Abs(x); o = Add(a, one); y = Div(x, o)"),
    "masks": graph(
        "g = Greater(x, zero); n = Not(g); u = Cast<to=1>(g); d = Cast<to=1>(n); e = Elu(x);"
        "m = Mul(e, half); l = Mul(m, d); r = Mul(u, e); s = Mul(x, d); y = Sum(l, r, s)"
    ),
    "constant-if": graph(
        "e = Equal(first, first); y = If(e) <then_branch = a () => (float[] r) { r = Tanh(x) },"
        "else_branch = o () => (float[] q) { q = Relu(x) }>"
    ),
    "function": graph(
        "y = my.Leak<leak=0.3>(x)",
        functions='<domain: "my", opset_import: ["": 17]> '
        "Leak <leak> (z) => (r) { r = LeakyRelu<alpha: float = @leak>(z) }",
    ),
} | {
    call: graph(f"t = Gemm(x, W, b); h = {call}(t); y = MatMul(h, V)", opset=20)
    for call in (
        *("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Abs", "Sin", "Cos", "Mish", "Selu"),
        *("LeakyRelu", "LeakyRelu<alpha=0.3>", "Elu", "Elu<alpha=0.4>", "Celu<alpha=2.0>", "Gelu"),
        *("Selu<alpha=2.0,gamma=3.0>", 'Gelu<approximate="tanh">', "HardSigmoid", "HardSwish"),
    )
}

TANH_TAIL = "t = Tanh(i); o = Add(one, t); h = Mul(half, x); y = Mul(h, o)"
SPELT = [
    ("gelu", "d = Div(x, root2); e = Erf(d); o = Add(e, one); m = Mul(x, o); y = Mul(m, half)"),
    ("gelu", "n = Neg(x); d = Div(n, root2); e = Erf(d); o = Sub(one, e); y = Mul(o, x)"),
    (
        "gelu_tanh",
        "k = Pow(x, three); m = Mul(k, cubic); s = Add(x, m); i = Mul(gain, s);" + TANH_TAIL,
    ),
    (
        "gelu_tanh",
        "q = Mul(x, x); k = Mul(q, cubic); s = Add(k, one); m = Mul(x, gain); i = Mul(m, s);"
        + TANH_TAIL,
    ),
    ("silu", "s = Sigmoid(x); y = Mul(x, s)"),
    ("silu", "m = Mul(x, three); s = Sigmoid(m); y = Mul(s, x)"),
    ("silu", "n = Neg(x); e = Exp(n); o = Add(e, one); y = Div(x, o)"),
    ("softplus", "s = Softplus(x); g = Greater(x, twenty); y = Where(g, x, s)"),
    ("elu", "e = Elu(x); m = Mul(e, half); g = Greater(x, zero); y = Where(g, x, m)"),
]


@pytest.mark.parametrize("name", GRAPHS)
def test_operators_match_onnxruntime(load, name):
    expected = run_onnx(GRAPHS[name].SerializeToString(), X)
    tolerance = 1e-14 if name == "double" else 3e-6
    np.testing.assert_allclose(load(GRAPHS[name])(X), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("name", "body"), SPELT)
def test_a_spelt_out_activation_becomes_one_unit(load, name, body):
    network = load(graph(body))
    assert [each.name for each in network.activations] == [name] * 4
    np.testing.assert_allclose(network(X), run_onnx(graph(body).SerializeToString(), X), atol=2e-6)


def test_the_erfc_that_keras_writes_is_a_gelu(load):
    network = load(
        graph("n = Neg(x); d = Div(n, root2); e = Erfc(d); m = Mul(x, half); y = Mul(m, e)")
    )
    expected = run_onnx(graph("y = Gelu(x)", opset=20).SerializeToString(), X)
    np.testing.assert_allclose(network(X), expected, atol=1e-6)


def test_a_long_product_stays_accurate(load):
    x = np.random.default_rng(0).uniform(0.8, 1.2, (5, 30))
    network = load(graph("y = ReduceProd<axes=[1]>(x)", shape="N,30"))
    np.testing.assert_allclose(network(x)[:, 0], x.prod(axis=1), 1e-12)


def test_the_newest_gemm_keeps_its_leading_axes(load):
    gemm = load(graph("y = Gemm(x, V, c)", opset=29, shape="N,3,4"))
    spelt = graph("t = MatMul(x, V); y = Add(t, c)", shape="N,3,4")
    x = X.reshape(4, 12)
    np.testing.assert_allclose(gemm(x), load(spelt)(x), 1e-12)


def test_a_classifier_gives_the_files_own_probabilities(load):
    body = "t = Gemm(x, V, c); y = ArgMax<axis=1>(t); h = Mul(t, half); z = Softmax(h)"
    expected = run_onnx(graph(body, outputs="z").SerializeToString(), X)
    network = load(graph(body, outputs="y z"))
    assert network.classes == (0, 1, 2)
    np.testing.assert_allclose(network(X), expected, atol=1e-6)


def test_a_fixed_batch_is_not_taken_for_more_inputs(load):
    model = graph("t = Gemm(x, V, c); y = Softmax(t)", shape="12,4")
    (expected,) = onnx_session(model.SerializeToString()).run(None, {"x": X})
    np.testing.assert_allclose(load(model)(X), expected, atol=1e-6)


def test_a_file_traced_on_a_whole_table_is_no_bigger_for_it(load):
    layers = "t = Gemm(x, W, b); h = Tanh(t); y = Gemm(h, V, c)"
    assert load(graph(layers, shape="200000,4")).to_json() == load(graph(layers)).to_json()


def test_the_broadcast_axis_of_the_first_opsets(load):
    model = graph("y = Add<broadcast=1, axis=1>(x, b)", opset=6, shape="1,4,2")
    b = onnx.numpy_helper.to_array(model.graph.initializer[0])
    assert (load(model)(np.zeros((1, 8))) == np.repeat(b, 2)).all()


def test_scaling_after_the_last_activation_joins_the_link(load):
    network = load(graph("t = MatMul(x, V); h = Tanh(t); m = Mul(h, three); y = Sub(m, one)"))
    assert network.hidden_units == 0
    assert set(network.link.activations) == {gn.Activation("tanh", scale=3.0, offset=-1.0)}


def test_real_files_match_onnxruntime(shared):
    folder = shared / "networks/onnx"
    boxes = json.loads((folder / "boxes.json").read_text())
    assert len(boxes) == len(list(folder.glob("*.onnx")))
    for name, box in boxes.items():
        x = np.random.default_rng(0).uniform(*np.transpose(box), (50, len(box))).astype(np.float32)
        expected = run_onnx(folder / f"{name}.onnx", x)
        error = np.abs(gn.load(folder / f"{name}.onnx")(x) - expected).max()
        assert error < 5e-6 * max(np.abs(expected).max(), 1), name


VOTERS = [(f"seed{seed}", MLPClassifier((5,), random_state=seed)) for seed in range(2)]


def fitted(estimator, y):
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), MinMaxScaler(), estimator).fit(X, y)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [["no", "yes"], [7, 3, 5], ["b", "c", "a"]])
@pytest.mark.parametrize("estimator", [MLPClassifier((5,), random_state=0), LogisticRegression()])
def test_skl2onnx_classifiers_keep_their_labels(load, estimator, labels, zipmap):
    pipeline = fitted(estimator, np.resize(labels, len(X)))
    network = load(to_onnx(pipeline, X[:1], options={"zipmap": zipmap}))
    assert network.classes == tuple(sorted(labels))
    assert network.predict(X).tolist() == pipeline.predict(X).tolist()
    expected = pipeline.predict_proba(X)[:, -network.outputs :]
    np.testing.assert_allclose(network(X), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "classes", "dtype"),
    [
        (LogisticRegression(), 2, np.float64),
        (LogisticRegression(), 3, np.float64),
        (VotingClassifier(VOTERS, voting="soft", flatten_transform=False), 2, np.float32),
    ],
)
@pytest.mark.parametrize("zipmap", [False, "columns"])
def test_skl2onnx_probabilities_that_are_no_plain_softmax(load, estimator, classes, dtype, zipmap):
    pipeline = fitted(estimator, np.arange(len(X)) % classes)
    network = load(to_onnx(pipeline, X[:1].astype(dtype), options={"zipmap": zipmap}))
    expected = pipeline.predict_proba(X)[:, -network.outputs :]
    np.testing.assert_allclose(network(X), expected, atol=1e-5)


def test_an_imputer_becomes_the_fill_ins(load):
    x = np.where(np.eye(12, 4), np.nan, X).astype(np.float32)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), MLPRegressor(hidden_layer_sizes=4))
    with warnings.catch_warnings(action="ignore"):
        pipeline.fit(x, X[:, 0])
    for network in (load(to_onnx(pipeline, X[:1])), gn.from_sklearn(pipeline)):
        np.testing.assert_allclose(network.predict(x), pipeline.predict(x), atol=1e-5)
    pipeline.steps[:2] = pipeline.steps[1::-1]
    with pytest.raises(gn.InputError, match="imputer is supported only as the first step"):
        gn.from_sklearn(pipeline)


@pytest.mark.parametrize("estimator", [MLPRegressor(hidden_layer_sizes=(5, 3)), Ridge()])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skl2onnx_regressors(load, estimator, dtype):
    pipeline = fitted(estimator, X[:, 0])
    network = load(to_onnx(pipeline, X[:1].astype(dtype)))
    np.testing.assert_allclose(network.predict(X), pipeline.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (graph("y = LSTM(x, W, W)"), "LSTM .recurrence"),
        (graph("y = Conv(x, K)", shape="N,2,5"), "real convolution"),
        (graph("y = Conv<pads=[1,1]>(x, K)", shape="N,2,2"), "real convolution"),
        (graph('y = Conv<auto_pad="SAME_UPPER">(x, K)', shape="N,2,2"), "real convolution"),
        (graph("y = my.Relu(x)"), "Relu of the custom domain 'my'"),
        (graph("y = LayerNormalization(x, b)"), "LayerNormalization"),
        (graph("y = Erf(x)"), "Erf"),
        (graph("y = Sqrt(x)"), "Sqrt"),
        (graph("y = Cast<to=7>(x)"), "Cast to int64"),
        (graph("s = Softmax(x); y = MatMul(s, V)"), "Softmax is supported only as the last"),
        (graph("y = ArgMax<axis=1>(x); z = Neg(x)", outputs="y z"), "not the label's own"),
        (graph("t = Sin(x); y = ArgMax<axis=1>(x); z = ArgMax<axis=1>(t)", outputs="y z"), "label"),
        (graph("y = Softmax<axis=0>(x)"), "mixes the rows"),
        (graph("e = Exp(x); y = Mul(e, x)"), "product of exp units"),
        (graph("t = Tanh(x); y = Div(x, t)"), "Div"),
        (graph("g = Greater(x, zero); y = Where(g, one, x)"), "Where"),
        (graph("g = Greater(x, one); u = Cast<to=1>(g); y = Mul(u, x)"), "comparison"),
        (graph("t = Greater(one, zero); y = Dropout(x, half, t)"), "training mode"),
        (graph("t = Add(x, y); y = Relu(t)"), "cycle"),
        (graph("y = MatMul(x, T)"), "MatMul"),
        (graph("y = Div(x, zero)"), "finite"),
        (graph("y = Relu(x)", shape="N,M"), "how many values"),
        (graph("y = Relu(x)", shape="N,999999999999"), "limit"),
        (
            graph("s = Constant<value=int64[2] {99999, 99999}>(); y = Tile(x, s)", shape="1,4"),
            "limit",
        ),
        (
            graph(
                "y = my.F(x)",
                functions='<domain: "my", opset_import: ["my": 1]> F (z) => (r) { r = my.F(z) }',
            ),
            "limit",
        ),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(load, model, message):
    with pytest.raises(gn.InputError, match=message):
        load(model)


def test_side_files_load_only_from_the_models_folder(tmp_path):
    folder, model = tmp_path / "models", graph("y = Gemm(x, W, b)")
    expected = run_onnx(model.SerializeToString(), X)
    folder.mkdir()
    onnx.save(model, folder / "a.onnx", save_as_external_data=True, location="w", size_threshold=0)
    np.testing.assert_allclose(gn.load(folder / "a.onnx")(X), expected, atol=1e-6)
    (folder / "w").rename(tmp_path / "w")
    (folder / "link").symlink_to(tmp_path / "w")
    (folder / "short").write_bytes(b"1234")
    refusals = {"../w": "outside", str(tmp_path / "w"): "outside", "link": "outside"}
    for location, message in (refusals | {"w": "missing", "short": "cut short"}).items():
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        (folder / "a.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(gn.InputError, match=message):
            gn.load(folder / "a.onnx")


@pytest.mark.parametrize("content", [b"\x80\x04K\x01.", b"PK\x03\x04"])
def test_a_pickle_is_refused_unread(tmp_path, content):
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(gn.InputError, match="pickle"):
        gn.load(tmp_path / "model.pt")


def mutate(model, rng):
    def pick(items):
        return items[rng.integers(len(items))]

    nodes, stored = model.graph.node, model.graph.initializer
    node, number = pick(nodes), pick([0, 1, -1, 2, 3, -7, 2**31, 2**62, -(2**63)])
    donor = pick(pick(list(GRAPHS.values())).graph.node)
    names = ["", "x", *(each.name for each in stored), *(n for each in nodes for n in each.output)]
    match rng.integers(8):
        case 0:
            node.op_type = donor.op_type
        case 1 if node.input:
            node.input[rng.integers(len(node.input))] = pick(names)
        case 2:
            node.input.append(pick(names))
        case 3:
            node.attribute.extend(donor.attribute)
        case 4:
            name = pick(["axis", "axes", "to", "alpha", "perm", "split", "transA", "value"])
            value = pick([number, [number], float(number), math.inf, math.nan, "text"])
            node.attribute.append(onnx.helper.make_attribute(name, value))
        case 5 if stored:
            tensor = pick(stored)
            array = np.full(pick([(), (0,), (1,), (4,), (2, 2)]), pick([number, math.nan, 1e300]))
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
        case 6 if stored:
            pick(stored).dims.append(number)
        case _:
            pick(model.graph.input[0].type.tensor_type.shape.dim).dim_value = number


def mutated_file(rng):
    model = onnx.ModelProto()
    model.CopyFrom(list(GRAPHS.values())[rng.integers(len(GRAPHS))])
    for _ in range(changes := rng.integers(4)):
        mutate(model, rng)
    content = bytearray(model.SerializeToString())
    for _ in range(0 if changes else rng.integers(1, 4)):
        content[rng.integers(len(content))] = rng.integers(256)
    return content


def test_a_mutated_graph_loads_or_is_refused(tmp_path):
    rng, loaded = np.random.default_rng(0), 0
    for _ in range(1000):
        (tmp_path / "model.onnx").write_bytes(mutated_file(rng))
        try:
            network = gn.load(tmp_path / "model.onnx")
        except gn.InputError:
            continue
        loaded += 1
        assert np.isfinite([*network.weight, *network.bias]).all()
        assert (network.source < network.features + network.receiver).all()
    assert 100 < loaded < 900
