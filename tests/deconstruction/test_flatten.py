import numpy as np
import pytest
from references import random_layers

import grownets as gn
from grownets.data import metrics as scores

BOX = gn.Box([10, -1], [12, 1])


def test_a_flat_network_stays_exact(concrete, concrete_network):
    flat = gn.flatten(concrete_network)
    assert flat.fidelity == 1 and np.array_equal(flat(concrete.x), concrete_network(concrete.x))


def test_a_deep_network_is_matched_and_the_fidelity_is_true():
    rng = np.random.default_rng(1)
    network = random_layers(rng, [2, 6, 6, 2], ["sin", "tanh", "sigmoid"])
    flat, x = gn.flatten(network, domain=BOX), rng.uniform(BOX.low, BOX.high, (2000, 2))
    assert flat.depth == 1 and flat.fidelity > 0.998
    assert scores.score(network(x), flat(x), False) == pytest.approx(flat.fidelity, abs=1e-3)
    fewer = gn.flatten(network, domain=BOX, units=flat.hidden_units - 2)
    assert fewer.hidden_units == flat.hidden_units - 2 and fewer.fidelity < 0.999
    with pytest.raises(gn.InputError, match="no domain"):
        gn.flatten(network)


def test_a_cascade_classifier_keeps_its_labels():
    problem = gn.load_problem("continuous-xor")
    flat = gn.flatten(gn.train(problem, "cascade").network, domain=problem)
    assert flat.depth == 1 and np.mean(flat.predict(problem.x) == problem.y) > 0.97
