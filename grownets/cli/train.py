"""`grownets train`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grownets._util.errors import InputError
from grownets._util.interrupts import InterruptedWarning, exit_status
from grownets._util.phrases import counted, listing
from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.table_options import with_table_options
from grownets.cli.terminal import announce_compiling, note, showing_progress

if TYPE_CHECKING:
    from grownets.data.problem import Problem
    from grownets.environments.game import Game
    from grownets.trainers.training import Result


@with_table_options
def train(
    source: opt.Source,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    method: Annotated[
        str | None, typer.Option(help="The trainer's name.  [default: smallest; neat for a game]")
    ] = None,
    start: Annotated[
        Path | None, typer.Option(help="A network to prune, or to train further.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A file that an evolution saves to, and resumes from.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Stop after about this many seconds.")
    ] = None,
    jobs: Annotated[
        int, typer.Option(help="The number of processes that play a game's episodes.")
    ] = 1,
    *,
    table: dict[str, Any],
    outputs: opt.Outputs = None,
    seed: opt.Seed = None,
    parameters: opt.Parameters = None,
    settings: opt.Settings = None,
    force: opt.Force = False,
) -> None:
    """Train one network and save it. Ctrl-C saves the best so far.

    Example: grownets train concrete --method obd --parameters 60 --out network.json
    """
    from grownets.cli.sources import Experiment
    from grownets.cli.summaries import describe_problem, describe_size
    from grownets.data.problem import training_part
    from grownets.environments.game import Game
    from grownets.importers.loading import load_network
    from grownets.models.text import printable
    from grownets.trainers import training
    from grownets.trainers.checkpoint import split_as_begun

    if outputs and start is None:
        raise InputError("--outputs picks among the outputs of --start: give that too")
    experiment = Experiment.open(source, table, settings, seed=seed, parameters=parameters)
    config = experiment.config
    problem = split_as_begun(training_part(experiment.problem), checkpoint)
    name = method or (config.methods or [training.default_method(problem, start is not None)])[0]
    [trainer] = experiment.trainers([name])
    training.check_fit(problem, trainer)
    check_output(out, [*experiment.files, start], force)
    if checkpoint is not None and checkpoint.resolve() == out.resolve():
        raise InputError("--checkpoint and --out need different files")
    first = None if start is None else load_network(start, opt.output_names(outputs))
    note(describe_problem(problem))
    if checkpoint is not None and checkpoint.is_file():
        note(f"Resuming from {checkpoint}")
    announce_compiling()
    quiet = warnings.catch_warnings(action="ignore", category=InterruptedWarning)
    shown = showing_progress(plays=isinstance(problem, Game))
    with quiet, shown as progress:
        result = training.train(
            problem,
            trainer,
            seed=config.seed,
            start=first,
            parameters=config.parameters,
            seconds=seconds,
            progress=progress,
            checkpoint=checkpoint,
            jobs=jobs,
        )
    network = result.network
    network.save(out)
    print(f"{name}: {counted(network.hidden_units, 'hidden unit')}, {describe_size(network)}")
    logged = [column.name for column in network.encoding.columns if column.logged]
    if logged:
        print(f"logged inputs: {printable(listing(logged))}")
    work = f"epoch {result.epochs:,}"
    if isinstance(problem, Game):
        work = f"generation {result.epochs:,} ({result.evaluations:,} evaluations)"
    print(f"stopped after {work}: {result.stop}")
    note(f"Saved {out}")
    if result.interrupted:
        resuming = "" if checkpoint is None else " Run the same command to resume."
        note(f"It is the best network so far.{resuming}")
        raise typer.Exit(exit_status())
    if isinstance(problem, Game):
        _print_reward(problem, result, config.seed, seconds)
    else:
        _print_scores(problem, result, config.seed)
    if result.solved is False:
        note("The task is not solved.")
        raise typer.Exit(1)


def _print_reward(game: "Game", result: "Result", seed: int, seconds: float | None) -> None:
    from grownets.environments.game import fresh_rewards

    [rewards] = fresh_rewards(game, [result.network], seed, seconds)
    spread = f"from {rewards.min():,.6g} to {rewards.max():,.6g}"
    print(f"{counted(len(rewards), 'fresh episode')}: mean reward {rewards.mean():,.6g}, {spread}")


def _print_scores(problem: "Problem", result: "Result", seed: int) -> None:
    from grownets.data.predictions import describe_score
    from grownets.data.splits import validation_rows

    validation = validation_rows(problem, seed)
    refitted = result.validated is not result.network
    validation_name = "validation rows, before the refit on them" if refitted else "validation rows"
    parts = {
        "training rows": (~validation, result.network),
        validation_name: (validation, result.validated),
    }
    for kind, (rows, network) in parts.items():
        if rows.any():
            outputs = network(problem.x_for(network)[rows])
            scored = problem.subset(rows)
            classifies = network.classes is not None
            score = describe_score(scored.targets, outputs, classifies, scored.weights)
            score += "" if scored.weights is None else " (weighted)"
            print(f"{rows.sum():,} {kind}: {score}")
