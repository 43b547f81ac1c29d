"""exp, sigmoid and tanh without calls or branches, so that loops over them vectorise."""

import numpy as np

from grownets._util.jit import kernel

_LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first ends in zero bits, so its whole multiples are exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
# Adding this leaves a number rounded to an integer in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52


@kernel
def _split_exp(z: float) -> tuple[float, float]:
    """(s, p) with exp(z) = s * (1 + p), s a power of two, for z <= 0. Below -708 it is held."""
    z = -708.0 if z < -708.0 else z
    shifted = z * _LOG2_E + _ROUNDER
    k = shifted - _ROUNDER
    r = z - k * _LN2_HIGH - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
    bits = (np.float64(shifted).view(np.int64) + 1023) << 52
    return np.int64(bits).view(np.float64), r + r2 * (low + r4 * (middle + r4 * high))


@kernel
def decay(z: float) -> float:
    """exp(-z) for z >= 0."""
    power, rest = _split_exp(-z)
    return power + power * rest


@kernel
def sigmoid(z: float) -> float:
    small = decay(abs(z))
    return (1.0 if z > 0.0 else small) / (1.0 + small)


@kernel
def tanh(z: float) -> float:
    power, rest = _split_exp(-2.0 * abs(z))
    less_one = power * rest + (power - 1.0)
    size = -less_one / (less_one + 2.0)
    return -size if z < 0.0 else size
