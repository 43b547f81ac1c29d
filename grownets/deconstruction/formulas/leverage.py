"""How far a formula's fit can be trusted on rows like those that it was fitted to."""

from dataclasses import replace

import numpy as np

from grownets.deconstruction.formulas.fitting import Fit, Sample, whitener

# A mean over so many has a sampling error of about a twentieth of their spread.
_PROBES = 512
# Of a probe's columns, about so many come from another row.
_SWAPS = 1.0


def make_probes(sample: Sample, rng: np.random.Generator) -> Sample:
    """Rows of the sample with a few values swapped: combinations that a new row might have."""
    odds = sample.weights / sample.weights.sum()
    probes = sample.take(rng.choice(len(sample), _PROBES, p=odds))
    others = np.take_along_axis(sample.x, rng.integers(len(sample), size=probes.x.shape), axis=1)
    is_swapped = rng.random(others.shape) * len(others) < _SWAPS
    # Drawn by weight and weighed equally, but for the weights that relative error gives.
    return replace(probes, x=np.where(is_swapped, others, probes.x), weights=np.ones(_PROBES))


def leverage(fit: Fit, probes: Sample) -> float:
    """The variance of the prediction at the probes, in units of the noise over the rows.

    On the fitted rows it is the number of parameters, as in Akaike's criterion. It is far more if
    a term shoots up between the rows, or rests on a few of them (Chapelle et al. 2002).
    """
    count = len(fit.free)
    inverse_root = whitener(fit.gram, count)
    gram = probes.gram(fit)[:count, :count]
    return float(np.vdot(inverse_root @ gram, inverse_root))
