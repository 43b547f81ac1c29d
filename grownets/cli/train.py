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
    from grownets.trainers.contract import Trainer
    from grownets.trainers.training import Result


@with_table_options
def train(
    source: opt.Source,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    method: Annotated[
        str | None, typer.Option(help="The trainer's name.  [default: smallest; cma for a game]")
    ] = None,
    start: Annotated[
        Path | None, typer.Option(help="A network to prune, train further or evolve from.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A file that an evolution saves to, and resumes from.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Stop after about this many seconds.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="A budget in steps of a game's environment.")
    ] = None,
    evaluations: Annotated[
        int | None, typer.Option(help="A budget in networks that are scored.")
    ] = None,
    neat_config: Annotated[
        Path | None, typer.Option(help="Run NEAT with the settings of a neat-python config file.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="A PNG, SVG or PDF file for an evolution's fitness, size and species."),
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
    from grownets.cli.problem_summary import describe_problem
    from grownets.cli.sources import Experiment
    from grownets.data.problem import training_part
    from grownets.environments.game import Game
    from grownets.importers.loading import load
    from grownets.trainers import training
    from grownets.trainers.checkpoint import split_as_begun

    if outputs and start is None:
        raise InputError("--outputs picks among the outputs of --start: give that too")
    experiment = Experiment.open(source, table, settings, seed=seed, parameters=parameters)
    config = experiment.config
    problem = split_as_begun(training_part(experiment.problem), checkpoint)
    if method is None and neat_config is not None:
        method = "neat"
    # In a game, settings for one method choose it.
    configured = list(config.settings) if isinstance(problem, Game) else []
    default = training.default_method(problem, start is not None, checkpoint)
    name = method or (config.methods or (configured if len(configured) == 1 else [default]))[0]
    [trainer] = experiment.trainers([name])
    if neat_config is not None:
        trainer = _configured(trainer, neat_config, config.settings.get("neat", {}))
    training.check_fit(problem, trainer)
    sources = [*experiment.files, start, neat_config]
    check_output(out, sources, force)
    if plot is not None:
        _check_plot(plot, trainer)
        check_output(plot, [*sources, out, checkpoint], force)
    if checkpoint is not None and checkpoint.resolve() == out.resolve():
        raise InputError("--checkpoint and --out need different files")
    first = None if start is None else load(start, opt.output_names(outputs))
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
            steps=steps,
            evaluations=evaluations,
            progress=progress,
            checkpoint=checkpoint,
            jobs=jobs,
        )
    result.network.save(out)
    _print_summary(name, result, isinstance(problem, Game), steps is not None)
    note(f"Saved {out}")
    if plot is not None and result.statistics:
        from grownets.reports.generations import plot_history

        plot_history(result.history, plot)
        note(f"Saved {plot}")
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


def _configured(trainer: "Trainer", path: Path, given: dict[str, Any]) -> "Trainer":
    """The file's settings, overridden by those that the command or its TOML config gave."""
    from grownets.trainers.neat.trainer import Neat
    from grownets.trainers.registry import name_of

    if name_of(trainer) != "neat":
        raise InputError(f"--neat-config is for the method neat, not {name_of(trainer)}")
    return Neat.from_config(path, **given)


def _check_plot(path: Path, trainer: "Trainer") -> None:
    from grownets.reports.drawing import check_figure_path
    from grownets.trainers.evolution.search import EvolutionaryTrainer

    check_figure_path(path)
    if not isinstance(trainer, EvolutionaryTrainer):
        raise InputError("--plot shows generations, so it needs an evolutionary method")


def _print_summary(method: str, result: "Result", plays: bool, counts_steps: bool) -> None:
    from grownets.cli.summaries import describe_size
    from grownets.models.text import printable

    network = result.network
    units = getattr(network, "hidden_units", None)
    form = f"a {network.kind}" if units is None else counted(units, "hidden unit")
    print(f"{method}: {form}, {describe_size(network)}")
    logged = [column.name for column in network.encoding.columns if column.logged]
    if logged:
        print(f"logged inputs: {printable(listing(logged))}")
    work = f"epoch {result.epochs:,}"
    if plays:
        played = f", {result.steps:,} steps" if counts_steps else ""
        work = f"generation {result.epochs:,} ({result.evaluations:,} evaluations{played})"
    print(f"stopped after {work}: {result.stop}")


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
