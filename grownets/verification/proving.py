"""`prove`: the worst error of a formula, from below by search and from above by proof."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_number
from grownets._util.interrupts import Deadline, clock, time_limit
from grownets._util.threads import serial_blas
from grownets.data.region import Region, check_network, finite_outputs
from grownets.models.activations.ranges import TINY
from grownets.models.network import Network
from grownets.models.polynomial import Error, Polynomial
from grownets.verification.branch_and_bound import Frontier
from grownets.verification.cells import first_cells
from grownets.verification.layers import Layers
from grownets.verification.links import with_link_exposed
from grownets.verification.space import Space, affordable
from grownets.verification.tolerances import Tolerance, resolve

Progress = Callable[[str], None]

CLOSE = 1.2
"""A bound within this factor of the worst error seen is not refined."""

_SAMPLES = 4096
_MAX_NUMBERS_HELD = 30_000_000
# Once the tolerance is proven, this many more cells may go to bringing the bound close.
_SPARE_CELLS = 50_000
# Whoever pressed Ctrl-C would rather wait this long than get no bound.
_SECONDS_AFTER_CTRL_C = 2.0
_NEGLIGIBLE = 1e-8
# A little of the tolerance is left for the rounding of exported code.
_ROOMY = 0.998


def prove(
    network: Network,
    formula: Polynomial,
    domain: Any = None,
    *,
    tolerance: Tolerance | None = None,
    seconds: float = 60.0,
    progress: Progress | None = None,
) -> Error:
    """Bound |network(x) − formula(x)| over a Box: by default the formula's, else the network's.

    It refines until the bound is within `tolerance`, or close to the worst error seen, or until
    `seconds` have passed or Ctrl-C is pressed. The bound is true whenever it stops. `progress` is
    given lines of text.
    """
    check_network(network)
    _check_pair(network, formula)
    check_number("seconds", seconds)
    if domain is None and formula.domain is not None:
        domain = formula.domain.box
    with time_limit(seconds) as deadline, serial_blas():
        box = Region.of(network, domain).domain.box
        space = Space(network.encoding, box, {*network.used_features, *formula.used_features})
        limits = None if tolerance is None else resolve(tolerance, network, space)
        proof = Proof(with_link_exposed(network), formula, space, limits)
        proof.run(deadline, progress)
    return proof.error


class Proof:
    """Branch and bound over all pieces. It takes over the work of `earlier` on unchanged ones."""

    def __init__(
        self,
        network: Network,
        formula: Polynomial,
        space: Space,
        tolerance: Floats | None,
        earlier: "Proof | None" = None,
    ) -> None:
        self._network, self._formula, self._space = network, formula, space
        self._tolerance = tolerance
        self._layers: Layers = earlier._layers if earlier else Layers(network, space.free)
        known = {each.piece: each for each in earlier._frontiers} if earlier else {}
        self._frontiers: list[Frontier] = [
            known.get(piece)
            or Frontier(self._layers, network.link, formula, space, piece, (low, high))
            for piece, low, high in first_cells(formula, space)
        ]
        self.seen = np.zeros(network.outputs)
        self.worst = np.tile(space.low, (network.outputs, 1))
        """For each output, the point where `seen` was found."""
        rng = np.random.default_rng(0)
        points = space.sample(space.low, space.high, affordable(network, _SAMPLES), rng)
        corners = space.low, space.high
        space.peaks(self._try, points, self._try(points), corners, rng, affordable(network))
        # No cell's bound can fall below the allowance for rounding.
        first = self._frontiers[0]
        probes = space.sample(*first.corners, min(16, first.chunk), rng)
        allowance = np.median(np.abs(first.at_points(probes) - self._try(probes)), axis=0)
        self._grain = 4 * np.nan_to_num(allowance, posinf=0.0) + TINY
        self._negligible = _NEGLIGIBLE * np.ptp(network(space.rows(points)), axis=0)

    @property
    def refuted(self) -> bool:
        return self._tolerance is not None and bool((self.seen > self._tolerance).any())

    @property
    def cells(self) -> int:
        return sum(each.cells for each in self._frontiers)

    @property
    def bound(self) -> Floats:
        return np.asarray(np.max([each.bound for each in self._frontiers], axis=0))

    def run(
        self, deadline: Deadline, progress: Progress | None, until_refuted: bool = False
    ) -> None:
        # Without its first cells a proof has no bound at all, so they get a moment in any case.
        first_deadline = deadline
        if deadline.passed:
            extra = _SECONDS_AFTER_CTRL_C if deadline.interrupted else 0.0
            first_deadline = Deadline(clock.now() + extra)
        for frontier in self._frontiers:
            # Once refuted, cells close above the tolerance, which a later proof could not undo.
            if until_refuted and self.refuted:
                return
            if not frontier.cells:
                frontier.refine(*self._goals(), first_deadline, self._note)
        most_cells = math.inf
        while not deadline.passed and self.cells < most_cells:
            if until_refuted and self.refuted:
                return
            goal, enough = self._goals()
            if all((each.open_bound <= goal).all() for each in self._frontiers):
                most_cells, goal = min(most_cells, 2 * self.cells + _SPARE_CELLS), enough
            worst = max(self._frontiers, key=lambda each: (each.open_bound / goal).max())
            held = sum(each.numbers_held for each in self._frontiers)
            if (worst.open_bound <= goal).all() or held > _MAX_NUMBERS_HELD:
                return
            worst.refine(goal, enough, deadline, self._note)
            if progress is not None:
                at = (self.bound / goal).argmax()
                progress(
                    f"proving: bound {self.bound[at]:.4g}, goal {goal[at]:.4g}, "
                    f"{self.cells:,} cells"
                )

    @property
    def error(self) -> Error:
        bound, tolerance = self.bound, self._tolerance
        if (bound < self.seen).any():
            raise ArithmeticError(
                f"an error of {self.seen} was seen above the bound {bound}: this platform's "
                "arithmetic is less exact than the proof assumes"
            )

        def of(outputs: slice) -> Error:
            proven = float(bound[outputs].max())
            return Error(
                seen=float(self.seen[outputs].max()),
                proven=proven if math.isfinite(proven) else None,
                met=None if tolerance is None else bool((bound <= tolerance)[outputs].all()),
                tolerance=None if tolerance is None else float(tolerance[outputs].max()),
            )

        each = tuple(of(slice(k, k + 1)) for k in range(len(bound)))
        subject = self._formula.fingerprint
        return replace(of(slice(None)), by_output=each, box=self._space.box, subject=subject)

    def _goals(self) -> tuple[Floats, Floats]:
        """The bound that must be reached, and the one that is not worth bettering."""
        close = CLOSE * self.seen + self._grain + self._negligible
        if self._tolerance is None:
            return close, close
        goal = np.where(self.seen < _ROOMY**2 * self._tolerance, _ROOMY, 1.0) * self._tolerance
        goal = np.where(self.seen > self._tolerance, close, goal)
        goal = np.where(self._tolerance < self._grain, close, goal)
        return goal, np.minimum(goal, close)

    def _note(self, points: Floats) -> None:
        self._try(points)

    def _try(self, points: Floats) -> Floats:
        x = self._space.rows(points)
        errors: Floats = np.abs(finite_outputs(self._network, x) - self._formula(x))
        if not np.isfinite(errors).all():
            raise InputError("the formula overflows or is undefined in part of this box")
        higher = errors.max(axis=0) > self.seen
        self.worst[higher] = points[errors.argmax(axis=0)[higher]]
        self.seen = np.maximum(self.seen, errors.max(axis=0))
        return errors


def _check_pair(network: Network, formula: object) -> None:
    if not isinstance(formula, Polynomial):
        raise InputError(f"expected a polynomial, not a {type(formula).__name__.lower()}")
    if (formula.inputs, formula.outputs) != (network.inputs, network.outputs):
        raise InputError(
            f"the network has {network.inputs} inputs and {network.outputs} outputs, but the "
            f"formula has {formula.inputs} and {formula.outputs}"
        )
    for ours, theirs in zip(network.encoding.columns, formula.encoding.columns, strict=True):
        fills_differ = None not in (ours.fill, theirs.fill) and ours.fill != theirs.fill
        if fills_differ or any(
            getattr(ours, field) != getattr(theirs, field) for field in ("levels", "seen", "logged")
        ):
            raise InputError(
                f"the network and the formula read column {ours.name!r} differently: a proof "
                "needs the same levels, logs and fill-ins in both"
            )
