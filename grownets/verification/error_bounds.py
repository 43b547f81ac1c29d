"""From the Taylor models of two models' scores to a bound on the difference of their outputs.

Several arguments each give a bound, and the least of them counts.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import LINEAR, LOGISTIC, Activation
from grownets.models.activations.ranges import SLACK, TINY, magnitude
from grownets.models.box import Box
from grownets.models.link import Link
from grownets.verification.composing import activated
from grownets.verification.taylor_models import EPSILON, QuadraticBasis, TaylorModel

Interval = tuple[Floats, Floats]

_SOFTPLUS = Activation("softplus")


class CellBounds(NamedTuple):
    bound: Floats
    """(outputs, cells): the error bound."""
    branching_scores: Floats
    """(outputs, variables, cells): how much halving each variable might lower the bound."""
    worst: Floats
    """(outputs, variables, cells): an estimate of where in the cell the error is largest."""


def bound_difference(
    basis: QuadraticBasis,
    first: TaylorModel,
    second: TaylorModel,
    links: tuple[Link, Link],
    limits: tuple[Box | None, Box | None],
) -> CellBounds:
    """Bound |first − second|, after each has gone through its link and its output limits."""
    if links[0].softmax or links[1].softmax:
        first = _each_activated(basis, first, links[0].activations)
        second = _each_activated(basis, second, links[1].activations)
        found, first_range, second_range = _after_softmax(basis, first, second, links)
    else:
        pairs = zip(first.each(), second.each(), *(link.activations for link in links), strict=True)
        bounds, firsts, seconds = zip(*(_after_link(basis, *pair) for pair in pairs), strict=True)
        found = CellBounds(*map(np.concatenate, zip(*bounds, strict=True)))
        first_range = np.concatenate(firsts, axis=1)
        second_range = np.concatenate(seconds, axis=1)
    first_range = _clamped(first_range, limits[0])
    second_range = _clamped(second_range, limits[1])
    bound = found.bound
    for box, other in ((limits[0], second_range), (limits[1], first_range)):
        # A limit only brings a model nearer to the other, unless the other lies beyond it.
        if box is not None:
            beyond = np.maximum(other[1] - box.high[:, None], box.low[:, None] - other[0])
            bound = np.maximum(bound, beyond)
    by_ranges = np.maximum(first_range[1] - second_range[0], second_range[1] - first_range[0])
    bound = np.fmin(bound, by_ranges)
    bound = np.where(np.isnan(bound), np.inf, bound * (1 + SLACK) + TINY)
    return found._replace(bound=bound)


def outputs_of(
    basis: QuadraticBasis, scores: TaylorModel, link: Link, limits: Box | None
) -> TaylorModel:
    """The scores after the link and the limits."""
    outputs = _each_activated(basis, scores, link.activations)
    if link.softmax:
        outputs = _softmax(basis, outputs)
        rounding = _softmax_rounding(len(link.activations))
        outputs = outputs._replace(remainder=outputs.remainder + rounding)
    if limits is None:
        return outputs
    ends = zip(limits.low, limits.high, strict=True)
    clamps = [Activation("identity", low=low, high=high) for low, high in ends]
    return _each_activated(basis, outputs, clamps)


def _clamped(ends: Floats, limits: Box | None) -> Floats:
    return ends if limits is None else ends.clip(limits.low[:, None], limits.high[:, None])


def _each_activated(
    basis: QuadraticBasis, scores: TaylorModel, activations: Sequence[Activation]
) -> TaylorModel:
    pairs = zip(activations, scores.each(), strict=True)
    return TaylorModel.stacked(activated(activation, basis, score) for activation, score in pairs)


def _after_link(
    basis: QuadraticBasis,
    first: TaylorModel,
    second: TaylorModel,
    first_link: Activation,
    second_link: Activation,
) -> tuple[CellBounds, Floats, Floats]:
    """The bounds for one output, and the two models' ranges."""
    found = _direct(
        basis, activated(first_link, basis, first), activated(second_link, basis, second)
    )
    first_ends, second_ends = first.interval(), second.interval()
    if first_link == second_link == LINEAR:
        return found, np.array(first_ends), np.array(second_ends)
    first_range = ranges.value_range(first_link, *first_ends)
    second_range = ranges.value_range(second_link, *second_ends)
    if first_link == second_link:
        # The mean value theorem, which needs no small cell where the link is steep.
        slopes = ranges.derivative_range(first_link, 1, *_hull(first_ends, second_ends))
        steepest = magnitude(slopes)
        difference = first.minus(second)
        sizes = magnitude(_hull(first_range, second_range)) + abs(first_link.offset)
        bound = steepest * magnitude(difference.interval())
        bound += 2 * SLACK * (sizes + ranges.rounding_floor(first_link))
        branching = steepest[:, None] * difference.looseness(basis)
        branching += bound[:, None] * first.range_fractions() / 2
        found = _least(found, CellBounds(bound, branching, found.worst))
    return found, np.array(first_range), np.array(second_range)


def _after_softmax(
    basis: QuadraticBasis, first: TaylorModel, second: TaylorModel, links: tuple[Link, Link]
) -> tuple[CellBounds, Floats, Floats]:
    """A change d in the scores moves p[k] by the sum over j of p[k] p[j] (d[k] - d[j])."""
    first_has, second_has = links[0].softmax, links[1].softmax
    difference = first.minus(second)
    first_margins, second_margins = _margins(first), _margins(second)
    first_range = _probabilities(first_margins) if first_has else np.array(first.interval())
    second_range = _probabilities(second_margins) if second_has else np.array(second.interval())
    rounding = _softmax_rounding(len(difference.remainder))
    bound = np.full(difference.remainder.shape, np.inf)
    swing = np.abs(first.slopes - first.slopes.mean(axis=0)).max(axis=0)
    if first_has and second_has:
        highest = _probabilities(_hull(first_margins, second_margins))[1]
        # Two probabilities sum to at most 1, so their product is at most a quarter.
        products = np.minimum(highest[:, None] * highest, 0.25)
        bound = (products * magnitude(_margins(difference))).sum(axis=1) + rounding
        bound *= 1 + rounding
    else:
        swing += np.abs(difference.slopes).max(axis=0)
    branching = difference.looseness(basis).sum(axis=0) / 4 + np.fmin(bound, 1.0)[:, None] * swing
    # That bound stays loose however small the cell. The direct one closes in on the true error.
    direct = _direct(
        basis,
        _softmax(basis, first) if first_has else first,
        _softmax(basis, second) if second_has else second,
    )
    direct = direct._replace(bound=direct.bound + 2 * rounding)
    found = _least(CellBounds(bound, branching, difference.farthest()), direct)
    return found, first_range, second_range


def _direct(basis: QuadraticBasis, first: TaylorModel, second: TaylorModel) -> CellBounds:
    """Subtract the outputs' Taylor models, so that all they have in common cancels."""
    difference = first.minus(second)
    bound = magnitude(difference.interval())
    return CellBounds(bound, difference.looseness(basis), difference.farthest())


def _least(known: CellBounds, other: CellBounds) -> CellBounds:
    is_lower = other.bound < known.bound
    return CellBounds(
        np.where(is_lower, other.bound, known.bound),
        np.where(is_lower[:, None], other.branching_scores, known.branching_scores),
        np.where(is_lower[:, None], other.worst, known.worst),
    )


def _hull(first: Interval, second: Interval) -> Interval:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def _softmax(basis: QuadraticBasis, scores: TaylorModel) -> TaylorModel:
    """Each output is the sigmoid of its score less the log of the others' summed exponentials."""

    def log_sum_exp(a: TaylorModel, b: TaylorModel) -> TaylorModel:
        excess = activated(_SOFTPLUS, basis, b.minus(a))
        return a.minus(excess._replace(coefficients=-excess.coefficients))

    each = scores.each()
    if len(each) == 1:
        one = np.zeros_like(scores.coefficients)
        one[:, 0] = 1.0
        return TaylorModel(
            one, np.zeros_like(scores.remainder), np.zeros_like(scores.branching_scores)
        )
    before = list(accumulate(each[:-1], log_sum_exp))
    after = list(accumulate(each[:0:-1], log_sum_exp))[::-1]
    others = [after[0], *map(log_sum_exp, before[:-1], after[1:]), before[-1]]
    return activated(LOGISTIC, basis, scores.minus(TaylorModel.stacked(others)))


def _margins(scores: TaylorModel) -> Interval:
    """Limits (k, j, cells) on score j minus score k."""
    count = len(scores.remainder)
    intervals = np.array([scores.minus(score).interval() for score in scores.each()])
    intervals[np.arange(count), :, np.arange(count)] = 0.0
    return intervals[:, 0], intervals[:, 1]


def _probabilities(margins: Interval) -> Floats:
    """The least and the most that each softmax output can be."""
    least, most = (1 / np.exp(end).sum(axis=1) for end in reversed(margins))
    spare = _softmax_rounding(len(least))
    return np.array([least - spare, most + spare])


def _softmax_rounding(outputs: int) -> float:
    return 4 * SLACK + 4 * outputs * EPSILON
