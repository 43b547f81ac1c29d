"""`grownets flatten`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from grownets._util.interrupts import InterruptedWarning, exit_status, time_limit
from grownets._util.phrases import counted
from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.table_options import with_reading_options
from grownets.cli.terminal import announce_compiling, note


@with_reading_options
def flatten(
    model: opt.ModelPath,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    box: opt.BoxText = None,
    data: opt.Data = None,
    units: Annotated[
        int | None, typer.Option(help="Hidden units.  [default: the fewest that match the network]")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="The time limit. [default: none]")] = None,
    outputs: opt.Outputs = None,
    seed: opt.Seed = None,
    *,
    reading: dict[str, Any],
    force: opt.Force = False,
) -> None:
    """Turn a network into one with a single hidden layer. Ctrl-C saves the best so far.

    Example: grownets flatten network.json --out flat.json
    """
    from grownets.cli.domains import read_domain
    from grownets.cli.summaries import describe_fidelity, describe_size
    from grownets.deconstruction import flattening
    from grownets.importers.loading import load_network

    check_output(out, [model, data], force)
    network = load_network(model, opt.output_names(outputs))
    domain = read_domain(network, box, data, reading)
    announce_compiling()
    quiet = warnings.catch_warnings(action="ignore", category=InterruptedWarning)
    with quiet, time_limit() as deadline:
        flat = flattening.flatten(
            network, units=units, domain=domain, seed=seed or 0, seconds=seconds
        )
    flat.save(out)
    for label, each in (("network", network), ("flat", flat)):
        print(
            f"{label}: {counted(each.hidden_units, 'hidden unit')}, depth {each.depth}, "
            + describe_size(each)
        )
    print(describe_fidelity(flat))
    note(f"Saved {out}")
    if deadline.interrupted:
        note("It is the best network so far.")
        raise typer.Exit(exit_status())
