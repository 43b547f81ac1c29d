"""A comparison's table for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grownets.cli.summaries import describe_size
from grownets.experiments.results import Results
from grownets.experiments.subjects import Subject
from grownets.experiments.table import Row, error_format, frontier, score_format
from grownets.models.text import printable


def print_results(results: Results) -> None:
    for subject in results.plan.subjects:
        print(f"\n{printable(subject.name)}" if len(results.plan.subjects) > 1 else "")
        _print_problem(results, subject)


def _print_problem(results: Results, subject: Subject) -> None:
    rows = results.rows_of(subject.name)
    _print_table(rows, subject)
    outdoes = "has a higher AUC" if rows[0].ranked_by == "auc" else "scores better"
    print(f"* no model as small {outdoes}   > recommended, without a look at that score")
    for note in (subject.scoring_note(results.plan.design), *results.cautions(subject)):
        print(printable(note))
    for row in rows:
        if row.recommended:
            best = results.recommended(subject.name)
            print(f"\nRecommended: {printable(row.label)}, {subject.origin}")
            print(f"({describe_size(best)})\n\n{best}")


def _print_table(rows: list[Row], subject: Subject) -> None:
    numbers = [_numbers(row, subject) for row in rows]
    headings = [heading for heading in numbers[0] if any(each[heading] for each in numbers)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in ("", "method", "form"):
        table.add_column(heading)
    for heading in headings:
        table.add_column(heading, justify="right")
    previous, leading = None, frontier(rows)
    for row, figures in zip(rows, numbers, strict=True):
        cells = (
            ">" * row.recommended + "*" * (row in leading),
            "" if row.method is previous else printable(row.method.label),
            row.form,
            *(figures[heading] for heading in headings),
        )
        style = "bold green" if row.recommended else "bold" if row in leading else None
        table.add_row(*map(Text, cells), style=style)
        previous = row.method
    # A fixed, ample width: a number is never cut short to fit a narrow window.
    Console(width=400).print(table)


def _numbers(row: Row, subject: Subject) -> dict[str, str]:
    record = row.record()

    def cell(name: str, spec: str | None = None) -> str:
        value = record[name]
        return "" if value is None else format(value, spec or score_format(value, subject))

    return {
        "score": f"{record['failed']} failed" if row.failures else cell("score"),
        "± sd": cell("score_sd"),
        "error": cell("error", error_format(record["error"] or 0)),
        "bal. acc.": cell("balanced_accuracy"),
        "AUC": cell("auc"),
        "params": cell("parameters", ",.0f"),
        "ops": cell("operations", ",.0f"),
        "fidelity": cell("fidelity"),
        "secs": cell("seconds", ".2f"),
    }
