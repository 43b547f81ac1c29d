"""The job of playing a game."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.interrupts import Deadline, OutOfTime
from grownets.environments.fitness import Fitness
from grownets.environments.game import Game, N, Purpose, reaches
from grownets.models.domain import Domain
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork
from grownets.trainers.contract import Assessment, Job
from grownets.trainers.workers import Play, play_here

_RUNGS = ((1, 1.0), (3, 0.25), (8, 0.08), (math.inf, 0.025))
"""Each rung: the episodes played by its end, and the fraction of the networks that reach it.

Each rung plays about three times the episodes of the last with a third of the networks, so all cost
about the same.
"""
# A policy's domain is the states of this many episodes, which are played after training has ended.
_DOMAIN_EPISODES = 8
# Rewards that differ by less than this fraction may be one sum, taken in another order.
_ROUNDING = 1e-9
# Under a budget of steps, episodes are not free: it must pay for several waves of long ones.
_STEPS_PER_SLOT = 2000

_Rewards = dict[int, float]


class GameJob(Job):
    """The loss is minus the mean reward over the training episodes.

    Episodes are costly, so a population is scored by successive halving (Jamieson and Talwalkar
    2016): all play one episode, and ever fewer of the best play more. A network that drops out gets
    an estimate, which is worse than the loss of any that went on.
    """

    has_targets = False

    def __init__(
        self, game: Game, seed: int = 0, play: Play | None = None, steps: int | None = None
    ) -> None:
        self.inputs = game.inputs
        self.outputs = game.outputs
        self.classifies = game.target.classes is not None
        self.goal = game.goal
        self.repeatable = game.repeatable
        self.raw_outputs = isinstance(game, Fitness)
        self._game = game
        _ = game.encoding  # Finding the scales may take steps, which are no part of one run.
        self._play = play or partial(play_here, game)
        self._training = game.seeds(Purpose.TRAINING, seed, game.training_episodes)
        self.width = game.width
        """How many episodes to ask for at once, where a vector environment makes them cheap."""
        if steps is not None:
            self.width = min(game.width, max(steps // _STEPS_PER_SLOT, 1))
        validation = max(game.validation_episodes, self.width - len(self._training))
        self._validation = game.seeds(Purpose.VALIDATION, seed, validation)
        self.has_episodes = len(self._training) > 1
        self.judging_episodes = len(self._training) + len(self._validation)
        """What it costs to assess a network."""
        self._rewards: dict[bytes, _Rewards] = {}
        self._assessments: dict[bytes, Assessment] = {}
        self._earlier: dict[bytes, _Rewards] = {}
        """Rewards that may be out of date. They serve only to notice that."""
        self._population: dict[bytes, AnyNetwork] = {}
        self._steps_before = game.steps

    @property
    def steps(self) -> int:
        """The steps of the environment that this job has played, in validation too."""
        return self._game.steps - self._steps_before

    @property
    def hides_velocities(self) -> bool:
        return self._game.hides_velocities

    def loss(self, networks: Sequence[AnyNetwork]) -> Floats:
        keys = [self._key(network) for network in networks]
        if not self.repeatable:
            if self._rewards.keys().isdisjoint(keys):
                self._replay_one_episode()
            self._expire()
        # In a vector environment a reward depends on the other episodes, so it is not kept.
        kept = self._rewards if self._game.width == 1 else {}
        self._rewards = {key: kept.get(key, {}) for key in keys}
        self._population = dict(zip(keys, networks, strict=True))
        losses = self._halving_losses(networks, keys)
        if self.moves:
            # The best of many noisy scores is a lucky one, so `assess` has to play again.
            self._expire()
        return losses

    def sample(self, networks: Sequence[AnyNetwork], seed: int, count: int) -> Floats:
        """The rewards (networks, episodes) of fresh training episodes, which `seed` picks."""
        keys = [self._key(network) for network in networks]
        seeds = self._game.seeds(Purpose.TRAINING, seed, count)
        if not self.repeatable:
            self._replay_one_episode()
            self._expire()
        self._rewards = {key: {} for key in keys}
        self._population = dict(zip(keys, networks, strict=True))
        self._mean_rewards(networks, keys, seeds)
        return np.array([[self._rewards[key][each] for each in seeds] for key in keys])

    def pooled_loss(self, network: AnyNetwork) -> float:
        """The loss over the training and the validation episodes together."""
        loss, validation_loss, _, _ = self.assess(network)
        total = loss * len(self._training) + (validation_loss or 0.0) * len(self._validation)
        return total / self.judging_episodes

    def reassess(self, network: AnyNetwork) -> Assessment:
        """`assess`, from episodes that are played now if their rewards may have changed."""
        if not self.repeatable:
            key = self._key(network)
            self._rewards.pop(key, None)
            before = self._assessments.pop(key, None)
            self.moves |= before is not None and not math.isclose(
                before.deciding_loss, self.assess(network).deciding_loss, rel_tol=_ROUNDING
            )
        return self.assess(network)

    def _replay_one_episode(self) -> None:
        """Notice a fitness that moves, where no survivor would show it."""
        played = [key for key in self._population if self._rewards.get(key)]
        if played and not self.moves:
            key = max(played, key=lambda each: _rank(self._rewards[each]))
            self._earlier = {key: self._rewards[key]}
            self._rewards[key] = {}
            self._mean_rewards([self._population[key]], [key], [min(self._earlier[key])])

    def _expire(self) -> None:
        self._earlier = self._rewards
        self._rewards = {}
        if self.moves:
            self._assessments.clear()

    def _halving_losses(self, networks: Sequence[AnyNetwork], keys: list[bytes]) -> Floats:
        if len(self._training) == 1 or not keys:
            return -self._mean_rewards(networks, keys, self._training)
        # The order changes with the population, so that no one episode picks every generation.
        entropy = int.from_bytes(hashlib.sha256(b"".join(keys)).digest())
        order = np.random.default_rng(entropy).permutation(self._training).tolist()
        losses = np.zeros(len(keys))
        remaining = np.arange(len(keys))
        rungs = []
        for episodes, fraction in _RUNGS:
            count = max(math.ceil(fraction * len(keys)), 2)
            remaining = remaining[np.argsort(losses[remaining], kind="stable")[:count]]
            indices = remaining.tolist()
            contenders = [networks[at] for at in indices]
            wanted = max(episodes, 2 * self.width // count)
            # A wave that is half empty takes as long as a full one.
            is_last = self.width > 1 and wanted > len(order) / 2
            seeds = order if is_last else order[: int(min(wanted, len(order)))]
            rewards = self._mean_rewards(contenders, [keys[at] for at in indices], seeds)
            losses[remaining] = -rewards
            rungs.append((remaining, losses[remaining]))
        return _estimated_losses(rungs)

    def assess(self, network: AnyNetwork) -> Assessment:
        key = self._key(network)
        if key not in self._assessments:
            self._rewards.setdefault(key, {})
            self._population[key] = network
            if self._game.width > 1:
                self._rewards[key] = {}
                self._mean_rewards([network], [key], self._training + self._validation)
            loss = -float(self._mean_rewards([network], [key], self._training)[0])
            validation_loss = None
            solved = self.goal is not None and -loss >= self.goal
            if self._validation:
                validation_loss = -float(self._mean_rewards([network], [key], self._validation)[0])
                rewards = np.array([self._rewards[key][seed] for seed in self._validation])
                solved = solved and reaches(rewards, self.goal)
            size = _size(network)
            self._assessments[key] = Assessment(loss, validation_loss, solved, size)
        return self._assessments[key]

    def settle(self, default: AnyNetwork) -> Any:
        """The leader of an interrupted `loss`, else `default`, judged on what it has played."""
        played = [
            (key, network)
            for key, network in self._population.items()
            if self._rewards.get(key) and _size(network) <= (self.budget or math.inf)
        ]
        if played:
            key, network = max(played, key=lambda pair: _rank(self._rewards[pair[0]]))
            rewards = list(self._rewards[key].values())
        else:
            key = self._key(default)
            network = default
            rewards = self._game.trial(default, self._training[:1])
        loss = -sum(rewards) / len(rewards)
        self._assessments.setdefault(key, Assessment(loss, None, False, _size(network)))
        return network

    def finish(self, network: N) -> N:
        return self._game.policy(network)

    def with_domain(self, policy: N, deadline: Deadline) -> N:
        """A finished network, with the states that it visits as its domain."""
        if policy.input_clamp is not None:
            return policy  # A tuned formula is clamped to its domain, which must therefore stay.
        with suppress(KeyboardInterrupt):  # A second Ctrl-C must not lose the network.
            visited = []
            for seed in self._training[:_DOMAIN_EPISODES]:
                visited.append(self._game.episode(policy, seed).states)
                if deadline.long_passed:
                    break
            states = np.concatenate(visited)
            states = states[np.isfinite(states).all(axis=1)]
            if len(states):
                return replace(policy, domain=Domain.of_rows(policy.encoding, states))
        return policy

    def _key(self, network: AnyNetwork) -> bytes:
        if not isinstance(network, AnyNetwork):  # A formula that is being tuned.
            return network.fingerprint.encode()
        self._check_shape(network)
        w = network.wiring
        arrays = (w.start, w.source, w.weight, w.bias, w.table)
        return hashlib.sha256(b"".join([array.tobytes() for array in arrays])).digest()

    def _mean_rewards(
        self, networks: Sequence[AnyNetwork], keys: list[bytes], seeds: list[int]
    ) -> Floats:
        known = self._rewards
        wanted = {}
        for network, key in zip(networks, keys, strict=True):
            missing = [seed for seed in seeds if seed not in known[key]]
            if missing:
                wanted[key] = network, missing
        rewards = iter(self._play(list(wanted.values()), self.max_steps - self.steps))
        for key, (_, missing) in wanted.items():
            for seed in missing:
                if self.steps > self.max_steps:
                    raise OutOfTime
                reward = next(rewards)
                reward = reward if math.isfinite(reward) else -math.inf
                known[key][seed] = reward
                earlier = self._earlier.get(key, {}).get(seed, reward)
                self.moves |= not math.isclose(reward, earlier, rel_tol=_ROUNDING)
        # Sorted, so that the sum does not depend on the order of play.
        ordered = sorted(seeds)
        return np.array([sum([known[key][seed] for seed in ordered]) / len(seeds) for key in keys])


def _size(network: AnyNetwork) -> int:
    if not isinstance(network, Network):
        return network.parameters
    return int(np.count_nonzero(network.weight) + np.count_nonzero(network.bias))


def _rank(rewards: _Rewards) -> tuple[bool, int, float]:
    """In successive halving, the better networks play more episodes."""
    total = sum(rewards.values())
    return math.isfinite(total), len(rewards), total


def _estimated_losses(rungs: list[tuple[Ints, Floats]]) -> Floats:
    """Losses on the scale of the last rung: a dropout trails by as much as it did in its own."""
    losses = np.full(len(rungs[0][0]), math.nan)
    losses[rungs[-1][0]] = rungs[-1][1]
    for remaining, own in reversed(rungs[:-1]):
        went_on = ~np.isnan(losses[remaining])
        later = losses[remaining[went_on]]
        worst = later[np.isfinite(later)].max(initial=-math.inf)
        cut = own[went_on].max()
        trailing = own[~went_on]
        if math.isfinite(worst) and math.isfinite(cut):
            # Strictly behind, so that the best of a population has always played every episode.
            trailing = np.nextafter(worst + (trailing - cut), math.inf)
        losses[remaining[~went_on]] = trailing
    return losses
