"""A tolerance on the outputs, as a band that each score must stay in at each point.

A band is four rows: top, rise, bottom and fall. A score p has the normalised residual
`max(0, (p - top) * rise, (bottom - p) * fall)`, which is 1 where the tolerance is just met.
Where a link saturates, one side is infinite: any score beyond it will do.
"""

import numpy as np
from scipy.special import logit

from grownets._util.arrays import Floats
from grownets.models.activations import ranges
from grownets.models.activations.catalogue import Activation
from grownets.models.link import Link, softmax

# Beyond this, a probability is 0 or 1 in double precision.
_MAX_LOGIT = 40.0
# They find the room to within a part in 8,000.
_BISECTIONS = 14


def most_contested(scores: Floats) -> int:
    """The class of a softmax that borders most on others.

    With its score fixed at 0, a border with it asks exactness of one score, and not of two.
    """
    probabilities = softmax(scores)
    return int((probabilities * (1 - probabilities)).sum(axis=0).argmax())


def bands(link: Link, scores: Floats, tolerance: Floats, base: int = 0) -> Floats:
    """(outputs, 4, points) for the wanted scores (points, outputs). A softmax's `base` scores 0."""
    with np.errstate(all="ignore"):
        if link.softmax:
            return _of_softmax(scores - scores[:, [base]], tolerance, base)
        return np.array(list(map(_of_activation, link.activations, scores.T, tolerance)))


def residuals(band: Floats, scores: Floats) -> Floats:
    top, rise, bottom, fall = band
    return np.asarray(np.maximum((scores - top) * rise, (bottom - scores) * fall).clip(0))


def _of_activation(activation: Activation, scores: Floats, tolerance: float) -> Floats:
    inverse = activation.function.inverse
    assert inverse is not None
    room = tolerance / abs(activation.scale)
    plain = Activation(activation.name, low=activation.low, high=activation.high)
    values = ranges.values(plain, scores)
    least = inverse.low if plain.low is None else ranges.values(plain, np.array(plain.low))
    most = inverse.high if plain.high is None else ranges.values(plain, np.array(plain.high))
    high = np.where(values + room < most, inverse.function(values + room), np.inf)
    low = np.where(values - room > least, inverse.function(values - room), -np.inf)
    return _band(scores, high - scores, scores - low, max(inverse.tail_length, room))


def _of_softmax(scores: Floats, tolerance: Floats, base: int) -> Floats:
    """The base's score is 0. The others get room that holds even if all of them use theirs."""
    probabilities = softmax(scores)
    others = 1 - np.eye(scores.shape[1])
    odds = np.log(probabilities) - np.log(probabilities @ others)
    up = np.fmin(logit(probabilities + tolerance) - odds, _MAX_LOGIT)
    down = np.fmin(odds - logit(probabilities - tolerance), _MAX_LOGIT)
    up[:, base] = down[:, base] = 0.0
    fraction, step = np.zeros((len(scores), 1)), 1.0
    for _ in range(_BISECTIONS):
        high = probabilities * np.exp((fraction + step) * up)
        low = probabilities / np.exp((fraction + step) * down)
        most, least = high / (high + low @ others), low / (low + high @ others)
        moved = np.maximum(most - probabilities, probabilities - least)
        fraction += step * ((moved <= tolerance).all(axis=1, keepdims=True) & (fraction < 1))
        step /= 2
    up[:, base] = down[:, base] = np.inf
    fraction = fraction.clip(step)
    return np.array(
        [
            _band(*each, 1.0)
            for each in zip(scores.T, (fraction * up).T, (fraction * down).T, strict=True)
        ]
    )


def _band(scores: Floats, up: Floats, down: Floats, widest: float) -> Floats:
    """The residual starts at the wanted score, or `widest` short of the edge if that is nearer."""
    least = 1e-15 * np.abs(scores) + 1e-100
    up, down = np.fmax(up, least), np.fmax(down, least)
    rise, fall = np.minimum(up, widest), np.minimum(down, widest)
    return np.array([scores + (up - rise), 1 / rise, scores - (down - fall), 1 / fall])
