"""Edits that shrink a formula, or give it another form of about the same size."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from grownets.deconstruction.formulas.drafts import (
    ONE,
    Atom,
    Draft,
    Monomial,
    call,
    column,
    raised,
    scaled,
    spliced,
    sums,
    with_sum,
)
from grownets.deconstruction.formulas.growth import Linearization, Proposal
from grownets.models.terms import COS, EXP, GAUSS, HINGE, IDENTITY, LOG, SIN, TANH

# Moves a fixed exponent off its multiple of a half, which sets it free.
NUDGE = 1e-3


def prunings(model: Linearization) -> list[Proposal]:
    """The draft less one term, factor or exponent, least salient first (Hassibi and Stork 1993)."""
    variances = dict(zip(model.free, (model.whitener**2).sum(axis=0).tolist(), strict=True))
    whole = model.tape.draft
    found = []

    def offer(new: Draft, rise: float) -> None:
        found.append(Proposal(with_sum(whole, path, new), model.loss + rise))

    for path, draft in sums(whole):
        node, places = model.tape.places[path]
        for at, ((atoms, coefficient), place) in enumerate(zip(draft, places, strict=True)):
            if place.coefficient in variances:
                offer(spliced(draft, at), coefficient**2 / variances[place.coefficient])
            elif len(draft) > 1:
                # To drop the term whose coefficient is fixed is to send the others to infinity.
                others = [each.coefficient for each in places if each is not place]
                least = min(model.tape.values[each] ** 2 / variances[each] for each in others)
                offer(spliced(draft, at), least)
            for index, (atom, spot) in enumerate(zip(atoms, place.atoms, strict=True)):
                if spot.exponent in variances:
                    for power in (0.0, math.copysign(1.0, atom.power)):
                        new = Monomial(spliced(atoms, index, raised(atom, power)), coefficient)
                        rise = (atom.power - power) ** 2 / variances[spot.exponent]
                        offer(spliced(draft, at, new), rise)
                elif len(atoms) > 1 and atom.column >= 0:
                    # What the term loses when the factor is replaced by a constant.
                    term = model.slopes[node] * model.values[place.node] * model.roots
                    factor = model.values[spot.node]
                    if atom.power == -1:
                        factor = 1 / factor
                    change = coefficient * term * (1 - factor.mean() / (factor + 1e-30))
                    rise = float(change @ change - ((model.basis @ change) ** 2).sum())
                    offer(spliced(draft, at, Monomial(spliced(atoms, index), coefficient)), rise)
    return sorted(found, key=lambda proposal: proposal.loss)


def contractions(whole: Draft) -> Iterator[Draft]:
    """Shorter drafts in which parts that are alike are written once, or a phase is gone."""
    for path, draft in sums(whole):
        for new in _common_factors(draft):
            yield with_sum(whole, path, new)
        for at, (atoms, coefficient) in enumerate(draft):
            for place, atom in enumerate(atoms):
                if atom.function in (SIN, COS) and not atom.inner[0].atoms:
                    new_atoms = spliced(atoms, place, *_without_phase(atom))
                    yield with_sum(
                        whole, path, spliced(draft, at, Monomial(new_atoms, coefficient))
                    )
            for new_atoms in _common_powers(atoms):
                yield with_sum(whole, path, spliced(draft, at, Monomial(new_atoms, coefficient)))


def _without_phase(wave: Atom) -> tuple[Atom, Atom]:
    """The nearest of ±sin and ±cos with no phase, as a sign and a wave."""
    quarters = round(wave.inner[0].coefficient / (math.pi / 2)) + (wave.function == COS)
    sign = call(IDENTITY, Monomial((), 1.0 if quarters % 4 < 2 else -1.0), power=wave.power)
    return sign, call(COS if quarters % 2 else SIN, *wave.inner[1:], power=wave.power)


def _outline(atom: Atom) -> object:
    """Equal for atoms that differ only in their constants."""
    inner = tuple(tuple(map(_outline, product.atoms)) for product in atom.inner)
    return atom.function, atom.column, inner, atom.power > 0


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


def rescalings(whole: Draft) -> Iterator[Draft]:
    """Drafts with columns moved into or out of a bracket, where that saves symbols or fractions.

    For example, a*(1 + b/a) becomes a + b.
    """
    for path, draft in sums(whole):
        for at, (atoms, coefficient) in enumerate(draft):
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
                    yield with_sum(whole, path, spliced(draft, at, Monomial(new, coefficient)))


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


def freed_exponents(whole: Draft) -> Iterator[Draft]:
    """The draft with one fixed exponent set free."""
    for path, draft in sums(whole):
        for at, (atoms, coefficient) in enumerate(draft):
            for place, atom in enumerate(atoms):
                if atom.power % 0.5 == 0 and atom.function not in (EXP, GAUSS):
                    new = spliced(atoms, place, raised(atom, atom.power + NUDGE))
                    yield with_sum(whole, path, spliced(draft, at, Monomial(new, coefficient)))


def mutation(whole: Draft, columns: int, rng: np.random.Generator) -> Draft:
    """The draft with one term changed at random, in a way that no derivative foresees."""
    spots = [
        (path, draft, at)
        for path, draft in sums(whole)
        for at, product in enumerate(draft)
        if product.atoms
    ]
    if not spots:
        return whole
    path, draft, at = spots[rng.integers(len(spots))]
    atoms, coefficient = draft[at]
    place = int(rng.integers(len(atoms)))
    atom = atoms[place]
    options: list[Draft] = [
        spliced(draft, at, Monomial(spliced(atoms, place, *new), coefficient))
        for new in _variants(atom, columns, rng)
    ]
    others = spliced(atoms, place)
    if others and len(draft) > 1:
        # The factor moves to another term, or to all of them.
        without = spliced(draft, at, Monomial(others, coefficient))
        to = int(rng.integers(len(draft)))
        moved = Monomial((*without[to].atoms, atom), without[to].coefficient)
        options += [spliced(without, to, moved), (Monomial((atom, call(IDENTITY, *without)), 1.0),)]
    if others and atom.inner and atom.function == IDENTITY and atom.power == 1:
        opened = [Monomial(others + new, coefficient * factor) for new, factor in atom.inner]
        options.append(spliced(draft, at, *opened))
    if len(atoms) > 1:
        function = (TANH, LOG, EXP)[rng.integers(3)]
        inner = (ONE, Monomial(atoms, 1.0)) if function == LOG else (Monomial(atoms, 0.5),)
        options.append(spliced(draft, at, Monomial((call(function, *inner),), coefficient)))
    return with_sum(whole, path, options[rng.integers(len(options))])


def _variants(atom: Atom, columns: int, rng: np.random.Generator) -> Iterator[tuple[Atom, ...]]:
    """What may stand in an atom's place. The columns are scaled, so each is about 1."""
    function, index, inner, power = atom
    if index >= 0:
        alone = (column(index),)
        yield (column(int(rng.integers(columns)), power),)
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
        yield (raised(atom, (2.0, 0.5, 2.0)[rng.integers(3)] * power),)
        if len(inner) > 1:
            # With one term taken out, the bracket is 1 + change, which is like exp(change).
            at = int(rng.integers(len(inner))) if inner[0].atoms else 0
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
