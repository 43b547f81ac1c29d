"""`grownets analyze`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grownets._util.errors import InputError, unknown
from grownets.cli import options as opt
from grownets.cli.outputs import check_output
from grownets.cli.table_options import with_table_options
from grownets.cli.terminal import announce_compiling, note, progress_bar

if TYPE_CHECKING:
    from grownets.trainers.training import Result

KEPT = "kept"


@with_table_options
def analyze(
    source: opt.Source,
    out: Annotated[Path, typer.Option(help="The HTML page to write.")],
    method: Annotated[str | None, typer.Option(help="The trainer.  [default: cascade]")] = None,
    model: Annotated[Path | None, typer.Option(help="A network to analyse as it is.")] = None,
    inputs: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The one or two columns to plot.")
    ] = None,
    output: Annotated[str | None, typer.Option(help="The output or class to follow.")] = None,
    unit: Annotated[str | None, typer.Option(help="The unit to lesion, such as h2.")] = None,
    stage: Annotated[
        str | None, typer.Option(help="The stage to analyse: its number, or 'kept'.")
    ] = None,
    environments: Annotated[
        int | None,
        typer.Option(min=1, help="Seeds for training near the class boundary and far from it."),
    ] = None,
    *,
    table: dict[str, Any],
    outputs: opt.Outputs = None,
    seed: opt.Seed = None,
    parameters: opt.Parameters = None,
    settings: opt.Settings = None,
    force: opt.Force = False,
) -> None:
    """Write a page that shows what each unit of a network does.

    Example: grownets analyze continuous-xor --method cascade --out xor.html
    """
    from grownets._util.phrases import counted
    from grownets.analysis import analyzing
    from grownets.analysis.activity import max_rows
    from grownets.analysis.environment import environmental_bias
    from grownets.cli.problem_summary import describe_problem
    from grownets.cli.sources import Experiment
    from grownets.cli.summaries import describe_size
    from grownets.data.problem import with_rows
    from grownets.importers.loading import load_network
    from grownets.models.spelling import find_names
    from grownets.reports.analysis import write_page
    from grownets.reports.analysis.captions import scored
    from grownets.trainers.training import train

    if model is not None and (method or settings or parameters is not None):
        raise InputError("--model is not trained, so it takes no --method, --set or --parameters")
    if model is not None and (stage or environments):
        raise InputError("--model is not trained, so it takes no --stage or --environments")
    if outputs and model is None:
        raise InputError("--outputs picks among the outputs of --model; did you mean --output?")
    if stage not in (None, KEPT) and not re.fullmatch("[0-9]{1,9}", stage):
        raise InputError(f"--stage takes a number or {KEPT!r}, not {stage!r}")
    loaded = None if model is None else load_network(model, opt.output_names(outputs))
    if loaded is not None and loaded.encoding != loaded.encoding.plain(loaded.inputs):
        table = _keeping(loaded.columns, table, Path(source))
    experiment = Experiment.open(source, table, settings, seed=seed, parameters=parameters)
    config = experiment.config
    problem = with_rows(experiment.problem)
    rows = len(problem.x)
    check_output(out, [*experiment.files, model], force)
    columns = [column.name for column in problem.columns]
    drawn = None if inputs is None else _columns_meant(inputs, columns)
    note(describe_problem(problem))
    announce_compiling()
    found = None
    number = None
    if loaded is None:
        [trainer] = experiment.trainers([method or (config.methods or ["cascade"])[0]])
        if environments:
            seeds = range(config.seed, config.seed + environments)
            found = environmental_bias(problem, trainer, seeds=seeds, parameters=config.parameters)
        with progress_bar("epochs") as progress:
            result = train(
                problem,
                trainer,
                seed=config.seed,
                parameters=config.parameters,
                progress=lambda record: progress(record.epochs, None),
                keep_on_interrupt=False,
            )
        network = result.network
        stages = result.stages
        number = _stage_to_show(result, stage)
        if result.solved is False:
            note("The task is not solved: the page shows the network as far as it got.")
    else:
        network = loaded
        stages = ()
    rows = min(rows, *map(max_rows, (network, *stages)))
    analysis = analyzing.analyze(
        network, problem, stages=stages, stage=number, rows=rows, seed=config.seed
    )
    if output is not None:
        output = next(filter(None, find_names([f"P({output})", output], analysis.outputs)), output)
    write_page(analysis, out, output=output or 0, unit=unit, inputs=drawn, environments=found)
    shown = analysis.network
    print(f"{counted(shown.hidden_units, 'hidden unit')}, {describe_size(shown)}")
    print(f"{rows:,} rows: {scored(analysis, analysis.score)}")
    note(f"Saved {out}")


def _keeping(columns: tuple[str, ...], table: dict[str, Any], source: Path) -> dict[str, Any]:
    """A model needs its columns, also where they are constant or look like identifiers."""
    if not source.is_file() or source.suffix.lower() in (".toml", ".dt"):
        return table
    return table | {"keep": [*(table["keep"] or ()), *columns]}


def _columns_meant(typed: list[str], columns: list[str]) -> list[str]:
    from grownets.models.spelling import find_names

    names = typed if all(find_names(typed, columns)) else opt.split_names(typed)
    found = find_names(names, columns)
    if None in found:
        raise unknown("input column", names[found.index(None)], columns)
    return list(map(str, found))


def _stage_to_show(result: "Result", asked: str | None) -> int | None:
    """None stands for the kept network. If that has no hidden units, the last stage is shown."""
    if asked is not None:
        return None if asked == KEPT else int(asked)
    if result.network.hidden_units or not result.stages[-1].hidden_units:
        return None
    last = len(result.stages) - 1
    note(
        f"Training kept no hidden units, so the page shows its last stage, {last}. "
        f"Use --stage {KEPT} for the network that it kept."
    )
    return last
