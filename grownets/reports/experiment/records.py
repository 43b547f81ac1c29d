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

MAIN_FORMS = ("network", "polynomial", "formula")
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
    symbols: float
    solved: float
    """The fraction of the runs that solved a task or a game."""
    solved_low: float
    solved_high: float
    evaluations: float
    """All runs' evaluations over the successes. It is infinite if there were none."""
    evaluations_low: float
    evaluations_high: float
    attempts: Floats | None
    """Whether each run solved the problem, above its evaluations."""
    fidelity: float
    seconds: float
    merit: float
    """What the rows are ranked by: the score, or the AUC if a class is rare."""
    merit_spread: float
    estimated_score: float
    """What the recommendation rests on. It comes from the training and validation rows."""
    path: str | None
    model_json: str | None
    curves: list[Sequence[tuple[int, float, float | None]]]
    """For each run of the first repeat, points of (epochs, training loss, validation loss)."""
    curve_evaluations: list[Sequence[int]]
    """On a task or a game, the evaluations at those points."""
    sample: list[tuple[float, float]]
    """Some (actual, predicted) values of the first output."""
    confusion: list[tuple[int, int, int]]
    """(actual class, predicted class, count)."""
    extra: Mapping[str, Any]
    """For a game, the first run's episode and the spread of its rewards."""

    def model(self) -> AnyModel | None:
        return None if self.model_json is None else from_document(json.loads(self.model_json))

    @property
    def success_cells(self) -> tuple[str, str, str, str]:
        """The success rate and its interval, and the evaluations to solve and theirs."""
        costs = self.evaluations, self.evaluations_low, self.evaluations_high
        cost, low, high = map(_evaluations, costs)
        rates = f"{self.solved_low:.0%} to {self.solved_high:.0%}"
        return f"{self.solved:.0%}", rates, cost, f"{low} to {high}" if low else ""


class SuccessTest(NamedTuple):
    """The p-values of a method's paired differences from the leader, after Bonferroni."""

    solved: float
    evaluations: float


class Contrast(NamedTuple):
    """A row's paired difference from the recommended one."""

    mean: float
    margin: float
    """Half of the 95% interval."""
    is_significant: bool
    survives_correction: bool
    """Whether it is still significant after Bonferroni's correction."""


class Recommendation(NamedTuple):
    """The recommended row, and what the choice rested on."""

    row: RowSummary
    contenders: int
    best: RowSummary
    """The contender with the best estimated score."""
    measure: str
    beats_constant: bool
    """Whether the training rows rule out a constant model."""
    origin: str
    """Where the saved model comes from."""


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
    formula_front: list[tuple[float, float]]
    """The same for the formulas of every size, as (parameters, merit)."""
    success_tests: dict[RowSummary, SuccessTest]
    recommendation: Recommendation | None
    differences: dict[RowSummary, Contrast]

    def score_format(self, value: float) -> str:
        """A fraction needs three decimals. A reward may have any size."""
        if self.task == "game" and 0 < abs(value) < 0.1:
            return "#.3g"
        if abs(value) < 10:
            return ".3f"
        return ",.1f" if abs(value) < 1e6 else ".3g"

    def reason(self) -> str:
        """Why the recommended model was chosen, in one sentence."""
        why = self.recommendation
        if why is None:
            return ""
        own, best = (
            format(row.estimated_score, self.score_format(row.estimated_score))
            for row in (why.row, why.best)
        )
        if why.contenders == 1:
            return "It is the only candidate."
        if why.row.estimated_score >= why.best.estimated_score - 1e-9:
            return (
                f"It has the best {why.measure} of the {why.contenders} candidates, {own}, "
                "and no smaller one is close enough."
            )
        return (
            f"Of the {why.contenders} candidates, it is the best for its size: its {why.measure} "
            f"({own}) is close to the highest ({best}, with {why.best.parameters:,.0f} parameters)."
        )

    def columns(self) -> dict[str, list[str]]:
        """The results table's numbers under their headings, without a column that is all empty."""

        def cells(name: str, spec: Any = self.score_format) -> list[str]:
            values = (getattr(row, name) for row in self.rows)
            return ["" if math.isnan(value) else format(value, spec(value)) for value in values]

        columns = {
            "parameters": cells("parameters", lambda _: ",.0f"),
            self.measure: cells("score"),
            "± sd": cells("score_sd"),
            "error": cells("error", _error_format),
            "balanced": cells("balanced_accuracy"),
            "AUC": cells("auc"),
            "symbols": cells("symbols", lambda _: ",.0f"),
            "operations": cells("operations", lambda _: ",.0f"),
            "solved": cells("solved", lambda _: ".0%"),
            "evaluations": [_evaluations(row.evaluations) for row in self.rows],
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
    averages_series: bool
    prices_size: bool
    """Whether the recommendation limits the score that it gives up for a smaller size."""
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


def solvers(rows: Sequence[RowSummary]) -> list[RowSummary]:
    """Each method's first form that counts evaluations to solve, the cheapest first."""
    first: dict[str, RowSummary] = {}
    for row in rows:
        if not math.isnan(row.evaluations):
            first.setdefault(row.method.key, row)
    return sorted(first.values(), key=lambda row: row.evaluations)


def top_row(front: Sequence[RowSummary]) -> RowSummary:
    return max(front, key=lambda row: (row.merit, row.recommended))


def _evaluations(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if math.isfinite(value) else "∞"


def _error_format(value: float) -> str:
    """Three digits at least, with their trailing zeros."""
    if abs(value) < 99.95:
        return "#.3g"
    return ",.0f" if abs(value) < 1e9 else ".3g"
