"""One step of the search: edit a formula in several ways, and fit the results."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

from grownets._util.arrays import Ints
from grownets._util.interrupts import out_of_time
from grownets._util.threads import Starter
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
from grownets.deconstruction.formulas.grammar import WAVES, Grammar
from grownets.deconstruction.formulas.growth import Growth
from grownets.deconstruction.formulas.judging import Judge, Verdict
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
# So often, a formula that was expanded before grows from a random cut, which swaps one part.
_SWAPS = 0.8
# Over the rows, at most. An edit starts near its optimum, and a starting formula far from it.
_PASSES = 12
_STARTING_PASSES = 25
# The probes overstate how far new rows stray, so only this part of their leverage is charged.
_LEVERAGE = 0.2


class _Proposal(NamedTuple):
    tape: Tape
    price: float
    bar: float
    earlier_loss: float
    """The least that its form has had."""


def is_thorough(entry: Entry) -> bool:
    return entry.symbols <= SHORT or entry.loss < 5 * LAW_LOSS


class SearchStep:
    """It only reads the archive, so several can take turns. Their finds are merged afterwards."""

    def __init__(self, judge: Judge, grammar: Grammar, archive: Archive, seed: float) -> None:
        self.entries: list[Entry] = []
        self.attempts: Attempts = {}
        self.work = 0.0
        """In about nanoseconds of one core."""
        self._judge = judge
        self._archive = archive
        self._grammar = grammar
        self._rng = Random(seed)
        self._proposals: list[_Proposal] = []

    def add(self, drafts: Iterable[Draft]) -> None:
        """Fit starting formulas with care."""
        for draft in drafts:
            self._propose(normal_form(as_tree(draft)), keep=True)
            for entry in self._fit_now(_STARTING_PASSES):
                self._snap(entry)
            self._fit_now()
            if out_of_time():
                break

    def expand(self, entry: Entry, pool: Pool, chosen: Ints, start: Starter) -> Iterator[None]:
        """Shrink, rewrite and grow the entry. It grows by the `chosen` members of the pool.

        It yields after each long call that it has started, so that others can go on meanwhile.
        """
        rng = self._rng
        sample = self._judge.sample
        thorough = is_thorough(entry)
        parent = entry
        if entry.visits > 0 and entry.prunings and rng.random() < _SWAPS:
            cut = entry.prunings[int(len(entry.prunings) * rng.random() ** 2)]
            self._propose(pruned(entry.fit, cut), keep=True)
            parent = next(iter(self._fit_now()), entry)
        model = Linearization(parent.fit.fitted_tape, sample)
        if parent is entry and not entry.prunings:
            entry.prunings = prunings(model)
        count = _THOROUGH_GROWTHS if thorough else _GROWTHS
        targets = self._archive.targets(parent.symbols)
        growth = Growth(model, pool, chosen, targets, 2 * count, rng, start)
        self.work += model.work + growth.work
        yield
        if entry.visits == 0:
            self._shrink(entry)
        for _ in range(_THOROUGH_MUTATIONS if thorough else min(entry.visits, 1)):
            mutation = rewrites.mutation(entry.draft, len(sample.x), rng)
            self._propose_edits(entry.draft, [mutation], 1)
        self._propose_some(growth.trees(), count)
        yield from self._fit(start, _PASSES)

    def _shrink(self, entry: Entry) -> None:
        self._snap(entry)
        cuts = ((pruned(entry.fit, each), entry.loss + each.rise) for each in entry.prunings)
        self._propose_some(cuts, _PRUNINGS)
        draft = entry.draft
        self.work += 10_000 * entry.symbols
        self._propose_edits(draft, rewrites.contractions(draft), 3)
        self._propose_edits(draft, rewrites.rescalings(draft), 2)
        self._propose_edits(draft, rewrites.freed_exponents(draft), 1)

    def _snap(self, entry: Entry) -> None:
        """Try the entry with all its exponents as simple as the rows allow."""
        if entry.fit.tape.positions(EXPONENT):
            self.work += 80_000
            self._propose(snap_exponents(entry.fit, 6 * entry.loss / self._judge.rows))

    def _propose_edits(self, whole: Draft, edits: Iterable[Edit], count: int) -> None:
        shuffled = list(edits)
        self._rng.shuffle(shuffled)
        drafts = (with_sum(whole, *each) for each in shuffled)
        self.work += 40_000 * min(len(shuffled), count)
        self._propose_some(((normal_form(as_tree(each)), math.inf) for each in drafts), count)

    def _propose_some(self, trees: Iterable[tuple[Tree, float]], count: int) -> None:
        """The first `count` trees that are new. Each comes with the loss that it promises."""
        goal = len(self._proposals) + count
        for tree, loss in islice(trees, 3 * count):
            self._propose(tree, loss)
            if len(self._proposals) >= goal:
                return

    def _propose(self, tree: Tree, expected: float = math.inf, keep: bool = False) -> None:
        """Queue a tree to be fitted. Unless `keep` is set, it must be new and beat a bar."""
        archive = self._archive
        grammar = self._grammar
        tape = Tape(tree)
        self.work += 20_000
        if not 0 < tape.symbols <= archive.max_symbols:
            return
        loss, tries = self._attempts(tape)
        # The same form can have another optimum, from other knots or rates.
        if tries and not keep and (tries > 2 or not expected < 0.99 * loss):
            return
        is_allowed = grammar.allows(tape.depth, tape.functions)
        if not is_allowed or not self._judge.sample.is_regular(tape):
            return
        self.attempts[tape.key] = (min(loss, expected), tries + 1)
        # Each parameter fits some noise, as in Akaike's criterion.
        price = tape.price + 2 * tape.parameters / self._judge.rows
        price += grammar.bias(tape.parameters, tape.symbols)
        bar = math.inf if keep else math.exp(archive.bar(tape.symbols) - price)
        self._proposals.append(_Proposal(tape, price, bar, loss))

    def _attempts(self, tape: Tape) -> tuple[float, int]:
        return self.attempts.get(tape.key) or self._archive.attempts.get(tape.key, (math.inf, 0))

    def _fit_now(self, passes: int = _PASSES) -> list[Entry]:
        """The queued formulas that beat their bars."""
        count = len(self.entries)
        list(self._fit(lambda call: call, passes))
        return self.entries[count:]

    def _fit(self, start: Starter, passes: int) -> Iterator[None]:
        proposals = self._proposals
        if proposals:
            self._proposals = []
            tapes, _, bars, _ = zip(*proposals, strict=True)
            batch = self._judge.batch(tapes, bars, passes)
            wait = start(batch.run)
            yield
            wait()
            self.entries += filter(None, map(self._entry, proposals, batch.verdicts()))

    def _entry(self, proposal: _Proposal, verdict: Verdict) -> Entry | None:
        tape = proposal.tape
        fit = verdict.fit
        self.work += verdict.work
        self.attempts[tape.key] = (min(proposal.earlier_loss, fit.loss), self._attempts(tape)[1])
        if not fit.loss < proposal.bar:
            return None
        self.work += 25_000
        excess = max(verdict.leverage - 2 * tape.parameters, 0.0)
        risk = _LEVERAGE * math.log1p(excess / self._judge.rows) if excess < math.inf else 1.0
        if fit.loss > EXACT:
            expected = 2 * tape.parameters / self._judge.rows
            risk += max(math.log1p(verdict.optimism / fit.loss) - expected, 0.0)
        score = math.log(max(fit.loss, EXACT)) + proposal.price + risk
        entry = Entry(fit, tape.symbols, fit.loss, score, risk, verdict.residuals)
        if tape.functions & WAVES and not shows_its_waves(entry.draft, self._judge.sample):
            return None
        if tape.has_peak and not shows_its_peaks(entry.draft, self._judge.sample):
            return None
        return entry
