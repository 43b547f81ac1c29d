"""The activations that a unit can have, and how kernels see them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grownets._util.arrays import STORED, Floats
from grownets._util.errors import InputError, check_choice

FUNCTIONS = {
    "identity": "z",
    "sigmoid": "1 / (1 + exp(-z))",
    "tanh": "tanh(z)",
    "gauss": "exp(-z^2)",
    "relu": "z if z > 0 else slope*z",
    "elu": "z if z > 0 else slope*(exp(z) - 1)",
    "softplus": "log(1 + exp(z))",
    "sin": "sin(z)",
    "exp": "exp(z)",
    "log": "log(z)",
    "inv": "1/z, and 0 at 0",
    "abs": "|z|",
    "hat": "max(0, 1 - |z|)",
    "square": "z^2",
    "cube": "z^3",
    "gelu": "z*(1 + erf(z/sqrt(2)))/2",
    "gelu_tanh": "z*(1 + tanh(sqrt(2/pi)*(z + 0.044715*z^3)))/2",
    "silu": "z / (1 + exp(-z))",
}
IDENTITY, SIGMOID, TANH, GAUSS, RELU, ELU, SOFTPLUS, SIN, EXP = range(9)
LOG, INV, ABS, HAT, SQUARE, CUBE, GELU, GELU_TANH, SILU = range(9, len(FUNCTIONS))

# The columns of an activation's row in a kernel's table.
CODE, SLOPE, LOW, HIGH, SCALE, OFFSET = range(6)

GELU_GAIN = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


@dataclass(frozen=True)
class Activation:
    """`scale * f(clip(z, low, high)) + offset`, where `name` picks f from `FUNCTIONS`."""

    __pydantic_config__ = STORED

    name: str
    slope: float = 0.0
    low: float | None = None
    high: float | None = None
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_choice("activation", self.name, FUNCTIONS)
        constants = (self.slope, self.low or 0, self.high or 0, self.scale, self.offset)
        if not all(map(math.isfinite, constants)) or self.row[LOW] > self.row[HIGH]:
            raise InputError(f"{self} needs finite constants, with low at most high")

    @cached_property
    def row(self) -> tuple[float, ...]:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return (list(FUNCTIONS).index(self.name), self.slope, low, high, self.scale, self.offset)

    @property
    def clips(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def has_kink(self) -> bool:
        return self.clips or self.name in ("relu", "abs", "hat")

    def rescaled(self, scale: float, offset: float) -> "Activation":
        """This activation followed by `scale * value + offset`."""
        return replace(
            self, scale=float(self.scale * scale), offset=float(self.offset * scale + offset)
        )


LINEAR = Activation("identity")
LOGISTIC = Activation("sigmoid")

_NAMED = {name: Activation(name) for name in FUNCTIONS} | {
    "linear": LINEAR,
    "logistic": LOGISTIC,
    "gaussian": Activation("gauss"),
    "leaky_relu": Activation("relu", slope=0.01),
    "elu": Activation("elu", slope=1.0),
    "selu": Activation("elu", slope=1.6732632423543772, scale=1.0507009873554805),
    "clip": Activation("identity", low=-1.0, high=1.0),
}


def as_activation(activation: str | Activation) -> Activation:
    """An activation, or the one that a name stands for with its usual constants."""
    if isinstance(activation, Activation):
        return activation
    check_choice("activation", activation, _NAMED)
    return _NAMED[activation]


def activation_table(activations: Sequence[Activation]) -> Floats:
    """One row for each activation, as kernels take them."""
    return np.array([each.row for each in activations], dtype=np.float64).reshape(-1, OFFSET + 1)
