"""Principal components of a unit's contributions, with or without known effects."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats, as_floats
from grownets._util.errors import InputError
from grownets.analysis.activity import BIAS, Activity
from grownets.analysis.context import AnalysisContext
from grownets.analysis.labels import Labelled
from grownets.analysis.ranks import principal_axes

# Sums of squares below these fractions are rounding: of the first component's, and of all of Z's.
_BESIDE_THE_FIRST = 1e-13
_BESIDE_THE_WHOLE = 1e-22

Known = Callable[[Activity], Floats]
"""Gives the known effects, (rows, effects), on an activity's rows."""


@dataclass(frozen=True, eq=False)
class Components:
    """The contributions, less the known effects' part, are `scores @ loadings.T`."""

    scores: Labelled = field(repr=False)
    """(rows, components), in the units of the net input."""
    loadings: Any
    """A DataFrame of senders by components. Each column has length 1."""
    shares: Any
    """A Series: each component's fraction of the contributions' sum of squares about the mean."""
    known_share: float
    """The fraction that the known effects account for."""
    at: Callable[[Any], Labelled] = field(repr=False)
    """The scores of other rows."""


def known_effects(context: AnalysisContext, known: Any) -> Known:
    """The bias, and with it the inputs (for None), named senders, or the columns of a table."""
    if known is None:
        known = context.names[: context.network.features]
    if isinstance(known, str):
        known = [known]
    if isinstance(known, list | tuple) and all(isinstance(name, str) for name in known):
        nodes = np.array([BIAS, *map(context.sender, known)])
        return lambda activity: activity.sent(nodes)
    if not callable(known):
        table = _with_bias(known, len(context.x))

        def on_own_rows(activity: Activity) -> Floats:
            if activity is not context.activity:
                raise InputError("to score other rows, give the known effects as a function of x")
            return table

        return on_own_rows
    return lambda activity: _with_bias(known(activity.x), len(activity.x))


def _with_bias(effects: Any, rows: int) -> Floats:
    table = as_floats(effects, "known")
    if table.ndim not in (1, 2) or len(table) != rows or not np.isfinite(table).all():
        raise InputError(f"known must hold finite numbers for {rows} rows, not {table.shape}")
    return np.column_stack([np.ones(rows), table])


def components(context: AnalysisContext, node: int, known: Known | None, stem: str) -> Components:
    """With no known effects at all, not even the bias, the contributions are not centred."""
    rest = context.activity.contributions(node)
    whole = float(np.einsum("ij,ij", rest, rest))
    spread = whole
    explained = None
    if known is not None:
        spread = float(rest.var(axis=0).sum() * len(rest))
        explained = _regression(known, context.activity, rest)
        rest -= explained(context.activity)
    squares, axes = principal_axes(rest)
    real = squares > max(_BESIDE_THE_FIRST * squares[0], _BESIDE_THE_WHOLE * whole)
    squares = squares[real]
    axes = axes[:, real]
    # Signs are arbitrary: with this one, a high score raises the net input.
    axes = axes * np.where(axes.sum(axis=0) < 0, -1.0, 1.0)
    names = [f"{stem}{index + 1}" for index in range(len(squares))]
    shares = pd.Series(squares / (spread or 1.0), index=names, name="share")

    def at(x: Any) -> Labelled:
        activity = context.on(x)
        values = activity.contributions(node)
        if explained is not None:
            values -= explained(activity)
        return Labelled(values @ axes, names)

    return Components(
        scores=Labelled(rest @ axes, names),
        loadings=pd.DataFrame(axes, index=context.senders_of(node), columns=names),
        shares=shares,
        known_share=max(1 - float(shares.sum()), 0.0),
        at=at,
    )


def _regression(known: Known, own: Activity, values: Floats) -> Known:
    """Least squares on effects that start with the bias, and may be collinear or ill scaled."""
    effects = known(own)
    mean = effects.mean(axis=0)
    scale = np.ptp(effects, axis=0)
    mean[0] = 0.0
    scale[scale == 0] = 1.0
    slopes = np.linalg.pinv((effects - mean) / scale, 1e-11) @ values
    # Transposed, to lie in memory as contributions do.
    return lambda activity: (slopes.T @ ((known(activity) - mean) / scale).T).T
