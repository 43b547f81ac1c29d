"""Naming a function of the inputs by a few products, such as (x1 − 0.55)(x2 − 0.55).

Each product has shifts of its own, which are fitted together with the coefficients. The stepwise
selector of `deconstruction` cannot do that, because it scores the fixed columns of a linear model.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from grownets._util.arrays import Bools, Floats
from grownets._util.digits import decimals, round_to_digits
from grownets._util.errors import InputError, check_count
from grownets.analysis.context import AnalysisContext
from grownets.models.expression import Expression, Variable, add, monomial, shifted
from grownets.models.printer import Printer

# Enough to choose a few terms. Their coefficients then come from all rows.
_FITTED_ROWS = 1000
# A name should be short, so no term is added beyond this R².
_CLOSE_ENOUGH = 0.99
# The fraction of the variance that each factor must account for.
_FACTOR_PRICE = 0.012
# In standard deviations. A factor whose root lies farther out is nearly constant on the rows.
_FARTHEST_SHIFT = 4.0
# A beam search over degrees: its width, and how many of each degree get their shifts fitted.
_CARRIED = 80
_REFINED = 2
_SUPERSCRIPTS = ("", "", "²", "³", "⁴", "⁵")

Term = tuple[int, ...]
"""The features that are multiplied, sorted, with repeats."""


@dataclass(frozen=True)
class Name:
    """A short polynomial in the user's units, and its R² as it is printed, on all rows."""

    terms: tuple[str, ...]
    """Each with its sign, but for a first one that is positive."""
    fit: float

    @property
    def text(self) -> str:
        return " ".join(self.terms)

    def __str__(self) -> str:
        return f"{self.text}  (R² {self.fit:.2f})"


class _ProductSum(NamedTuple):
    """Products of standardised features. Within a term, each feature has one shift."""

    terms: tuple[Term, ...]
    shifts: tuple[dict[int, float], ...]
    unexplained: Floats

    @property
    def cost(self) -> float:
        if any(abs(shift) > _FARTHEST_SHIFT for own in self.shifts for shift in own.values()):
            return math.inf
        return float(np.mean(self.unexplained**2)) + _FACTOR_PRICE * sum(map(len, self.terms))


def name_of(context: AnalysisContext, values: Floats, terms: int, degree: int) -> Name:
    check_count("terms", terms, 1, 12)
    check_count("degree", degree, 1, len(_SUPERSCRIPTS) - 1)
    if values.shape != (len(context.x),) or not np.isfinite(values).all():
        raise InputError(f"expected {len(context.x)} finite values, one a row, not {values.shape}")
    printer = _CompactPrinter(context.network.encoding)
    if np.ptp(values) <= 1e-12 * np.abs(values).max():
        return Name((printer.number(values[0]),), 1.0)
    encoding = context.network.encoding
    rows = context.drawn(_FITTED_ROWS)
    features = encoding.unscaled(context.x).T
    flags = ((features == 0) | (features == 1)).all(axis=1)
    # A 0/1 feature stays as it is, so that a product reads as "only where this holds".
    mean = np.where(flags, 0.0, features.mean(axis=1))
    spread = np.where(flags | (np.ptp(features, axis=1) == 0), 1.0, features.std(axis=1))
    standard = (features[:, rows] - mean[:, None]) / spread[:, None]
    found = _search(standard, flags, (values[rows] - values.mean()) / values.std(), terms, degree)
    shifts = [
        {at: _rounded(mean[at] + spread[at] * shift, spread[at]) for at, shift in each.items()}
        for each in found.shifts
    ]
    return _spelt(found.terms, shifts, features, values, printer)


def _search(x: Floats, flags: Bools, y: Floats, terms: int, degree: int) -> _ProductSum:
    best = _ProductSum((), (), y - y.mean())
    while len(best.terms) < terms and np.mean(best.unexplained**2) > 1 - _CLOSE_ENOUGH:
        tried = [
            _refined((*best.terms, term), (*best.shifts, _free_shifts(term, flags)), x, y)
            for term in _promising(x, flags, best.unexplained, degree)
        ]
        larger = min([best, *tried], key=lambda each: each.cost)
        if larger is best:
            break
        best = _without_spare_terms(larger, x, y)
    return best


def _without_spare_terms(found: _ProductSum, x: Floats, y: Floats) -> _ProductSum:
    """A new product's shifts can take over what an earlier term did."""
    for index in reversed(range(len(found.terms) - 1)):
        terms = found.terms[:index] + found.terms[index + 1 :]
        smaller = _refined(terms, found.shifts[:index] + found.shifts[index + 1 :], x, y)
        found = min(found, smaller, key=lambda each: each.cost)
    return found


def _free_shifts(term: Term, flags: Bools) -> dict[int, float]:
    return {feature: 0.0 for feature in term if len(term) > 1 and not flags[feature]}


def _promising(x: Floats, flags: Bools, unexplained: Floats, degree: int) -> list[Term]:
    """For each degree, the products that correlate best with what is left."""
    carried: list[Term] = [()]
    chosen: list[Term] = []
    for _ in range(degree):
        products = np.array([_product(term, {}, x) for term in carried])
        squares = products**2 @ (x**2).T - (products @ x.T) ** 2 / x.shape[1]
        gains = ((products * unexplained) @ x.T) ** 2 / np.where(squares > 1e-9, squares, np.inf)
        parents, factors = np.divmod(np.argsort(-gains, None, "stable")[: 4 * _CARRIED], len(x))
        longer = (
            tuple(sorted((*carried[parent], factor)))
            for parent, factor in zip(parents, factors.tolist(), strict=True)
            if not (flags[factor] and factor in carried[parent])
        )
        carried = list(dict.fromkeys(longer))[:_CARRIED]
        if not carried:
            break
        chosen += carried[:_REFINED]
    return chosen


def _product(term: Term, shifts: dict[int, float], x: Floats) -> Floats:
    return math.prod((x[at] - shifts.get(at, 0.0) for at in term), start=np.ones(x.shape[1]))


def _design(terms: tuple[Term, ...], shifts: list[dict[int, float]], x: Floats) -> Floats:
    products = [_product(term, own, x) for term, own in zip(terms, shifts, strict=True)]
    return np.array([*products, np.ones(x.shape[1])]).T


def _refined(
    terms: tuple[Term, ...], start: tuple[dict[int, float], ...], x: Floats, y: Floats
) -> _ProductSum:
    """Least squares over the coefficients and the shifts together."""
    free = [(index, feature) for index, own in enumerate(start) for feature in own]

    def shifts_in(numbers: Floats) -> list[dict[int, float]]:
        values = iter(numbers[len(terms) + 1 :].tolist())
        return [{feature: next(values) for feature in own} for own in start]

    def missed(numbers: Floats) -> Floats:
        return np.asarray(_design(terms, shifts_in(numbers), x) @ numbers[: len(terms) + 1] - y)

    def slopes(numbers: Floats) -> Floats:
        shifts = shifts_in(numbers)
        columns = []
        for index, feature in free:
            term = terms[index]
            at = terms[index].index(feature)
            rest = _product(term[:at] + term[at + 1 :], shifts[index], x)
            columns.append(-numbers[index] * term.count(feature) * rest)
        return np.column_stack([_design(terms, shifts, x), *columns])

    coefficients = np.linalg.lstsq(_design(terms, list(start), x), y)[0]
    numbers = np.append(coefficients, [start[index][feature] for index, feature in free])
    if free:
        method = "lm" if len(y) >= len(numbers) else "trf"
        numbers = least_squares(missed, numbers, slopes, method=method, ftol=1e-4, max_nfev=20).x
    return _ProductSum(terms, tuple(shifts_in(numbers)), -missed(numbers))


def _spelt(
    terms: tuple[Term, ...], shifts: list[dict[int, float]], x: Floats, y: Floats, printer: Printer
) -> Name:
    products = _design(terms, shifts, x)[:, :-1]
    sizes = products.std(axis=0).clip(1e-300)
    exact = np.linalg.lstsq((products - products.mean(axis=0)) / sizes, y - y.mean())[0] / sizes
    coefficients = np.array([round_to_digits(value, 3) for value in exact])
    left = y - products @ coefficients
    constant = _rounded(float(left.mean()), float(y.std()))
    parts: list[tuple[float, Expression | None]] = []
    for index in np.argsort(-np.abs(exact) * sizes, kind="stable"):
        powers = [
            (shifted(Variable(feature), shifts[index].get(feature, 0.0)), power)
            for feature, power in Counter(terms[index]).items()
        ]
        parts.append((coefficients[index], monomial(powers)))
    printed = printer.terms(add([*parts, (constant, None)]))
    return Name(tuple(printed), float(1 - np.mean((left - constant) ** 2) / y.var()))


class _CompactPrinter(Printer):
    minus = "−"

    def number(self, value: float) -> str:
        return f"{value:z.12g}".replace("-", self.minus)

    def product(self, factors: list[str]) -> str:
        text = factors[0]
        for factor in factors[1:]:
            text += factor if factor.startswith("(") and text.endswith(")") else "·" + factor
        return text

    def power(self, base: str, exponent: float) -> str:
        return base + _SUPERSCRIPTS[int(exponent)]


def _rounded(value: float, spread: float) -> float:
    """It moves by at most a fiftieth of the spread, which barely changes the R²."""
    return round(float(value), decimals(spread / 25))
