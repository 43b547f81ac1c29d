"""Monomials: which ones a sparse fit may choose from, and their values on a sample."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.digits import round_to_step
from grownets._util.jit import kernel
from grownets.deconstruction.polynomials.tidying import MAX_EXPONENT
from grownets.models.encoding import Encoding
from grownets.models.pieces import Piece

Term = tuple[int, ...]
"""The variables of a monomial, sorted, each as often as its power."""

DENSE_TERMS = 500
"""A search starts with all monomials of the degrees that have at most so many in all."""

# Pairs get more room: a product whose factors do not matter alone is no chosen term's neighbour.
_DENSE_PAIRS = 2000
# Higher degrees are reached through neighbours.
_MAX_DENSE_DEGREE = 5
# The candidates' values take at most 320 MB.
_MAX_VALUES = 40_000_000
# So many new candidates stay in the cache until they are scaled.
_TERMS_AT_ONCE = 16


def dense_terms(variables: Sequence[int], max_degree: int, max_terms: int) -> Iterator[Term]:
    """All monomials up to the highest degree that has at most `max_terms`, and at least 1."""
    for degree in range(max_degree + 1):
        if degree <= 1 or math.comb(len(variables) + degree, degree) <= max_terms:
            yield from combinations_with_replacement(variables, degree)


def divisors(term: Term) -> list[Term]:
    """The monomials with one factor less."""
    return [term[:at] + term[at + 1 :] for at in range(len(term))]


def multiples(term: Term, variables: Iterable[int], power: int = 1) -> list[Term]:
    """The monomial times a power of each variable."""
    return [tuple(sorted(term + (variable,) * power)) for variable in variables]


def monomial_values(
    terms: Sequence[Term], variables: Floats, weights: Floats | None = None
) -> Floats:
    """(terms, points) from `variables` (variables, points), each times `weights`."""
    factors = np.array([variable for term in terms for variable in term], dtype=np.int64)
    ends = np.cumsum([len(term) for term in terms], dtype=np.int64)
    weights = np.ones(variables.shape[1]) if weights is None else weights
    return _multiply(factors, ends, np.ascontiguousarray(variables), weights)


@kernel
def _multiply(factors: Ints, ends: Ints, variables: Floats, weights: Floats) -> Floats:
    out = np.empty((len(ends), len(weights)))
    for term in range(len(ends)):
        row = out[term]
        for point in range(len(row)):
            row[point] = weights[point]
        for at in range(ends[term - 1] if term else 0, ends[term]):
            factor = variables[factors[at]]
            for point in range(len(row)):
                row[point] *= factor[point]
    return out


def as_piece(
    shifts: Floats, scales: Floats, terms: Iterable[tuple[Term, int, float]], outputs: int
) -> Piece:
    """From (monomial, output, coefficient), where a variable is (feature - shift) / scale."""
    found: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(outputs))
    for term, output, coefficient in terms:
        powers = np.bincount(np.array(term, dtype=np.int64), minlength=len(shifts))
        found[tuple(powers.tolist())][output] += coefficient / np.prod(scales**powers)
    return Piece.from_terms(shifts, found, outputs)


class MonomialBasis:
    """The candidate monomials on a sample: those of low degree, and the chosen ones' neighbours.

    A shift costs a parameter, so a feature is centred only if its mean lies more than
    `centre_beyond` standard deviations from zero. `weights` multiply the rows.
    """

    def __init__(
        self,
        encoding: Encoding,
        x: Floats,
        usable: Iterable[int],
        max_degree: int,
        centre_beyond: float,
        weights: Floats | None = None,
    ) -> None:
        self.features = encoding.unscaled(x)
        self.weights = np.ones(len(x)) if weights is None else weights
        self._encoding = encoding
        self._max_degree = max_degree
        self._usable = [index for index in usable if np.ptp(self.features[:, index]) > 0]
        self._shifts = np.zeros(len(encoding.features))
        self._scales = np.ones(len(encoding.features))
        self._is_binary = np.zeros(len(encoding.features), dtype=bool)
        for index in self._usable:
            self._standardise(index, centre_beyond)
        self._variables = np.ascontiguousarray(((self.features - self._shifts) / self._scales).T)
        self._exponents = np.abs(np.log10(self._scales)).tolist()

        self.terms: list[Term] = []
        self._known: set[Term] = set()
        self._extended: set[int] = set()
        # A row for each candidate that has been chosen at some time, and a column for every one.
        self._products = np.empty((0, 0))
        self._product_rows: dict[int, int] = {}
        capacity = max(_MAX_VALUES // len(x), len(self._usable) + 1)
        self._values = np.empty((capacity, len(x)))
        self._norms = np.empty(capacity)
        self._degrees = np.empty(capacity, dtype=np.int64)
        self._add(dense_terms(self._usable, 2, _DENSE_PAIRS))
        self._add(dense_terms(self._usable, _MAX_DENSE_DEGREE, DENSE_TERMS))

    @property
    def values(self) -> Floats:
        """(terms, rows), each term times the rows' weights and scaled to a mean square of 1."""
        return self._values[: len(self.terms)]

    @property
    def degrees(self) -> Ints:
        return self._degrees[: len(self.terms)]

    def add_neighbours(self, chosen: Ints) -> None:
        for index in chosen.tolist():
            if index not in self._extended:
                self._extended.add(index)
                term = self.terms[index]
                self._add(divisors(term) + multiples(term, self._usable))
                # An odd or even function has no use for the degree in between.
                self._add(multiples(term, set(term), power=2))

    def shifts_in(self, chosen: Ints) -> int:
        """How many non-zero shifts these terms need."""
        variables = {variable for index in chosen for variable in self.terms[index]}
        return int(np.count_nonzero(self._shifts[list(variables)]))

    def products(self, chosen: Ints) -> Floats:
        """The dot products of these candidates with every candidate."""
        rows = self._product_rows
        known = self._products.shape[1]
        if known < len(self.terms):
            columns = self._values[list(rows)] @ self.values[known:].T
            self._products = np.hstack([self._products, columns])
        for index in chosen.tolist():
            if index not in rows:
                rows[index] = len(rows)
                self._products = np.vstack([self._products, self.values @ self._values[index]])
        return self._products[[rows[index] for index in chosen.tolist()]]

    def piece(self, chosen: Ints, outputs: Ints, coefficients: Floats, count: int) -> Piece:
        """The polynomial of `count` outputs in which each coefficient multiplies a candidate."""
        terms = [self.terms[index] for index in chosen]
        triples = zip(terms, outputs.tolist(), coefficients / self._norms[chosen], strict=True)
        return as_piece(self._shifts, self._scales, triples, count)

    def _standardise(self, index: int, centre_beyond: float) -> None:
        values = self.features[:, index]
        low, high = values.min(), values.max()
        if ((values == low) | (values == high)).all():
            self._is_binary[index] = True
            self._shifts[index] = low
            self._scales[index] = high - low
            return
        # Squaring the values as they are could leave a double's range.
        spread = (high - low) * ((values - low) / (high - low)).std()
        self._scales[index] = spread
        if abs(values.mean()) > centre_beyond * spread:
            self._shifts[index] = round_to_step(values.mean(), spread / 2)

    def _add(self, terms: Iterable[Term]) -> None:
        unknown = [term for term in dict.fromkeys(terms) if term not in self._known]
        self._known.update(unknown)
        new = list(filter(self._is_allowed, unknown))
        for first in range(0, len(new), _TERMS_AT_ONCE):
            block = new[first : first + _TERMS_AT_ONCE]
            found = monomial_values(block, self._variables, self.weights)
            for term, values in zip(block, found, strict=True):
                if len(self.terms) == len(self._values):
                    return
                norm = math.sqrt(values @ values / len(values))
                if norm:
                    np.multiply(values, 1 / norm, out=self._values[len(self.terms)])
                    self._degrees[len(self.terms)] = len(term)
                    self._norms[len(self.terms)] = norm
                    self.terms.append(term)

    def _is_allowed(self, term: Term) -> bool:
        """A 0/1 feature's square is itself, and two levels of one category never coincide."""
        columns = [self._encoding.features[at].column for at in term if self._is_binary[at]]
        return (
            len(term) <= self._max_degree
            and len(set(columns)) == len(columns)
            and sum(self._exponents[at] for at in term) <= MAX_EXPONENT
        )
