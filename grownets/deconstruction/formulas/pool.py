"""The small functions of the columns that an edit can bring into a formula."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grownets._util.arrays import Floats
from grownets.deconstruction.formulas.drafts import Atom, Monomial, call, column, constant
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.grammar import Grammar
from grownets.deconstruction.formulas.tapes import Tape
from grownets.deconstruction.formulas.trees import Tree
from grownets.models.terms import EXP, GAUSS, HINGE, IDENTITY, LOG, TANH

Atoms = tuple[Atom, ...]
Singles = NDArray[np.float32]


SYMBOLS, DEPTH, PRICE, IS_LOGARITHM = range(4)
"""The rows of `Pool.forms`. The exponential of a multiple of a product's logarithm is a power."""


class Pool(NamedTuple):
    """Products of atoms, with their values on a sample's rows."""

    members: list[Atoms]
    trees: list[Tree]
    forms: Floats
    values: Singles
    """(members, rows). Single precision is enough to rank edits, and twice as fast."""
    mean_squares: Singles

    def joined(self, *others: "Pool") -> "Pool":
        pools = (self, *others)
        return Pool(
            [atoms for pool in pools for atoms in pool.members],
            [tree for pool in pools for tree in pool.trees],
            np.hstack([pool.forms for pool in pools]),
            np.vstack([pool.values for pool in pools]),
            np.hstack([pool.mean_squares for pool in pools]),
        )


def _make_pool(members: Iterable[Atoms], sample: Sample, grammar: Grammar) -> Pool:
    """A pool of those members that the grammar allows and that have no pole."""
    kept = []
    trees = []
    forms = []
    values = []
    for atoms in dict.fromkeys(members):
        tape = Tape.of((Monomial(atoms, 1.0),))
        is_logarithm = len(atoms) == 1 and atoms[0].function == LOG and len(atoms[0].inner) == 1
        is_allowed = is_logarithm or grammar.allows(tape.depth, tape.functions)
        if is_allowed and sample.is_regular(tape):
            value = sample.differentiate(tape).values[-1]
            if np.abs(value).max() < 1e6:
                kept.append(atoms)
                trees.append(tape.tree)
                forms.append((tape.symbols - 1, tape.depth, tape.price, is_logarithm))
                values.append(value.astype(np.float32))
    matrix = np.array(values, dtype=np.float32).reshape(len(kept), len(sample))
    matrix[np.abs(matrix) < 1e-9] = 0.0  # Their products would be subnormal, and slow.
    table = np.reshape(forms, (-1, 4)).T.copy()
    return Pool(kept, trees, table, matrix, (matrix * matrix).mean(axis=1))


class Vocabulary:
    """The pools for a sample. Knots and rates follow the columns' values, not their units."""

    def __init__(self, sample: Sample, grammar: Grammar) -> None:
        self.sample = sample
        self.grammar = grammar
        low, high = sample.limits.T
        x = sample.x
        is_two_valued = ((x == x.min(axis=1)[:, None]) | (x == x.max(axis=1)[:, None])).all(axis=1)
        self.columns = list(range(len(x)))
        self.curved = [at for at in self.columns if not is_two_valued[at]]
        self.positive = [at for at in self.columns if low[at] > 0]
        self.divisors = [at for at in self.columns if low[at] > 0 or high[at] < 0]
        self.basics = self.pool(self._basics())

    def pool(self, members: Iterable[Atoms]) -> Pool:
        return _make_pool(members, self.sample, self.grammar)

    def random_pool(self, size: int, rng: np.random.Generator) -> Pool:
        return self.pool(self._random(rng) for _ in range(size))

    def _basics(self) -> Iterator[Atoms]:
        """What every expansion tries: a constant, the columns, and a few shapes of each."""
        yield ()
        for at in self.columns:
            yield (column(at),)
            yield (column(at, -1.0),)
            yield (call(LOG, Monomial((column(at),), 1.0)),)
        for at in self.curved:
            atoms = (column(at),)
            values = self.sample.x[at]
            yield from ((column(at, power),) for power in (2.0, 0.499, 3.001))
            for knot in np.quantile(values, [0.2, 0.5, 0.8]).tolist():
                yield self.shape(HINGE, atoms, 1.0, knot)
                yield self.shape(HINGE, atoms, -1.0, knot)
            middle = float(values.mean())
            spread = float(values.std())
            yield self.shape(IDENTITY, atoms, 1.0, middle, 2.0)
            yield self.shape(TANH, atoms, 1.5 / spread, middle)
            yield self.shape(EXP, atoms, -min(1 / spread, 5.0), 0.0)
        if len(self.columns) <= 10:
            for first, second in combinations(self.columns, 2):
                for powers in ((1.0, 1.0), (1.0, -1.0), (-1.0, 1.0)):
                    yield (column(first, powers[0]), column(second, powers[1]))

    @staticmethod
    def shape(function: int, atoms: Atoms, rate: float, knot: float, power: float = 1.0) -> Atoms:
        """`function(rate * (atoms - knot)) ** power`."""
        shift = (constant(-rate * knot),) if knot else ()
        return (call(function, *shift, Monomial(atoms, rate), power=power),)

    def values(self, atoms: Atoms) -> Floats:
        """Of a product of columns."""
        values = np.ones(len(self.sample))
        for atom in atoms:
            values = values * self.sample.x[atom.column] ** atom.power
        return values

    def monomial(self, count: int, rng: np.random.Generator) -> Atoms:
        """A random product or ratio of so many columns."""
        chosen = sorted(rng.permutation(len(self.columns))[:count].tolist())
        return tuple(
            column(at, -1.0 if at in self.divisors and rng.random() < 0.5 else 1.0) for at in chosen
        )

    def _random(self, rng: np.random.Generator) -> Atoms:
        """A product of columns, or a function of one or of a sum of two columns."""
        draw = rng.random()
        if draw < 0.2:
            return self.monomial(int(rng.integers(2, 4)), rng)
        if draw < 0.3:
            first, *others = self.monomial(2, rng)
            return (column(first.column, 2 * first.power), *others)
        if draw < 0.45 and len(self.columns) > 1:
            return self._of_sum(rng)
        atoms = self.monomial((1, 1, 1, 2, 2, 2, 3)[rng.integers(7)], rng)
        if len(atoms) == 1:
            atoms = (column(atoms[0].column),)
        shapes = self.shapes(atoms, rng)
        shape = shapes[rng.integers(len(shapes))]
        return shape if rng.random() < 0.8 else self.monomial(1, rng) + shape

    def shapes(self, atoms: Atoms, rng: np.random.Generator) -> list[Atoms]:
        """Functions of a product of columns, each with a random knot or rate."""
        values = self.values(atoms)
        knot = float(values[rng.integers(len(values))])
        size = abs(knot) or float(np.abs(values).mean()) or 1.0
        rate = math.exp(rng.uniform(-0.7, 1.4)) / (float(values.std()) or 1.0)
        sign = 1.0 if rng.random() < 0.5 else -1.0
        return [
            self.shape(IDENTITY, atoms, 1.0, 0.0, rng.uniform(-1.0, 3.0)),
            self.shape(IDENTITY, atoms, 1.0, -size, -1.0),
            self.shape(IDENTITY, atoms, 1.0, knot, 2.0),
            self.shape(LOG, atoms, 1.0, 0.0),
            self.shape(LOG, atoms, 1.0, -size / 4),
            self.shape(EXP, atoms, -1 / size, 0.0),
            self.shape(EXP, atoms, sign * min(rate / 2, 5 / size), 0.0),
            self.shape(HINGE, atoms, sign, knot),
            self.shape(TANH, atoms, 1 / size, 0.0),
            self.shape(TANH, atoms, rate, knot),
            self.shape(GAUSS, atoms, rate, knot),
            self.shape(GAUSS, atoms, 1 / size, 0.0),
        ]

    def _of_sum(self, rng: np.random.Generator) -> Atoms:
        first, second = sorted(rng.permutation(len(self.columns))[:2].tolist())
        x = self.sample.x
        rates = rng.choice([-1.0, 1.0], 2) / (x[[first, second]].std(axis=1) + 1e-9)
        inner = [
            Monomial((column(at),), rate)
            for at, rate in zip((first, second), rates.tolist(), strict=True)
        ]
        function, power = [(HINGE, 1), (TANH, 1), (GAUSS, 1), (IDENTITY, 1), (IDENTITY, 2)][
            rng.integers(5)
        ]
        shift = float(rates @ x[[first, second], rng.integers(x.shape[1])])
        if shift and rng.random() < 0.5:
            inner.insert(0, constant(-shift))
        return (call(function, *inner, power=float(power)),)
