"""The search for one output: keep the best formulas of each size, and expand them in turn."""

import math
from collections.abc import Callable, Iterable
from copy import copy
from itertools import zip_longest

import numpy as np

from grownets._util.arrays import Ints
from grownets._util.garbage import collector_paused
from grownets._util.interrupts import out_of_time
from grownets._util.threads import Starter, side_threads
from grownets.deconstruction.formulas import rewrites
from grownets.deconstruction.formulas.archive import EXACT, LAW_LOSS, Archive, Entry
from grownets.deconstruction.formulas.drafts import Draft
from grownets.deconstruction.formulas.expansion import SearchStep, is_thorough
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.judging import Judge
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.patterns import patterns, wave_starts
from grownets.deconstruction.formulas.pool import Vocabulary
from grownets.optim.model_selection import pareto_front

_ROUND = 4
"""Expansions that are chosen and merged together, so that their fits can run beside them."""
# An expansion tries the basic members and so many others, so that it is quick and differs from
# the last one.
_DRAWN = 80
_THOROUGH_DRAWN = 220
# Random members are made so many at a time, and so many times.
_BATCH = 80
_BATCHES = 5
# In choosing what to expand, each of these counts as one more expansion at that size: being so
# far behind the front, in the logarithm of the loss; and two thirds of an earlier expansion.
_EXCESS = 0.015
_VISIT = 1.5
# Shorter formulas are soon exhausted and longer ones fewer people want, so both get less work.
_FULL_EFFORT_SYMBOLS = (10, 30)
# However little work is allowed, a champion must outlast the first pools and some expansions.
_MIN_PATIENCE = 1.2e8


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
        self._rng = np.random.default_rng(seed)
        self._judge = Judge(sample, rows, self._rng)
        self._vocabulary = vocabulary
        self._patterns = vocabulary.pool([])
        self._parts = self._patterns
        self._random = self._patterns
        self._pool = vocabulary.basics
        """The basic members, then the patterns, the parts and the random ones."""
        self._makes_pools = True
        self._expansions = 0
        self._start(max_symbols, patience)

    def _start(self, max_symbols: int, patience: float) -> None:
        self.work = 0.0
        self.spent = [0] * (max_symbols + 1)
        """The expansions so far, at each size."""
        self._archive = Archive(max_symbols)
        self._patience = patience
        self._patience_ends = math.inf
        self._record = math.inf

    @property
    def best(self) -> list[Entry]:
        """The best for their symbols, and those that are best for their parameters."""
        bias = self._vocabulary.grammar.bias
        entries = self._archive.entries
        by_symbols = pareto_front(
            entries,
            lambda each: each.symbols,
            # Some leniency fills the sizes at which nothing quite pays its price.
            lambda each: each.score - 0.005 * each.symbols,
        )
        by_parameters = pareto_front(
            entries,
            lambda each: each.fit.tape.parameters,
            lambda each: each.score - bias(each.fit.tape.parameters, each.symbols),
        )
        return list(dict.fromkeys(by_symbols + by_parameters))

    @property
    def champion(self) -> Entry:
        """The best by the Bayesian information criterion."""
        return min(self._archive.leaders, key=self._criterion)

    @property
    def is_done(self) -> bool:
        """Whether the champion has outlasted the patience."""
        return self.work >= self._patience_ends

    def _criterion(self, entry: Entry) -> float:
        rows = self._judge.rows
        return entry.score + entry.symbols * math.log(rows + 1) / rows

    def restart(self, max_symbols: int, seed: int) -> "Grower":
        """An empty grower with this one's pool, which it leaves as it is."""
        new = copy(self)
        new._rng = np.random.default_rng(seed)
        new._makes_pools = False
        new._parts = self._vocabulary.pool([])
        new._join_pools()
        new._start(max_symbols, math.inf)
        return new

    def add(self, drafts: Iterable[Draft]) -> None:
        """Fit these with care, and keep those that are good."""
        expansion = self._expansion(0)
        expansion.add(drafts)
        self._merge(expansion)
        if expansion.entries:
            self._renew_patience()

    def extend(self, max_symbols: int, grown: int) -> None:
        """Go on with formulas of more than `grown` symbols."""
        self._archive.extend(max_symbols)
        self._patience_ends = math.inf
        self._patience = math.inf
        # The sizes near the old limit get another turn, to grow past it.
        self.spent = [100 * (size < grown - 8) for size in range(max_symbols + 1)]

    def run(self, work: float, limit: int, progress: Callable[[float], None] | None = None) -> None:
        """Expand formulas of up to `limit` symbols until `self.work` reaches `work`."""
        with side_threads() as start, collector_paused(), np.errstate(all="ignore"):
            while self.work < work and not self.is_done and not out_of_time():
                if self._makes_pools:
                    self._refresh_pools()
                chosen = self._choose(limit)
                if not chosen:
                    break
                self._expand(chosen, start)
                self._renew_patience()
                if progress is not None:
                    progress(self.work)

    def _expand(self, entries: list[Entry], start: Starter) -> None:
        """The expansions take turns, so that Python has work while kernels run on another core."""
        expansions = [self._expansion(self._rng.random()) for _ in entries]
        steps = [
            expansion.expand(entry, self._pool, self._draw_members(entry), start)
            for expansion, entry in zip(expansions, entries, strict=True)
        ]
        list(zip_longest(*steps))
        for entry in entries:
            entry.visits += 1
            self.spent[entry.symbols] += 1
        for expansion in expansions:
            self._merge(expansion)
        self._expansions += _ROUND

    def _expansion(self, seed: float) -> SearchStep:
        return SearchStep(self._judge, self._vocabulary.grammar, self._archive, seed)

    def _merge(self, expansion: SearchStep) -> None:
        self.work += expansion.work
        self._archive.merge(expansion.entries, expansion.attempts)

    def _renew_patience(self) -> None:
        champion = self.champion
        if self._criterion(champion) < self._record - 1 / self._judge.rows:
            self._record = self._criterion(champion)
            # There are few short formulas, so one that is not soon beaten will not be.
            wait = 0.04 + (champion.symbols / 20) ** 2
            self._patience_ends = self.work + max(wait * self._patience, _MIN_PATIENCE)

    def _draw_members(self, entry: Entry) -> Ints:
        """The basic members, and some others. The patterns and parts are likelier to be drawn."""
        basics = len(self._vocabulary.basics.members)
        keys = self._rng.random(len(self._pool.members))
        keys[:basics] = 0.0
        keys[basics : len(keys) - len(self._random.members)] /= _BATCHES
        count = basics + (_THOROUGH_DRAWN if is_thorough(entry) else _DRAWN)
        return np.sort(keys.argsort()[:count])

    def _refresh_pools(self) -> None:
        """Each pool takes as long to make as a few expansions, so they are spread among them."""
        vocabulary = self._vocabulary
        done = self._expansions
        work = self.work
        if done % 16 == 0 and done < 16 * _BATCHES:
            self._random = self._random.joined(vocabulary.random_pool(_BATCH, self._rng))
            self.work += 1e7
        if done % 48 == 24:
            drafts = [entry.draft for entry in self._archive.leaders]
            found = rewrites.parts(drafts, self._parts.members)
            drawn = self._rng.permutation(len(found))[:_BATCH]
            self._parts = vocabulary.pool(found[at] for at in drawn)
            self.work += 1e7
        if done in (0, 16, 56, 160):
            # Later residuals are smaller, but a curve may have taken most of a slow wave.
            entry = self.champion if done else self._archive.leaders[0]
            found = patterns(
                Linearization(entry.fit.fitted_tape, self._judge.sample), vocabulary, self._rng
            )
            self._patterns = vocabulary.pool([*found, *self._patterns.members[:48]])
            self.work += 1.5e7
            if not done and self.work < 0.1 * self._patience:
                self.add(wave_starts(found, vocabulary))
        if self.work > work:
            self._join_pools()

    def _join_pools(self) -> None:
        self._pool = self._vocabulary.basics.joined(self._patterns, self._parts, self._random)

    def _choose(self, limit: int) -> list[Entry]:
        """The entries nearest the front, of the sizes that have had least of their share."""
        champion = self.champion
        if champion.loss < EXACT:
            limit = champion.symbols
            if champion.visits > 3:
                return []
        shortest, longest = _FULL_EFFORT_SYMBOLS
        front = self._archive.front

        def urgency(entry: Entry) -> float:
            size = entry.symbols
            share = min(1.0, size / shortest, (longest / size) ** 2)
            excess = (entry.score - front[size]) / _EXCESS
            return (self.spent[size] + 0.5) / share + _VISIT * entry.visits + excess

        best = [min(kept, key=urgency) for kept in self._archive.kept[: limit + 1] if kept]
        best.sort(key=urgency)
        if not champion.visits and champion.symbols <= limit and champion.loss < LAW_LOSS:
            # Near a law, one lineage matters far more than the rest of the front.
            best = list(dict.fromkeys([champion, *best]))
        return best[:_ROUND]
