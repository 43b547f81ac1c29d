"""How soon `Backprop` reaches the held-out score of scikit-learn's MLP, on one thread each.

The MLP has its defaults (100 relu units, Adam), standardised columns, and as many epochs as it
needs to converge. Concrete is split into 5 folds, and thyroid1 keeps its own split over 5 seeds.
`Backprop()` has its defaults too, and is timed through the whole of `gn.train`: it chooses its
width and when to stop on validation rows, and then learns from those as well. Its defaults were
chosen on a range of tables that includes other folds of concrete. Scores are means on the held-out
rows, and seconds are processor time.
"""

import gc
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets._util.threads import single_threaded
from grownets.data.metrics import score
from grownets.data.proben1 import read_proben1
from grownets.data.problem import TEST, Problem
from grownets.data.splits import assign_folds

TITLE = "Backprop's speed"

_TARGET = 10

Splits = list[tuple[Problem, Problem]]


def run(options: Options) -> str:
    thyroid = read_proben1(options.outside("data/proben1/thyroid1.dt"))
    concrete, seeds = gn.load_problem("concrete"), options.seeds(5)
    folds = assign_folds(concrete, 5, np.random.default_rng(0))
    tables = {
        "concrete": [(concrete.subset(folds != k), concrete.subset(folds == k)) for k in seeds],
        "thyroid1": [(thyroid.without_test_rows(), thyroid.subset(thyroid.parts == TEST))]
        * len(seeds),
    }
    with single_threaded():
        rows = [row for name, splits in tables.items() for row in _rows(name, splits)]
    return markdown_table(["Table", "Trainer", "Score", "Seconds", "Times sooner", "Target"], rows)


def _rows(name: str, splits: Splits) -> list[list[str]]:
    bar, peer_seconds = _measure(_peer, splits)
    _measure(_ours, splits[:1])  # Loads the kernels.
    reached, seconds = _measure(_ours, splits)
    sooner = f"{peer_seconds / seconds:.1f}" if reached >= bar else "score not reached"
    return [
        [name, "scikit-learn's MLP", f"{bar:.4f}", f"{peer_seconds:.3f}", "", ""],
        [name, "`Backprop()`", f"{reached:.4f}", f"{seconds:.3f}", sooner, f"at least {_TARGET}"],
    ]


def _measure(
    fit: Callable[[Problem, int], Callable[[Problem], float]], splits: Splits
) -> tuple[float, float]:
    """The mean held-out score, and the mean processor time to train."""
    scores, seconds = [], []
    gc.collect()
    for seed, (training, test) in enumerate(splits):
        began = time.process_time()
        scorer = fit(training, seed)
        seconds.append(time.process_time() - began)
        scores.append(scorer(test))
    return float(np.mean(scores)), float(np.mean(seconds))


def _ours(training: Problem, seed: int) -> Callable[[Problem], float]:
    network = gn.train(training, gn.Backprop(), seed=seed).network
    return lambda test: score(test.targets, network(test.x), test.task == "classification")


def _peer(training: Problem, seed: int) -> Callable[[Problem], float]:
    kind = MLPRegressor if training.task == "regression" else MLPClassifier
    peer: Any = make_pipeline(StandardScaler(), kind(max_iter=10_000, random_state=seed))
    if training.task == "regression":
        peer = TransformedTargetRegressor(peer, transformer=StandardScaler())
    peer.fit(training.x, training.y)
    return lambda test: float(peer.score(test.x, test.y))
