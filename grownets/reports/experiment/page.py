"""What the report says, and which figures it shows."""

from markupsafe import Markup

from grownets._util.phrases import counted
from grownets.models.formula import Formula
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import Recurrent
from grownets.reports import episodes
from grownets.reports.experiment import contrasts, fits
from grownets.reports.experiment.formula import typeset
from grownets.reports.experiment.frontier import draw_frontier
from grownets.reports.experiment.records import (
    MAX_METHODS_DRAWN,
    ExperimentSummary,
    ProblemSummary,
    leading_methods,
    precedence,
    solvers,
    top_row,
)
from grownets.reports.experiment.styles import FORM_NAMES, Palette
from grownets.reports.networks import draw_network
from grownets.reports.page import number, render

# Figures take most of the time and the size of a page, so later problems get only their tables.
MAX_PROBLEMS_DRAWN = 30


def report(experiment: ExperimentSummary, stamp: str) -> str:
    palette = Palette(experiment.methods)
    present = {row.form for problem in experiment.problems for row in problem.rows}
    return render(
        "experiment/page.html",
        stamp=stamp,
        experiment=experiment,
        palette=palette,
        sections=[
            Section(problem, palette, drawn=index < MAX_PROBLEMS_DRAWN)
            for index, problem in enumerate(experiment.problems)
        ],
        ranks=[contrasts.draw_ranks(ranking, palette) for ranking in experiment.rankings],
        forms=[form for form in FORM_NAMES if form in present],
    )


class Section:
    """One problem's part of the page. Each figure is drawn when the template asks for it."""

    def __init__(self, problem: ProblemSummary, palette: Palette, drawn: bool) -> None:
        self.problem = problem
        self._palette = palette
        self.methods = leading_methods(problem.rows)
        self.drawn = drawn and bool(problem.front)
        trainers = {row.method.key for row in problem.rows if not row.method.is_yardstick}
        self.abridged = len(trainers) > MAX_METHODS_DRAWN
        self.top = top_row(problem.front) if problem.front else None
        self.chosen = None if problem.recommendation is None else problem.recommendation.row
        self.model = None if self.chosen is None else self.chosen.model()
        self.formula = typeset(self.model) if isinstance(self.model, Polynomial | Formula) else None
        self.solvers = solvers(problem.rows)
        self.columns = problem.columns()

    def score(self, value: float) -> str:
        return number(value, self.problem.score_format(value))

    def frontier_figure(self, narrow: bool) -> Markup:
        return draw_frontier(self.problem, self._palette, narrow)

    def forms_figure(self, narrow: bool) -> Markup:
        return contrasts.draw_forms(self.methods, self.problem, self._palette, narrow)

    def differences_figure(self, narrow: bool) -> Markup:
        return contrasts.draw_differences(self.problem, self._palette, narrow)

    def successes_figure(self, narrow: bool) -> Markup:
        rows = self.solvers[:MAX_METHODS_DRAWN]
        return contrasts.draw_successes(rows, self.problem, self._palette, narrow)

    def predictions_figure(self) -> Markup | None:
        if self.chosen is None or self.problem.task == "game":
            return None
        if self.problem.classes:
            return fits.draw_confusion(self.chosen, self.problem)
        return fits.draw_predictions(self.chosen, self.problem, self._palette(self.chosen.method))

    def episode_figure(self) -> Markup | None:
        """For the recommended method, or else the best trainer."""
        if self.problem.task != "game" or not self.methods:
            return None
        best = max(self.methods, key=precedence)
        return episodes.draw({self._palette.caption(row): row.extra for row in best})

    def curve_figures(self) -> list[Markup]:
        rows = [forms[0] for forms in self.methods if forms[0].curves[0]]
        limits = None if self.problem.task == "game" else fits.loss_limits(rows)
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
            if isinstance(model, Network | Recurrent)
        ]
