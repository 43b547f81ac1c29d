"""The inputs over which a network is to be matched, and samples of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.data.metrics import score
from grownets.data.problem import Problem
from grownets.models.box import Box
from grownets.models.domain import Domain
from grownets.models.encoding import GAP, Encoding
from grownets.models.model import Model
from grownets.models.network import Network

# In standard deviations. The wide tenth keeps a fit tame in the space between the rows.
_JITTERS, _JITTER_SHARES = (0.1, 0.3), (0.9, 0.1)
_SWAP_SHARE = 0.02
# Enough to show the outputs' usual range. A large network takes seconds over a large table.
_MAX_ROWS_EVALUATED = 2000


@dataclass(frozen=True)
class Region:
    """Samples lie near `rows` if those are at hand, else in the mixture, else all over the box."""

    encoding: Encoding
    domain: Domain
    rows: Floats | None = None

    @classmethod
    def of(cls, network: Network, domain: Any) -> "Region":
        """From a Box, rows, a Problem, or None for the network's own domain."""
        if isinstance(domain, Box):
            if len(domain) != network.inputs:
                raise InputError(f"the box has {len(domain)} ranges for {network.inputs} inputs")
            return cls(network.encoding, Domain(domain))
        if domain is None:
            if network.domain is None:
                raise InputError(
                    "this network has no domain: give --box or --data (domain= in Python)"
                )
            return cls(network.encoding, network.domain)
        problem = domain.without_test_rows() if isinstance(domain, Problem) else None
        rows = network.matrix(domain) if problem is None else problem.x_for(network)
        if not len(rows):
            raise InputError("the domain has no rows")
        if not np.isfinite(rows).all():
            network(rows[~np.isfinite(rows).all(axis=1)])  # It refuses what it cannot fill in.
        if problem is not None and problem.target == network.target:
            outputs = problem.targets
        else:
            outputs = network(rows[:: 1 + len(rows) // _MAX_ROWS_EVALUATED])
        limits = None if network.gives_probabilities else outputs
        return cls(network.encoding, Domain.of_rows(network.encoding, rows, limits), rows)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, inputs) in the user's units, inside the box."""
        anywhere = self._across_box(count, rng)
        if self.rows is not None:
            x = self._near_rows(self.rows, count, rng)
        elif self.domain.mixture is not None:
            x = self._decode(self.domain.mixture.sample(count, rng))
        else:
            return anywhere
        # Swapping a few levels shows the fit combinations that the rows happen to lack.
        discrete = self.encoding.is_category | [each.two_valued for each in self.encoding.columns]
        swapped = discrete & (rng.random(x.shape) < _SWAP_SHARE)
        for index, column in enumerate(self.encoding.columns):
            if column.two_valued:
                low, high = self.domain.box.low[index], self.domain.box.high[index]
                x[:, index] = np.where(x[:, index] > (low + high) / 2, high, low)
                anywhere[:, index] = rng.choice([low, high], count)
        held = np.where(swapped, anywhere, x).clip(self.domain.box.low, self.domain.box.high)
        return np.asarray(held)

    def _across_box(self, count: int, rng: np.random.Generator) -> Floats:
        low, high = self.domain.box.low, self.domain.box.high
        shares = rng.random((count, len(low)))
        # Polynomials err most at the edges, so half of the points crowd there.
        shares[::2] = (1 - np.cos(np.pi * shares[::2])) / 2
        x: Floats = low + shares * (high - low)
        for index, column in enumerate(self.encoding.columns):
            if column.levels is not None:
                levels = [k for k in column.seen if k == GAP or low[index] <= k <= high[index]]
                drawn = rng.choice(levels or [low[index]], count)
                x[:, index] = np.where(drawn == GAP, np.nan, drawn)
            elif column.logged and low[index] > 0:
                x[:, index] = low[index] * (high[index] / low[index]) ** shares[:, index]
        return np.asarray(x.clip(low, high))

    def _near_rows(self, rows: Floats, count: int, rng: np.random.Generator) -> Floats:
        features = self.encoding.unscaled(rows)
        chosen = np.resize(rng.permutation(len(rows)), count)
        jitter = rng.choice(_JITTERS, (count, 1), p=_JITTER_SHARES) * features.std(axis=0)
        return self._decode(features[chosen] + jitter * rng.standard_normal(jitter.shape))

    def _decode(self, features: Floats) -> Floats:
        """Unscaled features as columns. A category takes the level whose feature is largest."""
        x = np.zeros((len(features), len(self.encoding.columns)))
        owners = np.array([feature.column for feature in self.encoding.features])
        for index, column in enumerate(self.encoding.columns):
            own = features[:, owners == index]
            if column.levels is None:
                x[:, index] = np.exp(own[:, 0]) if column.logged else own[:, 0]
            elif column.seen:
                levels = np.array(column.seen)[own.argmax(axis=1)]
                x[:, index] = np.where(levels == GAP, np.nan, levels)
        return x


def finite_outputs(network: Network, x: Floats) -> Floats:
    outputs = network(x)
    if not np.isfinite(outputs).all():
        raise InputError("the network overflows or is undefined in part of this domain")
    return outputs


def fidelity(network: Network, copy: Model, x: Floats) -> float:
    """R² of the copy against the network on x, or the share of equal labels."""
    return score(network(x), copy(x), network.gives_probabilities)


def check_network(model: object) -> None:
    if not isinstance(model, Network):
        raise InputError(f"expected a network, not a {type(model).__name__.lower()}")
