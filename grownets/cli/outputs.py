"""Keeping commands from overwriting the user's files."""

import os
from collections.abc import Iterable
from pathlib import Path

from grownets._util.errors import InputError
from grownets._util.phrases import SIGNATURE

_OWN_OPENINGS = (
    b'{"format": "grownets-',
    b"<!DOCTYPE html>\n<!-- grownets report -->",
    *(f"{comment} {SIGNATURE}".encode() for comment in ("//", "#", "%")),
    b"\x08\x08\x12\x08grownets",  # ONNX: the format's version, then the producer's name.
)


def check_output(path: Path | None, inputs: Iterable[Path | None], force: bool) -> None:
    """Refuse, before any work, a path that is an input or someone else's file."""
    if path is None:
        return
    # new/../data.csv does not exist, but writing to it reaches data.csv.
    if ".." in path.parts:
        path = Path(os.path.realpath(path))
    try:
        _check_writable(path)
        if path.exists() and not force:
            _check_replaceable(path, inputs)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file to write")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe: name a file to write")
    folder = next(each for each in Path(os.path.realpath(path)).parents if each.exists())
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: {folder} is a file")
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: {folder} is read-only")


def _check_replaceable(path: Path, inputs: Iterable[Path | None]) -> None:
    if any(each is not None and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input of this command: choose another, or give --force")
    with path.open("rb") as file:
        is_own = file.read(256).startswith(_OWN_OPENINGS)
    # A figure names its maker in its metadata, which has no fixed place.
    if path.suffix.lower() in (".png", ".svg", ".pdf"):
        is_own = is_own or SIGNATURE.encode() in path.read_bytes()
    if not is_own:
        raise InputError(f"{path} exists and grownets did not write it: give --force to replace it")
