"""`prove`: the largest difference of two models, from below by search and from above by proof."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_number
from grownets._util.interrupts import Deadline, clock, time_limit
from grownets._util.threads import serial_blas
from grownets.data.region import Region, finite_outputs
from grownets.models.activations.ranges import TINY
from grownets.models.error import Decision, Error, with_digest
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import refuse_recurrent
from grownets.verification.branch_and_bound import BranchAndBound, PiecePair
from grownets.verification.cell_queue import CellQueue, Goals
from grownets.verification.counterexamples import Counterexamples
from grownets.verification.enclosure import CellSet, Enclosure, initial_cells
from grownets.verification.formulas import FormulaEnclosure
from grownets.verification.networks import NetworkEnclosure
from grownets.verification.polynomials import PolynomialEnclosure
from grownets.verification.regret import Choice, check_decision, onto_borders
from grownets.verification.relu.descent import Question
from grownets.verification.relu.search import DepthFirstSearch, joined
from grownets.verification.space import (
    SEARCH_POINTS,
    Space,
    affordable,
    check_cases,
    seconds_per_point,
)
from grownets.verification.tolerances import Tolerance, resolve

Progress = Callable[[str], None]

ENCLOSURES: dict[type[Model], Callable[[Any, Space], Enclosure]] = {
    Network: NetworkEnclosure,
    Polynomial: PolynomialEnclosure,
    Formula: FormulaEnclosure,
}

CLOSE = 1.2
"""A bound within this factor of the worst error seen is not refined."""

# The open cells then fill 240 MB.
_MAX_NUMBERS_STORED = 30_000_000
# Once the tolerance is proven, this many more cells may go to bringing the bound close.
_SPARE_CELLS = 50_000
# The cells of a large ReLU network cost far more than others, so there the work is limited too.
_SPARE_WORK = 1.0
# Whoever pressed Ctrl-C would rather wait this long than get no bound.
_SECONDS_AFTER_CTRL_C = 2.0
# Of an output's range. Between models that are equal, no factor of the error seen can be reached.
_NEGLIGIBLE = 1e-8
# The same for linear relaxations, whose allowance for rounding grows with a network's depth.
_NEGLIGIBLE_IN_DEPTH = 1e-5
# Of the tolerance. The rest is left for the rounding of exported code.
_USABLE_FRACTION = 0.998
# The allowance for rounding varies little from point to point, so a few give its median.
_ROUNDING_PROBES = 16
# Kinks and choices make many narrow peaks, and the first search ends some 5% below the highest.
# So it starts again from the best points and fresh ones, after this much work and at each doubling.
_WORK_BEFORE_RESTART = 0.05
_RESTART_POINTS = 64
# The fresh points' fraction of the work so far. A miss that is found late wastes a whole proof.
_FOR_A_RESTART = 0.04
_MAX_FRESH_POINTS = 200_000


def prove(
    first: Model,
    second: Model,
    domain: Any = None,
    *,
    tolerance: Tolerance | None = None,
    decision: Decision | None = None,
    margin: float = 0.0,
    seconds: float = 60.0,
    progress: Progress | None = None,
) -> Error:
    """Bound |first(x) − second(x)| for every x in a box, by branch and bound.

    It refines until the bound is within `tolerance`, or close to the worst error seen, or until
    `seconds` have passed or Ctrl-C is pressed. The bound is true whenever it stops.

    Parameters
    ----------
    first, second : Network, Formula or Polynomial
        Models with the same inputs and outputs. Give the original first and its approximation
        second: the result belongs to `second`, which can carry it as its `error`.
    domain : Box, Problem or rows, optional
        The box, or rows that span it. By default it is the domain of `second`, else of `first`.
    tolerance : float, str or a sequence of them, optional
        The bound to prove or refute, for all outputs or for each. A percentage such as "5%" is of
        the range of `first` over the box.
    decision : {"max", "min"}, optional
        For policies that take the action with the largest or the smallest output. It bounds the
        regret: how much worse than its best `first` scores the action that `second` chooses. A
        percentage is then of the largest spread between the best and the worst score. By default
        it is the decision of `second`, if that is a chooser.
    margin : float, default 0
        With a `decision`, the bound also covers every action that `second` scores within this of
        its best, as rounded code might choose. Ties are always covered.
    seconds : float, default 60
        The time limit.
    progress : callable, optional
        It is given lines of text.

    Returns
    -------
    Error
        The worst error seen, the proven bound, and whether the tolerance was met.

    References
    ----------
    Makino and Berz, "Taylor Models and Other Validated Functional Inclusion Methods", 2003.

    Xu et al., "Fast and Complete: Enabling Complete Neural Network Verification with Rapid and
    Massively Parallel Incomplete Verifiers", 2021.

    Examples
    --------
    >>> network = gn.Network.from_layers([[[1.0]]], None, ["tanh"])
    >>> series = gn.taylor(network, degree=3, center=[0])
    >>> gn.prove(network, series, gn.Box([-0.5], [0.5]), tolerance=0.01).met
    True
    """
    _check_pair(first, second)
    decision = decision or second.target.decision
    check_number("seconds", seconds)
    if domain is None and second.domain is not None:
        domain = second.domain.box
    with time_limit(seconds) as deadline, serial_blas():
        box = Region.of(first, domain).domain.box
        # A formula reads raw columns, and its enclosure undoes the logs of the other model.
        encoding = second.encoding if isinstance(first, Formula) else first.encoding
        space = Space(encoding, box, {*first.used_features, *second.used_features})
        limits = None if tolerance is None else resolve(tolerance, first, space, decision)
        proof = Proof(first, second, space, limits, decision=decision, margin=margin)
        proof.run(deadline, progress)
    return proof.error


class Proof:
    """Branch and bound over every pair of pieces, with a search for counterexamples.

    It takes over the work of `earlier` on unchanged pieces. That proof must have had the same
    space, and models with the same links, clamps and limits.

    `seen` and `bound` have a number for each output or, with a `decision`, one for the regret.
    """

    def __init__(
        self,
        first: Model,
        second: Model,
        space: Space,
        tolerance: Floats | None,
        earlier: "Proof | None" = None,
        decision: Decision | None = None,
        margin: float = 0.0,
    ) -> None:
        check_decision(decision, first, margin)
        if not space.is_used[first.used_features + second.used_features].all():
            raise ValueError("a model reads a feature that the space leaves out")
        self._first = first
        self._second = second
        self._space = space
        self._tolerance = tolerance
        self._choice = None if decision is None else Choice(decision, float(margin))
        self._is_of_a_copy = not margin and _is_copy(first, second)
        self._figures = first.outputs if decision is None else 1
        self._enclosures: dict[Model, Enclosure] = {}
        self._by_pieces: dict[Hashable, CellQueue] = {}
        self._set_up(earlier if earlier is not None and earlier._choice == self._choice else None)
        self._searches = list(self._by_pieces.values())
        self._is_depth_first = isinstance(self._searches[0], DepthFirstSearch)
        self._found = Counterexamples(space, self._figures)
        self._rng = np.random.default_rng(0)
        rng = self._rng
        budget = min(affordable(first), affordable(second))
        corners = space.low, space.high
        points = space.sample(*corners, min(budget, SEARCH_POINTS), rng)
        space.peaks(self._errors_at, points, self._errors_at(points), corners, rng, budget)
        self._next_restart = math.inf
        if self._choice is not None or self._is_depth_first:
            self._climb_again()
        # No cell's bound can fall below the allowance for rounding.
        search = self._searches[0]
        probes = space.sample(*search.hull, _ROUNDING_PROBES, rng)
        bounds = search.at_points(probes)
        allowance = np.median(np.abs(bounds - self._errors_at(probes[: len(bounds)])), axis=0)
        self._rounding_floor = 4 * np.nan_to_num(allowance, posinf=0.0) + TINY
        ranges = np.ptp(first(space.rows(points)), axis=0)
        fraction = _NEGLIGIBLE_IN_DEPTH if self._is_depth_first else _NEGLIGIBLE
        self._negligible = fraction * (ranges if decision is None else ranges.max())

    def _set_up(self, earlier: "Proof | None") -> None:
        space = self._space
        for model in (self._first, self._second):
            if earlier is not None and model in earlier._enclosures:
                self._enclosures[model] = earlier._enclosures[model]
            else:
                self._enclosures[model] = ENCLOSURES[type(model)](model, space)
        enclosures = self._enclosures[self._first], self._enclosures[self._second]
        # A copy needs only a finite bound, which Taylor models give far sooner in a large network.
        question = None
        if not self._is_of_a_copy:
            question = joined(self._first, self._second, space, self._choice)
        for pieces, cells in initial_cells(*enclosures, space):
            key = pieces, cells.low.tobytes(), cells.high.tobytes()
            if earlier is not None and key in earlier._by_pieces:
                self._by_pieces[key] = earlier._by_pieces[key]
            elif question is None:
                pair = PiecePair(enclosures, pieces, cells, space, self._choice)
                self._by_pieces[key] = BranchAndBound(pair, cells, space, self._figures)
            else:
                own = _with_terms(question, enclosures, pieces, cells)
                self._by_pieces[key] = DepthFirstSearch(own, cells, self._figures)
            check_cases(len(self._by_pieces))

    @property
    def seen(self) -> Floats:
        return self._found.seen

    @property
    def worst(self) -> Floats:
        """For each figure, the point where `seen` was found: a counterexample, if refuted."""
        return self._found.worst

    def counterexamples(self, count: int) -> Floats:
        """Up to so many points with large errors, near misses too, from the worst on."""
        scales = self.seen if self._tolerance is None else self._tolerance
        return self._found.largest(count, scales)[0]

    @property
    def met(self) -> bool:
        return self._tolerance is not None and bool((self.bound <= self._tolerance).all())

    @property
    def work(self) -> float:
        """Counted, in about the seconds that it takes on one core."""
        return sum(each.work for each in self._searches)

    @property
    def refuted(self) -> bool:
        return self._tolerance is not None and bool((self.seen > self._tolerance).any())

    @property
    def cells(self) -> int:
        return sum(each.cells for each in self._searches)

    @property
    def bound(self) -> Floats:
        bound: Floats = np.max([each.bound for each in self._searches], axis=0)
        if self._is_of_a_copy and not self.seen.any():
            # The cells need only rule out poles and overflow, since all else cancels.
            return np.where(np.isfinite(bound), 0.0, bound)
        return bound

    def run(
        self,
        deadline: Deadline,
        progress: Progress | None,
        until_refuted: bool = False,
        *,
        until_met: bool = False,
        work: float = math.inf,
    ) -> None:
        """Refine the bound, for about so much more `work` at most. Another call goes on from there.

        With `until_met`, nothing is spent on bringing the bound close once the tolerance is proven.
        """
        max_work = self.work + work
        # Without its initial cells a proof has no bound at all, so they get a moment in any case.
        first_deadline = deadline
        if deadline.passed:
            extra = _SECONDS_AFTER_CTRL_C if deadline.interrupted else 0.0
            first_deadline = Deadline(clock.now() + extra)
        for search in self._searches:
            # Once refuted, cells close above the tolerance, which a later proof could not undo.
            if until_refuted and self.refuted:
                return
            if not search.cells:
                search.refine(self._goals(), first_deadline, self._errors_at)
        max_cells = math.inf
        while not deadline.passed and self.cells < max_cells and self.work < max_work:
            if (until_refuted and self.refuted) or not self.bound.any():
                return
            seen, goal, enough, _ = self._goals()
            if all((each.open_bound <= goal).all() for each in self._searches):
                if until_met:
                    return
                max_cells = min(max_cells, 2 * self.cells + _SPARE_CELLS)
                if self._is_depth_first:
                    max_work = min(max_work, 2 * self.work + _SPARE_WORK)
                goal = enough
            worst = max(self._searches, key=lambda each: (each.open_bound / goal).max())
            stored = sum(each.numbers_stored for each in self._searches)
            if (worst.open_bound <= goal).all() or stored > _MAX_NUMBERS_STORED:
                return
            goals = Goals(seen, goal, enough, is_all_or_nothing=until_refuted and until_met)
            worst.refine(goals, deadline, self._errors_at)
            if self.work > self._next_restart and not deadline.passed:
                self._climb_again()
            if progress is not None:
                at = (self.bound / goal).argmax()
                progress(
                    f"proving: bound {self.bound[at]:.4g}, goal {goal[at]:.4g}, "
                    f"{self.cells:,} cells"
                )

    @property
    def error(self) -> Error:
        bound, tolerance = self.bound, self._tolerance
        if (bound < self.seen).any():
            raise ArithmeticError(
                f"an error of {self.seen} was seen above the bound {bound}: this platform's "
                "arithmetic is less exact than the proof assumes"
            )

        rows = self._space.rows(self.worst)

        def of(outputs: slice) -> Error:
            proven = float(bound[outputs].max())
            row = rows[outputs][self.seen[outputs].argmax()]
            return Error(
                seen=float(self.seen[outputs].max()),
                proven=proven if math.isfinite(proven) else None,
                met=None if tolerance is None else bool((bound <= tolerance)[outputs].all()),
                tolerance=None if tolerance is None else float(tolerance[outputs].max()),
                worst_input=tuple(None if math.isnan(x) else x for x in row.tolist()),
            )

        error = replace(of(slice(None)), box=self._space.box)
        if self._choice is None:
            error = replace(error, by_output=tuple(of(slice(k, k + 1)) for k in range(len(bound))))
        else:
            error = replace(error, decision=self._choice.decision, margin=self._choice.margin)
        source, subject = self._first.fingerprint, self._second.fingerprint
        return with_digest(replace(error, source=source, subject=subject))

    def _goals(self) -> Goals:
        close = CLOSE * self.seen + self._rounding_floor + self._negligible
        goal = close
        if self._tolerance is not None:
            has_room = self.seen < _USABLE_FRACTION**2 * self._tolerance
            goal = np.where(has_room, _USABLE_FRACTION, 1.0) * self._tolerance
            goal = np.where(self.seen > self._tolerance, close, goal)
            goal = np.where(self._tolerance < self._rounding_floor, close, goal)
        # A cell too small to halve, as on a tie, leaves a bound that no other cell need better.
        closed = np.max([each.closed_bound for each in self._searches], axis=0)
        limit = goal if self._tolerance is None else np.maximum(goal, self._tolerance)
        least = np.where((limit < closed) & (closed < np.inf), CLOSE * closed, 0.0)
        return Goals(self.seen, np.maximum(goal, least), np.maximum(np.minimum(goal, close), least))

    def _climb_again(self) -> None:
        self._next_restart = 2 * self.work + _WORK_BEFORE_RESTART
        space, models = self._space, (self._first, self._second)
        count = int(_FOR_A_RESTART * self.work / sum(map(seconds_per_point, models)))
        count = min(SEARCH_POINTS + count, _MAX_FRESH_POINTS, *map(affordable, models))
        fresh = space.sample(space.low, space.high, count, self._rng)
        scales = (self.seen if self._tolerance is None else self._tolerance) + TINY
        space.highest_peaks(
            lambda points: (self._errors_at(points) / scales).max(axis=1),
            np.vstack([self.counterexamples(_RESTART_POINTS), fresh]),
            self._rng,
            self._projected,
        )

    def _projected(self, points: Floats) -> Floats:
        if self._choice is None:
            return points
        sign = 1.0 if self._choice.decision == "max" else -1.0
        space = self._space
        return onto_borders(
            lambda at: sign * self._second(space.rows(at)), space, self._rng, points
        )

    def _errors_at(self, points: Floats) -> Floats:
        """Evaluate both models, and remember the worst points."""
        x = self._space.rows(points)
        first, second = finite_outputs(self._first, x), finite_outputs(self._second, x)
        errors: Floats = np.abs(first - second)
        if self._choice is not None:
            errors = self._choice.regrets(first, second)
        self._found.add(points, errors)
        return errors


def _is_copy(first: Model, second: Model) -> bool:
    """Whether they compute their outputs by the same steps from the same numbers."""
    return (
        type(first) is type(second)
        and first.fingerprint == second.fingerprint
        and first.encoding.columns == second.encoding.columns
    )


def _with_terms(
    question: Question,
    enclosures: tuple[Enclosure, Enclosure],
    pieces: tuple[Hashable, Hashable],
    cells: CellSet,
) -> Question:
    """The question for one piece, if either model is a polynomial."""
    for enclosure, piece in zip(enclosures, pieces, strict=True):
        if isinstance(enclosure, PolynomialEnclosure):
            terms = enclosure.of_piece(piece, cells.hull).terms(enclosure.clamp)
            return question._replace(terms=terms)
    return question


def _check_pair(first: Model, second: Model) -> None:
    refuse_recurrent("a proof", first, second)
    for model in (first, second):
        if type(model) not in ENCLOSURES:
            kinds = " or a ".join(each.kind for each in ENCLOSURES)
            raise InputError(f"expected a {kinds}, not a {type(model).__name__.lower()}")
    if (second.inputs, second.outputs) != (first.inputs, first.outputs):
        raise InputError(
            f"the first model has {first.inputs} inputs and {first.outputs} outputs, but the "
            f"second has {second.inputs} and {second.outputs}"
        )
    has_formula = isinstance(first, Formula) or isinstance(second, Formula)
    shared = ("levels", "seen") if has_formula else ("levels", "seen", "logged")
    for ours, theirs in zip(first.encoding.columns, second.encoding.columns, strict=True):
        fills_differ = None not in (ours.fill, theirs.fill) and ours.fill != theirs.fill
        if fills_differ or any(getattr(ours, field) != getattr(theirs, field) for field in shared):
            raise InputError(
                f"the two models read column {ours.name!r} differently: a proof "
                "needs the same levels, logs and fill-ins in both"
            )
