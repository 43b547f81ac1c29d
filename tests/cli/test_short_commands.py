"""`show` and `export` are quick because they leave the slow libraries unloaded."""

import subprocess
import sys

import numpy as np
import pytest

import grownets as gn
from grownets.cli import main

SCRIPT = """
import sys
from contextlib import suppress
from grownets.cli import main

for kind in ("network", "polynomial", "formula"):
    for command in (["show", f"{kind}.json"], ["export", f"{kind}.json", f"{kind}.c"]):
        with suppress(SystemExit):
            main(command)
assert not {"numba", "pandas", "scipy.linalg", "scipy.special"} & set(sys.modules)
"""


def test_they_give_the_same_without_the_slow_libraries(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).uniform(1, 2, (60, 2))
    problem = gn.Problem(x, 3 * x[:, 0] ** 2 + 2 * x[:, 1] + np.sin(99 * x[:, 0]) / 10)
    network = gn.train(problem, gn.Backprop(hidden=(2,))).network
    models = {
        "network": network,
        "polynomial": gn.taylor(network, 2),
        "formula": gn.deconstruct(network, domain=problem, symbols=8),
    }
    for kind, model in models.items():
        model.save(f"{kind}.json")
    call = [sys.executable, "-c", SCRIPT]
    printed = subprocess.run(call, capture_output=True, encoding="utf-8", check=True).stdout
    for kind, model in models.items():
        with pytest.raises(SystemExit, match="0"):
            main(["show", f"{kind}.json"])
        written = (tmp_path / f"{kind}.c").read_text("utf-8")
        assert written == gn.export(model, f"{kind}.c")[0].read_text("utf-8")
    assert printed == capsys.readouterr().out
