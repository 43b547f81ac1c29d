"""From a draft in scaled columns to a formula to publish: simple constants in the user's units."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_digits
from grownets.deconstruction.formulas.drafts import (
    Atom,
    Draft,
    Monomial,
    call,
    is_column,
    scaled,
    spliced,
)
from grownets.deconstruction.formulas.fitting import Fit, Sample
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.prunings import pruned, prunings
from grownets.deconstruction.formulas.snapping import Snapper, snap_exponents
from grownets.deconstruction.formulas.tapes import EXPONENT, INNER, OUTER, Tape, is_scale_free
from grownets.deconstruction.formulas.trees import as_draft, as_tree, normal_form
from grownets.models.terms import COS, GAUSS, IDENTITY, LOG, SIN, TANH

# The rises in the loss that the steps may cost, in units of the loss over the rows: chi-squared.
_EXPONENT_TEST = 6.0
_COEFFICIENT_TEST = 9.0
_DIGITS_TEST = 0.3
# A coefficient is exactly 1, say, only if the test above rules out what is this much larger.
_PRECISE = 0.15
# A coefficient this near ±1 is so by design, however loosely the rows pin it down.
_NEARLY_ONE = 1e-3
# Below this loss, differences are the rounding of double precision.
_FLOOR = 1e-21


class Polished(NamedTuple):
    draft: Draft
    """In the user's units, with its terms in the order of printing."""
    loss: float
    """Of the scaled target."""
    general: Fit
    """Before its coefficients were snapped and rounded, which depends on the units."""


class Polisher:
    """The sample's columns are the user's over `scales`, and its target theirs over `spread`."""

    def __init__(self, sample: Sample, rows: float, scales: Floats, spread: float) -> None:
        self.sample = sample
        self._rows = rows
        self._scales = scales.tolist()
        self._spread = spread
        self._raw = replace(
            sample,
            x=sample.x * scales[:, None],
            y=sample.y * spread,
            offsets=sample.offsets * spread,
            limits=np.sort(sample.limits * scales[:, None]),
            unit=1e-300,
        )

    def polish(self, source: Draft) -> Polished | None:
        """None if the formula would overflow in the user's units."""
        with np.errstate(all="ignore"):
            fit = self.sample.fit(Tape.of(source), passes=20, tolerance=1e-4)
            if not math.isfinite(fit.loss):
                return None
            general = self._snap_exponents(self._without_idle_parts(fit))
            exponents = general.tape.positions(EXPONENT)
            fit = self._pin(self.sample, general, exponents, _DIGITS_TEST, _fewest_digits)
            # A rounded exponent may now merge with another, as in (x^2)^6.
            tree = normal_form(as_tree(fit.draft))
            try:
                draft = self._unscaled(as_draft(tree, tree["value"]))
                tape = Tape.of(scaled(draft, self._spread), final=True)
            except (ArithmeticError, ValueError):
                return None
            outer = tape.positions(OUTER)
            inner = tape.positions(INNER)
            fit = self._raw.fit(tape, passes=2, free=tape.free[: len(outer + inner)])
            if not math.isfinite(fit.loss):
                return None
            fit = self._pin(self._raw, fit, outer + inner, _COEFFICIENT_TEST, _exact_value)
            for positions in (inner, outer):
                fit = self._pin(self._raw, fit, positions, _DIGITS_TEST, _fewest_digits)
            draft = self._ordered(fit.draft, is_outer=True)
        return Polished(draft, fit.loss / self._spread**2, general)

    def _rise(self, fit: Fit, test: float, sample: Sample) -> float:
        floor = _FLOOR * (self._spread**2 if sample is self._raw else 1.0)
        # Few rows do not excuse coarse digits, and very many do not call for endless ones.
        rows = min(max(self._rows, 300.0), 20_000.0) if test == _DIGITS_TEST else self._rows
        variance = 1.0 if sample.logistic else fit.loss
        return max(test * variance / rows, floor)

    def _without_idle_parts(self, fit: Fit) -> Fit:
        """A part that helped on the rows of the search may do nothing on these."""
        rise = self._rise(fit, _DIGITS_TEST, self.sample)
        while cuts := prunings(Linearization(fit.fitted_tape, self.sample)):
            if cuts[0].rise > rise:
                break
            tape = Tape(pruned(fit, cuts[0]))
            if not 0 < tape.symbols < fit.tape.symbols:
                break
            new = self.sample.fit(tape, tolerance=1e-4)
            if not new.loss <= fit.loss + rise:
                break
            fit = new
        return fit

    def _snap_exponents(self, fit: Fit) -> Fit:
        rise = self._rise(fit, _EXPONENT_TEST, self.sample)
        exponents = len(fit.tape.positions(EXPONENT))
        for fraction in (1.0, 0.1) if exponents else ():
            tape = Tape(snap_exponents(fit, fraction * rise))
            if not tape.symbols:
                continue
            count = exponents - len(tape.positions(EXPONENT))
            if not count:
                break
            new = self.sample.fit(tape, tolerance=1e-4)
            if new.loss <= fit.loss + rise * (1 + count / 3):
                return new
        return fit

    def _pin(
        self,
        sample: Sample,
        fit: Fit,
        positions: list[int],
        test: float,
        simple: Callable[[float, float], float | None],
    ) -> Fit:
        """Pin what `simple` finds a value for, and refit. If that costs too much, ask for less."""
        positions = [position for position in positions if position in fit.free]
        rise = self._rise(fit, test, sample)
        for fraction in (1.0, 1e-2, 1e-4, 1e-8) if positions else ():
            snapper = Snapper(fit)
            if simple is _fewest_digits:
                snapper.round(positions, fraction * rise, simple)
            else:
                snapper.snap(positions, fraction * rise, simple)
            if not snapper.pinned:
                break
            free = fit.free[~np.isin(fit.free, snapper.pinned)]
            new = sample.fit(fit.tape, 6, 1e-4, start=snapper.constants, free=free)
            if new.loss <= fit.loss + rise * (1 + len(snapper.pinned) / 2):
                return new
        # At a steep step the quadratic model fails, so the constants are rounded as they are.
        for digits in range(3, 13) if positions and simple is _fewest_digits else ():
            start = fit.constants.copy()
            start[positions] = [round_to_digits(value, digits) for value in start[positions]]
            free = fit.free[~np.isin(fit.free, positions)]
            new = sample.fit(fit.tape, 2, start=start, free=free)
            if new.loss <= fit.loss + rise * (1 + len(positions) / 2):
                return new
        return fit

    def _unscaled(self, draft: Draft) -> Draft:
        """The same function of the user's columns, with a 1 in each sum whose scale is free."""
        products = []
        shift = 0.0
        for product in draft:
            coefficient = product.coefficient
            atoms = []
            for atom in product.atoms:
                if atom.column >= 0:
                    scale = self._scales[atom.column]
                    if scale < 0 and atom.power % 1:
                        negated = Monomial((atom._replace(power=1.0),), -1.0)
                        atom, scale = call(IDENTITY, negated, power=atom.power), -scale
                    coefficient /= scale**atom.power
                    atoms.append(atom)
                    continue
                inner = self._unscaled(atom.inner)
                divisor = self._sign(atom, inner)
                is_alone = len(product.atoms) == 1
                if is_scale_free(atom.function, atom.power, is_alone, not draft[0].atoms):
                    divisor *= abs(inner[_unit_term(atom)].coefficient)
                    if atom.function == LOG:
                        shift += coefficient * math.log(divisor)
                    else:
                        coefficient *= math.pow(divisor, atom.power)
                elif divisor < 0 and atom.function in (TANH, SIN):
                    coefficient *= math.pow(divisor, atom.power)
                inner = tuple(Monomial(each, value / divisor) for each, value in inner)
                atoms.append(atom._replace(inner=inner))
            products.append(Monomial(tuple(atoms), coefficient))
        if shift:
            products[0] = Monomial((), products[0].coefficient + shift)
        return tuple(products)

    def _sign(self, atom: Atom, unscaled: Draft) -> float:
        """-1 if the atom's sum may be negated, and reads better so."""
        if atom.power % 1 != 0 or atom.function not in (IDENTITY, TANH, GAUSS, SIN, COS):
            return 1.0
        if atom.function == IDENTITY:
            values = self.sample.evaluate(atom.inner)
            if values.min() >= 0 or values.max() <= 0:
                return math.copysign(1.0, values.sum())
        # Most terms should be positive, or else the largest that is not a constant.
        signs = [math.copysign(1.0, product.coefficient) for product in unscaled]
        sizes = [bool(product.atoms) * abs(product.coefficient) for product in atom.inner]
        return math.copysign(1.0, sum(signs) or signs[sizes.index(max(sizes))])

    def _ordered(self, draft: Draft, is_outer: bool = False) -> Draft:
        """Terms by how much they vary, then the constant; but a positive term leads a bracket."""
        if all(product.coefficient < 0 for product in draft):
            draft = tuple(map(_without_minus, draft))
        products = []
        for atoms, coefficient in draft:
            inside = [atom._replace(inner=self._ordered(atom.inner)) for atom in atoms]
            inside.sort(key=lambda atom: atom.column < 0)
            products.append(Monomial(tuple(inside), coefficient))
        if sum(bool(product.atoms) for product in products) > 1:
            products.sort(key=lambda product: -self._raw.evaluate((product,)).std())
        products.sort(key=lambda product: not product.atoms)
        if len(products) > 1 and products[-1] == Monomial((), 1.0) and not is_outer:
            products.insert(0, products.pop())
        if products and products[0].coefficient < 0:
            positive = [at for at, each in enumerate(products) if each.coefficient > 0]
            if is_outer and not products[-1].atoms and products[-1].coefficient > 0:
                positive.reverse()
            if positive:
                products.insert(0, products.pop(positive[0]))
        return tuple(products)


def _without_minus(product: Monomial) -> Monomial:
    """c*(b - a) for -c*(a - b)."""
    for at, atom in enumerate(product.atoms):
        is_difference = len({term.coefficient > 0 for term in atom.inner}) == 2
        if is_difference and atom.function == IDENTITY and atom.power % 2 == 1:
            negated = atom._replace(inner=scaled(atom.inner, -1.0))
            return Monomial(spliced(product.atoms, at, negated), -product.coefficient)
    return product


def _unit_term(atom: Atom) -> int:
    """The term that gets the coefficient 1, as in x - 28 and in 1 + 0.3*x/z."""
    inner = atom.inner
    varying = [at for at, product in enumerate(inner) if product.atoms]
    columns = [at for at in varying if is_column(inner[at])]
    if atom.function == IDENTITY and not inner[0].atoms and columns != varying:
        return 0
    return max(columns or varying, key=lambda at: abs(inner[at].coefficient))


def _exact_value(value: float, reach: float) -> float | None:
    """The nearest small whole number, half or quarter, if the constant is known well."""
    size = abs(value)
    if abs(size - 1) < _NEARLY_ONE:
        return math.copysign(1.0, value)
    if not (reach <= _PRECISE * size and 0.2 < size < 12.5):
        return None
    step = 0.25 if size < 0.6 else 1.0 if size > 2.75 or abs(size - round(size)) <= reach else 0.5
    # Where simple values lie as close together as the error, one of them is bound to fit.
    return step * round(value / step) if reach < step / 4 else None


def _fewest_digits(value: float, reach: float) -> float:
    """Never ±1, which would claim that the constant has no unit, or that a power is none."""
    for digits in range(1, 13):
        rounded = round_to_digits(value, digits)
        if abs(rounded - value) <= min(reach, 0.1 * abs(value)) and abs(rounded) != 1:
            break
    return rounded
