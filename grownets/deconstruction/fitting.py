"""`deconstruct`: a short polynomial fitted to a network where its data lies."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_count, check_number
from grownets._util.interrupts import current_deadline, out_of_time, time_limit
from grownets._util.threads import serial_blas
from grownets.data.metrics import score
from grownets.data.region import Region, check_network, finite_outputs
from grownets.deconstruction.certified.search import within
from grownets.deconstruction.policies.dagger import deconstruct_player
from grownets.deconstruction.polynomials.balancing import Sample, balanced_sample
from grownets.deconstruction.polynomials.basis import Candidates
from grownets.deconstruction.polynomials.limits import output_limits
from grownets.deconstruction.polynomials.stepwise import (
    MAX_TERMS,
    ROUNDING,
    TERM_PRICE,
    Fit,
    Selection,
    varies,
)
from grownets.deconstruction.polynomials.tidying import check_against_fit, tidied
from grownets.environments.game import Game
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.models.polynomial import Error, Polynomial
from grownets.optim.losses import NO_LINK, link_code
from grownets.verification.links import before_link, keepable_link, with_link_exposed
from grownets.verification.proving import Progress
from grownets.verification.tolerances import Tolerance

_SAMPLES = 5000
# Without a budget: in all, or for each output if that is more.
_MAX_TERMS_UNASKED, _MAX_TERMS_AN_OUTPUT = 200, 12
# A term mends one output, so with more outputs than this its price falls in proportion.
_OUTPUTS_AT_FULL_PRICE = 4
# The search leaves the rest of the time for tidying and measuring.
_SEARCH_FRACTION = 0.85
_POINTS_AT_ONCE = 1000
# Without it, a score could run wild wherever its link saturates.
_LEAST_WEIGHT = 0.01
# A share of the variance. Far below it, terms only copy the network's own ripples.
_LEAST_FLOOR = 1e-4


def deconstruct(
    network: Network,
    *,
    terms: int | None = None,
    parameters: int | None = None,
    tolerance: Tolerance | None = None,
    domain: Any = None,
    seed: int = 0,
    seconds: float = 300.0,
    progress: Progress | None = None,
) -> Polynomial:
    """A formula for the network over `domain`: a Box, rows, Problem or game; else its own.

    It has at most `terms` coefficients and `parameters` numbers. Without `terms`, it stops where
    more terms no longer pay. With `tolerance` instead, it is the smallest found that stays so
    near the network all over the box, and `error` holds the proof; that search gives `progress`
    lines of text. Every search ends after about `seconds` or at Ctrl-C, with the best so far.
    """
    check_network(network)
    if terms is not None:
        check_count("terms", terms, 1, MAX_TERMS)
    if parameters is not None:
        check_count("parameters", parameters)
    check_count("seed", seed, 0)
    check_number("seconds", seconds)
    if tolerance is not None and (terms, parameters) != (None, None):
        raise InputError("a tolerance sets the size itself: leave out terms and parameters")
    if isinstance(domain, Game) and tolerance is not None:
        raise InputError("a game's formula is judged by its reward: for a tolerance, give a box")
    with time_limit(seconds) as deadline, serial_blas():
        if isinstance(domain, Game):
            return deconstruct_player(
                network, domain, terms=terms, parameters=parameters, seed=seed
            )
        region, rng = Region.of(network, domain), np.random.default_rng(seed)
        if tolerance is not None:
            return within(network, region.domain.box, tolerance, deadline, progress, rng)
        count = max(_SAMPLES, 10 * (terms or 0))
        if network.gives_probabilities:
            sample = balanced_sample(network, region, count, rng)
        else:
            x = region.sample(count, rng)
            sample = Sample(x, finite_outputs(network, x))
        return measured(_fitted(network, region, sample, terms, parameters), network, region, rng)


def _fitted(
    network: Network, region: Region, sample: Sample, terms: int | None, parameters: int | None
) -> Polynomial:
    x, y, offsets = sample
    classifies, domain = network.gives_probabilities, region.domain
    floor, price = _worth_of_terms(network, y)
    encoding, usable = network.encoding, network.used_features
    limits = None if domain.outputs is None else output_limits(network, domain.box, domain.outputs)
    plain = link = (Link.for_classes if classifies else Link.plain)(network.outputs)
    if not classifies and domain.mixture is None:
        network = with_link_exposed(network)
        link = keepable_link(network)
    attempts: list[tuple[Link, Floats, Floats | None]] = [(plain, y, None)]
    if link != plain:
        scores = finite_outputs(before_link(network, link), x)
        # Weights suit a score that is hard to fit all over; an easy one shows its terms without.
        attempts += [(link, scores, None), (link, scores, _sensitivity(link, scores))]
    formulas: list[Polynomial] = []
    for link, wanted, weights in attempts:
        if formulas and out_of_time():
            break
        with time_limit(current_deadline().seconds_left / (len(attempts) - len(formulas))):
            body = fit_terms(
                encoding,
                usable,
                x,
                wanted,
                classifies,
                floor,
                price,
                terms,
                parameters,
                weights,
                offsets,
            )
        # Only powers and logs go wild beyond the box. A straight line is better followed.
        columns = [encoding.columns[encoding.features[at].column] for at in body.used]
        is_straight = body.powers.sum(axis=1).max() <= 1 and not any(c.logged for c in columns)
        formulas.append(
            Polynomial(
                encoding=encoding.unscaled,
                target=network.target,
                domain=domain,
                body=body,
                link=link,
                holds_inputs=not is_straight,
                limits=None if is_straight else limits,
            )
        )

    def cost(each: Polynomial) -> float:
        missed = float(np.mean((each(x) - y) ** 2 / y.var(axis=0).clip(1e-300)))
        return missed if terms else math.log(missed + floor) + price * each.terms

    return formulas[0] if len(formulas) == 1 else min(formulas, key=cost)


def _sensitivity(link: Link, scores: Floats) -> Floats:
    """How much the outputs move with the scores in each row, from a little above 0 to about 1."""
    step = 1e-3 * scores.std(axis=0)
    slopes = np.abs(link(scores + step) - link(scores - step))
    return np.asarray((slopes / slopes.max(axis=0).clip(1e-300)).mean(axis=1) + _LEAST_WEIGHT)


def measured(
    formula: Polynomial, network: Network, region: Region, rng: np.random.Generator
) -> Polynomial:
    """The formula with its fidelity and worst error on fresh points: fewer if time runs out."""
    pairs = []
    for _ in range(2 * _SAMPLES // _POINTS_AT_ONCE):
        fresh = region.sample(_POINTS_AT_ONCE, rng)
        pairs.append((finite_outputs(network, fresh), formula(fresh)))
        if out_of_time():
            break
    expected, given = map(np.vstack, zip(*pairs, strict=True))
    worst = np.abs(expected - given).max(axis=0).tolist()
    error = Error(max(worst), by_output=tuple(map(Error, worst)))
    fidelity = score(expected, given, network.gives_probabilities)
    return replace(formula, error=error, fidelity=fidelity)


def fit_terms(
    encoding: Encoding,
    usable: Iterable[int],
    x: Floats,
    y: Floats,
    classifies: bool,
    floor: float,
    price: float,
    terms: int | None = None,
    parameters: int | None = None,
    weights: Floats | None = None,
    offsets: Floats | None = None,
) -> Piece:
    """A polynomial of the `usable` features for y. `floor` and `price` are `best_value`'s.

    In a regression, `weights` multiply the rows' errors. For classes, `offsets` are `Selection`'s.
    """
    weights = np.ones(len(x)) if weights is None else weights
    candidates = Candidates(encoding, x, usable, weights)
    link = link_code(y.shape[1]) if classifies else NO_LINK
    selection = Selection(candidates, y * weights[:, None], link, offsets)
    unasked = max(_MAX_TERMS_UNASKED, _MAX_TERMS_AN_OUTPUT * y.shape[1])
    most = min(terms or unasked, parameters or MAX_TERMS, MAX_TERMS)

    def allowed(fit: Fit) -> bool:
        return parameters is None or len(fit.terms) + candidates.shifts_in(fit.terms) <= parameters

    with time_limit(_SEARCH_FRACTION * current_deadline().seconds_left):
        if terms is None:
            fit = selection.best_value(floor, price, most, allowed)
        else:
            fit = selection.best_with(most, allowed)
    features, fitted = encoding.unscaled(x), selection.scores(fit) / weights[:, None]
    spread, rounding = np.ptp(fitted, axis=0), ROUNDING * np.abs(fitted).max(axis=0)
    slack = np.full(y.shape[1], 0.02)
    if not classifies:
        missed = np.sqrt(np.mean(((fitted - y) * weights[:, None]) ** 2, axis=0))
        slack = np.maximum(0.02 * missed, 1e-12 * spread + rounding)
    piece = tidied(selection.piece(fit), features, slack, terms or math.inf)
    # Beyond the slack, this allows only for the rounding of two ways to add up the same terms.
    check_against_fit(piece, features, fitted, slack + 1e-6 * spread + 100 * rounding)
    return piece


def _worth_of_terms(network: Network, y: Floats) -> tuple[float, float]:
    """The error that no formula can remove, and the share of the rest that a term must remove."""
    rows = 0 if network.noise is None or network.domain is None else network.domain.rows
    discount = min(_OUTPUTS_AT_FULL_PRICE / network.outputs, 1.0)
    price = discount * TERM_PRICE
    if network.gives_probabilities:
        # With this floor, a term must gain half a nat over the rows that the network learnt from.
        return (0.5 / (rows * price) if rows else 1e-3), price
    if not rows:
        return _LEAST_FLOOR, price
    # An output that does not vary needs its constant, however noisy the target was.
    noise = np.divide(network.noise or 0.0, y.var(axis=0), where=varies(y), out=np.zeros(len(y.T)))
    floor = float(np.mean(noise.clip(_LEAST_FLOOR, 1e6)))
    return floor, max(price, discount * 2 / rows)
