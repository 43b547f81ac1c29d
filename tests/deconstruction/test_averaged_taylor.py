import math
from itertools import product

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from references import exact_outputs, random_layers

import grownets as gn
from grownets.cli import main
from grownets.deconstruction.taylor.choosing import best_series
from grownets.deconstruction.taylor.moments import Moments
from grownets.models.domain import Domain


def _box(mean, spread):
    half = math.sqrt(3) * np.array(spread)
    return gn.Box(mean - half, mean + half)


@pytest.mark.parametrize("name", ["relu", "tanh", "hat", "clip", "elu", "exp", "sin"])
@pytest.mark.parametrize("spread", [0.7, 4.0])
def test_the_residual_is_orthogonal_to_each_power_by_mpmath(name, spread):
    network = gn.Network.from_layers([[[1.0]], [[2.0]]], [[0.1], [0.5]], [name, "linear"])
    found = gn.taylor(network, 3, average=True, domain=_box([0.3], [spread])).coefficients()
    edges = sorted({*range(-36, 61, 12), -4, 4, -1.1, -0.1, 0.9})
    for power in (2, 3):
        expected = mp.quad(
            lambda x, k=power: (
                exact_outputs(network, [x])[0] * (x - 0.3) ** k * mp.npdf(x, 0.3, spread)
            ),
            edges,
            method="gauss-legendre",
        )
        moments = {
            j: spread ** (j + power) * math.prod(range(j + power - 1, 0, -2))
            for j in range(power % 2, 4, 2)
        }
        given = sum(found.get((j,), 0) * moment for j, moment in moments.items())
        assert given == pytest.approx(float(expected), rel=1e-7, abs=1e-9)


def test_it_is_the_least_squares_fit_under_the_rows_gaussian():
    rng = np.random.default_rng(0)
    rows = rng.exponential(size=(300, 2)) @ [[0.6, 0.3], [0.0, 0.4]] + [1, -2]
    units = [
        gn.Unit("tanh", -1.0, {0: 1.0, 1: 0.5}),
        gn.Unit("softplus", 1.0, {0: -0.4, 1: 0.8}),
        gn.Unit("linear", 0.2, {0: 0.3, 2: 1.5, 3: -2.0}),
        gn.Unit("linear", 0.0, {1: -1.0, 3: 1.0}),
    ]
    network = gn.Network.from_units(2, units, 2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    x = np.array(list(product(nodes, nodes))) @ np.linalg.cholesky(np.cov(rows.T, ddof=0)).T
    roots = np.sqrt(np.outer(weights, weights).reshape(-1, 1))
    powers = [each for each in product(range(5), repeat=2) if sum(each) <= 4]
    design = np.prod(x[:, None] ** np.array(powers), axis=2)
    fit = np.linalg.lstsq(roots * design, roots * network(x + rows.mean(axis=0)))[0]
    series = gn.taylor(network, 4, average=True, domain=rows)
    for output in range(2):
        expected = dict(zip(powers, fit[:, output], strict=True))
        assert series.coefficients(output) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", ["tanh", "gelu", "relu"])
@pytest.mark.parametrize("spread", [1e-2, 1e-4, 1e-9, 0.0])
def test_it_tends_to_the_exact_series(name, spread):
    network = random_layers(np.random.default_rng(1), [2, 3, 1], [name, "linear"])
    exact = gn.taylor(network, 4, center=[0.4, -0.7]).coefficients()
    found = gn.taylor(network, 4, average=True, domain=_box([0.4, -0.7], [spread] * 2))
    for powers, value in found.coefficients().items():
        assert value == pytest.approx(
            exact.get(powers, 0), abs=100 * spread**2 + 1e-7 * spread + 1e-13
        )
    assert found.coefficients().keys() >= exact.keys()


def test_a_deep_relu_network_is_flattened_first():
    network = random_layers(np.random.default_rng(2), [2, 4, 4, 1], ["relu", "relu", "linear"])
    box = gn.Box([-1, -1], [1, 1])
    x = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    series = gn.taylor(network, 3, average=True, domain=box)
    assert np.mean((series(x) - network(x)) ** 2) < 0.1 * network(x).var()


def test_a_logarithm_near_its_pole_still_has_a_series():
    network = gn.Network.from_layers([[[1.0]], [[1.0]]], None, ["log", "linear"])
    x = np.linspace(1, 3, 20)[:, None]
    series = gn.taylor(network, 2, average=True, domain=gn.Box([1], [3]))
    assert series(x) == pytest.approx(np.log(x), abs=0.05)


@pytest.mark.parametrize(("outputs", "link"), [(1, "sigmoid"), (3, "softmax")])
def test_a_classifier_keeps_its_link(outputs, link):
    network = random_layers(np.random.default_rng(3), [2, 3, outputs], ["square", link])
    x = np.random.default_rng(0).normal(size=(50, 2))
    assert gn.taylor(network, 2, average=True, domain=x)(x) == pytest.approx(network(x))


def test_a_box_has_the_moments_of_its_levels_and_values():
    table = pd.DataFrame(product("abc", [0.0, 4.0], [1.0, 2.0, 7.0]), columns=["c", "two", "x"])
    problem = gn.Problem(table, np.arange(18.0), "regression")
    encoding = gn.train(problem, gn.Backprop(hidden=(1,))).network.encoding
    features = encoding.unscaled(problem.x)
    moments = Moments.of(encoding, Domain(Domain.of_rows(encoding, problem.x).box))
    expected = np.cov(features.T, ddof=0)
    expected[-1, -1] = 6**2 / 12
    assert moments.axes.T @ moments.axes + np.diag(moments.rest**2) == pytest.approx(expected)
    assert moments.mean == pytest.approx([1 / 3, 1 / 3, 1 / 3, 2, 4])


def test_the_chosen_series_has_the_best_degree_and_no_negligible_terms():
    units = [
        gn.Unit("abs", 0.0, {0: 1.0}),
        gn.Unit("tanh", 0.3, {1: 1.0, 2: 1.0}),
        gn.Unit("linear", 0.0, {1: 1.0, 3: 1.0, 4: 1e-4}),
    ]
    x = np.random.default_rng(0).normal(size=(250, 3))
    x = np.vstack([x, -x])
    flat = gn.flatten(gn.Network.from_units(3, units, 1), domain=x)
    scores = {1: 0.5, 2: 0.897, 3: 0.9, 4: 0.7, 5: math.nan}
    series = best_series(flat, x, lambda each: scores[each.degree], average=True)
    assert series.coefficients().keys() == {(0, 0, 0), (0, 1, 0), (2, 0, 0)}
    assert series([[1e6, 0, 0]]) == pytest.approx(flat(x).max())
    flat = gn.flatten(flat, domain=x + 0.1)
    exact = best_series(flat, x, lambda each: scores[each.degree], average=False)
    assert exact.coefficients() == gn.taylor(flat, 2).coefficients()


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_the_chosen_series_has_no_term_for_a_column_that_does_not_vary(value):
    x = np.random.default_rng(0).normal(size=(200, 2))
    x[:, 1] = value
    network = gn.Network.from_layers([[[1.0], [1.0]], [[1.0]]], None, ["abs", "linear"])
    flat = gn.flatten(network, domain=x)
    series = best_series(flat, x, lambda each: float(each.degree == 2), average=True)
    assert list(series.used_features) == [0] and np.corrcoef(series(x).T, flat(x).T)[0, 1] > 0.9


def test_the_command_averages_at_a_kink_and_needs_a_domain(tmp_path, capsys):
    gn.Network.from_layers([[[1.0]], [[1.0]]], None, ["relu", "linear"]).save(tmp_path / "n.json")
    command = ["deconstruct", str(tmp_path / "n.json"), "--taylor", "1", "--average"]
    with pytest.raises(SystemExit, match="2"):
        main(command)
    assert "--box" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--box=-1:1", "--out", str(tmp_path / "s.json")])
    expected = {(0,): 1 / math.sqrt(6 * math.pi), (1,): 0.5}
    assert gn.load(tmp_path / "s.json").coefficients() == pytest.approx(expected)


def test_compare_averages_unless_asked_not_to_and_keeps_the_runs_apart(tmp_path):
    x = np.random.default_rng(0).normal(size=(150, 1))
    problem = gn.Problem(x, np.tanh(4 * x[:, 0]))
    options = {"forms": "taylor", "yardsticks": [], "folds": 2, "jobs": 1, "out": tmp_path}
    averaged = gn.compare(problem, gn.Backprop(hidden=(1,)), **options)
    exact = gn.compare(problem, gn.Backprop(hidden=(1,)), average=False, **options)
    assert exact.table["score"][0] < 0 < 0.7 < averaged.table["score"][0]
