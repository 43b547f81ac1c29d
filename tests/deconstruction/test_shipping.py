"""`deconstruct(dtype=)`: the tolerance holds for the compiled code."""

import re

import numpy as np
import pytest
from exported import call_c, compile_c
from references import random_layers

import grownets as gn

BOX = gn.Box([-1, -1], [1, 1])


@pytest.fixture(scope="module")
def network():
    return random_layers(np.random.default_rng(3), [2, 3, 2], ["relu", "linear"])


def macros(header, pattern):
    return np.array(re.findall(rf"#define PILOT_{pattern} \(?([^)\n]+)", header.read_text()), float)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_the_tolerance_holds_for_the_code(network, tmp_path, dtype):
    small = gn.deconstruct(network, domain=BOX, tolerance=[0.1, 0.2], form="network", dtype=dtype)
    small.save(tmp_path / "small.json")
    small = gn.load(tmp_path / "small.json")
    assert small.error.met
    assert [each.tolerance for each in small.error.by_output] == [0.1, 0.2]
    source, header = gn.export(small, tmp_path / "pilot.c", dtype)
    bounds = macros(header, r"OUT_\w+_ERROR_BOUND")
    assert (bounds <= [0.1, 0.2]).all()
    q = np.random.default_rng(0).integers(-32000, 32001, (2000, 2))
    if dtype == "int16":
        y = np.zeros((len(q), 2), np.int16)
        pilot = compile_c([source]).pilot
        for row, out in zip(q.astype(np.int16), y, strict=True):
            pilot(row.ctypes, out.ctypes)
        y = macros(header, r"OUT_\w+_OFFSET") + macros(header, r"OUT_\w+_SCALE") * y
    else:
        y, _ = call_c(compile_c([source]).pilot, q / 32000, 2, dtype)
    assert (np.abs(y - network(q / 32000)) <= bounds).all()


def test_a_tolerance_finer_than_the_type_is_not_met(command, tmp_path):
    gn.Network.from_layers([[[3.0]]], None, ["linear"]).save(tmp_path / "line.json")
    options = ["line.json", "--box=0:1", "--tolerance", "1e-6", "--form", "network", "--dtype"]
    assert command("deconstruct", *options, "int16").status == 1
    assert command("deconstruct", *options, "int32").status == 0


def test_a_regret_is_proven_for_the_code(network, tmp_path):
    chooser = gn.deconstruct(network, domain=BOX, tolerance="10%", decision="max", dtype="int16")
    assert chooser.error.met
    header = gn.export(chooser, tmp_path / "pilot.c", "int16")[1]
    assert macros(header, "REGRET_BOUND")[0] <= chooser.error.tolerance


def test_a_type_needs_a_tolerance(network):
    with pytest.raises(gn.InputError, match="dtype= needs tolerance="):
        gn.deconstruct(network, domain=BOX, dtype="int16")
