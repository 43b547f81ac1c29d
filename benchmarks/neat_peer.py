"""Plain neat-python, as its own examples use it."""

import math
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import neat

Activate = Callable[[Sequence[float]], list[float]]

_NUMBER_GENE = """
{0}_init_mean = {1}
{0}_init_stdev = {2}
{0}_mutate_power = {3}
{0}_mutate_rate = {4}
{0}_replace_rate = {5}
{0}_min_value = -30
{0}_max_value = 30
"""
_CONFIG = """
[NEAT]
pop_size = 150
fitness_criterion = max
fitness_threshold = {goal}
no_fitness_termination = False
reset_on_extinction = True

[DefaultGenome]
num_inputs = {inputs}
num_outputs = 1
num_hidden = 0
feed_forward = {feed_forward}
initial_connection = full_direct
activation_default = tanh
activation_options = tanh
activation_mutate_rate = 0
aggregation_default = sum
aggregation_options = sum
aggregation_mutate_rate = 0
compatibility_disjoint_coefficient = 1.0
compatibility_weight_coefficient = 0.5
conn_add_prob = {add_link}
conn_delete_prob = 0
node_add_prob = {add_unit}
node_delete_prob = 0
enabled_default = True
enabled_mutate_rate = 0.01
{numbers}

[DefaultSpeciesSet]
compatibility_threshold = 4.0

[DefaultStagnation]
species_fitness_func = max
max_stagnation = 20
species_elitism = 2

[DefaultReproduction]
elitism = 2
survival_threshold = 0.2
"""


@contextmanager
def config_file(
    inputs: int,
    *,
    add_link: float,
    add_unit: float,
    bias_power: float,
    goal: float = 1e300,
    feed_forward: bool = True,
) -> Iterator[Path]:
    numbers = (
        _NUMBER_GENE.format("weight", 0, 1, 0.5, 0.8, 0.1)
        + _NUMBER_GENE.format("bias", 0, 0, bias_power, 0.7, 0)
        + _NUMBER_GENE.format("response", 1, 0, 0, 0, 0)
    )
    growth = {"add_link": add_link, "add_unit": add_unit, "feed_forward": feed_forward}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "neat.ini"
        path.write_text(_CONFIG.format(goal=goal, inputs=inputs, numbers=numbers, **growth))
        yield path


def read_config(path: Path) -> neat.Config:
    parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    return neat.Config(neat.DefaultGenome, *parts, str(path))


def evolve(
    fitness: Callable[[Activate], float], inputs: int, generations: int, seed: int, **settings: Any
) -> tuple[int, float]:
    """The evaluations made, and the best fitness. The settings are those of `config_file`."""
    with config_file(inputs, **settings) as path:
        config = read_config(path)
    forward = config.genome_config.feed_forward
    kind = neat.nn.FeedForwardNetwork if forward else neat.nn.RecurrentNetwork
    evaluations = 0

    def evaluate(genomes: list[tuple[int, neat.DefaultGenome]], config: neat.Config) -> None:
        nonlocal evaluations
        for _, genome in genomes:
            genome.fitness = fitness(kind.create(genome, config).activate)
        evaluations += len(genomes)

    random.seed(seed)
    best = neat.Population(config).run(evaluate, generations)
    return evaluations, best.fitness


def balance(activate: Activate, most_steps: int = 100_000) -> float:
    """The steps for which a network keeps both poles up: the double pole's physics in Python."""
    state = [0.0, 0.0, math.radians(1), 0.0, 0.0, 0.0]
    scales, fallen = (4.8, 2, 0.52, 2, 0.52, 2), math.radians(36)
    for step in range(most_steps):
        score = activate([value / scale for value, scale in zip(state, scales, strict=True)])[0]
        force = 10 * max(-1.0, min(1.0, score))
        for _ in range(2):
            k1 = _slopes(*state, force)
            k2 = _slopes(*[s + 0.005 * k for s, k in zip(state, k1, strict=True)], force)
            k3 = _slopes(*[s + 0.005 * k for s, k in zip(state, k2, strict=True)], force)
            k4 = _slopes(*[s + 0.01 * k for s, k in zip(state, k3, strict=True)], force)
            state = [
                s + 0.01 / 6 * (a + 2 * b + 2 * c + d)
                for s, a, b, c, d in zip(state, k1, k2, k3, k4, strict=True)
            ]
        if abs(state[0]) > 2.4 or abs(state[2]) > fallen or abs(state[4]) > fallen:
            return step
    return most_steps


def _slopes(
    _: float,
    speed: float,
    long: float,
    long_speed: float,
    short: float,
    short_speed: float,
    force: float,
) -> tuple[float, ...]:
    sin1, cos1, sin2, cos2 = math.sin(long), math.cos(long), math.sin(short), math.cos(short)
    falling1 = 2e-6 / 0.05 * long_speed - 9.8 * sin1
    falling2 = 2e-6 / 0.0005 * short_speed - 9.8 * sin2
    force += 0.05 * long_speed * long_speed * sin1 + 0.075 * cos1 * falling1
    force += 0.0005 * short_speed * short_speed * sin2 + 0.0075 * cos2 * falling2
    push = force / (1.11 - 0.075 * cos1 * cos1 - 0.0075 * cos2 * cos2)
    long_turn, short_turn = -1.5 * (push * cos1 + falling1), -15 * (push * cos2 + falling2)
    return speed, push, long_speed, long_turn, short_speed, short_turn
