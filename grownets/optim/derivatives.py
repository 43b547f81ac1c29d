"""Kernels for a network's gradient, which lists the weights and then the biases, and curvature."""

import math

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel, summing_kernel
from grownets.models.activations.values import differentiate
from grownets.models.wiring import BLOCK, Wiring, propagate
from grownets.optim.losses import NO_LINK, SIGMOID_LINK, apply_link, block_loss


@kernel
def _forward(wiring: Wiring, x: Floats, first: int, rows: int) -> tuple[Floats, Floats]:
    """The values of all nodes, and the slopes of all units."""
    units = len(wiring.bias)
    values, nets = np.empty((len(x) + units, rows)), np.empty((units, rows))
    slopes = np.empty((units, rows))
    propagate(wiring, x, first, values, nets)
    for unit in range(units):
        differentiate(wiring.table[unit], nets[unit], values[len(x) + unit], slopes[unit])
    return values, slopes


@kernel
def _backward(wiring: Wiring, features: int, slopes: Floats, deltas: Floats) -> None:
    """Turn derivatives by the outputs' values into derivatives by every unit's net input."""
    start, source, weights, _, _ = wiring
    rows = deltas.shape[1]
    for unit in range(len(deltas) - 1, -1, -1):
        delta, slope = deltas[unit], slopes[unit]
        for row in range(rows):
            delta[row] *= slope[row]
        for link in range(start[unit], start[unit + 1]):
            if source[link] >= features:
                sender, weight = deltas[source[link] - features], weights[link]
                for row in range(rows):
                    sender[row] += weight * delta[row]


@summing_kernel
def _add_gradient(wiring: Wiring, values: Floats, deltas: Floats, gradient: Floats) -> None:
    start, source, _, _, _ = wiring
    units, rows = deltas.shape
    for unit in range(units):
        delta = deltas[unit]
        total = 0.0
        for row in range(rows):
            total += delta[row]
        gradient[len(source) + unit] += total
        last = start[unit + 1] - 1
        # Four links a pass, which share the loads of the deltas. The last pass may repeat one.
        for link in range(start[unit], last + 1, 4):
            a, b = values[source[link]], values[source[min(link + 1, last)]]
            c, d = values[source[min(link + 2, last)]], values[source[min(link + 3, last)]]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for row in range(rows):
                sum_a += delta[row] * a[row]
                sum_b += delta[row] * b[row]
                sum_c += delta[row] * c[row]
                sum_d += delta[row] * d[row]
            sums = (sum_a, sum_b, sum_c, sum_d)
            for place in range(min(4, last + 1 - link)):
                gradient[link + place] += sums[place]


@kernel
def loss_and_gradient(
    wiring: Wiring, link: int, x: Floats, y: Floats, weights: Floats
) -> tuple[float, Floats]:
    """The summed `link_loss` and its gradient, for x (features, rows) and y (outputs, rows)."""
    units, outputs = len(wiring.bias), len(y)
    loss = 0.0
    gradient = np.zeros(len(wiring.source) + units)
    for first in range(0, x.shape[1], BLOCK):
        rows = min(BLOCK, x.shape[1] - first)
        values, slopes = _forward(wiring, x, first, rows)
        scores, deltas = values[len(values) - outputs :], np.zeros((units, rows))
        loss += block_loss(link, scores, y, weights, first)
        weight = weights[first : first + rows]
        for output in range(outputs):
            delta, target = deltas[units - outputs + output], y[output, first : first + rows]
            for row in range(rows):
                delta[row] = weight[row] * (scores[output, row] - target[row])
        _backward(wiring, len(x), slopes, deltas)
        _add_gradient(wiring, values, deltas, gradient)
    return loss, gradient


@kernel
def sensitivities(
    wiring: Wiring, link: int, x: Floats, outputs: int, scales: Floats
) -> tuple[Floats, Floats]:
    """Every node's values (nodes, rows), and the outputs' derivatives by every unit's net input.

    The derivatives are (outputs, units, rows), times each row's scale, and weighted so that
    their products sum to the Gauss-Newton Hessian.
    """
    units, rows = len(wiring.bias), x.shape[1]
    values, slopes = _forward(wiring, x, 0, rows)
    predicted = values[len(values) - outputs :]
    apply_link(link, predicted)
    out = np.zeros((outputs, units, rows))
    for output in range(outputs):
        deltas, own = out[output], predicted[output]
        for other in range(outputs):
            seed = deltas[units - outputs + other]
            same = 1.0 if other == output else 0.0
            for row in range(rows):
                if link == NO_LINK:
                    seed[row] = same
                elif link == SIGMOID_LINK:
                    seed[row] = math.sqrt(own[row] * (1.0 - own[row]))
                else:
                    seed[row] = math.sqrt(own[row]) * (same - predicted[other, row])
        _backward(wiring, len(x), slopes, deltas)
        for unit in range(units):
            delta = deltas[unit]
            for row in range(rows):
                # Tiny entries would make subnormal products, which are very slow.
                delta[row] = delta[row] * scales[row] if abs(delta[row]) > 1e-60 else 0.0
    return values, out


@kernel
def directional_sensitivities(wiring: Wiring, x: Floats, seeds: Floats) -> tuple[Floats, Floats]:
    """Every node's values, and the derivatives (units, rows) of one weighted sum of the outputs.

    `seeds` (outputs, rows) holds each row's own weights.
    """
    units, rows = len(wiring.bias), x.shape[1]
    values, slopes = _forward(wiring, x, 0, rows)
    deltas = np.zeros((units, rows))
    for output in range(len(seeds)):
        for row in range(rows):
            deltas[units - len(seeds) + output, row] = seeds[output, row]
    _backward(wiring, len(x), slopes, deltas)
    return values, deltas


@kernel
def jacobian(
    values: Floats, deltas: Floats, senders: Ints, receivers: Ints, floor: float, out: Floats
) -> None:
    """Write J (parameters, outputs * rows) from `sensitivities`, so that J·Jᵀ is the Hessian.

    A parameter links a node in `senders`, or is a bias if that is -1, to a unit in `receivers`.
    Entries below `floor` become 0, because subnormal products are very slow.
    """
    outputs, _, rows = deltas.shape
    ones = np.ones(rows)
    for index in range(len(senders)):
        sender = ones if senders[index] < 0 else values[senders[index]]
        for output in range(outputs):
            delta = deltas[output, receivers[index]]
            column = out[index, output * rows : (output + 1) * rows]
            for row in range(rows):
                entry = delta[row] * sender[row]
                column[row] = entry if abs(entry) > floor else 0.0
