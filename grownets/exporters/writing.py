"""Choosing a format by a file's ending."""

import warnings
from collections.abc import Callable
from pathlib import Path

from numpy.typing import DTypeLike

from grownets._util.errors import InputError, check_choice, check_count, keyword
from grownets._util.files import PathLike, write_atomically
from grownets._util.phrases import SIGNATURE
from grownets.exporters.bounds import Rounding, float_rounding
from grownets.exporters.braces import glsl_source
from grownets.exporters.c_interface import CFiles
from grownets.exporters.float32 import checked
from grownets.exporters.float_c import float_files
from grownets.exporters.identifiers import header_name
from grownets.exporters.integer.files import integer_files, integer_model, integer_rounding
from grownets.exporters.latex import latex_source
from grownets.exporters.precision import DOUBLE, SINGLE, Precision
from grownets.exporters.python import python_source
from grownets.models.box import Box
from grownets.models.model import Model
from grownets.models.recurrent import refuse_recurrent

INTEGER_BITS = {"int16": 16, "int32": 32}
FLOAT_PRECISIONS = {"float32": SINGLE, "float64": DOUBLE}
# The self-test counts its vectors in an int, which may have 16 bits.
MAX_TEST_VECTORS = 10_000


def _onnx_file(model: Model, precision: Precision) -> bytes:
    # Importing onnx is slow, and no other format needs it.
    from grownets.exporters.onnx_graph import onnx_file

    return onnx_file(model, precision)


EXPORTERS: dict[str, Callable[[Model, str, Precision], str | bytes]] = {
    ".glsl": lambda model, stem, precision: glsl_source(model, stem),
    ".py": lambda model, stem, precision: python_source(model),
    ".onnx": lambda model, stem, precision: _onnx_file(model, precision),
    ".tex": lambda model, stem, precision: latex_source(model),
}
"""For each ending but .c, what gives the content from the model, the file's stem and the dtype."""


def export(
    model: Model,
    path: PathLike,
    dtype: DTypeLike = "float64",
    *,
    box: Box | None = None,
    test_vectors: int = 0,
) -> list[Path]:
    """Write the model as C99, GLSL, Python, ONNX or LaTeX, by the ending of `path`.

    C comes with a header beside it. A header that grownets did not write is never replaced.

    Parameters
    ----------
    model : Network, Polynomial, Formula or Recurrent
        The model to write.
    path : str or Path
        The file. It ends in .c, .glsl, .py, .onnx or .tex.
    dtype : {"float64", "float32", "int16", "int32"}, default "float64"
        The type that C and ONNX compute in. The integer types are for C alone. GLSL is always
        float32, and Python float64.
    box : Box, optional
        For an integer type, the range of each input. By default it is the model's domain.
    test_vectors : int, default 0
        For C, the number of inputs and expected outputs in a function `NAME_self_test`.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    InputError
        If the type cannot compute the model closely. The message names the cause, and nothing is
        written.

    Examples
    --------
    >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["tanh"])
    >>> files = gn.export(model, "model.c", dtype="int16", box=gn.Box([-1], [1]))
    >>> [file.name for file in files]
    ['model.c', 'model.h']
    """
    if not isinstance(model, Model):
        raise InputError(f"export takes a network or a formula, not a {type(model).__name__}")
    name = dtype_name(dtype)
    file = Path(path)
    ending = file.suffix.lower()
    check_choice("file ending", ending, [".c", *EXPORTERS])
    check_count("test_vectors", test_vectors, 0, MAX_TEST_VECTORS)
    if box is not None and name not in INTEGER_BITS:
        raise InputError(f"{keyword('box')} sets the scales of int16 and int32, not of {name}")
    if ending == ".c":
        return _write_c(model, file, name, box, test_vectors)
    if name in INTEGER_BITS or test_vectors:
        option = keyword("test_vectors") if test_vectors else keyword("dtype", name)
        raise InputError(f"{option} is for .c files, not for {ending}")
    if ending != ".py":
        refuse_recurrent(f"export to {ending}, unlike .c and .py,", model)
    write_atomically(file, EXPORTERS[ending](model, file.stem, FLOAT_PRECISIONS[name]))
    return [file]


def dtype_name(dtype: DTypeLike) -> str:
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", str(dtype))
    check_choice("dtype", name, [*FLOAT_PRECISIONS, *INTEGER_BITS])
    return name


def c_rounding(model: Model, dtype: str) -> Rounding | None:
    """How far the C that `export` writes can be from the model, if that can be proven."""
    if dtype in INTEGER_BITS:
        return integer_rounding(integer_model(model, INTEGER_BITS[dtype])[0])
    precision = FLOAT_PRECISIONS[dtype]
    written = checked(model, ".c").model if precision.is_single else model
    return float_rounding(model, written, precision)


def _write_c(
    model: Model, source: Path, dtype: str, box: Box | None, test_vectors: int
) -> list[Path]:
    header = source.with_name(header_name(source.stem))
    is_foreign = _is_foreign(header)
    files: CFiles
    if dtype in FLOAT_PRECISIONS:
        files = float_files(model, source.stem, FLOAT_PRECISIONS[dtype], test_vectors)
    elif is_foreign:
        raise InputError(
            f"{header} exists and grownets did not write it. Integer C needs a header of that name "
            "for its scales: move the file, or export under another name"
        )
    else:
        files = integer_files(model, source.stem, INTEGER_BITS[dtype], box, test_vectors)
    write_atomically(source, files.source)
    if is_foreign:
        message = f"{header} is left as it is, because grownets did not write it"
        warnings.warn(message, stacklevel=3)
        return [source]
    write_atomically(header, files.header)
    return [source, header]


def _is_foreign(header: Path) -> bool:
    opening = f"// {SIGNATURE}".encode()
    try:
        if not header.is_file():
            return header.exists()
        with header.open("rb") as file:
            return file.read(len(opening)) != opening
    except OSError:
        return True
