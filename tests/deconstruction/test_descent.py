"""The steps that grow and prune a student network."""

import numpy as np
from references import random_layers

import grownets as gn
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.networks import descent, moves
from grownets.deconstruction.networks.fitter import Fitter
from grownets.deconstruction.networks.task import DistillationTask


def test_the_links_of_one_growth_steps_new_units_are_limited(monkeypatch):
    inputs = 6
    network = random_layers(np.random.default_rng(0), [inputs, 12, 1], ["relu", "identity"])
    task = DistillationTask(Goal.of(network, gn.Box([-1] * inputs, [1] * inputs), "5%"))
    student = task.source()
    search = descent.Descent(Fitter(task), student, aim=1.0)
    asked = []

    def recorded(objective, task, count):
        asked.append(count)
        return objective.student

    monkeypatch.setattr(moves, "with_units", recorded)
    for limit in (10_000, 2 * inputs, inputs - 1):
        monkeypatch.setattr(descent, "_MAX_NEW_LINKS", limit)
        search._grown(student, 0.5)
    # One unit is always tried, and the limit decides how many more.
    assert asked[0] > 3
    assert asked[1:] == [3, 1]
