"""Models saved in each format version still open, whole. The stored files are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pytest

import grownets as gn

FOLDER = Path(__file__).with_name("models-v1")
WHEN_SAVED = json.loads(FOLDER.with_suffix(".json").read_text())


@pytest.mark.parametrize("name", WHEN_SAVED)
def test_a_stored_model_gives_what_it_gave(name):
    model, then = gn.load(FOLDER / f"{name}.json"), WHEN_SAVED[name]
    np.testing.assert_allclose(model(then["x"]), then["y"], rtol=1e-12, atol=1e-14)
    assert model.outside(then["x"]).tolist() == then["outside"]
    assert model.parameters == then["parameters"]
    stored = json.loads((FOLDER / f"{name}.json").read_text())
    assert json.loads(model.to_json()) == stored | {"version": 2}


def test_a_stored_proof_is_kept():
    formula = gn.load(FOLDER / "proven-pieces.json")
    assert formula.pieces > 1 and formula.error.met
    assert 0 < formula.error.seen <= formula.error.proven <= formula.error.tolerance
