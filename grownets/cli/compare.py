"""`grownets compare`."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from grownets._util.errors import InputError
from grownets._util.interrupts import exit_status
from grownets.cli import options as opt
from grownets.cli.table_options import with_table_options
from grownets.cli.terminal import announce_compiling, note, progress_bar

Names = list[str] | None


@with_table_options
def compare(
    context: typer.Context,
    source: opt.Source,
    methods: Annotated[Names, Option(metavar="NAME,...", help="The trainers, or all.")] = None,
    forms: Annotated[
        Names,
        Option(
            metavar="NAME,...",
            help="The forms to score.  [default: network,flat,taylor,polynomial,formula]",
        ),
    ] = None,
    yardsticks: Annotated[
        Names,
        Option(
            metavar="NAME,...",
            help="The baselines.  [default: constant,linear,boosting,direct-polynomial]",
        ),
    ] = None,
    folds: Annotated[int | None, Option(help="Cross-validation folds.  [default: 5]")] = None,
    repeats: Annotated[
        int | None, Option(help="How often to repeat every run with new seeds.  [default: 1]")
    ] = None,
    average: Annotated[
        bool | None,
        Option(
            "--average/--no-average",
            help="Average the Taylor series' derivatives, or keep it exact.  [default: average]",
        ),
    ] = None,
    test: Annotated[Path | None, Option(help="A table to score on, in place of folds.")] = None,
    jobs: Annotated[
        int | None, Option(help="The number of runs at once.  [default: all cores]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="A run that takes longer fails.")
    ] = None,
    retries: Annotated[
        int | None, Option(help="Further attempts at a run that fails.  [default: 2]")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A folder for the results. Runs that it holds are not repeated.")
    ] = None,
    as_json: opt.Json = False,
    *,
    table: dict[str, Any],
    seed: opt.Seed = None,
    parameters: opt.Parameters = None,
    settings: opt.Settings = None,
    force: opt.Force = False,
) -> None:
    """Compare methods and forms, and recommend a formula.

    Example: grownets compare mixes.csv --target strength --out results
    """
    from grownets.cli.problem_summary import describe_problem
    from grownets.cli.results_table import print_results
    from grownets.cli.sources import Experiment
    from grownets.experiments import comparing
    from grownets.experiments.store import Folder, Manifest
    from grownets.models.text import printable

    if test is not None and folds is not None:
        raise InputError("--test takes the place of folds: leave out --folds")
    experiment = Experiment.open(
        source,
        table | {"test": test},
        settings,
        methods=opt.split_names(methods) or None,
        forms=opt.split_names(forms) or None,
        yardsticks=opt.split_names(yardsticks) if yardsticks else None,
        folds=folds,
        repeats=repeats,
        seed=seed,
        parameters=parameters,
        average=average,
        time_limit=time_limit,
        retries=retries,
    )
    config = experiment.config
    problems = experiment.problems
    trainers = experiment.grid_trainers(config.method_names(problems))
    if out is not None:
        Folder(out).check(force)
    for problem in problems:
        note(describe_problem(problem))
    announce_compiling()
    with _stoppable(out), progress_bar("runs") as progress:
        comparison = comparing.compare(
            problems,
            trainers,
            **config.options,
            jobs=jobs,
            scheduler=scheduler,
            isolate=True,
            out=out,
            force=force,
            progress=progress,
            origin=Manifest(command=_command(context), config=experiment.text),
        )
    if comparison.reused:
        note(f"{comparison.reused:,} of {len(comparison.plan):,} runs were already in {out}")
    if out is not None:
        note(f"Saved results.csv, report.html, models/ and runs/ in {out}")
    for line in (*comparison.failures, *(comparison.notes if as_json else ())):
        note(printable(line))
    if as_json:
        print(json.dumps(comparison.records, indent=2))
    else:
        print_results(comparison)
    raise typer.Exit(int(bool(comparison.failures)))


def _command(context: typer.Context) -> str:
    """The command, without the options that do not change the results."""
    words = ["grownets", "compare", context.params["source"]]
    for option in context.command.params:
        given = context.params[str(option.name)]
        if option.name not in ("source", "jobs", "scheduler", "out", "as_json", "force"):
            for value in given if isinstance(given, list | tuple) else [given]:
                if isinstance(value, bool) and option.secondary_opts:
                    words.append((option.opts if value else option.secondary_opts)[0])
                elif value is not None:
                    words += [option.opts[0], str(value)]
    return shlex.join(words)


@contextmanager
def _stoppable(out: Path | None) -> Iterator[None]:
    """Say what an early end leaves."""
    from grownets.experiments.executors.contract import ExecutorError

    kept = f"Finished runs are in {out}: repeat the command to resume."
    advice = kept if out is not None else "With --out DIR, finished runs are kept."
    try:
        yield
    except KeyboardInterrupt:
        note(f"Stopped. {advice}")
        sys.exit(exit_status())
    except ExecutorError as error:
        note(f"Stopped: {error}. {advice}")
        sys.exit(1)
