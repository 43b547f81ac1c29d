"""`taylor`: the series of a network, with exact or averaged derivatives."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Bools, Floats, Ints, as_floats
from grownets._util.errors import InputError, check_count, keyword
from grownets._util.interrupts import abandoned_at, check_time, current_deadline, interruptible
from grownets.data.region import Region, check_network
from grownets.deconstruction.flattening import distilled
from grownets.deconstruction.polynomials.tidying import MAX_EXPONENT
from grownets.deconstruction.taylor.hermite import hermite_coefficients, meets_a_pole
from grownets.deconstruction.taylor.jets import propagate_series, seeded
from grownets.deconstruction.taylor.moments import Moments
from grownets.deconstruction.taylor.monomials import Monomials, check_size, monomials
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import MAX_DEGREE, Piece
from grownets.models.polynomial import Polynomial

# Ctrl-C is noticed between kernel calls, and this many take a few tenths of a second.
_MULTIPLICATIONS_A_CALL = 500_000_000


@interruptible()
def taylor(
    network: Network,
    degree: int = 3,
    center: ArrayLike | None = None,
    *,
    average: bool = False,
    domain: Any = None,
    seed: int = 0,
) -> Polynomial:
    """The Taylor series of a network, from its weights: exact, or with averaged derivatives.

    Parameters
    ----------
    network : Network
        The network to expand. A softmax stays as the link.
    degree : int
        The highest total degree.
    center : array_like, optional
        The point to expand about: by default the mean of the domain, or else 0. For the exact
        series it must not lie on a kink.
    average : bool, default False
        Average the derivatives over a Gaussian about the centre, with the domain's covariance.
        That gives the Hermite expansion: the polynomial of this degree that is nearest the network
        under that Gaussian. The outputs' activations stay as the link, and a deep network is
        flattened first.
    domain : Box, rows or Problem, optional
        The inputs that the series is for; by default the network's own domain.
    seed : int
        It fixes the flattening.

    Returns
    -------
    Polynomial
        The series. Without `average`, it is exact at any depth.

    References
    ----------
    Griewank and Walther (2008), Evaluating Derivatives, chapter 13.
    O'Donnell (2014), Analysis of Boolean Functions, section 11.2, on Hermite expansions.

    Examples
    --------
    >>> import grownets as gn
    >>> network = gn.Network.from_layers([[[1.0]]], None, ["exp"])
    >>> gn.taylor(network, degree=2).coefficients()
    {(0,): 1.0, (1,): 1.0, (2,): 0.5}
    >>> ramp = gn.Network.from_layers([[[1.0]], [[1.0]]], None, ["relu", "linear"])
    >>> series = gn.taylor(ramp, degree=1, average=True, domain=gn.Box([-1], [1]))
    >>> round(series.coefficients()[(1,)], 6)
    0.5
    """
    check_network(network)
    check_count("degree", degree, 0, MAX_DEGREE)
    check_count("seed", seed, 0)
    if average or domain is not None:
        network = replace(network, domain=Region.of(network, domain).domain)
    encoding, point = network.encoding, _center_features(network, center)
    matters = network.reaches_output
    used = matters[: network.features].nonzero()[0]
    check_size(len(used), degree, len(matters))
    if degree * np.log10(encoding.scale[used].max(initial=1.0)) > MAX_EXPONENT:
        raise InputError(
            f"the coefficients of degree {degree} would underflow for inputs this large: "
            "lower the degree, or rescale the inputs"
        )
    basis, powers = monomials(len(used), degree)
    if average:
        assert network.domain is not None
        moments = Moments.of(encoding, network.domain)
        point = moments.mean if center is None else point
        moments = moments._replace(mean=point)
        if network.depth > 1 or meets_a_pole(network, moments):
            network = distilled(network, domain=domain, seed=seed)
        with np.errstate(all="ignore"):
            coefficients = hermite_coefficients(network, moments, used, basis)
        link = network.link
    else:
        coefficients = _exact_coefficients(network, point, matters, used, basis)
        link = Link.plain(network.outputs, network.softmax)
    if not np.isfinite(coefficients).all():
        raise InputError("the series overflows or is undefined at this centre and degree")
    if not coefficients.all():
        kept = coefficients.any(axis=1) | (basis.degree == 0)
        coefficients, powers = coefficients[kept], powers[kept]
    if len(used) < len(point):
        powers = powers @ np.equal.outer(used, np.arange(len(point)))
    body = Piece(point, powers, coefficients)
    return Polynomial(
        encoding=encoding.unscaled,
        target=network.target,
        domain=network.domain,
        body=_uncentre_levels(body, encoding) if encoding.is_category.any() else body,
        link=link,
    )


def _exact_coefficients(
    network: Network, point: Floats, matters: Bools, used: Ints, basis: Monomials
) -> Floats:
    """(monomials, outputs), by propagating truncated power series through the units."""
    encoding, wiring, degree = network.encoding, network.wiring, len(basis.count_to) - 1
    scaled, slopes = (point - encoding.shift) / encoding.scale, 1 / encoding.scale
    series, varies = seeded(len(matters), len(basis.parent), used, scaled, slopes)
    work_a_unit = math.comb(2 * len(used) + degree + 1, degree) + series.size
    stride = max(_MULTIPLICATIONS_A_CALL // work_a_unit, 1)
    units = len(network.bias)
    for first in range(0, units, stride):
        check_time()
        stop = min(first + stride, units)
        kinked = propagate_series(*wiring, matters, series, varies, first, stop, *basis)  # type: ignore[arg-type]
        if kinked >= 0:
            raise InputError(
                f"a {network.activations[kinked].name} unit has a kink at the centre, so the "
                "network has no Taylor series there: move the centre, or average the derivatives "
                f"with {keyword('average', True)}"
            )
    return series[-network.outputs :].T


def measured_taylor(
    network: Network, degree: int, average: bool, domain: Any, seed: int
) -> Polynomial:
    """The series about the domain's mean, with its fidelity there if there is any domain."""
    series = None
    with abandoned_at(current_deadline()):
        series = taylor(network, degree, average=average, domain=domain, seed=seed)
    # Half a series is of no use.
    if series is None and current_deadline().interrupted:
        raise KeyboardInterrupt
    if series is None:
        raise InputError(f"time ran out: lower the degree, or give more {keyword('seconds')}")
    if series.domain is None:
        return series
    return Region.of(network, domain).measured(series, network, np.random.default_rng(seed))


def _center_features(network: Network, center: ArrayLike | None) -> Floats:
    domain = network.domain
    if center is None and domain is not None and domain.mixture is not None:
        return domain.mixture.mean
    if center is None:
        center = 0.0 if domain is None else (domain.box.low + domain.box.high) / 2
    point = as_floats(center, "center")
    if point.shape not in ((), (network.inputs,)) or not np.isfinite(point).all():
        raise InputError(f"center needs {network.inputs} finite values, not {point.tolist()}")
    point, columns = point + np.zeros(network.inputs), network.encoding.columns
    if all(column.levels is None and not column.logged for column in columns):
        return point
    for column, value in zip(columns, point, strict=True):
        if column.logged and value <= 0:
            raise InputError(f"{column.name!r} is logged, so its centre must be above 0")
    return np.array(network.encoding.unscaled(point[None])[0])


def _uncentre_levels(piece: Piece, encoding: Encoding) -> Piece:
    """Write each level as a plain 0/1 input: its square is itself, and two never coincide."""
    is_level = encoding.is_level
    levels = [at for at in piece.used.tolist() if is_level[at]]
    for feature in levels:
        piece = piece.unshifted(feature)
    shifts, outputs = np.where(is_level, 0.0, piece.shifts), piece.coefficients.shape[1]
    if not levels:
        return Piece(shifts, piece.powers, piece.coefficients)
    terms: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(outputs))
    capped = np.where(is_level, piece.powers.clip(max=1), piece.powers).tolist()
    for powers, values in zip(capped, piece.coefficients, strict=True):
        columns = [encoding.features[at].column for at in levels if powers[at]]
        if len(set(columns)) == len(columns):
            terms[tuple(powers)] += values
    return Piece.from_terms(shifts, terms, outputs)
