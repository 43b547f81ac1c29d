import json
import math
from dataclasses import replace

import numpy as np
import pytest
import sympy
from sample_formulas import (
    BLUE,
    ENCODING,
    RANGES,
    A,
    B,
    C,
    formula_of,
    random_formulas,
    random_terms,
    rows,
    term,
)

import grownets as gn
from grownets.models import terms as t
from grownets.models.formula import MAX_DEPTH, MAX_PARTS
from grownets.models.intervals import is_regular, value_range
from grownets.models.terms import Factor

FORMULAS = random_formulas(12)
SHIFTED = (term(1, A), term(-0.5))


@pytest.mark.parametrize(
    ("terms", "text", "symbols", "parameters"),
    [
        ([term(4, A, B)], "4*a*b", 3, 1),
        ([term(-1, B, Factor(A, exponent=-2))], "-b/a^2", 3, 0),
        ([term(2, Factor(A, exponent=-1)), term(1)], "2/a + 1", 2, 1),
        ([term(1, B, Factor(SHIFTED, exponent=-0.5))], "b/sqrt(a - 0.5)", 4, 1),
        ([term(1, Factor(SHIFTED, exponent=1.37))], "(a - 0.5)^1.37", 3, 2),
        ([term(3, Factor(SHIFTED, "gauss"))], "3*exp(-(a - 0.5)^2)", 5, 2),
        ([term(1, Factor(SHIFTED, "hinge"), BLUE)], "max(a - 0.5, 0)*[colour = blue]", 4, 1),
        ([term(1, Factor(B, "cos", 2)), term(-2, Factor(A, "log"))], "cos(b)^2 - 2*log(a)", 6, 1),
        ([term(4.2e7, A), term(1200001e5)], "4.2e+07*a + 120000100000", 3, 2),
        ([], "0", 0, 0),
    ],
)
def test_it_prints_and_counts_as_a_paper_would(terms, text, symbols, parameters):
    formula = formula_of(terms)
    assert str(formula).split("\n")[0] == f"y = {text}"
    assert (formula.symbols, formula.parameters) == (symbols, parameters)


def test_the_printed_text_is_the_model():
    rng = np.random.default_rng(1)
    x = np.nan_to_num(rows(20))
    for _ in range(40):
        formula = formula_of(random_terms(rng))
        source = str(formula).split("where")[0].removeprefix("y = ").replace("^", "**")
        source = source.replace("[colour = red]", "(1 - k)").replace("[colour = blue]", "k")
        values = [
            eval(f"({source})", vars(math) | dict(zip("abck", row, strict=True))) for row in x
        ]
        assert formula(x)[:, 0] == pytest.approx(values, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("formula", FORMULAS[:4])
def test_sympy_agrees_inside_and_beyond_the_box(formula):
    x = np.vstack([rows(20), rows(20) * [0.3, 1.2, -0.1, 1]])
    outputs = formula.to_sympy()
    function = sympy.lambdify(sympy.symbols("a b c colour"), outputs)
    values = [np.ravel(function(*row)) for row in x]
    assert formula(x) == pytest.approx(np.array(values), rel=1e-9, abs=1e-12)


def test_sympy_without_limits_is_the_bare_law():
    a, b = sympy.symbols("a b")
    law = formula_of([term(4, B, Factor(A, exponent=-0.5))])
    assert law.to_sympy(limits=False) == 4 * b / sympy.sqrt(a)


def test_ranges_hold_every_value():
    rng = np.random.default_rng(2)
    features = ENCODING(rows(2000))
    for _ in range(100):
        terms = random_terms(rng)
        low, high = value_range(terms, *RANGES)
        values = t.evaluate(terms, features)
        assert low - 1e-12 <= values.min() <= values.max() <= high + 1e-12


@pytest.mark.parametrize(
    "factor",
    [
        Factor(B, exponent=-1),
        Factor(B, exponent=0.5),
        Factor(C, "log"),
        Factor(A, "sin", -1),
        Factor((term(1, A), term(-3.001)), exponent=-2),
        Factor((term(150, A),), "exp"),
        Factor((term(1, Factor(C, "log")),), "tanh"),
    ],
)
def test_a_pole_or_an_overflow_in_the_box_is_found(factor):
    assert not is_regular((term(1, factor),), *RANGES)


def test_a_law_extrapolates_until_just_short_of_its_pole():
    law = formula_of([term(2, Factor(C, exponent=0.5), Factor(A, exponent=-1))])
    x = np.array([[500, 0, 900, 0], [0.02, 0, 4, 0], [0, 0, 4, 0], [-3, 0, -1, 0]])
    assert law(x)[:, 0] == pytest.approx([0.12, 200, 400, 0])
    assert law.outside(x).all()
    assert "clamped to at least 0.01 as a divisor" in str(law)
    assert "clamped to at least 0 under a root" in str(law)


def test_a_divisor_that_cannot_vanish_has_no_guard():
    bell = Factor((term(1), term(2, Factor(B, exponent=2))), exponent=-1)
    assert "clamped" not in str(formula_of([term(1, bell, Factor(B, "exp", -1))]))


def test_guards_change_nothing_in_the_box_and_leave_no_undefined_value_near_it():
    rng = np.random.default_rng(3)
    near = np.vstack([rows(200) - [2, 0, 1, 0], np.zeros(4)])
    for _ in range(60):
        terms = random_terms(rng, depth=1)
        formula = formula_of(terms)
        assert (formula(rows(200))[:, 0] == t.evaluate(terms, ENCODING(rows(200)))).all()
        has_exp = any(getattr(part, "function", "") in ("exp", "gauss") for part in t.walk(terms))
        assert has_exp or np.isfinite(formula(near)).all()


def nudged(terms, chosen, step):
    def of_factor(factor):
        base = factor.base if isinstance(factor.base, int) else nudged(factor.base, chosen, step)
        return replace(factor, base=base, exponent=factor.exponent + step * (factor is chosen))

    return tuple(
        t.Term(each.coefficient + step * (each is chosen), tuple(map(of_factor, each.factors)))
        for each in terms
    )


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(4)
    features = ENCODING(rows(12)[2:])
    for _ in range(30):
        terms = random_terms(rng)
        with np.errstate(all="ignore"):
            found = list(t.gradients(terms, features))
        for part, gradient in zip(t.constants(terms), found, strict=True):
            above, below = (t.evaluate(nudged(terms, part, h), features) for h in (1e-7, -1e-7))
            assert gradient == pytest.approx((above - below) / 2e-7, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("formula", FORMULAS[:4])
def test_a_saved_formula_is_the_same(formula, tmp_path):
    formula.save(tmp_path / "formula.json")
    loaded = gn.load(tmp_path / "formula.json")
    assert (loaded.body, loaded.fingerprint) == (formula.body, formula.fingerprint)
    assert (loaded(rows(50)) == formula(rows(50))).all()


@pytest.mark.parametrize("levels", [MAX_DEPTH + 1, 200, 5000])
def test_a_file_nested_too_deeply_is_refused(levels, tmp_path):
    document = json.loads(FORMULAS[0].to_json())
    document["model"]["body"] = "@"
    opening, closing = '[{"coefficient": 2, "factors": [{"base": ', "}]}]"
    body = f"[{opening * (levels + 1)}0{closing * (levels + 1)}]"
    (tmp_path / "deep.json").write_text(json.dumps(document).replace('"@"', body))
    with pytest.raises(gn.InputError, match=r"deep\.json"):
        gn.load(tmp_path / "deep.json")


def test_a_formula_past_the_size_limit_is_refused():
    with pytest.raises(gn.InputError, match="20,000 terms and factors"):
        replace(FORMULAS[0], body=[[term(2, A)] * MAX_PARTS])


def test_a_changed_formula_drops_its_proof():
    formula = replace(FORMULAS[0], error=gn.Error(seen=0.1, proven=0.2))
    assert formula.error.proven == 0.2
    assert replace(formula, body=[[term(2, A)]]).error is None
