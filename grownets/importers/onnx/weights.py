"""A model's stored tensors, which may lie in a side file."""

import math
from pathlib import Path

import numpy as np
import onnx

from grownets._util.errors import InputError
from grownets.importers.algebra.circuit import MAX_LINKS
from grownets.importers.onnx.tensors import Tensor

# A file also stores zeros, shapes and unused weights, which do not become links.
_MAX_VALUES = 4 * MAX_LINKS


class Weights:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._values = 0

    def read(self, tensor: onnx.TensorProto) -> Tensor:
        size = math.prod(tensor.dims[:64])
        self._values += math.prod(max(length, 1) for length in tensor.dims[:64])
        if self._values > _MAX_VALUES:
            raise InputError(f"it is too big: the limit is about {MAX_LINKS:,} weights")
        if min(tensor.dims, default=0) < 0:
            raise InputError(f"the tensor {tensor.name!r} has a negative size")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            width = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            content = self._side_bytes(tensor, size * width)
            tensor = onnx.TensorProto(
                name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, raw_data=content
            )
        array = onnx.numpy_helper.to_array(tensor)
        if array.dtype == object:
            if array.size * max(map(len, array.flat), default=0) > _MAX_VALUES:
                raise InputError(f"the tensor {tensor.name!r} holds too much text")
            return array.astype(str)
        if array.dtype.kind == "c" or np.isnan(array).any():
            raise InputError(f"the tensor {tensor.name!r} holds a NaN or a complex number")
        return array

    def _side_bytes(self, tensor: onnx.TensorProto, length: int) -> bytes:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        try:
            path = (self._folder / location).resolve()
            if not path.is_relative_to(self._folder):
                raise InputError(f"its side file {location!r} lies outside the model's folder")
            if not path.is_file():
                raise InputError(f"its side file {location!r} is missing from the model's folder")
            with path.open("rb") as file:
                file.seek(int(entries.get("offset", 0)))
                content: bytes = file.read(length)
        except (OSError, RuntimeError) as error:
            raise InputError(f"cannot read its side file {location!r}: {error}") from error
        if len(content) < length:
            raise InputError(f"its side file {location!r} is cut short")
        return content
