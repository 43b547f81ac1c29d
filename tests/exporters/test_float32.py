"""Float32 exports agree with their model in compiled C, GLSL and onnxruntime, or are refused."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import call_c, compile_c, compile_glsl, onnx_session, run_c, run_onnx
from numpy.polynomial import Chebyshev
from references import random_layers

import grownets as gn
from grownets._util.files import spreadsheet_csv
from grownets.exporters.emulation import emulate
from grownets.models.domain import Domain
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.target import Target

ENDINGS = [".c", ".glsl", ".onnx"]


def polynomial(body, low, high, column=None, holds=True):
    return gn.Polynomial(
        encoding=Encoding((column or Column("t"),)),
        target=Target.plain(1),
        domain=Domain(gn.Box([low], [high])),
        body=body,
        link=Link.plain(1),
        holds_inputs=holds,
    )


def series(coefficients, shift=0.0):
    return Piece([shift], np.arange(len(coefficients))[:, None], np.c_[coefficients])


def multiplied_out(degree, low, high):
    wave = Chebyshev.basis(degree, [low, high]).convert(kind=np.polynomial.Polynomial)
    return polynomial(series(wave.coef), low, high)


def network(centre, radius, hidden=4, inputs=2, size=1.0):
    """As training leaves it, with the inputs' scaling in the encoding."""
    layers = random_layers(np.random.default_rng(0), [inputs, hidden, 1], ["tanh", "identity"])
    columns = [Column(f"t{at}", shift=centre, scale=radius) for at in range(inputs)]
    return replace(
        layers,
        activations=(*layers.activations[:-1], gn.Activation("identity", scale=size)),
        encoding=Encoding(tuple(columns)),
        domain=Domain(gn.Box([centre - radius] * inputs, [centre + radius] * inputs)),
    )


def run(models, folder, ending, rows):
    """Each model's outputs for its rows, from the exported file."""
    paths = {name: folder / f"{name}{ending}" for name in models}
    for name, path in paths.items():
        gn.export(models[name], path, "float32")
    if ending == ".onnx":
        return {
            name: onnx_session(path, optimised=True).run(None, {"x": rows[name].astype("f")})[0]
            for name, path in paths.items()
        }
    library = (compile_c if ending == ".c" else compile_glsl)(list(paths.values()))
    return {name: call_c(library[name], rows[name], 1, "float32")[0] for name in models}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_float32_would_spoil_is_centred_and_rescaled(tmp_path, ending):
    cubic = series([-1e6, 3e4, -300, 1])
    models = {
        "cubic": polynomial(cubic, 99, 101),
        "channels": multiplied_out(12, 1, 250),
        "ripples": multiplied_out(24, -1, 1),
        "tiny_coefficients": multiplied_out(6, 1e9, 3e9),
        "huge_coefficients": multiplied_out(6, 1e-9, 3e-9),
        "pieces": polynomial(Split(0, 100.0, cubic, series([0, 2, 1], 100)), 99, 101),
        "logged": polynomial(cubic, np.exp(-1), np.exp(1), Column("t", log_floor=0.1)),
        "years": network(2000, 1),
        "folded_years": network(2000, 1).folded,
        "wide_years": network(2000, 1, hidden=30, inputs=12),
        "tiny_weights": network(0, 1e37, size=1.0),
    }
    models["logged"] = replace(models["logged"], body=series([-1e9, 3e6, -3e3, 1], -1000))
    boxes = {name: model.domain.box for name, model in models.items()}
    models["unbounded_cubic"] = replace(models["cubic"], domain=None, holds_inputs=False)
    boxes["unbounded_cubic"] = boxes["cubic"]
    rng = np.random.default_rng(1)
    rows = {name: rng.uniform(box.low, box.high, (500, len(box))) for name, box in boxes.items()}
    for name, y in run(models, tmp_path, ending, rows).items():
        expected = models[name](rows[name])
        assert np.abs(y - expected).max() < 1e-3 * np.ptp(expected), name


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (network(1.7e9, 300), "column 't.' runs from 1699999700 to 1700000300.* steps of 128"),
        (network(1.7e9, 300, hidden=30, inputs=12), "steps of 128"),
        (replace(network(1.7e9, 300, inputs=1).folded, domain=None), "steps of 128.*no domain"),
        (polynomial(series([0, 1], 1.7e9), 1.7e9, 1.7e9 + 600), "column 't'.* steps of 128"),
        (polynomial(Split(0, 1.7e9 + 300, series([0]), series([1])), 1.7e9, 1.7e9 + 600), "128"),
        (polynomial(series([1.7e9, 1]), 0, 600), "output 'y'.* steps of 128"),
        (network(0, 1e-50), "column 't.'.* does not fit in float32"),
        (network(0, 1e50), "column 't.'.* does not fit in float32"),
        (network(0, 1, size=1e-50), "output 'y'.* does not fit in float32"),
        (
            replace(polynomial(series([0, 1e-50]), 0, 1), link=Link((gn.Activation("tanh"),))),
            "output 'y'.* does not fit in float32",
        ),
        (network(0, 1, size=1e50), "output 'y'.* does not fit in float32"),
    ],
)
def test_what_float32_cannot_hold_is_refused_with_its_cause(tmp_path, ending, model, cause):
    with pytest.raises(gn.InputError, match=cause):
        gn.export(model, tmp_path / f"model{ending}", "float32")
    assert not list(tmp_path.iterdir())


def test_an_ordinary_network_without_a_domain_is_checked_near_the_origin(tmp_path):
    """Its two units are nearly parallel, so both are at zero only very far away."""
    weights = [[[1.0, 1.0], [1.0, 1.01]], [[1.0], [1.0]]]
    model = gn.Network.from_layers(weights, [[50.0, -50.0], [0.0]], ["relu", "identity"])
    gn.export(model, tmp_path / "model.c", "float32")
    y = run_c(tmp_path / "model.c", [[0.5, 0.25]], 1, "float32")[0]
    assert y == pytest.approx(50.75, rel=1e-6)


@pytest.mark.parametrize("hidden", [4, 200])
def test_float64_keeps_the_digits_of_an_input_far_from_zero(tmp_path, hidden):
    model = network(1.7e15, 300, hidden)
    x = 1.7e15 + np.random.default_rng(0).uniform(-300, 300, (20, 2))
    for ending in (".c", ".onnx", ".tex"):
        gn.export(model, tmp_path / f"clock{ending}")
    assert run_c(tmp_path / "clock.c", x, 1)[0] == pytest.approx(model(x), abs=1e-12)
    assert run_onnx(tmp_path / "clock.onnx", x) == pytest.approx(model(x), abs=1e-12)
    assert r"(x_{1} - 1.7 \cdot 10^{15})" in (tmp_path / "clock.tex").read_text()


def test_each_format_is_checked_with_its_own_functions(tmp_path):
    """GLSL's tanh is built from exp, and loses the digits of a tiny argument."""
    faint = gn.Network.from_layers([[[1e-7]], [[1e7]]], None, ["tanh", "identity"])
    faint = replace(faint, domain=Domain(gn.Box([-1], [1])))
    gn.export(faint, tmp_path / "faint.c", "float32")
    assert run_c(tmp_path / "faint.c", [[0.3]], 1, "float32")[0] == pytest.approx(0.3)
    with pytest.raises(gn.InputError, match="cancels"):
        gn.export(faint, tmp_path / "faint.glsl")


def test_harmless_extremes_are_written_as_they_are(tmp_path):
    denormal = gn.Network.from_layers([[[1.0], [1e-44]]], None, ["tanh"])
    saturated = gn.Network.from_layers([[[1.0]]], [[15.0]], ["sigmoid"])
    for model in (
        denormal,
        replace(saturated, domain=Domain(gn.Box([-1], [1]))),
        gn.Network.from_layers([[[1e-3]]], [[1e4]], ["identity"]),
        polynomial(series([0.1]), 1.7e9, 1.7e9 + 600),
        network(1.7e9, 1e9),
    ):
        gn.export(model, tmp_path / "model.c", "float32")
        assert "centred" not in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize("hidden", [4, 200])
def test_the_check_rounds_as_compiled_code_does(tmp_path, hidden):
    model = random_layers(np.random.default_rng(0), [3, hidden, 2], ["relu", "identity"])
    x = np.random.default_rng(1).normal(size=(50, 3)).astype("f")
    gn.export(model, tmp_path / "model.c", "float32")
    y = run_c(tmp_path / "model.c", x, 2, "float32")[0]
    assert (y == emulate(model, x, ".c")).all()
    assert (y != model(x).astype("f")).any()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_limit_or_fill_in_on_a_threshold_picks_the_models_piece(tmp_path, ending):
    def step(threshold):
        return Split(0, threshold, series([1.0]), series([5.0]))

    # 0.1 rounds up in float32, and 0.7 rounds down.
    models = {
        "top": polynomial(step(0.1), 0, 0.1),
        "bottom": polynomial(step(0.1), 0.1, 1),
        "past_bottom": polynomial(step(0.7 - 1e-12), 0.7, 1),
        "fill_at": polynomial(step(0.1), 0, 1, Column("t", fill=0.1)),
        "fill_past": polynomial(step(0.7), 0, 1, Column("t", fill=0.7 + 1e-12)),
        "log_floor": polynomial(step(np.log(0.1) + 1e-12), -1, 1, Column("t", log_floor=0.1)),
    }
    x = np.float32([[-2], [0], [0.1], [0.7], [2], [np.nan]])
    rows = {name: x if name.startswith("fill") else x[:-1] for name in models}
    for name, y in run(models, tmp_path, ending, rows).items():
        assert y.tolist() == models[name](rows[name]).tolist(), name


def test_an_input_that_rounds_across_a_split_on_the_edge_is_outside(tmp_path):
    formula = polynomial(Split(0, 0.1, series([0, 1]), series([5.0])), 0, 0.1, holds=False)
    gn.export(formula, tmp_path / "edge.c", "float32")
    x = np.float32([[0.1], [np.nextafter(np.float32(0.1), 0)]])
    y, outside = run_c(tmp_path / "edge.c", x, 1, "float32")
    assert y.tolist() == formula(x).tolist()
    assert outside.tolist() == [1, 0]


def test_the_header_gives_the_difference_that_was_seen(tmp_path):
    formula = multiplied_out(12, 1, 250)
    gn.export(formula, tmp_path / "wave.c", "float32")
    stated = re.search(r"from the model \(sampled\): (.*)\.", (tmp_path / "wave.c").read_text())
    x = np.linspace(1, 250, 2000)[:, None]
    seen = np.abs(run_c(tmp_path / "wave.c", x, 1, "float32")[0] - formula(x)).max()
    assert seen / 2 < float(stated[1]) < 3 * seen


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nothing_written_depends_on_numpys_print_options(tmp_path, penguin_network, dtype):
    def everything(model):
        files = [tmp_path / f"model{ending}" for ending in (*ENDINGS, ".py", ".tex")]
        for path in files:
            gn.export(model, path, dtype)
        return [*(path.read_bytes() for path in files), str(model), model.to_json()]

    wide = network(0, 1 / 3, hidden=30, inputs=12)
    for model in (penguin_network, wide, multiplied_out(5, 1 / 3, 1)):
        expected = everything(model)
        with np.printoptions(legacy="1.13", precision=2, suppress=True, threshold=1, sign="+"):
            assert everything(model) == expected


def test_csv_keeps_every_digit_under_numpys_legacy_print_mode():
    frame = pd.DataFrame({"double": [1 / 3], "single": np.float32([1 / 3])})
    with np.printoptions(legacy="1.13"):
        assert spreadsheet_csv(frame) == "double,single\n0.3333333333333333,0.33333334\n"


def test_a_linear_network_without_a_domain_is_refused_for_a_far_offset(tmp_path):
    elapsed = gn.Network.from_layers([[[1.0]]], [[-1.7e9]], ["identity"])
    with pytest.raises(gn.InputError, match=r"steps of 128.*no domain"):
        gn.export(elapsed, tmp_path / "elapsed.c", dtype="float32")
    pascals = gn.Network.from_layers([[[1.0]]], [[101_325.0]], ["identity"])
    gn.export(pascals, tmp_path / "pascals.c", dtype="float32")
