"""The values that flow through a graph, and one node's view of them.

A tensor that depends on the inputs is an object array of `Signal`s. Any other is a plain array.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grownets._util.errors import InputError
from grownets.importers.algebra.circuit import MAX_LINKS, Circuit, Signal

Tensor = NDArray[Any]

# Such a list is walked in Python, and no real graph has one nearly as long.
_MAX_LIST_LENGTH = 2**16

OTHER_ROW = Signal(math.nan)
"""Stands for each value that depends on any row of the batch but the one being traced."""


class MixesRows(InputError):
    def __init__(self, message: str = "it mixes the rows of a batch") -> None:
        super().__init__(message)


class OnLabel(InputError):
    """An operator computes with a label. Its result can be left out, but not represented."""

    def __init__(self, operator: str, detail: str = "on a label") -> None:
        super().__init__(
            f"the operator {operator} {detail} is not supported: name the scores in outputs"
        )


@dataclass(frozen=True)
class BestLabel:
    """The label of the largest score in each row: a classifier's tail."""

    scores: Tensor
    labels: Sequence[Any]
    shape: tuple[int, ...]
    last_wins: bool = False
    """Whether a tie goes to the last of the equal scores, and not to the first."""


@dataclass(frozen=True)
class Inequality:
    """True where `excess` is above zero, and at zero unless it is strict."""

    excess: Tensor
    is_strict: bool = True


@dataclass(frozen=True)
class OnnxNode:
    """An operator with its arguments."""

    circuit: Circuit
    name: str
    opset: int
    inputs: list[Any]
    attributes: dict[str, Any]
    outputs: int
    types: list[np.dtype[Any] | None]
    """The element type of each input that varies."""

    def __getitem__(self, index: int) -> Tensor:
        value = self.inputs[index]
        if isinstance(value, BestLabel):
            raise OnLabel(self.name)
        if not isinstance(value, np.ndarray):
            raise self.refusal("on a comparison or without its input")
        return value

    @property
    def tensors(self) -> list[Tensor]:
        return [self[index] for index in range(len(self.inputs))]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def constant(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """An input that must be constant. Older opsets give it as an attribute."""
        if index >= len(self.inputs) or self.inputs[index] is None:
            return self.get(attribute, default)
        if is_symbolic(self[index]):
            raise self.refusal(f"whose input {index + 1} depends on the network's inputs")
        return self[index]

    def integers(self, index: int, attribute: str = "") -> list[int] | None:
        values = self.constant(index, attribute)
        if values is not None and np.size(values) > _MAX_LIST_LENGTH:
            raise self.refusal("with so long a list of sizes or axes")
        return None if values is None else [int(value) for value in np.ravel(values)]

    def refusal(self, detail: str = "") -> InputError:
        return InputError(f"the operator {self.name} {detail}".strip() + " is not supported")

    def reserve(self, shape: Sequence[int]) -> None:
        """Refuse a result that is too big before it is made."""
        size = math.prod(max(int(length), 1) for length in shape)
        if size > MAX_LINKS:
            raise InputError(f"{self.name} makes a tensor past the limit of {MAX_LINKS:,} values")
        self.circuit.spend(0, size // 4)

    def signals(self, tensor: Tensor) -> Tensor:
        if is_symbolic(tensor):
            return tensor
        self.circuit.spend(tensor.size, 0)
        return np.asarray(np.frompyfunc(Signal, 1, 1)(tensor.astype(np.float64)), dtype=object)

    def each(self, function: Callable[..., Signal], *tensors: Any) -> Tensor:
        """`function(circuit, *signals)` for each element, with broadcasting."""
        arrays = [np.asarray(tensor) for tensor in tensors]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        self.reserve(shape)
        operands = np.broadcast_arrays(*map(self.signals, arrays))
        own = np.logical_and.reduce([operand != OTHER_ROW for operand in operands])
        check_rows_alike(own, arrays)
        self.circuit.spend(int(own.sum()), 0)
        result = np.full(shape, OTHER_ROW, dtype=object)
        elements = zip(*(operand[own] for operand in operands), strict=True)
        result[own] = [function(self.circuit, *each) for each in elements]
        if any(map(is_symbolic, arrays)):
            return result
        return np.array([signal.constant for signal in result.flat]).reshape(result.shape)


Operator = Callable[[OnnxNode], Any]


def check_rows_alike(own: Tensor, operands: Sequence[Tensor]) -> None:
    """Refuse constants that differ between the traced row, where `own` is true, and the others."""
    if own.all() or not own.any():
        return
    for axis in range(-own.ndim, 0):
        in_row = np.moveaxis(own, axis, 0).reshape(own.shape[axis], -1).any(axis=1)
        for operand in operands:
            if in_row.all() or operand.ndim < -axis or operand.shape[axis] == 1:
                continue
            if is_symbolic(operand):
                continue
            slices = np.moveaxis(operand, axis, 0)
            row = slices[in_row]
            others = slices[~in_row]
            if len(others) % len(row) or (others.reshape(-1, *row.shape) != row).any():
                raise MixesRows("the rows of a batch meet different constants")


def is_symbolic(tensor: Tensor) -> bool:
    return bool(tensor.dtype == object)
