"""`Smallest`: the best network within a budget, or the smallest that is as good as the best."""

import math
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, ClassVar

import numpy as np

from grownets._util.errors import check_count, check_number
from grownets.models.activations.catalogue import as_activation
from grownets.trainers.contract import Capabilities, Steps
from grownets.trainers.settings import check_switch
from grownets.trainers.smallest.tables import search_table
from grownets.trainers.smallest.tasks import search_task
from grownets.trainers.table_job import TableJob, TaskJob

# At `effort=1`: the most multiplications, those for each target, and a task's restarts.
_WORK = 1e10
_WORK_PER_TARGET = 1.2e7
_ROUNDS = 9
_FOR_TABLES = ("tanh", "gauss")
_FOR_TASKS = ("tanh", "gauss", "sin")


@dataclass(frozen=True, kw_only=True)
class Smallest:
    """Finds the best network within a budget, or else the smallest that is as good as the best.

    On a table it distils an ensemble into students and prunes them. On a task it grows a network
    until the task is solved, and prunes it while it stays solved.

    Parameters
    ----------
    parameters : int, optional
        The most parameters that the result may have.
    activations : tuple of str, optional
        The hidden units to try. By default tanh and gauss, and on tasks also sin.
    effort : float
        Scales the work allowed, from 0.01 to 1000. Work is counted, so a seed fixes the result.
    refit : bool
        Train the chosen network on the validation rows too.

    References
    ----------
    Bucila, Caruana and Niculescu-Mizil (2006). Model compression.

    Hassibi and Stork (1993). Second order derivatives for network pruning: Optimal Brain Surgeon.

    Examples
    --------
    >>> gn.train(gn.load_problem("xor"), gn.Smallest(effort=0.1)).solved
    True
    """

    parameters: int | None = None
    activations: tuple[str, ...] | None = None
    effort: float = 1.0
    refit: bool = True

    capabilities: ClassVar[Capabilities] = Capabilities(needs_targets=True, shrinks=True)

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
        check_switch("refit", self.refit)

    def steps(self, job: TableJob, rng: np.random.Generator, state: Any = None) -> Steps:
        if isinstance(job, TaskJob):
            # Waves fit a task's rows with few weights, but are a poor guess between a table's.
            kinds = self.activations or (_FOR_TASKS if job.exhaustive else _FOR_TABLES[:1])
            count = math.ceil(self.effort * (_ROUNDS if job.exhaustive else 2))
            return search_task(job, rng, self.effort * _WORK, list(islice(cycle(kinds), count)))
        work = self.effort * min(_WORK, _WORK_PER_TARGET * job.y.size * max(job.inputs / 8, 1))
        return search_table(job, rng, work, self.activations or _FOR_TABLES, self.refit)
