"""The JSON file of an unfinished run, with a digest that shows any damage."""

import dataclasses
import hashlib
import json
import re
from typing import Any

import numpy as np

from grownets._util.envelope import Document, FileFormat
from grownets._util.errors import InputError
from grownets._util.files import PathLike, write_atomically

MAX_BYTES = 2**30

_STRING_OR_INFINITY = re.compile(r'"(?:[^"\\]|\\.)*"|Infinity')


def write_run(path: PathLike, kind: FileFormat, run: Document, **fields: Any) -> None:
    text = _dumps(run)
    head = json.dumps(kind.wrap(fields | {"digest": _digest(text)}))
    write_atomically(path, f'{head[:-1]}, "run": {text}}}\n')


def parse_run(content: bytes, kind: FileFormat) -> Document:
    """The file's fields at the current version. The run is under "run"."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if document is None and kind.name.encode() in content[:100]:
        raise InputError("the file is damaged")
    # The digest is of the run as it was written, so it is checked before any migration.
    if kind.matches(document) and document.get("version") in range(1, kind.version + 1):
        run = document.get("run")
        if not isinstance(run, dict) or document.get("digest") != _digest(_dumps(run)):
            raise InputError("the file is damaged")
    return kind.unwrap(document)


def settings_of(trainer: Any) -> dict[str, Any]:
    """All of a trainer's settings, as JSON data."""
    fields = dataclasses.fields(trainer) if dataclasses.is_dataclass(trainer) else ()
    values = {field.name: getattr(trainer, field.name) for field in fields}
    settings: dict[str, Any] = json.loads(json.dumps(values, default=_as_setting))
    return settings


def _as_setting(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    # The text of a function holds its address, which changes from one process to the next.
    return getattr(value, "__qualname__", None) or repr(value)


def _dumps(data: Any) -> str:
    """Strict JSON, in which an infinite loss is a number too large for a float."""
    text = json.dumps(data, default=lambda value: value.tolist())
    if "Infinity" not in text:
        return text
    return _STRING_OR_INFINITY.sub(lambda m: "1e999" if m[0] == "Infinity" else m[0], text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
