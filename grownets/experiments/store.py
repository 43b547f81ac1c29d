"""Keeping runs, in memory or in a result folder."""

import itertools
import json
import logging
import os
import shutil
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from grownets._util.envelope import Document, FileFormat, first_problem
from grownets._util.errors import InputError, keyword
from grownets._util.files import PathLike, read_bytes, write_atomically
from grownets.experiments.outcomes import RunRecord
from grownets.experiments.plan import Plan, Run


def _from_version_1(content: Document) -> Document:
    """Version 1 recommended by the standard error alone, and had only exact Taylor series."""
    with suppress(KeyError, TypeError):
        content["plan"]["design"]["max_loss_per_halving"] = None
        content["plan"]["design"]["average"] = False
    return content


RESULT_FOLDER = FileFormat("grownets-results", "result folder", (_from_version_1,))
MANIFEST, TABLE, REPORT = "experiment.json", "results.csv", "report.html"

_MAX_BYTES = 2**28
_log = logging.getLogger("grownets")


class Store(ABC):
    def get(self, run: Run) -> RunRecord | None:
        """None if the record is absent or damaged."""
        try:
            record = RunRecord.model_validate_json(self._read(run.key))
        except (KeyError, InputError, ValidationError):
            return None
        forms = tuple(outcome.form for outcome in record.outcomes)
        return record if (record.key, forms) == (run.key, run.forms) else None

    def put(self, record: RunRecord) -> None:
        self._write(record.key, record.model_dump_json(exclude_defaults=True).encode())

    @abstractmethod
    def _read(self, key: str) -> bytes: ...

    @abstractmethod
    def _write(self, key: str, content: bytes) -> None: ...


class Memory(Store):
    def __init__(self) -> None:
        self._records: dict[str, bytes] = {}

    def _read(self, key: str) -> bytes:
        return zlib.decompress(self._records[key])

    def _write(self, key: str, content: bytes) -> None:
        self._records[key] = zlib.compress(content, 1)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """experiment.json. It marks a folder as ours, and has a plan once an experiment has ended."""

    command: str | None = None
    config: str | None = None
    """The text of the config that the command read."""
    plan: Plan | None = None
    models: tuple[str, ...] = ()

    def to_json(self) -> str:
        return json.dumps(RESULT_FOLDER.wrap(_MANIFEST.dump_python(self))) + "\n"


_MANIFEST = TypeAdapter(Manifest)


class Folder(Store):
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self.shown = Path(path)

    def check(self, force: bool) -> None:
        """Refuse a folder in which something else holds a name that results need."""
        files = [each for each in (self.shown, *self.shown.parents) if each.is_file()]
        if files:
            raise InputError(f"cannot keep results in {self.shown}: {files[0]} is a file")
        taken = [name for name in (MANIFEST, TABLE, REPORT, "models", "runs") if self._holds(name)]
        if taken and self._document() is None and not force:
            raise InputError(
                f"{self.shown / taken[0]} exists and grownets did not write it: "
                f"choose another folder, or give {keyword('force', True)}"
            )

    @contextmanager
    def claimed(self, force: bool) -> Iterator[None]:
        """Hold the folder against other commands. The system frees it if this one dies."""
        self.check(force)
        if self._document() is None:
            # Until it has a manifest, the folder must hold nothing else of ours.
            write_atomically(self.path / MANIFEST, Manifest().to_json())
        lock = FileLock(self.path / "runs" / ".lock")
        try:
            try:
                lock.acquire(timeout=0)
            except Timeout:
                _log.warning("Waiting for another command to finish with %s.", self.shown)
                lock.acquire()
        except OSError as error:
            raise InputError(f"cannot write in {self.shown}: {error.strerror}") from error
        try:
            for draft in self.path.glob(f"runs/.{'[0-9a-f]' * 32}.part"):
                draft.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def manifest(self) -> Manifest:
        document = self._document()
        if document is None:
            raise InputError(f"{self.shown} is not a grownets result folder")
        try:
            return _MANIFEST.validate_python(document)
        except ValidationError as error:
            raise InputError(
                f"{self.shown / MANIFEST} is damaged: {first_problem(error)}"
            ) from error

    def keep_earlier(self, plan: Plan, models: Iterable[str]) -> None:
        """Copy the last experiment to a folder of its own, before one with `models` replaces it.

        That is needless if the new plan holds all of its runs.
        """
        document = self._document() or {}
        if document.get("plan") is None:
            return
        keys = None
        with suppress(InputError):
            keys = {run.key for run in self.manifest().plan or ()}
        if keys is not None and keys <= {run.key for run in plan}:
            return
        listed = document.get("models")
        wanted = {*models, *map(str, listed if isinstance(listed, list) else ())}
        files = [self.path / name for name in (MANIFEST, TABLE, REPORT)]
        files += [each for each in self.path.glob("models/*") if f"models/{each.name}" in wanted]
        files += [each for each in self.path.glob("runs/*.json") if not keys or each.stem in keys]
        names = (f"earlier-{number}" for number in itertools.count(1))
        name = next(name for name in names if not os.path.lexists(self.path / name))
        try:
            with tempfile.TemporaryDirectory(prefix=".", dir=self.path) as scratch:
                for file in filter(Path.is_file, files):
                    copy = Path(scratch, name, file.relative_to(self.path))
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, copy)
                Path(scratch, name).rename(self.path / name)
        except OSError as error:
            raise InputError(f"cannot write in {self.shown}: {error.strerror}") from error
        _log.warning("The earlier experiment is kept in %s.", self.shown / name)

    def _holds(self, name: str) -> bool:
        path = self.path / name
        return any(path.iterdir()) if path.is_dir() else path.exists() or path.is_symlink()

    def _document(self) -> dict[str, Any] | None:
        try:
            document = json.loads(read_bytes(self.path / MANIFEST, _MAX_BYTES))
        except (ValueError, RecursionError):
            return None
        if not RESULT_FOLDER.matches(document):
            return None
        try:
            return RESULT_FOLDER.unwrap(document)
        except InputError as error:
            raise InputError(f"cannot open {self.shown}: {error}") from error

    def _read(self, key: str) -> bytes:
        return read_bytes(f"{self.path}/runs/{key}.json", _MAX_BYTES)

    def _write(self, key: str, content: bytes) -> None:
        write_atomically(f"{self.path}/runs/{key}.json", content)
