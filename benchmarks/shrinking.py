"""Each ReLU controller is deconstructed with `seconds=60`, on its box in `boxes.json`.

The tolerance is a percentage of each output's range. `acasxu_3` is acasxu on the box of its
property 3. Checked is the worst error on 200,000 fresh points, and plays no part in the proof.
It and the proven bound are fractions of the tolerance, for the worst output. A result counts as
shrunk if it is proven and has at most nine tenths of the network's parameters.

With `decision="max"` the errors are the regret, and agreement is the fraction of equal decisions
on uniform points. The last table asks for `exact_at` the origin.

`--only` takes names such as `acc@5%`, `cartpole@max` and `single_pendulum@exact`, or either half.
"""

import json
import sys
import time
from typing import Any

import numpy as np

import grownets as gn
from benchmarks.controllers import points_in
from benchmarks.harness import Options, markdown_table

TITLE = "Shrinking ReLU controllers"

NETWORKS = (
    "single_pendulum",
    "tll",
    "cartpole",
    "acc",
    "tora",
    "lunarlander",
    "unicycle",
    "double_pendulum",
    "vdp",
    "nav",
    "vcas",
    "airplane",
    "acasxu",
)
CHOOSERS = ("cartpole", "lunarlander", "vcas")
SECONDS = 60
# Trimming the dead units alone would make nearly any network "smaller".
SHRUNK = 0.9


def _case(options: Options, name: str) -> tuple[gn.Network, gn.Box]:
    if name == "acasxu_3":
        box = gn.Box.from_vnnlib(options.outside("networks/relu/acasxu_prop_3.vnnlib"))
        return _case(options, "acasxu")[0], box
    boxes = json.loads(options.outside("networks/relu/boxes.json").read_text("utf-8"))
    network = gn.load(options.outside(f"networks/relu/{name}.onnx"))
    return network, gn.Box(*np.transpose(boxes[name]))


def _shrunk(network: gn.Network, box: gn.Box, **request: Any) -> tuple[Any, list[object]]:
    """The model, and the cells that every table has."""
    began = time.perf_counter()
    model = gn.deconstruct(network, domain=box, seconds=SECONDS, **request)
    spent = time.perf_counter() - began
    x = points_in(box, 200_000)
    scores = network(x)
    if "decision" in request:
        errors = scores.max(axis=1) - scores[np.arange(len(x)), model.predict(x)]
    else:
        errors = np.abs(scores - model(x))
    parts = model.error.by_output or [model.error]
    proven = np.array([np.inf if each.proven is None else each.proven for each in parts])
    limits = np.array([each.tolerance for each in parts])
    if not (errors.max(axis=0) <= proven).all():
        raise AssertionError(f"an error of {errors.max(axis=0)} is above the bound {proven}")
    fractions = [f"{(each / limits).max():.3f}" for each in (errors.max(axis=0), proven)]
    sizes = [f"{network.parameters:,}", f"{model.parameters:,}", model.kind]
    return model, [*sizes, *fractions, f"{spent:.0f}"]


_HEADINGS = ["Network", "Its parameters", "Result's", "Form", "Checked", "Proven", "Seconds"]


def _shown(work: str, row: list[object]) -> list[object]:
    """Print a row as soon as it is measured, since a whole table takes minutes."""
    print(work, *row, sep=" | ", file=sys.stderr, flush=True)
    return row


def _chosen(options: Options, names: tuple[str, ...], work: str) -> list[str]:
    if options.only:
        return [name for name in names if {name, work, f"{name}@{work}"} & set(options.only)]
    return list(names[: 1 if options.quick else None])


def _to_a_tolerance(options: Options, tolerance: str) -> str:
    rows = []
    factors = []
    names = _chosen(options, (*NETWORKS, "acasxu_3"), tolerance)
    for name in names:
        network, box = _case(options, name)
        model, cells = _shrunk(network, box, tolerance=tolerance)
        rows.append(_shown(tolerance, [name, *cells]))
        if name in NETWORKS and model.error.met and model.parameters <= SHRUNK * network.parameters:
            factors.append(network.parameters / model.parameters)
    if not rows:
        return ""
    summary = f"At {tolerance}, {len(factors)} of {len({*names} & {*NETWORKS})} are shrunk"
    if factors:
        summary += f", by a factor of {np.exp(np.log(factors).mean()):.1f} in geometric mean"
    return f"{summary}.\n\n{markdown_table(_HEADINGS, rows)}"


def _choosers(options: Options) -> str:
    rows = []
    for name in _chosen(options, CHOOSERS, "max"):
        network, box = _case(options, name)
        chooser, cells = _shrunk(network, box, tolerance="5%", decision="max")
        x = np.random.default_rng(2).uniform(box.low, box.high, (200_000, len(box)))
        agreement = (chooser.predict(x) == network(x).argmax(axis=1)).mean()
        rows.append(_shown("max", [name, *cells, f"{agreement:.2%}"]))
    return markdown_table([*_HEADINGS, "Agreement"], rows) if rows else ""


def _exact(options: Options) -> str:
    rows = []
    for name in _chosen(options, ("single_pendulum", "double_pendulum"), "exact"):
        network, box = _case(options, name)
        origin = np.zeros((1, len(box)))
        model, cells = _shrunk(network, box, tolerance="5%", exact_at=origin)
        error = np.abs(model(origin) - network(origin)).max()
        rows.append(_shown("exact", [name, *cells, f"{error:.0e}"]))
    return markdown_table([*_HEADINGS, "Error at the origin"], rows) if rows else ""


def run(options: Options) -> str:
    tables = [_to_a_tolerance(options, tolerance) for tolerance in ("5%", "1%")]
    return "\n\n".join(filter(None, [*tables, _choosers(options), _exact(options)]))
