"""Formulas as the search holds them, and their normal form.

A draft has the shape of `models.terms`, but is made of plain tuples. The search builds, sorts and
compares thousands a second, which checked dataclasses are too slow for.
"""

import math
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from grownets.models import terms as t
from grownets.models.terms import COS, EXP, GAUSS, HINGE, IDENTITY, LOG, SIN, TANH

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
    loss: float = math.inf
    """As a linear model of the edit predicts it."""


ONE = Monomial((), 1.0)
_SCALAR: dict[int, Callable[[float], float]] = {
    IDENTITY: lambda z: z,
    EXP: math.exp,
    LOG: math.log,
    HINGE: lambda z: max(z, 0.0),
    TANH: math.tanh,
    GAUSS: lambda z: math.exp(-z * z),
    SIN: math.sin,
    COS: math.cos,
}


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


def is_scale_free(atom: Atom, product: Monomial, siblings: Draft) -> bool:
    """Whether constants outside the atom can make up for any scaling of its inner sum.

    One coefficient of that sum is then 1, and costs no symbol.
    """
    if atom.function == LOG:
        return atom.power == 1 and len(product.atoms) == 1 and not siblings[0].atoms
    return atom.function in (IDENTITY, HINGE)


def simplify(draft: Draft, known: Container[int] = ()) -> Draft | None:
    """The same function in normal form, or None if it folds to something undefined.

    Products and atoms are sorted, so a constant comes first. Like ones are merged, constants are
    folded, and brackets that do nothing are opened. `known` has the `id` of parts that are in
    normal form already, which is most of an edited draft.
    """
    try:
        return _simple_sum(draft, known)
    except (ArithmeticError, ValueError):
        return None


def identities(draft: Draft) -> set[int]:
    """The `id` of each sum and product. They hold for as long as the draft is alive."""
    return {id(part) for _, inner in sums(draft) for part in (inner, *inner)}


def _simple_sum(draft: Draft, known: Container[int]) -> Draft:
    if id(draft) in known:
        return draft
    products: list[Monomial] = []
    for product in draft:
        if id(product) not in known:
            product = _simple_product(product, known)
            first = product.atoms[0] if len(product.atoms) == 1 else None
            if first and first.inner and first.function == IDENTITY and first.power == 1:
                products += scaled(first.inner, product.coefficient)
                continue
        products.append(product)
    products.sort()
    merged: list[Monomial] = []
    for product in products:
        if merged and merged[-1].atoms == product.atoms:
            product = Monomial(product.atoms, product.coefficient + merged.pop().coefficient)
        if product.coefficient:
            merged.append(product)
    return tuple(merged)


def _simple_product(product: Monomial, known: Container[int]) -> Monomial:
    atoms, coefficient = product
    if not atoms or (len(atoms) == 1 and atoms[0].column >= 0 and atoms[0].power != 0):
        return product
    powers: dict[tuple[int, int, Draft], float] = {}
    exponent: Draft = ()
    for function, index, inner, power in atoms:
        if index == NO_COLUMN:
            if function == EXP:
                exponent += scaled(inner, power)
                continue
            inner = _simple_sum(inner, known)
            if not inner or not inner[-1].atoms:
                value = _SCALAR[function](inner[0].coefficient if inner else 0.0)
                coefficient *= math.pow(value, power)
                continue
            if function == IDENTITY and len(inner) == 1 and _opens(inner[0], power):
                coefficient *= math.pow(inner[0].coefficient, power)
                for atom in inner[0].atoms:
                    if atom.function == EXP:
                        exponent += scaled(atom.inner, atom.power * power)
                    else:
                        powers[atom[:3]] = powers.get(atom[:3], 0.0) + atom.power * power
                continue
            if function == IDENTITY and len(inner) == 1 and power < 0:
                inside, factor = inner[0]
                if any(atom.power < 0 for atom in inside):
                    # No fraction in a denominator: 1/(a/b)^2 is (b/a)^2.
                    inverted = tuple([raised(atom, -atom.power) for atom in inside])
                    inner = _simple_sum((Monomial(inverted, 1 / factor),), ())
                    power = -power
            if function == LOG and len(inner) == 1 and len(inner[0].atoms) == 1 and power == 1:
                (only,), factor = inner[0]
                if only.column >= 0 and only.power != 1:
                    coefficient *= only.power
                    inner = (Monomial((raised(only, 1.0),), math.pow(factor, 1 / only.power)),)
        key = (function, index, inner)
        powers[key] = powers.get(key, 0.0) + power
    if exponent:
        exponent = _simple_sum(exponent, known)
        if exponent and not exponent[0].atoms:
            coefficient *= math.exp(exponent[0].coefficient)
            exponent = exponent[1:]
        if exponent:
            key = (EXP, NO_COLUMN, exponent)
            powers[key] = powers.get(key, 0.0) + 1.0
    kept = [Atom(*key, power) for key, power in sorted(powers.items()) if power != 0]
    return Monomial(tuple(kept), coefficient)


def _opens(product: Monomial, power: float) -> bool:
    """Whether a power of one product is better written as powers of its atoms."""
    if abs(power) == 1:
        return True
    # A root of an even power is an absolute value, which the atom alone is not.
    return len(product.atoms) == 1 and (power % 1 == 0 or product.atoms[0].power % 2 != 0)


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
