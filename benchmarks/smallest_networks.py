"""`Smallest` and `Prune` against published sizes.

Two spirals: `Smallest()` with 20 seeds. It may use sine units, which suit the task.

MONK's: each attribute is a category, which makes 17 inputs. For each of 20 seeds, a network of tanh
units is trained on all training rows and pruned by `Prune(criterion="obs")` to at most the
published size. The network chosen has the fewest training errors, then the fewest parameters, then
the least training loss. Only that one meets the test rows. The published figures are those of
Hassibi and Stork (1993).

Concrete: the mean held-out R² over 5 shuffled folds, with 5 seeds for the folds and the trainer.
The peer is scikit-learn's MLP with 16 tanh units and `alpha=0.3`, run to convergence by L-BFGS on
the same standardised and logged columns that `Smallest` trains on.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.data.logarithms import learn_encoding
from grownets.data.metrics import score
from grownets.data.splits import assign_folds

TITLE = "The smallest networks"

_MONKS = {1: (14, 1.0), 2: (15, 1.0), 3: (4, 0.972)}
_FOLDS = 5


def run(options: Options) -> str:
    folder = options.outside("data/monks")
    rows = [_spirals(options), *(_monks(folder, number, options) for number in _MONKS)]
    return markdown_table(["Work", "Peer", "grownets"], rows + _concrete(options))


def _spirals(options: Options) -> list[str]:
    runs = Parallel(-1)(delayed(_one_spiral)(seed) for seed in options.seeds(20))
    solved, size = sum(run[0] for run in runs), np.mean([run[1] for run in runs])
    return [
        "two-spirals, `Smallest`",
        "about 170 parameters",
        f"{solved} of {len(runs)} solved, mean {size:.1f}",
    ]


def _one_spiral(seed: int) -> tuple[bool, int]:
    result = gn.train(gn.load_problem("two-spirals"), gn.Smallest(), seed=seed)
    return bool(result.solved), result.network.parameters


def _monks(folder: Path, number: int, options: Options) -> list[str]:
    size, accuracy = _MONKS[number]
    training, test = (pd.read_csv(folder / f"monks-{number}-{p}.csv") for p in ("train", "test"))
    x = training.drop(columns="class")
    problem = gn.Problem(x, training["class"], categorical=x.columns, exhaustive=True)
    trainer = gn.Prune(criterion="obs", parameters=size)

    def merit(network: gn.Network) -> tuple[int, int, float]:
        missed = network(problem.x) - problem.targets
        return int(np.sum(np.abs(missed) >= 0.5)), network.parameters, float(np.sum(missed**2))

    network = min(
        (gn.train(problem, trainer, seed=s).network for s in options.seeds(20)), key=merit
    )
    reached = float(np.mean(network.predict(test) == test["class"]))
    return [
        f"MONK's {number}, `obs`",
        f"{size} weights at {accuracy:.1%}",
        f"{network.parameters} at {reached:.1%}",
    ]


def _concrete(options: Options) -> list[list[str]]:
    seeds = range(1) if options.quick else range(5)
    runs = Parallel(-1)(delayed(_one_fold)(seed, fold) for seed in seeds for fold in range(_FOLDS))
    reached, _, peer = np.mean(runs, axis=0)
    largest = max(run[1] for run in runs)
    return [
        [
            "concrete, `Smallest(parameters=100)`",
            f"R² {peer:.3f} with 161 parameters",
            f"{reached:.3f} with at most {largest}",
        ]
    ]


def _one_fold(seed: int, fold: int) -> tuple[float, int, float]:
    problem = gn.load_problem("concrete")
    held = assign_folds(problem, _FOLDS, np.random.default_rng(seed)) == fold
    training, test = problem.subset(~held), problem.subset(held)
    network = gn.train(training, gn.Smallest(parameters=100), seed=seed).network
    mlp = MLPRegressor(
        hidden_layer_sizes=(16,),
        activation="tanh",
        alpha=0.3,
        solver="lbfgs",
        max_iter=10_000,
        random_state=seed,
    )
    peer = TransformedTargetRegressor(mlp, transformer=StandardScaler())
    encoding = learn_encoding(training)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        peer_score = peer.fit(encoding(training.x), training.y).score(encoding(test.x), test.y)
    return score(test.targets, network(test.x), False), network.parameters, peer_score
