"""The plain records that an experiment's report and terminal table are drawn from.

A number that was not measured is NaN. This module loads no drawing library.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from grownets._util.arrays import Floats
from grownets.models.model_file import AnyModel, from_document

MAIN_FORMS = ("network", "polynomial")
# Each method takes a line or a panel in several figures, which more would crowd.
MAX_METHODS_DRAWN = 12


class MethodSummary(NamedTuple):
    name: str
    settings: str
    label: str
    key: str
    is_yardstick: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class RowSummary:
    """One method in one form. Scores and errors are means over the runs; the rest are medians."""

    method: MethodSummary
    form: str
    label: str
    runs: int
    failed: int
    recommended: bool
    score: float
    score_sd: float
    error: float
    balanced_accuracy: float
    auc: float
    parameters: float
    operations: float
    fidelity: float
    seconds: float
    merit: float
    """What the rows are ranked by: the score, or the AUC if a class is rare."""
    merit_spread: float
    validation_score: float
    path: str | None
    model_json: str | None
    curves: list[Sequence[tuple[int, float, float | None]]]
    """For each run of the first repeat, points of (epochs, training loss, validation loss)."""
    sample: list[tuple[float, float]]
    """Some (actual, predicted) values of the first output."""
    confusion: list[tuple[int, int, int]]
    """(actual class, predicted class, count)."""
    extra: Mapping[str, Any]
    """For a game, the first run's episode and the spread of its rewards."""

    def model(self) -> AnyModel | None:
        return None if self.model_json is None else from_document(json.loads(self.model_json))


class Contrast(NamedTuple):
    """A row's paired difference from the recommended one."""

    mean: float
    margin: float
    """Half of the 95% interval."""
    is_significant: bool
    survives_correction: bool
    """Whether it is still significant after Bonferroni's correction."""


class Recommendation(NamedTuple):
    """The row that the one-standard-error rule chose, and what the choice rested on."""

    row: RowSummary
    contenders: int
    best: RowSummary
    """The contender with the best validation score."""
    threshold: float
    """That score less a standard error."""
    measure: str
    beats_constant: bool
    """Whether the training rows rule out a constant model."""


@dataclass(frozen=True, kw_only=True)
class ProblemSummary:
    name: str
    key: str
    task: str
    scoring: str
    inputs: int
    targets: tuple[str, ...]
    classes: tuple[str, ...]
    table_rows: int
    test_rows: int
    measure: str
    merit_name: str
    origin: str
    """Where the saved models come from."""
    scoring_note: str
    notes: tuple[str, ...]
    cautions: list[str]
    rows: list[RowSummary]
    front: list[RowSummary]
    """The Pareto front of merit against parameters, smallest first."""
    recommendation: Recommendation | None
    differences: dict[RowSummary, Contrast]

    def score_format(self, value: float) -> str:
        """A fraction needs three decimals. A reward may have any size."""
        if self.task == "game" and 0 < abs(value) < 0.1:
            return "#.3g"
        if abs(value) < 10:
            return ".3f"
        return ",.1f" if abs(value) < 1e6 else ".3g"

    def columns(self) -> dict[str, list[str]]:
        """The results table's numbers under their headings, without a column that is all empty."""

        def cells(name: str, spec: Any = self.score_format) -> list[str]:
            values = (getattr(row, name) for row in self.rows)
            return ["" if math.isnan(value) else format(value, spec(value)) for value in values]

        columns = {
            self.measure: cells("score"),
            "± sd": cells("score_sd"),
            "error": cells("error", _error_format),
            "balanced": cells("balanced_accuracy"),
            "AUC": cells("auc"),
            "parameters": cells("parameters", lambda _: ",.0f"),
            "operations": cells("operations", lambda _: ",.0f"),
            "fidelity": cells("fidelity"),
            "seconds": cells("seconds", lambda _: ".2f"),
        }
        if any(columns["balanced"]):
            del columns["error"]  # It is 1 less the balanced accuracy, and the table is wide.
        return {
            name: texts for name, texts in columns.items() if any(texts) or name == self.measure
        }


class Ranking(NamedTuple):
    """The methods' ranks across problems in one form, best method first."""

    form: str
    ranks: dict[MethodSummary, Floats]
    critical_difference: float


@dataclass(frozen=True, kw_only=True)
class ExperimentSummary:
    problems: list[ProblemSummary]
    methods: list[MethodSummary]
    forms: tuple[str, ...]
    rankings: list[Ranking]
    ranked_problems: int
    failures: list[str]
    runs: int
    folds: int
    repeats: int
    seed: int
    budget: int | None
    versions: dict[str, str]
    source_digest: str
    command: str | None
    config: str | None


def precedence(forms: Sequence[RowSummary]) -> tuple[bool, float]:
    """Orders methods by their rows: the recommended one first, then by the best score."""
    return any(row.recommended for row in forms), max(row.merit for row in forms)


def leading_methods(rows: Sequence[RowSummary]) -> list[list[RowSummary]]:
    """Each trainer's rows that did not fail, in the table's order. Of many, only the best few."""
    methods: dict[str, list[RowSummary]] = {}
    for row in rows:
        if not (row.method.is_yardstick or row.failed):
            methods.setdefault(row.method.key, []).append(row)
    best = sorted(methods.values(), key=precedence, reverse=True)[:MAX_METHODS_DRAWN]
    return [forms for forms in methods.values() if forms in best]


def top_row(front: Sequence[RowSummary]) -> RowSummary:
    return max(front, key=lambda row: (row.merit, row.recommended))


def _error_format(value: float) -> str:
    """Three digits at least, with their trailing zeros."""
    if abs(value) < 99.95:
        return "#.3g"
    return ",.0f" if abs(value) < 1e9 else ".3g"
