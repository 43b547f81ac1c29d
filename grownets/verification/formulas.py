"""The enclosure of a formula: Taylor models carried through its sums, products and functions."""

import math
from collections.abc import Hashable, Iterable, Iterator
from functools import reduce

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations.catalogue import Activation
from grownets.models.activations.ranges import SLACK, TINY
from grownets.models.box import Box
from grownets.models.formula import Formula
from grownets.models.intervals import function_floor
from grownets.models.terms import Factor, Terms
from grownets.verification.composing import activated
from grownets.verification.enclosure import CellSet, clamp_limits
from grownets.verification.space import Corners, Space
from grownets.verification.taylor_models import EPSILON, QuadraticBasis, TaylorModel

_ACTIVATIONS = {"hinge": "relu", "cos": "sin"}


class FormulaEnclosure:
    """A formula in one piece. It undoes the log of a column that the other model logs."""

    # Each step is a few NumPy calls, whose overhead only this many cells repay.
    batch = 512

    def __init__(self, formula: Formula, space: Space) -> None:
        self.clamp = clamp_limits(space)
        self.link = formula.link
        self.limits: Box | None = None
        self._formula = formula
        self._space = space
        self._basis = QuadraticBasis.of(len(space.free))
        self.work = 8 * (formula.operations + 1) * self._basis.size

    def pieces(self, cells: CellSet) -> Iterator[tuple[Hashable, CellSet]]:
        yield self, cells

    def of_piece(self, piece: Hashable, hull: Corners) -> "FormulaEnclosure":
        return self

    def scores(self, centre: Floats, radius: Floats) -> TaylorModel:
        with np.errstate(all="ignore"):
            cells = _FormulaCells(self._basis, centre.shape[1])
            for at in self._formula.used_features:
                value = cells.constant(centre[at])
                value.remainder[:] = 16 * EPSILON * (np.abs(centre[at]) + radius[at]) + TINY
                value.coefficients[0, 1 + np.flatnonzero(self._space.free == at)] = radius[at]
                is_logged = self._space.is_logged[at]
                cells.features[at] = cells.applied("exp", value) if is_logged else value
            return TaylorModel.stacked(map(cells.total, self._formula.body))


class _FormulaCells:
    """The Taylor models of a formula's parts, on one batch of cells."""

    def __init__(self, basis: QuadraticBasis, count: int) -> None:
        self._basis = basis
        self._count = count
        self.features: dict[int, TaylorModel] = {}

    def constant(self, value: Floats | float) -> TaylorModel:
        coefficients = np.zeros((1, self._basis.size, self._count))
        coefficients[0, 0] = value
        branching_scores = np.zeros((1, self._basis.variables, self._count))
        return TaylorModel(coefficients, np.zeros((1, self._count)), branching_scores)

    def applied(self, name: str, argument: TaylorModel, **limits: float) -> TaylorModel:
        return activated(Activation(name, **limits), self._basis, argument)

    def total(self, terms: Terms) -> TaylorModel:
        one = self.constant(1.0)
        return self._weighted(
            (term.coefficient, self._product(list(map(self._factor, term.factors)) or [one]))
            for term in terms
        )

    def _weighted(self, terms: Iterable[tuple[float, TaylorModel]]) -> TaylorModel:
        coefficients, remainder, branching_scores = self.constant(0.0)
        size = np.zeros_like(remainder)
        for weight, term in terms:
            coefficients += weight * term.coefficients
            branching_scores += abs(weight) * term.branching_scores
            size += abs(weight) * term.size
            remainder += abs(weight) * term.remainder + 8 * EPSILON * size + TINY
        return TaylorModel(coefficients, remainder, branching_scores)

    def _product(self, factors: list[TaylorModel]) -> TaylorModel:
        return reduce(lambda first, second: _times(self._basis, first, second), factors)

    def _factor(self, factor: Factor) -> TaylorModel:
        base = factor.base
        value = self.features[base] if isinstance(base, int) else self.total(base)
        if factor.function == "cos":
            value = self._weighted([(1.0, value), (math.pi / 2, self.constant(1.0))])
        floor = {} if factor.log_floor is None else {"low": factor.log_floor}
        value = self.applied(_ACTIVATIONS.get(factor.function, factor.function), value, **floor)
        if factor.limit is not None:
            side = "high" if factor.limit < 0 else "low"
            value = self.applied("identity", value, **{side: factor.limit})
        if not factor.exponent.is_integer():
            return self._real_power(value, factor.exponent, function_floor(factor))
        if factor.exponent < 0:
            value = self.applied("inv", value)
        return self._product([value] * int(abs(factor.exponent)))

    def _real_power(self, base: TaylorModel, exponent: float, floor: float) -> TaylorModel:
        """exp(exponent * log(base)), or just its range near 0, where the log has no bound."""
        smooth = self.applied("exp", self._weighted([(exponent, self.applied("log", base))]))
        first, last = (np.maximum(end, floor) ** exponent for end in base.interval())
        half_width = np.abs(last - first) / 2 + SLACK * (first + last) + TINY
        flat = TaylorModel(
            self.constant((first[0] + last[0]) / 2).coefficients,
            half_width,
            half_width[:, None] * base.range_fractions(),
        )
        is_smooth = (smooth.remainder < half_width)[0]
        return TaylorModel(*(np.where(is_smooth, *pair) for pair in zip(smooth, flat, strict=True)))


def _times(basis: QuadraticBasis, first: TaylorModel, second: TaylorModel) -> TaylorModel:
    """The product. What is past the basis goes to the remainder."""
    a, b = first.coefficients, second.coefficients
    product = a[:, :1] * b + b[:, :1] * a
    product[:, 0] = a[:, 0] * b[:, 0]
    linear = [np.abs(each.slopes).sum(axis=1) for each in (first, second)]
    curved = [np.abs(each[:, 1 + basis.variables :]).sum(axis=1) for each in (a, b)]
    dropped = curved[0] * (linear[1] + curved[1]) + linear[0] * curved[1]
    if len(basis.left):
        left, right = 1 + basis.left, 1 + basis.right
        pairs = a[:, left] * b[:, right] + a[:, right] * b[:, left]
        # Each square is there twice, and t² is half of the basis's 2t² - 1, plus a half.
        pairs[:, : basis.variables] /= 4
        product[:, 0] += pairs[:, : basis.variables].sum(axis=1)
        product[:, 1 + basis.variables :] += pairs
    else:
        dropped += linear[0] * linear[1]
    size, other_size = first.size, second.size
    remainder = dropped + first.remainder * other_size + second.remainder * size
    remainder += 2 * (basis.size + 16) * EPSILON * size * other_size + TINY
    branching_scores = (
        other_size[:, None] * first.branching_scores
        + size[:, None] * second.branching_scores
        + dropped[:, None] * (first.range_fractions() + second.range_fractions()) / 2
    )
    return TaylorModel(product, remainder, branching_scores)
