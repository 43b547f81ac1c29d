"""The form `formula`: a front of formulas for the training rows, with a network as the teacher.

A search takes longer than training most networks, so all methods share one for each split of the
rows. A method's network then helps to fit the constants, if it predicts better than the formulas.
"""

import time
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Bools
from grownets._util.interrupts import out_of_time
from grownets.data.metrics import score
from grownets.data.problem import Problem
from grownets.deconstruction.formulas.search import Front, search_formulas
from grownets.deconstruction.formulas.uncertainty import with_uncertainty
from grownets.experiments.plan import Run
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.formula import Formula
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.sampling import rank_jittered_rows
from grownets.optim.dataset import Dataset

# Of the work of `find_formula`, since each fold needs a search.
_EFFORT = 0.6
# Each method refits and scores the whole front, so only sizes this far apart are kept.
_SIZE_STEP = 1.15
# Of a teacher's point, beside a real row's. It was chosen on 48 samples of eight tables: five
# synthetic ones, diabetes, and the training parts of building and hearta. It lowered the squared
# error by 0.7% for the chosen formula and 1.8% for larger ones, and at worst raised it by 1% and
# 4%. Weights of 0.5 to 2 gained the chosen formula no more, and at worst cost 4% and 10%.
_TEACHER_WEIGHT = 0.2
# How far a teacher's row moves from a real one in each column, as a fraction of the rows.
_JITTER = 0.07
# A teacher that is right between the rows moves the constants only within their noise. That adds
# about constants / rows of the error on the real rows, so much more shows that it is wrong there.
_MAX_ADDED_ERROR = 0.05
# With more rows than this, the noise of the targets hardly moves a few dozen constants.
_MAX_TAUGHT_ROWS = 5000

_latest: dict[str, "_SharedSearch"] = {}
"""This process's last search, by its split. A worker gets the runs of one split together."""


class FormulaFront(NamedTuple):
    formulas: list[Formula]
    """Smallest first, with constants fitted to all the rows."""
    validated: list[Formula]
    """The same formulas before their constants saw the validation rows."""
    chosen: int
    seconds: float
    """With those of the shared search."""


def formula_front(
    run: Run, rows: Problem, validates: Bools, network: Network, validated: Network
) -> FormulaFront:
    """Search without the validation rows, and then fit the constants to all rows.

    `validated` is the method's network before it was refitted on the validation rows.
    """
    search = shared_search(run, rows, validates)
    began = time.perf_counter()
    front = search.taught(validated if validates.any() else network)
    earlier = search.formulas(front)
    formulas = list(earlier)
    if validates.any():
        has_teacher = front is not search.front
        front = search.refitted(front, rows, network) if has_teacher else search.untaught
        earlier = [earlier[each.origin] for each in front.candidates]
        formulas = search.formulas(front)
    if run.keeps_models:
        data = Dataset(rows.x, rows.targets, rows.weights)
        formulas = [with_uncertainty(each, data, front.relative) for each in formulas]
    seconds = search.seconds + time.perf_counter() - began
    return FormulaFront(formulas, earlier, front.chosen, seconds)


def shared_search(run: Run, rows: Problem, validates: Bools) -> "_SharedSearch":
    search = _latest.get(run.split_key)
    if search is None:
        search = _SharedSearch(rows, validates, run.seed, run.design.parameters)
        _latest.clear()
        if not out_of_time():
            _latest[run.split_key] = search
    return search


def _thinned(front: Front) -> Front:
    chosen = front.candidates[front.chosen]
    kept = front.candidates[:1]
    for each in front.candidates[1:]:
        if each is chosen or each.symbols >= _SIZE_STEP * kept[-1].symbols:
            kept.append(each)
    return replace(front, candidates=kept, chosen=kept.index(chosen))


class _SharedSearch:
    """All that does not depend on the method."""

    def __init__(self, rows: Problem, validates: Bools, seed: int, budget: int | None) -> None:
        began = time.perf_counter()
        classifies = rows.task == "classification"
        outputs = rows.targets.shape[1]
        encoding = Encoding.learn(rows.columns, rows.x).raw
        domain = Domain.of_rows(encoding, rows.x, None if classifies else rows.targets)
        self._rows = rows
        self._searched = rows.subset(~validates)
        self._seed = seed
        self._blank = Formula(
            encoding=encoding,
            target=rows.target,
            domain=domain,
            link=(Link.for_classes if classifies else Link.plain)(outputs),
            body=((),) * outputs,
        )
        front = search_formulas(
            self._searched.x,
            self._searched.targets,
            encoding,
            domain.box,
            weights=self._searched.weights,
            classify=classifies,
            exact=rows.exhaustive,
            noise=[0.0] * outputs,
            parameters=budget,
            relative=False,  # The rows are ranked by R², and a network's errors are absolute too.
            effort=_EFFORT,
            seed=seed,
        )
        self.front = _thinned(front)
        self.seconds = time.perf_counter() - began

    def formulas(self, front: Front) -> list[Formula]:
        return [self._blank.with_body(each.expressions) for each in front.candidates]

    @cached_property
    def untaught(self) -> Front:
        """The front with its constants fitted to all rows."""
        return self.front.refit(self._rows.x, self._rows.targets, self._rows.weights)

    def taught(self, teacher: Network) -> Front:
        """The front as it is, unless the teacher beats its chosen formula and agrees with it."""
        rows = self._searched
        if rows.exhaustive or len(rows) > _MAX_TAUGHT_ROWS:
            return self.front

        def error(model: Model) -> float:
            return 1 - score(rows.targets, model(rows.x), False, rows.weights)

        untaught = error(self._chosen(self.front))
        if not error(teacher) < untaught:
            return self.front
        front = self.refitted(self.front, rows, teacher)
        agrees = error(self._chosen(front)) <= (1 + _MAX_ADDED_ERROR) * untaught
        return front if agrees else self.front

    def _chosen(self, front: Front) -> Formula:
        return self._blank.with_body(front.candidates[front.chosen].expressions)

    def refitted(self, front: Front, rows: Problem, teacher: Network) -> Front:
        """Fitted to the rows, and with less weight to points nearby that it labels."""
        rng = np.random.default_rng(self._seed)
        nearby = rank_jittered_rows(rows.x, np.arange(len(rows)), _JITTER, rng)
        labels = teacher(nearby).clip(rows.targets.min(axis=0), rows.targets.max(axis=0))
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        x = np.vstack([rows.x, nearby])
        return front.refit(
            x, np.vstack([rows.targets, labels]), np.append(weights, weights * _TEACHER_WEIGHT)
        )
