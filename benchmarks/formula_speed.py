"""A network and its formula, proven within 1% of its range, are both exported as C in double.

`gcc -O2` compiles each apart from the loop that calls it, so nothing is inlined. The loop passes
over 1,024 points of the box for at least 0.1 s of processor time, and the best of five such runs
counts. The mean outputs show that the two compute the same thing.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import grownets as gn
from benchmarks.controllers import controller, points_in
from benchmarks.harness import Missing, Options, markdown_table

TITLE = "Exported formulas against exported networks"

NETWORKS = ("reachnn_b1_sigmoid", "reachnn_b5_sigmoid", "tora_sigmoid")

_DRIVER = r"""
#include <stdio.h>
#include <time.h>

int model(const double x[], double y[]);

int main(void) {
    static double x[ROWS][INPUTS];
    double y[1], sum;
    long calls = 0;
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    clock_t began = clock(), spent;
    do {
        sum = 0;
        for (int pass = 0; pass < 8; pass++)
            for (int row = 0; row < ROWS; row++, calls++) {
                model(x[row], y);
                sum += y[0];
            }
    } while ((spent = clock() - began) < CLOCKS_PER_SEC / 10);
    printf("%g %.17g\n", 1e9 * spent / CLOCKS_PER_SEC / calls, sum / 8 / ROWS);
    return 0;
}
"""


def _timed(model: gn.Network | gn.Polynomial, x: np.ndarray, runs: int) -> tuple[float, float]:
    """Nanoseconds a call, and the mean output."""
    with tempfile.TemporaryDirectory() as folder:
        gn.export(model, Path(folder, "model.c"))
        Path(folder, "driver.c").write_text(_DRIVER, "utf-8")
        sizes = [f"-DROWS={len(x)}", f"-DINPUTS={model.inputs}"]
        subprocess.run(["gcc", "-O2", *sizes, "driver.c", "model.c", "-lm"], cwd=folder, check=True)
        printed = [
            subprocess.check_output([Path(folder, "a.out")], input=x.tobytes()) for _ in range(runs)
        ]
    nanoseconds, mean = min(tuple(map(float, each.split())) for each in printed)
    return nanoseconds, mean


def run(options: Options) -> str:
    if shutil.which("gcc") is None:
        raise Missing("this needs gcc: apt-get install gcc")
    rows = []
    for name in NETWORKS:
        network, box = controller(options, name)
        formula = gn.deconstruct(network, domain=box, tolerance="1%", form="polynomial")
        x = points_in(box, 1024)
        slow, fast = (_timed(model, x, 1 if options.quick else 5) for model in (network, formula))
        times = f"{slow[0]:,.0f}", f"{fast[0]:.1f}", f"{slow[0] / fast[0]:,.0f}"
        rows.append([name, f"{slow[1]:.4f}", f"{fast[1]:.4f}", *times])
    means = ["Network", "Its mean output", "Formula's"]
    return markdown_table([*means, "Network, ns", "Formula, ns", "Times faster"], rows)
