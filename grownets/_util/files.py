"""Reading and writing whole files."""

import os
import re
import shutil
import uuid
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from grownets._util.errors import InputError

PathLike = str | os.PathLike[str]

# A spreadsheet would run such text. A plain number or a lone sign is harmless.
_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[+-](?![\d.]*$)")


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The file's content. One of more than `limit` bytes is refused."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe tells no size. Asking any file for `limit` would reserve that much memory.
            content = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if max(size, len(content)) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB")
    return content


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Readers see the old file or the whole new one, wherever the writer dies."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is a folder, a device or a pipe")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def spreadsheet_csv(frame: Any) -> str:
    """A DataFrame as CSV, with an apostrophe before text that a spreadsheet would run."""
    # The command's help loads this module, and no numerical library.
    import numpy as np
    from pydantic_core import to_json

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = frame.rename(columns=inert)
    for index, kind in enumerate(frame.dtypes):
        column = frame.iloc[:, index]
        if kind.kind == "O":
            if any(inert(cell) is not cell for cell in column.unique()):
                safe.isetitem(index, column.astype(object).map(inert))
        elif kind == np.float64 and len(column) and np.isfinite(column).all():
            # This finds the shortest exact digits ten times as fast as pandas does.
            digits = to_json(column.tolist()).decode()[1:-1].split(",")
            safe.isetitem(index, np.array(digits, dtype=object))
    # pandas spells numbers through NumPy, whose legacy print mode drops digits.
    with np.printoptions(legacy=False):
        return str(safe.to_csv(index=False, lineterminator="\n"))


def as_utf8(content: bytes) -> bytes | None:
    """Text that was saved as UTF-8, UTF-16 or Windows-1252, as UTF-8. Other bytes give None."""
    from charset_normalizer import from_bytes

    # The library's scores are made for prose. With a sample of one byte, validity alone decides.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(content, steps=1, chunk_size=1, threshold=10, cp_isolation=encodings).best()
    if match is None:
        return None
    return (content if match.encoding == "utf_8" else str(match).encode()).removeprefix(BOM_UTF8)
