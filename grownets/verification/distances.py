"""From the forms of two models' scores to a bound on the gap between their outputs.

Several arguments each give a bound, and the least of them counts.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import LINEAR, LOGISTIC, Activation
from grownets.models.activations.ranges import SLACK, TINY
from grownets.models.box import Box
from grownets.models.link import Link
from grownets.verification.composing import activated, shares
from grownets.verification.taylor_models import EPSILON, Basis, Forms

Span = tuple[Floats, Floats]

_SOFTPLUS = Activation("softplus")


class Gap(NamedTuple):
    bound: Floats
    """(outputs, cells)"""
    blame: Floats
    """(outputs, variables, cells): how much halving each variable might lower the bound."""
    worst: Floats
    """(outputs, variables, cells): a guess at where in the cell the gap is widest."""


def gap(
    basis: Basis, network: Forms, formula: Forms, links: tuple[Link, Link], limits: Box | None
) -> Gap:
    """`links` are the network's and the formula's, and `limits` the formula's."""
    scores = [
        [forms.pick(slice(k, k + 1)) for k in range(len(forms.remainder))]
        for forms in (network, formula)
    ]
    if links[0].softmax or links[1].softmax:
        ours, theirs = [
            _joined(
                [
                    activated(kind, basis, own)
                    for kind, own in zip(link.activations, each, strict=True)
                ]
            )
            for link, each in zip(links, scores, strict=True)
        ]
        found, first, second = _after_softmax(basis, ours, theirs, links)
    else:
        pairs = zip(*scores, links[0].activations, links[1].activations, strict=True)
        gaps, firsts, seconds = zip(*(_after_link(basis, *pair) for pair in pairs), strict=True)
        found = Gap(*map(np.concatenate, zip(*gaps, strict=True)))
        first, second = np.concatenate(firsts, axis=1), np.concatenate(seconds, axis=1)
    bound = found.bound
    if limits is not None:
        # A limit only brings the formula nearer, unless the network itself lies beyond it.
        low, high = limits.low[:, None], limits.high[:, None]
        bound = np.maximum(bound, np.maximum(first[1] - high, low - first[0]))
        second = second.clip(low, high)
    bound = np.fmin(bound, np.maximum(first[1] - second[0], second[1] - first[0]))
    bound = np.where(np.isnan(bound), np.inf, bound * (1 + SLACK) + TINY)
    return found._replace(bound=bound)


def _after_link(
    basis: Basis, network: Forms, formula: Forms, first: Activation, second: Activation
) -> tuple[Gap, Floats, Floats]:
    """The gap for one output, and the two models' ranges."""
    apart = activated(first, basis, network).minus(activated(second, basis, formula))
    found = Gap(_largest(apart.span()), apart.looseness(basis), apart.farthest())
    spans = network.span(), formula.span()
    if first == second == LINEAR:
        return found, np.array(spans[0]), np.array(spans[1])
    values = ranges.value_range(first, *spans[0]), ranges.value_range(second, *spans[1])
    if first == second:
        # The mean value theorem, which needs no small cell where the link is steep.
        hull = np.minimum(spans[0][0], spans[1][0]), np.maximum(spans[0][1], spans[1][1])
        steepest = _largest(ranges.derivative_range(first, 1, *hull))
        scores = network.minus(formula)
        sizes = np.maximum(*map(_largest, values)) + abs(first.offset)
        bound = steepest * _largest(scores.span())
        bound += 2 * SLACK * (sizes + ranges.rounding_floor(first))
        blame = steepest[:, None] * scores.looseness(basis) + bound[:, None] * shares(network) / 2
        better = bound < found.bound
        found = Gap(
            np.where(better, bound, found.bound),
            np.where(better[:, None], blame, found.blame),
            found.worst,
        )
    return found, np.array(values[0]), np.array(values[1])


def _after_softmax(
    basis: Basis, network: Forms, formula: Forms, links: tuple[Link, Link]
) -> tuple[Gap, Floats, Floats]:
    """A change d in the scores moves p[k] by the sum over j of p[k] p[j] (d[k] - d[j])."""
    first_has, second_has = links[0].softmax, links[1].softmax
    apart, leads = network.minus(formula), (_leads(network), _leads(formula))
    first = _chances(leads[0]) if first_has else np.array(network.span())
    second = _chances(leads[1]) if second_has else np.array(formula.span())
    bound = np.full(apart.remainder.shape, np.inf)
    if first_has and second_has:
        hull = np.minimum(leads[0][0], leads[1][0]), np.maximum(leads[0][1], leads[1][1])
        likeliest = _chances(hull)[1]
        pairs = np.minimum(likeliest[:, None] * likeliest, 0.25)
        bound = (pairs * _largest(_leads(apart))).sum(axis=1) + _softmax_rounding(len(bound))
        bound *= 1 + _softmax_rounding(len(bound))
    loose = apart.looseness(basis).sum(axis=0)
    swing = np.abs(network.slopes - network.slopes.mean(axis=0)).max(axis=0)
    swing += np.abs(apart.slopes).max(axis=0) * (first_has != second_has)
    blame = loose / 4 + np.fmin(bound, 1.0)[:, None] * swing
    # That bound stays loose however small the cell. The outputs' own forms close in on the gap.
    ours, theirs = (
        _softmax(basis, scores) if link.softmax else scores
        for scores, link in zip((network, formula), links, strict=True)
    )
    outputs = ours.minus(theirs)
    direct = _largest(outputs.span()) + 2 * _softmax_rounding(len(bound))
    better = direct < bound
    blame = np.where(better[:, None], outputs.looseness(basis), blame)
    worst = np.where(better[:, None], outputs.farthest(), apart.farthest())
    return Gap(np.where(better, direct, bound), blame, worst), first, second


def _softmax(basis: Basis, scores: Forms) -> Forms:
    """Each output is the sigmoid of its score less the log of the others' summed exponentials."""

    def pooled(a: Forms, b: Forms) -> Forms:
        excess = activated(_SOFTPLUS, basis, b.minus(a))
        return a.minus(excess._replace(coefficients=-excess.coefficients))

    each = [scores.pick(slice(k, k + 1)) for k in range(len(scores.remainder))]
    if len(each) == 1:
        one = np.zeros_like(scores.coefficients)
        one[:, 0] = 1.0
        return Forms(one, np.zeros_like(scores.remainder), np.zeros_like(scores.blame))
    before = list(accumulate(each[:-1], pooled))
    after = list(accumulate(each[:0:-1], pooled))[::-1]
    others = [after[0], *map(pooled, before[:-1], after[1:]), before[-1]]
    return activated(LOGISTIC, basis, scores.minus(_joined(others)))


def _leads(scores: Forms) -> Span:
    """Limits (k, j, cells) on score j minus score k."""
    count = len(scores.remainder)
    spans = np.array([scores.minus(scores.pick(slice(k, k + 1))).span() for k in range(count)])
    spans[np.arange(count), :, np.arange(count)] = 0.0
    return spans[:, 0], spans[:, 1]


def _chances(leads: Span) -> Floats:
    """The least and the most that each softmax output can be."""
    least, most = (1 / np.exp(end).sum(axis=1) for end in reversed(leads))
    spare = _softmax_rounding(len(least))
    return np.array([least - spare, most + spare])


def _softmax_rounding(outputs: int) -> float:
    return 4 * SLACK + 4 * outputs * EPSILON


def _joined(parts: list[Forms]) -> Forms:
    return Forms(*map(np.concatenate, zip(*parts, strict=True)))


def _largest(span: Span) -> Floats:
    return np.maximum(-span[0], span[1])
