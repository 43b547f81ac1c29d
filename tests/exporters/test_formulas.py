import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from exported import (
    call_c,
    compile_c,
    compile_glsl,
    run_onnx,
    run_python,
    validate_glsl,
)
from sample_formulas import ENCODING, A, B, C, formula_of, random_formulas, rows, term

import grownets as gn
from grownets.models.encoding import Encoding
from grownets.models.terms import Factor

GUARDED = formula_of(
    [term(2, Factor(C, exponent=0.5), Factor(A, exponent=-1)), term(1, Factor(A, "log"))]
)
FORMULAS = [*random_formulas(8), GUARDED, formula_of([term(3)]), formula_of([])]
X = rows(60)
BEYOND = X - [3, 0, 1, 0]


def written(folder, ending, dtype="float64"):
    paths = [folder / f"formula{at}{ending}" for at in range(len(FORMULAS))]
    for formula, path in zip(FORMULAS, paths, strict=True):
        gn.export(formula, path, dtype)
    return paths


def check(formula, run, dtype):
    x = np.vstack([X, BEYOND]) if formula is GUARDED else X
    tolerance = 1e-11 if dtype == "float64" else 1e-4
    assert run(x) == pytest.approx(formula(x), rel=tolerance, abs=tolerance)


@pytest.mark.parametrize(
    ("ending", "dtype"), [(".c", "float64"), (".c", "float32"), (".glsl", "float32")]
)
def test_compiled_code_agrees(tmp_path, ending, dtype):
    paths = written(tmp_path, ending, dtype)
    library = compile_c(paths) if ending == ".c" else compile_glsl(paths)
    for formula, path in zip(FORMULAS, paths, strict=True):
        function, outputs = library[path.stem], formula.outputs
        check(formula, lambda x, f=function, n=outputs: call_c(f, x, n, dtype)[0], dtype)
        assert (call_c(function, BEYOND, outputs, dtype)[1] == formula.outside(BEYOND)).all()


def test_glsl_is_valid(tmp_path):
    validate_glsl(written(tmp_path, ".glsl"), "330")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_onnxruntime_agrees(tmp_path, dtype):
    for formula, path in zip(FORMULAS, written(tmp_path, ".onnx", dtype), strict=True):
        check(formula, lambda x, path=path: run_onnx(path, x), dtype)
        assert gn.load(path).body == formula.body


def test_python_agrees(tmp_path):
    for formula, path in zip(FORMULAS, written(tmp_path, ".py"), strict=True):
        check(formula, lambda x, path=path: run_python(path, x)[0], "float64")


def test_python_lets_a_power_overflow_far_from_the_box(tmp_path):
    growth = (term(1), term(1, Factor((term(100, B),), "exp")))
    step = formula_of([term(2, Factor(growth, exponent=-1.5))])
    gn.export(step, tmp_path / "step.py")
    assert run_python(tmp_path / "step.py", [[1, 6, 1, 0]])[0] == 0


@pytest.mark.parametrize("function", ["exp", "gauss"])
def test_python_divides_by_an_underflow_as_the_model_does(tmp_path, function):
    divisor = Factor((term(-1, B),), function, exponent=-1)
    ratio = formula_of([term(2, Factor((term(1, C), term(-1))), divisor)])
    gn.export(ratio, tmp_path / "ratio.py")
    x = np.array([[1, 1000, c, 0] for c in (0.0, 1.0, 2.0)])
    expected = [[-np.inf], [np.nan], [np.inf]]
    np.testing.assert_array_equal(ratio(x), expected)
    np.testing.assert_array_equal(run_python(tmp_path / "ratio.py", x)[0], expected)


def test_code_divides_and_takes_roots_as_the_formula_does(tmp_path):
    law = formula_of([term(2, Factor(C, exponent=0.5), Factor(A, exponent=-1.3))])
    gn.export(law, tmp_path / "law.c", "float32")
    source = (tmp_path / "law.c").read_text()
    assert re.search(r"sqrtf\(.*\) /\s+powf\(.*, 1.3f\)", source)


def test_float32_refuses_terms_that_cancel(tmp_path):
    cancelling = formula_of([term(1e7, Factor((term(1e-7, B),), "exp")), term(-1e7)])
    with pytest.raises(gn.InputError, match="float32 cannot compute"):
        gn.export(cancelling, tmp_path / "formula.c", "float32")


@pytest.mark.parametrize("names", [["m1", "theta", "k_B", "c"], ["m1 (kg)", "θ [°]", "k_B", "c"]])
def test_latex_keeps_names_that_are_symbols(tmp_path, names):
    columns = [replace(each, name=name) for each, name in zip(ENCODING.columns, names, strict=True)]
    law = formula_of([term(2, Factor(C, exponent=0.5), Factor(B, "cos"), Factor(A, exponent=-2))])
    gn.export(replace(law, encoding=Encoding(tuple(columns))), tmp_path / "law.tex")
    source = (tmp_path / "law.tex").read_text()
    assert r"2\,\frac{\sqrt{k_{B}}\,\cos({\theta})}{m_{1}^{2}}" in source
    assert "$m_{1}$ is clamped to at least $0.01$ as a divisor" in source
    assert "<U+" not in source


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    inputs = "\n".join(rf"\input{{{path.name}}}" for path in written(tmp_path, ".tex"))
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}{inputs}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
