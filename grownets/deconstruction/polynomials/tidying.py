"""Making a fitted polynomial shorter to write, without changing what it computes."""

import math

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets._util.interrupts import out_of_time
from grownets.models.pieces import Piece

MAX_EXPONENT = 280
"""A monomial beyond 10 to the ±this would leave its coefficient no room in a double."""
ROUNDING = 4e-15
"""The fraction of a value that a few roundings can change."""

# A sum rounds in proportion to the sizes of its terms. While those stay within this many times
# the range of the output, even float32 gives that range to about five digits.
_MAX_CANCELLATION = 100.0
# Terms that are larger to begin with may grow by this factor, which costs one bit.
_MAX_GROWTH = 2.0
# Enough rows to show the sizes of a polynomial's terms and the range of its values.
_PROBES = 500


def tidied(piece: Piece, features: Floats, slack: Floats, max_terms: float = math.inf) -> Piece:
    """The piece without shifts that save nothing, and without digits that change nothing.

    Over the range of `features` (rows, unscaled features), output k moves by at most `slack[k]`.
    A shift stays wherever multiplying it out would make terms cancel.
    """
    low, high = features.min(axis=0), features.max(axis=0)
    probes = features[:: 1 + len(features) // _PROBES]
    allowed = _allowed_sizes(piece, probes)
    exact = piece
    shortest = _rounded(piece, low, high, slack)
    parameters = piece.parameters
    degree = int(piece.powers.sum(axis=1).max())
    for variable in piece.used[piece.shifts[piece.used] != 0].tolist():
        if out_of_time():
            break
        if degree * abs(math.log10(abs(piece.shifts[variable]))) > MAX_EXPONENT:
            continue
        plain = exact.unshifted(variable)
        if not (_term_sizes(plain, probes) <= allowed).all():
            continue
        short = _rounded(plain, low, high, slack)
        if short.parameters <= parameters and short.terms <= max_terms:
            exact = plain
            shortest = short
            parameters = short.parameters
    return shortest if agrees(shortest, probes, piece(probes), slack) else piece


def keeps_digits(rewritten: Piece, piece: Piece, features: Floats) -> bool:
    """Whether `rewritten` is about as well conditioned as `piece` on these rows."""
    return bool((_term_sizes(rewritten, features) <= _allowed_sizes(piece, features)).all())


def agrees(piece: Piece, features: Floats, fitted: Floats, slack: Floats) -> bool:
    """Whether the piece gives the `fitted` values (rows, outputs) to within `slack`."""
    return bool((np.abs(piece(features) - fitted) <= slack).all())


def check_against_fit(piece: Piece, features: Floats, fitted: Floats, slack: Floats) -> None:
    """Refuse a finished piece that does not compute what was fitted."""
    if not agrees(piece, features, fitted, slack):
        raise InputError(
            "double precision cannot hold this formula in the units of its inputs and outputs: "
            "rescale them to lie nearer to 1"
        )


def _allowed_sizes(piece: Piece, features: Floats) -> Floats:
    span = np.ptp(piece(features), axis=0)
    sizes = _term_sizes(piece, features)
    return np.asarray(np.maximum(_MAX_GROWTH * sizes, _MAX_CANCELLATION * span))


def _term_sizes(piece: Piece, features: Floats) -> Floats:
    """For each output, the largest sum of the terms' absolute values in any row."""
    absolute = Piece(np.zeros(len(piece.shifts)), piece.powers, np.abs(piece.coefficients))
    return np.asarray(absolute(np.abs(features - piece.shifts)).max(axis=0))


def _rounded(piece: Piece, low: Floats, high: Floats, slack: Floats) -> Piece:
    reach = np.maximum(np.abs(low - piece.shifts), np.abs(high - piece.shifts))
    # In logarithms, since a high power of a very large or small input leaves a double's range.
    exponents = piece.powers @ np.log10(np.where(reach > 0, reach, 1.0))
    steps = np.log10((2 * slack / len(piece.powers)).clip(1e-300, 1e300)) - exponents[:, None]
    digits = -np.floor(steps).astype(int)
    coefficients = np.zeros(piece.coefficients.shape)
    for at in zip(*np.nonzero(piece.coefficients), strict=True):
        coefficients[at] = round(float(piece.coefficients[at]), int(digits[at]))
    terms = dict(zip(map(tuple, piece.powers.tolist()), coefficients, strict=True))
    return Piece.from_terms(piece.shifts, terms, len(slack))
