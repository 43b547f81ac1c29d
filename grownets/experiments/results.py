"""The results of an experiment, as tables and models."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from grownets._util.errors import InputError, check_choice
from grownets._util.phrases import listing
from grownets.experiments.plan import Plan
from grownets.experiments.recommending import fits, recommend
from grownets.experiments.store import Store
from grownets.experiments.subjects import ProblemInfo
from grownets.experiments.table import COLUMNS, Row, gather
from grownets.models.model_file import AnyModel

_OPTIONAL_COLUMNS = COLUMNS[COLUMNS.index("balanced_accuracy") :]


class Results:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan = plan
        self.store = store
        self.rows = gather(plan, store)
        for subject in plan.subjects:
            recommend(self.rows_of(subject.name), subject, plan.design)

    @property
    def records(self) -> list[dict[str, Any]]:
        return [row.record() for row in self.rows]

    @cached_property
    def table(self) -> Any:
        """A DataFrame with one row for each problem, method and form."""
        numbers = ("score", "score_sd", "error", "fidelity", "seconds", *_OPTIONAL_COLUMNS)
        return pd.DataFrame(self.records, columns=COLUMNS).astype(dict.fromkeys(numbers, float))

    @property
    def best(self) -> AnyModel:
        """The recommended model of the only problem."""
        return self.recommended()

    def recommended(self, problem: str | None = None) -> AnyModel:
        rows = self.rows_of(problem)
        return _model_of([row for row in rows if row.recommended], "the recommendation")

    def model(
        self,
        method: str,
        form: str | None = None,
        *,
        problem: str | None = None,
        settings: str | None = None,
    ) -> AnyModel:
        """The saved model of the first row that matches. `settings` is as in the table."""
        rows = self.rows_of(problem)
        for column, wanted in {"method": method, "settings": settings, "form": form}.items():
            if wanted is not None:
                cells = [row.record()[column] for row in rows]
                check_choice(column, wanted, cells)
                rows = [row for row, cell in zip(rows, cells, strict=True) if cell == wanted]
        return _model_of(rows, method)

    def rows_of(self, problem: str | None) -> list[Row]:
        names = [subject.name for subject in self.plan.subjects]
        if problem is None and len(names) > 1:
            raise InputError(f"name one of the problems: {listing(names)}")
        name = names[0] if problem is None else problem
        check_choice("problem", name, names)
        return [row for row in self.rows if row.problem == name]

    @property
    def notes(self) -> tuple[str, ...]:
        """How the rows were scored, and what a reader should know of the recommended model."""
        several = len(self.plan.subjects) > 1
        return tuple(
            f"{subject.name}: {note}" if several else note
            for subject in self.plan.subjects
            for note in (subject.scoring_note(self.plan.design), *self.cautions(subject))
        )

    def cautions(self, subject: ProblemInfo) -> list[str]:
        chosen = next((row for row in self.rows_of(subject.name) if row.recommended), None)
        if chosen is None:
            return ["No model can be recommended."]
        cautions = []
        budget = self.plan.design.parameters
        if not fits(chosen, budget):
            cautions.append(f"No model that could be recommended fits in {budget} parameters.")
        if chosen.uses_spare:
            cautions.append(
                f"The model {subject.origin} was far from the size that was scored, "
                "so that of another run is saved in its place."
            )
        predicted = {label for each in chosen.details for _, label, _ in each.confusion}
        never = [repr(label) for at, label in enumerate(subject.classes) if at not in predicted]
        if predicted and never:
            caution = f"The recommended model never predicts {listing(never)}."
            auc = chosen.mean_where_measured("auc")
            if chosen.shows_signal and auc > 0.5:
                caution += f" Use its probabilities, which rank the rows with an AUC of {auc:.3f}."
            cautions.append(caution)
        return cautions

    @property
    def failures(self) -> list[str]:
        """One line for each method and reason."""
        lines: dict[tuple[str, str, str], list[Row]] = {}
        for row in self.rows:
            for reason in row.failures:
                lines.setdefault((row.problem, row.method.label, reason), []).append(row)
        return [
            f"{method} failed on {problem} ({listing(row.form for row in rows)}): {reason}"
            for (problem, method, reason), rows in lines.items()
        ]

    def __repr__(self) -> str:
        hidden = ["model", "problem"] if len(self.plan.subjects) == 1 else ["model"]
        hidden += [name for name in _OPTIONAL_COLUMNS if self.table[name].isna().all()]
        return str(self.table.drop(columns=hidden).to_string(index=False))

    def _repr_html_(self) -> str:
        return str(self.table.drop(columns="model").to_html(index=False, na_rep=""))


def _model_of(rows: Sequence[Row], name: str) -> AnyModel:
    model = rows[0].model() if rows else None
    if model is None:
        reason = f": {next(iter(rows[0].failures))}" if rows and rows[0].failures else ""
        raise InputError(f"there is no model for {name}{reason}")
    return model
