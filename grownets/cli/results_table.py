"""A comparison's table for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grownets.cli.summaries import describe_size
from grownets.experiments.results import Results
from grownets.experiments.summary import summarize_problem
from grownets.models.text import printable
from grownets.reports.experiment.records import ProblemSummary

# They keep the table within 80 columns.
_SHORT_HEADINGS = {
    "balanced": "bal. acc.",
    "parameters": "params",
    "operations": "ops",
    "seconds": "secs",
}


def print_results(results: Results) -> None:
    for subject in results.plan.subjects:
        problem = summarize_problem(results, subject)
        print(f"\n{printable(problem.name)}" if len(results.plan.subjects) > 1 else "")
        _print_table(problem)
        merit = problem.merit_name
        print(f"* on the Pareto front of {merit} and size   > recommended")
        for note in (problem.scoring_note, *problem.cautions):
            print(printable(note))
        if problem.recommendation is not None:
            best = results.recommended(problem.name)
            print(f"\nRecommended: {printable(problem.recommendation.row.label)}, {problem.origin}")
            print(f"({describe_size(best)})\n\n{best}")


def _print_table(problem: ProblemSummary) -> None:
    columns = problem.columns()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in ("", "method", "form"):
        table.add_column(heading)
    for heading in columns:
        short = "score" if heading == problem.measure else _SHORT_HEADINGS.get(heading, heading)
        table.add_column(short, justify="right")
    previous = None
    for row, *numbers in zip(problem.rows, *columns.values(), strict=True):
        marks = ""
        style = None
        if row in problem.front:
            marks = "*"
            style = "bold"
        if row.recommended:
            marks = f">{marks}"
            style = "bold green"
        if row.failed:
            numbers[0] = f"{row.failed} failed"
        method = "" if row.method == previous else printable(row.method.label)
        table.add_row(*map(Text, (marks, method, row.form, *numbers)), style=style)
        previous = row.method
    # A fixed, ample width: a number is never cut short to fit a narrow window.
    Console(width=400).print(table)
