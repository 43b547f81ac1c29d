"""The inputs over which a network is to be matched, and samples of them."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, keyword
from grownets._util.interrupts import out_of_time
from grownets.data.metrics import score
from grownets.data.problem import Problem, with_rows
from grownets.environments.game import Game
from grownets.models import sampling
from grownets.models.box import Box, check_covers
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.error import Error
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import refuse_recurrent

# Enough to show the outputs' usual range. A large network takes seconds over a large table.
_MAX_ROWS_EVALUATED = 2000
# Fidelity is measured on 10,000 points, in batches so that a time limit can end it.
_BATCHES = 10
_POINTS_A_BATCH = 1000

Fitted = TypeVar("Fitted", Formula, Polynomial)


@dataclass(frozen=True)
class Region:
    """Samples lie near `rows` if those are at hand, else in the mixture, else all over the box."""

    encoding: Encoding
    domain: Domain
    rows: Floats | None = None

    @classmethod
    def of(cls, network: Model, domain: Any) -> "Region":
        """From a Box, rows, a Problem, or None for the network's own domain."""
        if isinstance(domain, Box):
            check_covers(domain, network.inputs)
            return cls(network.encoding, Domain(domain))
        if domain is None:
            if network.domain is None:
                option = keyword("domain", flag="--box or --data")
                raise InputError(f"this {network.kind} has no domain: give {option}")
            return cls(network.encoding, network.domain)
        if _looks_like_ranges(domain, network.inputs):
            raise InputError(
                "a list is read as rows, but this one looks like a (low, high) for each input: "
                "give a Box(lows, highs), or the rows as an array"
            )
        is_problem = isinstance(domain, Problem | Game)
        problem = with_rows(domain).without_test_rows() if is_problem else None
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
        box = self.domain.box
        anywhere = sampling.edge_weighted_rows(self.encoding, box, count, rng)
        if self.rows is not None:
            x = sampling.jittered_rows(self.encoding, self.rows, count, rng)
        elif self.domain.mixture is not None:
            x = sampling.decode(self.encoding, self.domain.mixture.sample(count, rng))
        else:
            return anywhere
        return sampling.with_discrete_swaps(self.encoding, box, x, anywhere, rng)

    def measured(self, formula: Fitted, network: Network, rng: np.random.Generator) -> Fitted:
        """The formula with its fidelity and worst error on fresh points: fewer if time runs out."""
        pairs = []
        for _ in range(_BATCHES):
            fresh = self.sample(_POINTS_A_BATCH, rng)
            pairs.append((finite_outputs(network, fresh), formula(fresh)))
            if out_of_time():
                break
        expected, given = map(np.vstack, zip(*pairs, strict=True))
        return with_errors(formula, expected, given)


def _looks_like_ranges(domain: object, inputs: int) -> bool:
    """With two inputs such a list is also two valid rows, whose box is another one."""
    if not isinstance(domain, list | tuple) or len(domain) != inputs:
        return False
    pairs = all(isinstance(each, list | tuple) and len(each) == 2 for each in domain)
    return pairs and all(
        isinstance(low, Real) and isinstance(high, Real) and low < high for low, high in domain
    )


def with_errors(formula: Fitted, expected: Floats, given: Floats) -> Fitted:
    """The formula with the fidelity and the worst error of the outputs that it has `given`."""
    worst = np.abs(expected - given).max(axis=0).tolist()
    error = Error(max(worst), by_output=tuple(map(Error, worst)), subject=formula.fingerprint)
    return replace(
        formula, error=error, fidelity=score(expected, given, formula.gives_probabilities)
    )


def finite_outputs(model: Model, x: Floats) -> Floats:
    outputs = model(x)
    if not np.isfinite(outputs).all():
        raise InputError(f"the {model.kind} overflows or is undefined in part of this domain")
    return outputs


def fidelity(network: Network, copy: Model, x: Floats) -> float:
    """R² of the copy against the network on x, or the fraction of equal labels."""
    return score(network(x), copy(x), network.gives_probabilities)


def check_network(model: object) -> None:
    refuse_recurrent("flattening or deconstructing", model)
    if not isinstance(model, Network):
        hint = ": from_sklearn imports it" if hasattr(model, "get_params") else ""
        raise InputError(f"expected a network, not a {type(model).__name__.lower()}{hint}")
