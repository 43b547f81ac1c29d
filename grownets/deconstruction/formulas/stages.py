"""The stages of one output's search: the kind of error, restarts, the teacher and the sizes."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.formulas.archive import EXACT, LAW_LOSS, SHORT, Entry
from grownets.deconstruction.formulas.drafts import Draft, Monomial, call
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.grammar import Grammar
from grownets.deconstruction.formulas.growing import Grower
from grownets.deconstruction.formulas.noise import deviance, is_multiplicative, relative_to
from grownets.deconstruction.formulas.patterns import starts
from grownets.deconstruction.formulas.pool import Vocabulary
from grownets.models.terms import IDENTITY

# The search always goes this far, so that a budget below it only selects from one front. A wide
# table needs room for its linear model, and for so many symbols more.
_MAX_SYMBOLS = 40
_BEYOND_LINEAR = 12
# A larger budget adds so many symbols at a time, each time with the whole work again.
_EXTENSION = 28
# Long formulas grow from short ones, so work on them is lost each time that the short ones
# improve. The first stages expand none of more symbols than these.
_FIRST_LIMIT = 18
_SECOND_LIMIT = 32
# From the linear model, the product of powers, the constant alone, and the linear model again.
_RESTARTS = 4
# Work on longer formulas seldom improves those within this budget, so it is left out.
_SMALL_BUDGET = 12
# Fractions of the work: for a trial of a kind of error, of a power of the target, and a restart.
_PILOT = 0.03
_OUTER_POWER = 0.12
_RESTART = 0.07
# For long formulas, once a short one has stayed the best.
_LAST_LOOK = 0.15
# The fractions of the work at which the stages end.
_FIRST = 0.16
_SHORT_FORMULAS = 0.5
_MEDIUM_FORMULAS = 0.88
# With more rows than this, a teacher gained nothing, even for formulas of 65 symbols.
_MAX_ROWS_TO_TEACH = 576
# Of the real rows' weight. At equal weight, formulas took on the teacher's errors between the rows.
_TAUGHT_WEIGHT = 0.25

Labeller = Callable[[], tuple[Sample, float]]
"""Gives rows that a teacher has labelled, and the teacher's loss on the real ones."""


class Stages:
    """A succession of growers, each of which starts from the front of the last."""

    def __init__(
        self,
        sample: Sample,
        rows: float,
        grammar: Grammar,
        work: float,
        seed: int,
        progress: Callable[[float], None],
    ) -> None:
        self._sample = _prepared(sample)
        self._absolute = self._sample
        self._rows = rows
        self._is_forced = False
        self.pilot: Draft | None = None
        """Under relative error, a formula for the size of each row's target."""
        self._work = work
        self._seed = seed
        self._progress = progress
        self._max_symbols = max(_MAX_SYMBOLS, 2 * len(sample.x) + _BEYOND_LINEAR)
        self._vocabulary = Vocabulary(self._sample, grammar)
        self.grower = self._new_grower(self._sample, rows, self._vocabulary)

    def _new_grower(self, sample: Sample, rows: float, vocabulary: Vocabulary) -> Grower:
        grower = Grower(sample, rows, vocabulary, self._max_symbols, self._work, self._seed)
        grower.add(starts(vocabulary, sample))
        return grower

    def _switch(self, sample: Sample, rows: float, vocabulary: Vocabulary) -> None:
        old = self.grower
        self.grower = Grower(sample, rows, vocabulary, self._max_symbols, self._work, self._seed)
        self.grower.spent = old.spent
        self._take_over(old)

    def _take_over(self, other: Grower) -> None:
        self.grower.work += other.work
        self.grower.add(entry.draft for entry in other.best)

    def _run(self, fraction: float, limit: int = _FIRST_LIMIT) -> None:
        self.grower.run(
            fraction * self._work, limit, lambda work: self._progress(min(work / self._work, 1))
        )

    def choose_error(self, forced: bool) -> None:
        """Grow briefly under absolute and under relative error, and go on with the likelier."""
        self._is_forced = forced
        sample = self._sample
        trial = self._new_grower(relative_to(sample, sample.y), self._rows, self._vocabulary)
        trial.run(_PILOT * self._work, _FIRST_LIMIT)
        self._run(_PILOT)
        self._take_over(trial)
        drafts = (self.grower.champion.draft, trial.champion.draft)
        fits = [sample.evaluate(each) + sample.offsets for each in drafts]
        # The trial was weighted by the targets themselves, so a very small one misleads it.
        better = int(deviance(sample, fits[1], 1) <= deviance(sample, fits[0], 1))
        if forced or (trial.champion.loss >= EXACT and is_multiplicative(sample, fits)):
            self.pilot = drafts[better]
            self._sample = relative_to(sample, fits[better])
            self._switch(self._sample, self._rows, self._vocabulary)

    def _review_error(self) -> None:
        """Go back to absolute error if a better formula now favours it.

        A poor formula's own error is often in proportion to the target, whatever the noise is.
        """
        if self.pilot is None or self._is_forced:
            return
        fitted = self._absolute.evaluate(self.grower.champion.draft) + self._absolute.offsets
        if is_multiplicative(self._absolute, [fitted]):
            return
        self.pilot = None
        self._sample = self._absolute
        self._switch(self._sample, self._rows, self._vocabulary)

    def try_outer_powers(self) -> None:
        """Grow briefly on the target's square and its reciprocal, and take over what is found.

        A root of a sum, or one over a sum, fits badly until the sum is nearly complete.
        """
        sample = self._sample
        champion = self.grower.champion
        is_open = champion.symbols > SHORT and EXACT < champion.loss < 2 * LAW_LOSS
        if not is_open or sample.logistic or sample.offsets.any() or np.mean(sample.y > 0) < 0.98:
            return
        size = np.maximum(sample.y, 3 * math.sqrt(champion.loss))
        for number, power in enumerate((2.0, -1.0, 2.0)):
            # Roots are common in laws, so they get a second trial while no short formula will do.
            if number == 2 and self.grower.champion.symbols <= _FIRST_LIMIT:
                break
            y = size**power
            # These weights make an error count as the one in the target that it stands for.
            changed = replace(sample, y=y / y.mean(), weights=sample.weights * (size / y) ** 2)
            trial = self._new_grower(changed, self._rows, self._vocabulary)
            trial.add(
                _raised(each, power) for each in self.grower.best if each.symbols <= SHORT + 2
            )
            trial.run(_OUTER_POWER * self._work, _FIRST_LIMIT)
            # Half of it is extra, so that the later stages keep their share.
            self.grower.work += trial.work / 2
            self.grower.add(_raised(entry, 1 / power) for entry in trial.best)

    def restart(self) -> None:
        """Grow short formulas afresh several times, and take over the best.

        One search soon settles on one family of forms, and another start may find a better one.
        """
        self._run(_FIRST)
        self._review_error()
        main = self.grower
        champion = main.champion
        if champion.symbols > SHORT and champion.loss > EXACT and not main.is_done:
            constant, *others = islice(starts(self._vocabulary, self._sample), 3)
            for number in range(_RESTARTS):
                trial = main.restart(_FIRST_LIMIT + 2, self._seed + 1 + number)
                trial.add([constant, *others[number % 3 : number % 3 + 1]])
                trial.run(_RESTART * self._work, _FIRST_LIMIT)
                self._take_over(trial)
        self._run(_SHORT_FORMULAS)

    def _consult(self, label: Labeller | None) -> None:
        """Add rows that a teacher has labelled, if the real ones are too few for long formulas."""
        champion = self.grower.champion
        if label is None or self._rows > _MAX_ROWS_TO_TEACH:
            return
        if champion.symbols <= SHORT or champion.loss < EXACT or out_of_time():
            return
        nearby, teacher_loss = label()
        # Between the levels of a designed experiment, a teacher errs more than a formula does.
        is_consistent = nearby.loss(champion.draft) < 1.5 * champion.loss
        if teacher_loss < 0.9 * champion.loss and is_consistent:
            sample = _prepared(_joined(self._sample, nearby))
            vocabulary = Vocabulary(sample, self._vocabulary.grammar)
            self._switch(sample, (1 + _TAUGHT_WEIGHT) * self._rows, vocabulary)

    def finish(self, symbols: int, label: Labeller | None) -> list[Entry]:
        """The front, up to at least so many symbols if more of them help."""
        self._review_error()
        # These stay candidates, so that a larger budget never fits worse.
        entries = [each for each in self.grower.best if each.symbols <= _FIRST_LIMIT]
        if 0 < symbols <= _SMALL_BUDGET:
            return entries
        self._consult(label)
        self._run(_MEDIUM_FORMULAS, _SECOND_LIMIT)
        self._run(1.0, self._max_symbols)
        entries += self.grower.best
        # If the patience ran out, the front should still show what longer formulas gain.
        ended_early = self.grower.work < (_SHORT_FORMULAS + _LAST_LOOK) * self._work
        if ended_early and (symbols > _FIRST_LIMIT or self.grower.champion.symbols > SHORT):
            entries += self._extend(_FIRST_LIMIT, self._max_symbols, _LAST_LOOK)
        while self._max_symbols < symbols:
            size = self._max_symbols
            added = self._extend(size, size + _EXTENSION, 1.0)
            if not added:
                break
            entries += added
        return entries

    def _extend(self, grown: int, max_symbols: int, fraction: float) -> list[Entry]:
        """The best of more than `grown` symbols, after this fraction of the work again."""
        grower = self.grower
        self._max_symbols = max_symbols
        if grower.champion.loss < EXACT:
            return []
        grower.extend(max_symbols, grown)
        grower.run(grower.work + fraction * self._work, max_symbols)
        return [entry for entry in grower.best if entry.symbols > grown]


def _raised(entry: Entry, power: float) -> Draft:
    return (Monomial((call(IDENTITY, *entry.draft, power=power),), 1.0),)


def _prepared(sample: Sample) -> Sample:
    """Shuffled, and rounded so that the last bits, which depend on the units, decide nothing."""
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    # Values far from 0, such as timestamps, keep their differences.
    origins = _single(np.clip(0.0, sample.limits[:, :1], sample.limits[:, 1:]))
    origin = _single(np.clip([0.0], sample.y.min(), sample.y.max()))
    return replace(
        sample,
        x=origins + _single(sample.x - origins),
        limits=origins + _single(sample.limits - origins),
        y=origin + _single(sample.y - origin),
        weights=_single(sample.weights),
        offsets=_single(sample.offsets),
    )


def _single(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)


def _joined(real: Sample, nearby: Sample) -> Sample:
    return replace(
        real,
        x=np.hstack([real.x, nearby.x]),
        y=np.hstack([real.y, nearby.y]),
        weights=np.hstack(
            [
                real.weights / real.weights.sum(),
                _TAUGHT_WEIGHT * nearby.weights / nearby.weights.sum(),
            ]
        ),
        offsets=np.hstack([real.offsets, nearby.offsets]),
    )
