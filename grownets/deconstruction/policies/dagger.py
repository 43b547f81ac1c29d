"""Policy distillation by DAgger (Ross, Gordon and Bagnell 2011).

Fit the states that the network visits, play, add the states that the formula visits, and refit.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_outward
from grownets._util.errors import InputError
from grownets._util.interrupts import abandoned_at, current_deadline, in_time, time_limit
from grownets._util.phrases import counted
from grownets._util.threads import serial_blas
from grownets.data.region import with_errors
from grownets.deconstruction.policies.imitation import CensoredSquaredError, SquaredHinge, imitate
from grownets.deconstruction.polynomials.losses import Loss
from grownets.environments.game import Episode, Game, Purpose, reaches
from grownets.models.activations.catalogue import Activation
from grownets.models.box import Box
from grownets.models.domain import Domain
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import refuse_recurrent
from grownets.models.target import class_indices
from grownets.optim.model_selection import paired_gain
from grownets.verification.proving import Progress

# They bound the work. A size costs up to 96 episodes, and a promising one 80 more.
_FITTING_EPISODES = 24
_VALIDATION_EPISODES = 80
_ROUNDS = 4
_FINALISTS = 3
_STATES_A_ROUND = 1500
_ACTIONS_A_ROUND = 4500
_DEFAULT_MAX_TERMS = 30
_AMPLE_TERMS = 15
_MAX_TERMS = 200
# A smaller formula may give up this fraction of the network's reward: noisy episodes cannot show
# that it gives up less. A reward's zero is arbitrary, so that is kept between two fractions of
# the network's lead over a formula of zeros.
_SLACK = 0.025
_SLACK_OF_THE_LEAD = (0.005, 0.02)
# A formula stops playing once it trails by this fraction of that lead, after so many episodes.
_HOPELESS = 0.25
_EPISODES_TO_GIVE_UP = 4
# Fractions of the time limit. A search plays the fitting episodes many times over, so slow ones
# are made fewer. The rest of the time goes to validating the finalists.
_FOR_FITTING_EPISODES = 0.05
_FOR_SEARCHING = 0.8
_MIN_SECONDS_FOR_FITTING_EPISODES = 0.1


class _Played(NamedTuple):
    rewards: Floats
    states: Floats


class _Attempt(NamedTuple):
    formula: Polynomial
    rewards: Floats
    states: Floats
    """Those that it was fitted to."""
    own_states: Floats


def distil_policy(
    network: Network,
    game: Game,
    *,
    terms: int | None = None,
    parameters: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Polynomial:
    """The shortest formula that plays as well as the network, or else the best that was found."""
    refuse_recurrent("a formula", network)
    max_terms = max(_DEFAULT_MAX_TERMS, (game.inputs + 1) * game.outputs)
    budget = parameters or math.inf
    sizes = _sizes(int(min(terms or max_terms, budget, _MAX_TERMS)))
    with time_limit() as deadline, serial_blas():
        searching = deadline.within(_FOR_SEARCHING * deadline.seconds_left)
        dagger = _Dagger(game.adapted(network), game, seed)
        # A size that usually suffices comes first, so that a time limit leaves a good formula.
        ample = max(size for size in sizes if size <= max(_AMPLE_TERMS, sizes[-1] / 2))
        attempts = []
        with abandoned_at(searching):
            attempts.append(dagger.attempt(ample, budget))
            dagger.evaluate_teacher()
            for size in sizes:
                attempt = attempts[0]
                if size != ample:
                    attempt = dagger.attempt(size, budget)
                    attempts.append(attempt)
                if progress is not None:
                    reward = attempt.rewards.mean()
                    progress(f"playing: {counted(size, 'term')}, mean reward {reward:,.6g}")
                if dagger.is_promising(attempt) and dagger.passes(attempt.formula):
                    return dagger.finished(attempt)
        if not attempts:
            return dagger.finished(dagger.unplayed(sizes[-1], budget))
        best = max(attempts, key=lambda each: each.rewards.mean())
        with abandoned_at(deadline):
            best = dagger.best_of(attempts)
        return dagger.finished(best)


def _sizes(max_terms: int) -> list[int]:
    sizes = [1]
    while sizes[-1] < max_terms:
        sizes.append(min(max(sizes[-1] + 1, round(1.25 * sizes[-1])), max_terms))
    return sizes


class _Dagger:
    """Fits formulas on training episodes, and judges them on validation episodes."""

    def __init__(self, network: Network, game: Game, seed: int) -> None:
        self._network = network
        self._game = game
        self._rng = np.random.default_rng(seed)
        self._fitting = game.seeds(Purpose.TRAINING, seed, _FITTING_EPISODES)
        episodes = []
        seconds = _FOR_FITTING_EPISODES * current_deadline().seconds_left
        with time_limit(max(seconds, _MIN_SECONDS_FOR_FITTING_EPISODES)) as deadline:
            for episode_seed in self._fitting:
                episodes.append(game.episode(network, episode_seed))
                if deadline.passed:
                    break
        validating = _VALIDATION_EPISODES * len(episodes) // len(self._fitting)
        self._fitting = self._fitting[: len(episodes)]
        self._validation = game.seeds(Purpose.VALIDATION, seed, validating)
        self._validated: dict[Model, Floats] = {}
        self._teacher = _combined(episodes)
        self._slack = 0.0
        self._hopeless = math.inf
        self._check_finite(self._teacher.rewards)
        if not len(self._teacher.states):
            raise InputError(f"{game.name} never calls the network, so it has no states to fit")

    def evaluate_teacher(self) -> None:
        """Validate the network, and find how far behind it a formula may fall."""
        network, game = self._network, self._game
        self._check_finite(self._validate(network))
        nothing = Piece.from_terms(np.zeros(game.inputs), {}, game.outputs)
        idle = self._rewards(self._formula(nothing, self._teacher.states), self._fitting).mean()
        mean = self._teacher.rewards.mean()
        lead = abs(mean - idle if math.isfinite(idle) else mean)
        self._slack = float(np.clip(_SLACK * abs(mean), *np.multiply(_SLACK_OF_THE_LEAD, lead)))
        self._hopeless = _HOPELESS * lead

    def _check_finite(self, rewards: Floats) -> None:
        if not np.isfinite(rewards).all():
            raise InputError(f"the network does not earn a finite reward in {self._game.name}")

    def attempt(self, terms: int, parameters: float) -> _Attempt:
        """The best of several rounds of fitting and playing."""
        visited = self._teacher.states
        states = self._sample(visited)
        rounds = []
        for _ in range(_ROUNDS):
            piece = imitate(self._game.encoding, states, self._loss(states), terms, parameters)
            formula = self._formula(piece, visited)
            played = self._play(formula)
            rounds.append(_Attempt(formula, played.rewards, visited, played.states))
            if played.rewards.mean() >= self._teacher.rewards.mean():
                break
            visited = np.concatenate([visited, played.states])
            states = np.concatenate([states, self._sample(played.states)])
        return max(rounds, key=lambda each: each.rewards.mean())

    def unplayed(self, terms: int, parameters: float) -> _Attempt:
        """One fit to the network's own states, for when there is no time to play."""
        visited = self._teacher.states
        states = self._sample(visited)
        piece = imitate(self._game.encoding, states, self._loss(states), terms, parameters)
        return _Attempt(self._formula(piece, visited), np.empty(0), visited, visited)

    def is_promising(self, attempt: _Attempt) -> bool:
        mean, error = _lead(attempt.rewards, self._teacher.rewards)
        return bool(mean + error >= -self._slack)

    def passes(self, formula: Polynomial) -> bool:
        rewards, teacher, goal = (
            self._validate(formula),
            self._validate(self._network),
            self._game.goal,
        )
        mean, error = _lead(rewards, teacher)
        return mean - error >= -self._slack and reaches(rewards, goal) >= reaches(teacher, goal)

    def best_of(self, attempts: list[_Attempt]) -> _Attempt:
        finalists = sorted(attempts, key=lambda each: -each.rewards.mean())[:_FINALISTS]
        finalists += [each for each in attempts if each.formula in self._validated]
        means = [self._validate(each.formula).mean() for each in finalists]
        good = [a for a, m in zip(finalists, means, strict=True) if m >= max(means) - self._slack]
        return min(good, key=lambda each: each.formula.parameters)

    def finished(self, attempt: _Attempt) -> Polynomial:
        """The formula with its domain, and its distance from the network where it goes."""
        states = attempt.own_states if len(attempt.own_states) else attempt.states
        domain = Domain.of_rows(attempt.formula.encoding, attempt.states)
        formula = replace(attempt.formula, domain=replace(domain, box=_box_around(attempt.states)))
        return with_errors(formula, self._actions(states), formula(states))

    def _actions(self, states: Floats) -> Floats:
        """What the network does, in the form of a formula's outputs."""
        outputs = self._network(states)
        if not np.isfinite(outputs).all():
            raise InputError("the network overflows or is undefined in some states of this game")
        if self._game.target.classes is None:
            return np.asarray(outputs.clip(*self._game.bounds))
        if self._network.classes is not None and self._network.outputs == self._game.outputs:
            return outputs
        chosen = np.eye(len(self._game.target.classes))[class_indices(outputs)]
        return np.asarray(chosen[:, -self._game.outputs :])

    def _loss(self, states: Floats) -> Loss:
        if self._game.target.classes is None:
            return CensoredSquaredError(self._actions(states), *self._game.bounds)
        return SquaredHinge(class_indices(self._actions(states)), self._game.outputs)

    def _formula(self, piece: Piece, states: Floats) -> Polynomial:
        game, link = self._game, self._game.link
        if game.target.classes is None:
            link = Link(tuple(map(_clamp, *game.bounds)))
        return Polynomial(
            encoding=game.encoding.unscaled,
            target=game.target,
            domain=Domain(_box_around(states)),
            body=piece,
            link=link,
            # Only powers diverge in new states. A linear policy does better unclamped.
            holds_inputs=bool(piece.powers.sum(axis=1).max() > 1),
        )

    def _play(self, model: Model) -> _Played:
        """A hopeless model is taken to trail as far in the episodes that it does not play."""
        episodes = []
        teacher = self._teacher.rewards
        for count, seed in enumerate(in_time(self._fitting), 1):
            episodes.append(self._game.episode(model, seed))
            behind = teacher[:count].mean() - np.mean([each.reward for each in episodes])
            if count >= _EPISODES_TO_GIVE_UP and behind > self._hopeless:
                break
        rewards, states = _combined(episodes)
        return _Played(_ranked(np.append(rewards, teacher[len(rewards) :] - behind)), states)

    def _rewards(self, model: Model, seeds: list[int]) -> Floats:
        return np.concatenate([self._game.play(model, [seed]) for seed in in_time(seeds)])

    def _validate(self, model: Model) -> Floats:
        if model not in self._validated:
            self._validated[model] = _ranked(self._rewards(model, self._validation))
        return self._validated[model]

    def _sample(self, states: Floats) -> Floats:
        count = min(_STATES_A_ROUND, _ACTIONS_A_ROUND // self._game.outputs)
        return np.asarray(self._rng.permutation(states)[:count])


def _combined(episodes: list[Episode]) -> _Played:
    states = np.concatenate([episode.states for episode in episodes])
    rewards = np.array([episode.reward for episode in episodes])
    return _Played(_ranked(rewards), states[np.isfinite(states).all(axis=1)])


def _box_around(states: Floats) -> Box:
    """Its edges are rounded outward, so that they print with few digits."""
    edges = []
    for low, high in zip(states.min(axis=0).tolist(), states.max(axis=0).tolist(), strict=True):
        edges.append(round_outward(low, high, (high - low or 1.0) / 10))
    return Box(*np.transpose(edges))


def _clamp(low: float, high: float) -> Activation:
    floor, ceiling = (float(bound) if math.isfinite(bound) else None for bound in (low, high))
    return Activation("identity", low=floor, high=ceiling)


def _ranked(rewards: Floats) -> Floats:
    """A reward that is no number ranks last."""
    return np.where(np.isfinite(rewards), rewards, -np.inf)


def _lead(rewards: Floats, others: Floats) -> tuple[float, float]:
    """The mean lead over the same episodes, and its standard error."""
    if not np.isfinite(rewards).all():
        return -math.inf, 0.0
    gain = paired_gain(-rewards, -others)
    # One episode shows no spread, and has to decide alone.
    return gain.mean, gain.standard_error if len(rewards) > 1 else 0.0
