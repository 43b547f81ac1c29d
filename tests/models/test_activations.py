import runpy

import mpmath as mp
import numpy as np
import onnxruntime
import pytest
import sympy
from references import exact_activation

import grownets as gn
from grownets.exporters.emulation import emulate
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import FUNCTIONS, Activation, activation_table
from grownets.models.activations.values import activate, differentiate, expand

CASES = [Activation(name, slope=0.3, scale=-1.5, offset=0.25) for name in FUNCTIONS]
CASES.append(Activation("tanh", low=-0.5, high=0.6))


@pytest.mark.parametrize("activation", CASES, ids=lambda each: each.name)
def test_value_derivative_and_series_match_mpmath(activation):
    points = np.array([0.3, 0.8, 2.1] + [-0.2, -1.7] * (activation.name != "log"))
    row, values, slopes = activation_table([activation])[0], points.copy(), points.copy()
    activate(row, points, values)
    differentiate(row, points, values, slopes)
    for z, value, slope in zip(points, values, slopes, strict=True):
        with mp.workdps(40):
            exact = [float(c) for c in mp.taylor(lambda t: exact_activation(activation, t), z, 7)]
        series = np.empty(8)
        assert expand(row, z, series)
        assert [value, slope] == pytest.approx(exact[:2], rel=1e-13, abs=1e-14)
        assert series == pytest.approx(exact, rel=1e-12, abs=1e-13)


@pytest.mark.parametrize("name", ["sigmoid", "tanh"])
def test_vectorised_functions_are_accurate_at_every_scale(name):
    sizes = np.append(np.logspace(-200, 2.8, 300), np.linspace(0.01, 20, 500))
    points = np.append(sizes, -sizes)
    values = np.empty_like(points)
    activate(activation_table([Activation(name)])[0], points, values)
    with mp.workdps(30):
        exact = [float(exact_activation(Activation(name), z)) for z in points]
    np.testing.assert_allclose(values, exact, rtol=1e-15)


@pytest.mark.parametrize("slope", [0.0, 0.3])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_activation_is_complete(name, slope, tmp_path):
    """Each derived form agrees with mpmath. The exporters' tests also compile the C and GLSL."""
    activation = Activation(name, slope)
    z = np.array([0.3, 0.8, 2.1, 9.0] if name == "log" else [-9.0, -1.7, -0.2, 0.3, 2.1, 9.0])
    exact = np.array([float(exact_activation(activation, each)) for each in z])
    double = pytest.approx(exact, rel=1e-12, abs=1e-13)
    single = pytest.approx(exact, rel=1e-5, abs=1e-6)
    network = gn.Network.from_units(1, [gn.Unit(activation, 0.0, {0: 1.0})], 1)
    x = z[:, None]
    assert network(x)[:, 0] == double

    low, high = ranges.value_range(activation, z, z)
    assert (low <= exact).all() and (exact <= high).all()
    assert low == pytest.approx(high, abs=1e-9)
    for ending in (".c", ".glsl", ".onnx"):
        with np.errstate(all="ignore"):
            emulated = emulate(network, x.astype(np.float32), ending)
        assert emulated.dtype == np.float32 and emulated[:, 0] == single

    gn.export(network, tmp_path / "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    assert [predict(row)[0] for row in x] == double
    far = [[-1e3], [1e3]]
    np.testing.assert_allclose(list(map(predict, far)), network(far), atol=1e-290)

    expression = network.to_sympy()
    symbol = sympy.Symbol(network.columns[0])
    assert [float(expression.subs(symbol, each)) for each in z.tolist()] == double

    gn.export(network, tmp_path / "model.onnx", dtype="float64")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {session.get_inputs()[0].name: x})[0][:, 0] == double

    function = activation.function
    assert function.latex or function.latex_definition
    if function.inverse is not None:
        assert function.inverse.function(exact[z > 0]) == pytest.approx(z[z > 0])
