"""The same model, written on centred and rescaled inputs so that float32 loses fewer digits.

Each centre is a float32 and each scale a power of two, so applying them adds almost no rounding.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.exporters.precision import SINGLE
from grownets.exporters.sampling import split_box
from grownets.models.activations.catalogue import LINEAR
from grownets.models.box import Box
from grownets.models.encoding import Encoding
from grownets.models.model import Model
from grownets.models.network import Network, recentred
from grownets.models.pieces import Piece, Split
from grownets.models.polynomial import Polynomial
from grownets.models.program import Builder

# Each halving doubles the code, and three bring a Chebyshev polynomial of degree 30 within reach.
_MAX_HALVINGS = 3
# Exact arithmetic on this many terms takes about a second.
_MAX_TERMS = 50_000
# Scales stay where both they and their inverses are normal float32 numbers.
_MAX_EXPONENT = 126

Terms = dict[tuple[int, ...], Any]
"""For the powers of each term, an array with a Fraction for each output."""


def rewritings(model: Model, box: Box) -> Iterator[Model]:
    """Equal models for inputs in `box`, the cheapest to run first. They are only for export.

    A kind of model that has no rewriting is checked and written as it is.
    """
    try:
        if isinstance(model, Network):
            yield _centred_network(model, box)
        elif isinstance(model, Polynomial):
            for halvings in (None, *range(_MAX_HALVINGS + 1)):
                body = _rewritten(model.encoding, model.body, box, halvings)
                yield replace(model, body=body, error=None)
    except (InputError, OverflowError):
        return  # The rewriting is past a limit of models, or of doubles.


def _feature_ranges(encoding: Encoding, box: Box) -> tuple[Floats, Floats]:
    ends = encoding.unscaled(np.array([box.low, box.high]))
    is_level = encoding.is_level
    # This range leaves a level's 0 or 1 as it is: the centre is 0 and the scale is 1.
    return np.where(is_level, -0.5, ends.min(axis=0)), np.where(is_level, 0.5, ends.max(axis=0))


def _as_float32(values: Floats) -> Floats:
    return np.array([SINGLE.edge(value) for value in values.tolist()])


def _scales(low: Floats, high: Floats, centres: Floats) -> Floats:
    """Powers of two that bring each range, less its centre, to about -1 to 1."""
    _, exponents = np.frexp(np.maximum(np.abs(low - centres), np.abs(high - centres)))
    return np.asarray(np.ldexp(1.0, -exponents.clip(-_MAX_EXPONENT, _MAX_EXPONENT)))


def _centred_network(network: Network, box: Box) -> Network:
    """The network behind a new first layer, which has a linear unit for each feature."""
    encoding = network.encoding
    features = network.features
    low, high = _feature_ranges(encoding, box)
    # The training rows' mean serves a skewed column better than the middle of its range.
    is_learnt = (encoding.shift != 0) & (low <= encoding.shift) & (encoding.shift <= high)
    middles = np.where((low <= 0) & (high >= 0), 0.0, low / 2 + high / 2)
    centres = _as_float32(np.where(is_learnt, encoding.shift, middles))
    scales = _scales(low, high, centres)
    centred = recentred(network, centres)
    sender_scales = np.append(scales, np.ones(len(network.bias)))[network.source]
    return replace(
        network,
        encoding=encoding.unscaled,
        start=np.append(np.arange(features), features + network.start),
        source=np.append(np.arange(features), features + network.source),
        weight=np.append(scales, centred.weight / sender_scales),
        bias=np.append(-centres * scales, centred.bias),
        activations=(LINEAR,) * features + network.activations,
    )


@dataclass(frozen=True, eq=False)
class _ScaledPiece(Piece):
    """A piece whose variables are `(f - shifts) * scales`."""

    scales: Floats

    @property
    def _bare(self) -> Piece:
        return Piece(np.zeros(len(self.shifts)), self.powers, self.coefficients)

    def __call__(self, features: Floats) -> Floats:
        return self._bare((features - self.shifts) * self.scales)

    def lower(self, builder: Builder, features: Mapping[int, int]) -> tuple[int, ...]:
        variables = {}
        for index in self.used.tolist():
            shifted = builder.sum(-self.shifts[index], [(1.0, features[index])])
            variables[index] = builder.sum(0.0, [(self.scales[index], shifted)])
        return self._bare.lower(builder, variables)


def _rewritten(
    encoding: Encoding, body: Piece | Split, box: Box, halvings: int | None
) -> Piece | Split:
    """Each piece cut in half `halvings` times, and centred on its part. None keeps the shifts."""
    if isinstance(body, Piece):
        low, high = _feature_ranges(encoding, box)
        middles = _as_float32(low / 2 + high / 2)
        degrees = body.powers.max(axis=0) * (high > low)
        degrees[encoding.is_level] = 0
        if not halvings or degrees.max(initial=0) < 2:
            centres = body.shifts if halvings is None else middles
            return _moved(body, centres, _scales(low, high, centres))
        feature = int(degrees.argmax())
        body = Split(feature, float(middles[feature]), body, body)
        halvings -= 1
    below, above = split_box(encoding, body, box)
    return replace(
        body,
        below=_rewritten(encoding, body.below, below, halvings),
        above=_rewritten(encoding, body.above, above, halvings),
    )


def _moved(piece: Piece, centres: Floats, scales: Floats) -> _ScaledPiece:
    """Fractions keep the digits that cancel, so each new coefficient is rounded only once."""
    terms: Terms = defaultdict(int)
    for powers, values in zip(piece.powers.tolist(), piece.coefficients.tolist(), strict=True):
        terms[tuple(powers)] += np.array(list(map(Fraction, values)))
    for variable in piece.used.tolist():
        offset = Fraction(centres[variable]) - Fraction(piece.shifts[variable])
        terms = _substituted(terms, variable, offset, 1 / Fraction(scales[variable]))
    rounded = {powers: values.astype(np.float64) for powers, values in terms.items()}
    plain = Piece.from_terms(centres, rounded, piece.coefficients.shape[1])
    return _ScaledPiece(centres, plain.powers, plain.coefficients, scales)


def _substituted(terms: Terms, variable: int, offset: Fraction, step: Fraction) -> Terms:
    """The terms with `offset + step * u` in place of one variable."""
    expanded: Terms = defaultdict(int)
    for powers, values in terms.items():
        full = powers[variable]
        for power in range(full + 1) if offset else [full]:
            factor = math.comb(full, power) * offset ** (full - power) * step**power
            expanded[*powers[:variable], power, *powers[variable + 1 :]] += values * factor
        if len(expanded) > _MAX_TERMS:
            raise InputError(f"the centred polynomial has more than {_MAX_TERMS:,} terms")
    return expanded
