"""Choosing a format by a file's ending."""

from collections.abc import Callable
from pathlib import Path

from numpy.typing import DTypeLike

from grownets._util.errors import InputError, check_choice
from grownets._util.files import PathLike, write_atomically
from grownets.exporters.braces import c_source, glsl_source
from grownets.exporters.latex import latex_source
from grownets.exporters.precision import DOUBLE, SINGLE, Precision
from grownets.exporters.python import python_source
from grownets.models.model import Model
from grownets.models.recurrent import refuse_recurrent


def _onnx_file(model: Model, precision: Precision) -> bytes:
    # Importing onnx is slow, and no other format needs it.
    from grownets.exporters.onnx_graph import onnx_file

    return onnx_file(model, precision)


EXPORTERS: dict[str, Callable[[Model, str, Precision], str | bytes]] = {
    ".c": c_source,
    ".glsl": lambda model, stem, precision: glsl_source(model, stem),
    ".py": lambda model, stem, precision: python_source(model),
    ".onnx": lambda model, stem, precision: _onnx_file(model, precision),
    ".tex": lambda model, stem, precision: latex_source(model),
}
"""For each file ending, what gives the content from the model, the file's stem and the dtype."""


def export(model: Model, path: PathLike, dtype: DTypeLike = "float64") -> None:
    """Write the model as C99, GLSL, Python, ONNX or LaTeX, by the ending of `path`.

    Parameters
    ----------
    model : Network or Polynomial
        The model to write.
    path : str or Path
        The file. It ends in .c, .glsl, .py, .onnx or .tex.
    dtype : {"float64", "float32"}, default "float64"
        The type that C and ONNX compute in. GLSL is always float32, and Python float64.

    Raises
    ------
    InputError
        If float32 cannot compute the model to 0.1% of each output's range. The message names the
        cause, and nothing is written.

    Examples
    --------
    >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["tanh"])
    >>> gn.export(model, "model.c", dtype="float32")
    """
    if not isinstance(model, Model):
        raise InputError(f"export takes a network or a formula, not a {type(model).__name__}")
    precision = _precision(dtype)
    ending = Path(path).suffix.lower()
    check_choice("file ending", ending, EXPORTERS)
    if ending not in (".c", ".py"):
        refuse_recurrent(f"export to {ending}, unlike .c and .py,", model)
    write_atomically(path, EXPORTERS[ending](model, Path(path).stem, precision))


def _precision(dtype: DTypeLike) -> Precision:
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", str(dtype))
    check_choice("dtype", name, ("float32", "float64"))
    return SINGLE if name == "float32" else DOUBLE
