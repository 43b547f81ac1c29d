"""A population of 150 plays one NumPy game together: each member parks a cart with a pendulum on
it, from four inputs. Both sides read the same neat-python config file, run the same game code for
20 generations, and are timed in processor seconds, with breeding and the building of networks
included. neat-python's networks are called one by one on lists, which is its fastest way. The
times are for one generation: the mean over the seeds, after a first run that loads the kernels.
"""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import neat
import numpy as np

import grownets as gn
from benchmarks import neat_peer
from benchmarks.harness import Options, markdown_table
from grownets._util.arrays import Floats

TITLE = "A whole population in one game"

_MEMBERS = 150
_GENERATIONS = 20
# One step of the linearised physics: place, speed, angle and spin, then the effect of the push.
_PHYSICS = np.array([[1, 0, 0, 0], [0.05, 1, 0, 0], [0, 0, 0.99, -0.2], [0, 0, 0.05, 0.99]])
_PUSH = np.array([[0, 0.05, 0, -0.05]])


def run(options: Options) -> str:
    rows = []
    for steps, forward in ((100, True), (500, True), (500, False)):
        growth = {"add_link": 0.5, "add_unit": 0.2, "bias_power": 0.5}
        with neat_peer.config_file(4, feed_forward=forward, **growth) as path:
            sides = [
                partial(_theirs, path),
                partial(_ours, gn.Neat.from_config(path)),
                partial(_ours, gn.Neat(recurrent=not forward)),
            ]
            sides[1](1, 0)
            seeds = options.seeds(5)
            times = [[_milliseconds(side, steps, seed) for side in sides] for seed in seeds]
        theirs, ours, default = np.mean(times, axis=0)
        kind = "feed-forward" if forward else "recurrent"
        figures = [f"{ms:.3g} ({theirs / ms:.1f} times faster)" for ms in (ours, default)]
        rows.append([kind, steps, f"{theirs:.3g}", *figures])
    headings = ["Networks", "Steps", "neat-python, ms", "grownets, same file", "grownets, defaults"]
    return markdown_table(headings, rows)


def _milliseconds(side: Callable[[int, int], None], steps: int, seed: int) -> float:
    began = time.process_time()
    side(steps, seed)
    return 1e3 * (time.process_time() - began) / _GENERATIONS


def _play(act: Callable[[Floats], Floats], steps: int) -> Floats:
    states = np.tile([1.0, 0.0, 0.2, 0.0], (_MEMBERS, 1))
    cost = np.zeros_like(states)
    for _ in range(steps):
        states = states @ _PHYSICS + act(states) @ _PUSH
        cost += np.abs(states)
    fitness: Floats = 1 / (1 + cost.mean(axis=1) / steps)
    return fitness


def _ours(trainer: gn.Neat, steps: int, seed: int) -> None:
    search = gn.Evolution(trainer, inputs=4, outputs=1, seed=seed)
    for _ in range(_GENERATIONS):
        search.tell(_play(search.ask().act, steps))


def _theirs(path: Path, steps: int, seed: int) -> None:
    def evaluate(genomes: list[tuple[int, neat.DefaultGenome]], config: neat.Config) -> None:
        forward = config.genome_config.feed_forward
        kind = neat.nn.FeedForwardNetwork if forward else neat.nn.RecurrentNetwork
        networks = [kind.create(genome, config) for _, genome in genomes]

        def act(states: Floats) -> Floats:
            pairs = zip(networks, states.tolist(), strict=True)
            return np.array([network.activate(row) for network, row in pairs])

        for (_, genome), fitness in zip(genomes, _play(act, steps).tolist(), strict=True):
            genome.fitness = fitness

    random.seed(seed)
    neat.Population(neat_peer.read_config(path)).run(evaluate, _GENERATIONS)
