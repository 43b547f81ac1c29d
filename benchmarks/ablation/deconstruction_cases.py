"""Networks for the ablation of deconstruction: of tables, on a box, and in a game."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

import grownets as gn
from benchmarks.ablation.tables import Table, tables
from benchmarks.harness import Options

_STEPS = 30
_STARTS = 8
_SECONDS_A_STEP = 0.2


class Controller(NamedTuple):
    name: str
    network: gn.Network
    box: gn.Box


class Policy(NamedTuple):
    name: str
    network: gn.Network
    game: gn.Game


class Teacher(NamedTuple):
    name: str
    network: gn.Network
    table: Table


def regressors(options: Options, seed: int) -> list[Teacher]:
    return _teachers(options, seed, "regression")


def classifiers(options: Options, seed: int) -> list[Teacher]:
    return _teachers(options, seed, "classification")


def _teachers(options: Options, seed: int, task: str) -> list[Teacher]:
    """Tables of over 20 inputs are left out, as they would take most of the time."""
    return [
        Teacher(
            each.name, gn.train(each.training, gn.Backprop(hidden=(6,)), seed=seed).network, each
        )
        for each in tables(options, seed)
        if each.training.task == task and each.training.x.shape[1] <= 20
    ]


def controllers(options: Options, seed: int) -> list[Controller]:
    """Random networks of two hidden layers."""
    rng = np.random.default_rng(seed)
    found = []
    for inputs, hidden, last in [
        (2, "tanh", "identity"),
        (2, "tanh", "tanh"),
        (2, "relu", "identity"),
        (3, "tanh", "identity"),
        (3, "sigmoid", "sigmoid"),
    ]:
        shapes = [(inputs, 6), (6, 4), (4, 1)]
        gain = 3.0 if hidden == "sigmoid" else 1.2
        weights = [gain * rng.normal(size=shape) / shape[0] ** 0.5 for shape in shapes]
        biases = [rng.normal(size=shape[1]) / 3 for shape in shapes]
        network = gn.Network.from_layers(weights, biases, [hidden, hidden, last])
        low = rng.uniform(-1.3, -0.3, inputs)
        found.append(Controller(f"{hidden}-{inputs}-{last}", network, gn.Box(low, low + 2)))
    return found


def policies(options: Options, seed: int) -> list[Policy]:
    return [_policy(name, seed) for name in _DRIFTS]


# The acceleration of each unstable plant, without control, from its position and speed.
_DRIFTS = {
    "pendulum": lambda position, speed: 2 * np.sin(position),
    "van-der-pol": lambda position, speed: (1 - position**2) * speed - position,
    "double-well": lambda position, speed: 2 * position - position**3,
}


@cache
def _policy(name: str, seed: int) -> Policy:
    """A network that has learnt to cancel the plant's drift and damp it, with a bounded force."""
    rng = np.random.default_rng(seed)
    states = rng.uniform(-2.5, 2.5, (600, 2))
    force = -_DRIFTS[name](*states.T) - states @ rng.uniform(0.7, 1.5, 2)
    problem = gn.Problem(states, force.clip(-3, 3), "regression")
    network = gn.train(problem, gn.Backprop(hidden=(6,)), seed=seed).network
    game = gn.Problem.from_fitness(partial(_reward, name), inputs=2, outputs=1, seeded=True)
    return Policy(name, network, game)


def _reward(name: str, model: gn.Network | gn.Polynomial, seed: int) -> float:
    """Minus the mean distance from rest, and the force, over several starts at once."""
    states = np.random.default_rng(seed).uniform(-1.5, 1.5, (_STARTS, 2))
    cost = 0.0
    for _ in range(_STEPS):
        force = model(states)[:, 0].clip(-3, 3)
        speed = states[:, 1] + _SECONDS_A_STEP * (_DRIFTS[name](*states.T) + force)
        states = np.column_stack([states[:, 0] + _SECONDS_A_STEP * speed, speed]).clip(-2.5, 2.5)
        cost += np.abs(states).mean() + 0.1 * np.abs(force).mean()
    return -cost / _STEPS
