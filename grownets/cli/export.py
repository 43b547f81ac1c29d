"""`grownets export`."""

from pathlib import Path
from typing import Annotated

import typer

from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.terminal import note


def export(
    model: opt.ModelPath,
    file: Annotated[Path, typer.Argument(help="Ends in .c, .glsl, .py, .onnx or .tex.")],
    dtype: Annotated[str, typer.Option(help="float64 or float32, for C and ONNX.")] = "float64",
    outputs: opt.Outputs = None,
    force: opt.Force = False,
) -> None:
    """Write a model as C, GLSL, Python, ONNX or LaTeX.

    Example: grownets export formula.json strength.c --dtype float32
    """
    from grownets.exporters import writing
    from grownets.importers.loading import load

    check_output(file, [model], force)
    writing.export(load(model, opt.output_names(outputs)), file, dtype)
    note(f"Saved {file}")
