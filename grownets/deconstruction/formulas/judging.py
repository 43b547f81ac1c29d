"""Fits many formulas in one call, and measures how far each can be trusted on new rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel, summing_kernel
from grownets.deconstruction.formulas import kernels
from grownets.deconstruction.formulas.fitting import TOLERANCE, Fit, Sample
from grownets.deconstruction.formulas.tapes import Tape

# A mean over so many has a sampling error of about a twentieth of their spread.
_PROBES = 512
# Of a probe's columns, about so many come from another row.
_SWAPS = 1.0
# A row that is left out counts for at most so many mean losses, or ten standard deviations. Where
# one row fixes a constant, the estimate divides by nearly 0.
_LARGEST_NOISE = 100.0


class Verdict(NamedTuple):
    """Only a fit that gets below its bar has residuals, a leverage and an optimism."""

    fit: Fit
    residuals: Floats
    """In the first rows."""
    leverage: float
    """The variance of the prediction at the probes, in units of the noise over the rows.

    On the fitted rows it is the number of parameters, as in Akaike's criterion. It is far more if
    a term shoots up between the rows, or rests on a few of them (Chapelle et al. 2002).
    """
    optimism: float
    """The leave-one-out loss less the loss. It takes back what a term gains on one odd row."""
    work: float


class Judge:
    """What formulas are scored on. `rows` is how many independent rows the sample has."""

    def __init__(self, sample: Sample, rows: float, rng: np.random.Generator) -> None:
        self.sample = sample
        self.rows = rows
        self._probes = _make_probes(sample, rng)

    def batch(self, tapes: Sequence[Tape], bars: Sequence[float], passes: int) -> "PendingFits":
        sample = self.sample
        sizes = [(len(tape.code), len(tape.values), tape.parameters) for tape in tapes]
        starts = [list(accumulate(each, initial=0)) for each in zip(*sizes, strict=True)]
        constants = np.concatenate([tape.values for tape in tapes])
        width = max(tape.parameters for tape in tapes) + kernels.GRAM_PADDING
        grams = np.zeros((len(tapes), width, width))
        outcomes = np.zeros((len(tapes), 4))
        residuals = np.zeros((len(tapes), sample.blocks[0].shape[-1]))
        run = partial(
            _fit_each,
            np.concatenate([tape.code for tape in tapes]),
            constants,
            np.concatenate([tape.free for tape in tapes]),
            np.array(starts),
            np.array([0 if sample.logistic else tape.linear for tape in tapes]),
            np.array(bars),
            passes,
            sample.blocks,
            self._probes.blocks,
            sample.limits,
            sample.logistic,
            grams,
            outcomes,
            residuals,
        )

        def verdicts() -> list[Verdict]:
            found = []
            for at, (loss, made, leverage, optimism) in enumerate(outcomes.tolist()):
                tape = tapes[at]
                fitted = constants[starts[1][at] : starts[1][at + 1]]
                # In about nanoseconds.
                per_row = 0.6 * len(tape.code) + 0.03 * tape.parameters**2 + 5 * sample.logistic
                rows = made * len(sample) + (_PROBES + len(sample) if loss < bars[at] else 0)
                work = 20_000 + rows * per_row
                fit = Fit(tape, fitted, loss, tape.free, grams[at])
                found.append(Verdict(fit, residuals[at], leverage, optimism, work))
            return found

        return PendingFits(run, verdicts)


class PendingFits(NamedTuple):
    run: Callable[[], None]
    """Makes the fits. It is one long call without the GIL, so it suits another thread."""
    verdicts: Callable[[], list[Verdict]]


def _make_probes(sample: Sample, rng: np.random.Generator) -> Sample:
    """Rows of the sample with a few values swapped: combinations that a new row might have."""
    odds = sample.weights / sample.weights.sum()
    probes = sample.take(rng.choice(len(sample), _PROBES, p=odds))
    others = np.take_along_axis(sample.x, rng.integers(len(sample), size=probes.x.shape), axis=1)
    is_swapped = rng.random(others.shape) * len(others) < _SWAPS
    x = np.where(is_swapped, others, probes.x)
    # A few lie at the edges of the box, so that a pole just beyond it shows.
    for at, ends in enumerate(sample.limits):
        x[at, 2 * at : 2 * at + 2] = ends
    # Drawn by weight and weighed equally, but for the weights that relative error gives.
    return replace(probes, x=x, weights=np.ones(_PROBES))


@kernel
def _fit_each(
    codes: Ints,
    all_constants: Floats,
    all_free: Ints,
    starts: Ints,
    linear: Ints,
    bars: Floats,
    passes: int,
    rows: tuple[Floats, Floats],
    probes: tuple[Floats, Floats],
    limits: Floats,
    logistic: bool,
    grams: Floats,
    outcomes: Floats,
    residuals: Floats,
) -> None:
    """The formulas lie end to end. Each has a row of outcomes: loss, passes, leverage, optimism."""
    x, targets = rows
    for at in range(len(bars)):
        code = codes[starts[0, at] : starts[0, at + 1]]
        constants = all_constants[starts[1, at] : starts[1, at + 1]]
        free = all_free[starts[2, at] : starts[2, at + 1]]
        gram = grams[at]
        loss, made = kernels.levenberg_marquardt(
            code, constants, free, linear[at], x, targets, limits, logistic, passes, TOLERANCE,
            bars[at], 1.0, gram,
        )  # fmt: skip
        outcomes[at, 0] = loss
        outcomes[at, 1] = made
        if not loss < bars[at]:
            continue
        spread = np.zeros(gram.shape)
        kernels.levenberg_marquardt(
            code, constants, free, 0, probes[0], probes[1], limits, logistic, 1, 0.0, math.inf,
            1.0, spread,
        )  # fmt: skip
        inverse_root = np.zeros((len(free), len(free)))
        kernels.invert_root(gram, inverse_root)
        for k in range(len(free)):
            for i in range(k + 1):
                for j in range(k + 1):
                    outcomes[at, 2] += inverse_root[k, i] * spread[i, j] * inverse_root[k, j]
        block = x.shape[3]
        values = np.empty((len(code), block))
        slopes = np.empty((len(code), block))
        jacobian = np.empty((len(constants), block))
        errors = np.empty((3, block))
        limit = _LARGEST_NOISE * loss / (len(x) * block)
        for part in range(len(x) - 1, -1, -1):
            kernels.sweep(code, constants, x[part], values, slopes, jacobian)
            kernels.residuals(values[len(code) - 1], targets[part], logistic, errors)
            outcomes[at, 3] += _optimism(jacobian, free, inverse_root, errors, limit)
        for row in range(block):
            residuals[at, row] = errors[0, row]


@summing_kernel
def _optimism(
    jacobian: Floats, free: Ints, inverse_root: Floats, errors: Floats, limit: float
) -> float:
    """How much more a block's rows would lose, each if it were left out, up to a limit for each."""
    rows = errors.shape[1]
    work = np.zeros((2, rows))
    for k in range(len(free)):
        for row in range(rows):
            work[0, row] = 0.0
        for i in range(k + 1):
            factor = inverse_root[k, i]
            position = free[i]
            for row in range(rows):
                work[0, row] += factor * jacobian[position, row]
        for row in range(rows):
            work[1, row] += work[0, row] * work[0, row]
    total = 0.0
    for row in range(rows):
        rest = max(1 - work[1, row] * errors[1, row] * errors[1, row], 1e-6)
        total += min(errors[0, row] * errors[0, row] * (1 / (rest * rest) - 1), limit)
    return total
