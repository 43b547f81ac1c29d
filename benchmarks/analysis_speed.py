"""A cascade of 50 units on 8 inputs, with its 51 stages, on 100,000 rows.

We know no other tool for this, so where a few lines of NumPy give the same numbers they are the
peer: a forward pass for each lesion, and `numpy.linalg.svd`. All of grownets' steps run in one
fresh process, after a warm-up on few rows; memory is that process's peak.
"""

import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import grownets as gn
from benchmarks.harness import Options, best_seconds, markdown_table
from grownets.reports.analysis import write_page

TITLE = "Contribution analysis on many rows"

_INPUTS, _UNITS = 8, 50
_LESIONS = [f"h{number}" for number in range(1, _UNITS + 1, 5)]
# Row u holds unit u's weights, with the output's last.
_WEIGHTS = np.tril(
    np.random.default_rng(0).normal(0, 0.3, (_UNITS + 1, _INPUTS + _UNITS)), _INPUTS - 1
)


def _stage(units: int) -> gn.Network:
    def unit(kind: str, row: int, senders: int) -> gn.Unit:
        return gn.Unit(kind, 0.1, dict(enumerate(_WEIGHTS[row, : _INPUTS + senders].tolist())))

    hidden = [unit("tanh", index, index) for index in range(units)]
    return gn.Network.from_units(_INPUTS, [*hidden, unit("identity", -1, units)], 1)


def _rows(count: int) -> np.ndarray:
    return np.random.default_rng(1).normal(size=(count, _INPUTS))


def _steps(count: int, folder: Path) -> dict[str, Callable[[], object]]:
    x, stages = _rows(count), [_stage(units) for units in range(_UNITS + 1)]
    problem = gn.Problem(x, stages[-1](x))
    analysis = gn.analyze(stages[-1], problem, stages=stages)
    return {
        "`analyze` and contributions": lambda: gn.analyze(stages[-1], problem).contributions(),
        "ten total lesions": lambda: [analysis.without(unit).score for unit in _LESIONS],
        "the score at every rank": analysis.ranks,
        "PCA": analysis.pca,
        "constrained PCA": analysis.constrained_pca,
        "all three effects of every sender": analysis.effects,
        "all links ranked, on a sample": analysis.links,
        "stages, and a unit's role": lambda: (
            analysis.development.table,
            analysis.development.role("h5"),
        ),
        "PARAFAC over stages": lambda: analysis.parafac(3, "stages"),
        "the whole page, on a sample": lambda: write_page(analysis, folder / "page.html"),
    }


def _ours(count: int) -> tuple[dict[str, float], float]:
    with tempfile.TemporaryDirectory() as folder:
        for call in _steps(500, Path(folder)).values():
            call()
        seconds = {
            name: best_seconds(call, 1) for name, call in _steps(count, Path(folder)).items()
        }
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _numpy(count: int) -> dict[str, float]:
    x = _rows(count)

    def contributions(lost: int = -1) -> np.ndarray:
        values = np.vstack([x.T, np.zeros((_UNITS, count))])
        for node in range(_INPUTS, _INPUTS + _UNITS):
            if node != lost:
                values[node] = np.tanh(0.1 + _WEIGHTS[node - _INPUTS, :node] @ values[:node])
        return np.column_stack([np.full(count, 0.1), values.T * _WEIGHTS[-1]])

    def at_every_rank() -> np.ndarray:
        left, sizes, right = np.linalg.svd(parts, full_matrices=False)
        return np.cumsum(left * (sizes * right.sum(axis=1)), axis=1).var(axis=0)

    parts = contributions()
    np.testing.assert_allclose(parts.sum(axis=1), _stage(_UNITS)(x)[:, 0], atol=1e-9)
    lost = [_INPUTS + int(name[1:]) - 1 for name in _LESIONS]
    steps = {
        "`analyze` and contributions": contributions,
        "ten total lesions": lambda: [contributions(node).sum(axis=1) for node in lost],
        "the score at every rank": at_every_rank,
        "PCA": lambda: np.linalg.svd(parts - parts.mean(axis=0), full_matrices=False),
    }
    return {name: best_seconds(call, 1) for name, call in steps.items()}


def run(options: Options) -> str:
    count = 5_000 if options.quick else 100_000
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        ours, memory = pool.submit(_ours, count).result()
    peer = _numpy(count)
    rows = [
        (name, f"{seconds:.2f}", f"{seconds / peer[name]:.2f}" if name in peer else "")
        for name, seconds in ours.items()
    ]
    table = markdown_table([f"On {count:,} rows", "Seconds", "As a multiple of NumPy's"], rows)
    return f"{table}\n\nPeak memory: {memory:,.0f} MiB."
