"""Formulas as the search's Python code reads and rewrites them.

A draft has the shape of `models.terms`, but is made of plain tuples. The search builds, sorts and
compares thousands a second, which checked dataclasses are too slow for.
"""

from collections.abc import Iterator
from typing import NamedTuple

from grownets.models import terms as t
from grownets.models.terms import IDENTITY

NO_COLUMN = -1


class Atom(NamedTuple):
    """`column ** power`, or `function(inner) ** power` if there is no column."""

    function: int
    column: int
    inner: "Draft"
    power: float


class Monomial(NamedTuple):
    atoms: tuple[Atom, ...]
    coefficient: float


Draft = tuple[Monomial, ...]
Path = tuple[tuple[int, int], ...]
"""Leads to an inner sum: the position of a product, and of an atom in it, for each level."""


class Edit(NamedTuple):
    """A new sum for the one at `path`. The whole is built only for an edit that is tried."""

    path: Path
    draft: Draft


ONE = Monomial((), 1.0)


def column(index: int, power: float = 1.0) -> Atom:
    return Atom(IDENTITY, index, (), power)


def call(function: int, *inner: Monomial, power: float = 1.0) -> Atom:
    return Atom(function, NO_COLUMN, inner, power)


def constant(value: float) -> Monomial:
    return Monomial((), value)


def raised(atom: Atom, power: float) -> Atom:
    """The atom with another power."""
    return Atom(atom.function, atom.column, atom.inner, power)


def is_column(product: Monomial) -> bool:
    """Whether it is a multiple of one column."""
    atoms = product.atoms
    return len(atoms) == 1 and atoms[0].column >= 0 and atoms[0].power == 1


def scaled(draft: Draft, factor: float) -> Draft:
    return tuple([Monomial(atoms, coefficient * factor) for atoms, coefficient in draft])


def spliced(items: tuple, at: int, *new: object) -> tuple:  # type: ignore[type-arg]
    """The tuple with `new` in place of one item."""
    return items[:at] + new + items[at + 1 :]


def with_atoms(draft: Draft, at: int, atoms: tuple[Atom, ...]) -> Draft:
    """The sum with other atoms in one product."""
    return (*draft[:at], Monomial(atoms, draft[at].coefficient), *draft[at + 1 :])


def with_sum(draft: Draft, path: Path, new: Draft) -> Draft:
    """The draft with `new` in place of the sum at `path`."""
    if not path:
        return new
    at, place = path[0]
    atoms, coefficient = draft[at]
    function, _, inner, power = atoms[place]
    atom = Atom(function, NO_COLUMN, with_sum(inner, path[1:], new), power)
    return spliced(draft, at, Monomial(spliced(atoms, place, atom), coefficient))


def sums(draft: Draft, path: Path = ()) -> Iterator[tuple[Path, Draft]]:
    """The draft and every sum inside it."""
    yield path, draft
    for at, product in enumerate(draft):
        for place, atom in enumerate(product.atoms):
            if atom.inner:
                yield from sums(atom.inner, (*path, (at, place)))


def as_terms(draft: Draft, features: list[int]) -> t.Terms:
    """The draft as a model holds it. `features` gives the feature of each column."""
    return tuple(
        t.Term(coefficient, tuple(_as_factor(atom, features) for atom in atoms))
        for atoms, coefficient in draft
    )


def _as_factor(atom: Atom, features: list[int]) -> t.Factor:
    if atom.column >= 0:
        return t.Factor(features[atom.column], exponent=atom.power)
    function = t.FACTOR_FUNCTIONS[atom.function]
    first = atom.inner[0]
    if len(atom.inner) == 1 and first.coefficient == 1 and is_column(first):
        return t.Factor(features[first.atoms[0].column], function, atom.power)
    return t.Factor(as_terms(atom.inner, features), function, atom.power)
