"""A constant for each level of a category that has too many levels to search through."""

from collections.abc import Collection

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.digits import round_to_digits
from grownets.deconstruction.formulas.fitting import Sample


class LevelEffects:
    """Random effects: each level's mean residual, shrunk by empirical Bayes.

    `levels` has, for each category, each row's feature, or -1.
    """

    def __init__(self, levels: list[Ints], features: int, spread: float) -> None:
        self._levels = levels
        self._spread = spread
        self.effects = np.zeros(features + 1)
        """Of each feature, on the scaled target. The last is for rows with no level."""
        self._gains = np.zeros(features + 1)

    def offsets(self, kept: Collection[int] | None = None) -> Floats | float:
        """Each row's sum of effects, or of those in `kept`."""
        effects = self.effects
        if kept is not None:
            effects = np.where(np.isin(np.arange(len(effects)), list(kept)), effects, 0.0)
        return sum((effects[level] for level in self._levels), 0.0)

    def ranked(self) -> list[int]:
        """The levels whose effect exceeds its standard error, the most useful first."""
        order = np.argsort(-self._gains, kind="stable")
        return [at for at in order.tolist() if self._gains[at] > 0]

    def update(self, sample: Sample, scores: Floats) -> None:
        """One Newton step for each category. `scores` is a formula's value in the sample's rows."""
        size = len(self.effects)
        for level in self._levels:
            slots = level % size
            residual, roots, losses = sample.residuals(scores + self.offsets())
            precisions = np.bincount(slots, roots**2, size)
            precisions[-1] = 0.0
            seen = np.flatnonzero(precisions > 0)
            steps = np.bincount(slots, residual * roots, size)[seen] / precisions[seen]
            means = self.effects[seen] + steps
            means -= np.average(means, weights=precisions[seen])
            within = max(losses.sum() - precisions[seen] @ steps**2, 0.0)
            noise = 1 / len(sample) if sample.logistic else within / max(len(sample) - len(seen), 1)
            if len(seen) > 0.8 * len(sample) and not sample.logistic:
                noise = losses.sum() / len(sample)  # Most levels have one row, as a name has.
            errors = noise / precisions[seen] + 1e-24
            # The moment estimate of DerSimonian and Laird (1986), less two standard errors.
            excess = np.sum(means**2 / errors) - len(seen) - 2 * np.sqrt(2 * len(seen))
            variance = max(excess, 0.0) / np.sum(1 / errors)
            effects = means * variance / (variance + errors)
            # To a tenth of the standard error, in the user's units.
            units = 10 ** np.floor(np.log10(0.3 * np.sqrt(errors) * self._spread))
            self.effects[seen] = np.round(effects * self._spread / units) * units / self._spread
            is_clear = effects**2 > errors / 2
            self._gains[seen] = np.where(is_clear, precisions[seen] * effects**2, 0.0)

    def coefficient(self, feature: int) -> float:
        """In the user's units."""
        return round_to_digits(self.effects[feature] * self._spread, 12)
