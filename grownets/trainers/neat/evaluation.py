"""Evaluating a generation: its fitness, its champion, and the run's progress."""

import math
from collections.abc import Iterator

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.network import Network
from grownets.optim.decay import Decay
from grownets.optim.model_selection import EarlyStopping
from grownets.trainers.contract import Job, Step
from grownets.trainers.evolution.evolution import MIN_GAIN
from grownets.trainers.neat.genome import Genome
from grownets.trainers.neat.phenotype import GenomeDecoder
from grownets.trainers.neat.state import RunProgress, Selected, State
from grownets.trainers.neat.tuning import tune, worth_tuning
from grownets.trainers.selection import generalises, growth_improves, outgrown, refit, refit_decay
from grownets.trainers.table_job import TableJob

# Sums over a population's fitness must not overflow.
_MAX_LOSS = 1e300


class Evaluator:
    """Scores genomes on a job. If it `tunes`, it also trains a few of them by gradient."""

    def __init__(self, job: Job, tunes: bool) -> None:
        self._job = job
        self._decoder = GenomeDecoder(job.inputs, job.outputs)
        self._tuning_job = job if tunes and isinstance(job, TableJob) else None

    def evaluate(self, state: State) -> tuple[Step, State]:
        """Bring the rest of the state up to date with its population."""
        population, _, progress, selected = state
        job = self._job
        decoder = self._decoder
        genomes = list(population.genomes)
        decay = progress.decay
        evaluations = progress.evaluations + len(genomes)
        if isinstance(job, TableJob):
            measures = decoder.measure(genomes, job)
            losses = measures[0]
            for index in worth_tuning(losses, measures[1:]) if self._tuning_job else ():
                network, decay, used = tune(job, decoder.network(genomes[index]), decay)
                genomes[index] = decoder.with_weights(genomes[index], network)
                losses[index] = decoder.measure([genomes[index]], job)[0, 0]
                evaluations += used + 1
        else:
            losses = job.loss(list(map(decoder.network, genomes)))
        losses = np.where(np.isnan(losses), math.inf, losses)
        champion = genomes[int(losses.argmin())]
        best = decoder.network(champion)
        grew = best.hidden_units > progress.most_units
        if decay is not None:
            selected = self._select(selected, champion, best, decay)
        progress = self._validated(best, progress)._replace(
            evaluations=evaluations,
            most_units=max(progress.most_units, best.hidden_units),
            decay=decay,
        )
        state = State(population._replace(genomes=genomes), _fitness(losses), progress, selected)
        return Step(best, population.generation, evaluations, grew, state.to_json), state

    def final_step(self, state: State) -> Iterator[Step]:
        """After gradient tuning, the network to keep, refitted on the validation rows too."""
        if state.selected is not None and self._tuning_job is not None:
            kept = self._decoder.network(state.selected.best)
            decay = refit_decay(self._tuning_job, Decay(state.selected.decay))
            final = refit(self._tuning_job, kept, decay)
            generation = state.population.generation
            evaluations = state.progress.evaluations
            yield Step(kept, generation, evaluations, state=state.to_json, final=final)

    def _select(
        self, selected: Selected | None, champion: Genome, network: Network, decay: float
    ) -> Selected | None:
        job = self._tuning_job
        if job is None or not generalises(job):
            return None
        if selected is None:
            return Selected(champion, champion, decay)
        kept, linear = map(self._decoder.network, (selected.best, selected.linear))
        if growth_improves(job, network, kept, linear):
            return Selected(selected.linear, champion, decay)
        return selected

    def _validated(self, best: Network, progress: RunProgress) -> RunProgress:
        loss = self._job.assess(best).validation_loss
        if loss is None:
            too_large = self._tuning_job is not None and outgrown(self._tuning_job, best)
            return progress._replace(waited=progress.waited + too_large)
        lowest = (
            math.inf if progress.best_validation_loss is None else progress.best_validation_loss
        )
        stopping = EarlyStopping(math.inf, MIN_GAIN, self._job.resolution, lowest, progress.waited)
        stopping.should_stop(loss)
        if stopping.waited:
            return progress._replace(waited=stopping.waited)
        return progress._replace(best_validation_loss=loss, waited=0)


def _fitness(losses: Floats) -> list[float]:
    """Finite, and higher for a lower loss. A failed network ranks just below the worst."""
    failed = losses == math.inf
    bounded = losses.clip(-_MAX_LOSS, _MAX_LOSS)
    worst = _MAX_LOSS if failed.all() else bounded[~failed].max()
    fitness: list[float] = (-np.where(failed, np.nextafter(worst, math.inf), bounded)).tolist()
    return fitness
