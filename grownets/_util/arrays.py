"""Array types, and how a model's frozen dataclasses hold and store arrays."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from pydantic import ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from grownets._util.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

STORED = ConfigDict(extra="forbid", allow_inf_nan=False)

# glibc hands each freed array back to the system, and faults its pages in again for the next, until
# it has seen a larger one freed (see mallopt(3)). It heeds sizes below 32 MiB. No page is touched.
np.empty(31 * 2**20, dtype=np.uint8)


def _nested_lists(item: Any, depth: int) -> GetPydanticSchema:
    for _ in range(depth - 1):
        item = core_schema.list_schema(item)
    to_lists = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist)
    return GetPydanticSchema(lambda *_: core_schema.list_schema(item, serialization=to_lists))


_FLOAT = core_schema.float_schema(allow_inf_nan=False, strict=True)
_INT = core_schema.int_schema(ge=0, lt=2**31, strict=True)
Vector = Annotated[Floats, _nested_lists(_FLOAT, 1)]
Matrix = Annotated[Floats, _nested_lists(_FLOAT, 2)]
Tensor = Annotated[Floats, _nested_lists(_FLOAT, 3)]
IntVector = Annotated[Ints, _nested_lists(_INT, 1)]
IntMatrix = Annotated[Ints, _nested_lists(_INT, 2)]


def as_floats(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def freeze(owner: object, field: str, ndim: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Replace a dataclass field with a read-only copy.

    Returns a writable alias for kernels, which numba would compile twice if given both kinds.
    """
    try:
        array = np.array(getattr(owner, field), dtype=dtype, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{field} must be an array of numbers: {error}") from error
    if array.ndim != ndim:
        raise InputError(f"{field} must have {ndim} dimensions, not shape {array.shape}")
    view = array.view()
    view.flags.writeable = False
    object.__setattr__(owner, field, view)
    return array
