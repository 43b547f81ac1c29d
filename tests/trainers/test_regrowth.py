import numpy as np
import pytest

import grownets as gn
from grownets.optim.decay import Decay
from grownets.trainers.fitting import Effort
from grownets.trainers.layers import random_layers
from grownets.trainers.pruner import Pruner
from grownets.trainers.smallest.regrowth import regrow
from grownets.trainers.table_job import table_job


def test_weights_move_to_where_they_are_needed_within_the_size():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    job = table_job(gn.Problem(x, np.tanh(4 * x - 1).sum(axis=1)), np.zeros(300, dtype=bool))
    pruner = Pruner(job, job.training, Decay(1e-3), Effort(), 1e-4)
    # Four steps need four units. These three have as many weights, in the wrong places.
    start = pruner.retrain(random_layers(job, (3,), "tanh", False, rng), 100)
    found = list(regrow(pruner, start, job.size(start), ["tanh"], rng, np.inf))
    assert all(job.size(network) <= job.size(start) for network in found)
    assert job.assess(found[-1]).deciding_loss < 0.1 * job.assess(start).deciding_loss


@pytest.mark.parametrize("activation", ["relu", "exp", "inv"])
def test_a_full_budget_is_kept_with_units_that_overflow_or_die(activation):
    x = np.random.default_rng(0).normal(size=(120, 3))
    problem = gn.Problem(x, np.abs(x).sum(axis=1))
    network = gn.train(
        problem, gn.Smallest(parameters=10, activations=activation, effort=0.2)
    ).network
    assert network.parameters <= 10
    assert np.isfinite(network(x)).all()
