"""A Formula within a tolerance: the formula search proposes, and a minimax fit adjusts."""

from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import current_deadline, out_of_time, time_limit
from grownets.data.region import finite_outputs
from grownets.deconstruction.certified.bands import bands
from grownets.deconstruction.certified.exactness import narrowed, pinned
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.formulas.search import search_formulas
from grownets.models import terms as t
from grownets.models.domain import Domain
from grownets.models.formula import Formula
from grownets.models.link import Link
from grownets.optim.minimax import LOOSE, sharpened, solve
from grownets.verification.links import before_link
from grownets.verification.space import affordable

# The search fits thousands of formulas. The few minimax fits that follow can afford more points.
_SEARCH_POINTS = 2000
_MINIMAX_POINTS = 8000
# The proof needs the rest of the tolerance.
_AIM = 0.96
# Of the time. The rest is for the proofs.
_SEARCHING = 0.6
# Of the tolerance. The search need not fit finer detail than this.
_NOISE = 0.05
# There are fewer formulas to try below so many parameters, so the work falls in proportion.
_FULL_EFFORT_SIZE = 30


def fit_certified_formula(goal: Goal, max_size: int | None = None) -> Formula | None:
    """The smallest formula found that is proven, with at most `max_size` parameters.

    If there is none, it is None; or, without a `max_size`, the closest formula.
    """
    network, space = goal.network, goal.space
    deadline = current_deadline()
    scored = Link.for_classes(network.outputs)
    link = scored if scored == network.link else Link.plain(network.outputs, network.softmax)
    blank = Formula(
        encoding=network.encoding.raw,
        target=network.target,
        domain=Domain(space.box),
        link=link,
        body=((),) * network.outputs,
    )
    count = affordable(network, _MINIMAX_POINTS)
    x = space.rows(np.vstack([goal.exact_at, space.sample(space.low, space.high, count, goal.rng)]))
    y = finite_outputs(network, x)
    with time_limit(_SEARCHING * deadline.seconds_left):
        front = search_formulas(
            x[:_SEARCH_POINTS],
            y[:_SEARCH_POINTS],
            blank.encoding,
            space.box,
            classify=link != Link.plain(network.outputs),
            exact=True,
            noise=((_NOISE * goal.tolerance) ** 2).tolist(),
            parameters=None if max_size is None else max(max_size, network.outputs),
            functions=goal.functions,
            effort=1.0 if max_size is None else min(max_size / _FULL_EFFORT_SIZE, 1.0),
            seed=int(goal.rng.integers(2**31)),
            progress=lambda fraction: goal.report(f"searching for a formula: {fraction:.0%}"),
        )
    formulas = [blank.with_body(each.expressions) for each in front.candidates]
    formulas = [each for each in formulas if {*each.used_features} <= {*network.used_features}]
    formulas += [_refitted(each, goal, x) for each in formulas]
    formulas = [each for each in formulas if goal.is_exact(each)]
    errors = {each: (np.abs(each(x) - y) / goal.tolerance).max() for each in formulas}
    for formula in sorted(formulas, key=lambda each: (each.parameters, each.symbols)):
        is_small = max_size is None or formula.parameters <= max_size
        if is_small and errors[formula] <= _AIM and not out_of_time():
            proof = goal.proof(formula)
            proof.run(deadline.within(deadline.seconds_left / 2), goal.progress, until_refuted=True)
            if proof.error.met:
                return replace(formula, error=proof.error)
    if max_size is not None or not formulas:
        return None
    closest = min(formulas, key=errors.__getitem__)
    proof = goal.proof(closest)
    proof.run(deadline.within(deadline.seconds_left / 4), goal.progress)
    return replace(closest, error=proof.error)


def _refitted(formula: Formula, goal: Goal, x: Floats) -> Formula:
    """With the outer coefficients that give the least worst error. The exact points come first."""
    exact = len(goal.exact_at)
    features = formula.encoding.unscaled(x)
    scores = before_link(goal.network, formula.link)(x)
    band = bands(formula.link, scores, goal.tolerance)
    if formula.link.softmax:
        # Only the differences from the first score count, so that one stays as it is.
        first = t.evaluate(formula.body[0], features)
        scores += (first - scores[:, 0])[:, None]
        band[:, ::2] += first
    band[..., :exact] = narrowed(band[..., :exact], scores[:exact].T)
    body = list(formula.body)
    for output in range(int(formula.link.softmax), formula.outputs):
        terms = body[output]
        if exact and all(term.factors for term in terms):
            terms = (*terms, t.Term(0.0, ()))
        units = [(replace(term, coefficient=1.0),) for term in terms]
        values = np.array([t.evaluate(unit, features) for unit in units]).reshape(-1, len(x))
        start = np.array([term.coefficient for term in terms])
        own = np.ascontiguousarray(band[output])
        fitted = sharpened(values, own, solve(values, own, start, LOOSE)).coefficients
        closed = pinned(values[:, :exact], fitted, scores[:exact, output])
        pairs = zip(terms, (fitted if closed is None else closed).tolist(), strict=True)
        body[output] = tuple(replace(term, coefficient=value) for term, value in pairs if value)
    return formula.with_body(tuple(body))
