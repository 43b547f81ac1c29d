"""Independent implementations and random models for tests to check against."""

import itertools
import math

import mpmath as mp
import numpy as np

import grownets as gn
from grownets.models import program as ops

EXACT = {
    "identity": lambda z, slope: z,
    "sigmoid": lambda z, slope: 1 / (1 + mp.exp(-z)),
    "tanh": lambda z, slope: mp.tanh(z),
    "gauss": lambda z, slope: mp.exp(-z * z),
    "relu": lambda z, slope: z if z > 0 else slope * z,
    "elu": lambda z, slope: z if z > 0 else slope * mp.expm1(z),
    "softplus": lambda z, slope: mp.log1p(mp.exp(z)),
    "sin": lambda z, slope: mp.sin(z),
    "exp": lambda z, slope: mp.exp(z),
    "log": lambda z, slope: mp.log(z),
    "inv": lambda z, slope: 1 / z if z else z,
    "abs": lambda z, slope: abs(z),
    "hat": lambda z, slope: max(0, 1 - abs(z)),
    "square": lambda z, slope: z**2,
    "cube": lambda z, slope: z**3,
    "gelu": lambda z, slope: z * mp.ncdf(z),
    "gelu_tanh": lambda z, slope: z / (1 + mp.exp(-mp.sqrt(8 / mp.pi) * (z + 0.044715 * z**3))),
    "silu": lambda z, slope: z / (1 + mp.exp(-z)),
}
SMOOTH = ("sigmoid", "tanh", "gauss", "softplus", "sin", "gelu", "gelu_tanh", "silu", "identity")


def exact_activation(activation, z):
    z = z if activation.low is None else max(z, activation.low)
    z = z if activation.high is None else min(z, activation.high)
    value = EXACT[activation.name](mp.mpf(z), activation.slope)
    return activation.scale * value + activation.offset


def exact_outputs(network, x):
    """The output units' values in mpmath, for a network with number columns and no logs."""
    nodes = [
        (value - each.shift) / each.scale
        for value, each in zip(x, network.encoding.columns, strict=True)
    ]
    for activation, bias, links in network.units:
        net = bias + mp.fsum(weight * nodes[node] for node, weight in links.items())
        nodes.append(exact_activation(activation, net))
    return nodes[-network.outputs :]


def random_network(rng, inputs=2, hidden=4, outputs=1, kinds=SMOOTH, density=0.7, softmax=False):
    """Each unit is fed by a random choice of earlier nodes; a density of 1 gives a cascade."""
    units = []
    for index in range(hidden + outputs):
        senders = np.flatnonzero(rng.random(inputs + min(index, hidden)) < density)
        links = {int(node): rng.uniform(-1, 1) for node in senders}
        kind = "identity" if softmax and index >= hidden else kinds[rng.integers(len(kinds))]
        units.append(gn.Unit(kind, rng.uniform(-1, 1), links))
    return gn.Network.from_units(inputs, units, outputs, softmax)


def random_layers(rng, widths, activations):
    shapes = list(itertools.pairwise(widths))
    weights = [rng.uniform(-1, 1, shape) for shape in shapes]
    return gn.Network.from_layers(weights, [rng.uniform(-1, 1, n) for n in widths[1:]], activations)


def run_program(program, x, values=None):
    """One row through a model's program, step by step."""
    values = {} if values is None else values
    for step in program.steps:
        if isinstance(step, ops.Softmax):
            weights = np.exp([values[at] - max(map(values.get, step.values)) for at in step.values])
            values.update(zip(step.outs, weights / weights.sum(), strict=True))
        elif isinstance(step, ops.Branch):
            side = step.below if values[step.value] <= step.threshold else step.above
            values.update(zip(step.outs, run_program(side, x, values), strict=True))
        else:
            values[step.out] = _value_of(step, x, values)
    return [values[at] for at in program.results]


def _value_of(step, x, values):
    match step:
        case ops.Read(_, column, fill):
            return fill if math.isnan(x[column]) else x[column]
        case ops.Indicator(_, column, level):
            return float(math.isnan(x[column]) if level < 0 else x[column] == level)
        case ops.Limit(_, at, low, high):
            return np.clip(values[at], low, high)
        case ops.Positive(_, at, floor):
            return values[at] if values[at] > 0 else floor
        case ops.Sum(_, constant, weights, sources):
            return constant + np.dot(weights, [values[at] for at in sources])
        case ops.Product(_, left, right):
            return values[left] * values[right]
        case ops.Quotient(_, left, right):
            return values[left] / values[right]
        case ops.FractionalPower(_, value, exponent):
            return values[value] ** exponent
    return float(EXACT[step.function](mp.mpf(values[step.value]), step.slope))
