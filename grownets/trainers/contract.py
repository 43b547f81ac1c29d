"""What a trainer is, what it is given and what it yields."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.network import Network


@dataclass(frozen=True)
class Step:
    """A trainer's newest network, with the work done since the run began."""

    network: Network
    epochs: int = 0
    evaluations: int = 0
    stage: bool = False
    """Marks a growth or pruning step."""
    state: Callable[[], Any] | None = None
    """Gives JSON data that, passed to `steps`, resumes the run after this step.

    It is called, if at all, before the run goes on. `train` saves and restores `rng` itself.
    """
    candidate: bool = True
    """False for a network that counts as progress but is not to be the result.

    Only if time runs out before there is any other does `train` fall back on the best of these.
    """
    final: Network | None = None
    """On a last step, overrides `train`'s choice: `network` is then the trainer's own pick, and
    this is the result, which is that pick or that pick refitted on the validation rows too."""


Steps = Generator[Step, None, str | None]
"""A run. It may return the reason why it ended."""


class Assessment(NamedTuple):
    loss: float
    validation_loss: float | None
    solved: bool
    size: int

    @property
    def deciding_loss(self) -> float:
        """The loss that choices rest on."""
        return self.loss if self.validation_loss is None else self.validation_loss


class Job(ABC):
    """A problem as a trainer sees it: networks take encoded inputs and give scores.

    For classes the scores are logits: the job adds the sigmoid or softmax unless it is there.
    """

    inputs: int
    outputs: int
    classifies: bool
    """True for classes, and for a game with discrete actions."""
    has_targets: bool = True
    """False for a game, whose loss is minus the mean reward and which has no `x` or `y`."""
    start: Network | None = None
    """The network to begin from, if the caller gave one."""
    budget: int | None = None
    """The most parameters that the result may have."""
    resolution: float = 0.0
    """Losses closer than this are equal."""

    @abstractmethod
    def loss(self, networks: Sequence[Network]) -> Floats:
        """The training loss of each network: lower is better, and it is never NaN."""

    @abstractmethod
    def assess(self, network: Network) -> Assessment:
        """All that `train` judges a network by."""

    @abstractmethod
    def finish(self, network: Network) -> Network:
        """The network in the user's units."""

    def fits(self, network: Network) -> bool:
        """Whether the network is within the budget."""
        return self.budget is None or self.assess(network).size <= self.budget

    def with_budget(self, budget: int | None) -> Self:
        job = copy.copy(self)
        job.budget = budget
        return job


@runtime_checkable
class Trainer(Protocol):
    """A frozen, keyword-only dataclass with one method.

    `train` also reads these attributes where they exist: `parameters`, a budget; `shrinks`, true if
    the trainer goes on once a task is solved; `continues`, true if it can begin from `job.start`;
    `needs_targets`, true if it cannot play games; and `slack`, the share of extra loss that a
    smaller network may have (default 0.01).
    """

    def steps(self, job: Any, rng: np.random.Generator, state: Any = None) -> Steps: ...
