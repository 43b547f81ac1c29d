from dataclasses import replace

import numpy as np
import pytest
from sample_formulas import COLUMNS, DOMAIN, A, C, formula_of, random_formulas, rows, term

import grownets as gn
from grownets.models.encoding import Encoding
from grownets.models.terms import Factor, evaluate
from grownets.verification.formulas import FormulaEnclosure
from grownets.verification.space import Space
from grownets.verification.taylor_models import QuadraticBasis

LOGGED = Encoding.learn(COLUMNS, rows(100), logged=[0])


@pytest.mark.parametrize("width", [0.5, 0.02, 1e-9])
def test_the_taylor_model_holds_every_point_of_its_cell(width):
    rng = np.random.default_rng(0)
    space = Space(LOGGED, DOMAIN.box, range(5))
    basis = QuadraticBasis.of(3)
    for formula in random_formulas(16):
        radius = width * (space.high - space.low) * [1, 1, 1, 0, 0]
        centre = space.sample(space.low + radius, space.high - radius, 200, rng)
        model = FormulaEnclosure(formula, space).scores(centre.T, np.tile(radius, (200, 1)).T)
        t = rng.uniform(-1.3, 1.3, (200, 5)).clip(-1, 1)
        pairs = t[:, basis.left] * t[:, basis.right]
        values = np.hstack([np.ones((200, 1)), t[:, :3], 2 * pairs[:, :3] - 1, pairs[:, 3:]])
        features = formula.encoding(space.rows(centre + radius * t))
        exact = np.array([evaluate(terms, features) for terms in formula.body])
        missed = np.abs(exact - np.einsum("qbc,cb->qc", model.coefficients, values))
        assert not (missed > model.remainder).any()
        assert width > 1e-9 or np.median(model.remainder) < 1e-6


@pytest.mark.parametrize("is_first", [False, True])
def test_a_formula_is_proven_against_a_network_that_logs_a_column(is_first):
    units = [gn.Unit(gn.Activation("exp"), 0.0, {0: 1.5})]
    network = replace(gn.Network.from_units(5, units, 1), encoding=LOGGED.unscaled, domain=DOMAIN)
    formula = formula_of([term(1, Factor(A, exponent=1.5)), term(0.1, Factor(C, exponent=0.5))])
    error = gn.prove(*((formula, network) if is_first else (network, formula)))
    assert error.seen == pytest.approx(0.1 * 3**0.5)
    assert error.seen <= error.proven <= 1.21 * error.seen
