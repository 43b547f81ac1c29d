"""What a trainer is, what it is given and what it yields."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from typing_extensions import TypeVar

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork

DEFAULT_SLACK = 0.01
EVALUATION_LIMIT = "evaluation limit"
STEP_LIMIT = "step limit"


class Statistics(NamedTuple):
    """Of the members that one generation scored. Fitness is minus the loss.

    Members that failed are left out of the mean and the median.
    """

    best_fitness: float
    mean_fitness: float
    median_fitness: float
    mean_parameters: float
    species: int


@dataclass(frozen=True)
class Step:
    """A trainer's newest network, with the work done since the run began.

    Parameters
    ----------
    network : Network
        It takes encoded inputs and gives scores.
    epochs, evaluations : int
        The work done since the run began.
    stage : bool
        Marks a growth or pruning step, which `Result.stages` keeps.
    state : callable, optional
        Gives JSON data that, passed to `steps`, resumes the run after this step. It is called, if
        at all, before the run goes on. `train` saves and restores `rng` itself.
    candidate : bool
        False for a network that shows progress but is not to be the result, unless time runs out
        before there is any other.
    final : Network, optional
        On a last step, the result, in place of `train`'s choice. `network` is then the trainer's
        own choice, and this is that network, perhaps refitted on the validation rows too.
    statistics : Statistics, optional
        For an evolution, how this generation did.
    front : sequence of Network
        Smaller networks that may also be the result.

    Examples
    --------
    >>> network = gn.Network.from_layers([np.ones((2, 1))], [np.zeros(1)], ["linear"])
    >>> gn.Step(network, epochs=1, evaluations=20).candidate
    True
    """

    network: Network
    epochs: int = 0
    evaluations: int = 0
    stage: bool = False
    state: Callable[[], Any] | None = None
    candidate: bool = True
    final: Network | None = None
    statistics: Statistics | None = None
    front: Sequence[Network] = ()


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
    `train` makes the job: a `TableJob`, a `TaskJob` or a `GameJob`. The first two add the encoded
    rows `x`, `y`, `validation_x` and `validation_y`.

    Examples
    --------
    >>> class Zeros:
    ...     def steps(self, job, rng, state=None):
    ...         print(job.inputs, job.outputs, job.classifies)
    ...         weights, biases = np.zeros((job.inputs, job.outputs)), np.zeros(job.outputs)
    ...         yield gn.Step(gn.Network.from_layers([weights], [biases], ["linear"]))
    >>> result = gn.train(gn.load_problem("xor"), Zeros())
    2 1 True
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
    repeatable: bool = True
    """False if a network's loss may change, so that an evolution scores its survivors again."""
    moves: bool = False
    """True once a network's loss has been seen to change. Earlier losses then count for nothing."""
    raw_outputs: bool = False
    """True if the user's own function reads the scores as they are."""
    max_evaluations: float = math.inf
    max_steps: float = math.inf
    """An evolution begins no generation that would take it past one of these two."""

    @property
    def steps(self) -> int:
        """The steps that a game's environment has taken."""
        return 0

    @abstractmethod
    def loss(self, networks: Sequence[Network]) -> Floats:
        """The training loss of each network.

        Parameters
        ----------
        networks : sequence of Network
            A whole population, where there is one.

        Returns
        -------
        ndarray
            Lower is better, and no loss is NaN. In a game with several training episodes, only the
            best networks play them all, and the others' losses are estimates that rank behind.
        """

    @abstractmethod
    def assess(self, network: Network) -> Assessment:
        """All that `train` judges a network by.

        Parameters
        ----------
        network : Network
            A trainer's network.

        Returns
        -------
        Assessment
            Its `loss`, `validation_loss`, `solved` and `size`.
        """

    @abstractmethod
    def finish(self, network: Network) -> Network:
        """Convert a network to the user's units.

        Parameters
        ----------
        network : Network
            A trainer's network.

        Returns
        -------
        Network
            It takes raw inputs and gives predictions or actions.
        """

    def fits(self, network: Network) -> bool:
        """Compare a network's size with the budget.

        Parameters
        ----------
        network : Network
            A trainer's network.

        Returns
        -------
        bool
            True if it is within the budget.
        """
        return self.budget is None or self.assess(network).size <= self.budget

    def with_budget(self, budget: int | None) -> Self:
        """The same job with another budget.

        Parameters
        ----------
        budget : int or None
            The most parameters that the result may have.

        Returns
        -------
        Job
            A shallow copy.
        """
        job = copy.copy(self)
        job.budget = budget
        return job

    def _check_shape(self, network: AnyNetwork) -> None:
        if (network.features, network.outputs) != (self.inputs, self.outputs):
            raise InputError(
                f"the job needs networks with {self.inputs} inputs and {self.outputs} outputs, "
                f"not {network.features} and {network.outputs}"
            )


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a trainer can do. A trainer declares it in the attribute `capabilities`.

    Parameters
    ----------
    needs_targets : bool
        It cannot play games, which are then refused before it starts.
    continues : bool
        It can begin from `job.start`.
    shrinks : bool
        It goes on once a task is solved, to find a smaller network.
    parameters : int, optional
        A budget of its own.
    slack : float
        The fraction of extra loss that a smaller network may have and still be chosen.

    Examples
    --------
    >>> gn.Capabilities(needs_targets=True).continues
    False
    """

    needs_targets: bool = False
    continues: bool = False
    shrinks: bool = False
    parameters: int | None = None
    slack: float = DEFAULT_SLACK


JobT = TypeVar("JobT", bound=Job, contravariant=True, default=Any)


@runtime_checkable
class Trainer(Protocol[JobT]):
    """A frozen, keyword-only dataclass with the method `steps`, and optionally `capabilities`.

    The type parameter is the job that it takes: `Trainer[Job]` takes any.

    Examples
    --------
    >>> isinstance(gn.Cascade(), gn.Trainer)
    True
    """

    def steps(self, job: JobT, rng: np.random.Generator, state: Any = None) -> Steps:
        """Train, and yield each new network.

        Parameters
        ----------
        job : Job
            What to learn.
        rng : numpy.random.Generator
            The source of all random numbers.
        state : optional
            The data from a `Step.state`, to resume after that step.

        Returns
        -------
        generator of Step
            It may return the reason why it ended.
        """


def capabilities(trainer: object) -> Capabilities:
    """The trainer's record. An attribute or setting with a field's name sets that field."""
    declared = getattr(trainer, "capabilities", None)
    if not isinstance(declared, Capabilities):
        declared = Capabilities()
    names = [field.name for field in fields(Capabilities) if hasattr(trainer, field.name)]
    return replace(declared, **{name: getattr(trainer, name) for name in names})
