import json
from dataclasses import replace

import numpy as np
import pytest
from references import random_layers

import grownets as gn

SQUARE = gn.Box([-1, -1], [1, 1])


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(0)
    kinds = [gn.Activation("relu", scale=np.float64(2), offset=0), "identity"]
    source = random_layers(rng, [2, 5, 2], kinds)
    copy = replace(source, weight=source.weight.round(1))
    return source, replace(copy, error=gn.prove(source, copy, SQUARE))


def test_a_network_keeps_its_proof_in_its_file_until_it_is_changed(pair, tmp_path):
    source, copy = pair
    copy.save(tmp_path / "copy.json")
    source.save(tmp_path / "source.json")
    error = gn.load(tmp_path / "copy.json").error
    assert error == copy.error and error.proven > 0
    assert error.source == gn.load(tmp_path / "source.json").fingerprint != error.subject
    assert replace(copy, bias=copy.bias + 1e-9).error is None
    assert replace(source, error=error).error is None


def test_the_worst_input_shows_the_error_seen(pair):
    source, copy = pair
    for output, error in [(slice(None), copy.error), *enumerate(copy.error.by_output)]:
        x = [error.worst_input]
        assert np.abs(source(x) - copy(x))[0, output].max() == pytest.approx(error.seen)


@pytest.mark.parametrize(
    "edit",
    [
        lambda error: error.update(proven=error["proven"] / 2),
        lambda error: error.update(met=True),
        lambda error: error.update(source="0" * 24),
        lambda error: error.update(decision="max"),
        lambda error: error["box"].update(high=[2.0, 1.0]),
        lambda error: error["by_output"][1].update(proven=0.0),
        lambda error: error.pop("digest"),
    ],
)
def test_an_edited_bound_is_dropped(pair, edit, tmp_path):
    document = json.loads(pair[1].to_json())
    edit(document["model"]["error"])
    (tmp_path / "edited.json").write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="bound is dropped"):
        assert gn.load(tmp_path / "edited.json").error is None


def test_a_sampled_error_is_dropped_with_a_change_too(pair):
    line, bent = (gn.deconstruct(pair[0], domain=SQUARE, terms=terms) for terms in (4, 8))
    assert replace(bent, fidelity=0.5).error.seen > 0
    assert replace(bent, body=line.body).error is None


def test_a_regret_is_dropped_by_a_chooser_with_the_opposite_rule(pair):
    source, copy = pair
    chooser = replace(copy, target=replace(copy.target, decision="max"))
    chooser = replace(chooser, error=gn.prove(source, chooser, SQUARE))
    assert chooser.error.decision == "max"
    assert replace(chooser, target=replace(copy.target, decision="min")).error is None
