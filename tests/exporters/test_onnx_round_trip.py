"""An ONNX export loads as its model, and an edited one as what onnxruntime computes."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from exported import run_onnx
from onnx import helper, numpy_helper
from references import random_layers

import grownets as gn
from grownets.models.domain import Domain
from grownets.models.encoding import MISSING, Column, Encoding
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.target import Target

COLUMNS = (
    Column("dose", fill=3.0, log_floor=0.5, shift=1.0, scale=2.0),
    Column("site", ("north", "east", "south"), (0, 2, MISSING)),
    Column("depth", fill=0.25),
)
GRID = [[-1, 0.7, 9, np.nan], [0, 1, 2, np.nan], [-1, 0.5, np.nan]]
X = np.stack(np.meshgrid(*GRID), axis=-1).reshape(-1, 3)
DOMAIN = Domain(gn.Box([0.5, 0, -1], [9, 2, 1]))


def classifier(hidden=(4,), activation="tanh"):
    kinds = [activation] * len(hidden) + ["softmax"]
    layers = random_layers(np.random.default_rng(0), [5, *hidden, 3], kinds)
    target = Target(("kind",), ("a", "b", "c"))
    return replace(layers, encoding=Encoding(COLUMNS), target=target, domain=DOMAIN)


def formula(split=True):
    piece = Piece(np.zeros(5), np.eye(5, dtype=int), np.c_[[1.5, 2, 3, 4, 5]])
    square = Piece(np.ones(5), 2 * np.eye(5, dtype=int), np.ones((5, 1)))
    return gn.Polynomial(
        encoding=Encoding(COLUMNS),
        target=Target(("yield",)),
        domain=DOMAIN,
        body=Split(4, 0.3, piece, square) if split else piece,
        link=Link.plain(1),
        holds_inputs=True,
    )


def edited(model, folder, edit, dtype="float64"):
    path = folder / "model.onnx"
    gn.export(model, path, dtype)
    proto = onnx.load(path)
    edit(proto)
    onnx.save(proto, path)
    return path


def replacing(old, new):
    def edit(proto):
        (tensor,) = (
            each
            for each in proto.graph.initializer
            if numpy_helper.to_array(each).tolist() == old and not each.dims
        )
        tensor.CopyFrom(numpy_helper.from_array(np.float64(new), tensor.name))

    return edit


def scale_weights(proto):
    tensor = next(each for each in proto.graph.initializer if len(each.dims) == 2)
    tensor.CopyFrom(numpy_helper.from_array(2 * numpy_helper.to_array(tensor), tensor.name))


def swap_activation(proto):
    next(node for node in proto.graph.node if node.op_type == "Tanh").op_type = "Relu"


def drop_softmax(proto):
    next(node for node in proto.graph.node if node.op_type == "Softmax").op_type = "Identity"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_export_loads_as_the_same_model(tmp_path, dtype, penguins, penguin_network):
    trained = replace(penguin_network, domain=replace(penguin_network.domain, mixture=None))
    for model in (classifier(activation="gelu"), formula(), trained):
        gn.export(model, tmp_path / "model.onnx", dtype)
        assert gn.load(tmp_path / "model.onnx").to_json() == model.to_json()


def test_the_file_holds_no_summary_of_the_training_rows(tmp_path, penguin_network):
    gn.export(penguin_network, tmp_path / "model.onnx")
    assert b"mixture" not in (tmp_path / "model.onnx").read_bytes()


def test_a_large_network_is_read_from_its_graph(tmp_path):
    model = classifier(hidden=(150, 150))
    gn.export(model, tmp_path / "model.onnx")
    loaded = gn.load(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").stat().st_size < 9 * len(model.weight)
    assert (loaded.encoding, loaded.target) == (model.encoding.unscaled, model.target)
    assert loaded(X) == pytest.approx(model(X), abs=1e-12)


@pytest.mark.parametrize(
    "edit",
    [
        scale_weights,
        swap_activation,
        replacing(3.0, 7.0),
        replacing(0.5, 0.1),
        replacing(2.0, 1.0),
    ],
)
def test_an_edited_network_loads_as_its_graph_computes(tmp_path, edit):
    model = classifier()
    path = edited(model, tmp_path, edit)
    loaded = gn.load(path)
    assert loaded(X) == pytest.approx(run_onnx(path, X), abs=1e-12)
    assert np.abs(loaded(X) - model(X)).max() > 1e-3
    assert (loaded.columns, loaded.target) == (model.columns, model.target)
    assert loaded.encoding.columns[1].levels == ("north", "east", "south")


def test_outputs_that_are_no_longer_probabilities_lose_their_classes(tmp_path):
    path = edited(classifier(), tmp_path, drop_softmax)
    assert gn.load(path)(X) == pytest.approx(run_onnx(path, X), abs=1e-9)
    assert gn.load(path).classes is None


def test_the_record_never_overrules_the_graph(tmp_path):
    def forge(proto):
        properties = {entry.key: entry.value for entry in proto.metadata_props}
        other = classifier(activation="relu").to_json()
        helper.set_model_props(proto, properties | {"grownets.model": other})

    for edit in forge, lambda proto: proto.ClearField("metadata_props"):
        loaded = gn.load(edited(classifier(), tmp_path, edit))
        assert loaded(X) == pytest.approx(classifier()(X), abs=1e-12)


def test_a_network_that_onnxruntime_optimised_keeps_its_values_and_names(tmp_path):
    gn.export(classifier(), tmp_path / "model.onnx", "float32")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(str(tmp_path / "model.onnx"), options)
    loaded = gn.load(tmp_path / "optimised.onnx")
    assert loaded(X) == pytest.approx(run_onnx(tmp_path / "optimised.onnx", X), abs=1e-6)
    assert (loaded.columns, loaded.classes) == (("dose", "site", "depth"), ("a", "b", "c"))


def test_an_edited_formula_loads_as_its_graph_computes_or_is_refused(tmp_path):
    path = edited(formula(split=False), tmp_path, replacing(1.5, -4.0))
    assert gn.load(path)(X) == pytest.approx(run_onnx(path, X), abs=1e-12)
    assert gn.load(path).target.names == ("yield",)
    with pytest.raises(gn.InputError, match="edited after the export"):
        gn.load(edited(formula(), tmp_path, replacing(1.5, -4.0)))


@pytest.mark.parametrize("edit", [lambda proto: None, scale_weights])
def test_outputs_are_picked_by_their_names(tmp_path, edit):
    model = replace(classifier(), softmax=False, target=Target(("p", "q", "r")))
    path = edited(model, tmp_path, edit)
    assert gn.load(path, outputs=["r", "p"])(X) == pytest.approx(run_onnx(path, X)[:, [2, 0]])
