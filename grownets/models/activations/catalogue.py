"""The activations that a unit can have: their formulas, their properties and their codes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # It loads `special` on first use, which keeps short commands quick.

from grownets._util.arrays import STORED, Floats
from grownets._util.errors import InputError, check_choice

# The tanh approximation of GELU (Hendrycks and Gimpel, "Gaussian Error Linear Units", 2016).
GELU_GAIN = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


class Inverse(NamedTuple):
    """The inverse of a non-decreasing function, whose values lie between `low` and `high`."""

    function: Callable[[Floats], Floats]
    low: float
    high: float
    tail_length: float = 0.0
    """In saturation, the change of z that moves the value's distance from its limit e-fold."""


@dataclass(frozen=True)
class ActivationFunction:
    """The function f of an `Activation`. Formulas are in the language of `formulas.py`."""

    name: str
    formula: str
    """How exported code computes it."""
    variants: Mapping[str, str] = field(default_factory=dict)
    """Formulas for targets that need another: python, glsl, onnx32, onnx64 or sympy."""
    onnx_operator: str | None = None
    """An operator for all of it, which onnxruntime has for float32 only."""
    latex: str | None = None
    """Its notation, with @ for the argument. By default that is its name."""
    latex_definition: str | None = None
    """What the legend says that the notation equals, if a reader may not know it."""
    leaky: "ActivationFunction | None" = None
    """What is exported in its place when the slope is not zero."""
    kinks: tuple[float, ...] = ()
    is_piecewise_linear: bool = False
    flat_tails: int = 0
    """On how many sides it approaches a constant without reaching it."""
    inverse: Inverse | None = None
    """With one, a formula can keep the function as its link."""
    has_relative_error: bool = False
    """Nothing cancels in `ranges.derivative`, so its rounding is relative to its value."""
    roundings: tuple[int, int] | None = None
    """The library calls and other roundings whose relative errors bound that of the formula in C.

    Without them, the header of exported C leaves rounding out of its bound.
    """

    @property
    def has_slope(self) -> bool:
        return "slope" in self.formula

    def formula_for(self, target: str) -> str:
        return self.variants.get(target, self.formula)


def _for_onnx(formula: str) -> dict[str, str]:
    return {"onnx32": formula, "onnx64": formula}


def _gated(net: str) -> dict[str, str]:
    """z * sigmoid(net). Older onnxruntime fuses a plain Sigmoid here into a float-only kernel."""
    return {"onnx32": f"z * sigmoid({net})", "onnx64": f"z * (1.0 / (exp(-({net})) + 1.0))"}


_ROOT_HALF = math.sqrt(0.5)
_GELU_FACTOR = f"z * (1.0 + {GELU_CUBIC} * z * z)"

# Python's variants avoid the exceptions that `math` raises where C gives an infinity or NaN.
_FUNCTIONS = (
    ActivationFunction(
        "identity",
        "z",
        latex="@",
        is_piecewise_linear=True,
        inverse=Inverse(np.asarray, -math.inf, math.inf),
        has_relative_error=True,
    ),
    ActivationFunction(
        "sigmoid",
        "1.0 / (1.0 + exp(-z))",
        {"python": "1.0 / (1.0 + exp(min(-z, 709.0)))", **_for_onnx("sigmoid(z)")},
        latex=r"\sigma(@)",
        latex_definition="1 / (1 + e^{-z})",
        flat_tails=2,
        inverse=Inverse(lambda y: scipy.special.logit(y), 0.0, 1.0, 1.0),
        roundings=(1, 3),
    ),
    ActivationFunction(
        "tanh",
        "tanh(z)",
        # Some drivers' tanh overflows.
        {"glsl": "e = exp(-2.0 * abs(z)); sign(z) * (1.0 - e) / (1.0 + e)"},
        latex=r"\tanh(@)",
        flat_tails=2,
        inverse=Inverse(np.arctanh, -1.0, 1.0, 0.5),
        roundings=(1, 0),
    ),
    ActivationFunction(
        "gauss",
        "exp(-z * z)",
        {"sympy": "exp(-z**2.0)", **_for_onnx("exp(-(z * z))")},
        latex=r"\exp(-(@)^2)",
        flat_tails=2,
    ),
    ActivationFunction(
        "relu",
        "max(z, 0.0)",
        latex_definition=r"\max(z, 0) + a \min(z, 0)",
        leaky=ActivationFunction(
            "leaky_relu",
            "z if z > 0.0 else slope * z",
            dict.fromkeys(["onnx64", "sympy"], "max(z, 0.0) + slope * min(z, 0.0)"),
            onnx_operator="LeakyRelu",
            roundings=(0, 1),
        ),
        kinks=(0.0,),
        is_piecewise_linear=True,
        inverse=Inverse(np.asarray, 0.0, math.inf),
        has_relative_error=True,
        roundings=(0, 0),
    ),
    ActivationFunction(
        "elu",
        "z if z > 0.0 else slope * expm1(z)",
        dict.fromkeys(["onnx64", "sympy"], "max(z, 0.0) + slope * expm1(min(z, 0.0))"),
        onnx_operator="Elu",
        latex_definition=r"\max(z, 0) + a (e^{\min(z, 0)} - 1)",
        kinks=(0.0,),
        flat_tails=1,
    ),
    ActivationFunction(
        "softplus",
        "max(z, 0.0) + log1p(exp(-abs(z)))",
        {"sympy": "log(1.0 + exp(z))"},
        onnx_operator="Softplus",
        latex_definition=r"\log(1 + e^z)",
        flat_tails=1,
        inverse=Inverse(lambda y: y + np.log(-np.expm1(-y)), 0.0, math.inf, 1.0),
        roundings=(2, 2),
    ),
    ActivationFunction(
        "sin", "sin(z)", {"python": "nan() if isinf(z) else sin(z)"}, latex=r"\sin(@)"
    ),
    ActivationFunction(
        "exp",
        "exp(z)",
        {"python": "inf() if z > 709.782712893384 else exp(z)"},
        latex=r"\exp(@)",
        inverse=Inverse(np.log, 0.0, math.inf, 1.0),
        has_relative_error=True,
        roundings=(1, 0),
    ),
    ActivationFunction(
        "log",
        "log(z)",
        {"python": "log(z) if z > 0.0 else -inf() if z == 0.0 else nan()"},
        latex=r"\log(@)",
        has_relative_error=True,
        roundings=(1, 0),
    ),
    ActivationFunction(
        "inv",
        "0.0 if z == 0.0 else 1.0 / z",
        latex="(@)^{-1}",
        has_relative_error=True,
        roundings=(0, 1),
    ),
    ActivationFunction(
        "abs",
        "abs(z)",
        latex=r"\lvert @ \rvert",
        kinks=(0.0,),
        is_piecewise_linear=True,
        has_relative_error=True,
        roundings=(0, 0),
    ),
    ActivationFunction(
        "hat",
        "max(1.0 - abs(z), 0.0)",
        latex=r"\max(0, 1 - \lvert @ \rvert)",
        kinks=(-1.0, 0.0, 1.0),
        is_piecewise_linear=True,
    ),
    ActivationFunction(
        "square", "z * z", {"sympy": "z**2.0"}, latex="(@)^2", has_relative_error=True
    ),
    ActivationFunction(
        "cube", "z * z * z", {"sympy": "z**3.0"}, latex="(@)^3", has_relative_error=True
    ),
    ActivationFunction(
        "gelu",
        f"0.5 * z * erfc(-{_ROOT_HALF} * z)",
        {
            # GLSL has no erfc. Formula 7.1.26 of Abramowitz and Stegun is within 1.5e-7.
            "glsl": "t = 1.0 / (1.0 + 0.23164189 * abs(z)); "
            "p = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 "
            "+ t * (-1.453152027 + t * 1.061405429)))); "
            "max(z, 0.0) - 0.5 * abs(z) * p * exp(-0.5 * z * z)",
            "onnx32": f"z * (erf(z / {math.sqrt(2)}) + 1.0) * 0.5",
            # onnxruntime has no Erf for doubles.
            "onnx64": f"size = abs(z); s = size * {_ROOT_HALF}; "
            "max(z, 0.0) - size * 0.5 * (exp(-(s * s)) * erfcx(s))",
            "sympy": "z * (1.0 + erf(z / sqrt(2.0))) / 2.0",
        },
        latex_definition=r"z (1 + \operatorname{erf}(z / \sqrt{2})) / 2",
        flat_tails=1,
    ),
    ActivationFunction(
        "gelu_tanh",
        f"z / (1.0 + exp(-{2 * GELU_GAIN} * {_GELU_FACTOR}))",
        {
            "python": f"0.5 * z * (1.0 + tanh({GELU_GAIN} * {_GELU_FACTOR}))",
            "sympy": f"z * (1.0 + tanh({GELU_GAIN} * (z + {GELU_CUBIC} * z**3.0))) / 2.0",
            **_gated(f"(z + z * z * z * {GELU_CUBIC}) * {2 * GELU_GAIN}"),
        },
        latex_definition=rf"z (1 + \tanh(\sqrt{{2/\pi}} (z + {GELU_CUBIC} z^3))) / 2",
        flat_tails=1,
    ),
    ActivationFunction(
        "silu",
        "z / (1.0 + exp(-z))",
        {"python": "z / (1.0 + exp(min(-z, 709.0)))", **_gated("z")},
        latex_definition="z / (1 + e^{-z})",
        flat_tails=1,
    ),
)
FUNCTIONS = {function.name: function for function in _FUNCTIONS}
EXPORTED_FUNCTIONS = tuple(
    each for function in _FUNCTIONS for each in (function, function.leaky) if each is not None
)

# Kernels know a function by its position in FUNCTIONS.
IDENTITY, SIGMOID, TANH, GAUSS, RELU, ELU, SOFTPLUS, SIN, EXP = range(9)
LOG, INV, ABS, HAT, SQUARE, CUBE, GELU, GELU_TANH, SILU = range(9, len(FUNCTIONS))

# The columns of an activation's row in a kernel's table.
CODE, SLOPE, LOW, HIGH, SCALE, OFFSET = range(6)


def exported_function(name: str, slope: float) -> ActivationFunction:
    """The function that exported code calls for this name and slope."""
    function = FUNCTIONS[name]
    return function.leaky if slope and function.leaky else function


@dataclass(frozen=True)
class Activation:
    """A unit's activation: `scale * f(clip(z, low, high)) + offset` of its net input z.

    Parameters
    ----------
    name : str
        The function f, such as "tanh", "relu" or "gelu". An unknown name raises an error that
        lists them all.
    slope : float
        The factor on the negative side of "relu" and "elu". Other functions ignore it.
    low, high : float, optional
        The limits that the net input is clipped to.
    scale, offset : float
        The factor on the function's value, and the constant that is added to it.

    Examples
    --------
    >>> leaky = gn.Activation("relu", slope=0.1)
    >>> network = gn.Network.from_units(1, [gn.Unit(leaky, 0.0, {0: 1.0})], 1)
    >>> network([[-2.0], [3.0]]).tolist()
    [[-0.2], [3.0]]
    """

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

    @property
    def function(self) -> ActivationFunction:
        """The catalogue's entry for f."""
        return FUNCTIONS[self.name]

    @cached_property
    def row(self) -> tuple[float, ...]:
        """The function's code and the constants, as kernels take them."""
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return (list(FUNCTIONS).index(self.name), self.slope, low, high, self.scale, self.offset)

    @property
    def clips(self) -> bool:
        """Whether the net input has a limit."""
        return self.low is not None or self.high is not None

    @property
    def has_kink(self) -> bool:
        """Whether it clips, or consists of straight pieces that meet at an angle."""
        return self.clips or (self.function.is_piecewise_linear and bool(self.function.kinks))

    def rescaled(self, scale: float, offset: float) -> "Activation":
        """This activation followed by `scale * value + offset`.

        Parameters
        ----------
        scale, offset : float
            The factor on the activation's value, and the constant that is added to it.

        Returns
        -------
        Activation

        Examples
        --------
        >>> gn.Activation("tanh", offset=1.0).rescaled(2.0, 0.5).offset
        2.5
        """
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
    # Klambauer et al., "Self-Normalizing Neural Networks", 2017.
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
