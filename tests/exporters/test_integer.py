"""Compiled integer C, attacked under the undefined-behaviour sanitizer."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from exported import STRICT
from references import random_layers, random_network
from sample_formulas import MIXED, random_formulas, random_piece

import grownets as gn
from grownets.exporters.sampling import sample
from grownets.models.activations.catalogue import FUNCTIONS
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.target import Target

pytestmark = pytest.mark.skipif(shutil.which("gcc") is None, reason="gcc is not installed")

WARNINGS = [*STRICT, "-Wconversion", "-Wshadow", "-Wmissing-prototypes"]
# It reads rows of doubles. With "real" it passes them to NAME_real, and else to NAME as integers.
DRIVER = """
#define RUN(name, NAME, type) if (!strcmp(argv[1], #name)) { \\
    double x[NAME##_INPUTS], y[NAME##_OUTPUTS + 1]; \\
    type q[NAME##_INPUTS], r[NAME##_OUTPUTS]; \\
    while (fread(x, sizeof x, 1, stdin)) { \\
        if (argc > 2) y[NAME##_OUTPUTS] = name##_real(x, y); \\
        else { \\
            for (int i = 0; i < NAME##_INPUTS; i++) q[i] = (type)x[i]; \\
            y[NAME##_OUTPUTS] = name(q, r); \\
            for (int i = 0; i < NAME##_OUTPUTS; i++) y[i] = r[i]; \\
        } \\
        fwrite(y, sizeof y, 1, stdout); \\
    } \\
    return name##_self_test(); }
"""


def on(model, low, high):
    box = gn.Box(np.broadcast_to(low, model.inputs), np.broadcast_to(high, model.inputs))
    return replace(model, domain=Domain(box))


def polynomial(body, low, high, **fields):
    inputs = len(low)
    outputs = next(body.leaves()).coefficients.shape[1]
    plain = {"encoding": Encoding.plain(inputs), "link": Link.plain(outputs)}
    domain = Domain(gn.Box(low, high))
    return gn.Polynomial(target=Target.plain(outputs), domain=domain, body=body, **plain | fields)


def every_activation():
    kinds = [gn.Activation(name, 0.3 * (name in ("relu", "elu"))) for name in FUNCTIONS]
    kinds = [replace(kind, low=0.5) if kind.name in ("log", "inv") else kind for kind in kinds]
    kinds += [gn.Activation("relu"), gn.Activation("sin", high=0.5, scale=-2.0, offset=1.0)]
    units = [gn.Unit(kind, 0.25, {0: 2.0}) for kind in kinds]
    units += [gn.Unit("tanh", 3.0, {0: 40.0}), gn.Unit("clip", 0.0, {0: 20.0})]
    return on(gn.Network.from_units(1, units, len(units)), -3, 2)


def table_in_pieces(rng):
    """Its pieces do not meet, and a fill-in lies on a threshold."""
    leaf = partial(random_piece, rng)
    body = Split(0, np.log(28.0), Split(1, 0.1, leaf(), leaf()), Split(3, 0.5, leaf(), leaf()))
    link = Link((gn.Activation("tanh", scale=2.0), gn.Activation("identity")))
    fields = {"encoding": MIXED, "link": link, "limits": gn.Box([-1.9, -3], [1.9, 3])}
    return polynomial(body, [1, -1, 0], [90, 1, 2], holds_inputs=True, **fields)


def exact(name, model, x):
    """The model's own doubles would cancel more digits of the expanded cubic than int32 loses."""
    return np.polyval([1, 1, 1, 1], x - 1000) if name == "expanded" else model(x)


def thinned(network, rng, kept):
    return replace(network, weight=network.weight * (rng.random(len(network.weight)) < kept))


def make_models(seed=0):
    rng = np.random.default_rng(seed)
    relus = ["relu"] * 4 + ["linear"]
    powers = np.arange(6)[:, None]
    pieces = [Piece([0.3], powers, rng.normal(size=(6, 1))) for _ in range(3)]
    barely_active = [gn.Unit("relu", -0.999999, {0: 1.0}), gn.Unit("relu", -5.0, {0: 1.0})]
    barely_active += [gn.Unit("linear", 1e9, {0: 1.0, 1: 9.0, 2: 1.0}), gn.Unit("linear", 0.0, {})]
    models = {
        "activations": every_activation(),
        "deep": on(random_layers(rng, [1, 12, 12, 12, 12, 2], relus), -2, 3),
        "split": polynomial(Split(0, 0.1, pieces[0], Split(0, 0.7, *pieces[1:])), [-1], [1]),
        "timestamp": polynomial(Piece([1.7e9], powers, 1e-3**powers), [1.7e9], [1.7e9 + 2e3]),
        "expanded": polynomial(
            Piece([1e3], powers[:4], np.ones((4, 1))).unshifted(0), [999], [1001]
        ),
        "degenerate": on(gn.Network.from_units(1, barely_active, 2), -1, 1),
        "table": table_in_pieces(rng),
        "classifier": on(random_layers(rng, [4, 45, 3], ["tanh", "softmax"]), -1, 1),
        "wide": on(random_layers(rng, [3, 250, 1], ["relu", "sigmoid"]), [0, 2, -1], [1, 2, 1]),
        "sparse": on(thinned(random_layers(rng, [6, 50, 40, 2], relus[2:]), rng, 0.3), -1, 1),
        "cascade": on(random_network(rng, 4, 24, kinds=["sigmoid"], density=1), -1, 1),
        "tangle": on(random_network(rng, 3, 12, 2, kinds=["relu", "gelu", "abs", "square"]), -1, 1),
    }
    return models | {f"formula{at}": each for at, each in enumerate(random_formulas(3, seed))}


class Compiled:
    def __init__(self, models, folder, dtype):
        self.models, self.folder, self.dtype = models, folder, dtype
        for name, model in models.items():
            gn.export(model, folder / f"{name}.c", dtype, test_vectors=24)
        self.sources = [folder / f"{name}.c" for name in models]
        includes = "".join(f'#include "{name}.h"\n' for name in models)
        runs = "".join(f"RUN({name}, {name.upper()}, {dtype}_t)\n" for name in models)
        main = f"int main(int argc, char **argv) {{\n{runs}return 2; }}\n"
        driver = folder / "driver.c"
        driver.write_text(f"#include <stdio.h>\n#include <string.h>\n{includes}{DRIVER}{main}")
        checks = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        command = ["gcc", *WARNINGS, *checks, "-o", folder / "driver", driver, *self.sources]
        subprocess.run(command, check=True)

    def run(self, name, x, *mode):
        """The outputs and the flag. A sanitizer's finding or a failed self-test raises."""
        command, rows = [self.folder / "driver", name, *mode], np.array(x, np.float64).tobytes()
        done = subprocess.run(command, input=rows, stdout=subprocess.PIPE, check=True)
        results = np.frombuffer(done.stdout).reshape(len(x), -1)
        return results[:, :-1], results[:, -1]

    def macros(self, name, pattern):
        text = (self.folder / f"{name}.h").read_text()
        return np.array(re.findall(rf"#define {name.upper()}_{pattern} \(?([^)\n]+)", text), float)

    def bounds(self, name):
        return self.macros(name, r"OUT_\w+_ERROR_BOUND")


@pytest.fixture(scope="module", params=["int16", "int32"])
def compiled(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # More parts take seconds, and run no other code.
        patch.setattr("grownets.exporters.integer.design._MAX_PARTS", 128)
        return Compiled(make_models(), tmp_path_factory.mktemp(request.param), request.param)


def test_the_bound_holds_and_is_small(compiled):
    for name, model in compiled.models.items():
        x = sample(model, model.domain.box, 8000)
        y, outside = compiled.run(name, x, "real")
        expected, bounds = exact(name, model, x), compiled.bounds(name)
        assert (np.abs(y - expected) <= bounds).all(), name
        assert not outside.any(), name
        if name != "degenerate":
            allowed = 0.005 if compiled.dtype == "int16" else 1e-4
            assert bounds.max() <= allowed * np.ptp(expected, axis=0).max() + 1e-9, name


def test_every_integer_of_a_single_input_keeps_the_bound(compiled):
    info = np.iinfo(compiled.dtype)
    q = np.linspace(info.min, info.max, 2**16).round()[:, None]
    for name, model in compiled.models.items():
        if model.inputs > 1:
            continue
        y, outside = compiled.run(name, q)
        x = compiled.macros(name, "IN_X1_OFFSET") + compiled.macros(name, "IN_X1_SCALE") * q
        y = compiled.macros(name, r"OUT_\w+_OFFSET") + compiled.macros(name, r"OUT_\w+_SCALE") * y
        box = model.domain.box
        clamped = x.clip(box.low, box.high)
        assert (np.abs(y - exact(name, model, clamped)) <= compiled.bounds(name)).all(), name
        assert (outside == (np.abs(x - clamped)[:, 0] > 1e-7 * (box.high - box.low))).all(), name


def test_no_input_causes_undefined_behaviour(compiled):
    rng = np.random.default_rng(0)
    info = np.iinfo(compiled.dtype)
    for name, model in compiled.models.items():
        shape = (2000, model.inputs)
        extremes = rng.choice([info.min, info.max, -1, 0, 1], shape)
        q = np.vstack([extremes, rng.integers(info.min, info.max, shape)])
        assert compiled.run(name, q)[1][(q == info.min).any(axis=1)].all(), name
        wild = rng.choice([np.nan, np.inf, -np.inf, 1e300, -1e300, 0.5], shape)
        y, outside = compiled.run(name, wild, "real")
        assert np.isfinite(y).all(), name
        assert outside[np.isinf(wild).any(axis=1)].all(), name


def test_a_threshold_is_never_crossed_by_rounding(compiled):
    x = np.array([[np.nextafter(at, side)] for at in (0.1, 0.7) for side in (-1, at, 1)])
    y, _ = compiled.run("split", x, "real")
    assert (np.abs(y - compiled.models["split"](x)) <= compiled.bounds("split")).all()
    q = [compiled.macros("table", r"IN_\w+_MISSING")]
    y = compiled.macros("table", r"OUT_\w+_SCALE") * compiled.run("table", q)[0]
    y += compiled.macros("table", r"OUT_\w+_OFFSET")
    expected = compiled.models["table"]([[np.nan] * 3])
    assert (np.abs(y - expected) <= compiled.bounds("table")).all()


def test_the_source_has_no_floating_point(compiled):
    for path in compiled.sources:
        code = re.sub("//.*", "", path.read_text())
        assert not re.search(r"float|double|\d\.\d| / ", code.replace(".h>", "")), path.stem


@pytest.mark.skipif(not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="no AVR tools")
def test_the_results_are_the_same_where_int_has_16_bits(compiled):
    """An AVR runs the self-tests, and sends a letter for each to its serial port."""
    names = ["deep", "split", "table", "classifier", "sparse", "tangle"]
    for name in names[: 6 if compiled.dtype == "int16" else 2]:
        main = compiled.folder / "avr.c"
        main.write_text(
            f'#include <avr/io.h>\n#include "{name}.c"\n'
            "static void send(char c) { while (!(UCSR0A & (1 << UDRE0))); UDR0 = c; }\n"
            "int main(void) { UCSR0B = 1 << TXEN0; send('=');\n"
            f"send({name}_self_test() ? 'F' : 'P'); send(10); asm(\"cli\\nsleep\"); }}\n"
        )
        program = main.with_suffix(".elf")
        subprocess.run(["avr-gcc", "-mmcu=atmega1284p", "-Os", "-o", program, main], check=True)
        command = ["simavr", "-m", "atmega1284p", "-f", "16000000", program]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert "=P" in done.stdout + done.stderr, name


def test_what_integers_cannot_do_is_refused(tmp_path):
    line = gn.Network.from_layers([[[1.0]]], None, ["linear"])
    pole = on(gn.Network.from_layers([[[1.0]]], None, ["inv"]), -1, 1.1)
    bend = gn.Network.from_layers([[[1.0]]], None, [gn.Activation("abs")])
    wave = on(gn.Network.from_layers([[[1e5]]], None, ["sin"]), -1, 1)
    memory = gn.Recurrent.of(gn.Network.from_layers([np.ones((2, 2))], None, ["tanh"]), 1)
    for model, file, options, message in [
        (line, "a.c", {}, "no domain: give box="),
        (line, "a.c", {"box": gn.Box([0, 0], [1, 1])}, "2 ranges for 1 inputs"),
        (on(line, 0, 1), "a.onnx", {}, "is for .c files"),
        (on(bend, -1e300, 1e300), "a.c", {}, "may overflow"),
        (pole, "a.c", {}, "pole"),
        (wave, "a.c", {}, "rounding would move an output"),
        (memory, "a.c", {}, "recurrent"),
    ]:
        with pytest.raises(gn.InputError, match=message):
            gn.export(model, tmp_path / file, "int16", **options)
    assert not list(tmp_path.iterdir())
