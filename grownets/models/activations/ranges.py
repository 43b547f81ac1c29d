"""Rigorous ranges of every activation, and of its first three derivatives, over intervals.

Between its turning points and kinks a function is monotone, so its range is spanned by its values
there and at the interval's ends. Every range is widened by more than those values' rounding.
"""

import math

import numpy as np
import scipy  # It loads `special` on first use, which keeps short commands quick.
from numpy.typing import ArrayLike

from grownets._util.arrays import Floats
from grownets.models.activations.catalogue import GELU_CUBIC, GELU_GAIN, HIGH, LOW, Activation

SLACK = 2.0**-44
"""256 units in the last place: the allowance for one computed value."""
TINY = 1e-290
"""More than any error that underflow causes."""


def _symmetric(*points: float) -> tuple[float, ...]:
    return (*points, *(-point for point in points if point))


# Where the function, and its first, second and third derivative, turn.
_SIGMOID_TURNS = ((), (0.0,), _symmetric(math.acosh(2)), _symmetric(0.0, math.acosh(5)))
_TURNING_POINTS: dict[str, tuple[tuple[float, ...], ...]] = {
    "sigmoid": _SIGMOID_TURNS,
    "tanh": tuple(tuple(point / 2 for point in points) for points in _SIGMOID_TURNS),
    "softplus": ((), *_SIGMOID_TURNS[:3]),
    "gauss": (
        (0.0,),
        _symmetric(math.sqrt(0.5)),
        _symmetric(0.0, math.sqrt(1.5)),
        _symmetric(*(math.sqrt((3 + sign * math.sqrt(6)) / 2) for sign in (-1, 1))),
    ),
    "square": ((0.0,), (), (), ()),
    "cube": ((), (0.0,), (), ()),
    "gelu": (
        (-0.7517915246936,),
        _symmetric(1.4142135623731),
        _symmetric(0.0, 2.0),
        _symmetric(0.7922869913933, 2.5243377989621),
    ),
    "gelu_tanh": (
        (-0.752461422071,),
        _symmetric(1.4185040087908),
        _symmetric(0.0, 2.0134807246243),
        _symmetric(0.7875761864189, 2.5534179143294),
    ),
    "silu": (
        (-1.2784645427611,),
        _symmetric(2.3993572805155),
        _symmetric(0.0, 3.4358409935351),
        _symmetric(1.0319582417807, 4.4292351005572),
    ),
}


def value_range(activation: Activation, low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
    """Limits on the activation for `low <= z <= high`. They are infinite where it is undefined."""
    return derivative_range(activation, 0, low, high)


def derivative_range(
    activation: Activation, order: int, low: ArrayLike, high: ArrayLike
) -> tuple[Floats, Floats]:
    """Limits on a derivative of order 0 to 3. At a kink, those of order 2 and 3 are infinite."""
    low, high = np.broadcast_arrays(np.asarray(low, np.float64), np.asarray(high, np.float64))
    floor, ceiling = activation.row[LOW], activation.row[HIGH]
    with np.errstate(all="ignore"):
        clipped = low.clip(floor, ceiling), high.clip(floor, ceiling)
        least, most = _plain_range(activation, order, *clipped)
        if order and activation.clips:
            flat = (high < floor) | (low > ceiling)
            crosses = (low < floor) | (high > ceiling)
            jump = 0.0 if order == 1 else np.inf
            least = np.where(flat, 0.0, np.where(crosses, np.minimum(least, -jump), least))
            most = np.where(flat, 0.0, np.where(crosses, np.maximum(most, jump), most))
        if activation.scale < 0:
            least, most = most, least
        least, most = activation.scale * least, activation.scale * most
        offset = 0.0 if order else activation.offset
        # A value may underflow before it is scaled.
        allowance = SLACK * (abs(offset) + rounding_floor(activation))
        allowance += TINY * (1 + abs(activation.scale))
        least = least + offset - (SLACK * np.abs(least) + allowance)
        most = most + offset + (SLACK * np.abs(most) + allowance)
    unknown = np.isnan(least) | np.isnan(most) | np.isnan(low) | np.isnan(high)
    return np.where(unknown, -np.inf, least), np.where(unknown, np.inf, most)


def rounding_floor(activation: Activation) -> float:
    """A computed value v is within `SLACK * (|v| + |offset| + this)` of the true one."""
    if activation.function.has_relative_error:
        return 0.0
    return abs(activation.scale) * (1 + abs(activation.slope))


def values(activation: Activation, z: Floats) -> Floats:
    """The activation at z, from the same library functions as its ranges."""
    clipped = z.clip(activation.row[LOW], activation.row[HIGH]) if activation.clips else z
    plain = derivative(activation.name, activation.slope, 0, clipped)
    return activation.scale * plain + activation.offset


def magnitude(interval: tuple[Floats, Floats]) -> Floats:
    """The largest absolute value in each interval."""
    return np.maximum(-interval[0], interval[1])


def _plain_range(
    activation: Activation, order: int, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    name = activation.name
    slope = activation.slope
    ends = derivative(name, slope, order, low), derivative(name, slope, order, high)
    least, most = np.minimum(*ends), np.maximum(*ends)

    def include(where: ArrayLike, *found: float) -> None:
        nonlocal least, most
        least = np.where(where, np.minimum(least, min(found)), least)
        most = np.where(where, np.maximum(most, max(found)), most)

    for point in _TURNING_POINTS[name][order] if name in _TURNING_POINTS else ():
        value = float(derivative(name, slope, order, np.array(point)))
        include((low <= point) & (point <= high), value)
    for point in activation.function.kinks:
        sides = np.nextafter(point, [-np.inf, np.inf])
        found = derivative(name, slope, order, sides).tolist()
        left, right = derivative(name, slope, 1, sides)
        if order == 3 or (order == 2 and right > left):
            found.append(np.inf)
        if order == 3 or (order == 2 and right < left):
            found.append(-np.inf)
        include((low <= point) & (point <= high), *found)
    if name == "sin":
        margin = SLACK * (1 + np.maximum(np.abs(low), np.abs(high)))
        for peak, value in ((1 - order, 1.0), (3 - order, -1.0)):
            first, last = ((end / (math.pi / 2) - peak) / 4 for end in (low, high))
            include(np.ceil(first - margin) <= last + margin, value)
    if name in ("log", "inv"):
        include((low <= 0) & ((high >= 0) | (name == "log")), -np.inf, np.inf)
    return least, most


def derivative(name: str, slope: float, order: int, z: Floats) -> Floats:
    """The derivative of order 0 to 3 of one of the catalogue's `FUNCTIONS`."""
    result: ArrayLike
    match name:
        case "identity" | "square" | "cube":
            power = ("identity", "square", "cube").index(name) + 1
            result = math.perm(power, order) * z ** max(power - order, 0)
        case "relu" | "abs":
            leak = slope if name == "relu" else -1.0
            result = np.where(z > 0, 1.0, leak) * derivative("identity", 0, order, z)
        case "elu":
            below = slope * (np.exp(z) if order else np.expm1(z))
            result = np.where(z > 0, derivative("identity", 0, order, z), below)
        case "hat":
            result = np.where(np.abs(z) < 1, (order == 0) - derivative("abs", 0, order, z), 0.0)
        case "sigmoid":
            result = _sigmoid(order, z)
        case "tanh":
            result = 2.0 ** (order + 1) * _sigmoid(order, 2 * z) if order else np.tanh(z)
        case "softplus":
            result = _sigmoid(order - 1, z) if order else np.logaddexp(0.0, z)
        case "gauss":
            result = np.polyval(([1], [-2, 0], [4, 0, -2], [-8, 0, 12, 0])[order], z)
            result = result * np.exp(-z * z)
        case "sin":
            result = (np.cos(z) if order % 2 else np.sin(z)) * (-1) ** (order // 2)
        case "exp":
            result = np.exp(z)
        case "log":
            result = derivative("inv", 0, order - 1, z) if order else np.log(z)
        case "inv":
            result = math.factorial(order) * (-1 / z) ** order / z
        case "gelu" | "gelu_tanh" | "silu":
            result = z * _gate(name, order, z) + (order * _gate(name, order - 1, z) if order else 0)
        case _:
            raise NotImplementedError(f"the derivatives of {name}")
    return np.asarray(result, dtype=np.float64)


def _sigmoid(order: int, z: Floats) -> Floats:
    if order == 0:
        return np.asarray(scipy.special.expit(z))
    small = scipy.special.expit(-np.abs(z))
    slope = small * (1 - small)
    if order == 2:
        return np.asarray(slope * (2 * small - 1) * np.sign(z))
    return np.asarray(slope if order == 1 else slope * (1 - 6 * slope))


def _gate(name: str, order: int, z: Floats) -> Floats:
    """The derivatives of g, for the activations of the form z * g(z)."""
    if name == "silu":
        return _sigmoid(order, z)
    if name == "gelu":
        if order == 0:
            return np.asarray(scipy.special.ndtr(z))
        return np.asarray((1, -z, z * z - 1)[order - 1] * np.exp(-z * z / 2) * GELU_GAIN / 2)
    gain = 2 * GELU_GAIN
    cubic = 2 * GELU_GAIN * GELU_CUBIC
    inner = z * (gain + cubic * z * z)
    first = gain + 3 * cubic * z * z
    chains: tuple[list[Floats | float], ...] = (
        [1.0],
        [0.0, first],
        [0.0, 6 * cubic * z, first**2],
        [0.0, 6 * cubic, 18 * cubic * z * first, first**3],
    )
    return np.asarray(sum(part * _sigmoid(k, inner) for k, part in enumerate(chains[order])))
