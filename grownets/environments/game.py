"""What all games have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_count
from grownets._util.interrupts import interruptible
from grownets._util.phrases import counted, listing
from grownets.environments.observability import hides_velocities
from grownets.models.activations.catalogue import LINEAR, LOGISTIC
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.network import Network, Unit
from grownets.models.recurrent import AnyNetwork, Recurrent
from grownets.models.target import Target

# Gymnasium's reward thresholds are for the mean of this many episodes.
SCORING_EPISODES = 100
# Fresh episodes follow a search, so they may take only a part of the overrun that a limit allows.
_FRACTION_OF_THE_LIMIT = 0.1
_MIN_FRESH_SECONDS = 0.3
PROBING_EPISODES = 8
"""The episodes of random actions that show what a game's inputs are like."""
# Evolution cannot search the weights of a larger policy, so images are refused at once.
MAX_INPUTS = 1024
MAX_OUTPUTS = 256
MAX_STATES = 1000
"""The observations that are kept from one episode."""

M = TypeVar("M", bound=Model)
N = TypeVar("N", Network, Recurrent, AnyNetwork)


class Purpose(IntEnum):
    """What an episode is for. No episode serves two purposes."""

    TRAINING = 0
    VALIDATION = 1
    SCORING = 2


class Episode(NamedTuple):
    reward: float
    states: Floats
    """(steps, inputs): what the policy saw, up to `MAX_STATES` rows."""


class Game(ABC):
    """A problem without rows: a model plays episodes, each fixed by a seed, and earns rewards.

    `encoding` brings observations to a size of about 1. `link` turns a network's scores into what
    a user acts on: bounded actions, or their probabilities. `load_problem` and
    `Problem.from_fitness` make games.

    Parameters
    ----------
    name : str
        What messages and reports call it.
    target : Target
        The names of the continuous actions, or the discrete actions as classes.
    link : Link
        The function from scores to actions.
    goal : float or None
        The mean reward that solves it.

    Examples
    --------
    >>> game = gn.load_problem("double-pole")
    >>> game.inputs, game.outputs
    (6, 1)
    """

    training_episodes = 16
    validation_episodes = 32
    varies = True
    """False if all episodes are the same, so that there are no fresh ones to score on."""
    repeatable = True
    """False if playing one episode twice may give two rewards."""
    counts_steps = True
    """False if the game cannot see the steps of an episode."""
    width = 1
    """How many episodes `play_together` takes in about the time of one."""
    steps = 0
    """How many steps of the environment have been played."""

    def __init__(self, name: str, target: Target, link: Link, goal: float | None) -> None:
        self.name = name
        self.target = target
        self.link = link
        self.goal = goal

    @property
    @abstractmethod
    def encoding(self) -> Encoding: ...

    @abstractmethod
    def _rewards(self, model: Model, seeds: Sequence[int]) -> list[float]: ...

    @abstractmethod
    def _episode(self, model: Model, seed: int) -> Episode: ...

    def __repr__(self) -> str:
        shape = f"{counted(self.inputs, 'input')}, {counted(self.outputs, 'output')}"
        return f"<Game {self.name}: {shape}>"

    @property
    def description(self) -> str:
        classes = self.target.classes
        names = listing(self.target.names)
        actions = f"outputs: {names}" if classes is None else f"actions: {listing(classes)}"
        goal = "" if self.goal is None else f", solved at a mean reward of {self.goal:,g}"
        return f"{self.name}: a game{goal}; inputs: {listing(self.encoding.names)}; {actions}"

    @property
    def scoring_note(self) -> str:
        goal = "" if self.goal is None else f" The goal is {self.goal:,g}."
        if self.varies:
            fresh = f"{SCORING_EPISODES} episodes that played no part in training or choosing"
            return f"The score is the mean reward over {fresh}.{goal}"
        return (
            "The score is the value of the fitness function, which training also used: "
            f"only a seeded function has fresh episodes.{goal}"
        )

    @property
    def identity(self) -> str:
        """Its rules and settings, as text that is the same in every process."""
        return self.name

    @property
    def code(self) -> list[object]:
        """The classes and functions from outside grownets that the rewards depend on."""
        return []

    @property
    def release(self) -> str:
        """Tells apart the versions of what gives the rewards, beyond the source of `code`."""
        return ""

    @cached_property
    def hides_velocities(self) -> bool:
        """Whether a few episodes of random actions show that a policy needs memory."""
        episodes = [(self.encoding(seen), acted) for seen, acted in self._random_play]
        return bool(episodes) and hides_velocities(episodes)

    @property
    def _random_play(self) -> list[tuple[Floats, Floats]]:
        """Each episode's observations and actions, with discrete actions one-hot encoded."""
        return []

    @property
    def task(self) -> str:
        return "game"

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.encoding.unscaled.columns

    @property
    def inputs(self) -> int:
        return len(self.encoding.columns)

    @property
    def outputs(self) -> int:
        return len(self.link.activations)

    def seeds(self, purpose: Purpose, seed: int, count: int) -> list[int]:
        """Choose episodes for one purpose.

        Parameters
        ----------
        purpose : Purpose
            Training, validation or scoring.
        seed : int
            The run's seed.
        count : int
            How many episodes. There is one at most if they do not vary.

        Returns
        -------
        list of int
            Their seeds. They lie above a million, clear of the seeds that people choose.
        """
        first = int(np.random.default_rng([seed, purpose]).integers(2**20, 2**28))
        episodes = range(first, first + (count if self.varies else min(count, 1)))
        return [len(Purpose) * episode + purpose for episode in episodes]

    def play(
        self, model: Model, episodes: int | Iterable[int] = SCORING_EPISODES, seed: int = 0
    ) -> Floats:
        """Play episodes.

        Parameters
        ----------
        model : Model
            The policy.
        episodes : int or iterable of int
            A number of fresh episodes, or the seeds of the episodes to play.
        seed : int
            Picks the fresh episodes.

        Returns
        -------
        ndarray
            The reward of each episode.
        """
        self.check(model)
        model = self.adapted(model)
        if not isinstance(episodes, Iterable):
            check_count("episodes", episodes, 1, 1_000_000)
            check_count("seed", seed, 0)
            episodes = self.seeds(Purpose.SCORING, seed, episodes)
        return np.array(self._rewards(model, [_episode_seed(each) for each in episodes]))

    def episode(self, model: Model, seed: int = 0) -> Episode:
        """Play one episode, and keep the observations.

        Parameters
        ----------
        model : Model
            The policy.
        seed : int
            The episode's seed.

        Returns
        -------
        Episode
            Its `reward`, and up to 1,000 of its `states`.
        """
        self.check(model)
        return self._episode(self.adapted(model), _episode_seed(seed))

    def adapted(self, model: M) -> M:
        """Make another tool's outputs into this game's actions.

        Parameters
        ----------
        model : Model
            The policy.

        Returns
        -------
        Model
            The model as it plays. In Gymnasium, outputs that end in tanh span the actions' bounds.
        """
        return model

    def trial(self, network: AnyNetwork, seeds: Sequence[int]) -> list[float]:
        """Play episodes during training.

        Parameters
        ----------
        network : Network or Recurrent
            A trainer's network, which takes encoded inputs and gives scores.
        seeds : sequence of int
            The episodes' seeds.

        Returns
        -------
        list of float
            The reward of each episode.
        """
        return self._rewards(self.policy(network), seeds)

    def play_together(
        self, models: Sequence[Model], seeds: Sequence[int], steps: float = math.inf
    ) -> Iterable[float]:
        """Play one episode for each model, side by side if `width` is more than 1.

        Parameters
        ----------
        models : sequence of Model
            The policies, in the user's units.
        seeds : sequence of int
            A seed for each. A native vector environment has one seed for all its episodes, so
            there the seeds fix the rewards only as a whole.
        steps : float
            A vector environment abandons the work once it has taken more steps than this.

        Returns
        -------
        iterable of float
            The reward of each episode.
        """
        return (self._rewards(model, [seed])[0] for model, seed in zip(models, seeds, strict=True))

    def policy(self, network: N) -> N:
        """Convert a network to the user's units.

        Parameters
        ----------
        network : Network or Recurrent
            A trainer's network, which takes encoded inputs and gives scores.

        Returns
        -------
        Network
            It takes raw observations and gives actions, or their probabilities.
        """
        if not isinstance(network, AnyNetwork):
            return network  # A formula is always in the user's units.
        names: dict[str, Any] = {"encoding": self.encoding, "target": self.target}
        if isinstance(network, Recurrent):
            cell = self._linked(network.cell)
            return replace(network, cell=cell, softmax=self.link.softmax, **names)
        return self._linked(network, softmax=self.link.softmax, **names)

    def _linked(self, network: Network, **changes: Any) -> Network:
        """The network with the link's activations on its outputs. A cell's state follows those."""
        first = network.hidden_units
        endings = set(network.activations[first : first + self.outputs])
        as_it_is = self.link.activations[0] == LOGISTIC and endings == {LOGISTIC}
        if not (as_it_is or endings == {LINEAR} or set(self.link.activations) == {LINEAR}):
            nodes = range(network.inputs + first, network.inputs + first + self.outputs)
            first += self.outputs
            units = network.units
            units[first:first] = [Unit(LINEAR, 0.0, {node: 1.0}) for node in nodes]
            network = Network.from_units(network.inputs, units, network.outputs)
        kinds = list(network.activations)
        for at, linked in enumerate(self.link.activations, first):
            if linked != LINEAR:
                kinds[at] = linked
        return replace(network, activations=tuple(kinds), **changes)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the most of each continuous action, which may be infinite."""
        low, high = self.link(np.outer([-np.inf, np.inf], np.ones(self.outputs)))
        return low, high

    def check(self, model: Model) -> None:
        """Refuse a model that cannot play this game.

        Parameters
        ----------
        model : Model
            The policy.
        """
        if not isinstance(model, Model):
            raise InputError(f"expected a network or a formula, not a {type(model).__name__}")
        # Other tools give each of two actions an output of its own.
        actions = len(self.target.classes or self.target.names)
        if model.inputs != self.inputs or model.outputs not in (self.outputs, actions):
            raise InputError(
                f"{self.name} needs a model with {self.inputs} inputs and {self.outputs} outputs, "
                f"not {model.inputs} and {model.outputs}"
            )


def fresh_rewards(game: Game, models: Sequence[Model], seed: int, seconds: float | None) -> Floats:
    """(models, episodes). There are fewer episodes if they are slow for a limit of `seconds`."""
    allowed = math.inf
    if seconds is not None:
        allowed = max(_FRACTION_OF_THE_LIMIT * seconds, _MIN_FRESH_SECONDS)
    rewards = []
    with interruptible() as unlimited:
        deadline = unlimited.within(allowed)
        for episode in game.seeds(Purpose.SCORING, seed, SCORING_EPISODES):
            rewards.append([game.play(model, [episode])[0] for model in models])
            if deadline.passed:
                break
    return np.transpose(rewards)


def reaches(rewards: Floats, goal: float | None) -> bool:
    """Whether the mean clears the goal by two standard errors, so that fresh episodes will too."""
    if goal is None or not np.isfinite(rewards).all():
        return False
    return bool(rewards.mean() - 2 * rewards.std() / math.sqrt(len(rewards)) >= goal)


def _episode_seed(seed: int) -> int:
    check_count("an episode's seed", seed, 0)
    return int(seed)
