"""Kernels that compare a network's scores with targets."""

import math

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import kernel, summing_kernel
from grownets.models.activations.elementary import decay, sigmoid
from grownets.models.wiring import Wiring, last_values

NO_LINK, SIGMOID_LINK, SOFTMAX_LINK = range(3)


def link_code(outputs: int) -> int:
    """The link of a classifier."""
    return SIGMOID_LINK if outputs == 1 else SOFTMAX_LINK


@summing_kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel
def apply_link(link: int, scores: Floats) -> None:
    """Turn scores (outputs, rows) into probabilities, in place."""
    outputs, rows = scores.shape
    if link == SIGMOID_LINK:
        for row in range(rows):
            scores[0, row] = sigmoid(scores[0, row])
    elif link == SOFTMAX_LINK:
        largest, total = scores[0].copy(), np.zeros(rows)
        for output in range(1, outputs):
            for row in range(rows):
                largest[row] = max(largest[row], scores[output, row])
        for output in range(outputs):
            for row in range(rows):
                scores[output, row] = decay(largest[row] - scores[output, row])
                total[row] += scores[output, row]
        for output in range(outputs):
            for row in range(rows):
                scores[output, row] /= total[row]


def link_loss(link: int, scores: Floats, y: Floats, weights: Floats | None = None) -> float:
    """Half the squared error, or the cross-entropy, of scores and targets as (outputs, rows).

    The scores become the link's outputs. The loss's slope in a score is then output - target,
    times the row's weight.
    """
    return block_loss(link, scores, y, np.ones(y.shape[1]) if weights is None else weights, 0)


@kernel
def block_loss(link: int, scores: Floats, y: Floats, weights: Floats, first: int) -> float:
    """`link_loss` against the targets and weights from row `first` on."""
    outputs, rows = scores.shape
    weight = weights[first : first + rows]
    total = 0.0
    if link == SIGMOID_LINK:
        for row in range(rows):
            z = scores[0, row]
            total += weight[row] * (max(z, 0.0) - z * y[0, first + row] + math.log1p(decay(abs(z))))
    apply_link(link, scores)
    for output in range(outputs):
        value, target = scores[output], y[output, first : first + rows]
        if link == NO_LINK:
            for row in range(rows):
                total += weight[row] * (0.5 * (value[row] - target[row]) ** 2)
        elif link == SOFTMAX_LINK:
            for row in range(rows):
                if target[row] > 0.0:
                    total -= weight[row] * target[row] * math.log(value[row])
    return total


@kernel
def errors(wiring: Wiring, link: int, x: Floats, y: Floats) -> Floats:
    """Output minus target, as (outputs, rows)."""
    values = last_values(wiring, x, len(y))
    apply_link(link, values)
    for output in range(len(y)):
        for row in range(y.shape[1]):
            values[output, row] -= y[output, row]
    return values
