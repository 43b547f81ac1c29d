"""The monomials that a sparse fit may choose from, with their values on the sample."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.deconstruction.polynomials.tidying import MAX_EXPONENT
from grownets.models.encoding import Encoding
from grownets.models.pieces import Piece

Term = tuple[int, ...]
"""The variables of a monomial, sorted, each as often as its power."""

_MAX_DEGREE = 12
_OPENING_DEGREE, _OPENING_TERMS = 5, 500
_MAX_VALUES = 40_000_000


class Candidates:
    """Opens with all low-degree monomials; the neighbours of each chosen one join later."""

    def __init__(
        self, encoding: Encoding, x: Floats, usable: Iterable[int], weights: Floats
    ) -> None:
        self._weights = weights
        features = encoding.unscaled(x).T
        self._encoding = encoding
        self._usable = [index for index in usable if np.ptp(features[index]) > 0]
        self.shifts, self._scales = np.zeros(len(features)), np.ones(len(features))
        self._is_flag = np.zeros(len(features), dtype=bool)
        for index in self._usable:
            values = features[index]
            low, high = values.min(), values.max()
            self._is_flag[index] = ((values == low) | (values == high)).all()
            if self._is_flag[index]:
                self.shifts[index], self._scales[index] = low, high - low
            else:
                # Squaring the values as they are could leave a double's range.
                spread = self._scales[index] = (high - low) * ((values - low) / (high - low)).std()
                mean, digits = float(values.mean()), -math.floor(math.log10(spread / 2))
                # A shift costs a parameter, and near zero it only hides the plain terms.
                self.shifts[index] = round(mean, digits) if abs(mean) > spread / 3 else 0.0
        self._variables = (features - self.shifts[:, None]) / self._scales[:, None]
        self._exponents = np.abs(np.log10(self._scales))
        self.terms: list[Term] = []
        self._known: set[Term] = set()
        self._room = max(_MAX_VALUES // len(x), len(self._usable) + 1)
        self._values, self._sizes = np.empty((self._room, len(x))), np.empty(self._room)
        self._extended: set[int] = set()
        self._crosses: dict[int, Floats] = {}
        for degree in range(_OPENING_DEGREE + 1):
            most = (
                math.inf if degree <= 1 else 4 * _OPENING_TERMS if degree == 2 else _OPENING_TERMS
            )
            if math.comb(len(self._usable) + degree, degree) <= most:
                self._add(combinations_with_replacement(self._usable, degree))

    @property
    def values(self) -> Floats:
        """(terms, rows), each term times the rows' weights and scaled to a mean square of 1."""
        return self._values[: len(self.terms)]

    def add_neighbours(self, chosen: int) -> None:
        if chosen in self._extended:
            return
        self._extended.add(chosen)
        term = self.terms[chosen]
        self._add(term[:at] + term[at + 1 :] for at in range(len(term)))
        self._add(tuple(sorted((*term, variable))) for variable in self._usable)
        # An odd or even function has no use for the degree in between.
        self._add(tuple(sorted((*term, variable, variable))) for variable in set(term))

    def shifts_in(self, terms: Ints) -> int:
        """How many non-zero shifts these terms need."""
        return sum(self.shifts[at] != 0 for at in {at for term in terms for at in self.terms[term]})

    def cross(self, term: int) -> Floats:
        """The dot product of one candidate with every candidate."""
        known = self._crosses.get(term, np.empty(0))
        if len(known) < len(self.terms):
            known = np.append(known, self.values[len(known) :] @ self._values[term])
            self._crosses[term] = known
        return known

    def piece(self, terms: Sequence[int] | Ints, coefficients: Floats) -> Piece:
        """The polynomial, in unscaled features, with `coefficients` (terms, outputs)."""
        found: dict[tuple[int, ...], Floats] = {}
        for term, values in zip(terms, coefficients, strict=True):
            powers = np.bincount(np.array(self.terms[term], dtype=int), minlength=len(self.shifts))
            key, size = tuple(powers.tolist()), self._sizes[term] * np.prod(self._scales**powers)
            found[key] = found.get(key, 0.0) + values / size
        return Piece.from_terms(self.shifts, found, coefficients.shape[1])

    def _add(self, terms: Iterable[Term]) -> None:
        for term in terms:
            if term in self._known or len(term) > _MAX_DEGREE or len(self.terms) == self._room:
                continue
            self._known.add(term)
            flags = [self._encoding.features[at].column for at in term if self._is_flag[at]]
            if len(set(flags)) < len(flags) or self._exponents[list(term)].sum() > MAX_EXPONENT:
                continue
            values = self._variables[list(term)].prod(axis=0) * self._weights
            if size := math.sqrt(values @ values / len(values)):
                self._values[len(self.terms)], self._sizes[len(self.terms)] = values / size, size
                self.terms.append(term)
