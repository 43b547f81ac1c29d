"""One step of the search: edit a formula in several ways, and fit the results."""

import math
from collections.abc import Iterable
from itertools import islice
from random import Random

import numpy as np

from grownets._util.arrays import Ints
from grownets.deconstruction.formulas import rewrites
from grownets.deconstruction.formulas.archive import (
    EXACT,
    LAW_LOSS,
    SHORT,
    Archive,
    Attempts,
    Entry,
)
from grownets.deconstruction.formulas.drafts import Draft, Edit, with_sum
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.grammar import WAVES, Grammar
from grownets.deconstruction.formulas.growth import growths
from grownets.deconstruction.formulas.leverage import leverage, make_probes
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.patterns import shows_its_peaks, shows_its_waves
from grownets.deconstruction.formulas.pool import Pool
from grownets.deconstruction.formulas.prunings import pruned, prunings
from grownets.deconstruction.formulas.snapping import snap_exponents
from grownets.deconstruction.formulas.tapes import EXPONENT, Tape
from grownets.deconstruction.formulas.trees import Tree, as_tree, normal_form

# The edits of each kind that an expansion fits. On hard tables, those after these gained less than
# half as much for their time.
_GROWTHS = 4
_PRUNINGS = 3
# A short formula is cheap to fit, and near a law one edit can finish it. Those get more.
_THOROUGH_GROWTHS = 7
_THOROUGH_MUTATIONS = 3
# Enough to tell a variant from another form.
_COMPARED_ROWS = 192
# The probes overstate how far new rows stray, so only this part of their leverage is charged.
_LEVERAGE = 0.2


class Judge:
    """What formulas are scored on. `rows` is how many independent rows the sample has."""

    def __init__(
        self, sample: Sample, rows: float, grammar: Grammar, rng: np.random.Generator
    ) -> None:
        self.sample = sample
        self.rows = rows
        self.grammar = grammar
        self.first_rows = sample.take(np.arange(min(len(sample), _COMPARED_ROWS)))
        self.probes = make_probes(sample, rng)


def is_thorough(entry: Entry) -> bool:
    return entry.symbols <= SHORT or entry.loss < 5 * LAW_LOSS


class Expansion:
    """It only reads the archive, so several can run at once. Their finds are merged afterwards."""

    def __init__(self, judge: Judge, archive: Archive, seed: float) -> None:
        self.entries: list[Entry] = []
        self.attempts: Attempts = {}
        self.work = 0.0
        self._judge = judge
        self._archive = archive
        self._rng = Random(seed)

    def add(self, draft: Draft) -> None:
        """Fit a starting formula with care."""
        entry = self._try(normal_form(as_tree(draft)), passes=25, keep=True)
        if entry is not None:
            self._snap(entry)

    def expand(self, entry: Entry, pool: Pool, chosen: Ints) -> None:
        """Shrink, rewrite and grow the entry. It grows by the `chosen` members of the pool."""
        rng = self._rng
        sample = self._judge.sample
        thorough = is_thorough(entry)
        model = None
        if entry.visits == 0 or not entry.prunings:
            model = Linearization(entry.tape, sample)
            entry.prunings = prunings(model)
        if entry.visits == 0:
            self._shrink(entry)
        for _ in range(_THOROUGH_MUTATIONS if thorough else min(entry.visits, 1)):
            self._try_edits(entry.draft, [rewrites.mutation(entry.draft, len(sample.x), rng)], 1)
        if entry.visits > 0 and entry.prunings and rng.random() < 0.8:
            # Growing back from a random cut swaps one part for another.
            cut = entry.prunings[int(len(entry.prunings) * rng.random() ** 2)]
            smaller = self._try(pruned(entry.fit, cut), keep=True)
            if smaller is not None:
                entry = smaller
                model = None
        model = model or Linearization(entry.tape, sample)
        if entry.symbols < self._archive.max_symbols:
            count = _THOROUGH_GROWTHS if thorough else _GROWTHS
            targets = self._archive.targets(entry.symbols)
            self._try_some(growths(model, pool, chosen, targets, 2 * count, rng), count)
        self.work += model.work

    def _shrink(self, entry: Entry) -> None:
        self._snap(entry)
        cuts = ((pruned(entry.fit, each), entry.loss + each.rise) for each in entry.prunings)
        self._try_some(cuts, _PRUNINGS)
        draft = entry.draft
        self.work += 10_000 * entry.symbols
        self._try_edits(draft, rewrites.contractions(draft), 3)
        self._try_edits(draft, rewrites.rescalings(draft), 2)
        self._try_edits(draft, rewrites.freed_exponents(draft), 1)

    def _snap(self, entry: Entry) -> None:
        """Try the entry with all its exponents as simple as the rows allow."""
        if entry.fit.tape.positions(EXPONENT):
            self.work += 80_000
            self._try(snap_exponents(entry.fit, 6 * entry.loss / self._judge.rows))

    def _try_edits(self, whole: Draft, edits: Iterable[Edit], count: int) -> None:
        shuffled = list(edits)
        self._rng.shuffle(shuffled)
        drafts = (with_sum(whole, *each) for each in shuffled)
        self.work += 40_000 * min(len(shuffled), count)
        self._try_some(((normal_form(as_tree(each)), math.inf) for each in drafts), count)

    def _try_some(self, trees: Iterable[tuple[Tree, float]], count: int) -> None:
        """Fit the first `count` trees that are new. Each comes with the loss that it promises."""
        goal = len(self.attempts) + count
        for tree, loss in islice(trees, 3 * count):
            self._try(tree, loss)
            if len(self.attempts) >= goal:
                return

    def _try(
        self, tree: Tree, expected: float = math.inf, passes: int = 12, keep: bool = False
    ) -> Entry | None:
        """Fit a tree. Unless `keep` is set, drop it if it is not new or will not be kept."""
        judge = self._judge
        archive = self._archive
        tape = Tape(tree)
        self.work += 20_000
        if not 0 < tape.symbols <= archive.max_symbols:
            return None
        if not judge.grammar.allows(tape.depth, tape.functions):
            return None
        loss, tries = self.attempts.get(tape.key) or archive.attempts.get(tape.key, (math.inf, 0))
        # The same form can have another optimum, from other knots or rates.
        if tries and not keep and (tries > 2 or not expected < 0.99 * loss):
            return None
        # Each parameter fits some noise, as in Akaike's criterion.
        extra = tape.price + 2 * tape.parameters / judge.rows
        extra += judge.grammar.bias(tape.parameters, tape.symbols)
        bar = math.inf if keep else math.exp(archive.bar(tape.symbols) - extra)
        fit = judge.sample.fit(tape, passes, bar=bar)
        self.work += fit.work
        if fit.loss == math.inf:
            return None
        self.attempts[tape.key] = (min(loss, fit.loss), tries + 1)
        if not fit.loss < bar:
            return None
        self.work += 25_000
        scores = judge.first_rows.differentiate(tape, fit.constants).values[-1]
        residuals = judge.first_rows.residuals(scores)[0]
        score = math.log(max(fit.loss, EXACT)) + extra
        entry = Entry(fit, tape.symbols, fit.loss, score, residuals)
        if archive.is_outdone(entry):
            return entry
        self.work += 60_000
        excess = leverage(fit, judge.probes) - 2 * tape.parameters
        entry.score += (
            _LEVERAGE * math.log1p(max(excess, 0) / judge.rows) if excess < math.inf else 1
        )
        if tape.functions & WAVES and not shows_its_waves(entry.draft, judge.sample):
            return None
        if tape.has_peak and not shows_its_peaks(entry.draft, judge.sample):
            return None
        self.entries.append(entry)
        return entry
