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
from grownets.experiments.summary import summarize

_REPORTS = Path(__file__).parents[1] / "reports"


class Comparison(Results):
    """What `compare` found. It comes from `compare`, `run_experiment` or `load_comparison`.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each problem, method and form. `records` holds the same as a list of dicts.
    best : Formula, Polynomial or Network
        The recommended model. With several problems, call `recommended(name)`.
    notes, failures : sequence of str
        How the rows were scored, and which runs failed and why.
    manifest : Manifest
        The experiment's plan, and the command and config that it came from.
    store : Store
        The results of the single runs, in memory or in a folder.
    reused : int
        The number of runs that were already in the store.

    Examples
    --------
    >>> import grownets as gn
    >>> problem = gn.load_problem("concrete")
    >>> comparison = gn.compare(problem, [], yardsticks=["constant", "linear"], jobs=1)
    >>> comparison.model("constant").parameters
    1
    """

    def __init__(self, manifest: Manifest, store: Store, reused: int = 0) -> None:
        if manifest.plan is None:
            raise InputError("the experiment has not ended: run it again to finish it")
        super().__init__(manifest.plan, store)
        self.manifest = replace(manifest, models=tuple(row.path for row in self.rows if row.path))
        self.reused = reused

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write results.csv, report.html, models/ and runs/, as `--out` does."""
        target = Folder(folder)
        with target.claimed(force):
            for run in self.plan:
                saved = target.get(run)
                if saved is not None and saved.finished:
                    continue
                record = self.store.get(run)
                if record is not None:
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

        write_atomically(folder.path / REPORT, report(summarize(self, self.manifest), stamp))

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
    average: bool = True,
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

    Parameters
    ----------
    problem : Problem, Game or an iterable of them
        What to compare the methods on.
    methods : Trainer, str or an iterable of them, optional
        Trainers or their names, or "all". The default is a standard set for the kind of problem.
    forms : str or iterable of str
        Any of "network", "flat", "taylor", "polynomial" and "formula". The default is all five.
    yardsticks : str or iterable of str, optional
        The baselines: any of "constant", "linear", "boosting" and "direct-polynomial". The default
        is all four.
    folds : int
        The number of cross-validation folds, for a table without test rows.
    repeats : int
        How often to repeat every run with new seeds.
    seed : int
        Fixes the folds and the results.
    parameters : int, optional
        The most parameters that a network or a formula may have.
    average : bool
        Whether the "taylor" form has averaged derivatives. With False it is the exact series.
    time_limit : float, optional
        The seconds that one attempt at a run may take, not counting compilation.
    retries : int
        The number of further attempts at a run that fails.
    jobs : int, optional
        The number of runs at once. The default is the number of cores.
    scheduler : str, optional
        The address of a Dask scheduler whose workers carry out the runs.
    isolate : bool
        Use a worker process even for one job. Otherwise one job without a `time_limit` runs in
        this process.
    out : path, optional
        A result folder. Each run is stored as it ends, and stored runs are not repeated.
    force : bool
        Write to `out` even if it holds result files that grownets did not write.
    progress : callable, optional
        Called with the number of runs that are done and their total.
    origin : Manifest, optional
        The command and the config that the report quotes.

    Returns
    -------
    Comparison
        The table of results, the models and the recommendation.

    References
    ----------
    Nadeau and Bengio (2003), Inference for the generalization error.
    Demšar (2006), Statistical comparisons of classifiers over multiple data sets.

    Examples
    --------
    >>> import grownets as gn
    >>> problem = gn.load_problem("concrete")
    >>> method = gn.Backprop(hidden=(2,))
    >>> comparison = gn.compare(problem, method, forms="network", yardsticks="linear", jobs=1)
    >>> comparison.table["method"].tolist()
    ['backprop', 'linear']
    """
    design = Design(
        folds=folds,
        repeats=repeats,
        seed=seed,
        parameters=parameters,
        forms=_names(forms),
        average=average,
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
    """Carry out the experiment that a TOML config describes.

    Parameters
    ----------
    config : path
        The config file. Paths inside it are relative to it.
    **options
        Keywords of `compare`, which override the config's values.

    Returns
    -------
    Comparison
        The table of results, the models and the recommendation.

    Examples
    --------
    >>> import pathlib
    >>> import grownets as gn
    >>> lines = ['problems = ["xor"]', 'methods = ["cascade"]']
    >>> _ = pathlib.Path("study.toml").write_text("\\n".join(lines))
    >>> gn.run_experiment("study.toml", forms="network", yardsticks=[], jobs=1).records[0]["score"]
    1.0
    """
    path = Path(config)
    read, text = read_config(path)
    problems = read.open_problems(path)
    given: dict[str, Any] = read.options | {"origin": Manifest(config=text)} | options
    return compare(problems, read.trainers(read.method_names(problems)), **given)


def load_comparison(folder: PathLike) -> Comparison:
    """Open the last experiment that ended in a result folder.

    Parameters
    ----------
    folder : path
        A folder that `compare(out=)` or `Comparison.save` wrote.

    Returns
    -------
    Comparison
        The stored results. Nothing is trained again.

    Examples
    --------
    >>> import grownets as gn
    >>> problem = gn.load_problem("concrete")
    >>> comparison = gn.compare(problem, [], yardsticks="linear", jobs=1, out="results")
    >>> gn.load_comparison("results").records == comparison.records
    True
    """
    store = Folder(folder)
    return Comparison(store.manifest(), store)


def _names(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
