"""Evolving a network's weights and structure."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from grownets._util.errors import InputError, check_count, check_number
from grownets.importers.neat_activations import NEAT_ACTIVATIONS
from grownets.trainers.contract import Job, Steps
from grownets.trainers.layers import varying_inputs
from grownets.trainers.neat.evaluation import Evaluator
from grownets.trainers.neat.genome import GenomeConfig, Variation
from grownets.trainers.neat.population import Breeder
from grownets.trainers.neat.state import State
from grownets.trainers.settings import check_switch, checked_names
from grownets.trainers.table_job import TableJob, TaskJob

# docs/ablation.md measures the step sizes and the slow biases of these four.
_FOR_TASKS = Variation(
    activation=("tanh",),
    add_link=2.0,
    add_unit=0.15,
    weight_power=2.0,
    bias_power=1.0,
    compatibility=4.0,
    bias_rate=0.7,
    min_step_scale=0.3,
    initial_spread=1.0,
    max_mutations=3,
)
_FOR_TABLES = _FOR_TASKS._replace(
    weight_power=0.3, bias_power=0.3, initial_spread=0.1, min_step_scale=0.05
)
# Small steps, which leave what gradient tuning has found nearly intact.
_FOR_TUNING = _FOR_TABLES._replace(
    add_link=1.5,
    add_unit=0.3,
    weight_power=0.05,
    bias_power=0.05,
    initial_spread=0.05,
    max_mutations=2,
)
# Many games are symmetric, so biases move slowly. A Gaussian can act on a few states only.
_FOR_GAMES = Variation(
    activation=("gauss",),
    add_link=1.0,
    add_unit=0.3,
    weight_power=1.0,
    bias_power=0.3,
    compatibility=1.0,
    bias_rate=0.2,
    min_step_scale=0.1,
    initial_spread=1.0,
    max_mutations=math.inf,
)
# Rewards rise in jumps, with long plateaus between them, so a game waits longer.
_TABLE_PATIENCE = 20
_GAME_PATIENCE = 60
_LIMITS = {
    "add_link": 100,
    "add_unit": 1,
    "weight_power": 1e3,
    "bias_power": 1e3,
    "compatibility": 1e9,
}


@dataclass(frozen=True, kw_only=True)
class Neat:
    """NEAT: evolve weights and structure together, in species.

    Settings left at None depend on whether the job is a table, a task or a game.

    Parameters
    ----------
    population : int
        Genomes in a generation.
    generations : int
        The most generations.
    patience : int, optional
        Stop after this many generations without a gain on the validation rows or episodes.
    activation : str or tuple of str, optional
        One of neat-python's activations, or several, which new units draw from.
    tune : bool, optional
        Tune a few genomes of each generation by gradient. It is the default for tables.
    add_link : float, optional
        How many new links a child tries, on average.
    add_unit : float, optional
        The probability that a child splits a link with a new unit.
    weight_power, bias_power : float, optional
        The largest standard deviation of a mutation.
    survival : float
        The fraction of each species that may breed.
    compatibility : float, optional
        The distance within which genomes are one species.
    stagnation : int
        A species dies after this many generations without improving.

    References
    ----------
    Stanley and Miikkulainen (2002), Evolving neural networks through augmenting topologies.

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.Neat(), seed=0)
    >>> result.solved
    True
    """

    population: int = 150
    generations: int = 300
    patience: int | None = None
    activation: str | tuple[str, ...] | None = None
    tune: bool | None = None
    add_link: float | None = None
    add_unit: float | None = None
    weight_power: float | None = None
    bias_power: float | None = None
    survival: float = 0.2
    compatibility: float | None = None
    stagnation: int = 20

    def __post_init__(self) -> None:
        check_count("population", self.population, 4, 100_000)
        for name in ("generations", "stagnation"):
            check_count(name, getattr(self, name))
        if self.patience is not None:
            check_count("patience", self.patience)
        for name, limit in _LIMITS.items():
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0, limit)
        check_number("survival", self.survival, 0, 1)
        if self.tune is not None:
            check_switch("tune", self.tune)
        if self.activation is not None:
            names = checked_names("activation", self.activation, NEAT_ACTIVATIONS)
            object.__setattr__(self, "activation", names)

    def steps(self, job: Job, rng: np.random.Generator, state: Any = None) -> Steps:
        if self.tune and not job.has_targets:
            raise InputError("tune needs rows with targets, and this problem has only a fitness")
        inputs = varying_inputs(job.x) if isinstance(job, TableJob) else range(job.inputs)
        genes = GenomeConfig(inputs, job.outputs, self.variation(job))
        breeder = Breeder(genes, self.population, self.stagnation, self.survival)
        evaluator = Evaluator(job, self._tunes(job))
        if state is None:
            step, current = evaluator.evaluate(State(breeder.first(int(rng.integers(2**63)))))
            yield step
        else:
            current = State.from_json(state, job.inputs, job.outputs)
        patience = self.patience or (_TABLE_PATIENCE if job.has_targets else _GAME_PATIENCE)
        while (
            current.progress.waited < patience and current.population.generation < self.generations
        ):
            offspring = breeder.next(current.population, current.fitness)
            step, current = evaluator.evaluate(current._replace(population=offspring))
            yield step
        yield from evaluator.final_step(current)
        if current.progress.waited < patience:
            return "generation limit"
        return "more generations stopped helping"

    def variation(self, job: Job) -> Variation:
        """The defaults for this kind of job, overridden by the settings that were given."""
        defaults = _FOR_TASKS if job.has_targets else _FOR_GAMES
        if _is_table(job):
            defaults = _FOR_TUNING if self._tunes(job) else _FOR_TABLES
        given = {name: getattr(self, name) for name in ("activation", *_LIMITS)}
        if isinstance(self.activation, str):
            given["activation"] = (self.activation,)
        given["budget"] = job.budget
        return defaults._replace(**{k: value for k, value in given.items() if value is not None})

    def _tunes(self, job: Job) -> bool:
        return _is_table(job) if self.tune is None else self.tune


def _is_table(job: Job) -> bool:
    """False for a game, and for a task, whose classes are to be learnt by heart."""
    return isinstance(job, TableJob) and not isinstance(job, TaskJob)
