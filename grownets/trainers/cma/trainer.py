"""The settings of CMA-ES."""

from dataclasses import dataclass
from typing import Any, ClassVar

from grownets._util.errors import InputError, check_choice, check_count, check_number, keyword
from grownets.trainers.cma.architectures import POLICIES
from grownets.trainers.cma.search import CmaSearch
from grownets.trainers.contract import Capabilities
from grownets.trainers.evolution.search import EvolutionaryTrainer, Search, SearchSpace

MAX_MEMORY = 256


@dataclass(frozen=True, kw_only=True)
class Cma(EvolutionaryTrainer):
    """CMA-ES on the weights of a policy, from simple policies to rich ones, with restarts.

    It searches linear policies first. Each time that it stalls, it goes on to a richer kind:
    quadratic, then with 4 and with 16 tanh units. After those it restarts with twice the
    population. Given a `start`, it tunes the constants of that network or formula instead.

    Parameters
    ----------
    policy : {"auto", "linear", "quadratic", "network"}
        The kind of policy to search. "auto" tries them in turn.
    memory : int, "auto" or "changes"
        A number gives the policy that many recurrent units, and 0 gives it no memory. "changes"
        gives it each input's change since the last step. "auto" does that only if the first
        episodes of a built-in or Gymnasium game show that it hides its velocities.
    population : int, optional
        The members of each generation. By default there are 4 + 3 ln(weights), or twice as many
        where the fitness may be noisy, and the number grows during the run.
    step_size : float
        The first standard deviation of each weight. With a `start`, 1 stands for a fifth of the
        size of each constant.
    generations : int
        The most generations.
    patience : int
        It stops after this many generations without a gain on the validation episodes or rows.

    References
    ----------
    Hansen and Ostermeier (2001), Completely derandomized self-adaptation in evolution strategies.

    Auger and Hansen (2005), A restart CMA evolution strategy with increasing population size.

    Examples
    --------
    >>> gn.train(gn.load_problem("double-pole"), gn.Cma()).solved
    True
    """

    capabilities: ClassVar[Capabilities] = Capabilities(continues=True)

    policy: str = "auto"
    memory: int | str = "auto"
    population: int | None = None
    step_size: float = 1.0
    generations: int = 1000
    patience: int = 100

    def __post_init__(self) -> None:
        check_choice("policy", self.policy, POLICIES)
        if isinstance(self.memory, str):
            check_choice("memory", self.memory, ("auto", "changes"))
        else:
            check_count("memory", self.memory, 0, MAX_MEMORY)
            if self.memory and self.policy in ("linear", "quadratic"):
                changes = keyword("memory", "changes")
                raise InputError(f"a {self.policy} policy has no recurrent units: use {changes}")
        if self.population is not None:
            check_count("population", self.population, 4, 100_000)
        check_number("step_size", self.step_size)
        if not 1e-6 <= self.step_size <= 1e3:
            raise InputError(f"step_size must lie between 1e-6 and 1000, not {self.step_size}")
        check_count("generations", self.generations)
        check_count("patience", self.patience)

    def search(self, space: SearchSpace) -> Search[Any]:
        if self.memory not in ("auto", 0):
            if space.table is not None:
                raise InputError("memory is for games: the rows of a table are not a sequence")
            if space.start is not None:
                raise InputError("tuning keeps the form of start, so leave out memory")
        return CmaSearch(space, self)
