"""Choosing a format by a file's ending."""

from pathlib import Path

from numpy.typing import DTypeLike

from grownets._util.errors import InputError, check_choice
from grownets._util.files import PathLike, write_atomically
from grownets.exporters.braces import c_source, glsl_source
from grownets.exporters.latex import latex_source
from grownets.exporters.precision import DOUBLE, SINGLE, Precision
from grownets.exporters.python import python_source
from grownets.models.model import Model

ENDINGS = (".c", ".glsl", ".py", ".onnx", ".tex")


def export(model: Model, path: PathLike, dtype: DTypeLike = "float64") -> None:
    """Write the model as C99, GLSL, Python, ONNX or LaTeX, by the ending of `path`.

    `dtype` is the type that C and ONNX compute in. GLSL is always float32, and Python float64.
    A float32 export is first checked against the model. One that float32 cannot compute to 0.1%
    of each output's range raises an InputError that names the cause, and nothing is written.
    """
    if not isinstance(model, Model):
        raise InputError(f"export takes a network or a formula, not a {type(model).__name__}")
    write_atomically(path, _content(model, Path(path), _precision(dtype)))


def _content(model: Model, path: Path, precision: Precision) -> str | bytes:
    ending = path.suffix.lower()
    check_choice("file ending", ending, ENDINGS)
    if ending == ".c":
        return c_source(model, path.stem, precision)
    if ending == ".glsl":
        return glsl_source(model, path.stem)
    if ending == ".onnx":
        from grownets.exporters.onnx_graph import onnx_file

        return onnx_file(model, precision)
    return python_source(model) if ending == ".py" else latex_source(model)


def _precision(dtype: DTypeLike) -> Precision:
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", str(dtype))
    check_choice("dtype", name, ("float32", "float64"))
    return SINGLE if name == "float32" else DOUBLE
