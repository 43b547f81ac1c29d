"""Both tools expand the same tanh network with a linear output, about the same point.

The peer is daceypy (the DACE library), driven through its fused low-level calls so that no
temporary is made. Its set-up for the degree and the inputs is not timed, and neither is grownets'
table of monomials. grownets' time includes building the `Polynomial`. Each time is the best of
several calls, on one thread. The difference is the largest over all coefficients.
"""

import itertools
import math
from functools import partial

import numpy as np

import grownets as gn
from benchmarks.harness import Missing, Options, best_seconds, markdown_table
from grownets._util.threads import single_threaded

TITLE = "Taylor series against daceypy"

CASES = [(2, [16], 10), (5, [64], 6), (8, [64, 64], 5), (10, [128], 4), (20, [64], 3)]


def _with_dace(dace, weights, biases, center):
    values = [dace.DA(index + 1) + value for index, value in enumerate(center)]
    for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        nets, spare = [], dace.DA()
        for constant, column in zip(bias, matrix, strict=True):
            net = dace.DA.fromNumber(constant)
            for value, weight in zip(values, column, strict=True):
                dace.core.WeightedSum(net, 1.0, value, weight, spare)
                net, spare = spare, net
            nets.append(net)
        values = [net.tanh(out=net) for net in nets] if layer < len(weights) - 1 else nets
    return values[0]


def run(options: Options) -> str:
    try:
        import daceypy
    except ImportError as error:
        raise Missing("this needs daceypy: install grownets[bench]") from error
    rng, rows, ratios = np.random.default_rng(0), [], []
    repeats = 3 if options.quick else 20
    for inputs, hidden, degree in CASES:
        widths = [inputs, *hidden, 1]
        weights = [rng.normal(0, m**-0.5, (m, n)) for m, n in itertools.pairwise(widths)]
        biases = [rng.normal(0, 0.3, n) for n in widths[1:]]
        center = rng.uniform(-0.5, 0.5, inputs)
        network = gn.Network.from_layers(weights, biases, ["tanh"] * len(hidden) + ["identity"])
        daceypy.DA.init(degree, inputs)
        lists = [each.T.tolist() for each in weights], [each.tolist() for each in biases]
        peer = partial(_with_dace, daceypy, *lists, center.tolist())
        ours = partial(gn.taylor, network, degree, center)
        with single_threaded():
            theirs, mine = best_seconds(peer, repeats), best_seconds(ours, 5 * repeats)
        expected, found = peer(), ours().coefficients()
        difference = max(abs(expected.getCoefficient(list(key)) - found[key]) for key in found)
        del expected
        ratios.append(theirs / mine)
        times = f"{theirs * 1e3:.3g}", f"{mine * 1e3:.3g}", f"{ratios[-1]:.1f}"
        rows.append([inputs, hidden, degree, len(found), f"{difference:.0e}", *times])
    mean = math.prod(ratios) ** (1 / len(ratios))
    rows.append(["geometric mean", *[""] * 6, f"{mean:.1f}"])
    sizes = ["Inputs", "Hidden", "Degree", "Terms", "Difference"]
    return markdown_table([*sizes, "daceypy, ms", "grownets, ms", "Times faster"], rows)
