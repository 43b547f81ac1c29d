"""The mean and covariance of a domain's unscaled features."""

from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.box import Box
from grownets.models.domain import Domain, Mixture
from grownets.models.encoding import Encoding


class Moments(NamedTuple):
    """The covariance is `axes.T @ axes + diag(rest**2)`, which stays small for a wide table."""

    mean: Floats
    axes: Floats
    rest: Floats

    @classmethod
    def of(cls, encoding: Encoding, domain: Domain) -> "Moments":
        if domain.mixture is None:
            return _of_box(encoding, domain.box)
        return _of_mixture(domain.mixture)

    def spread_of(self, slopes: Floats) -> Floats:
        """The standard deviation of each weighted sum, for slopes as (features, sums)."""
        parts = np.vstack([self.axes @ slopes, self.rest[:, None] * slopes])
        return np.asarray(np.linalg.norm(parts, axis=0))


def _of_mixture(mixture: Mixture) -> Moments:
    between = (mixture.means - mixture.mean)[:, None]
    axes = np.sqrt(mixture.shares)[:, None, None] * np.hstack([mixture.axes, between])
    return Moments(mixture.mean, np.vstack(list(axes)), np.sqrt(mixture.shares @ mixture.rest**2))


def _of_box(encoding: Encoding, box: Box) -> Moments:
    """Each feature is uniform over its range, or over the values or levels that it can take."""
    low, high = encoding.unscaled(np.array([box.low, box.high]))
    mean = low / 2 + high / 2
    rest = np.abs(high - low) / np.sqrt(12)
    axes = [np.zeros((0, len(mean)))]
    owners = np.array([feature.column for feature in encoding.features])
    for index, column in enumerate(encoding.columns):
        own = owners == index
        if column.two_valued:
            rest[own] *= np.sqrt(3)
        elif column.levels is not None:
            levels = column.levels_within(box.low[index], box.high[index])
            count = max(len(levels), 1)
            mean[own] = np.isin(column.seen, levels) / count
            rest[own] = 0.0
            deviations = np.zeros((len(levels), len(mean)))
            deviations[:, own] = np.equal.outer(levels, column.seen) - mean[own]
            axes.append(deviations / np.sqrt(count))
    return Moments(mean, np.vstack(axes), rest)
