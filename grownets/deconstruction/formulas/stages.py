"""The stages of one output's search: choosing the kind of error, and learning from a teacher."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import out_of_time
from grownets.deconstruction.formulas.drafts import Draft, Monomial, call
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.grammar import Grammar
from grownets.deconstruction.formulas.growing import EXACT, LAW_LOSS, Entry, Grower
from grownets.deconstruction.formulas.pool import Vocabulary
from grownets.models.terms import IDENTITY
from grownets.optim.model_selection import pareto_front

MAX_SYMBOLS = 64
"""The search always goes this far, so that a budget below it only selects from one front."""

# Fractions of the work: for each trial of a kind of error, before the teacher is asked, and
# before it is asked whether the formulas have overtaken the teacher.
_PILOT = 0.03
_UNTAUGHT = 0.25
_REVIEW = 0.6
# For each trial on a power of the target.
_OUTER_POWER = 0.06
# A formula this short has too little freedom to fit noise, and needs no teacher.
_SHORT = 8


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
        self._vocabulary = Vocabulary(self._sample, grammar, seed)
        self.grower = self._new_grower(self._sample, rows, self._vocabulary)
        self.teacher_ratio = 1.0
        """The teacher's loss over the best formula's, if the teacher was used to the end."""

    def _new_grower(self, sample: Sample, rows: float, vocabulary: Vocabulary) -> Grower:
        return Grower(sample, rows, vocabulary, MAX_SYMBOLS, self._work, self._seed)

    def _switch(self, sample: Sample, rows: float, vocabulary: Vocabulary) -> None:
        old = self.grower
        self.grower = self._new_grower(sample, rows, vocabulary)
        self.grower.work += old.work
        self.grower.add(entry.draft for entry in best_entries(old.entries))

    def _run(self, fraction: float) -> None:
        self.grower.run(
            fraction * self._work, lambda work: self._progress(min(work / self._work, 1))
        )

    def choose_error(self, forced: bool) -> None:
        """Grow briefly under absolute and under relative error, and go on with the likelier."""
        self._is_forced = forced
        sample = self._sample
        trial = self._new_grower(relative_to(sample, sample.y), self._rows, self._vocabulary)
        trial.run(_PILOT * self._work, lambda _: None)
        pilot = trial.champion.draft
        self._run(_PILOT)
        self.grower.work += trial.work
        self.grower.add(entry.draft for entry in best_entries(trial.entries))
        fits = [
            sample.evaluate(each) + sample.offsets for each in (self.grower.champion.draft, pilot)
        ]
        if not forced and (trial.champion.loss < EXACT or not _is_multiplicative(sample, *fits)):
            return
        self.pilot = pilot
        self._sample = relative_to(sample, fits[1])
        self._switch(self._sample, self._rows, self._vocabulary)

    def _review_error(self) -> bool:
        """Go back to absolute error if a better formula now favours it, and say so.

        A poor formula's own error is often in proportion to the target, whatever the noise is.
        """
        if self.pilot is None or self._is_forced:
            return False
        fitted = self._absolute.evaluate(self.grower.champion.draft) + self._absolute.offsets
        if _is_multiplicative(self._absolute, fitted, fitted):
            return False
        self.pilot = None
        self._sample = self._absolute
        self._switch(self._sample, self._rows, self._vocabulary)
        return True

    def try_outer_powers(self) -> None:
        """Grow briefly on the target's square and its reciprocal, and take over what is found.

        A root of a sum, or one over a sum, fits badly until the sum is nearly complete.
        """
        self._run(_UNTAUGHT)
        self._review_error()
        sample = self._sample
        champion = self.grower.champion
        is_open = champion.symbols > _SHORT and EXACT < champion.loss < 10 * LAW_LOSS
        if not is_open or sample.logistic or sample.offsets.any() or np.mean(sample.y > 0) < 0.98:
            return
        size = np.maximum(sample.y, 3 * math.sqrt(champion.loss))
        for power in (2.0, -1.0):
            y = size**power
            # These weights make an error count as the one in the target that it stands for.
            changed = replace(sample, y=y / y.mean(), weights=sample.weights * (size / y) ** 2)
            trial = self._new_grower(changed, self._rows, self._vocabulary)
            trial.run(_OUTER_POWER * self._work, lambda _: None)
            self.grower.work += trial.work
            self.grower.add(
                (Monomial((call(IDENTITY, *entry.draft, power=1 / power),), 1.0),)
                for entry in best_entries(trial.entries)
            )

    def learn_from(self, label: Callable[[], tuple[Sample, float]]) -> None:
        """Add rows that a teacher has labelled, for as long as it fits better than the formulas.

        `label` gives those rows, and the teacher's loss on the real ones.
        """
        self._run(_UNTAUGHT)
        champion = self.grower.champion
        if champion.symbols <= _SHORT or champion.loss < EXACT or out_of_time():
            return
        nearby, teacher_loss = label()
        # Between the levels of a designed experiment, a teacher errs more than a formula does.
        is_consistent = nearby.loss(champion.draft) < 1.5 * champion.loss
        if not (teacher_loss < 0.9 * champion.loss and is_consistent):
            return
        sample = _prepared(_joined(self._sample, nearby))
        vocabulary = Vocabulary(sample, self._vocabulary.grammar, self._seed)
        self._switch(sample, 2 * self._rows, vocabulary)
        self._run(_REVIEW)
        loss = self._sample.loss(self.grower.champion.draft)
        if teacher_loss < loss:
            self.teacher_ratio = teacher_loss / loss
        else:
            self._switch(self._sample, self._rows, self._vocabulary)

    def finish(self, symbols: int) -> list[Entry]:
        """The front, up to at least so many symbols if more of them help."""
        self._run(1.0)
        if self._review_error():
            self._run(self.grower.work / self._work + 0.1)
        grower = self.grower
        entries = best_entries(grower.entries)
        size = MAX_SYMBOLS
        while size < symbols and grower.champion.loss > EXACT:
            # The smaller formulas stay as they were found, so a larger budget never fits worse.
            grower.extend(size + MAX_SYMBOLS // 2)
            grower.run(grower.work + self._work, lambda _: None)
            added = [entry for entry in best_entries(grower.entries) if entry.symbols > size]
            if not added:
                break
            entries += added
            size += MAX_SYMBOLS // 2
        return entries


def best_entries(entries: list[Entry]) -> list[Entry]:
    """The best for their symbols, and those that are best for their parameters."""
    # Some leniency fills the sizes at which nothing quite pays its price.
    by_symbols = pareto_front(
        entries, lambda each: each.symbols, lambda each: each.score - 0.005 * each.symbols
    )
    by_parameters = pareto_front(
        entries, lambda each: each.fit.tape.parameters, lambda each: each.score
    )
    return by_symbols + [entry for entry in by_parameters if entry not in by_symbols]


def relative_to(sample: Sample, sizes: Floats) -> Sample:
    """Weighted for errors in proportion to `sizes`, which are kept near the targets."""
    sizes = np.clip(sizes, sample.y / 3, 3 * sample.y)
    return replace(sample, weights=sample.weights * (sizes.min() / sizes) ** 2)


def _prepared(sample: Sample) -> Sample:
    """Shuffled, and rounded so that the last bits, which depend on the units, decide nothing."""
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    fields = ("x", "y", "weights", "offsets", "limits")
    rounded = {name: getattr(sample, name).astype(np.float32).astype(np.float64) for name in fields}
    return replace(sample, **rounded)


def _joined(real: Sample, nearby: Sample) -> Sample:
    """Both samples, with equal weight."""
    return replace(
        real,
        x=np.hstack([real.x, nearby.x]),
        y=np.hstack([real.y, nearby.y]),
        weights=np.hstack([each.weights / each.weights.sum() for each in (real, nearby)]),
        offsets=np.hstack([real.offsets, nearby.offsets]),
    )


def _is_multiplicative(sample: Sample, absolute: Floats, relative: Floats) -> bool:
    """Whether noise in proportion to the target is likelier than constant noise, or one between."""

    def deviance(fitted: Floats, power: float) -> float:
        sizes = np.clip(fitted, sample.y / 3, 3 * sample.y) ** power
        variance = np.average(((sample.y - fitted) / sizes) ** 2, weights=sample.weights)
        size = float(np.average(np.log(sizes), weights=sample.weights))
        return math.log(variance + EXACT) + 2 * size

    rivals = [deviance(fitted, power) for fitted in (absolute, relative) for power in (0, 0.5)]
    return deviance(relative, 1) < min(rivals)
