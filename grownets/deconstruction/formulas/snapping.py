"""Moving constants to simple values by Optimal Brain Surgeon (Hassibi and Stork 1993)."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from grownets.deconstruction.formulas.fitting import Fit, whitener
from grownets.deconstruction.formulas.tapes import EXPONENT
from grownets.deconstruction.formulas.trees import Tree, enlarged, normal_form


class Snapper:
    """Pins a fit's constants one at a time, and moves the others to make up for it."""

    def __init__(self, fit: Fit) -> None:
        self.constants = fit.constants.copy()
        self.pinned: list[int] = []
        self.rise = 0.0
        """In the loss, by the quadratic model."""
        self._free = fit.free
        self._index = {position: at for at, position in enumerate(fit.free.tolist())}
        factor = whitener(fit.gram, len(fit.free))
        # A constant that has no effect has no finite variance.
        factor = factor.clip(-1e100, 1e100)
        self._inverse = factor.T @ factor

    def reach(self, position: int, rise: float) -> float:
        """How far a constant can move before the loss rises by so much."""
        at = self._index[position]
        return math.sqrt(max(float(self._inverse[at, at]), 0.0) * rise)

    def pin(self, position: int, value: float) -> None:
        at = self._index[position]
        covariances = self._inverse[at].copy()
        if covariances[at] > 0:
            move = value - self.constants[position]
            self.rise += move * move / covariances[at]
            self.constants[self._free] += covariances * (move / covariances[at])
            self._inverse -= np.outer(covariances, covariances / covariances[at])
        self._inverse[at] = 0.0
        self._inverse[:, at] = 0.0
        self.constants[position] = value
        self.pinned.append(position)

    def round(
        self, positions: Iterable[int], rise: float, simple: Callable[[float, float], float | None]
    ) -> None:
        """Pin each constant in turn to `simple(value, reach)`."""
        for position in positions:
            new = simple(float(self.constants[position]), self.reach(position, rise))
            if new is not None:
                self.pin(position, new)

    def snap(
        self, positions: Iterable[int], rise: float, simple: Callable[[float, float], float | None]
    ) -> None:
        """Pin each constant for which `simple(value, reach)` gives a value, the cheapest first."""
        left = [position for position in positions if position not in self.pinned]
        while left:
            options = []
            for position in left:
                value = float(self.constants[position])
                reach = self.reach(position, rise)
                new = simple(value, reach)
                if new is not None and abs(new - value) <= reach:
                    options.append((abs(new - value) / (reach or 1.0), position, new))
            if not options:
                return
            _, position, new = min(options)
            self.pin(position, new)
            left.remove(position)


def snap_exponents(fit: Fit, rise: float) -> Tree:
    """The tree with whole or half exponents, wherever one adds less than `rise` to the loss."""
    snapper = Snapper(fit)
    exponents = fit.tape.positions(EXPONENT)
    snapper.snap(exponents, rise, lambda value, _: float(round(value)))
    snapper.snap(exponents, rise, lambda value, _: round(2 * value) / 2)
    return normal_form(enlarged(fit.tape.tree, snapper.constants, 0))
