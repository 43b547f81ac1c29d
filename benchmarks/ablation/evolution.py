"""The heuristics of NEAT, CMA-ES, the four older encodings and successive halving."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import grownets as gn
from benchmarks.ablation.study import (
    Ablation,
    Case,
    Measurement,
    Patch,
    Study,
    edited,
    named,
    replaced,
)
from benchmarks.ablation.tables import Table, tables
from benchmarks.harness import Options
from grownets.trainers.contract import Trainer
from grownets.trainers.neat import trainer as neat

_NEAT = "grownets.trainers.neat"
_EVOLUTION = "grownets.trainers.evolution"
_TABLES = ("curved", "small-curved", "distractors", "curved-classes", "concrete", "diabetes")


def _some_tables(options: Options, seed: int) -> list[Table]:
    return [table for table in tables(options, seed) if table.name in _TABLES]


def _measured(trainer: Trainer, case: Case | Table, seed: int) -> Measurement:
    """Work is evaluations. On a task or game the loss is 1 if it is solved, and else 2."""
    if isinstance(case, Table):
        result = gn.train(case.training, trainer, seed=seed)
        loss = case.loss(result.network)
    else:
        result = gn.train(gn.load_problem(case.name), trainer, seed=seed)
        loss = 1 if result.solved else 2
    return Measurement(loss, max(result.network.parameters, 1), result.evaluations)


def _parked(case: Case, seed: int) -> Measurement:
    """A cart is to come to rest at 0, from a random start. Work is the episodes played."""
    episodes = 0

    def parking(model: gn.Network, episode: int) -> float:
        nonlocal episodes
        episodes += 1
        place, speed = np.random.default_rng(episode).uniform(-1, 1, 2)
        cost = 0.0
        for _ in range(4):
            speed += 0.5 * model([[place, speed]]).clip(-1, 1).item()
            place += 0.5 * speed
            cost += place**2 + speed**2
        return -cost

    game = gn.Problem.from_fitness(parking, 2, 1, seeded=True)
    network = gn.train(game, gn.Neat(population=50, generations=8), seed=seed).network
    work = episodes
    return Measurement(-game.play(network).mean(), max(network.parameters, 1), work)


def _varied(defaults: str, **changes: Any) -> Patch:
    return replaced(f"{_NEAT}.trainer.{defaults}", getattr(neat, defaults)._replace(**changes))


def _varying_steps(defaults: str) -> Ablation:
    return Ablation("step sizes that vary by child", _varied(defaults, min_step_scale=1.0))


def _step_limit(defaults: str) -> Ablation:
    return Ablation("the limit on mutated weights", _varied(defaults, max_mutations=math.inf))


_SELECTION = [
    Ablation("tournaments", replaced(f"{_EVOLUTION}.truncation._TOURNAMENT", 1)),
    Ablation(
        "the gain on the outputs",
        edited(f"{_EVOLUTION}.phenotype.Frame.network", "else self.gain", "else 1.0"),
    ),
]


def _encoding(name: str, kind: Callable[..., Trainer], ablations: list[Ablation]) -> Study:
    def cases(options: Options, seed: int) -> list[Any]:
        wide = [table for table in tables(options, seed) if table.name == "distractors"]
        return [Case("xor"), Case("parity-3"), *wide]

    return Study(name, partial(_measured, kind(generations=30)), ablations, 10, cases)


_CMA = "grownets.trainers.cma"
_SEARCH = f"{_CMA}.search.CmaSearch"


STUDIES = [
    Study(
        "cma",
        partial(_measured, gn.Cma(generations=100)),
        [
            Ablation(
                "no biases at first",
                edited(f"{_SEARCH}._ladder", "not is_control_task", "True"),
                on=("double-pole",),
            ),
            Ablation(
                "the gain on changes",
                replaced(f"{_CMA}.architectures._CHANGE_GAIN", 1.0),
                on=("*-no-velocities",),
            ),
            Ablation(
                "small gains count as a stall",
                replaced(f"{_CMA}.search._MIN_GAIN", 0.0),
                on=("xor",),
            ),
            Ablation(
                "quadratic policies",
                replaced(f"{_CMA}.architectures._MAX_PRODUCTS", 0),
                on=("xor",),
            ),
        ],
        seeds=12,
        cases=named("double-pole", "double-pole-no-velocities", "xor"),
    ),
    Study(
        "neat-games",
        partial(_measured, gn.Neat(generations=40)),
        [
            _varying_steps("_FOR_GAMES"),
            Ablation("slow biases", _varied("_FOR_GAMES", bias_rate=0.7, bias_power=1.0)),
        ],
        seeds=20,
        cases=named("double-pole"),
    ),
    Study(
        "neat-tuned",
        partial(_measured, gn.Neat(generations=20)),
        [
            _varying_steps("_FOR_TABLES"),
            Ablation(
                "tuning larger genomes",
                edited(f"{_NEAT}.tuning.worth_tuning", "> sizes[:, ranked[:1]]", "< 0"),
            ),
        ],
        cases=_some_tables,
    ),
    Study(
        "neat-untuned",
        partial(_measured, gn.Neat(generations=20, tune=False)),
        [
            _step_limit("_FOR_TABLES"),
            Ablation("small steps", replaced(f"{_NEAT}.trainer._FOR_TABLES", neat._FOR_TASKS)),
        ],
        seeds=2,
        cases=_some_tables,
    ),
    _encoding(
        "sga",
        gn.StructuredGa,
        [
            *_SELECTION,
            Ablation(
                "a sparse start", replaced(f"{_EVOLUTION}.structured._INITIAL_LINKS", math.inf)
            ),
        ],
    ),
    Study(
        "cellular",
        partial(_measured, gn.Cellular(generations=200)),
        [
            Ablation(
                "ranking repeated losses last",
                edited(f"{_EVOLUTION}.truncation.survivors", "first[0] == second[0]", "False"),
            )
        ],
        seeds=40,
        cases=named("double-pole"),
    ),
    _encoding(
        "gnarl",
        gn.Gnarl,
        [Ablation("slow biases", replaced(f"{_EVOLUTION}.gnarl._BIAS_FRACTION", 1.0))],
    ),
    Study(
        "halving",
        _parked,
        [
            Ablation(
                "successive halving",
                replaced("grownets.trainers.game_job._RUNGS", ((math.inf, 1.0),)),
            )
        ],
        seeds=8,
        cases=named("parking"),
    ),
]
