"""`compare`, and the Comparison that it returns: results that can write their own report."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from grownets._util.errors import InputError
from grownets._util.files import PathLike, spreadsheet_csv, write_atomically
from grownets._util.interrupts import interruptible
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments import keys
from grownets.experiments.config import read_config
from grownets.experiments.design import FORMS, Design
from grownets.experiments.executors.contract import RetryPolicy
from grownets.experiments.methods import Methods, resolve_methods
from grownets.experiments.plan import Plan
from grownets.experiments.results import Results
from grownets.experiments.running import ExecutorConfig, Progress, complete
from grownets.experiments.store import MANIFEST, REPORT, TABLE, Folder, Manifest, Memory, Store
from grownets.experiments.subjects import describe

_REPORTS = Path(__file__).parents[1] / "reports"


class Comparison(Results):
    """What `compare` found: its `table`, the `best` model, each `model`, and `save`."""

    def __init__(self, manifest: Manifest, store: Store, reused: int = 0) -> None:
        if manifest.plan is None:
            raise InputError("the experiment has not ended: run it again to finish it")
        super().__init__(manifest.plan, store)
        self.manifest = replace(manifest, models=tuple(row.path for row in self.rows if row.path))
        self.reused = reused
        """The number of runs that were found in the store."""

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write results.csv, report.html, models/ and runs/, as `--out` does."""
        target = Folder(folder)
        with target.claimed(force):
            for run in self.plan:
                held = target.get(run)
                if (held is None or not held.finished) and (record := self.store.get(run)):
                    target.put(record)
            self._publish(target)

    def _publish(self, folder: Folder) -> None:
        folder.keep_earlier(self.plan, self.manifest.models)
        for row in self.rows:
            if row.path is not None and row.model_json is not None:
                write_atomically(folder.path / row.path, row.model_json)
        write_atomically(folder.path / TABLE, spreadsheet_csv(self.table))
        write_atomically(folder.path / MANIFEST, self.manifest.to_json())
        # Drawing takes seconds, so a page that is up to date is left as it is.
        stamp = self._stamp()
        with suppress(OSError), (folder.path / REPORT).open("rb") as page:
            if stamp.encode() in page.read(2**14):
                return
        from grownets.reports.experiment.page import report

        write_atomically(folder.path / REPORT, report(self, self.manifest, stamp))

    def _stamp(self) -> str:
        """A digest of all that the page depends on."""
        code = sorted(path for path in _REPORTS.rglob("*.*") if path.suffix != ".pyc")
        shown = (self.manifest.to_json(), self.records, self.failures)
        return keys.digest(*shown, *(path.read_bytes() for path in code))


@interruptible()
def compare(
    problem: Problem | Game | Iterable[Problem | Game],
    methods: Methods = None,
    *,
    forms: Iterable[str] | str = FORMS,
    yardsticks: Iterable[str] | str | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    parameters: int | None = None,
    time_limit: float | None = None,
    retries: int = RetryPolicy.retries,
    jobs: int | None = None,
    scheduler: str | None = None,
    isolate: bool = False,
    out: PathLike | None = None,
    force: bool = False,
    progress: Progress | None = None,
    origin: Manifest | None = None,
) -> Comparison:
    """Score each method in every form, beside the yardsticks, on the same folds.

    `jobs` defaults to the number of cores. One job runs in this process, unless there is a
    `time_limit` or `isolate` is set. With `out`, each run is stored as it ends, and the runs that
    the folder already holds are not repeated. `progress` is told the runs done and their total.
    `origin` holds the command and the config that the report quotes.
    """
    design = Design(
        folds=folds, repeats=repeats, seed=seed, parameters=parameters, forms=_names(forms)
    )
    policy = RetryPolicy(time_limit, retries)
    executor = ExecutorConfig(jobs=jobs, scheduler=scheduler, policy=policy, isolate=isolate)
    several = isinstance(problem, Iterable) and not hasattr(problem, "columns")
    problems: list[Any] = [*problem] if several else [problem]  # type: ignore[misc]
    yardsticks = None if yardsticks is None else _names(yardsticks)
    plan = Plan(
        source=keys.source_key(),
        versions=keys.versions(),
        design=design,
        subjects=tuple(describe(problems, design)),
        methods=tuple(resolve_methods(methods, yardsticks, problems)),
    )
    by_name = dict(zip((subject.name for subject in plan.subjects), problems, strict=True))
    folder = None if out is None else Folder(out)
    store = folder or Memory()
    with folder.claimed(force) if folder else nullcontext():
        reused = complete(plan, by_name, store, executor, progress)
        comparison = Comparison(replace(origin or Manifest(), plan=plan), store, reused)
        if folder:
            comparison._publish(folder)
    return comparison


def run_experiment(config: PathLike, **options: Any) -> Comparison:
    """Carry out a TOML config. `options` are those of `compare`, and outrank the config's."""
    path = Path(config)
    read, text = read_config(path)
    problems = read.open_problems(path)
    given: dict[str, Any] = read.options | {"origin": Manifest(config=text)} | options
    return compare(problems, read.trainers(read.method_names(problems)), **given)


def load_comparison(folder: PathLike) -> Comparison:
    """The last experiment that ended in a result folder."""
    store = Folder(folder)
    return Comparison(store.manifest(), store)


def _names(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
