"""Saving a run as JSON, and resuming it."""

import copy
import hashlib
import json
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from grownets._util.envelope import Document, FileFormat
from grownets._util.errors import InputError
from grownets._util.files import PathLike, read_bytes
from grownets.data.identity import problem_digest
from grownets.data.logarithms import skewed_columns
from grownets.data.problem import Problem
from grownets.environments.fitness import Fitness
from grownets.environments.game import Game
from grownets.models.model_file import from_document
from grownets.models.network import Network
from grownets.trainers.contract import Statistics, Step
from grownets.trainers.registry import changed_settings, method_names, name_of, with_settings
from grownets.trainers.run import Record, TrainingRun
from grownets.trainers.run_file import MAX_BYTES, parse_run, settings_of, write_run
from grownets.trainers.table_job import TableJob

_EVOLUTIONS_OF_VERSION_1 = ("neat", "sga", "pdgp", "gnarl", "cellular")


def _from_version_1(content: Document) -> Document:
    """Version 1 names its problem in another way, and shuffled a table's rows one by one.

    Neither can be converted without the problem, so the run is marked and keeps both.
    """
    run = content["run"]
    if run["state"] is not None and run["identity"]["method"] in _EVOLUTIONS_OF_VERSION_1:
        run = run | {"state": _with_shared_progress(run["state"])}
    return content | {"run": run, "begun_in_version_1": True}


def _with_shared_progress(state: Document) -> Document:
    """In version 1, NEAT and the older encodings each had their own way to store the counts."""
    search = dict(state)
    search |= search.pop("tally", {})
    if "validation_record" in search:
        record = float(search.pop("validation_record"))
        search["best_validation_loss"] = record if math.isfinite(record) else None
    names = ("seed", "generation", "evaluations", "best_validation_loss", "waited")
    progress = {name: search.pop(name) for name in names}
    progress["max_hidden_units"] = search.pop("most_units")
    return {"progress": progress, "search": search}


CHECKPOINT_FILE = FileFormat("grownets-checkpoint", "checkpoint", (_from_version_1,))

_WORK_PER_SAVE = 10
"""A step is saved once the run has worked this many times as long as the last save took."""
# A noisy fitness function is unlikely to give one value this many times in a row.
_REPLAYS = 5


class Checkpoint:
    """The file of one run. It is tied to the problem, the method, the given settings and the seed.

    Defaults may differ between releases, so a run keeps those that it began with.
    """

    def __init__(
        self, path: PathLike, problem: Problem | Game, run: TrainingRun, seed: int
    ) -> None:
        self._path = Path(path)
        self._problem = problem
        self._run = run
        self._begun_in_version_1 = False
        self._identity = {
            "problem": _describe(problem),
            "method": name_of(run.trainer),
            "seed": int(seed),
            "parameter budget": run.job.budget,
            "start": None if run.job.start is None else run.job.start.fingerprint,
        }
        self._given = set(changed_settings(run.trainer))
        self._unsaved: Step | None = None
        self._due = -math.inf

    def restore(self) -> Any:
        """Load the file, if there is one, into the run. Returns the trainer's state."""
        content = read_bytes(self._path, MAX_BYTES) if self._path.exists() else b""
        if not content:
            return None
        try:
            self._begun_in_version_1, saved = _parse(content)
            if self._begun_in_version_1:
                self._identity["problem"] = _describe_as_version_1(self._problem)
            for key, value in self._identity.items():
                _check_same(key, saved["identity"].get(key), value)
            self._take_settings(saved["settings"], set(saved["given"]))
            job = self._run.job
            if isinstance(job, TableJob) and isinstance(self._problem, Problem):
                # Version 1 logged every skewed column.
                logged = saved["logged"] if "logged" in saved else skewed_columns(self._problem)
                job.take_logs(logged)
            self._load(saved)
        except InputError as error:
            raise InputError(f"cannot resume from {self._path}: {error}") from error
        self._due = 0.0
        return saved["state"]

    def offer(self, step: Step) -> None:
        """Save the run's newest step, unless saving would take too much of its time."""
        if step.state is None and self._run.ending is None:
            if self._due == -math.inf:
                raise InputError(f"{self._identity['method']} cannot be saved in a checkpoint")
            self._unsaved = None
            return
        self._unsaved = step
        if time.monotonic() >= self._due:
            self.close()

    def close(self) -> None:
        """Save a run that is over, or that still stands at the step last offered."""
        began = time.monotonic()
        step = self._unsaved
        if self._run.ending is not None:
            self._write(None)
        elif step is not None and step.state is not None:
            self._write(step.state())
        self._unsaved = None
        ended = time.monotonic()
        self._due = ended + _WORK_PER_SAVE * (ended - began)

    def _write(self, state: Any) -> None:
        run = self._run
        best = run.choice.front
        saved = {
            "identity": self._identity,
            "settings": settings_of(run.trainer),
            "given": sorted(self._given),
            "ending": run.ending,
            "records": run.records,
            "best": _documents(best),
            "losses": [run.job.assess(network).loss for network in best],
            "stages": _documents(run.stages),
            "verdict": _documents(list(dict.fromkeys(run.final_networks or ()))),
            "steps": run.steps,
            "statistics": list(run.statistics.items()),
            "moves": run.job.moves,
            "rng": run.rng.bit_generator.state,
            "state": state,
        }
        if isinstance(run.job, TableJob):
            saved["logged"] = run.job.logged
        write_run(self._path, CHECKPOINT_FILE, saved, begun_in_version_1=self._begun_in_version_1)

    def _load(self, saved: dict[str, Any]) -> None:
        run = self._run
        best = _networks(saved["best"])
        run.job.moves = saved.get("moves", False)
        if isinstance(self._problem, Fitness) and best and not run.job.moves:
            self._check_fitness(best[-1], saved["losses"][-1])
        # A run that a budget stopped makes its choice again when it goes on.
        final_networks = _networks(saved["verdict"] if saved["ending"] else [])
        run.final_networks = (final_networks[0], final_networks[-1]) if final_networks else None
        run.records = [Record(*record) for record in saved["records"]]
        run.stages = _networks(saved["stages"])
        run.ending = saved["ending"]
        run.rng.bit_generator.state = saved["rng"]
        for network in best:
            run.choice.offer(network)
        run.statistics = {at: Statistics(*values) for at, values in saved.get("statistics", ())}
        run.earlier_steps = saved.get("steps", 0) - run.job.steps

    def _take_settings(self, saved: dict[str, Any], given: set[str]) -> None:
        """What either call gave must agree. What both left out is as the file has it."""
        former = {}
        for name, value in settings_of(self._run.trainer).items():
            if name in given | self._given:
                _check_same(f"setting {name}", saved.get(name, "the default"), value)
            elif saved.get(name, value) != value:
                former[name] = saved[name]
        self._run.trainer = with_settings(self._run.trainer, former)
        self._given = given

    def _check_fitness(self, network: Network, loss: float) -> None:
        """A function is known only by its values. One that gives new ones each time is noisy."""
        values = set()
        for _ in range(_REPLAYS):
            replayed = float(self._run.job.loss([network])[0])
            values.add(replayed)
            if len(values) > 1 or math.isclose(replayed, loss, rel_tol=1e-9):
                return
        raise InputError(
            f"it is for another fitness function, which gave one of its networks {-loss:g} where "
            f"this one gives {-replayed:g}"
        )


def split_as_begun(problem: Problem | Game, path: PathLike | None) -> Problem | Game:
    """The problem with the validation rows that the run in this checkpoint began with.

    New ones would be rows that its networks have learnt from.
    """
    if path is None or isinstance(problem, Game):
        return problem
    if problem.time is None and problem.copies is None:
        return problem
    try:
        begun_in_version_1, _ = _parse(read_bytes(path, MAX_BYTES))
    except InputError:
        return problem  # The run is new, or else restoring it gives the cause.
    if not begun_in_version_1:
        return problem
    begun = copy.copy(problem)
    begun.time = begun.copies = None
    begun.split_reason = "as when the run began"
    return begun


def method_as_begun(path: PathLike | None) -> str | None:
    """The method of the run in this checkpoint, if there is one."""
    try:
        method = (
            None if path is None else _parse(read_bytes(path, MAX_BYTES))[1]["identity"]["method"]
        )
    except InputError:
        return None  # The run is new, or else restoring it gives the cause.
    return method if method in method_names() else None


def _check_same(what: str, saved: Any, value: Any) -> None:
    if saved != value:
        raise InputError(
            f"its {what} is {saved}, but this run's is {value}. "
            "Repeat the same call to resume, or name another file"
        )


def _parse(content: bytes) -> tuple[bool, dict[str, Any]]:
    """Whether the run began in version 1, and the run."""
    opened = parse_run(content, CHECKPOINT_FILE)
    return bool(opened.get("begun_in_version_1")), opened["run"]


def _documents(networks: list[Network]) -> list[Any]:
    return [json.loads(network.to_json()) for network in networks]


def _networks(documents: list[Any]) -> list[Any]:
    return list(map(from_document, documents))


def _describe(problem: Problem | Game) -> str:
    what = problem.name if isinstance(problem, Game) else f"{len(problem)} {problem.split} rows"
    return f"{what} with the digest {problem_digest(problem)}"


def _describe_as_version_1(problem: Problem | Game) -> str:
    if isinstance(problem, Game):
        return f"{problem.name} ({problem.inputs} to {problem.outputs}, goal {problem.goal})"
    digest = hashlib.sha256(repr([problem.task, *(c.name for c in problem.columns)]).encode())
    for array in (problem.x, problem.targets, problem.groups, problem.parts):
        digest.update(b"" if array is None else np.asarray(array, np.float64).tobytes())
    return f"{len(problem)} rows with the digest {digest.hexdigest()[:12]}"
