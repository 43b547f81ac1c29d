"""What every form is fitted to, when a tolerance is to be proven."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, keyword
from grownets.data.region import finite_outputs
from grownets.deconstruction.certified.exactness import MAX_EXACT_POINTS
from grownets.models.box import Box
from grownets.models.error import Decision
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.sampling import uniform_rows
from grownets.models.target import Target
from grownets.verification.proving import Progress, Proof
from grownets.verification.space import Space
from grownets.verification.tolerances import Tolerance, resolve

# Of an output's size, or of 1 if that is more. Sums in another order differ by about so much.
_EXACT = 1e-12
# A margin needs the scores' range only roughly.
_MARGIN_ROWS = 512


@dataclass(frozen=True)
class Goal:
    """A model within `tolerance` of the network all over the space."""

    network: Network
    space: Space
    tolerance: Floats
    """One for each output. With a decision it is one number, and bounds the regret."""
    exact_at: Floats
    """The points of the space where the model must equal the network. There may be none."""
    decision: Decision | None
    rng: np.random.Generator
    progress: Progress | None = None
    functions: Collection[str] | None = None
    """Those that a formula may use."""
    is_for_c: bool = False
    """Its C must have a bound too, which a formula's roots, quotients and sines may rule out."""
    margin: float = 0.0
    """With a decision, any action within this fraction of the scores' range of the best counts."""

    @classmethod
    def of(
        cls,
        network: Network,
        box: Box,
        tolerance: Tolerance,
        exact_at: Any = None,
        decision: Decision | None = None,
        seed: int = 0,
    ) -> "Goal":
        """From the arguments of `deconstruct`."""
        space = Space(network.encoding, box, network.used_features)
        points = space.encoding(_exact_rows(network, box, exact_at)).copy()
        limits = resolve(tolerance, network, space, decision=decision)
        return cls(network, space, limits, points, decision, np.random.default_rng(seed))

    @property
    def target(self) -> Target:
        """That of the model to be made."""
        own = self.network.target
        return own if self.decision is None else Target(own.output_names, decision=self.decision)

    def report(self, line: str) -> None:
        if self.progress is not None:
            self.progress(line)

    def proof(self, model: Model, earlier: Proof | None = None) -> Proof:
        """A proof of the model that has not run yet."""
        margin = 0.0
        if self.margin and self.decision is not None:
            x = uniform_rows(model.encoding, self.space.box, _MARGIN_ROWS, np.random.default_rng(0))
            margin = self.margin * float(np.nan_to_num(np.ptp(model(x)), posinf=0.0))
        return Proof(
            self.network,
            model,
            self.space,
            self.tolerance,
            earlier,
            decision=self.decision,
            margin=margin,
        )

    def is_exact(self, model: Model) -> bool:
        """Whether the model gives the network's outputs, or a best action, at the exact points."""
        if not len(self.exact_at):
            return True
        x = self.space.rows(self.exact_at)
        expected, given = finite_outputs(self.network, x), model(x)
        if self.decision is not None:
            chosen = expected[np.arange(len(x)), model.target.decode(given)]
            return bool((chosen == getattr(expected, self.decision)(axis=1)).all())
        return bool((np.abs(given - expected) <= _EXACT * np.maximum(np.abs(expected), 1)).all())


def _exact_rows(network: Network, box: Box, exact_at: Any) -> Floats:
    name = keyword("exact_at")
    if exact_at is None:
        return np.empty((0, network.inputs))
    try:
        rows = network.matrix(exact_at)
    except InputError as error:
        raise InputError(
            f"{name} must be a list of points, each with {network.inputs} values: {error}"
        ) from error
    if len(rows) > MAX_EXACT_POINTS:
        raise InputError(f"{name} takes at most {MAX_EXACT_POINTS} points, not {len(rows):,}")
    is_inside = ((box.low <= rows) & (rows <= box.high)).all(axis=1)
    if not is_inside.all():
        raise InputError(f"{name} has a point outside the box: {rows[~is_inside][0].tolist()}")
    return rows
