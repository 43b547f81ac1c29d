"""Edits that grow a formula, ranked as cascade correlation ranks its candidate units.

Most edits change nothing while their new coefficient is 0. The output's derivative in that
coefficient is its derivative at the edit's site times a member of the pool. What the edit can gain
is that column's squared covariance with the residual, both taken orthogonal to the Jacobian, since
the other constants will be refitted. So one matrix product scores a pool at every site.
"""

import math
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import borrowing_kernel, kernel, summing_kernel
from grownets._util.threads import Starter
from grownets.deconstruction.formulas import edits
from grownets.deconstruction.formulas.edits import KIND, MASK, NODE, is_in_group
from grownets.deconstruction.formulas.grammar import LONG_TERM_PRICE, PLAIN_TERM, depth_price
from grownets.deconstruction.formulas.linearization import Linearization, orthonormalize
from grownets.deconstruction.formulas.pool import DEPTH, IS_LOGARITHM, PRICE, SYMBOLS, Pool, Singles
from grownets.deconstruction.formulas.trees import Tree, normal_form
from grownets.models.activations.elementary import decay
from grownets.optim.losses import dot

# An expansion scores at most so many sites, so that its cost does not grow with the formula's.
_MAX_SITES = 14
# A new coefficient starts at this fraction of its estimate: near the neutral 0, but on its side.
_FIRST_STEP = 0.02
# Enough rows to tell how much of a column the Jacobian explains, to within about a tenth.
_PROJECTED_ROWS = 160
_ROWS_A_PARAMETER = 8
# Single precision cannot tell a smaller part of a column from its rounding.
_RESOLUTION = 4e-6
# The estimates that are worked out again on all rows, at most, for each edit that is wanted.
_CHECKS = 4
# A linear model cannot promise to leave less of the loss than this, and an edit must leave less.
_LEFT = (0.02, 0.9999)

_Four = tuple[np.float32, np.float32, np.float32, np.float32]


class Growth:
    """The best `count` edits that use the `chosen` members of the pool.

    `targets[n]` is the loss to beat with `n` more symbols. `start` starts the ranking.
    """

    def __init__(
        self,
        model: Linearization,
        pool: Pool,
        chosen: Ints,
        targets: Floats,
        count: int,
        rng: Random,
        start: Starter,
    ) -> None:
        tape = model.tape
        self._tape = tape
        self._pool = pool
        self._rng = rng
        self._sites = edits.draw_sites(tape.tree, _MAX_SITES, rng.getrandbits(62))
        self._best = np.zeros((count, 4))
        derivatives = (model.values, model.slopes, model.roots)
        projection = (tape.free, model.basis, model.whitener, model.residual)
        members = (pool.values, pool.mean_squares, pool.forms, chosen)
        given = (tape.tree, tape.depth, self._sites, derivatives, projection, members, targets)
        self._wait = start(partial(_rank, *given, model.loss, self._best))
        per_member = 200 + 0.04 * len(self._sites) * len(model.roots) + 60 * tape.parameters
        self.work = 150_000 + len(chosen) * per_member

    def trees(self) -> Iterator[tuple[Tree, float]]:
        """In normal form, best first, each with the loss that a linear model predicts."""
        self._wait()
        tape = self._tape
        for row, member, loss, step in self._best.tolist():
            if not loss:
                break
            site = self._sites[int(row)]
            is_logarithm = self._pool.forms[IS_LOGARITHM, int(member)]
            factors = [edits.RAISED]
            if site[KIND] in (edits.GROUP, edits.TERM) and not is_logarithm:
                factors = self._rng.sample((edits.RISING, edits.FALLING, edits.EXPONENTIAL), 2)
            if site[KIND] != edits.OUTRIGHT:
                step *= _FIRST_STEP
            added = self._pool.trees[int(member)]
            for factor in factors:
                new = edits.grown(tape.tree, tape.values, site, added, step, factor)
                yield normal_form(new), loss


@kernel
def _rank(
    tree: Tree,
    depth: int,
    sites: Ints,
    derivatives: tuple[Floats, Floats, Floats],
    projection: tuple[Ints, Floats, Floats, Floats],
    members: tuple[Singles, Singles, Floats, Ints],
    targets: Floats,
    loss: float,
    best: Floats,
) -> None:
    """Fill in a row (site, member, loss, step) of `best` for each edit that is found."""
    free, basis, whitener, residual = projection
    values, mean_squares, forms, chosen = members
    slopes, scales = _site_slopes(tree, sites, *derivatives)
    signals, uses = _signals(tree, free, sites, slopes, residual, basis, whitener)
    covariances = _inner_products(signals, values, chosen)
    variances = _variances(basis, slopes, values, mean_squares, chosen)
    hurdles = _hurdles(tree, depth, sites, forms, chosen, targets)
    estimates = _Estimates(sites, covariances, variances, uses)
    _pick(estimates, hurdles, loss, basis, slopes, scales, values, chosen, best)


class _Estimates(NamedTuple):
    """The matrices have a row for each site, and a column for each chosen member."""

    sites: Ints
    covariances: Singles
    variances: Floats
    """Of the neutral sites alone."""
    uses: Floats


@summing_kernel
def _inner_products(signals: Singles, values: Singles, chosen: Ints) -> Singles:
    """(signals, chosen). BLAS would need the chosen rows copied, and takes twice as long.

    They are taken four by four, since loading the numbers takes longer than multiplying them.
    """
    found = np.zeros((len(signals), len(chosen)), np.float32)
    zero = np.float32(0)
    for j in range(0, len(chosen), 4):
        places = _next_four(j, len(chosen))
        p, q, r, s = chosen[places[0]], chosen[places[1]], chosen[places[2]], chosen[places[3]]
        for i in range(0, len(signals), 4):
            a, b, c, d = _next_four(i, len(signals))
            first = second = third = fourth = (zero, zero, zero, zero)
            for row in range(values.shape[1]):
                four = (values[p, row], values[q, row], values[r, row], values[s, row])
                first = _add_multiple(first, signals[a, row], four)
                second = _add_multiple(second, signals[b, row], four)
                third = _add_multiple(third, signals[c, row], four)
                fourth = _add_multiple(fourth, signals[d, row], four)
            for k in range(4):
                found[a, places[k]] = first[k]
                found[b, places[k]] = second[k]
                found[c, places[k]] = third[k]
                found[d, places[k]] = fourth[k]
    return found


@summing_kernel
def _next_four(start: int, count: int) -> tuple[int, int, int, int]:
    """The last position stands in for those past the end."""
    last = count - 1
    return start, min(start + 1, last), min(start + 2, last), min(start + 3, last)


@summing_kernel
def _add_multiple(sums: _Four, factor: np.float32, terms: _Four) -> _Four:
    return (
        sums[0] + factor * terms[0],
        sums[1] + factor * terms[1],
        sums[2] + factor * terms[2],
        sums[3] + factor * terms[3],
    )


@kernel
def _site_slopes(
    tree: Tree, sites: Ints, values: Floats, slopes: Floats, roots: Floats
) -> tuple[Floats, Floats]:
    """The weighted derivative in each neutral edit's coefficient, where the member is 1.

    Each is scaled to a length of 1, and the scales come second.
    """
    count = 0
    for site in range(len(sites)):
        count += sites[site, KIND] != edits.OUTRIGHT
    found = np.zeros((count, len(roots)))
    scales = np.zeros(count)
    for site in range(count):
        kind, at = sites[site, KIND], sites[site, NODE]
        owner = tree[at].parent if kind == edits.TERM else at
        source = tree[owner].inner
        if kind == edits.BASE or kind == edits.POWER:
            source = tree[at].base if kind == edits.BASE else tree[at].row
        out = found[site]
        is_multiplied = kind == edits.TERM or kind == edits.GROUP
        for term in range(owner + 1, tree[owner].end if is_multiplied else 0):
            if term == at or (owner == at and is_in_group(tree, term, at, sites[site, MASK])):
                coefficient, product = tree[term].value, tree[term].inner
                for row in range(len(out)):
                    out[row] += coefficient * values[product, row]
        for row in range(len(out)):
            out[row] = (out[row] if is_multiplied else 1.0) * slopes[source, row] * roots[row]
        scales[site] = math.sqrt(dot(out, out)) + 1e-300
        shrink = 1 / scales[site]
        for row in range(len(out)):
            # Products of smaller numbers would be subnormal in single precision, and slow.
            out[row] = shrink * out[row] if abs(shrink * out[row]) > 1e-9 else 0.0
    return found, scales


@kernel
def _signals(
    tree: Tree,
    free: Ints,
    sites: Ints,
    slopes: Floats,
    residual: Floats,
    basis: Floats,
    whitener: Floats,
) -> tuple[Singles, Floats]:
    """What the members' covariances are taken with: each site's slope times the residual.

    An OUTRIGHT edit replaces its term. So that site has the direction that only the term's
    coefficient provides, in place of the residual; and the second array has how far it is used.
    """
    signals = np.zeros((len(sites), len(residual)), np.float32)
    uses = np.zeros(len(sites))
    for site in range(len(sites)):
        source = site
        direction = residual
        if site >= len(slopes):
            source = sites[site, MASK]
            position = 0
            while free[position] != sites[site, NODE]:
                position += 1
            variance = 0.0
            for i in range(len(free)):
                variance += whitener[i, position] * whitener[i, position]
            uses[site] = tree[sites[site, NODE]].value / math.sqrt(variance)
            direction = np.zeros(len(residual))
            for i in range(position, len(free)):
                weight = whitener[i, position] / math.sqrt(variance)
                for row in range(len(residual)):
                    direction[row] += weight * basis[i, row]
        for row in range(len(residual)):
            signals[site, row] = slopes[source, row] * direction[row]
    return signals, uses


@summing_kernel
def _variances(
    basis: Floats, slopes: Floats, values: Singles, mean_squares: Singles, chosen: Ints
) -> Floats:
    """(sites, chosen): about the squared length of each edit's column, outside the Jacobian.

    It is measured on the first rows, which must be a random few.
    """
    count = len(basis)
    rows = min(max(_PROJECTED_ROWS, _ROWS_A_PARAMETER * count), basis.shape[1])
    head = np.zeros((count, rows))
    for i in range(count):
        for row in range(rows):
            head[i, row] = basis[i, row]
    orthonormalize(head)
    stacked = np.zeros((len(slopes) * count, rows), np.float32)
    squares = np.zeros((len(slopes), rows), np.float32)
    for site in range(len(slopes)):
        for i in range(count):
            for row in range(rows):
                stacked[site * count + i, row] = slopes[site, row] * head[i, row]
        for row in range(rows):
            squares[site, row] = slopes[site, row] * slopes[site, row]
    first = np.zeros((len(chosen), rows), np.float32)
    first_squares = np.zeros((len(chosen), rows), np.float32)
    shares = np.zeros(len(chosen))
    for at in range(len(chosen)):
        member = chosen[at]
        total = 0.0
        for row in range(rows):
            first[at, row] = values[member, row]
            first_squares[at, row] = values[member, row] * values[member, row]
            total += first_squares[at, row]
        shares[at] = total / (rows * mean_squares[member] + 1e-30)
    shared = np.dot(stacked, first.T)
    sizes = np.dot(squares, first_squares.T)
    found = np.zeros(sizes.shape)
    for site in range(len(slopes)):
        site_share = dot(slopes[site, :rows], slopes[site])
        for i in range(site * count, (site + 1) * count):
            for at in range(len(chosen)):
                found[site, at] += shared[i, at] * shared[i, at]
        for at in range(len(chosen)):
            size = sizes[site, at] + 1e-30
            # The first rows say little of a column that is large only elsewhere.
            floor = 0.3 if shares[at] < 0.25 else 0.0
            outside = max(1 - found[site, at] / size, floor) + _RESOLUTION
            found[site, at] = outside * size / (site_share * shares[at] + 1e-30)
    return found


@kernel
def _hurdles(
    tree: Tree, depth: int, sites: Ints, forms: Floats, chosen: Ints, targets: Floats
) -> Floats:
    """(sites, members): the loss that each edit must beat, less about what its form will cost."""
    hurdles = np.zeros((len(sites), len(chosen)))
    for site in range(len(sites)):
        kind, at = sites[site, KIND], sites[site, NODE]
        is_factor = kind == edits.BASE or kind == edits.POWER
        level = tree[tree[at].parent if is_factor else at].level
        level += kind != edits.SUM and kind != edits.OUTRIGHT
        while at and tree[at].parent:
            at = tree[at].parent
        length = tree[at].symbols if at or kind == edits.GROUP else 0
        for place in range(len(chosen)):
            member = chosen[place]
            # A logarithm's symbol is saved where it becomes a power.
            is_power = forms[IS_LOGARITHM, member] and (kind == edits.GROUP or kind == edits.TERM)
            cost = int(forms[SYMBOLS, member]) + (kind != edits.OUTRIGHT)
            cost -= 2 if is_power else 0
            price = max(depth_price(level + int(forms[DEPTH, member])) - depth_price(depth), 0.0)
            price += LONG_TERM_PRICE * max(cost - max(PLAIN_TERM - length, 0), 0)
            if 0 < cost < len(targets):
                hurdles[site, place] = targets[cost] * decay(price + forms[PRICE, member])
    return hurdles


@kernel
def _pick(
    estimates: _Estimates,
    hurdles: Floats,
    loss: float,
    basis: Floats,
    slopes: Floats,
    scales: Floats,
    values: Singles,
    chosen: Ints,
    best: Floats,
) -> None:
    """Fill in `best`. An edit's variance is worked out on all rows before it is accepted."""
    sites = estimates.sites
    count = len(chosen)
    merits = np.zeros(hurdles.shape)
    leaders = np.zeros(len(sites), np.int64)
    for site in range(len(sites)):
        for member in range(count):
            left = _outcome(estimates, loss, site, member)[0]
            merits[site, member] = hurdles[site, member] / left
    column = np.zeros(slopes.shape[1])
    found = 0
    stale = -1
    for _ in range((_CHECKS + 1) * len(best)):
        site = 0
        top = 0.0
        for other in range(len(sites)):
            if stale < 0 or other == stale:
                leaders[other] = _leader(merits[other])
            if merits[other, leaders[other]] > top:
                site = other
                top = merits[other, leaders[other]]
        member = leaders[site]
        if found == len(best) or top == 0:
            break
        source = sites[site, MASK] if site >= len(slopes) else site
        before = _outcome(estimates, loss, site, member)[0]
        member_values = values[chosen[member]]
        for row in range(len(column)):
            column[row] = slopes[source, row] * member_values[row]
        size = dot(column, column)
        outside = size
        for i in range(len(basis)):
            along = dot(basis[i], column)
            outside -= along * along
        estimates.variances[source, member] = max(outside, 0.0) + _RESOLUTION * size + 1e-30
        left, step = _outcome(estimates, loss, site, member)
        merits[site, member] *= before / left
        stale = site
        if left > 1.0001 * before:
            continue
        best[found, 0] = site
        best[found, 1] = chosen[member]
        best[found, 2] = left
        best[found, 3] = step / scales[source]
        found += 1
        merits[site, member] = 0.0
        # The runners-up at a site, or with a member, are often the same edit in disguise.
        for other in range(count):
            merits[site, other] /= 1 + 0.3 * (1 - left / loss)
        for other in range(len(sites)):
            merits[other, member] /= 1 + 0.1 * (1 - left / loss)
        stale = -1


@kernel
def _leader(merits: Floats) -> int:
    best = 0
    for at in range(len(merits)):
        if merits[at] > merits[best]:
            best = at
    return best


@borrowing_kernel
def _outcome(
    estimates: _Estimates,
    loss: float,
    site: int,
    member: int,
) -> tuple[float, float]:
    """An edit's loss, which is infinite if it gains nothing, and its coefficient."""
    sites, covariances, variances, uses = estimates
    is_outright = site >= len(variances)
    source = sites[site, MASK] if is_outright else site
    along = covariances[site, member] if is_outright else 0.0
    covariance = covariances[source, member] + uses[site] * along
    step = covariance / (variances[source, member] + along * along)
    left = loss + uses[site] * uses[site] - covariance * step
    return (max(left, _LEFT[0] * loss) if left < _LEFT[1] * loss else math.inf), step
