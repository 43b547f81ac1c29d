"""The enclosure of a polynomial: each piece is expanded afresh about each cell's centre."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models.activations.ranges import TINY
from grownets.models.pieces import Piece, Split
from grownets.models.polynomial import Polynomial
from grownets.verification.enclosure import CellSet, clamp_limits
from grownets.verification.space import Corners, Space
from grownets.verification.taylor_models import EPSILON, QuadraticBasis, TaylorModel

MAX_MONOMIALS = 100_000
LOG_OVERLAP = 2.0**-18
"""Times 1 + |threshold|: how far two pieces overlap where a rounded log chooses between them."""

# The expanded terms of one batch of cells take 4 MB.
_NUMBERS_AT_ONCE = 500_000


class Terms(NamedTuple):
    """An expansion as a kernel takes it, to bound it by a linear function."""

    coefficients: Floats
    steps: Ints
    powers: Ints
    used: Ints
    frame: Floats
    """The shift, the floor and the ceiling of each used feature."""
    columns: Ints
    """For each monomial: 0 for the constant, 1 + its variable if it is linear, and else -1."""
    weights: Floats
    """For each monomial: the middle of its range, and each variable's part in it."""
    rounding: Floats


NO_TERMS = Terms(
    np.zeros((0, 0)),
    np.zeros((0, 3), np.int64),
    np.zeros((0, 0), np.int64),
    np.zeros(0, np.int64),
    np.zeros((0, 3)),
    np.zeros(0, np.int64),
    np.zeros((0, 0)),
    np.zeros(0),
)


class PolynomialEnclosure:
    """Cuts cells at a polynomial's thresholds, and expands each of its pieces."""

    def __init__(self, polynomial: Polynomial, space: Space) -> None:
        self.clamp = clamp_limits(space, polynomial.input_clamp, polynomial.used_features)
        self.link = polynomial.link
        self.limits = polynomial.limits
        self._body = polynomial.body
        self._space = space

    def pieces(self, cells: CellSet) -> Iterator[tuple[Hashable, CellSet]]:
        return self._descend(self._body, cells)

    def of_piece(self, piece: Hashable, hull: Corners) -> "Expansion":
        assert isinstance(piece, Piece)
        low, high = (corner.clip(*self.clamp) for corner in hull)
        return Expansion(piece, self._space.free, low, high)

    def _descend(self, body: Piece | Split, cells: CellSet) -> Iterator[tuple[Piece, CellSet]]:
        low, high, exceeded = cells
        if not len(low):
            return
        if isinstance(body, Piece):
            yield body, cells
            return
        at, threshold = body.feature, body.threshold
        floor, ceiling = (limits[at] for limits in self.clamp)
        is_logged = self._space.is_logged[at]
        overlap = LOG_OVERLAP * (1 + abs(threshold)) if is_logged else 0.0
        top, bottom = threshold + overlap, threshold - overlap
        least, most = low[:, at].clip(floor, ceiling), high[:, at].clip(floor, ceiling)

        # Two models take the same side of a threshold that they share.
        if is_logged or threshold > exceeded[at] or threshold >= ceiling:
            lowered = high.copy()
            lowered[most > top, at] = top
            below = least <= top
            yield from self._descend(body.below, CellSet(low[below], lowered[below], exceeded))
        raised = low.copy()
        raised[least < bottom, at] = bottom
        above = most > bottom
        if not is_logged and threshold >= floor:
            exceeded = exceeded.copy()
            exceeded[at] = max(exceeded[at], threshold)
        yield from self._descend(body.above, CellSet(raised[above], high[above], exceeded))


class Expansion:
    """Terms up to the basis keep their coefficients. The sizes of the rest are the remainder."""

    def __init__(self, piece: Piece, free: Ints, low: Floats, high: Floats) -> None:
        """All cells will lie between the corners `low` and `high`."""
        basis = QuadraticBasis.of(len(free))
        self._basis = basis
        self._used = piece.used
        self._shifts = piece.shifts[piece.used, None]
        terms = piece.coefficients.any(axis=1)
        given, weights = piece.powers[terms][:, piece.used], piece.coefficients[terms]
        number = _divisors(given)
        self._powers = np.array(list(number), dtype=np.int64).reshape(len(number), len(piece.used))
        self._coefficients = np.zeros((weights.shape[1], len(number)))
        np.add.at(self._coefficients.T, [number[tuple(row)] for row in given.tolist()], weights)
        self._steps = _synthetic_divisions(number, self._powers)
        self.work = weights.shape[1] * (len(self._steps) + int(self._powers.sum()) + 1)
        self.batch = max(_NUMBERS_AT_ONCE // self._coefficients.size, 1)

        over_all = np.zeros((len(number), len(low)), dtype=np.int64)
        over_all[:, piece.used] = self._powers
        degree, in_free = over_all.sum(axis=1), over_all[:, free]
        single = np.eye(basis.variables, dtype=np.int64)
        wanted = [np.zeros(basis.variables, np.int64), *single]
        wanted += list(single[basis.left] + single[basis.right])
        slot = {tuple(powers.tolist()): at for at, powers in enumerate(wanted)}
        slots = np.array([slot.get(tuple(powers), -1) for powers in in_free.tolist()])
        self._kept = np.flatnonzero((slots >= 0) & (in_free.sum(axis=1) == degree))
        self._slots = slots[self._kept]
        self._dropped = np.vstack([np.ones(len(number)), in_free.T / degree.clip(1)])
        self._parts = self._dropped[1:].copy()
        self._dropped[:, self._kept] = 0.0

        # Rounding moves each variable by at most `nudge`, and each term by a fraction of its size.
        shifts, low, high = self._shifts[:, 0], low[piece.used], high[piece.used]
        nudge = 32 * EPSILON * (np.maximum(np.abs(low), np.abs(high)) + np.abs(shifts)) + TINY
        reach = np.maximum(np.abs(low - shifts), np.abs(high - shifts)) + nudge
        fraction = (
            2 * EPSILON * (len(number) + len(weights) + 4 * given.max(0, initial=0).sum() + 64)
        )
        sizes = np.prod(reach**given, axis=1) * (fraction + given @ (nudge / reach))
        underflow = TINY * np.prod(reach.clip(1) ** given, axis=1)
        self._rounding = ((sizes + underflow) @ np.abs(weights) + TINY)[:, None]

    def terms(self, clamp: Corners) -> Terms:
        columns = np.full(len(self._powers), -1)
        is_linear = self._slots <= self._basis.variables
        columns[self._kept[is_linear]] = self._slots[is_linear]
        # A product of even powers lies in [0, 1], and any other in [-1, 1].
        middles = 0.5 * (self._powers % 2 == 0).all(axis=1)
        return Terms(
            self._coefficients,
            np.ascontiguousarray(self._steps),
            self._powers,
            np.array(self._used),
            np.column_stack([self._shifts, clamp[0][self._used], clamp[1][self._used]]),
            columns,
            np.ascontiguousarray(np.column_stack([middles, self._parts.T])),
            self._rounding.ravel(),
        )

    def scores(self, centre: Floats, radius: Floats) -> TaylorModel:
        """For cells given as (features, cells)."""
        offsets, radius = centre[self._used] - self._shifts, radius[self._used]
        terms = _expand(
            self._coefficients,
            self._steps,
            self._powers,
            np.ascontiguousarray(offsets),
            np.ascontiguousarray(radius),
        )
        variables = self._basis.variables
        coefficients = np.zeros((len(terms), self._basis.size, centre.shape[1]))
        coefficients[:, self._slots] = terms[:, self._kept]
        squares = coefficients[:, 1 + variables : 1 + 2 * variables]
        squares /= 2
        coefficients[:, 0] += squares.sum(axis=1)
        dropped = self._dropped @ np.abs(terms)
        return TaylorModel(coefficients, dropped[:, 0] + self._rounding, dropped[:, 1:])


def _divisors(powers: Ints) -> dict[tuple[int, ...], int]:
    """A number for each monomial that divides one of these."""
    number = {(0,) * powers.shape[1]: 0}
    waiting = list(map(tuple, powers.tolist()))
    while waiting:
        term = waiting.pop()
        if term not in number:
            number[term] = len(number)
            waiting += [_lowered(term, at) for at, power in enumerate(term) if power]
        if len(number) > MAX_MONOMIALS:
            raise InputError(
                f"this formula's {len(powers):,} terms multiply out to more than "
                f"{MAX_MONOMIALS:,}, too many to prove"
            )
    return number


def _lowered(term: tuple[int, ...], at: int) -> tuple[int, ...]:
    return (*term[:at], term[at] - 1, *term[at + 1 :])


def _synthetic_divisions(number: dict[tuple[int, ...], int], powers: Ints) -> Ints:
    """Rows (to, from, variable): adding `from` times the variable's offset to `to`, in order."""
    terms = list(number)
    steps = [np.empty((0, 3), dtype=np.int64)]
    for variable, own in enumerate(powers.T):
        falling = np.argsort(-own, kind="stable")[: np.count_nonzero(own)]
        rows = np.array([(number[_lowered(terms[at], variable)], at, variable) for at in falling])
        steps += [rows[own[falling] > done] for done in range(own.max())]
    return np.concatenate(steps)


@kernel
def _expand(
    coefficients: Floats, steps: Ints, powers: Ints, offsets: Floats, radius: Floats
) -> Floats:
    """(outputs, monomials, cells): the coefficients in t, for variables offsets + radius * t."""
    cells = offsets.shape[1]
    out = np.empty((len(coefficients), len(powers), cells))
    for output in range(len(coefficients)):
        terms = out[output]
        for term in range(len(powers)):
            terms[term].fill(coefficients[output, term])
        for step in range(len(steps)):
            to, source = terms[steps[step, 0]], terms[steps[step, 1]]
            offset = offsets[steps[step, 2]]
            for cell in range(cells):
                to[cell] += offset[cell] * source[cell]
        for term in range(len(powers)):
            for variable in range(len(radius)):
                to, factor = terms[term], radius[variable]
                for _ in range(powers[term, variable]):
                    for cell in range(cells):
                        to[cell] *= factor[cell]
    return out


@kernel
def linear_parts(
    terms: Terms,
    low: Floats,
    high: Floats,
    centre: Floats,
    radius: Floats,
    lines: Floats,
    parts: Floats,
) -> int:
    """Expand about one cell, and give the work.

    Each output gets its constant, its slopes and the radius of the rest in `lines`, and each
    variable's fraction of that rest in `parts`, from the second column on.
    """
    used, columns, weights = terms.used, terms.columns, terms.weights
    offsets, radii = np.empty((len(used), 1)), np.empty((len(used), 1))
    for at, feature in enumerate(used):
        shift, floor, ceiling = terms.frame[at, 0], terms.frame[at, 1], terms.frame[at, 2]
        is_clamped = high[feature] <= floor or low[feature] >= ceiling
        offsets[at, 0] = min(max(centre[feature], floor), ceiling) - shift
        radii[at, 0] = 0.0 if is_clamped else radius[feature]
    expanded = _expand(terms.coefficients, terms.steps, terms.powers, offsets, radii)
    last = parts.shape[1]
    for output in range(len(expanded)):
        for column in range(last):
            lines[output, column] = 0.0
            parts[output, column] = 0.0
        rest = terms.rounding[output]
        for term in range(len(columns)):
            value = expanded[output, term, 0]
            if columns[term] >= 0:
                lines[output, columns[term]] += value
            else:
                size = abs(value) * (1 - weights[term, 0])
                lines[output, 0] += value * weights[term, 0]
                rest += size
                for column in range(1, last):
                    parts[output, column] += size * weights[term, column]
        lines[output, last] = rest
        for column in range(1, last):
            parts[output, column] /= rest
    return 8 * len(expanded) * (len(terms.steps) + terms.powers.size)
