"""The search for one output: keep the best formulas of each size, and expand them in turn."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets._util.threads import map_threads
from grownets.deconstruction.formulas import rewrites
from grownets.deconstruction.formulas.drafts import Draft, identities, simplify
from grownets.deconstruction.formulas.fitting import Fit, Sample, Tape
from grownets.deconstruction.formulas.grammar import price
from grownets.deconstruction.formulas.growth import Linearization, Proposal
from grownets.deconstruction.formulas.leverage import leverage, make_probes
from grownets.deconstruction.formulas.patterns import patterns, shows_its_waves, starts, wave_starts
from grownets.deconstruction.formulas.pool import Vocabulary
from grownets.deconstruction.formulas.snapping import snap_exponents
from grownets.models.terms import COS, SIN

# The counts below were tried at half and double on concrete and airfoil, and mattered little.
_WIDTH = 3
"""Formulas kept of each size."""
_ROUND = 2
"""Expansions that run side by side. It is fixed, so that the threads do not change the result."""
_GROWTHS = 7
_PRUNINGS = 3
_MUTATIONS = 3
_RANDOM_POOLS = 10
_RANDOM_POOL_SIZE = 96
# In choosing what to expand, each of these counts as one more expansion at that size: being so
# far behind the front, in the logarithm of the loss; and two thirds of an earlier expansion.
_EXCESS = 0.015
_VISIT = 1.5
# Until each fraction of the work is done, no formula of more symbols is expanded. Long ones grow
# from short ones, so work on them is lost each time that the short ones improve.
_LIMITS = ((0.3, 18), (0.72, 32))
# Longer formulas, which fewer people want, get fewer expansions.
_FULL_EFFORT_SYMBOLS = 30
# What each further symbol is expected to gain, where the front does not say.
_SLOPE = 0.01
# The probes overstate how far new rows stray, so only this part of their leverage is charged.
_LEVERAGE = 0.2
LAW_LOSS = 0.002
"""A loss below this suggests that the rows follow a law."""
EXACT = 1e-12
"""A loss below this is rounding: the scaled rows have single precision."""


@dataclass(eq=False)
class Entry:
    """A fitted formula."""

    fit: Fit
    symbols: int
    loss: float
    score: float
    """The logarithm of the loss, plus the prices of the parameters and the form."""
    visits: int = 0

    @cached_property
    def draft(self) -> Draft:
        return self.fit.draft


@dataclass
class _Visit:
    """What one expansion finds. It is merged once its round is over."""

    rng: np.random.Generator
    known: set[int] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)
    tried: dict[tuple[int, ...], tuple[float, int]] = field(default_factory=dict)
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
        self._grammar = vocabulary.grammar
        self._max_symbols = max_symbols
        self._rng = np.random.default_rng(seed)
        self._kept: list[list[Entry]] = [[] for _ in range(max_symbols + 1)]
        self._spent = [0] * (max_symbols + 1)
        self._tried: dict[tuple[int, ...], tuple[float, int]] = {}
        self._front = np.full(max_symbols + 1, np.inf)
        self._gaps = np.zeros(max_symbols + 1)
        self._vocabulary = vocabulary
        self._patterns = vocabulary.pool([])
        self._probes = make_probes(sample, self._rng)
        self._rounds = 0
        self.add(starts(vocabulary, sample))

    @property
    def entries(self) -> list[Entry]:
        return [entry for kept in self._kept for entry in kept]

    @property
    def champion(self) -> Entry:
        """The best by the Bayesian information criterion."""
        return min(self.entries, key=self._criterion)

    def _criterion(self, entry: Entry) -> float:
        return entry.score + entry.symbols * math.log(self._rows + 1) / self._rows

    def add(self, drafts: Iterable[Draft]) -> None:
        """Fit these with care, and keep those that are good."""
        visit = _Visit(self._rng)
        for draft in drafts:
            entry = self._try(draft, visit, passes=25, keep=True)
            if entry is not None:
                self._snap(entry, visit)
            if out_of_time():
                break
        self._merge(visit)

    def extend(self, max_symbols: int) -> None:
        """Allow larger formulas."""
        more = max_symbols - self._max_symbols
        self._max_symbols = max_symbols
        self._patience_ends = math.inf
        self._kept += [[] for _ in range(more)]
        # The sizes near the old limit get another turn, to grow past it.
        self._spent = [spent + 100 for spent in self._spent[:-8]] + [0] * (8 + more)
        self._front = np.pad(self._front, (0, more), mode="edge")
        self._gaps = np.pad(self._gaps, (0, more), mode="edge")

    def run(self, work: float, progress: Callable[[float], None]) -> None:
        """Expand formulas until `self.work` reaches `work`. `progress` is told how far it is."""
        while self.work < min(work, self._patience_ends) and not out_of_time():
            self._refresh_pools()
            chosen = self._choose()
            if not chosen:
                break
            jobs = list(zip(chosen, self._rng.spawn(len(chosen)), strict=True))
            for visit in map_threads(lambda job: self._expand(*job), jobs):
                self._merge(visit)
            for entry in chosen:
                entry.visits += 1
                self._spent[entry.symbols] += 1
            champion = self.champion
            if self._criterion(champion) < self._record - 1 / self._rows:
                self._record = self._criterion(champion)
                # There are few short formulas, so one that is not soon beaten will not be.
                wait = 0.04 + (champion.symbols / 20) ** 2
                self._patience_ends = self.work + wait * self._patience
            progress(self.work)

    def _refresh_pools(self) -> None:
        self._rounds += 1
        vocabulary = self._vocabulary
        if len(vocabulary.random_pools) < min(1 + self._rounds * _ROUND // 12, _RANDOM_POOLS):
            vocabulary.add_random_pool(_RANDOM_POOL_SIZE)
            self.work += 1e7
        if self._rounds in (1, 16 // _ROUND, 56 // _ROUND, 160 // _ROUND):
            with np.errstate(all="ignore"):
                # Later residuals are smaller, but a curve may have taken most of a slow wave.
                entry = self.entries[0] if self._rounds == 1 else self.champion
                model = Linearization(entry.draft, self.sample)
                found = patterns(model, vocabulary, self._rng)
            self._patterns = vocabulary.pool([*found, *self._patterns.members[:48]])
            self.work += 1.5e7
            if self._rounds == 1 and self.work < 0.1 * self._patience:
                self.add(wave_starts(found, vocabulary))

    def _choose(self) -> list[Entry]:
        """The entries nearest the front, of the sizes that have had least of their share."""
        done = self.work / self._patience
        limit = next((size for until, size in _LIMITS if done < until), self._max_symbols)
        if self.champion.loss < EXACT:
            limit = self.champion.symbols
            if self.champion.visits > 3:
                return []
        front = self._front.tolist()

        def urgency(entry: Entry) -> float:
            share = min(1.0, (_FULL_EFFORT_SYMBOLS / entry.symbols) ** 2)
            excess = (entry.score - front[entry.symbols]) / _EXCESS
            return float(
                (self._spent[entry.symbols] + 0.5) / share + _VISIT * entry.visits + excess
            )

        best = [min(kept, key=urgency) for kept in self._kept[: limit + 1] if kept]
        best.sort(key=urgency)
        champion = self.champion
        if not champion.visits and champion.symbols <= limit and champion.loss < LAW_LOSS:
            # Near a law, one lineage matters far more than the rest of the front.
            best = list(dict.fromkeys([champion, *best]))
        return best[:_ROUND]

    def _merge(self, visit: _Visit) -> None:
        self.work += visit.work
        self._tried.update(visit.tried)
        for entry in visit.entries:
            kept = self._kept[entry.symbols]
            # An equal loss marks the same function in another form.
            twins = [
                old for old in kept if old.fit.tape.key == entry.fit.tape.key or _is_tie(old, entry)
            ]
            if all(entry.score < old.score for old in twins):
                entry.visits = max((old.visits for old in twins if _is_tie(old, entry)), default=0)
                kept[:] = [old for old in kept if old not in twins]
                kept.append(entry)
                kept.sort(key=lambda each: each.score)
                del kept[_WIDTH:]
        scores = [kept[0].score if kept else np.inf for kept in self._kept]
        self._front = np.minimum.accumulate(scores)
        # A rival is worth keeping if it is about as good as the front is a few symbols earlier.
        front = self._front.clip(max=1e3)
        self._gaps = (np.pad(front, (3, 0), mode="edge")[:-3] - front).clip(0.02, 0.5)

    def _expand(self, entry: Entry, rng: np.random.Generator) -> _Visit:
        visit = _Visit(rng, identities(entry.draft))
        with np.errstate(all="ignore"):
            model = Linearization(entry.draft, self.sample)
            prunings = rewrites.prunings(model)
            if entry.visits == 0:
                self._snap(entry, visit)
                self._try_some(prunings, _PRUNINGS, visit)
                self._try_random(list(rewrites.contractions(entry.draft)), 3, visit)
                self._try_random(list(rewrites.rescalings(entry.draft)), 2, visit)
                self._try_random(list(rewrites.freed_exponents(entry.draft)), 1, visit)
            columns = len(self.sample.x)
            count = _MUTATIONS if entry.visits or entry.symbols < 14 else 1
            mutations = [rewrites.mutation(entry.draft, columns, rng) for _ in range(count)]
            self._try_random(mutations, count, visit)
            if entry.visits > 0 and prunings and rng.random() < 0.7:
                # Growing back from a random cut swaps one part for another.
                cut = prunings[int(len(prunings) * rng.random() ** 2)]
                smaller = self._try(cut.draft, visit, keep=True)
                if smaller is not None:
                    visit.work += model.work
                    visit.known |= identities(smaller.draft)
                    model = Linearization(smaller.draft, self.sample)
            if model.tape.symbols < self._max_symbols:
                random = self._vocabulary.random_pools
                pools = [self._vocabulary.basics, self._patterns, random[rng.integers(len(random))]]
                proposals = model.grow(pools, self._targets(model.tape.symbols), rng)
                self._try_some(proposals, _GROWTHS, visit)
        visit.work += model.work
        return visit

    def _targets(self, symbols: int) -> Floats:
        """The loss to beat at each size from this one on, if each symbol gains a little."""
        slope = _SLOPE * np.arange(len(self._front))
        targets = np.exp(np.minimum.accumulate(self._front + slope) - slope)
        return np.append(targets[symbols:], 0.0)

    def _snap(self, entry: Entry, visit: _Visit) -> None:
        """Try the entry with all its exponents as simple as the rows allow."""
        if entry.fit.tape.exponents:
            visit.work += 100_000
            self._try(snap_exponents(entry.fit, 6 * entry.loss / self._rows), visit)

    def _try_random(self, drafts: list[Draft], count: int, visit: _Visit) -> None:
        order = visit.rng.permutation(len(drafts))
        self._try_some((Proposal(drafts[at], math.inf) for at in order), count, visit)

    def _try_some(self, proposals: Iterable[Proposal], count: int, visit: _Visit) -> None:
        """Fit the first `count` proposals that are new."""
        goal = len(visit.tried) + count
        for draft, loss in islice(proposals, 3 * count):
            self._try(draft, visit, loss)
            if len(visit.tried) >= goal:
                return

    def _try(
        self,
        draft: Draft,
        visit: _Visit,
        expected: float = math.inf,
        passes: int = 12,
        keep: bool = False,
    ) -> Entry | None:
        """Fit a draft. Unless `keep` is set, drop it if it is not new or will not be kept."""
        simple = simplify(draft, visit.known)
        if not simple:
            return None
        tape = Tape(simple)
        visit.work += 30_000 + 3_500 * len(tape.values)
        if tape.symbols > self._max_symbols or not self._grammar.allows(tape):
            return None
        loss, tries = visit.tried.get(tape.key) or self._tried.get(tape.key, (math.inf, 0))
        # The same form can have another optimum, from other knots or rates.
        if tries and not keep and (tries > 2 or not expected < 0.99 * loss):
            return None
        # Each parameter fits some noise, as in Akaike's criterion.
        extra = price(tape) + 2 * tape.parameters / self._rows
        kept = self._kept[tape.symbols]
        bar = min(
            kept[-1].score if len(kept) == _WIDTH else math.inf,
            self._front[tape.symbols] + self._gaps[tape.symbols],
        )
        bar = math.inf if keep else math.exp(bar - extra)
        fit = self.sample.fit(tape, passes, bar=bar)
        visit.work += fit.work
        if fit.loss == math.inf:
            return None
        visit.tried[tape.key] = (min(loss, fit.loss), tries + 1)
        if not fit.loss < bar:
            return None
        visit.work += 70_000
        excess = leverage(fit, self._probes) - 2 * tape.parameters
        extra += _LEVERAGE * math.log1p(max(excess, 0.0) / self._rows) if excess < math.inf else 1.0
        entry = _entry(fit, extra)
        has_wave = SIN in tape.functions or COS in tape.functions
        if has_wave and not shows_its_waves(entry.draft, self.sample):
            return None
        visit.entries.append(entry)
        return entry


def _entry(fit: Fit, extra: float) -> Entry:
    tape = fit.tape
    score = math.log(max(fit.loss, EXACT)) + extra
    return Entry(fit, tape.symbols, fit.loss, score)


def _is_tie(first: Entry, second: Entry) -> bool:
    return abs(first.loss - second.loss) < 3e-4 * first.loss
