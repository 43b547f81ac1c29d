"""The experiments of Moghames, "Deconstructing a Neural Network" (2007), beside grownets' fits.

Networks have sigmoid units in both layers and no biases. Errors are the largest on a grid of step
0.01 over the unit square, or 0.025 over the cube. Taylor is the thesis's method, the quadratic at
the origin. Fitted is `deconstruct(terms=)`, with 6 terms for two inputs and 10 for three. Proven is
`deconstruct(tolerance=)`, which uses pieces where they are smaller. Both may keep the last sigmoid
as their link.

The random networks have weights uniform in ±1, and the figure is the mean of their largest errors.
Taylor runs on 1,000 networks a row; the fits run on the first 50, the proven ones to 0.001. The
thesis gives no weights for its failing 3-10-1 network, so this one has seeded weights in ±5 and is
measured on the unit cube. The XOR network has 9 set weights: OR and AND units, and their
difference. The thesis's x + y − 2xy is exact at the four corners, and far from the network between.
"""

from itertools import product

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table

TITLE = "The thesis, reproduced"

SQUARE, CUBE = gn.Box([0, 0], [1, 1]), gn.Box([0, 0, 0], [1, 1, 1])
GRID = np.array(list(product(np.linspace(0, 1, 101), repeat=2)))
EXAMPLE = [[[-1, 0.5, -0.6, 0.4], [1, -0.7, 0.9, 0.25]], [[0.35], [-0.95], [0.65], [-0.15]]]
# Inputs, hidden units, the value of a third input, and the thesis's figure.
RANDOM = [
    (2, 4, None, 0.00514),
    (2, 6, None, 0.00663),
    (3, 6, 0.0, 0.00656),
    (3, 6, 0.5, 0.00819),
    (3, 6, 1.0, 0.01286),
]


def _sigmoids(weights, biases=None):
    return gn.Network.from_layers(weights, biases, ["sigmoid", "sigmoid"])


def _random(rng, inputs, hidden, size=1.0):
    return _sigmoids([rng.uniform(-size, size, each) for each in ((inputs, hidden), (hidden, 1))])


def _worst(network, formula, x):
    return float(np.abs(network(x) - formula(x)).max())


def _three_ways(label, network, box, x, thesis, tolerance):
    series = gn.taylor(network, 2, center=0)
    formulas = {
        "Taylor": series,
        f"fitted, {series.terms} terms": gn.deconstruct(network, domain=box, terms=series.terms),
        f"proven to {tolerance}": gn.deconstruct(
            network, domain=box, tolerance=tolerance, form="polynomial"
        ),
    }
    for name, formula in formulas.items():
        sizes = formula.parameters, formula.pieces, formula.operations, network.operations
        proven = (formula.error and formula.error.proven) or gn.prove(network, formula, box).proven
        errors = f"{_worst(network, formula, x):.3g}", f"{proven:.3g}"
        yield [label, name, *sizes, *errors, thesis if name == "Taylor" else ""]


def _random_row(options, inputs, hidden, third, thesis):
    rng, box, x = np.random.default_rng(hidden), SQUARE, GRID
    if third is not None:
        box, x = gn.Box([0, 0, third], [1, 1, third]), np.c_[GRID, np.full(len(GRID), third)]
    networks = [_random(rng, inputs, hidden) for _ in range(50 if options.quick else 1000)]
    series = [_worst(each, gn.taylor(each, 2, center=0), x) for each in networks]
    fits = []
    for network in networks[: 2 if options.quick else 50]:
        fitted = gn.deconstruct(network, domain=box, terms=6)
        proven = gn.deconstruct(network, domain=box, tolerance=0.001, form="polynomial")
        errors = _worst(network, fitted, x), _worst(network, proven, x)
        fits.append([*errors, proven.parameters, proven.error.met])
    *errors, parameters, met = np.mean(fits, axis=0)
    label = f"{inputs}-{hidden}-1" + ("" if third is None else f", x3 = {third:g}")
    means = [f"{each:.3g}" for each in (np.mean(series), *errors)]
    return [label, thesis, *means, f"{parameters:.1f}", f"{met:.0%}"]


def _xor_corners(network):
    """The sum of 1, x, y and xy that meets the network at its four corners."""
    corners = np.array(list(product((0, 1), repeat=2)))
    terms = np.c_[np.ones(4), corners, corners.prod(axis=1)]
    found = np.linalg.solve(terms, network(corners)[:, 0])
    between = np.abs(network(GRID)[:, 0] - GRID.sum(axis=1) + 2 * GRID.prod(axis=1)).max()
    return (
        "Through the XOR network's corners runs {:.4f} {:+.4f} x {:+.4f} y {:+.4f} xy. ".format(
            *found
        )
        + f"Over the whole square, x + y − 2xy is up to {between:.2f} from the network."
    )


def run(options: Options) -> str:
    example, failing = _sigmoids(EXAMPLE), _random(np.random.default_rng(0), 3, 10, 5.0)
    xor = _sigmoids([[[10, 10], [10, 10]], [[20], [-20]]], [[-5, -15], [-10]])
    cube = np.array(list(product(np.linspace(0, 1, 41), repeat=3)))
    single = [
        *_three_ways("worked example", example, SQUARE, GRID, "", 0.0001),
        *_three_ways("3-10-1", failing, CUBE, cube, 1.23, 0.01),
        *_three_ways("XOR", xor, SQUARE, GRID, "", 0.01),
    ]
    sizes = ["Network", "Formula", "Parameters", "Pieces", "Operations", "Network's operations"]
    means = ["Networks", "Thesis", "Taylor", "Fitted", "Proven", "Its parameters", "Met"]
    return "\n\n".join(
        [
            f"The worked example's quadratic:\n\n```text\n{gn.taylor(example, 2)}\n```",
            markdown_table([*sizes, "Error", "Proven bound", "Thesis"], single),
            _xor_corners(xor),
            markdown_table(means, [_random_row(options, *each) for each in RANDOM]),
        ]
    )
