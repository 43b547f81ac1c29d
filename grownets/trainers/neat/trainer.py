"""Evolving a network's weights and structure."""

from dataclasses import dataclass
from typing import Any, ClassVar

from grownets._util.errors import InputError, check_choice, check_count, check_number
from grownets._util.files import PathLike
from grownets.importers.neat_activations import NEAT_ACTIVATIONS
from grownets.trainers.contract import Capabilities
from grownets.trainers.evolution.search import (
    EvolutionaryTrainer,
    SearchSpace,
    check_generation_size,
)
from grownets.trainers.layers import varying_inputs
from grownets.trainers.neat.breeding import Breeder
from grownets.trainers.neat.config_file import read_settings
from grownets.trainers.neat.genome import GenomeConfig, Variation
from grownets.trainers.neat.phenotype import GenomeDecoder
from grownets.trainers.neat.published import PAPER_STAGNATION, PAPER_VARIATION, PaperBreeder
from grownets.trainers.neat.search import NeatSearch
from grownets.trainers.neat.start import genome_of
from grownets.trainers.settings import check_switch, checked_names
from grownets.trainers.table_job import TaskJob

# docs/ablation.md measures the small steps and the slow biases. Links and units come far more often
# than in the paper, which more than halves the evaluations on XOR (docs/benchmarks.md).
_FOR_TASKS = Variation(
    activation=("tanh",),
    add_link=2.0,
    add_unit=0.15,
    weight_power=2.0,
    bias_power=1.0,
    compatibility=4.0,
    initial_spread=1.0,
)
# A standardised target needs much finer steps than a logit does. A wide table has thousands of
# weights, and the limit on mutations bounds the time that a child takes.
_FOR_TABLES = _FOR_TASKS._replace(
    weight_power=0.3, bias_power=0.3, initial_spread=0.1, min_step_scale=0.05, max_mutations=3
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
)
# A unit that keeps its sign can hold a value, and a Gaussian does not. Half of the new links are
# delayed, and memory lies in those, so children get more links and fewer units. That took the
# double pole without velocities from 7,000 evaluations to 3,100, on seeds from 100 on.
_FOR_MEMORY = _FOR_GAMES._replace(activation=("tanh",), add_link=3.0, add_unit=0.15)
# To get smaller, genomes must be able to lose genes. These are the rates of neat-python's examples.
_DELETIONS: dict[str, Any] = {"delete_link": 0.5, "delete_unit": 0.2}
# Rewards rise in jumps, with long plateaus between them, so a game waits longer.
_TABLE_PATIENCE = 20
_GAME_PATIENCE = 60
_LIMITS = {
    "add_link": 100,
    "add_unit": 1,
    "delete_link": 1,
    "delete_unit": 1,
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
    elitism : int
        The best genomes of each species that survive unchanged.
    recurrent : bool
        Let links be delayed by one step, which gives a policy a memory. Members are `Recurrent`.
    minimize_size : bool
        Make size a second objective: rank genomes by their Pareto front of fitness and size.
    delete_link, delete_unit : float, optional
        The probabilities that a child loses a link, or a hidden unit.
    hidden : int
        The hidden units of the first genomes.
    output_activation : str, optional
        The outputs' activation in `Evolution` and `Problem.from_fitness`. By default, none.
    original : bool
        Follow the paper's rules for mutation, species and reproduction. See `published`.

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
    elitism: int = 2
    recurrent: bool = False
    minimize_size: bool = False
    delete_link: float | None = None
    delete_unit: float | None = None
    hidden: int = 0
    output_activation: str | None = None
    original: bool = False

    capabilities: ClassVar[Capabilities] = Capabilities(continues=True)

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
        check_count("elitism", self.elitism, 0, self.population // 2)
        check_count("hidden", self.hidden, 0, 1000)
        for name in ("recurrent", "minimize_size", "original"):
            check_switch(name, getattr(self, name))
        if self.output_activation is not None:
            check_choice("output_activation", self.output_activation, NEAT_ACTIVATIONS)
        if self.tune is not None:
            check_switch("tune", self.tune)
        if self.activation is not None:
            names = checked_names("activation", self.activation, NEAT_ACTIVATIONS)
            object.__setattr__(self, "activation", names)

    @classmethod
    def published(cls, **settings: Any) -> "Neat":
        """NEAT as the paper describes it, without gradient tuning: `neat-2002` in commands.

        Parameters
        ----------
        **settings
            Any of `Neat`'s, in place of the paper's.

        Returns
        -------
        Neat

        Examples
        --------
        >>> gn.Neat.published(population=50).stagnation
        15
        """
        paper: dict[str, Any] = {"original": True, "tune": False, "stagnation": PAPER_STAGNATION}
        return cls(**paper | settings)

    @classmethod
    def from_config(cls, path: PathLike, **settings: Any) -> "Neat":
        """Take the settings of a neat-python config file. docs/from-neat-python.md lists them.

        Parameters
        ----------
        path : path
            The file.
        **settings
            Any of `Neat`'s, in place of the file's.

        Returns
        -------
        Neat

        Examples
        --------
        >>> with open("config", "w") as file:
        ...     print("[NEAT]", "pop_size = 50", sep="\\n", file=file)
        >>> gn.Neat.from_config("config").population
        50
        """
        given = read_settings(path)
        try:
            return cls(**given | settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def search(self, space: SearchSpace) -> NeatSearch:
        table = space.table
        if self.tune and table is None:
            raise InputError("tune needs rows with targets, and this problem has only a fitness")
        variation = self.variation(space)
        # The paper's outputs are as steep as its other units. Here the job adds their sigmoid.
        gain = NEAT_ACTIVATIONS["sigmoid"].gain if self.original and space.classifies else 1.0
        start = None if space.start is None else genome_of(space.start, gain)
        linked = range(space.inputs) if table is None else varying_inputs(table.x)
        hidden = variation.hidden
        links = (len(linked) + hidden) * space.outputs + len(linked) * hidden
        check_generation_size(self.population, links if start is None else len(start.connections))
        genes = GenomeConfig(linked, space.inputs, space.outputs, variation, start)
        breeding = PaperBreeder if self.original else Breeder
        breeder = breeding(genes, self.population, self.stagnation, self.survival, self.elitism)
        decoder = GenomeDecoder(space.inputs, space.outputs, variation.recurrent, gain)
        patience = self.patience or (_GAME_PATIENCE if table is None else _TABLE_PATIENCE)
        return NeatSearch(space, breeder, decoder, self._tunes(space), patience)

    def variation(self, space: SearchSpace) -> Variation:
        """The defaults for this kind of problem, overridden by the settings that were given."""
        recurrent = space.has_memory(self.recurrent)
        if self.original:
            defaults = PAPER_VARIATION
        elif space.table is None:
            defaults = _FOR_MEMORY if recurrent else _FOR_GAMES
        else:
            defaults = _FOR_TABLES if _is_table(space) else _FOR_TASKS
        given = {name: getattr(self, name) for name in ("activation", "hidden", *_LIMITS)}
        if isinstance(self.activation, str):
            given["activation"] = (self.activation,)
        if space.raw_outputs:
            given["output_activation"] = self.output_activation
        given |= {"budget": space.budget, "recurrent": recurrent}
        given = {name: value for name, value in given.items() if value is not None}
        return defaults._replace(**(_DELETIONS if self.minimize_size else {}) | given)

    def _tunes(self, space: SearchSpace) -> bool:
        return _is_table(space) if self.tune is None else self.tune


def _is_table(space: SearchSpace) -> bool:
    """False for a game, and for a task, which is trained and scored on the same rows."""
    return space.table is not None and not isinstance(space.table, TaskJob)
