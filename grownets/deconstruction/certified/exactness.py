"""Making a fit equal its network at given points.

The fit is first held in a narrow band there. A least change of its parameters closes the rest.
"""

from collections.abc import Iterable

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.polynomials.basis import Term, monomial_values

MAX_EXACT_POINTS = 100

# So much narrower than the tolerance. Closing the rest then spoils the fit by about a percent.
_NARROWING = 100.0
# Relative to the sizes that were summed: a few roundings.
_ROUNDING = 1e-14


def narrowed(band: Floats, scores: Floats) -> Floats:
    """Narrow bands around the scores (outputs, points), in place of `band` (outputs, 4, points)."""
    slopes = _NARROWING * band[:, 1::2].max(axis=1)
    return np.stack([scores, slopes, scores, slopes], axis=1)


def least_change(jacobian: Floats, shortfall: Floats) -> Floats:
    """The shortest step of the parameters that adds `shortfall` to linearised values."""
    return np.asarray(np.linalg.lstsq(jacobian.T, shortfall, rcond=1e-11)[0])


def is_closed(shortfall: Floats, sizes: Floats) -> bool:
    return bool((np.abs(shortfall) <= _ROUNDING * (1e-2 + sizes)).all())


def pinned(values: Floats, coefficients: Floats, wanted: Floats) -> Floats | None:
    """The nearest coefficients of `values` (terms, points) that give `wanted`, if there are any."""
    for _ in range(3):
        shortfall = wanted - coefficients @ values
        if is_closed(shortfall, np.abs(coefficients) @ np.abs(values)):
            return coefficients
        coefficients = coefficients + least_change(values, shortfall)
    return None


def pinned_terms(
    terms: tuple[Term, ...],
    coefficients: Floats,
    wanted: Floats,
    variables: Floats,
    spare: Iterable[Term],
) -> tuple[tuple[Term, ...], Floats]:
    """`pinned` for monomials of `variables`, with as many of the `spare` ones as it takes."""
    found = pinned(monomial_values(terms, variables), coefficients, wanted)
    for term in spare:
        if found is not None:
            break
        more = monomial_values((*terms, term), variables)
        rank = np.linalg.matrix_rank(more[:-1]) if terms else 0
        if np.linalg.matrix_rank(more) > rank:
            terms = (*terms, term)
            coefficients = np.append(coefficients, 0.0)
            found = pinned(more, coefficients, wanted)
    return terms, coefficients if found is None else found
