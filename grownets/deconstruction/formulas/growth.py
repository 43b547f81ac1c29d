"""Edits that grow a formula, ranked as cascade correlation ranks its candidate units.

Most edits change nothing while their new coefficient is 0. The output's derivative in that
coefficient is its derivative at the edit's site times a member of the pool. What the edit can gain
is that column's squared covariance with the residual, both taken orthogonal to the Jacobian, since
the other constants will be refitted. So one matrix product scores a pool at every site.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from random import Random
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets.deconstruction.formulas.drafts import (
    ONE,
    Draft,
    Edit,
    Monomial,
    Path,
    call,
    raised,
    spliced,
    sums,
    with_atoms,
)
from grownets.deconstruction.formulas.fitting import Sample, Tape, whitener
from grownets.deconstruction.formulas.grammar import (
    DEPTH_PRICES,
    LONG_TERM_PRICE,
    PLAIN_TERM,
    price,
)
from grownets.deconstruction.formulas.pool import Atoms, Pool, Singles, is_logarithm_of_product
from grownets.models.terms import EXP, IDENTITY

# An expansion scores at most so many sites, so that its cost does not grow with the formula's.
_MAX_SITES = 14
# A new coefficient starts at this fraction of its estimate: near the neutral 0, but on its side.
_FIRST_STEP = 0.02
# Enough rows to tell how much of a column the Jacobian explains, to within about a tenth.
_PROJECTED_ROWS = 224
# Single precision cannot tell a smaller part of a column from its rounding.
_RESOLUTION = 4e-6


class Kind(Enum):
    SUM = "add e*g to a sum"
    TERMS = "multiply terms by 1 + e*g, 1/(1 + e*g), exp(e*g) or g^e; or one term by g"
    BASE = "turn a column or function f into f + e*g, under its power"
    POWER = "turn a power p into p + e*g"


class Site(NamedTuple):
    kind: Kind
    path: Path
    draft: Draft
    """The sum at `path`."""
    terms: tuple[int, ...] = ()
    place: int = 0


class Linearization:
    """A fitted draft's Jacobian in an orthonormal basis, and its residual."""

    def __init__(self, draft: Draft, sample: Sample) -> None:
        self.tape = Tape(draft, locate=True)
        self.values, self.slopes, jacobian = sample.differentiate(self.tape)
        residual, self.roots, losses = sample.residuals(self.values[-1])
        self.free = self.tape.free
        columns = jacobian[self.free] * self.roots
        self.whitener = whitener(columns @ columns.T, len(columns))
        self.basis = self.whitener @ columns
        self.residual = residual - (self.basis @ residual) @ self.basis
        self.loss = float(losses.sum())
        self.work = 100_000 + len(sample) * (2.0 * len(self.values) + 0.2 * len(self.free) ** 2)

    def sites(self, rng: Random) -> list[Site]:
        found = []
        for path, draft in sums(self.tape.draft):
            found.append(Site(Kind.SUM, path, draft))
            varying = tuple(at for at, product in enumerate(draft) if product.atoms)
            groups: list[tuple[int, ...]] = [(at,) for at in varying]
            if len(varying) > 1 and not path:
                groups += [varying, tuple(range(len(draft)))]
            if len(varying) > 2:
                groups.append(tuple(sorted(rng.sample(varying, rng.randrange(2, len(varying))))))
            found += [Site(Kind.TERMS, path, draft, group) for group in dict.fromkeys(groups)]
            for at in varying:
                atoms = draft[at].atoms
                for place, atom in enumerate(atoms):
                    is_bracket = bool(atom.inner) and atom.function == IDENTITY
                    if not is_bracket and (len(atoms) > 1 or atom.power != 1):
                        found.append(Site(Kind.BASE, path, draft, (at,), place))
                    if len(atoms) > 1 and abs(atom.power) != 1:
                        found.append(Site(Kind.POWER, path, draft, (at,), place))
        return [found[0], *rng.sample(found[1:], min(_MAX_SITES, len(found)) - 1)]

    def slope(self, site: Site) -> Floats:
        """The output's derivative in an edit's coefficient, where the pool's member is 1."""
        node, products = self.tape.places[site.path]
        slope: Floats = self.slopes[node]
        if site.kind is Kind.TERMS:
            slope = slope * self.value(site.path, site.draft, site.terms)
        elif site.kind is not Kind.SUM:
            atom = products[site.terms[0]].atoms[site.place]
            slope = self.slopes[atom.base if site.kind is Kind.BASE else atom.node]
        return slope

    def value(self, path: Path, draft: Draft, terms: Sequence[int]) -> Floats:
        """Of some terms of the sum at `path`."""
        products = self.tape.places[path][1]
        first, *others = (draft[at].coefficient * self.values[products[at].node] for at in terms)
        return np.asarray(sum(others, first))

    def _variances(self, slopes: Singles, pools: list[Pool]) -> Floats:
        """(sites, members): the squared length of each edit's column, outside the Jacobian.

        The fraction that lies outside is measured on the first rows, which must be a random few.
        """
        rows = slice(max(_PROJECTED_ROWS, 10 * len(self.basis)))
        basis = self.basis[:, rows]
        basis = (whitener(basis @ basis.T, len(basis)) @ basis).astype(np.float32)
        stacked = (slopes[:, None, rows] * basis).reshape(-1, basis.shape[1])
        shared = np.hstack([stacked @ pool.values[rows] for pool in pools])
        shared = shared.reshape(len(slopes), len(basis), -1)
        squares = slopes * slopes
        part = np.hstack([squares[:, rows] @ pool.squares[rows] for pool in pools])
        rest = slice(rows.stop, None)
        whole = part + np.hstack([squares[:, rest] @ pool.squares[rest] for pool in pools])
        outside = 1 - np.einsum("spg,spg->sg", shared, shared) / (part + 1e-30)
        # Those rows say little of a column that is large only elsewhere.
        is_missed = part < 0.25 * whole * basis.shape[1] / slopes.shape[1]
        self.work += 700_000 + whole.shape[1] * (0.025 * stacked.size + 0.1 * slopes.size)
        fractions = np.maximum(outside, 0.3 * is_missed) + _RESOLUTION
        return np.asarray(whole * fractions + 1e-30)

    def _prices(
        self, sites: list[Site], pools: list[Pool], owners: Ints, outright: Bools, costs: Ints
    ) -> Floats:
        """About what `grammar.price` will ask of each edit. `owners` has each row's site."""
        tape = self.tape
        levels = []
        lengths = []
        for site in sites:
            levels.append(tape.levels[site.path] + (site.kind is not Kind.SUM))
            outer = site.path[0][:1] if site.path else site.terms
            lengths.append(sum(tape.term_symbols[at] for at in outer))
        depths = np.concatenate([pool.depths for pool in pools])
        depths = (np.array(levels)[owners] - outright)[:, None] + depths
        depth_prices = np.array([*DEPTH_PRICES, 9.0]) - DEPTH_PRICES[tape.depth]
        room = np.maximum(PLAIN_TERM - np.array(lengths)[owners, None], 0)
        added = depth_prices.clip(0).take(depths, mode="clip")
        added += LONG_TERM_PRICE * np.maximum(costs - room, 0)
        return np.asarray(added + np.concatenate([pool.prices for pool in pools]) + price(tape))

    def grow(self, pools: list[Pool], targets: Floats, rng: Random) -> Iterator[Edit]:
        """Edits, best first. `targets[n]` is the loss to beat with `n` more symbols."""
        sites = self.sites(rng)
        slopes = np.array([self.slope(site) for site in sites]) * self.roots
        lengths = np.sqrt(np.einsum("sr,sr->s", slopes, slopes)) + 1e-300
        slopes /= lengths[:, None]
        slopes[~(np.abs(slopes) > 1e-9)] = 0.0
        # A term with a free coefficient can also be multiplied outright, which replaces it. Such
        # a site gets a second row of scores.
        replaced = {}
        for at, site in enumerate(sites):
            if site.kind is Kind.TERMS and len(site.terms) == 1:
                position = self.tape.places[site.path][1][site.terms[0]].coefficient
                if position in self.free:
                    replaced[at] = self.free.index(position)
        owners = np.array([*range(len(sites)), *replaced])
        again = slice(len(sites), None)
        outright = np.arange(len(owners)) >= len(sites)
        # The direction that only the term's coefficient provides, and how far it is used.
        directions = self.whitener.T[list(replaced.values())]
        norms = np.sqrt((directions * directions).sum(axis=1, keepdims=True))
        used = np.array(self.tape.values)[self.free][list(replaced.values()), None] / norms
        signals = np.vstack(
            [slopes * self.residual, slopes[owners[again]] * (directions / norms @ self.basis)]
        ).astype(np.float32)
        covariances = np.hstack([signals @ pool.values for pool in pools]).astype(np.float64)
        variances = self._variances(slopes.astype(np.float32), pools)[owners]
        variances[again] += covariances[again] ** 2
        covariances[again] = covariances[owners[again]] + used * covariances[again]
        steps = covariances / variances
        losses = self.loss - covariances * steps
        losses[again] += used**2
        losses = np.maximum(losses, 0.02 * self.loss)

        members = [atoms for pool in pools for atoms in pool.members]
        symbols = np.concatenate([pool.symbols for pool in pools])
        is_logarithm = np.concatenate([pool.is_logarithm for pool in pools])
        # Added, multiplied in as a factor that is 1 at first, or multiplied in outright.
        ways = np.array([symbols + 1, symbols + 1 - is_logarithm, symbols + is_logarithm])
        costs = ways[[int(site.kind is Kind.TERMS) for site in sites] + [2] * len(replaced)]
        merits = losses / targets.take(costs, mode="clip")
        merits *= np.exp(self._prices(sites, pools, owners, outright, costs))
        merits[(losses >= 0.9999 * self.loss) | (costs == 0)] = np.inf
        for _ in range(4 * len(owners)):
            row, member = divmod(int(merits.argmin()), merits.shape[1])
            if not merits[row, member] < np.inf:
                return
            merits[row, member] = np.inf
            # The runners-up at a site, or with a member, are often the same edit in disguise.
            merits[row] *= 1 + 0.3 * (1 - losses[row, member] / self.loss)
            merits[:, member] *= 1 + 0.1 * (1 - losses[row, member] / self.loss)
            site = sites[owners[row]]
            step = float(steps[row, member] / lengths[owners[row]])
            if outright[row]:
                edited = [_multiplied(site, members[member], step)]
            else:
                edited = _neutral(site, members[member], _FIRST_STEP * step, rng)
            for new in edited:
                yield Edit(site.path, new, losses[row, member])


def _multiplied(site: Site, atoms: Atoms, factor: float) -> Draft:
    old, coefficient = site.draft[site.terms[0]]
    return spliced(site.draft, site.terms[0], Monomial(old + atoms, coefficient * factor))


def _neutral(site: Site, atoms: Atoms, step: float, rng: Random) -> list[Draft]:
    """The site's sum after each edit whose derivative is the site's slope times `atoms`."""
    draft = site.draft
    new = Monomial(atoms, step)
    if site.kind is Kind.SUM:
        return [(*draft, new)]
    if site.kind is Kind.TERMS:
        rest = tuple(product for at, product in enumerate(draft) if at not in site.terms)
        group = call(IDENTITY, *(draft[at] for at in site.terms))
        if is_logarithm_of_product(atoms):
            factors = [call(IDENTITY, *atoms[0].inner, power=step)]
        else:
            factors = [
                call(IDENTITY, ONE, new),
                call(IDENTITY, ONE, Monomial(atoms, -step), power=-1.0),
                call(EXP, new),
            ]
            del factors[rng.randrange(3)]
        return [(*rest, Monomial((group, factor), 1.0)) for factor in factors]
    old = draft[site.terms[0]].atoms
    atom = old[site.place]
    outer = atom.power if site.kind is Kind.BASE else 1.0
    bracket = call(IDENTITY, Monomial((raised(atom, atom.power / outer),), 1.0), new, power=outer)
    return [with_atoms(draft, site.terms[0], spliced(old, site.place, bracket))]
