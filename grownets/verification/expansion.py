"""The forms of one piece of a polynomial, by expanding it afresh about each cell's centre."""

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models.activations.ranges import TINY
from grownets.models.pieces import Piece
from grownets.verification.taylor_models import EPSILON, Basis, Forms

MAX_MONOMIALS = 100_000


class Expansion:
    """Terms up to the basis keep their coefficients. The sizes of the rest are the remainder."""

    def __init__(self, piece: Piece, free: Ints, basis: Basis, low: Floats, high: Floats) -> None:
        """All cells will lie between the corners `low` and `high`."""
        self._used, self._shifts, self._basis = piece.used, piece.shifts[piece.used, None], basis
        terms = piece.coefficients.any(axis=1)
        given, weights = piece.powers[terms][:, piece.used], piece.coefficients[terms]
        number = _divisors(given)
        self._powers = np.array(list(number), dtype=np.int64).reshape(len(number), len(piece.used))
        self._coefficients = np.zeros((weights.shape[1], len(number)))
        np.add.at(self._coefficients.T, [number[tuple(row)] for row in given.tolist()], weights)
        self._steps = _synthetic_divisions(number, self._powers)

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
        self._dropped[:, self._kept] = 0.0

        # Rounding moves each variable by at most `nudge`, and each term by a share of its size.
        shifts, low, high = self._shifts[:, 0], low[piece.used], high[piece.used]
        nudge = 32 * EPSILON * (np.maximum(np.abs(low), np.abs(high)) + np.abs(shifts)) + TINY
        reach = np.maximum(np.abs(low - shifts), np.abs(high - shifts)) + nudge
        share = 2 * EPSILON * (len(number) + len(weights) + 4 * given.max(0, initial=0).sum() + 64)
        sizes = np.prod(reach**given, axis=1) * (share + given @ (nudge / reach))
        underflow = TINY * np.prod(reach.clip(1) ** given, axis=1)
        self._rounding = ((sizes + underflow) @ np.abs(weights) + TINY)[:, None]

    def scores(self, centre: Floats, radius: Floats) -> Forms:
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
        return Forms(coefficients, dropped[:, 0] + self._rounding, dropped[:, 1:])


def _divisors(powers: Ints) -> dict[tuple[int, ...], int]:
    """A number for each monomial that divides one of these."""
    number = {(0,) * powers.shape[1]: 0}
    waiting = list(map(tuple, powers.tolist()))
    while waiting:
        if (term := waiting.pop()) not in number:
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
    terms, steps = list(number), [np.empty((0, 3), dtype=np.int64)]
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
