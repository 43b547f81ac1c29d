"""Evolving a network's weights and structure."""

import math
from dataclasses import dataclass

from grownets._util.errors import InputError, check_count, check_number
from grownets.importers.neat_activations import NEAT_ACTIVATIONS
from grownets.trainers.evolution.search import EvolutionaryTrainer, SearchSpace
from grownets.trainers.layers import varying_inputs
from grownets.trainers.neat.breeding import Breeder
from grownets.trainers.neat.genome import GenomeConfig, Variation
from grownets.trainers.neat.search import NeatSearch
from grownets.trainers.settings import check_switch, checked_names
from grownets.trainers.table_job import TaskJob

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
class Neat(EvolutionaryTrainer):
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

    def search(self, space: SearchSpace) -> NeatSearch:
        table = space.table
        if self.tune and table is None:
            raise InputError("tune needs rows with targets, and this problem has only a fitness")
        inputs = range(space.inputs) if table is None else varying_inputs(table.x)
        genes = GenomeConfig(inputs, space.outputs, self.variation(space))
        breeder = Breeder(genes, self.population, self.stagnation, self.survival)
        patience = self.patience or (_GAME_PATIENCE if table is None else _TABLE_PATIENCE)
        return NeatSearch(space, breeder, self._tunes(space), patience)

    def variation(self, space: SearchSpace) -> Variation:
        """The defaults for this kind of problem, overridden by the settings that were given."""
        defaults = _FOR_GAMES if space.table is None else _FOR_TASKS
        if _is_table(space):
            defaults = _FOR_TUNING if self._tunes(space) else _FOR_TABLES
        given = {name: getattr(self, name) for name in ("activation", *_LIMITS)}
        if isinstance(self.activation, str):
            given["activation"] = (self.activation,)
        given["budget"] = space.budget
        return defaults._replace(**{k: value for k, value in given.items() if value is not None})

    def _tunes(self, space: SearchSpace) -> bool:
        return _is_table(space) if self.tune is None else self.tune


def _is_table(space: SearchSpace) -> bool:
    """False for a game, and for a task, whose classes are to be learnt by heart."""
    return space.table is not None and not isinstance(space.table, TaskJob)
