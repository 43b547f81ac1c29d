"""The envelope of every JSON file that grownets writes: the name of its format, and a version."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from grownets._util.errors import InputError

Document = dict[str, Any]

# The path to a fault in nested splits can be far longer than a message should be.
_MAX_STEPS_SHOWN = 8


@dataclass(frozen=True)
class FileFormat:
    """To change a format, append a migration. That raises its version."""

    name: str
    noun: str
    """What messages call such a file."""
    migrations: tuple[Callable[[Document], Document], ...] = ()
    """The first turns a document of version 1 into one of version 2, and so on."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def wrap(self, content: Document) -> Document:
        return {"format": self.name, "version": self.version, **content}

    def matches(self, document: Any) -> bool:
        return isinstance(document, dict) and document.get("format") == self.name

    def unwrap(self, document: Any) -> Document:
        """The content of a parsed file, migrated to the current version."""
        if not self.matches(document):
            found = document.get("format") if isinstance(document, dict) else None
            other = f": its format is {found!r:.40}" if isinstance(found, str) else ""
            raise InputError(f"it is not a grownets {self.noun}{other}")
        version = document.get("version")
        if type(version) is not int or version < 1:
            raise InputError(f"the {self.noun} is damaged: its version is missing or unknown")
        if version > self.version:
            raise InputError(f"it has format version {version}: upgrade grownets to open it")
        content = {key: document[key] for key in document if key not in ("format", "version")}
        for migrate in self.migrations[version - 1 :]:
            content = migrate(content)
        return content


def first_problem(error: ValidationError) -> str:
    """Where a document first fails its schema, and why."""
    # Where a field has several possible kinds, each kind that it is not complains too.
    problems = error.errors()
    problem = next((each for each in problems if each["type"] == "value_error"), problems[0])
    place = ".".join(map(str, problem["loc"][:_MAX_STEPS_SHOWN]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
