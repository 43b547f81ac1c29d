"""Checking a float32 export against its model, and choosing a way to write it that agrees."""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError
from grownets.exporters.conditioning import rewritings
from grownets.exporters.emulation import emulate, flushed
from grownets.exporters.precision import SINGLE
from grownets.exporters.sampling import checked_box, column_threshold, sample
from grownets.models import text
from grownets.models.box import Box
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial

TOLERANCE = 1e-3
"""The largest difference allowed, as a fraction of an output's range.

It is a tenth of what shows on a plot, which leaves room for unsampled rows and other compilers.
"""

# Ordinary rounding stays below this fraction of the range, and is not worth more operations.
_CLOSE_ENOUGH = 5e-5
# An output that barely moves is judged by this fraction of the size that it could have. With the
# tolerance, that allows about eight float32 steps of that size.
_MIN_RANGE = 1e-3
# Without a domain, an output this many times its spread shows that it or an input, such as a
# timestamp, has a large offset. Rounding may then take 0.4 of the spread: an output that float32
# holds constant is off by at least half of it.
_MAX_OFFSET = 0.4 / (TOLERANCE * _MIN_RANGE)
# About ten float32 steps of an input that is centred on its range.
_NUDGE = 1e-6
# A pole on the box's edge takes up to a third of the rows, because they crowd there.
_MAX_JUMP_FRACTION = 0.4
# Rows times links, where another model's parameter costs about ten links: under a second of work.
_WORK = 10**8
# The fewest rows still include 16 corners. A small model gets more, at no noticeable cost.
_MIN_ROWS = 256
_MAX_ROWS = 4096
# Rounding each column of a wide model in turn would take long, so only the coarsest are tried.
_COLUMNS_TRIED = 8


class Checked(NamedTuple):
    """What to write in place of a model."""

    model: Model
    """The model itself, or an equal one on centred and rescaled inputs."""
    difference: float
    """The largest difference seen between the float32 code and the model."""


def checked(model: Model, ending: str) -> Checked:
    """The cheapest way to write the model that agrees with it in float32.

    Raises an InputError that names the cause if there is none.
    """
    with np.errstate(all="ignore"):
        reference = _ReferenceRows(model)
        best = None
        least = math.inf
        overflow = None
        for candidate in chain([model], rewritings(model, reference.box)):
            try:
                y = emulate(candidate, reference.rounded, ending)
            except InputError as error:
                overflow = overflow or str(error)
                continue
            error_fraction = reference.fraction(y)
            # A longer rewriting must halve the error, since smaller gains are rounding noise.
            if error_fraction < least / 2 or error_fraction <= TOLERANCE < least:
                least = error_fraction
                best = Checked(candidate, float(np.abs(y - reference.y).max(initial=0)))
            if least <= _CLOSE_ENOUGH:
                break
        if best is not None and least <= TOLERANCE:
            return best
        cause = reference.input_fault() or reference.output_fault()
    if cause is None and best is None:
        cause = overflow or "a value on the way to the outputs does not fit in float32"
    if cause is None:
        cause = (
            "its arithmetic cancels or underflows even on centred and rescaled inputs, and would "
            f"be off by {_percent(least)} of an output's range"
        )
    if model.domain is None:
        cause += ". The model has no domain, so the inputs' ranges were inferred from its constants"
    raise InputError(f"float32 cannot compute this model: {cause}. C and ONNX can use float64")


class _ReferenceRows:
    """Rows, the model's outputs for them, and the range that a difference is measured by."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.box = checked_box(model)
        size = len(model.weight) if isinstance(model, Network) else 10 * model.parameters
        x = sample(model, self.box, min(max(_WORK // max(size, 1), _MIN_ROWS), _MAX_ROWS))
        if isinstance(model, Polynomial):
            _round_at_splits(model, x, self.box)
        y = model(x)
        # Where the model has no value, the code cannot differ from it.
        is_defined = np.isfinite(y).all(axis=1)
        x = x[is_defined]
        y = y[is_defined]
        is_kept = ~_at_jumps(model, x, y, self.box)
        self._x = x[is_kept]
        self.y = y[is_kept]
        self.rounded = self._x.astype(np.float32)
        self._ranges = _ranges(model, self.y)

    def fraction(self, y: ArrayLike) -> float:
        """The largest difference from the model, as a fraction of the output's range."""
        differences = np.abs(np.asarray(y) - self.y)
        fractions = np.where(differences == 0, 0.0, differences / self._ranges)
        return float(np.where(np.isnan(fractions), np.inf, fractions).max(initial=0))

    def input_fault(self) -> str | None:
        """Names the column whose rounding matters most, if rounding x alone does the harm."""
        rounded = flushed(self.rounded).astype(np.float64).clip(-SINGLE.largest, SINGLE.largest)
        effect = self.fraction(self._model(rounded))
        if effect <= TOLERANCE / 2:
            return None
        losses = np.nan_to_num(np.abs(rounded - self._x)).max(axis=0)
        losses = np.nan_to_num(losses / (self.box.high - self.box.low))
        effects = {}
        for index in np.argsort(-losses)[:_COLUMNS_TRIED].tolist():
            x = self._x.copy()
            x[:, index] = rounded[:, index]
            effects[index] = self.fraction(self._model(x))
        index = max(effects, key=effects.__getitem__)
        subject = f"column {self._model.columns[index]!r}"
        return _range_fault(subject, self.box.low[index], self.box.high[index], effect)

    def output_fault(self) -> str | None:
        """Names an output that float32 cannot hold, however it is computed."""
        for index, name in enumerate(self._model.target.output_names):
            y = self.y.copy()
            values = self.y[:, index]
            y[:, index] = flushed(values.astype(np.float32))
            effect = self.fraction(y)
            if effect > TOLERANCE / 2:
                return _range_fault(f"output {name!r}", values.min(), values.max(), effect)
        return None


def _ranges(model: Model, y: Floats) -> Floats:
    """For each row and output, the range that its difference is a fraction of."""
    if not len(y):
        return y
    spread = np.ptp(y, axis=0)
    size = np.abs(y).max(axis=0)
    # What is left of a constant after rounding in doubles is no range.
    natural = np.where(spread <= 1e-12 * size, size, 0.0)
    for index, activation in enumerate(model.link.activations):
        if model.link.softmax:
            natural[index] = 1.0
        elif activation.name == "tanh":
            natural[index] = max(natural[index], min(abs(activation.scale), size[index]))
        elif activation.function.flat_tails >= (1 if model.domain is None else 2):
            # One flat tail counts without a domain, since the guessed box may happen to lie in it.
            natural[index] = max(natural[index], abs(activation.scale))
    if model.domain is None and (not isinstance(model, Network) or _is_linear(model)):
        # The guessed box then has an arbitrary width, and so have the outputs.
        natural = np.maximum(natural, np.minimum(size, _MAX_OFFSET * spread))
    if model.domain is not None and model.domain.outputs is not None:
        targets = model.domain.outputs.high - model.domain.outputs.low
        natural = np.maximum(natural, np.where(targets > 0, targets, size))
        # Huge values in the box's empty corners must not excuse errors where the data lies.
        spread = np.minimum(spread, targets)
    ranges = np.maximum(spread, _MIN_RANGE * natural)
    return np.asarray(np.maximum(ranges, np.abs(y - np.median(y, axis=0))))


def _is_linear(network: Network) -> bool:
    return all(each.name == "identity" and not each.clips for each in network.activations)


def _at_jumps(model: Model, x: Floats, y: Floats, box: Box) -> Bools:
    """The rows at a pole or a step of the model, where any rounding changes the outputs.

    No row is marked if the model jumps at most of them.
    """
    steps = np.where(model.encoding.is_category, 0.0, _NUDGE * box.high - _NUDGE * box.low)
    # One direction may run along a pole, but hardly two.
    nudges = np.random.default_rng(0).standard_normal((2, *x.shape)) * steps
    changes = np.max([np.abs(model(x + nudge) - y) for nudge in (*nudges, *-nudges)], axis=0)
    jumps = np.zeros(len(x), dtype=bool)
    # Without the rows nearest a pole the range is smaller, and the next nearest stand out.
    while jumps.sum() <= _MAX_JUMP_FRACTION * len(x):
        rest = np.flatnonzero(~jumps)
        is_steady = (changes[rest] <= TOLERANCE * _ranges(model, y[rest])).all(axis=1)
        if is_steady.all():
            return jumps
        jumps[rest[~is_steady]] = True
    return np.zeros_like(jumps)


def _round_at_splits(polynomial: Polynomial, x: Floats, box: Box) -> None:
    """Round the cells of x that a caller's rounding would carry across a split.

    Pieces need not meet, so that jump is the model's own, unless the column is too coarse in
    float32 to place the split.
    """
    for split in polynomial.body.splits():
        test = column_threshold(polynomial.encoding, split)
        if test is None:
            continue
        index, threshold = test
        step = float(np.spacing(np.float32(abs(threshold))))
        if step <= TOLERANCE * (box.high[index] - box.low[index]):
            is_near = np.abs(x[:, index] - threshold) <= step
            x[is_near, index] = x[is_near, index].astype(np.float32)


def _range_fault(subject: str, low: float, high: float, effect: float) -> str:
    size = max(abs(low), abs(high))
    span = f"{subject} runs from {text.number(low)} to {text.number(high)}"
    if size > SINGLE.largest or size * TOLERANCE < SINGLE.smallest:
        return f"{span}, which does not fit in float32. Give it other units"
    step = float(np.spacing(np.float32(size)))
    return (
        f"{span}, where float32 has steps of {step:.3g}. That rounding alone moves an output by "
        f"{_percent(effect)} of its range. Subtract an offset from it before training"
    )


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.2g}%" if fraction < 0.99 else "all"
