"""`deconstruct`: checks the request, and hands it to the subpackage that makes the form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from grownets._util.errors import InputError, check_count, check_number, keyword
from grownets._util.interrupts import time_limit
from grownets._util.threads import serial_blas
from grownets.data.region import Region, check_network
from grownets.deconstruction.certified.search import fit_certified
from grownets.deconstruction.policies.dagger import distil_policy
from grownets.deconstruction.polynomials.fitting import MAX_TERMS, fit_polynomial
from grownets.environments.game import Game
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.verification.proving import Progress
from grownets.verification.tolerances import Tolerance


class _Request(NamedTuple):
    """The checked arguments of `deconstruct`. The time limit is `current_deadline()`."""

    terms: int | None
    parameters: int | None
    tolerance: Tolerance | None
    seed: int
    progress: Progress | None


def _polynomial(network: Network, domain: Region | Game, request: _Request) -> Polynomial:
    terms, parameters, tolerance, seed, progress = request
    if isinstance(domain, Game):
        return distil_policy(
            network, domain, terms=terms, parameters=parameters, seed=seed, progress=progress
        )
    rng = np.random.default_rng(seed)
    if tolerance is not None:
        return fit_certified(network, domain, rng, tolerance, progress)
    return fit_polynomial(network, domain, rng, terms, parameters, progress)


_FORMS: dict[str, Callable[[Network, Region | Game, _Request], Polynomial]] = {
    "polynomial": _polynomial,
}


def deconstruct(
    network: Network,
    *,
    form: str = "polynomial",
    terms: int | None = None,
    parameters: int | None = None,
    tolerance: Tolerance | None = None,
    domain: Any = None,
    seed: int = 0,
    seconds: float = 300.0,
    progress: Progress | None = None,
) -> Polynomial:
    """Distil a network into a sparse polynomial, by stepwise selection of its terms.

    Parameters
    ----------
    network : Network
        The network to match.
    form : {"polynomial"}
        The kind of model to make.
    terms : int, optional
        The most coefficients. By default, terms are added while each removes enough of the error.
    parameters : int, optional
        The most numbers, which are the coefficients and the shifts of the inputs.
    tolerance : float, str or a list of them, optional
        In place of a size, the largest error to allow and prove all over the domain's box: in
        the outputs' units, as a percentage of their range such as "1%", or one for each output.
    domain : Box, rows, Problem or Game, optional
        Where the formula must match; by default the network's own domain. For a game, it is
        fitted by DAgger and judged by its reward.
    seed : int
        It fixes the result, unless time runs out.
    seconds : float
        The time limit. At the limit, or at Ctrl-C, the best formula so far is returned.
    progress : callable, optional
        It receives lines of text on how far the search has come.

    Returns
    -------
    Polynomial
        Its `fidelity` and `error.seen` are measured on fresh points. With a tolerance,
        `error.proven` is a bound for the whole box, and `error.met` says whether it suffices.

    References
    ----------
    Pudil, Novovičová and Kittler (1994), Floating search methods in feature selection.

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
    if form not in _FORMS:
        raise InputError(f"{keyword('form')} must be one of {', '.join(_FORMS)}, not {form!r}")
    if terms is not None:
        check_count("terms", terms, 1, MAX_TERMS)
    if parameters is not None:
        check_count("parameters", parameters)
    check_count("seed", seed, 0)
    check_number("seconds", seconds)
    if tolerance is not None and (terms, parameters) != (None, None):
        sizes = f"{keyword('terms')} and {keyword('parameters')}"
        raise InputError(f"a tolerance sets the size itself: leave out {sizes}")
    if isinstance(domain, Game) and tolerance is not None:
        raise InputError("a game's formula is judged by its reward: for a tolerance, give a box")
    with time_limit(seconds), serial_blas():
        where = domain if isinstance(domain, Game) else Region.of(network, domain)
        return _FORMS[form](network, where, _Request(terms, parameters, tolerance, seed, progress))
