"""Weight decay, and its re-estimation by the evidence (MacKay 1992).

With automatic relevance determination, the weights from each input have a decay of their own.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from grownets._util.arrays import Floats, Ints

# The evidence would run to 0 for exact values and separable classes, and to infinity for noise.
_MIN_DECAY = 1e-10
_MIN_DECAY_FOR_CLASSES = 3e-3
_MAX_DECAY = 1e5
# Empirical factors. `Decay.reestimated` says what each corrects.
_ADAPTIVE_FACTOR = 1.4
_RELEVANCE_PENALTY = 0.6
# A prior, worth this many weights, that keeps an unused input's decay finite.
_POOLING = 0.02


@dataclass(frozen=True, eq=False)
class Decay:
    """The penalty `rate`/2 times each squared weight. If it `learns`, the evidence moves it."""

    rate: float = 0.0
    learns: bool = False
    multiples: Floats | None = None
    """For relevance determination, each group's multiple of the rate. Input i has group i + 1."""
    effective_parameters: float = 0.0
    """As found at the last re-estimation, and 0 before the first."""
    selection_parameters: float = 0.0
    """The degrees of freedom that the groups gained by setting their own decays."""

    def fixed(self, factor: float = 1.0) -> "Decay":
        """This decay times `factor`, no longer learnt."""
        return Decay(self.rate * factor, False, self.multiples)

    def per_input(self, inputs: int) -> "Decay":
        """This decay, with relevance determination."""
        return replace(self, multiples=np.ones(inputs + 1))

    def reestimated(
        self,
        determined: Floats,
        squares: Floats,
        groups: Ints,
        nonlinear: bool,
        residuals: tuple[float, float] | None,
    ) -> "Decay":
        """One step toward the decay with the most evidence.

        `determined` is how far the data fixes each weight, and `squares` holds the squared weights.
        For regression, `residuals` is their sum of squares and their number.
        """
        effective = float(determined.sum())
        # A weight that steers a hidden unit, or was picked from many, fits more noise than others.
        if nonlinear or self.multiples is not None:
            effective *= _ADAPTIVE_FACTOR
        noise = 1.0
        least = _MIN_DECAY_FOR_CLASSES
        if residuals is not None:
            sum_of_squares, count = residuals
            noise = sum_of_squares / max(count - effective, 1.0)
            least = _MIN_DECAY

        def toward(precision: Floats | float, old: Floats | float) -> Floats:
            # Small rises keep an untrained network from being taken for noise and decayed away.
            return np.asarray(np.clip(noise * precision, old / 8, old * 2).clip(least, _MAX_DECAY))

        shared = max(float(determined.sum()), 1e-3) / max(float(squares.sum()), 1e-12)
        rate = float(toward(shared, self.rate))
        if self.multiples is None:
            return Decay(rate, True, None, effective)
        counts = np.bincount(groups, determined, len(self.multiples))
        sizes = np.bincount(groups, squares, len(self.multiples))
        # The evidence alone keeps a third of all useless inputs. The more inputs there are, the
        # further one must stand out from chance.
        penalty = _RELEVANCE_PENALTY * math.log(max(len(counts) - 1, 1)) / np.sqrt(counts.clip(1))
        own = (counts * (1 + penalty) + _POOLING) / (sizes + _POOLING / shared)
        own[0] = shared
        influence = (own > shared) * sizes / (sizes + _POOLING / shared)
        multiples = toward(own, self.rate * self.multiples) / rate
        return Decay(rate, True, multiples, effective, _selection(counts.clip(max=1), influence))


def initial_decay(inputs: int, hidden_units: int) -> Decay:
    """Where learning the decay begins.

    From too low, a wide table is memorised and then looks clean. From too high, hidden units die.
    """
    return Decay(0.5 if hidden_units else max(float(inputs), 1.0), learns=True)


def _selection(determined: Floats, influence: Floats) -> float:
    """The degrees of freedom that groups gain by setting their own decays, by Stein's lemma.

    Noise that swells a group also loosens it. `influence` is how far its size sets its decay.
    """
    shrunk = 1 - determined
    feedback = 2 * influence * shrunk
    return float(np.sum(determined * feedback / (1 + shrunk - feedback + 1e-12)))
