"""`grownets export`."""

from pathlib import Path
from typing import Annotated

import typer

from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.terminal import note, warnings_as_notes


def export(
    model: opt.ModelPath,
    file: Annotated[Path, typer.Argument(help="Ends in .c, .glsl, .py, .onnx or .tex.")],
    dtype: Annotated[
        str, typer.Option(help="float64 or float32, for C and ONNX. C also takes int16 and int32.")
    ] = "float64",
    box: opt.BoxText = None,
    test_vectors: Annotated[
        int, typer.Option(metavar="N", help="Add a self-test of N vectors to C.")
    ] = 0,
    outputs: opt.Outputs = None,
    force: opt.Force = False,
) -> None:
    """Write a model as C, GLSL, Python, ONNX or LaTeX.

    Integer C needs each input's range, from the model's domain or from --box.

    Example: grownets export controller.json controller.c --dtype int16
    """
    from grownets.cli.domains import read_domain
    from grownets.exporters import writing
    from grownets.importers.loading import load
    from grownets.models.box import Box

    check_output(file, [model], force)
    loaded = load(model, opt.output_names(outputs))
    ranges = read_domain(loaded, box, None, {})
    assert ranges is None or isinstance(ranges, Box)
    with warnings_as_notes(UserWarning):
        written = writing.export(loaded, file, dtype, box=ranges, test_vectors=test_vectors)
    note(f"Saved {' and '.join(map(str, written))}")
