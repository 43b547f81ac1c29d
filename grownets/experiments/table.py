"""From stored runs to the rows of the results table."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets.experiments.design import Design
from grownets.experiments.methods import Method
from grownets.experiments.outcomes import Outcome
from grownets.experiments.plan import Plan, Run
from grownets.experiments.store import Store
from grownets.experiments.subjects import Subject
from grownets.models.model_file import from_document
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial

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
        return self.method.label + f" / {self.form}" * (self.form != "yardstick")

    def add(self, run: Run, outcome: Outcome) -> None:
        if outcome.failure is not None:
            self.failures[outcome.failure] += 1
            return
        self.model_json = outcome.model or self.model_json
        if run.scored:
            self.measured[run.index] = [getattr(outcome, name) for name in _MEASURES]
            self.details += [outcome] * run.detailed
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

    def model(self) -> Network | Polynomial | None:
        return None if self.model_json is None else from_document(json.loads(self.model_json))

    def record(self) -> dict[str, Any]:
        """The row's cells, with None for an empty one."""
        cells = {
            "problem": self.problem,
            "settings": self.method.settings,
            "method": self.method.name,
            "form": self.form,
            "score": self.mean("score"),
            "score_sd": self.spread("score"),
            "error": self.mean("error"),
            **{name: _whole(self.median(name)) for name in ("parameters", "operations")},
            **{name: self.median(name) for name in ("fidelity", "seconds")},
            "runs": len(self.measured),
            # A failed refit is no scored run, but it too leaves the row without a score.
            "failed": min(self.failures.total(), len(self.measured)),
            "recommended": self.recommended,
            "model": self.path,
            **{name: self.mean_where_measured(name) for name in ("balanced_accuracy", "auc")},
        }
        return {
            name: None if isinstance(cell, float) and not math.isfinite(cell) else cell
            for name, cell in cells.items()
        }


def _whole(value: float) -> float:
    return int(value) if value.is_integer() else value


def score_format(value: float, subject: Subject) -> str:
    """A share needs three decimals. A reward may have any size."""
    if subject.task == "game" and 0 < abs(value) < 0.1:
        return "#.3g"
    return ".3f" if abs(value) < 10 else ",.1f" if abs(value) < 1e6 else ".3g"


def error_format(value: float) -> str:
    """Three digits at least, with their trailing zeros."""
    return "#.3g" if abs(value) < 99.95 else ",.0f" if abs(value) < 1e9 else ".3g"


def gather(plan: Plan, store: Store) -> list[Row]:
    """The rows in the plan's order, whatever the order in which runs ended."""
    rows: dict[tuple[str, str, str], Row] = {}
    for run in plan:
        record = store.get(run)
        for index, form in enumerate(run.forms):
            if (place := (run.subject.name, run.method.key, form)) not in rows:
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
            row.path = f"models/{stem}{f'-{count}' * (count > 1)}.json"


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
    """Mark the smallest contender that clears the bar. No held-out score has a say."""
    if entered := contenders(rows, design):
        bar = validation_bar(entered)[1] - 1e-9
        good = [row for row in entered if row.mean("validation_score") >= bar]
        chosen = min(
            good, key=lambda row: (row.median("parameters"), -row.mean("validation_score"))
        )
        chosen.recommended = True


def fits(row: Row, budget: int | None) -> bool:
    return budget is None or ((model := row.model()) is not None and model.parameters <= budget)


def merit_name(rows: Iterable[Row], subject: Subject) -> str:
    """What the rows of one problem are ranked by."""
    return "AUC" if any(row.ranked_by == "auc" for row in rows) else subject.measure


def frontier(rows: Sequence[Row]) -> list[Row]:
    """The rows of one problem that no row as small outscores, from the smallest up."""
    leading: list[Row] = []
    scored = (row for row in rows if not row.failures)
    for row in sorted(scored, key=lambda row: (row.median("parameters"), -row.merit)):
        if not leading or row.merit > leading[-1].merit or _ties(row, leading[-1]):
            leading.append(row)
    return leading


def _ties(one: Row, other: Row) -> bool:
    same_size = one.median("parameters") == other.median("parameters")
    return same_size and one.merit == other.merit
