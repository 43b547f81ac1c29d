"""`Backprop` against scikit-learn's MLP, on one thread each.

scikit-learn advises scaled inputs, L-BFGS for small tables, Adam for thousands of rows, and a tuned
`alpha`. So the MLP gets the very columns that `Backprop` trains on, standardised and with the same
logs, and runs in three ways: with its defaults (100 relu units, Adam) until it converges; and with
16 tanh units, `alpha=0.3` and L-BFGS, both for the default 200 iterations and until it converges.
Those settings were found on concrete, and the search for them is not timed.

`Backprop()` has its defaults, and is timed through the whole of `gn.train`: it scales the columns,
chooses its width, its decay and when to stop, and then learns from the validation rows as well. Its
defaults were chosen on a range of tables that includes other folds of concrete.

Concrete is split into 5 folds, 5 times over, and thyroid1 keeps its own split over 5 seeds. Each
side has one untimed fit, and then each fit is timed once, in processor seconds. Scores are held-out
means.
"""

import gc
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets._util.threads import single_threaded
from grownets.data.logarithms import learn_encoding
from grownets.data.metrics import score
from grownets.data.proben1 import read_proben1
from grownets.data.problem import TEST, Problem
from grownets.data.splits import assign_folds

TITLE = "Backprop's speed"

_TUNED = {"hidden_layer_sizes": (16,), "activation": "tanh", "alpha": 0.3, "solver": "lbfgs"}
_PEERS: dict[str, dict[str, Any]] = {
    "MLP, L-BFGS, converged": _TUNED | {"max_iter": 10_000},
    "MLP, L-BFGS, 200 iterations": _TUNED,
    "MLP, Adam, converged": {"max_iter": 10_000},
}
_encoding = cache(learn_encoding)

Splits = list[tuple[Problem, Problem]]


def run(options: Options) -> str:
    thyroid = read_proben1(options.outside("data/proben1/thyroid1.dt"))
    concrete, seeds = gn.load_problem("concrete"), options.seeds(5)
    # One set of folds moves the mean score by about 0.005, which is more than the trainers differ.
    repeats = [assign_folds(concrete, 5, np.random.default_rng(seed)) for seed in seeds]
    held_out = [folds == fold for folds in repeats for fold in seeds]
    tables = {
        "concrete": [(concrete.subset(~rows), concrete.subset(rows)) for rows in held_out],
        "thyroid1": [(thyroid.without_test_rows(), thyroid.subset(thyroid.parts == TEST))]
        * len(seeds),
    }
    with single_threaded():
        rows = [row for name, splits in tables.items() for row in _rows(name, splits)]
    return markdown_table(["Table", "Trainer", "Score", "Seconds", "Times as long as ours"], rows)


def _rows(name: str, splits: Splits) -> list[list[str]]:
    for training, _ in splits:
        _encoding(training)  # Now, so that the MLP's time does not include it.
    reached, seconds = _measure(_ours, splits)
    rows = [[name, "`Backprop()`", f"{reached:.4f}", f"{seconds:.3f}", ""]]
    for peer, settings in _PEERS.items():
        bar, taken = _measure(partial(_peer, settings), splits)
        rows.append([name, peer, f"{bar:.4f}", f"{taken:.3f}", f"{taken / seconds:.1f}"])
    return rows


def _measure(
    fit: Callable[[Problem, int], Callable[[Problem], float]], splits: Splits
) -> tuple[float, float]:
    """The mean held-out score, and the mean processor time to train."""
    scores, seconds = [], []
    fit(splits[0][0], 0)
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


def _peer(settings: dict[str, Any], training: Problem, seed: int) -> Callable[[Problem], float]:
    encoding = _encoding(training)
    kind = MLPRegressor if training.task == "regression" else MLPClassifier
    peer: Any = kind(**settings, random_state=seed)
    if training.task == "regression":
        peer = TransformedTargetRegressor(peer, transformer=StandardScaler())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer.fit(encoding(training.x), training.y)
    return lambda test: float(peer.score(encoding(test.x), test.y))
