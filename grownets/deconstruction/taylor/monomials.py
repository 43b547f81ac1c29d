"""The monomials of a truncated power series, and the table of their products."""

import math
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets._util.interrupts import in_time

MAX_NUMBERS = 50_000_000


class Monomials(NamedTuple):
    """Monomials in order of degree. Number m > 0 is `parent[m]` times variable `last[m]`."""

    parent: Ints
    last: Ints
    degree: Ints
    multinomial: Floats
    """How often m appears when a sum of the variables is raised to m's degree."""
    count_to: Ints
    """How many monomials have at most each degree."""
    row_start: Ints
    product: Ints
    """`product[row_start[a] + b]` is a times b, wherever that is within the degree."""


def check_size(variables: int, degree: int, nodes: int) -> None:
    terms = math.comb(variables + degree, degree)
    if max(math.comb(2 * variables + degree, degree), terms * nodes) > MAX_NUMBERS:
        raise InputError(
            f"a series of degree {degree} in {variables} variables has {terms:,} terms, too many "
            "to compute: lower the degree, or fit a sparse formula instead"
        )


@lru_cache(maxsize=4)
def monomials(variables: int, degree: int) -> tuple[Monomials, Ints]:
    """The tables, and each monomial's power of each variable."""
    factors = [
        each
        for size in range(degree + 1)
        for each in in_time(combinations_with_replacement(range(variables), size))
    ]
    number = {each: index for index, each in enumerate(factors)}
    parent = np.array([number[each[:-1]] for each in factors])
    last = np.array([each[-1] if each else 0 for each in factors])
    degrees = np.array([len(each) for each in factors])
    count_to = np.bincount(degrees, minlength=degree + 1).cumsum()
    times = np.array(
        [
            [number[tuple(sorted((*each, variable)))] for each in factors if len(each) < degree]
            for variable in in_time(range(variables))
        ],
        dtype=np.int64,
    )
    powers, multinomial = np.zeros((len(factors), variables), np.int64), np.ones(len(factors))
    rows = [np.arange(len(factors))]
    for index in in_time(range(1, len(factors))):
        before, variable = parent[index], last[index]
        rows.append(times[variable][rows[before][: count_to[degree - degrees[index]]]])
        powers[index] = powers[before]
        powers[index, variable] += 1
        multinomial[index] = multinomial[before] * degrees[index] / powers[index, variable]
    row_start = np.cumsum([0, *map(len, rows)])
    product = np.concatenate(rows)
    return Monomials(parent, last, degrees, multinomial, count_to, row_start, product), powers
