"""`deconstruct`: checks the request, and hands it to the subpackage that makes the form."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from grownets._util.errors import InputError, check_count, check_number, keyword
from grownets._util.interrupts import time_limit
from grownets._util.threads import serial_blas
from grownets.data.problem import Problem
from grownets.data.region import Region, check_network
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.certified.shipping import proven_in
from grownets.deconstruction.formulas.distilling import fit_formula
from grownets.deconstruction.formulas.finding import check_search
from grownets.deconstruction.policies.dagger import distil_policy
from grownets.deconstruction.polynomials.fitting import MAX_TERMS, fit_polynomial
from grownets.deconstruction.smallest import Proven, smallest_proven
from grownets.environments.game import Game
from grownets.exporters.writing import dtype_name
from grownets.models.error import Decision
from grownets.models.formula import Formula
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.verification.proving import Progress
from grownets.verification.tolerances import Tolerance


class _Request(NamedTuple):
    """The checked arguments of `deconstruct`. The time limit is `current_deadline()`."""

    terms: int | None
    parameters: int | None
    seed: int
    progress: Progress | None
    symbols: int | None
    functions: Collection[str] | None
    problem: Problem | None
    """The domain, if it came with targets."""


def _formula(network: Network, domain: Region | Game, request: _Request) -> Formula:
    if request.terms is not None:
        raise InputError(f"{keyword('terms')} is a polynomial's size: give {keyword('symbols')}")
    if isinstance(domain, Game):
        raise InputError(f"a game is played by a polynomial, whose size is {keyword('terms')}")
    return fit_formula(
        network,
        domain,
        request.problem,
        symbols=request.symbols,
        parameters=request.parameters,
        functions=request.functions,
        seed=request.seed,
        progress=request.progress,
    )


def _default_form(domain: Region | Game, request: _Request) -> str:
    if request.terms is not None:
        return "polynomial"
    has_rows = isinstance(domain, Region) and domain.domain.rows > 0
    is_asked = request.symbols is not None or request.functions is not None
    return "formula" if has_rows or is_asked else "polynomial"


def _polynomial(network: Network, domain: Region | Game, request: _Request) -> Polynomial:
    terms, parameters, seed, progress, symbols, functions, _ = request
    if symbols is not None or functions is not None:
        options = f"{keyword('symbols')} and {keyword('functions')}"
        raise InputError(f"{options} are for a formula, and a polynomial takes {keyword('terms')}")
    if isinstance(domain, Game):
        return distil_policy(
            network, domain, terms=terms, parameters=parameters, seed=seed, progress=progress
        )
    rng = np.random.default_rng(seed)
    return fit_polynomial(network, domain, rng, terms, parameters, progress)


_FORMS: dict[str, Callable[[Network, Region | Game, _Request], Formula | Polynomial]] = {
    "formula": _formula,
    "polynomial": _polynomial,
}
# Only a tolerance says how small a network is to be.
_PROVEN_FORMS = (*_FORMS, "network")


def _to_tolerance(goal: Goal, form: str | None) -> Proven:
    if goal.functions is not None and form not in (None, "formula"):
        raise InputError(f"{keyword('functions')} is for a formula, and not for a {form}")
    return smallest_proven(goal, form if goal.functions is None else "formula")


def deconstruct(
    network: Network,
    *,
    form: str | None = None,
    symbols: int | None = None,
    functions: Collection[str] | None = None,
    terms: int | None = None,
    parameters: int | None = None,
    tolerance: Tolerance | None = None,
    exact_at: Any = None,
    decision: Decision | None = None,
    dtype: DTypeLike | None = None,
    domain: Any = None,
    seed: int = 0,
    seconds: float = 300.0,
    progress: Progress | None = None,
) -> Formula | Polynomial | Network:
    """Distil a network into a formula, a sparse polynomial or a smaller network.

    Parameters
    ----------
    network : Network
        The network to match.
    form : {"formula", "polynomial", "network"}, optional
        The kind of model to make. With a tolerance, the default is whichever is smallest.
        Without one, it is a formula where the domain is rows or was made from rows. It is a
        polynomial for a Box or a game. "network" needs a tolerance.
    symbols : int, optional
        The most numbers, column mentions, function calls and powers. It implies a formula.
    functions : collection of str, optional
        The functions to allow, as in `find_formula`. It implies a formula.
    terms : int, optional
        The most coefficients. It implies a polynomial.
    parameters : int, optional
        The most fitted numbers. With no budget, the size grows while that removes enough error.
    tolerance : float, str or a list of them, optional
        In place of a size, the largest error to allow and prove all over the domain's box: in
        the outputs' units, as a percentage of their range such as "1%", or one for each output.
    exact_at : array_like, optional
        With a tolerance, up to 100 rows of the box at which the result must equal the network.
    decision : {"max", "min"}, optional
        For a policy that takes the action with the largest or the smallest output. The tolerance
        then bounds the regret, and a percentage is of the largest spread of the outputs. The
        result's `predict` gives the action's index, and `fidelity` the fraction of equal actions.
    dtype : {"int16", "int32", "float32", "float64"}, optional
        The type in which the result will be exported as C. The tolerance then holds for that
        code: a part of it is kept for rounding, and `error.met` counts the rounding in.
    domain : Box, rows, Problem or Game, optional
        Where the formula must match; by default the network's own domain. For a game, it is
        fitted by DAgger and judged by its reward. If a Problem holds the targets that the network
        predicts, a formula is fitted to those, with the network as its teacher if they are few.
    seed : int
        It fixes the result, unless time runs out.
    seconds : float
        The time limit. At the limit, or at Ctrl-C, the best formula so far is returned.
    progress : callable, optional
        It receives lines of text on how far the search has come.

    Returns
    -------
    Formula, Polynomial or Network
        Its `fidelity` and `error.seen` are measured on fresh points. With a tolerance,
        `error.proven` is a bound for the whole box, and `error.met` says whether it suffices.

    References
    ----------
    Pudil, Novovičová and Kittler (1994), Floating search methods in feature selection.

    Hassibi and Stork (1993), Second order derivatives for network pruning: Optimal Brain Surgeon.

    Ross, Gordon and Bagnell (2011), A reduction of imitation learning and structured prediction
    to no-regret online learning.

    Examples
    --------
    >>> import grownets as gn
    >>> network = gn.Network.from_layers([[[1.0], [1.0]]], None, ["square"])
    >>> formula = gn.deconstruct(network, domain=gn.Box([-1, -1], [1, 1]))
    >>> formula.coefficients()
    {(2, 0): 1.0, (1, 1): 2.0, (0, 2): 1.0}
    """
    check_network(network)
    if form is not None and form not in _PROVEN_FORMS:
        forms = ", ".join(_PROVEN_FORMS)
        raise InputError(f"{keyword('form')} must be one of {forms}, not {form!r}")
    if tolerance is None:
        _check_needs_no_tolerance(form, exact_at, decision, dtype)
    type_name = None if dtype is None else dtype_name(dtype)
    if terms is not None:
        check_count("terms", terms, 1, MAX_TERMS)
    check_search(symbols, parameters, functions)
    check_count("seed", seed, 0)
    check_number("seconds", seconds)
    if tolerance is not None and (symbols, terms, parameters) != (None, None, None):
        sizes = f"{keyword('symbols')}, {keyword('terms')} and {keyword('parameters')}"
        raise InputError(f"a tolerance sets the size itself: leave out {sizes}")
    if isinstance(domain, Game) and tolerance is not None:
        raise InputError("a game's formula is judged by its reward: for a tolerance, give a box")
    with time_limit(seconds), serial_blas():
        where = domain if isinstance(domain, Game) else Region.of(network, domain)
        if tolerance is not None and isinstance(where, Region):
            goal = Goal.of(network, where.domain.box, tolerance, exact_at, decision, seed)
            goal = replace(goal, progress=progress, functions=functions)
            if type_name is None:
                return _to_tolerance(goal, form)
            return proven_in(type_name, goal, lambda narrower: _to_tolerance(narrower, form))
        problem = domain if isinstance(domain, Problem) else None
        request = _Request(terms, parameters, seed, progress, symbols, functions, problem)
        return _FORMS[form or _default_form(where, request)](network, where, request)


def _check_needs_no_tolerance(
    form: str | None, exact_at: Any, decision: str | None, dtype: object
) -> None:
    asked = {
        f"{keyword('form')} {form!r}": form == "network",
        keyword("exact_at"): exact_at is not None,
        keyword("decision"): decision is not None,
        keyword("dtype"): dtype is not None,
    }
    for option, is_given in asked.items():
        if is_given:
            raise InputError(f"{option} needs {keyword('tolerance')}")
