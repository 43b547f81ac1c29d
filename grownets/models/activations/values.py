"""Kernels for the value, the derivative and the Taylor series of every activation."""

import math

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Floats
from grownets._util.jit import kernel
from grownets.models.activations import catalogue as c
from grownets.models.activations.elementary import decay, sigmoid, tanh


@kernel
def evaluate(code: int, slope: float, z: float) -> tuple[float, float]:
    """f(z) and f'(z), without clipping or scaling. At a kink the derivative is the left one."""
    if code == c.IDENTITY:
        return z, 1.0
    if code == c.SIGMOID:
        return sigmoid(z), sigmoid(z) * sigmoid(-z)
    if code == c.TANH:
        return tanh(z), 4.0 * sigmoid(2.0 * z) * sigmoid(-2.0 * z)
    if code == c.GAUSS:
        return decay(z * z), -2.0 * z * decay(z * z)
    if code == c.RELU:
        return (z, 1.0) if z > 0.0 else (slope * z, slope)
    if code == c.ELU:
        return (z, 1.0) if z > 0.0 else (slope * math.expm1(z), slope * math.exp(z))
    if code == c.SOFTPLUS:
        return max(z, 0.0) + math.log1p(decay(abs(z))), sigmoid(z)
    if code == c.SIN:
        return math.sin(z), math.cos(z)
    if code == c.EXP:
        return math.exp(z), math.exp(z)
    if code == c.LOG:
        return math.log(z), 1.0 / z
    if code == c.INV:
        return (0.0, 0.0) if z == 0.0 else (1.0 / z, -1.0 / (z * z))
    if code == c.ABS:
        return (z, 1.0) if z > 0.0 else (-z, -1.0)
    if code == c.HAT:
        if z <= -1.0 or z > 1.0:
            return 0.0, 0.0
        return (1.0 - z, -1.0) if z > 0.0 else (1.0 + z, 1.0)
    if code == c.SQUARE:
        return z * z, 2.0 * z
    if code == c.CUBE:
        return z * z * z, 3.0 * z * z
    if code == c.GELU:
        gate = 0.5 * math.erfc(-z * math.sqrt(0.5))
        return z * gate, gate + 0.5 * c.GELU_GAIN * z * decay(0.5 * z * z)
    inner, inner_slope = z, 1.0
    if code == c.GELU_TANH:
        inner = 2.0 * c.GELU_GAIN * z * (1.0 + c.GELU_CUBIC * z * z)
        inner_slope = 2.0 * c.GELU_GAIN * (1.0 + 3.0 * c.GELU_CUBIC * z * z)
    gate = sigmoid(inner)
    return z * gate, gate + z * inner_slope * gate * (1.0 - gate)


@kernel
def _clip(z: float, low: float, high: float) -> float:
    return low if z < low else high if z > high else z


@kernel
def activate(row: Floats, net: Floats, out: Floats) -> None:
    """Write the activation of `net` to `out`. The common ones have vectorised loops."""
    code, slope, low, high = int(row[c.CODE]), row[c.SLOPE], row[c.LOW], row[c.HIGH]
    scale, offset = row[c.SCALE], row[c.OFFSET]
    if code == c.TANH:
        for i in range(len(net)):
            out[i] = scale * tanh(_clip(net[i], low, high)) + offset
    elif code == c.SIGMOID:
        for i in range(len(net)):
            out[i] = scale * sigmoid(_clip(net[i], low, high)) + offset
    elif code == c.GAUSS:
        for i in range(len(net)):
            z = _clip(net[i], low, high)
            out[i] = scale * decay(z * z) + offset
    elif code in (c.IDENTITY, c.RELU):
        leak = slope if code == c.RELU else 1.0
        for i in range(len(net)):
            z = _clip(net[i], low, high)
            out[i] = scale * (z if z > 0.0 else leak * z) + offset
    else:
        for i in range(len(net)):
            out[i] = scale * evaluate(code, slope, _clip(net[i], low, high))[0] + offset


def activate_all(activation: c.Activation, nets: ArrayLike) -> Floats:
    """The activation of each number in a vector, exactly as a network computes it."""
    net = np.array(nets, dtype=np.float64)
    out = np.empty(len(net))
    activate(np.array(activation.row), net, out)
    return out


@kernel
def differentiate(row: Floats, net: Floats, value: Floats, out: Floats) -> None:
    """Write the derivative at `net` to `out`, given the `value` that `activate` gave there."""
    code, slope, low, high = int(row[c.CODE]), row[c.SLOPE], row[c.LOW], row[c.HIGH]
    scale, offset = row[c.SCALE], row[c.OFFSET]
    unscale = 1.0 / scale if scale != 0.0 else 0.0
    if code == c.IDENTITY:
        for i in range(len(net)):
            out[i] = scale
    elif code in (c.TANH, c.SIGMOID):
        floor = 1.0 if code == c.TANH else 0.0
        for i in range(len(net)):
            plain = (value[i] - offset) * unscale
            out[i] = scale * (floor + plain) * (1.0 - plain)
    else:
        for i in range(len(net)):
            out[i] = scale * evaluate(code, slope, net[i])[1]
    if low > -math.inf or high < math.inf:
        for i in range(len(net)):
            out[i] = out[i] if low < net[i] <= high else 0.0


@kernel
def expand(row: Floats, z: float, out: Floats) -> bool:
    """Write the coefficients of t^0, t^1, ... of the activation at z + t. False at a kink."""
    code, slope, low, high = int(row[c.CODE]), row[c.SLOPE], row[c.LOW], row[c.HIGH]
    out.fill(0.0)
    clipped = min(max(z, low), high)
    out[0], first = evaluate(code, slope, clipped)
    smooth = True
    if clipped == z and len(out) > 1 and low < high:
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
