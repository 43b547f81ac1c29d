"""From stored runs to the rows of the results table."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets.experiments.design import Design
from grownets.experiments.methods import Method
from grownets.experiments.outcomes import Outcome
from grownets.experiments.plan import Plan, Run
from grownets.experiments.store import Store
from grownets.models.model_file import AnyModel, from_document
from grownets.optim.model_selection import pareto_front, smallest_within

COLUMNS = (
    *("problem", "settings", "method", "form", "score", "score_sd", "error", "parameters"),
    *("operations", "fidelity", "seconds", "runs", "failed", "recommended", "model"),
    *("balanced_accuracy", "auc"),
)
_MEASURES = (
    *("score", "error", "validation_score", "validation_noise"),
    *("parameters", "operations", "fidelity", "seconds"),
    *("balanced_accuracy", "auc", "evidence"),
)


@dataclass(eq=False)
class Row:
    """One method in one form."""

    problem: str
    method: Method
    form: str
    measured: Floats
    """(scored runs, measures). Run i of every row has the same split and the same seed."""
    repeats_of_blocks: int = 1
    """How often each block of an ordered table was held out. That adds no new rows."""
    failures: Counter[str] = field(default_factory=Counter)
    details: list[Outcome] = field(default_factory=list)
    """The outcomes of the first repeat, which hold what the figures need."""
    blocks: Any = 0.0
    """The mean score on each block of a fixed test set."""
    model_json: str | None = None
    path: str | None = None
    recommended: bool = False
    ranked_by: str = "score"
    """The measure by which rows are set against each other: "auc" for a rare class."""

    @property
    def merit(self) -> float:
        """The mean of that measure."""
        return self.mean_where_measured(self.ranked_by)

    @property
    def merit_spread(self) -> float:
        return self.spread(self.ranked_by)

    @property
    def label(self) -> str:
        if self.method.is_yardstick:
            return self.method.label
        return f"{self.method.label} / {self.form}"

    def add(self, run: Run, outcome: Outcome) -> None:
        if outcome.failure is not None:
            self.failures[outcome.failure] += 1
            return
        self.model_json = outcome.model or self.model_json
        if run.scored:
            self.measured[run.index] = [getattr(outcome, name) for name in _MEASURES]
        if run.detailed:
            self.details.append(outcome)
        if outcome.blocks:
            self.blocks += np.array(outcome.blocks) / len(self.measured)

    def values(self, name: str) -> Floats:
        return self.measured[:, _MEASURES.index(name)]

    def mean(self, name: str) -> float:
        """NaN if a run failed: the mean of the others would flatter the method."""
        return math.nan if self.failures else float(self.values(name).mean())

    def mean_where_measured(self, name: str) -> float:
        """The mean over the runs that have the measure. A fold of one class has no AUC."""
        values = self.values(name)
        known = values[~np.isnan(values)]
        return math.nan if self.failures or not len(known) else float(known.mean())

    def spread(self, name: str) -> float:
        values = self.values(name)
        known = values[~np.isnan(values)]
        if self.failures or len(known) < 2:
            return math.nan
        with np.errstate(over="ignore"):
            return float(known.std(ddof=1))

    def median(self, name: str) -> float:
        return math.nan if self.failures else float(np.median(self.values(name)))

    def model(self) -> AnyModel | None:
        return None if self.model_json is None else from_document(json.loads(self.model_json))

    def numbers(self) -> dict[str, Any]:
        """The row's numeric cells, with NaN for an empty one."""
        return {
            "score": self.mean("score"),
            "score_sd": self.spread("score"),
            "error": self.mean("error"),
            **{name: _whole(self.median(name)) for name in ("parameters", "operations")},
            **{name: self.median(name) for name in ("fidelity", "seconds")},
            "runs": len(self.measured),
            # A failed refit is no scored run, but it too leaves the row without a score.
            "failed": min(self.failures.total(), len(self.measured)),
            **{name: self.mean_where_measured(name) for name in ("balanced_accuracy", "auc")},
        }

    def record(self) -> dict[str, Any]:
        """The row's cells in the order of `COLUMNS`, with None for an empty one."""
        cells = {
            "problem": self.problem,
            "settings": self.method.settings,
            "method": self.method.name,
            "form": self.form,
            "recommended": self.recommended,
            "model": self.path,
        }
        for name, value in self.numbers().items():
            cells[name] = value if math.isfinite(value) else None
        return {name: cells[name] for name in COLUMNS}


def _whole(value: float) -> float:
    return int(value) if value.is_integer() else value


def gather(plan: Plan, store: Store) -> list[Row]:
    """The rows in the plan's order, whatever the order in which runs ended."""
    rows: dict[tuple[str, str, str], Row] = {}
    for run in plan:
        record = store.get(run)
        for index, form in enumerate(run.forms):
            place = (run.subject.name, run.method.key, form)
            if place not in rows:
                measured = np.full((plan.scored_runs(run.subject), len(_MEASURES)), np.nan)
                repeats = plan.design.repeats if run.subject.ordered else 1
                rows[place] = Row(run.subject.name, run.method, form, measured, repeats)
            if record is None:
                rows[place].failures["its file under runs/ is missing or damaged"] += 1
            else:
                rows[place].add(run, record.outcomes[index])
    _name_models(list(rows.values()))
    for subject in plan.subjects:
        own = [row for row in rows.values() if row.problem == subject.name]
        _recommend(own, plan.design)
        # Groups or blocks in time can leave every fold with one class, and so without an AUC.
        if subject.has_rare_class and any(row.mean_where_measured("auc") >= 0 for row in own):
            for row in own:
                row.ranked_by = "auc"
    return list(rows.values())


def _name_models(rows: Sequence[Row]) -> None:
    # Some file systems do not tell upper case from lower.
    taken: Counter[str] = Counter()
    for row in rows:
        if row.model_json is not None:
            stem = re.sub(r"[^\w-]+", "_", f"{row.problem[:40]}-{row.method.name[:40]}-{row.form}")
            taken[stem.casefold()] += 1
            count = taken[stem.casefold()]
            row.path = f"models/{stem}.json" if count == 1 else f"models/{stem}-{count}.json"


def contenders(rows: Sequence[Row], design: Design) -> list[Row]:
    """The rows of one problem that may be recommended."""
    sound = [
        row
        for row in rows
        if row.form in design.candidate_forms
        and row.model_json is not None
        and math.isfinite(row.mean("validation_score"))
    ]
    entered = [row for row in sound if fits(row, design.parameters)] or sound
    # Validation rows may hold too few of a rare class to tell any model from the constant.
    if any(row.mean("evidence") > 0 for row in entered):
        return [row for row in entered if not _is_constant(row)] or entered
    return entered


def _is_constant(row: Row) -> bool:
    model = row.model()
    return model is not None and not model.used_features


def validation_bar(rows: Sequence[Row]) -> tuple[Row, float]:
    """The contender with the best validation score, and that score less a standard error."""
    best = max(rows, key=lambda row: row.mean("validation_score"))
    # One run has no spread, and nor have repeats of a method that draws no random numbers.
    spread = np.nan_to_num([best.spread("validation_score"), best.mean("validation_noise")]).max()
    splits = len(best.measured) / best.repeats_of_blocks
    return best, float(best.mean("validation_score") - spread / math.sqrt(splits))


def _recommend(rows: Sequence[Row], design: Design) -> None:
    """Mark a contender by the one-standard-error rule, which reads no held-out score."""
    entered = contenders(rows, design)
    if entered:
        limit = -validation_bar(entered)[1] + 1e-9
        chosen = smallest_within(entered, _size, lambda row: -row.mean("validation_score"), limit)
        chosen.recommended = True


def fits(row: Row, budget: int | None) -> bool:
    if budget is None:
        return True
    model = row.model()
    return model is not None and model.parameters <= budget


def frontier(rows: Sequence[Row]) -> list[Row]:
    """The Pareto front of one problem's rows, smallest first."""
    scored = (row for row in rows if not row.failures)
    return pareto_front(scored, _size, lambda row: -row.merit, keep_ties=True)


def _size(row: Row) -> float:
    return row.median("parameters")
