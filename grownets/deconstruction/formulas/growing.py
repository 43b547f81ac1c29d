"""The search for one output: keep the best formulas of each size, and expand them in turn."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice
from random import Random

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.formulas import rewrites
from grownets.deconstruction.formulas.drafts import Draft, Edit, with_sum
from grownets.deconstruction.formulas.fitting import Fit, Sample
from grownets.deconstruction.formulas.grammar import WAVES
from grownets.deconstruction.formulas.growth import growths
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.prunings import Pruning, pruned, prunings
from grownets.deconstruction.formulas.tapes import EXPONENT, Tape
from grownets.deconstruction.formulas.trees import Tree, as_tree, enlarged, normal_form
from grownets.deconstruction.formulas.leverage import leverage, make_probes
from grownets.deconstruction.formulas.patterns import (
    patterns,
    shows_its_peaks,
    shows_its_waves,
    wave_starts,
)
from grownets.deconstruction.formulas.pool import Pool, Vocabulary
from grownets.deconstruction.formulas.snapping import snap_exponents
from grownets.optim.model_selection import pareto_front

_WIDTH = 3
"""Formulas kept of each size."""
_ROUND = 4
"""Expansions that are chosen and merged together, which saves most of the time of choosing."""
# The edits of each kind that an expansion fits. On hard tables, those after these gained less than
# half as much for their time.
_GROWTHS = 4
_PRUNINGS = 3
# A short formula is cheap to fit, and near a law one edit can finish it. Those get more.
_THOROUGH_GROWTHS = 7
_THOROUGH_MUTATIONS = 3
# Pools are small, so that an expansion is quick, and several, so that expansions differ.
_RANDOM_POOLS = 6
_POOL_SIZE = 80
# Two formulas of one size are variants of each other, and only the better is kept, if their
# residuals differ by less than this fraction in the square. So the others have other forms.
_VARIANT = 0.12
_COMPARED_ROWS = 192
# The limits on how far behind the front, in the logarithm of the loss, a kept formula may be.
_RIVAL_EXCESS = (0.06, 0.5)
# In choosing what to expand, each of these counts as one more expansion at that size: being so
# far behind the front, in the logarithm of the loss; and two thirds of an earlier expansion.
_EXCESS = 0.015
_VISIT = 1.5
# Shorter formulas are soon exhausted and longer ones fewer people want, so both get less work.
_FULL_EFFORT_SYMBOLS = (10, 30)
# However little work is allowed, a champion must outlast the first pools and some expansions.
_MIN_PATIENCE = 1.2e8
# What each further symbol is expected to gain, where the front does not say.
_SLOPE = 0.01
# The probes overstate how far new rows stray, so only this part of their leverage is charged.
_LEVERAGE = 0.2
SHORT = 8
"""A formula of so few symbols has too little freedom to fit noise, or to be far from the best."""
LAW_LOSS = 0.01
"""A loss below this suggests that the rows may follow a law."""
EXACT = 1e-12
"""A loss below this is rounding: the scaled rows have single precision."""


@dataclass(eq=False)
class Entry:
    """A fitted formula."""

    fit: Fit
    score: float
    """The logarithm of the loss, plus the prices of the parameters and the form."""
    residuals: Floats
    """In the first rows."""
    visits: int = 0
    prunings: list[Pruning] = field(default_factory=list)

    @cached_property
    def symbols(self) -> int:
        return self.fit.tape.symbols

    @property
    def loss(self) -> float:
        return self.fit.loss

    @cached_property
    def draft(self) -> Draft:
        return self.fit.draft

    @cached_property
    def tape(self) -> Tape:
        """With the fitted constants."""
        return Tape(enlarged(self.fit.tape.tree, self.fit.constants, 0))

    def pruned(self, pruning: Pruning) -> Tree:
        return pruned(self.fit.tape.tree, self.fit.constants, pruning)

    def ties(self, other: "Entry") -> bool:
        """An equal loss marks the same function in another form."""
        return abs(self.loss - other.loss) < 3e-4 * self.loss

    def is_variant_of(self, other: "Entry") -> bool:
        if self.ties(other) or self.fit.tape.key == other.fit.tape.key:
            return True
        change = self.residuals - other.residuals
        is_near = change @ change < _VARIANT * (self.residuals @ self.residuals)
        # Near a law the residuals are mostly noise, which all forms share.
        return bool(is_near) and self.loss > LAW_LOSS


@dataclass
class _Visit:
    """What one expansion finds. It is merged once its round is over."""

    rng: Random
    entries: list[Entry] = field(default_factory=list)
    tried: dict[int, tuple[float, int]] = field(default_factory=dict)
    work: float = 0.0


class Grower:
    """Grows formulas of up to `max_symbols`. `rows` is how many independent rows the sample has.

    It stops once a short formula has stayed the best for some part of the work `patience`.
    """

    def __init__(
        self,
        sample: Sample,
        rows: float,
        vocabulary: Vocabulary,
        max_symbols: int,
        patience: float,
        seed: int,
    ) -> None:
        self.sample = sample
        self.work = 0.0
        self._patience = patience
        self._patience_ends = math.inf
        self._record = math.inf
        self._rows = rows
        self._max_symbols = max_symbols
        self._rng = np.random.default_rng(seed)
        self._kept: list[list[Entry]] = [[] for _ in range(max_symbols + 1)]
        self.spent = [0] * (max_symbols + 1)
        """The expansions so far, at each size."""
        self._tried: dict[int, tuple[float, int]] = {}
        self._front = [math.inf] * (max_symbols + 1)
        self._vocabulary = vocabulary
        self._patterns = vocabulary.pool([])
        self._parts = self._patterns
        self._random_pools = [self._patterns]
        self._first_rows = sample.take(np.arange(min(len(sample), _COMPARED_ROWS)))
        self._probes = make_probes(sample, self._rng)
        self._expansions = 0
        self._makes_pools = True
        self._joined = {}

    @property
    def entries(self) -> list[Entry]:
        return [entry for kept in self._kept for entry in kept]

    @property
    def best(self) -> list[Entry]:
        """The best for their symbols, and those that are best for their parameters."""
        bias = self._vocabulary.grammar.bias
        by_symbols = pareto_front(
            self.entries,
            lambda each: each.symbols,
            # Some leniency fills the sizes at which nothing quite pays its price.
            lambda each: each.score - 0.005 * each.symbols,
        )
        by_parameters = pareto_front(
            self.entries,
            lambda each: each.fit.tape.parameters,
            lambda each: each.score - bias(each.fit.tape.parameters, each.symbols),
        )
        return list(dict.fromkeys(by_symbols + by_parameters))

    @property
    def champion(self) -> Entry:
        """The best by the Bayesian information criterion."""
        return min((kept[0] for kept in self._kept if kept), key=self._criterion)

    @property
    def is_done(self) -> bool:
        """Whether the champion has outlasted the patience."""
        return self.work >= self._patience_ends

    def _criterion(self, entry: Entry) -> float:
        return entry.score + entry.symbols * math.log(self._rows + 1) / self._rows

    def restart(self, max_symbols: int, seed: int) -> "Grower":
        """An empty grower with this one's pools, which it leaves as they are."""
        new = Grower(self.sample, self._rows, self._vocabulary, max_symbols, math.inf, seed)
        new._patterns = self._patterns
        new._random_pools = self._random_pools
        new._makes_pools = False
        return new

    def add(self, drafts: Iterable[Draft]) -> None:
        """Fit these with care, and keep those that are good."""
        visit = _Visit(Random(0))
        for draft in drafts:
            entry = self._try(normal_form(as_tree(draft)), visit, passes=25, keep=True)
            if entry is not None:
                self._snap(entry, visit)
            if out_of_time():
                break
        self._merge(visit)
        if visit.entries:
            self._renew_patience()

    def extend(self, max_symbols: int, grown: int) -> None:
        """Go on with formulas of more than `grown` symbols."""
        more = max_symbols - self._max_symbols
        self._max_symbols = max_symbols
        self._patience_ends = math.inf
        self._patience = math.inf
        self._kept += [[] for _ in range(more)]
        self._front += self._front[-1:] * more
        # The sizes near the old limit get another turn, to grow past it.
        self.spent = [100 * (size < grown - 8) for size in range(max_symbols + 1)]

    def run(self, work: float, limit: int, progress: Callable[[float], None] | None = None) -> None:
        """Expand formulas of up to `limit` symbols until `self.work` reaches `work`."""
        while self.work < work and not self.is_done and not out_of_time():
            if self._makes_pools:
                self._refresh_pools()
            chosen = self._choose(limit)
            if not chosen:
                break
            # The kernels' calls are so short that two threads took longer than one.
            visits = [self._expand(entry, Random(self._rng.random())) for entry in chosen]
            self._expansions += _ROUND
            for entry in chosen:
                entry.visits += 1
                self.spent[entry.symbols] += 1
            for visit in visits:
                self._merge(visit)
            self._renew_patience()
            if progress is not None:
                progress(self.work)

    def _renew_patience(self) -> None:
        champion = self.champion
        if self._criterion(champion) < self._record - 1 / self._rows:
            self._record = self._criterion(champion)
            # There are few short formulas, so one that is not soon beaten will not be.
            wait = 0.04 + (champion.symbols / 20) ** 2
            self._patience_ends = self.work + max(wait * self._patience, _MIN_PATIENCE)

    def _refresh_pools(self) -> None:
        """Each pool takes as long to make as a few expansions, so they are spread among them."""
        vocabulary = self._vocabulary
        done = self._expansions
        if done % 48 == 24 or done in (0,16,32,48,56,64,80,160):
            self._joined = {}
        if done % 16 == 0 and done < 16 * _RANDOM_POOLS:
            pool = vocabulary.random_pool(_POOL_SIZE, self._rng)
            self._random_pools = [*self._random_pools[: done // 16], pool]
            self.work += 1e7
        if done % 48 == 24:
            drafts = [kept[0].draft for kept in self._kept if kept]
            found = rewrites.parts(drafts, self._parts.members)
            drawn = self._rng.permutation(len(found))[:_POOL_SIZE]
            self._parts = vocabulary.pool(found[at] for at in drawn)
            self.work += 1e7
        if done in (0, 16, 56, 160):
            with np.errstate(all="ignore"):
                # Later residuals are smaller, but a curve may have taken most of a slow wave.
                entry = self.champion if done else self.entries[0]
                found = patterns(Linearization(entry.tape, self.sample), vocabulary, self._rng)
            self._patterns = vocabulary.pool([*found, *self._patterns.members[:48]])
            self.work += 1.5e7
            if not done and self.work < 0.1 * self._patience:
                self.add(wave_starts(found, vocabulary))

    def _choose(self, limit: int) -> list[Entry]:
        """The entries nearest the front, of the sizes that have had least of their share."""
        champion = self.champion
        if champion.loss < EXACT:
            limit = champion.symbols
            if champion.visits > 3:
                return []
        shortest, longest = _FULL_EFFORT_SYMBOLS

        def urgency(entry: Entry) -> float:
            size = entry.symbols
            share = min(1.0, size / shortest, (longest / size) ** 2)
            excess = (entry.score - self._front[size]) / _EXCESS
            return (self.spent[size] + 0.5) / share + _VISIT * entry.visits + excess

        best = [min(kept, key=urgency) for kept in self._kept[: limit + 1] if kept]
        best.sort(key=urgency)
        if not champion.visits and champion.symbols <= limit and champion.loss < LAW_LOSS:
            # Near a law, one lineage matters far more than the rest of the front.
            best = list(dict.fromkeys([champion, *best]))
        return best[:_ROUND]

    def _merge(self, visit: _Visit) -> None:
        self.work += visit.work
        self._tried.update(visit.tried)
        for entry in visit.entries:
            kept = self._kept[entry.symbols]
            variants = [old for old in kept if entry.is_variant_of(old)]
            if all(entry.score < old.score for old in variants):
                entry.visits = max((old.visits for old in variants if entry.ties(old)), default=0)
                kept[:] = [old for old in kept if old not in variants]
                kept.append(entry)
                kept.sort(key=lambda each: each.score)
                del kept[_WIDTH:]
        scores = (kept[0].score if kept else math.inf for kept in self._kept)
        self._front = list(accumulate(scores, min))

    def _bar(self, symbols: int) -> float:
        """A rival is worth keeping if it is about as good as the front is a few symbols earlier."""
        kept = self._kept[symbols]
        front = self._front[symbols]
        least, most = _RIVAL_EXCESS
        bar = min(max(self._front[max(symbols - 3, 0)], front + least), front + most)
        return min(bar, kept[-1].score) if len(kept) == _WIDTH else bar

    def _expand(self, entry: Entry, rng: Random) -> _Visit:
        visit = _Visit(rng)
        is_thorough = entry.symbols <= SHORT or entry.loss < 5 * LAW_LOSS
        model = None
        with np.errstate(all="ignore"):
            if entry.visits == 0 or not entry.prunings:
                model = Linearization(entry.tape, self.sample)
                entry.prunings = prunings(model)
            if entry.visits == 0:
                self._snap(entry, visit)
                cuts = ((entry.pruned(each), entry.loss + each.rise) for each in entry.prunings)
                self._try_some(cuts, _PRUNINGS, visit)
                draft = entry.draft
                self._try_edits(draft, rewrites.contractions(draft), 3, visit)
                self._try_edits(draft, rewrites.rescalings(draft), 2, visit)
                self._try_edits(draft, rewrites.freed_exponents(draft), 1, visit)
            for _ in range(_THOROUGH_MUTATIONS if is_thorough else min(entry.visits, 1)):
                mutation = rewrites.mutation(entry.draft, len(self.sample.x), rng)
                self._try_edits(entry.draft, [mutation], 1, visit)
            if entry.visits > 0 and entry.prunings and rng.random() < 0.8:
                # Growing back from a random cut swaps one part for another.
                cut = entry.prunings[int(len(entry.prunings) * rng.random() ** 2)]
                smaller = self._try(entry.pruned(cut), visit, keep=True)
                if smaller is not None:
                    entry = smaller
                    model = None
            model = model or Linearization(entry.tape, self.sample)
            if entry.symbols < self._max_symbols:
                pool = rng.choice(self._pools(is_thorough))
                count = _THOROUGH_GROWTHS if is_thorough else _GROWTHS
                grown = growths(model, pool, self._targets(entry.symbols), 2 * count, rng)
                self._try_some(grown, count, visit)
        visit.work += model.work
        return visit

    def _pools(self, is_thorough: bool) -> list[Pool]:
        if is_thorough not in self._joined:
            b = self._vocabulary.basics
            if is_thorough:
                self._joined[True] = [b.joined(self._patterns, self._parts, each) for each in self._random_pools]
            else:
                n = len(self._random_pools)
                self._joined[False] = [b.joined(self._patterns), b.joined(self._parts)] * n + [b.joined(each) for each in self._random_pools]
        return self._joined[is_thorough]

    def _targets(self, symbols: int) -> Floats:
        """The loss to beat at each size from this one on, if each symbol gains a little."""
        slope = _SLOPE * np.arange(len(self._front))
        targets: Floats = np.exp(np.minimum.accumulate(self._front + slope) - slope)
        return targets[symbols:]

    def _snap(self, entry: Entry, visit: _Visit) -> None:
        """Try the entry with all its exponents as simple as the rows allow."""
        if entry.fit.tape.positions(EXPONENT):
            visit.work += 100_000
            self._try(snap_exponents(entry.fit, 6 * entry.loss / self._rows), visit)

    def _try_edits(self, whole: Draft, edits: Iterable[Edit], count: int, visit: _Visit) -> None:
        shuffled = list(edits)
        visit.rng.shuffle(shuffled)
        drafts = (with_sum(whole, *each) for each in shuffled)
        self._try_some(((normal_form(as_tree(each)), math.inf) for each in drafts), count, visit)

    def _try_some(self, trees: Iterable[tuple[Tree, float]], count: int, visit: _Visit) -> None:
        """Fit the first `count` trees that are new. Each comes with the loss that it promises."""
        goal = len(visit.tried) + count
        for tree, loss in islice(trees, 3 * count):
            self._try(tree, visit, loss)
            if len(visit.tried) >= goal:
                return

    def _try(
        self,
        tree: Tree,
        visit: _Visit,
        expected: float = math.inf,
        passes: int = 12,
        keep: bool = False,
    ) -> Entry | None:
        """Fit a tree. Unless `keep` is set, drop it if it is not new or will not be kept."""
        tape = Tape(tree)
        visit.work += 30_000
        grammar = self._vocabulary.grammar
        if not 0 < tape.symbols <= self._max_symbols or not grammar.allows(tape.depth, tape.functions):
            return None
        loss, tries = visit.tried.get(tape.key) or self._tried.get(tape.key, (math.inf, 0))
        # The same form can have another optimum, from other knots or rates.
        if tries and not keep and (tries > 2 or not expected < 0.99 * loss):
            return None
        # Each parameter fits some noise, as in Akaike's criterion.
        extra = tape.price + 2 * tape.parameters / self._rows + grammar.bias(tape.parameters, tape.symbols)
        bar = math.inf if keep else math.exp(self._bar(tape.symbols) - extra)
        fit = self.sample.fit(tape, passes, bar=bar)
        visit.work += fit.work
        if fit.loss == math.inf:
            return None
        visit.tried[tape.key] = (min(loss, fit.loss), tries + 1)
        if not fit.loss < bar:
            return None
        visit.work += 90_000
        excess = leverage(fit, self._probes) - 2 * tape.parameters
        extra += _LEVERAGE * math.log1p(max(excess, 0.0) / self._rows) if excess < math.inf else 1.0
        scores = self._first_rows.differentiate(tape, fit.constants).values[-1]
        residuals = self._first_rows.residuals(scores)[0]
        entry = Entry(fit, math.log(max(fit.loss, EXACT)) + extra, residuals)
        if tape.functions & WAVES and not shows_its_waves(entry.draft, self.sample):
            return None
        if tape.has_peak and not shows_its_peaks(entry.draft, self.sample):
            return None
        visit.entries.append(entry)
        return entry
