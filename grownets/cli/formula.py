"""`grownets formula`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grownets._util.errors import InputError
from grownets._util.interrupts import InterruptedWarning, exit_status
from grownets._util.phrases import counted, listing
from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.table_options import with_table_options
from grownets.cli.terminal import announce_compiling, note, progress_bar, warnings_as_notes

if TYPE_CHECKING:
    from grownets.deconstruction.formulas.finding import FoundFormulas


@with_table_options
def formula(
    source: opt.Source,
    symbols: opt.Symbols = None,
    parameters: opt.Parameters = None,
    functions: opt.Functions = None,
    relative: Annotated[
        bool | None,
        typer.Option(
            "--relative/--no-relative",
            help="Measure errors as fractions of the target.  [default: whichever is likelier]",
        ),
    ] = None,
    teacher: Annotated[
        bool, typer.Option(help="Let an ensemble label further points near the rows.")
    ] = True,
    seconds: Annotated[float, typer.Option(help="The time limit.")] = 300,
    out: Annotated[Path | None, typer.Option(help="The model file for the chosen formula.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="The figure to write: .png, .svg or .pdf.")
    ] = None,
    as_json: opt.Json = False,
    *,
    table: dict[str, Any],
    seed: opt.Seed = None,
    force: opt.Force = False,
) -> None:
    """Find a table's best formula of each size, and choose one.

    Ctrl-C ends the search early, and gives the formulas so far.

    Example: grownets formula concrete --symbols 20 --out formula.json --plot front.png
    """
    from grownets.cli.problem_summary import describe_problem
    from grownets.cli.sources import Experiment
    from grownets.data.problem import with_rows
    from grownets.deconstruction.formulas.finding import find_formula

    experiment = Experiment.open(source, table, None, seed=seed, parameters=parameters)
    config = experiment.config
    problem = with_rows(experiment.problem)
    for path in (out, plot):
        check_output(path, experiment.files, force)
    if plot is not None:
        from grownets.reports.drawing import check_figure_path

        check_figure_path(plot)
        if out is not None and out.resolve() == plot.resolve():
            raise InputError("--out and --plot need different files")
    note(describe_problem(problem))
    announce_compiling()
    with warnings_as_notes(InterruptedWarning) as interrupted, progress_bar("searching") as show:
        found = find_formula(
            problem,
            symbols,
            config.seed,
            parameters=config.parameters,
            functions=opt.function_names(functions),
            relative=relative,
            teacher=teacher,
            seconds=seconds,
            progress=lambda fraction: show(round(100 * fraction), 100),
        )
    if out is not None:
        found.formula.save(out)
        note(f"Saved {out}")
    print(json.dumps(_figures(found), allow_nan=False) if as_json else _describe(found))
    if plot is not None:
        from grownets.reports.formulas import plot_formulas

        plot_formulas(found, plot)
        note(f"Saved {plot}")
    if interrupted:
        raise typer.Exit(exit_status())


def _describe(found: "FoundFormulas") -> str:
    from grownets.cli.summaries import describe_size, describe_uncertainty
    from grownets.data.predictions import describe_score
    from grownets.models.text import printable

    chosen = found.formula
    held_out = found.held_out
    classifies = chosen.classes is not None
    lines = [str(found), "", str(chosen), "", describe_size(chosen)]
    if len(held_out):
        score = describe_score(
            held_out.targets, found.held_out_outputs, classifies, held_out.weights
        )
        lines.append(f"{counted(len(held_out), 'held-out row')}, before the refit on them: {score}")
    else:
        lines.append("No rows could be held out, so there is no score.")
    names = [name for name, used in zip(chosen.target.names, found.relative, strict=False) if used]
    if names:
        lines.append(f"Errors were measured as fractions of {printable(listing(names))}.")
    return "\n".join([*lines, *describe_uncertainty(chosen)])


def _figures(found: "FoundFormulas") -> dict[str, object]:
    def records(frame: Any) -> Any:
        return frame.astype(object).where(frame.notna(), None).to_dict("records")

    front = records(found.table)
    return {
        **front[found.chosen],
        "measure": "R2" if found.formula.classes is None else "accuracy",
        "held_out_rows": len(found.held_out),
        "relative": found.relative,
        "constants": records(found.formula.constants),
        "chosen": found.chosen,
        "front": front,
    }
