"""The Gaussian that CMA-ES samples from, as immutable data around the library `cmaes`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from cmaes import CMA, SepCMA

from grownets._util.arrays import STORED, Floats, Vector, freeze

# A full covariance takes about n² evaluations to learn, and n³ work for each generation. Beyond
# this, only its diagonal is adapted (Ros and Hansen 2008).
_MAX_FULL_DIMENSIONS = 200
# Weights are of about size 1, so narrower steps change nothing, and wider ones have run away.
_MIN_WIDTH = 1e-9
_MAX_WIDTH = 1e6
# Far beyond what a run reaches, and small enough for the products of an update.
_MAX_MAGNITUDE = 1e50


def default_population(dimensions: int) -> int:
    """From Hansen (2016), The CMA evolution strategy: a tutorial."""
    return 4 + int(3 * math.log(dimensions))


@dataclass(frozen=True, eq=False)
class Distribution:
    __pydantic_config__ = STORED

    mean: Vector
    step_size: float
    covariance: Vector
    """The whole matrix, row by row, or else its diagonal."""
    step_path: Vector
    covariance_path: Vector
    updates: int = 0

    def __post_init__(self) -> None:
        for field in ("mean", "covariance", "step_path", "covariance_path"):
            freeze(self, field, 1)
        size = len(self.mean)
        vectors = self.mean, self.covariance, self.step_path, self.covariance_path
        sound = (
            0 < self.step_size < _MAX_MAGNITUDE
            and all(np.abs(each).max(initial=0) < _MAX_MAGNITUDE for each in vectors)
            and self.updates >= 0
            and len(self.covariance) == (size * size if _is_full(size) else size)
            and len(self.step_path) == len(self.covariance_path) == size > 0
        )
        if not sound:
            raise ValueError("the parts of the distribution do not fit together")

    @classmethod
    def around(cls, mean: Floats, step_size: float) -> "Distribution":
        size = len(mean)
        covariance = np.eye(size).ravel() if _is_full(size) else np.ones(size)
        return cls(mean, step_size, covariance, np.zeros(size), np.zeros(size))

    @property
    def is_spent(self) -> bool:
        """Whether it has shrunk to a point or run away."""
        return not _MIN_WIDTH < self.step_size * math.sqrt(self.covariance.max()) < _MAX_WIDTH

    def sample(self, count: int, seed: int) -> Floats:
        optimizer = self._optimizer(count, seed)
        return np.array([optimizer.ask() for _ in range(count)])

    def updated(self, samples: Floats, losses: Floats) -> "Distribution":
        optimizer = self._optimizer(len(samples), 0)
        optimizer.tell(list(zip(samples, losses.tolist(), strict=True)))
        return Distribution(
            optimizer._mean,
            float(optimizer._sigma),
            optimizer._C.ravel(),
            optimizer._p_sigma,
            optimizer._pc,
            self.updates + 1,
        )

    def _optimizer(self, population: int, seed: int) -> Any:
        """The library saves itself only by pickle, so its state is set and read by name."""
        kind = CMA if _is_full(len(self.mean)) else SepCMA
        optimizer = kind(self.mean.copy(), self.step_size, seed=seed, population_size=population)
        optimizer._C = self.covariance.reshape(optimizer._C.shape).copy()
        optimizer._p_sigma = self.step_path.copy()
        optimizer._pc = self.covariance_path.copy()
        optimizer._g = self.updates
        return optimizer


def _is_full(dimensions: int) -> bool:
    return dimensions <= _MAX_FULL_DIMENSIONS
