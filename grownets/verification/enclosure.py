"""All that the verifier knows of a model: Taylor models that enclose its scores on any cell.

A model clamps its inputs, computes scores in one piece or several, applies a link, and clamps its
outputs. An enclosure supplies the scores, and the verifier does the rest. A new kind of model
needs an `Enclosure`, and an entry in `proving.ENCLOSURES`.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.box import Box
from grownets.models.link import Link
from grownets.verification.space import Corners, Space, check_cases
from grownets.verification.taylor_models import TaylorModel


class CellSet(NamedTuple):
    """Boxes of unscaled features. `low` and `high` are (cells, features)."""

    low: Floats
    high: Floats
    exceeded: Floats
    """For each feature, a threshold that it lies strictly above, even where `low` equals it."""

    @property
    def hull(self) -> Corners:
        return self.low.min(axis=0), self.high.max(axis=0)


class PieceEnclosure(Protocol):
    """Encloses the scores of one piece of a model. Several threads call it at once."""

    work: int
    """About how many multiplications one cell takes."""
    batch: int
    """How many cells it takes at once without overflowing a core's cache."""

    def scores(self, centre: Floats, radius: Floats) -> TaylorModel:
        """Taylor models in the free features, for cells given as (features, cells).

        Their basis is `QuadraticBasis.of(len(space.free))`. The inputs are already clamped.
        The remainder covers both the exact scores and the ones that the model computes in
        float64. It is infinite or NaN where nothing is known.
        """


class Enclosure(Protocol):
    """Encloses a model over a `Space`. For a model in one piece, one class can be both kinds."""

    clamp: Corners
    """The limits of each feature, as `clamp_limits` gives them."""
    link: Link
    limits: Box | None
    """The range that each output is clamped to."""

    def pieces(self, cells: CellSet) -> Iterator[tuple[Hashable, CellSet]]:
        """Each piece that applies somewhere in the cells, with the parts of them where it does."""

    def of_piece(self, piece: Hashable, hull: Corners) -> PieceEnclosure:
        """The enclosure of one of those pieces, for cells that lie within `hull`."""


def clamp_limits(space: Space, clamp: Box | None = None, used: Iterable[int] = ()) -> Corners:
    """The limits that a clamp on the columns puts on each `used` feature. Others have none."""
    edge = np.full(len(space.low), np.inf)
    if clamp is None:
        return -edge, edge
    low, high = space.encoding(np.array([clamp.low, clamp.high]))
    owners = [feature.column for feature in space.encoding.features]
    is_exempt = space.is_level | ~np.isin(np.arange(len(edge)), list(used))
    spans_zero = space.is_logged & ((clamp.low <= 0) & (clamp.high > 0))[owners]
    return np.where(is_exempt | spans_zero, -edge, low), np.where(is_exempt, edge, high)


def initial_cells(
    first: Enclosure, second: Enclosure, space: Space
) -> Iterator[tuple[tuple[Hashable, Hashable], CellSet]]:
    """Each pair of pieces that apply together, with cells in which no input crosses a clamp."""
    low, high = space.cases()
    for feature in space.free:
        for limits in (*first.clamp, *second.clamp):
            edge = limits[feature]
            crosses = (low[:, feature] < edge) & (edge < high[:, feature])
            if not crosses.any():
                continue
            beyond_low, beyond_high = low[crosses], high[crosses]
            beyond_low[:, feature] = edge
            high[crosses, feature] = edge
            low, high = np.vstack([low, beyond_low]), np.vstack([high, beyond_high])
            check_cases(len(low))
    whole = CellSet(low, high, np.full(len(space.low), -np.inf))
    for first_piece, part in first.pieces(whole):
        for second_piece, cells in second.pieces(part):
            yield (first_piece, second_piece), cells
