import json
import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from references import exact_outputs, random_network, run_program

import grownets as gn
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.surgery import without_dead_units
from grownets.models.target import Target


@pytest.fixture(scope="module")
def models(concrete, penguins, concrete_network, penguin_network):
    """Models of every kind, each with rows to try that include gaps and far-off values."""
    mixes = concrete.x[:40] * np.linspace(-0.2, 2, 40)[:, None]
    mixes[::7, 3] = np.nan
    left = Piece(np.array([0.5, 0]), np.array([[0, 0], [2, 1]]), np.array([[1.0], [-3.0]]))
    right = Piece(np.zeros(2), np.array([[0, 1]]), np.array([[2.0]]))
    pieces = gn.Polynomial(
        encoding=Encoding.plain(2),
        target=Target.plain(1),
        body=Split(0, 0.1, left, Split(1, -0.2, right, left)),
        link=Link((gn.Activation("tanh", scale=2.0, offset=1.0),)),
    )
    with mock.patch("grownets.deconstruction.formulas.search._WORK", 1e8):
        formula = gn.deconstruct(penguin_network)
    return [
        (concrete_network, mixes),
        (gn.deconstruct(concrete_network, terms=12), mixes),
        (gn.taylor(concrete_network, 2), mixes),
        (penguin_network, penguins.x[:20]),
        (formula, penguins.x[:20]),
        (pieces, np.random.default_rng(0).uniform(-1, 1, (30, 2))),
    ]


def test_layers_match_numpy():
    rng = np.random.default_rng(0)
    first, second, bias = rng.normal(size=(3, 9)), rng.normal(size=(9, 4)), rng.normal(size=9)
    network = gn.Network.from_layers([first, second], [bias, None], ["tanh", "softmax"])
    x = rng.normal(size=(40_000, 3))
    weights = np.exp(np.tanh(x @ first + bias) @ second)
    np.testing.assert_allclose(network(x), weights / weights.sum(1, keepdims=True), rtol=1e-12)
    assert (network.hidden_units, network.depth, network.parameters) == (9, 1, 27 + 9 + 36)


@pytest.mark.parametrize("seed", range(10))
def test_any_graph_matches_mpmath_with_and_without_dead_units(seed):
    rng = np.random.default_rng(seed)
    network, x = random_network(rng, 3, 8, 2, density=0.3), rng.normal(size=(4, 3))
    exact = np.array([exact_outputs(network, row) for row in x], dtype=float)
    lean = without_dead_units(network)
    np.testing.assert_allclose([network(x), lean(x)], [exact, exact], atol=1e-13)
    hidden = np.arange(lean.hidden_units)
    assert np.isin(hidden + 3, lean.source).all() and np.isin(hidden, lean.receiver).all()


def test_operations_are_counted_by_hand():
    network = gn.Network.from_layers(
        [np.full((2, 4), 0.5), np.full((4, 1), 2)], None, ["sigmoid"] * 2
    )
    assert network.operations == 12 + 7 + 5
    # 1 + x*(a + b*x + c*y) + y*(d + e*y)
    assert gn.taylor(network, 2).operations == 5 + 5


def test_the_program_computes_the_model(models):
    for model, x in models:
        np.testing.assert_allclose([run_program(model.program, row) for row in x], model(x), 1e-9)


def test_files_reload_to_identical_models(models, tmp_path):
    for model, x in models:
        model.save(tmp_path / "model.json")
        loaded = gn.load(tmp_path / "model.json")
        np.testing.assert_array_equal(loaded(x), model(x))
        assert (loaded.to_json(), str(loaded)) == (model.to_json(), str(model))
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("source", lambda values: [99, *values[1:]]),
        ("weight", lambda values: [math.nan, *values[1:]]),
        ("weight", lambda values: values[1:]),
        ("start", lambda values: values[::-1]),
        ("activations", lambda values: [{"name": "eval"}] * len(values)),
        ("target", lambda values: None),
    ],
)
def test_a_damaged_file_is_refused(concrete_network, tmp_path, field, change):
    document = json.loads(concrete_network.to_json())
    document["model"][field] = change(document["model"][field])
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(gn.InputError, match="damaged"):
        gn.load(tmp_path / "bad.json")


def test_a_newer_file_says_to_upgrade(concrete_network, tmp_path):
    document = json.loads(concrete_network.to_json()) | {"version": 999}
    (tmp_path / "new.json").write_text(json.dumps(document))
    with pytest.raises(gn.InputError, match="upgrade"):
        gn.load(tmp_path / "new.json")


def test_only_positive_skewed_columns_are_logged(concrete_network):
    assert [each.name for each in concrete_network.encoding.columns if each.logged] == ["age"]


def test_scaling_is_folded_into_the_count():
    network = gn.Network.from_layers([[[2.0]]], None, ["identity"])
    scaled = replace(network, encoding=Encoding((Column("a", shift=3.0, scale=4.0),)))
    assert (network.parameters, scaled.parameters, scaled([[5.0]])[0, 0]) == (1, 2, 1.0)


def test_predict_goes_by_name_and_warns_outside(penguins, penguin_network):
    table = penguins.frame().iloc[:3, ::-1].assign(extra=1)
    assert penguin_network.predict(table).tolist() == ["Adelie"] * 3
    table.loc[0, "island"], table.loc[1, "body_mass_g"] = "Atlantis", 1e4
    assert penguin_network.outside(table).tolist() == [True, True, False]
    with pytest.warns(UserWarning, match="2 of 3 rows.*island, body_mass_g"):
        penguin_network.predict(table)
    with pytest.raises(gn.InputError, match="lacks 'island'"):
        penguin_network.predict(pd.DataFrame({"a": [1]}))


def test_models_are_immutable_and_check_shapes(concrete_network):
    with pytest.raises(ValueError, match="read-only"):
        concrete_network.weight[0] = 1
    with pytest.raises(gn.InputError, match=r"\(rows, 8\), not \(2, 3\)"):
        concrete_network(np.ones((2, 3)))
