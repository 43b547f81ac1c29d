"""A comparison for the terminal, on one screen: a line for each method, and the recommendation."""

import math
import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence
from itertools import pairwise

from grownets.cli.summaries import describe_size
from grownets.experiments.results import Results
from grownets.experiments.store import Folder
from grownets.experiments.summary import summarize_problem
from grownets.models.model import Model
from grownets.models.model_text import model_text
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import Recurrent
from grownets.models.text import printable
from grownets.reports.experiment.formula import shortened
from grownets.reports.experiment.records import ProblemSummary, RowSummary, solvers

_WIDTH = 80
_INDENT = "    "
# With the table, so many fill a screen of 40 lines. They hold a polynomial of about 35 terms.
_MAX_MODEL_LINES = 20
_MAX_RULES = 2
_BETWEEN_TERMS = "\0"
_OPERATOR = re.compile(r" [-+] |[*/]")


def print_results(results: Results) -> None:
    for subject in results.plan.subjects:
        problem = summarize_problem(results, subject)
        print(f"\n{printable(problem.name)}" if len(results.plan.subjects) > 1 else "")
        _print_scores(problem)
        _print_successes(problem)
        _print_paragraph(problem.scoring_note, *problem.cautions)
        if problem.recommendation is not None:
            model = results.recommended(problem.name)
            print()
            _print_paragraph(_recommendation(problem, model), problem.reason())
            print("", *_model_lines(model), sep="\n")
            if isinstance(results.store, Folder):
                path = results.store.shown / str(problem.recommendation.row.path)
                print(f"To see all of it: grownets show {shlex.quote(printable(str(path)))}")
            else:
                print("To save it, and to see all of it, give --out DIR.")


def _print_scores(problem: ProblemSummary) -> None:
    methods: dict[str, list[RowSummary]] = {}
    for row in problem.rows:
        if not row.method.is_yardstick:
            methods.setdefault(row.method.key, []).append(row)
    if methods:
        forms = list(dict.fromkeys(row.form for rows in methods.values() for row in rows))
        lines = []
        for rows in methods.values():
            # Sizes are padded alike, so that the scores line up too.
            cells = {row.form: _cell(problem, row, _size_width(problem, row.form)) for row in rows}
            lines.append([rows[0].method.label, *(cells.get(form, "n/a ") for form in forms)])
        _print_table(["", *(f"{form} " for form in forms)], lines)
    yardsticks = [
        f"{row.label} {_cell(problem, row, 0).strip()}"
        for row in problem.rows
        if row.method.is_yardstick
    ]
    if yardsticks:
        parts = ["Baselines:", *(f" {each};" for each in yardsticks[:-1]), f" {yardsticks[-1]}"]
        print(*_wrapped(parts), sep="\n")
    print(f"Each entry gives {problem.merit_name} and parameters. A * marks the Pareto front.")
    if sum(row.form == "formula" for row in problem.rows) > 1:
        print("The methods share one formula search, and only adjust its constants.")


def _size_width(problem: ProblemSummary, form: str) -> int:
    return max(len(f"{row.parameters:,.0f}") for row in problem.rows if row.form == form)


def _cell(problem: ProblemSummary, row: RowSummary, width: int) -> str:
    if row.failed:
        return f"{row.failed} failed "
    mark = "*" if row in problem.front else " "
    return f"{row.merit:{problem.score_format(row.merit)}} {row.parameters:>{width},.0f}{mark}"


def _print_successes(problem: ProblemSummary) -> None:
    lines = [[row.method.label, *row.success_cells] for row in solvers(problem.rows)]
    if lines:
        print()
        _print_table(["", "solved", "95% interval", "evaluations", "95% interval"], lines)


def _print_table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    """No number is cut short to fit a narrow window."""
    rows = [[printable(name), *cells] for name, *cells in (headings, *lines)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        print("  ".join([name.ljust(first), *padded]).rstrip())


def _recommendation(problem: ProblemSummary, model: Model) -> str:
    assert problem.recommendation is not None
    row = problem.recommendation.row
    scores = {
        problem.measure: row.score,
        "balanced accuracy": row.balanced_accuracy,
        "AUC": row.auc,
    }
    figures = ", ".join(
        f"{name} {value:{problem.score_format(value)}}"
        for name, value in scores.items()
        if not math.isnan(value)
    )
    origin = problem.recommendation.origin
    return f"Recommended: {row.label}, {origin} ({figures}; {describe_size(model)})."


def _model_lines(model: Model) -> list[str]:
    """A formula is never cut short. A long polynomial, network or list of limits is left out."""
    if isinstance(model, Polynomial):
        model = shortened(model)[0]
    text = str(model) if isinstance(model, Recurrent) else model_text(model, _BETWEEN_TERMS)
    lines = text.split("\n")
    end = lines.index("where") if "where" in lines else len(lines)
    equations = [part for line in lines[:end] for part in _equation_lines(line)]
    if model.kind != "formula" and len(equations) > _MAX_MODEL_LINES:
        noun = "polynomial" if isinstance(model, Polynomial) else "network"
        return [f"The {noun} is too large to print here."]
    if len(lines) - end - 1 > _MAX_RULES:
        return [*equations, "Its limits and fill values are not printed here."]
    rules = (textwrap.fill(line, _WIDTH, subsequent_indent=_INDENT) for line in lines[end:])
    return [*equations, *rules]


def _equation_lines(equation: str) -> list[str]:
    terms = equation.replace(_BETWEEN_TERMS, f"{_BETWEEN_TERMS} ").split(_BETWEEN_TERMS)
    return _wrapped([piece for term in terms for piece in _pieces(term)])


def _pieces(text: str) -> list[str]:
    """Text that is too long for a line is cut before its outermost operators."""
    if len(_INDENT + text.lstrip()) <= _WIDTH:
        return [text]
    cuts: dict[tuple[int, bool], list[int]] = {}
    for operator in _OPERATOR.finditer(text, 1):
        at = operator.start()
        depth = text.count("(", 0, at) - text.count(")", 0, at)
        cuts.setdefault((depth, text[at] != " "), []).append(at)
    if not cuts:
        return [text]
    ends = [0, *cuts[min(cuts)], len(text)]
    return _packed([piece for first, end in pairwise(ends) for piece in _pieces(text[first:end])])


def _packed(parts: Sequence[str]) -> list[str]:
    """The parts, joined for as long as they fit on an indented line."""
    lines = [parts[0]]
    for part in parts[1:]:
        if len(_INDENT + (lines[-1] + part).lstrip()) <= _WIDTH:
            lines[-1] += part
        else:
            lines.append(part)
    return lines


def _wrapped(parts: Sequence[str]) -> list[str]:
    """Lines that break only between the parts."""
    first, *others = _packed(parts)
    return [first, *(_INDENT + line.lstrip() for line in others)]


def _print_paragraph(*sentences: str) -> None:
    text = " ".join(map(printable, sentences))
    print(textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False))
