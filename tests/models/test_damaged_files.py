import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_formulas import random_formulas, rows

import grownets as gn
from grownets.cli.summaries import describe_domain, describe_uncertainty
from grownets.cli.verdict import describe_error
from grownets.deconstruction.formulas.uncertainty import with_uncertainty
from grownets.optim.dataset import Dataset

ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 10**30, 1e308, -1e308, 1e-320, 0.5, float("nan"), float("inf")),
    *("", "tanh", "\ud800", [], [[]], [0], [[1.0]], {}, {"name": "log"}),
]


@pytest.fixture(scope="module")
def texts(concrete_network, penguin_network):
    formulas = [gn.deconstruct(each, terms=6) for each in (concrete_network, penguin_network)]
    formulas += random_formulas(4)
    x = rows(30)
    formulas.append(with_uncertainty(formulas[2], Dataset(x, x[:, :1]), [True]))
    cell = gn.Network.from_layers([[[0.5, -1.0], [2.0, 0.3]]], None, ["tanh"])
    chooser = replace(cell, target=replace(cell.target, decision="max"))
    proven = [
        replace(each, error=gn.prove(cell, each, gn.Box([0, 0], [1, 1]), tolerance=0.1))
        for each in (cell, chooser)
    ]
    models = concrete_network, penguin_network, *formulas, *proven, gn.Recurrent.of(cell, 1)
    return [model.to_json() for model in models]


def mutate(node, rng):
    """Change, drop or repeat one value, at any depth."""
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85:
        mutate(node[key], rng)
    elif rng.random() < 0.2:
        del node[key]
    elif isinstance(node, list) and rng.random() < 0.2:
        node.append(node[key])
    else:
        node[key] = rng.choice(ODD_VALUES)


@pytest.mark.filterwarnings("ignore:.*bound is dropped")
@settings(max_examples=600)
@given(st.randoms(use_true_random=True))
def test_a_mutated_file_works_or_is_refused(texts, tmp_path_factory, rng):
    document = json.loads(rng.choice(texts))
    mutate(document["model"] if rng.random() < 0.95 else document, rng)
    path = tmp_path_factory.getbasetemp() / "mutated.json"
    path.write_text(json.dumps(document))
    try:
        model = gn.load(path)
    except gn.InputError:
        return
    with np.errstate(all="ignore"):
        assert model(np.ones((2, model.inputs))).shape == (2, model.outputs)
        assert model.operations >= 0 and f"{model}{describe_domain(model)}".encode()
        assert model.error is None or describe_error(model, model.error)
        assert isinstance(describe_uncertainty(model), list)
    assert json.loads(model.to_json())["kind"] == model.kind


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_file_cut_short_is_refused(texts, tmp_path, share):
    (tmp_path / "cut.json").write_text(texts[0][: int(share * len(texts[0]))])
    with pytest.raises(gn.InputError, match=r"cut\.json"):
        gn.load(tmp_path / "cut.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_opens(texts, tmp_path, encoding):
    pretty = json.dumps(json.loads(texts[1]), indent=2).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(pretty.encode(encoding))
    assert gn.load(tmp_path / "model.json").to_json() == texts[1]


def test_a_scale_that_overflows_the_weights_is_refused(texts, tmp_path):
    document = json.loads(texts[0])
    document["model"]["encoding"]["columns"][0]["scale"] = 1e-320
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(gn.InputError, match="overflow"):
        gn.load(tmp_path / "model.json")
