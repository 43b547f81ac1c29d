"""From a draft to the kernels' tape, and its fit to rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.deconstruction.formulas import kernels
from grownets.deconstruction.formulas.drafts import (
    NO_COLUMN,
    Atom,
    Draft,
    Monomial,
    Path,
    is_column,
    is_scale_free,
)
from grownets.deconstruction.formulas.kernels import COLUMN, MAX_POWER, OVER, POWER, TERM, TIMES
from grownets.models.terms import GAUSS, IDENTITY

# Rows to a block, at most. A formula's nodes for one block then stay in the nearest caches.
_BLOCK = 256


class AtomPlace(NamedTuple):
    """The nodes of an atom's column or function, and of its power; and its exponent's position."""

    base: int
    node: int
    exponent: int | None


class ProductPlace(NamedTuple):
    """The node of a product's atoms, its coefficient's position, and its atoms' places."""

    node: int
    coefficient: int
    atoms: list[AtomPlace]


class Tape:
    """A draft as the kernels read it, with its size.

    An exponent that is a multiple of a half is fixed, and so is one coefficient of each sum whose
    scale is free. In a `final` draft, that is any inner coefficient of ±1. With `locate`,
    `places` has the node and the products of each sum, and `levels` the brackets around it.
    """

    def __init__(self, draft: Draft, locate: bool = False, final: bool = False) -> None:
        self.draft = draft
        self._final = final
        self.symbols = 0
        self.depth = 0
        """The levels of brackets, as they are printed."""
        self.has_roots = False
        self.has_peak = False
        """Whether a divisor holds an even power of a bracket, as in 1/(1 + (x - 2)^2)."""
        self.awkward = 0.0
        """The fractions inside denominators, plus 0.7 for each unit that a power is above 4."""
        self.term_symbols: list[int] = []
        """The symbols of each term outside all brackets."""
        self.functions: list[int] = []
        self.exponents: list[int] = []
        """The positions of the free exponents."""
        self.inner: list[int] = []
        """The positions of the free coefficients inside brackets."""
        self.outer: list[int] = []
        self.places: dict[Path, tuple[int, list[ProductPlace]]] = {}
        self.levels: dict[Path, int] = {}
        self.values: list[float] = []
        self._locate = locate
        self._code = [0] * 8
        self._add_sum(draft, (), -1, 0, False)
        self.key = tuple(self._code)
        """Equal for drafts that differ only in their constants."""
        self.parameters = len(self.exponents) + len(self.inner) + len(self.outer)

    def _add_sum(self, draft: Draft, path: Path, pivot: int, level: int, divides: bool) -> int:
        code = self._code
        values = self.values
        if level > self.depth:
            self.depth = level
        start = 0
        total = 0
        products = []
        for at, product in enumerate(draft):
            node = 1
            places = []
            # Two or more divisors share a bracket.
            shared = len(product.atoms) > 1 and sum([atom.power < 0 for atom in product.atoms]) > 1
            if shared and level >= self.depth:
                self.depth = level + 1
            for place, atom in enumerate(product.atoms):
                function, index, inner, power = atom
                if power != 1:
                    self.awkward += (divides and power < 0) + 0.7 * max(abs(power) - 4, 0)
                    self.has_peak |= divides and index < 0 and power % 2 == 0
                if index >= 0:
                    code += (COLUMN, index, 0, 0)
                    self.symbols += 1
                else:
                    fixed = _pivot(inner) if is_scale_free(atom, product, draft) else -1
                    is_divisor = power < 0 and function == IDENTITY and len(inner) > 1
                    below = level + 1 + (shared and power < 0) + (function == GAUSS)
                    if len(inner) == 1 and is_column(inner[0]):
                        below -= 1  # As in log(2*x), which nobody has to take apart.
                    argument = self._add_sum(inner, (*path, (at, place)), fixed, below, is_divisor)
                    if function != IDENTITY:
                        code += (function, argument, 0, 0)
                        self.symbols += 2 if function == GAUSS else 1
                        self.functions.append(function)
                base = len(code) // 4 - 1
                last = base
                exponent = None
                if power != 1 and power != -1:
                    exponent = len(values)
                    halves = int(2 * power) if power % 0.5 == 0 and abs(power) <= MAX_POWER else 0
                    code += (POWER, base, halves, exponent)
                    values.append(power)
                    self.symbols += 1
                    last += 1
                    self.has_roots |= halves % 2 == 1
                    if not halves:
                        self.exponents.append(exponent)
                if self._locate:
                    places.append(AtomPlace(base, last, exponent))
                if power == -1 or node != 1:
                    code += (OVER if power == -1 else TIMES, node, last, 0)
                    last += 1
                node = last
            if self._locate:
                products.append(ProductPlace(node, len(values), places))
            is_fixed = bool(path) and abs(product.coefficient) == 1 if self._final else at == pivot
            if not is_fixed:
                (self.inner if path else self.outer).append(len(values))
                self.symbols += 1
            code += (TERM, node, total, len(values))
            values.append(product.coefficient)
            total = len(code) // 4 - 1
            if not path:
                self.term_symbols.append(self.symbols - start)
                start = self.symbols
        if self._locate:
            self.places[path] = (total, products)
            self.levels[path] = level
        return total

    @cached_property
    def code(self) -> Ints:
        return np.fromiter(self._code, np.int64, len(self._code)).reshape(-1, 4)

    @property
    def free(self) -> list[int]:
        return self.outer + self.inner + self.exponents

    def with_constants(self, constants: Floats) -> Draft:
        """The draft with these constants."""
        values = iter(constants.tolist())

        def rebuilt(draft: Draft) -> Draft:
            products = []
            for old, _ in draft:
                atoms = []
                for function, index, inner, power in old:
                    if index == NO_COLUMN:
                        inner = rebuilt(inner)
                    if power != 1 and power != -1:
                        power = next(values)
                    atoms.append(Atom(function, index, inner, power))
                products.append(Monomial(tuple(atoms), next(values)))
            return tuple(products)

        return rebuilt(self.draft)


def _pivot(draft: Draft) -> int:
    """The product whose coefficient stays as it is: one that is unlikely to pass through 0."""
    pivot = 0
    largest = 0.0
    for at, (atoms, coefficient) in enumerate(draft):
        size = abs(coefficient) if atoms else 5 * abs(coefficient)
        if size > largest:
            pivot = at
            largest = size
    return pivot


class Fit(NamedTuple):
    """A tape's fitted constants. `gram` starts with the Gauss-Newton Hessian of those in `free`."""

    tape: Tape
    constants: Floats
    loss: float
    free: list[int]
    gram: Floats
    work: float

    @property
    def draft(self) -> Draft:
        return self.tape.with_constants(self.constants)


def whitener(gram: Floats, count: int) -> Floats:
    """A matrix W with W.T @ W the inverse of the first `count` rows and columns of `gram`."""
    out = np.zeros((count, count))
    kernels.invert_root(gram, out)
    return out


class Derivatives(NamedTuple):
    """Arrays with rows along the last axis."""

    values: Floats
    """Of each node."""
    slopes: Floats
    """The output's derivative in each node."""
    jacobian: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that one output is fitted to.

    The loss is the weighted mean of the squared error or, if `logistic`, of the deviance.
    """

    x: Floats
    """(columns, rows)."""
    y: Floats
    weights: Floats
    offsets: Floats
    """Added to the formula's value."""
    limits: Floats
    """(columns, 2): the box in which a formula must have no pole."""
    logistic: bool = False
    unit: float = 1.0
    """The square of a typical constant, or about 0 if the columns are not scaled."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> "Sample":
        return replace(
            self,
            x=self.x[:, rows],
            y=self.y[rows],
            weights=self.weights[rows],
            offsets=self.offsets[rows],
        )

    @cached_property
    def _columns(self) -> Floats:
        logs = np.log(self.x, out=np.full(self.x.shape, kernels.LOG_OF_ZERO), where=self.x > 0)
        return np.ascontiguousarray([self.x, logs])

    @cached_property
    def _targets(self) -> Floats:
        return np.array([self.y, np.sqrt(self.weights / self.weights.sum()), self.offsets])

    @cached_property
    def _blocks(self) -> tuple[Floats, Floats]:
        """Equal blocks, each a multiple of 32 rows. The rows that pad them have no weight."""
        count = math.ceil(len(self) / _BLOCK)
        rows = np.arange(count * 32 * math.ceil(len(self) / count / 32))
        targets = self._targets[:, rows % len(self)]
        targets[1, len(self) :] = 0.0
        x = self._columns[:, :, rows % len(self)].reshape(2, len(self.x), count, len(rows) // count)
        return x.transpose(2, 0, 1, 3).copy(), targets.reshape(3, count, -1).swapaxes(0, 1).copy()

    def is_regular(self, tape: Tape) -> bool:
        return kernels.is_regular(tape.code, np.array(tape.values), self.limits)

    def differentiate(self, tape: Tape, constants: Floats | None = None) -> Derivatives:
        nodes = (len(tape.code), len(self))
        out = Derivatives(np.empty(nodes), np.empty(nodes), np.empty((len(tape.values), len(self))))
        constants = np.array(tape.values) if constants is None else constants
        kernels.sweep(tape.code, constants, self._columns, *out)
        return out

    def evaluate(self, draft: Draft) -> Floats:
        values: Floats = self.differentiate(Tape(draft)).values[-1 if draft else 0]
        return values

    def residuals(self, scores: Floats) -> Floats:
        """(3, rows): the weighted residual, the root of the weight, and the part of the loss."""
        out = np.empty((3, len(self)))
        kernels.residuals(scores, self._targets, self.logistic, out)
        return out

    def loss(self, draft: Draft) -> float:
        return float(self.residuals(self.evaluate(draft))[2].sum())

    def gram(self, fit: Fit) -> Floats:
        """The Gauss-Newton Hessian on these rows, at another sample's fit."""
        return self.fit(fit.tape, passes=1, start=fit.constants, projects=False).gram

    def fit(
        self,
        tape: Tape,
        passes: int = 12,
        tolerance: float = 5e-4,
        bar: float = math.inf,
        start: Floats | None = None,
        free: list[int] | None = None,
        projects: bool = True,
    ) -> Fit:
        """Fit by Levenberg-Marquardt. `free` keeps the order of `tape.free`, its default."""
        constants = np.array(tape.values if start is None else start)
        linear = len(tape.outer) if free is None else len(set(tape.outer).intersection(free))
        free = tape.free if free is None else free
        gram = np.zeros((len(free) + 4, len(free) + 4))
        loss, made = kernels.levenberg_marquardt(
            tape.code,
            constants,
            np.array(free, dtype=np.int64),
            linear if projects and not self.logistic else 0,
            *self._blocks,
            self.limits,
            self.logistic,
            passes,
            tolerance,
            bar,
            self.unit,
            gram,
        )
        # In about nanoseconds: Python's part, and the kernel's.
        per_row = 0.6 * len(tape.code) + 0.03 * len(free) ** 2 + 5 * self.logistic
        work = 30_000 + made * len(self) * per_row
        return Fit(tape, constants, loss, free, gram, work)
