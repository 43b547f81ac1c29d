import numpy as np
import pytest
from unruly import Script

import grownets as gn


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path / "script")


@pytest.fixture
def line():
    x = np.random.default_rng(0).normal(size=(60, 2))
    return gn.Problem(x, x @ [1.0, -2.0] + np.sin(9 * x[:, 0]), name="line")


@pytest.fixture
def pages(monkeypatch):
    """Stands in for drawing the report, which takes seconds. It lists the pages asked for."""
    stamps = []

    def report(experiment, stamp):
        stamps.append(stamp)
        return stamp

    monkeypatch.setattr("grownets.reports.experiment.page.report", report)
    return stamps


@pytest.fixture
def quick(pages):
    """`compare` with four runs for each method: three folds and the refit."""

    def compare(problem, methods, **options):
        defaults = {"forms": "network", "yardsticks": (), "folds": 3, "jobs": 1}
        return gn.compare(problem, methods, **defaults | options)

    return compare


@pytest.fixture
def timeless():
    """All that must not depend on where runs were carried out, or on what befell them."""
    return lambda comparison: [
        row.record() | {"seconds": None, "content": row.model_json} for row in comparison.rows
    ]
