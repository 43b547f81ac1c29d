"""A problem: raw input columns and the targets to predict from them."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.errors import InputError, check_choice, keyword
from grownets._util.phrases import counted
from grownets.data.copies import find_copies
from grownets.data.drift import drifts
from grownets.data.frames import read_rows
from grownets.data.readers.times import time_ranks
from grownets.data.weights import ClassWeight, checked_weights, class_weights
from grownets.environments.fitness import Fitness
from grownets.environments.game import Game
from grownets.models.encoding import Column, Encoding
from grownets.models.model import Model
from grownets.models.target import Target, class_indices

_PARTS = range(3)
TRAINING, VALIDATION, TEST = _PARTS
_SPLITS = ("ordered", "shuffled")


class ProblemLike(Protocol):
    """What a `Problem` and a `Game` have in common."""

    name: str
    target: Target

    @property
    def task(self) -> str:
        """One of "regression", "classification" and "game"."""

    @property
    def columns(self) -> Sequence[Column]:
        """The inputs."""


class Problem:
    """Rows of inputs and their targets.

    Rows in time order are held out in contiguous blocks. The order is that of `time`, of a date
    column in `x`, or of the rows themselves if the target and inputs drift from row to row. Other
    rows are shuffled. Copies of a row stay together either way.

    Parameters
    ----------
    x : array or DataFrame
        The inputs, as (rows, columns). Text columns are categories.
    y : array, Series or DataFrame
        The values or class labels to predict.
    task : {"regression", "classification"}, optional
        By default it is inferred from `y`.
    name : str
        What messages and reports call it.
    categorical : iterable of str
        Columns of numbers that are to be read as categories.
    weights : array, optional
        How much each row counts in training and in scores. A row of weight 2 counts as two rows,
        and one of weight 0 is left out. Only the ratios matter.
    class_weight : "balanced" or dict, optional
        Multiplies the weights of each class's rows. "balanced" makes all classes count alike.
    groups : array, optional
        Rows with the same value are never split between training and scoring.
    time : array, optional
        A number or date for each row.
    split : {"ordered", "shuffled"}, optional
        Overrules the choice between contiguous blocks and shuffled rows.
    parts : array, optional
        Fixes the split: 0 for a training row, 1 for validation, 2 for test.
    exhaustive : bool
        True for a task such as XOR, which is trained and scored on all its rows.
    notes : sequence of str
        Remarks on the data, which commands and reports show.

    Examples
    --------
    >>> problem = gn.Problem([[0, 0], [0, 1], [1, 0], [1, 1]], ["off", "on", "on", "off"])
    >>> problem.task, len(problem)
    ('classification', 4)
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        task: str | None = None,
        *,
        name: str = "problem",
        categorical: Iterable[str] = (),
        weights: ArrayLike | None = None,
        class_weight: ClassWeight | None = None,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        split: str | None = None,
        parts: ArrayLike | None = None,
        exhaustive: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        given = None if weights is None else checked_weights(weights)
        used = None if given is None else given > 0
        rows = read_rows(x, y, task, categorical, time is None and split != "shuffled", used)
        if used is None:
            used = np.full(len(rows.x), True)
        elif not used.all():
            notes = (*notes, f"left out {counted((~used).sum(), 'row')} of weight 0")
        self.name = name
        self.exhaustive = exhaustive
        self.notes = (*notes, *rows.notes)
        self.columns = rows.columns
        self.x: Floats = rows.x
        """(rows, columns) as a model takes them."""
        self.target = rows.target
        self.targets = rows.targets
        """(rows, outputs): what a perfect model would return."""
        self.groups = _per_row("groups", groups, used)
        if self.groups is not None:
            self.groups = pd.factorize(self.groups, use_na_sentinel=False)[0]
        self.parts = _per_row("parts", parts, used)
        if self.parts is not None and not {TRAINING} <= set(self.parts) <= set(_PARTS):
            raise InputError("parts needs training rows (0), and may hold only 0, 1 and 2")
        if split is not None:
            check_choice("split", split, _SPLITS)
        self.weights = None if given is None else given[used]
        """Each row's weight, times that of its class. None if all rows count alike."""
        self._class_weights = None if class_weight is None else self._weigh_classes(class_weight)
        self.weights = _unless_equal(self._times_class_weights(self.weights, self.targets))
        self.copies = None if exhaustive else self._find_copies()
        """A number for each row, which its copies share. None if there are no copies."""
        self.time: Ints | None = None
        """Each row's place in time, if the rows are split into contiguous blocks."""
        self.split_reason = "" if split is None else "as asked"
        times = rows.time if time is None else _per_row("time", time, used)
        if split != "shuffled":
            self._find_order(times, asked=split == "ordered")

    @property
    def _is_test(self) -> Bools:
        return np.full(len(self), False) if self.parts is None else np.asarray(self.parts == TEST)

    def _weigh_classes(self, class_weight: ClassWeight) -> Floats:
        if self.target.classes is None:
            raise InputError(f"{keyword('class_weight')} needs classes, and this is a regression")
        seen = ~self._is_test
        weights = None if self.weights is None else self.weights[seen]
        labels = class_indices(self.targets[seen])
        return class_weights(class_weight, self.target.classes, labels, weights)

    def _times_class_weights(self, weights: Floats | None, targets: Floats) -> Floats:
        own = np.ones(len(targets)) if weights is None else weights
        if self._class_weights is None:
            return own
        return np.asarray(own * self._class_weights[class_indices(targets)])

    def _find_copies(self) -> Ints | None:
        """Test rows are searched on their own, so that they have no say in the others' split."""
        is_test = self._is_test
        if not is_test.any():
            return find_copies(self.x, self.targets)
        copies = np.arange(len(self))
        for rows in (np.flatnonzero(is_test), np.flatnonzero(~is_test)):
            found = find_copies(self.x[rows], self.targets[rows])
            if found is not None:
                copies[rows] = rows[found]
        return copies if len(np.unique(copies)) < len(self) else None

    def _find_order(self, times: NDArray[Any] | None, asked: bool) -> None:
        ranks = None if times is None else time_ranks(times)
        if ranks is not None and ranks.any():
            self.time = ranks
            self.split_reason = "by the time of each row"
        elif asked:
            self.time = np.arange(len(self))
        elif not self.exhaustive and self._drifts():
            self.time = np.arange(len(self))
            self.split_reason = "because the target and inputs drift from row to row"

    def _drifts(self) -> bool:
        """Judged without the test rows, and with each copied row once."""
        used = ~self._is_test
        if self.copies is not None:
            used &= ~pd.Series(self.copies).duplicated().to_numpy()
        rows = self if used.all() else self.subset(used)
        categorical = np.array([column.levels is not None for column in self.columns])
        return drifts(rows.x, categorical, rows.targets, rows.labels)

    @staticmethod
    def from_fitness(
        function: Callable[..., float],
        inputs: int | Sequence[str],
        outputs: int | Sequence[str],
        *,
        goal: float | None = None,
        seeded: bool = False,
        name: str = "fitness",
    ) -> Game:
        """Make a game from a fitness function.

        Parameters
        ----------
        function : callable
            `function(network)` gives one number, and higher is better.
        inputs, outputs : int or sequence of str
            Their counts or names.
        goal : float, optional
            The fitness that solves the game.
        seeded : bool
            If true, the call is `function(network, seed)`, and each seed is one episode.
        name : str
            What messages and reports call it.

        Returns
        -------
        Game

        Examples
        --------
        >>> gn.Problem.from_fitness(lambda network: -abs(network([[1.0]]).item() - 2), 1, 1)
        <Game fitness: 1 input, 1 output>
        """
        return Fitness(function, inputs, outputs, goal, seeded, name)

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        shape = f"{counted(len(self), 'row')}, {counted(len(self.columns), 'input')}"
        return f"<Problem {self.name}: {self.task}, {shape}>"

    @property
    def task(self) -> str:
        return "regression" if self.target.classes is None else "classification"

    @property
    def split(self) -> str:
        """How rows are held out: "ordered", in contiguous blocks, or "shuffled"."""
        return "shuffled" if self.time is None else "ordered"

    @property
    def y(self) -> NDArray[Any]:
        """The targets as `predict` gives them: values or class labels."""
        return self.target.decode(self.targets)

    @property
    def labels(self) -> Ints | None:
        """Each row's class as an index into the sorted classes."""
        return None if self.target.classes is None else class_indices(self.targets)

    def subset(self, rows: NDArray[Any]) -> "Problem":
        """Choose rows.

        Parameters
        ----------
        rows : ndarray
            Their indices, or a mask.

        Returns
        -------
        Problem
            Those rows, with the same columns, levels and classes.
        """
        chosen = copy.copy(self)
        chosen.x = self.x[rows]
        chosen.targets = self.targets[rows]
        chosen.weights = None if self.weights is None else self.weights[rows]
        chosen.groups = None if self.groups is None else self.groups[rows]
        chosen.parts = None if self.parts is None else self.parts[rows]
        chosen.copies = None if self.copies is None else self.copies[rows]
        chosen.time = None if self.time is None else self.time[rows]
        return chosen

    def with_test_rows(
        self, x: Floats, targets: Floats, note: str, weights: Floats | None = None
    ) -> "Problem":
        """Replace the test rows.

        Parameters
        ----------
        x, targets : ndarray
            The new rows, in the form of this problem's `x` and `targets`.
        note : str
            Says where they are from.
        weights : ndarray, optional
            Their positive weights, before those of the classes.

        Returns
        -------
        Problem
        """
        own = self.without_test_rows()
        joined = copy.copy(own)
        joined.x = np.vstack([own.x, x])
        joined.targets = np.vstack([own.targets, targets])
        earlier = np.ones(len(own)) if own.weights is None else own.weights
        added = self._times_class_weights(weights, targets)
        joined.weights = _unless_equal(np.append(earlier, added))
        parts = np.full(len(own), TRAINING) if own.parts is None else own.parts
        joined.parts = np.append(parts, np.full(len(x), TEST))
        joined.groups = None if own.groups is None else np.append(own.groups, np.full(len(x), -1))
        joined.copies = None if own.exhaustive else joined._find_copies()
        if own.time is not None:
            joined.time = np.append(own.time, own.time.max() + 1 + np.arange(len(x)))
        joined.notes = (*own.notes, note)
        return joined

    def without_test_rows(self) -> "Problem":
        """The training and validation rows.

        Returns
        -------
        Problem
        """
        return self if self.parts is None else self.subset(self.parts != TEST)

    def frame(self) -> Any:
        """The inputs, with categories as text.

        Returns
        -------
        DataFrame
        """
        frame = pd.DataFrame(self.x, columns=[column.name for column in self.columns])
        for column in self.columns:
            if column.levels is not None:
                frame[column.name] = frame[column.name].map(dict(enumerate(column.levels)))
        return frame

    def x_for(self, model: Model) -> Floats:
        """Arrange the inputs for a model.

        Parameters
        ----------
        model : Network, Formula or Polynomial
            Its columns are matched by name, or in order if they are x1, x2, ...

        Returns
        -------
        ndarray
            The rows as `model` takes them.
        """
        return self.x if matches_by_position(self, model) else model.matrix(self.frame())


def matches_by_position(problem: Problem, model: Model) -> bool:
    """Whether the model takes plain x1, x2, ..., and the problem has as many under other names."""
    names = [column.name for column in problem.columns]
    return model.encoding == Encoding.plain(len(names)) and set(model.columns) != set(names)


def training_part(problem: Problem | Game) -> Problem | Game:
    """All that training may see: a game, or a table without its test rows."""
    return problem if isinstance(problem, Game) else problem.without_test_rows()


def checked_problem(problem: object) -> Problem | Game:
    if not isinstance(problem, Problem | Game):
        raise InputError(
            f"expected a Problem or a Game, not a {type(problem).__name__}. Make one with "
            "Problem(x, y), read_table(path, target), or load_problem(name or environment)"
        )
    return problem


def with_rows(problem: Problem | Game) -> Problem:
    """The problem itself. A game is refused."""
    problem = checked_problem(problem)
    if isinstance(problem, Game):
        raise InputError(f"{problem.name} is scored by playing, so it has no rows")
    return problem


def _unless_equal(weights: Floats) -> Floats | None:
    return weights if np.ptp(weights) > 0 else None


def _per_row(name: str, values: ArrayLike | None, used: Bools) -> NDArray[Any] | None:
    if values is None:
        return None
    array = np.asarray(values)
    if array.shape != used.shape:
        raise InputError(f"{name} must have shape {used.shape}, not {array.shape}")
    return np.asarray(array[used])
