"""`Smallest`: the best network within a budget, or the smallest that is as good as the best."""

import math
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, ClassVar

import numpy as np

from grownets._util.errors import InputError, check_count, check_number
from grownets.models.activations.catalogue import as_activation
from grownets.trainers.contract import Steps
from grownets.trainers.smallest.tables import search_table
from grownets.trainers.smallest.tasks import search_task
from grownets.trainers.table_job import TableJob

_WORK = 1e10
_WORK_PER_ROW = 1.2e7
_ROUNDS = 9
_FOR_TABLES = ("tanh", "gauss")
_FOR_TASKS = ("tanh", "gauss", "sin")


@dataclass(frozen=True, kw_only=True)
class Smallest:
    """Finds the best network of at most `parameters`, or else the smallest that is as good.

    It tries hidden units with each of the `activations`, and `effort` scales the time spent.
    With `refit`, the chosen network goes on to learn the validation rows too.
    """

    parameters: int | None = None
    activations: tuple[str, ...] | None = None
    effort: float = 1.0
    refit: bool = True

    shrinks: ClassVar[bool] = True
    needs_targets: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.parameters is not None:
            check_count("parameters", self.parameters)
        if self.activations is not None:
            given = self.activations
            names = tuple(given) if isinstance(given, tuple | list) else (given,)
            object.__setattr__(self, "activations", names)
            check_count("the number of activations", len(names))
            for name in names:
                as_activation(name)
        check_number("effort", self.effort, 0.01, 1000)
        if not isinstance(self.refit, bool):
            raise InputError(f"refit must be true or false, not {self.refit!r}")

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        if job.classifies and not job.validates:
            # Waves fit a task's rows with few weights, but are a poor guess between a table's.
            kinds = self.activations or (_FOR_TASKS if job.exhaustive else _FOR_TABLES[:1])
            count = math.ceil(self.effort * (_ROUNDS if job.exhaustive else 2))
            return search_task(job, rng, self.effort * _WORK, list(islice(cycle(kinds), count)))
        work = self.effort * min(_WORK, _WORK_PER_ROW * job.y.size * max(job.inputs / 8, 1))
        return search_table(job, rng, work, self.activations or _FOR_TABLES, self.refit)
