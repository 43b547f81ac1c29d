"""What every executor takes and does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from grownets._util.errors import check_count, check_number
from grownets.data.problem import Problem
from grownets.environments.game import Game
from grownets.experiments.outcomes import Outcome, worth_retrying
from grownets.experiments.plan import Run

_MAX_RETRIES = 100
_LONGEST_TIME_LIMIT = 10**7

Collect = Callable[[], list[Outcome]]
"""Gives the outcomes of a run that has ended."""
Ended = Callable[[Collect], None]


class ExecutorError(RuntimeError):
    """The experiment cannot go on, through no fault of any one run."""


@dataclass(frozen=True)
class RetryPolicy:
    """How long one attempt at a run may take, and how often a failed one is repeated."""

    time_limit: float | None = None
    retries: int = 2

    def __post_init__(self) -> None:
        check_count("retries", self.retries, 0, _MAX_RETRIES)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, 0.001, _LONGEST_TIME_LIMIT)

    def run(self, attempt: Callable[[], list[Outcome]]) -> list[Outcome]:
        for _ in range(self.retries + 1):
            outcomes = attempt()
            if not worth_retrying(outcomes):
                break
        return outcomes


class Executor(ABC):
    @abstractmethod
    def capacity(self) -> int:
        """How many runs to keep submitted. It raises ExecutorError if none can ever end."""

    @abstractmethod
    def submit(self, problem: Problem | Game, run: Run, worker: int, ended: Ended) -> None:
        """Start the run, on that worker if it can choose. Any thread calls `ended`, once."""

    @abstractmethod
    def close(self) -> None:
        """Stop what is running, and leave no process behind."""


def failed(forms: tuple[str, ...], reason: str) -> list[Outcome]:
    return [Outcome(form=form, failure=reason) for form in forms]
