"""Searches on domains that hold only a few points."""

from dataclasses import replace

import numpy as np
import pytest
from references import random_layers

import grownets as gn
from grownets.models.encoding import Column, Encoding

LEVELS = Encoding((Column("site", ("a", "b", "c"), (0, 1, 2)),))


@pytest.mark.parametrize("options", [{}, {"form": "network"}, {"decision": "max"}])
@pytest.mark.parametrize("has_levels", [False, True])
def test_a_single_point_or_category_is_proven(options, has_levels, monkeypatch):
    monkeypatch.setattr("grownets.deconstruction.networks.search._PATIENCE", 2)
    monkeypatch.setattr("grownets.deconstruction.formulas.search._WORK", 1e7)
    network = random_layers(np.random.default_rng(0), [3, 8, 3], ["relu", "identity"])
    x = np.array([[0.5, 0.0, -1.0]])
    if has_levels:
        network = replace(network, encoding=LEVELS)
        x = np.arange(3.0)[:, None]
    small = gn.deconstruct(network, domain=gn.Box(x[0], x[-1]), tolerance="5%", **options)
    assert small.error.met and small.parameters < network.parameters
    errors = np.abs(small(x) - network(x))
    if "decision" in options:
        errors = network(x).max(axis=1) - network(x)[np.arange(len(x)), small(x).argmax(axis=1)]
    assert errors.max() <= small.error.proven


def test_a_formula_is_found_for_one_category_of_many_levels(tmp_path):
    levels = np.arange(600) % 40
    y = levels % 7 + np.random.default_rng(0).normal(0, 0.1, 600)
    lines = [f"site{level},{value}" for level, value in zip(levels, y, strict=True)]
    (tmp_path / "sites.csv").write_text("\n".join(["site,y", *lines]))
    formula = gn.find_formula(gn.read_table(tmp_path / "sites.csv", "y")).formula
    predicted = formula.predict([[f"site{level}"] for level in levels])
    assert np.abs(predicted - levels % 7).max() < 0.3
