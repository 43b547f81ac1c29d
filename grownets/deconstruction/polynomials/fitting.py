"""A sparse polynomial that is fitted to a network's outputs on a sample of its domain."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import current_deadline, out_of_time, time_limit
from grownets.data.region import Region, finite_outputs
from grownets.deconstruction.polynomials.balancing import WeightedSample, balanced_sample
from grownets.deconstruction.polynomials.basis import MonomialBasis
from grownets.deconstruction.polynomials.limits import output_limits
from grownets.deconstruction.polynomials.losses import CrossEntropy, SquaredError, varies
from grownets.deconstruction.polynomials.selector import Selector
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial
from grownets.verification.links import before_link, keepable_link, with_link_exposed
from grownets.verification.proving import Progress

MAX_TERMS = 2000
TERM_PRICE = 0.012
"""The fraction of the remaining error that a term must remove. docs/ablation.md shows the trade."""

# Higher powers of a standardised input follow only its few most extreme rows.
_MAX_DEGREE = 12
# In standard deviations. Nearer to zero, a shift only hides the plain terms.
_CENTRE_BEYOND = 1 / 3
_SAMPLES = 5000
_MIN_SAMPLES_FOR_A_TERM = 10
# Points near a small table's rows soon repeat each other. In 32 regressions, half as many changed
# the held-out error by 0.2 ± 1.4% and the size by -0.4 ± 1.5%, and 1,500 raised the error by 4%.
_SAMPLES_FOR_A_ROW = 3
_MIN_SAMPLES = 2500
# Without a budget: in all, or for each output if that is more.
_DEFAULT_MAX_TERMS = 200
_DEFAULT_MAX_TERMS_AN_OUTPUT = 12
# A term improves one output, so with more outputs than this its price falls in proportion.
_OUTPUTS_AT_FULL_PRICE = 4
# The search leaves the rest of the time for tidying and measuring.
_SEARCH_FRACTION = 0.85
# Without it, a score could take any value wherever its link saturates.
_MIN_WEIGHT = 0.01
# A fraction of the variance. Far below it, terms only copy the network's own ripples.
_MIN_FLOOR = 1e-4
# What shorter numbers may change: a fraction of a regression's error, or a classifier's log odds.
_ROUNDING_SLACK = 0.02


class Budget(NamedTuple):
    """With `terms`, a fit fills the budget. Without, it minimises log(loss + floor) + price * n."""

    floor: float
    price: float
    terms: int | None = None
    parameters: int | None = None


def fit_polynomial(
    network: Network,
    region: Region,
    rng: np.random.Generator,
    terms: int | None,
    parameters: int | None,
    progress: Progress | None,
) -> Polynomial:
    """The closest polynomial within the budget, with its fidelity on fresh points."""
    count = _SAMPLES
    if region.rows is not None and not network.gives_probabilities:
        count = min(max(_SAMPLES_FOR_A_ROW * len(region.rows), _MIN_SAMPLES), _SAMPLES)
    count = max(count, _MIN_SAMPLES_FOR_A_TERM * (terms or 0))
    if network.gives_probabilities:
        sample = balanced_sample(network, region, count, rng)
    else:
        x = region.sample(count, rng)
        sample = WeightedSample(x, finite_outputs(network, x))
    budget = Budget(*_floor_and_price(network, sample.y), terms, parameters)

    def cost(formula: Polynomial) -> float:
        errors = (formula(sample.x) - sample.y) ** 2 / sample.y.var(axis=0).clip(1e-300)
        loss = float(errors.mean())
        return loss if terms else math.log(loss + budget.floor) + budget.price * formula.terms

    formulas = _fit_each_link(network, region, sample, budget, progress)
    best = formulas[0] if len(formulas) == 1 else min(formulas, key=cost)
    return region.measured(best, network, rng)


def fit_terms(
    encoding: Encoding,
    usable: Iterable[int],
    sample: WeightedSample,
    classifies: bool,
    budget: Budget,
    progress: Progress | None = None,
) -> Piece:
    """A polynomial of the `usable` features, by least squares or by cross-entropy."""
    basis = MonomialBasis(encoding, sample.x, usable, _MAX_DEGREE, _CENTRE_BEYOND, sample.weights)
    y, weights = sample.y, basis.weights[:, None]
    loss = CrossEntropy(y, sample.offsets) if classifies else SquaredError(y * weights)
    selector = Selector(basis, loss, budget.parameters or math.inf, progress=progress)
    default = max(_DEFAULT_MAX_TERMS, _DEFAULT_MAX_TERMS_AN_OUTPUT * y.shape[1])
    max_terms = min(budget.terms or default, budget.parameters or MAX_TERMS, MAX_TERMS)
    with time_limit(_SEARCH_FRACTION * current_deadline().seconds_left):
        if budget.terms is None:
            fit = selector.best_penalised(budget.floor, budget.price, max_terms)
        else:
            fit = selector.best_of_size(max_terms)
    slack = np.full(y.shape[1], _ROUNDING_SLACK)
    if not classifies:
        slack *= np.sqrt(np.mean(((selector.fitted(fit) - y) * weights) ** 2, axis=0))
    return selector.piece(fit, slack, budget.terms or math.inf)


def _fit_each_link(
    network: Network,
    region: Region,
    sample: WeightedSample,
    budget: Budget,
    progress: Progress | None = None,
) -> list[Polynomial]:
    """A fit to the outputs, and over a plain box also to the scores before the last activation."""
    classifies = network.gives_probabilities
    encoding = network.encoding
    domain = region.domain
    usable = network.used_features
    limits = None if domain.outputs is None else output_limits(network, domain.box, domain.outputs)
    plain = (Link.for_classes if classifies else Link.plain)(network.outputs)
    attempts = [(plain, sample)]
    if not classifies and domain.mixture is None:
        exposed = with_link_exposed(network)
        link = keepable_link(exposed)
        if link != plain:
            scores = finite_outputs(before_link(exposed, link), sample.x)
            # Weights suit a score that is hard to fit all over. An easy one is shorter without.
            attempts.append((link, WeightedSample(sample.x, scores)))
            attempts.append(
                (link, WeightedSample(sample.x, scores, weights=_sensitivity(link, scores)))
            )
    formulas: list[Polynomial] = []
    for link, wanted in attempts:
        if formulas and out_of_time():
            break
        with time_limit(current_deadline().seconds_left / (len(attempts) - len(formulas))):
            body = fit_terms(encoding, usable, wanted, classifies, budget, progress)
        # Only powers and logs diverge beyond the box. A linear formula extrapolates.
        columns = [encoding.columns[encoding.features[at].column] for at in body.used]
        is_linear = body.powers.sum(axis=1).max() <= 1 and not any(c.logged for c in columns)
        formula = Polynomial(
            encoding=encoding.unscaled,
            target=network.target,
            domain=domain,
            body=body,
            link=link,
            holds_inputs=not is_linear,
            limits=None if is_linear else limits,
        )
        formulas.append(formula)
    return formulas


def _sensitivity(link: Link, scores: Floats) -> Floats:
    """How much the outputs move with the scores in each row, from a little above 0 to about 1."""
    step = 1e-3 * scores.std(axis=0)
    slopes = np.abs(link(scores + step) - link(scores - step))
    return np.asarray((slopes / slopes.max(axis=0).clip(1e-300)).mean(axis=1) + _MIN_WEIGHT)


def _floor_and_price(network: Network, y: Floats) -> tuple[float, float]:
    """The error that no formula can remove, and the fraction of the rest that a term must."""
    rows = 0 if network.noise is None or network.domain is None else network.domain.rows
    discount = min(_OUTPUTS_AT_FULL_PRICE / network.outputs, 1.0)
    price = discount * TERM_PRICE
    if network.gives_probabilities:
        # With this floor, a term must gain half a nat over the rows that the network learnt from.
        return (0.5 / (rows * price) if rows else 1e-3), price
    if not rows:
        return _MIN_FLOOR, price
    # An output that does not vary needs its constant, however noisy the target was.
    noise = np.divide(network.noise or 0.0, y.var(axis=0), where=varies(y), out=np.zeros(len(y.T)))
    floor = float(np.mean(noise.clip(_MIN_FLOOR, 1e6)))
    # On a small table, the price is that of Akaike's criterion.
    return floor, max(price, discount * 2 / rows)
