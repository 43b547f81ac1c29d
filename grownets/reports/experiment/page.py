"""What the report says, and which figures it shows."""

import math
from collections.abc import Iterator
from functools import cached_property

from markupsafe import Markup

from grownets._util.phrases import counted
from grownets.experiments import statistics
from grownets.experiments.design import FORMS
from grownets.experiments.results import Results
from grownets.experiments.statistics import Difference
from grownets.experiments.store import Manifest
from grownets.experiments.subjects import Subject
from grownets.experiments.table import (
    Row,
    contenders,
    error_format,
    frontier,
    merit_name,
    score_format,
    validation_bar,
)
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.reports import episodes
from grownets.reports.experiment import contrasts, fits
from grownets.reports.experiment.formula import typeset
from grownets.reports.experiment.frontier import draw_frontier
from grownets.reports.experiment.styles import MAX_METHODS_DRAWN, Palette, leading_methods, merit
from grownets.reports.networks import draw_network
from grownets.reports.page import number, render

MAX_PROBLEMS_DRAWN = 30
_MAX_RANKED = 25
_MAIN_FORMS = ("network", "polynomial")


def report(results: Results, manifest: Manifest, stamp: str) -> str:
    plan, palette = results.plan, Palette(results.plan.methods)
    sections = [
        Section(results, subject, palette, drawn=index < MAX_PROBLEMS_DRAWN)
        for index, subject in enumerate(plan.subjects)
    ]
    # Few methods play games, and a ranking can hold only those that every problem has.
    with_rows = [section for section in sections if section.subject.task != "game"]
    ranked = with_rows if len(with_rows) > 1 else sections
    return render(
        "experiment/page.html",
        stamp=stamp,
        manifest=manifest,
        plan=plan,
        design=plan.design,
        failures=results.failures,
        sections=sections,
        palette=palette,
        ranked=ranked,
        ranks=list(_ranks(ranked, palette)) if len(ranked) > 1 else [],
        forms=[form for form in FORMS if any(row.form == form for row in results.rows)],
    )


class Section:
    """One problem's part of the page. Each figure is drawn when the template asks for it."""

    def __init__(self, results: Results, subject: Subject, palette: Palette, drawn: bool) -> None:
        self.subject, self._design, self._palette = subject, results.plan.design, palette
        self.rows, self.cautions = results.rows_of(subject.name), results.cautions(subject)
        self.leading, self.methods = frontier(self.rows), leading_methods(self.rows)
        self.merit_name = merit_name(self.rows, subject)
        self.drawn = drawn and bool(self.leading)
        trainers = {row.method.key for row in self.rows if not row.method.is_yardstick}
        self.abridged = len(trainers) > MAX_METHODS_DRAWN
        self.chosen = next((row for row in self.rows if row.recommended), None)
        self.model = None if self.chosen is None else self.chosen.model()
        self.formula = typeset(self.model) if isinstance(self.model, Polynomial) else None
        self.contenders = contenders(self.rows, self._design)

    def score(self, value: float) -> str:
        return number(value, score_format(value, self.subject))

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The table's numbers under their headings, without a column that is all empty."""
        columns = {
            self.subject.measure: [self.score(row.mean("score")) for row in self.rows],
            "± sd": [self.score(row.spread("score")) for row in self.rows],
            "error": [number(e := row.mean("error"), error_format(e)) for row in self.rows],
        }
        for heading, name in {"balanced": "balanced_accuracy", "AUC": "auc"}.items():
            columns[heading] = [self.score(row.mean_where_measured(name)) for row in self.rows]
        if any(columns["balanced"]):
            del columns["error"]  # It is 1 less the balanced accuracy, and the table is wide.
        specs = {"parameters": ",.0f", "operations": ",.0f", "fidelity": None, "seconds": ".2f"}
        for name, spec in specs.items():
            medians = (row.median(name) for row in self.rows)
            columns[name] = [number(each, spec) if spec else self.score(each) for each in medians]
        return {name: cells for name, cells in columns.items() if any(cells)} or columns

    @property
    def basis(self) -> str:
        """The name of the measure that the recommendation rests on."""
        if self.subject.scoring in ("task", "all rows"):
            return "score"
        by_probabilities = any(math.isfinite(row.mean("evidence")) for row in self.contenders)
        return "validation Brier skill score" if by_probabilities else "validation score"

    @property
    def beats_constant(self) -> bool:
        """Whether the training rows rule out a constant model."""
        return any(row.mean("evidence") > 0 for row in self.contenders)

    @property
    def bar(self) -> tuple[Row, float]:
        return validation_bar(self.contenders)

    @property
    def top(self) -> Row:
        return max(self.leading, key=lambda row: (row.merit, row.recommended))

    @cached_property
    def differences(self) -> dict[Row, Difference]:
        """From the recommended model, for its rivals, where their noise can be judged."""
        if self.chosen is None:
            return {}
        forms = (*_MAIN_FORMS, *self._design.candidate_forms)
        yardsticks = [row for row in self.rows if row.method.is_yardstick and not row.failures]
        rivals = [
            row
            for row in (*(row for rows in self.methods for row in rows), *yardsticks)
            if row.form in forms and row.method.name != "constant"
        ]
        found = {
            row: statistics.difference(row, self.chosen, self.subject, self._design)
            for row in (*rivals, self.top)
            if row is not self.chosen
        }
        return {row: gap for row, gap in found.items() if math.isfinite(gap.standard_error)}

    def frontier_figure(self, narrow: bool) -> Markup:
        return draw_frontier(self.rows, self.subject, self._palette, narrow)

    def forms_figure(self, narrow: bool) -> Markup:
        return contrasts.draw_forms(self.methods, self.subject, self._palette, narrow)

    def differences_figure(self, narrow: bool) -> Markup:
        return contrasts.draw_differences(self.differences, self.subject, self._palette, narrow)

    def predictions_figure(self) -> Markup | None:
        if self.chosen is None or self.subject.task == "game":
            return None
        if self.subject.classes:
            return fits.draw_confusion(self.chosen, self.subject)
        return fits.draw_predictions(self.chosen, self.subject, self._palette(self.chosen.method))

    def episode_figure(self) -> Markup | None:
        """For the recommended method, or else the best trainer."""
        if self.subject.task != "game" or not self.methods:
            return None
        best = max(self.methods, key=merit)
        return episodes.draw({self._palette.caption(row): row.details[0].extra for row in best})

    def curve_figures(self) -> list[Markup]:
        rows = [forms[0] for forms in self.methods if forms[0].details[0].curve]
        limits = None if self.subject.task == "game" else fits.loss_limits(rows)
        return [
            fits.draw_curves(
                row, self._palette.title(row.method), self._palette(row.method), limits
            )
            for row in rows
        ]

    def network_figures(self) -> list[Markup]:
        models = (
            (self._palette.title(forms[0].method), forms[0].model()) for forms in self.methods
        )
        return [
            draw_network(model, f"{name}: {counted(model.parameters, 'parameter')}")
            for name, model in models
            if isinstance(model, Network)
        ]


def _ranks(sections: list[Section], palette: Palette) -> Iterator[Markup]:
    """For the network and the polynomial, or else for the forms that were asked for."""
    rows = [row for section in sections for row in section.rows]
    forms = [form for form in dict.fromkeys(row.form for row in rows) if form != "yardstick"]
    for form in [each for each in forms if each in _MAIN_FORMS] or forms:
        ranks = statistics.ranks(
            [[row for row in each.rows if row.form in (form, "yardstick")] for each in sections]
        )
        if len(ranks) > 1:
            critical = statistics.critical_difference(len(ranks), len(sections))
            best = dict(list(ranks.items())[:_MAX_RANKED])
            yield contrasts.draw_ranks(best, len(ranks), critical, form, palette)
