"""Layered networks to begin training from."""

import math
from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.activations.catalogue import LINEAR
from grownets.models.network import Network, Unit
from grownets.trainers.table_job import TableJob

# New units begin with small output weights, so that widening keeps most of the trained fit.
_NEW_UNIT_SCALE = 0.3


def varying_inputs(x: Floats) -> Ints:
    """The inputs worth a link. The rows say nothing about what a constant one should do."""
    return np.flatnonzero(x.min(axis=0) < x.max(axis=0))


def random_layers(
    job: TableJob,
    hidden: Sequence[int],
    activation: str,
    direct: bool,
    rng: np.random.Generator,
    inputs: Sequence[int] | None = None,
) -> Network:
    """An untrained network on the given inputs, by default all.

    Weights have a variance of 1 over the fan-in, so that standardised inputs saturate no unit.
    """
    units: list[Unit] = []
    inputs = list(range(job.inputs) if inputs is None else inputs)
    senders = inputs
    for width in hidden:
        for _ in range(width):
            weights = rng.normal(0, 1 / math.sqrt(len(senders) or 1), len(senders))
            units.append(
                Unit(activation, rng.normal(0, 0.5), dict(zip(senders, weights, strict=True)))
            )
        senders = list(range(job.inputs + len(units) - width, job.inputs + len(units)))
    senders = sorted({*senders, *(inputs if direct else ())})
    for _ in range(job.outputs):
        weights = rng.normal(0, 0.3 / math.sqrt(len(senders) or 1), len(senders))
        units.append(Unit(LINEAR, 0.0, dict(zip(senders, weights, strict=True))))
    return Network.from_units(job.inputs, units, job.outputs)


def widened(trained: Network, fresh: Network) -> Network:
    """A `fresh` network of one hidden layer, with a narrower, `trained` one as its first units."""
    old, new = trained.units, fresh.units
    kept = trained.hidden_units
    outputs = []
    for own, drawn in zip(old[kept:], new[fresh.hidden_units :], strict=True):
        links = {node: _NEW_UNIT_SCALE * weight for node, weight in drawn.links.items()}
        outputs.append(own._replace(links={**links, **own.links}))
    hidden = old[:kept] + new[kept : fresh.hidden_units]
    return Network.from_units(fresh.features, hidden + outputs, fresh.outputs)
