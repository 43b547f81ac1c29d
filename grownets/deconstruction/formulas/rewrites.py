"""Edits that shrink a formula, or give it another form of about the same size."""

import math
from collections.abc import Iterator
from itertools import combinations
from random import Random

from grownets.deconstruction.formulas.drafts import (
    ONE,
    Atom,
    Draft,
    Edit,
    Monomial,
    call,
    column,
    raised,
    scaled,
    spliced,
    sums,
    with_atoms,
)
from grownets.models.terms import COS, EXP, GAUSS, HINGE, IDENTITY, LOG, SIN, TANH

# Moves a fixed exponent off its multiple of a half, which sets it free.
NUDGE = 1e-3
# A longer part seldom pays for itself in another place.
_LONGEST_PART = 10


def contractions(whole: Draft) -> Iterator[Edit]:
    """Shorter forms, in which parts that are alike are written once, or an atom is simpler."""
    for path, draft in sums(whole):
        for new in _common_factors(draft):
            yield Edit(path, new)
        for at, (atoms, _) in enumerate(draft):
            for place, atom in enumerate(atoms):
                shorter = _shorter(atom)
                if shorter:
                    yield Edit(path, with_atoms(draft, at, spliced(atoms, place, *shorter)))
            for new_atoms in _common_powers(atoms):
                yield Edit(path, with_atoms(draft, at, new_atoms))


def _shorter(atom: Atom) -> tuple[Atom, ...]:
    """Atoms that are much like this one and may need fewer symbols, if there are any."""
    function, _, inner, power = atom
    if function in (SIN, COS) and not inner[0].atoms:
        return _without_phase(atom)
    if function == GAUSS:
        # It may be one crest of a wave.
        wave = Monomial((call(COS, *scaled(inner, 2.0)),), 0.5)
        return (call(IDENTITY, Monomial((), 0.5), wave, power=power),)
    if function == IDENTITY and len(inner) == 1:
        # Outside their bracket, factors may cancel.
        size = call(IDENTITY, Monomial((), abs(inner[0].coefficient)), power=power)
        return (size, *(raised(each, each.power * power) for each in inner[0].atoms))
    if function == IDENTITY and power == 2:
        # It may be the trough of a wave, which would save the terms that bend it.
        return (call(SIN, *inner, power=2.0),)
    return ()


def _without_phase(wave: Atom) -> tuple[Atom, Atom]:
    """The nearest of ±sin and ±cos with no phase, as a sign and a wave."""
    quarters = round(wave.inner[0].coefficient / (math.pi / 2)) + (wave.function == COS)
    sign = call(IDENTITY, Monomial((), 1.0 if quarters % 4 < 2 else -1.0), power=wave.power)
    return sign, call(COS if quarters % 2 else SIN, *wave.inner[1:], power=wave.power)


def _outline(atom: Atom) -> object:
    """Equal for atoms that differ only in their constants."""
    inner = tuple(tuple(map(_outline, product.atoms)) for product in atom.inner)
    return atom.function, atom.column, inner, atom.power > 0


def parts(drafts: list[Draft], earlier: list[tuple[Atom, ...]]) -> list[tuple[Atom, ...]]:
    """The short products and factors in the drafts, and earlier ones: one of each form."""
    found = {tuple(map(_outline, atoms)): atoms for atoms in earlier}
    for draft in drafts:
        for _, terms in sums(draft):
            for atoms, _ in terms:
                for part in (atoms, *((atom,) for atom in atoms)):
                    if 2 < _length(part) <= _LONGEST_PART:
                        found[tuple(map(_outline, part))] = part
    return list(found.values())


def _length(atoms: tuple[Atom, ...]) -> int:
    """About their symbols."""
    inside = sum(1 + _length(product.atoms) for atom in atoms for product in atom.inner)
    return len(atoms) + inside


def _common_factors(draft: Draft) -> Iterator[Draft]:
    """a*f + b*f becomes (a + b)*f."""
    holders: dict[object, dict[int, int]] = {}
    for at, product in enumerate(draft):
        for place, atom in enumerate(product.atoms):
            holders.setdefault(_outline(atom), {})[at] = place
    for places in holders.values():
        if len(places) > 1:
            first = min(places)
            rest = [product for at, product in enumerate(draft) if at not in places]
            inner = [
                Monomial(spliced(draft[at].atoms, place), draft[at].coefficient)
                for at, place in places.items()
            ]
            yield (
                *rest,
                Monomial((draft[first].atoms[places[first]], call(IDENTITY, *inner)), 1.0),
            )


def _common_powers(atoms: tuple[Atom, ...]) -> Iterator[tuple[Atom, ...]]:
    """a^p * b^p becomes (a*b)^p, and a^p / b^p becomes (a/b)^p."""
    powers = [at for at, atom in enumerate(atoms) if abs(atom.power) != 1]
    for first, second in combinations(powers, 2):
        ratio = atoms[second].power / atoms[first].power
        if 0.6 < abs(ratio) < 1.6:
            pair = (raised(atoms[first], 1.0), raised(atoms[second], math.copysign(1.0, ratio)))
            power = atoms[first].power * (1 + abs(ratio)) / 2
            yield spliced(
                spliced(atoms, second), first, call(IDENTITY, Monomial(pair, 1.0), power=power)
            )


def rescalings(whole: Draft) -> Iterator[Edit]:
    """Forms with columns moved into or out of a bracket, where that saves symbols or fractions.

    For example, a*(1 + b/a) becomes a + b.
    """
    for path, draft in sums(whole):
        for at, (atoms, _) in enumerate(draft):
            for place, (function, _, inner, power) in enumerate(atoms):
                if function not in (IDENTITY, HINGE) or len(inner) < 2:
                    continue
                inside = [_columns(product.atoms) for product in inner]
                moved = _best_move(inside, _columns(atoms), power)
                if moved:
                    divisor = tuple(column(index, -by) for index, by in moved.items())
                    divided = [Monomial(each + divisor, factor) for each, factor in inner]
                    outside = [column(index, by * power) for index, by in moved.items()]
                    new = spliced(atoms, place, call(function, *divided, power=power), *outside)
                    yield Edit(path, with_atoms(draft, at, new))


def _columns(atoms: tuple[Atom, ...]) -> dict[int, float]:
    return {atom.column: atom.power for atom in atoms if atom.column >= 0}


def _best_move(
    inside: list[dict[int, float]], outside: dict[int, float], power: float
) -> dict[int, float]:
    """The power of each column to take out of a bracket, so that least is left to write."""

    def length(exponent: float, is_inside: bool) -> float:
        if abs(exponent) < 0.02:
            return 0.0
        return 1.0 + (abs(abs(exponent) - 1) > 0.02) + 0.1 * (is_inside and exponent < 0)

    moved = {}
    for index in sorted({index for each in inside for index in each}):
        powers = [each.get(index, 0.0) for each in inside]
        outer = outside.get(index, 0.0)
        lengths = {
            by: length(outer + by * power, False) + sum(length(each - by, True) for each in powers)
            for by in (0.0, *powers, -outer / power)
        }
        best = min(lengths, key=lengths.__getitem__)
        if best:
            moved[index] = best
    return moved


def freed_exponents(whole: Draft) -> Iterator[Edit]:
    """The draft with one fixed exponent set free."""
    for path, draft in sums(whole):
        for at, (atoms, _) in enumerate(draft):
            for place, atom in enumerate(atoms):
                if atom.power % 0.5 == 0 and atom.function not in (EXP, GAUSS):
                    new = spliced(atoms, place, raised(atom, atom.power + NUDGE))
                    yield Edit(path, with_atoms(draft, at, new))


def mutation(whole: Draft, columns: int, rng: Random) -> Edit:
    """The draft with one term changed at random, in a way that no derivative foresees."""
    spots = [
        (path, draft, at)
        for path, draft in sums(whole)
        for at, product in enumerate(draft)
        if product.atoms
    ]
    if not spots:
        return Edit((), whole)
    path, draft, at = rng.choice(spots)
    atoms, coefficient = draft[at]
    place = rng.randrange(len(atoms))
    atom = atoms[place]
    variants = _variants(atom, columns, rng)
    options = [with_atoms(draft, at, spliced(atoms, place, *new)) for new in variants]
    others = spliced(atoms, place)
    if others and len(draft) > 1:
        # The factor moves to another term, or to all of them.
        without = with_atoms(draft, at, others)
        to = rng.randrange(len(draft))
        moved = Monomial((*without[to].atoms, atom), without[to].coefficient)
        options += [spliced(without, to, moved), (Monomial((atom, call(IDENTITY, *without)), 1.0),)]
    if others and atom.inner and atom.function == IDENTITY and atom.power == 1:
        opened = [Monomial(others + new, coefficient * factor) for new, factor in atom.inner]
        options.append(spliced(draft, at, *opened))
    if len(atoms) > 1:
        function = rng.choice((TANH, LOG, EXP))
        inner = (ONE, Monomial(atoms, 1.0)) if function == LOG else (Monomial(atoms, 0.5),)
        options.append(with_atoms(draft, at, (call(function, *inner),)))
    return Edit(path, rng.choice(options))


def _variants(atom: Atom, columns: int, rng: Random) -> Iterator[tuple[Atom, ...]]:
    """What may stand in an atom's place. The columns are scaled, so each is about 1."""
    function, index, inner, power = atom
    if index >= 0:
        alone = (column(index),)
        yield (column(rng.randrange(columns), power),)
        if abs(power) == 1:
            yield (column(index, 2 * power),)
        else:
            yield (call(EXP, Monomial(alone, power)),)
        if 0 < power <= 1:
            yield (call(TANH, Monomial(alone, 1.0)),)
            yield (call(LOG, Monomial(alone, math.exp(min(1 / power, 5.0)))),)
        return
    if function == IDENTITY:
        yield (call(LOG, *inner),)
        yield (raised(atom, rng.choice((2.0, 0.5, 2.0)) * power),)
        if len(inner) > 1:
            # With one term taken out, the bracket is 1 + change, which is like exp(change).
            at = rng.randrange(len(inner)) if inner[0].atoms else 0
            atoms, size = inner[at]
            divisor = tuple(raised(each, -each.power) for each in atoms)
            change = tuple(Monomial(a + divisor, c / size) for a, c in spliced(inner, at))
            taken = call(IDENTITY, Monomial((), abs(size)), power=power)
            outside = (taken, *(raised(each, each.power * power) for each in atoms))
            yield (*outside, call(EXP, *scaled(change, power)))
            yield (*outside, call(IDENTITY, ONE, *scaled(change, -1.0), power=-power))
        if power == 1:
            yield (call(HINGE, *scaled(inner, rng.choice([-1.0, 1.0]))),)
            yield (call(TANH, *inner),)
        return
    if function == EXP:
        for new in (-1.0, 1.0, -2.0):
            yield (call(IDENTITY, ONE, *scaled(inner, 1 / new), power=new),)
        return
    yield (call(IDENTITY, *inner, power=power),)
    if function == LOG:
        yield (call(IDENTITY, *inner, power=0.3),)
    elif function == HINGE:
        yield (call(HINGE, *scaled(inner, -1.0), power=power),)
        yield (call(IDENTITY, *inner, power=2.0),)
        yield (call(TANH, *inner),)
    elif function == GAUSS:
        yield (
            call(IDENTITY, ONE, Monomial((call(IDENTITY, *inner, power=2.0),), 1.0), power=-1.0),
        )
    elif function == TANH:
        yield (call(HINGE, *inner),)
        yield (call(SIN, *inner),)
    else:
        # A wave without its phase, and as the square of one half as fast.
        bare = tuple(product for product in inner if product.atoms)
        for wave in (SIN, COS):
            yield (call(wave, *bare, power=power),)
            yield (call(wave, *scaled(bare, 0.5), power=2 * power),)
