"""The Taylor series of every activation about a point."""

import math

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.jit import kernel
from grownets.models.activations import catalogue as c
from grownets.models.activations.elementary import sigmoid
from grownets.models.activations.values import evaluate


@kernel
def expand(row: Floats, z: float, out: Floats) -> bool:
    """Write the coefficients of t^0, t^1, ... of the activation at z + t. False at a kink."""
    code, slope, low, high = int(row[c.CODE]), row[c.SLOPE], row[c.LOW], row[c.HIGH]
    out.fill(0.0)
    held = min(max(z, low), high)
    out[0], first = evaluate(code, slope, held)
    smooth = True
    if held == z and len(out) > 1 and low < high:
        smooth = low < z < high and not _has_kink(code, slope, z, len(out) - 1)
        out[1] = first
        _higher_terms(code, z, out)
    for k in range(len(out)):
        out[k] *= row[c.SCALE]
    out[0] += row[c.OFFSET]
    return smooth


@kernel
def _has_kink(code: int, slope: float, z: float, degree: int) -> bool:
    if code == c.HAT:
        return z == 0.0 or abs(z) == 1.0
    if code in (c.RELU, c.ELU):
        return z == 0.0 and (slope != 1.0 or (code == c.ELU and degree > 1))
    return z == 0.0 and code in (c.ABS, c.INV, c.LOG)


@kernel
def _higher_terms(code: int, z: float, out: Floats) -> None:
    """Fill out[2:] from out[0] and out[1], by the differential equation that f obeys."""
    size = len(out)
    if code in (c.SOFTPLUS, c.GELU, c.GELU_TANH, c.SILU):
        gate = _gate(code, z, size)
        for k in range(2, size):
            out[k] = gate[k - 1] / k if code == c.SOFTPLUS else z * gate[k] + gate[k - 1]
        return
    for k in range(2, size):
        if code in (c.SIGMOID, c.TANH):
            square = 0.0
            for j in range(k):
                square += out[j] * out[k - 1 - j]
            out[k] = ((out[k - 1] if code == c.SIGMOID else 0.0) - square) / k
        elif code == c.GAUSS:
            out[k] = -2.0 * (z * out[k - 1] + out[k - 2]) / k
        elif code == c.SIN:
            out[k] = -out[k - 2] / (k * (k - 1))
        elif code == c.EXP or (code == c.ELU and z <= 0.0):
            out[k] = out[k - 1] / k
        elif code == c.LOG:
            out[k] = -out[k - 1] * (k - 1) / (k * z)
        elif code == c.INV:
            out[k] = -out[k - 1] / z
        elif code == c.SQUARE and k == 2:
            out[k] = 1.0
        elif code == c.CUBE and k <= 3:
            out[k] = 3.0 * z if k == 2 else 1.0


@kernel
def _gate(code: int, z: float, size: int) -> Floats:
    """The series of the normal distribution (GELU), or of a sigmoid of a cubic (the others)."""
    gate, slope = np.zeros(size), np.zeros(size)
    if code == c.GELU:
        gate[0] = 0.5 * math.erfc(-z * math.sqrt(0.5))
        slope[0] = 0.5 * c.GELU_GAIN * math.exp(-0.5 * z * z)
        for k in range(1, size):
            gate[k] = slope[k - 1] / k
            slope[k] = -(z * slope[k - 1] + (slope[k - 2] if k > 1 else 0.0)) / k
        return gate
    gain, cubic = (2.0 * c.GELU_GAIN, c.GELU_CUBIC) if code == c.GELU_TANH else (1.0, 0.0)
    inner_slope = (gain * (1.0 + 3.0 * cubic * z * z), 6.0 * gain * cubic * z, 3.0 * gain * cubic)
    gate[0] = sigmoid(gain * z * (1.0 + cubic * z * z))
    for k in range(size - 1):
        slope[k] = gate[k]
        for j in range(k + 1):
            slope[k] -= gate[j] * gate[k - j]
        for j in range(min(k + 1, 3)):
            gate[k + 1] += inner_slope[j] * slope[k - j] / (k + 1)
    return gate
