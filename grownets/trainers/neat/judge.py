"""Evaluating a generation: its fitness, its champion, and how the run is getting on."""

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
from grownets.trainers.neat.phenotype import Expression
from grownets.trainers.neat.state import Picks, State, Tally
from grownets.trainers.neat.tuning import tune, worth_tuning
from grownets.trainers.selection import generalises, growth_improves, outgrown, refit, refit_decay
from grownets.trainers.table_job import TableJob

# Sums over a population's fitness must not overflow.
_LARGEST_LOSS = 1e300


class Judge:
    def __init__(self, job: Job, tunes: bool) -> None:
        self._job, self._expression = job, Expression(job.inputs, job.outputs)
        self._tuning_job = job if tunes and isinstance(job, TableJob) else None

    def evaluate(self, state: State) -> tuple[Step, State]:
        """Bring the rest of the state up to date with its population."""
        population, _, tally, picks = state
        job, expression = self._job, self._expression
        genomes = list(population.genomes)
        decay = tally.decay
        evaluations = tally.evaluations + len(genomes)
        if isinstance(job, TableJob):
            measures = expression.measure(genomes, job)
            losses = measures[0]
            for index in worth_tuning(losses, measures[1:]) if self._tuning_job else ():
                network, decay, used = tune(job, expression.network(genomes[index]), decay)
                genomes[index] = expression.with_weights(genomes[index], network)
                losses[index] = expression.measure([genomes[index]], job)[0, 0]
                evaluations += used + 1
        else:
            losses = job.loss(list(map(expression.network, genomes)))
        losses = np.where(np.isnan(losses), math.inf, losses)
        champion = genomes[int(losses.argmin())]
        best = expression.network(champion)
        grew = best.hidden_units > tally.most_units
        if decay is not None:
            picks = self._picks(picks, champion, best, decay)
        tally = self._validated(best, tally)._replace(
            evaluations=evaluations,
            most_units=max(tally.most_units, best.hidden_units),
            decay=decay,
        )
        state = State(population._replace(genomes=genomes), _fitness(losses), tally, picks)
        return Step(best, population.generation, evaluations, grew, state.to_json), state

    def verdict(self, state: State) -> Iterator[Step]:
        """After gradient tuning, the network to keep, refitted on the validation rows too."""
        if state.picks is not None and self._tuning_job is not None:
            pick = self._expression.network(state.picks.pick)
            decay = refit_decay(self._tuning_job, Decay(state.picks.decay))
            final = refit(self._tuning_job, pick, decay)
            generation, evaluations = state.population.generation, state.tally.evaluations
            yield Step(pick, generation, evaluations, state=state.to_json, final=final)

    def _picks(
        self, picks: Picks | None, champion: Genome, network: Network, decay: float
    ) -> Picks | None:
        job = self._tuning_job
        if job is None or not generalises(job):
            return None
        if picks is None:
            return Picks(champion, champion, decay)
        pick, linear = map(self._expression.network, (picks.pick, picks.linear))
        if growth_improves(job, network, pick, linear):
            return Picks(picks.linear, champion, decay)
        return picks

    def _validated(self, best: Network, tally: Tally) -> Tally:
        loss = self._job.assess(best).validation_loss
        if loss is None:
            too_large = self._tuning_job is not None and outgrown(self._tuning_job, best)
            return tally._replace(waited=tally.waited + too_large)
        lowest = math.inf if tally.best_validation_loss is None else tally.best_validation_loss
        stopping = EarlyStopping(math.inf, MIN_GAIN, self._job.resolution, lowest, tally.waited)
        stopping.should_stop(loss)
        if stopping.waited:
            return tally._replace(waited=stopping.waited)
        return tally._replace(best_validation_loss=loss, waited=0)


def _fitness(losses: Floats) -> list[float]:
    """Finite, and higher for a lower loss. A failed network ranks just below the worst."""
    failed, bounded = losses == math.inf, losses.clip(-_LARGEST_LOSS, _LARGEST_LOSS)
    worst = _LARGEST_LOSS if failed.all() else bounded[~failed].max()
    fitness: list[float] = (-np.where(failed, np.nextafter(worst, math.inf), bounded)).tolist()
    return fitness
