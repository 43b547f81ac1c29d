import ctypes
import runpy
from dataclasses import replace

import numpy as np
import pytest

import grownets as gn
from grownets.models.domain import Domain
from grownets.models.encoding import Column, Encoding
from grownets.models.target import Target
from tests.exported import compile_c

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (30, 2))
CELL = gn.Network.from_layers(
    [RNG.normal(size=(4, 4)) / 2, RNG.normal(size=(4, 5)) / 2], None, ["tanh", "linear"]
)
CHOOSER = replace(
    gn.Recurrent.of(CELL, states=2),
    encoding=Encoding((Column("s1", shift=0.5, scale=2.0), Column("b"))),
    target=Target(("action",), (0, 1, 2)),
    softmax=True,
    domain=Domain(gn.Box([-1, -1], [1, 1])),
)
# Each value of its state is a copy of the one before, so none may be overwritten early.
DELAY = gn.Recurrent.of(
    gn.Network.from_units(4, [gn.Unit("linear", 0.0, {node: 1.0}) for node in (3, 0, 2)], 3), 2
)
MODELS = [CHOOSER, DELAY, gn.Recurrent.of(gn.Network.from_layers([[[1], [2]]], None, ["tanh"]), 0)]


@pytest.mark.parametrize("model", MODELS)
def test_python_follows_the_sequence(model, tmp_path):
    gn.export(model, tmp_path / "policy.py")
    module = runpy.run_path(str(tmp_path / "policy.py"))
    state = module["initial_state"]()
    np.testing.assert_allclose([module["predict"](row, state) for row in X], model(X), atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
def test_c_follows_the_sequence(model, dtype, tolerance, tmp_path):
    gn.export(model, tmp_path / "policy.c", dtype=dtype)
    step = compile_c([tmp_path / "policy.c"]).policy
    step.argtypes = [ctypes.c_void_p] * 3
    y = np.zeros((len(X), model.outputs), dtype)
    state = np.zeros(model.states, dtype)
    for row, out in zip(X.astype(dtype), y, strict=True):
        assert step(row.ctypes.data, out.ctypes.data, state.ctypes.data) == 0
    np.testing.assert_allclose(y, model(X), atol=tolerance)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: gn.export(model, "model.onnx"),
        lambda model: gn.export(model, "model.glsl"),
        lambda model: gn.export(model, "model.tex"),
        lambda model: gn.prove(model, model, model.domain.box),
        lambda model: model.to_sympy(),
        gn.flatten,
        gn.taylor,
        gn.deconstruct,
        lambda model: gn.analyze(model, gn.load_problem("xor")),
    ],
)
def test_what_needs_a_feed_forward_model_says_so(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gn.InputError, match="a recurrent"):
        call(CHOOSER)
    assert not list(tmp_path.iterdir())
