"""`grownets deconstruct`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from grownets._util.errors import InputError, check_count, check_number
from grownets._util.interrupts import InterruptedWarning, exit_status, time_limit
from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.table_options import with_reading_options
from grownets.cli.terminal import announce_compiling, note, occasional_notes, warnings_as_notes

if TYPE_CHECKING:
    from grownets.models.error import Decision


@with_reading_options
def deconstruct(
    model: opt.ModelPath,
    box: opt.BoxText = None,
    data: opt.Data = None,
    game: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A game to play while fitting: double-pole or gym:ID."),
    ] = None,
    form: Annotated[
        str | None,
        typer.Option(
            help="formula, polynomial or network.  [default: the smallest with --tolerance; else "
            "formula, if the domain is rows]"
        ),
    ] = None,
    symbols: opt.Symbols = None,
    functions: opt.Functions = None,
    terms: Annotated[
        int | None,
        typer.Option(help="The most terms of a polynomial.  [default: chosen by their gains]"),
    ] = None,
    tolerance: Annotated[
        str | None,
        typer.Option(
            metavar="E",
            help="The largest error to allow, and prove: 0.01, 1% of the range, or one for each "
            "output as 0.01,2%.",
        ),
    ] = None,
    exact_at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,X,...", help="A point where the result must equal the network. Repeatable."
        ),
    ] = None,
    decision: Annotated[
        str | None,
        typer.Option(
            metavar="max|min",
            help="For a policy that acts on its best output: the tolerance bounds the regret.",
        ),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="int16, int32, float32 or float64: the tolerance is to hold for C in this type.",
        ),
    ] = None,
    taylor: Annotated[
        int | None, typer.Option(metavar="DEGREE", help="Give the Taylor series, not a fit.")
    ] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Average the series' derivatives over the domain.")
    ] = False,
    prove: Annotated[
        bool, typer.Option("--prove", help="Prove a bound even without --tolerance.")
    ] = False,
    seconds: Annotated[float, typer.Option(help="The time limit, with any proof.")] = 300,
    out: Annotated[Path | None, typer.Option(help="The model file to write.")] = None,
    as_json: opt.Json = False,
    parameters: opt.Parameters = None,
    outputs: opt.Outputs = None,
    seed: opt.Seed = None,
    *,
    reading: dict[str, Any],
    force: opt.Force = False,
) -> None:
    """Turn a network into a formula or a smaller network.

    It exits with 1 if a tolerance is not proven.
    Ctrl-C ends the search or the proof early, and saves the best so far.

    Example: grownets deconstruct controller.onnx --box=-1:1,0:2 --tolerance 1% --out formula.json
    """
    from grownets.cli import verdict
    from grownets.cli.domains import read_domain
    from grownets.cli.summaries import describe_fidelity
    from grownets.data.sources import load_problem
    from grownets.deconstruction import dispatch
    from grownets.deconstruction.taylor import series
    from grownets.environments.game import Game, fresh_rewards
    from grownets.importers.loading import load_network
    from grownets.verification import proving

    _check_sizes(
        symbols=symbols, terms=terms, parameters=parameters, tolerance=tolerance, taylor=taylor
    )
    check_number("--seconds", seconds)
    seed = seed or 0
    check_count("--seed", seed, 0)
    if average and taylor is None:
        raise InputError("--average needs --taylor DEGREE")
    if taylor is not None and (exact_at or decision or dtype):
        raise InputError(
            "--exact-at, --decision and --dtype need --tolerance, in place of --taylor"
        )
    if taylor is not None and (form or functions):
        raise InputError("--taylor gives a Taylor series: leave out --form and --functions")
    if game is not None and ((box, data, taylor) != (None, None, None) or prove):
        raise InputError("--game is the domain: leave out --box, --data, --taylor and --prove")
    check_output(out, [model, data], force)
    network = load_network(model, opt.output_names(outputs))
    domain = read_domain(network, box, data, reading)
    played = None if game is None else load_problem(game)
    if played is not None and not isinstance(played, Game):
        raise InputError(f"{game} is not a game: --game takes a built-in game or gym:ID")
    announce_compiling()
    with warnings_as_notes(InterruptedWarning) as interrupted, time_limit(seconds):
        if taylor is None:
            result = dispatch.deconstruct(
                network,
                form=form,
                symbols=symbols,
                functions=opt.function_names(functions),
                terms=terms,
                parameters=parameters,
                tolerance=tolerance,
                exact_at=_read_points(exact_at),
                decision=cast("Decision | None", decision),
                dtype=dtype,
                domain=domain if played is None else played,
                seed=seed,
                seconds=seconds / 2 if prove and tolerance is None else seconds,
                progress=occasional_notes(),
            )
        else:
            result = series.measured_taylor(network, taylor, average, domain, seed)
        if prove and tolerance is None:
            proof = proving.prove(network, result, seconds=seconds, progress=occasional_notes())
            result = replace(result, error=proof)
    if out is not None:
        result.save(out)
        note(f"Saved {out}")
    if played is not None and not interrupted:
        rewards = fresh_rewards(played, [network, result], seed, seconds).mean(axis=1)
        scores = f"network {rewards[0]:,.6g}, {verdict.result_noun(result)} {rewards[1]:,.6g}"
        note(f"mean reward on fresh episodes: {scores}")
    error = result.error
    if as_json:
        print(json.dumps(verdict.figures(network, result)))
    else:
        print(f"{result}\n\n{verdict.describe_cost(network, result)}")
        if error is not None:
            print(f"\n{describe_fidelity(result)}\n{verdict.describe_error(result, error)}")
    if interrupted:
        raise typer.Exit(exit_status())
    if error is not None and error.met is False:
        code = "" if dtype is None else f" for C in {dtype}"
        advice = "Try a wider one, a smaller box or more --seconds."
        note(f"The tolerance was not proven{code}. {advice}")
        raise typer.Exit(1)


def _check_sizes(**options: object) -> None:
    given = [f"--{name}" for name, value in options.items() if value is not None]
    if len(given) > 1 and given[-1] in ("--tolerance", "--taylor"):
        raise InputError(f"{given[-1]} sets the size itself: leave out {' and '.join(given[:-1])}")


def _read_points(typed: list[str] | None) -> list[list[float]] | None:
    try:
        return [[float(x) for x in point.split(",")] for point in typed] if typed else None
    except ValueError as error:
        raise InputError(f"--exact-at takes a number for each input, as 0,0.5: {error}") from error
