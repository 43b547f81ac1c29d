"""NEAT as ask and tell, with gradient tuning where there are rows."""

import math
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.network import Network
from grownets.models.recurrent import AnyNetwork
from grownets.optim.decay import Decay
from grownets.trainers.contract import Job
from grownets.trainers.evolution.population import Population
from grownets.trainers.evolution.search import Scores, Search, SearchSpace
from grownets.trainers.neat.breeding import Breeder
from grownets.trainers.neat.genome import Genome
from grownets.trainers.neat.phenotype import GenomeDecoder
from grownets.trainers.neat.published import PaperBreeder, paper_fitness
from grownets.trainers.neat.state import NeatState, Selected
from grownets.trainers.neat.tuning import tune, worth_tuning
from grownets.trainers.selection import generalises, growth_improves, outgrown, refit, refit_decay

# Sums over a population's fitness must not overflow.
_MAX_LOSS = 1e300


class NeatSearch(Search[NeatState]):
    """If it `tunes`, it also trains a few genomes of each generation by gradient."""

    def __init__(
        self,
        space: SearchSpace,
        breeder: Breeder,
        decoder: GenomeDecoder,
        tunes: bool,
        patience: int,
    ) -> None:
        self.patience = patience
        self._space = space
        self._breeder = breeder
        self._decoder = decoder
        self._tuning_job = space.table if tunes else None

    def ask(self, state: NeatState | None, seed: int, generation: int) -> NeatState:
        if state is None:
            return NeatState(self._breeder.first(seed))
        pool = self._breeder.next(state.pool, state.fitness, seed, generation - 1)
        return state._replace(pool=pool, fitness=())

    def members(self, state: NeatState) -> Population:
        genomes = state.pool.genomes
        return Population(
            len(genomes),
            lambda index: self._decoder.model(genomes[index]),
            lambda: self._decoder.stack(genomes),
        )

    def score(self, state: NeatState, job: Job) -> tuple[NeatState, Scores]:
        table = self._space.table
        if table is None:
            return super().score(state, job)
        decoder = self._decoder
        genomes = list(state.pool.genomes)
        decay = state.decay
        evaluations = len(genomes)
        measures = decoder.measure(genomes, table)
        losses = measures[0]
        chosen = worth_tuning(losses, measures[1:]) if self._tuning_job else []
        for index in chosen:
            network, decay, used = tune(table, decoder.network(genomes[index]), decay)
            genomes[index] = decoder.with_weights(genomes[index], network)
            losses[index] = decoder.measure([genomes[index]], table)[0, 0]
            evaluations += used + 1
        state = state._replace(pool=state.pool._replace(genomes=genomes), decay=decay)
        return state, Scores(losses, measures[1:].sum(axis=0).astype(np.int64), evaluations)

    def tell(self, state: NeatState, losses: Floats) -> NeatState:
        selected = self._selected(state, state.pool.genomes[int(losses.argmin())])
        if isinstance(self._breeder, PaperBreeder) and self._space.table and self._space.classifies:
            losses = -paper_fitness(losses)
        return state._replace(fitness=_fitness(losses), selected=selected)

    def champion(self, state: NeatState) -> AnyNetwork:
        return self._decoder.model(state.pool.genomes[int(np.argmax(state.fitness))])

    def species(self, state: NeatState) -> int:
        """The species that bred this generation."""
        return max(len(state.pool.lineages), 1)

    def outgrown(self, champion: Network) -> bool:
        return self._tuning_job is not None and outgrown(self._tuning_job, champion)

    def final(self, state: NeatState) -> tuple[Network, Network] | None:
        """After gradient tuning, the network to keep, and that refitted on all rows."""
        job = self._tuning_job
        if state.selected is None or job is None:
            return None
        kept = self._decoder.network(state.selected.best)
        return kept, refit(job, kept, refit_decay(job, Decay(state.selected.decay)))

    def to_json(self, state: NeatState) -> Any:
        return state.to_json()

    def from_json(self, data: Any) -> NeatState:
        space = self._space
        return NeatState.from_json(data, space.inputs, space.outputs, self._decoder.recurrent)

    def _selected(self, state: NeatState, champion: Genome) -> Selected | None:
        job = self._tuning_job
        selected = state.selected
        if job is None or state.decay is None or not generalises(job) or self._space.ranks_by_size:
            return None
        if selected is None:
            return Selected(champion, champion, state.decay)
        networks = map(self._decoder.network, (champion, selected.best, selected.linear))
        if growth_improves(job, *networks):
            return Selected(selected.linear, champion, state.decay)
        return selected


def _fitness(losses: Floats) -> list[float]:
    """Finite, and higher for a lower loss. A failed network ranks just below the worst."""
    failed = losses == math.inf
    bounded = losses.clip(-_MAX_LOSS, _MAX_LOSS)
    worst = _MAX_LOSS if failed.all() else bounded[~failed].max()
    fitness: list[float] = (-np.where(failed, np.nextafter(worst, math.inf), bounded)).tolist()
    return fitness
