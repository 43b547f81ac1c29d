"""The printer's brackets, and a kind of model that gives nothing but its equations."""

from dataclasses import dataclass

import numpy as np
import pytest
import sympy
from exported import onnx_session, run_c, run_python

import grownets as gn
from grownets.exporters.latex import LatexPrinter
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.expression import (
    Apply,
    Cases,
    Clamp,
    Divide,
    Equations,
    Multiply,
    Power,
    Variable,
    add,
    monomial,
    shifted,
)
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.printer import Printer
from grownets.models.target import Target

A, B, HIDDEN = map(Variable, range(3))


@pytest.mark.parametrize(
    ("expression", "text", "latex"),
    [
        (monomial([(A, 1), (B, -1.5)]), "x1/x2^1.5", r"\frac{a}{b^{1.5}}"),
        (add([(-2, monomial([(A, -1), (B, -1)]))]), "-2/(x1*x2)", r"-\frac{2}{a\,b}"),
        (add([(3, Divide(A, shifted(B, -1)))]), "3*x1/(x2 + 1)", r"3\,\frac{a}{b + 1}"),
        (Divide(add([(2, A)]), Divide(A, B)), "2*x1/(x1/x2)", r"\frac{2\,a}{\frac{a}{b}}"),
        (Multiply((A, add([(-1, B)]))), "x1*(-x2)", r"a\,(-b)"),
        (Power(add([(2, A)]), 1.5), "(2*x1)^1.5", r"(2\,a)^{1.5}"),
        (Power(Power(A, 2), 3), "(x1^2)^3", "(a^{2})^{3}"),
        (Power(Apply("sin", shifted(A, 1)), 2), "sin(x1 - 1)^2", r"\sin(a - 1)^{2}"),
        (add([(2, Clamp(shifted(A, 3), 0, None))]), "2*max(x1 - 3, 0)", r"2\,\max(a - 3, 0)"),
    ],
)
def test_brackets_stand_only_where_they_are_needed(expression, text, latex):
    assert Printer(Encoding.plain(2))(expression) == text
    printer = LatexPrinter(Encoding.plain(2))
    printer.names = ["a", "b"]
    assert printer(expression) == latex


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Law(Model):
    kind = "law"
    parameters = 9
    fingerprint = "law"
    used_features = (0, 1)
    link = Link.plain(1)

    @property
    def equations(self):
        below = [
            (2, monomial([(A, 1.5), (B, -1)])),
            (-3, monomial([(shifted(B, 2), 5)])),
            (1, Power(B, -2)),
            (4, None),
        ]
        above = [
            (1, Multiply((HIDDEN, Apply("log", B)))),
            (2, Divide(Apply("sin", A), add([(1, Apply("exp", B)), (1, None)]))),
            (-1, Apply("gauss", shifted(B, 1))),
            (1, Clamp(shifted(B, 2), 0, None)),
        ]
        hidden = [(gn.Activation("tanh"), shifted(A, 2))]
        return Cases(0, 1.5, Equations([add(below)]), Equations([add(above)], hidden))

    def _evaluate(self, x):
        a, b = x.T
        below = 2 * a**1.5 / b - 3 * (b - 2) ** 5 + b**-2 + 4
        above = np.tanh(a - 2) * np.log(b) + 2 * np.sin(a) / (np.exp(b) + 1)
        above += np.maximum(b - 2, 0) - np.exp(-((b - 1) ** 2))
        return np.where(a <= 1.5, below, above)[:, None]


def test_a_new_kind_is_printed_and_exported_from_its_equations(tmp_path):
    domain = Domain(gn.Box([0.5, 0.5], [3, 3]))
    law = Law(encoding=Encoding.plain(2), target=Target(("y",)), domain=domain)
    x = np.random.default_rng(0).uniform(0.5, 3, (50, 2))
    assert "y = 2*x1^1.5/x2 - 3*(x2 - 2)^5 + x2^-2 + 4" in " ".join(str(law).split())

    function = sympy.lambdify(sympy.symbols("x1 x2"), law.to_sympy(), "math")
    assert [function(*row) for row in x] == pytest.approx(law(x)[:, 0])
    for ending in (".c", ".py", ".onnx", ".tex"):
        gn.export(law, tmp_path / f"law{ending}")
    gn.export(law, tmp_path / "single.c", dtype="float32")
    assert run_c(tmp_path / "law.c", x, 1)[0] == pytest.approx(law(x))
    assert run_c(tmp_path / "single.c", x, 1, np.float32)[0] == pytest.approx(law(x), abs=1e-4)
    assert run_python(tmp_path / "law.py", x)[0] == pytest.approx(law(x))
    assert onnx_session(tmp_path / "law.onnx").run(None, {"x": x})[0] == pytest.approx(law(x))
    assert r"2\,\frac{x_{1}^{1.5}}{x_{2}}" in (tmp_path / "law.tex").read_text()


def test_each_case_has_its_own_hidden_units(tmp_path):
    unit = (gn.Activation("tanh"), A)

    class TwoCases(Law):
        equations = Cases(0, 1.5, Equations([HIDDEN], [unit]), Equations([Variable(3)], [unit] * 2))

    model = TwoCases(encoding=Encoding.plain(2), target=Target(("y",)))
    assert str(model).endswith("y = h2")
    gn.export(model, tmp_path / "cases.tex")
    assert "y_{1} &= h_{2}" in (tmp_path / "cases.tex").read_text()
