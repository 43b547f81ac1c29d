import ast
import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest
import sympy
from exported import call_c, compile_c, compile_glsl, onnx_session, run_c, run_python, validate_glsl
from references import random_layers, random_network
from sample_formulas import MIXED, random_piece

import grownets as gn
from grownets.models.activations.catalogue import FUNCTIONS
from grownets.models.domain import Domain
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.target import Target

HOSTILE = [
    "*/ int oops; /*",
    'say "hi"',
    "two\nlines\r#error",
    "ends in \\",
    "??/",
    "for",
    "2nd größe ㎏ °æÆøØœ²³µ",
    "\u202e$x$ & 100% _{#}^~",
    "'''\"\"\" <script>",
]


def every_activation():
    """One output for each function, so that no fault hides behind another."""
    kinds = [gn.Activation(name, 0.3 * ("relu" in name or name == "elu")) for name in FUNCTIONS]
    kinds = [replace(kind, low=0.1) if kind.name == "log" else kind for kind in kinds]
    kinds += [gn.Activation("relu"), gn.Activation("sin", high=0.5, scale=-2.0, offset=1.0)]
    kinds += [gn.Activation("identity", low=-1.0, high=0.5, scale=-1.0)]
    units = [gn.Unit(kind, 0.25, {0: 2.0, 1: -1.0}) for kind in kinds]
    return gn.Network.from_units(2, units, len(units))


def in_pieces():
    """It splits on a logged column, on a plain one and on a level, and its pieces do not meet."""
    rng = np.random.default_rng(0)
    leaf = partial(random_piece, rng)
    constant = Piece(np.zeros(5), np.zeros((1, 5)), [[0.5, 0.0]])
    return gn.Polynomial(
        encoding=MIXED,
        target=Target(("p", "q")),
        domain=Domain(gn.Box([1, -1, 0], [90, 1, 2])),
        body=Split(0, np.log(28.0), Split(1, 0.1, leaf(), constant), Split(3, 0.5, leaf(), leaf())),
        link=Link((gn.Activation("tanh", scale=2.0), gn.Activation("identity"))),
        holds_inputs=True,
        limits=gn.Box([-1.9, -3], [1.9, 3]),
    )


@pytest.fixture(scope="module")
def cases(penguins, penguin_network, concrete, concrete_network):
    """Models by name, each with rows that include gaps, strays and unseen levels."""
    rng = np.random.default_rng(1)
    birds = np.vstack([penguins.x[::6], penguins.x[np.isnan(penguins.x).any(axis=1)]])
    birds = np.vstack([birds, 1.5 * birds[:5], np.full(birds.shape[1], -1.0)])
    mixes = np.vstack([concrete.x[::30], 3 * concrete.x[:5], -concrete.x[:1]])
    plain = rng.uniform(-2, 2, (40, 12))
    grid = [[0, 5, 28, 29, 99, np.nan], [-3, 0.1, 0.2, np.nan], [0, 1, 2, np.nan]]
    wide = random_layers(rng, [penguin_network.features, 30, 3], ["relu", "softmax"])
    wide = replace(wide, weight=wide.weight / 3)
    unfed = [gn.Unit("tanh", 0.5, {0: 1.0}), gn.Unit("sigmoid", 0.5, {})]
    silenced = gn.Activation("tanh", scale=0.0, offset=0.5)
    return {
        "birds": (penguin_network, birds),
        "bird_formula": (gn.deconstruct(penguin_network, terms=12), birds),
        "wide_birds": (
            replace(wide, encoding=penguin_network.encoding, domain=penguin_network.domain),
            birds,
        ),
        "mixes": (concrete_network, mixes),
        "mix_formula": (gn.deconstruct(concrete_network, terms=15), mixes),
        "series": (gn.taylor(concrete_network, degree=2), mixes[:-6]),
        "activations": (every_activation(), np.vstack([plain[:, :2], [0, 0.25]])),
        "layers": (random_layers(rng, [12, 20, 20, 2], ["tanh", "gelu", "sigmoid"]), plain),
        "tangle": (random_network(rng, 12, 25, 3, density=0.6), plain),
        "cascade": (random_network(rng, 12, 20, kinds=["tanh"], density=1), plain),
        "pieces": (in_pieces(), np.stack(np.meshgrid(*grid), axis=-1).reshape(-1, 3)),
        "silenced_piece": (
            replace(in_pieces(), link=Link((silenced, gn.Activation("relu")))),
            np.array([[5, 0.0, 0], [50, 0.5, 2]]),
        ),
        "silenced_layer": (random_layers(rng, [12, 3, 2], [silenced, "tanh"]), plain),
        "constant": (gn.Network.from_units(2, unfed, 1), plain[:, :2]),
    }


def exported(cases, folder, ending, dtype="float64"):
    for name, (model, _) in cases.items():
        gn.export(model, folder / f"{name}{ending}", dtype)
    return [folder / f"{name}{ending}" for name in cases]


def assert_agrees(name, y, model, x, dtype="float64"):
    expected = model(x)
    tolerance = (1e-11 if dtype == "float64" else 3e-5) * (1 + np.abs(expected).max(axis=0))
    assert (np.abs(y - expected) <= tolerance).all(), name


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_c_agrees_with_the_model(cases, tmp_path, dtype):
    library = compile_c(exported(cases, tmp_path, ".c", dtype))
    for name, (model, x) in cases.items():
        y, outside = call_c(library[name], x, model.outputs, dtype)
        assert_agrees(name, y, model, x.astype(dtype), dtype)
        assert outside.tolist() == model.outside(x).astype(int).tolist(), name


def test_python_agrees_with_the_model(cases, tmp_path):
    for path in exported(cases, tmp_path, ".py"):
        model, x = cases[path.stem]
        y, outside = run_python(path, x)
        assert_agrees(path.stem, y, model, x)
        assert outside.tolist() == model.outside(x).tolist(), path.stem
        assert re.findall(r"^(?:import|from) .*", path.read_text(), re.M) == ["import math"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_onnx_agrees_with_the_model(cases, tmp_path, dtype):
    for path in exported(cases, tmp_path, ".onnx", dtype):
        model, x = cases[path.stem]
        onnx.checker.check_model(path, full_check=True)
        (y,) = onnx_session(path, optimised=True).run(None, {"x": x.astype(dtype)})
        assert y.shape == (len(x), model.outputs)
        assert_agrees(path.stem, y, model, x.astype(dtype), dtype)


def test_sympy_agrees_with_the_model(cases):
    for name in ("birds", "bird_formula", "mix_formula", "activations", "pieces", "constant"):
        model, x = cases[name]
        function = sympy.lambdify(list(map(sympy.Symbol, model.columns)), model.to_sympy(), "math")
        y = np.array([function(*row) for row in x.tolist()]).reshape(len(x), -1)
        assert_agrees(name, y, model, x)


def test_sympy_fills_a_gap_that_is_substituted_last():
    formula = in_pieces()
    values = {"depth": 0.5, "site": sympy.nan, "age": sympy.nan}
    results = formula.to_sympy()
    for name, value in values.items():
        results = [each.subs(sympy.Symbol(name), value) for each in results]
    assert list(map(float, results)) == pytest.approx(formula([[np.nan, 0.5, np.nan]])[0])


def test_sympy_without_limits_is_the_bare_polynomial():
    network = gn.Network.from_units(1, [gn.Unit("square", 1.0, {0: 2.0})], 1)
    formula = gn.deconstruct(network, domain=gn.Box([-1], [1]), terms=3)
    x = sympy.Symbol("x1")
    coefficients = sympy.Poly(formula.to_sympy(limits=False), x).all_coeffs()
    assert list(map(float, coefficients)) == pytest.approx([4, 4, 1], abs=1e-6)
    assert float(formula.to_sympy().subs(x, 5)) == pytest.approx(9, abs=1e-5)


def test_sympy_refuses_a_network_that_would_take_it_hours():
    network = random_layers(np.random.default_rng(0), [20] * 8, ["relu"] * 7)
    with pytest.raises(gn.InputError, match="deconstruct it first"):
        network.to_sympy()


def test_glsl_is_valid(cases, tmp_path):
    paths = exported(cases, tmp_path, ".glsl")
    validate_glsl(paths, "330 core")
    validate_glsl(paths, "300 es")
    validate_glsl([path for path in paths if "weight[" not in path.read_text()], "100")


def test_glsl_agrees_with_the_model(cases, tmp_path):
    library = compile_glsl(exported(cases, tmp_path, ".glsl"))
    for name, (model, x) in cases.items():
        y, outside = call_c(library[name], x, model.outputs, "float32")
        assert_agrees(name, y, model, x.astype("float32"), "float32")
        assert outside.tolist() == model.outside(x).astype(int).tolist(), name


def test_operations_counts_what_the_code_does(cases, tmp_path):
    free = {
        "_row",
        "_filled",
        "_is_missing",
        "_is_level",
        "_clamp",
        "_positive",
        "_at_least",
        "_at_most",
    }
    for name in ("birds", "bird_formula", "mixes", "mix_formula", "series", "activations"):
        model = cases[name][0]
        gn.export(model, tmp_path / "model.py")
        tree = ast.parse((tmp_path / "model.py").read_text())
        (predict,) = (node for node in tree.body if getattr(node, "name", "") == "predict")
        nodes = [node for statement in predict.body[3:] for node in ast.walk(statement)]
        calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
        arithmetic = sum(isinstance(node, ast.BinOp) for node in nodes)
        assert arithmetic + sum(call not in free for call in calls) == model.operations, name


def test_a_big_network_becomes_arrays_and_loops(cases, tmp_path):
    for name in ("layers", "tangle", "cascade"):
        gn.export(cases[name][0], tmp_path / "big.c")
        code = (tmp_path / "big.c").read_text()
        assert "for (" in code
        assert code.count(" * ") < len(cases[name][0].weight) / 4


def test_a_plain_network_comes_back_from_onnx(cases, tmp_path):
    network, x = cases["tangle"][0], cases["tangle"][1]
    gn.export(network, tmp_path / "network.onnx", "float32")
    assert_agrees("tangle", gn.load(tmp_path / "network.onnx")(x), network, x, "float32")


def test_the_header_gives_columns_levels_domain_and_error(cases, tmp_path):
    formula = cases["bird_formula"][0]
    gn.export(formula, tmp_path / "birds.c")
    header = (tmp_path / "birds.c").read_text().split("\n\n")[0]
    for fact in (*formula.columns, *formula.classes, '1 = "Dream"', "32.1 to 59.6", "(sampled)"):
        assert fact in header
    assert "Proven" not in header


def renamed(names):
    network = random_network(
        np.random.default_rng(0), len(names) + 2, 2, 3, softmax=True, density=1
    )
    columns = (*map(Column, names), Column("kind", tuple(names[:2]), (0, 1)))
    return replace(network, encoding=Encoding(columns), target=Target(names[:1], names[-3:]))


def test_names_and_labels_never_change_the_code(tmp_path):
    hostile, tame = renamed(tuple(HOSTILE)), renamed(tuple("abcdefghi"))
    for ending in (".c", ".glsl", ".py"):
        codes = []
        for model in (tame, hostile):
            gn.export(model, tmp_path / f"model{ending}")
            lines = (tmp_path / f"model{ending}").read_text(encoding="utf-8").splitlines()
            codes.append([line for line in lines if not line.startswith(("//", "# "))])
        assert codes[0] == codes[1]
    x = np.ones((1, hostile.inputs))
    assert_agrees("c", run_c(tmp_path / "model.c", x, 3)[0], hostile, x)
    assert_agrees("python", run_python(tmp_path / "model.py", x)[0], hostile, x)
    validate_glsl([tmp_path / "model.glsl"], "300 es")
    assert set(map(str, hostile.to_sympy()[0].free_symbols)) == {*HOSTILE, "kind"}


def test_any_file_name_gives_a_valid_function(cases, tmp_path):
    stems = [
        "main",
        "exp",
        "y1",
        "2 fast",
        "größe-model",
        "int",
        "gl_x",
        "gl",
        "lessThan",
        "printf",
        "mix",
        "模型",
        "x",
    ]
    stems += ["t1", "net", "outside", "weight", "a__b", "tanhf", "strength", "output", "NAN"]
    named = dict.fromkeys(stems, (random_layers(np.random.default_rng(0), [1, 1], ["tanh"]), None))
    library = compile_c(exported(named, tmp_path, ".c"))
    assert all(hasattr(library, name) for name in ("strength", "model_exp", "model_2_fast"))
    validate_glsl(exported(named, tmp_path, ".glsl"), "330 core")


def test_latex_gives_the_formula_and_keeps_names_as_text(tmp_path):
    formula = gn.Polynomial(
        encoding=Encoding((Column("größe_1 %"), Column("b"))),
        target=Target(("y",)),
        body=Piece([0.5, 0], [[0, 0], [2, 0], [1, 1]], [[1.5], [-2e-7], [1]]),
        link=Link.plain(1),
    )
    gn.export(formula, tmp_path / "formula.tex")
    source = (tmp_path / "formula.tex").read_text(encoding="ascii")
    expected = r"y_{1} &= 1.5 - 2 \cdot 10^{-7}\,(x_{1} - 0.5)^{2} + (x_{1} - 0.5)\,x_{2}"
    assert expected in source
    assert r"\texttt{gr\"{o}\ss{}e\symbol{95}1 \symbol{37}}" in source


def test_latex_is_typeset_within_the_margins(cases, tmp_path):
    named = cases | {"hostile": (renamed(tuple(HOSTILE)), None)}
    inputs = "".join(f"\\input{{{path.name}}}\n" for path in exported(named, tmp_path, ".tex"))
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")
    opening = "\\documentclass{article}\\usepackage{amsmath}\\begin{document}\n"
    (tmp_path / "paper.tex").write_text(f"{opening}{inputs}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert log.returncode == 0, log.stdout[-1000:]
    assert not re.findall(r"Overfull.*(?:detected at line|too high)", log.stdout)


def test_bad_requests_are_refused(cases, tmp_path):
    model = cases["mixes"][0]
    huge = gn.Network.from_layers([[[1e300]]], None, ["tanh"])
    for arguments, message in [
        ((model, tmp_path / "model.java"), r"\.glsl"),
        ((model, tmp_path / "model.c", "float16"), "float32"),
        (("model.json", tmp_path / "model.c"), "not a str"),
        ((huge, tmp_path / "model.c", np.float32), "does not fit in float32"),
        ((huge, tmp_path / "model.onnx", np.dtype("float32")), "does not fit in float32"),
    ]:
        with pytest.raises(gn.InputError, match=message):
            gn.export(*arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [".c", ".glsl", ".py", ".onnx", ".tex"])
def test_the_command_replaces_only_its_own_files(cases, command, tmp_path, ending):
    cases["mix_formula"][0].save("formula.json")
    assert command("export", "formula.json", f"own{ending}").status == 0
    assert command("export", "formula.json", f"own{ending}", "--dtype", "float32").status == 0
    (tmp_path / f"mine{ending}").write_text("// my work")
    assert command("export", "formula.json", f"mine{ending}").status == 2
    assert (tmp_path / f"mine{ending}").read_text() == "// my work"


def test_a_real_controller_becomes_a_few_lines_of_c(shared, command, tmp_path):
    source = shared / "networks/onnx/reachnn_b5_sigmoid.onnx"
    box = "--box=-0.5:0.5,-0.5:0.5,-0.5:0.5"
    assert command("deconstruct", source, box, "--terms", 12, "--out", "f.json").status == 0
    assert command("export", "f.json", "f.c").status == 0
    assert (tmp_path / "f.c").read_text().count(";") < 20
    x = np.random.default_rng(0).uniform(-0.5, 0.5, (200, 3))
    expected = gn.load(source)(x)
    assert np.abs(run_c(tmp_path / "f.c", x, 1)[0] - expected).max() < 0.01 * np.ptp(expected)


def test_a_notebook_shows_the_formula_with_names_as_text(cases):
    page = renamed(tuple(HOSTILE))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    formula = cases["mix_formula"][0]
    assert str(formula).splitlines()[1] in formula._repr_html_()
