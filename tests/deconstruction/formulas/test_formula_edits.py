from random import Random

import numpy as np
import pytest

from grownets.deconstruction.formulas import edits
from grownets.deconstruction.formulas.drafts import ONE, Monomial, as_terms, call, column, constant
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.grammar import Grammar
from grownets.deconstruction.formulas.growth import Growth
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.pool import Vocabulary
from grownets.deconstruction.formulas.prunings import pruned, prunings
from grownets.deconstruction.formulas.tapes import Tape
from grownets.deconstruction.formulas.trees import as_draft, as_tree, normal_form
from grownets.models import terms as t

X = np.random.default_rng(0).uniform(0.5, 2, (3, 600))
NOISE = np.random.default_rng(1).normal(0, 0.05, 600)
A, B, C = map(column, range(3))
ROOT = call(t.IDENTITY, ONE, Monomial((B, column(2, -1.0)), 0.7), power=0.6)
DRAFT = (
    constant(0.3),
    Monomial((column(0, 1.3), ROOT), 1.5),
    Monomial((C, call(t.TANH, Monomial((B,), 0.8))), -0.4),
)


def sample(y):
    return Sample(X, y, np.ones(600), np.zeros(600), np.array([[0.5, 2.0]] * 3))


def values(tree):
    return t.evaluate(as_terms(as_draft(tree, tree["value"]), [0, 1, 2]), X.T)


def fitted(draft, rows):
    fit = rows.fit(Tape.of(draft), 30, 1e-9)
    return fit, Linearization(fit.fitted_tape, rows)


def test_a_tape_counts_symbols_as_the_model_does():
    tape = Tape.of(DRAFT)
    terms = as_terms(DRAFT, [0, 1, 2])
    assert (tape.symbols, tape.parameters) == (t.count_symbols(terms), t.count_parameters(terms))


def test_a_key_ignores_order_and_constants_but_not_form():
    other = (Monomial((ROOT, column(0, 0.9)), 4.0), DRAFT[2], constant(-1.0))
    assert Tape.of(other).key == Tape.of(DRAFT).key
    for changed in ((column(0, 2.0), ROOT), (column(1, 1.3), ROOT), (A, ROOT)):
        assert Tape.of((Monomial(changed, 4.0), *other[1:])).key != Tape.of(DRAFT).key


def test_like_terms_and_factors_merge_and_constants_fold():
    exponentials = (call(t.EXP, ONE, Monomial((C,), 2.0)), call(t.EXP, Monomial((C,), -2.0)))
    draft = (
        Monomial((A, B, A, column(1, -1.0)), 2.0),
        Monomial((column(0, 2.0), *exponentials), 1.0),
        Monomial((call(t.HINGE, constant(-1.0)), B), 5.0),
    )
    tree = normal_form(as_tree(draft))
    ((atoms, coefficient),) = as_draft(tree, tree["value"])
    assert atoms == (column(0, 2.0),)
    assert coefficient == pytest.approx(2 + np.e)


def test_an_undefined_formula_has_no_terms():
    draft = (ONE, Monomial((A, call(t.LOG, constant(-1.0))), 1.0))
    assert Tape(normal_form(as_tree(draft))).symbols == 0


def test_every_edit_but_the_outright_one_starts_neutral():
    tape = Tape.of(DRAFT)
    member = as_tree((Monomial((call(t.LOG, Monomial((C,), 1.0)),), 1.0),))
    sites = edits.draw_sites(tape.tree, 100, 5)
    assert set(sites[:, edits.KIND]) == set(range(6))
    for site in sites[sites[:, edits.KIND] != edits.OUTRIGHT]:
        slopes = []
        for factor in range(4):
            new = normal_form(edits.grown(tape.tree, tape.values, site, member, 1e-6, factor))
            slopes.append((values(new) - values(tape.tree)) / 1e-6)
        assert np.abs(slopes).max() < 100
        np.testing.assert_allclose(slopes[1:], [slopes[0]] * 3, atol=1e-4)


@pytest.mark.parametrize(
    "truth",
    [
        lambda y: y + 0.1 * X[0] / X[1],
        lambda y: y + 0.3 * np.maximum(X[2] - 1.25, 0),
        lambda y: y * (1 + 0.1 * X[2] ** 2),
    ],
)
def test_the_best_growths_gain_what_they_promise(truth):
    rows = sample(truth(values(as_tree(DRAFT))) + NOISE)
    fit, model = fitted(DRAFT, rows)
    pool = Vocabulary(rows, Grammar.of(None)).basics
    chosen = np.arange(len(pool.members))
    found = Growth(model, pool, chosen, np.full(9, fit.loss), 5, Random(0), lambda f: f).trees()
    ratios = [(fit.loss - rows.fit(Tape(new), 30).loss) / (fit.loss - loss) for new, loss in found]
    assert len(ratios) >= 5
    assert np.median(ratios) == pytest.approx(1, abs=0.2)


def test_the_rise_from_dropping_a_linear_term_is_that_of_least_squares():
    y = 1 + 2 * X[0] + 0.02 * X[1] - 0.5 * X[2] + NOISE
    rows = sample(y)
    fit, model = fitted((ONE, *(Monomial((each,), 1.0) for each in (A, B, C))), rows)
    first = prunings(model)[0]
    assert [term.atoms for term in rows.fit(Tape(pruned(fit, first))).draft] == [(), (A,), (C,)]
    squares = np.linalg.lstsq(np.column_stack([np.ones(600), X[0], X[2]]), y)[1][0]
    assert fit.loss + first.rise == pytest.approx(squares / 600)
