"""What `analyze` takes, and what it refuses."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import random_layers

import grownets as gn
from grownets.analysis.matching import targets_for
from grownets.models.target import Target

RNG = np.random.default_rng(0)


def test_contributions_are_an_array_with_names(grown):
    parts = grown.contributions(output=0)
    assert isinstance(parts, np.ndarray) and parts.shape == (100, 3 + len(grown.hidden))
    assert list(parts.to_frame().columns[:4]) == ["bias", "x1", "x2", "h1"]
    assert type(parts[:, 1:]) is type(parts.sum(axis=1)) is type(2 * parts) is np.ndarray
    assert pickle.loads(pickle.dumps(parts)).columns == parts.columns
    assert_allclose(pd.DataFrame(parts), parts)


def test_a_bare_network_takes_the_problems_names_even_if_they_clash():
    table = pd.DataFrame(RNG.normal(size=(30, 3)), columns=["bias", "h1", "y"])
    network = random_layers(RNG, [3, 2, 1], ["tanh", "identity"])
    analysis = gn.analyze(network, gn.Problem(table, network(table.to_numpy())))
    assert analysis.contributions("h_1").columns == ("bias_", "bias", "h1", "y")
    assert (analysis.outputs, analysis.score) == (("y_",), 1.0)


def test_columns_and_outputs_are_matched_by_name(with_categories, penguins):
    shuffled = gn.Problem(penguins.frame().iloc[:, ::-1], pd.Series(penguins.y, name="species"))
    assert_allclose(
        gn.analyze(with_categories.network, shuffled).values(), with_categories.values()
    )
    kept = penguins.y != "Chinstrap"
    two = gn.Problem(penguins.frame()[kept], penguins.y[kept])
    right = with_categories.network.predict(penguins.frame()[kept]) == two.y
    assert gn.analyze(with_categories.network, two).score == right.mean()
    x = RNG.normal(size=(30, 2))
    named = replace(
        gn.Network.from_layers([np.eye(2)], None, ["identity"]), target=Target(("a", "b"))
    )
    assert gn.analyze(named, gn.Problem(x, pd.DataFrame({"b": x[:, 1], "a": x[:, 0]}))).score == 1


def test_two_softmax_outputs_serve_two_classes(xor):
    network = gn.Network.from_layers([[[0, 9.0], [0, 0]]], [[0, -9 * 0.55]], ["softmax"])
    analysis = gn.analyze(network, gn.Problem(xor.x, xor.x[:, 0] > 0.55))
    assert (analysis.outputs, analysis.score) == (("P(False)", "P(True)"), 1.0)


def test_a_box_stands_for_rows_and_the_inputs_are_ranked():
    network = gn.Network.from_layers([[[1.0], [0.0], [3.0]]], None, ["identity"])
    analysis = gn.analyze(network, gn.Box([0, 0, 0], [1, 1, 1]), rows=2000)
    assert (len(analysis.x), analysis.score) == (2000, 1.0)
    assert_allclose(analysis.importance, np.array([1, 0, 3]) / np.sqrt(6), rtol=0.05)


def test_a_lesion_that_leaves_no_finite_output_has_no_score():
    network = gn.Network.from_layers([[[-1.0]], [[1.0]]], [[5.0], None], ["log", "identity"])
    links = gn.analyze(network, RNG.uniform(1, 2, (20, 1))).links()
    assert links.sender[0] == "bias" and np.isnan(links.score_lost[0])
    with pytest.raises(gn.InputError, match="not finite"):
        gn.analyze(network, [[6.0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.contributions(1), "output must be"),
        (lambda a: a.contributions("h99"), "unknown unit"),
        (lambda a: a.contributions(None), "index or a unit's name"),
        (lambda a: a.lesion([("h2", "h1")]), "no link from"),
        (lambda a: a.lesion(("h1", "h2")), "pairs"),
        (lambda a: a.without("h1", "sideways"), "kind of effect"),
        (lambda a: a.reduced(0), "rank must be"),
        (lambda a: a.parafac(over="rows"), "unknown over"),
        (lambda a: a.constrained_pca(known=np.ones(7)), "for 100 rows"),
        (lambda a: a.name(np.ones(7)), "100 finite values"),
        (lambda a: a.development.change(0), "stage must be"),
        (lambda a: gn.analyze("network.json", a.problem), "a training result or a network"),
        (lambda a: gn.analyze(a.network, np.empty((0, 2))), "no rows"),
        (lambda a: gn.analyze(a.network, gn.Problem(a.x, a.x[:, 0])), "outputs are"),
        (lambda a: gn.analyze(a.network, gn.Problem(a.x, ["a", "b"] * 50)), "outputs are"),
        (lambda a: gn.analyze(a.network, a.x, stages=[None]), "each stage"),
    ],
)
def test_bad_arguments_are_refused(grown, call, message):
    with pytest.raises(gn.InputError, match=message):
        call(grown)


def test_work_past_the_limits_is_refused():
    network = random_layers(RNG, [1, 100, 100, 1], ["tanh", "tanh", "identity"])
    with pytest.raises(gn.InputError, match="rows=247524"):
        gn.analyze(network, np.zeros((300_000, 1)))
    analysis = gn.analyze(network, np.zeros((300_000, 1)), rows=5)
    with pytest.raises(gn.InputError, match="into="):
        analysis.links()
    assert len(analysis.links(into=0)) == 101


def test_a_target_is_found_whatever_the_case_of_its_name():
    table = pd.DataFrame({"load": np.linspace(0, 1, 20), "strength": np.linspace(1, 3, 20)})
    problem = gn.Problem(table[["load"]], table["strength"])
    network = gn.analyze(gn.Network.from_layers([[[2.0]]], None, ["linear"]), problem).network
    table = table.rename(columns=str.upper)
    upper = gn.Problem(table[["LOAD"]], table["STRENGTH"])
    assert network.target.names == ("strength",)
    assert (targets_for(network, upper) == problem.targets).all()
