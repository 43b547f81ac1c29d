"""PARAFAC: slice k of a stack of contributions is about U·diag(weights[k])·Vᵀ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats
from grownets._util.errors import check_count
from grownets.analysis.context import AnalysisContext, Receiver
from grownets.analysis.development import Development, evenly
from grownets.analysis.labels import Labelled
from grownets.analysis.ranks import principal_axes

# These bound the tensor that is decomposed: its rows, its size (160 MB), and the principal
# directions of its rows that are kept. Scores and the fit still come from all rows.
_FITTED_ROWS = 1000
_FITTED_VALUES = 20_000_000
_MAX_DIRECTIONS = 100
# Alternating least squares has local minima and slow stretches, so it is restarted and cut short.
_STARTS = 3
_SWEEPS = 300
# Neighbouring stages are much alike, so more would only slow the decomposition.
_MAX_STAGES = 24

Slices = Callable[[Floats], Iterable[Floats]]
"""For rows x, gives each slice in turn: (rows, senders)."""


@dataclass(frozen=True, eq=False)
class Factors:
    scores: Labelled = field(repr=False)
    """U: (rows, factors), each with a mean square of 1."""
    loadings: Any
    """V: a DataFrame of senders by factors. Each column has length 1."""
    weights: Any
    """A DataFrame of slices (outputs or stages) by factors: how much of each is in each."""
    fit: float
    """The fraction of the slices' sum of squares that the factors account for, on all rows."""
    at: Callable[[Any], Labelled] = field(repr=False)
    """The scores of other rows."""


def over_stages(
    context: AnalysisContext, history: Development, output: Receiver, rank: int, center: bool
) -> Factors:
    """A slice for each stage: the contributions into one receiver."""
    stages = evenly(len(history), _MAX_STAGES)

    def slices(x: Floats) -> Iterator[Floats]:
        return (np.asarray(history.contributions(stage, output, x)) for stage in stages)

    return parafac(context, slices, history.senders, pd.Index(stages, name="stage"), rank, center)


def over_outputs(context: AnalysisContext, rank: int, center: bool) -> Factors:
    """A slice for each output: the contributions into it."""
    activity = context.activity
    outputs = activity.output_nodes
    senders = np.unique(activity.senders[activity.receivers >= outputs.start])

    def slices(x: Floats) -> Iterator[Floats]:
        sent = context.on(None if x is context.x else x).sent(senders)
        for links in map(activity.links_into, outputs):
            weights = np.zeros(len(senders))
            weights[np.searchsorted(senders, activity.senders[links])] = activity.weights[links]
            yield sent * weights

    names = [context.names[node] for node in senders]
    index = pd.Index([context.names[node] for node in outputs], name="output")
    return parafac(context, slices, names, index, rank, center)


def parafac(
    context: AnalysisContext,
    slices: Slices,
    senders: Sequence[str],
    index: Any,
    rank: int,
    center: bool,
) -> Factors:
    """Loadings and weights are fitted on a sample of rows, and the scores on all of them."""
    check_count("rank", rank, 1, 100)
    rows = int(np.clip(_FITTED_VALUES // (len(senders) * len(index)), rank + 1, _FITTED_ROWS))
    sample = np.stack(list(slices(context.sample(rows).x)), axis=2)
    if center:
        sample -= sample.mean(axis=0)
    loadings, weights = _fit(sample, rank, context.seed)
    gram = (loadings.T @ loadings) * (weights.T @ weights)
    inverse = np.linalg.pinv(gram, 1e-12, hermitian=True)
    products = np.zeros((len(context.x), rank))
    total = 0.0
    for values, weight in zip(slices(context.x), weights, strict=True):
        products += values @ (loadings * weight)
        total += float(np.sum(values.var(axis=0) if center else np.mean(values**2, axis=0)))
    mean = products.mean(axis=0) if center else 0.0
    scores = (products - mean) @ inverse
    explained = float(np.sum(scores * (products - mean))) / len(scores)
    sizes = np.sqrt(np.mean(scores**2, axis=0))
    order = np.argsort(-sizes * np.linalg.norm(weights, axis=0), kind="stable")
    to_scores = (inverse / np.where(sizes > 0, sizes, 1.0))[:, order]
    names = [f"F{number + 1}" for number in range(rank)]

    def at(x: Any) -> Labelled:
        pairs = zip(slices(context.network.matrix(x)), weights, strict=True)
        found = sum(values @ (loadings * weight) for values, weight in pairs)
        return Labelled((found - mean) @ to_scores, names)

    return Factors(
        scores=Labelled((products - mean) @ to_scores, names),
        loadings=pd.DataFrame(loadings[:, order], index=senders, columns=names),
        weights=pd.DataFrame((weights * sizes)[:, order], index=index, columns=names),
        fit=min(explained / total, 1.0) if total else 1.0,
        at=at,
    )


def _fit(tensor: Floats, rank: int, seed: int) -> tuple[Floats, Floats]:
    """The second and third factor matrices of the best of several random starts."""
    from tensorly.decomposition import parafac as alternating_least_squares

    size = np.linalg.norm(tensor)
    if not size:
        return np.zeros((tensor.shape[1], rank)), np.zeros((tensor.shape[2], rank))
    core = _with_few_rows(tensor / size)
    rng = np.random.default_rng(seed)
    fits = []
    for _ in range(_STARTS):
        start = (np.ones(rank), [rng.standard_normal((length, rank)) for length in core.shape])
        # The ridge keeps the steps solvable when the rank is more than the slices hold.
        found = alternating_least_squares(
            core, rank, _SWEEPS, init=start, tol=1e-8, l2_reg=1e-12, normalize_factors=False
        )
        fits.append((np.linalg.norm(found.to_tensor() - core), found.factors[1:]))
    loadings, weights = (
        matrix / np.linalg.norm(matrix, axis=0).clip(1e-300) * np.where(matrix.sum(0) < 0, -1, 1)
        for matrix in min(fits, key=lambda fit: fit[0])[1]
    )
    return loadings, weights


def _with_few_rows(tensor: Floats) -> Floats:
    """The tensor in a basis of its rows' main directions, which has the same other factors."""
    flat = tensor.reshape(len(tensor), -1)
    if flat.shape[1] > len(flat):
        squares, basis = principal_axes(flat.T)
        turned = basis[:, :_MAX_DIRECTIONS].T @ flat
    else:
        squares, basis = principal_axes(flat)
        turned = (basis * np.sqrt(squares)).T[:_MAX_DIRECTIONS]
    kept = turned[: np.count_nonzero(squares > 1e-12 * squares[0])]
    return np.asarray(kept.reshape(-1, *tensor.shape[1:]))
