"""`Evolution`: ask and tell, for a user who runs the game loop."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError

from grownets._util.arrays import as_floats
from grownets._util.envelope import FileFormat, first_problem
from grownets._util.errors import InputError, check_count
from grownets._util.files import PathLike, read_bytes
from grownets._util.garbage import collector_paused
from grownets._util.interrupts import interruptible
from grownets._util.phrases import listing
from grownets.environments.fitness import named_columns
from grownets.models.formula import Formula
from grownets.models.link import Link
from grownets.models.model_file import from_document
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import AnyNetwork
from grownets.trainers.contract import Statistics, Trainer
from grownets.trainers.evolution.population import Population
from grownets.trainers.evolution.search import (
    EvolutionaryTrainer,
    EvolutionRun,
    RunProgress,
    Scores,
    SearchSpace,
    front_of,
)
from grownets.trainers.registry import (
    as_trainer,
    check_continues,
    method_names,
    name_of,
    with_settings,
)
from grownets.trainers.run_file import MAX_BYTES, parse_run, settings_of, write_run
from grownets.trainers.start import as_scores

EVOLUTION_FILE = FileFormat("grownets-evolution", "saved evolution")


class _HistoryRow(NamedTuple):
    generation: int
    evaluations: int
    parameters: int
    statistics: Statistics


class _SavedEvolution(NamedTuple):
    method: str
    settings: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    parameters: int | None
    history: list[_HistoryRow]
    start: dict[str, Any] | None
    champion: dict[str, Any] | None
    front: list[dict[str, Any]]
    state: dict[str, Any]


class Evolution:
    """An evolution whose members you score yourself: `ask` for them, then `tell` their fitness.

    Survivors come back in each generation and are scored again, so fitness may be noisy, or may
    move as it does in self-play. You decide when to stop: the trainer's `generations` and
    `patience` apply to `train` alone.

    Parameters
    ----------
    trainer : Trainer or str
        An evolutionary method, such as `Neat()`, or its name.
    inputs, outputs : int or sequence of str
        Their numbers, or their names. Outputs are unbounded. Keep inputs near ±1 in size.
    seed : int
        Fixes all random choices.
    start : Network or Recurrent, optional
        The network to begin from. The first generation is this network and its mutants.
        `Cma` can tune a formula too.
    parameters : int, optional
        The most parameters that a member may have.

    Examples
    --------
    >>> search = gn.Evolution(gn.Neat(), inputs=1, outputs=1, seed=0)
    >>> for _ in range(20):
    ...     population = search.ask()
    ...     actions = population.act(np.ones((len(population), 1)))
    ...     search.tell(-abs(actions[:, 0] - 3))
    >>> search.champion([[1]]).round(1)
    array([[3.]])
    """

    def __init__(
        self,
        trainer: Trainer | str,
        inputs: int | Sequence[str],
        outputs: int | Sequence[str],
        *,
        seed: int = 0,
        start: AnyNetwork | None = None,
        parameters: int | None = None,
    ) -> None:
        self.trainer = as_trainer(trainer)
        if not isinstance(self.trainer, EvolutionaryTrainer):
            raise InputError(
                f"{name_of(self.trainer)} does not work by ask and tell. "
                f"Use one of: {listing(_evolutionary_methods())}"
            )
        check_count("seed", seed, 0)
        self._encoding, self._target = named_columns(inputs, outputs)
        shape = len(self._encoding.names), len(self._target.names)
        if parameters is not None:
            check_count("parameters", parameters, shape[1])
        if start is not None:
            check_continues(self.trainer, _evolutionary_methods)
            start = self._as_start(start, shape)
        self._space = SearchSpace(*shape, budget=parameters, start=start)
        self._by_size = self.trainer.minimize_size
        progress = RunProgress(int(np.random.default_rng(seed).integers(2**63)))
        self._run = EvolutionRun(self.trainer.begin(self._space), progress)
        self._asked: tuple[Any, Population] | None = None
        self._champion: AnyNetwork | None = None
        self._front: Callable[[], list[AnyNetwork]] = list
        self._history: list[_HistoryRow] = []

    def _as_start(self, start: Any, shape: tuple[int, int]) -> Any:
        """CMA-ES also tunes a formula, which it takes as it is."""
        is_formula = isinstance(start, Formula | Polynomial)
        if not (is_formula and name_of(self.trainer) == "cma"):
            return as_scores(start, self._encoding, Link.plain(shape[1]), chooses=False)
        if (start.inputs, start.outputs) != shape or start.link.softmax:
            raise InputError(f"start needs {shape[0]} inputs, {shape[1]} outputs and no softmax")
        return start

    def __repr__(self) -> str:
        return f"<Evolution by {name_of(self.trainer)}, after generation {self.generation}>"

    def ask(self) -> Population:
        """The next generation. Until `tell`, each call gives the same one.

        Returns
        -------
        Population
            A sequence of models, which can also `act` all at once.
        """
        if self._asked is None:
            with interruptible():
                state = self._run.ask()
                members = self._run.search.members(state).labelled(self._labelled)
                _ = members.sizes  # It runs kernels, which belong inside this block.
            self._asked = state, members
        return self._asked[1]

    def tell(self, fitnesses: ArrayLike) -> None:
        """Score the generation that `ask` gave.

        Parameters
        ----------
        fitnesses : array_like
            A number for each member, in order. Higher is better. NaN or an infinity ranks last.
        """
        if self._asked is None:
            raise InputError("there is no generation to score: call ask before each tell")
        state, members = self._asked
        values = as_floats(fitnesses, "fitnesses")
        if values.shape not in ((len(members),), (len(members), 1)):
            raise InputError(
                f"tell needs one fitness for each of the {len(members)} members, "
                f"not an array of the shape {values.shape}"
            )
        losses = np.where(np.isfinite(values), -values, math.inf).ravel()
        best = int(np.lexsort((members.sizes, losses))[0])
        scores = Scores(losses, members.sizes, len(members))
        with interruptible():
            run, statistics = self._run.tell(state, scores, self._by_size)
            champion = members[best]
        counts = run.progress.generation, run.progress.evaluations, int(members.sizes[best])
        self._history.append(_HistoryRow(*counts, statistics))
        self._champion = champion
        self._front = partial(front_of, members, scores)
        self._run = run
        self._asked = None

    @property
    def generation(self) -> int:
        """The number of generations that have been scored."""
        return self._run.progress.generation

    @property
    def champion(self) -> AnyNetwork:
        """The fittest member of the latest generation that was scored; of equals, the smallest."""
        if self._champion is None:
            raise InputError("there is no champion yet: call ask, and then tell")
        return self._champion

    @property
    def front(self) -> list[AnyNetwork]:
        """The latest generation's Pareto front of fitness and size, smallest first."""
        if not self.generation:
            raise InputError("no generation has been scored yet: call ask, and then tell")
        with interruptible():
            return self._front()

    @property
    def history(self) -> Any:
        """A DataFrame with a row for each generation. `parameters` is its champion's size."""
        rows = [(*row[:-1], *row.statistics) for row in self._history]
        return pd.DataFrame(rows, columns=[*_HistoryRow._fields[:-1], *Statistics._fields])

    @collector_paused()
    def save(self, path: PathLike) -> None:
        """Write the run as JSON. After loading, `ask` gives the generation that it would now.

        Parameters
        ----------
        path : path
            The file, which is replaced in one step.
        """
        saved = _SavedEvolution(
            method=name_of(self.trainer),
            settings=settings_of(self.trainer),
            inputs=list(self._encoding.names),
            outputs=list(self._target.names),
            parameters=self._space.budget,
            history=self._history,
            start=_document(self._space.start),
            champion=_document(self._champion),
            front=list(map(_document, self.front)) if self.generation else [],
            state=self._run.to_json(),
        )
        write_run(path, EVOLUTION_FILE, saved._asdict())

    @classmethod
    def load(cls, path: PathLike) -> "Evolution":
        """Resume a run.

        Parameters
        ----------
        path : path
            A file that `save` wrote.

        Returns
        -------
        Evolution
        """
        content = read_bytes(path, MAX_BYTES)
        try:
            with interruptible(), collector_paused():
                return cls._restored(parse_run(content, EVOLUTION_FILE)["run"])
        except InputError as error:
            raise InputError(f"cannot resume from {path}: {error}") from error

    @classmethod
    def _restored(cls, data: Any) -> "Evolution":
        try:
            saved = TypeAdapter(_SavedEvolution).validate_python(data)
        except ValidationError as error:
            raise InputError(f"the file is damaged: {first_problem(error)}") from error
        trainer = with_settings(as_trainer(saved.method), saved.settings)
        start = _model(saved.start)
        self = cls(trainer, saved.inputs, saved.outputs, start=start, parameters=saved.parameters)
        self._run = EvolutionRun.from_json(self._run.search, saved.state, type(trainer).__name__)
        self._history = saved.history
        self._champion = _model(saved.champion)
        self._front = list(map(_model, saved.front)).copy
        return self

    def _labelled(self, member: AnyNetwork) -> AnyNetwork:
        return replace(member, encoding=self._encoding, target=self._target)


def _evolutionary_methods() -> list[str]:
    return [name for name in method_names() if isinstance(as_trainer(name), EvolutionaryTrainer)]


def _document(network: AnyNetwork | None) -> Any:
    return None if network is None else json.loads(network.to_json())


def _model(document: Any) -> Any:
    return None if document is None else from_document(document)
