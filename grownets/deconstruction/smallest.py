"""The smallest proven model of any form. The time goes to the form that is winning."""

from dataclasses import replace

import numpy as np

from grownets._util.errors import InputError, keyword
from grownets._util.interrupts import current_deadline, out_of_time, time_limit, time_limit_leaving
from grownets.data.region import Region, fidelity
from grownets.deconstruction.certified.formulas import fit_certified_formula
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.certified.polynomials import fit_certified
from grownets.deconstruction.networks.search import NetworkSearch
from grownets.models.domain import Domain
from grownets.models.formula import Formula
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.sampling import uniform_rows
from grownets.verification.space import affordable

Proven = Network | Polynomial | Formula

# A polynomial is found or given up within a moment if it may have only so many parameters, and
# that is all that most smooth controllers need.
_SHORT_POLYNOMIAL = 60
# The formula search seldom finds more constants than this that are all of use.
_SHORT_FORMULA = 30
# A first draft shrinks by up to this factor, so one that is larger still cannot win.
_SHRINKAGE = 1.6
# Fractions of the time that is left, for a form that may still be losing.
_FOR_A_POLYNOMIAL = 0.6
_FOR_A_FORMULA = 0.3
# A long polynomial beats a network on kinks only in one or two inputs, and there it is quick.
_DESPITE_KINKS = 0.1
# What it takes to prove the source itself, the last resort, at 200,000 parameters.
_SECONDS_FOR_THE_SOURCE = 1.5
_FIDELITY_POINTS = 10_000
# A fraction of equal decisions near 1 needs more points than R² does.
_DECISION_POINTS = 100_000


# A trial fit may overflow. It then loses, and only what is proven is returned.
@np.errstate(all="ignore")
def smallest_proven(goal: Goal, form: str | None = None) -> Proven:
    """A model with its proof in `error`. Only a `form` that is forced may be too large or miss."""
    found: Proven | None
    if form in ("polynomial", "formula"):
        found = _of_closed_form(goal, form)
    elif form == "network" or goal.decision is not None:
        networks = NetworkSearch(goal)
        # There may be time for only one proof, which should not go to the first fit.
        networks.draft()
        found = networks.finished()
    else:
        found = _of_any_form(goal)
    if found is None or not goal.is_exact(found):
        raise InputError(
            f"no {form or 'model'} was found that is exact at all points of {keyword('exact_at')}: "
            f"give fewer points, or leave out {keyword('form')}"
        )
    return replace(found, fidelity=_fidelity(goal, found))


def _of_any_form(goal: Goal) -> Proven:
    with time_limit_leaving(_SECONDS_FOR_THE_SOURCE):
        best: Proven | None = _polynomial_within(goal, _SHORT_POLYNOMIAL)
        if best is not None and _is_minimal(best):
            return best
        networks = NetworkSearch(goal)
        size = networks.draft(None if best is None else best.parameters)
        if best is None and _SHRINKAGE * size > _SHORT_POLYNOMIAL and not out_of_time():
            hidden = goal.network.activations[: -goal.network.outputs]
            fraction = _DESPITE_KINKS if any(each.has_kink for each in hidden) else 1
            with time_limit(fraction * current_deadline().seconds_left):
                best = _polynomial_within(goal, int(_SHRINKAGE * size))
    if best is None or size < _SHRINKAGE * best.parameters:
        network = networks.finished(None if best is None else best.parameters)
        best = network or best
    assert best is not None
    is_short = best.parameters <= _SHORT_FORMULA
    if is_short and not (_is_minimal(best) or goal.is_for_c or out_of_time()):
        with time_limit(_FOR_A_FORMULA * current_deadline().seconds_left):
            best = fit_certified_formula(goal, best.parameters - 1) or best
    return best


def _is_minimal(model: Proven) -> bool:
    """Whether it has no more than a constant and a number for each input that it reads."""
    return model.parameters <= 1 + len(model.used_features)


def _polynomial_within(goal: Goal, max_size: int) -> Polynomial | None:
    """A proven polynomial no larger than the network, unless its draft passes `max_size`."""
    with time_limit(_FOR_A_POLYNOMIAL * current_deadline().seconds_left):
        found = fit_certified(goal, max_size)
    if found is None or found.parameters > goal.network.parameters or not goal.is_exact(found):
        return None
    return found if found.error is not None and found.error.met else None


def _of_closed_form(goal: Goal, form: str) -> Polynomial | Formula | None:
    fit = fit_certified if form == "polynomial" else fit_certified_formula
    if goal.decision is None:
        return fit(goal)
    # Scores that are each within half of the tolerance keep the regret within all of it.
    halves = np.full(goal.network.outputs, goal.tolerance[0] / 2)
    deadline = current_deadline()
    with time_limit(0.7 * deadline.seconds_left):
        scores = fit(replace(goal, tolerance=halves, decision=None))
    if scores is None:
        return None
    chooser = replace(scores, target=goal.target, error=None)
    proof = goal.proof(chooser)
    proof.run(deadline, goal.progress)
    return replace(chooser, error=proof.error)


def _fidelity(goal: Goal, model: Proven) -> float:
    network, box = goal.network, goal.space.box
    if goal.decision is None:
        count = affordable(network, _FIDELITY_POINTS)
        return fidelity(
            network, model, Region(network.encoding, Domain(box)).sample(count, goal.rng)
        )
    x = uniform_rows(network.encoding, box, affordable(network, _DECISION_POINTS), goal.rng)
    return float((model.target.decode(network(x)) == model.target.decode(model(x))).mean())
