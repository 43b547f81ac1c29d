"""An ONNX graph gives onnxruntime's values or is refused."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from exported import onnx_session
from onnx.backend.test.case.node import collect_testcases

import grownets as gn
from grownets.importers.onnx.reading import read_onnx

X = np.random.default_rng(0).uniform(-2, 2, (12, 3)).astype(np.float32)
LOWEST = "-3.4028234e38"


def parsed(signature, body, stored="", functions=""):
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18, "my": 1]>'
        f"g {signature} {f'<{stored}>' if stored else ''} {{ {body.replace(';', ' ')} }}{functions}"
    )


def load(model, outputs=None):
    return read_onnx(model, Path(), outputs)


def check(model, x):
    """Compare with onnxruntime on a whole batch, and return the network."""
    parts = onnx_session(model.SerializeToString()).run(None, {"x": x})
    network = load(model)
    rows = x.reshape(-1, network.inputs).astype(float)
    expected = np.hstack([part.reshape(len(rows), -1) for part in parts])
    np.testing.assert_allclose(network.predict(rows).reshape(len(rows), -1), expected, 1e-5, 1e-6)
    return network


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def node_cases():
    """Each case as it is, and with all inputs but the first stored as weights."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:
        inputs, outputs = (list(map(as_array, part)) for part in case.data_sets[0])
        if not inputs or not all(isinstance(each, np.ndarray | np.generic) for each in inputs):
            continue
        # Larger cases repeat the operators of smaller ones, and take most of the time.
        if sum(each.size for each in inputs) > 500:
            continue
        yield case.name, case.model, inputs, outputs
        if len(inputs) > 1:
            model = onnx.ModelProto.FromString(case.model.SerializeToString())
            for value, array in zip(model.graph.input[1:], inputs[1:], strict=True):
                stored = onnx.numpy_helper.from_array(np.asarray(array), value.name)
                model.graph.initializer.append(stored)
            yield case.name, model, inputs[:1], outputs


def test_the_node_cases_of_onnx_match_or_are_refused():
    matched = 0
    for name, model, inputs, outputs in node_cases():
        try:
            network = load(model)
            rows = sum(each.size for each in inputs) // network.inputs
            # An empty batch has nothing to compare, and categories are tested with their encoders.
            if not rows or network.encoding.is_category.any():
                continue
            got = network.predict(np.hstack([each.reshape(rows, -1) for each in inputs]))
        except gn.InputError:
            continue
        expected = np.hstack([np.reshape(each, (rows, -1)).astype(float) for each in outputs])
        np.testing.assert_allclose(got.reshape(rows, -1), expected, 1e-3, 1e-5, err_msg=name)
        matched += 1
    assert matched > 250


@pytest.mark.parametrize("rows", [3, 12])
@pytest.mark.parametrize(
    "body",
    [
        "y = Mul(x, column)",
        "y = Gemm(x, w, column)",
        "y = Concat<axis=1>(x, column)",
        "g = Greater(column, zero); y = Where(g, x, zero)",
        "y = Gather(x, order)",
        "y = Transpose(x)",
        "y = LogSoftmax<axis=0>(x)",
    ],
)
def test_a_fixed_first_axis_whose_rows_differ_is_no_batch(body, rows):
    # Only the last row but one stands out.
    column = ",".join("2" if row == rows - 2 else "-1" for row in range(rows))
    order = ",".join(map(str, [*range(rows - 2), rows - 1, rows - 2]))
    stored = (
        f"float[{rows},1] column = {{{column}}}, int64[{rows}] order = {{{order}}},"
        "float[3,1] w = {1, 2, 3}, float zero = {0}"
    )
    network = check(parsed(f"(float[{rows},3] x) => (float[] y)", body, stored), X[:rows])
    assert network.inputs == 3 * rows


def test_a_constant_that_is_repeated_for_each_row_leaves_a_batch():
    stored = "float[3,2] c = {1, 2, 1, 2, 1, 2}"
    model = parsed(
        "(float[3,2] x) => (float[] y)", "t = Mul(x, c); y = Concat<axis=1>(t, c)", stored
    )
    assert check(model, X[:3, :2].copy()).inputs == 2


@pytest.mark.parametrize(
    "body",
    [
        "s = Shape<end=1>(x); c = Cast<to=1>(s); y = Div(x, c)",
        "s = Size(x); c = Cast<to=1>(s); y = Add(x, c)",
        "y = Slice(x, last, far, first, last)",
    ],
)
def test_a_graph_that_depends_on_the_batch_is_refused(body):
    stored = "int64[1] last = {-1}, int64[1] far = {-99}, int64[1] first = {0}"
    with pytest.raises(gn.InputError, match="batch"):
        load(parsed("(float[N,3] x) => (float[] y)", body, stored))


MASKS = {
    "constant": "k = Greater(keep, zero); t = Where(k, s, low)",
    "complement": "c = Sub(one, m); p = Mul(c, low); t = Add(s, p)",
    "expanded": "p = Mul(m, low); c = Sub(low, p); t = Add(c, s)",
    "product": "c = Sub(one, m); p = Mul(c, low); k = Mul(s, m); t = Add(k, p)",
}
TAILS = [
    "y = Softmax(t)",
    "y = LogSoftmax(t)",
    "y = ReduceMax(t, axis)",
    "y = ReduceLogSumExp(t, axis)",
    "n = Neg(t); y = ReduceMin(n, axis)",
    "p2 = Softmax(t); y = ArgMax<axis=1>(p2)",
]


@pytest.mark.parametrize("low", ["-1e9", LOWEST])
@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("mask", MASKS)
def test_masked_scores_leave_the_others_exact(mask, tail, low):
    allowed = np.resize([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1], [1, 0, 0], [0, 1, 0]], X.shape)
    stored = (
        f"float low = {{{low}}}, float one = {{1}}, float zero = {{0}}, int64[1] axis = {{1}},"
        "float[3] keep = {0, 0, 1}"
    )
    kind = "int64" if "ArgMax" in tail else "float"
    body = f"s, m = Split<axis=1, num_outputs=2>(x); {MASKS[mask]}; {tail}"
    model = parsed(f"(float[N,6] x) => ({kind}[] y)", body, stored)
    check(model, np.hstack([X, allowed]).astype(np.float32))


@pytest.mark.parametrize("tail", ["y = Softmax(t)", "y = ReduceLogSumExp(t, axis)"])
def test_scores_masked_with_minus_infinity(tail):
    stored = "float[3] mask = {-inf, 0, 0}, int64[1] axis = {1}"
    check(parsed("(float[N,3] x) => (float[] y)", f"t = Add(x, mask); {tail}", stored), X)


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("labels", ["5, 6, 7", "7, 5, 6", "9, 8", "8, 9"])
def test_ties_go_to_the_label_that_the_file_gives(labels, last):
    count = labels.count(",") + 1
    body = f"r = Relu(x); i = ArgMax<axis=1, select_last_index={last}>(r); y = Gather(l, i)"
    model = parsed(f"(float[N,{count}] x) => (int64[] y)", body, f"int64[{count}] l = {{{labels}}}")
    check(model, np.random.default_rng(0).integers(-1, 3, (60, count)).astype(np.float32))


def test_a_label_is_looked_up_and_cast():
    body = "i = ArgMax<axis=1, keepdims=0>(x); g = Gather(l, i); y = Cast<to=7>(g)"
    model = parsed("(float[N,3] x) => (int64[] y)", body, "float[3,1] l = {2.5, -1.5, 0.5}")
    assert check(model, X).classes == (-1, 0, 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [("int64[3,2] l = {1,2,3,4,5,6}", "several values"), ("int64[3] l = {1,0,1}", "share a label")],
)
def test_a_lookup_that_gives_no_classes_is_refused(table, message):
    model = parsed(
        "(float[N,3] x) => (int64[] y)", "i = ArgMax<axis=1>(x); y = Gather(l, i)", table
    )
    with pytest.raises(gn.InputError, match=message):
        load(model)


def test_overloads_of_a_function_stay_apart():
    functions = "".join(
        f'<domain: "my", overload: "{name}", opset_import: ["": 18]> F (z) => (r) {{r = {name}(z)}}'
        for name in ("Tanh", "Relu")
    )
    body = "a = my.F:Tanh(x); b = my.F:Relu(x); y = Sub(a, b)"
    check(parsed("(float[N,3] x) => (float[] y)", body, functions=functions), X)


def test_celu_with_a_negative_alpha():
    check(parsed("(float[N,3] x) => (float[] y)", "y = Celu<alpha=-1.5>(x)"), X)


def test_a_comparison_of_equal_values():
    body = "g = GreaterOrEqual(x, x); n = Neg(x); y = Where(g, x, n)"
    check(parsed("(float[N,3] x) => (float[] y)", body), X)


@pytest.mark.parametrize(
    ("kind", "body"),
    [("int64", "y = ReduceMean(x)"), ("uint8", "y = Add(x, x)"), ("int32", "y = Div(x, x)")],
)
def test_integer_arithmetic_that_rounds_or_wraps_is_refused(kind, body):
    with pytest.raises(gn.InputError, match="on integers"):
        load(parsed(f"({kind}[1,3] x) => ({kind}[] y)", body))


def test_integers_that_are_cast_first_are_real_numbers():
    body = "s = Add(x, x); c = Cast<to=1>(s); y = ReduceMean(c)"
    check(parsed("(int64[1,3] x) => (float[] y)", body), np.array([[1, 2, 2]]))


def test_outputs_are_picked_by_name_and_keep_it():
    model = parsed(
        "(float[N,3] x, float[N,1] extra) => (float[] steer, float[] pedal, float[] odd)",
        "h = Tanh(x); steer = MatMul(h, w); pedal = Relu(x); odd = Atan(extra)",
        "float[3,1] w = {1, 2, 3}",
    )
    network = load(model, ["pedal", "steer"])
    assert network.target.names == ("pedal1", "pedal2", "pedal3", "steer")
    expected = np.column_stack([np.maximum(X, 0), np.tanh(X) @ [1, 2, 3]])
    np.testing.assert_allclose(network(X), expected, atol=1e-6)
    np.testing.assert_allclose(load(model, ["h"])(X), np.tanh(X), atol=1e-6)
    with pytest.raises(gn.InputError, match="Did you mean 'steer'"):
        load(model, ["stear"])
