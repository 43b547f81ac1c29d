"""`grownets prove`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grownets._util.errors import check_number
from grownets._util.interrupts import InterruptedWarning, exit_status
from grownets.cli import options as opt
from grownets.cli.table_options import with_reading_options
from grownets.cli.terminal import announce_compiling, note, occasional_notes, warnings_as_notes

if TYPE_CHECKING:
    from grownets.models.error import Error


@with_reading_options
def prove(
    first: Annotated[Path, typer.Argument(help="The original: a model file or an ONNX file.")],
    second: Annotated[Path, typer.Argument(help="The model that stands in for it.")],
    box: opt.BoxText = None,
    data: opt.Data = None,
    tolerance: Annotated[
        str | None,
        typer.Option(
            metavar="E",
            help="The error to prove or refute: 0.01, 1% of the range, or one for each output as "
            "0.01,2%.",
        ),
    ] = None,
    decision: Annotated[
        str | None,
        typer.Option(
            metavar="max|min",
            help="Bound the regret of acting on the largest or the smallest output.",
        ),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(help="The regret also covers actions within this of SECOND's best."),
    ] = None,
    seconds: Annotated[float, typer.Option(help="The time limit.")] = 300,
    as_json: opt.Json = False,
    outputs: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="The outputs of FIRST to keep.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Bound the difference of two models. It exits with 1 if what was asked is not proven.

    If SECOND carries a bound, and no other box or tolerance is given, that bound is proven again.

    Example: grownets prove controller.onnx small.json --box=-1:1,0:2 --tolerance 5%
    """
    from grownets.cli.domains import read_domain
    from grownets.cli.verdict import describe_error
    from grownets.importers.loading import load
    from grownets.models.box import Box
    from grownets.models.model_file import DroppedBoundWarning
    from grownets.verification import proving

    check_number("--seconds", seconds)
    check_number("--margin", margin or 0)
    source = load(first, opt.output_names(outputs))
    with warnings_as_notes(DroppedBoundWarning) as was_changed:
        model = load(second)
    domain = read_domain(source, box, data, reading)
    stored = model.error
    asked: dict[str, Any] = {"tolerance": tolerance, "decision": decision, "margin": margin or 0.0}
    if stored is None or stored.proven is None:
        stored = None
        if not was_changed:
            note(f"{second} carries no bound.")
    elif (
        tolerance is None
        and (domain is None or (isinstance(domain, Box) and domain == stored.box))
        and decision in (None, stored.decision)
        and margin in (None, stored.margin)
    ):
        if stored.source not in (None, source.fingerprint):
            note(f"warning: the bound in {second} was proven against another model than {first}")
        domain = stored.box
        # A regret can be proven to be 0, which is no tolerance.
        bounds = [each.proven or sys.float_info.min for each in stored.by_output or [stored]]
        asked = {"tolerance": bounds, "decision": stored.decision, "margin": stored.margin or 0.0}
    else:
        stored = None
    announce_compiling()
    with warnings_as_notes(InterruptedWarning) as interrupted:
        error = proving.prove(
            source, model, domain, seconds=seconds, progress=occasional_notes(), **asked
        )
    if as_json:
        print(json.dumps(_figures(error, stored)))
    else:
        print(describe_error(model, error, "tolerance" if stored is None else "stored bound"))
        row = ("missing" if x is None else str(x) for x in error.worst_input or ())
        print(f"Worst input: {', '.join(row)}")
        print(f"Digests: {error.source} and {error.subject}")
    if interrupted:
        raise typer.Exit(exit_status())
    # A changed file fails unless a tolerance was given, or its old bound would seem confirmed.
    if error.met is False or error.proven is None or (was_changed and tolerance is None):
        raise typer.Exit(1)


def _figures(error: "Error", stored: "Error | None") -> dict[str, object]:
    from grownets.cli.verdict import error_figures

    def of(each: "Error") -> dict[str, object]:
        return error_figures(each) | {"worst_input": each.worst_input}

    assert error.box is not None
    return {
        **of(error),
        "by_output": list(map(of, error.by_output)),
        "decision": error.decision,
        "margin": error.margin,
        "box": {"low": error.box.low.tolist(), "high": error.box.high.tolist()},
        "source": error.source,
        "subject": error.subject,
        "stored": stored
        and {"proven": stored.proven, "source": stored.source, "confirmed": error.met},
    }
