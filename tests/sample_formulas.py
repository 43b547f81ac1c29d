"""Formulas with every kind of factor, on a table with a category and missing values."""

import numpy as np

import grownets as gn
from grownets.models.domain import Domain
from grownets.models.encoding import MISSING, Column, Encoding
from grownets.models.intervals import feature_ranges, guarded, is_regular
from grownets.models.link import Link
from grownets.models.pieces import Piece
from grownets.models.target import Target
from grownets.models.terms import FACTOR_FUNCTIONS, Factor, Term

A, B, C, RED, BLUE = range(5)


MIXED = Encoding(
    (
        Column("age", fill=28.0, log_floor=1.0),
        Column("depth", fill=0.1),
        Column("site", ("a", "b", "c"), (0, 2, MISSING)),
    )
)


def random_piece(rng):
    """A polynomial piece with two outputs, on the five features of `MIXED`."""
    return Piece(rng.normal(size=5), rng.integers(0, 2, (6, 5)), rng.normal(size=(6, 2)) / 4)


def rows(count, seed=0):
    """a lies in 1 to 5, b in -2 to 2 and c in 0 to 3. The last column is a colour."""
    rng = np.random.default_rng(seed)
    x = rng.uniform([1, -2, 0, 0], [5, 2, 3, 2], (count, 4))
    x[:, 3] = np.floor(x[:, 3])
    x[:2, :3] = [[1, -2, 0], [5, 2, 3]]
    x[2::17, 1] = np.nan
    return x


COLUMNS = [Column("a"), Column("b"), Column("c"), Column("colour", ("red", "blue"))]
ENCODING = Encoding.learn(COLUMNS, rows(100)).raw
DOMAIN = Domain.of_rows(ENCODING, rows(100))
RANGES = feature_ranges(ENCODING, DOMAIN.box)


def term(coefficient, *factors):
    return Term(coefficient, tuple(Factor(f) if isinstance(f, int) else f for f in factors))


def formula_of(*body, classes=None):
    outputs = len(body)
    return gn.Formula(
        encoding=ENCODING,
        target=Target.plain(outputs) if classes is None else Target(("kind",), classes),
        link=Link.plain(outputs) if classes is None else Link.for_classes(outputs),
        domain=DOMAIN,
        body=[guarded(tuple(terms), *RANGES) for terms in body],
    )


def random_terms(rng, depth=2):
    """A sum with no pole in the box."""

    def factor(depth):
        base = total(depth - 1) if depth and rng.random() < 0.6 else int(rng.integers(5))
        exponent = rng.choice([1, 1, 1, 2, 3, -1, -2, 0.5, -0.5, 1.37])
        return Factor(base, str(rng.choice(FACTOR_FUNCTIONS)), exponent)

    def product(depth):
        while True:
            factors = [factor(depth) for _ in range(rng.integers(3))]
            found = term(round(rng.uniform(-2, 2), 2) or 1, *factors)
            if is_regular((term(1e148, *factors),), *RANGES):  # It also stays below 100.
                return found

    def total(depth):
        return tuple(product(depth) for _ in range(rng.integers(2, 4)))

    return total(depth)


def random_formulas(count, seed=0):
    """They take turns at one output, two outputs, two classes and three classes."""
    rng = np.random.default_rng(seed)
    shapes = [(1, None), (2, None), (1, ("no", "yes")), (3, ("p", "q", "r"))] * count
    return [
        formula_of(*(random_terms(rng) for _ in range(outputs)), classes=classes)
        for outputs, classes in shapes[:count]
    ]
