"""What a firmware team expects of C in any type: the header, the guards and the sizes."""

import re
import runpy
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from exported import STRICT, compile_c
from references import random_layers

import grownets as gn
from grownets.models.domain import Domain
from grownets.models.encoding import Column, Encoding
from grownets.models.target import Target

pytestmark = pytest.mark.skipif(shutil.which("g++") is None, reason="g++ is not installed")

BOX = gn.Box([-1, 0], [1, 2])


@pytest.fixture(scope="module")
def source():
    return random_layers(np.random.default_rng(0), [2, 4, 2], ["tanh", "linear"])


@pytest.fixture(scope="module")
def proven(source):
    formula = gn.deconstruct(source, domain=BOX, terms=14)
    return replace(formula, error=gn.prove(source, formula, BOX, tolerance=[1.0, 0.5]))


def run(folder, main, *sources):
    """The exit status of a C++ program that links to the sources, which are compiled as C."""
    (folder / "main.cpp").write_text(main)
    subprocess.run(["gcc", *STRICT, "-c", *sources], cwd=folder, check=True)
    objects = [each.replace(".c", ".o") for each in sources]
    command = ["g++", "-Wall", "-Werror", "-I.", "main.cpp", *objects, "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run([folder / "main"], check=False).returncode


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_cpp_calls_the_code_through_its_header(source, proven, tmp_path, dtype):
    gn.export(proven, tmp_path / "pilot.c", dtype, test_vectors=5)
    first, second = source([[0.5, 1.5]])[0]
    kind, function = ("float", "pilot") if dtype == "float32" else ("double", "pilot_real")
    main = f"""#include <cmath>
    #include <cstring>
    #include "pilot.h"
    #include "pilot.h"
    int main() {{
        {kind} x[PILOT_INPUTS], y[PILOT_OUTPUTS];
        x[PILOT_IN_X1] = 0.5, x[PILOT_IN_X2] = 1.5;
        return {function}(x, y) || pilot_self_test() || PILOT_IN_X2_HIGH != 2
            || std::strcmp(PILOT_SOURCE_DIGEST, "{source.fingerprint}")
            || std::abs(y[PILOT_OUT_Y1] - {first}) > PILOT_OUT_Y1_ERROR_BOUND
            || std::abs(y[PILOT_OUT_Y2] - {second}) > PILOT_OUT_Y2_ERROR_BOUND;
    }}"""
    assert run(tmp_path, main, "pilot.c") == 0
    bounds = re.findall(r"ERROR_BOUND (.*)", (tmp_path / "pilot.h").read_text())
    for bound, own in zip(bounds, proven.error.by_output, strict=True):
        assert own.proven < float(bound) < own.proven + 1e-3


@pytest.mark.parametrize("dtype", ["float64", "int16"])
def test_the_self_test_finds_a_damaged_constant(source, tmp_path, dtype):
    path = tmp_path / "pilot.c"
    gn.export(replace(source, domain=Domain(BOX)), path, dtype, test_vectors=8)
    assert compile_c([path]).pilot_self_test() == 0
    path.write_text(re.sub(r" \+ ([\d.]+ \* )", r" - \1", path.read_text(), count=1))
    assert compile_c([path]).pilot_self_test() == 1


def test_any_names_give_a_valid_header(source, tmp_path):
    columns = Encoding((Column("größe */"), Column("groe scale")))
    model = replace(source, encoding=columns, target=Target(("模", "型")), domain=Domain(BOX))
    stems = ["x", "y", "result", "math", "stdint", "new"]
    files = [gn.export(model, tmp_path / f"{stem}.c", "int16", test_vectors=1) for stem in stems]
    includes = "".join(f'#include "{header.name}"\n' for _, header in files)
    main = f"#include <math.h>\n{includes}int main() {{ return x_self_test() + X_OUT_1 - 1; }}"
    assert run(tmp_path, main, *(each.name for each, _ in files)) == 0


def test_fast_math_is_an_error_only_where_it_voids_a_bound(source, proven, tmp_path):
    def compiles(model, dtype, *options):
        gn.export(model, tmp_path / "pilot.c", dtype)
        command = ["gcc", "-fsyntax-only", "-ffast-math", *options, tmp_path / "pilot.c"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    assert not compiles(proven, "float32")
    assert compiles(proven, "float32", "-DPILOT_ALLOW_FAST_MATH")
    assert compiles(proven, "int16")
    assert compiles(source, "float32")


def test_code_that_takes_missing_values_needs_a_compiler_that_sees_them(source, tmp_path):
    model = replace(source, encoding=Encoding((Column("a", fill=0.5), Column("b"))))
    model = replace(model, error=gn.prove(model, model, BOX, tolerance=1.0))
    (tmp_path / "main.c").write_text('#include "whole.h"\nvoid *used = (void *)whole_real;\n')
    gn.export(model, tmp_path / "real.c")
    gn.export(model, tmp_path / "whole.c", "int16")
    for file in ("real.c", "main.c"):
        for option, status in ("-O0", 0), ("-ffinite-math-only", 1):
            command = ["gcc", "-fsyntax-only", option, tmp_path / file]
            assert subprocess.run(command, capture_output=True, check=False).returncode == status


@pytest.mark.parametrize("dtype", ["float64", "int16"])
def test_no_constant_states_a_bound_beyond_its_proof(source, tmp_path, dtype):
    copy = replace(source, error=gn.prove(source, source, BOX, tolerance=1.0))
    for high, is_stated in (1.5, True), (3.0, False):
        model = replace(copy, domain=Domain(gn.Box([-1, 0], [1, high])))
        header = gn.export(model, tmp_path / "a.c", dtype)[1].read_text()
        assert "Proven error bound" in header and ("ERROR_BOUND" in header) == is_stated


def test_a_missed_tolerance_is_stated(source, proven, tmp_path):
    def header(model, ending=".c", dtype="float64"):
        return gn.export(model, tmp_path / f"pilot{ending}", dtype)[0].read_text()

    assert "MISSED" not in header(proven)
    missed = replace(proven, error=gn.prove(source, proven, BOX, tolerance=[1.0, 1e-6]))
    for ending in (".c", ".py"):
        assert re.findall(r"MISSED.*", header(missed, ending)) == [
            "MISSED: the tolerance of 1e-06 for y[1] is not proven."
        ]
    line = gn.Network.from_layers([[[3.0]]], None, ["linear"])
    copy = replace(line, error=gn.prove(line, line, gn.Box([0], [1]), tolerance=1e-6))
    assert "not proven for this code" in header(copy, dtype="int16")


def test_a_header_of_the_user_is_never_replaced(proven, command, tmp_path):
    proven.save(tmp_path / "pilot.json")
    mine = tmp_path / "pilot.h"
    mine.write_text("// my work")
    with pytest.warns(UserWarning, match="left as it is"):
        assert gn.export(proven, tmp_path / "pilot.c") == [tmp_path / "pilot.c"]
    compile_c([tmp_path / "pilot.c"])
    assert command("export", "pilot.json", "pilot.c", "--force").status == 0
    assert command("export", "pilot.json", "pilot.c", "--dtype", "int16", "--force").status == 2
    assert mine.read_text() == "// my work"
    options = ["--dtype", "int16", "--box=0:1,0:1", "--test-vectors", 3]
    for _ in range(2):
        assert command("export", "pilot.json", "other.c", *options).status == 0
    assert "OTHER_IN_X1_OFFSET 0.5" in (tmp_path / "other.h").read_text()


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("decision", ["max", "min"])
def test_a_chooser_returns_its_action(tmp_path, dtype, decision):
    network = random_layers(np.random.default_rng(4), [2, 3], ["linear"])
    network = replace(network, bias=np.zeros(3), domain=Domain(gn.Box([-1, -1], [1, 1])))
    chooser = replace(network, target=replace(network.target, decision=decision))
    gn.export(chooser, tmp_path / "pilot.c", dtype)
    q = np.random.default_rng(0).integers(-8, 9, (100, 2))
    x = (q * 4000 if dtype == "int16" else q / 8).astype(dtype)
    action = compile_c([tmp_path / "pilot.c"]).pilot_action
    actions = np.array([action(row.ctypes) for row in x])
    is_clear = np.diff(np.sort(chooser(q / 8))).min(axis=1) > 1e-3
    scores = chooser(q / 8) if decision == "max" else -chooser(q / 8)
    assert (actions == scores.argmax(axis=1))[is_clear].all()
    assert set(actions) == {0, 1, 2}
    (script,) = gn.export(chooser, tmp_path / "pilot.py")
    action = runpy.run_path(str(script))["action"]
    assert [action(row) for row in q[is_clear] / 8] == actions[is_clear].tolist()


def test_a_regret_bound_covers_integer_code_only_with_a_margin(source, tmp_path):
    chooser = replace(source, target=replace(source.target, decision="max"))
    for margin, is_covered in (0.0, False), (0.01, True):
        error = gn.prove(source, chooser, BOX, tolerance=0.1, decision="max", margin=margin)
        header = gn.export(replace(chooser, error=error), tmp_path / "a.c", "int16")[1].read_text()
        assert ("A_REGRET_BOUND" in header, "MISSED" in header) == (is_covered, not is_covered)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_tables_are_dense_or_sparse_by_their_bytes(tmp_path, dtype, monkeypatch):
    # The bound is not looked at, so it need not be refined.
    monkeypatch.setattr("grownets.exporters.integer.design._MAX_PARTS", 1)
    rng = np.random.default_rng(0)
    network = random_layers(rng, [30, 40, 40, 1], ["tanh", "tanh", "linear"])
    network = replace(network, domain=Domain(gn.Box(np.zeros(30), np.full(30, 0.01))))

    def size(is_kept):
        gn.export(replace(network, weight=network.weight * is_kept), tmp_path / "net.c", dtype)
        subprocess.run(["gcc", "-Os", "-c", "net.c"], cwd=tmp_path, check=True)
        listing = subprocess.check_output(["size", "net.o"], cwd=tmp_path, text=True)
        return int(listing.split()[6])

    links = np.arange(len(network.weight))
    full = size(links >= 0)
    assert size(links != 1500) <= 1.01 * full
    assert size(rng.random(len(links)) < 0.2) <= 0.7 * full
