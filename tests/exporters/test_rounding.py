"""The bound in the header of exported C, against compiled code and exact arithmetic."""

import re
from dataclasses import replace
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from exported import call_c, compile_c, run_c
from references import exact_activation

import grownets as gn
from grownets.models.domain import Domain
from grownets.models.encoding import Column, Encoding
from grownets.models.error import Error
from grownets.models.link import Link
from grownets.models.pieces import Piece, Split
from grownets.models.target import Target

CPU = Path("/proc/cpuinfo")
FUSES = CPU.exists() and " fma " in CPU.read_text()
BOX = gn.Box([0.3, -2.0], [40.0, 1.1])
LINKS = [
    Link.plain(2),
    Link.plain(2, softmax=True),
    Link((gn.Activation("tanh", scale=3.3, offset=0.1), gn.Activation("sigmoid", scale=-7.0))),
    Link((gn.Activation("relu", 0.1, high=0.7), gn.Activation("abs"))),
    Link((gn.Activation("softplus"), gn.Activation("exp", high=1.5))),
]


def formula_of(body, link, columns=None, box=BOX, proven=0.0):
    """With a proven error of 0, the header's bound is all rounding."""
    formula = gn.Polynomial(
        encoding=Encoding(columns or (Column("a", log_floor=0.3), Column("b"))),
        target=Target.plain(len(link.activations)),
        domain=Domain(box),
        body=body,
        link=link,
        holds_inputs=True,
    )
    return replace(formula, error=Error(0.0, proven, box=box))


def random_formula(rng, link):
    def leaf():
        return Piece(rng.normal(size=2), rng.integers(0, 3, (6, 2)), rng.normal(size=(6, 2)) / 5)

    return formula_of(Split(0, 1.3, Split(1, 0.1, leaf(), leaf()), leaf()), link)


def exact(formula, row):
    clamped = np.clip(row, formula.input_clamp.low, formula.input_clamp.high).tolist()
    pairs = zip(clamped, formula.encoding.columns, strict=True)
    features = [mp.log(cell) if column.logged else mp.mpf(cell) for cell, column in pairs]
    body = formula.body
    while isinstance(body, Split):
        body = body.below if features[body.feature] <= body.threshold else body.above
    shifted = [value - shift for value, shift in zip(features, body.shifts.tolist(), strict=True)]
    monomials = [mp.fprod(map(pow, shifted, powers)) for powers in body.powers.tolist()]
    scores = [mp.fdot(column, monomials) for column in body.coefficients.T.tolist()]
    values = list(map(exact_activation, formula.link.activations, scores))
    if formula.link.softmax:
        return [mp.exp(value) / mp.fsum(map(mp.exp, values)) for value in values]
    return values


def stated_bound(path):
    return float(re.search(r"Proven error bound: ([^,]+),", path.read_text())[1])


def worst_error(formula, x, y):
    with mp.workdps(40):
        rows = zip(x.tolist(), y.tolist(), strict=True)
        errors = (p - q for row, out in rows for p, q in zip(exact(formula, row), out, strict=True))
        return float(max(map(abs, errors)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("options", [["-O0"], ["-O2", "-ffp-contract=fast", *["-mfma"] * FUSES]])
def test_compiled_code_stays_within_the_bound(tmp_path, dtype, options):
    rng = np.random.default_rng(0)
    formulas = [random_formula(rng, link) for link in LINKS]
    paths = [tmp_path / f"f{index}.c" for index in range(len(formulas))]
    for formula, path in zip(formulas, paths, strict=True):
        gn.export(formula, path, dtype)
    library = compile_c(paths, *options)
    x = rng.uniform(BOX.low - 0.2, BOX.high + 0.2, (150, 2)).clip(BOX.low, BOX.high)
    x = x.astype(dtype).astype(np.float64)
    for formula, path in zip(formulas, paths, strict=True):
        seen = worst_error(formula, x, call_c(library[path.stem], x, 2, dtype)[0])
        assert 0 < seen <= stated_bound(path) < 3000 * seen


def test_the_bound_covers_a_formula_that_is_centred_for_float(tmp_path):
    cubic = Piece([0.0], [[0], [1], [2], [3]], [[-1e6], [3e4], [-300.0], [1.0]])
    formula = formula_of(cubic, Link.plain(1), (Column("x"),), gn.Box([99], [101]), proven=0.001)
    x = np.linspace(99, 101, 500, dtype=np.float32)[:, None]
    gn.export(formula, tmp_path / "single.c", "float32")
    gn.export(formula, tmp_path / "precise.c")
    seen = worst_error(formula, x, run_c(tmp_path / "single.c", x, 1, "float32")[0])
    # Most of the bound is for the caller's rounding of x, which has steps of 8e-6 here.
    assert seen < 1e-6 < stated_bound(tmp_path / "single.c") - 0.001 < 1e-4
    assert 0.001 < stated_bound(tmp_path / "precise.c") < 0.00101


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rounding_never_picks_the_wrong_piece(tmp_path, dtype):
    zero, one, two = (Piece([0, 0], [[0, 0]], [[value]]) for value in (0.0, 1.0, 2.0))
    formula = formula_of(Split(0, 3.3, Split(1, 0.1, zero, one), two), Link.plain(1))
    centre = np.array([np.exp(3.3), 0.1], dtype)
    steps = np.stack(np.meshgrid(*[np.arange(-6, 7)] * 2), axis=-1).reshape(-1, 2)
    x = (centre + steps * np.spacing(centre)).astype(dtype)
    gn.export(formula, tmp_path / "steps.c", dtype)
    y = run_c(tmp_path / "steps.c", x, 1, dtype)[0]
    assert set(y.ravel()) == {0, 1, 2}
    assert (y == formula(x)).all()


def test_a_reciprocal_has_a_bound_unless_its_pole_is_in_the_box(tmp_path):
    line = Piece(np.zeros(2), np.array([[0, 0], [0, 1]]), np.array([[2.1], [1.0]]))
    formula = formula_of(line, Link((gn.Activation("inv"),)))
    gn.export(formula, tmp_path / "clear.c", "float32")
    x = np.random.default_rng(0).uniform(BOX.low, BOX.high, (300, 2))
    x = x.astype("float32").astype(np.float64)
    y = call_c(compile_c([tmp_path / "clear.c"])["clear"], x, 1, "float32")[0]
    assert 0 < worst_error(formula, x, y) <= stated_bound(tmp_path / "clear.c") < 1e-3

    wider = formula_of(line, formula.link, box=gn.Box([0.3, -3.0], [40.0, 1.1]))
    gn.export(wider, tmp_path / "pole.c")
    assert "Proven error bound:" not in (tmp_path / "pole.c").read_text()


def test_no_bound_is_claimed_for_code_that_may_overflow(tmp_path):
    power = Piece([0.0], [[30]], [[1.0]])
    link = Link((gn.Activation("tanh"),))
    formula = formula_of(power, link, (Column("x"),), gn.Box([0], [100]), proven=0.5)
    gn.export(formula, tmp_path / "power.c", "float32")
    header = (tmp_path / "power.c").read_text()
    assert "Proven error bound" not in header
    assert "leaves out the rounding" in header


def test_the_bound_leaves_out_levels_and_gaps_beyond_its_box(tmp_path):
    columns = Column("kind", ("a", "b", "c"), (0, 1, 2)), Column("depth", fill=9.0)
    line = Piece([0.0] * 4, [[0, 0, 0, 1]], [[1.0]])
    formula = formula_of(line, Link.plain(1), columns, gn.Box([0, 0], [1, 5]), proven=0.5)
    gn.export(formula, tmp_path / "line.c")
    header = " ".join((tmp_path / "line.c").read_text().replace("*", "").split())
    assert "in these ranges, but not for x[0] = 2, a missing value in x[1]." in header
