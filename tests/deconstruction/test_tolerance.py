import json
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
from references import random_layers
from scipy.optimize import linprog

import grownets as gn
from grownets.deconstruction.certified.bands import bands
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.optim.minimax import LOOSE, sharpened, solve

SQUARE = gn.Box([-1, -1], [1, 1])
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 201)] * 2), axis=-1).reshape(-1, 2)


def checked(network, tolerance, box=SQUARE, x=GRID):
    """The formula, once its claims have held at the points x."""
    formula = gn.deconstruct(network, domain=box, tolerance=tolerance, form="polynomial")
    worst = np.abs(network(x) - formula(x)).max(axis=0)
    assert formula.error.met and formula.error.box == box
    for seen, error in zip(worst, formula.error.by_output, strict=True):
        assert max(seen, error.seen) <= error.proven <= error.tolerance
    return formula


def test_the_least_worst_error_matches_linear_programming():
    x = np.linspace(-1, 1, 400)
    values, y = x ** np.arange(6)[:, None], np.abs(x - 0.2)
    band = bands(Link.plain(1), y[:, None], np.ones(1))[0]
    found = sharpened(values, band, solve(values, band, np.zeros(6), LOOSE))
    rows = np.c_[np.vstack([values.T, -values.T]), -np.ones(800)]
    best = linprog([0] * 6 + [1], rows, np.append(y, -y), bounds=(None, None)).fun
    assert found.worst == pytest.approx(np.abs(found.coefficients @ values - y).max())
    assert found.least <= best <= found.worst < 1.01 * best


def test_each_output_has_its_own_tolerance():
    network = random_layers(np.random.default_rng(0), [2, 8, 2], ["tanh", "identity"])
    spread = np.ptp(network(GRID), axis=0)
    loose, tight = checked(network, [0.2, "5%"]), checked(network, "0.1%")
    assert [each.tolerance for each in loose.error.by_output] == pytest.approx(
        [0.2, spread[1] / 20], rel=1e-3
    )
    assert [each.tolerance for each in tight.error.by_output] == pytest.approx(
        spread / 1000, rel=1e-3
    )
    assert loose.parameters < tight.parameters
    assert tight.to_json() == checked(network, "0.1%").to_json()


@pytest.mark.parametrize(
    "last",
    [
        "tanh",
        "sigmoid",
        "relu",
        "softplus",
        "exp",
        "clip",
        gn.Activation("tanh", scale=-3, offset=1),
    ],
)
def test_a_last_function_is_kept_where_it_is_cheaper(last):
    network = gn.Network.from_layers([[[3.0], [-2.0]]], [[0.5]], [last])
    for formula in (checked(network, 1e-3), gn.deconstruct(network, domain=SQUARE, terms=3)):
        assert formula.link == network.link and formula.parameters == 3
        assert np.abs(formula(GRID) - network(GRID)).max() < 1e-3


def test_a_link_is_found_before_a_scaling_layer_and_dropped_where_it_is_idle():
    network = gn.Network.from_layers([[[3.0], [-2.0]], [[8.0]]], [[0], [-4]], ["sigmoid", "linear"])
    assert checked(network, "1%").link.activations == (
        gn.Activation("sigmoid", scale=8, offset=-4),
    )
    gentle = gn.Network.from_layers([[[0.01], [0.02]]], None, ["tanh"])
    assert checked(gentle, "1%").link == Link.plain(1)


def test_probabilities_stay_probabilities():
    rng = np.random.default_rng(1)
    weights = [rng.normal(size=(2, 5)), 2 * rng.normal(size=(5, 3))]
    formula = checked(gn.Network.from_layers(weights, None, ["tanh", "softmax"]), 0.03)
    np.testing.assert_allclose(formula(GRID).sum(axis=1), 1)


@pytest.mark.parametrize("middle", range(3))
def test_the_class_between_the_others_needs_no_score(middle):
    weights = [[[1.0], [0.5]], np.roll([[0.0, 40, -40]], middle)]
    biases = [None, np.roll([0.0, -8, -8], middle)]
    formula = checked(gn.Network.from_layers(weights, biases, ["tanh", "softmax"]), 0.05)
    assert formula.coefficients(middle) == {} and formula.parameters <= 8


def test_a_kink_gets_two_pieces(tmp_path):
    network = gn.Network.from_layers(
        [[[1, 0], [0, 1]], [[1], [0.5]]], [[-0.3, 5], [0]], ["abs", "linear"]
    )
    formula = checked(network, 0.01)
    assert formula.pieces == 2 and formula.parameters <= 7 and "if x1 <= 0.3" in str(formula)
    formula.save(tmp_path / "pieces.json")
    assert (gn.load(tmp_path / "pieces.json")(GRID) == formula(GRID)).all()


def test_the_proof_leads_the_fit_to_a_spike():
    units = [gn.Unit("hat", -0.3137e5, {0: 1e5}), gn.Unit("identity", 0, {0: 1, 1: 1})]
    network, x = gn.Network.from_units(1, units, 1), np.linspace(0.3136, 0.3138, 2001)[:, None]
    assert network(x).max() > 1.3 and checked(network, 0.05, gn.Box([-1], [1]), x).pieces > 2


def test_a_network_of_categories_gets_a_term_for_each_level_that_matters():
    network = gn.Network.from_layers([[[1.0], [-2.0], [0.3]], [[5.0]]], None, ["sin", "linear"])
    kind = Column("kind", ("a", "b", "c"), (0, 1, 2))
    network = replace(network, encoding=Encoding((kind,)))
    assert checked(network, "1%", gn.Box([0], [2]), [[0], [1], [2]]).parameters == 3


def test_an_input_without_width_is_a_constant():
    network = random_layers(np.random.default_rng(3), [3, 5, 1], ["tanh", "identity"])
    formula = checked(network, 0.01, gn.Box([-1, 0.4, -1], [1, 0.4, 1]), np.insert(GRID, 1, 0.4, 1))
    assert formula.used_features == [0, 2]
    point = np.array([[0.1, 0.2, 0.3]])
    assert checked(network, "1%", gn.Box(point[0], point[0]), point).parameters == 1


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, "much", "0%", [0.1, 0.1], True, [[0.1]]])
def test_bad_tolerances_are_refused(tolerance):
    network = gn.Network.from_layers([[[1.0], [1.0]]], None, ["tanh"])
    with pytest.raises(gn.InputError, match="tolerance"):
        gn.deconstruct(network, domain=SQUARE, tolerance=tolerance)


def test_the_command_gives_a_verdict(command):
    random_layers(np.random.default_rng(4), [2, 12, 1], ["tanh", "identity"]).save("n.json")
    start = ("deconstruct", "n.json", "--box=-1:1,-1:1", "--out=f.json", "--form=polynomial")
    start += ("--tolerance",)
    done = command(*start, "2%")
    assert done.status == 0 and "is cheaper" in done.out and "is proven everywhere" in done.out
    printed = float(done.out.split("proven at most ")[1].split(",")[0])
    assert gn.load("f.json").error.proven <= printed <= gn.load("f.json").error.tolerance
    assert f"proven at most {printed:g}" in command("show", "f.json").out
    assert "not cheaper" in command(*start, "1e-4").out
    assert "leave out --terms" in command(*start, "1%", "--terms", 3).err

    missed = command(*start, "1e-9", "--seconds", 0, "--json")
    figures, saved = json.loads(missed.out), gn.load("f.json").error
    assert missed.status == 1 and saved.met is False
    assert 1e-9 < figures["seen"] == saved.seen < figures["proven"] == saved.proven

    series = json.loads(command(*start[:3], "--taylor", 2, "--prove", "--json").out)
    assert series["seen"] <= series["proven"] <= 1.25 * series["seen"]


def test_ctrl_c_saves_the_best_formula_with_a_true_bound(command, monkeypatch):
    network = random_layers(np.random.default_rng(4), [2, 12, 1], ["relu", "identity"])
    network.save("n.json")
    monkeypatch.setattr(
        sys.modules["grownets.cli.deconstruct"],
        "occasional_notes",
        lambda: lambda _: signal.raise_signal(signal.SIGINT),
    )
    start = ("deconstruct", "n.json", "--box=-1:1,-1:1", "--out=f.json", "--tolerance=1e-7")
    assert command(*start, "--form=polynomial").status == 130
    formula = gn.load("f.json")
    assert formula.error.met is False
    assert np.abs(network(GRID) - formula(GRID)).max() <= formula.error.proven
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_real_controller(shared):
    network = gn.load(shared / "networks/onnx/reachnn_b1_sigmoid.onnx")
    assert checked(network, "1%").parameters <= 20


def test_splits_nest_only_so_deep():
    body = piece = Piece(np.zeros(1), [[0]], [[1.0]])
    for _ in range(64):
        body = Split(0, 0.0, piece, body)
    with pytest.raises(gn.InputError, match="limit of 64"):
        Split(0, 0.0, body, piece)
