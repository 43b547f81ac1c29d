import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from references import random_layers

import grownets as gn
from grownets.models.error import with_digest

SQUARE = gn.Box([-1, -1], [1, 1])


@pytest.fixture
def pair(command):
    source = random_layers(np.random.default_rng(0), [2, 9, 3], ["relu", "identity"])
    copy = replace(source, weight=source.weight.round(1))
    source.save("source.json")
    copy.save("copy.json")
    return source, copy


def test_a_tolerance_is_proven_or_refuted_over_a_property_file(pair, command):
    limits = (f"(declare-const X_{k} Real) (assert (and (>= X_{k} -1) (<= X_{k} 1)))" for k in "01")
    Path("p.vnnlib").write_text("\n".join(limits))
    asked = "prove", "source.json", "copy.json", "--box=p.vnnlib", "--tolerance"
    met = command(*asked, "50%")
    assert met.status == 0 and "The tolerance is proven" in met.out and "no bound" in met.err
    missed = command(*asked, "1e-4", "--json")
    figures = json.loads(missed.out)
    assert missed.status == 1 and figures["met"] is False and figures["stored"] is None
    x = [figures["worst_input"]]
    assert np.abs(pair[0](x) - pair[1](x)).max() == pytest.approx(figures["seen"])
    assert [figures["source"], figures["subject"]] == [each.fingerprint for each in pair]


@pytest.mark.parametrize("decision", [None, "min"])
def test_a_stored_bound_is_proven_again_and_a_forged_one_is_not(pair, command, decision):
    source, copy = pair
    error = gn.prove(source, copy, SQUARE, decision=decision)
    replace(copy, error=error).save("copy.json")
    checked = command("prove", "source.json", "copy.json")
    assert checked.status == 0 and "The stored bound is proven" in checked.out and not checked.err

    forged = with_digest(replace(error, proven=error.seen / 2, by_output=()))
    replace(copy, error=forged).save("forged.json")
    checked = command("prove", "source.json", "forged.json", "--box=-1:1,-1:1", "--json")
    assert checked.status == 1 and json.loads(checked.out)["stored"]["confirmed"] is False

    Path("edited.json").write_text(
        Path("copy.json").read_text().replace(repr(error.proven), repr(error.proven / 2))
    )
    asked = "prove", "source.json", "edited.json", "--box=-1:1,-1:1"
    checked = command(*asked)
    assert checked.status == 1 and "bound is dropped" in checked.err
    assert command(*asked, "--tolerance=50%").status == 0

    replace(source, weight=-source.weight).save("other.json")
    checked = command("prove", "other.json", "copy.json")
    assert checked.status == 1 and "against another model" in checked.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give --box or --data"),
        (["--box=0:1"], "1 ranges for 2 inputs"),
        (["--box=none.vnnlib"], "cannot read none.vnnlib"),
        (["--box=0:1,0:1", "--margin=1"], "--margin needs --decision"),
        (["--box=0:1,0:1", "--decision=most"], "unknown decision"),
    ],
)
def test_bad_requests_are_refused(pair, command, options, message):
    refused = command("prove", "source.json", "copy.json", *options)
    assert refused.status == 2 and message in refused.err


def test_a_stored_bound_of_zero_is_proven_again(pair, command):
    source = pair[0]
    replace(source, error=gn.prove(source, source, SQUARE)).save("copy.json")
    checked = command("prove", "source.json", "copy.json")
    assert checked.status == 0 and "proven at most 0, stored bound 0\n" in checked.out
