"""The search's entry point: from rows to a front of formulas, and one chosen from it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, keyword
from grownets._util.interrupts import current_deadline, out_of_time, time_limit
from grownets._util.threads import serial_blas
from grownets.deconstruction.formulas.classes import class_offsets, expected_auc, reweighted
from grownets.deconstruction.formulas.features import Features
from grownets.deconstruction.formulas.grammar import SYMBOLS_A_PARAMETER, Grammar
from grownets.deconstruction.formulas.output import RIDGE, Member, Output, OutputData, Recipe
from grownets.deconstruction.formulas.tapes import Tape
from grownets.models import terms as t
from grownets.models.box import Box
from grownets.models.encoding import Encoding
from grownets.optim.model_selection import pareto_front

# In about nanoseconds of one core. A table then takes a few seconds.
_WORK = 2e9
# Constants are fitted to at most so many rows. Their error is then far below the noise.
_MAX_ROWS = 20_000
# A network's own error, as a fraction of its variance, if nothing better is known.
_NETWORK_NOISE = 1e-4
# Each candidate of three or more classes is refitted as a whole, so only so many are tried.
_MAX_SOFTMAX_CANDIDATES = 16
# The classes start near their optimum, so a few turns each are enough.
_SOFTMAX_TURNS = 4
# A smaller gain in AUC is not worth a longer formula.
_AUC_GAIN = 0.002
# Of a time limit, the search leaves so much for each output's last fits and its uncertainty.
_CLOSING_SECONDS = 0.01
# And so much for each row and class, for the two joint fits of three or more classes.
_SOFTMAX_SECONDS = 1e-5
# Once the time is up, only so many sizes are carried from one output to the next.
_HURRIED_SIZES = 8


class CandidateFormulas(NamedTuple):
    """A formula for each output."""

    members: tuple[Member, ...]
    loss: float
    """The mean deviance, or the mean over the outputs of the fraction of variance unexplained."""
    origin: int = -1
    """After `Front.refit`, its position in the front that was refitted."""

    @property
    def expressions(self) -> tuple[t.Terms, ...]:
        return tuple(member.terms for member in self.members)

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return tuple(member.recipe for member in self.members)

    @property
    def symbols(self) -> int:
        return sum(member.symbols for member in self.members)

    @property
    def parameters(self) -> int:
        return sum(member.parameters for member in self.members)


@dataclass(frozen=True)
class Front:
    """Candidates that each fit better than all smaller ones, smallest first."""

    candidates: list[CandidateFormulas]
    chosen: int
    """The position of the best within the budget or, with none, of the best for its size."""
    _job: "_MultiOutputSearch" = field(repr=False)

    @property
    def relative(self) -> tuple[bool, ...]:
        """For each output, whether its errors were taken in proportion to it."""
        return tuple(output.relative for output in self._job.outputs)

    def refit(self, x: Floats, y: Floats, weights: Floats | None = None) -> "Front":
        """The same formulas with constants fitted to other rows inside the box, and rounded.

        Those that then fit no better than a smaller one are left out.
        """
        offsets = np.array([each.offset for each in self._job.rows])
        job = replace(self._job, rows=_rows(x, y, weights, self._job.rows[0].exact, offsets))
        # The chosen one comes first, in case time runs out.
        order = sorted(range(len(self.candidates)), key=lambda at: at != self.chosen)
        recipes = [self.candidates[at].recipes for at in order]
        with time_limit(), serial_blas():
            refitted = job.polish(recipes)
        candidates = []
        for at, new in zip(order, refitted, strict=True):
            if new is not None and job.fits_budget(new):
                candidates.append(new._replace(origin=at))
        if not candidates or candidates[0].origin != self.chosen:
            unchanged = [each._replace(origin=at) for at, each in enumerate(self.candidates)]
            return replace(self, candidates=unchanged)
        return job.front(candidates, candidates[0])


def search_formulas(
    x: Floats,
    y: Floats,
    encoding: Encoding,
    box: Box,
    *,
    weights: Floats | None = None,
    classify: bool = False,
    offsets: Floats | None = None,
    exact: bool = False,
    noise: Sequence[float] | None = None,
    symbols: int | None = None,
    parameters: int | None = None,
    functions: Collection[str] | None = None,
    relative: bool | None = None,
    teacher: Callable[[Floats], Floats] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Front:
    """Find formulas of the encoding's features for `y`, with no pole in the box.

    `y` is (rows, outputs). To `classify`, it holds probabilities, and the formulas give the scores
    of a sigmoid for one output, or of a softmax. If it is `exact`, it is a model's output, and
    `noise` is the mean squared error of that model. `relative=None` chooses the kind of error by
    likelihood. `teacher` predicts `y` for any rows. `effort` multiplies the work. The search ends
    early at `out_of_time()`. `offsets` has the log of each class's weight; by default a rare
    class is weighted up, unless `y` is exact.
    """
    grammar = Grammar.of(functions, parameters is not None)
    if offsets is None:
        offsets = class_offsets(y, weights) if classify and not exact else np.zeros(y.shape[1])
    rows = _rows(x, y, weights, exact, offsets)
    if relative and (classify or min(each.y.min() for each in rows) <= 0):
        raise InputError("relative error needs a target that is a positive number in every row")
    if exact and noise is None and not classify:
        noise = (_NETWORK_NOISE * y.var(axis=0)).tolist()
    report = progress or (lambda _: None)
    with time_limit() as deadline, serial_blas():
        features = Features.of(rows[0].x, encoding, box)
        outputs = []
        fronts = []
        searching = deadline.shifted(-_CLOSING_SECONDS * len(rows))
        softmax = classify and len(rows) > 1
        if softmax:
            joint_seconds = _SOFTMAX_SECONDS * len(rows) * len(rows[0].y)
            searching = searching.shifted(-min(joint_seconds, searching.seconds_left / 2))
        for at, each in enumerate(rows):
            floor = 0.0 if noise is None or classify else noise[at]
            with time_limit(searching.seconds_left / (len(rows) - at + 0.2 * len(rows))):
                outputs.append(Output(features, each, classify, floor, seed))
                recipes = outputs[at].search(
                    grammar,
                    symbols or int(SYMBOLS_A_PARAMETER * (parameters or 0)),
                    False if exact and relative is None else relative,
                    None if teacher is None else partial(_taught, teacher, offsets, at),
                    effort * _WORK / len(rows) ** 0.5,
                    lambda done, at=at: report((at + 0.9 * done) / len(rows)),  # type: ignore[misc]
                )
            fronts.append(list(filter(None, outputs[at].polish(recipes, each))))
        job = _MultiOutputSearch(features, outputs, rows, softmax, symbols, parameters)
        # The other half is for the caller, who refits and scores the front.
        with time_limit(deadline.seconds_left / 2):
            front = job.combine(fronts, bool(offsets.any() and class_offsets(y, weights).any()))
    report(1.0)
    return front


def _taught(teacher: Callable[[Floats], Floats], offsets: Floats, at: int, x: Floats) -> Floats:
    return reweighted(teacher(x), offsets)[0][:, at]


def _rows(
    x: Floats, y: Floats, weights: Floats | None, exact: bool, offsets: Floats
) -> list[OutputData]:
    y, class_weights = reweighted(y, offsets)
    weights = class_weights if weights is None else weights * class_weights
    kept = np.flatnonzero(weights > 0)
    kept = np.sort(np.random.default_rng(0).permutation(kept)[:_MAX_ROWS])
    x = x[kept]
    return [
        OutputData(x, each[kept].astype(np.float64), weights[kept] / weights.max(), exact, offset)
        for each, offset in zip(y.T, offsets.tolist(), strict=True)
    ]


@dataclass(frozen=True)
class _MultiOutputSearch:
    """Puts the outputs' formulas together."""

    features: Features
    outputs: list[Output]
    rows: list[OutputData]
    softmax: bool
    symbols: int | None
    parameters: int | None

    def fits_budget(self, candidate: CandidateFormulas) -> bool:
        return (self.symbols is None or candidate.symbols <= self.symbols) and (
            self.parameters is None or candidate.parameters <= self.parameters
        )

    def combine(self, fronts: list[list[Member]], has_rare_class: bool) -> Front:
        """The best way to share each size among the outputs, by dynamic programming."""
        best = [output.choose(each) for output, each in zip(self.outputs, fronts, strict=True)]
        candidates = [CandidateFormulas((), 0.0)]
        for members in fronts:
            if out_of_time():
                candidates = self._thinned(candidates)
            joined = [_joined((*old.members, new)) for old in candidates for new in members]
            # Under two budgets, one with too many parameters must not hide a longer one. A softmax
            # is not counted yet, since one class's formula may still be dropped.
            candidates = self._pareto(
                joined if self.softmax else [*filter(self.fits_budget, joined)]
            )
        has_budget = self.symbols is not None or self.parameters is not None
        if not (self.softmax or has_budget):
            best = list(map(_or_ridge, best, self.outputs, self.rows))
        chosen = _joined(tuple(best))
        if self.softmax:
            candidates, chosen = self._as_softmax(candidates, chosen)
        if has_rare_class and not has_budget and not out_of_time():
            chosen = self._best_ranking(candidates, chosen)
        return self.front(candidates, chosen)

    def _thinned(self, candidates: list[CandidateFormulas]) -> list[CandidateFormulas]:
        """A few of those within the budget, from the smallest to the largest."""
        within = list(filter(self.fits_budget, candidates)) or candidates[:1]
        places = np.linspace(0, len(within) - 1, _HURRIED_SIZES).round().astype(int)
        return [within[at] for at in np.unique(places)]

    def _best_ranking(
        self, candidates: list[CandidateFormulas], chosen: CandidateFormulas
    ) -> CandidateFormulas:
        """The chosen one, unless a somewhat larger one ranks the rows of a rare class better."""
        # Beyond twice the size, a better ranking of the fitted rows is mostly their noise.
        larger = [each for each in candidates if 1 < each.symbols / max(chosen.symbols, 1) <= 2]
        rivals = [chosen, *self._pareto(larger)]
        features = self.features.encoding(self.rows[0].x)
        targets = np.array([rows.y for rows in self.rows])
        areas = []
        for rival in rivals:
            scores = np.array([t.evaluate(terms, features) for terms in rival.expressions])
            if self.softmax:
                scores -= logsumexp(scores, axis=0)
            areas.append(expected_auc(targets, scores, self.rows[0].weights))
        return rivals[int(np.argmax(np.array(areas) >= max(areas) - _AUC_GAIN))]

    def front(self, candidates: list[CandidateFormulas], chosen: CandidateFormulas) -> Front:
        if self.symbols is None and self.parameters is None:
            others = [
                each
                for each in candidates
                if (each.symbols < chosen.symbols and each.loss > chosen.loss)
                or (each.symbols > chosen.symbols and each.loss < chosen.loss)
            ]
            candidates = self._pareto([chosen, *others])
            return Front(candidates, candidates.index(chosen), self)
        within = self._pareto(list(filter(self.fits_budget, candidates)))
        if not within:
            name = "symbols" if self.symbols is not None else "parameters"
            raise InputError(f"{keyword(name)} is too small for {len(self.outputs)} outputs")
        return Front(within, len(within) - 1, self)

    def _pareto(self, candidates: list[CandidateFormulas]) -> list[CandidateFormulas]:
        by_parameters = self.parameters is not None and self.symbols is None
        return pareto_front(
            candidates,
            lambda each: each.parameters if by_parameters else each.symbols,
            lambda each: each.loss,
        )

    def polish(self, recipes: list[tuple[Recipe, ...]]) -> list[CandidateFormulas | None]:
        """A candidate for each tuple, which has a recipe for each output.

        Once time has run out, the later tuples give None.
        """
        if self.softmax:
            fitted: list[CandidateFormulas | None] = []
            for each in recipes:
                can_stop = out_of_time() and any(map(self.fits_budget, filter(None, fitted)))
                fitted.append(None if can_stop else self._fit_softmax(each))
            return fitted
        found = []
        for at, (output, rows) in enumerate(zip(self.outputs, self.rows, strict=True)):
            distinct = list(dict.fromkeys(each[at] for each in recipes))
            found.append(dict(zip(distinct, output.polish(distinct, rows), strict=True)))
        members = [[found[at][recipe] for at, recipe in enumerate(each)] for each in recipes]
        return [_joined(tuple(filter(None, each))) if all(each) else None for each in members]

    def _as_softmax(
        self, candidates: list[CandidateFormulas], chosen: CandidateFormulas
    ) -> tuple[list[CandidateFormulas], CandidateFormulas]:
        """Refit formulas that were found for each class against the rest, and choose again."""
        tried = []
        for reduce in (_without_shortest, _without_longest, _with_every_class):
            # The budget counts what is left once a class's score is 0.
            within = {
                each.recipes: each for each in map(reduce, candidates) if self.fits_budget(each)
            }
            ordered = sorted(within.values(), key=lambda each: each.symbols)
            places = np.geomspace(1, len(ordered) or 1, _MAX_SOFTMAX_CANDIDATES).round().astype(int)
            tried += [ordered[at - 1] for at in np.unique(places) if ordered]
            tried += filter(self.fits_budget, [reduce(chosen)])
        # The likeliest comes first, in case time runs out.
        reduced = list(map(_without_shortest, [chosen, *reversed(candidates)]))
        likeliest = next(filter(self.fits_budget, reduced), reduced[-1])
        recipes = dict.fromkeys(each.recipes for each in (likeliest, *tried))
        refitted = list(filter(None, self.polish(list(recipes))))

        def criterion(candidate: CandidateFormulas) -> float:
            return candidate.loss + sum(map(Output.charge, self.outputs, candidate.members))

        best = min(refitted, key=criterion)
        first = self.outputs[0]
        if first.tries_ridge(len(self.outputs)) and not out_of_time():
            ridge = self._fit_softmax([RIDGE] * len(self.outputs))
            assert ridge is not None
            estimate = ridge.loss + sum(member.optimism for member in ridge.members)
            if first.ridge_wins(estimate, best.members, best.loss):
                best = ridge
        return refitted, best

    def _fit_softmax(self, recipes: Sequence[Recipe]) -> CandidateFormulas | None:
        """Given the other classes' scores, one class's is a logistic regression with an offset."""
        samples = [
            output.sample(rows) for output, rows in zip(self.outputs, self.rows, strict=True)
        ]
        drafts = [recipe.draft for recipe in recipes]
        scores = np.array(
            [
                each.evaluate(draft) + each.offsets
                for each, draft in zip(samples, drafts, strict=True)
            ]
        )
        for _ in range(_SOFTMAX_TURNS):
            for at, sample in enumerate(samples):
                if not drafts[at]:
                    continue
                shifted = replace(sample, offsets=sample.offsets + _offsets(scores, at))
                fit = shifted.fit(Tape.of(drafts[at]), 4)
                drafts[at] = fit.draft
                scores[at] = sample.evaluate(drafts[at]) + sample.offsets
        features = self.features.encoding(self.rows[0].x)
        # Ridge regression has no draft, so it takes its turns here.
        for _ in range(_SOFTMAX_TURNS if RIDGE in recipes else 1):
            members = []
            for at, (output, rows) in enumerate(zip(self.outputs, self.rows, strict=True)):
                recipe = recipes[at]._replace(draft=drafts[at])
                member = output.polish([recipe], rows, _offsets(scores, at))[0]
                if member is None:
                    return None
                members.append(member)
                scores[at] = t.evaluate(member.terms, features) + rows.offset
        targets = np.array([rows.y for rows in self.rows])
        deviances = 2 * (targets * (logsumexp(scores, axis=0) - scores)).sum(axis=0)
        return CandidateFormulas(
            tuple(members), float(np.average(deviances, weights=self.rows[0].weights))
        )


def _without_class(candidate: CandidateFormulas, at: int) -> CandidateFormulas:
    """One class needs no formula, since only the differences of the scores matter."""
    members = list(candidate.members)
    members[at] = Member(Recipe(()), (), members[at].loss)
    return _joined(tuple(members))


def _without_shortest(candidate: CandidateFormulas) -> CandidateFormulas:
    return _without_class(candidate, int(np.argmin([each.symbols for each in candidate.members])))


def _without_longest(candidate: CandidateFormulas) -> CandidateFormulas:
    return _without_class(candidate, int(np.argmax([each.symbols for each in candidate.members])))


def _with_every_class(candidate: CandidateFormulas) -> CandidateFormulas:
    """Unless one has a mere constant, which the others' constants can take over."""
    is_needed = min(each.symbols for each in candidate.members) > 1
    return candidate if is_needed else _without_shortest(candidate)


def _or_ridge(member: Member, output: Output, rows: OutputData) -> Member:
    """The formula, or ridge regression if that should predict better."""
    if not output.tries_ridge(1) or current_deadline().long_passed:
        return member
    ridge = output.polish([RIDGE], rows)[0]
    if ridge and output.ridge_wins(ridge.loss + ridge.optimism, [member], member.loss):
        return ridge
    return member


def _offsets(scores: Floats, at: int) -> Floats:
    return np.asarray(-np.logaddexp.reduce(np.delete(scores, at, axis=0)))


def _joined(members: tuple[Member, ...]) -> CandidateFormulas:
    return CandidateFormulas(members, sum(member.loss for member in members) / len(members))
