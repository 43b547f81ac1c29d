"""Balancing two poles on one cart (Wieland 1991), with or without velocities as inputs."""

import math
from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel
from grownets.environments.game import MAX_STATES, PROBING_EPISODES, Episode, Game, Purpose
from grownets.models.activations.catalogue import Activation
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.policy import Policy, respond
from grownets.models.recurrent import AnyNetwork
from grownets.models.target import Target

# The benchmark's goal, which is over half an hour of simulated time.
STEPS = 100_000

_SCALES = {
    "cart": 4.8,
    "cart_speed": 2.0,
    "long_angle": 0.52,
    "long_speed": 2.0,
    "short_angle": 0.52,
    "short_speed": 2.0,
}
_ENCODING = Encoding(tuple(Column(name, scale=scale) for name, scale in _SCALES.items()))
_POSITIONS = Encoding(_ENCODING.columns[::2])
# The benchmark's standard values, in SI units. `_HALF` is half of a pole's length.
_FORCE = 10.0
_TRACK_END = 2.4
_FALLEN = math.radians(36)
_GRAVITY = -9.8
_HINGE_FRICTION = 2e-6
_CART_MASS = 1.0
_LONG_MASS = 0.1
_LONG_HALF = 0.5
_SHORT_MASS = 0.01
_SHORT_HALF = 0.05
_TICK = 0.01
_NO_STATES = np.empty((0, len(_SCALES)))

_State = tuple[float, float, float, float, float, float]


class DoublePole(Game):
    """The reward is the number of steps, of 0.02 s each, that both poles stay up.

    Training plays episode 0 alone, the standard start with the long pole at 1°. In the others it
    starts anywhere within ±2°.

    Without velocities, the policy sees only the three positions, and all else is the same.
    Published runs of that task begin at about 4°, use Gruau's fitness, which rewards damping, and
    test the result from other starts.
    """

    training_episodes = 1
    validation_episodes = 0

    def __init__(self, velocities: bool = True) -> None:
        name = "double-pole" if velocities else "double-pole-no-velocities"
        push = Activation("identity", low=-1.0, high=1.0, scale=_FORCE)
        super().__init__(name, Target(("force",)), Link((push,)), STEPS)
        self._encoding = _ENCODING if velocities else _POSITIONS

    @property
    def encoding(self) -> Encoding:
        return self._encoding

    def seeds(self, purpose: Purpose, seed: int, count: int) -> list[int]:
        seeds = super().seeds(purpose, seed, count)
        return [0, *seeds[1:]] if purpose == Purpose.TRAINING else seeds

    def trial(self, network: AnyNetwork, seeds: Sequence[int]) -> list[float]:
        if not isinstance(network, AnyNetwork):
            return self._rewards(network, seeds)
        # Most networks fall within microseconds: building a policy would take longer than that.
        policy = Policy.of(network)._replace(scale=self._encoding.scale)
        return [self._run(policy, _FORCE, seed) for seed in seeds]

    def _rewards(self, model: Model, seeds: Sequence[int]) -> list[float]:
        policy = Policy.of(model)
        return [self._run(policy, 1.0, seed) for seed in seeds]

    def _episode(self, model: Model, seed: int) -> Episode:
        states = np.empty((MAX_STATES, self.inputs))
        steps = self._run(Policy.of(model), 1.0, seed, states)
        return Episode(steps, states[: int(steps) + 1])

    @property
    def _random_play(self) -> list[tuple[Floats, Floats]]:
        rng = np.random.default_rng(0)
        episodes = []
        for forces in rng.uniform(-_FORCE, _FORCE, (PROBING_EPISODES, MAX_STATES, 1)):
            states = [(0.0, 0.0, _start(0), 0.0, 0.0, 0.0)]
            while len(states) < len(forces) and _is_up(states[-1]):
                states.append(_advance(states[-1], forces[len(states) - 1, 0]))
            seen = np.array(states)[:, :: len(_SCALES) // self.inputs]
            episodes.append((seen, forces[: len(seen)]))
        return episodes

    def _run(self, policy: Policy, gain: float, seed: int, states: Floats = _NO_STATES) -> float:
        survived = _balance(*policy, gain, _start(seed), states)
        self.steps += min(int(survived) + 1, STEPS)
        return survived


def _start(seed: int) -> float:
    return math.radians(np.random.default_rng(seed).uniform(-2, 2) if seed else 1.0)


@kernel
def _pole(angle: float, speed: float, mass: float, half: float) -> tuple[float, ...]:
    """A pole's force on the cart, the mass that it adds, its cosine and its own acceleration."""
    # Series, because library calls would triple the time. They are exact to 1e-14 within ±50°.
    a2 = angle * angle
    a4 = a2 * a2
    a8 = a4 * a4
    sin = angle * (
        (1 - a2 * (1 / 6) + a4 * (1 / 120 - a2 * (1 / 5040)))
        + a8 * (1 / 362880 - a2 * (1 / 39916800) + a4 * (1 / 6227020800 - a2 * (1 / 1307674368000)))
    )
    cos = (1 - a2 * (1 / 2) + a4 * (1 / 24 - a2 * (1 / 720))) + a8 * (
        1 / 40320 - a2 * (1 / 3628800) + a4 * (1 / 479001600 - a2 * (1 / 87178291200))
    )
    falling = _HINGE_FRICTION / (mass * half) * speed + _GRAVITY * sin
    force = mass * half * speed * speed * sin + 0.75 * mass * cos * falling
    return force, mass - 0.75 * mass * cos * cos, cos, falling


@kernel
def _slopes(state: _State, force: float) -> _State:
    _, speed, long, long_speed, short, short_speed = state
    force1, mass1, cos1, falling1 = _pole(long, long_speed, _LONG_MASS, _LONG_HALF)
    force2, mass2, cos2, falling2 = _pole(short, short_speed, _SHORT_MASS, _SHORT_HALF)
    push = (force + force1 + force2) / (_CART_MASS + mass1 + mass2)
    long_turn = -0.75 / _LONG_HALF * (push * cos1 + falling1)
    short_turn = -0.75 / _SHORT_HALF * (push * cos2 + falling2)
    return speed, push, long_speed, long_turn, short_speed, short_turn


@kernel
def _moved(s: _State, d: _State, t: float) -> _State:
    return (
        s[0] + t * d[0],
        s[1] + t * d[1],
        s[2] + t * d[2],
        s[3] + t * d[3],
        s[4] + t * d[4],
        s[5] + t * d[5],
    )


@kernel
def _settled(value: float) -> float:
    # A perfect policy brings the state down to subnormal numbers, which are very slow.
    return 0.0 if abs(value) < 1e-30 else value


@kernel
def _advance(state: _State, force: float) -> _State:
    """Two Runge-Kutta steps."""
    for _ in range(2):
        k1 = _slopes(state, force)
        k2 = _slopes(_moved(state, k1, _TICK / 2), force)
        k3 = _slopes(_moved(state, k2, _TICK / 2), force)
        k4 = _slopes(_moved(state, k3, _TICK), force)
        state = _moved(state, _moved(_moved(_moved(k1, k2, 2.0), k3, 2.0), k4, 1.0), _TICK / 6)
    a, b, c, d, e, f = state
    return _settled(a), _settled(b), _settled(c), _settled(d), _settled(e), _settled(f)


@kernel
def _is_up(state: _State) -> bool:
    return abs(state[2]) <= _FALLEN and abs(state[4]) <= _FALLEN and abs(state[0]) <= _TRACK_END


@kernel
def _balance(
    shift: Floats,
    scale: Floats,
    start: Ints,
    source: Ints,
    weight: Floats,
    bias: Floats,
    table: Floats,
    memory: int,
    gain: float,
    angle: float,
    states: Floats,
) -> float:
    """The steps survived. The first observations are written to `states`."""
    nodes = np.zeros(len(scale) + memory + len(bias))
    state = (0.0, 0.0, angle, 0.0, 0.0, 0.0)
    for step in range(STEPS):
        if len(scale) == 6:
            nodes[0], nodes[1], nodes[2], nodes[3], nodes[4], nodes[5] = state
        else:
            nodes[0], nodes[1], nodes[2] = state[0], state[2], state[4]
        if step < len(states):
            for index in range(len(scale)):
                states[step, index] = nodes[index]
        respond(shift, scale, start, source, weight, bias, table, memory, nodes)
        force = gain * nodes[len(nodes) - memory - 1]
        state = _advance(state, -_FORCE if force < -_FORCE else _FORCE if force > _FORCE else force)
        if not _is_up(state):
            return float(step)
    return float(STEPS)
