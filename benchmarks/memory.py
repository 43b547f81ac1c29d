"""Recurrent NEAT and GNARL at their defaults.

The double pole without velocities has our usual physics, start and criterion, with the three
positions as inputs. Published runs start the pole at about 4°, use Gruau's fitness and test the
result from other starts, so their counts are for a harder criterion: 6,929 for NEAT (Gomez,
Schmidhuber and Miikkulainen 2008).

To recall three bits, a network sees them one at a time as ±1, and then sees three steps of a second
input that asks for them back in order. All eight sequences must come back with the right signs.

Evaluations are those of all runs, divided by the number that succeeded. A run ends after 30,000.
"""

import itertools
from collections.abc import Sequence

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.trainers.contract import Trainer

TITLE = "Recurrent networks"

_MAX_EVALUATIONS = 30_000
_SEQUENCES = list(itertools.product((-1.0, 1.0), repeat=3))


def run(options: Options) -> str:
    rows = []
    trainers = {"NEAT": gn.Neat(recurrent=True), "GNARL": gn.Gnarl(recurrent=True)}
    tasks = {"double pole without velocities": balance, "recalling three bits": recall}
    for (task, attempt), (method, trainer) in itertools.product(tasks.items(), trainers.items()):
        runs = [attempt(trainer, seed) for seed in options.seeds(20)]
        rows.append([task, method, *_summary(runs)])
    return markdown_table(["Task", "Method", "Solved", "Evaluations", "Median parameters"], rows)


def balance(trainer: Trainer, seed: int) -> tuple[int, int | None]:
    """The evaluations, and the solution's parameters if one was found."""
    game = gn.load_problem("double-pole-no-velocities")
    result = gn.train(game, trainer, seed=seed, evaluations=_MAX_EVALUATIONS)
    return result.evaluations, result.network.parameters if result.solved else None


def recall(trainer: Trainer, seed: int) -> tuple[int, int | None]:
    search = gn.Evolution(trainer, inputs=["bit", "recall"], outputs=1, seed=seed)
    evaluations = 0
    while evaluations < _MAX_EVALUATIONS:
        population = search.ask()
        evaluations += len(population)
        agreement = []
        for bits in _SEQUENCES:
            population.reset()
            for bit in bits:
                population.act(np.tile([bit, 0.0], (len(population), 1)))
            for bit in bits:
                agreement.append(bit * population.act(np.tile([0.0, 1.0], (len(population), 1))))
        margins = np.hstack(agreement)
        solutions = np.flatnonzero((margins > 0).all(axis=1))
        if len(solutions):
            return evaluations, population[int(solutions[0])].parameters
        search.tell(-np.mean((1 - np.tanh(margins)) ** 2, axis=1))
    return evaluations, None


def _summary(runs: Sequence[tuple[int, int | None]]) -> list[str]:
    sizes = [size for _, size in runs if size is not None]
    solved = f"{len(sizes)} of {len(runs)}"
    if not sizes:
        return [solved, "", ""]
    return [solved, f"{sum(used for used, _ in runs) / len(sizes):,.0f}", f"{np.median(sizes):g}"]
