"""The inputs that a model was made for: a box, and a summary of where in it the rows lay."""

from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import STORED, Floats, Ints, Matrix, Tensor, Vector, freeze
from grownets._util.errors import InputError
from grownets.models.box import Box
from grownets.models.encoding import Encoding

# The mixture is stored in every model file, so its parts and their axes are few.
_MAX_PARTS = 8
_MAX_AXES = 24
# No part describes fewer rows, so that no single row can be recovered from a model file.
_ROWS_PER_PART = 10
# More rows would slow the clustering, and hardly move so few parts.
_MAX_ROWS = 5000
# The parts only have to cover the rows, so k-means is not run to convergence.
_CLUSTERING_ROUNDS = 6
# Beyond this many features, finding every direction of spread would take seconds.
_MAX_FEATURES_FOR_ALL_AXES = 200


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussians over a model's unscaled features. For a level, the mean is its frequency."""

    __pydantic_config__ = STORED

    shares: Vector
    means: Matrix
    axes: Tensor
    """(parts, axes, features): the main directions of spread, one standard deviation long."""
    rest: Matrix
    """(parts, features): the spread that the axes leave, independent for each feature."""

    def __post_init__(self) -> None:
        shares = freeze(self, "shares", 1)
        means = freeze(self, "means", 2)
        axes = freeze(self, "axes", 3)
        rest = freeze(self, "rest", 2)
        shapes_agree = len(shares) == len(means) and means.shape == rest.shape == axes.shape[::2]
        if not (shapes_agree and (shares > 0).all() and abs(shares.sum() - 1) < 1e-9):
            raise InputError("the parts of the domain's mixture do not fit together")

    @classmethod
    def fit(cls, features: Floats) -> "Mixture":
        rng = np.random.default_rng(0)
        if len(features) > _MAX_ROWS:
            features = features[rng.choice(len(features), _MAX_ROWS, replace=False)]
        spread = features.std(axis=0)
        standard = (features - features.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
        labels = _cluster(standard, rng)
        shares = []
        means = []
        axes = []
        rest = []
        for label in np.unique(labels):
            rows = labels == label
            count = min(len(features), features.shape[1])
            main, left = _main_axes(standard[rows], count, rng)
            shares.append(rows.mean())
            means.append(features[rows].mean(axis=0))
            axes.append(main * spread)
            rest.append(left * spread)
        return cls(np.array(shares), np.array(means), np.array(axes), np.array(rest))

    @property
    def mean(self) -> Floats:
        return self.shares @ self.means

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        parts = rng.choice(len(self.shares), count, p=self.shares)
        means = self.means[parts]
        features = means + self.rest[parts] * rng.standard_normal(means.shape)
        for part, axes in enumerate(self.axes):
            rows = np.flatnonzero(parts == part)
            features[rows] += rng.standard_normal((len(rows), len(axes))) @ axes
        return np.asarray(features)


def _main_axes(points: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The longest of `count` directions, and the spread that they leave in each feature."""
    if count <= _MAX_FEATURES_FOR_ALL_AXES:
        axes = _axes(points, count)
        return axes[:_MAX_AXES], np.linalg.norm(axes[_MAX_AXES:], axis=0)
    # A randomised SVD, with two power iterations (Halko, Martinsson and Tropp 2011).
    centred = (points - points.mean(axis=0)) / np.sqrt(len(points))
    sketch = rng.standard_normal((2 * _MAX_AXES, points.shape[1]))
    for _ in range(3):
        sketch = np.linalg.qr(centred @ sketch.T)[0].T @ centred
    _, lengths, directions = np.linalg.svd(sketch, full_matrices=False)
    axes = (directions * lengths[:, None])[:_MAX_AXES]
    left = np.sum(centred**2, axis=0) - np.sum(axes**2, axis=0)
    return np.pad(axes, ((0, _MAX_AXES - len(axes)), (0, 0))), np.sqrt(left.clip(0))


def _axes(points: Floats, count: int) -> Floats:
    """`count` directions of spread, the longest first, each one standard deviation long."""
    if count == points.shape[1]:
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(points.T, ddof=0)))
        return np.asarray((directions * np.sqrt(variances.clip(0))).T[::-1])
    # With more columns than rows, their covariance would be far larger than the table.
    _, lengths, directions = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    axes = directions * lengths[:, None] / np.sqrt(len(points))
    return np.pad(axes, ((0, count - len(axes)), (0, 0)))


def _cluster(points: Floats, rng: np.random.Generator) -> Ints:
    """k-means labels. A cluster that gets too small joins its neighbours."""
    from scipy.cluster.vq import vq  # It is slow to import, and opening a model does not need it.

    parts = int(np.clip(len(points) // (3 * _ROWS_PER_PART), 1, _MAX_PARTS))
    centres = points[rng.choice(len(points), parts, replace=False)]
    labels = np.zeros(len(points), dtype=np.int64)
    for _ in range(_CLUSTERING_ROUNDS if parts > 1 else 0):
        labels = vq(points, centres, check_finite=False)[0]
        big = np.flatnonzero(np.bincount(labels) >= _ROWS_PER_PART)
        if len(big) < len(centres):
            labels = vq(points, centres[big], check_finite=False)[0]
        members = np.eye(len(big))[labels]
        centres = members.T @ points / members.sum(axis=0)[:, None]
    return labels


@dataclass(frozen=True, eq=False)
class Domain:
    """A box in the user's units. One made from rows also sums up where they lay."""

    __pydantic_config__ = STORED

    box: Box
    mixture: Mixture | None = None
    rows: int = 0
    outputs: Box | None = None
    """The range of the rows' targets, for regression."""

    @classmethod
    def of_rows(cls, encoding: Encoding, x: Floats, targets: Floats | None = None) -> "Domain":
        fills = np.array([column.fill or 0.0 for column in encoding.columns])
        low, high = np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)
        box = Box(np.where(np.isnan(low), fills, low), np.where(np.isnan(high), fills, high))
        outputs = None if targets is None else Box(targets.min(axis=0), targets.max(axis=0))
        return cls(box, Mixture.fit(encoding.unscaled(x)), len(x), outputs)
