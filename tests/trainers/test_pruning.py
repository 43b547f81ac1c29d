import tracemalloc

import numpy as np
import pandas as pd
import pytest
from references import random_layers, random_network

import grownets as gn
from grownets.data import metrics as scores
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.losses import NO_LINK
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.surgeon import Surgeon
from grownets.trainers import pruning, saliency


@pytest.mark.parametrize("criterion", saliency.CRITERIA)
def test_pruning_to_a_budget_keeps_the_fit_and_no_dead_unit(concrete, concrete_network, criterion):
    result = gn.train(
        concrete, gn.Prune(criterion=criterion, parameters=40), start=concrete_network
    )
    network, hidden = result.network, np.arange(result.network.hidden_units)
    np.testing.assert_allclose(result.stages[0](concrete.x), concrete_network(concrete.x))
    assert network.parameters <= 40
    assert scores.score(concrete.targets, network(concrete.x), False) > 0.85
    assert np.isin(hidden + 8, network.source).all() and np.isin(hidden, network.receiver).all()
    assert (np.diff([stage.parameters for stage in result.stages]) < 0).all()


@pytest.mark.parametrize("whole", [True, False])
def test_the_surgeon_matches_refitting_a_linear_model_without_each_input(whole):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4))
    y, design = x @ rng.normal(size=4) + rng.normal(size=60), np.column_stack([x, np.ones(60)])
    best, least = np.linalg.lstsq(design, y)[:2]
    linear = gn.Network.from_layers([best[:4, None]], [best[4:]], ["identity"])
    objective = NetworkObjective(linear, Dataset(x, y[:, None]), NO_LINK, Decay())
    blocks = (
        [(np.arange(5), objective.hessian(best))] if whole else saliency._unit_hessians(objective)
    )
    surgeon = Surgeon(objective, blocks, 1e-9)
    rises = [np.linalg.lstsq(np.delete(design, k, 1), y)[1] - least for k in range(5)]
    np.testing.assert_allclose(surgeon.saliency, np.ravel(rises) / 2, rtol=1e-2)
    surgeon.remove(1)
    surgeon.remove(3)
    refitted = np.linalg.lstsq(design[:, [0, 2, 4]], y)[0]
    np.testing.assert_allclose(surgeon.result(), np.insert(refitted, [1, 2], 0.0), atol=1e-3)


def test_unit_pruning_merges_twin_units_without_retraining():
    first = np.array([[1.0, 1.0, -0.5], [0.5, 0.5, 2.0]])
    network = gn.Network.from_layers(
        [first, [[3.0], [2.0], [0.3]]], [[0.1, 0.1, 0.4], [1.0]], ["tanh", "identity"]
    )
    x = np.random.default_rng(0).normal(size=(300, 2))
    trainer = gn.Prune(criterion="unit-pruning", parameters=9, epochs=0)
    pruned = gn.train(gn.Problem(x, network(x)), trainer, start=network).network
    assert pruned.hidden_units == 2
    np.testing.assert_allclose(pruned(x), network(x), atol=1e-3)


@pytest.mark.parametrize("criterion", saliency.CRITERIA)
def test_any_wiring_and_activations_can_be_pruned(criterion):
    rng = np.random.default_rng(1)
    network, x = random_network(rng, 3, 8, 2, density=0.9), rng.normal(size=(200, 3))
    trainer = gn.Prune(criterion=criterion, parameters=network.parameters // 2)
    pruned = gn.train(gn.Problem(x, network(x)), trainer, start=network).network
    assert pruned.parameters <= network.parameters // 2
    assert scores.score(network(x), pruned(x), False) > 0.85


def test_thousands_of_weights_are_pruned_without_their_whole_hessian():
    rng = np.random.default_rng(0)
    network = random_layers(rng, [3, 70, 70, 1], ["sigmoid", "sigmoid", "identity"])
    x = rng.normal(size=(150, 3))
    tracemalloc.start()
    trainer = gn.Prune(criterion="obs", parameters=100, epochs=1)
    pruned = gn.train(gn.Problem(x, network(x)), trainer, start=network).network
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * network.parameters**2 / 2
    assert pruned.parameters <= 100 and scores.score(network(x), pruned(x), False) > 0.9


def test_a_network_past_the_limit_is_refused(concrete, concrete_network, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_WEIGHTS", 10)
    with pytest.raises(gn.InputError, match="limit"):
        gn.train(concrete, "obs", start=concrete_network)


def test_the_surgeon_finds_the_first_monks_rule(shared):
    rows, test = (pd.read_csv(shared / f"data/monks/monks-1-{p}.csv") for p in ("train", "test"))
    x = rows.drop(columns="class")
    problem = gn.Problem(x, rows["class"], categorical=x.columns, exhaustive=True)
    results = [gn.train(problem, "obs", seed=seed) for seed in range(3)]
    network = min((each.network for each in results), key=lambda each: each.parameters)
    assert network.parameters <= 14 and (network.predict(test) == test["class"]).all()
