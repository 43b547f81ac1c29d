"""Planted structure is found again: factors, units across stages, and polynomials."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import random_layers

import grownets as gn
from grownets.analysis.factors import parafac

X = np.random.default_rng(0).uniform(-1, 1, (1500, 3))
PATTERNS = np.array([[2.0, 0.5, 0.0], [0.0, -2.0, 1.0], [1.0, 0.0, 2.0]])
LOADINGS = np.kron(np.eye(3), [[0.6], [0.8]])
WEIGHTS = np.array([[3.0, 0.2, 1.0], [1.0, 2.0, -0.5], [-1.0, 1.0, 0.3], [0.5, 0.1, 1.5]])


def with_three_factors(weights):
    """Six hidden units, which are three patterns twice over."""
    layers = [np.repeat(PATTERNS, 2, axis=1), LOADINGS @ weights.T]
    return gn.Network.from_layers(layers, None, ["tanh", "identity"])


def congruence(planted, found):
    """For each planted column, the cosine with the nearest one found."""
    planted, found = (np.asarray(each) / np.linalg.norm(each, axis=0) for each in (planted, found))
    return np.abs(planted.T @ found).max(axis=1)


@pytest.mark.parametrize("over", ["outputs", "stages"])
def test_parafac_recovers_planted_factors(over):
    stages = [with_three_factors(row[None]) for row in WEIGHTS] if over == "stages" else []
    network = stages[-1] if stages else with_three_factors(WEIGHTS)
    analysis = gn.analyze(network, X, stages=stages)
    found, scores = analysis.parafac(3, over), np.tanh(X @ PATTERNS)
    assert found.fit == pytest.approx(1, abs=1e-6)
    assert_allclose(congruence(scores - scores.mean(axis=0), found.scores), 1, atol=1e-4)
    assert_allclose(congruence(LOADINGS, found.loadings.loc[list(analysis.hidden)]), 1, atol=1e-4)
    assert_allclose(congruence(WEIGHTS, found.weights), 1, atol=1e-4)
    assert_allclose(found.at(X[:5]), found.scores[:5], atol=1e-9)
    assert analysis.parafac(2, over).fit < 0.99
    assert analysis.parafac(5, over).fit == pytest.approx(1, abs=1e-4)


def test_parafac_sees_through_noise(tangled):
    rng = np.random.default_rng(1)
    loadings, noise = rng.normal(size=(9, 3)), rng.normal(0, 0.1, (4, 300, 9))

    def slices(x):
        return np.einsum("ir,kr,jr->kij", x, WEIGHTS, loadings) + noise

    found = parafac(tangled.context, slices, list("abcdefghi"), range(4), 3, center=False)
    assert_allclose(congruence(loadings, found.loadings), 1, atol=1e-3)
    assert_allclose(congruence(tangled.x, found.scores), 1, atol=1e-2)


def test_parafacs_fit_is_that_of_its_factors_and_the_seed_fixes_it(imported):
    found = imported.parafac(2)
    slices = np.array([imported.contributions(output) for output in range(3)])
    slices -= slices.mean(axis=1, keepdims=True)
    rebuilt = np.einsum("ir,kr,jr->kij", found.scores, found.weights, found.loadings)
    assert found.fit == pytest.approx(1 - np.sum((slices - rebuilt) ** 2) / np.sum(slices**2))
    assert found.weights.equals(imported.parafac(2).weights)


def test_a_cascades_unit_is_followed_from_the_stage_that_recruited_it(grown):
    history = grown.development
    role = history.role("h2")
    assert list(role.index) == list(range(2, len(history)))
    assert_allclose(role.likeness, 1)
    assert role.weight.tolist() == [stage.units[-1].links[3] for stage in history.stages[2:]]
    assert role.total[history.chosen] == pytest.approx(grown.effects().total["h2"])
    assert_allclose(history.effect(history.chosen, "h2"), grown.without("h2").effect)
    assert not history.effect(1, "h2").any()
    assert history.table.hidden_units.tolist() == list(range(len(history)))


def test_renumbered_units_keep_their_names():
    def of_units(columns, weights):
        return gn.Network.from_layers([np.eye(3)[:, columns], weights], None, ["tanh", "identity"])

    before, after = of_units([0, 1, 2], [[1.0], [2.0], [3.0]]), of_units([2, 0], [[4.0], [5.0]])
    history = gn.analyze(after, X, stages=[before, after]).development
    assert history.role("h1").weight.tolist() == [3.0, 4.0]
    assert history.role("h2").weight.tolist() == [1.0, 5.0]
    assert_allclose(history.contributions(0)["other units"], 2 * np.tanh(X[:, 1]))


def test_known_effects_can_be_senders_a_table_or_a_function(grown):
    def product(x):
        return (x[:, 0] - 0.55) * (x[:, 1] - 0.55)

    by_function = grown.constrained_pca(known=product)
    by_table = grown.constrained_pca(known=pd.DataFrame({"product": product(grown.x)}))
    assert_allclose(product(grown.x) @ by_function.scores, 0, atol=1e-9)
    assert_allclose(by_table.scores, by_function.scores)
    assert_allclose(by_function.at(grown.x[:4]), by_function.scores[:4], atol=1e-9)
    by_name = grown.constrained_pca(known=["h1"])
    assert_allclose(grown.values("h1").T @ by_name.scores, 0, atol=1e-9)
    assert abs(grown.x[:, 0] @ by_name.scores).max() > 0.1
    with pytest.raises(gn.InputError, match="as a function"):
        by_table.at(grown.x[:4])


def test_a_network_without_hidden_units_has_no_constrained_components():
    network = random_layers(np.random.default_rng(0), [3, 1], ["identity"])
    found = gn.analyze(network, 1e4 + 50 * X).constrained_pca()
    assert (found.scores.shape, found.known_share) == ((1500, 0), 1.0)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda a, b: (a - 0.55) * (b - 0.55), "(x1 − 0.55)(x2 − 0.55)"),
        (lambda a, b: 2 - 4 * (a - 0.2) * (b - 0.9), "−4·(x1 − 0.2)(x2 − 0.9) + 2"),
        (lambda a, b: a * b, "x1·x2"),
        (lambda a, b: 30 * (a - 0.4) ** 2 - 2 * b, "30·(x1 − 0.4)² − 2·x2"),
        (lambda a, b: 0 * a - 1.5, "−1.5"),
    ],
)
def test_a_planted_polynomial_is_named(grown, function, text):
    name = grown.name(function(*grown.x.T))
    assert (name.text, name.fit) == (text, pytest.approx(1))


def test_a_name_uses_the_users_units_and_levels(with_categories, penguins):
    frame = penguins.frame().fillna({"body_mass_g": 4050})
    values = 0.02 * (frame.island == "Dream") * (frame.body_mass_g - 3700)
    assert with_categories.name(values).text == "0.02·[island = Dream]·(body_mass_g − 3700)"


def test_a_names_fit_is_that_of_its_printed_text(grown):
    for unit in grown.hidden:
        name, values = grown.name(unit), grown.values(unit)[unit]
        code = name.text.translate(str.maketrans({"−": "-", "·": "*", "²": "**2", "³": "**3"}))
        printed = eval(
            re.sub(r"\)\(", ")*(", code), dict(zip(grown.inputs, grown.x.T, strict=True))
        )
        assert name.fit == pytest.approx(1 - np.mean((printed - values) ** 2) / values.var())


def test_noise_gets_no_name(tangled):
    assert tangled.name(np.random.default_rng(0).normal(size=300)).fit < 0.1


@pytest.mark.parametrize("tune", [False, True])
def test_the_kept_stage_is_known_after_a_refit(concrete, grown, tune):
    result = gn.train(concrete, gn.Cascade(max_units=2, tune=tune))
    history = gn.analyze(result, concrete).development
    assert history.chosen == result.network.hidden_units > 0 and history.refitted
    assert not grown.development.refitted
    first = gn.analyze(result, concrete, stage=0).sample(50)
    assert (first.hidden, first.development.chosen) == ((), history.chosen)
