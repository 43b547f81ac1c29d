"""From stored runs to the rows of the results table."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets.experiments import success
from grownets.experiments.methods import Method
from grownets.experiments.outcomes import Outcome
from grownets.experiments.plan import Plan, Run
from grownets.experiments.store import Store
from grownets.models.model_file import AnyModel, from_document
from grownets.optim.model_selection import pareto_front

COLUMNS = (
    *("problem", "settings", "method", "form", "score", "score_sd", "error", "parameters"),
    *("operations", "fidelity", "seconds", "runs", "failed", "recommended", "model"),
    *("balanced_accuracy", "auc", "symbols", "solved", "solved_low", "solved_high"),
    *("evaluations", "evaluations_low", "evaluations_high"),
)
_MEASURES = (
    *("score", "error", "training_score", "validation_score", "validation_noise"),
    *("parameters", "operations", "fidelity", "seconds"),
    *("balanced_accuracy", "auc", "evidence", "symbols", "solved", "evaluations"),
)
MAX_SIZE_ERROR = 0.15
"""How far the recommended model's size may be from the size in the table, as a fraction."""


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
    saved: Outcome | None = None
    """The outcome of the run that made that model."""
    spares: list[Outcome] = field(default_factory=list)
    """Those of the first runs, with their models."""
    uses_spare: bool = False
    other_sizes: list["Row"] = field(default_factory=list)
    """For a formula, what this row would be with each other formula of the saved front."""
    applies: bool = True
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
    def shows_signal(self) -> bool:
        """Whether it beats the constant on the runs' training rows, or on all rows if refitted."""
        refitted = self.saved is not None and (self.saved.evidence or 0) > 0
        return self.mean("evidence") > 0 or refitted

    @property
    def label(self) -> str:
        if self.method.is_yardstick:
            return self.method.label
        return f"{self.method.label} / {self.form}"

    def add(self, run: Run, outcome: Outcome) -> None:
        self.applies &= outcome.applies
        if outcome.failure is not None:
            self.failures[outcome.failure] += 1
            return
        if run.keeps_models:
            self.saved = outcome
            self.model_json = outcome.model
            members = (each for each in outcome.front if each.model is not None)
            self.other_sizes = list(map(self._with_model, members))
        elif outcome.model is not None:
            self.spares.append(outcome)
        for row in (self, *self.other_sizes) if run.scored else ():
            row._add_scores(run, outcome)

    def _with_model(self, saved: Outcome) -> "Row":
        measured = self.measured.copy()
        return replace(self, measured=measured, details=[], saved=saved, model_json=saved.model)

    def _add_scores(self, run: Run, outcome: Outcome) -> None:
        if outcome.front and self.saved is not None:
            outcome = _at_size_of(self.saved, outcome)
        self.measured[run.index] = [getattr(outcome, name) for name in _MEASURES]
        if run.detailed:
            self.details.append(outcome)
        if outcome.blocks:
            self.blocks += np.array(outcome.blocks) / len(self.measured)

    def resize(self, other: "Row") -> None:
        """Become one of `other_sizes`, which takes this row's former place among them."""
        for name in ("measured", "details", "blocks", "saved", "model_json"):
            own = getattr(self, name)
            setattr(self, name, getattr(other, name))
            setattr(other, name, own)

    def keep_typical_model(self, budget: int | None) -> None:
        """If the saved model's size is not the one that was scored, take a run's model that is."""
        size = size_of(self)

        def distance(outcome: Outcome) -> float:
            return abs((outcome.parameters or 0) - size)

        if self.saved is None or distance(self.saved) <= MAX_SIZE_ERROR * size:
            return
        allowed = (each for each in self.spares if (each.parameters or 0) <= (budget or math.inf))
        nearest = min([self.saved, *allowed], key=distance)
        self.uses_spare = nearest is not self.saved
        self.model_json = nearest.model
        if self.spares and distance(nearest) > MAX_SIZE_ERROR * size:
            # The median of an even number of runs can lie far from all of them.
            self.values("parameters")[:] = nearest.parameters
            self.values("operations")[:] = nearest.operations

    @property
    def attempts(self) -> Floats | None:
        """Whether each run solved the problem, above its evaluations. None if there is no goal."""
        if math.isnan(self.mean("solved")):
            return None
        return np.array([self.values("solved"), self.values("evaluations")])

    @cached_property
    def _success(self) -> dict[str, float]:
        found = dict.fromkeys(COLUMNS[COLUMNS.index("solved") :], math.nan)
        if self.attempts is None:
            return found
        solved, evaluations = self.attempts
        found["solved"] = float(solved.mean())
        found["solved_low"], found["solved_high"] = success.rate_interval(solved)
        if evaluations.sum() > 0:
            found["evaluations"] = success.expected_evaluations(solved, evaluations)
            interval = success.evaluations_interval(solved, evaluations)
            found["evaluations_low"], found["evaluations_high"] = interval
        return found

    def formula_front(self) -> list[tuple[float, float]]:
        """For each number of parameters, the mean merit of the runs' best fits within it."""
        fronts = [outcome.front for outcome in self.details]
        if self.failures or not all(fronts):
            return []
        points = []
        for size in sorted({each.parameters or 0 for front in fronts for each in front}):
            within = [
                [each for each in front if (each.parameters or 0) <= size] for front in fronts
            ]
            if all(within):
                merits = [getattr(members[-1], self.ranked_by) for members in within]
                known = [merit for merit in merits if merit is not None]
                points += [(size, float(np.mean(known)))] if known else []
        return points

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
            **{name: _whole(self.median(name)) for name in ("parameters", "operations", "symbols")},
            **{name: self.median(name) for name in ("fidelity", "seconds")},
            "runs": len(self.measured),
            # A failed refit is no scored run, but it too leaves the row without a score.
            "failed": min(self.failures.total(), len(self.measured)),
            **{name: self.mean_where_measured(name) for name in ("balanced_accuracy", "auc")},
            **self._success,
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


def _at_size_of(saved: Outcome, outcome: Outcome) -> Outcome:
    """The outcome for the formula of the run's front that is nearest in size to the saved one.

    Runs choose sizes that are far apart, and the score to show is that of the size delivered.
    """

    def distance(member: Outcome) -> tuple[float, bool]:
        apart = math.log1p(member.symbols or 0) - math.log1p(saved.symbols or 0)
        return abs(apart), member.parameters != saved.parameters

    nearest = min(outcome.front, key=distance)
    measured = {name: getattr(nearest, name) for name in nearest.model_fields_set}
    sizes = {name: getattr(saved, name) for name in ("symbols", "parameters", "operations")}
    return outcome.model_copy(update=measured | sizes)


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
    rows = {place: row for place, row in rows.items() if row.applies}
    _name_models(list(rows.values()))
    for subject in plan.subjects:
        own = [row for row in rows.values() if row.problem == subject.name]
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


def frontier(rows: Sequence[Row]) -> list[Row]:
    """The Pareto front of one problem's rows, smallest first."""
    scored = (row for row in rows if not row.failures)
    return pareto_front(scored, size_of, lambda row: -row.merit, keep_ties=True)


def size_of(row: Row) -> float:
    return row.median("parameters")
