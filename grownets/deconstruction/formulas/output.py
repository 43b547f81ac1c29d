"""The formulas of one output: from the user's rows to a polished front, and the choice from it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import current_deadline, out_of_time
from grownets.deconstruction.formulas.archive import EXACT
from grownets.deconstruction.formulas.drafts import Draft, Monomial, as_terms, column, constant
from grownets.deconstruction.formulas.features import Features
from grownets.deconstruction.formulas.fitting import Fit, Sample
from grownets.deconstruction.formulas.grammar import Grammar
from grownets.deconstruction.formulas.levels import LevelEffects
from grownets.deconstruction.formulas.noise import heavy_tailed_loss, relative_to
from grownets.deconstruction.formulas.polishing import Polisher
from grownets.deconstruction.formulas.ridge import fit_ridge
from grownets.deconstruction.formulas.stages import Stages
from grownets.deconstruction.formulas.tapes import Tape
from grownets.models import terms as t
from grownets.models.intervals import is_regular
from grownets.models.sampling import rank_jittered_rows
from grownets.optim.screening import rank_columns

# The candidates grow with the square of the columns, so a wider table is screened first.
_MAX_COLUMNS = 20
# A linear model of more terms is no formula that anyone would read.
_MAX_RIDGE_SLOPES = 100
# With more rows, a formula's own linear terms are determined well enough without shrinking.
_MAX_LOGISTIC_RIDGE_ROWS = 2000
# A smaller gain changes hardly any label, and is not worth a term for every column.
_MIN_DEVIANCE = 0.02
_SEARCH_ROWS = 2304
_SCREENING_ROWS = 4000
# Enough to find the strongest columns, once the time is up.
_HURRIED_SCREENING_ROWS = 200
# How far a teacher's row moves from a real one in each column, as a fraction of the rows.
_JITTER = 0.04
# The rows that a teacher labels, for each real row. More would slow every fit.
_TAUGHT_ROWS = 0.6
# Past this size a formula is an approximation and not a law, and this much of the variance is
# then left unexplained rather than chased with more terms.
_LONGEST_LAW = 24
_NEGLIGIBLE = 0.002
# Such a formula no longer fits on a line, so each further symbol must cut the error by this more.
_LONG_FORMULA_PRICE = 0.015
# A symbol must cut the error by this fraction to be worth reading, however many rows prove it.
_MIN_GAIN = 0.004
# Polishing is slow, so a draft is tried with only so many numbers of a large category's levels,
# and only where that cuts the error of the recipes that are no larger by this fraction.
_LEVEL_COUNTS = 16
_LEVEL_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class OutputData:
    """The user's rows, with one output's targets."""

    x: Floats
    y: Floats
    weights: Floats
    exact: bool
    """Whether the targets are free of noise, so that even a few rows are strong evidence."""
    offset: float = 0.0
    """Added to a class's score during the fit, if the classes were weighted."""

    @property
    def count(self) -> float:
        """How many rows of equal weight would say as much (Kish 1965)."""
        count = float(self.weights.sum() ** 2 / (self.weights @ self.weights))
        return max(count, 1000.0) if self.exact else count


class Recipe(NamedTuple):
    """What a member of the front is made from, whatever the rows."""

    draft: Draft
    """With no terms, it is 0."""
    levels: int = 0
    """How many levels of large categories get a constant."""
    shrunk: bool = False
    """Whether it is ridge regression on all the columns."""
    risk: float = 0.0
    """What the search charged for resting on a few rows, in the logarithm of the loss."""


RIDGE = Recipe((), shrunk=True)


@dataclass(frozen=True, eq=False)
class Member:
    recipe: Recipe
    terms: t.Terms
    loss: float
    """The mean deviance; or the weighted mean squared error, over the target's variance."""
    general: Fit | None = None
    """What it is judged by, so that the choice does not depend on the units. Not for ridge or 0."""
    optimism: float = 0.0
    """For ridge regression, how much higher its loss will be on new rows."""
    robust_loss: float = math.inf
    """Of the general fit, if the noise has heavy tails. See `heavy_tailed_loss`."""

    @cached_property
    def symbols(self) -> int:
        return t.count_symbols(self.terms)

    @cached_property
    def parameters(self) -> int:
        return t.count_parameters(self.terms)


class Output:
    """Finds and polishes the formulas of one output. `noise` is error that is not worth fitting."""

    def __init__(
        self, features: Features, rows: OutputData, logistic: bool, noise: float, seed: int
    ) -> None:
        self._features = features
        self._rows = rows
        self._logistic = logistic
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        mean = np.average(rows.y, weights=rows.weights)
        spread = math.sqrt(np.average((rows.y - mean) ** 2, weights=rows.weights))
        is_constant = spread <= 1e-14 * abs(mean)
        self._spread = 1.0 if logistic else (abs(float(mean)) or 1.0) if is_constant else spread
        self._noise = noise / self._spread**2
        self._columns = self._screened()
        self._pilot: Draft | None = None
        """Under relative error, the formula that says how large each row's target should be."""
        self._champion: Draft | None = None
        """The best draft for its size, once the large categories' effects are taken out."""

    @property
    def relative(self) -> bool:
        return self._pilot is not None

    def _screened(self) -> Ints:
        searched = self._features.searched
        if len(searched) <= _MAX_COLUMNS:
            return searched
        max_rows = _HURRIED_SCREENING_ROWS if out_of_time() else _SCREENING_ROWS
        rows = self._rng.permutation(len(self._rows.y))[:max_rows]
        x = self._features.scaled(self._rows.x[rows], searched).T
        ranking = rank_columns(x, self._rows.y[rows] / self._spread)
        count = min(max(2 * ranking.significant, _MAX_COLUMNS // 2), _MAX_COLUMNS)
        return np.sort(searched[ranking.columns[: max(count, min(ranking.significant, 30))]])

    def _subsample(self, sample: Sample) -> Sample:
        """The rows to search on. Heavy rows and those of a rare class are likelier to be drawn."""
        if len(sample) <= _SEARCH_ROWS:
            return sample
        odds = sample.weights
        if self._logistic:
            odds = odds * np.abs(sample.y - np.average(sample.y, weights=odds)).clip(0.05)
        probabilities = (odds * _SEARCH_ROWS / odds.sum()).clip(1e-12, 1.0)
        rows = np.flatnonzero(self._rng.random(len(sample)) < probabilities)
        return replace(sample, weights=sample.weights / probabilities).take(rows)

    def sample(self, rows: OutputData) -> Sample:
        y = rows.y / self._spread
        if self._logistic:
            # Targets short of 0 and 1 keep the constants finite if the classes are separable.
            y = (y * rows.count + 0.5) / (rows.count + 1)
        x = self._features.scaled(rows.x, self._columns)
        limits = self._features.limits(self._columns)
        sample = Sample(x, y, rows.weights, np.full(len(y), rows.offset), limits, self._logistic)
        return sample if self._pilot is None else relative_to(sample, sample.evaluate(self._pilot))

    def _effects(self, rows: OutputData, sample: Sample, draft: Draft) -> LevelEffects:
        """The large categories' constants, fitted in turns with the draft's."""
        levels = self._features.levels(rows.x)
        effects = LevelEffects(levels, len(self._features.scales), self._spread)
        for _ in range(4 if levels else 0):
            draft = _shifted(sample, effects.offsets()).fit(Tape.of(draft)).draft
            effects.update(sample, sample.evaluate(draft))
        return effects

    def search(
        self,
        grammar: Grammar,
        symbols: int,
        relative: bool | None,
        teacher: Callable[[Floats], Floats] | None,
        work: float,
        progress: Callable[[float], None],
    ) -> list[Recipe]:
        """Recipes for the front, up to at least so many symbols."""
        if not (self._logistic or self._rows.y.any()):
            return [Recipe(())]
        whole = self.sample(self._rows)
        linear = (constant(0.1), *(Monomial((column(at),), 0.1) for at in range(len(whole.x))))
        # There is nothing to search if no input varies, or if only large categories do.
        if not len(whole.x) or (out_of_time() and not relative):
            mean = whole.fit(Tape.of(linear[:1])).draft
            return self._with_levels([Recipe(mean)], mean, whole)
        offsets = self._effects(self._rows, whole, linear).offsets()
        sample = self._subsample(_shifted(whole, offsets))
        count = replace(self._rows, weights=sample.weights).count
        work *= min(1.0, len(sample) / 300) ** 0.5
        stages = Stages(sample, count, grammar, work, self._seed, progress)
        if relative or (relative is None and self._may_be_relative()):
            stages.choose_error(bool(relative))
        stages.restart()
        stages.try_outer_powers()

        def label() -> tuple[Sample, float]:
            assert teacher is not None
            self._pilot = stages.pilot
            return self._labelled(teacher, len(sample))

        is_taught = teacher and not self._features.large_categories and not self._rows.exact
        entries = stages.finish(symbols, label if is_taught else None)
        recipes = [Recipe(entry.draft, risk=entry.risk) for entry in entries]
        self._pilot = stages.pilot
        return self._with_levels(recipes, stages.grower.champion.draft, whole)

    def _with_levels(self, recipes: list[Recipe], best: Draft, whole: Sample) -> list[Recipe]:
        """The recipes, and their drafts with ever more levels of the large categories."""
        self._champion = best
        total = 0
        if self._features.large_categories:
            total = len(self._effects(self._rows, whole, best).ranked())
            recipes = recipes + self._levelled([recipe.draft for recipe in recipes], whole)
        # The smallest and the likeliest come first, in case time runs out.
        likeliest = Recipe(best, total)
        likeliest = next((each for each in recipes if each[:2] == likeliest[:2]), likeliest)
        return list(dict.fromkeys([recipes[0], likeliest, *recipes]))

    def _levelled(self, drafts: list[Draft], whole: Sample) -> list[Recipe]:
        """Each draft with those numbers of levels at which no earlier recipe does as well.

        A larger budget only appends drafts, so it keeps every recipe of a smaller one.
        """
        recipes: list[Recipe] = []
        rivals: list[tuple[int, int, float]] = []
        for draft in dict.fromkeys(drafts):
            if recipes and out_of_time():
                break
            effects = self._effects(self._rows, whole, draft)
            ranked = effects.ranked()
            fit = _shifted(whole, effects.offsets()).fit(Tape.of(draft))
            scores = whole.evaluate(fit.draft)
            counts = np.geomspace(1, len(ranked) or 1, _LEVEL_COUNTS).round().astype(int)
            for count in np.unique(counts).tolist() if ranked else ():
                loss = float(whole.residuals(scores + effects.offsets(ranked[:count]))[2].sum())
                symbols = fit.tape.symbols + 2 * count
                parameters = fit.tape.parameters + count
                is_beaten = any(
                    size <= symbols and constants <= parameters and error < loss * (1 + _LEVEL_GAIN)
                    for size, constants, error in rivals
                )
                if count == len(ranked) or not is_beaten:
                    recipes.append(Recipe(draft, count))
                    rivals.append((symbols, parameters, loss))
        return recipes

    def _may_be_relative(self) -> bool:
        y = self._rows.y
        return not self._logistic and 0 < 3 * y.min() < y.max() and not self._noise

    def _labelled(self, teacher: Callable[[Floats], Floats], rows: int) -> tuple[Sample, float]:
        """Rows near the real ones with the teacher's labels, and its loss on the real ones."""
        real = self._rows
        count = min(math.ceil(_TAUGHT_ROWS * rows), max(_SEARCH_ROWS - rows, 512))
        drawn = self._rng.choice(len(real.y), count, p=real.weights / real.weights.sum())
        x = rank_jittered_rows(real.x, drawn, _JITTER, self._rng)
        y = teacher(x)
        if self.relative:
            y = np.maximum(y, real.y.min())
        nearby = self.sample(OutputData(x, y, np.ones(count), exact=False, offset=real.offset))
        scores = teacher(real.x) / self._spread
        if self._logistic:
            scores = logit(scores.clip(1e-6, 1 - 1e-6)) - real.offset
        return nearby, float(self.sample(real).residuals(scores)[2].sum())

    def polish(
        self,
        recipes: Sequence[Recipe],
        rows: OutputData,
        offsets: Floats | float = 0.0,
        needed: int = 2,
    ) -> list[Member | None]:
        """Each recipe's formula on these rows; None if it would overflow.

        Once time has run out, only the first few, which are `needed`, are polished.
        """
        sample = _shifted(self.sample(rows), offsets)
        scales = self._features.scales[self._columns]
        plain = Polisher(sample, rows.count, scales, self._spread)
        effects = cache(partial(self._effects, rows, sample))

        def polish(at: int) -> Member | None:
            recipe = recipes[at]
            if at >= needed and current_deadline().long_passed:
                return None
            if recipe.shrunk:
                searched = self._features.searched
                x = self._features.encoding(rows.x)[:, searched]
                ridge = fit_ridge(sample, x, searched.tolist(), self._spread)
                return Member(recipe, ridge.terms, ridge.loss, optimism=ridge.optimism)
            if not recipe.draft:
                return Member(recipe, (), sample.loss(()))
            polisher = plain
            extra: t.Terms = ()
            if recipe.levels:
                found = effects(recipe.draft)
                kept = found.ranked()[: recipe.levels]
                extra = tuple(t.Term(found.coefficient(at), (t.Factor(at),)) for at in kept)
                shifted = _shifted(sample, found.offsets(kept))
                polisher = Polisher(shifted, rows.count, scales, self._spread)
            polished = polisher.polish(recipe.draft)
            if polished is None:
                return None
            terms = as_terms(polished.draft, self._columns.tolist()) + extra
            if not is_regular(terms, self._features.low, self._features.high):
                return None
            robust = math.inf
            if not (self._logistic or rows.exact):
                fitted = polisher.sample
                residuals = fitted.residuals(fitted.evaluate(polished.general.draft))[0]
                robust = heavy_tailed_loss(residuals, rows.weights)
            return Member(recipe, terms, polished.loss, polished.general, robust_loss=robust)

        return list(map(polish, range(len(recipes))))

    def choose(self, members: list[Member]) -> Member:
        """The best for its size, by the Bayesian information criterion."""

        def criterion(member: Member) -> float:
            loss = min((member.general or member).loss, member.robust_loss)
            if self._logistic:
                return loss + self.charge(member)
            return math.log(loss + noise + 1e-18) + self.charge(member)

        # Other drafts get levels only to fill budgets. Against the whole variance, of which the
        # levels may explain most, what they leave out would seem negligible.
        members = [
            each
            for each in members
            if not each.recipe.levels or each.recipe.draft == self._champion
        ] or members
        noise = self._noise
        best = min(members, key=criterion)
        if best.symbols - 2 * best.recipe.levels > _LONGEST_LAW and best.loss > 1e-6:
            noise = max(noise, _NEGLIGIBLE)
            best = min(members, key=criterion)
        return best

    def tries_ridge(self, outputs: int) -> bool:
        """Whether ridge regression is a rival to the formulas of so many outputs like this one."""
        rows = self._rows
        if self.relative or rows.exact or rows.count <= 5:
            return False
        if self._logistic and len(rows.y) > _MAX_LOGISTIC_RIDGE_ROWS:
            return False
        return 1 < len(self._features.searched) <= _MAX_RIDGE_SLOPES / outputs

    def ridge_wins(self, ridge: float, members: Sequence[Member], loss: float) -> bool:
        """Whether a leave-one-out loss of `ridge` beats formulas that fit the rows with `loss`."""
        rows = self._rows.count
        symbols = sum(member.symbols for member in members)
        parameters = sum(member.parameters for member in members)
        # Akaike's final prediction error. Choosing the columns and functions fits some noise too.
        fitted = parameters + 0.7 * math.log(len(self._features.searched)) * (symbols - parameters)
        error = loss * (rows + fitted) / max(rows - fitted, 0.01)
        # To replace a constant is to claim an effect, so that takes a significant gain.
        # The more of the rows ridge regression can absorb, the noisier its estimate is.
        slack = 1 + 2 * min(len(self._features.searched) / rows, 1.0)
        evidence = 4.0 * slack if symbols <= len(members) else 0.5
        margin = _MIN_DEVIANCE if self._logistic else EXACT
        is_better = ridge * math.exp(max(evidence / rows, 0.01)) + margin < error
        return is_better and not any(member.recipe.levels for member in members)

    def charge(self, member: Member) -> float:
        """For a formula's size and form, and for the choice of its columns (Chen and Chen 2008)."""
        if member.general is None:
            return 0.0
        tape = member.general.tape
        rows = self._rows.count
        rate = 1.1 * math.log(rows * (len(self._features.searched) + 1) + 1) / rows
        rate = max(rate, _MIN_GAIN)
        size = rate * tape.symbols * rows / max(rows - tape.parameters - 1, 0.01)
        # Between formulas that both reach the noise, a wave must not cost more than it saves.
        form = tape.price * min(1.0, 25 * rate)
        # The deviance is not on a logarithmic scale, so a fraction of it is charged.
        scale = member.loss if self._logistic else 1.0
        size += scale * _LONG_FORMULA_PRICE * max(tape.symbols - _LONGEST_LAW, 0)
        size += scale * member.recipe.risk
        # A level's constant is shrunk, so it fits little noise, and is read as a row of a table.
        return size + form + 0.5 * member.recipe.levels / rows


def _shifted(sample: Sample, offsets: Floats | float) -> Sample:
    return replace(sample, offsets=sample.offsets + offsets)
