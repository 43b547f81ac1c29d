"""Each control network is deconstructed with default settings, on its box in `boxes.json`.

The tolerance is a share of each output's range, and covers all outputs. The time is the wall time
of fitting and proving, with compiled kernels. Seen, proven and checked are shares of the
tolerance, for the worst output. Checked is the worst error on 100,000 fresh points: it plays no
part in the proof, and must not exceed it.

The second table is on the small boxes of the POLAR verifier, whose bounds are for its Taylor
models of degree 4. They are given figures: POLAR does not run here. grownets is asked for half.
"""

import time

import numpy as np

import grownets as gn
from benchmarks.controllers import controller, points_in
from benchmarks.harness import Options, markdown_table

TITLE = "Formulas with a proven error"

# Each network's tolerance.
CASES = {
    "reachnn_b1_sigmoid": "1%",
    "reachnn_b2_tanh": "1%",
    "reachnn_b5_sigmoid": "1%",
    "tora_sigmoid": "1%",
    "pendulum_relu": "1%",
    "quad_sigmoid": "5%",
    "docking_tanh": "5%",
    "attitude_sigmoid": "5%",
    "cartpole_tanh": "1%",
}
POLAR = {
    "reachnn_b1_sigmoid": ([0.8, 0.5], [0.9, 0.6], 3.2e-5),
    "reachnn_b2_tanh": ([0.7, 0.7], [0.9, 0.9], 6.3e-5),
    "pendulum_relu": ([1.0, 0.0], [1.175, 0.2], 2.2e-4),
}


def _form(model: gn.Network | gn.Polynomial | gn.Formula) -> str:
    is_split = isinstance(model, gn.Polynomial) and model.pieces > 1
    return f"{model.pieces} pieces" if is_split else model.kind


def _row(options: Options, name: str) -> list[object]:
    tolerance = CASES[name]
    network, box = controller(options, name)
    began = time.perf_counter()
    formula = gn.deconstruct(network, domain=box, tolerance=tolerance)
    spent, x = time.perf_counter() - began, points_in(box, 100_000)
    checked = np.abs(network(x) - formula(x)).max(axis=0)
    seen, proven, limits = np.transpose(
        [(each.seen, each.proven or np.inf, each.tolerance) for each in formula.error.by_output]
    )
    if (checked > proven).any():
        raise AssertionError(f"{name}: an error of {checked} is above the bound {proven}")
    shares = [f"{(each / limits).max():.3f}" for each in (seen, checked, proven)]
    sizes = [f"{network.parameters:,}", formula.parameters, _form(formula)]
    verdict = ["yes" if formula.error.met else "no", f"{(proven / seen).max():.2f}"]
    return [name, len(box), tolerance, *sizes, *shares, *verdict, f"{spent:.1f}"]


def _polar_row(options: Options, name: str) -> list[object]:
    low, high, bound = POLAR[name]
    network = controller(options, name)[0]
    formula = gn.deconstruct(
        network, domain=gn.Box(low, high), tolerance=bound / 2, form="polynomial"
    )
    errors = formula.error.seen, formula.error.proven, bound
    return [name, *(f"{each:.2e}" for each in errors), formula.terms]


def run(options: Options) -> str:
    polar = [_polar_row(options, name) for name in POLAR]  # First, to compile the kernels.
    names = options.only or list(CASES)[: 5 if options.quick else None]
    rows = [_row(options, name) for name in names]
    sizes = ["Network", "Inputs", "Tolerance", "Its parameters", "Formula's", "Form"]
    errors = ["Seen", "Checked", "Proven", "Met", "Proven / seen", "Seconds"]
    against = ["Network", "Seen", "Proven", "POLAR's bound", "Terms"]
    return markdown_table(sizes + errors, rows) + "\n\n" + markdown_table(against, polar)
