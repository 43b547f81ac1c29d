"""A fitted formula's derivatives, from which the gain or the cost of an edit is estimated."""

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import brief_summing_kernel
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.tapes import Tape
from grownets.optim.losses import dot


class Linearization:
    """The Jacobian in an orthonormal `basis`, and the part of the `residual` outside it.

    The basis is `whitener` times the Jacobian's rows, which are weighted by `roots`.
    """

    def __init__(self, tape: Tape, sample: Sample) -> None:
        self.tape = tape
        self.values, self.slopes, jacobian = sample.differentiate(tape)
        self.residual, self.roots, losses = sample.residuals(self.values[-1])
        self.basis = jacobian[tape.free] * self.roots
        self.whitener = orthonormalize(self.basis)
        self.residual -= (self.basis @ self.residual) @ self.basis
        self.loss = float(losses.sum())
        self.work = 40_000 + len(sample) * (1.0 * len(self.values) + 0.2 * tape.parameters**2)


@brief_summing_kernel
def orthonormalize(basis: Floats) -> Floats:
    """Gram-Schmidt on the rows, in place. It returns the matrix that does the same.

    A row that the earlier ones explain comes out as nearly 0.
    """
    mixing = np.zeros((len(basis), len(basis)))
    for i in range(len(basis)):
        mixing[i, i] = 1.0
        floor = 1e-11 * dot(basis[i], basis[i]) + 1e-300
        for j in range(i):
            along = dot(basis[i], basis[j])
            for at in range(basis.shape[1]):
                basis[i, at] -= along * basis[j, at]
            for at in range(j + 1):
                mixing[i, at] -= along * mixing[j, at]
        scale = 1 / np.sqrt(dot(basis[i], basis[i]) + floor)
        for at in range(basis.shape[1]):
            basis[i, at] *= scale
        for at in range(i + 1):
            mixing[i, at] *= scale
    return mixing
