"""Eight doubles as one value in a kernel.

The rows of a relaxation hold a few dozen numbers. LLVM's own vectorised loops leave most of such a
row to their scalar tails, so the rows are padded to a multiple of eight and taken in blocks.
No index is checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)
_FUSE = ("contract",)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _BlockType(types.Type):  # type: ignore[misc]
    pass


_BLOCK = _BlockType("Block")
register_model(_BlockType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffled(builder: Any, block: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(block, block, ir.Constant(ir.VectorType(_INDEX, LANES), order))


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """`array[at : at + LANES]`, of a contiguous array of doubles."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _BLOCK(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, at: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _BLOCK), emit


@_intrinsic
def repeated(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], _INDEX(0))
        return _shuffled(builder, block, [0] * LANES)

    return _BLOCK(types.float64), emit


@_intrinsic
def multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """`first * second + third`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=_FUSE)
        return builder.fadd(product, arguments[2], flags=_FUSE)

    return _BLOCK(_BLOCK, _BLOCK, _BLOCK), emit


@_intrinsic
def absolute(_: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f64")
        return builder.call(function, arguments)

    return _BLOCK(_BLOCK), emit


@_intrinsic
def total(_: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for step in (4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [at ^ step for at in range(LANES)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_BLOCK), emit
