"""The body of a polynomial: one piece, or a tree of splits with a piece in each leaf."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grownets._util.arrays import STORED, Floats, IntMatrix, Ints, Matrix, Vector, freeze
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models.expression import (
    Cases,
    Equations,
    Expression,
    Variable,
    add,
    monomial,
    shifted,
)
from grownets.models.program import Builder
from grownets.models.wiring import BLOCK

# Far beyond any fit. They keep a damaged file from exhausting the stack.
MAX_DEGREE = 64
MAX_NESTING = 64


@dataclass(frozen=True, eq=False)
class Piece:
    """Output k is the sum over terms t of `coefficients[t, k] * prod((f - shifts) ** powers[t])`.

    f holds the model's unscaled features. There is at least one term, whose coefficient may be 0.
    """

    __pydantic_config__ = STORED

    shifts: Vector
    powers: IntMatrix
    coefficients: Matrix

    def __post_init__(self) -> None:
        shifts = freeze(self, "shifts", 1)
        powers = freeze(self, "powers", 2, np.int64)
        coefficients = freeze(self, "coefficients", 2)
        if powers.shape != (len(coefficients), len(shifts)) or not len(powers):
            raise InputError("a polynomial needs a power of each variable in each of its terms")
        if not (np.isfinite(coefficients).all() and np.isfinite(shifts).all()):
            raise InputError("a polynomial needs finite coefficients")
        if powers.min(initial=0) < 0 or powers.sum(axis=1).max() > MAX_DEGREE:
            raise InputError(f"a polynomial's degree must be between 0 and {MAX_DEGREE}")

    @classmethod
    def from_terms(
        cls, shifts: Floats, terms: Mapping[tuple[int, ...], Floats], outputs: int
    ) -> "Piece":
        """From powers to a coefficient for each output. It sorts the terms and drops zeros."""
        order = sorted(
            (powers for powers, values in terms.items() if values.any()),
            key=lambda powers: (sum(powers), [-power for power in powers]),
        )
        if not order:
            return cls(shifts, np.zeros((1, len(shifts)), np.int64), np.zeros((1, outputs)))
        return cls(shifts, np.array(order), np.array([terms[powers] for powers in order]))

    @property
    def terms(self) -> int:
        return int(np.count_nonzero(self.coefficients))

    @cached_property
    def used(self) -> Ints:
        """The variables that appear in a term."""
        return np.flatnonzero(self.powers[self.coefficients.any(axis=1)].any(axis=0))

    @property
    def parameters(self) -> int:
        return self.terms + int(np.count_nonzero(self.shifts[self.used]))

    @property
    def nesting(self) -> int:
        return 0

    def leaves(self) -> Iterator["Piece"]:
        yield self

    def splits(self) -> Iterator["Split"]:
        yield from ()

    def __call__(self, features: Floats) -> Floats:
        """(rows, features) in, (rows, outputs) out."""
        variables = np.ascontiguousarray((features[:, self.used] - self.shifts[self.used]).T)
        powers = np.ascontiguousarray(self.powers[:, self.used])
        out = np.zeros((self.coefficients.shape[1], len(features)))
        _evaluate(variables, powers, self.coefficients.copy(), out)
        return out.T

    def unshifted(self, variable: int) -> "Piece":
        """The same function with one variable's shift multiplied out."""
        outputs = self.coefficients.shape[1]
        shift = self.shifts[variable]
        terms: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(outputs))
        for powers, values in zip(self.powers.tolist(), self.coefficients, strict=True):
            full = powers[variable]
            for power in range(full + 1):
                powers[variable] = power
                terms[tuple(powers)] += values * math.comb(full, power) * (-shift) ** (full - power)
        shifts = self.shifts.copy()
        shifts[variable] = 0.0
        return Piece.from_terms(shifts, terms, outputs)

    @property
    def variables(self) -> list[Expression]:
        """Each feature less its shift."""
        return [shifted(Variable(index), shift) for index, shift in enumerate(self.shifts)]

    @property
    def equations(self) -> Equations:
        variables = self.variables
        terms = [monomial(zip(variables, row, strict=True)) for row in self.powers.tolist()]
        return Equations([add(zip(column, terms, strict=True)) for column in self.coefficients.T])

    def lower(self, builder: Builder, features: Mapping[int, int]) -> tuple[int, ...]:
        variables = {
            index: builder.sum(-self.shifts[index], [(1.0, features[index])])
            for index in self.used.tolist()
        }
        return tuple(
            _nest(builder, variables, self.powers[column != 0], column[column != 0])
            for column in self.coefficients.T
        )


@dataclass(frozen=True, eq=False)
class Split:
    """`below` where the unscaled feature is at most `threshold`, else `above`."""

    __pydantic_config__ = STORED

    feature: int
    threshold: float
    below: "Piece | Split"
    above: "Piece | Split"

    def __post_init__(self) -> None:
        if not math.isfinite(self.threshold):
            raise InputError("a split needs a finite threshold")
        if self.nesting > MAX_NESTING:
            raise InputError(f"splits are nested beyond the limit of {MAX_NESTING}")

    @cached_property
    def nesting(self) -> int:
        """The splits on the longest path to a piece."""
        return 1 + max(self.below.nesting, self.above.nesting)

    @property
    def parameters(self) -> int:
        return 1 + self.below.parameters + self.above.parameters

    def leaves(self) -> Iterator[Piece]:
        yield from self.below.leaves()
        yield from self.above.leaves()

    def splits(self) -> Iterator["Split"]:
        yield self
        yield from self.below.splits()
        yield from self.above.splits()

    def __call__(self, features: Floats) -> Floats:
        is_below = features[:, self.feature] <= self.threshold
        below = self.below(features[is_below])
        scores = np.empty((len(features), below.shape[1]))
        scores[is_below], scores[~is_below] = below, self.above(features[~is_below])
        return scores

    @property
    def equations(self) -> Cases:
        return Cases(self.feature, self.threshold, self.below.equations, self.above.equations)

    def lower(self, builder: Builder, features: Mapping[int, int]) -> tuple[int, ...]:
        left, right = Builder(builder), Builder(builder)
        below = left.program(self.below.lower(left, features))
        above = right.program(self.above.lower(right, features))
        return builder.branch(features[self.feature], self.threshold, below, above)


def _nest(builder: Builder, variables: Mapping[int, int], powers: Ints, weights: Floats) -> int:
    """Horner's scheme in several variables: factor out the one that most terms have."""
    terms = []
    while powers.any():
        variable = int(np.count_nonzero(powers, axis=0).argmax())
        has_it = powers[:, variable] > 0
        quotient = powers[has_it]
        quotient[:, variable] -= 1
        if quotient.any():
            inner = _nest(builder, variables, quotient, weights[has_it])
            terms.append((1.0, builder.product(inner, variables[variable])))
        else:
            terms.append((weights[has_it].sum(), variables[variable]))
        powers = powers[~has_it]
        weights = weights[~has_it]
    return builder.sum(weights.sum(), terms)


@kernel
def _evaluate(variables: Floats, powers: Ints, coefficients: Floats, out: Floats) -> None:
    total, outputs = variables.shape[1], coefficients.shape[1]
    monomial = np.empty(BLOCK)
    for first in range(0, total, BLOCK):
        rows = min(BLOCK, total - first)
        for term in range(len(powers)):
            monomial.fill(1.0)
            for index in range(len(variables)):
                for _ in range(powers[term, index]):
                    factor = variables[index, first : first + rows]
                    for row in range(rows):
                        monomial[row] *= factor[row]
            for output in range(outputs):
                weight, sums = coefficients[term, output], out[output, first : first + rows]
                if weight != 0.0:
                    for row in range(rows):
                        sums[row] += weight * monomial[row]
