"""`grownets predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from grownets._util.errors import InputError
from grownets.cli import options as opt
from grownets.cli.table_options import with_reading_options
from grownets.cli.terminal import note


@with_reading_options
def predict(
    model: opt.ModelPath,
    table: Annotated[Path, typer.Argument(help="A table that has the model's input columns.")],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    coverage: Annotated[
        float | None,
        typer.Option(help="Add a formula's prediction intervals of this coverage, such as 0.9."),
    ] = None,
    outputs: opt.Outputs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a model's predictions for a table as CSV.

    If the table holds the target, the score goes to standard error.

    Example: grownets predict formula.json new_mixes.csv > predictions.csv
    """
    from grownets._util.files import spreadsheet_csv
    from grownets.data.predictions import open_for, prediction_table, read_inputs, score_line
    from grownets.importers.loading import load
    from grownets.models.formula import Formula
    from grownets.models.recurrent import Recurrent
    from grownets.models.rows import outside_message

    loaded = load(model, opt.output_names(outputs))
    if probabilities and loaded.classes is None:
        raise InputError("--probabilities needs a model that predicts classes")
    if coverage is not None and not isinstance(loaded, Formula):
        raise InputError("--coverage needs a formula that `grownets formula` found")
    sheet = open_for(loaded, table, reading, predicting=True)
    x = read_inputs(loaded, sheet)
    values = loaded(x)
    predictions = prediction_table(loaded, sheet, x, values, probabilities, coverage)
    sys.stdout.write(spreadsheet_csv(predictions))
    if isinstance(loaded, Recurrent):
        note("The model is recurrent, so the rows were taken as one sequence, from the top.")
    for message in (*sheet.notes, outside_message(loaded, x), score_line(loaded, sheet, values)):
        if message:
            note(message)
